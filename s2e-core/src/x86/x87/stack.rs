//! The register stack. The slots hold it from the top down, so a push or a pop moves them all.

use crate::expr::BinaryOp::{And, Mul, Or, RotateLeft};
use crate::expr::UnaryOp;
use crate::ir::intrinsic::INDEFINITE;
use crate::ir::{Temp, Trap};
use crate::x86::lifter::Lifter;
use crate::x86::reg;

/// The significand, and the sign and exponent.
pub(super) type Float = [Temp; 2];

/// Parts of the status word.
pub(super) const C1: u64 = 1 << 9;
pub(super) const C2: u64 = 1 << 10;
pub(super) const ALL_CODES: u64 = 0x4700;
const TOP_BIT: u32 = 11;
/// The invalid operation, and the flag that says that the stack caused it.
const STACK_FAULT: u64 = 0x41;

/// The unit in the course of one instruction.
pub(super) struct Unit<'a> {
    pub l: &'a mut Lifter,
    /// From the top down.
    pub registers: [Float; 8],
    /// A bit for each of those.
    in_use: Temp,
    /// How far the top has moved up.
    moved: Temp,
    /// Whether an empty register was read.
    pub has_underflowed: Temp,
    /// The bits that the instruction sets in the status word.
    pub status: Temp,
    /// The condition codes that it replaces.
    pub codes: u64,
    before: [Float; 8],
}

impl Lifter {
    pub(super) fn x87_top(&mut self, status: Temp) -> Temp {
        self.ir.extract(status, TOP_BIT, 3)
    }

    /// The registers in use, from the top of the stack down.
    pub(super) fn stack_in_use(&mut self) -> Temp {
        let (status, in_use) = (self.ir.get(reg::X87_STATUS, 16), self.ir.get(reg::X87_IN_USE, 8));
        let top = self.x87_top(status);
        let back = self.ir.unary(UnaryOp::Neg, top);
        self.rotated(in_use, back)
    }

    /// Bits for the eight registers, rotated left by a count of three bits.
    pub(super) fn rotated(&mut self, bits: Temp, registers: Temp) -> Temp {
        let count = self.ir.zero_extend(registers, bits.width());
        let count = self.ir.with_constant(Mul, count, (bits.width() / 8).into());
        self.ir.binary(RotateLeft, bits, count)
    }

    pub(super) fn stack_registers(&mut self) -> [Float; 8] {
        std::array::from_fn(|number| {
            let [significand, head] = reg::st(number);
            [self.ir.get(significand, 64), self.ir.get(head, 16)]
        })
    }

    /// Runs an instruction that waits, and uses the stack.
    pub(super) fn on_stack(&mut self, act: impl FnOnce(&mut Unit)) {
        self.wait();
        let (registers, in_use) = (self.stack_registers(), self.stack_in_use());
        let (has_underflowed, status) = (self.ir.constant(0, 1), self.ir.constant(0, 16));
        let moved = self.ir.constant(0, 3);
        let mut unit =
            Unit { l: self, registers, in_use, moved, has_underflowed, status, codes: C1, before: registers };
        act(&mut unit);
        unit.finish();
    }
}

impl Unit<'_> {
    pub fn constant(&mut self, [significand, head]: [u64; 2]) -> Float {
        [self.l.ir.constant(significand, 64), self.l.ir.constant(head, 16)]
    }

    pub fn either(&mut self, condition: Temp, then: Float, otherwise: Float) -> Float {
        [0, 1].map(|part| self.l.ir.ite(condition, then[part], otherwise[part]))
    }

    pub fn indefinite_if(&mut self, condition: Temp, otherwise: Float) -> Float {
        let indefinite = self.constant(INDEFINITE);
        self.either(condition, indefinite, otherwise)
    }

    pub fn is_empty(&mut self, number: usize) -> Temp {
        let is_used = self.l.ir.extract(self.in_use, number as u32, 1);
        self.l.ir.not(is_used)
    }

    /// A register; the indefinite NaN if it is empty.
    pub fn read(&mut self, number: usize) -> Float {
        let is_empty = self.is_empty(number);
        self.has_underflowed = self.l.ir.or(self.has_underflowed, is_empty);
        self.indefinite_if(is_empty, self.registers[number])
    }

    pub fn write(&mut self, number: usize, value: Float) {
        self.registers[number] = value;
        self.in_use = self.l.ir.with_constant(Or, self.in_use, 1 << number);
    }

    pub fn free(&mut self, number: usize) {
        self.in_use = self.l.ir.with_constant(And, self.in_use, !(1 << number));
    }

    /// Makes `st(count)` the top.
    pub fn turn(&mut self, count: usize) {
        self.registers.rotate_left(count);
        self.in_use = self.l.ir.with_constant(RotateLeft, self.in_use, 8 - count as u64);
        self.moved = self.l.offset(self.moved, count as i64);
    }

    /// Keeps what `act` does to the stack only where `condition` does not hold.
    pub fn unless(&mut self, condition: Temp, act: impl FnOnce(&mut Self)) {
        let (registers, in_use, moved) = (self.registers, self.in_use, self.moved);
        act(self);
        self.registers = std::array::from_fn(|at| self.either(condition, registers[at], self.registers[at]));
        self.in_use = self.l.ir.ite(condition, in_use, self.in_use);
        self.moved = self.l.ir.ite(condition, moved, self.moved);
    }

    pub fn pop(&mut self) {
        self.free(0);
        self.turn(1);
    }

    /// Gives whether the stack was full. That fault takes the place of those before it, unless one was an underflow.
    pub fn push(&mut self, value: Float) -> Temp {
        let is_full = self.l.ir.extract(self.in_use, 7, 1);
        let (overflows, fault) =
            (self.l.and_not(self.has_underflowed, is_full), self.l.ir.constant(STACK_FAULT | C1, 16));
        self.status = self.l.ir.ite(overflows, fault, self.status);
        let value = self.indefinite_if(is_full, value);
        self.turn(7);
        self.write(0, value);
        is_full
    }

    /// Records an underflow, and raises the signal for an exception that is not masked. It must come before a store.
    ///
    /// A CPU waits with the signal until the next x87 instruction.
    pub fn raise(&mut self) {
        let ir = &mut self.l.ir;
        let spread = ir.sign_extend(self.has_underflowed, 16);
        let fault = ir.with_constant(And, spread, STACK_FAULT);
        self.status = ir.or(self.status, fault);
        let is_unmasked = self.l.has_unmasked(self.status);
        self.l.ir.trap_if(is_unmasked, Trap::Arithmetic);
    }

    fn finish(mut self) {
        self.raise();
        let l = self.l;
        let old = l.ir.get(reg::X87_STATUS, 16);
        let top = l.x87_top(old);
        let top = l.ir.add(top, self.moved);
        let kept = l.ir.with_constant(And, old, !(self.codes | 7 << TOP_BIT));
        let below = l.ir.constant(0, TOP_BIT);
        let placed = l.ir.concat(top, below);
        let placed = l.ir.zero_extend(placed, 16);
        let new = l.ir.or(placed, self.status);
        let (status, in_use) = (l.ir.or(kept, new), l.rotated(self.in_use, top));
        l.ir.put(reg::X87_STATUS, status);
        l.ir.put(reg::X87_IN_USE, in_use);
        for number in (0..8).filter(|&number| self.registers[number] != self.before[number]) {
            reg::st(number).into_iter().zip(self.registers[number]).for_each(|(slot, part)| l.ir.put(slot, part));
        }
    }
}
