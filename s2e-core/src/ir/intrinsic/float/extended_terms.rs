//! The common operations of the x87 unit, on terms. 32-bit programs do all their floating point with them.

use super::extended::*;
use super::number::{Number, padded};
use super::real::{Limits, Rounding};
use super::terms::{invalid_and_inexact, is_invalid_product, is_invalid_sum, to_integer};
use super::{Control, DENORMAL, DIVIDE_BY_ZERO, Format, INVALID, OVERFLOW};
use crate::expr::Term;
use crate::ir::intrinsic::join;

/// Enough for the product of any two numbers.
const EXPONENT_BITS: u32 = 19;
const STATUS_BITS: u32 = 16;

struct Operand {
    /// Its significand has 64 bits, and of two numbers the larger does not have the lower exponent.
    number: Number,
    is_nan: Term,
    is_denormal: Term,
    /// It has an exponent without the integer bit.
    is_unsupported: Term,
}

/// The 80 bits of a result, and the bits that it sets in the status word.
struct Outcome {
    value: Term,
    status: Term,
}

/// A status word with `bits` set where `condition` holds.
fn flags(condition: &Term, bits: u64) -> Term {
    let bit = |position| if bits >> position & 1 != 0 { condition.clone() } else { Term::boolean(false) };
    join((0..STATUS_BITS).map(bit))
}

fn indefinite() -> Term {
    join([Term::constant(INDEFINITE[0], 64), Term::constant(INDEFINITE[1], 16)])
}

fn widened(number: Number) -> Number {
    let number = Number { exponent: number.exponent.sign_extend(EXPONENT_BITS), ..number };
    number.normalized().with_bits(64)
}

/// The bits of a normalized number in the IEEE format that has these limits, and what rounding sets in the status word.
fn rounded(number: Number, limits: Limits, control: Control) -> Outcome {
    let toward_zero = Control(control.0 | (Rounding::TowardZero as u64) << 13);
    let ((value, raised), (truncated, _)) = (number.clone().round(limits, control), number.round(limits, toward_zero));
    let magnitude = |value: &Term| value.extract(0, value.width() - 1);
    let has_grown = magnitude(&value).not_equals(magnitude(&truncated));
    Outcome { value, status: padded(&raised, OVERFLOW.ilog2()).zero_extend(STATUS_BITS) | flags(&has_grown, C1) }
}

/// A normalized number in the format of the registers.
fn encoded(number: Number, precision: i32, control: Control) -> Outcome {
    let Outcome { value, status } = rounded(number, Limits { precision, ..LIMITS }, control);
    let fraction_bits = precision as u32 - 1;
    let (fraction, head) = (value.extract(0, fraction_bits), value.extract(fraction_bits, 16));
    let integer_bit = head.extract(0, 15).not_equals(0);
    Outcome { value: join([padded(&fraction, 63 - fraction_bits), integer_bit, head]), status }
}

impl Operand {
    fn extended(significand: &Term, head: &Term) -> Self {
        let field = head.extract(0, 15);
        let (is_lowest, is_highest) = (field.equals(0), field.equals(SPECIAL_EXPONENT));
        let is_unsupported = !&is_lowest & !significand.slt(0);
        let biased = Term::ite(&is_lowest, &Term::constant(1, 15), &field).zero_extend(EXPONENT_BITS);
        Self {
            is_nan: &is_highest & significand.ugt(INTEGER_BIT),
            is_denormal: is_lowest & significand.not_equals(0),
            number: Number::new(head.slt(0), biased - LIMITS.max_exponent as u64, significand.clone(), is_highest),
            is_unsupported,
        }
    }

    fn decode(encoding: Encoding, bits: &Term, head: &Term) -> Self {
        let never = Term::boolean(false);
        let (number, is_nan, is_denormal) = match encoding.format() {
            _ if encoding == Encoding::Extended => return Self::extended(bits, head),
            Some(format) => {
                let value = bits.extract(0, format.bits());
                (Number::decode(format, &value), format.is_nan_term(&value), format.is_denormal_term(&value))
            }
            None => {
                let value = bits.extract(0, encoding.integer_bits());
                let number = Number::of_magnitude(value.slt(0), Term::ite(&value.slt(0), &-&value, &value));
                (number, never.clone(), never.clone())
            }
        };
        Self { number: widened(number), is_nan, is_denormal, is_unsupported: never }
    }

