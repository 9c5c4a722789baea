//! BMI1, BMI2 and `crc32`.

use iced_x86::{Instruction, Mnemonic};

use super::flags::{Flag, Source};
use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::expr::BinaryOp::{self, AShr, And, LShr, RotateLeft, UMulHigh, Xor};
use crate::ir::{Intrinsic, Temp};

/// That of CRC-32C, with its bits reversed.
const POLYNOMIAL: u64 = 0x82f6_3b78;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Andn => Lifter::andn,
        Blsr => |l| l.on_lowest_bit(true, |l, less, value| l.ir.and(less, value)),
        Blsmsk => |l| l.on_lowest_bit(true, |l, less, value| l.ir.xor(less, value)),
        Blsi => |l| l.on_lowest_bit(false, Lifter::and_not),
        Bextr => Lifter::bextr,
        Bzhi => Lifter::bzhi,
        Shlx => |l| l.shift_quietly(BinaryOp::Shl),
        Shrx => |l| l.shift_quietly(LShr),
        Sarx => |l| l.shift_quietly(AShr),
        Rorx => Lifter::rorx,
        Mulx => Lifter::mulx,
        Pext => |l| l.move_bits(Intrinsic::GatherBits),
        Pdep => |l| l.move_bits(Intrinsic::ScatterBits),
        Crc32 => Lifter::crc32,
        _ => return None,
    })
}

impl Lifter {
    fn write_as_logic(&mut self, result: Temp) {
        self.set_flags(Source::Logic, &[result]);
        self.write(0, result);
    }

    fn write_with_carry(&mut self, result: Temp, carry: Temp) {
        let flags = [(Flag::Carry, carry), (Flag::Zero, self.is_zero(result)), (Flag::Sign, self.is_negative(result))];
        self.define_flags(&flags);
        self.write(0, result);
    }

    fn andn(&mut self) {
        let (a, b) = (self.read(1), self.read(2));
        let result = self.and_not(a, b);
        self.write_as_logic(result);
    }

    /// `combine` takes the source less one, and the source.
    fn on_lowest_bit(&mut self, carries_at_zero: bool, combine: fn(&mut Self, Temp, Temp) -> Temp) {
        let value = self.read(1);
        let less = self.offset(value, -1);
        let result = combine(self, less, value);
        let carry = if carries_at_zero { self.is_zero(value) } else { self.is_nonzero(value) };
        self.write_with_carry(result, carry);
    }

    /// A byte of the last operand, in the width of the operands.
    fn control_byte(&mut self, low: u32) -> Temp {
        let control = self.read(2);
        let byte = self.ir.extract(control, low, 8);
        self.ir.zero_extend(byte, control.width())
    }

    fn low_bits(&mut self, value: Temp, count: Temp) -> Temp {
        let ones = self.ir.constant(u64::MAX, value.width());
        let cleared = self.ir.shl(ones, count);
        self.and_not(cleared, value)
    }

    fn bextr(&mut self) {
        let (value, start, count) = (self.read(1), self.control_byte(0), self.control_byte(8));
        let shifted = self.ir.lshr(value, start);
        let result = self.low_bits(shifted, count);
        self.write_as_logic(result);
    }

    fn bzhi(&mut self) {
        let (value, count) = (self.read(1), self.control_byte(0));
        let top = self.ir.constant((value.width() - 1).into(), value.width());
        let (result, keeps_all) = (self.low_bits(value, count), self.ir.ult(top, count));
        self.write_with_carry(result, keeps_all);
    }

    fn shift_quietly(&mut self, op: BinaryOp) {
        let (value, count) = (self.read(1), self.read(2));
        let count = self.ir.with_constant(And, count, (value.width() - 1).into());
        let result = self.ir.binary(op, value, count);
        self.write(0, result);
    }

    fn rorx(&mut self) {
        let value = self.read(1);
        let leftward = u32::from(self.instruction.immediate8()).wrapping_neg() % value.width();
        let result = self.ir.with_constant(RotateLeft, value, leftward.into());
        self.write(0, result);
    }

    fn mulx(&mut self) {
        let (a, b) = (self.ir.get(reg::RDX, self.width(0)), self.read(2));
        let (low, high) = (self.ir.mul(a, b), self.ir.binary(UMulHigh, a, b));
        self.write(1, low);
        self.write(0, high);
    }

    fn move_bits(&mut self, intrinsic: Intrinsic) {
        let operands = [self.read(1), self.read(2)];
        let result = self.ir.call(intrinsic, &operands, self.width(0));
        self.write(0, result);
    }

    fn crc32(&mut self) {
        let (old, data) = (self.read(0), self.read(1));
        let old = self.ir.extract(old, 0, 32);
        let [old, data] = [old, data].map(|value| self.ir.zero_extend(value, self.width(0)));
        let mut sum = self.ir.binary(Xor, old, data);
        for _ in 0..self.width(1) {
            let lowest = self.ir.extract(sum, 0, 1);
            let spread = self.ir.sign_extend(lowest, sum.width());
            let (feedback, rest) =
                (self.ir.with_constant(And, spread, POLYNOMIAL), self.ir.with_constant(LShr, sum, 1));
            sum = self.ir.xor(rest, feedback);
        }
        self.write(0, sum);
    }
}
