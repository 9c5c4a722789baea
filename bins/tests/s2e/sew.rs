//! The `sew` command on programs. The real CPU and GraphViz judge what it writes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Ran, Shell, bytes, program, reading, wait_until};

impl Shell {
    fn sew_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sew"));
        command.args(arguments.split(' ')).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    fn sew(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.sew_command(arguments))
    }

    fn write_job(&self, model: impl AsRef<Path>, project: &str, content: &str) {
        fs::copy(model, self.path("model")).unwrap();
        let text = format!("Workflow {{ job {{ project: [ model = 'model' {project} ]\n{content} }} }}");
        fs::write(self.path("w.sew"), text).unwrap();
    }

    /// Runs one job, into the folder in which the other helpers look.
    fn job(&self, model: impl AsRef<Path>, project: &str, content: &str) -> Ran {
        self.write_job(model, project, content);
        self.sew("run w.sew --output-dir s2e-last")
    }

    fn json(&self, name: &str) -> Value {
        self.read(name).parse().unwrap()
    }

    /// The graph as `dot` draws it. It must have nothing to complain about.
    fn svg(&self, name: &str) -> String {
        let drawn = Ran::of(Command::new("dot").arg("-Tsvg").arg(self.path(name))).exits(0);
        assert_eq!(String::from_utf8_lossy(&drawn.0.stderr), "");
        drawn.text()
    }
}

/// A copy of `examples/workflows`, with its programs built.
fn examples() -> Shell {
    let shell = Shell::new();
    for name in ["menu", "vault"] {
        fs::copy(s2e_examples::compile(format!("workflows/{name}.c")).unwrap(), shell.path(name)).unwrap();
    }
    for file in fs::read_dir(s2e_examples::source("../workflows")).unwrap().map(Result::unwrap) {
        if file.path().extension().is_some_and(|extension| extension == "sew") {
            fs::copy(file.path(), shell.path("").join(file.file_name())).unwrap();
        }
    }
    shell
}

#[test]
fn the_examples_do_what_they_say() {
    let shell = examples();
    for name in ["graphs", "coverage", "sequence", "parallel"] {
        shell.sew(&format!("check {name}.sew")).exits(0).says("ok");
        assert!(!shell.sew(&format!("run {name}.sew")).exits(0).text().contains("warning"));
    }
    let graphs = shell.json("out/graphs/summary.json");
    assert_eq!(graphs["statuses"], json!({ "evaluated": 9, "exit": 2, "crash": 1, "deadlock": 1, "loop": 1 }));
    shell.s2e("replay out/graphs").exits(0).says("agrees with 3 of");
    assert!(shell.svg("out/graphs/main.gv").contains(" line 13</text>"));
    assert!(shell.svg("out/graphs/paths.gv").contains(r"\&quot;bye\&quot; \\N &amp;lt; }"));

    // The input is never too short, and the first tumbler goes both ways.
    let coverage = &shell.json("out/coverage/summary.json")["coverage"];
    let lines: Vec<_> = coverage["uncovered"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()).collect();
    assert!(lines.iter().any(|name| name.contains("line 13.")) && !lines.iter().any(|name| name.contains("line 15.")));

    assert_eq!(shell.json("out/sequence/wide/summary.json")["height"], 7);
    assert!(shell.read("out/sequence/deep/report.txt").contains("height 37"));
    assert!(shell.read("out/sequence/log/sew.trace").starts_with("deep: step 1: node 0 makes [1, 2]\n"));
    assert_eq!(shell.list("out/parallel"), ["first", "menu", "second"]);
    assert_eq!(shell.json("out/parallel/menu/summary.json")["paths"], 5);
}

#[test]
fn hit_or_jump_opens_the_vault_and_bfs_with_a_hundred_times_the_steps_does_not() {
    let shell = examples();
    shell.sew("run hit_or_jump.sew --output-dir s2e-last").exits(0).says("13 of 13 goals");
    let summary = shell.summary();
    assert_eq!(summary["hit_or_jump"]["reached"], true);
    fs::write(shell.path("input"), bytes(&shell.tests()[summary["found"].as_u64().unwrap() as usize]["stdin"]))
        .unwrap();
    Ran::of(Command::new(shell.path("vault")).stdin(File::open(shell.path("input")).unwrap())).exits(0).says("open");

    let steps = summary["steps"].as_u64().unwrap() * 100;
    let main = format!("main {{ queue: [ policy = BFS ] limit: [ step = {steps} ] }}");
    shell.job(shell.path("vault"), "sym#stdin = 36  find = open_vault", &main).exits(0);
    assert_eq!((&shell.summary()["steps"], &shell.summary()["found"]), (&json!(steps), &Value::Null));
}

