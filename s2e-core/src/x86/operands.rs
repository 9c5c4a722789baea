//! Reads and writes the integer operands of an instruction, and the stack.

use iced_x86::{OpKind, Register};

use super::lifter::Lifter;
use super::{Bitness, reg, segments};
use crate::expr::BinaryOp;
use crate::ir::{Temp, Trap};
use crate::registers::Slot;

/// The slot that holds a general register of any width.
pub(super) fn slot_of(register: Register) -> Slot {
    Slot(register.full_register().number() as u8)
}

fn width_of(register: Register) -> u32 {
    register.size() as u32 * 8
}

fn is_high_byte(register: Register) -> bool {
    (Register::AH..=Register::BH).contains(&register)
}

impl Lifter {
    /// The register that an operand names, if it is one.
    pub fn register_operand(&self, operand: u32) -> Option<Register> {
        (self.instruction.op_kind(operand) == OpKind::Register).then(|| self.instruction.op_register(operand))
    }

    /// Whether the first two operands are one register.
    pub fn operands_are_same(&self) -> bool {
        self.register_operand(0).is_some_and(|first| self.register_operand(1) == Some(first))
    }

    /// The bits of an operand. An immediate has those that it is extended to.
    pub fn width(&self, operand: u32) -> u32 {
        match self.instruction.op_kind(operand) {
            OpKind::Register => width_of(self.instruction.op_register(operand)),
            OpKind::Immediate8 => 8,
            OpKind::Immediate16 | OpKind::Immediate8to16 => 16,
            OpKind::Immediate32 | OpKind::Immediate8to32 => 32,
            OpKind::Immediate64 | OpKind::Immediate8to64 | OpKind::Immediate32to64 => 64,
            _ => self.instruction.memory_size().size() as u32 * 8,
        }
    }

    pub fn read(&mut self, operand: u32) -> Temp {
        match self.instruction.op_kind(operand) {
            OpKind::Register => self.read_register(self.instruction.op_register(operand)),
            OpKind::Memory => self.load_at(0, self.width(operand)),
            _ => self.ir.constant(self.instruction.immediate(operand), self.width(operand)),
        }
    }

    /// The first two operands. If they are one register, they are one temp.
    pub fn read_both(&mut self) -> (Temp, Temp) {
        let first = self.read(0);
        (first, if self.operands_are_same() { first } else { self.read(1) })
    }

    pub fn write(&mut self, operand: u32, value: Temp) {
        debug_assert_eq!(value.width(), self.width(operand));
        match self.register_operand(operand) {
            Some(register) => self.write_register(register, value),
            None => self.store_at(0, value),
        }
    }

    pub fn read_register(&mut self, register: Register) -> Temp {
        if is_high_byte(register) {
            let word = self.ir.get(slot_of(register), 16);
            return self.ir.extract(word, 8, 8);
        }
        self.ir.get(slot_of(register), width_of(register))
    }

    pub fn write_register(&mut self, register: Register, mut value: Temp) {
        if is_high_byte(register) {
            let low = self.ir.get(slot_of(register), 8);
            value = self.ir.concat(value, low);
        }
        self.set(slot_of(register), value);
    }

    /// Writes the low bits of a general register. 32 bits clear the rest of it; 8 and 16 keep it.
    pub fn set(&mut self, slot: Slot, value: Temp) {
        if value.width() >= 32 { self.ir.put(slot, value) } else { self.replace_low_bits(slot, value) }
    }

    /// Like [`Self::set`], but leaves all 64 bits alone where `condition` does not hold.
    pub fn set_if(&mut self, condition: Temp, slot: Slot, value: Temp) {
        let width = if value.width() == 32 { 64 } else { value.width() };
        let (old, new) = (self.ir.get(slot, width), self.ir.zero_extend(value, width));
        let chosen = self.ir.ite(condition, new, old);
        self.set(slot, chosen);
    }

    pub fn put_constant(&mut self, slot: Slot, value: u64) {
        let value = self.ir.constant(value, 64);
        self.ir.put(slot, value);
    }

    /// Writes the low bits of a slot, and keeps the others.
    pub fn replace_low_bits(&mut self, slot: Slot, mut value: Temp) {
        if value.width() < 64 {
            let old = self.ir.get(slot, 64);
            let kept = self.ir.extract(old, value.width(), 64 - value.width());
            value = self.ir.concat(kept, value);
        }
        self.ir.put(slot, value);
    }

    /// The bits in which the memory operand's offset is computed.
    pub fn address_width(&self) -> u32 {
        match (self.instruction.memory_base(), self.instruction.memory_index()) {
            // Without a register to show it, the displacement has the size of an address.
            (Register::None, index) if index.is_vector_register() => self.instruction.memory_displ_size() * 8,
            (Register::None, Register::None) if self.instruction.memory_displ_size() == 2 => 16,
            (Register::None, Register::None) => self.bitness.bits(),
            (Register::None, register) | (register, _) => width_of(register),
        }
    }

