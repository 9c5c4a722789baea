//! Expressions, data and the limits of the encoding.

use serde_json::{Value as Json, json};

use super::explore;

/// The value of `r` on each path through an `@init`.
fn results(declarations: &str, body: &str) -> Json {
    let job =
        explore(&format!("{declarations} @init {{ {body} }} state<start> s {{ transition --> e; }} state<final> e;"));
    assert_eq!(job.summary["may_hide_paths"], json!({}), "{body}");
    job.tests.iter().filter(|test| test["status"] == "exit").map(|test| test["variables"]["r"].clone()).collect()
}

#[test]
fn operators_mean_the_same_on_constants_and_on_symbols() {
    for (kind, expression, expected) in [
        ("int", "x / 2", json!(-3)),
        ("int", "x % 4", json!(-3)),
        ("int", "x >> 1", json!(-4)),
        ("int", "(x << 2) + 0x1_0 + 0b11 + 010", json!(-1)),
        ("int", "(x & 13) + (x | 2) + (x ^ 1) + ~x", json!(2)),
        ("int", "max(abs(x), 3) + min(x, 0) * 2", json!(-7)),
        ("int", "-x * 12/2/3", json!(14)),
        ("int", "x * x * 1000000000000000000000", json!("49000000000000000000000")),
        ("rational", "x * 1/2 + 2.5e-1", json!("-13/4")),
        ("bool", "-9 <= x < -6 and not (x > 0 => false) == false", json!(true)),
        ("string", "x < 0 ? \"a\" + 'b' : \"\\u00e9\"", json!("ab")),
    ] {
        for declaration in ["var int x = -7;", "var int x;"] {
            assert_eq!(
                results(&format!("{declaration} var {kind} r;"), &format!("guard x == -7; r = {expression};")),
                json!([expected]),
                "{expression}"
            );
        }
    }
}

#[test]
fn overflow_invents_no_path_and_linear_guards_have_no_range() {
    let numbers = "var int r; var int y; var uint u;";
    for impossible in [
        "r + 1 < r",
        "u < 0",
        "r > 0 && y > 0 && r + y < 0",
        "r * r < 0",
        "2 * r == 2 * y + 1",
        "r % 2 == 0 && (r + 2) % 2 == 1",
    ] {
        assert_eq!(results(numbers, &format!("guard {impossible};")), json!([]), "{impossible}");
    }
    assert_eq!(results(numbers, "guard r > 1 << 70;"), json!(["1180591620717411303425"]));
    assert_eq!(results(numbers, "guard r * y == 391 && 1 < r < y < 100;"), json!([17]));
    assert_eq!(results("var rational r;", "guard r * r == 9/4 && r > 0;"), json!(["3/2"]));
}

