//! Rewrites terms as they are built.

use super::intern::{intern, intern_table};
use super::node::Kind;
use super::{BinaryOp, Term, UnaryOp, mask};

pub(super) fn unary(op: UnaryOp, a: &Term) -> Term {
    intern(Kind::Unary(op, a.clone()), a.width())
}

pub(super) fn binary(op: BinaryOp, a: &Term, b: &Term) -> Term {
    intern(Kind::Binary(op, a.clone(), b.clone()), if op.is_comparison() { 1 } else { a.width() })
}

pub(super) fn ite(condition: &Term, a: &Term, b: &Term) -> Term {
    intern(Kind::Ite(Box::new([condition.clone(), a.clone(), b.clone()])), a.width())
}

pub(super) fn extract(a: &Term, low: u32, width: u32) -> Term {
    if width == a.width() { a.clone() } else { intern(Kind::Extract(low, a.clone()), width) }
}

pub(super) fn concat(high: &Term, low: &Term) -> Term {
    intern(Kind::Concat(high.clone(), low.clone()), high.width() + low.width())
}

pub(super) fn zero_extend(a: &Term, width: u32) -> Term {
    intern(Kind::ZeroExtend(a.clone()), width)
}

pub(super) fn sign_extend(a: &Term, width: u32) -> Term {
    intern(Kind::SignExtend(a.clone()), width)
}

pub(super) fn lookup(values: &[u64], width: u32, index: &Term) -> Term {
    intern(Kind::Lookup(intern_table(values.iter().map(|value| value & mask(width)).collect()), index.clone()), width)
}
