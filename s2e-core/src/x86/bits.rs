//! Instructions that test, find and count bits.
//!
//! A scan of a symbolic value forks on the position. All that a scan sets is computed from the position and not from
//! the value, so that it is concrete on each of those paths.

use iced_x86::{Instruction, Mnemonic};

use super::flags::Flag;
use super::lifter::{Lifter, Meaning};
use super::operands::slot_of;
use crate::expr::{BinaryOp, UnaryOp};
use crate::ir::Temp;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Bt => |l| _ = l.test_bit(),
        Bts => |l| l.change_bit(BinaryOp::Or),
        Btr => |l| l.change_bit(BinaryOp::And),
        Btc => |l| l.change_bit(BinaryOp::Xor),
        Bsf => |l| l.scan(UnaryOp::TrailingZeros),
        Bsr => |l| l.scan(UnaryOp::LeadingZeros),
        Tzcnt => |l| l.count_zeros(UnaryOp::TrailingZeros),
        Lzcnt => |l| l.count_zeros(UnaryOp::LeadingZeros),
        Popcnt => Lifter::popcnt,
        _ => return None,
    })
}

impl Lifter {
    /// Copies the bit to the carry flag. Gives the word that holds it, and its position there.
    fn test_bit(&mut self) -> (Temp, Temp) {
        let (width, number) = (self.width(0), self.read(1));
        if self.register_operand(0).is_none() && self.register_operand(1).is_some() {
            self.move_address_to_bit(number);
        }
        let word = self.read(0);
        let position = self.ir.with_constant(BinaryOp::And, number, (width - 1).into());
        let position = self.ir.zero_extend(position, width);
        let flags = [(Flag::Carry, self.bit_at(word, position)), (Flag::Zero, self.flag(Flag::Zero))];
        self.define_flags(&flags);
        (word, position)
    }

    /// A bit number in a register is signed, and reaches beyond the memory operand.
    fn move_address_to_bit(&mut self, number: Temp) {
        let (width, address_width) = (number.width(), self.address_width());
        let number = self.ir.sign_extend(number, 64);
        let words = self.ir.with_constant(BinaryOp::AShr, number, width.ilog2().into());
        let bytes = self.ir.with_constant(BinaryOp::Shl, words, (width / 8).ilog2().into());
        let (start, bytes) = (self.effective_address(address_width), self.ir.resize(bytes, address_width));
        let offset = self.ir.add(start, bytes);
        self.operand_address = Some(self.in_segment(offset));
    }

    fn change_bit(&mut self, op: BinaryOp) {
        let (word, position) = self.test_bit();
        let one = self.ir.constant(1, word.width());
        let bit = self.ir.shl(one, position);
        let mask = if op == BinaryOp::And { self.ir.not(bit) } else { bit };
        let result = self.ir.binary(op, word, mask);
        self.write(0, result);
    }

    /// The zeros at one end of the second operand, and whether that is all of it.
    fn zeros_at(&mut self, end: UnaryOp) -> (Temp, Temp) {
        let value = self.read(1);
        let zeros = self.ir.unary(end, value);
        (zeros, self.ir.with_constant(BinaryOp::Eq, zeros, value.width().into()))
    }

    /// Without a set bit the destination keeps its value, as on real CPUs.
    fn scan(&mut self, end: UnaryOp) {
        let (zeros, is_empty) = self.zeros_at(end);
        let from_top = if end == UnaryOp::LeadingZeros { zeros.width() - 1 } else { 0 };
        let position = self.ir.with_constant(BinaryOp::Xor, zeros, from_top.into());
        self.define_flags(&[(Flag::Zero, is_empty)]);
        let found = self.ir.not(is_empty);
        self.set_if(found, slot_of(self.instruction.op0_register()), position);
    }

    fn count_zeros(&mut self, end: UnaryOp) {
        let (zeros, is_empty) = self.zeros_at(end);
        let has_none = self.is_zero(zeros);
        self.define_flags(&[(Flag::Carry, is_empty), (Flag::Zero, has_none)]);
        self.write(0, zeros);
    }

    fn popcnt(&mut self) {
        let value = self.read(1);
        let (ones, is_empty) = (self.ir.unary(UnaryOp::CountOnes, value), self.is_zero(value));
        self.define_flags(&[(Flag::Zero, is_empty)]);
        self.write(0, ones);
    }
}
