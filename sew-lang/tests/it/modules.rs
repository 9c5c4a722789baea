//! The built-in modules, and modules of the user's own.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sew_lang::graph::NodeId;
use sew_lang::modules::{Exploration, Module, Verdict};
use sew_lang::{Error, Reader};

use crate::toy::{Bench, TREE, job};

/// From each state one way leads on, and two lead back to the start.
const LADDER: &str = "+ aa aa ab ba ba bc ca ca cd da da de ea ea ef fa fa fg ga ga gh ha ha hz";

fn coverage(model: &str, policy: &str, keys: &str) -> Value {
    let main = format!("main {{ queue: [ policy = {policy} ] limit: [ step = 60 ] }}");
    job(model, &format!("{main} fam += StateTransitionCoverageModule {{ {keys} }}"))
}

#[test]
fn coverage_counts_and_names_what_is_left() {
    let summary = coverage("ab bz cb", "BFS", "");
    let states = json!({ "covered": 3, "total": 4, "uncovered": ["c"] });
    assert_eq!(summary["coverage"], json!({ "covered": 2, "total": 3, "uncovered": ["c.cb"], "states": states }));
    assert_eq!(coverage("ab bz cb", "BFS", "details: [ state = 'b'  transition = 'c.cb' ]")["coverage"]["total"], 2);
}

#[test]
fn coverage_stops_and_slices() {
    let summary = coverage(TREE, "BFS", "property: [ stop = true  slice = true ]");
    assert_eq!((&summary["stopped_by"], &summary["steps"]), (&json!("coverage"), &json!(3)));
    assert_eq!(summary["paths"], json!(["aa", "aba", "abb"]));
    assert_eq!(coverage(TREE, "BFS", "property: [ nbCoverage = 2 ]")["steps"], 1);
}

#[test]
fn weights_lead_to_what_is_uncovered() {
    let is_whole = |policy, keys| coverage(LADDER, policy, keys)["coverage"]["uncovered"] == json!([]);
    assert!(is_whole("WEIGHT::BFS", ""));
    assert!(!is_whole("BFS", ""));
    assert!(!is_whole("WEIGHT::BFS", "property: [ heuristic = false ]"));
}

fn seek(model: &str, goals: &str, keys: &str) -> Value {
    let goals: String = goals.split(' ').map(|goal| format!("transition = {goal}\n")).collect();
    let module = format!("fam += HitOrJumpModule {{ property: [ slice = true  {keys} ] trace: [ {goals} ] }}");
    job(model, &format!("main {{ limit: [ step = 300 ] }} {module}"))
}

#[test]
fn hit_or_jump_climbs_from_hit_to_hit() {
    let summary = seek(LADDER, "bc de fg hz", "jump#height = 2  stop = true");
    assert_eq!((&summary["paths"], &summary["stopped_by"]), (&json!(["abcdefghz"]), &json!("hit_or_jump")));
    assert_eq!((&summary["hit_or_jump"]["reached"], &summary["hit_or_jump"]["rounds"]), (&json!(true), &json!(4)));
    assert_eq!(seek(LADDER, "bc de fg hz", "heuristic = false")["hit_or_jump"]["reached"], false);
}

#[test]
fn hit_or_jump_obeys_its_keys() {
    for (model, goals, keys, reached) in [
        ("ab bc cz", "cz ab", "", false),
        ("ab bc cz", "cz ab", "scheduler = '|i|'", true),
        ("ab bc cz", "ab ab", "scheduler = |i|", false),
        ("ab bc cz", "ab cz", "hit#consecutive = true", false),
        ("az.x", "az.x x", "", true),
        ("az.x", "az.x x", "hit#folding = false", false),
        ("ab bc cz", "bc cz", "hit#consecutive = true", true),
        ("ab bc cd dz", "dz", "jump#height = 1  jump#limit = 2", false),
        ("ab bc cd dz", "dz", "jump#height = 1  jump#limit = 3", true),
        ("+ ab bc cd db", "bc bc", "jump#height = 1", true),
    ] {
        assert_eq!(seek(model, goals, keys)["hit_or_jump"]["reached"], reached, "{model}, {goals}, {keys}");
    }
    assert_eq!(seek("ab ac bd cd dz", "dz", "hit#max = true  jump#height = 1")["paths"].as_array().unwrap().len(), 2);
    assert_eq!(seek("+ ab ac bb cd dz", "dz", "")["steps"], 3, "`b` cannot reach the goal, and is dropped");
}

