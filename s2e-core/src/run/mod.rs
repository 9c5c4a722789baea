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

mod basis;
mod books;
mod checkpoint;
mod config;
mod crashes;
mod earlier;
mod error;
mod findings;
mod folder;
mod gathering;
mod history;
mod inputs;
mod journal;
mod ledger;
mod models;
mod plugins;
mod recorder;
mod seeds;
mod test;
mod text;
mod traces;
mod workers;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use checkpoint::Checkpoint;
pub use config::{DEFAULT_SYMBOLIC_STDIN, RunConfig, SYM_ARGS, Stdin, SymbolicInput};
pub use crashes::Crash;
pub use error::RunError;
pub use folder::{FORMAT, Manifest, REPORT_FILE, RESULT_FILES, Results, TRACE_FILE};
pub use history::{History, RanModule};
use ledger::Ledger;
pub use models::ModelConfig;
pub use plugins::{BadPluginSpec, PluginSpec};
pub use recorder::Recorder;
use serde::{Deserialize, Serialize};
pub use test::{Exchange, Hex, Test, TestOutcome};
pub use text::{Inert, Quoted, ShellWord, Text};
pub use workers::{Cluster, Crew, Relay, Setback, serve};
use writer::Writer;

use crate::ending::StopReason;
pub use crate::history::{Event, Reach, Site};
use crate::linux::reads;
use crate::parallel::Worker;
use crate::plugin::{Json, Plugin};
use crate::{Executor, Program, Shortfall, Statistics};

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
    /// The most memory that the run held, as the kernel counts it, with that of its worker processes.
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
    /// Whether the folder has a checkpoint to [go on](Run::resume) from.
    #[serde(default)]
    pub resumable: bool,
    /// How the work was shared.
    #[serde(default)]
    pub workers: Workforce,
}

/// How far a run has come.
#[derive(Clone, Debug)]
pub struct Progress {
    /// What the engine has done.
    pub statistics: Statistics,
    /// The number of distinct crashes.
    pub crashes: usize,
    /// How many workers are exploring.
    pub workers: usize,
}

/// How the work of a run was shared.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Workforce {
    /// How many workers were started. A run that stays in its first thread starts none.
    pub started: u64,
    /// How many died.
    pub died: u64,
    /// How many batches of work units they were given.
    pub hand_overs: u64,
    /// How many work units those had.
    pub units: u64,
    /// How many work units went to disk for lack of memory.
    pub spilled: u64,
    /// How many checkpoints were taken.
    pub checkpoints: u64,
    /// The processor time of the thread that coordinated the workers.
    pub coordinator_seconds: f64,
}

/// Makes the executor of a run, with its hooks and plugins. Each worker calls it, and all must get the same.
pub type Assemble = Arc<dyn Fn(&RunConfig, &Program) -> Result<Executor, RunError> + Send + Sync>;

/// An executor and the folder that its results go to.
pub struct Run {
    config: RunConfig,
    /// It is there until the run explores.
    executor: Option<Executor>,
    interrupt_flag: Arc<AtomicBool>,
    ledger: Ledger,
    /// A run whose executor cannot be made again has none.
    crew: Option<Crew>,
    /// It is freed with the run, which a process that is about to exit can leave undone.
    spent: Option<Worker>,
    earlier: Option<PathBuf>,
}

impl Run {
    /// Loads the program and claims the output folder, for a run without plugins.
    ///
    /// `s2e_plugins::assemble` makes the run of the command line, with the default plugins and those in `config`.
    pub fn new(config: RunConfig) -> Result<Self, RunError> {
        if config.has_plugin_files() {
            return Err(
                crate::Error::Input("a run with plugins or a trace is made by `s2e_plugins::assemble`".into()).into()
            );
        }
        Self::assembled(config, Arc::new(RunConfig::executor))
    }

    /// Like [`Self::new`], where `assemble` makes the executor. Its limits and its search are those of `config`.
    ///
    /// ```no_run
    /// use std::sync::Arc;
    /// use s2e_core::run::{Run, RunConfig};
    ///
    /// let config = RunConfig { workers: 8.try_into().ok(), ..RunConfig::new("./parser") };
    /// let mut run = Run::assembled(config, Arc::new(|config, program| Ok(config.executor(program)?.stub("sleep", 0)?)))?;
    /// println!("{} paths on eight threads", run.explore(|_| {})?.paths);
    /// # Ok::<(), s2e_core::run::RunError>(())
    /// ```
    pub fn assembled(config: RunConfig, assemble: Assemble) -> Result<Self, RunError> {
        let started = Instant::now();
        // What this thread has read before is no part of the run.
        drop(reads::take());
        let program = config.load_program()?;
        let executor = assemble(&config, &program)?;
        let ledger = Ledger::new(Recorder::new(Writer::create(Manifest::new(config.clone(), &program)?)?, started));
        Ok(Self::of(config, executor, ledger, assemble, started))
    }

