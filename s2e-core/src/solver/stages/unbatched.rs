//! Tries assignments one at a time, for problems too large or too wide for the other stages.

use fastrand::Rng;

use super::enumerate::Assignments;
use crate::solver::problem::{Problem, Verdict};

/// Up to this many assignments are all tried.
const ALL: u64 = 256;
/// Otherwise this many are drawn.
const SOME: u64 = 8;

pub(in crate::solver) fn solve(problem: &Problem, give_up: &dyn Fn() -> bool) -> Option<Verdict> {
    let count = problem.assignments();
    let mut in_order = (count <= ALL).then(|| Assignments::new(problem));
    let mut rng = Rng::with_seed(0);
    let mut bytes = problem.start.clone();
    for _ in 0..if in_order.is_some() { count } else { SOME } {
        let roots = problem.flat.evaluate_roots(&bytes, give_up)?;
        if problem.goals.iter().zip(roots).all(|(goal, value)| goal.contains(value)) {
            return Some(Verdict::Sat(bytes));
        }
        bytes = match &mut in_order {
            Some(assignments) => {
                assignments.advance();
                assignments.current().collect()
            }
            None => problem.random_bytes(&mut rng),
        };
    }
    in_order.map(|_| Verdict::Unsat)
}
