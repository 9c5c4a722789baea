//! A whole run, from its configuration to its output folder. This is all that `s2e run` does.
//!
//! ```no_run
//! use s2e_core::run::{Results, Run, RunConfig, SymbolicInput};
//!
//! let config = RunConfig { symbolic: vec![SymbolicInput::Arg(3)], ..RunConfig::new("echo") };
//! let mut run = Run::new(config)?;
//! let summary = run.explore(|_progress| {})?;
//! println!("{} paths, complete: {}", summary.paths, summary.complete);
//!
//! for test in Results::open(run.folder())?.tests()? {
//!     println!("{}", test?.outcome);
//! }
//! # Ok::<(), s2e_core::run::RunError>(())
//! ```

mod config;
mod crashes;
mod error;
mod folder;
mod journal;
mod test;
mod text;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use config::{DEFAULT_SYMBOLIC_STDIN, RunConfig, Stdin, SymbolicInput};
pub use crashes::Crash;
use crashes::Crashes;
pub use error::RunError;
pub use folder::{FORMAT, Manifest, Results};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
pub use test::{Hex, Test, TestOutcome};
pub use text::{Inert, Quoted, Text};
use writer::Writer;

use crate::ending::{Outcome, StopReason};
use crate::{Executor, FinishedPath, Program, Shortfall, Statistics, Step};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// A loop that prints until a limit stops it must not break that limit as its test is written.
const MOST_OUTPUT_OF_A_STOPPED_PATH: usize = 1 << 20;

/// `summary.json`: what came of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The number of tests.
    pub paths: u64,
    /// Whether every input leads down one of the tests' paths.
    pub complete: bool,
    /// How often each thing happened that kept the run from being complete.
    pub incomplete: BTreeMap<StopReason, u64>,
    /// How long the run took.
    pub seconds: f64,
    /// The most memory that the process held, as the kernel counts it.
    pub peak_memory_kib: Option<u64>,
    /// The [`FORMAT`] of the folder.
    pub format: u32,
    /// How many paths ended in each way, such as `exit 0` or `SIGSEGV`.
    pub outcomes: BTreeMap<String, u64>,
    /// The test that met a goal.
    pub found: Option<u64>,
    /// The distinct crashes, in the order in which they turned up.
    pub crashes: Vec<Crash>,
    /// `incomplete` with places and details, commonest first.
    pub shortfalls: Vec<Shortfall>,
    /// What the engine did.
    pub statistics: Statistics,
}

/// How far a run has come.
#[derive(Clone, Debug)]
pub struct Progress {
    /// What the engine has done.
    pub statistics: Statistics,
    /// The number of distinct crashes.
    pub crashes: usize,
}

/// An executor and the folder that its results go to.
pub struct Run {
    executor: Executor,
    writer: Writer,
    started: Instant,
    paths: u64,
    outcomes: FxHashMap<Outcome, u64>,
    crashes: Crashes,
    found: Option<u64>,
    highlights: BTreeMap<u64, Test>,
}

impl Run {
    /// Loads the program and claims the output folder.
    pub fn new(config: RunConfig) -> Result<Self, RunError> {
        let started = Instant::now();
        let program = Program::load(config.program.path()).map_err(crate::Error::from)?;
        Ok(Self {
            executor: config.executor(&program)?,
            writer: Writer::create(Manifest::new(config, &program)?)?,
            started,
            paths: 0,
            outcomes: FxHashMap::default(),
            crashes: Crashes::default(),
            found: None,
            highlights: BTreeMap::new(),
        })
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.writer.folder()
    }

    /// A flag that ends the run when it is set. All that was found is then written as usual.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.executor.interrupt_flag()
    }

    /// Explores to the end or to a limit, and calls `progress` some ten times a second.
    ///
    /// If this fails before the first path ends, the output folder is removed again. A later failure leaves the tests
    /// so far, without a summary.
    pub fn explore(&mut self, progress: impl FnMut(&Progress)) -> Result<Summary, RunError> {
        self.drive(progress).inspect_err(|_| self.writer.abandon(self.paths > 0))?;
        let summary = self.summary();
        self.writer.finish(&summary)?;
        Ok(summary)
    }

    /// A test that the summary names, which is the one that was found or the first of a crash.
    pub fn highlight(&self, id: u64) -> Option<&Test> {
        self.highlights.get(&id)
    }

    fn drive(&mut self, mut progress: impl FnMut(&Progress)) -> Result<(), RunError> {
        let mut next_report = coarse_time() + PROGRESS_INTERVAL;
        loop {
            match self.executor.step()? {
                Step::Finished(path) => self.record(&path)?,
                Step::Working => {}
                Step::Done => return Ok(()),
            }
            let now = coarse_time();
            if now >= next_report {
                next_report = now + PROGRESS_INTERVAL;
                progress(&Progress { statistics: self.executor.statistics(), crashes: self.crashes.distinct.len() });
            }
        }
    }

    fn record(&mut self, path: &FinishedPath) -> Result<(), RunError> {
        let id = self.paths;
        self.paths += 1;
        *self.outcomes.entry(path.outcome()).or_default() += 1;

        let mut new_crash = None;
        let (address, detail) = (path.address(), path.detail().map(str::to_owned));
        let outcome = match path.outcome() {
            Outcome::Exit(code) => TestOutcome::Exit { code },
            Outcome::Returned => TestOutcome::Returned,
            Outcome::Stopped(reason) => TestOutcome::Stopped { reason, address, detail },
            Outcome::Signal(signal) => {
                let crash = self.crashes.add(id, signal, path);
                new_crash = Some(crash).filter(|crash| crash.test == id);
                let (signal, controls_pc) = (crash.signal.clone(), crash.controls_pc);
                TestOutcome::Signal { signal, address, controls_pc, crash: crash.test, detail }
            }
        };
        let is_stopped = matches!(outcome, TestOutcome::Stopped { .. });
        let most_output = if is_stopped { MOST_OUTPUT_OF_A_STOPPED_PATH } else { usize::MAX };
        let test = Test::new(id, outcome, path.state().test_case_within(most_output));

        self.writer.add_test(&test)?;
        if let Some(crash) = new_crash {
            self.writer.add_crash(&test, crash)?;
        }
        if path.reached_new_code() {
            self.writer.add_to_corpus(&test)?;
        }
        if path.is_found() {
            self.found.get_or_insert(id);
        }
        if new_crash.is_some() || path.is_found() {
            self.highlights.insert(id, test);
        }
        Ok(())
    }

    fn summary(&self) -> Summary {
        let shortfalls = self.executor.incomplete();
        let mut incomplete = BTreeMap::new();
        for shortfall in &shortfalls {
            *incomplete.entry(shortfall.reason).or_default() += shortfall.count;
        }
        Summary {
            paths: self.paths,
            complete: shortfalls.is_empty(),
            incomplete,
            seconds: self.started.elapsed().as_secs_f64(),
            peak_memory_kib: peak_memory_kib(),
            format: FORMAT,
            outcomes: self.outcomes.iter().map(|(outcome, &count)| (outcome.to_string(), count)).collect(),
            found: self.found,
            crashes: self.crashes.distinct.clone(),
            shortfalls,
            statistics: self.executor.statistics(),
        }
    }
}

/// A clock that ticks every few milliseconds. Unlike `Instant`, it is cheap enough to read after each step.
fn coarse_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse).try_into().unwrap_or_default()
}

fn peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
