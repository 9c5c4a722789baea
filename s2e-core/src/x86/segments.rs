//! The segment registers, with the descriptors that Linux gives a process.
//!
//! Only `fs` and `gs` can have a base, and no limit is checked.

use iced_x86::{Instruction, Mnemonic, Register};

use super::lifter::{Lifter, Meaning};
use super::{Bitness, reg};
use crate::expr::BinaryOp::{Eq, LShr, Ult};
use crate::ir::{Temp, Trap};
use crate::registers::Slot;

pub(crate) const CODE_32: u64 = 0x23;
pub(crate) const DATA: u64 = 0x2b;
pub(crate) const CODE_64: u64 = 0x33;
/// The number of the descriptor of the first of [`reg::THREAD_SEGMENTS`].
pub(crate) const FIRST_OF_THREAD: u64 = 12;
/// The slots of the selector and the base of `fs` and of `gs`.
pub(crate) const WITH_BASE: [[Slot; 2]; 2] = [[reg::FS_SELECTOR, reg::FS_BASE], [reg::GS_SELECTOR, reg::GS_BASE]];

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    let is_32_bit = instruction.code_size() == iced_x86::CodeSize::Code32;
    let [first, second] = [instruction.op0_register(), instruction.op1_register()].map(Register::is_segment_register);
    Some(match instruction.mnemonic() {
        Mnemonic::Mov if second => Lifter::move_from_segment,
        Mnemonic::Mov if first && is_32_bit => Lifter::move_to_segment,
        Mnemonic::Push if first && is_32_bit => Lifter::push_segment,
        Mnemonic::Pop if first && is_32_bit => Lifter::pop_segment,
        _ => return None,
    })
}

/// The slots of a segment's selector and base, if it has them.
pub(super) fn slots_of(segment: Register) -> Option<[Slot; 2]> {
    match segment {
        Register::FS => Some(WITH_BASE[0]),
        Register::GS => Some(WITH_BASE[1]),
        _ => None,
    }
}

impl Lifter {
    fn selector_in(&mut self, segment: Register, width: u32) -> Temp {
        let fixed = match (segment, self.bitness, slots_of(segment)) {
            (_, _, Some([selector, _])) => return self.ir.get(selector, width),
            (Register::CS, Bitness::Bits32, _) => CODE_32,
            (Register::CS, Bitness::Bits64, _) => CODE_64,
            (Register::SS, ..) | (_, Bitness::Bits32, _) => DATA,
            _ => 0,
        };
        self.ir.constant(fixed, width)
    }

    /// The address of `offset` in the instruction's segment.
    pub fn in_segment(&mut self, offset: Temp) -> Temp {
        let Some([selector, base]) = slots_of(self.instruction.segment_prefix()) else {
            return self.ir.zero_extend(offset, 64);
        };
        if self.bitness == Bitness::Bits32 {
            let selector = self.ir.get(selector, 16);
            let is_null = self.ir.with_constant(Ult, selector, 4);
            self.ir.trap_if(is_null, Trap::Protection);
        }
        let width = self.bitness.bits();
        let (base, offset) = (self.ir.get(base, width), self.ir.zero_extend(offset, width));
        let address = self.ir.add(base, offset);
        self.ir.zero_extend(address, 64)
    }

    fn load_segment(&mut self, value: Temp) {
        let selector = self.ir.extract(value, 0, 16);
        // The two lowest bits are a privilege level, which makes no difference here.
        let descriptor = self.ir.with_constant(LShr, selector, 2);
        let names = |l: &mut Self, other: u64| l.ir.with_constant(Eq, descriptor, other >> 2);
        let mut is_valid = names(self, DATA);
        if let Some([selector_slot, base_slot]) = slots_of(self.instruction.op0_register()) {
            for flat in [0, CODE_32, CODE_64] {
                let is_flat = names(self, flat);
                is_valid = self.ir.or(is_valid, is_flat);
            }
            let mut base = self.ir.constant(0, 32);
            for (number, slot) in (FIRST_OF_THREAD..).zip(reg::THREAD_SEGMENTS) {
                let (is_named, segment) = (names(self, number << 3), self.ir.get(slot, 64));
                let (is_defined, its_base) = (self.is_nonzero(segment), self.ir.extract(segment, 0, 32));
                let is_chosen = self.ir.and(is_named, is_defined);
                (is_valid, base) = (self.ir.or(is_valid, is_chosen), self.ir.ite(is_chosen, its_base, base));
            }
            self.fault_unless(is_valid);
            let (selector, base) = (self.ir.pin(selector), self.ir.pin(base));
            self.ir.put(selector_slot, selector);
            self.ir.put(base_slot, base);
        } else {
            self.fault_unless(is_valid);
        }
    }

    fn fault_unless(&mut self, condition: Temp) {
        let fails = self.ir.not(condition);
        self.ir.trap_if(fails, Trap::Protection);
    }

    fn move_from_segment(&mut self) {
        let selector = self.selector_in(self.instruction.op1_register(), self.width(0));
        self.write(0, selector);
    }

    fn move_to_segment(&mut self) {
        let value = self.read(1);
        self.load_segment(value);
    }

    fn push_segment(&mut self) {
        let selector = self.selector_in(self.instruction.op0_register(), self.stack_operand_width());
        self.push(selector);
    }

    fn pop_segment(&mut self) {
        let value = self.pop(self.stack_operand_width());
        self.load_segment(value);
    }
}
