//! Floating-point arithmetic, comparisons and conversions.
//!
//! `rcp` and `rsqrt` are left out: each vendor has its own approximations.

use iced_x86::Mnemonic;

use super::Parts;
use crate::expr::BinaryOp::{And, Or};
use crate::expr::mask;
use crate::ir::intrinsic::Format::{Double, Half, Single};
use crate::ir::intrinsic::{FloatOp, Format, Fused, Negated, Predicate, TRAPS_BIT};
use crate::ir::{Intrinsic, Temp, Trap};
use crate::x86::flags::Flag;
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

/// Bits of `mxcsr`.
const DENORMALS_ARE_ZERO_BIT: u32 = 6;
const ROUNDING_BIT: u32 = 13;

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use FloatOp as F;
    use Mnemonic::*;
    use Negated::*;
    Some(match name {
        Addss => |l| l.scalar(F::Add, Single),
        Addsd => |l| l.scalar(F::Add, Double),
        Addps => |l| l.packed(F::Add, Single),
        Addpd => |l| l.packed(F::Add, Double),
        Subss => |l| l.scalar(F::Sub, Single),
        Subsd => |l| l.scalar(F::Sub, Double),
        Subps => |l| l.packed(F::Sub, Single),
        Subpd => |l| l.packed(F::Sub, Double),
        Mulss => |l| l.scalar(F::Mul, Single),
        Mulsd => |l| l.scalar(F::Mul, Double),
        Mulps => |l| l.packed(F::Mul, Single),
        Mulpd => |l| l.packed(F::Mul, Double),
        Divss => |l| l.scalar(F::Div, Single),
        Divsd => |l| l.scalar(F::Div, Double),
        Divps => |l| l.packed(F::Div, Single),
        Divpd => |l| l.packed(F::Div, Double),
        Sqrtss => |l| l.scalar(F::Sqrt, Single),
        Sqrtsd => |l| l.scalar(F::Sqrt, Double),
        Sqrtps => |l| l.packed(F::Sqrt, Single),
        Sqrtpd => |l| l.packed(F::Sqrt, Double),
        Minss => |l| l.scalar(F::Min, Single),
        Minsd => |l| l.scalar(F::Min, Double),
        Minps => |l| l.packed(F::Min, Single),
        Minpd => |l| l.packed(F::Min, Double),
        Maxss => |l| l.scalar(F::Max, Single),
        Maxsd => |l| l.scalar(F::Max, Double),
        Maxps => |l| l.packed(F::Max, Single),
        Maxpd => |l| l.packed(F::Max, Double),
        Cmpss => |l| l.scalar(l.comparison(), Single),
        Cmpsd => |l| l.scalar(l.comparison(), Double),
        Cmpps => |l| l.packed(l.comparison(), Single),
        Cmppd => |l| l.packed(l.comparison(), Double),
        Comiss => |l| l.order(false, Single),
        Comisd => |l| l.order(false, Double),
        Ucomiss => |l| l.order(true, Single),
        Ucomisd => |l| l.order(true, Double),
        Cvtss2sd => |l| l.scalar(F::Convert(Double), Single),
        Cvtsd2ss => |l| l.scalar(F::Convert(Single), Double),
        Cvtps2pd => |l| l.packed(F::Convert(Double), Single),
        Cvtpd2ps => |l| l.packed(F::Convert(Single), Double),
        Cvtsi2ss => |l| l.scalar(F::FromInteger(l.width(l.sources()[1]) as u8), Single),
        Cvtsi2sd => |l| l.scalar(F::FromInteger(l.width(l.sources()[1]) as u8), Double),
        Cvtdq2ps => |l| l.packed(F::FromInteger(32), Single),
        Cvtdq2pd => |l| l.packed(F::FromInteger(32), Double),
        Cvtss2si => |l| l.scalar(F::RoundToInteger(l.width(0) as u8), Single),
        Cvtsd2si => |l| l.scalar(F::RoundToInteger(l.width(0) as u8), Double),
        Cvtps2dq => |l| l.packed(F::RoundToInteger(32), Single),
        Cvtpd2dq => |l| l.packed(F::RoundToInteger(32), Double),
        Cvttss2si => |l| l.scalar(F::TruncateToInteger(l.width(0) as u8), Single),
        Cvttsd2si => |l| l.scalar(F::TruncateToInteger(l.width(0) as u8), Double),
        Cvttps2dq => |l| l.packed(F::TruncateToInteger(32), Single),
        Cvttpd2dq => |l| l.packed(F::TruncateToInteger(32), Double),
        Vcvtph2ps => |l| l.packed(F::Convert(Single), Half),
        Vcvtps2ph => |l| l.packed(F::Convert(Half), Single),
        Roundss => |l| l.scalar(l.rounding(), Single),
        Roundsd => |l| l.scalar(l.rounding(), Double),
        Roundps => |l| l.packed(l.rounding(), Single),
        Roundpd => |l| l.packed(l.rounding(), Double),
        Addsubps => |l| l.alternating(Single),
        Addsubpd => |l| l.alternating(Double),
        Haddps => |l| l.horizontal(F::Add, Single),
        Haddpd => |l| l.horizontal(F::Add, Double),
        Hsubps => |l| l.horizontal(F::Sub, Single),
        Hsubpd => |l| l.horizontal(F::Sub, Double),
        Dpps => |l| l.dot_product(Single),
        Dppd => |l| l.dot_product(Double),
        Vfmadd132ps | Vfmadd132pd | Vfmadd132ss | Vfmadd132sd => |l| l.fused([1, 3, 2], [Neither; 2]),
        Vfmadd213ps | Vfmadd213pd | Vfmadd213ss | Vfmadd213sd => |l| l.fused([2, 1, 3], [Neither; 2]),
        Vfmadd231ps | Vfmadd231pd | Vfmadd231ss | Vfmadd231sd => |l| l.fused([2, 3, 1], [Neither; 2]),
        Vfmsub132ps | Vfmsub132pd | Vfmsub132ss | Vfmsub132sd => |l| l.fused([1, 3, 2], [Addend; 2]),
        Vfmsub213ps | Vfmsub213pd | Vfmsub213ss | Vfmsub213sd => |l| l.fused([2, 1, 3], [Addend; 2]),
        Vfmsub231ps | Vfmsub231pd | Vfmsub231ss | Vfmsub231sd => |l| l.fused([2, 3, 1], [Addend; 2]),
        Vfnmadd132ps | Vfnmadd132pd | Vfnmadd132ss | Vfnmadd132sd => |l| l.fused([1, 3, 2], [Product; 2]),
        Vfnmadd213ps | Vfnmadd213pd | Vfnmadd213ss | Vfnmadd213sd => |l| l.fused([2, 1, 3], [Product; 2]),
        Vfnmadd231ps | Vfnmadd231pd | Vfnmadd231ss | Vfnmadd231sd => |l| l.fused([2, 3, 1], [Product; 2]),
        Vfnmsub132ps | Vfnmsub132pd | Vfnmsub132ss | Vfnmsub132sd => |l| l.fused([1, 3, 2], [Both; 2]),
        Vfnmsub213ps | Vfnmsub213pd | Vfnmsub213ss | Vfnmsub213sd => |l| l.fused([2, 1, 3], [Both; 2]),
        Vfnmsub231ps | Vfnmsub231pd | Vfnmsub231ss | Vfnmsub231sd => |l| l.fused([2, 3, 1], [Both; 2]),
        Vfmaddsub132ps | Vfmaddsub132pd => |l| l.fused([1, 3, 2], [Addend, Neither]),
        Vfmaddsub213ps | Vfmaddsub213pd => |l| l.fused([2, 1, 3], [Addend, Neither]),
        Vfmaddsub231ps | Vfmaddsub231pd => |l| l.fused([2, 3, 1], [Addend, Neither]),
        Vfmsubadd132ps | Vfmsubadd132pd => |l| l.fused([1, 3, 2], [Neither, Addend]),
        Vfmsubadd213ps | Vfmsubadd213pd => |l| l.fused([2, 1, 3], [Neither, Addend]),
        Vfmsubadd231ps | Vfmsubadd231pd => |l| l.fused([2, 3, 1], [Neither, Addend]),
        _ => return None,
    })
}

