//! What a term is made of.

use std::cell::{Cell, OnceCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::byte_set::ByteSet;
use super::facts::Facts;
use super::{BinaryOp, Term, UnaryOp};

/// The widest term. The width shares a word with the size, to keep a node within 64 bytes.
pub(crate) const MAX_WIDTH: u32 = (1 << 24) - 1;

/// Tree sizes are counted up to here.
pub(crate) const LARGE: u32 = 255;

/// One byte of one variable. Models and the solver see all variables as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct ByteId(pub u64);

impl ByteId {
    /// The bits of `variable` from `8 * position` up.
    pub fn new(variable: u32, position: u32) -> Self {
        Self(u64::from(position) << 32 | u64::from(variable))
    }

    pub fn term(self) -> Term {
        let low = (self.0 >> 32) as u32 * 8;
        Term::variable(self.0 as u32, low + 8).extract(low, 8)
    }
}

/// Which variables a term mentions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Support(u32);

impl Support {
    pub const NONE: Self = Self(u32::MAX);
    const SEVERAL: Self = Self(u32::MAX - 1);

    pub fn of_variable(id: u32, width: u32) -> Self {
        if width <= 8 && id < Self::SEVERAL.0 { Self(id) } else { Self::SEVERAL }
    }

    pub fn union(self, other: Self) -> Self {
        if self == other || other == Self::NONE {
            self
        } else if self == Self::NONE {
            other
        } else {
            Self::SEVERAL
        }
    }

    pub fn only_byte(self) -> Option<ByteId> {
        (self.0 < Self::SEVERAL.0).then(|| ByteId::new(self.0, 0))
    }
}

/// The constants of a lookup term.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Table {
    pub(super) hash: u64,
    pub values: Box<[u64]>,
}

impl Hash for Table {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

/// The entry at `index`, or the last one.
#[inline]
pub(crate) fn look_up(values: &[u64], index: u64) -> u64 {
    values[index.min(values.len() as u64 - 1) as usize]
}

/// The top operation of a term, with its operands.
#[derive(PartialEq, Eq)]
pub(crate) enum Kind {
    Constant(u64),
    Variable(u32),
    Unary(UnaryOp, Term),
    Binary(BinaryOp, Term, Term),
    /// Condition, then, else. Boxed, so that the commoner kinds do not pay for a third operand.
    Ite(Box<[Term; 3]>),
    /// The bits from this position up.
    Extract(u32, Term),
    /// High, low.
    Concat(Term, Term),
    ZeroExtend(Term),
    SignExtend(Term),
    Lookup(Rc<Table>, Term),
}

impl Kind {
    #[inline(always)]
    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Term)) {
        match self {
            Self::Constant(_) | Self::Variable(_) => {}
            Self::Unary(_, a) | Self::Extract(_, a) | Self::Lookup(_, a) => visit(a),
            Self::ZeroExtend(a) | Self::SignExtend(a) => visit(a),
            Self::Binary(_, a, b) | Self::Concat(a, b) => {
                visit(a);
                visit(b);
            }
            Self::Ite(operands) => operands.iter().for_each(visit),
        }
    }

    /// The same on every thread and run, since it decides the order of operands.
    #[inline(always)]
    pub fn structural_hash(&self, width: u32) -> u32 {
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (tag, detail) = match self {
            Self::Constant(value) => (0, *value),
            Self::Variable(id) => (1, u64::from(*id)),
            Self::Unary(op, _) => (2, *op as u64),
            Self::Binary(op, ..) => (3, *op as u64),
            Self::Ite(_) => (4, 0),
            Self::Extract(low, _) => (5, u64::from(*low)),
            Self::Concat(..) => (6, 0),
            Self::ZeroExtend(_) => (7, 0),
            Self::SignExtend(_) => (8, 0),
            Self::Lookup(table, _) => (9, table.hash),
        };
        let mut hash = mix(mix(tag, width.into()), detail);
        self.for_each_operand(|operand| hash = mix(hash, operand.0.hash.into()));
        (mix(hash, 0) >> 32) as u32
    }
}

pub(super) struct Node {
    pub kind: Kind,
    /// The width above the low byte, which holds the size as a tree, up to [`LARGE`].
    pub width_and_size: u32,
    /// Depends on structure alone.
    pub hash: u32,
    pub support: Support,
    /// The position in the thread's table. It changes at a collection, and no result may depend on it.
    pub index: Cell<u32>,
    /// Most nodes of a long computation have none.
    pub detail: OnceCell<Box<Detail>>,
}

/// A condition has no facts short of being constant, so no node needs both.
pub(super) enum Detail {
    /// Facts that say more than the width does, about a term that is not a constant.
    Facts(Facts),
    /// For a condition on one byte, the values that make it true.
    Truth(ByteSet),
}

impl Node {
    #[inline]
    pub fn truth(&self) -> Option<&ByteSet> {
        if let Detail::Truth(set) = &**self.detail.get()? { Some(set) } else { None }
    }
}
