//! Pure functions of up to three words that would take many plain operations: vector lanes, wide division, floats.

mod division;
mod float;
mod lanes;
mod permute;

pub(crate) use division::{Division, DivisionPart};
pub(crate) use float::{
    Encoding, Extended, ExtendedOp, FloatOp, Format, Fused, INDEFINITE, Negated, Predicate, TRAPS_BIT, Transcendental,
};
pub(crate) use lanes::LaneOp;

use crate::expr::Term;

/// A function that [`Op::Call`](super::Op::Call) applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
    /// An operation on two 64-bit vectors whose lanes have 8, 16 or 32 bits.
    Lanes(LaneOp, u8),
    /// The top bit of each lane of a 64-bit vector, packed. The lanes have this many bits.
    SignBits(u8),
    /// Of the high half of a dividend, its low half, and a divisor.
    Divide(Division),
    /// Of two floats and a control word. An operation on one value has zero for the second.
    Float(FloatOp, Format),
    /// The exceptions that `Float` raises on the same operands: six flags as in `mxcsr`, then [`TRAPS_BIT`].
    FloatExceptions(FloatOp, Format),
    /// Of two factors and an addend.
    Fused(Fused),
    /// An operation of the x87 unit.
    Extended(Extended),
    /// Of the halves of a table of 16 bytes, and eight indices. One whose sign is set gives zero.
    PickBytes,
    /// The bits of a value that a mask chooses, packed.
    GatherBits,
    /// The low bits of a value, moved to the set bits of a mask.
    ScatterBits,
}

const _: () = assert!(size_of::<Intrinsic>() <= 4);

impl Intrinsic {
    /// The result on concrete operands. It never panics, whatever they are.
    pub fn apply(self, [a, b, c]: [u64; 3]) -> u64 {
        match self {
            Self::Lanes(op, bits) => op.apply(bits.into(), a, b),
            Self::SignBits(bits) => lanes::sign_bits(bits.into(), a),
            Self::Divide(division) => division.apply(a, b, c),
            Self::Float(op, format) => op.apply(format, [a, b, c]).0,
            Self::FloatExceptions(op, format) => op.apply(format, [a, b, c]).1,
            Self::Fused(fused) => fused.apply([a, b, c]),
            Self::Extended(extended) => extended.apply([a, b, c]),
            Self::PickBytes => permute::pick_bytes(a, b, c),
            Self::GatherBits => permute::gather_bits(a, b),
            Self::ScatterBits => permute::scatter_bits(a, b),
        }
    }

    /// The result as a term of `width` bits. With `None`, the operands are pinned to concrete values instead.
    pub fn lower(self, operands: &[Term; 3], width: u32) -> Option<Term> {
        let [a, b, c] = operands;
        let result = match self {
            Self::Lanes(op, bits) => op.lower(bits.into(), a, b),
            Self::SignBits(bits) => lanes::lower_sign_bits(bits.into(), a),
            Self::Divide(division) => division.lower(a, b, c),
            Self::Float(op, format) => op.lower(format, operands)?.0,
            Self::FloatExceptions(op, format) => op.lower(format, operands)?.1,
            Self::Fused(fused) => fused.lower(operands),
            Self::Extended(extended) => extended.lower(operands)?,
            Self::PickBytes => permute::lower_pick_bytes(a, b, c),
            Self::GatherBits => permute::lower_gather_bits(a, b),
            Self::ScatterBits => permute::lower_scatter_bits(a, b),
        };
        Some(result.zero_extend(width))
    }
}

/// Parts side by side, the first one lowest.
fn join(parts: impl IntoIterator<Item = Term>) -> Term {
    parts.into_iter().reduce(|low, high| Term::concat(&high, &low)).expect("there is a part to join")
}
