//! Rules for choices and tables.

use super::{folded, negated, with_constant};
use crate::expr::intern::{intern, intern_table};
use crate::expr::node::{Kind, look_up};
use crate::expr::{BinaryOp, Term, mask};

/// The condition and the two values of a term, wider than a bit, that chooses between constants.
#[inline]
pub(super) fn between_constants(term: &Term) -> Option<(&Term, u64, u64)> {
    match term.kind() {
        Kind::Ite(operands) => Some((&operands[0], operands[1].as_constant()?, operands[2].as_constant()?)),
        Kind::ZeroExtend(bit) if bit.width() == 1 && term.width() <= 64 => Some((bit, 1, 0)),
        Kind::SignExtend(bit) if bit.width() == 1 && term.width() <= 64 => Some((bit, mask(term.width()), 0)),
        _ => None,
    }
}

/// Applies a function to both values of a choice between constants.
#[inline]
pub(super) fn map_arms(term: &Term, function: impl Fn(u64) -> Term) -> Option<Term> {
    between_constants(term).map(|(condition, a, b)| Term::ite(condition, &function(a), &function(b)))
}

/// Moves an operation with a constant into the arms of a choice, where that folds an arm.
#[inline]
pub(super) fn distribute(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    let on_right = b.as_constant().is_some();
    let choice = if on_right { a } else { a.as_constant().map(|_| b)? };
    let apply = |arm: &Term| if on_right { Term::binary(op, arm, b) } else { Term::binary(op, a, arm) };
    match choice.kind() {
        // A shifted bit stays a piece, so that `or` can join it to others.
        Kind::ZeroExtend(_) if op == BinaryOp::Shl && on_right => None,
        Kind::Ite(operands)
            if op.is_comparison()
                && choice.is_small()
                && operands[1..].iter().any(|arm| arm.as_constant().is_some()) =>
        {
            Some(Term::ite(&operands[0], &apply(&operands[1]), &apply(&operands[2])))
        }
        _ => map_arms(choice, |value| apply(&Term::constant(value, choice.width()))),
    }
}

pub(in crate::expr) fn ite(condition: &Term, a: &Term, b: &Term) -> Term {
    let (condition, a, b) = negated(condition).map_or((condition, a, b), |inner| (inner, b, a));
    let (a, b) = (arm_under(condition, a, 1), arm_under(condition, b, 2));
    let width = a.width();
    match (a.as_constant(), b.as_constant()) {
        _ if a == b => a.clone(),
        (Some(1), Some(0)) => condition.zero_extend(width),
        (Some(0), Some(1)) => (!condition).zero_extend(width),
        (Some(value), Some(0)) if value == mask(width) => condition.sign_extend(width),
        (Some(0), Some(value)) if value == mask(width) => (!condition).sign_extend(width),
        (Some(1), _) if width == 1 => condition | b,
        (Some(0), _) if width == 1 => !condition & b,
        (_, Some(1)) if width == 1 => !condition | a,
        (_, Some(0)) if width == 1 => condition & a,
        _ => intern(Kind::Ite(Box::new([condition.clone(), a.clone(), b.clone()])), width),
    }
}

/// What is left of an arm that asks the same question again.
fn arm_under<'a>(condition: &Term, arm: &'a Term, taken: usize) -> &'a Term {
    match arm.kind() {
        Kind::Ite(operands) if operands[0] == *condition => &operands[taken],
        _ => arm,
    }
}

pub(in crate::expr) fn lookup(values: &[u64], width: u32, index: &Term) -> Term {
    let mut values: Vec<u64> = values.iter().map(|value| value & mask(width)).collect();
    let mut index = index;
    // Scaling and offsets move into the table, which leaves the index that the program computed.
    while index.width() <= 64 {
        values.truncate((index.range().1 as usize).saturating_add(1));
        let entry = |at: u64| look_up(&values, at);
        let reach = |inner: &Term| 0..=inner.range().1.min(values.len() as u64);
        let moved: (Vec<u64>, _) = match index.kind() {
            Kind::Constant(at) => return Term::constant(entry(*at), width),
            Kind::ZeroExtend(inner) => (values, inner),
            Kind::Concat(high, low) if let Some(rest) = low.as_constant() => {
                (reach(high).map(|at| entry(at << low.width() | rest)).collect(), high)
            }
            Kind::Lookup(table, inner) => (table.values.iter().map(|&at| entry(at)).collect(), inner),
            _ if let Some((inner, offset)) = with_constant(index, BinaryOp::Add)
                && inner.range().1 <= mask(index.width()) - offset =>
            {
                (reach(inner).map(|at| entry(at.saturating_add(offset))).collect(), inner)
            }
            _ => break,
        };
        (values, index) = moved;
    }
    let complete = index.width() <= 64 && index.range().1 < values.len() as u64;
    let stride = look_up(&values, 1).wrapping_sub(values[0]);
    if complete && values.windows(2).all(|pair| pair[1] == pair[0].wrapping_add(stride) & mask(width)) {
        return index.extract(0, width.min(index.width())).zero_extend(width) * stride + values[0];
    }
    // The last value repeats anyway.
    while values.len() > 1 && values[values.len() - 2] == values[values.len() - 1] {
        values.pop();
    }
    match values[..] {
        [only] => Term::constant(only, width),
        [first, rest] => Term::ite(&index.equals(0), &Term::constant(first, width), &Term::constant(rest, width)),
        _ => folded(intern(Kind::Lookup(intern_table(values.into()), index.clone()), width)),
    }
}
