//! `else`, priorities and operators beside a rendez-vous. Each case lists the first steps that are possible.

use serde_json::json;

use super::{Job, concrete, run, steps, system};

/// A machine whose first state has these transitions, each written as `rank name: body`.
fn machine(name: &str, transitions: &[&str]) -> String {
    let transition = |text: &&str| {
        let (head, body) = text.split_once(':').unwrap();
        let head = head.split_once(' ').map_or(format!(" {head}"), |(rank, name)| match rank {
            "else" => format!("<else> {name}"),
            _ => format!("<prior:{rank}> {name}"),
        });
        format!("transition{head} --> e {{ {body} }}")
    };
    format!(
        "statemachine {name} {{ state<start> s {{ {} }} state<final> e; }}",
        transitions.iter().map(transition).collect::<String>()
    )
}

fn first_step(machines: &str) -> Job {
    let declarations = "message p(int); message q(int); message r(bool, string); route<rdv> p, q, r;
        var int x = 0; var int y = 0; var int free; var bool flag = false; var string text = \"\";";
    run(&system(&format!("{declarations} {machines}")), &steps(2, "BFS"))
}

/// The transitions of each step, in the order of the alphabet.
fn moves(job: &Job) -> String {
    let sorted = |path: &String| {
        let mut fired: Vec<_> = path.rsplit_once(' ').unwrap_or_default().0.split('+').collect();
        fired.sort_unstable();
        fired.join("+")
    };
    let mut moves: Vec<_> = job.paths().iter().map(sorted).collect();
    moves.sort();
    moves.join(" ")
}

#[test]
fn a_rank_counts_where_its_partner_can_move() {
    let picky = ["t: input p(x); guard x == 4;", "else no:"];
    let cases: &[(&[&str], &[&str], &str)] = &[
        (&["a: output p(4);"], &picky, "a+t"),
        (&["a: output p(5);"], &picky, "no"),
        (&["a: guard false; output p(4);"], &picky, "no"),
        (&["a: output p(4); output q(0);"], &picky, "no"),
        (&["a: output p(4);", "b: output p(5);"], &picky, "a+t"),
        (&["a: output p(free);"], &picky, "a+t no"),
        // The sender has the ranks.
        (&["a: output p(4);", "else no:"], &picky[..1], "a+t"),
        (&["a: output p(5);", "else no:"], &picky[..1], "no"),
        (&["a: output p(5);", "else b: output p(4);"], &picky[..1], "b+t"),
        (&["a: output p(4);", "else b: output p(5);"], &["t: input p(x);"], "a+t"),
        (&["a: output p(4);", "else own:"], &picky, "a+t"),
        (&["a: output p(5);", "else own:"], &picky, "no own"),
        // A lower rank takes the values that the higher ones refuse, but no other port.
        (&["a: output p(4);", "b: output p(5);"], &[picky[0], "else u: input p(x);"], "a+t b+u"),
        (&["a: output p(4);", "b: output q(5);"], &["1 t: input p(x);", "2 u: input q(x);"], "a+t"),
        (&["b: output q(5);"], &["1 t: input p(x);", "2 u: input q(x);", "else no:"], "b+u"),
        (&["a: output p(1); output q(2);"], &["t: input p(x);", "else u: input p(x); input q(y);"], "a+u"),
        // The partner prefers something else.
        (&["1 own:", "2 a: output p(4);"], &picky, "no own"),
        (&["1 a: output p(1);", "2 b: output q(2);"], &["1 u: input q(x);", "2 t: input p(x);"], "a+t b+u"),
        // A rank that needs no partner does not see what the partner would write.
        (&["a: output p(4); y = 1;"], &["own: guard y == 1;", "else t: input p(x);"], "a+t"),
        (&["a: output p(4); y = 1;"], &["own: guard y == 0;", "else t: input p(x);"], "own"),
        (&["a: y = 1; output p(4);"], &["1 own: guard y == 1;", "2 t: input p(x);", "else no:"], "a+t"),
        (&["a: output p(4); free = 1;"], &["own: guard free == 1;", "else t: input p(x);"], "a+t own"),
        (&["a: output p(4); y = 1;"], &["t: input p(x); guard y == 0;", "else no:"], "no"),
        (&["a: output p(4); y = 1;"], &["t: { |>| guard y == 0; x = 7; } guard x == 7; input p(x);"], "a+t"),
        (&["a: output p(4); y = 1;"], &["t: { |>| guard y == 1; x = 7; } guard x == 7; input p(x);"], ""),
        // An input comes before its output.
        (&["a: output p(5); input q(y); guard y == 6;", "else no:"], &["t: input p(x); output q(x + 1);"], "a+t"),
        (&["a: output p(5); input q(y); guard y == 7;", "else no:"], &["t: input p(x); output q(x + 1);"], "no"),
        (
            &["a: output p(5); input r(flag, text); guard flag && text == \"hi\";", "else no:"],
            &["t: input p(x); output r(x > 1, \"hi\");"],
            "a+t",
        ),
    ];
    for (a, b, expected) in cases {
        let [a, b] = [machine("A", a), machine("B", b)];
        for machines in [format!("{a} {b}"), format!("{b} {a}"), format!("machine N {{ {a} }} machine O {{ {b} }}")] {
            assert_eq!(moves(&first_step(&machines)), *expected, "{machines}");
        }
    }
}