    fn of(mut config: RunConfig, executor: Executor, ledger: Ledger, assemble: Assemble, started: Instant) -> Self {
        config.limits.timeout = config.limits.timeout.map(|time| time.saturating_sub(started.elapsed()));
        let (interrupt_flag, executor) = (executor.interrupt_flag(), Some(executor.limits(config.limits)));
        Self {
            config,
            executor,
            interrupt_flag,
            ledger,
            crew: Some(Crew::Threads(assemble)),
            spent: None,
            earlier: None,
        }
    }

    /// Goes on with the run in `folder` from its last checkpoint, or from its start if it was killed before the first.
    ///
    /// `config` is the run's [own](Manifest::config), with other limits or workers if you like. The process must be in
    /// the run's [working folder](Manifest::cwd). If the run cannot be resumed, nothing in `folder` is changed.
    ///
    /// Work units mean nothing to another version of the engine. Such a run starts again, and keeps its
    /// [earlier results](Self::earlier_results).
    pub fn resume(folder: &Path, config: RunConfig, assemble: Assemble) -> Result<Self, RunError> {
        let (started, results) = (Instant::now(), Results::open(folder)?);
        let manifest = results.manifest();
        if !Checkpoint::exists(folder) && results.summary().is_ok() {
            return Err(RunError::Finished(folder.to_owned()));
        }
        let mut writer = Writer::reopen(folder.to_owned(), manifest.clone())?;
        let is_foreign = manifest.engine != env!("CARGO_PKG_VERSION") || Checkpoint::is_foreign(folder);
        let checkpoint = if is_foreign { None } else { Checkpoint::load(folder)? };
        // It may have ended just now.
        if !is_foreign && checkpoint.is_none() && results.summary().is_ok() {
            return Err(RunError::Finished(folder.to_owned()));
        }
        drop(reads::take());
        let program = config.load_program()?;
        let now = Manifest::new(config.clone(), &program)?;
        if now.cwd != manifest.cwd {
            return Err(RunError::Changed("the working folder".into()));
        }
        if (&now.program, &now.program_xxh3) != (&manifest.program, &manifest.program_xxh3) {
            return Err(RunError::Changed(manifest.program.path().display().to_string()));
        }
        let executor = assemble(&config, &program)?;
        if let Some(checkpoint) = &checkpoint {
            checkpoint.books.basis.verify_files()?;
            checkpoint.books.basis.verify_glances(folder)?;
            checkpoint.books.basis.verify_input(executor.fingerprint())?;
        }
        // A run that takes checkpoints and has none is young, and soon finds its tests again.
        let is_long = checkpoint.is_none() && manifest.config.no_checkpoints && results.tests()?.next().is_some();
        let earlier = (is_foreign || is_long).then(|| earlier::set_aside(folder)).transpose()?;
        if earlier.is_some() {
            writer = Writer::reopen(folder.to_owned(), Manifest { config: manifest.config.clone(), ..now })?;
            writer.write_manifest()?;
        }
        let mut ledger = Ledger::resume(Recorder::new(writer, started), checkpoint)?;
        if config.has_plugin_files() {
            ledger.rewind_traces()?;
        }
        Ok(Self { earlier, ..Self::of(config, executor, ledger, assemble, started) })
    }

    /// The output folder with the results so far, if the run was [resumed](Self::resume) and had to start again.
    pub fn earlier_results(&self) -> Option<&Path> {
        self.earlier.as_deref()
    }

    /// Adds a plugin after the others. No other worker could have it, so the run then has one.
    #[must_use]
    pub fn plugin(self, plugin: impl Plugin + 'static) -> Self {
        Self { executor: self.executor.map(|executor| executor.plugin(plugin)), crew: None, ..self }
    }

    /// Chooses what the workers are. By default they are threads.
    #[must_use]
    pub fn crew(self, crew: Crew) -> Self {
        Self { crew: self.crew.and(Some(crew)), ..self }
    }

    /// The two halves, to explore in a loop of your own. See also [`Executor::into_system`].
    ///
    /// # Panics
    ///
    /// If the run has explored.
    pub fn into_parts(self) -> (Executor, Recorder) {
        let executor = self.executor.expect("the run has not explored yet");
        (executor.plugin_folder(self.ledger.recorder.folder()), self.ledger.recorder.without_history())
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.ledger.recorder.folder()
    }

    /// A flag that ends the run when it is set. All that was found is then written as usual.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.interrupt_flag.clone()
    }

    /// Explores to the end or to a limit, and calls `progress` some ten times a second. It does so once.
    ///
    /// If a plugin or a worker fails on the way, all that was found is written before its error is returned. If anything
    /// else fails before the first path ends, the output folder is removed again. A later failure leaves the tests so
    /// far, without a summary.
    pub fn explore(&mut self, mut progress: impl FnMut(&Progress)) -> Result<Summary, RunError> {
        let executor = self.executor.take().ok_or_else(|| RunError::Finished(self.folder().to_owned()))?;
        let explored = workers::explore(&self.config, executor, self.crew.as_ref(), &mut self.ledger, &mut progress);
        self.spent = explored.inspect_err(|_| self.ledger.abandon())?;
        self.ledger.close()
    }

    /// A test that the summary names, which is the one that was found or the first of a crash. It lacks its outputs.
    pub fn highlight(&self, id: u64) -> Option<&Test> {
        self.ledger.recorder.highlight(id)
    }
}
