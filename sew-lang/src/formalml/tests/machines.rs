//! States, transitions, composition, ports and time. The expected paths follow from the language reference.

use serde_json::json;

use super::{explore, run, steps, system};

/// A machine that fires one transition, named like it in lower case, and ends.
fn once(name: &str, body: &str) -> String {
    format!(
        "statemachine {name} {{ state<start> s {{ transition {} --> e {{ {body} }} }} state<final> e; }}",
        name.to_lowercase()
    )
}

#[test]
fn blocks_run_in_order() {
    let job = explore(
        r#"var string t = ""; @init { t += "I"; } @final { t += "F"; }
        statemachine M { @init { t += "i"; } @final { t += "f"; }
            state<initial> s { @init { t += "0"; } transition go --> c.b { t += "1"; } }
            state<or> c { @enable { t += "2"; } @disable { t += "6"; } state<start> a;
                state b { @enable { t += "3"; } @disable { t += "5"; } transition out --> e { t += "4"; } } }
            state<final> e { @final { t += "7"; } } }"#,
    );
    assert_eq!(
        (job.paths(), job.last("t"), &job.summary["nodes"]),
        (vec!["go out exit".into()], json!(["Ii01234567fF"]), &json!(3))
    );
}

#[test]
fn ranks_negate_the_earlier_guards() {
    let job = explore(
        "var int x; state<final> e; state<start> s {
            transition<else> rest --> e; transition<prior:2> never --> e { guard x > 9; }
            transition<prior:1> big --> e { guard x > 5; } transition<prior:2> some --> e { guard x > 2; } }",
    );
    assert_eq!(job.paths(), ["big exit", "some exit", "rest exit"]);
    assert_eq!(job.last("x"), json!([6, 3, 0]));
}

#[test]
fn else_names_the_input_that_was_refused() {
    let job = explore(
        "port input p(int); var int x = 7; connect<env> { input p; } state<final> e;
        state<start> s { transition low --> e { input p(x); guard x < 4; } transition<else> other --> e; }",
    );
    assert_eq!(job.last("x"), json!([0, 7]));
    assert!(job.text.contains("refused input p(4)"), "{}", job.text);
}

#[test]
fn aborts_outrank_and_terminal_states_end_outright() {
    let job = explore(
        "var bool stop; var int n = 0; state<final> e; state<start> c { @abort { n = 1; } @final { n = 2; }
            state<start> a { transition inner --> t; } state<terminal> t;
            transition<abort> halt --> e { guard stop; } transition own --> e; }",
    );
    assert_eq!(
        (job.paths(), job.last("n")),
        (["inner deadlock", "halt exit", "own exit"].map(String::from).into(), json!([0, 1, 0]))
    );
}

#[test]
fn each_operator_composes_as_it_says() {
    for (operator, expected) in [
        ("|i|", &["a", "b"][..]),
        ("|/\\|", &["a", "b"]),
        ("|;|", &["a+b"]),
        ("|;;|", &["a+b", "a", "b", ""]),
        ("|.|", &["a+b", "a"]),
        ("|>|", &["a", "b"]),
        ("|<|", &["b", "a"]),
        ("|xor|", &["a", "b"]),
        ("|and|", &["a+b"]),
        ("|or|", &["a+b", "a", "b"]),
    ] {
        let body = format!(
            "var bool p; var bool q; {} {} @schedule {{ run A {operator} run B }}",
            once("A", "guard p;"),
            once("B", "guard q;")
        );
        let job = run(&system(&body), &steps(2, "BFS"));
        let mut paths: Vec<_> =
            job.paths().iter().map(|path| path.rsplit_once(' ').unwrap_or_default().0.to_owned()).collect();
        paths.sort_by_key(|path| path != "a+b");
        assert_eq!(paths, expected, "{operator}");
    }
}

