//! `s2e run`.

use std::io::{self, Write};
use std::mem::ManuallyDrop;

use indicatif::HumanCount;
use s2e_core::run::{DEFAULT_SYMBOLIC_STDIN, Progress, RunConfig};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::summary::Closing;
use crate::{Result, Status, counted};

pub fn run(config: RunConfig) -> Result<Status> {
    // Freeing millions of terms one by one would only delay the exit.
    let mut run = ManuallyDrop::new(s2e_plugins::assemble(config.clone())?);
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, run.interrupt_flag())?;
    }
    if config.uses_default_input() {
        let size = DEFAULT_SYMBOLIC_STDIN;
        _ = writeln!(
            io::stderr(),
            "No input option given: standard input is {size} symbolic bytes (--sym-stdin {size})."
        );
    }

    let line = crate::progress_line("{spinner} {elapsed} {wide_msg}");
    let explored = run.explore(|progress| line.set_message(describe(progress)));
    drop(line);
    let summary = explored?;

    crate::print(|out| Ok(Closing { config: &config, run: &run, summary: &summary }.write(out)?))?;
    Ok(match summary.found {
        Some(_) => Status::Worked,
        None if !config.find.is_empty() => Status::NotFound,
        None if summary.crashes.is_empty() => Status::Worked,
        None => Status::FoundFault,
    })
}

fn describe(Progress { statistics, crashes }: &Progress) -> String {
    format!(
        "{}, {} waiting, {}, {} covered, {}",
        counted(statistics.paths, "path"),
        HumanCount(statistics.waiting),
        counted(*crashes as u64, "crash"),
        counted(statistics.blocks_covered, "block"),
        counted(statistics.instructions, "instruction"),
    )
}
