//! Decides which conditions can hold, and finds values that make them hold.
//!
//! [`Constraints`] are conditions together with a [`Model`] that satisfies them. A [`Solver`] says whether one more
//! condition fits, and gives the model for that. Neither needs the rest of the engine:
//!
//! ```
//! use s2e_core::expr::Term;
//! use s2e_core::solver::{Answer, Constraints, Solver};
//!
//! let (x, y) = (Term::variable(0, 16), Term::variable(1, 16));
//! let mut solver = Solver::new();
//! let mut constraints = Constraints::new();
//!
//! // Factor 391. The bounds keep the product from wrapping around.
//! for condition in [(&x * &y).equals(391), x.ugt(1), x.ult(&y), y.ult(256)] {
//!     assert!(solver.assume(&mut constraints, &condition)?);
//! }
//! assert_eq!(constraints.model().eval_all(&[x.clone(), y.clone()]), [17, 23]);
//!
//! // There is no other way. Asking changes nothing.
//! assert_eq!(solver.check(&constraints, &x.not_equals(17)), Answer::Unsat);
//! assert_eq!(solver.values(&constraints, &(&x + &y), 10)?, [40]);
//!
//! // To explore two cases, clone the constraints: that takes constant time.
//! let z = Term::variable(2, 8);
//! let mut small = constraints.clone();
//! solver.assume(&mut small, &z.zero_extend(16).ult(&x))?;
//! assert_eq!(solver.max(&small, &z)?, 16);
//! assert_eq!(solver.max(&constraints, &z)?, 255);
//! # Ok::<(), s2e_core::solver::Unknown>(())
//! ```
//!
//! # The stages
//!
//! A query goes down a chain until some stage is sure, and [`Statistics`] counts which. Most end at the first.
//!
//! | Stage | Answers by |
//! |---|---|
//! | `byte_sets` | intersecting the 256-bit set of a condition on one byte with the values that the byte may take |
//! | `clauses` | the ranges that earlier conditions left to the same terms |
//! | `model` | evaluating the related conditions under the current model |
//! | `choices` | following the arms of large choices down to single bytes, and backtracking |
//! | `orderings` | longest paths in the graph of `<`, `<=` and `==` |
//! | `ranges` | passing known bits and ranges up from the bytes and down from the conditions |
//! | `cache` | an earlier problem of the same shape |
//! | `enumeration` | trying every assignment, 64 at a time |
//! | `inequalities` | Fourier–Motzkin elimination, for sums that do not wrap around |
//! | `search` | inverting operations, and random edits of the model |
//! | `linear` | Gaussian elimination over bits, for CRCs |
//! | `cases` | splitting the values of a byte, and narrowing each half |
//! | `boolector` | bit-blasting |
//!
//! The stages before Boolector count their work and do not time it, so the same queries in the same order get the same
//! answers unless one times out.

mod bounds;
mod chain;
mod clause;
mod constraints;
mod effort;
mod problem;
mod queries;
mod ranges;
mod sat;
mod stages;
mod statistics;
#[cfg(test)]
mod tests;
mod unfold;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use constraints::Constraints;
use effort::Effort;
pub use statistics::{Statistics, Timed};
pub(crate) use unfold::least_choice;

use crate::expr::Model;

/// Whether a condition can hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It can: this model satisfies it and all the constraints.
    Sat(Model),
    /// It cannot.
    Unsat,
    /// The query timed out, was cancelled or was too large. The condition may or may not be possible.
    Unknown,
}

/// The solver could not decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the solver gave up on a query")]
pub struct Unknown;

/// Decides conditions under [`Constraints`]. One solver serves any number of them.
pub struct Solver {
    timeout: Duration,
    cancel: Arc<AtomicBool>,
    statistics: Statistics,
    work: u64,
    timed: Timed,
    cache: stages::cache::Cache,
    choices: stages::choices::Choices,
    search_effort: Effort,
    /// Whether the last hard query had a solution.
    expects_solution: bool,
    cases_effort: Effort,
    backend: sat::Backend,
}

impl Default for Solver {
    fn default() -> Self {
        Self::new()
    }
}

impl Solver {
    /// A solver that gives each query ten seconds. It costs nothing until it is used.
    pub fn new() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            cancel: Arc::default(),
            statistics: Statistics::default(),
            work: 0,
            timed: Timed::default(),
            cache: Default::default(),
            choices: Default::default(),
            // Where a search has to be long, Boolector takes far more than its gates suggest.
            search_effort: Effort::up_to(4),
            expects_solution: false,
            cases_effort: Effort::up_to(1),
            backend: Default::default(),
        }
    }

    /// Sets how long one query may take before its answer is [`Answer::Unknown`].
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// While `flag` is set, from any thread, queries that are not quick give up, including one that is running.
    pub fn set_cancel(&mut self, flag: Arc<AtomicBool>) {
        self.cancel = flag;
    }

    /// An estimate of the time that all queries so far took, in nanoseconds. It is counted, so it is the same in each run.
    #[inline]
    pub(crate) fn work(&self) -> u64 {
        self.work
    }

    pub(crate) fn spend(&mut self, work: u64) {
        self.work += work;
    }

    /// The queries that were timed since the last call, if there were any.
    #[inline]
    pub(crate) fn take_timed(&mut self) -> Option<Timed> {
        (self.timed.queries > 0).then(|| std::mem::take(&mut self.timed))
    }

    /// What the solver has done so far.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }
}
