//! Integer operations on the lanes of 64-bit vectors.

use super::join;
use crate::expr::{BinaryOp, Term, mask, signed};

/// An operation on two vectors. Unless it says otherwise, each lane of the result comes from that lane of both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LaneOp {
    Add,
    Sub,
    /// All ones where it holds, else zero.
    Equal,
    /// All ones where it holds, else zero.
    GreaterSigned,
    MinUnsigned,
    MaxUnsigned,
    MinSigned,
    MaxSigned,
    AddSaturatingSigned,
    AddSaturatingUnsigned,
    SubSaturatingSigned,
    SubSaturatingUnsigned,
    /// Unsigned, and rounded up.
    Average,
    Mul,
    MulHighSigned,
    MulHighUnsigned,
    /// The signed product of the lanes' low halves, plus that of their high halves.
    MulAddHalves,
    /// As `MulAddHalves`, but the halves of the first are unsigned and the sum saturates.
    MulAddMixedHalves,
    /// The signed product without its lowest bits, one fewer than a lane has, rounded.
    MulRounded,
    /// The first, times the sign of the second.
    TimesSign,
    /// Each lane of the first vector, by the whole second one as a count.
    ShiftLeft,
    /// Each lane of the first vector, by the whole second one as a count.
    ShiftRight,
    /// Each lane of the first vector, by the whole second one as a count.
    ShiftRightSigned,
    /// One number: the sum of the unsigned distances between the lanes.
    SumOfDistances,
    /// The signed lanes of the first vector and then the second, each clamped to a signed lane of half the width.
    PackSigned,
    /// As `PackSigned`, but clamped to unsigned lanes.
    PackUnsigned,
    /// The lanes of the low halves of the vectors, in turn.
    InterleaveLow,
    /// The lanes of the high halves of the vectors, in turn.
    InterleaveHigh,
}

fn signed_range(bits: u32) -> (i64, i64) {
    (-1 << (bits - 1), (1 << (bits - 1)) - 1)
}

fn unsigned_range(bits: u32) -> (i64, i64) {
    (0, mask(bits) as i64)
}

/// The vector whose lanes of `bits` bits are the low bits of what `lane` gives for their numbers.
#[inline(always)]
fn collect(bits: u32, lane: impl Fn(u32) -> u64) -> u64 {
    (0..64 / bits).fold(0, |vector, number| vector | (lane(number) & mask(bits)) << (number * bits))
}

#[inline(always)]
fn each_unsigned<const BITS: u32>(a: u64, b: u64, op: impl Fn(u64, u64) -> u64) -> u64 {
    collect(BITS, |number| op(a >> (number * BITS) & mask(BITS), b >> (number * BITS) & mask(BITS)))
}

#[inline(always)]
fn each_signed<const BITS: u32>(a: u64, b: u64, op: impl Fn(i64, i64) -> i64) -> u64 {
    each_unsigned::<BITS>(a, b, |x, y| op(signed(x, BITS), signed(y, BITS)) as u64)
}

impl LaneOp {
    pub(super) fn apply(self, bits: u32, a: u64, b: u64) -> u64 {
        match bits {
            8 => self.apply_to::<8>(a, b),
            16 => self.apply_to::<16>(a, b),
            _ => self.apply_to::<32>(a, b),
        }
    }

