//! Everything that decides what a run does, and the executor that it describes.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Hex, ModelConfig, PluginSpec, RunError, Text};
use crate::explore::Strategy;
use crate::{Charset, Executor, Goal, Limits, Location, Program, Start};

/// How many bytes of standard input are symbolic when a run is given no input at all.
pub const DEFAULT_SYMBOLIC_STDIN: usize = 16;

/// The variable of the program's environment that lists the arguments to make symbolic.
pub const SYM_ARGS: &str = "S2E_SYM_ARGS";

/// A worker needs about this much before it has a state, so a low limit on memory allows only a few.
const LEAST_MIB_PER_WORKER: u64 = 128;

/// The configuration of a run. Its defaults are those of `s2e run`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunConfig {
    /// The program, which is looked up in `PATH` like any command.
    pub program: Text,
    /// Its concrete arguments. `@@` stands for the next of `symbolic`.
    pub args: Vec<Text>,
    /// Its whole environment.
    pub env: BTreeMap<String, Text>,
    /// Further variables of its environment, with the most symbolic bytes in each.
    pub symbolic_env: BTreeMap<String, usize>,
    /// What each peer on the emulated network sends.
    pub sockets: Vec<Stdin>,
    /// The folder whose system folders it sees in place of the host's.
    pub sysroot: Option<Text>,
    /// Its standard input. `None` is empty if `symbolic` has anything, and else [`DEFAULT_SYMBOLIC_STDIN`] bytes.
    pub stdin: Option<Stdin>,
    /// Symbolic arguments and files. The arguments that no `@@` takes come last.
    pub symbolic: Vec<SymbolicInput>,
    /// The inputs to start from: see [`Start::seed`] and [`Self::add_seeds`].
    pub seeds: Vec<Hex>,
    /// The bytes of the seeds that are symbolic, if not all are.
    pub seed_ranges: Vec<Range<usize>>,
    /// The values that symbolic bytes may have.
    pub charset: Charset,
    /// Functions that return a value at once.
    pub stubs: Vec<(Location, u64)>,
    /// Where to start, instead of at the entry point.
    pub start_at: Option<Location>,
    /// The address at which a disassembler loaded the program, if the locations here come from one.
    pub base: Option<u64>,
    /// The run ends with the first path that meets one of these.
    pub find: Vec<Goal>,
    /// Paths that meet one of these are dropped.
    pub avoid: Vec<Goal>,
    /// When to give up.
    pub limits: Limits,
    /// The order in which paths are explored.
    pub search: Strategy,
    /// Whether to join paths where they meet again.
    pub merge: bool,
    /// The function models.
    pub models: ModelConfig,
    /// The plugins, besides the default ones.
    pub plugins: Vec<PluginSpec>,
    /// Whether to write `ExecutionTracer.dat`.
    pub trace: bool,
    /// The most workers that explore at once. See [`Self::most_workers`] for what `None` stands for.
    pub workers: Option<NonZeroUsize>,
    /// Whether to leave out the checkpoints that are taken as the run goes on. One is still written at a limit.
    pub no_checkpoints: bool,
    /// Where the results go. `None` is a new `s2e-out-N`, with the link `s2e-last`.
    pub output_dir: Option<Text>,
}

/// Where standard input, or what a peer sends, comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stdin {
    /// This many symbolic bytes.
    Symbolic(usize),
    /// From the first to the second number of symbolic bytes.
    Between(usize, usize),
    /// Fixed text in which each `?` is a symbolic byte.
    Pattern(Text),
    /// The content of a file.
    File(Text),
}

/// A symbolic argument or file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SymbolicInput {
    /// One argument of up to this many bytes.
    Arg(usize),
    /// A varying number of arguments.
    Args {
        /// The fewest.
        min: usize,
        /// The most.
        max: usize,
        /// The most bytes in each.
        size: usize,
    },
    /// One argument of fixed text in which each `?` is a symbolic byte.
    ArgPattern(Text),
    /// A file.
    File {
        /// Where the program finds it.
        path: String,
        /// Its length.
        size: usize,
    },
    /// A file of varying length.
    FileBetween {
        /// Where the program finds it.
        path: String,
        /// Its least length.
        min: usize,
        /// Its greatest length.
        max: usize,
    },
}

