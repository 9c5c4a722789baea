//! Floating-point operations as SSE does them: its NaNs, rounding modes, treatment of denormals, and exceptions.
//!
//! An operation takes one or two values, and a control word laid out as `mxcsr`.

mod arithmetic;
mod format;
mod order;
mod rounding;

pub(crate) use format::Format;
pub(crate) use order::Predicate;

use rustc_apfloat::Round;

use crate::expr::Term;

/// An operation on values of one [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    /// The second value, unless the first is less.
    Min,
    /// The second value, unless the first is greater.
    Max,
    /// All ones if the predicate holds, else zero.
    Compare(Predicate),
    /// Three bits, from the lowest: less, equal, unordered. Unordered values set all of them. If it is `quiet`, only a
    /// signalling NaN is invalid.
    Order {
        quiet: bool,
    },
    /// To the other format.
    Convert,
    /// From a signed integer of this many bits.
    FromInteger(u8),
    /// To a signed integer of this many bits, by the rounding mode.
    RoundToInteger(u8),
    /// To a signed integer of this many bits, toward zero.
    TruncateToInteger(u8),
}

// The exceptions, at their places among the flags of `mxcsr`.
const INVALID: u64 = 1;
const DENORMAL: u64 = 1 << 1;
const DIVIDE_BY_ZERO: u64 = 1 << 2;
const OVERFLOW: u64 = 1 << 3;
const UNDERFLOW: u64 = 1 << 4;
const INEXACT: u64 = 1 << 5;
/// Above the six exceptions: the bit that says that one of them is not masked.
pub(crate) const TRAPS_BIT: u32 = 6;

/// A value, and the exceptions that computing it raised.
type Computed = (u64, u64);

/// The control bits of `mxcsr`.
#[derive(Clone, Copy)]
struct Control(u64);

impl Control {
    fn denormals_are_zero(self) -> bool {
        self.0 & 1 << 6 != 0
    }

    fn unmasked(self) -> u64 {
        !self.0 >> 7 & 0x3f
    }

    fn rounding(self) -> Round {
        use Round::*;
        [NearestTiesToEven, TowardNegative, TowardPositive, TowardZero][(self.0 >> 13 & 3) as usize]
    }

    fn flushes_to_zero(self) -> bool {
        self.0 & 1 << 15 != 0
    }
}

impl FloatOp {
    pub fn is_binary(self) -> bool {
        self.is_ordering() || matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Div)
    }

    fn is_ordering(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::Compare(_) | Self::Order { .. })
    }

    pub fn operand_bits(self, format: Format) -> u32 {
        if let Self::FromInteger(bits) = self { bits.into() } else { format.bits() }
    }

    pub fn result_bits(self, format: Format) -> u32 {
        match self {
            Self::Order { .. } => 3,
            Self::RoundToInteger(bits) | Self::TruncateToInteger(bits) => bits.into(),
            _ => self.result_format(format).bits(),
        }
    }

    fn result_format(self, format: Format) -> Format {
        if self == Self::Convert { format.other() } else { format }
    }

    /// The result, and the exceptions with [`TRAPS_BIT`].
    #[inline(always)]
    pub(super) fn apply(self, format: Format, [a, b, control]: [u64; 3]) -> Computed {
        let control = Control(control);
        let is_flushed = control.denormals_are_zero() && !matches!(self, Self::FromInteger(_));
        let [a, b] = [a, b].map(|value| if is_flushed { format.flush(value) } else { value });
        let (value, raised) = match self {
            _ if self.is_ordering() => order::apply(self, format, a, b),
            Self::RoundToInteger(bits) => rounding::to_integer(format.to_host(a), bits.into(), control.rounding()),
            Self::TruncateToInteger(bits) => rounding::to_integer(format.to_host(a), bits.into(), Round::TowardZero),
            _ => arithmetic::apply(self, format, a, b, control),
        };
        (value, raised | u64::from(raised & control.unmasked() != 0) << TRAPS_BIT)
    }

    /// As [`Self::apply`], for the operations that only order their operands.
    pub(super) fn lower(self, format: Format, [a, b, control]: &[Term; 3]) -> Option<(Term, Term)> {
        let control = Control(control.as_constant().filter(|_| self.is_ordering())?);
        let (value, raised) = order::lower(self, format, a, b, control);
        let raised = raised.zero_extend(TRAPS_BIT);
        Some((value, Term::concat(&(&raised & control.unmasked()).not_equals(0), &raised)))
    }
}
