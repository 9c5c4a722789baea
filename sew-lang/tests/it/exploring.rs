//! The main module: queues, limits, detectors and the interrupt request.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::toy::{Bench, TREE, job};

fn figures(summary: &Value) -> Value {
    ["steps", "nodes", "height", "width", "stopped_by"].map(|key| summary[key].clone()).into()
}

#[test]
fn each_limit_cuts_where_the_reference_says() {
    for (limit, expected) in [
        ("step = 10", json!([10, 21, 4, 11, "step"])),
        ("eval = 3  step = -1", json!([3, 7, 2, 4, "eval"])),
        ("step = 0", json!([0, 1, 0, 1, "step"])),
        ("node = 5", json!([3, 7, 2, 4, "node"])),
        ("height = 1", json!([3, 7, 2, 4, "height"])),
        ("height = 1  step = 3", json!([3, 7, 2, 4, "height"])),
        ("width = 1  height = 2", json!([3, 7, 3, 4, "width"])),
        ("width = 1  step = 4", json!([4, 9, 4, 5, "step"])),
    ] {
        assert_eq!(figures(&job(TREE, &format!("main {{ limit: [ {limit} ] }}"))), expected, "{limit}");
    }
    assert_eq!(figures(&job("ab bz", "main { limit: [ step = 2 ] }")), json!([2, 3, 2, 1, null]));
}

#[test]
fn policies_choose_the_order() {
    let order = |policy: &str, seed: u32| {
        let main = format!("main {{ queue: [ policy = {policy} ] limit: [ height = 2 ] }}");
        job(TREE, &format!("sep {{ core: [ seed = {seed} ] }} {main}"))["order"].clone()
    };
    for policy in ["BFS", "'BREADTH_FIRST_SEARCH'", "WEIGHT::BFS", "'WEIGHT#BFS'"] {
        assert_eq!(order(policy, 0), json!([0, 1, 2, 3, 4, 5, 6]));
    }
    for policy in ["DFS", "'WEIGHT::DFS'"] {
        assert_eq!(order(policy, 0), json!([0, 1, 3, 4, 2, 9, 10]));
    }
    for policy in ["RFS", "WEIGHT::XFS"] {
        assert_eq!(order(policy, 1), order(policy, 1));
        assert!((2..6).any(|seed| order(policy, seed) != order(policy, 1)));
    }
}

#[test]
fn detectors_count_and_can_be_turned_off() {
    let counts = |detector: &str| {
        let summary = job("ab ac az bd db", &format!("main {{ limit: [ step = 20 ] detector: [ {detector} ] }}"));
        json!([summary["deadlocks"], summary["trivial_loops"], summary["steps"]])
    };
    assert_eq!(counts(""), json!([1, 1, 4]));
    assert_eq!(counts("deadlock = false"), json!([0, 1, 4]));
    assert_eq!(counts("loop#trivial = false"), json!([1, 0, 20]));
}

/// The paths of a model, each up to the first state that it has had before. The root does not count as such.
fn paths_without_repeats(words: &[String], path: String, paths: &mut Vec<String>) {
    let (before, last) = path.split_at(path.len() - 1);
    let ways_out: Vec<_> = words.iter().filter(|word| word.starts_with(last)).collect();
    if ways_out.is_empty() || before.get(1..).is_some_and(|before| before.contains(last)) {
        return paths.push(path);
    }
    ways_out.iter().for_each(|word| paths_without_repeats(words, format!("{path}{}", &word[1..]), paths));
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

    #[test]
    fn loop_detection_agrees_with_a_plain_walk(extra in prop::collection::vec("[a-l]{2}", 0..6), policy in "[BDR]FS") {
        let ring = "ab bc cd de ef fg gh hi ij jk kl lc".split(' ').map(String::from);
        let (words, mut expected): (Vec<_>, _) = (ring.chain(extra).collect(), Vec::new());
        paths_without_repeats(&words, "a".into(), &mut expected);
        let summary = job(&words.join(" "), &format!("main {{ queue: [ policy = {policy} ] }}"));
        let mut paths: Vec<String> = serde_json::from_value(summary["paths"].clone()).unwrap();
        paths.sort();
        expected.sort();
        prop_assert_eq!(paths, expected);
    }
}

#[test]
fn the_stop_file_is_looked_for_at_its_frequency() {
    // The graph that is saved at step 5 is the stop file.
    let bench = Bench::new();
    let summary = bench.job(
        TREE,
        "main { limit: [ save = 5  step = 99 ] irq: [ frequency = 4  file = 'halt' ] }
         serializer = GraphVizExecutionGraphSerializer { vfs: [ file = 'halt' ] }",
    );
    assert_eq!((&summary["steps"], &summary["stopped_by"]), (&json!(8), &json!("irq")));
    assert!(bench.read("halt").contains("EC16 "), "postprocessing still runs");

    fs::write(bench.path("stop.sew"), "").unwrap();
    assert_eq!(bench.job(TREE, "")["steps"], 0);
}

#[test]
fn time_and_memory_end_a_job_that_has_no_other_limit() {
    for (key, reason) in [("timeout = 0.01", "timeout"), ("max#memory = 1", "memory")] {
        assert_eq!(
            job(
                "+ aa",
                &format!(
                    "sep {{ core: [ {key} ] }} main {{ detector: [ loop#trivial = false ] }}
            fam += StateTransitionCoverageModule {{ property: [ slice = true ] }}"
                )
            )["stopped_by"],
            reason
        );
    }
}
