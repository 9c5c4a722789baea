//! Integer arithmetic and logic.

use iced_x86::{Instruction, Mnemonic, Register};

use super::flags::{Flag, Source};
use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::expr::{BinaryOp, UnaryOp};
use crate::ir::intrinsic::{Division, DivisionPart};
use crate::ir::{Intrinsic, Op, Temp, Trap};

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Add => Lifter::add,
        Adc => Lifter::adc,
        Sub => Lifter::sub,
        Sbb => Lifter::sbb,
        Cmp => Lifter::cmp,
        Neg => Lifter::neg,
        Inc => |l| l.step(Source::Increment, 1),
        Dec => |l| l.step(Source::Decrement, -1),
        And => |l| l.logic(BinaryOp::And),
        Or => |l| l.logic(BinaryOp::Or),
        Xor => |l| l.logic(BinaryOp::Xor),
        Test => Lifter::test,
        Not => Lifter::not,
        Mul => |l| l.multiply_wide(Source::Multiply, BinaryOp::UMulHigh),
        Imul if instruction.op_count() == 1 => |l| l.multiply_wide(Source::MultiplySigned, BinaryOp::SMulHigh),
        Imul => Lifter::imul,
        Div => |l| l.divide(false),
        Idiv => |l| l.divide(true),
        _ => return None,
    })
}

impl Lifter {
    fn add(&mut self) {
        let (a, b) = self.read_both();
        let sum = self.ir.add(a, b);
        self.set_flags(Source::Add, &[sum, b]);
        self.write(0, sum);
    }

    fn adc(&mut self) {
        let (a, b) = self.read_both();
        let carry = self.flag(Flag::Carry);
        let (partial, extra) = (self.ir.add(a, b), self.ir.zero_extend(carry, a.width()));
        let sum = self.ir.add(partial, extra);
        self.set_flags(Source::AddWithCarry, &[sum, b, carry]);
        self.write(0, sum);
    }

    /// The operands of a subtraction. A register taken from itself is as good as zero, and then depends on nothing.
    fn read_for_subtraction(&mut self) -> (Temp, Temp) {
        if !self.operands_are_same() {
            return self.read_both();
        }
        let zero = self.ir.constant(0, self.width(0));
        (zero, zero)
    }

    fn sub(&mut self) {
        let (a, b) = self.read_for_subtraction();
        let difference = self.ir.sub(a, b);
        self.set_flags(Source::Sub, &[a, b]);
        self.write(0, difference);
    }

    fn sbb(&mut self) {
        let (a, b) = self.read_for_subtraction();
        let borrow = self.flag(Flag::Carry);
        let difference = self.subtract(a, b, Some(borrow));
        self.set_flags(Source::SubWithBorrow, &[a, b, borrow]);
        self.write(0, difference);
    }

    fn cmp(&mut self) {
        let (a, b) = self.read_for_subtraction();
        self.set_flags(Source::Sub, &[a, b]);
    }

    fn neg(&mut self) {
        let value = self.read(0);
        let (zero, negated) = (self.ir.constant(0, value.width()), self.ir.unary(UnaryOp::Neg, value));
        self.set_flags(Source::Sub, &[zero, value]);
        self.write(0, negated);
    }

    fn step(&mut self, source: Source, step: i64) {
        let value = self.read(0);
        let (result, carry) = (self.offset(value, step), self.flag(Flag::Carry));
        self.set_flags(source, &[result, carry]);
        self.write(0, result);
    }

    fn logic(&mut self, op: BinaryOp) {
        let (a, b) = self.read_both();
        let result = self.ir.binary(op, a, b);
        self.set_flags(Source::Logic, &[result]);
        self.write(0, result);
    }

    fn test(&mut self) {
        let (a, b) = self.read_both();
        let result = self.ir.and(a, b);
        self.set_flags(Source::Logic, &[result]);
    }

    fn not(&mut self) {
        let value = self.read(0);
        let result = self.ir.not(value);
        self.write(0, result);
    }

    fn imul(&mut self) {
        let last = self.instruction.op_count() - 1;
        let (a, b) = (self.read(last - 1), self.read(last));
        let product = self.ir.mul(a, b);
        self.set_flags(Source::MultiplySigned, &[a, b]);
        self.write(0, product);
    }

    fn multiply_wide(&mut self, source: Source, high_half: BinaryOp) {
        let b = self.read(0);
        let a = self.ir.get(reg::RAX, b.width());
        let (high, low) = (self.ir.binary(high_half, a, b), self.ir.mul(a, b));
        self.set_flags(source, &[a, b]);
        self.set_accumulator_pair(high, low);
    }

    /// The high and the low half of `rdx:rax`, or of `ax` for halves of 8 bits.
    fn accumulator_pair(&mut self, width: u32) -> (Temp, Temp) {
        let high = if width == 8 { self.read_register(Register::AH) } else { self.ir.get(reg::RDX, width) };
        (high, self.ir.get(reg::RAX, width))
    }

    fn set_accumulator_pair(&mut self, high: Temp, low: Temp) {
        if low.width() == 8 {
            let both = self.ir.concat(high, low);
            self.set(reg::RAX, both);
        } else {
            self.set(reg::RAX, low);
            self.set(reg::RDX, high);
        }
    }

    /// The flags are undefined afterwards, and stay as they are.
    fn divide(&mut self, signed: bool) {
        let divisor = self.read(0);
        let width = divisor.width();
        let (high, low) = self.accumulator_pair(width);
        let is_narrow = if signed { self.is_sign_fill(high, low) } else { self.ir.as_constant(high) == Some(0) };
        let wide = |l: &mut Self, part, result_width| {
            let division = Division { part, signed, bits: width as u8 };
            l.ir.call(Intrinsic::Divide(division), &[high, low, divisor], result_width)
        };
        let fails = if is_narrow {
            self.narrow_division_fails(signed, low, divisor)
        } else {
            wide(self, DivisionPart::Fails, 1)
        };
        self.ir.trap_if(fails, Trap::Arithmetic);
        let [quotient, remainder] = match (is_narrow, signed) {
            (true, true) => [BinaryOp::SDiv, BinaryOp::SRem].map(|op| self.ir.binary(op, low, divisor)),
            (true, false) => [BinaryOp::UDiv, BinaryOp::URem].map(|op| self.ir.binary(op, low, divisor)),
            (false, _) => [DivisionPart::Quotient, DivisionPart::Remainder].map(|part| wide(self, part, width)),
        };
        self.set_accumulator_pair(remainder, quotient);
    }

    fn narrow_division_fails(&mut self, signed: bool, dividend: Temp, divisor: Temp) -> Temp {
        let by_zero = self.is_zero(divisor);
        if !signed {
            return by_zero;
        }
        let is_smallest = self.ir.with_constant(BinaryOp::Eq, dividend, 1 << (dividend.width() - 1));
        let by_minus_one = self.ir.with_constant(BinaryOp::Eq, divisor, u64::MAX);
        let overflows = self.ir.and(is_smallest, by_minus_one);
        self.ir.or(by_zero, overflows)
    }

    /// Whether `high` is known to be copies of the sign of `low`, as after `cdq`.
    fn is_sign_fill(&self, high: Temp, low: Temp) -> bool {
        let Some(Op::Binary(BinaryOp::AShr, value, count)) = self.ir.op_of(high) else { return false };
        // Each read of part of a register is an operation of its own.
        let is_same_part =
            matches!(self.ir.op_of(low), Some(part @ Op::Extract(..)) if self.ir.op_of(value) == Some(part));
        (value == low || is_same_part) && self.ir.as_constant(count) == Some((low.width() - 1).into())
    }
}