#[test]
fn and_reads_the_old_values_and_its_writes_must_agree() {
    let swap = explore("var int x = 1; var int y = 2; @init { |and| x = y; y = x; }");
    assert_eq!((swap.last("x"), swap.last("y")), (json!([2]), json!([1])));
    assert_eq!(explore("var int x = 0; @init { |and| x = 1; x = 2; }").paths(), ["deadlock"]);
}

#[test]
fn a_rendezvous_is_one_step_for_all_its_partners() {
    let ports = "message p(int); message q(int); route<rdv> p, q; var int x = 0; var int y = 0;";
    let three = [once("A", "input p(x); input q(y);"), once("B", "output p(1);"), once("C", "output q(2);")].concat();
    let job = explore(&format!("{ports} {three}"));
    assert_eq!((job.paths(), job.last("y")), (vec!["b+a+c exit".into()], json!([2])));

    let reply =
        [once("A", "output p(5); input q(y); guard y == 6;"), once("B", "input p(x); output q(x + 1);")].concat();
    assert_eq!(explore(&format!("{ports} {reply}")).paths(), ["a+b exit"]);
    assert_eq!(explore(&format!("{ports} {}", reply.replace("x + 1", "x"))).paths(), ["deadlock"]);

    let nested = format!(
        "{ports} {} machine N {{ {} {} }}",
        once("A", "output p(1); output q(2);"),
        once("B", "input p(x);"),
        once("C", "input q(y);")
    );
    assert_eq!(explore(&nested).paths(), ["a+b+c exit"]);
}

#[test]
fn an_else_sees_what_the_partner_sends() {
    let job = explore(&format!(
        "type E enum {{ X, Y }} message p(E); route<rdv> p; var E sent; var E got = X; {}
        statemachine B {{ state<final> e; state<start> s {{
            transition x --> e {{ input p(got); guard got == X; }} transition<else> y --> e {{ input p(got); }} }} }}",
        once("A", "output p(sent);")
    ));
    assert_eq!((job.paths(), job.last("got")), (vec!["a+x exit".into(), "a+y exit".into()], json!(["X", "Y"])));
}

#[test]
fn buffers_keep_their_order_capacity_and_addressees() {
    let with = |buffer: &str| {
        let machines =
            [once("A", "output m(1) --> B; output m(2) --> B;"), once("B", "input m(x);"), once("C", "input m(x);")];
        explore(&format!("message m(int); var int x = 0; buffer {buffer} box; route<fifo> m; {}", machines.concat()))
    };
    assert_eq!((with("fifo<2>").paths(), with("fifo<*>").last("x")), (vec!["a b deadlock".into()], json!([1])));
    assert_eq!(with("lifo").last("x"), json!([2]));
    assert_eq!(with("fifo<1>").paths(), ["deadlock"]);
}

#[test]
fn a_for_loop_may_leave_out_all_three_parts() {
    assert_eq!(explore("var int n = 0; @init { for (;;) { n++; if n == 3 { break; } } }").last("n"), json!([3]));
}

#[test]
fn loops_are_found_by_value() {
    let job = explore("var int x; var int n = 0; state<start> s { transition t --> s { guard x > 0; n = 1 - n; } }");
    assert_eq!(job.paths(), ["t t t loop"]);
}

#[test]
fn irun_remains_where_the_step_fails() {
    let job =
        explore("var int n = 0; @irun { guard n < 3; n++; } state<start> s { transition t --> s { guard n == 2; } }");
    assert_eq!((job.paths(), job.last("n")), (vec!["t deadlock".into()], json!([3])));
}

#[test]
fn time_is_dense_and_strictly_passes_on_request() {
    let model = system(
        "var clock c; state<final> e; state<start> s {
            transition now --> e { tguard c == 0; } transition soon --> e { tguard 1000 * $time == 1; } }",
    )
    .replace("system S", "timed system S");
    assert_eq!(run(&model, "").last("c"), json!([0, "1/1000"]));
    assert_eq!(run(&model, "sep { core: [ strict = true ] }").paths(), ["soon exit"]);
}
