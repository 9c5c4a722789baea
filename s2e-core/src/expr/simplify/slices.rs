//! Rules for taking terms apart and putting them together.

use super::{arithmetic, choice, folded, is_composite, is_natural};
use crate::expr::intern::intern;
use crate::expr::node::Kind;
use crate::expr::{BinaryOp, Term, UnaryOp, mask};

/// Rules that recurse on the pieces of a concatenation stop at this width.
pub(super) const MAX_SPLIT: u32 = 256;

pub(in crate::expr) fn extract(mut term: &Term, mut low: u32, width: u32) -> Term {
    loop {
        if width == term.width() {
            return term.clone();
        }
        (term, low) = match term.kind() {
            Kind::Extract(offset, inner) => (inner, low + offset),
            Kind::Concat(high, rest) if low >= rest.width() => (high, low - rest.width()),
            Kind::Concat(_, inner) | Kind::ZeroExtend(inner) | Kind::SignExtend(inner)
                if low + width <= inner.width() =>
            {
                (inner, low)
            }
            Kind::Binary(BinaryOp::RotateLeft, inner, count)
                if let Some(count) = count.as_constant()
                    && let start = (low + term.width() - count as u32 % term.width()) % term.width()
                    && start + width <= term.width() =>
            {
                (inner, start)
            }
            _ => {
                return rewrite_extract(term, low, width)
                    .unwrap_or_else(|| folded(intern(Kind::Extract(low, term.clone()), width)));
            }
        };
    }
}

fn rewrite_extract(term: &Term, low: u32, width: u32) -> Option<Term> {
    use BinaryOp::*;
    let part = |term: &Term| term.extract(low, width);
    let upper = |term: &Term, low: u32| term.extract(low, term.width() - low);
    let one_bit = width == 1 && term.is_small();
    Some(match term.kind() {
        Kind::Constant(value) => Term::constant(value >> low, width),
        Kind::Concat(high, rest) if width <= MAX_SPLIT => {
            Term::concat(&high.extract(0, low + width - rest.width()), &upper(rest, low))
        }
        Kind::ZeroExtend(inner) if low >= inner.width() => Term::constant(0, width),
        Kind::ZeroExtend(inner) => upper(inner, low).zero_extend(width),
        Kind::SignExtend(inner) => upper(inner, low.min(inner.width() - 1)).sign_extend(width),
        Kind::Unary(UnaryOp::Not, a) if one_bit || is_composite(a) && a.is_small() => !part(a),
        Kind::Binary(op @ (And | Or | Xor), a, b) if one_bit || term.width() > 64 && term.is_small() => {
            Term::binary(*op, &part(a), &part(b))
        }
        _ if low > 0
            && let Some(quotient) =
                arithmetic::quotient(term, low).or_else(|| arithmetic::long_quotient(term, low)) =>
        {
            quotient.extract(0, width)
        }
        Kind::Binary(Add, a, b)
            if width == 1
                && low > 0
                && a.width() <= 64
                && is_mask(a)
                && let Some(addend) = b.as_constant() =>
        {
            let below = a.extract(0, low);
            let carry = match addend & mask(low) {
                1 => below.equals(mask(low)),
                bits if bits == mask(low) => below.not_equals(0),
                bits => below.ugt(!bits),
            };
            part(a) ^ part(b) ^ carry
        }
        Kind::Binary(Add, a, b) if low == 0 && is_composite(a) && b.as_constant().is_some() => part(a) + part(b),
        Kind::Binary(op @ (Add | Sub | Mul | And | Or | Xor), a, b)
            if low == 0 && term.is_small() && narrows_freely(term) =>
        {
            Term::binary(*op, &part(a), &part(b))
        }
        Kind::Binary(op, a, b) if one_bit && choice::between_constants(b).is_some() => {
            choice::map_arms(a, |value| part(&Term::binary(*op, &Term::constant(value, a.width()), b)))?
        }
        Kind::Ite(operands) if one_bit => Term::ite(&operands[0], &part(&operands[1]), &part(&operands[2])),
        _ => choice::map_arms(term, |value| Term::constant(value >> low, width))?,
    })
}

