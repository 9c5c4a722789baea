//! What is certain about a value: some of its bits, and its unsigned range.
//!
//! Every node caches these. The solver computes them again with narrower variables.

use super::node::Kind;
use super::{BinaryOp, Term, UnaryOp, mask, signed};

/// Holds for every value that a term can take. Nothing is recorded about terms wider than 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub zeros: u64,
    pub ones: u64,
    pub min: u64,
    pub max: u64,
}

/// The low `count` bits set, for any count.
#[inline]
pub(crate) fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Whether `a op b` can have any value if `a` can.
#[inline(always)]
fn keeps_arbitrary(op: BinaryOp, b: &Term) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Sub | Xor | RotateLeft) || op == Mul && b.as_constant().is_some_and(|factor| factor & 1 == 1)
}

impl Facts {
    pub fn any(width: u32) -> Self {
        Self { zeros: 0, ones: 0, min: 0, max: low_bits(width) }
    }

    pub fn constant(value: u64, width: u32) -> Self {
        Self { zeros: !value & mask(width), ones: value, min: value, max: value }
    }

    /// Lets the bits and the range tighten each other.
    #[inline]
    pub fn new(zeros: u64, ones: u64, min: u64, max: u64, width: u32) -> Self {
        let all = mask(width);
        let (min, max) = (min.max(ones & all), max.min(!zeros & all));
        let shared = !low_bits(64 - (min ^ max).leading_zeros());
        Self { zeros: (zeros | !min & shared) & all, ones: (ones | min & shared) & all, min, max }
    }

    fn bits(zeros: u64, ones: u64, width: u32) -> Self {
        Self::new(zeros, ones, 0, u64::MAX, width)
    }

    pub fn range(min: u64, max: u64, width: u32) -> Self {
        Self::new(0, 0, min, max, width)
    }

    pub fn of_values(values: impl IntoIterator<Item = u64>, width: u32) -> Self {
        let none = Self { zeros: mask(width), ones: mask(width), min: u64::MAX, max: 0 };
        values.into_iter().fold(none, |facts, value| facts.join(Self::constant(value, width)))
    }

