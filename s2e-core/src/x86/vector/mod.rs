//! SSE up to 4.2, AVX, AVX2, FMA and F16C, and how their operands are read and written.
//!
//! An instruction with a VEX prefix shares the meaning of its SSE namesake. It differs only in its operands: the first
//! source is not the destination, vectors may have 256 bits and need not be aligned, and writes clear the bits above.

mod float;
mod integer;
mod masked;
mod shuffle;
mod text;
mod transfer;

use std::sync::LazyLock;

use iced_x86::{EncodingKind, Instruction, Mnemonic};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::ir::Temp;
use crate::registers::Slot;

/// Words of 64 bits, or lanes. The lowest comes first.
type Parts = SmallVec<[Temp; 8]>;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    // The MMX forms have the same mnemonics.
    if instruction.op0_register().is_mm() || instruction.op1_register().is_mm() {
        return None;
    }
    let name = instruction.mnemonic();
    let name = if instruction.encoding() == EncodingKind::VEX { SSE_NAMES[name as usize] } else { name };
    transfer::meaning(name)
        .or_else(|| integer::meaning(name))
        .or_else(|| shuffle::meaning(name))
        .or_else(|| float::meaning(name))
        .or_else(|| masked::meaning(name))
        .or_else(|| text::meaning(name))
}

/// For each mnemonic, the one without its leading `v` if there is one, and otherwise itself.
static SSE_NAMES: LazyLock<Vec<Mnemonic>> = LazyLock::new(|| {
    let text = |name: Mnemonic| format!("{name:?}").to_ascii_lowercase();
    let by_text: FxHashMap<String, Mnemonic> = Mnemonic::values().map(|name| (text(name), name)).collect();
    Mnemonic::values()
        .map(|name| *text(name).strip_prefix('v').and_then(|it| by_text.get(it)).unwrap_or(&name))
        .collect()
});

impl Lifter {
    fn is_vex(&self) -> bool {
        self.instruction.encoding() == EncodingKind::VEX
    }

    /// The two operands that the instruction combines.
    fn sources(&self) -> [u32; 2] {
        if self.is_vex() { [1, 2] } else { [0, 1] }
    }

    /// The slots of the whole `ymm` register, if the operand names it or its low half.
    fn vector_operand(&self, operand: u32) -> Option<[Slot; 4]> {
        let register = self.register_operand(operand).filter(|register| register.is_vector_register())?;
        Some(reg::ymm(register.number()))
    }

    /// The words of an operand. Without a VEX prefix, 128 bits in memory must be aligned.
    fn read_vector(&mut self, operand: u32) -> Parts {
        if self.register_operand(operand).is_none() && !self.is_vex() {
            self.require_alignment(16);
        }
        self.read_unaligned(operand)
    }

    fn read_unaligned(&mut self, operand: u32) -> Parts {
        (0..self.width(operand) / 64).map(|number| self.read_word(operand, number)).collect()
    }

    fn read_word(&mut self, operand: u32, number: u32) -> Temp {
        match self.vector_operand(operand) {
            Some(slots) => self.ir.get(slots[number as usize], 64),
            None => self.load_at((8 * number).into(), 64),
        }
    }

    /// Both sources. If they are one register, they are the same temps.
    fn read_sources(&mut self) -> [Parts; 2] {
        let [first, second] = self.sources();
        let (words, is_same) = (self.read_vector(first), self.register_operand(first) == self.register_operand(second));
        [words.clone(), if is_same { words } else { self.read_vector(second) }]
    }

    /// The low bits of a register of either kind, or that many of memory.
    fn read_low(&mut self, operand: u32, width: u32) -> Temp {
        match self.vector_operand(operand) {
            Some([low, ..]) => self.ir.get(low, width),
            None => {
                let value = self.read(operand);
                self.ir.extract(value, 0, width)
            }
        }
    }

    /// The lowest `count` lanes of an operand.
    fn read_lanes(&mut self, operand: u32, bits: u32, count: u32) -> Parts {
        let words = match bits * count {
            128.. => self.read_vector(operand),
            width => Parts::from_elem(self.read_low(operand, width), 1),
        };
        (0..count).map(|number| self.lane(&words, bits, number)).collect()
    }

    /// As many lanes of an operand as it has, and as the destination has room for once they have `result_bits`.
    fn read_to_convert(&mut self, operand: u32, bits: u32, result_bits: u32) -> Parts {
        self.read_lanes(operand, bits, (self.width(operand) / bits).min(self.width(0) / result_bits))
    }

    fn lane(&mut self, words: &[Temp], bits: u32, number: u32) -> Temp {
        self.ir.extract(words[(number * bits / 64) as usize], number * bits % 64, bits)
    }

    fn split(&mut self, words: &[Temp], bits: u32) -> Parts {
        (0..words.len() as u32 * 64 / bits).map(|number| self.lane(words, bits, number)).collect()
    }

    fn words_of(&mut self, lanes: &[Temp]) -> Parts {
        lanes.chunks(64 / lanes[0].width() as usize).map(|lanes| self.join(lanes)).collect()
    }

    /// Writes the first operand.
    fn write_vector(&mut self, words: &[Temp]) {
        match self.vector_operand(0) {
            Some(slots) => self.write_slots(slots, words),
            None => (0..).step_by(8).zip(words).for_each(|(offset, &word)| self.store_at(offset, word)),
        }
    }

    /// Writes a register, and fills it up with zeros: to 128 bits, and with a VEX prefix to the top.
    fn write_slots(&mut self, slots: [Slot; 4], words: &[Temp]) {
        slots.iter().zip(words).for_each(|(&slot, &word)| self.ir.put(slot, word));
        self.clear(&slots[words.len()..if self.is_vex() { 4 } else { 2 }]);
    }

    fn clear(&mut self, slots: &[Slot]) {
        slots.iter().for_each(|&slot| self.put_constant(slot, 0));
    }

    fn write_lanes(&mut self, lanes: &[Temp]) {
        let words = self.words_of(lanes);
        self.write_vector(&words);
    }

    /// Writes the first source, with `value` for one of its lanes, to the first operand.
    fn write_one_lane(&mut self, number: u32, value: Temp) {
        self.replace_lane(self.sources()[0], number, value);
    }

    fn replace_lane(&mut self, source: u32, number: u32, value: Temp) {
        let [to, from] = [0, source].map(|operand| reg::ymm(self.instruction.op_register(operand).number()));
        let (word, low) = ((number * value.width() / 64) as usize, number * value.width() % 64);
        let (old, end, mut new) = (self.ir.get(from[word], 64), low + value.width(), value);
        if low > 0 {
            let below = self.ir.extract(old, 0, low);
            new = self.ir.concat(new, below);
        }
        if end < 64 {
            let above = self.ir.extract(old, end, 64 - end);
            new = self.ir.concat(above, new);
        }
        self.ir.put(to[word], new);
        if from != to {
            let other = self.ir.get(from[1 - word], 64);
            self.ir.put(to[1 - word], other);
        }
        if self.is_vex() {
            self.clear(&to[2..]);
        }
    }

    /// The immediate that is the last operand.
    fn selector(&self) -> u32 {
        self.instruction.immediate8().into()
    }
}
