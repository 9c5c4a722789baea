//! A symbolic state, and one way through the step that starts from it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::expressions::Fault;
use super::joining::Joining;
use super::ranks::{Decision, Point};
use crate::formalml::program::{Control, FIRST_TEMPORARY, Link, Note, Program, Slot};
use crate::formalml::symbolic::{Condition, Doubt, Path, Value};
use crate::model::StateId;

/// What a node holds. Clones share their storage.
#[derive(Clone)]
pub struct State {
    pub controls: Rc<[Control]>,
    pub variables: Rc<[Value]>,
    /// The messages of each buffer, the oldest first.
    pub buffers: Rc<[Rc<[Message]>]>,
    pub path: Path,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Message {
    pub topic: usize,
    pub port: usize,
    pub addressee: Option<StateId>,
    pub values: Rc<[Value]>,
}

#[derive(Clone)]
pub enum Event {
    Note(Note),
    /// A delay or a fresh value, from this origin.
    Drew(usize, Rc<[Value]>),
    Sent(Link, Rc<[Value]>),
    Received(Link, Rc<[Value]>),
}

/// The `nth` values of an origin within a step, counted from 0.
#[derive(Clone)]
pub struct Draw {
    pub origin: usize,
    pub nth: usize,
    pub values: Rc<[Value]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// It skips everything up to the end of the statement with this label.
    Leaving(usize),
    /// It may go on, but we cannot follow it. It still counts as a result, so that no `else` is invented in its place.
    Lost(Doubt),
}

/// Half of a rendez-vous.
#[derive(Clone)]
pub(super) struct Offer {
    /// The index of its event.
    pub event: usize,
    pub connector: usize,
    pub machine: StateId,
    pub is_output: bool,
    pub point: Point,
    /// An input has symbols here if it moved first, and else nothing.
    pub values: Rc<[Value]>,
}

/// Both halves of a rendez-vous.
#[derive(Clone)]
pub(super) struct Meeting {
    pub output: Offer,
    pub input: Offer,
}

impl Meeting {
    pub fn points(&self) -> [Point; 2] {
        [self.output.point, self.input.point]
    }
}

#[derive(Clone)]
pub struct Branch {
    pub state: State,
    pub flow: Flow,
    pub events: Vec<Event>,
    /// The variables that the step has written.
    pub written: SmallVec<[Slot; 4]>,
    temporaries: Vec<(Slot, Value)>,
    /// How often each origin was drawn from.
    pub drawn: SmallVec<[(usize, usize); 2]>,
    /// What still waits for a partner.
    pub(super) offers: Vec<Offer>,
    pub(super) meetings: Vec<Meeting>,
    pub(super) decisions: Vec<Decision>,
    pub(super) joining: Option<Joining>,
    pub(super) point: Point,
    /// The way taken at each fork.
    pub(super) trail: Vec<usize>,
}

impl State {
    /// Before the declarations have run.
    pub fn new(program: &Program) -> Self {
        Self {
            controls: program.controls.iter().flatten().map(|_| Control::default()).collect(),
            variables: program.variables.iter().map(|_| Value::Bool(Condition::Constant(false))).collect(),
            buffers: program.buffers.iter().map(|_| Rc::default()).collect(),
            path: Path::default(),
        }
    }

    /// What a state shares with an ancestor that it repeats. Conditions are only ever added, so their number is enough.
    pub fn identity(&self) -> impl Eq + std::hash::Hash {
        (self.path.len(), &self.controls, &self.variables, &self.buffers)
    }
}

impl From<State> for Branch {
    fn from(state: State) -> Self {
        Self {
            state,
            flow: Flow::Next,
            events: Vec::new(),
            written: SmallVec::new(),
            temporaries: Vec::new(),
            drawn: SmallVec::new(),
            offers: Vec::new(),
            meetings: Vec::new(),
            decisions: Vec::new(),
            joining: None,
            point: 0,
            trail: Vec::new(),
        }
    }
}

impl Branch {
    pub(super) fn lost(self, doubt: Doubt) -> Self {
        Self { flow: Flow::Lost(doubt), ..self }
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(self.flow, Flow::Lost(_))
    }

    /// What is left of the branch after a fault.
    pub(super) fn after(self, fault: Fault) -> Option<Self> {
        if let Fault::Doubt(doubt) = fault { Some(self.lost(doubt)) } else { None }
    }

    /// What a copy costs.
    pub(super) fn weight(&self) -> usize {
        16 + self.decisions.len()
            + self.events.len()
            + self.temporaries.len()
            + self.trail.len() / 4
            + self.state.variables.len() / 4
    }

    pub(super) fn read(&self, slot: Slot) -> Option<&Value> {
        self.state
            .variables
            .get(slot)
            .or_else(|| self.temporaries.iter().find(|(own, _)| *own == slot).map(|(_, value)| value))
    }

    pub(super) fn write(&mut self, slot: Slot, value: Value) {
        if slot < FIRST_TEMPORARY {
            Rc::make_mut(&mut self.state.variables)[slot] = value;
            if let Err(at) = self.written.binary_search(&slot) {
                self.written.insert(at, slot);
            }
        } else if let Some((_, old)) = self.temporaries.iter_mut().find(|(own, _)| *own == slot) {
            *old = value;
        } else {
            self.temporaries.push((slot, value));
        }
    }

    pub(super) fn write_all(&mut self, slots: &[Slot], values: &[Value]) {
        slots.iter().zip(values).for_each(|(&slot, value)| self.write(slot, value.clone()));
    }

    /// Counts a draw from an origin, and says how many came before.
    pub(super) fn count_draw(&mut self, origin: usize) -> usize {
        let Some((_, count)) = self.drawn.iter_mut().find(|(own, _)| *own == origin) else {
            self.drawn.push((origin, 1));
            return 0;
        };
        std::mem::replace(count, *count + 1)
    }

    /// Whether a statement that began at `start` took part in a rendez-vous to give this result.
    pub(super) fn has_offered_since(&self, start: &Self) -> bool {
        (self.offers.len(), self.meetings.len()) != (start.offers.len(), start.meetings.len())
    }

    /// Those of these conditions that the path does not have yet, as one.
    pub(super) fn news<'a>(&self, conditions: impl IntoIterator<Item = &'a Condition>) -> Condition {
        Condition::all(conditions.into_iter().filter(|part| !self.state.path.has(part)).cloned())
    }

    /// The condition under which a statement that began at `start` gives this result.
    pub(super) fn condition_since(&self, start: &Self) -> Condition {
        Condition::all(self.state.path.since(start.state.path.len()).map(|(condition, _)| condition.clone()))
    }
}
