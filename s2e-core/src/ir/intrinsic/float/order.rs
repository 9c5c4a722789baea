//! The operations that only order two floats. They need no rounding, and so are simple as terms too.

use super::{Computed, Control, DENORMAL, FloatOp, Format, INVALID};
use crate::expr::{Term, mask};
use crate::ir::intrinsic::join;

/// As in the immediate of `cmpps`: 0 is equal, 1 less, 2 less or equal, 3 unordered, and 4 to 7 are their opposites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Predicate(pub u8);

impl Predicate {
    /// Whether it holds for values that are less, equal, greater and unordered.
    fn truth_table(self) -> [bool; 4] {
        let relation = self.0 % 4;
        [matches!(relation, 1 | 2), matches!(relation, 0 | 2), false, relation == 3].map(|holds| holds != (self.0 >= 4))
    }
}

/// Whether even a quiet NaN is an invalid operand.
fn rejects_every_nan(op: FloatOp) -> bool {
    match op {
        FloatOp::Compare(predicate) => matches!(predicate.0 % 4, 1 | 2),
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
pub(super) fn lower(op: FloatOp, format: Format, a: &Term, b: &Term, control: Control) -> (Term, Term) {
    let magnitude = |value: &Term| value & mask(format.bits() - 1);
    let is_denormal = |value: &Term| (magnitude(value) - 1).ult(format.smallest_normal() - 1);
    let is_nan = |value: &Term| magnitude(value).ugt(format.infinity());
    let is_signalling = |value: &Term| is_nan(value) & magnitude(value).ult(format.quiet_nan());
    // Numbers are ordered as these integers are, and both zeros have the same.
    let rank = |value: &Term| Term::ite(&value.slt(0), &-magnitude(value), &magnitude(value));

    let flush = |value: &Term| Term::ite(&is_denormal(value), &(value & format.sign()), value);
    let [a, b] = &[a, b].map(|value| if control.denormals_are_zero() { flush(value) } else { value.clone() });
    let unordered = is_nan(a) | is_nan(b);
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
    let invalid = if rejects_every_nan(op) { unordered.clone() } else { is_signalling(a) | is_signalling(b) };
    let denormal = !unordered & (is_denormal(a) | is_denormal(b)) & u64::from(!control.denormals_are_zero());
    (value, join([invalid, denormal]))
}
