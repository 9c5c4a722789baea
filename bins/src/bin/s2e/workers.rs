//! The options that choose a run's workers, and `s2e worker`.

use std::num::NonZeroUsize;
use std::sync::Arc;

use clap::Args;
use s2e_core::run::{Assemble, Crew, serve};
use signal_hook::consts::SIGINT;

#[cfg(not(feature = "temporal"))]
use self::no_cluster as cluster;
#[cfg(feature = "temporal")]
use crate::cluster;
use crate::{Result, Status, worker_process};

const MOST_WORKERS: usize = 4096;

#[derive(Args, Clone)]
#[command(next_help_heading = "Workers")]
pub struct WorkerOptions {
    /// The most worker processes [default: one for each core; with --trace or a plugin that cannot share, 1; in a cluster, 32]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = count)]
    jobs: Option<NonZeroUsize>,
    /// S2E's spelling of -j N --trace. It also takes one dash
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "jobs")]
    pub s2e_max_processes: Option<NonZeroUsize>,
    /// Take no checkpoints on the way, so that a run that is killed starts again from the beginning
    #[arg(long)]
    pub no_checkpoints: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

#[derive(Args, Clone)]
struct ClusterOptions {
    /// The Temporal server, as HOST:PORT, that connects runs with the machines that work for them
    #[arg(long, value_name = "ADDRESS")]
    cluster: Option<String>,
    /// The task queue on that server
    #[arg(long, value_name = "NAME", default_value = "s2e", requires = "cluster")]
    task_queue: String,
}

/// The options of `s2e worker`.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    cluster: ClusterOptions,
    /// How many batches of work to take at once [default: one for each core]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = count, requires = "cluster")]
    jobs: Option<NonZeroUsize>,
}

impl WorkerOptions {
    pub fn count(&self) -> Option<NonZeroUsize> {
        self.jobs.or(self.s2e_max_processes)
    }

    pub fn crew(&self) -> Result<Crew> {
        Ok(match &self.cluster.cluster {
            Some(address) => Crew::Cluster(cluster::connect(address, &self.cluster.task_queue)?),
            None => Crew::Processes(Arc::new(worker_process)),
        })
    }
}

pub fn work(options: &Options) -> Result<Status> {
    if let Some(address) = &options.cluster.cluster {
        let jobs = options.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
        cluster::work(address, &options.cluster.task_queue, jobs)?;
    } else {
        // Ctrl-C reaches every process of the terminal. The run then collects its workers' states.
        signal_hook::flag::register(SIGINT, Arc::default())?;
        serve(assemble()).map_err(|error| format!("{error}: give --cluster ADDRESS"))?;
    }
    Ok(Status::Worked)
}

pub fn assemble() -> Assemble {
    Arc::new(s2e_plugins::executor_of)
}

fn count(text: &str) -> Result<NonZeroUsize> {
    let count = NonZeroUsize::new(text.parse()?).filter(|count| count.get() <= MOST_WORKERS);
    Ok(count.ok_or(format!("it must be from 1 to {MOST_WORKERS}"))?)
}

/// It is always compiled, so that a build with the feature checks it too.
#[cfg_attr(feature = "temporal", expect(dead_code))]
mod no_cluster {
    use std::sync::Arc;

    use crate::Result;

    const MISSING: &str = "this s2e was built without --cluster: build it with `--features temporal`";

    pub fn connect(_: &str, _: &str) -> Result<Arc<dyn s2e_core::run::Cluster>> {
        Err(MISSING.into())
    }

    pub fn work(_: &str, _: &str, _: usize) -> Result<()> {
        Err(MISSING.into())
    }
}
