//! Shifts and rotations. A count of zero leaves the flags alone.

use iced_x86::{Instruction, Mnemonic};

use super::flags::{Flag, Source};
use super::lifter::{Lifter, Meaning};
use crate::expr::BinaryOp::{self, AShr, And, LShr, RotateLeft, Shl, URem};
use crate::expr::UnaryOp;
use crate::ir::Temp;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    Some(match instruction.mnemonic() {
        Mnemonic::Shl | Mnemonic::Sal => |l| l.shift(Shl, Source::ShiftLeft),
        Mnemonic::Shr => |l| l.shift(LShr, Source::ShiftRight),
        Mnemonic::Sar => |l| l.shift(AShr, Source::ShiftRightSigned),
        Mnemonic::Rol => |l| l.rotate(Shl),
        Mnemonic::Ror => |l| l.rotate(LShr),
        Mnemonic::Rcl => |l| l.rotate_through_carry(Shl, LShr),
        Mnemonic::Rcr => |l| l.rotate_through_carry(LShr, Shl),
        Mnemonic::Shld => |l| l.shift_double(Shl, LShr),
        Mnemonic::Shrd => |l| l.shift_double(LShr, Shl),
        _ => return None,
    })
}

impl Lifter {
    /// The first operand, and the bits of the last one that count, in the same width.
    fn value_and_count(&mut self) -> (Temp, Temp) {
        let (value, count) = (self.read(0), self.read(self.instruction.op_count() - 1));
        let count = self.ir.with_constant(And, count, if value.width() == 64 { 63 } else { 31 });
        (value, self.ir.zero_extend(count, value.width()))
    }

    /// `total - count`.
    fn rest_of(&mut self, total: u32, count: Temp) -> Temp {
        let total = self.ir.constant(total.into(), count.width());
        self.ir.sub(total, count)
    }

    fn update_flags_unless_zero<const N: usize>(&mut self, count: Temp, values: [(Flag, Temp); N]) {
        let unmoved = self.is_zero(count);
        let values = values.map(|(flag, new)| {
            let old = self.flag(flag);
            (flag, self.ir.ite(unmoved, old, new))
        });
        self.update_flags(&values);
    }

    fn shift(&mut self, op: BinaryOp, source: Source) {
        let (value, count) = self.value_and_count();
        let result = self.ir.binary(op, value, count);
        match self.ir.as_constant(count) {
            Some(0) => {}
            Some(_) => self.set_flags(source, &[value, count]),
            None => {
                let before = self.arithmetic_flags();
                self.set_flags(source, &[value, count, before]);
            }
        }
        self.write(0, result);
    }

    fn rotate(&mut self, direction: BinaryOp) {
        let (value, count) = self.value_and_count();
        let top = value.width() - 1;
        let leftward = if direction == Shl { count } else { self.ir.unary(UnaryOp::Neg, count) };
        let leftward = self.ir.with_constant(And, leftward, top.into());
        let result = self.ir.binary(RotateLeft, value, leftward);
        let carry = self.ir.extract(result, if direction == Shl { 0 } else { top }, 1);
        let overflow = self.sign_changed(value, result);
        self.update_flags_unless_zero(count, [(Flag::Carry, carry), (Flag::Overflow, overflow)]);
        self.write(0, result);
    }

    fn rotate_through_carry(&mut self, forward: BinaryOp, backward: BinaryOp) {
        let (value, mut count) = self.value_and_count();
        let width = value.width();
        if width < 32 {
            count = self.ir.with_constant(URem, count, (width + 1).into());
        }
        let old_carry = self.flag(Flag::Carry);
        let old_carry = self.ir.zero_extend(old_carry, width);
        let carry_place = if forward == Shl { self.offset(count, -1) } else { self.rest_of(width, count) };
        let wrap_count = self.rest_of(width + 1, count);
        let moved = self.ir.binary(forward, value, count);
        let (entered, wrapped) = (self.ir.shl(old_carry, carry_place), self.ir.binary(backward, value, wrap_count));
        let filling = self.ir.or(entered, wrapped);
        let result = self.ir.or(moved, filling);
        let (carry, overflow) = (self.last_bit_out(forward, value, count), self.sign_changed(value, result));
        self.update_flags_unless_zero(count, [(Flag::Carry, carry), (Flag::Overflow, overflow)]);
        self.write(0, result);
    }

    fn shift_double(&mut self, forward: BinaryOp, backward: BinaryOp) {
        let (value, count) = self.value_and_count();
        let (source, rest) = (self.read(1), self.rest_of(value.width(), count));
        let (moved, filling) = (self.ir.binary(forward, value, count), self.ir.binary(backward, source, rest));
        let result = self.ir.or(moved, filling);
        let flags = Flag::ALL.map(|flag| match flag {
            Flag::Carry => (flag, self.last_bit_out(forward, value, count)),
            Flag::Overflow => (flag, self.sign_changed(value, result)),
            _ => (flag, self.flag_of_result(flag, result)),
        });
        self.update_flags_unless_zero(count, flags);
        self.write(0, result);
    }
}
