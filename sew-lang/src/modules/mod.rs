//! Modules, which watch and steer an exploration, and write out its results.
//!
//! The built-in ones use nothing that a module of your own cannot. This one refuses every other branch:
//!
//! ```
//! use sew_lang::graph::NodeId;
//! use sew_lang::modules::{Exploration, Module, Verdict};
//! use sew_lang::{Error, Reader, Source};
//!
//! #[derive(Clone)]
//! struct Thin(u64);
//!
//! impl Module for Thin {
//!     fn prefilter(&mut self, job: &mut Exploration, node: NodeId) -> Result<Verdict, Error> {
//!         let is_kept = u64::from(job.graph()[node].width) % self.0 == 1;
//!         Ok(if is_kept { Verdict::Evaluate } else { Verdict::Refuse })
//!     }
//! }
//!
//! let reader = Reader::default().register("Thin", |keys| Thin(keys.section("property").get("every").unwrap_or(2)));
//! let text = "Workflow { job { fam += Thin { property: [ every = 3 ] } } }";
//! let (workflow, _warnings) = reader.read(&Source::new("thin.sew", text))?;
//! assert_eq!(workflow.jobs[0].modules.len(), 1);
//! # Ok::<(), Error>(())
//! ```

mod coverage;
mod exploration;
pub(crate) mod graphviz;
mod hit_or_jump;
mod reach;

pub use exploration::Exploration;
pub(crate) use exploration::Marks;

use crate::config::{ModuleKind, Selector, Stage};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::error::Error;
use crate::graph::NodeId;
use crate::model::{Goal, GoalId, Needs, Report, Space, StateId, Statemachine};
use crate::source::Origin;

/// A formal analysis module or a serializer. Every method has a default that does nothing.
pub trait Module {
    /// Its priority in the stages for which the workflow gives none. Lower runs first.
    fn priority(&self) -> i64 {
        50
    }

    /// Whether it runs in a stage about which the workflow says nothing. This is asked after [`check`](Self::check).
    fn runs_in(&self, _stage: Stage) -> bool {
        true
    }

    /// Whether it reads the [graph](Exploration::graph) or keeps the id of a node. If neither any module nor the model
    /// does, the job forgets the nodes that it is done with, and gives their ids to new ones.
    fn looks_back(&self) -> bool {
        true
    }

    /// Checks its settings against the model, and says what it needs from it. This comes before any job starts.
    fn check(&mut self, _check: &mut Check) {}

    /// Runs once, when the start nodes exist and none has been evaluated.
    fn preprocess(&mut self, _job: &mut Exploration) -> Result<(), Error> {
        Ok(())
    }

    /// Runs when a node leaves the queue, unless a limit, a detector or an earlier module has kept it back.
    fn prefilter(&mut self, _job: &mut Exploration, _node: NodeId) -> Result<Verdict, Error> {
        Ok(Verdict::Evaluate)
    }

    /// Runs, as part of the prefilter stage, when the queue is empty. It can [release](Exploration::release) nodes.
    fn idle(&mut self, _job: &mut Exploration) -> Result<(), Error> {
        Ok(())
    }

    /// Runs when a node has been evaluated, before its children are queued.
    fn postfilter(&mut self, _job: &mut Exploration, _node: NodeId) -> Result<(), Error> {
        Ok(())
    }

    /// Runs at each multiple of the limit `save`.
    fn save(&mut self, _job: &mut Exploration) -> Result<(), Error> {
        Ok(())
    }

    /// Runs after the last step and before the postprocess stage. This is the place to mark nodes and to slice.
    fn conclude(&mut self, _job: &mut Exploration) -> Result<(), Error> {
        Ok(())
    }

    /// Runs once, on the finished graph.
    fn postprocess(&mut self, _job: &mut Exploration) -> Result<(), Error> {
        Ok(())
    }

    /// How far it has come, for the lines that a job prints.
    fn progress(&self) -> Option<Progress> {
        None
    }

    /// Adds to the summary. This is also asked at each `save`.
    fn report(&self, _job: &Exploration, _report: &mut Report) {}
}

/// What a prefilter decides about a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No objection.
    Evaluate,
    /// It stays a leaf for good.
    Refuse,
    /// It leaves the queue until a module [releases](Exploration::release) it.
    Hold,
}

/// How far a module has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What it has achieved.
    pub done: u64,
    /// Out of how many.
    pub total: u64,
    /// Its words for that, in which `%1%` and `%2%` stand for the two. A workflow's `log` can replace them.
    pub pattern: &'static str,
}

/// What a module can do before its job starts.
pub struct Check<'a> {
    /// What the job will ask of the model. A module turns on what it uses.
    pub needs: &'a mut Needs,
    /// Where the module was written.
    pub origin: &'a Origin,
    pub(crate) space: &'a mut dyn Space,
    pub(crate) diagnostics: &'a mut Diagnostics,
}

impl Check<'_> {
    /// The model's states and transitions, as far as they are known.
    pub fn statemachine(&self) -> &Statemachine {
        self.space.statemachine()
    }

    /// Makes the model watch for a goal. If it cannot, that is reported as an error at `origin`.
    pub fn watch(&mut self, goal: &Goal, origin: &Origin) -> Option<GoalId> {
        self.space.goal(goal).map_err(|message| self.report(Diagnostic::error(origin.clone(), message))).ok()
    }

    /// The states near which a goal is met, if the model can tell.
    pub fn goal_states(&self, goal: GoalId) -> Option<Vec<StateId>> {
        self.space.goal_states(goal)
    }

    /// Reports a warning, or an error that keeps all jobs from starting.
    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.diagnostics.push(diagnostic);
    }
}

pub(crate) fn instantiate(kind: &ModuleKind) -> Box<dyn Module> {
    match kind {
        ModuleKind::Statemachine(settings) => Box::new(graphviz::Writer::of_statemachine(settings)),
        ModuleKind::ExecutionGraph(settings) => Box::new(graphviz::Writer::of_execution_graph(settings)),
        ModuleKind::Coverage(settings) => Box::new(coverage::Counter::new(settings.clone())),
        ModuleKind::HitOrJump(settings) => Box::new(hit_or_jump::Seeker::new(settings.clone())),
        ModuleKind::Custom(custom) => custom.0(),
    }
}

/// Reports the selectors of states and transitions that pick nothing, where the model is known in advance.
fn check_selectors(selectors: &[Selector], check: &mut Check) {
    for Selector { kind, name, origin } in selectors {
        let machine = check.statemachine();
        let (is_unknown, known): (_, Vec<_>) = match *kind {
            "transition" => {
                (machine.transitions_named(name).is_empty(), machine.transitions.iter().map(|it| &*it.name).collect())
            }
            "state" | "machine" | "statemachine" | "model" | "instance" => {
                (machine.states_named(name).is_empty(), machine.states.iter().map(|it| &*it.name).collect())
            }
            _ => continue,
        };
        if is_unknown && !machine.grows && name != "[*]" {
            let error = Diagnostic::error(origin.clone(), format!("the model has no {kind} `{name}`"));
            check.report(error.suggest(name, known));
        }
    }
}
