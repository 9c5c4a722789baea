//! Division of a dividend that is twice as wide as the divisor.

use crate::expr::{BinaryOp, Term, mask, signed};

/// What is wanted of a division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DivisionPart {
    /// One bit: the divisor is zero, or the quotient does not fit. The other parts then mean nothing.
    Fails,
    Quotient,
    Remainder,
}

/// One part of a division.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Division {
    pub part: DivisionPart,
    pub signed: bool,
    /// The width of the divisor, and of each half of the dividend.
    pub bits: u8,
}

impl Division {
    pub(super) fn apply(self, high: u64, low: u64, divisor: u64) -> u64 {
        let bits = u32::from(self.bits);
        let quotient = if self.signed {
            let dividend = i128::from(signed(high, bits)) << bits | i128::from(low);
            let divisor = i128::from(signed(divisor, bits));
            let quotient = dividend.checked_div(divisor).filter(|&whole| whole == signed(whole as u64, bits).into());
            quotient.map(|quotient| quotient as u64)
        } else {
            (high < divisor).then(|| ((u128::from(high) << bits | u128::from(low)) / u128::from(divisor)) as u64)
        };
        match (self.part, quotient) {
            (DivisionPart::Quotient, Some(quotient)) => quotient & mask(bits),
            (DivisionPart::Remainder, Some(quotient)) => low.wrapping_sub(quotient.wrapping_mul(divisor)) & mask(bits),
            (DivisionPart::Fails, None) => 1,
            _ => 0,
        }
    }

    pub(super) fn lower(self, high: &Term, low: &Term, divisor: &Term) -> Term {
        let bits = u32::from(self.bits);
        let op = match (self.part, self.signed) {
            (DivisionPart::Fails, false) => return high.uge(divisor),
            (DivisionPart::Fails, true) if self.is_narrow(high, low) => {
                return divisor.equals(0) | low.equals(1 << (bits - 1)) & divisor.equals(u64::MAX);
            }
            (DivisionPart::Fails, true) => return signed_overflow(high, low, divisor),
            (DivisionPart::Quotient, false) => BinaryOp::UDiv,
            (DivisionPart::Quotient, true) => BinaryOp::SDiv,
            (DivisionPart::Remainder, false) => BinaryOp::URem,
            (DivisionPart::Remainder, true) => BinaryOp::SRem,
        };
        if self.is_narrow(high, low) {
            return Term::binary(op, low, divisor);
        }
        let divisor = if self.signed { divisor.sign_extend(2 * bits) } else { divisor.zero_extend(2 * bits) };
        Term::binary(op, &Term::concat(high, low), &divisor).extract(0, bits)
    }

    /// Whether the high half only extends the low one. A division of half the width is far easier to solve.
    fn is_narrow(self, high: &Term, low: &Term) -> bool {
        if self.signed { *high == low.ashr(u64::from(self.bits - 1)) } else { high.as_constant() == Some(0) }
    }
}

/// Whether the quotient is out of range, found without dividing.
fn signed_overflow(high: &Term, low: &Term, divisor: &Term) -> Term {
    let bits = divisor.width();
    let magnitude = |value: &Term, sign: &Term| Term::ite(&sign.slt(0), &-value, value);
    let dividend = magnitude(&Term::concat(high, low), high);
    let step = magnitude(divisor, divisor).zero_extend(2 * bits);
    let limit = &step << u64::from(bits - 1);
    // A negative quotient may be one larger in magnitude.
    dividend.uge(Term::ite(&(high ^ divisor).slt(0), &(&limit + &step), &limit))
}
