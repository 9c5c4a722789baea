//! Logic on whole vectors, and integer arithmetic on their lanes.

use iced_x86::{Instruction, Mnemonic, OpKind};

use crate::expr::{BinaryOp, mask};
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Intrinsic, Temp};
use crate::x86::lifter::{Lifter, Meaning};

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use LaneOp as L;
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Pand | Andps | Andpd => |l| l.on_halves(|l, a, b| l.ir.and(a, b)),
        Por | Orps | Orpd => |l| l.on_halves(|l, a, b| l.ir.or(a, b)),
        Pxor | Xorps | Xorpd => |l| l.on_halves(|l, a, b| l.ir.xor(a, b)),
        Pandn | Andnps | Andnpd => |l| l.on_halves(Lifter::and_not),
        Paddb => |l| l.on_lanes(L::Add, 8),
        Paddw => |l| l.on_lanes(L::Add, 16),
        Paddd => |l| l.on_lanes(L::Add, 32),
        Paddq => |l| l.on_halves(|l, a, b| l.ir.add(a, b)),
        Psubb => |l| l.on_lanes(L::Sub, 8),
        Psubw => |l| l.on_lanes(L::Sub, 16),
        Psubd => |l| l.on_lanes(L::Sub, 32),
        Psubq => |l| l.on_halves(|l, a, b| l.ir.sub(a, b)),
        Paddsb => |l| l.on_lanes(L::AddSaturatingSigned, 8),
        Paddsw => |l| l.on_lanes(L::AddSaturatingSigned, 16),
        Paddusb => |l| l.on_lanes(L::AddSaturatingUnsigned, 8),
        Paddusw => |l| l.on_lanes(L::AddSaturatingUnsigned, 16),
        Psubsb => |l| l.on_lanes(L::SubSaturatingSigned, 8),
        Psubsw => |l| l.on_lanes(L::SubSaturatingSigned, 16),
        Psubusb => |l| l.on_lanes(L::SubSaturatingUnsigned, 8),
        Psubusw => |l| l.on_lanes(L::SubSaturatingUnsigned, 16),
        Pcmpeqb => |l| l.on_lanes(L::Equal, 8),
        Pcmpeqw => |l| l.on_lanes(L::Equal, 16),
        Pcmpeqd => |l| l.on_lanes(L::Equal, 32),
        Pcmpgtb => |l| l.on_lanes(L::GreaterSigned, 8),
        Pcmpgtw => |l| l.on_lanes(L::GreaterSigned, 16),
        Pcmpgtd => |l| l.on_lanes(L::GreaterSigned, 32),
        Pminub => |l| l.on_lanes(L::MinUnsigned, 8),
        Pmaxub => |l| l.on_lanes(L::MaxUnsigned, 8),
        Pminsw => |l| l.on_lanes(L::MinSigned, 16),
        Pmaxsw => |l| l.on_lanes(L::MaxSigned, 16),
        Pavgb => |l| l.on_lanes(L::Average, 8),
        Pavgw => |l| l.on_lanes(L::Average, 16),
        Psadbw => |l| l.on_lanes(L::SumOfDistances, 8),
        Pmullw => |l| l.on_lanes(L::Mul, 16),
        Pmulhw => |l| l.on_lanes(L::MulHighSigned, 16),
        Pmulhuw => |l| l.on_lanes(L::MulHighUnsigned, 16),
        Pmaddwd => |l| l.on_lanes(L::MulAddHalves, 32),
        Pmuludq => |l| l.on_halves(Lifter::multiply_low_parts),
        Psllw => |l| l.shift_lanes(BinaryOp::Shl, 16),
        Pslld => |l| l.shift_lanes(BinaryOp::Shl, 32),
        Psllq => |l| l.shift_lanes(BinaryOp::Shl, 64),
        Psrlw => |l| l.shift_lanes(BinaryOp::LShr, 16),
        Psrld => |l| l.shift_lanes(BinaryOp::LShr, 32),
        Psrlq => |l| l.shift_lanes(BinaryOp::LShr, 64),
        Psraw => |l| l.shift_lanes(BinaryOp::AShr, 16),
        Psrad => |l| l.shift_lanes(BinaryOp::AShr, 32),
        _ => return None,
    })
}

impl Lifter {
    /// Combines the low halves of the two operands, and the high ones.
    fn on_halves(&mut self, combine: impl Fn(&mut Self, Temp, Temp) -> Temp) {
        let a = self.read_vector(0);
        let b = if self.operands_are_same() { a } else { self.read_vector(1) };
        let result = [0, 1].map(|half| combine(self, a[half], b[half]));
        self.write_vector(result);
    }

    fn on_lanes(&mut self, op: LaneOp, bits: u8) {
        self.on_halves(|l, a, b| match op {
            // The usual way to get all ones, from a register that may hold anything.
            LaneOp::Equal if a == b => l.ir.constant(u64::MAX, 64),
            _ => l.ir.call(Intrinsic::Lanes(op, bits), &[a, b], 64),
        });
    }

    fn and_not(&mut self, a: Temp, b: Temp) -> Temp {
        let inverse = self.ir.not(a);
        self.ir.and(inverse, b)
    }

    fn multiply_low_parts(&mut self, a: Temp, b: Temp) -> Temp {
        let [a, b] = [a, b].map(|half| {
            let low = self.ir.extract(half, 0, 32);
            self.ir.zero_extend(low, 64)
        });
        self.ir.mul(a, b)
    }

    fn shift_lanes(&mut self, op: BinaryOp, bits: u32) {
        let count = match self.instruction.op1_kind() {
            OpKind::Immediate8 => self.ir.constant(self.selector().into(), 64),
            _ => self.read_vector(1)[0],
        };
        let result = self.read_vector(0).map(|half| self.shift_lanes_of(half, op, bits, count));
        self.write_vector(result);
    }

    fn shift_lanes_of(&mut self, half: Temp, op: BinaryOp, bits: u32, count: Temp) -> Temp {
        let lane_op = match (op, self.ir.as_constant(count)) {
            _ if bits == 64 => return self.ir.binary(op, half, count),
            (BinaryOp::AShr, _) => LaneOp::ShiftRightSigned,
            (_, Some(known)) => {
                let stays_in_lane = op.apply(bits, mask(bits), known) * (u64::MAX / mask(bits));
                let shifted = self.ir.binary(op, half, count);
                return self.ir.with_constant(BinaryOp::And, shifted, stays_in_lane);
            }
            (BinaryOp::Shl, None) => LaneOp::ShiftLeft,
            (_, None) => LaneOp::ShiftRight,
        };
        self.ir.call(Intrinsic::Lanes(lane_op, bits as u8), &[half, count], 64)
    }
}
