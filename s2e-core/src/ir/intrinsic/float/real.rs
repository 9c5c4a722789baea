//! Arithmetic in software, on numbers with range and precision to spare, and the rounding that brings them into a format.

use super::{Control, INEXACT, OVERFLOW, UNDERFLOW};

/// In the order of their encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Down,
    Up,
    TowardZero,
}

impl Rounding {
    pub fn encoded_as(bits: u64) -> Self {
        [Self::Nearest, Self::Down, Self::Up, Self::TowardZero][bits as usize % 4]
    }

    /// Whether every inexact number of this sign grows in magnitude.
    fn is_outward(self, negative: bool) -> bool {
        self == if negative { Self::Down } else { Self::Up }
    }
}

/// What a format can hold.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub precision: i32,
    pub max_exponent: i32,
}

impl Limits {
    pub fn min_exponent(self) -> i32 {
        1 - self.max_exponent
    }
}

/// `significand * 2^exponent`, or an infinity.
///
/// A result that was cut off is made odd, so that rounding it gives what rounding the exact result would. The operands
/// of a product or a quotient have at most 64 bits, and those of a sum at most 120. `None` is an invalid operation.
#[derive(Clone, Copy)]
pub(super) struct Real {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

/// A number after rounding.
pub(super) struct Rounded {
    pub value: Real,
    pub raised: u64,
    pub has_grown: bool,
}

const INFINITE: i32 = 1 << 28;

/// `value >> count`, made odd if that loses anything.
fn shift_to_odd(value: u128, count: u32) -> u128 {
    value.checked_shr(count).unwrap_or(0) | u128::from(value != 0 && value.trailing_zeros() < count)
}

impl Real {
    pub fn zero(negative: bool) -> Self {
        Self { negative, significand: 0, exponent: 0 }
    }

    pub fn infinity(negative: bool) -> Self {
        Self { negative, significand: 1, exponent: INFINITE }
    }

    pub fn of_integer(value: i64) -> Self {
        Self { negative: value < 0, significand: value.unsigned_abs().into(), exponent: 0 }
    }

    pub fn is_zero(self) -> bool {
        self.significand == 0
    }

    pub fn is_infinite(self) -> bool {
        self.exponent == INFINITE
    }

    pub fn is_ordinary(self) -> bool {
        !self.is_zero() && !self.is_infinite()
    }

    pub fn negated_if(self, condition: bool) -> Self {
        Self { negative: self.negative != condition, ..self }
    }

    /// The exponent of the highest set bit.
    pub fn top(self) -> i32 {
        self.exponent + 127 - self.significand.leading_zeros() as i32
    }

    /// The significand that goes with another exponent.
    pub fn significand_at(self, exponent: i32) -> u128 {
        let count = exponent.abs_diff(self.exponent);
        if exponent < self.exponent {
            self.significand.unbounded_shl(count)
        } else {
            shift_to_odd(self.significand, count)
        }
    }

    /// The same number with a significand of so many bits.
    pub fn with_bits(self, bits: i32) -> Self {
        let exponent = self.top() + 1 - bits;
        Self { significand: self.significand_at(exponent), exponent, ..self }
    }

    pub fn add(self, other: Self, mode: Rounding) -> Option<Self> {
        let is_difference = self.negative != other.negative;
        if self.is_infinite() || other.is_infinite() {
            let is_invalid = is_difference && self.exponent == other.exponent;
            return (!is_invalid).then_some(if self.is_infinite() { self } else { other });
        }
        let exponent = [self, other].iter().filter(|it| !it.is_zero()).map(|it| it.top()).max().unwrap_or(0) - 125;
        let (a, b) = (self.significand_at(exponent), other.significand_at(exponent));
        if is_difference && a == b {
            return Some(Self::zero(mode == Rounding::Down));
        }
        let negative = if a >= b { self.negative } else { other.negative };
        Some(Self { negative, significand: if is_difference { a.abs_diff(b) } else { a + b }, exponent })
    }

