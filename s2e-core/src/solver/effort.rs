//! How much work the stages that may fail get before Boolector is asked.
//!
//! Work is counted in evaluations of one step on one assignment, about a nanosecond each.

use super::problem::Problem;
use super::sat;

/// Always spent on a stage before the next is tried.
pub(super) const QUICK: u64 = 40_000;
/// The most that a stage gets, so that it need not look at the clock.
const MOST: u64 = 60_000_000;
/// Roughly what an easy query costs in Boolector.
const BOOLECTOR_START: u64 = 400_000;
const BOOLECTOR_PER_GATE: u64 = 1_000;

/// What a query costs that needs more than a byte set, and each of its steps if it needs more than the model.
pub(super) const QUERY_COST: u64 = 2_000;
pub(super) const STEP_COST: u64 = 600;
/// What Boolector does between two looks at whether to go on.
const BOOLECTOR_PER_POLL: u64 = 150_000;

/// What a query has cost in Boolector, which looked `polls` times at whether to go on.
pub(super) fn in_boolector(problem: &Problem, polls: u64) -> u64 {
    easy_in_boolector(problem) + polls * BOOLECTOR_PER_POLL
}

fn easy_in_boolector(problem: &Problem) -> u64 {
    BOOLECTOR_PER_GATE.saturating_mul(sat::gates(&problem.flat)).min(8 * MOST) + BOOLECTOR_START
}

/// A stage's work as a power of two times what Boolector would take. A program's queries resemble each other, so it
/// follows how the stage did on the earlier ones.
#[derive(Clone, Copy)]
pub(super) struct Effort {
    exponent: i32,
    highest: i32,
}

impl Effort {
    const LOWEST: i32 = -3;

    /// Starts at the cost of Boolector, and may rise to `2^highest` times that.
    pub const fn up_to(highest: i32) -> Self {
        Self { exponent: 0, highest }
    }

    pub fn work(self, problem: &Problem) -> u64 {
        (easy_in_boolector(problem) << (self.exponent - Self::LOWEST) >> -Self::LOWEST).min(MOST)
    }

    pub fn adapt(&mut self, was_worthwhile: bool) {
        self.exponent = (self.exponent + if was_worthwhile { 1 } else { -1 }).clamp(Self::LOWEST, self.highest);
    }
}