#[test]
fn a_goal_in_the_middle_of_a_path_gets_a_test() {
    let shell = Shell::new();
    let model = program(
        "void goal(void) {}
         int main(void) { char in[2]; read(0, in, 2); if (in[0] == 'k') goal(); if (in[1]) return 1; return 0; }",
    );
    shell
        .job(&model, "sym#stdin = 2", "fam += HitOrJumpModule { property: [ stop = true ] trace: [ symbol = goal ] }")
        .exits(0);
    assert_eq!(bytes(&shell.test("found")["stdin"])[0], b'k');
    assert_eq!(shell.summary()["complete"], false);
}

#[test]
fn the_simplest_workflow_draws_both_graphs_and_can_run_again() {
    let shell = Shell::new();
    fs::create_dir(shell.path("my é")).unwrap();
    fs::copy(reading("for (int i = 0; i < 16; i++) if (in[i] == 7) n++; return 0;"), shell.path("my é/a \"b\\"))
        .unwrap();
    let text = r#"Workflow explorationBFS "Ten steps, breadth first" {
        workspace: [ root = "my é"  output = "out" ]
        job {
            project: [ model = "a \"b\\" ]
            main {
                queue "The queue" : [ policy = 'BFS' ]
                limit "The limit" : [ step = 10 ]
            }
            serializer = GraphVizStatemachineSerializer { }
            serializer = GraphVizExecutionGraphSerializer { }
        }
    }"#;
    fs::write(shell.path("w.sew"), text).unwrap();
    let graphs = || {
        shell.sew("run w.sew").exits(0).says("10 steps, 21 nodes, height 4, width 11").says("11 left unexplored");
        ["statemachine", "execution_graph"].map(|name| shell.svg(&format!("my é/out/{name}.gv")))
    };
    let first = graphs();
    assert!(first[0].contains(">main</text>") && first[1].matches("class=\"node\"").count() == 21);
    assert_eq!(graphs(), first);
}

