//! Several jobs, their settings and their streams.

use std::fs;
use std::io::Read;
use std::net::TcpListener;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use sew_lang::modules::{Exploration, Module};
use sew_lang::{Error, Reader};

use crate::toy::{Bench, TREE};

/// Notes that its job has begun, and waits until the job that it names has too.
#[derive(Clone)]
struct Meet(String, Arc<(Mutex<Vec<String>>, Condvar)>);

impl Module for Meet {
    fn preprocess(&mut self, job: &mut Exploration) -> Result<(), Error> {
        let (begun, changed) = &*self.1;
        begun.lock().unwrap().push(job.folder().file_name().unwrap().to_str().unwrap().into());
        changed.notify_all();
        let waited =
            changed.wait_timeout_while(begun.lock().unwrap(), Duration::from_secs(60), |it| !it.contains(&self.0));
        if waited.unwrap().1.timed_out() { Err(Error::Other(format!("{} never began", self.0))) } else { Ok(()) }
    }
}

#[test]
fn schedulers_nest_and_parallel_jobs_overlap() {
    let (mut bench, board) = (Bench::new(), Arc::<(Mutex<Vec<String>>, Condvar)>::default());
    let shared = board.clone();
    bench.1 = Reader::default().register("Meet", move |keys| Meet(keys.get("with").unwrap(), shared.clone()));
    let jobs = ["aa", "bb", "cd", "dc", "ee"]
        .map(|it| format!("job += Job {} {{ fam += Meet {{ with = {} }} }}", &it[..1], &it[1..]));
    let summaries = bench.workflow(&format!(
        "project: [ model = 'az' ] {} scheduler = Sequence {{ start e  Parallel {{ Sequence {{ start b start c }} start d }} start a }}",
        jobs.join("\n")
    ));
    assert_eq!(summaries.iter().map(|summary| summary["job"].as_str().unwrap()).collect::<String>(), "ebcda");
    let begun = board.0.lock().unwrap().concat();
    assert_eq!(begun.replace('d', ""), "ebca");
    assert_eq!(bench.read("c/summary.json").parse::<Value>().unwrap(), summaries[2]);
}

#[test]
fn a_job_without_a_model_goes_on_from_the_leaves() {
    let summaries = Bench::new().workflow(&format!(
        "job += Job one {{ project: [ model = '{TREE}' ] main {{ limit: [ step = 1 ] }} }}
         job += Job two {{ fam += HitOrJumpModule {{
            property: [ search#scope = LOCALLY  slice = true  jump#height = 2 ] trace: [ transition = ba ]
         }} }}"
    ));
    assert_eq!(summaries[0]["paths"], json!(["aa", "ab"]));
    assert_eq!(summaries[1]["paths"], json!(["aba", "aaba"]));
}

#[test]
fn a_schedule_that_cannot_work_starts_nothing() {
    let jobs = "project: [ model = 'az' ] job += Job one {} job += Job two {}";
    let drawing = "serializer = GraphVizStatemachineSerializer { vfs: [ file = 'x' ] }";
    for (content, message) in [
        (format!("{jobs} scheduler = Sequence {{ start one start tow }}"), "did you mean `two`?"),
        (format!("{jobs} scheduler = Parallel {{ start one start one }}"), "in parallel with itself"),
        (format!("{jobs} job += Job one {{}}"), "two jobs are named `one`"),
        (format!("{jobs} job += Job a/b {{}}"), "cannot name a job"),
        (format!("{jobs} job {{ {drawing} }} job {{ {drawing} }}"), "is written twice"),
        (format!("{jobs} job {{ fam += HitOrJumpModule {{}} }}"), "has no goal"),
        (
            format!("{jobs} job {{ fam += coverage#transition {{ details: [ transition = ax ] }} }}"),
            "did you mean `az`?",
        ),
        ("job {}".into(), "has no model"),
        (String::new(), "has no job"),
    ] {
        let bench = Bench::new();
        let error = bench.try_workflow(&content).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 0);
    }
}

#[test]
fn streams_lead_to_files_folders_and_logs() {
    let bench = Bench::new();
    let job = |id: &str, uri: &str| {
        format!("job += Job {id} {{ sep {{ log: [ verbose = MINIMUM ] }} stream: [ stdout = {uri} ] }}")
    };
    let jobs = [
        job("a", "file::\"both é.txt\""),
        job("b", "'file::./both é.txt'"),
        job("c", "filename :: \"own\""),
        job("d", "folder::\"all\""),
        job("e", "sew::log"),
        job("f", "sew::trace"),
    ];
    bench.workflow(&format!("project: [ model = 'az' ] {}", jobs.concat()));
    for (id, file) in [
        ("a", "both é.txt"),
        ("b", "both é.txt"),
        ("c", "c/own"),
        ("d", "all/d.stdout"),
        ("e", "log/sew.log"),
        ("f", "log/sew.trace"),
    ] {
        assert!(bench.read(file).contains(&format!("{id}: 1 steps, 2 nodes, height 1, width 1\n")), "{file}");
    }
}

#[test]
fn log_and_debug_sections_have_their_effect() {
    let bench = Bench::new();
    bench.job(
        "ab bz",
        "sep { log: [ file = 'all.log' ] debug: [ level = MEDIUM  file = 'steps' ] }
         main { limit: [ report = 2 ] log: [ eval = 'at %1%'  result = 'made %2%' ] }
         fam += StateTransitionCoverageModule { log: [ result = '%1%/%2%' ] debug: [ level = LOW ] }",
    );
    assert!(
        bench.read("log/all.log").starts_with("job1: at 2, coverage: 2 of 2 transitions\njob1: made 3\njob1: 2/2\n")
    );
    let trace = "job1: step 1: node 0 makes [1]\njob1:   node 1: b \njob1: coverage: node 1 covers ab\n";
    assert!(bench.read("log/steps").starts_with(trace), "{}", bench.read("log/steps"));
}

#[test]
fn a_socket_gets_the_graph_and_the_report() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    Bench::new().job(
        "az",
        &format!(
            "sep {{ log: [ verbose = MINIMUM ] }} stream: [ stdout = socket::{address} ]
             serializer = GraphVizExecutionGraphSerializer {{ vfs: [ socket = '{address}' ] }}"
        ),
    );
    let mut text = String::new();
    listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
    assert!(text.starts_with("digraph model_fscn {") && text.contains("}\njob1: 1 steps"), "{text}");
}

#[test]
fn results_that_no_workflow_wrote_are_kept() {
    let bench = Bench::new();
    fs::write(bench.path("summary.json"), "mine").unwrap();
    let error = bench.try_workflow("job { project: [ model = 'az' ] }").unwrap_err().to_string();
    assert!(error.contains("never overwritten"), "{error}");
    assert_eq!(bench.read("summary.json"), "mine");
}
