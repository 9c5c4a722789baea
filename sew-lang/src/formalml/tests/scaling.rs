//! Long paths stay within the bounds on size and work.

use serde_json::json;

use super::{run, steps, system};

#[test]
fn an_array_takes_many_updates_at_symbolic_indices() {
    let model = system(
        "port input take(interval<int[0, 3]>, int); connect<env> { input take; }
        var int stock[4] = { 50, 50, 50, 50 }; var int at = 0; var int amount = 0;
        state<start> s { transition t --> s {
            input take(at, amount); guard 0 < amount <= stock[at]; stock[at] -= amount; } }",
    );
    let summary = run(&model, &steps(60, "DFS")).summary;
    assert_eq!((&summary["height"], &summary["may_hide_paths"]), (&json!(60), &json!({})));
}

#[test]
fn a_sum_ends_exactly_where_its_bounds_do() {
    let model = system(
        "port input take(int); connect<env> { input take; } var int left = 150; var int amount = 0;
        state<start> s { transition t --> s { input take(amount); guard 0 < amount <= left; left -= amount; } }",
    );
    let job = run(&model, &steps(200, "DFS"));
    assert_eq!(
        (&job.summary["height"], &job.summary["deadlocks"], job.last("left")),
        (&json!(151), &json!(1), json!([0]))
    );
}