    fn apply_to<const BITS: u32>(self, a: u64, b: u64) -> u64 {
        let (half, count) = (BITS / 2, 64 / BITS);
        let (min, max) = signed_range(BITS);
        let shift = |op: BinaryOp| each_unsigned::<BITS>(a, 0, |x, _| op.apply(BITS, x, b));
        let pack = |(min, max)| {
            let lane = |number| signed(if number < count { a } else { b } >> (number % count * BITS), BITS);
            collect(half, |number| lane(number).clamp(min, max) as u64)
        };
        let interleave =
            |from| collect(BITS, |number| if number % 2 == 0 { a } else { b } >> (from + number / 2 * BITS));
        match self {
            Self::Add => each_unsigned::<BITS>(a, b, u64::wrapping_add),
            Self::Sub => each_unsigned::<BITS>(a, b, u64::wrapping_sub),
            Self::Equal => each_signed::<BITS>(a, b, |x, y| -i64::from(x == y)),
            Self::GreaterSigned => each_signed::<BITS>(a, b, |x, y| -i64::from(x > y)),
            Self::MinUnsigned => each_unsigned::<BITS>(a, b, u64::min),
            Self::MaxUnsigned => each_unsigned::<BITS>(a, b, u64::max),
            Self::MinSigned => each_signed::<BITS>(a, b, i64::min),
            Self::MaxSigned => each_signed::<BITS>(a, b, i64::max),
            Self::AddSaturatingSigned => each_signed::<BITS>(a, b, |x, y| (x + y).clamp(min, max)),
            Self::AddSaturatingUnsigned => each_unsigned::<BITS>(a, b, |x, y| (x + y).min(mask(BITS))),
            Self::SubSaturatingSigned => each_signed::<BITS>(a, b, |x, y| (x - y).clamp(min, max)),
            Self::SubSaturatingUnsigned => each_unsigned::<BITS>(a, b, u64::saturating_sub),
            Self::Average => each_unsigned::<BITS>(a, b, |x, y| (x + y).div_ceil(2)),
            Self::Mul => each_unsigned::<BITS>(a, b, |x, y| x * y),
            Self::MulHighSigned => each_signed::<BITS>(a, b, |x, y| (x * y) >> BITS),
            Self::MulHighUnsigned => each_unsigned::<BITS>(a, b, |x, y| (x * y) >> BITS),
            Self::MulAddHalves => each_signed::<BITS>(a, b, |x, y| {
                signed(x as u64, half) * signed(y as u64, half) + (x >> half) * (y >> half)
            }),
            Self::MulAddMixedHalves => each_signed::<BITS>(a, b, |x, y| {
                let unsigned = |part: i64| part & mask(half) as i64;
                (unsigned(x) * signed(y as u64, half) + unsigned(x >> half) * (y >> half)).clamp(min, max)
            }),
            Self::MulRounded => each_signed::<BITS>(a, b, |x, y| (x * y + (1 << (BITS - 2))) >> (BITS - 1)),
            Self::TimesSign => each_signed::<BITS>(a, b, |x, y| x * y.signum()),
            Self::ShiftLeft => shift(BinaryOp::Shl),
            Self::ShiftRight => shift(BinaryOp::LShr),
            Self::ShiftRightSigned => shift(BinaryOp::AShr),
            Self::SumOfDistances => {
                let distances = each_unsigned::<BITS>(a, b, u64::abs_diff);
                (0..count).map(|number| distances >> (number * BITS) & mask(BITS)).sum()
            }
            Self::PackSigned => pack(signed_range(half)),
            Self::PackUnsigned => pack(unsigned_range(half)),
            Self::InterleaveLow => interleave(0),
            Self::InterleaveHigh => interleave(32),
        }
    }