impl Lifter {
    fn comparison(&self) -> FloatOp {
        FloatOp::Compare(Predicate(self.instruction.immediate8() % if self.is_vex() { 32 } else { 8 }))
    }

    fn rounding(&self) -> FloatOp {
        if self.selector() & 8 == 0 { FloatOp::RoundToWhole } else { FloatOp::RoundToWholeQuietly }
    }

    fn scalar(&mut self, op: FloatOp, format: Format) {
        if self.vector_operand(0).is_none() {
            let result = self.compute_scalar(op, format, [0, 1]);
            return self.write(0, result);
        }
        let result = self.compute_scalar(op, format, self.sources());
        self.write_one_lane(0, result);
    }

    fn order(&mut self, quiet: bool, format: Format) {
        let order = self.compute_scalar(FloatOp::Order { quiet }, format, [0, 1]);
        let flags = [(Flag::Carry, 0), (Flag::Zero, 1), (Flag::Parity, 2)]
            .map(|(flag, position)| (flag, self.ir.extract(order, position, 1)));
        self.define_flags(&flags);
    }

    /// An operation on one value takes the second of the operands.
    fn compute_scalar(&mut self, op: FloatOp, format: Format, [first, second]: [u32; 2]) -> Temp {
        let source = self.read_low(second, op.operand_bits(format));
        let operands = match op.is_binary() {
            true => [self.read_low(first, format.bits()), source],
            false => [source, self.ir.constant(0, format.bits())],
        };
        self.compute(op, format, operands)
    }

