//! The arithmetic of the x87 unit, on its 80-bit format.
//!
//! The operands are two significands and a word with the rest: the two signs and exponents and the control word, 16
//! bits each, and then a bit that says that a register was empty. The result is a significand and a head: its sign
//! and exponent, and then the bits that it sets in the status word.

use super::real::{Limits, Real, Rounded, Rounding};
use super::{Control, DENORMAL, DIVIDE_BY_ZERO, Format, INVALID, Transcendental};
use crate::expr::{mask, signed};

/// The condition codes, at their places in the status word.
pub(super) const C0: u64 = 1 << 8;
pub(super) const C1: u64 = 1 << 9;
pub(super) const C2: u64 = 1 << 10;
pub(super) const C3: u64 = 1 << 14;

pub(super) const LIMITS: Limits = Limits { precision: 64, max_exponent: 16383 };
pub(super) const SPECIAL_EXPONENT: u64 = 0x7fff;
pub(super) const INTEGER_BIT: u64 = 1 << 63;
pub(super) const QUIET_BIT: u64 = 1 << 62;
/// The significand and the head of the NaN that an invalid operation gives.
pub(crate) const INDEFINITE: [u64; 2] = [INTEGER_BIT | QUIET_BIT, 0xffff];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExtendedOp {
    Add,
    Sub,
    /// The second operand minus the first.
    SubReversed,
    Mul,
    Div,
    /// The second operand by the first.
    DivReversed,
    Sqrt,
    RoundToWhole,
    /// The first operand times two to the whole part of the second.
    Scale,
    /// A step of the remainder, for a quotient that is truncated.
    Remainder,
    /// A step of the remainder, for the nearest quotient.
    RemainderNearest,
    Exponent,
    Significand,
    /// It only sets condition codes.
    Compare,
    /// As `Compare`, but only a signalling NaN is invalid.
    CompareQuietly,
    /// The class of the first operand, in the condition codes.
    Examine,
    /// The second operand.
    Load,
    /// The first operand, encoded.
    Store,
    StoreTruncated,
    Transcendental(Transcendental),
}

/// How a value is laid out. All but an extended one take only the place of the significand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Extended,
    Single,
    Double,
    Integer16,
    Integer32,
    Integer64,
}

impl Encoding {
    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::Single => Some(Format::Single),
            Self::Double => Some(Format::Double),
            _ => None,
        }
    }

    pub(super) fn integer_bits(self) -> u32 {
        match self {
            Self::Integer16 => 16,
            Self::Integer32 => 32,
            _ => 64,
        }
    }
}

/// One word of the result of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extended {
    pub op: ExtendedOp,
    /// That of the second operand, or of what is stored.
    pub encoding: Encoding,
    pub is_head: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Plain,
    Denormal,
    /// With its significand.
    Nan(u64),
    /// An exponent without the integer bit.
    Unsupported,
}

#[derive(Clone, Copy)]
struct Operand {
    value: Real,
    class: Class,
}

/// A significand, a sign and exponent, and bits of the status word.
pub(super) type Answer = ([u64; 2], u64);

impl Operand {
    fn extended([significand, head]: [u64; 2]) -> Self {
        let (negative, field) = (head >> 15 & 1 != 0, head & SPECIAL_EXPONENT);
        let class = match field {
            0 if significand != 0 => Class::Denormal,
            1.. if significand & INTEGER_BIT == 0 => Class::Unsupported,
            SPECIAL_EXPONENT if significand != INTEGER_BIT => Class::Nan(significand),
            _ => Class::Plain,
        };
        let exponent = field.max(1) as i32 - LIMITS.max_exponent - 63;
        let finite = Real { negative, significand: significand.into(), exponent };
        Self { value: if field == SPECIAL_EXPONENT { Real::infinity(negative) } else { finite }, class }
    }

    fn decode(encoding: Encoding, [bits, head]: [u64; 2]) -> Self {
        let (value, class) = match encoding.format() {
            _ if encoding == Encoding::Extended => return Self::extended([bits, head]),
            None => (Real::of_integer(signed(bits, encoding.integer_bits())), Class::Plain),
            Some(format) if format.is_nan(bits) => {
                (format.decode(bits), Class::Nan(INTEGER_BIT | bits << (63 - format.fraction_bits())))
            }
            Some(format) => {
                (format.decode(bits), if format.is_denormal(bits) { Class::Denormal } else { Class::Plain })
            }
        };
        Self { value, class }
    }
}

