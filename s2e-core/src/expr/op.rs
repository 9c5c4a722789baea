//! The operations on bit-vectors, and their meaning on machine words.
//!
//! Terms and the IR share these. The meaning is SMT-LIB's: dividing by zero gives all ones, the remainder is then
//! the dividend, and a shift by the width or more shifts everything out.

/// The low `width` bits set, for a width of 1 to 64.
#[inline]
pub const fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// The low `width` bits of `value` as a signed number.
#[inline]
pub const fn signed(value: u64, width: u32) -> i64 {
    (value as i64) << (64 - width) >> (64 - width)
}

/// The number whose wrapping product with `odd` is one.
pub(crate) fn odd_inverse(odd: u64) -> u64 {
    // Newton's method: `odd` is its own inverse in three bits, and each round doubles that.
    (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))))
}

/// An operation on one bit-vector. The result is as wide as the operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum UnaryOp {
    /// Every bit flipped.
    Not,
    /// Two's complement.
    Neg,
    /// The number of set bits.
    CountOnes,
    /// The number of zeros above the highest set bit; the width for zero.
    LeadingZeros,
    /// The number of zeros below the lowest set bit; the width for zero.
    TrailingZeros,
}

impl UnaryOp {
    /// The result for an operand of `width` bits (at most 64) whose higher bits are clear.
    #[inline]
    pub fn apply(self, width: u32, a: u64) -> u64 {
        match self {
            Self::Not => !a & mask(width),
            Self::Neg => a.wrapping_neg() & mask(width),
            Self::CountOnes => a.count_ones().into(),
            Self::LeadingZeros => (a.leading_zeros() - (64 - width)).into(),
            Self::TrailingZeros => a.trailing_zeros().min(width).into(),
        }
    }
}

/// An operation on two bit-vectors of one width. A comparison gives one bit, the others the operands' width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum BinaryOp {
    /// Wrapping sum.
    Add,
    /// Wrapping difference.
    Sub,
    /// The low half of the product.
    Mul,
    /// The high half of the unsigned product.
    UMulHigh,
    /// The high half of the signed product.
    SMulHigh,
    /// Unsigned quotient.
    UDiv,
    /// Unsigned remainder.
    URem,
    /// Signed quotient, rounded toward zero.
    SDiv,
    /// Signed remainder, with the dividend's sign.
    SRem,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
    /// Shift left.
    Shl,
    /// Shift right, filling with zeros.
    LShr,
    /// Shift right, filling with the sign.
    AShr,
    /// Rotate left, by the count modulo the width.
    RotateLeft,
    /// Equal.
    Eq,
    /// Unsigned less than.
    Ult,
    /// Signed less than.
    Slt,
}

impl BinaryOp {
    /// Whether the result is one bit.
    #[inline]
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ult | Self::Slt)
    }

    /// The result for operands of `width` bits (at most 64) whose higher bits are clear.
    #[inline(always)]
    pub fn apply(self, width: u32, a: u64, b: u64) -> u64 {
        let signed = |value| signed(value, width);
        let result = match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
            Self::SMulHigh => ((i128::from(signed(a)) * i128::from(signed(b))) >> width) as u64,
            Self::UDiv => a.checked_div(b).unwrap_or(u64::MAX),
            Self::URem => a.checked_rem(b).unwrap_or(a),
            Self::SDiv if b == 0 => (if signed(a) < 0 { 1i64 } else { -1 }) as u64,
            Self::SDiv => signed(a).wrapping_div(signed(b)) as u64,
            Self::SRem if b == 0 => a,
            Self::SRem => signed(a).wrapping_rem(signed(b)) as u64,
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl | Self::LShr if b >= 64 => 0,
            Self::Shl => a << b,
            Self::LShr => a >> b,
            Self::AShr => (signed(a) >> b.min(63)) as u64,
            Self::RotateLeft => {
                let count = if b < width.into() { b as u32 } else { (b % u64::from(width)) as u32 };
                a << count | a.checked_shr(width - count).unwrap_or(0)
            }
            Self::Eq => (a == b).into(),
            Self::Ult => (a < b).into(),
            Self::Slt => (signed(a) < signed(b)).into(),
        };
        result & mask(width)
    }
}
