//! Floats as bit-vector terms: their parts, arithmetic on those, and rounding.

use super::real::{Limits, Rounding};
use super::{Control, Format, UNDERFLOW};
use crate::expr::Term;
use crate::ir::intrinsic::join;
use crate::value::resize;

/// Enough for singles and doubles. Other numbers may have wider exponents.
const EXPONENT_BITS: u32 = 16;

/// A number or an infinity. A significand that was cut off is made odd.
#[derive(Clone)]
pub(super) struct Number {
    pub negative: Term,
    /// That of the significand's highest bit, which need not be set.
    pub exponent: Term,
    pub significand: Term,
    pub is_infinite: Term,
    /// It is a difference of zero, whose sign depends on the rounding mode.
    pub is_cancelled: Term,
}

fn exponent(value: i32) -> Term {
    Term::constant(value as u64, EXPONENT_BITS)
}

/// `value` with `count` more bits, zeros, below it.
pub(super) fn padded(value: &Term, count: u32) -> Term {
    if count == 0 { value.clone() } else { Term::concat(value, &Term::constant(0, count)) }
}

/// `value >> count`, made odd if that loses anything.
fn shift_to_odd(value: &Term, count: &Term) -> Term {
    let width = value.width();
    let count = Term::ite(&count.ult(u64::from(width)), count, &Term::constant(width.into(), count.width()))
        .extract(0, width.ilog2() + 1);
    let count = count.zero_extend(width);
    let lost = value & !(!Term::constant(0, width) << &count);
    value >> &count | lost.not_equals(0).zero_extend(width)
}

impl Number {
    pub fn new(negative: Term, exponent: Term, significand: Term, is_infinite: Term) -> Self {
        Self { negative, exponent, significand, is_infinite, is_cancelled: Term::boolean(false) }
    }

    /// `value`, as wide as its exponent.
    fn as_exponent(&self, value: i32) -> Term {
        Term::constant(value as u64, self.exponent.width())
    }

    /// A NaN counts as an infinity.
    pub fn decode(format: Format, value: &Term) -> Self {
        let (fraction_bits, bias) = (format.fraction_bits(), format.limits().max_exponent);
        let field = value.extract(fraction_bits, format.bits() - 1 - fraction_bits);
        let is_normal = field.not_equals(0);
        let biased = Term::ite(&is_normal, &field.zero_extend(EXPONENT_BITS), &exponent(1));
        let significand = Term::concat(&is_normal, &value.extract(0, fraction_bits));
        Self::new(value.slt(0), biased - exponent(bias), significand, field.equals(u64::MAX))
    }

    pub fn of_magnitude(negative: Term, magnitude: Term) -> Self {
        Self::new(negative, exponent(magnitude.width() as i32 - 1), magnitude, Term::boolean(false))
    }

    pub fn is_zero(&self) -> Term {
        self.significand.equals(0) & !&self.is_infinite
    }

    pub fn negated_if(self, condition: bool) -> Self {
        Self { negative: &self.negative ^ u64::from(condition), ..self }
    }

    /// With the highest bit of the significand set, unless it is zero.
    pub fn normalized(mut self) -> Self {
        let (width, is_zero) = (self.significand.width(), self.significand.equals(0));
        let mut steps = Vec::new();
        for step in (0..=(width - 1).ilog2()).rev().map(|power| 1 << power) {
            let has_room = self.significand.extract(width - step, step).equals(0);
            let shifted = padded(&self.significand.extract(0, width - step), step);
            self.significand = Term::ite(&has_room, &shifted, &self.significand);
            steps.push(has_room);
        }
        let lowered = &self.exponent - join(steps.into_iter().rev()).zero_extend(self.exponent.width());
        // Below that of every other product.
        let of_zero = self.as_exponent(-1 << (self.exponent.width() - 3));
        Self { exponent: Term::ite(&is_zero, &of_zero, &lowered), ..self }
    }

    /// With bits added to the low end of the significand, or cut from it.
    pub fn with_bits(self, bits: u32) -> Self {
        let (old, width) = (&self.significand, self.significand.width());
        let significand = if width <= bits {
            padded(old, bits - width)
        } else {
            Term::concat(&old.extract(width - bits + 1, bits - 1), &old.extract(0, width - bits + 1).not_equals(0))
        };
        Self { significand, ..self }
    }

    /// Both have significands of one width, and the larger magnitude does not have the lower exponent.
    pub fn add(&self, other: &Self) -> Self {
        let is_level = self.exponent.equals(&other.exponent);
        let is_larger =
            Term::ite(&is_level, &self.significand.uge(&other.significand), &self.exponent.sgt(&other.exponent));
        let ordered = |a: &Term, b: &Term| (Term::ite(&is_larger, a, b), Term::ite(&is_larger, b, a));
        let ((high, low), (large, small)) =
            (ordered(&self.exponent, &other.exponent), ordered(&self.significand, &other.significand));
        let [large, small] = [large, small].map(|it| padded(&it, 3).zero_extend(it.width() + 4));
        let (aligned, is_difference) = (shift_to_odd(&small, &(&high - low)), &self.negative ^ &other.negative);
        let significand = large + Term::ite(&is_difference, &-&aligned, &aligned);
        let is_infinite = &self.is_infinite | &other.is_infinite;
        let gives_sign = Term::ite(&is_infinite, &self.is_infinite, &is_larger);
        let is_cancelled = is_difference & significand.equals(0) & !&is_infinite;
        let negative = Term::ite(&gives_sign, &self.negative, &other.negative);
        Self { negative, exponent: high + 1, significand, is_infinite, is_cancelled }
    }

