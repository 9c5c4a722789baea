//! `s2e resume`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use s2e_core::Limits;
use s2e_core::run::{Inert, Results, Run, RunConfig, RunError};

use crate::options::seconds;
use crate::workers::{WorkerOptions, assemble};
use crate::{Result, Status};

#[derive(Args)]
pub struct Options {
    /// The output folder of the run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// End the run again after this time [default: none]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// End the run again when it has N paths in all [default: none]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_paths: Option<u64>,
    /// End the run when it uses this much memory [default: as before]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(1..=1 << 40))]
    max_memory: Option<u64>,
    #[command(flatten)]
    workers: WorkerOptions,
}

pub fn resume(options: &Options) -> Result<Status> {
    let manifest = Results::open(&options.folder)?.manifest().clone();
    let (before, workers) = (manifest.config, &options.workers);
    let max_memory_mib = options.max_memory.or(before.limits.max_memory_mib);
    let config = RunConfig {
        limits: Limits { timeout: options.timeout, max_paths: options.max_paths, max_memory_mib, ..before.limits },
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
        run => crate::run::explore(run?.crew(crew), &config),
    }
}
