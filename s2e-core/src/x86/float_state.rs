//! Instructions that save, restore and control the state of the SSE and x87 units.
//!
//! No x87 instruction computes here, so the addresses of the last one and of its operand are always zero.

use iced_x86::{Code, Instruction, Mnemonic};

use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::expr::BinaryOp::{And, Eq, Or};
use crate::ir::{Temp, Trap};
use crate::registers::Slot;

/// The six exceptions, as flags in a status word and as masks in the x87 control word.
const EXCEPTIONS: u64 = 0x3f;
/// The bits of `mxcsr` that can be set.
const MXCSR_MASK: u64 = 0xffff;
/// The bits of the x87 control word that can be changed, and the one that is always set.
const CONTROL_MASK: u64 = 0x1f3f;
const CONTROL_FIXED: u64 = 0x40;
/// The error summary and the busy bit of the x87 status word.
const STATUS_PENDING: u64 = 0x8080;
/// The condition codes and the top of the stack.
const STATUS_KEPT_BY_CLEAR: u64 = 0x7f00;
const TAG_EMPTY: u64 = 3;

/// Offsets in the area of `fxsave`.
const SAVED_MXCSR: i64 = 24;
const SAVED_STACK: i64 = 32;
const SAVED_VECTORS: i64 = 160;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Ldmxcsr => |l| l.load_mxcsr(0),
        Stmxcsr => |l| l.store_mxcsr(0),
        Fxsave | Fxsave64 => Lifter::fxsave,
        Fxrstor | Fxrstor64 => Lifter::fxrstor,
        Wait => Lifter::wait,
        Fninit => Lifter::fninit,
        Fnclex => Lifter::fnclex,
        Fldcw => Lifter::fldcw,
        Fnstcw => Lifter::fnstcw,
        Fnstsw => Lifter::fnstsw,
        Fldenv if instruction.code() == Code::Fldenv_m28byte => Lifter::fldenv,
        Fnstenv if instruction.code() == Code::Fnstenv_m28byte => Lifter::fnstenv,
        _ => return None,
    })
}

impl Lifter {
    fn load_mxcsr(&mut self, offset: i64) {
        let word = self.load_at(offset, 32);
        let reserved = self.ir.with_constant(And, word, !MXCSR_MASK);
        let sets_reserved = self.is_nonzero(reserved);
        self.ir.trap_if(sets_reserved, Trap::Protection);
        let control = self.ir.with_constant(And, word, MXCSR_MASK & !EXCEPTIONS);
        let control = self.ir.pin(control);
        self.ir.put(reg::MXCSR, control);
        let flags = self.ir.extract(word, 0, EXCEPTIONS.count_ones());
        self.ir.put(reg::MXCSR_FLAGS, flags);
    }

    fn store_mxcsr(&mut self, offset: i64) {
        let (control, flags) = (self.ir.get(reg::MXCSR, 32), self.ir.get(reg::MXCSR_FLAGS, 32));
        let word = self.ir.or(control, flags);
        self.store_at(offset, word);
    }

    /// The data registers in the area of `fxsave`: each slot with its offset and its bits.
    fn saved_registers(&self) -> impl Iterator<Item = (i64, Slot, u32)> + use<> {
        let stack = (0..8).flat_map(|number| reg::st(number).into_iter().zip([64, 16]));
        let vector_count = if self.bitness.bits() == 64 { 16 } else { 8 };
        let vectors = (0..vector_count).flat_map(reg::xmm).map(|slot| (slot, 64));
        let places = (SAVED_STACK..).step_by(8).zip(stack).chain((SAVED_VECTORS..).step_by(8).zip(vectors));
        places.map(|(offset, (slot, width))| (offset, slot, width))
    }

    fn fxsave(&mut self) {
        self.require_alignment();
        let words = [self.ir.get(reg::X87_CONTROL, 16), self.x87_status(), self.ir.get(reg::X87_IN_USE, 32)];
        let (header, zero) = (self.join(&words), self.ir.constant(0, 64));
        for (offset, word) in [(0, header), (8, zero), (16, zero)] {
            self.store_at(offset, word);
        }
        self.store_mxcsr(SAVED_MXCSR);
        let mask = self.ir.constant(MXCSR_MASK, 32);
        self.store_at(SAVED_MXCSR + 4, mask);
        for (offset, slot, _) in self.saved_registers() {
            let value = self.ir.get(slot, 64);
            self.store_at(offset, value);
        }
    }