fn encode(value: Real) -> [u64; 2] {
    let sign = u64::from(value.negative) << 15;
    if !value.is_ordinary() {
        return if value.is_zero() { [0, sign] } else { [INTEGER_BIT, sign | SPECIAL_EXPONENT] };
    }
    let field = (value.top() + LIMITS.max_exponent).max(0);
    [value.significand_at(value.top().max(LIMITS.min_exponent()) - 63) as u64, sign | field as u64]
}

fn status_of(rounded: &Rounded) -> u64 {
    rounded.raised | (C1 * u64::from(rounded.has_grown))
}

/// The result where an operand is not a number. Of two NaNs the larger significand wins, and then the positive one.
fn propagate(operands: [Operand; 2]) -> Option<Answer> {
    if operands.iter().any(|operand| operand.class == Class::Unsupported) {
        return Some((INDEFINITE, INVALID));
    }
    let nans = operands.map(|it| if let Class::Nan(bits) = it.class { Some((bits, !it.value.negative)) } else { None });
    let (significand, is_positive) = nans.into_iter().max()??;
    let is_invalid = nans.iter().flatten().any(|(bits, _)| bits & QUIET_BIT == 0);
    Some(([significand | QUIET_BIT, u64::from(!is_positive) << 15 | SPECIAL_EXPONENT], INVALID * u64::from(is_invalid)))
}

impl Control {
    pub(super) fn of_x87(control_word: u64) -> Self {
        Self((control_word & 0x3f) << 7 | (control_word >> 10 & 3) << 13)
    }
}

/// The bits to which sums, products, quotients and roots are rounded.
pub(super) fn precision_in(control_word: u64) -> i32 {
    [24, 64, 53, 64][(control_word >> 8 & 3) as usize]
}

impl Extended {
    pub(in crate::ir::intrinsic) fn apply(self, [a, b, rest]: [u64; 3]) -> u64 {
        let (first, is_empty) = (Operand::extended([a, rest]), rest >> 48 != 0);
        let ([significand, head], status) = match self.op {
            ExtendedOp::Examine => ([0; 2], examine(first, is_empty)),
            ExtendedOp::Transcendental(function) if is_empty => function.apply([INDEFINITE; 2], rest >> 32),
            ExtendedOp::Transcendental(function) => function.apply([[a, rest], [b, rest >> 16]], rest >> 32),
            _ if is_empty => self.compute([Operand::extended(INDEFINITE); 2], rest >> 32),
            _ => self.compute([first, Operand::decode(self.encoding, [b, rest >> 16])], rest >> 32),
        };
        if self.is_head { head | status << 16 } else { significand }
    }

    fn compute(self, operands: [Operand; 2], control_word: u64) -> Answer {
        use ExtendedOp::*;
        let control = Control::of_x87(control_word);
        let ([x, y], mode) = (operands.map(|operand| operand.value), control.rounding());
        let denormal = DENORMAL * u64::from(operands.iter().any(|operand| operand.class == Class::Denormal));
        match (self.op, propagate(operands)) {
            (Store | StoreTruncated, nan) => return self.store(x, nan, control),
            (Compare, Some(_)) => return ([0; 2], C0 | C2 | C3 | INVALID),
            (CompareQuietly, Some((_, raised))) => return ([0; 2], C0 | C2 | C3 | raised),
            (Compare | CompareQuietly, None) => return ([0; 2], compare(x, y) | denormal),
            (_, Some(nan)) => return nan,
            _ => {}
        }
        let (x, y) = if matches!(self.op, SubReversed | DivReversed) { (y, x) } else { (x, y) };
        let plain = |value: Option<Real>| value.map(|value| (value, 0));
        let result = match self.op {
            Add => plain(x.add(y, mode)),
            Sub | SubReversed => plain(x.add(y.negated_if(true), mode)),
            Mul => plain(x.multiply(y)),
            Div | DivReversed if x.is_ordinary() && y.is_zero() => {
                return (encode(Real::infinity(x.negative != y.negative)), DIVIDE_BY_ZERO);
            }
            Div | DivReversed => plain(x.divide(y)),
            Sqrt => plain(x.square_root()),
            RoundToWhole => Some(x.round_at(0, mode)).map(|whole| (whole.value, status_of(&whole))),
            Scale => plain(scale(x, y)),
            Remainder | RemainderNearest => remainder(x, y, self.op == RemainderNearest),
            Exponent if x.is_zero() => Some((Real::infinity(true), DIVIDE_BY_ZERO)),
            Exponent if x.is_infinite() => Some((Real::infinity(false), 0)),
            Exponent => Some((Real::of_integer(x.top().into()), 0)),
            Significand if x.is_ordinary() => Some((Real { exponent: x.exponent - x.top(), ..x }, 0)),
            Significand => Some((x, 0)),
            _ => Some((y, 0)),
        };
        let Some((value, status)) = result else { return (INDEFINITE, INVALID) };
        let obeys_precision = matches!(self.op, Add | Sub | SubReversed | Mul | Div | DivReversed | Sqrt);
        let precision = if obeys_precision { precision_in(control_word) } else { 64 };
        let rounded = value.fit(Limits { precision, ..LIMITS }, control);
        (encode(rounded.value), status | status_of(&rounded) | denormal)
    }