    /// The low `width` bits of the memory operand's offset in its segment, without an index that is a vector.
    pub fn effective_address(&mut self, width: u32) -> Temp {
        let (base, index) = (self.instruction.memory_base(), self.instruction.memory_index());
        // The decoder has already added the program counter to a displacement that is relative to it.
        let mut sum = base.is_gpr().then(|| self.ir.get(slot_of(base), width));
        if index.is_gpr() {
            let index = self.ir.get(slot_of(index), width.min(width_of(index)));
            let index = self.ir.zero_extend(index, width);
            let scaled =
                self.ir.with_constant(BinaryOp::Shl, index, self.instruction.memory_index_scale().ilog2().into());
            sum = Some(sum.map_or(scaled, |base| self.ir.add(base, scaled)));
        }
        match sum {
            Some(sum) => self.offset(sum, self.instruction.memory_displacement64() as i64),
            None => self.ir.constant(self.instruction.memory_displacement64(), width),
        }
    }

    /// The address of the memory operand. It stays the same if the instruction goes on to change its registers.
    pub fn address(&mut self) -> Temp {
        if let Some(address) = self.operand_address {
            return address;
        }
        let offset = self.effective_address(self.address_width());
        let address = self.in_segment(offset);
        *self.operand_address.insert(address)
    }

    pub fn is_on_stack(&self) -> bool {
        matches!(self.instruction.memory_base(), Register::RSP | Register::RBP | Register::ESP | Register::EBP)
            && segments::slots_of(self.instruction.segment_prefix()).is_none()
    }

    /// Loads from `offset` bytes into the memory operand.
    pub fn load_at(&mut self, offset: i64, width: u32) -> Temp {
        let start = self.address();
        let address = self.offset(start, offset);
        self.ir.load(address, width, self.is_on_stack())
    }

    /// Stores at `offset` bytes into the memory operand.
    pub fn store_at(&mut self, offset: i64, value: Temp) {
        let start = self.address();
        let address = self.offset(start, offset);
        self.store_in_segment(address, value);
    }

    /// Stores through the memory operand's segment. In 32-bit mode that of the code cannot be written.
    pub fn store_in_segment(&mut self, address: Temp, value: Temp) {
        if self.bitness == Bitness::Bits32 && self.instruction.segment_prefix() == Register::CS {
            let always = self.ir.constant(1, 1);
            self.ir.trap_if(always, Trap::Protection);
        }
        self.ir.store(address, value, self.is_on_stack());
    }

    /// Raises #GP unless the memory operand is at a multiple of `bytes`.
    pub fn require_alignment(&mut self, bytes: u32) {
        let address = self.address();
        let low_bits = self.ir.extract(address, 0, bytes.ilog2());
        let misaligned = self.is_nonzero(low_bits);
        self.ir.trap_if(misaligned, Trap::Protection);
    }

    pub fn stack_pointer(&mut self) -> Temp {
        self.ir.get(reg::RSP, self.bitness.bits())
    }

    /// The bits that the instruction pushes or pops.
    pub fn stack_operand_width(&self) -> u32 {
        self.instruction.stack_pointer_increment().unsigned_abs() * 8
    }

    pub fn push(&mut self, value: Temp) {
        let old_top = self.stack_pointer();
        let top = self.offset(old_top, -i64::from(value.width() / 8));
        self.ir.store(top, value, true);
        self.ir.put(reg::RSP, top);
    }

    pub fn pop(&mut self, width: u32) -> Temp {
        let top = self.stack_pointer();
        let value = self.ir.load(top, width, true);
        self.move_stack_pointer((width / 8).into());
        value
    }

    pub fn move_stack_pointer(&mut self, bytes: i64) {
        let old_top = self.stack_pointer();
        let top = self.offset(old_top, bytes);
        self.ir.put(reg::RSP, top);
    }

    /// `value + amount`.
    pub fn offset(&mut self, value: Temp, amount: i64) -> Temp {
        if amount == 0 { value } else { self.ir.with_constant(BinaryOp::Add, value, amount as u64) }
    }

    pub fn is_zero(&mut self, value: Temp) -> Temp {
        self.ir.with_constant(BinaryOp::Eq, value, 0)
    }

    pub fn is_nonzero(&mut self, value: Temp) -> Temp {
        let zero = self.ir.constant(0, value.width());
        self.ir.ult(zero, value)
    }

    pub fn is_negative(&mut self, value: Temp) -> Temp {
        self.ir.with_constant(BinaryOp::Slt, value, 0)
    }

    /// `!a & b`.
    pub fn and_not(&mut self, a: Temp, b: Temp) -> Temp {
        let inverse = self.ir.not(a);
        self.ir.and(inverse, b)
    }

    /// Copies of the sign of `value`, in its width.
    pub fn sign_fill(&mut self, value: Temp) -> Temp {
        self.ir.with_constant(BinaryOp::AShr, value, (value.width() - 1).into())
    }

    /// The bit of `value` at a position that need not be constant.
    pub fn bit_at(&mut self, value: Temp, position: Temp) -> Temp {
        let shifted = self.ir.lshr(value, position);
        self.ir.extract(shifted, 0, 1)
    }

    /// Parts side by side, the first one lowest.
    pub fn join(&mut self, parts: &[Temp]) -> Temp {
        parts[1..].iter().fold(parts[0], |low, &high| self.ir.concat(high, low))
    }
}
