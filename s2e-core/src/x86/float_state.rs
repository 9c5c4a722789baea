//! Instructions that save and restore the state of the x87, SSE and AVX units.

use iced_x86::{Instruction, Mnemonic};

use super::lifter::{Lifter, Meaning};
use super::{Bitness, reg};
use crate::expr::BinaryOp::And;
use crate::ir::{Temp, Trap};
use crate::registers::Slot;

/// The exception flags of `mxcsr`, and all its bits that can be set.
const FLAG_BITS: u32 = 6;
const MXCSR_MASK: u64 = 0xffff;

/// Offsets in the area of `fxsave`, which that of `xsave` extends.
const SAVED_MXCSR: i64 = 24;
const SAVED_STACK: i64 = 32;
const SAVED_VECTORS: i64 = 160;
const HEADER: i64 = 512;
pub(super) const SAVED_UPPER_HALVES: i64 = 576;
pub(super) const EXTENDED_AREA_SIZE: u32 = 832;
/// The x87, SSE and AVX state.
pub(super) const ALL_COMPONENTS: u64 = 0b111;

/// Words with their offsets.
type Words = Vec<(i64, Temp)>;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Ldmxcsr | Vldmxcsr => Lifter::ldmxcsr,
        Stmxcsr | Vstmxcsr => Lifter::stmxcsr,
        Fxsave | Fxsave64 => Lifter::fxsave,
        Fxrstor | Fxrstor64 => Lifter::fxrstor,
        Xsave | Xsave64 => Lifter::xsave,
        Xrstor | Xrstor64 => Lifter::xrstor,
        _ => return None,
    })
}

/// How many vector registers a mode has.
fn count(bitness: Bitness) -> usize {
    2 * bitness.bytes()
}

fn vectors(bitness: Bitness) -> impl Iterator<Item = Slot> {
    (0..count(bitness)).flat_map(reg::xmm)
}

fn upper_halves(bitness: Bitness) -> impl Iterator<Item = Slot> {
    (0..count(bitness)).flat_map(|number| reg::ymm(number).into_iter().skip(2))
}

fn placed<T>(start: i64, items: impl Iterator<Item = T>) -> impl Iterator<Item = (i64, T)> {
    (start..).step_by(8).zip(items)
}

impl Lifter {
    fn mxcsr(&mut self) -> Temp {
        let [control, flags, others] =
            [reg::MXCSR, reg::MXCSR_FLAGS, reg::MXCSR_OTHER_FLAGS].map(|it| self.ir.get(it, 32));
        let flags = self.ir.or(flags, others);
        self.ir.or(control, flags)
    }

    fn set_mxcsr(&mut self, word: Temp) {
        let reserved = self.ir.with_constant(And, word, !MXCSR_MASK);
        let sets_reserved = self.is_nonzero(reserved);
        self.ir.trap_if(sets_reserved, Trap::Protection);
        let control = self.ir.with_constant(And, word, MXCSR_MASK >> FLAG_BITS << FLAG_BITS);
        let (control, flags) = (self.ir.pin(control), self.ir.extract(word, 0, FLAG_BITS));
        self.ir.put(reg::MXCSR, control);
        self.put_constant(reg::MXCSR_FLAGS, 0);
        self.ir.put(reg::MXCSR_OTHER_FLAGS, flags);
    }

    fn ldmxcsr(&mut self) {
        let word = self.read(0);
        self.set_mxcsr(word);
    }

    fn stmxcsr(&mut self) {
        let word = self.mxcsr();
        self.write(0, word);
    }

    fn saved(&mut self, start: i64, slots: impl Iterator<Item = Slot>) -> Words {
        placed(start, slots.map(|slot| self.ir.get(slot, 64))).collect()
    }

    fn saved_x87(&mut self) -> Words {
        let fields = [self.ir.get(reg::X87_CONTROL, 16), self.x87_status(), self.ir.get(reg::X87_IN_USE, 32)];
        let (first, zero) = (self.join(&fields), self.ir.constant(0, 64));
        [vec![(0, first), (8, zero), (16, zero)], self.saved(SAVED_STACK, (0..8).flat_map(reg::st))].concat()
    }

    fn saved_mxcsr(&mut self) -> Words {
        vec![(SAVED_MXCSR, self.mxcsr()), (SAVED_MXCSR + 4, self.ir.constant(MXCSR_MASK, 32))]
    }

    fn fxsave(&mut self) {
        self.require_alignment(16);
        for (offset, word) in
            [self.saved_x87(), self.saved_mxcsr(), self.saved(SAVED_VECTORS, vectors(self.bitness))].concat()
        {
            self.store_at(offset, word);
        }
    }

    /// Loads a component if it is wanted: from the area if it is there, and else as it is in a new process.
    fn restore(&mut self, [is_wanted, is_saved]: [Temp; 2], slot: Slot, saved: Temp, initial: u64) {
        let (old, initial) = (self.ir.get(slot, saved.width()), self.ir.constant(initial, saved.width()));
        let new = self.ir.ite(is_saved, saved, initial);
        let chosen = self.ir.ite(is_wanted, new, old);
        self.ir.put(slot, chosen);
    }

