//! Splits a condition into the two kinds of clause that the solver keeps.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::ranges::Ranges;
use crate::expr::byte_set::ByteSet;
use crate::expr::node::{ByteId, Kind};
use crate::expr::{BinaryOp, Term, UnaryOp, mask, signed};

pub(super) enum Clause {
    /// The byte has one of these values.
    Byte(ByteId, ByteSet),
    /// A term over several bytes, the subject, has one of these values. A loop that compares a word with one number
    /// after another thus leaves one clause.
    Subject(Term, Ranges),
}

/// The byte and its allowed values, for a condition on one byte.
#[inline]
pub(super) fn on_one_byte(condition: &Term) -> Option<(ByteId, ByteSet)> {
    let byte = condition.only_byte()?;
    Some(match condition.kind() {
        Kind::Unary(UnaryOp::Not, inner) => (byte, !*inner.truth_table()?),
        _ => (byte, *condition.truth_table()?),
    })
}

/// Clauses that together say what `condition` says, given the truth of the parts that `decide` is sure of.
pub(super) fn split(condition: &Term, decide: impl Fn(&Term) -> Option<bool>) -> SmallVec<[Clause; 2]> {
    let mut clauses = SmallVec::new();
    let mut pending: SmallVec<[_; 8]> = smallvec![(condition, true)];
    let mut seen = FxHashSet::default();
    while let Some((term, holds)) = pending.pop() {
        if !term.is_small() && !seen.insert((term, holds)) {
            continue;
        }
        if let Some((byte, set)) = on_one_byte(term) {
            clauses.push(Clause::Byte(byte, if holds { set } else { !set }));
            continue;
        }
        match (term.kind(), holds) {
            (Kind::Unary(UnaryOp::Not, inner), _) => pending.push((inner, !holds)),
            (Kind::Binary(BinaryOp::And, a, b), true) | (Kind::Binary(BinaryOp::Or, a, b), false)
                if term.only_byte().is_none() =>
            {
                pending.extend([(b, holds), (a, holds)]);
            }
            (Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), a, b), _)
                if term.only_byte().is_none()
                    && let Some((known, other)) = decide(a).map(|a| (a, b)).or_else(|| Some((decide(b)?, a))) =>
            {
                if *op == BinaryOp::Xor {
                    pending.push((other, holds != known));
                } else if known != holds {
                    pending.push((other, holds));
                }
            }
            _ => {
                let (subject, values) = subject_of(term, holds);
                push_subject(subject, values, &mut clauses);
            }
        }
    }
    gather_logic(&mut clauses);
    clauses
}

/// Makes one subject of many that are large logic. They share most of their parts, and each would be walked by itself.
fn gather_logic(clauses: &mut SmallVec<[Clause; 2]>) {
    const MOST_APART: usize = 64;
    if clauses.len() <= MOST_APART {
        return;
    }
    let as_logic = |clause: &Clause| match clause {
        Clause::Subject(term, values)
            if term.width() == 1 && !term.is_small() && values.hull().is_some_and(|(a, b)| a == b) =>
        {
            let is_logic = matches!(term.kind(), Kind::Binary(BinaryOp::And | BinaryOp::Or, ..));
            is_logic.then(|| if values.contains(1) { term.clone() } else { !term })
        }
        _ => None,
    };
    let parts: Vec<Term> = clauses.iter().filter_map(as_logic).collect();
    if parts.len() > MOST_APART {
        clauses.retain(|clause| as_logic(clause).is_none());
        clauses.push(Clause::Subject(Term::all(parts), Ranges::only(1)));
    }
}

/// For a comparison with a constant, the other side and the values of it that make the comparison true.
fn comparison(condition: &Term) -> Option<(&Term, Ranges)> {
    let Kind::Binary(op, a, b) = condition.kind() else { return None };
    let constant = b.as_constant().or(a.as_constant())?;
    let (width, on_right) = (a.width(), b.as_constant().is_some());
    let unsigned = |constant: u64| {
        if on_right { Ranges::between(constant, mask(width)) } else { Ranges::between(0, constant) }.complement(width)
    };
    let sign = 1 << (width - 1);
    let values = match op {
        BinaryOp::Eq => Ranges::only(constant),
        BinaryOp::Ult => unsigned(constant),
        BinaryOp::Slt => unsigned(constant ^ sign).shifted(sign, width),
        _ => return None,
    };
    Some((if on_right { a } else { b }, values))
}

/// The subject of a condition, and the values for which its truth is `holds`.
pub(super) fn subject_of(condition: &Term, holds: bool) -> (&Term, Ranges) {
    let (subject, values) = comparison(condition).unwrap_or((condition, Ranges::only(1)));
    strip(subject, if holds { values } else { values.complement(subject.width()) })
}

/// Takes off offsets and extensions, so that all comparisons of one value meet in one clause.
pub(super) fn strip(mut subject: &Term, mut values: Ranges) -> (&Term, Ranges) {
    loop {
        let width = subject.width();
        (subject, values) = match subject.kind() {
            Kind::Binary(BinaryOp::Add, inner, offset) if let Some(offset) = offset.as_constant() => {
                (inner, values.shifted(offset.wrapping_neg(), width))
            }
            Kind::ZeroExtend(inner) => (inner, values.intersection(&Ranges::between(0, mask(inner.width())))),
            Kind::SignExtend(inner) => {
                let least = signed(1 << (inner.width() - 1), inner.width()) as u64;
                let biased = values.shifted(least.wrapping_neg(), width);
                (inner, biased.intersection(&Ranges::between(0, mask(inner.width()))).shifted(least, inner.width()))
            }
            _ => return (subject, values.within(subject.facts())),
        };
    }
}

fn push_subject(mut subject: &Term, values: Ranges, clauses: &mut SmallVec<[Clause; 2]>) {
    match values.hull() {
        // A word with one value fixes each of its parts.
        Some((value, last)) if value == last && matches!(subject.kind(), Kind::Concat(..)) => {
            while let Kind::Concat(high, low) = subject.kind() {
                push_part(high, value >> low.width() & mask(high.width()), clauses);
                subject = low;
            }
            push_part(subject, value & mask(subject.width()), clauses);
        }
        _ => clauses.push(Clause::Subject(subject.clone(), values)),
    }
}

fn push_part(part: &Term, value: u64, clauses: &mut SmallVec<[Clause; 2]>) {
    match part.only_byte().and_then(|_| on_one_byte(&part.equals(value))) {
        Some((byte, set)) => clauses.push(Clause::Byte(byte, set)),
        None => {
            let (subject, values) = strip(part, Ranges::only(value));
            push_subject(subject, values, clauses);
        }
    }
}
