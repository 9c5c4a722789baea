//! The control, status and tag words, and the instructions that save and restore them.
//!
//! The addresses of the last instruction and of its operand are not kept, and are saved as zero.

use iced_x86::{Code, Instruction, Mnemonic};

use super::stack::Float;
use crate::expr::BinaryOp::{And, Eq, Or};
use crate::ir::{Temp, Trap};
use crate::registers::Slot;
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

/// The six exceptions, as flags in the status word and as masks in the control word.
const EXCEPTIONS: u64 = 0x3f;
/// The bits of the x87 control word that can be changed, and the one that is always set.
const CONTROL_MASK: u64 = 0x1f3f;
const CONTROL_FIXED: u64 = 0x40;
/// The error summary and the busy bit of the x87 status word.
const STATUS_PENDING: u64 = 0x8080;
/// The condition codes and the top of the stack.
const STATUS_KEPT_BY_CLEAR: u64 = 0x7f00;
const TAG_VALID: u64 = 0;
const TAG_ZERO: u64 = 1;
const TAG_SPECIAL: u64 = 2;
const TAG_EMPTY: u64 = 3;
/// Where `fnsave` puts the registers.
const SAVED_STACK: i64 = 28;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Wait | Fnop => Lifter::wait,
        Fninit => Lifter::fninit,
        Fnclex => Lifter::fnclex,
        Fldcw => Lifter::fldcw,
        Fnstcw => Lifter::fnstcw,
        Fnstsw => Lifter::fnstsw,
        Fldenv if instruction.code() == Code::Fldenv_m28byte => Lifter::fldenv,
        Fnstenv if instruction.code() == Code::Fnstenv_m28byte => Lifter::fnstenv,
        Frstor if instruction.code() == Code::Frstor_m108byte => Lifter::frstor,
        Fnsave if instruction.code() == Code::Fnsave_m108byte => Lifter::fnsave,
        _ => return None,
    })
}

impl Lifter {
    fn as_x87_control(&mut self, word: Temp) -> Temp {
        let chosen = self.ir.with_constant(And, word, CONTROL_MASK);
        self.ir.with_constant(Or, chosen, CONTROL_FIXED)
    }

    /// What the slots hold once these words are loaded.
    pub fn x87_environment(&mut self, control: Temp, status: Temp, in_use: Temp) -> [(Slot, Temp); 3] {
        let (control, status) = (self.as_x87_control(control), self.ir.with_constant(And, status, !STATUS_PENDING));
        [(reg::X87_CONTROL, control), (reg::X87_STATUS, status), (reg::X87_IN_USE, in_use)]
    }

    /// Whether `status` has an exception that the control word does not mask.
    pub(super) fn has_unmasked(&mut self, status: Temp) -> Temp {
        let masked = self.ir.get(reg::X87_CONTROL, 16);
        let unmasked = self.and_not(masked, status);
        let pending = self.ir.with_constant(And, unmasked, EXCEPTIONS);
        self.is_nonzero(pending)
    }

    pub fn x87_status(&mut self) -> Temp {
        let status = self.ir.get(reg::X87_STATUS, 16);
        let (is_pending, with_summary) = (self.has_unmasked(status), self.ir.with_constant(Or, status, STATUS_PENDING));
        self.ir.ite(is_pending, with_summary, status)
    }

    pub(super) fn wait(&mut self) {
        let status = self.ir.get(reg::X87_STATUS, 16);
        let is_pending = self.has_unmasked(status);
        self.ir.trap_if(is_pending, Trap::Arithmetic);
    }

    /// Moves the slots as the top of the stack moves to that of `status`, while the registers keep their content.
    fn follow_top(&mut self, status: Temp) {
        let old_status = self.ir.get(reg::X87_STATUS, 16);
        let (old, new) = (self.x87_top(old_status), self.x87_top(status));
        let (distance, mut registers) = (self.ir.sub(new, old), self.stack_registers());
        for bit in 0..3 {
            let moves = self.ir.extract(distance, bit, 1);
            registers = std::array::from_fn(|at| {
                [0, 1].map(|part| self.ir.ite(moves, registers[(at + (1 << bit)) % 8][part], registers[at][part]))
            });
        }
        (0..8).flat_map(reg::st).zip(registers.concat()).for_each(|(slot, part)| self.ir.put(slot, part));
    }

    fn fninit(&mut self) {
        let status = self.ir.constant(0, 16);
        self.follow_top(status);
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
        let control = self.as_x87_control(word);
        self.ir.put(reg::X87_CONTROL, control);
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
        self.follow_top(status);
        self.x87_environment(control, status, in_use).into_iter().for_each(|(slot, word)| self.ir.put(slot, word));
    }

    fn frstor(&mut self) {
        self.fldenv();
        for (offset, [significand, head]) in (SAVED_STACK..).step_by(10).zip((0..8).map(reg::st)) {
            let parts = [self.load_at(offset, 64), self.load_at(offset + 8, 16)];
            self.ir.put(significand, parts[0]);
            self.ir.put(head, parts[1]);
        }
    }

    fn tag(&mut self, [significand, head]: Float, is_used: Temp) -> Temp {
        let [valid, zero, special, empty] =
            [TAG_VALID, TAG_ZERO, TAG_SPECIAL, TAG_EMPTY].map(|it| self.ir.constant(it, 2));
        let exponent = self.ir.extract(head, 0, 15);
        let (is_lowest, is_highest) = (self.is_zero(exponent), self.ir.with_constant(Eq, exponent, u64::MAX));
        let (has_no_bits, has_integer_bit) = (self.is_zero(significand), self.is_negative(significand));
        let (is_zero, is_extreme) = (self.ir.and(is_lowest, has_no_bits), self.ir.or(is_lowest, is_highest));
        let is_valid = self.and_not(is_extreme, has_integer_bit);
        let unless_zero = self.ir.ite(is_valid, valid, special);
        let if_used = self.ir.ite(is_zero, zero, unless_zero);
        self.ir.ite(is_used, if_used, empty)
    }

    fn tag_word(&mut self) -> Temp {
        let (registers, in_use, status) =
            (self.stack_registers(), self.stack_in_use(), self.ir.get(reg::X87_STATUS, 16));
        let tags: [Temp; 8] = std::array::from_fn(|number| {
            let is_used = self.ir.extract(in_use, number as u32, 1);
            self.tag(registers[number], is_used)
        });
        let (from_top, top) = (self.join(&tags), self.x87_top(status));
        self.rotated(from_top, top)
    }

    fn fnstenv(&mut self) {
        let (control, status, tags) = (self.ir.get(reg::X87_CONTROL, 16), self.x87_status(), self.tag_word());
        let (zero, ones) = (self.ir.constant(0, 16), self.ir.constant(u64::MAX, 16));
        let fields = [[control, ones], [status, ones], [tags, ones], [zero; 2], [zero; 2], [zero; 2], [zero, ones]];
        for (offset, field) in (0..).step_by(4).zip(fields) {
            let field = self.join(&field);
            self.store_at(offset, field);
        }
        let all_masked = self.ir.with_constant(Or, control, EXCEPTIONS);
        self.ir.put(reg::X87_CONTROL, all_masked);
    }

    fn fnsave(&mut self) {
        self.fnstenv();
        for (offset, [significand, head]) in (SAVED_STACK..).step_by(10).zip(self.stack_registers()) {
            self.store_at(offset, significand);
            self.store_at(offset + 8, head);
        }
        self.fninit();
    }
}
