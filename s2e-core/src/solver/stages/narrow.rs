//! Shrinks the domains by passing known bits and ranges up from the bytes and down from the goals.

use super::bytewise::Bytewise;
use crate::expr::byte_set::ByteSet;
use crate::expr::facts::{Facts, low_bits};
use crate::expr::flat::{Flat, Op, Step};
use crate::expr::{BinaryOp, UnaryOp, mask};
use crate::solver::problem::Problem;
use crate::solver::ranges::Ranges;

/// Rounds go on while the domains shrink, until they have visited this many steps.
const MAX_VISITS: usize = 4096;

/// Removes values from the domains that no solution has. Gives the facts about each step that follow from the domains
/// alone, or nothing if there is no solution.
pub(in crate::solver) fn narrow(problem: &mut Problem) -> Option<Vec<Facts>> {
    for round in 0.. {
        let bytewise = Bytewise::new(&problem.flat, &problem.domains);
        let domains = if round * problem.flat.steps.len() < MAX_VISITS {
            narrower_domains(problem, &bytewise)?
        } else {
            problem.domains.clone()
        };
        if domains == problem.domains {
            return Some(bytewise.facts());
        }
        problem.start.iter_mut().zip(&domains).for_each(|(value, domain)| *value = domain.keep_or_replace(*value));
        problem.domains = domains;
    }
    None
}

fn narrower_domains(problem: &Problem, bytewise: &Bytewise) -> Option<Vec<ByteSet>> {
    let flat = &problem.flat;
    let mut limits: Vec<Facts> = flat.steps.iter().map(|step| Facts::any(step.width)).collect();
    let mut goals: Vec<Option<Ranges>> = vec![None; flat.steps.len()];
    for (root, goal) in problem.goals() {
        let goal = goals[root].as_ref().map_or_else(|| goal.clone(), |other| other.intersection(goal));
        let (min, max) = goal.hull()?;
        limits[root] = Facts::range(min, max, flat.steps[root].width);
        goals[root] = Some(goal);
    }
    let mut facts = bytewise.facts_within(&limits)?;
    let mut domains = problem.domains.clone();
    let mut columns = bytewise.columns.iter().rev().peekable();
    for (at, step) in flat.steps.iter().enumerate().rev() {
        if let Some(goal) = &goals[at] {
            let (min, max) = goal.within(facts[at]).hull()?;
            facts[at] = facts[at].meet(Facts::range(min, max, step.width), step.width)?;
        }
        let wanted = facts[at];
        let allows = |value| wanted.allows(value) && goals[at].as_ref().is_none_or(|goal| goal.contains(value));
        if let Some(column) = columns.next_if(|column| column.step == at) {
            domains[column.byte] = domains[column.byte] & column.inputs_where(problem.domains[column.byte], allows);
        } else if let Op::Byte(byte) = step.op {
            let domain = &mut domains[byte as usize];
            if goals[at].is_some() || wanted != domain.facts() {
                *domain = domain.iter().filter(|&value| allows(value.into())).collect();
            }
        } else {
            for (&operand, needed) in step.operands().iter().zip(needs(flat, step, wanted, &facts)) {
                let operand = operand as usize;
                facts[operand] = needed
                    .map_or(Some(facts[operand]), |needed| facts[operand].meet(needed, flat.steps[operand].width))?;
            }
        }
    }
    domains.iter().all(|domain| !domain.is_empty()).then_some(domains)
}

/// What the operands must be like for a step to be as `wanted`.
fn needs(flat: &Flat, step: &Step, wanted: Facts, facts: &[Facts]) -> [Option<Facts>; 3] {
    let arg = |at: usize| facts[step.args[at] as usize];
    let width = flat.width(step.args[0]);
    let first = |needed| [Some(needed), None, None];
    match step.op {
        Op::Unary(op @ (UnaryOp::Not | UnaryOp::Neg)) => first(Facts::unary(op, width, wanted)),
        Op::Unary(UnaryOp::TrailingZeros) => first(Facts::new(low_bits(wanted.min as u32), 0, 0, u64::MAX, width)),
        Op::Binary(op) => {
            binary_needs(op, width, wanted, arg(0), arg(1)).map_or([None; 3], |(a, b)| [Some(a), Some(b), None])
        }
        Op::Ite => {
            let fits = |arm: usize| arg(arm).meet(wanted, step.width).is_some();
            match arg(0).value().or((!fits(1)).then_some(0)).or((!fits(2)).then_some(1)) {
                Some(0) => [Some(Facts::constant(0, 1)), None, Some(wanted)],
                Some(_) => [Some(Facts::constant(1, 1)), Some(wanted), None],
                None => [None; 3],
            }
        }
        Op::Extract(low) => {
            let is_top = arg(0).max >> low <= mask(step.width);
            let (min, max) = if is_top { (wanted.min << low, !(!wanted.max << low)) } else { (0, u64::MAX) };
            first(Facts::new(wanted.zeros << low, wanted.ones << low, min, max, width))
        }
        Op::Concat => {
            [Some(wanted.extract(step.width - width, width)), Some(wanted.extract(0, step.width - width)), None]
        }
        Op::ZeroExtend | Op::SignExtend => first(wanted.extract(0, width)),
        _ => [None; 3],
    }
}

fn binary_needs(op: BinaryOp, width: u32, wanted: Facts, a: Facts, b: Facts) -> Option<(Facts, Facts)> {
    use BinaryOp::*;
    let apply = |op, a, b| Facts::binary(op, width, a, b);
    let bits = |zeros, ones| Facts::new(zeros, ones, 0, u64::MAX, width);
    let range = |min, max| Facts::range(min, max, width);
    let same_sign = (a.min ^ a.max | a.min ^ b.min | a.min ^ b.max) >> (width - 1) == 0;
    Some(match (op, wanted.value()) {
        (Add, _) => (apply(Sub, wanted, b), apply(Sub, wanted, a)),
        (Sub, _) => (apply(Add, wanted, b), apply(Sub, a, wanted)),
        (Xor, _) => (apply(Xor, wanted, b), apply(Xor, wanted, a)),
        (And, _) => (bits(wanted.zeros & b.ones, wanted.ones), bits(wanted.zeros & a.ones, wanted.ones)),
        (Or, _) => (bits(wanted.zeros, wanted.ones & b.zeros), bits(wanted.zeros, wanted.ones & a.zeros)),
        (Mul, _) if b.min > 0 && a.max.checked_mul(b.max)? <= mask(width) => {
            (range(wanted.min.div_ceil(b.max), wanted.max / b.min), b)
        }
        (Eq, Some(1)) => (b, a),
        (Ult | Slt, Some(1)) if op == Ult || same_sign => {
            (range(0, b.max.checked_sub(1)?), range(a.min.checked_add(1)?, u64::MAX))
        }
        (Ult | Slt, Some(0)) if op == Ult || same_sign => (range(b.min, u64::MAX), range(0, a.max)),
        _ => return None,
    })
}
