//! Floating-point arithmetic, comparisons and conversions.
//!
//! `rcp` and `rsqrt` are left out: each vendor has its own approximations.

use iced_x86::{Instruction, Mnemonic};

use super::Lanes;
use crate::ir::intrinsic::Format::{Double, Single};
use crate::ir::intrinsic::{FloatOp, Format, Predicate, TRAPS_BIT};
use crate::ir::{Intrinsic, Temp, Trap};
use crate::x86::flags::Flag;
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use FloatOp as F;
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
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
        Cvtss2sd => |l| l.scalar(F::Convert, Single),
        Cvtsd2ss => |l| l.scalar(F::Convert, Double),
        Cvtps2pd => |l| l.packed(F::Convert, Single),
        Cvtpd2ps => |l| l.packed(F::Convert, Double),
        Cvtsi2ss => |l| l.scalar(F::FromInteger(l.width(1) as u8), Single),
        Cvtsi2sd => |l| l.scalar(F::FromInteger(l.width(1) as u8), Double),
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
        _ => return None,
    })
}

impl Lifter {
    fn comparison(&self) -> FloatOp {
        FloatOp::Compare(Predicate(self.instruction.immediate8() % 8))
    }

    fn scalar(&mut self, op: FloatOp, format: Format) {
        let result = self.compute_lanes(op, format, 1)[0];
        match self.xmm_operand(0) {
            Some([low, _]) => self.replace_low_bits(low, result),
            None => self.write(0, result),
        }
    }

    fn packed(&mut self, op: FloatOp, format: Format) {
        let count = 128 / op.operand_bits(format).max(op.result_bits(format));
        let results = self.compute_lanes(op, format, count);
        self.write_lanes(&results);
    }

    fn order(&mut self, quiet: bool, format: Format) {
        let order = self.compute_lanes(FloatOp::Order { quiet }, format, 1)[0];
        let flags = [(Flag::Carry, 0), (Flag::Zero, 1), (Flag::Parity, 2)]
            .map(|(flag, position)| (flag, self.ir.extract(order, position, 1)));
        self.define_flags(&flags);
    }

    /// The results for the lowest `count` lanes. It also records their exceptions.
    fn compute_lanes(&mut self, op: FloatOp, format: Format, count: u32) -> Lanes {
        let sources = self.read_lanes(1, op.operand_bits(format), count);
        let firsts = op.is_binary().then(|| self.read_lanes(0, format.bits(), count));
        let (control, zero) = (self.ir.get(reg::MXCSR, 16), self.ir.constant(0, format.bits()));
        let mut raised = self.ir.constant(0, TRAPS_BIT + 1);
        let mut results = Lanes::new();
        for (number, &source) in sources.iter().enumerate() {
            let operands = firsts.as_ref().map_or([source, zero, control], |firsts| [firsts[number], source, control]);
            results.push(self.ir.call(Intrinsic::Float(op, format), &operands, op.result_bits(format)));
            let of_lane = self.ir.call(Intrinsic::FloatExceptions(op, format), &operands, raised.width());
            raised = self.ir.or(raised, of_lane);
        }
        self.raise(raised);
        results
    }

    fn raise(&mut self, exceptions: Temp) {
        let traps = self.ir.extract(exceptions, TRAPS_BIT, 1);
        self.ir.trap_if(traps, Trap::Arithmetic);
        let (old, new) = (self.ir.get(reg::MXCSR_FLAGS, TRAPS_BIT), self.ir.extract(exceptions, 0, TRAPS_BIT));
        let sticky = self.ir.or(old, new);
        self.ir.put(reg::MXCSR_FLAGS, sticky);
    }
}
