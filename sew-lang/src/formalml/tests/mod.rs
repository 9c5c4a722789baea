//! Runs models through the runner. Every test that a job writes is confirmed by a concrete run.

mod concrete;
mod errors;
mod machines;
mod ranks;
mod scaling;
mod values;

use std::path::Path;

use serde_json::{Value as Json, json};

use super::{FormalMl, Options, load};
use crate::{Diagnostics, Reader, Runner, Source};

struct Job {
    model: FormalMl,
    summary: Json,
    tests: Vec<Json>,
    text: String,
}

fn system(body: &str) -> String {
    format!("@xlia< system , 1.0 >:\nsystem S {{\n{body}\n}}")
}

fn example(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/models").join(name)).unwrap()
}

fn steps(limit: usize, policy: &str) -> String {
    format!("main {{ limit: [ step = {limit} ] queue: [ policy = '{policy}' ] }}")
}

/// `settings` go into the job.
fn run(model: &str, settings: &str) -> Job {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let workflow = format!(
        "Workflow w {{ sep {{ log: [ verbose = 'SILENT' ] }} job {{ project: [ model = \"model.xlia\" ] {settings} }} }}"
    );
    std::fs::write(path("model.xlia"), model).unwrap();
    std::fs::write(path("job.sew"), workflow).unwrap();
    let (workflow, _) = Reader::default().read_file(path("job.sew")).unwrap_or_else(|error| panic!("{error}"));
    let options = crate::Options { output_dir: Some(folder.path()), ..Default::default() };
    Runner::new(&workflow, options).unwrap_or_else(|errors| panic!("{errors}")).run().unwrap();

    let read = |name| std::fs::read_to_string(path(name)).unwrap();
    let options = Options { is_strict: settings.contains("strict"), ..Options::default() };
    let loaded = load(&Source::new("model.xlia", model), options, &mut Diagnostics::default()).unwrap();
    let tests: Vec<Json> = read("tests.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!tests.is_empty());
    tests.iter().for_each(|test| assert!(concrete::confirms(&loaded.program, test), "not confirmed: {test}\n{model}"));
    Job { model: loaded, summary: serde_json::from_str(&read("summary.json")).unwrap(), tests, text: read("tests.txt") }
}

fn explore(body: &str) -> Job {
    run(&system(body), &steps(200, "BFS"))
}

impl Job {
    /// For each test, the transitions of its steps and how it ends.
    fn paths(&self) -> Vec<String> {
        let path = |test: &Json| {
            let names = |step: &Json| {
                let fired = step["fired"].as_array().unwrap().iter();
                fired.map(|name| name.as_str().unwrap().rsplit('.').next().unwrap()).collect::<Vec<_>>().join("+")
            };
            let steps = test["steps"].as_array().unwrap().iter().map(names).filter(|names| !names.is_empty());
            steps.chain([test["status"].as_str().unwrap().to_owned()]).collect::<Vec<_>>().join(" ")
        };
        self.tests.iter().map(path).collect()
    }

    /// The last value of a variable in each test.
    fn last(&self, name: &str) -> Json {
        self.tests.iter().map(|test| test["variables"][name].clone()).collect()
    }
}

#[test]
fn the_examples_hide_no_path_in_any_order() {
    for name in ["turnstile.xlia", "warehouse.xlia", "account.xlia"] {
        for (limit, policy) in [(150, "BFS"), (40, "DFS"), (150, "RFS")] {
            let summary = run(&example(name), &steps(limit, policy)).summary;
            assert_eq!((&summary["steps"], &summary["may_hide_paths"]), (&json!(limit), &json!({})), "{name} {policy}");
        }
    }
}

#[test]
fn coverage_and_goals_work_on_a_model() {
    let job = run(
        &example("turnstile.xlia"),
        "fam += StateTransitionCoverageModule { property: [ stop = true slice = true ] }",
    );
    assert_eq!((&job.summary["coverage"]["covered"], &job.summary["coverage"]["total"]), (&json!(7), &json!(7)));
    assert!(job.text.contains("    delay 3/4\n    input Gate.push()\n"), "{}", job.text);

    let goals = "state = 'count' formula = 'credit > 90' output = 'refund' transition = 'free.expire'";
    let job = run(
        &example("turnstile.xlia"),
        &format!("fam += HitOrJumpModule {{ property: [ stop = true slice = true ] trace: [ {goals} ] }}"),
    );
    assert_eq!(job.summary["hit_or_jump"]["reached"], true);
    assert!(job.paths()[0].contains("expire"));
}

#[test]
fn a_test_that_was_changed_is_not_confirmed() {
    let job = run(&example("account.xlia"), &steps(4, "BFS"));
    let test = job.tests.iter().map(Json::to_string).find(|test| test.contains("check.refuse")).unwrap();
    for (right, wrong) in [("[101]", "[100]"), ("\"values\":[1]", "\"values\":[2]"), ("check.refuse", "check.pay_out")]
    {
        assert!(test.contains(right), "{test}");
        assert!(!concrete::confirms(&job.model.program, &serde_json::from_str(&test.replace(right, wrong)).unwrap()));
    }
}

/// Confirms the tests of other models: `MODELS="a.xlia b.xlia" cargo test -p sew-lang --lib -- --ignored`.
#[test]
#[ignore = "it needs MODELS"]
fn other_models_are_confirmed() {
    for path in std::env::var("MODELS").unwrap().split_whitespace() {
        let job = run(Source::read(path).unwrap().text(), &steps(1000, "BFS"));
        println!("{path}: {} tests confirmed, {}", job.tests.len(), job.summary);
    }
}
