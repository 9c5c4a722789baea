//! What a run hands out: its finished paths, and an account of what it left.

use serde::{Deserialize, Serialize};

use crate::ending::{Ending, Outcome, StopReason};
use crate::linux::Place;
use crate::solver;
use crate::state::{State, TestCase};

/// A path that has ended.
#[derive(Clone)]
pub struct FinishedPath {
    pub(super) state: Box<State>,
    pub(super) ending: Ending,
    pub(super) controls_pc: bool,
    pub(super) is_found: bool,
}

impl FinishedPath {
    /// How it ended.
    pub fn outcome(&self) -> Outcome {
        self.ending.outcome
    }

    /// More about its end, such as the access that faulted or the instruction that is not supported.
    pub fn detail(&self) -> Option<&str> {
        self.ending.detail.as_deref()
    }

    /// An input that takes this path, and the output for it.
    pub fn test_case(&self) -> TestCase {
        self.state.test_case()
    }

    /// The state in which it ended.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// The state, to go on from it with another executor.
    pub fn into_state(self) -> State {
        *self.state
    }

    /// The address of the instruction at which it ended.
    pub fn address(&self) -> u64 {
        self.state.pc()
    }

    /// The module, function and source line at which it ended.
    pub fn place(&self) -> Place {
        self.state.machine.describe(self.address())
    }

    /// The calls that were open when it ended, the innermost first.
    pub fn backtrace(&self) -> Vec<Place> {
        self.state.machine.backtrace(self.state.model())
    }

    /// The addresses of [`backtrace`](Self::backtrace) in the running process, without the cost of naming them.
    pub fn call_stack(&self) -> Vec<u64> {
        self.state.machine.call_stack(self.state.model())
    }

    /// Whether it crashed at a jump that the input can send almost anywhere.
    pub fn controls_pc(&self) -> bool {
        self.controls_pc
    }

    /// Whether it did what the executor was to [`find`](super::Executor::find).
    pub fn is_found(&self) -> bool {
        self.is_found
    }

    /// Whether it was the first to run some code.
    pub fn reached_new_code(&self) -> bool {
        self.state.progress.reached_new_code
    }
}

impl std::fmt::Debug for FinishedPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {:#x}", self.outcome(), self.address())
    }
}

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
pub struct Statistics {
    /// The paths that were handed out.
    pub paths: u64,
    /// How often a state was split in two.
    pub forks: u64,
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
