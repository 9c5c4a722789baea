//! `s2e run`.

use std::io::{self, Write};
use std::mem::ManuallyDrop;

use indicatif::HumanCount;
use s2e_core::run::{DEFAULT_SYMBOLIC_STDIN, Progress, Results, Run, RunConfig, RunError, Summary};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::summary::Closing;
use crate::workers::WorkerOptions;
use crate::{Result, Status, counted};

pub fn run(config: &RunConfig, workers: &WorkerOptions) -> Result<Status> {
    let crew = workers.crew()?;
    let run = s2e_plugins::assemble(config.clone())?.crew(crew);
    if config.uses_default_input() {
        let size = DEFAULT_SYMBOLIC_STDIN;
        _ = writeln!(
            io::stderr(),
            "No input option given: standard input is {size} symbolic bytes (--sym-stdin {size})."
        );
    }
    explore(run, config)
}

/// Takes `run` to its end, with a progress line and the closing words.
pub fn explore(run: Run, config: &RunConfig) -> Result<Status> {
    // Freeing millions of terms one by one would only delay the exit.
    let mut run = ManuallyDrop::new(run);
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, run.interrupt_flag())?;
    }
    let line = crate::progress_line("{spinner} {elapsed} {wide_msg}");
    let explored = run.explore(|progress| line.set_message(describe(progress)));
    drop(line);
    let summary = explored.map_err(|error| match error {
        RunError::Write { .. } if Results::open(run.folder()).is_ok() => {
            let folder = run.folder().display();
            format!("{error}. The tests so far are kept, and `s2e resume {folder}` goes on once that is put right")
        }
        error => error.to_string(),
    })?;

    crate::print(|out| Ok(Closing { config, run: &run, summary: &summary }.write(out)?))?;
    Ok(status(&summary, config))
}

pub fn status(summary: &Summary, config: &RunConfig) -> Status {
    match summary.found {
        Some(_) => Status::Worked,
        None if !config.find.is_empty() => Status::NotFound,
        None if summary.crashes.is_empty() => Status::Worked,
        None => Status::FoundFault,
    }
}

fn describe(Progress { statistics, crashes, workers }: &Progress) -> String {
    let workers = if *workers > 1 { format!(", {workers} workers") } else { String::new() };
    format!(
        "{}, {} waiting, {}, {} covered, {}{workers}",
        counted(statistics.paths, "path"),
        HumanCount(statistics.waiting),
        counted(*crashes as u64, "crash"),
        counted(statistics.blocks_covered, "block"),
        counted(statistics.instructions, "instruction"),
    )
}