    /// An integer that orders numbers, and is the same for both zeros.
    fn rank(&self) -> Term {
        let Number { negative, exponent, significand, is_infinite, .. } = &self.number;
        let finite = Term::concat(&(exponent + (1 << (EXPONENT_BITS - 1))), significand);
        let zero = Term::constant(0, finite.width());
        let magnitude = Term::ite(is_infinite, &!&zero, &Term::ite(&self.number.is_zero(), &zero, &finite));
        let magnitude = magnitude.zero_extend(magnitude.width() + 1);
        Term::ite(negative, &-&magnitude, &magnitude)
    }
}

impl Outcome {
    fn unless(self, condition: &Term, other: Self) -> Self {
        let value = Term::ite(condition, &other.value, &self.value);
        Self { value, status: Term::ite(condition, &other.status, &self.status) }
    }
}

/// Whether an operand is not a number, and the result in that case.
fn propagate([x, y]: [&Operand; 2]) -> (Term, Outcome) {
    // Of two NaNs the larger significand wins, and then the positive one.
    let weight = |it: &Operand| Term::concat(&it.number.significand, &!&it.number.negative);
    let takes_first = &x.is_nan & (!&y.is_nan | weight(x).uge(weight(y)));
    let quieted = |it: &Operand| {
        join([&it.number.significand | QUIET_BIT, Term::constant(SPECIAL_EXPONENT, 15), it.number.negative.clone()])
    };
    let signals = |it: &Operand| &it.is_nan & !it.number.significand.extract(QUIET_BIT.ilog2(), 1);
    let is_unsupported = &x.is_unsupported | &y.is_unsupported;
    let value = Term::ite(&is_unsupported, &indefinite(), &Term::ite(&takes_first, &quieted(x), &quieted(y)));
    let status = flags(&(signals(x) | signals(y) | &is_unsupported), INVALID);
    (is_unsupported | &x.is_nan | &y.is_nan, Outcome { value, status })
}

impl Extended {
    /// `None` for the rarer operations, and for a control word or a tag that depends on the input.
    pub(in crate::ir::intrinsic) fn lower(self, [a, b, rest]: &[Term; 3]) -> Option<Term> {
        let (a, b, rest) = (a.zero_extend(64), b.zero_extend(64), rest.zero_extend(64));
        let control_word = rest.extract(32, 17).as_constant().filter(|word| word >> 16 == 0)?;
        let x = Operand::extended(&a, &rest.extract(0, 16));
        let Outcome { value, status } = match self.op {
            ExtendedOp::Examine => Outcome { value: Term::constant(0, 80), status: examine(&x) },
            ExtendedOp::Store | ExtendedOp::StoreTruncated => self.lower_store(&x, Control::of_x87(control_word)),
            _ => self.lower_pair(&x, &Operand::decode(self.encoding, &b, &rest.extract(16, 16)), control_word)?,
        };
        Some(if self.is_head { Term::concat(&status, &value.extract(64, 16)) } else { value.extract(0, 64) })
    }

    fn lower_pair(self, first: &Operand, second: &Operand, control_word: u64) -> Option<Outcome> {
        use ExtendedOp::*;
        let (control, (is_unordered, nan)) = (Control::of_x87(control_word), propagate([first, second]));
        let (is_denormal, never) = (&first.is_denormal | &second.is_denormal, Term::boolean(false));
        let (x, y) = if matches!(self.op, SubReversed | DivReversed) { (second, first) } else { (first, second) };
        let (x, y) = (&x.number, &y.number.clone().negated_if(matches!(self.op, Sub | SubReversed)));
        let fitted = |number: Number| encoded(number.normalized(), precision_in(control_word), control);
        let (result, is_invalid, divides_by_zero) = match self.op {
            Compare | CompareQuietly => {
                let (x, y) = (first.rank(), second.rank());
                let ordered = flags(&x.slt(&y), C0) | flags(&x.equals(&y), C3) | flags(&is_denormal, DENORMAL);
                let unordered = nan.status | (C0 | C2 | C3 | if self.op == Compare { INVALID } else { 0 });
                let status = Term::ite(&is_unordered, &unordered, &ordered);
                return Some(Outcome { value: Term::constant(0, 80), status });
            }
            Add | Sub | SubReversed => (fitted(x.add(y)), is_invalid_sum(x, y), never),
            Mul => (fitted(x.multiply(y)), is_invalid_product(x, y), never),
            Div | DivReversed => {
                let is_invalid = x.is_zero() & y.is_zero() | &x.is_infinite & &y.is_infinite;
                (fitted(x.divide(y)), is_invalid, y.is_zero() & !&x.is_infinite)
            }
            RoundToWhole => (to_whole(x, control), never.clone(), never),
            Load => (loaded(y), never.clone(), never),
            _ => return None,
        };
        let raised = flags(&divides_by_zero, DIVIDE_BY_ZERO) | flags(&(is_denormal & !&divides_by_zero), DENORMAL);
        let invalid = Outcome { value: indefinite(), status: Term::constant(INVALID, STATUS_BITS) };
        Some(
            Outcome { status: result.status | raised, ..result }
                .unless(&is_invalid, invalid)
                .unless(&is_unordered, nan),
        )
    }

