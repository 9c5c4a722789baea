//! Rules for logic and shifts.

use super::slices::MAX_SPLIT;
use super::{is_composite, negated, operands, with_constant};
use crate::expr::BinaryOp::{self, *};
use crate::expr::node::Kind;
use crate::expr::{Term, mask};

/// Any operation on two single bits.
pub(super) fn on_conditions(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    match op {
        Add | Sub => Some(a ^ b),
        Mul => Some(a & b),
        Eq => Some(!(a ^ b)),
        Ult => Some(!a & b),
        Slt => Some(a & !b),
        Xor if let Some(a) = negated(a)
            && a.is_small() =>
        {
            Some(!(a ^ b))
        }
        Xor if let Some(b) = negated(b)
            && b.is_small() =>
        {
            Some(!(a ^ b))
        }
        Or => at_most(a, b).or_else(|| rewrite(op, a, b)),
        And => negated(a).zip(negated(b)).and_then(|(a, b)| Some(!at_most(a, b)?)).or_else(|| rewrite(op, a, b)),
        Xor => rewrite(op, a, b),
        _ => None,
    }
}

/// `x < y || x == y` as one comparison.
fn at_most(a: &Term, b: &Term) -> Option<Term> {
    [(a, b), (b, a)].into_iter().find_map(|(less, equal)| {
        let (Kind::Binary(op @ (Ult | Slt), x, y), equated) = (less.kind(), operands(equal, Eq)?) else { return None };
        (equated == (x, y) || equated == (y, x)).then(|| !Term::binary(*op, y, x))
    })
}

/// And, or and exclusive or.
pub(super) fn rewrite(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    let width = a.width();
    let zero = || Term::constant(0, width);
    if a == b {
        return Some(if op == Xor { zero() } else { a.clone() });
    } else if negated(a) == Some(b) || negated(b) == Some(a) {
        return Some(if op == And { zero() } else { !zero() });
    }
    for (a, b) in [(a, b), (b, a)] {
        if let Some((x, y)) = operands(a, op)
            && (x == b || y == b)
        {
            return Some(
                if op != Xor {
                    a
                } else if x == b {
                    y
                } else {
                    x
                }
                .clone(),
            );
        } else if width <= 64 && leaves_unchanged(op, a, b) {
            return Some(a.clone());
        }
    }
    match (a.kind(), b.kind()) {
        (_, Kind::Constant(value)) if let Some(term) = by_constant(op, a, *value) => Some(term),
        (Kind::SignExtend(x), Kind::SignExtend(y)) if x.width() == y.width() => {
            Some(Term::binary(op, x, y).sign_extend(width))
        }
        _ => piecewise(op, a, b),
    }
}

/// Whether known bits show that `a op b` is `a`.
fn leaves_unchanged(op: BinaryOp, a: &Term, b: &Term) -> bool {
    let (all, a, b) = (mask(a.width()), a.facts(), b.facts());
    match op {
        And => a.zeros | b.ones == all,
        Or => a.ones | b.zeros == all,
        _ => b.zeros == all,
    }
}

fn by_constant(op: BinaryOp, a: &Term, value: u64) -> Option<Term> {
    let width = a.width();
    if let Some((x, inner)) = with_constant(a, op) {
        return Some(Term::binary(op, x, &Term::constant(op.apply(width, inner, value), width)));
    }
    let (low, count) = (value.trailing_zeros(), value.count_ones());
    match op {
        Xor if value == mask(width) => Some(!a),
        And if value != 0 && value >> low == mask(count) => {
            Some(pad_low(&a.extract(low, count), low).zero_extend(width))
        }
        _ => None,
    }
}

fn pad_low(term: &Term, zeros: u32) -> Term {
    if zeros == 0 { term.clone() } else { Term::concat(term, &Term::constant(0, zeros)) }
}

/// Applies the operation to the high and the low pieces apart, where that cuts no piece or fills gaps.
fn piecewise(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    let width = a.width();
    let top_seam = |term: &Term| match term.kind() {
        Kind::Concat(_, low) | Kind::ZeroExtend(low) => Some(low.width()),
        _ => None,
    };
    let seam = top_seam(a).max(top_seam(b)).filter(|_| width <= MAX_SPLIT)?;
    let fills_gaps = op != And && width <= 64 && a.known_bits().0 | b.known_bits().0 == mask(width);
    (fills_gaps && is_composite(a) && is_composite(b) || has_seam(a, seam) && has_seam(b, seam)).then(|| {
        let part = |low, width| Term::binary(op, &a.extract(low, width), &b.extract(low, width));
        Term::concat(&part(seam, width - seam), &part(0, seam))
    })
}

/// Whether cutting the term below bit `at` leaves every piece whole, except for constants.
fn has_seam(mut term: &Term, at: u32) -> bool {
    loop {
        term = match term.kind() {
            Kind::Constant(_) => return true,
            Kind::Concat(_, low) | Kind::ZeroExtend(low) if at < low.width() => low,
            Kind::Concat(high, low) => return at == low.width() || high.as_constant().is_some(),
            kind => return matches!(kind, Kind::ZeroExtend(_)),
        };
    }
}

pub(super) fn shift(op: BinaryOp, a: &Term, count: &Term) -> Option<Term> {
    let width = a.width();
    let count = match count.kind() {
        Kind::ZeroExtend(inner) => inner.as_constant()?,
        _ => count.as_constant()?,
    };
    let within = if op == RotateLeft { count % u64::from(width) } else { count.min(width.into()) } as u32;
    let upper = |low: u32| a.extract(low, width - low);
    Some(match op {
        _ if within == 0 => a.clone(),
        Shl | LShr if within == width => Term::constant(0, width),
        Shl if with_constant(a, Mul).is_some() => a * (1 << within),
        Shl => pad_low(&a.extract(0, width - within), within),
        LShr => upper(within).zero_extend(width),
        AShr => upper(within.min(width - 1)).sign_extend(width),
        _ if is_composite(a) || width > 64 => Term::concat(&a.extract(0, width - within), &upper(width - within)),
        _ if let Some((x, inner)) = with_constant(a, op) => {
            Term::binary(op, x, &Term::constant((inner + u64::from(within)) % u64::from(width), width))
        }
        _ if count != u64::from(within) => Term::binary(op, a, &Term::constant(within.into(), width)),
        _ => return None,
    })
}
