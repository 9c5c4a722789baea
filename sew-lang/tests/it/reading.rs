//! From text to a configuration, or to errors.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use sew_lang::config::{Limit, ModuleKind, Order, Queue, Workflow};
use sew_lang::model::Goal;
use sew_lang::syntax::DEEPEST_NESTING;
use sew_lang::{Diagnostics, Reader, Source};

const SEED: &str = r#"Workflow w "Café" {
	workspace: [ root = "my models/é" ]
	job = Job one "first" {
		project: [ model = "a b.xlia" ]
		main = MainAnalysisModule m "the main module" {
			queue = Queue "the queue" { policy = 'WEIGHT::DFS' }
			limit "limits" : [ eval = 42  height = -1 ]
			detector d "detectors" : [ loop#trivial = false ]
		}
		fam += HitOrJumpModule h "goals" {
			property: [ jump#height = 3 ]
			trace: [ transition = "s.t" ]
		}
	}
}"#;

const MODERN: &str = r#"@sew< workflow , 1.0 >:
workflow { (* a comment *)
	workspace [ root = 'my models/\u00e9' ]
	director one 'first' {
		manifest [ autostart = true ]
		project 'the model' [ model := "a\40b.xlia"; ]
		supervisor {
			limit: eval = 42u  height = -42
			queue [ strategy = 'WEIGHT#DEPTH_FIRST_SEARCH' ]
			redundancy [ loop_detection_trivial = false ]
		}
		worker [ coverage#behavior h { heuristic [ jumpheight = 3 ] trace [ transition = s.t ] } ]
	}
}"#;

const LEGACY: &str = r#"form avm::w "w" as &avm::config is
section LOCATION @project = "my models/é"; endsection LOCATION
section MOC
	prototype one as &avm::core.Engine is
		section SPECIFICATION @main = "a b.xlia"; endsection SPECIFICATION
		section PROCESSOR
			prototype filter::stop as avm::core.filter.STOP_CRITERIA is
				section PROPERTY @eval = 42; @height = -1; endsection PROPERTY
			endprototype
			prototype filter::loops as avm::core.filter.REDUNDANCY is
				section PROPERTY @loop#detection#trivial = false; endsection PROPERTY
			endprototype
			prototype h as avm::processor.HIT_OR_JUMP is
				section PROPERTY @jump_height = 3; endsection PROPERTY // a comment
				section TRACE @transition = "s.t"; endsection TRACE
			endprototype
		endsection PROCESSOR
		section QUEUE
			prototype q as &avm::core.EXECUTION_QUEUE is
				section PROPERTY @strategy = 'WEIGHT_DFS'; endsection PROPERTY
			endprototype
		endsection QUEUE
		section MOE @pre_filter = ${ |;| &filter::stop &h }; endsection MOE
	endprototype
	@moc = ${ |;| &one };
endsection MOC
endform"#;

fn read(bytes: impl AsRef<[u8]>) -> Result<(Workflow, Diagnostics), Diagnostics> {
    Reader::default().read(&Source::from_bytes("w.sew", bytes.as_ref()))
}

fn in_job(content: &str) -> String {
    format!("Workflow {{ job {{\n{content}\n}} }}")
}

#[test]
fn the_dialects_say_the_same_however_they_are_saved() {
    for text in [SEED, MODERN, LEGACY] {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let latin1_comment = [b"// d\xe9j\xe0\n", text.as_bytes()].concat();
        let texts = [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', "\r"),
            text.replace('\t', "\u{a0} "),
        ];
        for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1_comment]) {
            let (workflow, warnings) = read(bytes).unwrap_or_else(|errors| panic!("{errors}"));
            let job = &workflow.jobs[0];
            assert_eq!(warnings.to_string(), "");
            assert_eq!((workflow.workspace.root.to_str(), &*job.id), (Some("my models/é"), "one"));
            assert_eq!(job.project.as_ref().unwrap().model.to_str(), Some("a b.xlia"));
            assert_eq!(job.main.limit, Limit { eval: Some(42), ..Limit::default() });
            assert_eq!(job.main.queue, Queue { order: Order::Dfs, weights: Some(8) });
            assert!(!job.main.detector.trivial_loop);
            let ModuleKind::HitOrJump(search) = &job.modules[0].kind else { panic!("{job:?}") };
            assert_eq!((search.jump_height, &search.goals[0].0), (Some(3), &Goal::Transition("s.t".into())));
        }
    }
}

#[test]
fn a_module_can_carry_the_main_module() {
    let text = "fam 'x' = hitorjump { main { property: [ step = 3 ] log: [] debug: [] queue: [ policy = DFS ] } }";
    let main = read(in_job(text)).unwrap().0.jobs.remove(0).main;
    assert_eq!((main.limit.step, main.queue.order), (Some(3), Order::Dfs));
}

