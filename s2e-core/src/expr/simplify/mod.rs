//! Rewrites terms as they are built, mostly to undo what compilers and register files do to simple formulas.
//!
//! The rules keep terms in these shapes, and rely on them:
//!
//! - A constant operand is on the right, and a sum has its constant at the very top.
//! - Shifts by a constant and masks of one run of bits are spelled with extraction, concatenation and extension.
//! - A concatenation is a list from the highest piece down, and leading zeros are a zero extension.
//!
//! A rule may call the simplifier again only on something narrower, on a shape that cannot nest, or on a
//! [small](Term::is_small) term. That bounds the recursion, however deep the operands are.

mod arithmetic;
mod bitwise;
mod choice;
mod compare;
mod slices;

pub(super) use choice::{ite, lookup};
pub(super) use slices::{concat, extract, sign_extend, zero_extend};

use super::intern::intern;
use super::node::Kind;
use super::{BinaryOp, Model, Term, UnaryOp};

pub(super) fn unary(op: UnaryOp, a: &Term) -> Term {
    let rewritten = match (op, a.kind()) {
        (UnaryOp::Not | UnaryOp::Neg, Kind::Unary(inner, a)) if *inner == op => Some(a.clone()),
        (UnaryOp::Neg, _) if a.width() == 1 => Some(a.clone()),
        (UnaryOp::Neg, Kind::Binary(BinaryOp::Sub, a, b)) if b.as_constant().is_none() && a.is_small() => Some(b - a),
        _ => choice::map_arms(a, |value| Term::unary(op, &Term::constant(value, a.width()))),
    };
    rewritten.unwrap_or_else(|| intern(Kind::Unary(op, a.clone()), a.width()))
}

/// At most one operand is a constant.
pub(super) fn binary(op: BinaryOp, a: &Term, b: &Term) -> Term {
    use BinaryOp::*;
    let commutes = matches!(op, Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | Eq);
    let rank = |term: &Term| (term.is_closed(), term.0.hash);
    let (a, b) = if commutes && rank(a) > rank(b) { (b, a) } else { (a, b) };
    let rewritten = choice::distribute(op, a, b).or_else(|| match op {
        _ if a.width() == 1 => bitwise::on_conditions(op, a, b),
        Eq | Ult | Slt => compare::rewrite(op, a, b),
        And | Or | Xor => bitwise::rewrite(op, a, b),
        Shl | LShr | AShr | RotateLeft => bitwise::shift(op, a, b),
        Add | Sub | Mul | UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem => arithmetic::rewrite(op, a, b),
    });
    rewritten.unwrap_or_else(|| {
        folded(intern(Kind::Binary(op, a.clone(), b.clone()), if op.is_comparison() { 1 } else { a.width() }))
    })
}

/// A narrow part of a wide term without variables, as the constant that the other rules expect.
#[inline]
fn folded(term: Term) -> Term {
    let is_number = term.is_closed() && term.width() <= 64;
    if is_number { Term::constant(Model::default().eval(&term), term.width()) } else { term }
}

/// The operands, if the top operation is `op`.
#[inline]
fn operands(term: &Term, op: BinaryOp) -> Option<(&Term, &Term)> {
    match term.kind() {
        Kind::Binary(found, a, b) if *found == op => Some((a, b)),
        _ => None,
    }
}

/// The operands, if the top operation is `op` with a constant on the right.
#[inline]
fn with_constant(term: &Term, op: BinaryOp) -> Option<(&Term, u64)> {
    operands(term, op).and_then(|(a, b)| Some((a, b.as_constant()?)))
}

/// What the term is the bitwise negation of.
#[inline]
fn negated(term: &Term) -> Option<&Term> {
    if let Kind::Unary(UnaryOp::Not, inner) = term.kind() { Some(inner) } else { None }
}

/// Whether the term is put together from narrower pieces.
#[inline]
fn is_composite(term: &Term) -> bool {
    matches!(term.kind(), Kind::Concat(..) | Kind::ZeroExtend(_))
}

/// Whether the sign bit is known to be clear.
#[inline]
fn is_natural(term: &Term) -> bool {
    matches!(term.kind(), Kind::ZeroExtend(_)) || term.width() <= 64 && term.range().1 >> (term.width() - 1) == 0
}

/// The fewest bits of which the term is plainly the zero extension.
fn unsigned_width(term: &Term) -> u32 {
    match term.kind() {
        Kind::ZeroExtend(inner) => unsigned_width(inner),
        Kind::Constant(value) => (value | 1).ilog2() + 1,
        _ => term.width(),
    }
}

/// The fewest bits of which the term is plainly the sign extension.
fn signed_width(term: &Term) -> u32 {
    match term.kind() {
        Kind::SignExtend(inner) => inner.width(),
        Kind::ZeroExtend(_) => unsigned_width(term) + 1,
        Kind::Constant(value) => {
            let value = super::signed(*value, term.width());
            65 - (value ^ value >> 63).leading_zeros()
        }
        _ => term.width(),
    }
}

/// Both terms cut to the larger of their `needed` widths plus `spare`, if that is narrower than they are.
fn narrowed(a: &Term, b: &Term, needed: fn(&Term) -> u32, spare: u32) -> Option<(Term, Term)> {
    let width = needed(a).max(needed(b)) + spare;
    (width < a.width()).then(|| (a.extract(0, width), b.extract(0, width)))
}
