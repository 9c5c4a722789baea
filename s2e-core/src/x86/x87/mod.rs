//! The x87 unit.

mod environment;
mod stack;

use iced_x86::{Instruction, MemorySize, Mnemonic};

use self::stack::{ALL_CODES, C2, Float, Unit};
use super::flags::Flag;
use super::lifter::Meaning;
use super::reg;
use crate::expr::BinaryOp::{self, And, Eq};
use crate::ir::intrinsic::{Encoding, Extended, ExtendedOp, Transcendental};
use crate::ir::{Intrinsic, Temp};

const SIGN: u64 = 1 << 15;
const C0_AND_C3: u64 = 0x4100;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use ExtendedOp as E;
    use Mnemonic::*;
    use Transcendental as T;
    /// The meaning that acts on the unit, and then pops so many registers.
    macro_rules! then_pop {
        ($pops:literal, $method:ident($($argument:expr),*)) => {
            |l| l.on_stack(|unit| {
                unit.$method($($argument),*);
                for _ in [(); $pops] {
                    unit.pop();
                }
            })
        };
    }
    Some(match instruction.mnemonic() {
        Fld | Fild => then_pop!(0, load()),
        Fldz => then_pop!(0, load_constant([0, 0], 0)),
        Fld1 => then_pop!(0, load_constant([1 << 63, 0x3fff], 0)),
        Fldpi => then_pop!(0, load_constant([0xc90f_daa2_2168_c235, 0x4000], -1)),
        Fldl2t => then_pop!(0, load_constant([0xd49a_784b_cd1b_8afe, 0x4000], 1)),
        Fldl2e => then_pop!(0, load_constant([0xb8aa_3b29_5c17_f0bc, 0x3fff], -1)),
        Fldlg2 => then_pop!(0, load_constant([0x9a20_9a84_fbcf_f799, 0x3ffd], -1)),
        Fldln2 => then_pop!(0, load_constant([0xb172_17f7_d1cf_79ac, 0x3ffe], -1)),
        Fst | Fist => then_pop!(0, store(E::Store)),
        Fstp | Fistp => then_pop!(1, store(E::Store)),
        Fisttp => then_pop!(1, store(E::StoreTruncated)),
        Fxch => then_pop!(0, exchange()),
        Fcmovb | Fcmovnb | Fcmove | Fcmovne | Fcmovbe | Fcmovnbe | Fcmovu | Fcmovnu => then_pop!(0, move_if()),
        Fchs => then_pop!(0, change_sign(BinaryOp::Xor, SIGN)),
        Fabs => then_pop!(0, change_sign(BinaryOp::And, !SIGN)),
        Fadd | Fiadd => then_pop!(0, binary(E::Add)),
        Faddp => then_pop!(1, binary(E::Add)),
        Fsub | Fisub => then_pop!(0, binary(E::Sub)),
        Fsubp => then_pop!(1, binary(E::Sub)),
        Fsubr | Fisubr => then_pop!(0, binary(E::SubReversed)),
        Fsubrp => then_pop!(1, binary(E::SubReversed)),
        Fmul | Fimul => then_pop!(0, binary(E::Mul)),
        Fmulp => then_pop!(1, binary(E::Mul)),
        Fdiv | Fidiv => then_pop!(0, binary(E::Div)),
        Fdivp => then_pop!(1, binary(E::Div)),
        Fdivr | Fidivr => then_pop!(0, binary(E::DivReversed)),
        Fdivrp => then_pop!(1, binary(E::DivReversed)),
        Fsqrt => then_pop!(0, on_top(E::Sqrt, 0)),
        Frndint => then_pop!(0, on_top(E::RoundToWhole, 0)),
        Fscale => then_pop!(0, on_top(E::Scale, 1)),
        Fprem => then_pop!(0, remainder(E::Remainder)),
        Fprem1 => then_pop!(0, remainder(E::RemainderNearest)),
        Fsin => then_pop!(0, transcend(T::Sine)),
        Fcos => then_pop!(0, transcend(T::Cosine)),
        F2xm1 => then_pop!(0, transcend(T::PowerLessOne)),
        Fsincos => then_pop!(0, transcend_twice(T::PairedSine, T::PairedCosine)),
        Fptan => then_pop!(0, transcend_twice(T::Tangent, T::TangentDivisor)),
        Fpatan => then_pop!(1, transcend_pair(T::Angle)),
        Fyl2x => then_pop!(1, transcend_pair(T::Logarithm)),
        Fyl2xp1 => then_pop!(1, transcend_pair(T::LogarithmOfOneMore)),
        Fxtract => then_pop!(0, extract()),
        Fcom | Ficom | Ftst => then_pop!(0, compare(E::Compare)),
        Fcomp | Ficomp => then_pop!(1, compare(E::Compare)),
        Fcompp => then_pop!(2, compare(E::Compare)),
        Fucom => then_pop!(0, compare(E::CompareQuietly)),
        Fucomp => then_pop!(1, compare(E::CompareQuietly)),
        Fucompp => then_pop!(2, compare(E::CompareQuietly)),
        Fcomi => then_pop!(0, compare_into_flags(E::Compare)),
        Fcomip => then_pop!(1, compare_into_flags(E::Compare)),
        Fucomi => then_pop!(0, compare_into_flags(E::CompareQuietly)),
        Fucomip => then_pop!(1, compare_into_flags(E::CompareQuietly)),
        Fxam => then_pop!(0, examine()),
        Ffree => then_pop!(0, free_operand()),
        Ffreep => then_pop!(1, free_operand()),
        Fincstp => then_pop!(0, turn(1)),
        Fdecstp => then_pop!(0, turn(7)),
        _ => return environment::meaning(instruction),
    })
}

