//! The configuration of the analysis modules and the serializers.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{DebugLevel, Uri};
use crate::model::Goal;
use crate::modules::Module;
use crate::source::Origin;

/// A moment at which modules run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Once, before the first step.
    Preprocess,
    /// Before the evaluation of each node.
    Prefilter,
    /// After it.
    Postfilter,
    /// Once, after the last step.
    Postprocess,
}

impl Stage {
    /// The stages in order.
    pub const ALL: [Self; 4] = [Self::Preprocess, Self::Prefilter, Self::Postfilter, Self::Postprocess];

    /// Its key in `priority` and `scheduling`.
    pub fn key(self) -> &'static str {
        ["preprocess", "prefilter", "postfilter", "postprocess"][self as usize]
    }
}

/// A setting for each [`Stage`], in their order. `None` is the module's own default.
pub type Stages<T> = [Option<T>; 4];

/// A module of a job.
#[derive(Clone, Debug)]
pub struct ModuleConfig {
    /// What it is.
    pub kind: ModuleKind,
    /// Its name, which may be empty.
    pub id: String,
    /// Lower runs first, and ties run in the order of their declaration.
    pub priority: Stages<i64>,
    /// Whether it runs.
    pub scheduling: Stages<bool>,
    /// Its lines in the report. Their arguments are what it has covered, and out of how many.
    pub log: Log,
    /// Above `Zero`, its decisions go to the debug trace.
    pub debug: DebugLevel,
    /// Where it was written.
    pub origin: Origin,
}

impl From<ModuleKind> for ModuleConfig {
    fn from(kind: ModuleKind) -> Self {
        let (id, priority, scheduling, log, debug, origin) = Default::default();
        Self { kind, id, priority, scheduling, log, debug, origin }
    }
}

/// Patterns that replace a module's own words. `%1%`, `%2%` and so on stand for its figures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// In a line of progress.
    pub eval: Option<String>,
    /// In the closing report.
    pub result: Option<String>,
}

/// The kinds of module.
#[derive(Clone, Debug)]
pub enum ModuleKind {
    /// `GraphVizStatemachineSerializer`.
    Statemachine(Serializer),
    /// `GraphVizExecutionGraphSerializer`.
    ExecutionGraph(Serializer),
    /// `StateTransitionCoverageModule`.
    Coverage(Coverage),
    /// `HitOrJumpModule`.
    HitOrJump(HitOrJump),
    /// A module of the user's own.
    Custom(CustomModule),
}

/// Makes a fresh [`Module`] for each run of a job.
#[derive(Clone)]
pub struct CustomModule(pub(crate) Arc<dyn Fn() -> Box<dyn Module> + Send + Sync>);

impl CustomModule {
    /// Each run gets a clone of `module`.
    pub fn new(module: impl Module + Clone + Send + Sync + 'static) -> Self {
        Self(Arc::new(move || Box::new(module.clone())))
    }
}

impl fmt::Debug for CustomModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CustomModule")
    }
}

/// A line such as `transition = "idle.coin"`, which picks things by their kind and name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The key, as the reference spells it.
    pub kind: &'static str,
    /// The last parts of a dotted name, or `[*]` for all.
    pub name: String,
    /// Where it was written.
    pub origin: Origin,
}

impl Selector {
    /// Picks the things of this kind that have this name.
    pub fn new(kind: &'static str, name: impl Into<String>) -> Self {
        Self { kind, name: name.into(), origin: Origin::default() }
    }
}

/// The settings of either GraphViz serializer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Serializer {
    /// Where the graph goes. If there is nothing, it goes to `statemachine.gv` or `execution_graph.gv`.
    pub vfs: Vec<Uri>,
    /// What to show.
    pub trace: Vec<Selector>,
    /// Patterns that replace the default ones, by their keys in `format`, `css` included.
    pub format: BTreeMap<&'static str, String>,
    /// The longest line of a label. `None` is unlimited.
    pub wrap_width: Option<u64>,
    /// Whether nodes show the remarks of modules.
    pub shows_remarks: bool,
    /// Whether they show all variables, or only those that their step wrote.
    pub shows_all_data: bool,
    /// Whether the statemachine shows the instances of models.
    pub shows_instances: bool,
}

impl Default for Serializer {
    fn default() -> Self {
        let (vfs, trace, format) = Default::default();
        Self {
            vfs,
            trace,
            format,
            wrap_width: Some(80),
            shows_remarks: true,
            shows_all_data: false,
            shows_instances: true,
        }
    }
}

impl Serializer {
    /// Where the graph goes, if `file` is its default name.
    pub(crate) fn outputs(&self, file: &str) -> Vec<Uri> {
        if self.vfs.is_empty() { vec![Uri::Filename(file.into())] } else { self.vfs.clone() }
    }
}

/// The settings of the coverage module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// Whether the objective is states instead of transitions. Both are reported.
    pub of_states: bool,
    /// What counts.
    pub scope: CoverageScope,
    /// Ends the job when the objective is met.
    pub stop: bool,
    /// Keeps only the paths to the nodes that covered something first.
    pub slice: bool,
    /// Weighs new nodes by how near they are to something uncovered.
    pub heuristic: bool,
    /// Ends the job when this many are covered.
    pub enough: Option<u64>,
    /// The percentage that meets the objective once progress has stalled.
    pub rate: u64,
    /// The number left uncovered that does so.
    pub rest: u64,
}

impl Default for Coverage {
    fn default() -> Self {
        let scope = CoverageScope::Model;
        Self { of_states: false, scope, stop: false, slice: false, heuristic: true, enough: None, rate: 100, rest: 0 }
    }
}

/// What the coverage module counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CoverageScope {
    /// Each definition once, in whichever instance.
    Model,
    /// Each instance apart.
    Instance,
    /// Only these transitions, and all within these states and machines.
    Details(Vec<Selector>),
}

/// The settings of Hit-or-Jump. A count of `None` is unlimited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HitOrJump {
    /// What one path must meet.
    pub goals: Vec<(Goal, Origin)>,
    /// Whether it must meet them in this order.
    pub is_ordered: bool,
    /// Whether each start node gets a search of its own.
    pub is_local: bool,
    /// Ends the job at once on success, instead of at the end of the round.
    pub stop: bool,
    /// Keeps only the paths that met all goals.
    pub slice: bool,
    /// Without this, the search is one exploration that neither jumps nor drops nodes.
    pub heuristic: bool,
    /// How many levels a round explores.
    pub jump_height: Option<u64>,
    /// The number of rounds.
    pub jump_limit: Option<u64>,
    /// How many of the best leaves go on after a hit, and how many solutions are sought.
    pub hit_count: Option<u64>,
    /// How many leaves go on after a round without a hit.
    pub jump_count: Option<u64>,
    /// Once a goal is met, every step must meet one.
    pub consecutive: bool,
    /// One step may meet several goals.
    pub folding: bool,
    /// Forbids backtracking.
    pub lucky: bool,
    /// Seeks every solution.
    pub max: bool,
    /// Marks only `hit_count` of the solutions.
    pub marks_final: bool,
    /// With `lucky`, prunes the leaves that each round gives up.
    pub jump_slice: bool,
}

impl Default for HitOrJump {
    fn default() -> Self {
        Self {
            goals: Vec::new(),
            is_ordered: true,
            is_local: false,
            stop: false,
            slice: false,
            heuristic: true,
            jump_height: Some(7),
            jump_limit: None,
            hit_count: Some(1),
            jump_count: Some(1),
            consecutive: false,
            folding: true,
            lucky: false,
            max: false,
            marks_final: true,
            jump_slice: true,
        }
    }
}
