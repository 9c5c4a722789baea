//! Who explores a run: first its own thread, and then, once there is work to share, a pool of workers.
//!
//! From there on that thread only coordinates, so that any worker can die. Threads, processes and the machines of a
//! cluster all run the loop in `serve`, and differ only in the `link` that carries its messages.

mod alone;
mod cluster;
mod link;
mod pool;
mod protocol;
mod serve;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

pub use cluster::{Cluster, Relay, Setback};
pub use link::serve;
use rustix::time::{ClockId, clock_gettime};

use self::alone::Alone;
use self::pool::Pool;
use super::ledger::Ledger;
use super::{Assemble, Progress, RunConfig, RunError};
use crate::parallel::Worker;
use crate::{Executor, Limits};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// How many batches a run has in a cluster at once, unless its configuration has a number of workers.
const CLUSTER_WORKERS: usize = 32;

/// What the workers of a run are.
#[derive(Clone)]
pub enum Crew {
    /// Threads, each with an executor from this function.
    Threads(Assemble),
    /// Processes that this function describes. Each must call [`serve`].
    Processes(Arc<dyn Fn() -> Command + Send + Sync>),
    /// Whatever machines the cluster has. They share the output folder, and each runs a [`Relay`].
    Cluster(Arc<dyn Cluster>),
}

/// Explores until the run is complete or must stop. All open units are then in the ledger.
///
/// Returns this thread's worker if it was the last, because freeing its states takes time that an exit can save.
pub(super) fn explore(
    config: &RunConfig,
    executor: Executor,
    crew: Option<&Crew>,
    ledger: &mut Ledger,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Option<Worker>, RunError> {
    let is_cluster = matches!(crew, Some(Crew::Cluster(_)));
    if is_cluster && !config.can_be_read_again() {
        return Err(RunError::Worker("a cluster needs standard input to be a regular file".into()));
    }
    let size = match config.workers {
        _ if is_cluster => config.workers.map_or(CLUSTER_WORKERS, usize::from),
        None if !executor.can_share() => 1,
        _ => config.most_workers(),
    };
    let crew = crew.filter(|_| is_cluster || size > 1);

    ledger.most_paths = config.limits.max_paths.unwrap_or(u64::MAX);
    ledger.next_checkpoint.take_if(|_| config.no_checkpoints);
    ledger.enter_findings(Default::default())?;
    std::mem::take(&mut ledger.books.surplus).into_iter().try_for_each(|findings| ledger.enter_findings(findings))?;

    let number = ledger.next_folder(config.traces());
    // A run that only may get workers writes where a run without them does.
    let asks_for_workers = is_cluster || crew.is_some() && config.workers.is_some();
    let is_numbered = config.has_plugin_files() && (asks_for_workers || ledger.is_resumed());
    let folder = if is_numbered { ledger.numbered(number) } else { ledger.recorder.folder().to_owned() };
    create_folder(&folder)?;
    // The ledger counts the paths, since it has those of all the workers.
    let executor = executor.limits(Limits { max_paths: None, ..config.limits }).plugin_folder(&folder);
    let worker = Worker::new(executor, config.search, !ledger.is_resumed()).inspect_err(|_| {
        if is_numbered {
            _ = fs::remove_dir_all(&folder);
        }
    })?;
    let alarm = worker.alarm().clone();

    let mut alone = Alone::new(config, worker, (number, folder), ledger);
    // What a checkpoint holds may be what killed the run.
    if crew.is_none() || !(is_cluster || alone.ledger.is_resumed()) {
        alone.explore(crew.is_some(), progress)?;
    }
    let worker = alone.finish()?;
    let (roster, mut spent) = (worker.engine().roster().clone(), Some(worker));
    if let Some(crew) = crew.filter(|_| ledger.stop_reason().is_none() && ledger.unassigned() > 0) {
        spent = None;
        Pool::new(config, crew, size, ledger)?.explore(&alarm, progress)?;
    }
    ledger.sections = ledger.gather(&roster, config.has_plugin_files());
    Ok(spent)
}

fn create_folder(folder: &Path) -> Result<(), RunError> {
    fs::create_dir_all(folder).map_err(RunError::writing(folder))
}

/// A clock that ticks every few milliseconds. Unlike `Instant`, it is cheap enough to read after each step.
#[inline]
fn coarse_time() -> Duration {
    clock_gettime(ClockId::MonotonicCoarse).try_into().unwrap_or_default()
}

/// The processor time of this thread.
fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// That of all threads, which includes the solver's.
fn process_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Says yes once in each interval.
struct Ticker {
    interval: Duration,
    next: Duration,
}

impl Ticker {
    fn new(interval: Duration) -> Self {
        Self { interval, next: coarse_time() + interval }
    }

    #[inline]
    fn is_due(&mut self) -> bool {
        let now = coarse_time();
        let is_due = now >= self.next;
        if is_due {
            self.next = now + self.interval;
        }
        is_due
    }
}
