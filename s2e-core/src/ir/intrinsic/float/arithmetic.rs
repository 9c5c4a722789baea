//! The operations that round their result: on the host where it is sure to agree, and otherwise in software.

use super::real::{Real, Rounding};
use super::{Computed, Control, DENORMAL, DIVIDE_BY_ZERO, FloatOp, Format, INEXACT, INVALID};
use crate::expr::{mask, signed};

#[inline(always)]
pub(super) fn apply(op: FloatOp, format: Format, a: u64, b: u64, control: Control) -> Computed {
    let has_halves = format == Format::Half || op == FloatOp::Convert(Format::Half);
    let quick = if control.rounding() == Rounding::Nearest && !has_halves { on_host(op, format, a, b) } else { None };
    quick.unwrap_or_else(|| in_software(op, format, a, b, control))
}

/// The result, if it and the operands are ordinary numbers: then it can be inexact, and no more.
///
/// Singles are computed as doubles, which have so many more bits that rounding twice does no harm.
#[inline(always)]
fn on_host(op: FloatOp, format: Format, a: u64, b: u64) -> Option<Computed> {
    let (x, y) = match op {
        FloatOp::FromInteger(bits) => {
            let integer = signed(a, bits.into());
            (integer.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS).then_some((integer as f64, 0.0))?
        }
        _ if format.is_denormal(a) || format.is_denormal(b) => return None,
        FloatOp::Sub => (format.to_host(a), -format.to_host(b)),
        _ => (format.to_host(a), format.to_host(b)),
    };
    let (wide, is_exact) = match op {
        FloatOp::Add | FloatOp::Sub => (x + y, (x + y) - x == y && (x + y) - y == x),
        FloatOp::Mul => (x * y, is_product(x * y, x, y)),
        FloatOp::Div => (x / y, is_product(x, x / y, y)),
        FloatOp::Sqrt => (x.sqrt(), is_product(x, x.sqrt(), x.sqrt())),
        _ => (x, true),
    };
    let format = op.result_format(format);
    let result = format.round_from_host(wide);
    if wide == 0.0 {
        let may_have_underflowed = matches!(op, FloatOp::Mul | FloatOp::Div) && x != 0.0 && y != 0.0;
        return (!may_have_underflowed).then_some((result, 0));
    }
    let is_ordinary = (format.smallest_normal() + 1..format.infinity()).contains(&format.magnitude(result));
    is_ordinary.then_some((result, if is_exact && format.to_host(result) == wide { 0 } else { INEXACT }))
}

/// Whether `product`, which is close to `x * y`, is exactly that. All three are normal.
#[inline(always)]
fn is_product(product: f64, x: f64, y: f64) -> bool {
    let odd_part = |value: f64| {
        let significand = value.to_bits() & mask(52) | 1 << 52;
        significand >> significand.trailing_zeros()
    };
    odd_part(x).checked_mul(odd_part(y)) == Some(odd_part(product))
}

#[cold]
fn in_software(op: FloatOp, format: Format, a: u64, b: u64, control: Control) -> Computed {
    let result_format = op.result_format(format);
    if let FloatOp::FromInteger(bits) = op {
        return result_format.round(Real::of_integer(signed(a, bits.into())), control);
    }
    if let Some(nan) = first_nan(&[a, b], format, result_format) {
        return nan;
    }
    let (x, y) = (format.decode(a), format.decode(b));
    let result = match op {
        FloatOp::Add | FloatOp::Sub => x.add(y.negated_if(op == FloatOp::Sub), control.rounding()),
        FloatOp::Mul => x.multiply(y),
        FloatOp::Div => x.divide(y),
        FloatOp::Sqrt => x.square_root(),
        _ => Some(x),
    };
    let Some(result) = result else { return (result_format.indefinite(), INVALID) };
    let (result, raised) = result_format.round(result, control);
    if op == FloatOp::Div && x.is_ordinary() && y.is_zero() {
        return (result, DIVIDE_BY_ZERO);
    }
    let has_denormal = format != Format::Half && (format.is_denormal(a) || format.is_denormal(b));
    (result, raised | (DENORMAL * u64::from(has_denormal)))
}

/// The result of an operation, if an operand is a NaN.
pub(super) fn first_nan(operands: &[u64], from: Format, to: Format) -> Option<Computed> {
    let nan = operands.iter().find(|&&value| from.is_nan(value))?;
    Some((quieted(*nan, from, to), INVALID * u64::from(operands.iter().any(|&value| from.is_signalling(value)))))
}

/// A quiet NaN with the sign of `nan`, and as much of its payload as fits.
fn quieted(nan: u64, from: Format, to: Format) -> u64 {
    let payload = nan << (64 - from.fraction_bits()) >> (64 - to.fraction_bits());
    nan >> (from.bits() - 1) << (to.bits() - 1) | to.quiet_nan() | payload
}

#[inline]
fn whole(value: f64, mode: Rounding) -> f64 {
    match mode {
        Rounding::TowardZero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        Rounding::Nearest => value.round_ties_even(),
    }
}

pub(super) fn to_whole(op: FloatOp, format: Format, value: u64, mode: Rounding) -> Computed {
    first_nan(&[value], format, format).unwrap_or_else(|| {
        let rounded = format.round_from_host(whole(format.to_host(value), mode));
        (rounded, INEXACT * u64::from(rounded != value && op == FloatOp::RoundToWhole))
    })
}

/// What does not fit becomes the smallest integer.
#[inline]
pub(super) fn to_integer(value: f64, bits: u32, mode: Rounding) -> Computed {
    let (rounded, smallest) = (whole(value, mode), 1u64 << (bits - 1));
    if (-(smallest as f64)..smallest as f64).contains(&rounded) {
        (rounded as i64 as u64 & mask(bits), INEXACT * u64::from(rounded != value))
    } else {
        (smallest, INVALID)
    }
}
