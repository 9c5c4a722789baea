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
