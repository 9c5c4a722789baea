//! Rounding to a float or an integer, with the exceptions that x86 raises for it.

use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use super::{Computed, Control, Format, INEXACT, INVALID, OVERFLOW, UNDERFLOW};
use crate::expr::mask;

pub(super) fn to_format(value: Quad, format: Format, control: Control) -> Computed {
    match format {
        Format::Single => narrow::<Single>(value, control),
        Format::Double => narrow::<Double>(value, control),
    }
}

fn narrow<F: Float>(value: Quad, control: Control) -> Computed
where
    Quad: FloatConvert<F>,
{
    let round = |value: Quad| -> StatusAnd<F> { value.convert_r(control.rounding(), &mut false) };
    let rounded = round(value);
    let bits = rounded.value.to_bits() as u64;
    if !value.is_finite_non_zero() {
        return (bits, 0);
    }
    let is_inexact = rounded.status.contains(Status::INEXACT);
    // x86 judges the range after rounding as if the exponent had no bounds. The library has other rules.
    let exponent = value.ilogb() + round(value.scalbn(-value.ilogb())).value.ilogb();
    if exponent > F::MAX_EXP {
        (bits, OVERFLOW | INEXACT)
    } else if exponent >= F::MIN_EXP {
        (bits, INEXACT * u64::from(is_inexact))
    } else if control.flushes_to_zero() {
        (bits & 1 << (F::BITS - 1), UNDERFLOW | INEXACT)
    } else if is_inexact {
        (bits, UNDERFLOW | INEXACT)
    } else {
        (bits, UNDERFLOW & control.unmasked())
    }
}

/// What does not fit becomes the smallest integer.
#[inline]
pub(super) fn to_integer(value: f64, bits: u32, mode: Round) -> Computed {
    let rounded = match mode {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    };
    let smallest = 1u64 << (bits - 1);
    if (-(smallest as f64)..smallest as f64).contains(&rounded) {
        (rounded as i64 as u64 & mask(bits), INEXACT * u64::from(rounded != value))
    } else {
        (smallest, INVALID)
    }
}
