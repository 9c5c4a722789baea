//! The layout of IEEE 754 binary floats.

use super::real::{Limits, Real};
use super::{Computed, Control};
use crate::expr::mask;

/// A binary floating-point format. Values are handled as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Only for conversions.
    Half,
    Single,
    Double,
}

impl Format {
    pub fn bits(self) -> u32 {
        16 << self as u32
    }

    pub fn fraction_bits(self) -> u32 {
        [10, 23, 52][self as usize]
    }

    pub(super) fn limits(self) -> Limits {
        Limits { precision: self.fraction_bits() as i32 + 1, max_exponent: [15, 127, 1023][self as usize] }
    }

    pub(super) fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub(super) fn smallest_normal(self) -> u64 {
        1 << self.fraction_bits()
    }

    pub(super) fn infinity(self) -> u64 {
        self.sign() - self.smallest_normal()
    }

    /// The positive quiet NaN without a payload. Signalling NaNs lie between infinity and it.
    pub(super) fn quiet_nan(self) -> u64 {
        self.infinity() | self.smallest_normal() >> 1
    }

    /// The NaN that an invalid operation gives.
    pub(super) fn indefinite(self) -> u64 {
        self.sign() | self.quiet_nan()
    }

    pub(super) fn magnitude(self, value: u64) -> u64 {
        value & mask(self.bits() - 1)
    }

    pub(super) fn is_nan(self, value: u64) -> bool {
        self.magnitude(value) > self.infinity()
    }

    pub(super) fn is_signalling(self, value: u64) -> bool {
        self.is_nan(value) && self.magnitude(value) < self.quiet_nan()
    }

    pub(super) fn is_denormal(self, value: u64) -> bool {
        (1..self.smallest_normal()).contains(&self.magnitude(value))
    }

    /// A denormal becomes a zero of its sign.
    pub(super) fn flush(self, value: u64) -> u64 {
        if self.is_denormal(value) { value & self.sign() } else { value }
    }

    /// A NaN counts as an infinity.
    pub(super) fn decode(self, value: u64) -> Real {
        let (negative, magnitude) = (value & self.sign() != 0, self.magnitude(value));
        if magnitude >= self.infinity() {
            return Real::infinity(negative);
        }
        let steps = (magnitude >> self.fraction_bits()).saturating_sub(1);
        let exponent = steps as i32 + self.limits().min_exponent() - self.fraction_bits() as i32;
        Real { negative, significand: (magnitude - (steps << self.fraction_bits())).into(), exponent }
    }

    /// The bits of a number that the format can hold.
    pub(super) fn encode(self, value: Real) -> u64 {
        let (sign, lowest) = (self.sign() * u64::from(value.negative), self.limits().min_exponent());
        if !value.is_ordinary() {
            return sign | if value.is_zero() { 0 } else { self.infinity() };
        }
        let top = value.top().max(lowest);
        let significand = value.significand_at(top - self.fraction_bits() as i32) as u64;
        sign | ((((top - lowest) as u64) << self.fraction_bits()) + significand)
    }

    pub(super) fn round(self, value: Real, control: Control) -> Computed {
        let rounded = value.fit(self.limits(), control);
        (self.encode(rounded.value), rounded.raised)
    }

    /// The same single or double. A NaN's payload may change.
    pub(super) fn to_host(self, value: u64) -> f64 {
        if self == Self::Single { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
    }

    /// The nearest value.
    pub(super) fn round_from_host(self, value: f64) -> u64 {
        if self == Self::Single { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}