#[test]
fn an_else_fires_only_on_what_is_sent() {
    let receiver = machine("B", &["t: input p(x); guard x < 4;", "else no:"]);
    let job = first_step(&(machine("A", &["a: output p(free - 2);"]) + &receiver));
    assert_eq!(job.last("free"), json!([6, 0]));
    let mut test = job.tests[0].clone();
    (test["steps"][0]["events"][0]["values"][0], test["variables"]["free"]) = (json!(7), json!(7));
    assert!(concrete::confirms(&job.model.program, &test));
    (test["steps"][0]["events"][0]["values"][0], test["variables"]["free"]) = (json!(5), json!(5));
    assert!(!concrete::confirms(&job.model.program, &test));
}

#[test]
fn a_partner_may_be_outranked_by_a_third() {
    let a = machine("A", &["1 ac: output q(1);", "2 ab: output p(4);"]);
    let b = machine("B", &["t: input p(x);", "else no:"]);
    let with = |guard| format!("{a} {b} {}", machine("C", &[&format!("c: input q(y); guard {guard};")]));
    assert_eq!(moves(&first_step(&with("y == 1"))), "ac+c no");
    assert_eq!(moves(&first_step(&with("y == 2"))), "ab+t");
}

#[test]
fn peers_that_all_prefer_to_send_meet_in_every_way() {
    for count in 2..=4 {
        let peer = |id| {
            let ranks = [format!("1 s{id}: output p({id});"), format!("2 r{id}: input p(x);"), "else no:".to_owned()];
            machine(&format!("M{id}"), &ranks.each_ref().map(String::as_str))
        };
        let pairs = (0..count).flat_map(|r| (0..count).filter(move |&s| s != r).map(move |s| format!("r{r}+s{s}")));
        let job = first_step(&(0..count).map(peer).collect::<String>());
        assert_eq!(moves(&job), pairs.collect::<Vec<_>>().join(" "));
    }
}

#[test]
fn ranks_lapse_only_where_their_cycle_is_whole() {
    let ring = |first: &str, guard: &str| {
        let a = machine("A", &[first, "1 ab: output p(1);", "2 ac: input r(flag, text);"]);
        let b = machine("B", &["1 bc: output q(2);", "2 ba: input p(x);"]);
        first_step(&(a + &b + &machine("C", &[&format!("1 ca: {guard} output r(true, \"\");"), "2 cb: input q(y);"])))
    };
    let never = "0 own: guard false;";
    assert_eq!(moves(&ring(never, "")), "ab+ba ac+ca bc+cb");
    assert_eq!(moves(&ring(never, "guard false;")), "bc+cb");
    assert_eq!(moves(&ring("0 own:", "")), "bc+cb own");
    let job = ring(never, "guard free == 7;");
    assert_eq!(moves(&job), "ab+ba ac+ca bc+cb");
    let mut free = job.last("free").as_array().unwrap().iter().map(ToString::to_string).collect::<Vec<_>>();
    free.sort();
    assert_eq!(free, ["0", "7", "7"]);
}

