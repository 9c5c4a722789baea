//! What the runner needs from the thing that a job explores.
//!
//! A [`Model`] only turns a state into its successors and answers questions about them. The runner does the rest, on
//! the core's [`Explorer`](s2e_core::explore::Explorer): the queue, the limits, the detectors and the modules.
//!
//! The calls come in this order: [`goal`](Model::goal) for each goal of the job, [`start`](Model::start), then
//! [`step`](Model::step) any number of times, and [`finish`](Model::finish). `sew check` stops before `start`. Where a
//! job continues the graph of the one before it, `goal`, `step` and `finish` come again.

mod description;
mod statemachine;
mod store;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use description::{Channel, Description, Event, EventKind, Variable};
pub use statemachine::{ControlState, StateKind, Statemachine, Transition, is_named};
pub(crate) use store::{Space, Store};

use crate::error::Error;
pub use crate::graph::{Facts, GoalId, StateId, TransitionId};
use crate::graph::{Graph, Status};

/// A system that a job can explore. It lives on one thread, so it may hold terms and a solver.
pub trait Model: Sized + 'static {
    /// What it takes to go on from a node. The runner holds it until the node is evaluated.
    type State;
    /// What is kept of every node until the job ends, for loop detection, serializers and tests. Where states are
    /// small, this and `State` can be the same `Rc`.
    type Record;

    /// The states and transitions that [`Facts`] refer to.
    fn statemachine(&self) -> &Statemachine;

    /// Starts to watch for a goal, and gives the id by which [`Facts::goals`] reports it. The error says why the goal
    /// makes no sense for this model.
    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String>;

    /// The control states of which one must become active, or be left, for the goal to be met. Hit-or-Jump drops nodes
    /// that cannot get to any. `None` says that the goal may be met anywhere.
    fn goal_states(&self, _goal: GoalId) -> Option<Vec<StateId>> {
        None
    }

    /// Whether the children of a node differ only in a condition, so that the goals behind each show only when it is
    /// evaluated. Hit-or-Jump then goes on with all the siblings of a leaf that it chooses.
    fn siblings_look_alike(&self) -> bool {
        false
    }

    /// Whether it needs the nodes that are done with. A model may say no if it has no [fingerprints](Self::fingerprint),
    /// and if [`finish`](Self::finish) reads only the goals. A job whose modules agree then keeps only the open nodes.
    fn looks_back(&self) -> bool {
        true
    }

    /// The roots of the graph, usually one. Their evaluation is the first step, so it does the initialisation.
    fn start(&mut self, setup: &Setup) -> Result<Vec<Successor<Self>>, Error>;

    /// Evaluates a node, and appends its children to the empty `children`, first child first. A node that gets none is
    /// a deadlock.
    fn step(&mut self, state: Self::State, children: &mut Vec<Successor<Self>>) -> Result<Stepped<Self::State>, Error>;

    /// A hash on which nodes that are the [`same`](Self::same) agree. `None` exempts the node from loop detection.
    fn fingerprint(&self, record: &Self::Record) -> Option<u64>;

    /// Whether a node has the same control states, data and conditions as its ancestor, and so is a trivial loop.
    fn same(&self, record: &Self::Record, ancestor: &Self::Record) -> bool;

    /// A node in words. This is only asked for the nodes that a serializer writes.
    fn describe(&self, record: &Self::Record) -> Description;

    /// Whether a node leads to something new, which the `COVERAGE` policy serves first.
    fn is_promising(&self, _record: &Self::Record) -> bool {
        false
    }

    /// As [`System::site`](s2e_core::explore::System::site). The `COVERAGE` policy shares its time between sites.
    fn site(&self, _state: &Self::State) -> u64 {
        0
    }

    /// As [`System::work`](s2e_core::explore::System::work).
    fn work(&self) -> u64 {
        0
    }

    /// Takes back the state of a node that the job will not evaluate. `is_goal` says that a module has marked it.
    fn leave(&mut self, _state: Self::State, _record: &mut Self::Record, _is_goal: bool) -> Result<(), Error> {
        Ok(())
    }

    /// Ends a job, after its modules have sliced the graph. This is the place to write a test for each of
    /// [`Graph::leaves`] into `folder`, which exists. `records` is indexed by node id.
    fn finish(&mut self, graph: &Graph, records: &[Self::Record], folder: &Path) -> Result<Report, Error>;
}

/// What a model is told when its job starts.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The job's own output folder, which exists.
    pub folder: &'a Path,
    /// What the job will ask for. A model may skip the work for the rest.
    pub needs: Needs,
    /// It is set when the user interrupts the workflow. The runner looks at it between steps.
    pub interrupt: &'a Arc<AtomicBool>,
}

/// The parts of a model's answers that a job uses.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// [`Facts::fired`] and the statemachine.
    pub transitions: bool,
    /// [`Model::describe`].
    pub descriptions: bool,
    /// The conditions, variables and events in those descriptions.
    pub data: bool,
    /// The detection of trivial loops.
    pub loops: bool,
}

/// A new node.
pub struct Successor<M: Model> {
    /// Whether its path goes on.
    pub next: Next<M::State>,
    /// What the step into it did.
    pub facts: Facts,
    /// What is kept of it.
    pub record: M::Record,
}

/// How a path goes on from a new node.
#[derive(Debug)]
pub enum Next<S> {
    /// The node waits for its evaluation.
    Open(S),
    /// The path has ended, most often with [`Status::Exit`]. The node is never queued.
    End(Status),
}

/// How a call of [`Model::step`] ended.
#[derive(Debug)]
pub enum Stepped<S> {
    /// The node is evaluated.
    Done,
    /// The evaluation takes long, and goes on from this state when the other nodes have had a turn. There are no
    /// children yet.
    Paused(S),
    /// The node is evaluated, and the model ends the job. The word becomes the summary's `stopped_by`.
    Halt(String),
}

/// Something for a path to meet: one line of a Hit-or-Jump `trace`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Goal {
    /// `transition = "state.name"`, or the bare name: it fires. See [`Statemachine::transitions_named`].
    Transition(String),
    /// `state = "name"` or `machine = "name"`: it is active after a step, or was passed during it.
    State(String),
    /// `input`, `output`, `com`, `input#env` or `output#env`: values pass through a port.
    Port {
        /// Whether an input counts.
        input: bool,
        /// Whether an output counts.
        output: bool,
        /// Whether only the environment counts as the other end. The name `env` sets this, and becomes `[*]`.
        env_only: bool,
        /// The port, or `[*]` for any. See [`is_named`].
        name: String,
    },
    /// `variable = "name"`: it is written.
    Variable(String),
    /// `formula = "x > 3"`, in the model's own language: it can hold after a step.
    Formula(String),
    /// `symbol`, `address`, `line` or `location`: a program gets there.
    Location(String),
}

/// What a model adds to the summary of a job.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// What the user must know to trust the result, such as that a range may have hidden a path. They are printed, and
    /// listed under `warnings`.
    pub warnings: Vec<String>,
    /// Further lines for the console, such as how many tests were written.
    pub notes: Vec<String>,
    /// Further keys of `summary.json`.
    pub summary: serde_json::Map<String, serde_json::Value>,
}

impl Report {
    /// Adds a key to the summary. If the key is taken, as by a second module of one kind, it gets a number: `key_2`.
    pub fn insert(&mut self, key: &str, value: serde_json::Value) {
        let numbered = (2..).map(|number| format!("{key}_{number}"));
        let free = std::iter::once(key.to_owned()).chain(numbered).find(|key| !self.summary.contains_key(key));
        self.summary.extend(free.map(|key| (key, value)));
    }
}