    fn lower_store(self, x: &Operand, control: Control) -> Outcome {
        let Outcome { value, status } = match self.encoding.format() {
            Some(format) => to_float(x, format, control),
            None => {
                let mode = if self.op == ExtendedOp::Store { control.rounding() } else { Rounding::TowardZero };
                let (number, bits) = (&x.number, self.encoding.integer_bits());
                // An exponent that is too large makes it invalid.
                let huge = Term::constant(64, EXPONENT_BITS);
                let exponent = Term::ite(&x.is_unsupported, &huge, &number.exponent);
                let (value, raised) = to_integer(&Number { exponent, ..number.clone() }, bits, mode);
                let has_grown = has_grown(number, mode) & !raised.extract(0, 1);
                Outcome { value, status: raised.zero_extend(STATUS_BITS) | flags(&has_grown, C1) }
            }
        };
        Outcome { value: value.zero_extend(80), status }
    }
}

/// A number from memory, which is normalized and always fits.
fn loaded(number: &Number) -> Outcome {
    let biased = (&number.exponent + LIMITS.max_exponent as u64).extract(0, 15);
    let finite = Term::ite(&number.is_zero(), &Term::constant(0, 15), &biased);
    let field = Term::ite(&number.is_infinite, &Term::constant(SPECIAL_EXPONENT, 15), &finite);
    let value = join([number.significand.clone(), field, number.negative.clone()]);
    Outcome { value, status: Term::constant(0, STATUS_BITS) }
}

fn to_float(x: &Operand, format: Format, control: Control) -> Outcome {
    let (is_nan, Outcome { value, status }) = propagate([x, x]);
    let payload = value.extract(63 - format.fraction_bits(), format.fraction_bits());
    let value = Term::concat(&value.extract(79, 1), &(payload.zero_extend(format.bits() - 1) | format.infinity()));
    // Only a denormal is not normalized, and it lies far below the range of these formats.
    rounded(x.number.clone(), format.limits(), control).unless(&is_nan, Outcome { value, status })
}

/// Whether rounding to a whole number raises the magnitude.
fn has_grown(number: &Number, mode: Rounding) -> Term {
    number.whole_part(64, mode).0.not_equals(number.whole_part(64, Rounding::TowardZero).0)
}

fn to_whole(number: &Number, control: Control) -> Outcome {
    let (magnitude, is_inexact) = number.whole_part(64, control.rounding());
    let whole = widened(Number::of_magnitude(number.negative.clone(), magnitude.extract(0, 64)));
    let raised = invalid_and_inexact(Term::boolean(false), is_inexact).zero_extend(STATUS_BITS);
    let status = raised | flags(&has_grown(number, control.rounding()), C1);
    Outcome { status, ..loaded(&whole) }.unless(&number.exponent.sgt(62), loaded(number))
}

fn examine(x: &Operand) -> Term {
    let classes = [
        (x.number.is_infinite.clone(), C2 | C0),
        (x.number.is_zero(), C3),
        (x.is_denormal.clone(), C3 | C2),
        (x.is_nan.clone(), C0),
        (x.is_unsupported.clone(), 0),
    ];
    let code = |bits| Term::constant(bits, STATUS_BITS);
    let class = classes.iter().fold(code(C2), |otherwise, (holds, bits)| Term::ite(holds, &code(*bits), &otherwise));
    class | flags(&x.number.negative, C1)
}
