//! Rules for sums, products and quotients.

use super::{is_composite, is_natural, narrowed, operands, signed_width, unsigned_width, with_constant};
use crate::expr::BinaryOp::{self, *};
use crate::expr::node::Kind;
use crate::expr::{Term, UnaryOp, mask};

pub(super) fn rewrite(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    match op {
        UDiv | URem | SDiv | SRem => divide(op, a, b),
        _ if a.width() > 64 => None,
        Add => add(a, b),
        Sub => subtract(a, b),
        Mul => multiply(a, b.as_constant()?),
        SMulHigh if is_natural(a) && is_natural(b) => Some(Term::binary(UMulHigh, a, b)),
        _ => None,
    }
}

/// The term as something plus a constant.
pub(super) fn offset(term: &Term) -> (&Term, u64) {
    with_constant(term, Add).unwrap_or((term, 0))
}

fn add(a: &Term, b: &Term) -> Option<Term> {
    let ((x, c), (y, d)) = (offset(a), offset(b));
    if let Some(d) = b.as_constant() {
        return if d == 0 { Some(a.clone()) } else { (c != 0).then(|| x + c.wrapping_add(d)) };
    } else if c != 0 || d != 0 {
        return Some(x + y + c.wrapping_add(d));
    } else if is_composite(a) && is_composite(b) && a.known_bits().0 | b.known_bits().0 == mask(a.width()) {
        return Some(a | b);
    }
    [(a, b), (b, a)].into_iter().find_map(|(a, b)| match a.kind() {
        Kind::Binary(Sub, x, y) if y == b => Some(x.clone()),
        Kind::Unary(UnaryOp::Neg, x) if x.is_small() || x == b => Some(b - x),
        _ => multiple_of(a, b).map(|factor| b * factor.wrapping_add(1)),
    })
}

fn subtract(a: &Term, b: &Term) -> Option<Term> {
    if let Some((quotient, divisor)) = with_constant(b, Mul)
        && is_quotient(quotient)
        && a.udiv(divisor) == *quotient
    {
        return Some(a.urem(divisor));
    }
    let ((x, c), (y, d)) = (offset(a), offset(b));
    if let Some(d) = b.as_constant() {
        return Some(a + d.wrapping_neg());
    } else if let Some(c) = a.as_constant() {
        return Some(-y + c.wrapping_sub(d));
    } else if c != 0 || d != 0 {
        return Some(x - y + c.wrapping_sub(d));
    } else if let Some(factor) = multiple_of(a, b) {
        return Some(b * factor.wrapping_sub(1));
    }
    let summands = |term| operands(term, Add).into_iter().flat_map(|(x, y)| [(x, y), (y, x)]);
    if let Some((_, rest)) = summands(a).find(|&(x, _)| x == b) {
        return Some(rest.clone());
    } else if let Some((_, rest)) = summands(b).find(|&(x, _)| x == a) {
        return Some(-rest);
    }
    let (x, y) = summands(a).find_map(|(shared, x)| Some((x, summands(b).find(|&(other, _)| other == shared)?.1)))?;
    (x.is_small() || y.is_small()).then(|| x - y)
}

/// The constant by which `base` is multiplied to give `term`. Compilers spell `x * 5` as `(x << 2) + x`.
fn multiple_of(term: &Term, base: &Term) -> Option<u64> {
    if term == base {
        return Some(1);
    } else if let Some((x, factor)) = with_constant(term, Mul) {
        return (x == base).then_some(factor);
    }
    let shift = term.known_bits().0.trailing_ones().checked_sub(base.known_bits().0.trailing_ones())?;
    let plausible = shift > 0 && is_composite(term) && term.only_byte() == base.only_byte();
    (plausible && base << u64::from(shift) == *term).then(|| 1 << shift)
}

fn multiply(a: &Term, factor: u64) -> Option<Term> {
    Some(match factor {
        0 => Term::constant(0, a.width()),
        _ if let Some((x, inner)) = with_constant(a, Mul) => x * inner.wrapping_mul(factor),
        _ if factor.is_power_of_two() => a << u64::from(factor.ilog2()),
        _ if factor == mask(a.width()) => -a,
        _ => return None,
    })
}

