//! SSE and SSE2 on `xmm` registers, and how their operands are read and written.

mod float;
mod integer;
mod shuffle;
mod transfer;

use iced_x86::Instruction;
use smallvec::SmallVec;

use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::ir::Temp;
use crate::registers::Slot;

/// The low and the high 64 bits.
type Vector = [Temp; 2];
/// The lowest comes first.
type Lanes = SmallVec<[Temp; 4]>;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    // The MMX forms have the same mnemonics.
    if instruction.op0_register().is_mm() || instruction.op1_register().is_mm() {
        return None;
    }
    transfer::meaning(instruction)
        .or_else(|| integer::meaning(instruction))
        .or_else(|| shuffle::meaning(instruction))
        .or_else(|| float::meaning(instruction))
}

impl Lifter {
    fn xmm_operand(&self, operand: u32) -> Option<[Slot; 2]> {
        self.register_operand(operand).filter(|register| register.is_xmm()).map(|register| reg::xmm(register.number()))
    }

    /// The register that the first operand names.
    fn xmm_destination(&self) -> [Slot; 2] {
        reg::xmm(self.instruction.op0_register().number())
    }

    /// Reads 128 bits, which in memory must be aligned.
    fn read_vector(&mut self, operand: u32) -> Vector {
        if self.register_operand(operand).is_none() {
            self.require_alignment();
        }
        self.read_unaligned(operand)
    }

    fn read_unaligned(&mut self, operand: u32) -> Vector {
        match self.xmm_operand(operand) {
            Some(slots) => slots.map(|slot| self.ir.get(slot, 64)),
            None => [self.load_at(0, 64), self.load_at(8, 64)],
        }
    }

    /// The low bits of a register of either kind, or that many of memory.
    fn read_low(&mut self, operand: u32, width: u32) -> Temp {
        match self.xmm_operand(operand) {
            Some([low, _]) => self.ir.get(low, width),
            None => {
                let value = self.read(operand);
                self.ir.extract(value, 0, width)
            }
        }
    }

    /// The lowest `count` lanes of an operand.
    fn read_lanes(&mut self, operand: u32, bits: u32, count: u32) -> Lanes {
        let words =
            if bits * count == 128 { self.read_vector(operand) } else { [self.read_low(operand, bits * count); 2] };
        (0..count).map(|number| self.lane(words, bits, number)).collect()
    }

    fn lane(&mut self, vector: Vector, bits: u32, number: u32) -> Temp {
        self.ir.extract(vector[(number * bits / 64) as usize], number * bits % 64, bits)
    }

    /// Writes the first operand. In a register, halves of less than 64 bits are extended with zeros.
    fn write_vector(&mut self, [low, high]: Vector) {
        if let Some([low_slot, high_slot]) = self.xmm_operand(0) {
            self.ir.put(low_slot, low);
            self.ir.put(high_slot, high);
        } else {
            self.store_at(0, low);
            self.store_at(8, high);
        }
    }

    /// Writes the lowest lanes of the first operand, a register, and clears the others.
    fn write_lanes(&mut self, lanes: &[Temp]) {
        let mut halves = lanes.chunks(64 / lanes[0].width() as usize);
        let vector = [(); 2].map(|()| match halves.next() {
            Some(half) => self.join(half),
            None => self.ir.constant(0, 64),
        });
        self.write_vector(vector);
    }

    /// The immediate that is the last operand.
    fn selector(&self) -> u32 {
        self.instruction.immediate8().into()
    }
}
