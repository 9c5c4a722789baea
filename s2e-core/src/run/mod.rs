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
mod plugins;
mod recorder;
mod test;
mod text;
mod writer;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

pub use config::{DEFAULT_SYMBOLIC_STDIN, RunConfig, SYM_ARGS, Stdin, SymbolicInput};
pub use crashes::Crash;
pub use error::RunError;
pub use folder::{FORMAT, Manifest, Results};
pub use plugins::{BadPluginSpec, PluginSpec};
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};
pub use test::{Hex, Test, TestOutcome};
pub use text::{Inert, Quoted, Text};
use writer::Writer;

use crate::ending::StopReason;
use crate::plugin::{Json, Plugin};
use crate::{Executor, Limits, Program, Shortfall, Statistics, Step};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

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
    /// What each plugin has to say, by its name.
    #[serde(default)]
    pub plugins: BTreeMap<String, Json>,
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
    recorder: Recorder,
}

impl Run {
    /// Loads the program and claims the output folder, for a run without plugins.
    ///
    /// `s2e_plugins::assemble` makes the run of the command line, with the default plugins and those in `config`.
    pub fn new(config: RunConfig) -> Result<Self, RunError> {
        if config.trace || !config.plugins.is_empty() {
            return Err(
                crate::Error::Input("a run with plugins or a trace is made by `s2e_plugins::assemble`".into()).into()
            );
        }
        Self::with_plugins(config, Vec::new())
    }

    /// Like [`Self::new`], where `plugins` stand for those that `config` names.
    pub fn with_plugins(config: RunConfig, plugins: Vec<Box<dyn Plugin>>) -> Result<Self, RunError> {
        let started = Instant::now();
        let program = Program::load(config.program.path()).map_err(crate::Error::from)?;
        let executor = plugins.into_iter().fold(config.executor(&program)?, Executor::boxed_plugin);
        let timeout = config.limits.timeout.map(|time| time.saturating_sub(started.elapsed()));
        let executor = executor.limits(Limits { timeout, ..config.limits });
        let recorder = Recorder::new(Writer::create(Manifest::new(config, &program)?)?, started);
        Ok(Self { executor: executor.plugin_folder(recorder.folder()), recorder })
    }

    /// Adds a plugin after the others.
    #[must_use]
    pub fn plugin(self, plugin: impl Plugin + 'static) -> Self {
        Self { executor: self.executor.plugin(plugin), ..self }
    }

    /// The two halves, to explore in a loop of your own. See also [`Executor::into_system`].
    pub fn into_parts(self) -> (Executor, Recorder) {
        (self.executor, self.recorder)
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.recorder.folder()
    }

    /// A flag that ends the run when it is set. All that was found is then written as usual.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.executor.interrupt_flag()
    }

    /// Explores to the end or to a limit, and calls `progress` some ten times a second.
    ///
    /// If a plugin fails on the way, all that was found is written before its error is returned. If anything else fails
    /// before the first path ends, the output folder is removed again. A later failure leaves the tests so far, without
    /// a summary.
    pub fn explore(&mut self, progress: impl FnMut(&Progress)) -> Result<Summary, RunError> {
        let result = self.drive(progress);
        let summary = self.recorder.summary(self.executor.engine(), self.executor.waiting());
        if result.is_ok() || summary.incomplete.contains_key(&StopReason::PluginFailed) {
            self.recorder.finish(&summary)?;
        } else {
            self.recorder.abandon();
        }
        result.map(|()| summary)
    }

    /// A test that the summary names, which is the one that was found or the first of a crash. It lacks its outputs.
    pub fn highlight(&self, id: u64) -> Option<&Test> {
        self.recorder.highlight(id)
    }

    fn drive(&mut self, mut progress: impl FnMut(&Progress)) -> Result<(), RunError> {
        let mut next_report = coarse_time() + PROGRESS_INTERVAL;
        loop {
            match self.executor.step()? {
                Step::Finished(path) => self.recorder.record(&path)?,
                Step::Working => {}
                Step::Done => return Ok(()),
            }
            let now = coarse_time();
            if now >= next_report {
                next_report = now + PROGRESS_INTERVAL;
                progress(&Progress { statistics: self.executor.statistics(), crashes: self.recorder.crashes() });
            }
        }
    }
}

/// A clock that ticks every few milliseconds. Unlike `Instant`, it is cheap enough to read after each step.
fn coarse_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse).try_into().unwrap_or_default()
}
