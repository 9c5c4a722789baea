//! The fused multiply-add. With the control word it has four operands, so it takes two steps: one gives the unrounded
//! result as a significand and a head, and [`FloatOp::Finish`](super::FloatOp::Finish) rounds that.

use super::real::{Real, Rounding};
use super::{Computed, Control, DENORMAL, Format, INVALID, arithmetic};

/// The head has the exponent of the significand's highest bit in its low 16 bits, then these four, then the exceptions.
const NEGATIVE: u32 = 16;
const INFINITE: u32 = 17;
/// The significand is the final result.
const NAN: u32 = 18;
/// It is a zero whose sign depends on the rounding mode.
const CANCELLED: u32 = 19;
const RAISED: u32 = 20;

/// Which terms of `a * b + c` are negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Negated {
    Neither,
    Addend,
    Product,
    Both,
}

/// One word of the unrounded `a * b + c`. Denormals must have been flushed, if the mode asks for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fused {
    pub format: Format,
    pub negated: Negated,
    pub is_head: bool,
}

impl Fused {
    pub(super) fn negates_product_and_addend(self) -> [bool; 2] {
        [Negated::Product, Negated::Addend].map(|term| self.negated == term || self.negated == Negated::Both)
    }

    pub(in crate::ir::intrinsic) fn apply(self, operands: [u64; 3]) -> u64 {
        self.words(operands)[usize::from(self.is_head)]
    }

    fn words(self, operands: [u64; 3]) -> [u64; 2] {
        let format = self.format;
        if let Some((nan, raised)) = arithmetic::first_nan(&operands, format, format) {
            return [nan, 1 << NAN | raised << RAISED];
        }
        let ([a, b, c], [of_product, of_addend]) =
            (operands.map(|value| format.decode(value)), self.negates_product_and_addend());
        let (product, addend) = (a.multiply(b).map(|it| it.negated_if(of_product)), c.negated_if(of_addend));
        let Some((product, sum)) = product.and_then(|it| Some((it, it.add(addend, Rounding::Nearest)?))) else {
            return [format.indefinite(), 1 << NAN | INVALID << RAISED];
        };
        let head = u64::from(sum.top() as u16)
            | u64::from(sum.negative) << NEGATIVE
            | u64::from(sum.is_infinite()) << INFINITE
            | u64::from(sum.is_zero() && product.negative != addend.negative) << CANCELLED
            | (DENORMAL * u64::from(operands.iter().any(|&value| format.is_denormal(value)))) << RAISED;
        [sum.with_bits(64).significand as u64, head]
    }
}

pub(super) fn finish(format: Format, significand: u64, head: u64, control: Control) -> Computed {
    let has = |bit: u32| head >> bit & 1 != 0;
    let negative = if has(CANCELLED) { control.rounding() == Rounding::Down } else { has(NEGATIVE) };
    let finite = Real { negative, significand: significand.into(), exponent: i32::from(head as i16) - 63 };
    let (value, raised) = match (has(NAN), has(INFINITE)) {
        (true, _) => (significand, 0),
        (_, true) => format.round(Real::infinity(negative), control),
        _ => format.round(finite, control),
    };
    (value, raised | head >> RAISED)
}

/// The same two steps on terms.
pub(super) mod terms {
    use super::super::number::Number;
    use super::super::terms::Unrounded;
    use super::{CANCELLED, Fused, INFINITE, NAN, NEGATIVE, RAISED};
    use crate::expr::Term;
    use crate::ir::intrinsic::join;

    impl Fused {
        pub(in crate::ir::intrinsic) fn lower(self, operands: &[Term; 3]) -> Term {
            let Unrounded { number, is_nan, nan, raised } = Unrounded::fused(self, operands);
            let Number { negative, exponent, significand, is_infinite, is_cancelled } =
                number.normalized().with_bits(64);
            if self.is_head {
                join([exponent, negative, is_infinite, is_nan, is_cancelled, raised])
            } else {
                Term::ite(&is_nan, &nan.zero_extend(64), &significand)
            }
        }
    }

    pub fn unpack(significand: &Term, head: &Term, bits: u32) -> Unrounded {
        let [negative, is_infinite, is_nan, is_cancelled] =
            [NEGATIVE, INFINITE, NAN, CANCELLED].map(|bit| head.extract(bit, 1));
        let (exponent, nan) = (head.extract(0, NEGATIVE), significand.extract(0, bits));
        let number = Number { negative, exponent, significand: significand.clone(), is_infinite, is_cancelled };
        Unrounded { number, is_nan, nan, raised: head.extract(RAISED, 3) }
    }
}