    fn fxrstor(&mut self) {
        self.require_alignment();
        let [control, status, in_use] = [(0, 16), (2, 16), (4, 8)].map(|(offset, width)| self.load_at(offset, width));
        self.set_x87_environment(control, status, in_use);
        self.load_mxcsr(SAVED_MXCSR);
        for (offset, slot, width) in self.saved_registers() {
            let value = self.load_at(offset, width);
            self.ir.put(slot, value);
        }
    }

    fn set_x87_control(&mut self, word: Temp) {
        let chosen = self.ir.with_constant(And, word, CONTROL_MASK);
        let control = self.ir.with_constant(Or, chosen, CONTROL_FIXED);
        self.ir.put(reg::X87_CONTROL, control);
    }

    fn set_x87_environment(&mut self, control: Temp, status: Temp, in_use: Temp) {
        self.set_x87_control(control);
        let status = self.ir.with_constant(And, status, !STATUS_PENDING);
        self.ir.put(reg::X87_STATUS, status);
        self.ir.put(reg::X87_IN_USE, in_use);
    }

    fn is_exception_pending(&mut self) -> Temp {
        let [raised, masked] =
            [reg::X87_STATUS, reg::X87_CONTROL].map(|slot| self.ir.get(slot, EXCEPTIONS.count_ones()));
        let unmasked = self.ir.not(masked);
        let pending = self.ir.and(raised, unmasked);
        self.is_nonzero(pending)
    }

    fn x87_status(&mut self) -> Temp {
        let (status, is_pending) = (self.ir.get(reg::X87_STATUS, 16), self.is_exception_pending());
        let with_summary = self.ir.with_constant(Or, status, STATUS_PENDING);
        self.ir.ite(is_pending, with_summary, status)
    }

    fn wait(&mut self) {
        let is_pending = self.is_exception_pending();
        self.ir.trap_if(is_pending, Trap::Arithmetic);
    }

    fn fninit(&mut self) {
        self.put_constant(reg::X87_CONTROL, reg::INITIAL_X87_CONTROL);
        self.put_constant(reg::X87_STATUS, 0);
        self.put_constant(reg::X87_IN_USE, 0);
    }

    fn fnclex(&mut self) {
        let status = self.ir.get(reg::X87_STATUS, 16);
        let status = self.ir.with_constant(And, status, STATUS_KEPT_BY_CLEAR);
        self.ir.put(reg::X87_STATUS, status);
    }

    fn fldcw(&mut self) {
        self.wait();
        let word = self.read(0);
        self.set_x87_control(word);
    }

    fn fnstcw(&mut self) {
        let control = self.ir.get(reg::X87_CONTROL, 16);
        self.write(0, control);
    }

    fn fnstsw(&mut self) {
        let status = self.x87_status();
        self.write(0, status);
    }

    fn fldenv(&mut self) {
        self.wait();
        let [control, status, tags, _] = [0, 4, 8, 26].map(|offset| self.load_at(offset, 16));
        let empty: [Temp; 8] = std::array::from_fn(|number| {
            let tag = self.ir.extract(tags, 2 * number as u32, 2);
            self.ir.with_constant(Eq, tag, TAG_EMPTY)
        });
        let empty = self.join(&empty);
        let in_use = self.ir.not(empty);
        self.set_x87_environment(control, status, in_use);
    }

    /// A register in use is tagged as valid, whatever it holds. Loading the tags back tells only empty from in use.
    fn fnstenv(&mut self) {
        let in_use = self.ir.get(reg::X87_IN_USE, 8);
        let empty = self.ir.not(in_use);
        let tags: [Temp; 16] = std::array::from_fn(|bit| self.ir.extract(empty, bit as u32 / 2, 1));
        let (control, status, tags) = (self.ir.get(reg::X87_CONTROL, 16), self.x87_status(), self.join(&tags));
        let (zero, ones) = (self.ir.constant(0, 16), self.ir.constant(u64::MAX, 16));
        let fields = [[control, ones], [status, ones], [tags, ones], [zero; 2], [zero; 2], [zero; 2], [zero, ones]];
        for (offset, field) in (0..).step_by(4).zip(fields) {
            let field = self.join(&field);
            self.store_at(offset, field);
        }
        let all_masked = self.ir.with_constant(Or, control, EXCEPTIONS);
        self.ir.put(reg::X87_CONTROL, all_masked);
    }
}