    pub fn multiply(self, other: Self) -> Option<Self> {
        let (negative, significand) = (self.negative != other.negative, self.significand * other.significand);
        if self.is_infinite() || other.is_infinite() {
            return (significand != 0).then_some(Self::infinity(negative));
        }
        Some(Self { negative, significand, exponent: self.exponent + other.exponent })
    }

    pub fn divide(self, other: Self) -> Option<Self> {
        let negative = self.negative != other.negative;
        match (self.is_infinite() || other.is_zero(), self.is_zero() || other.is_infinite()) {
            (true, true) => return None,
            (true, false) => return Some(Self::infinity(negative)),
            (false, true) => return Some(Self::zero(negative)),
            (false, false) => {}
        }
        let (a, b) = (self.with_bits(128), other.with_bits(64));
        let (high, rest) = (a.significand / b.significand, (a.significand % b.significand) << 8);
        let significand = high << 8 | (rest / b.significand) | u128::from(rest % b.significand != 0);
        Some(Self { negative, significand, exponent: a.exponent - b.exponent - 8 })
    }

    pub fn square_root(self) -> Option<Self> {
        if self.negative || !self.is_ordinary() {
            return (!self.negative || self.is_zero()).then_some(self);
        }
        let half = (self.top() - 126).div_euclid(2);
        let square = self.significand_at(2 * half);
        let root = square.isqrt();
        let rest = square - root * root;
        let significand = root << 2 | u128::from(rest > root) << 1 | u128::from(rest != 0);
        Some(Self { negative: false, significand, exponent: half - 2 })
    }

    /// Rounds to a multiple of `2^exponent`.
    pub fn round_at(self, exponent: i32, mode: Rounding) -> Rounded {
        if exponent <= self.exponent {
            return Rounded { value: self, raised: 0, has_grown: false };
        }
        let quarters = self.significand_at(exponent - 2);
        let (kept, rest) = (quarters >> 2, quarters % 4);
        let has_grown =
            if mode == Rounding::Nearest { rest + kept % 2 > 2 } else { rest != 0 && mode.is_outward(self.negative) };
        let value = Self { significand: kept + u128::from(has_grown), exponent, ..self };
        Rounded { value, raised: INEXACT * u64::from(rest != 0), has_grown }
    }

    /// x86 judges the range after rounding as if the exponent had no bounds.
    pub fn fit(self, limits: Limits, control: Control) -> Rounded {
        if !self.is_ordinary() {
            return Rounded { value: self, raised: 0, has_grown: false };
        }
        let (mode, below_top) = (control.rounding(), limits.precision - 1);
        let unbounded = self.round_at(self.top() - below_top, mode);
        if unbounded.value.top() > limits.max_exponent {
            let has_grown = mode == Rounding::Nearest || mode.is_outward(self.negative);
            let significand = (1 << limits.precision) - 1;
            let largest = Self { significand, exponent: limits.max_exponent - below_top, ..self };
            let value = if has_grown { Self::infinity(self.negative) } else { largest };
            return Rounded { value, raised: OVERFLOW | INEXACT, has_grown };
        }
        if unbounded.value.top() >= limits.min_exponent() {
            return unbounded;
        }
        if control.flushes_to_zero() {
            return Rounded { value: Self::zero(self.negative), raised: UNDERFLOW | INEXACT, has_grown: false };
        }
        let tiny = self.round_at(limits.min_exponent() - below_top, mode);
        Rounded { raised: if tiny.raised == 0 { UNDERFLOW & control.unmasked() } else { UNDERFLOW | INEXACT }, ..tiny }
    }

    /// A whole number as a signed integer of `bits` bits, if it fits.
    pub fn as_integer(self, bits: u32) -> Option<i64> {
        let magnitude = (self.is_zero() || self.top() < 64).then(|| self.significand_at(0) as i128)?;
        let value = if self.negative { -magnitude } else { magnitude };
        (-1 << (bits - 1)..1 << (bits - 1)).contains(&value).then_some(value as i64)
    }
}
