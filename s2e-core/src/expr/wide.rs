//! The slow way to evaluate, for terms with parts wider than a machine word.

use num_bigint::{BigInt, BigUint};

use super::flat::{Flat, Op};
use super::node::look_up;
use super::{BinaryOp, Term, UnaryOp};

/// The low 64 bits of each root.
pub(super) fn evaluate_roots(flat: &Flat, bytes: &[u8], give_up: &dyn Fn() -> bool) -> Option<Vec<u64>> {
    let values = evaluate(flat, bytes, give_up);
    flat.roots.iter().map(|&root| values.get(root as usize).map(low_word)).collect()
}

/// A term without variables, as a constant or a concatenation of constants.
#[cold]
pub(super) fn fold(term: &Term) -> Term {
    let flat = Flat::new(std::slice::from_ref(term));
    let value = &evaluate(&flat, &[], &|| false)[flat.roots[0] as usize];
    let mut digits = value.iter_u64_digits();
    let words = (0..term.width()).step_by(64);
    let words = words.map(|low| Term::constant(digits.next().unwrap_or(0), (term.width() - low).min(64)));
    words.reduce(|low, high| Term::concat(&high, &low)).expect("a term has at least one bit")
}

/// The value of each step, or of the first few if it gives up.
fn evaluate(flat: &Flat, bytes: &[u8], give_up: &dyn Fn() -> bool) -> Vec<BigUint> {
    let mut values: Vec<BigUint> = Vec::with_capacity(flat.steps.len());
    for step in &flat.steps {
        if values.len().is_multiple_of(1024) && give_up() {
            break;
        }
        let arg = |at: usize| &values[step.args[at] as usize];
        let first_width = flat.width(step.args[0]);
        let value = match step.op {
            Op::Constant(value) => value.into(),
            Op::Byte(byte) => bytes[byte as usize].into(),
            Op::Unary(op) => unary(op, step.width, arg(0)),
            Op::Binary(op) if first_width <= 64 => op.apply(first_width, low_word(arg(0)), low_word(arg(1))).into(),
            Op::Binary(op) => binary(op, first_width, arg(0), arg(1)),
            Op::Ite => arg(if arg(0).bit(0) { 1 } else { 2 }).clone(),
            Op::Extract(low) => arg(0) >> low & ones(step.width),
            Op::Concat => arg(0) << (step.width - first_width) | arg(1),
            Op::ZeroExtend => arg(0).clone(),
            Op::SignExtend => wrap(signed(arg(0), first_width), step.width),
            Op::Lookup(table) => look_up(&flat.tables[table as usize], arg(0).try_into().unwrap_or(u64::MAX)).into(),
        };
        values.push(value);
    }
    values
}

fn low_word(value: &BigUint) -> u64 {
    value.iter_u64_digits().next().unwrap_or(0)
}

fn ones(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

fn signed(value: &BigUint, width: u32) -> BigInt {
    BigInt::from(value.clone()) - (BigInt::from(value.bit(u64::from(width) - 1)) << width)
}

fn wrap(value: BigInt, width: u32) -> BigUint {
    (value & BigInt::from(ones(width))).into_parts().1
}

fn unary(op: UnaryOp, width: u32, a: &BigUint) -> BigUint {
    match op {
        UnaryOp::Not => a ^ ones(width),
        UnaryOp::Neg => wrap(-signed(a, width), width),
        UnaryOp::CountOnes => a.count_ones().into(),
        UnaryOp::LeadingZeros => (u64::from(width) - a.bits()).into(),
        UnaryOp::TrailingZeros => a.trailing_zeros().unwrap_or(width.into()).into(),
    }
}

fn binary(op: BinaryOp, width: u32, a: &BigUint, b: &BigUint) -> BigUint {
    use BinaryOp::*;
    let (signed_a, signed_b) = (signed(a, width), signed(b, width));
    let count = u32::try_from(b).map_or(width, |count| count.min(width));
    let by_zero = b.bits() == 0;
    let result: BigInt = match op {
        Add => signed_a + signed_b,
        Sub => signed_a - signed_b,
        Mul => signed_a * signed_b,
        UMulHigh => ((a * b) >> width).into(),
        SMulHigh => (signed_a * signed_b) >> width,
        SDiv if by_zero && signed_a < BigInt::ZERO => 1.into(),
        UDiv | SDiv if by_zero => (-1).into(),
        URem | SRem if by_zero => signed_a,
        UDiv => (a / b).into(),
        URem => (a % b).into(),
        SDiv => signed_a / signed_b,
        SRem => signed_a % signed_b,
        And => signed_a & signed_b,
        Or => signed_a | signed_b,
        Xor => signed_a ^ signed_b,
        Shl => signed_a << count,
        LShr => (a >> count).into(),
        AShr => signed_a >> count,
        RotateLeft => {
            let count = low_word(&(b % width)) as u32;
            (a << count | a >> (width - count)).into()
        }
        Eq => (a == b).into(),
        Ult => (a < b).into(),
        Slt => (signed_a < signed_b).into(),
    };
    wrap(result, width)
}