#[test]
fn a_joining_machine_ranks_on_the_node_at_any_depth() {
    let a = machine("A", &["a: output p(4); y = 1;"]);
    for (value, expected) in [(1, "a+t"), (0, "own")] {
        let (own, t) = (format!("own: guard y == {value};"), "t: input p(x);");
        let (b, idle) = (machine("B", &[&own, &format!("else {t}")]), machine("I", &["i: guard false;"]));
        let apart = machine("B", &[&own]) + &machine("C", &[t]);
        for rest in [
            format!("machine N {{ {b} {idle} }}"),
            format!("{apart} @schedule {{ run A |i| {{ run B |>| run C }} }}"),
            format!(
                "statemachine B {{ state<final> e; state<start> s {{ transition<abort> own --> e {{ guard y == {value}; }}
                    transition t --> e {{ input p(x); }} }} }}"
            ),
        ] {
            assert_eq!(moves(&first_step(&format!("{a} {rest}"))), expected, "{rest}");
        }
    }
    let job = first_step(&(a + &machine("B", &["own: guard y == 0;", "else t: input p(x);"])));
    let unranked = first_step(&(machine("A", &["a: output p(4); y = 1;"]) + &machine("B", &["t: input p(x);"])));
    assert!(!concrete::confirms(&job.model.program, &unranked.tests[0]));
}

/// With priorities alone, a step is left for each input that has one without them.
#[test]
fn random_ranks_leave_a_step() {
    let mut random = fastrand::Rng::with_seed(7);
    let bodies = ["output p(1);", "output q(2); y = 1;", "input p(x);", "input q(x);", "output p(3); input q(x);"];
    let guards = ["", "", "", "guard free > 0;", "guard free < 0;"];
    for _ in 0..40 {
        let mut transition = |rank| match random.u32(0..8) {
            0 => format!("{rank} t{rank}: guard y == 1;"),
            _ => format!("{rank} t{rank}: {} {}", random.choice(guards).unwrap(), random.choice(bodies).unwrap()),
        };
        let ranks = ["A", "B", "C"].map(|name| (name, [1, 2].map(&mut transition)));
        let ranked: String = ranks.iter().map(|(name, own)| machine(name, &[&own[0], &own[1]])).collect();
        let all = first_step(&ranked);
        assert_eq!(all.summary["may_hide_paths"], json!({}), "{ranked}");
        for value in ["-1", "0", "1"] {
            let fixed = ranked.replace("free", value);
            let (with, without) = (moves(&first_step(&fixed)), moves(&first_step(&fixed.replace(":2>", ":1>"))));
            assert_eq!(with.is_empty(), without.is_empty(), "{fixed}");
            assert!(with.split_whitespace().all(|step| moves(&all).split(' ').any(|it| it == step)), "{fixed}");
        }
    }
}

#[test]
fn a_choice_state_is_settled_for_each_way_into_it() {
    let b = "statemachine B { state<start> s { transition t --> c { input p(x); } } state<final> e;
        state<choice> c { transition on --> e { output q(x); } transition<else> drop --> e; } }";
    let a = machine("A", &["a: output p(4);", "b: output p(5);"]);
    let c = machine("C", &["c: input q(y); guard y == 4;"]);
    assert_eq!(moves(&first_step(&format!("{a} {b} {c}"))), "a+c+on+t b+drop+t");
}

#[test]
fn operators_ask_the_partner_too() {
    for (schedule, if_taken, if_refused) in [
        ("{ run A |>| run C } |i| run B", "a+b", "c"),
        ("{ run B |>| run C } |i| run A", "a+b", "c"),
        ("{ run A |xor| run C } |i| run B", "", "c"),
        ("run A |or| run B |or| run C", "a+b+c", "c"),
        ("run B |;;| run A |;;| run C", "a+b+c", "c"),
    ] {
        for (value, expected) in [(4, if_taken), (5, if_refused)] {
            let a = machine("A", &[&format!("a: output p({value});")]);
            let others = machine("B", &["b: input p(x); guard x == 4;"]) + &machine("C", &["c:"]);
            let job = first_step(&format!("{a} {others} @schedule {{ {schedule} }}"));
            assert_eq!(moves(&job), expected, "{schedule} with {value}");
        }
    }
}

#[test]
fn irun_remains_where_no_partner_comes() {
    let job = first_step(&machine("A", &["a: output p(4);"]).replacen('{', "{ @irun { y = 9; }", 1));
    assert_eq!(job.last("y"), json!([9]));
}
