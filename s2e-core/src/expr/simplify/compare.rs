//! Rules for comparisons.

use super::arithmetic::offset;
use super::{is_composite, is_natural, narrowed, signed_width, unsigned_width};
use crate::expr::BinaryOp::{self, *};
use crate::expr::facts::Facts;
use crate::expr::node::Kind;
use crate::expr::op::odd_inverse;
use crate::expr::{Term, UnaryOp, mask};

pub(super) fn rewrite(op: BinaryOp, a: &Term, b: &Term) -> Option<Term> {
    let width = a.width();
    if a == b {
        return Some(Term::boolean(op == Eq));
    } else if width <= 64
        && let Some(decided) = Facts::binary(op, width, a.facts(), b.facts()).value()
    {
        return Some(Term::boolean(decided == 1));
    } else if op == Slt && is_natural(a) && is_natural(b) {
        return Some(a.ult(b));
    }
    // Sign extension keeps both orders, and zero extension the unsigned one.
    let narrow = (op != Slt).then(|| narrowed(a, b, unsigned_width, 0)).flatten();
    if let Some((a, b)) = narrow.or_else(|| narrowed(a, b, signed_width, 0)) {
        return Some(Term::binary(op, &a, &b));
    }
    match (op, a.as_constant(), b.as_constant()) {
        (Eq, _, Some(value)) => equals_constant(a, value),
        (Eq, ..) => equals(a, b),
        (Ult, Some(0), _) => Some(b.not_equals(0)),
        (Ult, _, Some(1)) => Some(a.equals(0)),
        _ => None,
    }
}

fn equals(a: &Term, b: &Term) -> Option<Term> {
    let ((x, c), (y, d)) = (offset(a), offset(b));
    if x == y {
        return Some(Term::boolean(c == d));
    } else if c == d && c != 0 {
        return Some(x.equals(y));
    }
    match (a.kind(), b.kind()) {
        // Vectors are compared a word at a time, which the word-sized stages of the solver can follow.
        (Kind::Concat(_, low), Kind::Concat(..) | Kind::ZeroExtend(_))
            if (65..=super::slices::MAX_SPLIT).contains(&a.width()) =>
        {
            let (seam, rest) = (low.width(), a.width() - low.width());
            Some(a.extract(seam, rest).equals(b.extract(seam, rest)) & low.equals(b.extract(0, seam)))
        }
        _ => None,
    }
}

fn equals_constant(term: &Term, value: u64) -> Option<Term> {
    let width = term.width();
    let small = term.is_small();
    Some(match term.kind() {
        Kind::Binary(Add, x, c) if let Some(c) = c.as_constant() => x.equals(value.wrapping_sub(c)),
        Kind::Binary(Xor, x, c) if small && let Some(c) = c.as_constant() => x.equals(value ^ c),
        Kind::Binary(Mul, x, c)
            if small
                && let Some(c) = c.as_constant()
                && c % 2 == 1 =>
        {
            x.equals(value.wrapping_mul(odd_inverse(c)))
        }
        Kind::Binary(Sub | Xor, x, y) if value == 0 && (small || y.as_constant().is_none()) => x.equals(y),
        Kind::Binary(Or, x, y) if value == 0 && small => x.equals(0) & y.equals(0),
        Kind::Unary(op @ (UnaryOp::Not | UnaryOp::Neg), x) if small => x.equals(op.apply(width, value)),
        Kind::Unary(UnaryOp::TrailingZeros, x)
            if value < width.into() && value > 0 && (small || is_composite(offset(x).0)) =>
        {
            x.extract(0, value as u32 + 1).equals(1 << value)
        }
        Kind::Unary(UnaryOp::TrailingZeros, x) if value == 0 => x.extract(0, 1),
        Kind::SignExtend(x) if signed_width(&Term::constant(value, width)) > x.width() => Term::boolean(false),
        // A word of input stays whole, so that its comparisons add up to a range. A mask of conditions comes apart.
        Kind::Concat(high, low) if high.width() < 8 || is_plain(high) || is_plain(low) => {
            high.equals(value >> low.width()) & low.equals(value & mask(low.width()))
        }
        Kind::Ite(arms) if small && value == 0 && is_minimum(arms) => arms[1].equals(0) | arms[2].equals(0),
        _ => return None,
    })
}

/// Whether the term is a constant or a spread-out condition.
fn is_plain(term: &Term) -> bool {
    term.as_constant().is_some()
        || matches!(term.kind(), Kind::SignExtend(bit) | Kind::ZeroExtend(bit) if bit.width() == 1)
}

fn is_minimum([condition, a, b]: &[Term; 3]) -> bool {
    *condition == a.ult(b) || *condition == a.ule(b)
}
