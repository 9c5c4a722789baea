//! Mistakes, and constructs that we lack, are named with their line.

use super::{example, system};
use crate::formalml::{Options, load};
use crate::{Diagnostics, Source};

fn errors(text: &str) -> Vec<(usize, String)> {
    let mut diagnostics = Diagnostics::default();
    let model = load(&Source::new("model.xlia", text), Options::default(), &mut diagnostics);
    assert_eq!(model.is_none(), diagnostics.has_errors());
    diagnostics
        .errors()
        .map(|error| (error.position().unwrap().0, format!("{} {:?}", error.message, error.help)))
        .collect()
}

#[test]
fn each_mistake_gets_one_error_on_its_line() {
    for (body, expected) in [
        ("var int count; @init { cuont = 1; }", "did you mean `count`"),
        ("var int x; var bool x;", "`x` is declared twice"),
        ("var int x = 1/2;", "expected `int`, found `rational`"),
        ("var int x; @init { x = x*3/4; }", "write `3 / 4` to divide integers"),
        ("var int x; @init { x = x*3/4 % 2; }", "write `3 / 4` to divide integers"),
        ("model machine M { var int x = true; }", "expected `int`, found `bool`"),
        ("model machine M { model machine N { @init { y = 1; } } }", "unknown variable `y`"),
        ("model machine M { port output p(int); @init { output p(true); } }", "expected `int`, found `bool`"),
        ("var int x = y; var int y;", "used before its declaration"),
        ("const int K = 1; @init { K = 2; }", "cannot be written"),
        ("var int x = 09;", "`09` is not a number"),
        ("var int x", "expected `;`"),
        ("var int a[2]; @init { a[2] = 0; }", "outside `array<int,2>`"),
        ("machine M { state s; }", "has no `state<start>`"),
        ("state<start> s { transition --> t; }", "unknown machine or state `t`"),
        ("port input p; @init { input p; }", "no connector has `p`"),
        ("port output p(bool); port input q(int); connect<rdv> { output p; input q; }", "cannot receive"),
        ("model machine M { instance<M> m; } instance<M> a;", "an instance of itself"),
        ("routine f() { f(); }", "recursion is not supported"),
        ("state<fork> s;", "`fork` is not supported"),
        ("@init { goto s; }", "`goto` is not supported"),
        ("@init { |,| }", "`|,|` is not supported"),
        ("procedure p { }", "`procedure` is not supported"),
        ("connect<broadcast> { }", "`broadcast` is not supported"),
        ("var int<8> x;", "`int<...>` is not supported"),
        (&format!("var int x = {}1;", "-(".repeat(5000)), "nested more than"),
        (&format!("var int x = 1{};", " + 1".repeat(5000)), "nested more than"),
    ] {
        let found = errors(&system(body));
        assert!(matches!(&found[..], [(3, message)] if message.contains(expected)), "{expected}: {found:?}");
    }
}

#[test]
fn several_errors_come_at_once() {
    let lines = |body| errors(&system(body)).into_iter().map(|(line, _)| line).collect::<Vec<_>>();
    assert_eq!(lines("var int = 1;\nvar int y;\n@init { y = ;\n y = 1 2; }"), [3, 5, 6]);
    assert_eq!(lines("@init { }}\nvar int x;\nvar int x;"), [3, 5]);
}

#[test]
fn a_model_without_an_instance_needs_no_arguments_or_connectors() {
    let model = "model statemachine M { const int N; var int a[N]; port input p(int); buffer fifo own;
        state<start> s { transition --> s { input p(a[0]); } } }
        message m; route<fifo> m; @init { output m; }";
    assert_eq!(errors(&system(model)), []);
}

#[test]
fn huge_texts_get_short_answers() {
    let found = errors(&system(&";".repeat(2_000_000)));
    assert!(matches!(&found[..], [(3, message)] if message.contains("too long")), "{found:?}");
    let mistakes: String = (0..5000).map(|n| format!("var int x{n} = true;")).collect();
    assert_eq!(errors(&system(&mistakes)).len(), 101);

    let (name, mut diagnostics) = ("a".repeat(100_000), Diagnostics::default());
    let text = system(&format!("var int {name};\n@init {{ {name}b = 1; }}"));
    load(&Source::new("model.xlia", &text), Options::default(), &mut diagnostics);
    assert!((1000..2000).contains(&diagnostics.to_string().len()));
}

#[test]
fn expansion_is_bounded() {
    let doubling: String =
        (1..40).map(|n| format!("routine f{n}(int v) --> int {{ return f{0}(v) + f{0}(v); }}", n - 1)).collect();
    let found = errors(&system(&format!("routine f0(int v) --> int {{ return v; }} {doubling}")));
    assert!(found.iter().any(|(_, message)| message.contains("expanded")), "{found:?}");
}

#[test]
fn a_model_that_is_cut_short_is_an_error() {
    let text = example("warehouse.xlia");
    assert_eq!(errors(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), []);
    for end in (0..text.trim_end().len()).step_by(7) {
        assert!(!errors(&text[..end]).is_empty(), "{end}");
    }
}
