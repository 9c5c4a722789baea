//! Rust's operators, and named comparisons, on terms.

use std::borrow::Cow;
use std::ops;

use super::{BinaryOp, Term, UnaryOp};

/// The right side of an operation: a term, or a number that takes the width of the left side.
pub trait Operand {
    /// This as a term. `width` is that of the left side.
    fn to_term(&self, width: u32) -> Cow<'_, Term>;
}

impl Operand for Term {
    fn to_term(&self, _: u32) -> Cow<'_, Term> {
        Cow::Borrowed(self)
    }
}

impl Operand for &Term {
    fn to_term(&self, _: u32) -> Cow<'_, Term> {
        Cow::Borrowed(self)
    }
}

impl Operand for u64 {
    fn to_term(&self, width: u32) -> Cow<'_, Term> {
        Cow::Owned(Term::constant(*self, width))
    }
}

macro_rules! binary_operators {
    ($left:ty) => {
        binary_operators!($left: Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or,
            BitXor bitxor Xor, Shl shl Shl, Shr shr LShr);
    };
    ($left:ty: $($operator:ident $method:ident $op:ident),*) => {$(
        impl<R: Operand> ops::$operator<R> for $left {
            type Output = Term;

            fn $method(self, right: R) -> Term {
                Term::binary(BinaryOp::$op, &self, &right.to_term(self.width()))
            }
        }
    )*};
}

macro_rules! unary_operator {
    ($operator:ident $method:ident: $($operand:ty),*) => {$(
        impl ops::$operator for $operand {
            type Output = Term;

            fn $method(self) -> Term {
                Term::unary(UnaryOp::$operator, &self)
            }
        }
    )*};
}

binary_operators!(Term);
binary_operators!(&Term);
unary_operator!(Not not: Term, &Term);
unary_operator!(Neg neg: Term, &Term);

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($a:ident, $b:ident) = $body:expr;)*) => {
        impl Term {$(
            $(#[$doc])*
            pub fn $name(&self, other: impl Operand) -> Term {
                let ($a, $b) = (self, &*other.to_term(self.width()));
                $body
            }
        )*}
    };
}

methods! {
    /// The condition that both have the same value.
    equals(a, b) = Term::binary(BinaryOp::Eq, a, b);
    /// The condition that the values differ.
    not_equals(a, b) = !a.equals(b);
    /// Unsigned `<`.
    ult(a, b) = Term::binary(BinaryOp::Ult, a, b);
    /// Unsigned `<=`.
    ule(a, b) = !b.ult(a);
    /// Unsigned `>`.
    ugt(a, b) = b.ult(a);
    /// Unsigned `>=`.
    uge(a, b) = !a.ult(b);
    /// Signed `<`.
    slt(a, b) = Term::binary(BinaryOp::Slt, a, b);
    /// Signed `<=`.
    sle(a, b) = !b.slt(a);
    /// Signed `>`.
    sgt(a, b) = b.slt(a);
    /// Signed `>=`.
    sge(a, b) = !a.slt(b);
    /// Unsigned quotient; all ones for a zero divisor.
    udiv(a, b) = Term::binary(BinaryOp::UDiv, a, b);
    /// Unsigned remainder; the dividend for a zero divisor.
    urem(a, b) = Term::binary(BinaryOp::URem, a, b);
    /// Signed quotient, rounded toward zero.
    sdiv(a, b) = Term::binary(BinaryOp::SDiv, a, b);
    /// Signed remainder, with the dividend's sign.
    srem(a, b) = Term::binary(BinaryOp::SRem, a, b);
    /// Shift right, filling with the sign. `>>` fills with zeros.
    ashr(a, b) = Term::binary(BinaryOp::AShr, a, b);
}