#[test]
fn what_may_hide_a_path_is_reported_and_invents_no_else() {
    for (doubt, body) in [
        ("range", "guard x * x == 1 << 80;"),
        ("precision", "guard q * q == 2;"),
        ("work", "while (true) { }"),
        ("size", "var string t = \"a\"; while (true) { t += t; }"),
        ("operation", "x = 1 << x;"),
    ] {
        let job = explore(&format!(
            "var int x; var rational q; state<final> e; state<start> s {{ transition t --> e {{ {body} }} transition<else> no --> e; }}"
        ));
        assert_eq!((job.paths(), &job.summary["may_hide_paths"]), (vec!["stopped".into()], &json!({ doubt: 1 })));
        assert_eq!(job.summary["warnings"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn control_flow_forks_on_symbols() {
    let (numbers, step) = ("var int r = 0; var interval<int[0,3]> n;", "if (i == 1) continue; r += 10;");
    assert_eq!(results(numbers, &format!("for (var int i = 0; i < n; i++) {{ {step} }}")), json!([0, 10, 10, 20]));
    assert_eq!(results(numbers, "do { r++; if (r == 4) break; } while (true);"), json!([4]));
    assert_eq!(
        results(numbers, "if n > 5 { r = 1; } elseif n == 2 { r = 2; } else { newfresh(r); guard r < -3; }"),
        json!([2, -4])
    );
}

#[test]
fn routines_expand_in_place() {
    let routines = "var int r = 1; routine twice(int v) { v *= 2; }
        routine sign(int v) --> int { if (v < 0) { return -1; } return 1; }
        routine sum(int n) --> int { var int s = 0; for (var int i = 1; i <= n; i++) { s += i; } return s; }";
    assert_eq!(results(routines, "twice(r); r += sum(r + 2); r *= sign(-r);"), json!([-12]));
}

#[test]
fn arrays_and_collections_hold_symbols() {
    assert_eq!(
        results("var int i; var int r[3] = {1, 2, 3};", "r[i] = 9; guard r[2] + r[i] == 18;"),
        json!([[1, 2, 9]])
    );
    assert_eq!(results("var int i; var int r[1] = {1};", "guard i == 4; guard i > 0 || r[i] == 0;"), json!([[1]]));
    assert_eq!(results("var int x; var set<int> r = {5, 5};", "r <=< x;"), json!([[5], [5, 0]]));
    let queues = "var fifo<int,2> f = {1, 2}; var lifo<int> l = {3, 4}; var list<int> r; var int x;";
    assert_eq!(results(queues, "f >=> x; r <=< x; l >=> x; r <=< x; r <=< size(f); guard 3 in l;"), json!([[1, 4, 1]]));
    assert_eq!(results(queues, "f <=< 0;"), json!([]));
    assert_eq!(results(queues, "r >=> x;"), json!([]));
}

#[test]
fn strings_and_enums_are_solved() {
    assert_eq!(results("var string r;", "guard \"<\" + r + \">\" == \"<é>\";"), json!(["é"]));
    assert_eq!(results("var string r;", "guard r == \"a\" && r == \"b\";"), json!([]));
    let enums = "type A enum { X = 1, Y = 5 } type B enum { Y, Z } var A r; var B b = Y;";
    assert_eq!(results(enums, "guard r > 1 && Y == r && b == B.Y;"), json!(["Y"]));
    assert_eq!(results(enums, "guard r != X && r != Y;"), json!([]));
}

#[test]
fn writes_are_checked_only_on_request() {
    let digit = "type Digit interval<int[0,9]>;";
    assert_eq!(results(&format!("{digit} var Digit r = 9;"), "r++;"), json!([10]));
    assert_eq!(results(&format!("{digit} unsafe var Digit r = 9;"), "r++;"), json!([]));
    let rising = "var int r = 0; var int x = 3 { @on_write(v) { guard v > x; r += v; } }";
    assert_eq!(results(rising, "x = 4; x += 1;"), json!([9]));
    assert_eq!(results(rising, "x = 3;"), json!([]));
}

#[test]
fn guards_that_bound_the_indices_leave_no_doubt() {
    let outcome = |[i, j, k]: [usize; 3]| {
        let mut a = [1, 0, 2];
        a[k] -= a[j];
        a[i] += a[1];
        a[k] += a[i];
        a[1] - 3 * a[j]
    };
    let name = |x: i32| if (-3..9).contains(&x) { format!("go+v{} exit", x + 3) } else { "go+no exit".to_owned() };
    let cases: String = (0..12).map(|at| format!("transition v{at} --> e {{ guard x == {at} - 3; }}")).collect();
    for (bounds, is_ordered) in [("0 <= i <= 2 && 0 <= j <= 2 && 0 <= k <= 2", false), ("0 <= i <= j <= k <= 2", true)]
    {
        let job = explore(&format!(
            "var int i; var int j; var int k; var int x = 0; var int a[3] = {{ 1, 0, 2 }};
            statemachine M {{ state<final> e; state<choice> c {{ {cases} transition<else> no --> e; }}
                state<start> s {{ transition go --> c {{
                    guard {bounds}; a[k] -= a[j]; a[i] += a[1]; a[k] += a[i]; a[1] -= 3 * a[j]; x = a[1]; }} }} }}"
        ));
        let inputs = (0..27).map(|n| [n % 3, n / 3 % 3, n / 9]).filter(|input| !is_ordered || input.is_sorted());
        let expected: std::collections::BTreeSet<_> = inputs.map(outcome).map(name).collect();
        assert_eq!((expected, &job.summary["may_hide_paths"]), (job.paths().into_iter().collect(), &json!({})));
    }
}
