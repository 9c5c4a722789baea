//! Floating-point operations as SSE does them: its NaNs, rounding modes, treatment of denormals, and exceptions.
//!
//! An operation takes one or two values, and a control word laid out as `mxcsr`.

mod arithmetic;
mod extended;
mod extended_terms;
mod format;
mod fused;
mod number;
mod order;
mod real;
mod terms;
mod transcendental;

pub(crate) use extended::{Encoding, Extended, ExtendedOp, INDEFINITE};
pub(crate) use format::Format;
pub(crate) use fused::{Fused, Negated};
pub(crate) use order::Predicate;
pub(crate) use transcendental::Transcendental;

use self::real::Rounding;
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
    /// To another format.
    Convert(Format),
    /// To a whole number in the same format.
    RoundToWhole,
    /// As `RoundToWhole`, but never inexact.
    RoundToWholeQuietly,
    /// Rounds the significand and the head that [`Fused`] gave.
    Finish,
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

const FLUSH_TO_ZERO: u64 = 1 << 15;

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

    fn rounding(self) -> Rounding {
        Rounding::encoded_as(self.0 >> 13)
    }

    fn flushes_to_zero(self) -> bool {
        self.0 & FLUSH_TO_ZERO != 0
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
        if let Self::Convert(to) = self { to } else { format }
    }

    /// Whether denormal operands count as zero, and the control word as it applies. Halves are never flushed.
    #[inline(always)]
    fn modes(self, format: Format, control: u64) -> (bool, Control) {
        let has_floats = format != Format::Half && !matches!(self, Self::FromInteger(_) | Self::Finish);
        let control = Control(if self == Self::Convert(Format::Half) { control & !FLUSH_TO_ZERO } else { control });
        (has_floats && control.denormals_are_zero(), control)
    }

    /// The result, and the exceptions with [`TRAPS_BIT`].
    #[inline(always)]
    pub(super) fn apply(self, format: Format, [a, b, control]: [u64; 3]) -> Computed {
        let (is_flushed, control) = self.modes(format, control);
        let [a, b] = [a, b].map(|value| if is_flushed { format.flush(value) } else { value });
        let (value, raised) = match self {
            _ if self.is_ordering() => order::apply(self, format, a, b),
            Self::RoundToInteger(bits) => arithmetic::to_integer(format.to_host(a), bits.into(), control.rounding()),
            Self::TruncateToInteger(bits) => {
                arithmetic::to_integer(format.to_host(a), bits.into(), Rounding::TowardZero)
            }
            Self::RoundToWhole | Self::RoundToWholeQuietly => arithmetic::to_whole(self, format, a, control.rounding()),
            Self::Finish => fused::finish(format, a, b, control),
            _ => arithmetic::apply(self, format, a, b, control),
        };
        (value, raised | u64::from(raised & control.unmasked() != 0) << TRAPS_BIT)
    }

    /// As [`Self::apply`], on terms.
    pub(super) fn lower(self, format: Format, [a, b, control]: &[Term; 3]) -> Option<(Term, Term)> {
        let (is_flushed, control) = self.modes(format, control.as_constant()?);
        let [a, b] = &[a, b].map(|value| if is_flushed { format.flush_term(value) } else { value.clone() });
        let (value, raised) = if self.is_ordering() {
            order::lower(self, format, a, b)
        } else {
            terms::lower(self, format, a, b, control)?
        };
        let raised = raised.zero_extend(TRAPS_BIT);
        Some((value, Term::concat(&(&raised & control.unmasked()).not_equals(0), &raised)))
    }
}
