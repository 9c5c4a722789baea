//! A workflow as typed values. A file is [read](crate::read) into these, and Rust code can build them directly.

mod modules;
mod sep;
mod uri;

use std::path::PathBuf;

pub use modules::{
    Coverage, CoverageScope, CustomModule, HitOrJump, Log, ModuleConfig, ModuleKind, Selector, Serializer, Stage,
    Stages,
};
use s2e_core::run::RunConfig;
pub use sep::{DebugLevel, Sep, Verbosity};
pub use uri::Uri;

use crate::source::Origin;

/// Jobs, the order in which they run, and the folders that they use.
#[derive(Clone, Debug, Default)]
pub struct Workflow {
    /// Its name.
    pub id: String,
    /// What it is for.
    pub description: String,
    /// Its folders.
    pub workspace: Workspace,
    /// The model of the jobs that name none.
    pub project: Option<Project>,
    /// The settings of the platform, which a job can override.
    pub sep: Sep,
    /// The jobs.
    pub jobs: Vec<Job>,
    /// `None` runs all jobs one after another.
    pub scheduler: Option<Schedule>,
    /// Where it was written.
    pub origin: Origin,
}

/// The folders of a workflow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workspace {
    /// Relative to the working folder.
    pub root: PathBuf,
    /// What replaces `root` if there is no such folder.
    pub launch: PathBuf,
    /// Where the models are, relative to `root`.
    pub source: PathBuf,
    /// Where the results go, relative to `root`.
    pub output: PathBuf,
    /// Where the logs go, relative to `output`.
    pub log: PathBuf,
    /// Where `root` was written.
    pub origin: Origin,
}

impl Default for Workspace {
    fn default() -> Self {
        let [root, launch, source, output, log] = [".", ".", ".", "output", "log"].map(PathBuf::from);
        Self { root, launch, source, output, log, origin: Origin::default() }
    }
}

/// What a job explores.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The model's folder, relative to the workspace's `source`.
    pub source: PathBuf,
    /// A FormalML file or an ELF program, relative to that folder.
    pub model: PathBuf,
    /// How a program is run. The job fills in `program` and `output_dir`, and its [`Sep`] overrides the rest.
    pub run: Option<RunConfig>,
    /// Where `model` was written.
    pub origin: Origin,
}

impl Project {
    /// The model in this file, with the default inputs.
    pub fn new(model: impl Into<PathBuf>) -> Self {
        Self { model: model.into(), ..Self::default() }
    }
}

/// The order in which jobs run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// Runs the job with this id.
    Start(String, Origin),
    /// Runs each part when the one before it has ended.
    Sequence(Vec<Schedule>),
    /// Runs all parts at once, each on a thread.
    Parallel(Vec<Schedule>),
}

impl Schedule {
    /// Runs the job with this id.
    pub fn start(id: impl Into<String>) -> Self {
        Self::Start(id.into(), Origin::default())
    }
}

/// One exploration of one model.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Its name, and its folder if there are several jobs. If it is empty, the third job is `job3`.
    pub id: String,
    /// What it is for.
    pub description: String,
    /// Overrides the workflow's settings, key by key.
    pub sep: Sep,
    /// Where it reads and prints.
    pub streams: Streams,
    /// `None` is the workflow's project. Without that too, the job continues the graph of the job before it.
    pub project: Option<Project>,
    /// The queue, the limits and the detectors.
    pub main: Main,
    /// The analysis modules and the serializers.
    pub modules: Vec<ModuleConfig>,
    /// DIVERSITY's workers that the job names and that do not exist here.
    pub unsupported: Vec<Unsupported>,
    /// Where it was written.
    pub origin: Origin,
}

/// A worker that a job has to do without.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unsupported {
    /// Its type, as it was written.
    pub name: String,
    /// Whether it is of a kind that guides the exploration and ends it.
    pub ends_the_search: bool,
}

/// The streams of a job. `None` is the process's own, except that `stdin` is then not read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Streams {
    /// The concrete standard input of a program.
    pub stdin: Option<Uri>,
    /// Takes the job's report.
    pub stdout: Option<Uri>,
    /// Takes its warnings.
    pub stderr: Option<Uri>,
}

/// The main analysis module, which drives the exploration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Main {
    /// Which node is next.
    pub queue: Queue,
    /// When to stop.
    pub limit: Limit,
    /// How to stop it from outside.
    pub irq: Irq,
    /// What to look out for.
    pub detector: Detector,
    /// Its lines in the report. Their arguments are the steps, the nodes, the height and the width.
    pub log: Log,
    /// Raises the level of the job's debug trace.
    pub debug: DebugLevel,
}

/// The queue of the nodes that wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Queue {
    /// The order of the nodes.
    pub order: Order,
    /// With a number of buckets, the lowest weight is served first and `order` holds within a bucket.
    pub weights: Option<u8>,
}

/// An order of the nodes that wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// The oldest first.
    #[default]
    Bfs,
    /// The newest first, and among siblings the first child.
    Dfs,
    /// At random.
    Rfs,
    /// New code first, as `s2e run` does by default.
    Coverage,
}

/// The limits of an exploration. `None` is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limit {
    /// Evaluation goes on while there are at most this many nodes.
    pub node: Option<u64>,
    /// A higher node is not evaluated.
    pub height: Option<u64>,
    /// A node with a greater branch number is not evaluated.
    pub width: Option<u64>,
    /// At most this many nodes are evaluated.
    pub eval: Option<u64>,
    /// The same as `eval`.
    pub step: Option<u64>,
    /// The serializers and the summary are written each time that this many more steps are done.
    pub save: Option<u64>,
    /// A line of progress is printed likewise.
    pub report: Option<u64>,
}

/// The file whose existence stops a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Irq {
    /// Relative to the output folder. `None` is the [`Sep`]'s, or else `stop.sew`.
    pub file: Option<PathBuf>,
    /// It is looked for whenever the number of steps is a multiple of this.
    pub frequency: u64,
}

impl Default for Irq {
    fn default() -> Self {
        Self { file: None, frequency: 1000 }
    }
}

/// The passive detectors. Both are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detector {
    /// Marks and counts the nodes from which nothing can happen.
    pub deadlock: bool,
    /// Marks and counts the nodes that repeat an ancestor, and does not evaluate them.
    pub trivial_loop: bool,
}

impl Default for Detector {
    fn default() -> Self {
        Self { deadlock: true, trivial_loop: true }
    }
}
