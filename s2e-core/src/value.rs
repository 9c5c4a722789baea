//! A machine word that is either known or depends on the input.

use crate::expr::{Model, Term, mask};

/// The content of a register or of up to eight bytes of memory.
///
/// A term may be narrower than the place that holds it; the missing high bits are zero.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Value {
    /// The same for every input.
    Concrete(u64),
    /// A function of the input.
    Symbolic(Term),
}

impl Value {
    /// The number, if it does not depend on the input.
    pub fn as_concrete(&self) -> Option<u64> {
        match self {
            Self::Concrete(value) => Some(*value),
            Self::Symbolic(_) => None,
        }
    }

    /// The value as a term of `width` bits, cut or extended with zeros.
    pub fn to_term(&self, width: u32) -> Term {
        match self {
            Self::Concrete(value) => Term::constant(*value, width),
            Self::Symbolic(term) => resize(term, width),
        }
    }

    /// The low `width` bits.
    pub fn truncate(&self, width: u32) -> Self {
        match self {
            Self::Concrete(value) => Self::Concrete(value & mask(width)),
            Self::Symbolic(term) => resize(term, width).into(),
        }
    }

    /// The number that this is for the input in `model`.
    pub fn eval(&self, model: &Model) -> u64 {
        match self {
            Self::Concrete(value) => *value,
            Self::Symbolic(term) => model.eval(term),
        }
    }
}

/// `term` cut, or extended with zeros, to `width` bits.
#[inline]
pub(crate) fn resize(term: &Term, width: u32) -> Term {
    match term.width().cmp(&width) {
        std::cmp::Ordering::Less => term.zero_extend(width),
        std::cmp::Ordering::Equal => term.clone(),
        std::cmp::Ordering::Greater => term.extract(0, width),
    }
}

impl From<u64> for Value {
    fn from(value: u64) -> Self {
        Self::Concrete(value)
    }
}

impl From<Term> for Value {
    /// A constant term becomes concrete.
    #[inline]
    fn from(term: Term) -> Self {
        match term.as_constant() {
            Some(value) => Self::Concrete(value),
            None => Self::Symbolic(term),
        }
    }
}