impl RunConfig {
    /// The default run of a program.
    pub fn new(program: impl Into<Text>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    /// Whether no input was chosen, so that standard input is symbolic by default.
    pub fn uses_default_input(&self) -> bool {
        self.stdin.is_none()
            && self.seeds.is_empty()
            && self.symbolic.is_empty()
            && self.symbolic_env.is_empty()
            && self.sockets.is_empty()
            && self.sym_args().is_empty()
    }

    /// The positions in `argv` that the program's variable `S2E_SYM_ARGS` makes symbolic, up to the first word that is
    /// no number.
    pub fn sym_args(&self) -> Vec<usize> {
        let text = self.env.get(SYM_ARGS).map(|text| text.0.to_string_lossy()).unwrap_or_default();
        text.split_whitespace().map_while(|word| word.parse().ok()).collect()
    }

    /// The option, if any, that makes the run differ from the real program, so that it cannot be replayed.
    pub fn alteration(&self) -> Option<&'static str> {
        (!self.stubs.is_empty()).then_some("--stub").or(self.start_at.is_some().then_some("--start-at"))
    }

    /// How many workers the run may have on this machine.
    ///
    /// By default there is one for each core. With a trace the default is one, because several workers put theirs in
    /// numbered folders. So it is with a plugin that [cannot share](crate::Plugin::can_share), which is not known here.
    pub fn most_workers(&self) -> usize {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let wanted = self.workers.map_or_else(|| if self.traces() { 1 } else { cores() }, usize::from);
        let affordable = self.limits.max_memory_mib.map_or(u64::MAX, |mib| mib / LEAST_MIB_PER_WORKER).max(1);
        if self.can_be_read_again() { (wanted as u64).min(affordable) as usize } else { 1 }
    }

    /// Whether the run has the tracer, by either of its names.
    pub(super) fn traces(&self) -> bool {
        self.trace || self.plugins.iter().any(|plugin| ["tracer", "ExecutionTracer"].contains(&&*plugin.name))
    }

    pub(super) fn has_plugin_files(&self) -> bool {
        self.trace || !self.plugins.is_empty()
    }

    /// False if standard input comes from a pipe or a descriptor, where another process would not find it.
    pub(super) fn can_be_read_again(&self) -> bool {
        let is_own = |path: &Text| ["/dev/stdin", "/dev/fd", "/proc"].iter().any(|own| path.path().starts_with(own));
        !matches!(&self.stdin, Some(Stdin::File(path)) if is_own(path) || !path.path().is_file())
    }

    /// The paths of the symbolic files.
    pub(crate) fn symbolic_files(&self) -> impl Iterator<Item = &str> {
        self.symbolic.iter().filter_map(SymbolicInput::file)
    }

    /// Reads the program, with its sysroot if it has one.
    pub fn load_program(&self) -> Result<Program, crate::Error> {
        Ok(match &self.sysroot {
            Some(sysroot) => Program::load_with_sysroot(self.program.path(), sysroot.path())?,
            None => Program::load(self.program.path())?,
        })
    }

    /// The executor that carries out this run of `program`.
    pub fn executor(&self, program: &Program) -> Result<Executor, RunError> {
        let locate = |location: &Location| match self.base {
            Some(base) => location.rebased(base, program),
            None => location.clone(),
        };
        let goal = |goal: &Goal| match goal {
            Goal::Reach(location) => Goal::Reach(locate(location)),
            other => other.clone(),
        };

        let mut start = self.with_inputs(program.start().charset(self.charset))?;
        start = self.seeds.iter().fold(start, |start, seed| start.seed(&seed.0));
        start = self.seed_ranges.iter().cloned().fold(start, Start::seed_range);
        if let Some(location) = &self.start_at {
            start = start.start_at(locate(location));
        }
        let mut executor = Executor::from_states(start.build_all()?).search(self.search).limits(self.limits);
        if self.merge {
            executor = executor.merge();
        }
        for (location, value) in &self.stubs {
            executor = executor.stub(locate(location), *value)?;
        }
        executor = self.find.iter().map(goal).try_fold(executor, Executor::find)?;
        Ok(self.avoid.iter().map(goal).try_fold(executor, Executor::avoid)?)
    }
}

impl SymbolicInput {
    pub(super) fn file(&self) -> Option<&str> {
        match self {
            Self::File { path, .. } | Self::FileBetween { path, .. } => Some(path),
            _ => None,
        }
    }
}
