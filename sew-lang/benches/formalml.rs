//! What it costs to explore the example models to 10,000 and to 100,000 nodes, with a test written for each leaf.
//!
//! Each job runs in a process of its own, which reads its CPU time and its peak memory from `/proc`.

use std::error::Error;
use std::process::Command;
use std::{env, fs};

use sew_lang::config::{Job, Project, Sep, Verbosity, Workflow};
use sew_lang::{Options, Runner};

fn measure(model: &str, nodes: u64) -> Result<(), Box<dyn Error>> {
    let path = format!("{}/../examples/models/{model}.xlia", env!("CARGO_MANIFEST_DIR"));
    let sep = Sep { verbosity: Some(Verbosity::Silent), ..Sep::default() };
    let mut job = Job { project: Some(Project::new(path)), sep, ..Job::default() };
    job.main.limit.node = Some(nodes);
    let (workflow, folder) = (Workflow { jobs: vec![job], ..Workflow::default() }, tempfile::tempdir()?);
    let summaries = Runner::new(&workflow, Options { output_dir: Some(folder.path()), ..Options::default() })?.run()?;
    assert!(summaries[0].nodes > nodes && summaries[0].warnings.is_empty());

    let number = |text: Option<&str>| text.and_then(|text| text.split_whitespace().next()?.parse::<f64>().ok());
    let (stat, status) = (fs::read_to_string("/proc/self/stat")?, fs::read_to_string("/proc/self/status")?);
    // User and system time are the fourteenth and fifteenth fields, in hundredths of a second.
    let ticks: f64 = stat.split(' ').skip(13).take(2).filter_map(|field| number(Some(field))).sum();
    let kib = number(status.split("VmHWM:").nth(1)).ok_or("no peak memory")?;
    println!(
        "{model:10} {nodes:7} nodes {:6.2} s {:5.0} MiB {:>6} tests",
        ticks / 100.0,
        kib / 1024.0,
        summaries[0].more["tests"]
    );
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let [_, model, nodes] = &env::args().collect::<Vec<_>>()[..]
        && let Ok(nodes) = nodes.parse()
    {
        return measure(model, nodes);
    }
    for model in ["account", "warehouse", "turnstile"] {
        for nodes in ["10000", "100000"] {
            assert!(Command::new(env::current_exe()?).args([model, nodes]).status()?.success());
        }
    }
    Ok(())
}