/// Whether the term looks like conditions packed into bits. String functions add or subtract one to find the first.
fn is_mask(term: &Term) -> bool {
    match term.kind() {
        Kind::ZeroExtend(inner) => is_mask(inner),
        Kind::Concat(high, low) => {
            high.width() == 1 || low.width() == 1 || high.as_constant().is_some() && is_mask(low)
        }
        _ => false,
    }
}

/// Whether the low bits of a small term can be computed from those of its leaves, which have them at hand.
fn narrows_freely(term: &Term) -> bool {
    use BinaryOp::*;
    match term.kind() {
        Kind::Constant(_) | Kind::ZeroExtend(_) | Kind::SignExtend(_) | Kind::Concat(..) => true,
        Kind::Binary(Add | Sub | Mul | And | Or | Xor, a, b) => narrows_freely(a) && narrows_freely(b),
        _ => false,
    }
}

pub(in crate::expr) fn concat(high: &Term, low: &Term) -> Term {
    let width = high.width() + low.width();
    let rewritten = match (high.kind(), low.kind()) {
        (Kind::Constant(0), _) => Some(low.zero_extend(width)),
        _ if width > MAX_SPLIT => None,
        _ if let Some(whole) = fuse(high, low) => Some(whole),
        (Kind::ZeroExtend(inner), _) => Some(Term::concat(inner, low).zero_extend(width)),
        (Kind::Concat(top, rest), _) => Some(Term::concat(top, &Term::concat(rest, low))),
        (_, Kind::Concat(next, rest)) => fuse(high, next).map(|top| Term::concat(&top, rest)),
        _ => None,
    };
    rewritten.unwrap_or_else(|| intern(Kind::Concat(high.clone(), low.clone()), width))
}

/// Two neighbours as a single piece.
fn fuse(high: &Term, low: &Term) -> Option<Term> {
    let width = high.width() + low.width();
    match (high.kind(), low.kind()) {
        (Kind::Constant(a), Kind::Constant(b)) if width <= 64 => Some(Term::constant(a << low.width() | b, width)),
        (Kind::Extract(at, a), Kind::Extract(start, b)) if a == b && *at == start + low.width() => {
            // Extracting afresh could take the piece apart again.
            Some(if width == a.width() { a.clone() } else { intern(Kind::Extract(*start, a.clone()), width) })
        }
        // The low piece may have been simplified out of recognition.
        (Kind::Extract(at, whole), _) if *at == low.width() && whole.is_small() && whole.extract(0, *at) == *low => {
            Some(if width == whole.width() { whole.clone() } else { whole.extract(0, width) })
                .filter(|term| !is_composite(term))
        }
        (Kind::SignExtend(sign), _) if sign.width() == 1 && *sign == low.extract(low.width() - 1, 1) => {
            Some(low.sign_extend(width))
        }
        _ => None,
    }
}

pub(in crate::expr) fn zero_extend(term: &Term, width: u32) -> Term {
    match term.kind() {
        Kind::Constant(value) if width <= 64 => Term::constant(*value, width),
        Kind::ZeroExtend(inner) => inner.zero_extend(width),
        Kind::Extract(0, whole) if whole.width() <= width.min(64) && whole.range().1 <= mask(term.width()) => {
            whole.zero_extend(width)
        }
        _ => intern(Kind::ZeroExtend(term.clone()), width),
    }
}

pub(in crate::expr) fn sign_extend(term: &Term, width: u32) -> Term {
    match term.kind() {
        _ if is_natural(term) => term.zero_extend(width),
        Kind::Constant(value) if width <= 64 => Term::constant(crate::expr::signed(*value, term.width()) as u64, width),
        Kind::SignExtend(inner) => inner.sign_extend(width),
        _ => intern(Kind::SignExtend(term.clone()), width),
    }
}