impl Unit<'_> {
    /// The number of the register that an operand names.
    fn number(&self, operand: u32) -> usize {
        self.l.instruction.op_register(operand).number()
    }

    /// That of the memory operand, and else that of registers.
    fn encoding(&self) -> Encoding {
        match self.l.instruction.memory_size() {
            _ if self.l.register_operand(0).is_some() => Encoding::Extended,
            MemorySize::Float32 => Encoding::Single,
            MemorySize::Float64 => Encoding::Double,
            MemorySize::Int16 => Encoding::Integer16,
            MemorySize::Int32 => Encoding::Integer32,
            MemorySize::Int64 => Encoding::Integer64,
            _ => Encoding::Extended,
        }
    }

    /// The last operand, in its encoding.
    fn source(&mut self) -> Float {
        match self.l.instruction.op_count().checked_sub(1) {
            None if self.l.instruction.mnemonic() == Mnemonic::Ftst => self.constant([0, 0]),
            None => self.read(1),
            Some(last) if self.l.register_operand(last).is_some() => self.read(self.number(last)),
            _ if self.encoding() == Encoding::Extended => [self.l.load_at(0, 64), self.l.load_at(8, 16)],
            _ => [self.l.read(0), self.l.ir.constant(0, 16)],
        }
    }

    /// The result of an operation, and the bits that it sets in the status word.
    fn apply(&mut self, op: ExtendedOp, a: Float, b: Float, is_empty: Temp) -> (Float, Temp) {
        let (encoding, control) = (self.encoding(), self.l.ir.get(reg::X87_CONTROL, 16));
        let rest = self.l.join(&[a[1], b[1], control, is_empty]);
        let [significand, head] = [false, true].map(|is_head| {
            self.l.ir.call(Intrinsic::Extended(Extended { op, encoding, is_head }), &[a[0], b[0], rest], 64)
        });
        ([significand, self.l.ir.extract(head, 0, 16)], self.l.ir.extract(head, 16, 16))
    }

    /// The result of an operation. It also records the status.
    fn compute(&mut self, op: ExtendedOp, a: Float, b: Float) -> Float {
        let (result, status) = self.apply(op, a, b, self.has_underflowed);
        self.status = status;
        result
    }

    fn load(&mut self) {
        let mut value = self.source();
        if self.encoding() != Encoding::Extended {
            let zero = self.constant([0, 0]);
            value = self.compute(ExtendedOp::Load, zero, value);
        }
        self.push(value);
    }

    /// `nearest` is `step` away from the other neighbour of the true value.
    fn load_constant(&mut self, nearest: [u64; 2], step: i64) {
        let control = self.l.ir.get(reg::X87_CONTROL, 16);
        // Rounding down and toward zero have the lower bit of the mode set.
        let (is_down, mode) = (self.l.ir.extract(control, 10, 1), self.l.ir.extract(control, 10, 2));
        let takes_other = if step < 0 { is_down } else { self.l.ir.with_constant(Eq, mode, 2) };
        let (other, nearest) =
            (self.constant([nearest[0].wrapping_add_signed(step), nearest[1]]), self.constant(nearest));
        let value = self.either(takes_other, other, nearest);
        self.push(value);
    }

    fn store(&mut self, op: ExtendedOp) {
        let value = self.read(0);
        if self.l.register_operand(0).is_some() {
            self.write(self.number(0), value);
        } else if self.encoding() == Encoding::Extended {
            self.raise();
            self.l.store_at(0, value[0]);
            self.l.store_at(8, value[1]);
        } else {
            let zero = self.constant([0, 0]);
            let [bits, _] = self.compute(op, value, zero);
            let bits = self.l.ir.resize(bits, self.l.width(0));
            self.raise();
            self.l.write(0, bits);
        }
    }

    fn exchange(&mut self) {
        let (top, other) = (self.read(0), self.source());
        self.write(0, other);
        self.write(self.number(1), top);
    }

    fn move_if(&mut self) {
        use Mnemonic::*;
        let [carry, zero, parity] = [Flag::Carry, Flag::Zero, Flag::Parity].map(|flag| self.l.flag(flag));
        let (old, new, name) = (self.read(0), self.source(), self.l.instruction.mnemonic());
        let holds = match name {
            Fcmovb | Fcmovnb => carry,
            Fcmove | Fcmovne => zero,
            Fcmovbe | Fcmovnbe => self.l.ir.or(carry, zero),
            _ => parity,
        };
        let (then, otherwise) =
            if matches!(name, Fcmovb | Fcmove | Fcmovbe | Fcmovu) { (new, old) } else { (old, new) };
        let chosen = self.either(holds, then, otherwise);
        let chosen = self.indefinite_if(self.has_underflowed, chosen);
        self.write(0, chosen);
    }

    fn change_sign(&mut self, op: BinaryOp, mask: u64) {
        let [significand, head] = self.read(0);
        let head = self.l.ir.with_constant(op, head, mask);
        let result = self.indefinite_if(self.has_underflowed, [significand, head]);
        self.write(0, result);
    }

    fn binary(&mut self, op: ExtendedOp) {
        let destination = if self.l.instruction.op_count() == 2 { self.number(0) } else { 0 };
        let (a, b) = (self.read(destination), self.source());
        let result = self.compute(op, a, b);
        self.write(destination, result);
    }

    /// Replaces the top by `op` of it and register `second`.
    fn on_top(&mut self, op: ExtendedOp, second: usize) {
        let (a, b) = (self.read(0), self.read(second));
        let result = self.compute(op, a, b);
        self.write(0, result);
    }

    fn remainder(&mut self, op: ExtendedOp) {
        self.codes = ALL_CODES;
        self.on_top(op, 1);
        // A NaN has no quotient, and leaves C0 and C3 alone.
        let (exponent, old) = (self.l.ir.extract(self.registers[0][1], 0, 15), self.l.ir.get(reg::X87_STATUS, 16));
        let (is_nan, kept) =
            (self.l.ir.with_constant(Eq, exponent, u64::MAX), self.l.ir.with_constant(And, old, C0_AND_C3));
        let with_kept = self.l.ir.or(self.status, kept);
        self.status = self.l.ir.ite(is_nan, with_kept, self.status);
    }

    fn extract(&mut self) {
        let value = self.read(0);
        let significand = self.compute(ExtendedOp::Significand, value, value);
        let exponent = self.compute(ExtendedOp::Exponent, value, value);
        let was_full = self.push(significand);
        let exponent = self.indefinite_if(was_full, exponent);
        self.write(1, exponent);
    }

    fn transcend(&mut self, function: Transcendental) {
        self.codes |= if function.has_range() { C2 } else { 0 };
        self.on_top(ExtendedOp::Transcendental(function), 0);
    }

    fn transcend_pair(&mut self, function: Transcendental) {
        let (a, b) = (self.read(0), self.read(1));
        let result = self.compute(ExtendedOp::Transcendental(function), a, b);
        self.write(1, result);
    }

    /// Replaces the top by `first` of it and pushes `second`, unless it is out of range.
    fn transcend_twice(&mut self, first: Transcendental, second: Transcendental) {
        let value = self.read(0);
        let [first, second] = [first, second].map(|it| self.compute(ExtendedOp::Transcendental(it), value, value));
        self.codes |= C2;
        let mut is_out_of_range = self.l.ir.extract(self.status, C2.ilog2(), 1);
        let has_room = self.is_empty(7);
        is_out_of_range = self.l.ir.and(is_out_of_range, has_room);
        self.unless(is_out_of_range, |unit| {
            let was_full = unit.push(second);
            let first = unit.indefinite_if(was_full, first);
            unit.write(1, first);
        });
    }

    fn compare(&mut self, op: ExtendedOp) {
        let (a, b) = (self.read(0), self.source());
        self.codes = ALL_CODES;
        self.compute(op, a, b);
    }

    fn compare_into_flags(&mut self, op: ExtendedOp) {
        let (a, b) = (self.read(0), self.source());
        self.compute(op, a, b);
        let flags = [(Flag::Carry, 8), (Flag::Parity, 10), (Flag::Zero, 14)]
            .map(|(flag, position)| (flag, self.l.ir.extract(self.status, position, 1)));
        self.l.define_flags(&flags);
        self.status = self.l.ir.with_constant(And, self.status, !ALL_CODES);
    }

    fn examine(&mut self) {
        let (top, is_empty) = (self.registers[0], self.is_empty(0));
        (self.status, self.codes) = (self.apply(ExtendedOp::Examine, top, top, is_empty).1, ALL_CODES);
    }

    fn free_operand(&mut self) {
        self.free(self.number(0));
    }
}
