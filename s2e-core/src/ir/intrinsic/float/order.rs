//! The operations that only order two floats. They need no rounding, and so are simple as terms too.

use super::{Computed, DENORMAL, FloatOp, Format, INVALID};
use crate::expr::{Term, mask};
use crate::ir::intrinsic::join;

/// As in the immediate of `cmpps`: 0 is equal, 1 less, 2 less or equal, 3 unordered, and 4 to 7 are their opposites.
/// Adding 8 turns the answer for unordered values, and adding 16 turns whether a quiet NaN is invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Predicate(pub u8);

impl Predicate {
    /// Whether it holds for values that are less, equal, greater and unordered.
    fn truth_table(self) -> [bool; 4] {
        let (relation, is_opposite, is_turned) = (self.0 % 4, self.0 & 4 != 0, self.0 & 8 != 0);
        [matches!(relation, 1 | 2), matches!(relation, 0 | 2), false, (relation == 3) != is_turned]
            .map(|holds| holds != is_opposite)
    }
}

/// Whether even a quiet NaN is an invalid operand.
fn rejects_every_nan(op: FloatOp) -> bool {
    match op {
        FloatOp::Compare(predicate) => matches!(predicate.0 % 4, 1 | 2) != (predicate.0 >= 16),
        FloatOp::Order { quiet } => !quiet,
        _ => true,
    }
}

#[inline]
pub(super) fn apply(op: FloatOp, format: Format, a: u64, b: u64) -> Computed {
    let (x, y) = (format.to_host(a), format.to_host(b));
    let relation = x.partial_cmp(&y).map_or(3, |ordering| (ordering as i8 + 1) as usize);
    let value = match op {
        FloatOp::Min if x < y => a,
        FloatOp::Max if x > y => a,
        FloatOp::Min | FloatOp::Max => b,
        FloatOp::Compare(predicate) => u64::from(predicate.truth_table()[relation]) * mask(format.bits()),
        _ => [0b001, 0b010, 0b000, 0b111][relation],
    };
    let raised = if x.is_nan() || y.is_nan() {
        INVALID * u64::from(rejects_every_nan(op) || format.is_signalling(a) || format.is_signalling(b))
    } else {
        DENORMAL * u64::from(format.is_denormal(a) || format.is_denormal(b))
    };
    (value, raised)
}

/// The result, and the two lowest exceptions.
pub(super) fn lower(op: FloatOp, format: Format, a: &Term, b: &Term) -> (Term, Term) {
    let magnitude = |value: &Term| format.magnitude_term(value);
    let either = |class: fn(Format, &Term) -> Term| class(format, a) | class(format, b);
    // Numbers are ordered as these integers are, and both zeros have the same.
    let rank = |value: &Term| Term::ite(&value.slt(0), &-magnitude(value), &magnitude(value));

    let unordered = either(Format::is_nan_term);
    let (x, y) = (rank(a), rank(b));
    let [less, equal, greater] = [x.slt(&y), x.equals(&y), x.sgt(&y)];
    let value = match op {
        FloatOp::Min => Term::ite(&(less & !&unordered), a, b),
        FloatOp::Max => Term::ite(&(greater & !&unordered), a, b),
        FloatOp::Compare(predicate) => {
            let table = predicate.truth_table();
            let if_ordered = Term::any([less, equal, greater].iter().zip(table).filter(|row| row.1).map(|row| row.0));
            Term::ite(&unordered, &Term::boolean(table[3]), &if_ordered).sign_extend(format.bits())
        }
        _ => join([less | &unordered, equal | &unordered, unordered.clone()]),
    };
    let invalid = if rejects_every_nan(op) { unordered.clone() } else { either(Format::is_signalling_term) };
    let denormal = !unordered & either(Format::is_denormal_term);
    (value, join([invalid, denormal]))
}
