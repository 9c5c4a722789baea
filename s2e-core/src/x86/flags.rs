//! The arithmetic flags, computed lazily.
//!
//! An instruction records its operation and operands, and a reader computes just what it needs from them. The
//! operation is always known when a block is lifted, so a comparison and its jump become one comparison in the IR.

use iced_x86::ConditionCode;

use super::lifter::Lifter;
use super::reg;
use crate::expr::{BinaryOp, UnaryOp};
use crate::ir::Temp;

/// An arithmetic flag, by its place in `rflags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flag {
    Carry = 0,
    Parity = 2,
    Adjust = 4,
    Zero = 6,
    Sign = 7,
    Overflow = 11,
}

impl Flag {
    pub const ALL: [Self; 6] = [Self::Carry, Self::Parity, Self::Adjust, Self::Zero, Self::Sign, Self::Overflow];
    /// The bits of `rflags` that hold them all.
    const SPAN: u32 = 12;
}

pub(super) const DIRECTION_BIT: u32 = 10;
/// The interrupt flag, and the bit that is always set.
const FIXED_BITS: u64 = 0x202;

macro_rules! sources {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What last set the flags. Each lists the operands that are recorded with it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Source {
            $($(#[$doc])* $name,)*
        }

        const SOURCES: &[Source] = &[$(Source::$name),*];
    };
}

sources! {
    /// The carry flag, the zero flag, and the other four at their places. Slots of zeros are thus clear flags.
    Explicit,
    /// The result.
    Logic,
    /// The minuend and the subtrahend.
    Sub,
    /// The minuend, the subtrahend and the borrow.
    SubWithBorrow,
    /// The sum and the second summand.
    Add,
    /// The sum, the second summand and the carry.
    AddWithCarry,
    /// The result, and the carry flag from before.
    Increment,
    /// The result, and the carry flag from before.
    Decrement,
    /// The value, the count, and the flags from before, which a count of zero keeps.
    ShiftLeft,
    /// As for `ShiftLeft`.
    ShiftRight,
    /// As for `ShiftLeft`.
    ShiftRightSigned,
    /// The factors.
    Multiply,
    /// The factors.
    MultiplySigned,
}

impl Source {
    /// The number that stands for this operation on `width` bits.
    fn kind(self, width: u32) -> u16 {
        (self as u16) << 2 | (width / 8).ilog2() as u16
    }

    fn of_kind(kind: u16) -> (Self, u32) {
        (SOURCES[usize::from(kind >> 2)], 8 << (kind & 3))
    }
}

impl Lifter {
    /// Records an operation as wide as its first operand.
    pub fn set_flags(&mut self, source: Source, operands: &[Temp]) {
        self.ir.set_flags(source.kind(operands[0].width()), operands);
    }

    /// Sets the given flags, and clears the others.
    pub fn define_flags(&mut self, values: &[(Flag, Temp)]) {
        let clear = self.ir.constant(0, 1);
        self.set_each_flag(values, |_, _| clear);
    }

    /// Sets the given flags, and keeps the others.
    pub fn update_flags(&mut self, values: &[(Flag, Temp)]) {
        self.set_each_flag(values, Self::flag);
    }

    fn set_each_flag(&mut self, values: &[(Flag, Temp)], other: impl Fn(&mut Self, Flag) -> Temp) {
        let given = |flag| values.iter().find(|(named, _)| *named == flag).map(|&(_, value)| value);
        let [carry, parity, adjust, zero, sign, overflow] =
            Flag::ALL.map(|flag| (flag as u32, given(flag).unwrap_or_else(|| other(self, flag))));
        let rest = self.place_bits(&[parity, adjust, sign, overflow]);
        self.ir.set_flags(Source::Explicit.kind(8), &[carry.1, zero.1, rest]);
    }

    /// Single bits at rising positions, with zeros between them.
    fn place_bits(&mut self, bits: &[(u32, Temp)]) -> Temp {
        let mut word = None;
        for &(position, bit) in bits {
            let below = match word {
                Some(word) => Some(self.ir.zero_extend(word, position)),
                None => (position > 0).then(|| self.ir.constant(0, position)),
            };
            word = Some(below.map_or(bit, |below| self.ir.concat(bit, below)));
        }
        word.expect("there is a bit to place")
    }

    /// The six arithmetic flags, at their places.
    pub fn arithmetic_flags(&mut self) -> Temp {
        let bits = Flag::ALL.map(|flag| (flag as u32, self.flag(flag)));
        self.place_bits(&bits)
    }

    /// The low `width` bits of `rflags`.
    pub fn rflags(&mut self, width: u32) -> Temp {
        let arithmetic = self.arithmetic_flags();
        let arithmetic = self.ir.resize(arithmetic, width);
        let direction = self.ir.get(reg::DIRECTION, width);
        let direction = self.ir.with_constant(BinaryOp::Shl, direction, DIRECTION_BIT.into());
        let system = self.ir.get(reg::SYSTEM_FLAGS, width);
        let others = self.ir.or(direction, system);
        let others = self.ir.with_constant(BinaryOp::Or, others, FIXED_BITS);
        self.ir.or(arithmetic, others)
    }

    pub fn flag(&mut self, flag: Flag) -> Temp {
        let value = self.compute_flag(flag);
        self.ir.flag_result(value)
    }

    /// Whether the condition of the instruction holds.
    pub fn condition(&mut self) -> Temp {
        let (value, negated) = self.compute_condition(self.instruction.condition_code());
        let value = if negated { self.ir.not(value) } else { value };
        self.ir.flag_result(value)
    }

    /// `then` if the condition of the instruction holds, else `otherwise`.
    pub fn choose(&mut self, then: Temp, otherwise: Temp) -> Temp {
        let (value, negated) = self.compute_condition(self.instruction.condition_code());
        let value = self.ir.flag_result(value);
        if negated { self.ir.ite(value, otherwise, then) } else { self.ir.ite(value, then, otherwise) }
    }

    /// A condition, or its opposite and `true`.
    fn compute_condition(&mut self, code: ConditionCode) -> (Temp, bool) {
        use ConditionCode as C;
        let (source, width) = Source::of_kind(self.ir.flags_kind());
        let value = match (code, source) {
            (C::o | C::no, _) => self.compute_flag(Flag::Overflow),
            (C::b | C::ae, _) => self.compute_flag(Flag::Carry),
            (C::e | C::ne, _) | (C::be | C::a, Source::Logic) => self.compute_flag(Flag::Zero),
            (C::s | C::ns, _) => self.compute_flag(Flag::Sign),
            (C::p | C::np, _) => self.compute_flag(Flag::Parity),
            (_, Source::Sub | Source::Logic) => {
                let a = self.ir.flags_operand(0, width);
                let b =
                    if source == Source::Sub { self.ir.flags_operand(1, width) } else { self.ir.constant(0, width) };
                return match code {
                    C::a | C::be => (self.ir.ult(b, a), code == C::be),
                    C::g | C::le => (self.ir.slt(b, a), code == C::le),
                    _ => (self.ir.slt(a, b), code == C::ge),
                };
            }
            (C::be | C::a, _) => self.combine_flags(BinaryOp::Or, Flag::Carry, Flag::Zero),
            (C::l | C::ge, _) => self.combine_flags(BinaryOp::Xor, Flag::Sign, Flag::Overflow),
            _ => {
                let less = self.combine_flags(BinaryOp::Xor, Flag::Sign, Flag::Overflow);
                let equal = self.compute_flag(Flag::Zero);
                self.ir.or(less, equal)
            }
        };
        (value, matches!(code, C::no | C::ae | C::ne | C::a | C::ns | C::np | C::ge | C::g))
    }

    fn combine_flags(&mut self, op: BinaryOp, first: Flag, second: Flag) -> Temp {
        let (first, second) = (self.compute_flag(first), self.compute_flag(second));
        self.ir.binary(op, first, second)
    }

    fn compute_flag(&mut self, flag: Flag) -> Temp {
        let (source, width) = Source::of_kind(self.ir.flags_kind());
        match source {
            Source::Explicit => match flag {
                Flag::Carry => self.ir.flags_operand(0, 1),
                Flag::Zero => self.ir.flags_operand(1, 1),
                _ => self.recorded_flag(flag),
            },
            Source::Logic => {
                let result = self.ir.flags_operand(0, width);
                self.flag_of_result(flag, result)
            }
            Source::Sub | Source::SubWithBorrow => self.flag_of_difference(flag, source, width),
            Source::Add | Source::AddWithCarry => self.flag_of_sum(flag, source, width),
            Source::Increment => self.flag_of_step(flag, 1, width),
            Source::Decrement => self.flag_of_step(flag, -1, width),
            Source::ShiftLeft => self.flag_of_shift(flag, BinaryOp::Shl, width),
            Source::ShiftRight => self.flag_of_shift(flag, BinaryOp::LShr, width),
            Source::ShiftRightSigned => self.flag_of_shift(flag, BinaryOp::AShr, width),
            Source::Multiply | Source::MultiplySigned => self.flag_of_product(flag, source, width),
        }
    }

    /// A flag that the last operand holds at its place.
    fn recorded_flag(&mut self, flag: Flag) -> Temp {
        let recorded = self.ir.flags_operand(2, Flag::SPAN);
        self.ir.extract(recorded, flag as u32, 1)
    }

    /// The zero, sign and parity flags describe a result. The others are clear here.
    pub fn flag_of_result(&mut self, flag: Flag, result: Temp) -> Temp {
        match flag {
            Flag::Zero => self.is_zero(result),
            Flag::Sign => self.is_negative(result),
            Flag::Parity => {
                let byte = self.ir.extract(result, 0, 8);
                let ones = self.ir.unary(UnaryOp::CountOnes, byte);
                let odd = self.ir.extract(ones, 0, 1);
                self.ir.not(odd)
            }
            Flag::Carry | Flag::Adjust | Flag::Overflow => self.ir.constant(0, 1),
        }
    }

    fn flag_of_difference(&mut self, flag: Flag, source: Source, width: u32) -> Temp {
        let (a, b) = (self.ir.flags_operand(0, width), self.ir.flags_operand(1, width));
        let borrow = (source == Source::SubWithBorrow).then(|| self.ir.flags_operand(2, 1));
        match flag {
            Flag::Carry => self.is_below(a, b, borrow),
            Flag::Zero if borrow.is_none() => self.ir.eq(a, b),
            _ => {
                let difference = self.subtract(a, b, borrow);
                self.flag_of_addition(flag, [difference, b], a, difference)
            }
        }
    }

    fn flag_of_sum(&mut self, flag: Flag, source: Source, width: u32) -> Temp {
        let (sum, b) = (self.ir.flags_operand(0, width), self.ir.flags_operand(1, width));
        let carry = (source == Source::AddWithCarry).then(|| self.ir.flags_operand(2, 1));
        if flag == Flag::Carry {
            return self.is_below(sum, b, carry);
        }
        let a = self.subtract(sum, b, carry);
        self.flag_of_addition(flag, [a, b], sum, sum)
    }

    /// `a - b - borrow`.
    pub fn subtract(&mut self, a: Temp, b: Temp, borrow: Option<Temp>) -> Temp {
        let difference = self.ir.sub(a, b);
        let Some(borrow) = borrow else { return difference };
        let borrow = self.ir.zero_extend(borrow, a.width());
        self.ir.sub(difference, borrow)
    }

    /// Whether `a < b + carry`, without wrapping.
    fn is_below(&mut self, a: Temp, b: Temp, carry: Option<Temp>) -> Temp {
        let below = self.ir.ult(a, b);
        let Some(carry) = carry else { return below };
        let equal = self.ir.eq(a, b);
        let tipped = self.ir.and(equal, carry);
        self.ir.or(below, tipped)
    }

    /// A flag other than the carry. A subtraction is seen as the addition that undoes it, so `result` may be a summand.
    fn flag_of_addition(&mut self, flag: Flag, [a, b]: [Temp; 2], sum: Temp, result: Temp) -> Temp {
        match flag {
            Flag::Adjust => {
                let without_carries = self.ir.xor(a, b);
                let carries = self.ir.xor(without_carries, sum);
                self.ir.extract(carries, 4, 1)
            }
            Flag::Overflow => {
                let (from_a, from_b) = (self.ir.xor(a, sum), self.ir.xor(b, sum));
                let from_both = self.ir.and(from_a, from_b);
                self.is_negative(from_both)
            }
            _ => self.flag_of_result(flag, result),
        }
    }

    fn flag_of_step(&mut self, flag: Flag, step: i64, width: u32) -> Temp {
        if flag == Flag::Carry {
            return self.ir.flags_operand(1, 1);
        }
        let (result, one) = (self.ir.flags_operand(0, width), self.ir.constant(1, width));
        let before = self.offset(result, -step);
        let (smaller, larger) = if step > 0 { (before, result) } else { (result, before) };
        self.flag_of_addition(flag, [smaller, one], larger, result)
    }

    fn flag_of_shift(&mut self, flag: Flag, op: BinaryOp, width: u32) -> Temp {
        let (value, count) = (self.ir.flags_operand(0, width), self.ir.flags_operand(1, width));
        let result = self.ir.binary(op, value, count);
        let shifted = match flag {
            Flag::Carry => self.last_bit_out(op, value, count),
            Flag::Overflow => self.sign_changed(value, result),
            _ => self.flag_of_result(flag, result),
        };
        let (unmoved, before) = (self.is_zero(count), self.recorded_flag(flag));
        self.ir.ite(unmoved, before, shifted)
    }

    /// The last bit that a shift by a count other than zero moves out.
    pub fn last_bit_out(&mut self, op: BinaryOp, value: Temp, count: Temp) -> Temp {
        let one_less = self.offset(count, -1);
        let almost = self.ir.binary(op, value, one_less);
        self.ir.extract(almost, if op == BinaryOp::Shl { value.width() - 1 } else { 0 }, 1)
    }

    /// The overflow flag of every shift and rotation by one. It is undefined for larger counts.
    pub fn sign_changed(&mut self, before: Temp, after: Temp) -> Temp {
        let changed = self.ir.xor(before, after);
        self.is_negative(changed)
    }

    fn flag_of_product(&mut self, flag: Flag, source: Source, width: u32) -> Temp {
        if !matches!(flag, Flag::Carry | Flag::Overflow) {
            return self.ir.constant(0, 1);
        }
        let (a, b) = (self.ir.flags_operand(0, width), self.ir.flags_operand(1, width));
        let fits = if source == Source::Multiply {
            let high = self.ir.binary(BinaryOp::UMulHigh, a, b);
            self.is_zero(high)
        } else {
            let (high, low) = (self.ir.binary(BinaryOp::SMulHigh, a, b), self.ir.mul(a, b));
            let sign = self.sign_fill(low);
            self.ir.eq(high, sign)
        };
        self.ir.not(fits)
    }
}