    fn store(self, value: Real, nan: Option<Answer>, control: Control) -> Answer {
        let (bits, status) = match (self.encoding.format(), nan) {
            (Some(format), Some(([significand, head], raised))) => {
                let payload = significand << 1 >> (64 - format.fraction_bits());
                (((head >> 15) * format.sign()) | format.infinity() | payload, raised)
            }
            (Some(format), None) => {
                let rounded = value.fit(format.limits(), control);
                (format.encode(rounded.value), status_of(&rounded))
            }
            (None, _) => {
                let mode = if self.op == ExtendedOp::Store { control.rounding() } else { Rounding::TowardZero };
                let (whole, bits) = (value.round_at(0, mode), self.encoding.integer_bits());
                let integer = whole.value.as_integer(bits).filter(|_| nan.is_none());
                integer.map_or((1 << (bits - 1), INVALID), |it| (it as u64 & mask(bits), status_of(&whole)))
            }
        };
        ([bits, 0], status)
    }
}

fn compare(x: Real, y: Real) -> u64 {
    match x.add(y.negated_if(true), Rounding::Nearest).filter(|difference| !difference.is_zero()) {
        Some(difference) => C0 * u64::from(difference.negative),
        None => C3,
    }
}

fn examine(Operand { value, class }: Operand, is_empty: bool) -> u64 {
    let kind = match class {
        _ if is_empty => C3 | C0,
        Class::Unsupported => 0,
        Class::Nan(_) => C0,
        Class::Denormal => C3 | C2,
        Class::Plain if value.is_zero() => C3,
        Class::Plain if value.is_infinite() => C2 | C0,
        Class::Plain => C2,
    };
    kind | (C1 * u64::from(value.negative))
}

fn scale(x: Real, y: Real) -> Option<Real> {
    /// Enough to take any number out of range.
    const FAR: i64 = 1 << 17;
    if y.is_infinite() {
        return x.multiply(if y.negative { Real::zero(false) } else { y });
    }
    let count = y.round_at(0, Rounding::TowardZero).value.as_integer(18).unwrap_or(if y.negative { -FAR } else { FAR });
    Some(if x.is_ordinary() { Real { exponent: x.exponent + count as i32, ..x } } else { x })
}

/// With `C2` if it is only a step on the way, and otherwise with the three lowest bits of the quotient.
fn remainder(x: Real, y: Real, to_nearest: bool) -> Option<(Real, u64)> {
    if x.is_infinite() || y.is_zero() {
        return None;
    }
    let distance = x.top() - y.top();
    if x.is_zero() || distance < -1 {
        return Some((x, 0));
    }
    let skipped = if distance < 64 { 0 } else { distance - 32 - distance % 32 };
    let divisor = Real { exponent: y.exponent + skipped, ..y };
    let exponent = x.top().min(divisor.top()) - 63;
    let (a, b) = (x.significand_at(exponent), divisor.significand_at(exponent));
    let (quotient, rest) = (a / b, a % b);
    if skipped > 0 {
        return Some((Real { significand: rest, exponent, ..x }, C2));
    }
    let goes_past = to_nearest && 2 * rest + quotient % 2 > b;
    let quotient = quotient + u128::from(goes_past);
    let codes = (0..).zip([C1, C3, C0]).map(|(bit, code)| code * (quotient >> bit & 1) as u64).sum();
    Some((Real { significand: if goes_past { b - rest } else { rest }, exponent, ..x }.negated_if(goes_past), codes))
}