    fn packed(&mut self, op: FloatOp, format: Format) {
        if op.is_binary() {
            return self.on_floats(format, |_| op);
        }
        let mut lanes = self.read_to_convert(1, op.operand_bits(format), op.result_bits(format));
        let zero = self.ir.constant(0, format.bits());
        lanes.iter_mut().for_each(|lane| *lane = self.compute(op, format, [*lane, zero]));
        self.write_lanes(&lanes);
    }

    fn alternating(&mut self, format: Format) {
        self.on_floats(format, |number| [FloatOp::Sub, FloatOp::Add][number % 2]);
    }

    /// Combines each lane of the sources by the operation for its number.
    fn on_floats(&mut self, format: Format, op: impl Fn(usize) -> FloatOp) {
        let [a, b] = self.read_sources().map(|words| self.split(&words, format.bits()));
        let lanes: Parts = (0..a.len()).map(|at| self.compute(op(at), format, [a[at], b[at]])).collect();
        self.write_lanes(&lanes);
    }

    fn combine_pairs(&mut self, op: FloatOp, format: Format, lanes: &[Temp]) -> Parts {
        lanes.chunks(2).map(|pair| self.compute(op, format, [pair[0], pair[1]])).collect()
    }

    fn horizontal(&mut self, op: FloatOp, format: Format) {
        self.on_blocks(self.sources(), |l, words, _| {
            let lanes = l.split(&words, format.bits());
            let results = l.combine_pairs(op, format, &lanes);
            l.words_of(&results)
        });
    }

