//! The operations that round their result: on the host where it is sure to agree, and otherwise in software.

use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status, StatusAnd};

use super::{Computed, Control, DENORMAL, DIVIDE_BY_ZERO, FloatOp, Format, INEXACT, INVALID, rounding};
use crate::expr::{mask, signed};

#[inline(always)]
pub(super) fn apply(op: FloatOp, format: Format, a: u64, b: u64, control: Control) -> Computed {
    let quick = if control.rounding() == Round::NearestTiesToEven { on_host(op, format, a, b) } else { None };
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
        return rounding::to_format(Quad::from_i128(signed(a, bits.into()).into()).value, result_format, control);
    }
    if let Some(nan) = [a, b].into_iter().find(|&value| format.is_nan(value)) {
        let is_invalid = format.is_signalling(a) || format.is_signalling(b);
        return (quieted(nan, format, result_format), INVALID * u64::from(is_invalid));
    }
    let StatusAnd { status, value } = round_to_odd(op, widen(format, a), widen(format, b), control.rounding());
    if status.contains(Status::INVALID_OP) {
        return (result_format.sign() | result_format.quiet_nan(), INVALID);
    }
    let (result, raised) = rounding::to_format(value, result_format, control);
    if status.contains(Status::DIV_BY_ZERO) {
        return (result, DIVIDE_BY_ZERO);
    }
    (result, raised | (DENORMAL * u64::from(format.is_denormal(a) || format.is_denormal(b))))
}

/// A quiet NaN with the sign of `nan`, and as much of its payload as fits.
fn quieted(nan: u64, from: Format, to: Format) -> u64 {
    let payload = nan << (64 - from.fraction_bits()) >> (64 - to.fraction_bits());
    nan >> (from.bits() - 1) << (to.bits() - 1) | to.quiet_nan() | payload
}

fn widen(format: Format, value: u64) -> Quad {
    match format {
        Format::Single => Single::from_bits(value.into()).convert(&mut false).value,
        Format::Double => Double::from_bits(value.into()).convert(&mut false).value,
    }
}

/// The result with range and precision to spare, cut off and made odd if that lost anything. Rounding it again then
/// gives what rounding the exact result would.
fn round_to_odd(op: FloatOp, x: Quad, y: Quad, mode: Round) -> StatusAnd<Quad> {
    let compute = |mode| match op {
        FloatOp::Add => x.add_r(y, mode),
        FloatOp::Sub => x.sub_r(y, mode),
        FloatOp::Mul => x.mul_r(y, mode),
        FloatOp::Div => x.div_r(y, mode),
        FloatOp::Sqrt => square_root(x),
        _ => Status::OK.and(x),
    };
    match compute(Round::TowardZero) {
        // The sign of a sum of zero depends on the mode.
        cut if cut.value.is_zero() => compute(mode),
        cut if cut.status.contains(Status::INEXACT) => cut.map(|value| Quad::from_bits(value.to_bits() | 1)),
        exact => exact,
    }
}

/// The root of a value that was a double, cut off after 63 bits.
fn square_root(x: Quad) -> StatusAnd<Quad> {
    if x.is_zero() || x.is_pos_infinity() {
        return Status::OK.and(x);
    }
    if x.is_negative() {
        return Status::INVALID_OP.and(Quad::NAN);
    }
    let half_scale = (125 - x.ilogb()).div_euclid(2);
    let square = x.scalbn(2 * half_scale).to_u128(128).value;
    let root = square.isqrt();
    let status = if root * root == square { Status::OK } else { Status::INEXACT };
    status.and(Quad::from_u128(root).value.scalbn(-half_scale))
}
