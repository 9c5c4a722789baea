//! Adjustments for decimal arithmetic. Only 32-bit mode has them.

use iced_x86::{Instruction, Mnemonic, Register};

use super::flags::{Flag, Source};
use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::expr::BinaryOp::{self, Add, And, Mul, Sub, UDiv, URem};
use crate::ir::{Temp, Trap};

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    Some(match instruction.mnemonic() {
        Mnemonic::Daa => |l| l.adjust_packed(Add),
        Mnemonic::Das => |l| l.adjust_packed(Sub),
        Mnemonic::Aaa => |l| l.adjust_unpacked(Add),
        Mnemonic::Aas => |l| l.adjust_unpacked(Sub),
        Mnemonic::Aam => Lifter::split_digits,
        Mnemonic::Aad => Lifter::join_digits,
        _ => return None,
    })
}

impl Lifter {
    /// Whether the low `width` bits of `al` are above `most`, or `flag` says that they have carried.
    fn has_overflowed(&mut self, width: u32, most: u64, flag: Flag) -> Temp {
        let (digits, most) = (self.ir.get(reg::RAX, width), self.ir.constant(most, width));
        let (is_above, has_carried) = (self.ir.ult(most, digits), self.flag(flag));
        self.ir.or(is_above, has_carried)
    }

    fn adjusted_if(&mut self, condition: Temp, op: BinaryOp, value: Temp, amount: u64) -> Temp {
        let adjusted = self.ir.with_constant(op, value, amount);
        self.ir.ite(condition, adjusted, value)
    }

    fn adjust_packed(&mut self, op: BinaryOp) {
        let (low, high) = (self.has_overflowed(4, 9, Flag::Adjust), self.has_overflowed(8, 0x99, Flag::Carry));
        let old = self.ir.get(reg::RAX, 8);
        let half_done = self.adjusted_if(low, op, old, 6);
        let result = self.adjusted_if(high, op, half_done, 0x60);
        let wraps = if op == Sub { self.ir.ult(old, half_done) } else { self.ir.ult(half_done, old) };
        let carry = self.ir.or(high, wraps);
        let flags = Flag::ALL.map(|flag| match flag {
            Flag::Carry => (flag, carry),
            Flag::Adjust => (flag, low),
            _ => (flag, self.flag_of_result(flag, result)),
        });
        self.define_flags(&flags);
        self.set(reg::RAX, result);
    }

    fn adjust_unpacked(&mut self, op: BinaryOp) {
        let (carries, old) = (self.has_overflowed(4, 9, Flag::Adjust), self.ir.get(reg::RAX, 16));
        let adjusted = self.adjusted_if(carries, op, old, 0x106);
        let result = self.ir.with_constant(And, adjusted, 0xff0f);
        self.define_flags(&[(Flag::Carry, carries), (Flag::Adjust, carries)]);
        self.set(reg::RAX, result);
    }

    fn split_digits(&mut self) {
        let (value, base) = (self.ir.get(reg::RAX, 8), self.read(0));
        let by_zero = self.is_zero(base);
        self.ir.trap_if(by_zero, Trap::Arithmetic);
        let [high, low] = [UDiv, URem].map(|op| self.ir.binary(op, value, base));
        let both = self.ir.concat(high, low);
        self.set_flags(Source::Logic, &[low]);
        self.set(reg::RAX, both);
    }

    fn join_digits(&mut self) {
        let (high, low) = (self.read_register(Register::AH), self.ir.get(reg::RAX, 8));
        let scaled = self.ir.with_constant(Mul, high, self.instruction.immediate8().into());
        let sum = self.ir.add(scaled, low);
        let both = self.ir.zero_extend(sum, 16);
        self.set_flags(Source::Logic, &[sum]);
        self.set(reg::RAX, both);
    }
}
