//! The account of a run: how much it did, and what it left.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ending::StopReason;
use crate::linux::Place;
use crate::solver;
use crate::state::State;

/// Inputs that were not followed to their end, for one reason and at one place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shortfall {
    /// Why.
    pub reason: StopReason,
    /// How many paths or waiting states.
    pub count: u64,
    /// Where. States that were still waiting when the run ended have no one place.
    pub place: Option<Place>,
    /// More about the first of them.
    pub detail: Option<String>,
}

/// How much a run has done so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Statistics {
    /// The paths that were handed out.
    pub paths: u64,
    /// How often a state was split in two.
    pub forks: u64,
    /// How often two states were joined into one. The forks between them are not counted.
    #[serde(default)]
    pub merges: u64,
    /// The states that wait for their turn.
    pub waiting: u64,
    /// The instructions that were run. What paths share before a fork counts once.
    pub instructions: u64,
    /// Those of them that ran as compiled code.
    pub compiled_instructions: u64,
    /// The blocks of code that some path has run.
    pub blocks_covered: u64,
    /// Which stages answered the queries.
    pub solver: solver::Statistics,
}

impl Statistics {
    /// What was done after `earlier`. It has no waiting states, which are no sum over time.
    pub(crate) fn since(&self, earlier: &Self) -> Self {
        Self { solver: self.solver.since(&earlier.solver), ..self.combine(earlier, |now, then| now - then) }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        *self = self.combine(other, |one, other| one + other);
        self.solver += other.solver;
    }

    fn combine(&self, other: &Self, both: fn(u64, u64) -> u64) -> Self {
        Self {
            paths: both(self.paths, other.paths),
            forks: both(self.forks, other.forks),
            merges: both(self.merges, other.merges),
            waiting: 0,
            instructions: both(self.instructions, other.instructions),
            compiled_instructions: both(self.compiled_instructions, other.compiled_instructions),
            blocks_covered: both(self.blocks_covered, other.blocks_covered),
            solver: self.solver,
        }
    }
}

/// The shortfalls of a run, by reason and address.
#[derive(Default)]
pub(crate) struct Shortfalls(BTreeMap<(StopReason, u64), Shortfall>);

impl Shortfalls {
    /// Counts one, at the program counter of `state`.
    pub fn note(&mut self, reason: StopReason, state: Option<&State>, detail: Option<&str>) {
        let first = || Shortfall {
            reason,
            count: 0,
            place: state.map(|state| state.machine.describe(state.pc())),
            detail: detail.map(str::to_owned),
        };
        self.0.entry((reason, state.map_or(0, State::pc))).or_insert_with(first).count += 1;
    }

    pub fn list(&self) -> Vec<Shortfall> {
        self.0.values().cloned().collect()
    }
}
