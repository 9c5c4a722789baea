//! Answers questions about terms.

mod clause;
mod constraints;
mod problem;
mod queries;
mod ranges;
mod sat;
mod statistics;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::expr::{Model, Term};
use clause::Clause;
pub use constraints::Constraints;
use problem::{Problem, Verdict};
pub use statistics::Statistics;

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
    backend: sat::Backend,
}

impl Default for Solver {
    fn default() -> Self {
        Self::new()
    }
}

impl Solver {
    /// A solver that gives each query ten seconds.
    pub fn new() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            cancel: Arc::default(),
            statistics: Statistics::default(),
            backend: sat::Backend::default(),
        }
    }

    /// Sets how long one query may take.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// While `flag` is set, from any thread, queries that are not quick give up.
    pub fn set_cancel(&mut self, flag: Arc<AtomicBool>) {
        self.cancel = flag;
    }

    /// What the solver has done so far.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// Whether `condition` can hold together with the constraints.
    pub fn check(&mut self, constraints: &Constraints, condition: &Term) -> Answer {
        assert_eq!(condition.width(), 1, "a condition has one bit");
        if let Some((byte, set)) = clause::on_one_byte(condition) {
            let allowed = constraints.allowed(byte) & set;
            if allowed.is_empty() || constraints.is_alone(byte) {
                self.statistics.byte_sets += 1;
                let Some(value) = allowed.most_readable() else { return Answer::Unsat };
                let mut model = constraints.model().clone();
                if !allowed.contains(model.byte(byte)) {
                    model.set_byte(byte, value);
                }
                return Answer::Sat(model);
            }
        }
        let clauses = clause::split(condition);
        let mut goal = constraints.clone();
        if !clauses.iter().all(|clause| goal.restrict(clause)) {
            self.statistics.clauses += 1;
            return Answer::Unsat;
        }
        let mut model = constraints.model().clone();
        for clause in &clauses {
            if let Clause::Byte(byte, _) = *clause
                && !goal.allowed(byte).contains(model.byte(byte))
            {
                model.set_byte(byte, goal.allowed(byte).most_readable().unwrap_or(0));
            }
        }
        let problem = Problem::new(&goal, &problem::related_subjects(&goal, &clauses), &model);
        let started = Instant::now();
        let verdict =
            self.backend.solve(&problem, || self.cancel.load(Ordering::Relaxed) || started.elapsed() >= self.timeout);
        self.statistics.boolector += 1;
        self.statistics.boolector_time += started.elapsed();
        match verdict {
            Some(Verdict::Sat(values)) => {
                problem.flat.bytes.iter().zip(values).for_each(|(&byte, value)| model.set_byte(byte, value));
                Answer::Sat(model)
            }
            Some(Verdict::Unsat) => Answer::Unsat,
            None => Answer::Unknown,
        }
    }
}
