//! The handle to a term: how to make one, and what it can tell.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::facts::Facts;
use super::flat::Walk;
use super::intern::intern;
use super::node::{ByteId, Detail, Kind, LARGE, Node, Support};
use super::{BinaryOp, UnaryOp, mask, simplify};

/// A bit-vector that may depend on variables. A condition is a term of one bit.
///
/// A term is one pointer. `==` asks whether two terms are the same formula; [`Term::equals`] builds the condition that
/// they have the same value.
///
/// # Panics
///
/// Building a term panics if the widths do not fit the operation.
#[derive(Clone)]
pub struct Term(pub(super) Rc<Node>);

impl PartialEq for Term {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Term {}

impl Hash for Term {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u32(self.0.hash);
    }
}

impl Term {
    /// The low `width` bits of `value`.
    pub fn constant(value: u64, width: u32) -> Self {
        match width {
            1..=64 => super::intern::intern_constant(value & mask(width), width),
            _ => Self::constant(value, 64).zero_extend(width),
        }
    }

    /// The condition that always or never holds.
    pub fn boolean(value: bool) -> Self {
        Self::constant(value.into(), 1)
    }

    /// An unknown value. Variables with one id and different widths share their low bits.
    pub fn variable(id: u32, width: u32) -> Self {
        intern(Kind::Variable(id), width)
    }

    /// `op` applied to `a`.
    pub fn unary(op: UnaryOp, a: &Self) -> Self {
        match a.as_constant() {
            Some(value) => Self::constant(op.apply(a.width(), value), a.width()),
            None => simplify::unary(op, a),
        }
    }

    /// `op` applied to two terms of one width.
    pub fn binary(op: BinaryOp, a: &Self, b: &Self) -> Self {
        let width = a.width();
        assert_eq!(width, b.width(), "the operands of {op:?} differ in width");
        match (a.as_constant(), b.as_constant()) {
            (Some(a), Some(b)) => Self::constant(op.apply(width, a, b), if op.is_comparison() { 1 } else { width }),
            _ => simplify::binary(op, a, b),
        }
    }

    /// `then` where the condition holds, and `otherwise` elsewhere.
    pub fn ite(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        assert_eq!(condition.width(), 1, "a condition has one bit");
        assert_eq!(then.width(), otherwise.width(), "the arms of a choice differ in width");
        match condition.as_constant() {
            Some(0) => otherwise.clone(),
            Some(_) => then.clone(),
            None => simplify::ite(condition, then, otherwise),
        }
    }

    /// The `width` bits from position `low` up.
    pub fn extract(&self, low: u32, width: u32) -> Self {
        let fits = width > 0 && low.saturating_add(width) <= self.width();
        assert!(fits, "a term of {} bits has no {width} bits at {low}", self.width());
        simplify::extract(self, low, width)
    }

    /// The bits of `high` above those of `low`.
    pub fn concat(high: &Self, low: &Self) -> Self {
        simplify::concat(high, low)
    }

    /// The same unsigned number in `to_width` bits.
    pub fn zero_extend(&self, to_width: u32) -> Self {
        if self.extends_to(to_width) { simplify::zero_extend(self, to_width) } else { self.clone() }
    }

    /// The same signed number in `to_width` bits.
    pub fn sign_extend(&self, to_width: u32) -> Self {
        if self.extends_to(to_width) { simplify::sign_extend(self, to_width) } else { self.clone() }
    }

    fn extends_to(&self, width: u32) -> bool {
        assert!(width >= self.width(), "cannot extend {} bits to {width}", self.width());
        width > self.width()
    }

    /// `values[index]` in `width` bits, at most 64. An index past the end gives the last value.
    pub fn lookup(values: &[u64], width: u32, index: &Self) -> Self {
        assert!(!values.is_empty() && (1..=64).contains(&width), "a table needs values of 1 to 64 bits");
        simplify::lookup(values, width, index)
    }

    /// The condition that all of these hold.
    pub fn all(conditions: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        conditions.into_iter().fold(Self::boolean(true), |all, condition| all & condition.borrow())
    }

    /// The condition that at least one of these holds.
    pub fn any(conditions: impl IntoIterator<Item = impl Borrow<Self>>) -> Self {
        conditions.into_iter().fold(Self::boolean(false), |any, condition| any | condition.borrow())
    }

    /// The number of bits.
    #[inline]
    pub fn width(&self) -> u32 {
        self.0.width_and_size >> 8
    }

    /// The value of a constant of at most 64 bits.
    #[inline]
    pub fn as_constant(&self) -> Option<u64> {
        if let Kind::Constant(value) = self.kind() { Some(*value) } else { None }
    }

    /// The id of a variable.
    #[inline]
    pub fn as_variable(&self) -> Option<u32> {
        if let Kind::Variable(id) = self.kind() { Some(*id) } else { None }
    }

    /// Inclusive unsigned bounds on every value of a term of at most 64 bits.
    #[inline]
    pub fn range(&self) -> (u64, u64) {
        let facts = self.facts();
        (facts.min, facts.max)
    }

    /// The bits that are certainly zero and those that are certainly one, in a term of at most 64 bits.
    #[inline]
    pub fn known_bits(&self) -> (u64, u64) {
        let facts = self.facts();
        (facts.zeros, facts.ones)
    }

    /// The variables that the term mentions, by rising id.
    pub fn variables(&self) -> Vec<Self> {
        let walk = Walk::new([self]);
        let mut variables: Vec<Self> =
            walk.order.iter().copied().filter(|term| term.as_variable().is_some()).cloned().collect();
        variables.sort_by_key(|variable| (variable.as_variable(), variable.width()));
        variables
    }

    #[inline]
    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    #[inline]
    pub(crate) fn facts(&self) -> Facts {
        match (self.0.detail.get().map(Box::as_ref), self.kind()) {
            (Some(Detail::Facts(facts)), _) => *facts,
            (_, Kind::Constant(value)) => Facts::constant(*value, self.width()),
            _ => Facts::any(self.width()),
        }
    }

    /// Whether its facts allow every value of its width.
    #[inline(always)]
    pub(super) fn is_arbitrary(&self) -> bool {
        self.0.detail.get().is_none() && !matches!(self.kind(), Kind::Constant(_))
    }

    /// The byte that the term depends on, if there is just one.
    #[inline]
    pub(crate) fn only_byte(&self) -> Option<ByteId> {
        self.0.support.only_byte()
    }

    /// Whether the term has no variables. Unlike a constant, it may be wide.
    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.0.support == Support::NONE
    }

    /// The number of nodes if nothing were shared, counted up to [`LARGE`].
    #[inline]
    pub(crate) fn size(&self) -> u32 {
        self.0.width_and_size & 0xff
    }

    /// Whether it is safe and quick to visit the term by recursion.
    #[inline]
    pub(crate) fn is_small(&self) -> bool {
        self.size() < LARGE
    }

    #[inline]
    pub(super) fn index(&self) -> usize {
        self.0.index.get() as usize
    }
}