#[test]
fn several_mistakes_are_shown_at_once_with_their_lines() {
    let errors = read(in_job("main { limit: [\n\tnode 5\n\tstpe = 10\n\theight = \"é\" width = 1.5\n] }")).unwrap_err();
    let positions: Vec<_> = errors.errors().map(|error| error.position().unwrap()).collect();
    assert_eq!(positions, [(3, 7), (4, 2), (5, 11), (5, 23)], "{errors}");
    for part in ["w.sew:4:2", "stpe = 10", "did you mean `step`?"] {
        assert!(errors.to_string().contains(part), "{errors}");
    }
}

#[test]
fn each_mistake_gets_one_error_that_names_it() {
    for (content, message) in [
        ("main { limit: [ step = <integer> ] }", "placeholder"),
        ("main { limit: [ step =\n node = 1 ] }", "a value is missing"),
        ("main { limit: [ step = 1_000 ] }", "is no number"),
        ("main { limit: [ step = 1,000 ] }", "found `,`"),
        ("main { limit: [ step = 99999999999999999999 ] }", "must be from 0 to"),
        ("main { step = 1 }", "unknown key `step` in `main`"),
        ("main { limit = 1 }", "it is a section"),
        ("main { limits: [ step = 1 ] }", "did you mean `limit`?"),
        ("main { queue: [ policy = 'BSF' ] }", "must be BFS, DFS"),
        ("main { detector: [ deadlock = 1 ] }", "true or false"),
        ("main { limit: [ step = 1 }", "its `]` is missing"),
        ("project: [ model = “a” ]", "straight quotes"),
        ("project: [ model = \"a ]", "string is never closed"),
        ("project: [ model = 'a'  sym#file = 'b' ]", "PATH:SIZE"),
        ("stream: [ stdout = std::cin ]", "cannot be written"),
        ("stream: [ stdout = socket::localhost:70000 ]", "port from 1"),
        ("fam += HitOrJumpModul {}", "did you mean `HitOrJumpModule`?"),
        ("serializer = GraphVizExecutionGraphSerializer { format: [ edge = '%7%' ] }", "has 6 arguments"),
    ] {
        let errors = read(in_job(content)).expect_err(content);
        assert!(errors.to_string().contains(message) && errors.errors().count() == 1, "{content}\n{errors}");
    }
}

#[test]
fn what_has_no_effect_is_said() {
    let (workflow, warnings) = read(in_job(
        "main { limit: [ step = 1  step = 2 ] }
         symbex [ constraint_solver = 'Z3'  delta_name_id = '#' ]
         worker [ serializer#model#graphic drawing { anything [ goes = 1 ] } ]",
    ))
    .unwrap();
    let messages: Vec<_> = warnings.0.iter().map(|warning| &warning.message).collect();
    let expected = [
        "`step` is given again, and only the first counts",
        "these keys of DIVERSITY's have no effect here: constraint_solver, delta_name_id",
        "unsupported worker `serializer#model#graphic`: the job runs without it",
    ];
    assert_eq!(messages, expected);
    assert_eq!(workflow.jobs[0].main.limit.step, Some(1));
}

#[test]
fn nesting_is_bounded() {
    let nested =
        |depth: usize| format!("Workflow {{ scheduler = {}{}", "Sequence { ".repeat(depth - 1), "} ".repeat(depth));
    assert!(read(nested(DEEPEST_NESTING)).is_ok());
    for text in [nested(DEEPEST_NESTING + 1), "a { ".repeat(100_000), format!("a = {}", "[".repeat(100_000))] {
        assert!(read(text).unwrap_err().to_string().contains("nested more than 64 deep"));
    }
}

#[test]
fn messages_cannot_drive_a_terminal() {
    let errors = read(in_job("\u{1b}[2J\u{9b}\nfam += a::\"\\33[2J\" {}")).unwrap_err().to_string();
    assert!(!errors.contains(['\u{1b}', '\u{9b}']), "{errors:?}");
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn damaged_text_gives_a_workflow_or_an_error(
        text in prop::sample::select(&[SEED, MODERN, LEGACY][..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, "[\\[\\]{}\"':=@$|(*\\\\é0 \n]{0,2}"), 1..4),
    ) {
        let mut bytes = text.as_bytes().to_vec();
        for (at, length, new) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + length), new.bytes());
        }
        if let Err(errors) = read(bytes) {
            prop_assert!(errors.to_string().contains("error: "));
        }
    }
}