#[test]
fn hit_or_jump_backtracks_unless_it_is_lucky() {
    // The way through `b` scores first, and is too long for the limit.
    let reached = |keys: &str| {
        let property = format!("property: [ jump#height = 1  scheduler = unordered  {keys} ]");
        let module = format!("fam += HitOrJumpModule {{ {property} trace: [ transition = hit  transition = cd ] }}");
        let model = "+ ab.hit be ef fg gc ac cd dz.hit";
        job(model, &format!("main {{ limit: [ height = 3 ] }} {module}"))["hit_or_jump"]["reached"].clone()
    };
    assert_eq!((reached(""), reached("hit#lucky = true")), (json!(true), json!(false)));
}

#[derive(Clone)]
struct Spy(String, Arc<Mutex<Vec<String>>>);

impl Spy {
    fn note(&self, stage: &str) -> Result<(), Error> {
        self.1.lock().unwrap().push(format!("{}:{stage}", self.0));
        Ok(())
    }
}

impl Module for Spy {
    fn preprocess(&mut self, _: &mut Exploration) -> Result<(), Error> {
        self.note("pre")
    }

    fn prefilter(&mut self, _: &mut Exploration, node: NodeId) -> Result<Verdict, Error> {
        self.note("in").map(|()| if node == 0 { Verdict::Evaluate } else { Verdict::Refuse })
    }

    fn postfilter(&mut self, _: &mut Exploration, _: NodeId) -> Result<(), Error> {
        self.note("out")
    }

    fn postprocess(&mut self, _: &mut Exploration) -> Result<(), Error> {
        self.note("post")
    }
}

#[test]
fn priority_and_scheduling_order_the_stages() {
    let (mut bench, calls) = (Bench::new(), Arc::<Mutex<Vec<String>>>::default());
    let shared = calls.clone();
    bench.1 = Reader::default().register("Spy", move |keys| Spy(keys.get("name").unwrap_or_default(), shared.clone()));
    let modules = "fam += Spy { name = x  priority: [ prefilter = 51 ] scheduling: [ postfilter = false ] }
                   fam += Spy { name = y  priority: [ postprocess = -1 ] }";
    assert_eq!(bench.job("ab bz", modules)["statuses"], json!({ "evaluated": 1, "refused": 1 }));
    assert_eq!(calls.lock().unwrap().join(" "), "x:pre y:pre y:in x:in y:out y:in y:post x:post");

    let error = bench.try_workflow("job { fam += Spy { nmae = x } }").unwrap_err().to_string();
    assert!(error.contains("did you mean `name`?"), "{error}");
}

#[test]
fn patterns_shape_the_graphs() {
    let bench = Bench::new();
    bench.job(
        "ab ac bz",
        r#"serializer += GraphVizExecutionGraphSerializer {
            trace: [ transition = "ab"  state = "z" ]
            format: [
                header = "<"  end = ">"  node = "%2%"  node#label = "%2%%4%;"  node#header = "%1%/%2%/%3%/%4%/%6%"
                edge = "(%1%-%2% %5%)"  transition = "%2%!%3%"  node#info = " %2%"
            ]
        }
        serializer += GraphVizStatemachineSerializer {
            trace: [ transition = "bz" ]  format: [ transition = "from %2%" ]  vfs: [ folder = "deep/er"  file = "m.gv" ]
        }"#,
    );
    let expected = r"<0/1/0/1/a;1/2/1/1/b;(0-1 a!ab\l)2/3/1/2/c deadlock\l;(0-2 )3/0/2/1/z exit\l;(1-3 b!bz\l)>";
    assert_eq!(bench.read("execution_graph.gv"), expected);
    let edges: Vec<_> =
        bench.read("deep/er/m.gv").lines().filter(|line| line.contains("->")).map(String::from).collect();
    assert_eq!(edges, [r#"S1 -> S3 [label="from b"]"#]);
}
