//! The operations that round their result, on terms: what they do with NaNs, and which exceptions they raise.

use super::number::Number;
use super::real::Rounding;
use super::{Control, FloatOp, Format, Fused, fused};
use crate::expr::{Term, mask};
use crate::ir::intrinsic::join;

/// The classes of values, as conditions.
impl Format {
    pub(super) fn magnitude_term(self, value: &Term) -> Term {
        value & mask(self.bits() - 1)
    }

    pub(super) fn is_nan_term(self, value: &Term) -> Term {
        self.magnitude_term(value).ugt(self.infinity())
    }

    pub(super) fn is_signalling_term(self, value: &Term) -> Term {
        self.is_nan_term(value) & !value.extract(self.fraction_bits() - 1, 1)
    }

    pub(super) fn is_denormal_term(self, value: &Term) -> Term {
        (self.magnitude_term(value) - 1).ult(self.smallest_normal() - 1)
    }

    pub(super) fn flush_term(self, value: &Term) -> Term {
        Term::ite(&self.is_denormal_term(value), &(value & self.sign()), value)
    }

    fn quieted_term(self, nan: &Term, to: Self) -> Term {
        let payload = nan.zero_extend(64) << u64::from(64 - self.fraction_bits()) >> u64::from(64 - to.fraction_bits());
        Term::concat(&nan.slt(0), &(payload | to.quiet_nan()).extract(0, to.bits() - 1))
    }
}

/// A result before rounding.
pub(super) struct Unrounded {
    pub number: Number,
    pub is_nan: Term,
    pub nan: Term,
    /// The three lowest exceptions.
    pub raised: Term,
}

pub(super) fn is_invalid_sum(x: &Number, y: &Number) -> Term {
    &x.is_infinite & &y.is_infinite & (&x.negative ^ &y.negative)
}

pub(super) fn is_invalid_product(x: &Number, y: &Number) -> Term {
    &x.is_infinite & y.is_zero() | x.is_zero() & &y.is_infinite
}

impl Unrounded {
    /// `number`, unless an operand is a NaN or the operation is invalid.
    fn new(
        number: Number,
        operands: &[Term],
        [from, to]: [Format; 2],
        is_invalid: Term,
        divides_by_zero: Term,
    ) -> Self {
        let any = |class: fn(Format, &Term) -> Term| Term::any(operands.iter().map(|value| class(from, value)));
        let nan = operands.iter().rev().fold(Term::constant(to.indefinite(), to.bits()), |later, value| {
            Term::ite(&from.is_nan_term(value), &from.quieted_term(value, to), &later)
        });
        let has_nan = any(Format::is_nan_term);
        let is_nan = &has_nan | &is_invalid;
        let invalid = Term::ite(&has_nan, &any(Format::is_signalling_term), &is_invalid);
        let denormal = any(Format::is_denormal_term) & !&is_nan & !&divides_by_zero & u64::from(from != Format::Half);
        Self { number, raised: join([invalid, denormal, divides_by_zero & !&is_nan]), is_nan, nan }
    }

    pub fn fused(fused: Fused, operands: &[Term; 3]) -> Self {
        let [a, b, c] = operands.each_ref().map(|value| Number::decode(fused.format, value));
        let [of_product, of_addend] = fused.negates_product_and_addend();
        let product = a.multiply(&b).normalized().negated_if(of_product);
        let addend = c.normalized().with_bits(product.significand.width()).negated_if(of_addend);
        let is_invalid = is_invalid_product(&a, &b) | is_invalid_sum(&product, &addend);
        Self::new(product.add(&addend), operands, [fused.format; 2], is_invalid, Term::boolean(false))
    }

    /// The number must be normalized.
    fn round(self, format: Format, control: Control) -> (Term, Term) {
        let (value, raised) = self.number.round(format.limits(), control);
        let raised = Term::ite(&self.is_nan, &Term::constant(0, raised.width()), &raised);
        (Term::ite(&self.is_nan, &self.nan, &value), Term::concat(&raised, &self.raised))
    }
}

/// The result and the exceptions. `None` for a square root.
pub(super) fn lower(op: FloatOp, format: Format, a: &Term, b: &Term, control: Control) -> Option<(Term, Term)> {
    let never = Term::boolean(false);
    match op {
        FloatOp::Sqrt => return None,
        FloatOp::Finish => return Some(fused::terms::unpack(a, b, format.bits()).round(format, control)),
        FloatOp::RoundToInteger(bits) => {
            return Some(to_integer(&Number::decode(format, a), bits.into(), control.rounding()));
        }
        FloatOp::TruncateToInteger(bits) => {
            return Some(to_integer(&Number::decode(format, a), bits.into(), Rounding::TowardZero));
        }
        FloatOp::RoundToWhole | FloatOp::RoundToWholeQuietly => return Some(to_whole(op, format, a, control)),
        FloatOp::FromInteger(_) => {
            let number = Number::of_magnitude(a.slt(0), Term::ite(&a.slt(0), &-a, a));
            let (value, raised) = number.normalized().round(format.limits(), control);
            return Some((value, Term::concat(&raised, &Term::constant(0, 3))));
        }
        _ => {}
    }
    let (x, y) = (Number::decode(format, a), Number::decode(format, b).negated_if(op == FloatOp::Sub));
    let (number, is_invalid, divides_by_zero) = match op {
        FloatOp::Add | FloatOp::Sub => (x.add(&y), is_invalid_sum(&x, &y), never),
        FloatOp::Mul => (x.multiply(&y), is_invalid_product(&x, &y), never),
        FloatOp::Div => {
            let is_invalid = x.is_zero() & y.is_zero() | &x.is_infinite & &y.is_infinite;
            (x.divide(&y), is_invalid, y.is_zero() & !&x.is_infinite)
        }
        _ => (x, never.clone(), never),
    };
    let (operands, to) = ([a.clone(), b.clone()], op.result_format(format));
    Some(Unrounded::new(number.normalized(), &operands, [format, to], is_invalid, divides_by_zero).round(to, control))
}

pub(super) fn invalid_and_inexact(is_invalid: Term, is_inexact: Term) -> Term {
    join([is_invalid, Term::constant(0, 4), is_inexact])
}

pub(super) fn to_integer(number: &Number, bits: u32, mode: Rounding) -> (Term, Term) {
    let smallest = 1 << (bits - 1);
    let (magnitude, is_inexact) = number.whole_part(bits, mode);
    let is_in_range = magnitude.ult(smallest) | magnitude.equals(smallest) & &number.negative;
    let (fits, low) = (number.exponent.slt(u64::from(bits)) & is_in_range, magnitude.extract(0, bits));
    let integer = Term::ite(&fits, &Term::ite(&number.negative, &-&low, &low), &Term::constant(smallest, bits));
    (integer, invalid_and_inexact(!&fits, fits & is_inexact))
}

fn to_whole(op: FloatOp, format: Format, value: &Term, control: Control) -> (Term, Term) {
    let number = Number::decode(format, value);
    let has_fraction = number.exponent.slt(u64::from(format.fraction_bits()));
    let (magnitude, is_inexact) = number.whole_part(format.fraction_bits(), control.rounding());
    let (whole, _) = Number::of_magnitude(number.negative, magnitude).normalized().round(format.limits(), control);
    let kept = Term::ite(&format.is_nan_term(value), &(value | format.quiet_nan()), value);
    let is_inexact = is_inexact & &has_fraction & u64::from(op == FloatOp::RoundToWhole);
    (Term::ite(&has_fraction, &whole, &kept), invalid_and_inexact(format.is_signalling_term(value), is_inexact))
}