    pub(super) fn lower(self, bits: u32, a: &Term, b: &Term) -> Term {
        let half = bits / 2;
        let pairs = || lanes(a, bits).zip(lanes(b, bits));
        let each = |op: &dyn Fn(&Term, &Term) -> Term| join(pairs().map(|(x, y)| op(&x, &y)));
        let plain = |op| each(&|x, y| Term::binary(op, x, y));
        let saturating = |op| {
            let exact = |x: &Term, y: &Term| Term::binary(op, &x.sign_extend(bits + 1), &y.sign_extend(bits + 1));
            each(&|x, y| clamp(&exact(x, y), signed_range(bits), bits))
        };
        let shift = |op| {
            let count = Term::ite(&b.ult(u64::from(bits)), &b.extract(0, bits), &Term::constant(bits.into(), bits));
            join(lanes(a, bits).map(|x| Term::binary(op, &x, &count)))
        };
        let pack = |range| join(lanes(a, bits).chain(lanes(b, bits)).map(|x| clamp(&x, range, half)));
        let interleave = |from: u32| {
            join(pairs().skip((from / bits) as usize).take((32 / bits) as usize).flat_map(<[Term; 2]>::from))
        };
        match self {
            Self::Add => plain(BinaryOp::Add),
            Self::Sub => plain(BinaryOp::Sub),
            Self::Equal => each(&|x, y| x.equals(y).sign_extend(bits)),
            Self::GreaterSigned => each(&|x, y| x.sgt(y).sign_extend(bits)),
            Self::MinUnsigned => each(&|x, y| Term::ite(&x.ult(y), x, y)),
            Self::MaxUnsigned => each(&|x, y| Term::ite(&x.ult(y), y, x)),
            Self::MinSigned => each(&|x, y| Term::ite(&x.slt(y), x, y)),
            Self::MaxSigned => each(&|x, y| Term::ite(&x.slt(y), y, x)),
            Self::AddSaturatingSigned => saturating(BinaryOp::Add),
            Self::AddSaturatingUnsigned => each(&|x, y| (x + y) | (x + y).ult(y).sign_extend(bits)),
            Self::SubSaturatingSigned => saturating(BinaryOp::Sub),
            Self::SubSaturatingUnsigned => each(&|x, y| Term::ite(&x.ult(y), &Term::constant(0, bits), &(x - y))),
            Self::Average => each(&|x, y| (x.zero_extend(bits + 1) + y.zero_extend(bits + 1) + 1).extract(1, bits)),
            Self::Mul => plain(BinaryOp::Mul),
            Self::MulHighSigned => plain(BinaryOp::SMulHigh),
            Self::MulHighUnsigned => plain(BinaryOp::UMulHigh),
            Self::MulAddHalves => each(&|x, y| {
                let product = |low| x.extract(low, half).sign_extend(bits) * y.extract(low, half).sign_extend(bits);
                product(0) + product(half)
            }),
            Self::MulAddMixedHalves => each(&|x, y| {
                let product =
                    |low| x.extract(low, half).zero_extend(bits + 1) * y.extract(low, half).sign_extend(bits + 1);
                clamp(&(product(0) + product(half)), signed_range(bits), bits)
            }),
            Self::MulRounded => each(&|x, y| {
                (x.sign_extend(2 * bits) * y.sign_extend(2 * bits) + (1 << (bits - 2))).extract(bits - 1, bits)
            }),
            Self::TimesSign => each(&|x, y| Term::ite(&y.slt(0), &-x, &Term::ite(&y.equals(0), y, x))),
            Self::ShiftLeft => shift(BinaryOp::Shl),
            Self::ShiftRight => shift(BinaryOp::LShr),
            Self::ShiftRightSigned => shift(BinaryOp::AShr),
            Self::SumOfDistances => pairs().fold(Term::constant(0, 2 * bits), |sum, (x, y)| {
                sum + Term::ite(&x.ult(&y), &(&y - &x), &(&x - &y)).zero_extend(2 * bits)
            }),
            Self::PackSigned => pack(signed_range(half)),
            Self::PackUnsigned => pack(unsigned_range(half)),
            Self::InterleaveLow => interleave(0),
            Self::InterleaveHigh => interleave(32),
        }
    }
}

pub(super) fn sign_bits(bits: u32, vector: u64) -> u64 {
    if bits == 8 {
        // The product moves the sign of byte n to bit 56 + n, and nothing else reaches those bits.
        return (vector & 0x8080_8080_8080_8080).wrapping_mul(0x0002_0408_1020_4081) >> 56;
    }
    (0..64 / bits).fold(0, |signs, number| signs | (vector >> (number * bits + bits - 1) & 1) << number)
}

pub(super) fn lower_sign_bits(bits: u32, vector: &Term) -> Term {
    join(lanes(vector, bits).map(|lane| lane.extract(bits - 1, 1)))
}

fn lanes(vector: &Term, bits: u32) -> impl Iterator<Item = Term> {
    (0..64 / bits).map(move |number| vector.extract(number * bits, bits))
}

/// The signed `value` brought into a range, in `bits` bits.
fn clamp(value: &Term, (min, max): (i64, i64), bits: u32) -> Term {
    let (min, max) = (min as u64, max as u64);
    let at_most = Term::ite(&value.sgt(max), &Term::constant(max, bits), &value.extract(0, bits));
    Term::ite(&value.slt(min), &Term::constant(min, bits), &at_most)
}
