//! The layout of IEEE 754 binary floats.

use crate::expr::mask;

/// A binary floating-point format. Values are handled as their bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Single,
    Double,
}

impl Format {
    pub fn bits(self) -> u32 {
        if self == Self::Single { 32 } else { 64 }
    }

    pub(super) fn fraction_bits(self) -> u32 {
        if self == Self::Single { 23 } else { 52 }
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Single { Self::Double } else { Self::Single }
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

    /// The same number. A NaN's payload may change.
    pub(super) fn to_host(self, value: u64) -> f64 {
        if self == Self::Single { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
    }

    /// The nearest value.
    pub(super) fn round_from_host(self, value: f64) -> u64 {
        if self == Self::Single { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}