    pub fn multiply(&self, other: &Self) -> Self {
        let width = self.significand.width() + other.significand.width();
        let product = self.significand.zero_extend(width) * other.significand.zero_extend(width);
        let is_infinite = &self.is_infinite | &other.is_infinite;
        Self::new(&self.negative ^ &other.negative, &self.exponent + &other.exponent + 1, product, is_infinite)
    }

    pub fn divide(&self, other: &Self) -> Self {
        let (a, b, bits) = (self.clone().normalized(), other.clone().normalized(), self.significand.width());
        let (dividend, divisor) = (padded(&a.significand, bits + 1), b.significand.zero_extend(2 * bits + 1));
        let quotient = dividend.udiv(&divisor).extract(0, bits + 2);
        let quotient = Term::concat(&quotient, &dividend.urem(&divisor).not_equals(0));
        let quotient = Term::ite(&b.is_infinite, &Term::constant(0, bits + 3), &quotient);
        Self::new(&a.negative ^ &b.negative, a.exponent - b.exponent, quotient, a.is_infinite | other.is_zero())
    }

    /// Whether every inexact number of this sign grows in magnitude.
    fn rounds_outward(&self, mode: Rounding) -> Term {
        match mode {
            Rounding::Down => self.negative.clone(),
            Rounding::Up => !&self.negative,
            _ => Term::boolean(false),
        }
    }

    /// Rounds off two bits. Gives the rest with a bit for the carry, and whether anything was lost.
    fn round_quarters(&self, quarters: &Term, mode: Rounding) -> (Term, Term) {
        let [sticky, half, odd] = [0, 1, 2].map(|bit| quarters.extract(bit, 1));
        let (is_inexact, width) = (&sticky | &half, quarters.width() - 1);
        let grows =
            if mode == Rounding::Nearest { half & (sticky | odd) } else { &is_inexact & self.rounds_outward(mode) };
        (quarters.extract(2, width - 1).zero_extend(width) + grows.zero_extend(width), is_inexact)
    }

    /// The magnitude as a whole number, and whether it is inexact. Both mean nothing from `2^bits` on.
    pub fn whole_part(&self, bits: u32, mode: Rounding) -> (Term, Term) {
        let bits = bits.max(self.significand.width());
        let count = self.as_exponent(bits as i32 - 1) - &self.exponent;
        self.round_quarters(&shift_to_odd(&self.clone().with_bits(bits + 2).significand, &count), mode)
    }

    /// The bits of a normalized number in the IEEE format that has these limits, and the exceptions for overflow,
    /// underflow and inexactness.
    pub fn round(self, limits: Limits, control: Control) -> (Term, Term) {
        let (mode, field_bits) = (control.rounding(), limits.max_exponent.ilog2() + 2);
        let (precision, lowest) = (limits.precision as u32, self.as_exponent(limits.min_exponent()));
        let (bits, infinity) = (field_bits + precision, padded(&Term::constant(u64::MAX, field_bits), precision - 1));
        let is_ordinary = self.significand.not_equals(0) & !&self.is_infinite;
        let this = self.with_bits(precision + 2);
        let is_below = this.exponent.slt(&lowest);
        let carries = this.round_quarters(&this.significand, mode).0.extract(precision, 1);
        let is_tiny = &is_ordinary & &is_below & !(carries & this.exponent.equals(&lowest - 1));

        let denormal = shift_to_odd(&this.significand, &(&lowest - &this.exponent));
        let (kept, is_inexact) = this.round_quarters(&Term::ite(&is_below, &denormal, &this.significand), mode);
        // The significand's leading one adds to the exponent field, and so does a carry out of it.
        let field = Term::ite(&is_below, &this.as_exponent(0), &(&this.exponent - &lowest));
        let rounded = padded(&resize(&field, bits + 1 - precision), precision - 1) + kept.zero_extend(bits);
        let is_too_large = this.exponent.sgt(limits.max_exponent as u64) | rounded.uge(infinity.zero_extend(bits));
        let overflows = &is_ordinary & is_too_large;

        let reaches_infinity = &this.is_infinite | this.rounds_outward(mode) | u64::from(mode == Rounding::Nearest);
        let (zero, largest) = (Term::constant(0, bits - 1), &infinity - 1);
        let is_flushed = &is_tiny & u64::from(control.flushes_to_zero());
        let finite = Term::ite(&(&is_ordinary & !&is_flushed), &rounded.extract(0, bits - 1), &zero);
        let huge = Term::ite(&reaches_infinity, &infinity, &largest);
        let magnitude = Term::ite(&(&overflows | &this.is_infinite), &huge, &finite);
        let negative = Term::ite(&this.is_cancelled, &Term::boolean(mode == Rounding::Down), &this.negative);

        let is_inexact = is_ordinary & is_inexact | &overflows | is_flushed;
        let underflows = is_tiny & (&is_inexact | u64::from(control.unmasked() & UNDERFLOW != 0));
        (Term::concat(&negative, &magnitude), join([overflows, underflows, is_inexact]))
    }
}
