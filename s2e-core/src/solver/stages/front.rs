//! Looks for a solution that changes only the first few bytes. It can never show that there is none.
//!
//! A formula for a parser's result covers every way to spread a number over a long input. Nearly all that is asked of it
//! can be had from a short one at the start, and the rest of the formula then folds away.

use super::{cases, narrow, reduce, search};
use crate::expr::byte_set::ByteSet;
use crate::solver::problem::{Problem, Verdict};

/// How many bytes stay open, in one attempt after the other.
const FRONTS: [usize; 3] = [6, 12, 24];

/// `work` gives what a stage may spend on the smaller problem.
pub(in crate::solver) fn solve(problem: &Problem, work: impl Fn(&Problem) -> u64) -> Option<Verdict> {
    let mut open: Vec<usize> = (0..problem.domains.len()).filter(|&at| problem.domains[at].only().is_none()).collect();
    open.sort_by_key(|&at| problem.flat.bytes[at]);
    FRONTS.into_iter().take_while(|&count| 2 * count <= open.len()).find_map(|count| {
        let mut front = problem.clone();
        open[count..].iter().for_each(|&at| front.domains[at] = ByteSet::range(front.start[at], front.start[at]));
        let facts = narrow::narrow(&mut front)?;
        let rest = reduce::reduce(&front, &facts);
        let found = match rest.goals.is_empty() {
            true => Verdict::Sat(Vec::new()),
            false => cases::solve(&rest, work(&rest)).or_else(|| search::solve(&rest, work(&rest)))?,
        };
        let Verdict::Sat(values) = found else { return None };
        Some(Verdict::Sat(reduce::expand(front, &rest, values)))
    })
}
