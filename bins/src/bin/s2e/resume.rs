//! `s2e resume`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use s2e_core::run::{Inert, Results, Run, RunConfig, RunError};

use crate::limits::RunLimits;
use crate::workers::{WorkerOptions, assemble};
use crate::{Result, Status};

#[derive(Args)]
pub struct Options {
    /// The output folder of the run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    limits: RunLimits,
    #[command(flatten)]
    workers: WorkerOptions,
}

pub fn resume(options: &Options) -> Result<Status> {
    let manifest = Results::open(&options.folder)?.manifest().clone();
    let (before, workers) = (manifest.config, &options.workers);
    let config = RunConfig {
        limits: options.limits.apply(before.limits),
        workers: workers.count().or(before.workers),
        no_checkpoints: workers.no_checkpoints,
        ..before
    };
    let crew = workers.crew()?;

    // The link `s2e-last` may come to mean another run.
    let (cwd, mut folder) = (manifest.cwd.path(), options.folder.canonicalize()?);
    match folder.strip_prefix(cwd) {
        Ok(inside) if inside.file_name().is_some() && std::env::current_dir()? == cwd => folder = inside.into(),
        _ => std::env::set_current_dir(cwd)
            .map_err(|error| format!("cannot enter the run's working folder {}: {error}", cwd.display()))?,
    }
    match Run::resume(&folder, config.clone(), assemble()) {
        Err(finished @ RunError::Finished(_)) => {
            crate::print(|out| Ok(writeln!(out, "Nothing to do: {}.", Inert(finished))?))?;
            Ok(crate::run::status(&Results::open(&folder)?.summary()?, &config))
        }
        run => {
            let run = run?.crew(crew);
            if let Some(earlier) = run.earlier_results().map(|earlier| Inert(earlier.display())) {
                let why = "The run has no checkpoint that this version of the engine can use, so it starts again";
                _ = writeln!(io::stderr(), "{why}. Its results so far are kept in {earlier}.");
            }
            crate::run::explore(run, &config)
        }
    }
}
