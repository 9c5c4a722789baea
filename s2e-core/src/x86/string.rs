//! String instructions. With a `rep` prefix, one pass does one element and jumps back to the instruction.

use iced_x86::{Instruction, Mnemonic, OpKind};

use super::flags::Source;
use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::ir::{Destination, Exit, JumpKind, Temp};
use crate::registers::Slot;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        // SSE2 has a `movsd` and a `cmpsd` too.
        _ if !instruction.is_string_instruction() => return None,
        Movsb | Movsw | Movsd | Movsq | Stosb | Stosw | Stosd | Stosq | Lodsb | Lodsw | Lodsd | Lodsq => {
            Lifter::copy_element
        }
        Cmpsb | Cmpsw | Cmpsd | Cmpsq | Scasb | Scasw | Scasd | Scasq => Lifter::compare_element,
        _ => return None,
    })
}

/// The register that points into a string, and how many of its bits count.
fn pointer_of(kind: OpKind) -> Option<(Slot, u32)> {
    Some(match kind {
        OpKind::MemorySegRSI => (reg::RSI, 64),
        OpKind::MemorySegESI => (reg::RSI, 32),
        OpKind::MemorySegSI => (reg::RSI, 16),
        OpKind::MemoryESRDI => (reg::RDI, 64),
        OpKind::MemoryESEDI => (reg::RDI, 32),
        OpKind::MemoryESDI => (reg::RDI, 16),
        _ => return None,
    })
}

impl Lifter {
    fn copy_element(&mut self) {
        if self.count_repetition() {
            self.exit = Some(Exit::Jump(Destination::Direct(self.instruction.ip()), JumpKind::Plain));
        }
        let value = self.read_element(1);
        match self.next_element(0) {
            Some(address) => self.ir.store(address, value, false),
            None => self.write(0, value),
        }
    }

    fn compare_element(&mut self) {
        let repeats = self.count_repetition();
        let (a, b) = (self.read_element(0), self.read_element(1));
        self.set_flags(Source::Sub, &[a, b]);
        if repeats {
            let equal = self.ir.eq(a, b);
            let goes_on = if self.instruction.has_repne_prefix() { self.ir.not(equal) } else { equal };
            self.exit = Some(Exit::Branch(goes_on, self.instruction.ip()));
        }
    }

    /// Whether the instruction repeats. If so, it is skipped when the counter is zero, and counts it down otherwise.
    fn count_repetition(&mut self) -> bool {
        let repeats = self.instruction.has_rep_prefix() || self.instruction.has_repne_prefix();
        if repeats && let Some((_, width)) = self.instruction.op_kinds().find_map(pointer_of) {
            let counter = self.ir.get(reg::RCX, width);
            let is_done = self.is_zero(counter);
            self.ir.skip_if(is_done);
            let counter = self.offset(counter, -1);
            self.set(reg::RCX, counter);
        }
        repeats
    }

    fn read_element(&mut self, operand: u32) -> Temp {
        match self.next_element(operand) {
            Some(address) => self.ir.load(address, self.width(operand), false),
            None => self.read(operand),
        }
    }

    /// For an operand in memory: gives its address, and moves its pointer on.
    fn next_element(&mut self, operand: u32) -> Option<Temp> {
        let (slot, width) = pointer_of(self.instruction.op_kind(operand))?;
        let size = u64::from(self.width(operand) / 8);
        let (up, down) = (self.ir.constant(size, width), self.ir.constant(size.wrapping_neg(), width));
        let backward = self.ir.get(reg::DIRECTION, 1);
        let (pointer, step) = (self.ir.get(slot, width), self.ir.ite(backward, down, up));
        let moved = self.ir.add(pointer, step);
        self.set(slot, moved);
        Some(if slot == reg::RSI { self.in_segment(pointer) } else { pointer })
    }
}