    #[inline(always)]
    pub fn of(kind: &Kind, width: u32) -> Self {
        let mut widest = width;
        kind.for_each_operand(|operand| widest = widest.max(operand.width()));
        if widest > 64 {
            return Self::any(width);
        }
        match kind {
            Kind::Constant(value) => Self::constant(*value, width),
            Kind::Variable(_) => Self::any(width),
            // Most steps of a long computation know nothing, and should find that out quickly.
            Kind::Binary(op, a, b) if a.is_arbitrary() && keeps_arbitrary(*op, b) => Self::any(width),
            Kind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor, _, b) if b.is_arbitrary() => Self::any(width),
            Kind::Unary(op, a) => Self::unary(*op, width, a.facts()),
            Kind::Binary(op, a, b) => Self::binary(*op, a.width(), a.facts(), b.facts()),
            Kind::Ite(operands) => operands[1].facts().join(operands[2].facts()),
            Kind::Extract(low, a) => a.facts().extract(*low, width),
            Kind::Concat(high, low) => Self::concat(high.facts(), low.facts(), low.width()),
            Kind::ZeroExtend(a) => a.facts().zero_extend(a.width(), width),
            Kind::SignExtend(a) => a.facts().sign_extend(a.width(), width),
            Kind::Lookup(table, index) => Self::lookup(&table.values, index.facts(), width),
        }
    }

    pub fn value(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn allows(self, value: u64) -> bool {
        (self.min..=self.max).contains(&value) && value & self.zeros == 0 && !value & self.ones == 0
    }

    /// What holds for a value that is one or the other.
    pub fn join(self, other: Self) -> Self {
        let (zeros, ones) = (self.zeros & other.zeros, self.ones & other.ones);
        Self { zeros, ones, min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// What holds for a value that is both, unless they contradict each other.
    pub fn meet(self, other: Self, width: u32) -> Option<Self> {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        let both = Self::new(self.zeros | other.zeros, self.ones | other.ones, min, max, width);
        (both.min <= both.max && both.zeros & both.ones == 0).then_some(both)
    }

    pub fn signed_range(self, width: u32) -> (i64, i64) {
        let (min, max) = (signed(self.min, width), signed(self.max, width));
        let sign = 1 << (width - 1);
        if min <= max { (min, max) } else { (signed(self.ones | sign, width), (!self.zeros & (sign - 1)) as i64) }
    }

    fn not(self, width: u32) -> Self {
        Self { zeros: self.ones, ones: self.zeros, min: mask(width) - self.max, max: mask(width) - self.min }
    }

    pub fn unary(op: UnaryOp, width: u32, a: Self) -> Self {
        let apply = |value| op.apply(width, value);
        let possible = !a.zeros & mask(width);
        match op {
            UnaryOp::Not => a.not(width),
            UnaryOp::Neg => Self::sum(a.not(width), Self::constant(0, width), 1, width),
            UnaryOp::CountOnes => Self::range(apply(a.ones), apply(possible), width),
            UnaryOp::LeadingZeros => Self::range(apply(a.max), apply(a.min), width),
            UnaryOp::TrailingZeros => Self::range(apply(possible), apply(a.ones), width),
        }
    }

    #[inline]
    fn sum(a: Self, b: Self, carry: u64, width: u32) -> Self {
        // A carry is known where the smallest and the largest operands agree on it.
        let least = a.ones.wrapping_add(b.ones).wrapping_add(carry);
        let most = (!a.zeros).wrapping_add(!b.zeros).wrapping_add(carry);
        let carries_differ = (least ^ a.ones ^ b.ones) ^ (most ^ a.zeros ^ b.zeros);
        let known = (a.zeros | a.ones) & (b.zeros | b.ones) & !carries_differ;
        let total = |a: u64, b: u64| u128::from(a) + u128::from(b) + u128::from(carry);
        Self::wrapping(!least & known, least & known, total(a.min, b.min), total(a.max, b.max), width)
    }

    /// A range survives truncation if both ends wrap around equally often.
    #[inline]
    fn wrapping(zeros: u64, ones: u64, min: u128, max: u128, width: u32) -> Self {
        if (min ^ max) >> width == 0 {
            Self::new(zeros, ones, min as u64 & mask(width), max as u64 & mask(width), width)
        } else {
            Self::bits(zeros, ones, width)
        }
    }

    fn product(a: Self, b: Self, width: u32) -> Self {
        let known = low_bits((a.zeros | a.ones).trailing_ones().min((b.zeros | b.ones).trailing_ones()));
        let low = a.ones.wrapping_mul(b.ones);
        let zeros = !low & known | low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones());
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        Self::wrapping(zeros, low & known, product(a.min, b.min), product(a.max, b.max), width)
    }

    fn decided(always: bool, never: bool) -> Self {
        Self { zeros: never.into(), ones: always.into(), min: always.into(), max: (!never).into() }
    }

    /// `width` is that of the operands.
    #[inline]
    pub fn binary(op: BinaryOp, width: u32, a: Self, b: Self) -> Self {
        use BinaryOp::*;
        let apply = |a, b| op.apply(width, a, b);
        if a.min == a.max && b.min == b.max {
            return Self::constant(apply(a.min, b.min), if op.is_comparison() { 1 } else { width });
        }
        let natural = |facts: Self| facts.max >> (width - 1) == 0;
        let bitwise = || Self::bits(apply(a.zeros, b.min), apply(a.ones, b.min), width);
        match op {
            Add => Self::sum(a, b, 0, width),
            Sub => Self::sum(a, b.not(width), 1, width),
            Mul => Self::product(a, b, width),
            UMulHigh => Self::range(apply(a.min, b.min), apply(a.max, b.max), width),
            SMulHigh if natural(a) && natural(b) => Self::binary(UMulHigh, width, a, b),
            UDiv if b.min > 0 => Self::range(a.min / b.max, a.max / b.min, width),
            URem => Self::range(0, if b.min > 0 { a.max.min(b.max - 1) } else { a.max }, width),
            SDiv if natural(a) && natural(b) => Self::binary(UDiv, width, a, b),
            SRem if natural(a) && natural(b) => Self::binary(URem, width, a, b),
            And => Self::new(a.zeros | b.zeros, a.ones & b.ones, 0, a.max.min(b.max), width),
            Or => Self::new(a.zeros & b.zeros, a.ones | b.ones, a.min.max(b.min), u64::MAX, width),
            Xor => Self::bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros, width),
            Shl if b.max < width.into() => {
                let factor = Self::new(low_bits(b.min as u32), 0, 1 << b.min, 1 << b.max, width);
                Self::product(a, factor, width)
            }
            LShr => Self::range(apply(a.min, b.max), apply(a.max, b.min), width),
            AShr if natural(a) => Self::binary(LShr, width, a, b),
            AShr | RotateLeft if b.min == b.max => bitwise(),
            Eq => Self::decided(false, a.meet(b, width).is_none()),
            Ult => Self::decided(a.max < b.min, a.min >= b.max),
            Slt => {
                let (a, b) = (a.signed_range(width), b.signed_range(width));
                Self::decided(a.1 < b.0, a.0 >= b.1)
            }
            SMulHigh | UDiv | SDiv | SRem | Shl | AShr | RotateLeft => Self::any(width),
        }
    }

    pub fn extract(self, low: u32, width: u32) -> Self {
        Self::wrapping(self.zeros >> low, self.ones >> low, (self.min >> low).into(), (self.max >> low).into(), width)
    }

    pub fn concat(high: Self, low: Self, low_width: u32) -> Self {
        let join = |high: u64, low: u64| high << low_width | low;
        let (min, max) = (join(high.min, low.min), join(high.max, low.max));
        Self { zeros: join(high.zeros, low.zeros), ones: join(high.ones, low.ones), min, max }
    }

    pub fn zero_extend(self, from: u32, to: u32) -> Self {
        Self { zeros: self.zeros | mask(to) & !mask(from), ..self }
    }

    pub fn sign_extend(self, from: u32, to: u32) -> Self {
        let extend = |value| signed(value, from) as u64 & mask(to);
        Self { zeros: extend(self.zeros), ones: extend(self.ones), min: extend(self.min), max: extend(self.max) }
    }

    pub fn lookup(values: &[u64], index: Self, width: u32) -> Self {
        let last = values.len() as u64 - 1;
        let reached = index.min.min(last)..=index.max.min(last);
        let reached = reached.filter(|&at| at == last || index.allows(at)).map(|at| values[at as usize]);
        // Contradictory facts about the index may allow no entry, and then any answer is right.
        Some(Self::of_values(reached, width)).filter(|facts| facts.min <= facts.max).unwrap_or(Self::any(width))
    }
}
