//! What a term is made of.

use std::cell::{Cell, OnceCell};
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use super::byte_set::ByteSet;
use super::facts::Facts;
use super::{BinaryOp, Term, UnaryOp};

/// The widest term. The width shares a word with the size, to keep a node within 96 bytes.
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
#[derive(PartialEq, Eq, Hash)]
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
    pub fn operands(&self) -> impl DoubleEndedIterator<Item = &Term> {
        let (first, second): (&[Term], _) = match self {
            Self::Constant(_) | Self::Variable(_) => (&[], None),
            Self::Unary(_, a) | Self::Extract(_, a) | Self::Lookup(_, a) => (&[], Some(a)),
            Self::ZeroExtend(a) | Self::SignExtend(a) => (&[], Some(a)),
            Self::Binary(_, a, b) | Self::Concat(a, b) => (std::slice::from_ref(a), Some(b)),
            Self::Ite(operands) => (&operands[..], None),
        };
        first.iter().chain(second)
    }
}

pub(super) struct Node {
    pub kind: Kind,
    pub facts: Facts,
    /// The width above the low byte, which holds the size as a tree, up to [`LARGE`].
    pub width_and_size: u32,
    /// Depends on structure alone.
    pub hash: u32,
    pub support: Support,
    /// The position in the thread's table. It changes at a collection, and no result may depend on it.
    pub index: Cell<u32>,
    /// For a condition on one byte, the values that make it true.
    pub truth: OnceCell<Box<ByteSet>>,
}
