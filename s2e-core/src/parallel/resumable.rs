//! The system that a worker explores: an engine, and what it takes to turn its states into units and back.

use crate::ending::Outcome;
use crate::executor::{Engine, FinishedPath};
use crate::explore::{Child, System};
use crate::path::{Bookmark, Decisions, Label};
use crate::state::State;

/// A state as it was before a step.
pub(super) struct Mark {
    pub origin: u32,
    pub label: Label,
    pub bookmark: Bookmark,
}

impl Mark {
    #[inline]
    pub fn of(state: &State) -> Self {
        Self { origin: state.progress.origin, label: state.label(), bookmark: state.path.bookmark() }
    }
}

/// One of the run's first states.
pub(super) struct Origin {
    pub state: State,
    /// The sides of its first fork that have been seen. Units start from these, and skip the program's start-up.
    pub forked: Vec<(Decisions, State)>,
}

/// An engine that loses no state when the run ends in the middle of a step.
pub(super) struct Resumable {
    pub engine: Engine,
    pub origins: Vec<Origin>,
    pub cut_short: Option<Mark>,
}

// A method that is not passed on would leave `s2e run` with a weaker search than the library has.
#[warn(clippy::missing_trait_methods)]
impl System for Resumable {
    type State = Box<State>;
    type Leaf = FinishedPath;

    #[inline]
    fn step(&mut self, state: Box<State>, children: &mut Vec<Child<Box<State>, FinishedPath>>) {
        let (mark, had_forked) = (Mark::of(&state), state.path.has_forked());
        self.engine.step(state, children);
        let is_cut = |child: &Child<_, FinishedPath>| matches!(child, Child::Leaf(path) if path.is_cut_short());
        if self.engine.stop_reason().is_some() && children.iter().any(is_cut) {
            children.retain(is_cut);
            self.cut_short = Some(mark);
        } else if !had_forked {
            let forked = &mut self.origins[mark.origin as usize].forked;
            for child in children {
                if let Child::Open { state, .. } = child
                    && forked.iter().all(|(known, _)| *known != state.path.decisions())
                {
                    forked.push((state.path.decisions(), State::clone(state)));
                }
            }
        }
    }

    #[inline]
    fn distance(&self, state: &Box<State>) -> Option<u32> {
        self.engine.distance(state)
    }

    #[inline]
    fn site(&self, state: &Box<State>) -> u64 {
        self.engine.site(state)
    }

    #[inline]
    fn work(&self) -> u64 {
        self.engine.work()
    }
}

impl FinishedPath {
    /// Whether the end of the run stopped it. Its state is then also among the worker's [frontier](super::Worker::frontier).
    pub(crate) fn is_cut_short(&self) -> bool {
        matches!(self.outcome(), Outcome::Stopped(reason) if reason.ends_the_run())
    }
}