fn is_quotient(term: &Term) -> bool {
    match term.kind() {
        Kind::ZeroExtend(inner) => is_quotient(inner),
        _ => with_constant(term, UDiv).is_some(),
    }
}

/// `product >> shift` as a quotient, where the product is by a reciprocal: that is how compilers divide by a constant.
/// The remainder that usually follows then has a known range, and indexes a table of digits without a query.
pub(super) fn quotient(product: &Term, shift: u32) -> Option<Term> {
    let Kind::Binary(op @ (Mul | UMulHigh), x, factor) = product.kind() else { return None };
    let (factor, most) = (u128::from(factor.as_constant()?), u128::from(x.range().1));
    if *op == Mul && (most * factor) >> x.width() != 0 {
        return None;
    }
    by_reciprocal(x, factor, shift + if *op == Mul { 0 } else { x.width() })
}

/// The same where the reciprocal has one bit more than a word, as that of 7 does. With `high` for the upper half of
/// the product by its other bits, the sum is `((x - high) >> 1) + high`.
pub(super) fn long_quotient(sum: &Term, shift: u32) -> Option<Term> {
    let (width, (a, b)) = (sum.width(), operands(sum, Add).filter(|_| matches!(sum.width(), 32 | 64))?);
    [(a, b), (b, a)].into_iter().find_map(|(half, high)| {
        let is_half = |x: &Term| is_composite(half) && *half == (x - high) >> 1;
        // For a small `x`, the upper half may be a quotient itself. The sum is then `x * (d + 1) / d / 2`.
        if let Some((x, d)) = with_constant(high, UDiv).filter(|&(_, d)| (1..mask(32)).contains(&d)) {
            let scaled = d.checked_mul(2 << shift.min(62)).filter(|&it| it % (d + 1) == 0 && it <= mask(width))?;
            return is_half(x).then(|| x.udiv(scaled / (d + 1)));
        }
        let (x, factor) = upper_product(high).filter(|(x, _)| x.range().1 <= mask(width))?;
        let x = x.extract(0, width);
        is_half(&x).then(|| by_reciprocal(&x, (1 << width) + u128::from(factor), width + 1 + shift))?
    })
}

/// The term and the constant of whose product this word is the upper half.
fn upper_product(high: &Term) -> Option<(&Term, u64)> {
    match high.kind() {
        Kind::Extract(32, product) if high.width() == 32 && product.width() == 64 => {
            with_constant(product, Mul).filter(|&(_, factor)| factor <= mask(32))
        }
        _ => with_constant(high, UMulHigh),
    }
}

/// `x * factor >> shift` without overflow, if that is a quotient for every value of `x`.
fn by_reciprocal(x: &Term, factor: u128, shift: u32) -> Option<Term> {
    let (scale, most) = (1u128.checked_shl(shift)?, u128::from(x.range().1));
    let divisor = scale.checked_div(factor)? + 1;
    // The reciprocal is too large by this much, which must never add up to a whole step.
    let excess = divisor * factor - scale;
    (excess.checked_mul(most)? < scale && (3..=most).contains(&divisor)).then(|| x.udiv(divisor as u64))
}

fn divide(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    let width = a.width();
    let power = b.as_constant().filter(|divisor| divisor.is_power_of_two());
    Some(match op {
        UDiv if let Some(power) = power => a >> u64::from(power.ilog2()),
        URem if let Some(power) = power => a & (power - 1),
        SDiv if is_natural(a) && is_natural(b) => a.udiv(b),
        SRem if is_natural(a) && is_natural(b) => a.urem(b),
        // The spare bit holds the one quotient that overflows.
        SDiv | SRem => {
            let (a, b) = narrowed(a, b, signed_width, u32::from(op == SDiv))?;
            Term::binary(op, &a, &b).sign_extend(width)
        }
        _ => {
            let (a, b) = narrowed(a, b, unsigned_width, 0)?;
            let result = Term::binary(op, &a, &b).zero_extend(width);
            if op == URem { result } else { Term::ite(&b.equals(0), &!Term::constant(0, width), &result) }
        }
    })
}
