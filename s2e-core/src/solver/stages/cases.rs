//! Splits a byte's domain in two and narrows each half, until the cases are small enough to enumerate.
//!
//! This settles choices that one byte makes, such as skipping a sign, and numbers that are read digit by digit.

use super::bytewise::Bytewise;
use super::{enumerate, narrow, reduce};
use crate::expr::byte_set::ByteSet;
use crate::expr::flat::Op;
use crate::solver::problem::{Problem, Verdict};

/// What narrowing and reducing cost for each step, in the unit of work.
const NARROWING_COST: u64 = 400;
/// Bounds the recursion.
const MAX_DEPTH: u32 = 128;

pub(in crate::solver) fn solve(problem: &Problem, mut work: u64) -> Option<Verdict> {
    solve_case(problem.clone(), &mut work, MAX_DEPTH)
}

fn solve_case(mut case: Problem, work: &mut u64, depth: u32) -> Option<Verdict> {
    let cost = NARROWING_COST * case.flat.steps.len() as u64;
    *work = work.checked_sub(cost)?;
    let Some(facts) = narrow::narrow(&mut case) else { return Some(Verdict::Unsat) };
    let rest = reduce::reduce(&case, &facts);
    if rest.goals.is_empty() {
        return Some(Verdict::Sat(case.start));
    }
    let verdict = match enumerate::solve(&rest, 2 * cost) {
        Some(verdict) => {
            *work = work.saturating_sub(cost);
            verdict
        }
        // Reducing can leave steps that depend on one byte only, which narrowing then gets exactly.
        None if rest.flat.steps.len() < case.flat.steps.len() * 3 / 4 => {
            solve_case(rest.clone(), work, depth.checked_sub(1)?)?
        }
        None => solve_halves(&rest, work, depth.checked_sub(1)?)?,
    };
    let Verdict::Sat(values) = verdict else { return Some(verdict) };
    Some(Verdict::Sat(reduce::expand(case, &rest, values)))
}

fn solve_halves(problem: &Problem, work: &mut u64, depth: u32) -> Option<Verdict> {
    let (byte, half) = by_choice(problem).or_else(|| by_size(problem))?;
    let first = if half.contains(problem.start[byte]) { half } else { !half };
    for half in [first, !first] {
        let mut case = problem.clone();
        case.domains[byte] = problem.domains[byte] & half;
        case.start[byte] = case.domains[byte].keep_or_replace(case.start[byte]);
        if let found @ Verdict::Sat(_) = solve_case(case, work, depth)? {
            return Some(found);
        }
    }
    Some(Verdict::Unsat)
}

/// A byte, and some but not all of its values: those that make a condition on it true.
fn by_choice(problem: &Problem) -> Option<(usize, ByteSet)> {
    let bytewise = Bytewise::new(&problem.flat, &problem.domains);
    bytewise.columns.iter().filter(|column| problem.flat.steps[column.step].width == 1).find_map(|column| {
        let domain = problem.domains[column.byte];
        let holds = column.inputs_where(domain, |value| value == 1);
        (!holds.is_empty() && holds != domain).then_some((column.byte, holds))
    })
}

/// The lower half of the values of the byte that is furthest from the goals. In a number, that is the leading digit.
fn by_size(problem: &Problem) -> Option<(usize, ByteSet)> {
    let mut distances = vec![0; problem.flat.steps.len()];
    let mut furthest = None;
    for (at, step) in problem.flat.steps.iter().enumerate().rev() {
        for &operand in step.operands() {
            distances[operand as usize] = distances[operand as usize].max(distances[at] + 1);
        }
        if let Op::Byte(byte) = step.op
            && problem.domains[byte as usize].only().is_none()
        {
            furthest = furthest.max(Some((distances[at], byte as usize)));
        }
    }
    let (_, byte) = furthest?;
    let domain = problem.domains[byte];
    Some((byte, domain.iter().take(domain.len() / 2).collect()))
}
