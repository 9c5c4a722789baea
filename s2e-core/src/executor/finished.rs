//! What a run hands out: its finished paths.

use crate::ending::{Ending, Outcome};
use crate::linux::Place;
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
