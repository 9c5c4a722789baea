//! `s2e show`.

use std::io::Write;
use std::path::PathBuf;

use s2e_core::run::{Inert, Quoted, Results, RunConfig, Test, TestOutcome};

use crate::{Result, Status};

const MOST_LISTED_BYTES: usize = 60;

#[derive(clap::Args)]
pub struct Options {
    /// The output folder of a run
    dir: PathBuf,
    /// The test to show in full
    id: Option<u64>,
    /// Write the test's input as it is, for a pipe. Without ID, that of the test that --find found
    #[arg(long)]
    raw: bool,
}

pub fn show(options: &Options) -> Result<Status> {
    let results = Results::open(&options.dir)?;
    let config = &results.manifest().config;
    crate::print(|out| match (options.id, options.raw) {
        (None, false) => results.tests()?.try_for_each(|test| line(out, config, &test?)),
        (Some(id), false) => full(out, &results, &results.test(id)?),
        (id, true) => {
            let found = || results.summary().ok()?.found;
            raw(out, config, &results.test(id.or_else(found).ok_or("--raw needs the ID of a test")?)?)
        }
    })?;
    Ok(Status::Worked)
}

fn line(out: &mut dyn Write, config: &RunConfig, test: &Test) -> Result<()> {
    write!(out, "{:<6} {:<8}", test.id, test.outcome.to_string())?;
    for (name, bytes) in config.inputs(test) {
        write!(out, "  {name} {:.MOST_LISTED_BYTES$}", Quoted(bytes))?;
    }
    Ok(writeln!(out, "{}", if test.child_crash.is_some() { "  (a child crashed)" } else { "" })?)
}

fn full(out: &mut dyn Write, results: &Results, test: &Test) -> Result<()> {
    writeln!(out, "test {}: {}", test.id, test.outcome)?;
    for (arg, number) in test.args.iter().zip(1..) {
        writeln!(out, "arg{number}: {}", Quoted(&arg.0))?;
    }
    for ((path, content), number) in test.files.iter().zip(1..) {
        writeln!(out, "file{number} ({}): {}", Inert(path), Quoted(&content.0))?;
    }
    for (name, value) in &test.env {
        writeln!(out, "env {}: {}", Inert(name), Quoted(&value.0))?;
    }
    for (exchange, number) in test.sockets.iter().zip(1..) {
        writeln!(out, "socket{number}: {}\nreply{number}: {}", Quoted(&exchange.input.0), Quoted(&exchange.output.0))?;
    }
    test.child_crash.iter().try_for_each(|crash| writeln!(out, "child crash: {}", Inert(crash)))?;
    for (name, bytes) in [("stdin", &test.stdin), ("stdout", &test.stdout), ("stderr", &test.stderr)] {
        writeln!(out, "{name}: {}", Quoted(&bytes.0))?;
    }
    let crash = if let TestOutcome::Signal { crash, .. } = test.outcome { crash } else { test.id };
    if let Ok(backtrace) = results.backtrace(crash) {
        writeln!(out, "backtrace, of test {crash}:")?;
        backtrace.lines().skip(1).try_for_each(|frame| writeln!(out, "  {}", Inert(frame)))?;
    }
    Ok(())
}

/// Writes symbolic stdin, or else the first symbolic file or socket, or else the symbolic arguments as `xargs -0` takes them.
fn raw(out: &mut dyn Write, config: &RunConfig, test: &Test) -> Result<()> {
    let bytes = match &config.inputs(test)[..] {
        [] => test.stdin.0.clone(),
        [(name, bytes), ..] if !name.starts_with("arg") => bytes.to_vec(),
        args => args.iter().map(|&(_, bytes)| bytes).collect::<Vec<_>>().join(&0),
    };
    Ok(out.write_all(&bytes)?)
}