    /// Which of several NaNs it gives depends on the CPU.
    fn dot_product(&mut self, format: Format) {
        let (selector, count) = (self.selector(), 128 / format.bits() as usize);
        self.on_blocks(self.sources(), |l, words, _| {
            let (lanes, zero) = (l.split(&words, format.bits()), l.ir.constant(0, format.bits()));
            let product = |at: usize| match selector >> (4 + at) & 1 {
                0 => zero,
                _ => l.compute(FloatOp::Mul, format, [lanes[at], lanes[count + at]]),
            };
            let mut sums: Parts = (0..count).map(product).collect();
            while sums.len() > 1 {
                sums = l.combine_pairs(FloatOp::Add, format, &sums);
            }
            let results: Parts = (0..count).map(|at| if selector >> at & 1 == 0 { zero } else { sums[0] }).collect();
            l.words_of(&results)
        });
    }

    /// `order` numbers the two factors and the addend from 1, as the mnemonic does. `negated` is for even and odd lanes.
    fn fused(&mut self, order: [u32; 3], negated: [Negated; 2]) {
        // The decoder gives the shape of the memory form, even where the operand is a register.
        let shape = self.instruction.memory_size();
        let (bits, is_packed) = (shape.element_size() as u32 * 8, shape.is_packed());
        let (format, count) =
            (if bits == 32 { Single } else { Double }, if is_packed { self.width(0) / bits } else { 1 });
        let operands = order.map(|number| self.read_lanes(number - 1, bits, count));
        let lane = |at: usize| {
            let values = operands.each_ref().map(|lanes| self.flushed(format, lanes[at]));
            let step = |is_head| Intrinsic::Fused(Fused { format, negated: negated[at % 2], is_head });
            let unrounded = [false, true].map(|is_head| self.ir.call(step(is_head), &values, 64));
            self.compute(FloatOp::Finish, format, unrounded)
        };
        let lanes: Parts = (0..count as usize).map(lane).collect();
        if is_packed { self.write_lanes(&lanes) } else { self.replace_lane(0, 0, lanes[0]) }
    }

    /// `value`, or a zero of its sign if it is a denormal and the mode says so.
    fn flushed(&mut self, format: Format, value: Temp) -> Temp {
        let (control, magnitude) = (self.ir.get(reg::MXCSR, 16), mask(format.bits() - 1));
        let is_flushing = self.ir.extract(control, DENORMALS_ARE_ZERO_BIT, 1);
        let exponent = self.ir.with_constant(And, value, magnitude & !mask(format.fraction_bits()));
        let is_tiny = self.is_zero(exponent);
        let (is_flushed, sign) = (self.ir.and(is_flushing, is_tiny), self.ir.with_constant(And, value, !magnitude));
        self.ir.ite(is_flushed, sign, value)
    }

    /// The result of one operation. It also records the exceptions.
    fn compute(&mut self, op: FloatOp, format: Format, [a, b]: [Temp; 2]) -> Temp {
        let mut control = self.ir.get(reg::MXCSR, 16);
        let can_choose = matches!(op, FloatOp::RoundToWhole | FloatOp::RoundToWholeQuietly | FloatOp::Convert(Half));
        if can_choose && self.selector() & 4 == 0 {
            control = self.ir.with_constant(And, control, !(3 << ROUNDING_BIT));
            control = self.ir.with_constant(Or, control, u64::from(self.selector() % 4) << ROUNDING_BIT);
        }
        let exceptions = self.ir.call(Intrinsic::FloatExceptions(op, format), &[a, b, control], TRAPS_BIT + 1);
        let traps = self.ir.extract(exceptions, TRAPS_BIT, 1);
        self.ir.trap_if(traps, Trap::Arithmetic);
        let (old, new) = (self.ir.get(reg::MXCSR_FLAGS, TRAPS_BIT), self.ir.extract(exceptions, 0, TRAPS_BIT));
        let sticky = self.ir.or(old, new);
        self.ir.put(reg::MXCSR_FLAGS, sticky);
        self.ir.call(Intrinsic::Float(op, format), &[a, b, control], op.result_bits(format))
    }
}
