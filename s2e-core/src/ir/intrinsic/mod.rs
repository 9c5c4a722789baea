//! Pure functions of up to three words that would take many plain operations: vector lanes, wide division, floats.

use crate::expr::Term;

/// A function that [`Op::Call`](super::Op::Call) applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {}

impl Intrinsic {
    /// The result on concrete operands. It never panics, whatever they are.
    pub fn apply(self, _operands: [u64; 3]) -> u64 {
        match self {}
    }

    /// The result as a term of `width` bits. With `None`, the operands are pinned to concrete values instead.
    pub fn lower(self, _operands: &[Term; 3], _width: u32) -> Option<Term> {
        match self {}
    }
}