#[test]
fn a_job_finds_what_the_same_run_finds() {
    let (shell, plain) = (Shell::new(), Shell::new());
    let model = reading(
        "char c = 0; read(open(argv[2], 0), &c, 1);
         if (in[0] == 'a') return 1; if (c == 'b') return 2; if (argv[3][0] == 'c') return 3; return getenv(\"K\") ? 4 : 5;",
    );
    let project =
        "sym#stdin = 1  args = ['-f', '@@']  sym#file = 'in.bin:1'  sym#arg = 1  env = 'K=v'  charset = lower";
    shell.job(&model, project, "main { queue: [ policy = COVERAGE ] }").exits(0);
    shell.assert_proved(&["1", "2", "3", "4"]);
    plain
        .run_with("--sym-stdin 1 --sym-file in.bin:1 --sym-arg 1 --env K=v --charset lower", &model, &["-f", "@@"])
        .exits(0);
    assert_eq!(shell.tests(), plain.tests());
}

const COUNTING: &str = "int count = 0; for (int i = 0; i < n; i++) if (in[i] == 7) count++; return count;";

#[test]
fn a_job_that_keeps_no_graph_has_the_results_of_one_that_does() {
    let model = reading(&format!("if (in[0] == 1) *(int *)0 = 0; if (in[0] == 2) pause(); {COUNTING}"));
    let machine = "serializer += GraphVizStatemachineSerializer { }";
    for main in [
        "queue: [ policy = COVERAGE ]",
        "queue: [ policy = DFS ] limit: [ node = 30 ]",
        "queue: [ policy = RFS ] limit: [ height = 6  width = 12 ]",
    ] {
        let [lean, whole] = ["", "serializer += GraphVizExecutionGraphSerializer { }"].map(|graph| {
            let shell = Shell::new();
            shell.job(&model, "sym#stdin = 5", &format!("main {{ {main} }} {machine} {graph}")).exits(0);
            let keys = ["steps", "nodes", "nodes_kept", "height", "width", "statuses", "stopped_by", "incomplete"];
            (keys.map(|key| shell.summary()[key].clone()), shell.tests(), shell.read("s2e-last/statemachine.gv"))
        });
        assert!(!lean.1.is_empty());
        assert_eq!(lean, whole, "{main}");
    }
}

#[test]
fn several_workers_find_each_path_once_and_obey_the_limits() {
    let shell = Shell::new();
    let model = reading(COUNTING);
    let job = |core: &str| {
        let content = format!("sep {{ core: [ workers = 2 {core} ] }} main {{ detector: [ loop#trivial = false ] }}");
        assert!(!shell.job(&model, "sym#stdin = 6", &content).exits(0).text().contains("warning"));
        shell.summary()
    };
    let summary = job("max#paths = 5");
    assert_eq!((shell.tests().len(), &summary["stopped_by"]), (5, &json!("path_limit")));

    fs::write(shell.path("s2e-last/stop.sew"), "").unwrap();
    let summary = job("");
    assert_eq!((&summary["stopped_by"], &summary["complete"]), (&json!("irq"), &json!(false)));
    fs::remove_file(shell.path("s2e-last/stop.sew")).unwrap();

    let summary = job("");
    assert_eq!((&summary["job"], &summary["stopped_by"], summary.get("nodes")), (&json!("job1"), &Value::Null, None));
    assert_eq!(shell.json("s2e-last/run.json")["config"]["workers"], 2);
    let sevens = |test: &Value| bytes(&test["stdin"]).iter().map(|&byte| byte == 7).collect::<Vec<_>>();
    assert_eq!((shell.tests().len(), shell.tests().iter().map(sevens).collect::<BTreeSet<_>>().len()), (64, 64));
    shell.assert_proved(&["0", "1", "2", "3", "4", "5", "6"]);
}

#[test]
fn a_job_has_the_inputs_of_varying_length_that_a_run_has() {
    let (shell, plain, model) = (Shell::new(), Shell::new(), reading("return n + (getenv(\"K\")[0] == 'k');"));
    let project = "sym#stdin = [1, 2]  sym#env = 'K:1'  sym#file = 'f:0..1'  sym#socket#pattern = 'a?'  sym#socket = 2";
    shell.job(&model, project, "").exits(0);
    plain
        .run("--sym-stdin 1..2 --sym-env K:1 --sym-file f:0..1 --sym-socket-pattern a? --sym-socket 2", &model)
        .exits(0);
    for key in ["stdin", "symbolic_env", "symbolic", "sockets"] {
        let [ours, theirs] = [&shell, &plain].map(|shell| shell.json("s2e-last/run.json")["config"][key].clone());
        assert!(ours == theirs && !ours.is_null(), "{key}: {ours} and {theirs}");
    }
    assert_eq!(shell.outcomes(), ["1", "2", "3"].map(String::from).into());
    assert_eq!(shell.outcomes(), plain.outcomes());
}

#[test]
fn a_job_chooses_its_function_models() {
    let shell = Shell::new();
    let own = "int size(char *s) { int n = 0; while (s[n]) n++; return n; }";
    for (function, core, paths) in [
        ("strlen", "", 2),
        ("strlen", "models = false", 9),
        ("strlen", "no#model = [puts, strlen]", 9),
        ("size", "", 9),
        ("size", "models = false  model = 'strlen=size'", 2),
    ] {
        let main = format!("char in[9]; int main(void) {{ read(0, in, 8); return {function}(in) == 5; }}");
        shell.job(program(&format!("{own}{main}")), "sym#stdin = 8", &format!("sep {{ core: [ {core} ] }}")).exits(0);
        assert_eq!(shell.tests().len(), paths, "{function} with {core}");
        shell.assert_proved(&["0", "1"]);
    }
}

#[test]
fn a_job_names_its_plugins() {
    let (shell, model) = (Shell::new(), reading("char *volatile p = malloc(4); p[in[0] & 4] = 1; return 0;"));
    for _ in 0..2 {
        let sep = "sep { core: [ plugins = ['heap-checker', 'coverage']  trace = true ] }";
        shell.job(&model, "sym#stdin = 1", sep).exits(0);
        assert_eq!(shell.summary()["statuses"]["crash"], 1);
        assert!(
            shell.summary()["plugins"]["coverage"].is_object() && shell.path("s2e-last/ExecutionTracer.dat").exists()
        );
    }
}

#[test]
fn standard_input_comes_from_any_stream() {
    let (shell, model) = (Shell::new(), reading("return in[0];"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = format!("socket::{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.accept().unwrap().0.write_all(b"\x01").unwrap());
    fs::write(shell.path("job1.stdin"), b"\x02").unwrap();
    fs::write(shell.path("piped"), b"\x03").unwrap();
    for (uri, code) in [(&*socket, "1"), ("file::'job1.stdin'", "2"), ("folder::'.'", "2"), ("std::cin", "3")] {
        shell.write_job(&model, "", &format!("stream: [ stdin = {uri}  stdout = std::cerr ]"));
        let mut command = shell.sew_command("run w.sew --output-dir s2e-last");
        let ran = Ran::of(command.stdin(File::open(shell.path("piped")).unwrap())).exits(0).says("tests: 1");
        assert!(ran.0.stdout.is_empty());
        shell.assert_proved(&[code]);
    }
}

#[test]
fn a_loop_that_changes_something_is_no_trivial_loop() {
    let shell = Shell::new();
    let model = reading("if (in[0] == 1) while (getchar() != 'q'); for (volatile long i = 0;; i++);");
    shell.job(&model, "sym#stdin = 1", "sep { core: [ max#instructions = 300000000 ] }").exits(0);
    assert_eq!(shell.summary()["statuses"], json!({ "evaluated": 3, "loop": 1, "stopped": 1 }));
}

#[test]
fn the_stop_file_ends_a_step_that_never_would() {
    let shell = Shell::new();
    shell.write_job(reading("for (volatile long i = 0;; i++);"), "", "");
    let mut child = shell.sew_command("run w.sew").stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| shell.path("output/tests.jsonl").exists());
    fs::write(shell.path("output/stop.sew"), "").unwrap();
    assert!(child.wait().unwrap().success());
    let summary = shell.json("output/summary.json");
    assert_eq!((&summary["stopped_by"], &summary["complete"]), (&json!("irq"), &json!(false)));
}

#[test]
fn mistakes_give_status_2_and_nothing_is_written() {
    let (shell, model) = (Shell::new(), reading("return 0;"));
    for (project, content, message) in [
        ("", "main { limit: [ stp = 1 ] }", "w.sew:2:17"),
        ("", "fam += HitOrJumpModule { trace: [ symbol = mian ] }", "mian"),
        ("", "fam += HitOrJumpModule { trace: [ output = env ] }", "a goal in a program is"),
        ("", "sep { core: [ workers = 2 ] } main { limit: [ height = 9 ] }", "the limit `height` needs the whole"),
        ("", "sep { core: [ workers = 2 ] } main { queue: [ policy = RFS ] }", "a random `policy` needs"),
        ("", "sep { core: [ workers = 2 ] } fam += StateTransitionCoverageModule { }", "this module needs"),
        ("", "serializer += GraphVizStatemachineSerializer { vfs: [ file = '../model' ] }", "would destroy a model"),
        ("", "stream: [ stdout = file::'tests.jsonl' ]", "would destroy the results"),
        ("", "stream: [ stderr = file::'../w.sew' ]", "would destroy the workflow"),
        ("", "stream: [ stdout = file::'statemachine.gv' ] fam += GraphVizStatemachineSerializer { }", "written twice"),
        ("", "sep { core: [ plugins = 'nothing' ] }", "no built-in plugin"),
        ("", "sep { core: [ no#model = strlne ] }", "no model called `strlne`"),
        ("", "sep { core: [ model = strlen ] }", "NAME=PLACE"),
        ("", "sep { core: [ model = 'strlen=0x7777777' ] }", "0x7777777"),
        ("sym#stdin = [3, 2]", "", "MIN no more than MAX"),
        ("sysroot = 'nowhere'", "", "nowhere"),
        ("stdin = 'nothing'", "", "cannot read"),
        ("args = '@@'", "", "nothing to stand for"),
        ("source = 'nowhere'", "", "cannot read the model"),
    ] {
        shell.job(&model, project, content).exits(2).says(message);
        shell.sew("check w.sew").exits(2).says(message);
        assert_eq!(shell.list(""), ["model", "w.sew"]);
    }
    shell.sew("check model").exits(2).says("is not text");
    shell.sew("check nothing.sew").exits(2).says("cannot read nothing.sew");
}