    fn restore_x87(&mut self, choice: [Temp; 2]) {
        let [control, status, in_use] = [(0, 16), (2, 16), (4, 8)].map(|(offset, width)| self.load_at(offset, width));
        let environment = self.x87_environment(control, status, in_use);
        for ((slot, saved), initial) in environment.into_iter().zip([reg::INITIAL_X87_CONTROL, 0, 0]) {
            self.restore(choice, slot, saved, initial);
        }
        for (offset, (slot, width)) in placed(SAVED_STACK, (0..8).flat_map(|it| reg::st(it).into_iter().zip([64, 16])))
        {
            let saved = self.load_at(offset, width);
            self.restore(choice, slot, saved, 0);
        }
    }

    fn restore_vectors(&mut self, choice: [Temp; 2], start: i64, slots: impl Iterator<Item = Slot>) {
        for (offset, slot) in placed(start, slots) {
            let saved = self.load_at(offset, 64);
            self.restore(choice, slot, saved, 0);
        }
    }

    fn fxrstor(&mut self) {
        self.require_alignment(16);
        let (always, mxcsr) = ([self.ir.constant(1, 1); 2], self.load_at(SAVED_MXCSR, 32));
        self.restore_x87(always);
        self.set_mxcsr(mxcsr);
        self.restore_vectors(always, SAVED_VECTORS, vectors(self.bitness));
    }

    /// Whether `eax` asks for the x87, the SSE and the AVX state, and for `mxcsr`, which goes with the last two.
    fn wanted_components(&mut self) -> [Temp; 4] {
        let asked = self.ir.get(reg::RAX, 3);
        let asked = self.ir.pin(asked);
        let [x87, sse, avx] = [0, 1, 2].map(|bit| self.ir.extract(asked, bit, 1));
        [x87, sse, avx, self.ir.or(sse, avx)]
    }

    /// The memory operand, moved so that the upper halves fall on the low ones unless they are used. The area may end
    /// before them.
    fn area_for_upper_halves(&mut self, is_used: Temp) -> Temp {
        let area = self.address();
        let moved = self.offset(area, SAVED_VECTORS - SAVED_UPPER_HALVES);
        self.ir.ite(is_used, area, moved)
    }

    /// What is not wanted is written back.
    fn xsave(&mut self) {
        self.require_alignment(64);
        let [x87, sse, avx, mxcsr] = self.wanted_components();
        let (area, upper_area) = (self.address(), self.area_for_upper_halves(avx));
        let parts = [
            (upper_area, avx, self.saved(SAVED_UPPER_HALVES, upper_halves(self.bitness))),
            (area, x87, self.saved_x87()),
            (area, mxcsr, self.saved_mxcsr()),
            (area, sse, self.saved(SAVED_VECTORS, vectors(self.bitness))),
        ];
        let (old, wanted) = (self.load_at(HEADER, 64), self.join(&[x87, sse, avx]));
        let wanted = self.ir.zero_extend(wanted, 64);
        let mut stores = vec![(area, HEADER, self.ir.or(old, wanted))];
        for (start, is_wanted, words) in parts {
            self.operand_address = Some(start);
            for (offset, new) in words {
                let old = self.load_at(offset, new.width());
                stores.push((start, offset, self.ir.ite(is_wanted, new, old)));
            }
        }
        for (start, offset, word) in stores {
            self.operand_address = Some(start);
            self.store_at(offset, word);
        }
    }

    /// It knows only the standard layout, as `cpuid` says.
    fn xrstor(&mut self) {
        self.require_alignment(64);
        let [x87, sse, avx, wants_mxcsr] = self.wanted_components();
        let [present, layout, reserved] = [0, 8, 16].map(|offset| self.load_at(HEADER + offset, 64));
        let (unknown, others) = (self.ir.with_constant(And, present, !ALL_COMPONENTS), self.ir.or(layout, reserved));
        let wrong = self.ir.or(unknown, others);
        let is_wrong = self.is_nonzero(wrong);
        self.ir.trap_if(is_wrong, Trap::Protection);
        let [has_x87, has_sse, has_avx] = [0, 1, 2].map(|bit| self.ir.extract(present, bit, 1));
        let (old, saved) = (self.mxcsr(), self.load_at(SAVED_MXCSR, 32));
        let mxcsr = self.ir.ite(wants_mxcsr, saved, old);
        self.set_mxcsr(mxcsr);
        self.restore_x87([x87, has_x87]);
        self.restore_vectors([sse, has_sse], SAVED_VECTORS, vectors(self.bitness));
        self.operand_address = Some(self.area_for_upper_halves(avx));
        self.restore_vectors([avx, has_avx], SAVED_UPPER_HALVES, upper_halves(self.bitness));
    }
}
