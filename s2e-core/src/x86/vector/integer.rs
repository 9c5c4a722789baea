//! Logic on whole vectors, and integer arithmetic on their lanes.

use iced_x86::{Mnemonic, OpKind};

use super::Parts;
use crate::expr::{BinaryOp, mask};
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Builder, Intrinsic, Temp};
use crate::x86::flags::Flag;
use crate::x86::lifter::{Lifter, Meaning};

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use LaneOp as L;
    use Mnemonic::*;
    Some(match name {
        Pand | Andps | Andpd => |l| l.on_words(|l, a, b| l.ir.and(a, b)),
        Por | Orps | Orpd => |l| l.on_words(|l, a, b| l.ir.or(a, b)),
        Pxor | Xorps | Xorpd => |l| l.on_words(|l, a, b| l.ir.xor(a, b)),
        Pandn | Andnps | Andnpd => |l| l.on_words(Lifter::and_not),
        Paddb => |l| l.on_lanes(L::Add, 8),
        Paddw => |l| l.on_lanes(L::Add, 16),
        Paddd => |l| l.on_lanes(L::Add, 32),
        Paddq => |l| l.on_words(|l, a, b| l.ir.add(a, b)),
        Psubb => |l| l.on_lanes(L::Sub, 8),
        Psubw => |l| l.on_lanes(L::Sub, 16),
        Psubd => |l| l.on_lanes(L::Sub, 32),
        Psubq => |l| l.on_words(|l, a, b| l.ir.sub(a, b)),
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
        Pcmpeqq => |l| l.on_lanes(L::Equal, 64),
        Pcmpgtb => |l| l.on_lanes(L::GreaterSigned, 8),
        Pcmpgtw => |l| l.on_lanes(L::GreaterSigned, 16),
        Pcmpgtd => |l| l.on_lanes(L::GreaterSigned, 32),
        Pcmpgtq => |l| l.on_lanes(L::GreaterSigned, 64),
        Pminub => |l| l.on_lanes(L::MinUnsigned, 8),
        Pminuw => |l| l.on_lanes(L::MinUnsigned, 16),
        Pminud => |l| l.on_lanes(L::MinUnsigned, 32),
        Pminsb => |l| l.on_lanes(L::MinSigned, 8),
        Pminsw => |l| l.on_lanes(L::MinSigned, 16),
        Pminsd => |l| l.on_lanes(L::MinSigned, 32),
        Pmaxub => |l| l.on_lanes(L::MaxUnsigned, 8),
        Pmaxuw => |l| l.on_lanes(L::MaxUnsigned, 16),
        Pmaxud => |l| l.on_lanes(L::MaxUnsigned, 32),
        Pmaxsb => |l| l.on_lanes(L::MaxSigned, 8),
        Pmaxsw => |l| l.on_lanes(L::MaxSigned, 16),
        Pmaxsd => |l| l.on_lanes(L::MaxSigned, 32),
        Psignb => |l| l.on_lanes(L::TimesSign, 8),
        Psignw => |l| l.on_lanes(L::TimesSign, 16),
        Psignd => |l| l.on_lanes(L::TimesSign, 32),
        Pabsb => |l| l.absolute(8),
        Pabsw => |l| l.absolute(16),
        Pabsd => |l| l.absolute(32),
        Phaddw => |l| l.on_pairs(L::Add, 16),
        Phaddd => |l| l.on_pairs(L::Add, 32),
        Phaddsw => |l| l.on_pairs(L::AddSaturatingSigned, 16),
        Phsubw => |l| l.on_pairs(L::Sub, 16),
        Phsubd => |l| l.on_pairs(L::Sub, 32),
        Phsubsw => |l| l.on_pairs(L::SubSaturatingSigned, 16),
        Phminposuw => Lifter::phminposuw,
        Pavgb => |l| l.on_lanes(L::Average, 8),
        Pavgw => |l| l.on_lanes(L::Average, 16),
        Psadbw => |l| l.on_lanes(L::SumOfDistances, 8),
        Mpsadbw => Lifter::mpsadbw,
        Pmulld => |l| l.on_lanes(L::Mul, 32),
        Pmullw => |l| l.on_lanes(L::Mul, 16),
        Pmulhw => |l| l.on_lanes(L::MulHighSigned, 16),
        Pmulhuw => |l| l.on_lanes(L::MulHighUnsigned, 16),
        Pmaddwd => |l| l.on_lanes(L::MulAddHalves, 32),
        Pmaddubsw => |l| l.on_lanes(L::MulAddMixedHalves, 16),
        Pmulhrsw => |l| l.on_lanes(L::MulRounded, 16),
        Pmuludq => |l| l.multiply_low_parts(Builder::zero_extend),
        Pmuldq => |l| l.multiply_low_parts(Builder::sign_extend),
        Psllw => |l| l.shift_lanes(BinaryOp::Shl, 16),
        Pslld => |l| l.shift_lanes(BinaryOp::Shl, 32),
        Psllq => |l| l.shift_lanes(BinaryOp::Shl, 64),
        Psrlw => |l| l.shift_lanes(BinaryOp::LShr, 16),
        Psrld => |l| l.shift_lanes(BinaryOp::LShr, 32),
        Psrlq => |l| l.shift_lanes(BinaryOp::LShr, 64),
        Psraw => |l| l.shift_lanes(BinaryOp::AShr, 16),
        Psrad => |l| l.shift_lanes(BinaryOp::AShr, 32),
        Vpsllvd => |l| l.shift_each(BinaryOp::Shl, 32),
        Vpsllvq => |l| l.shift_each(BinaryOp::Shl, 64),
        Vpsrlvd => |l| l.shift_each(BinaryOp::LShr, 32),
        Vpsrlvq => |l| l.shift_each(BinaryOp::LShr, 64),
        Vpsravd => |l| l.shift_each(BinaryOp::AShr, 32),
        Ptest => |l| l.test_vectors(u64::MAX),
        Vtestps => |l| l.test_vectors(1 << 63 | 1 << 31),
        Vtestpd => |l| l.test_vectors(1 << 63),
        _ => return None,
    })
}

impl Lifter {
    /// Combines each word of one source with that of the other.
    fn on_words(&mut self, combine: impl Fn(&mut Self, Temp, Temp) -> Temp) {
        let [a, b] = self.read_sources();
        let words: Parts = a.into_iter().zip(b).map(|(a, b)| combine(self, a, b)).collect();
        self.write_vector(&words);
    }

    /// Changes each word of an operand.
    fn on_each_word(&mut self, operand: u32, change: impl Fn(&mut Self, Temp) -> Temp) {
        let words: Parts = self.read_vector(operand).into_iter().map(|word| change(self, word)).collect();
        self.write_vector(&words);
    }

    fn on_lanes(&mut self, op: LaneOp, bits: u8) {
        self.on_words(|l, a, b| l.lanewise(op, bits, a, b));
    }

    /// `op` on the lanes of two words. Only comparisons can have lanes of 64 bits.
    pub(super) fn lanewise(&mut self, op: LaneOp, bits: u8, a: Temp, b: Temp) -> Temp {
        let holds = match (op, bits) {
            // The usual way to get all ones, from a register that may hold anything.
            (LaneOp::Equal, _) if a == b => self.ir.constant(1, 1),
            (LaneOp::Equal, 64) => self.ir.eq(a, b),
            (LaneOp::GreaterSigned, 64) => self.ir.slt(b, a),
            _ => return self.ir.call(Intrinsic::Lanes(op, bits), &[a, b], 64),
        };
        self.ir.sign_extend(holds, 64)
    }

    /// Combines each even lane with the next.
    fn on_pairs(&mut self, op: LaneOp, bits: u8) {
        self.on_blocks(self.sources(), |l, words, _| {
            let [even, odd] = [0, 1].map(|first| l.picked(&words, bits.into(), |lane| Some(2 * lane + first)));
            even.into_iter().zip(odd).map(|(a, b)| l.lanewise(op, bits, a, b)).collect()
        });
    }

    fn absolute(&mut self, bits: u8) {
        self.on_each_word(1, |l, word| l.lanewise(LaneOp::TimesSign, bits, word, word));
    }

    fn multiply_low_parts(&mut self, extend: fn(&mut Builder, Temp, u32) -> Temp) {
        self.on_words(|l, a, b| {
            let [a, b] = [a, b].map(|word| {
                let low = l.ir.extract(word, 0, 32);
                extend(&mut l.ir, low, 64)
            });
            l.ir.mul(a, b)
        });
    }

    fn phminposuw(&mut self) {
        let lanes = self.read_lanes(1, 16, 8);
        let mut least = [lanes[0], self.ir.constant(0, 16)];
        for (position, &lane) in (0..).zip(&lanes).skip(1) {
            let (is_less, position) = (self.ir.ult(lane, least[0]), self.ir.constant(position, 16));
            least = [self.ir.ite(is_less, lane, least[0]), self.ir.ite(is_less, position, least[1])];
        }
        self.write_lanes(&least);
    }

    /// The distances between four bytes of the second source and eight overlapping runs of the first.
    fn mpsadbw(&mut self) {
        self.on_blocks(self.sources(), |l, words, block| {
            let selector = l.selector() >> (3 * block);
            let run = |l: &mut Self, start| l.picked(&words, 8, |byte| (byte < 4).then_some(start + byte))[0];
            let fixed = run(l, 16 + selector % 4 * 4);
            let sums = [0, 1, 2, 3, 4, 5, 6, 7].map(|step| {
                let moving = run(l, (selector & 4) + step);
                l.ir.call(Intrinsic::Lanes(LaneOp::SumOfDistances, 8), &[moving, fixed], 16)
            });
            l.words_of(&sums)
        });
    }

    /// Looks only at the bits of each word that are in `tested`.
    fn test_vectors(&mut self, tested: u64) {
        let (a, b) = (self.read_vector(0), self.read_vector(1));
        let (mut shared, mut only_second) = (self.ir.constant(0, 64), self.ir.constant(0, 64));
        for (a, b) in a.into_iter().zip(b) {
            let b = self.ir.with_constant(BinaryOp::And, b, tested);
            let (in_both, in_second) = (self.ir.and(a, b), self.and_not(a, b));
            (shared, only_second) = (self.ir.or(shared, in_both), self.ir.or(only_second, in_second));
        }
        let flags = [(Flag::Zero, self.is_zero(shared)), (Flag::Carry, self.is_zero(only_second))];
        self.define_flags(&flags);
    }

    fn shift_each(&mut self, op: BinaryOp, bits: u32) {
        self.on_words(|l, values, counts| {
            let pairs = l.split(&[values], bits).into_iter().zip(l.split(&[counts], bits));
            let lanes: Parts = pairs.map(|(value, count)| l.ir.binary(op, value, count)).collect();
            l.join(&lanes)
        });
    }

    fn shift_lanes(&mut self, op: BinaryOp, bits: u32) {
        let [values, count] = self.sources();
        let count = match self.instruction.op_kind(count) {
            OpKind::Immediate8 => self.ir.constant(self.selector().into(), 64),
            _ => self.read_vector(count)[0],
        };
        self.on_each_word(values, |l, word| l.shift_lanes_of(word, op, bits, count));
    }

    fn shift_lanes_of(&mut self, word: Temp, op: BinaryOp, bits: u32, count: Temp) -> Temp {
        let lane_op = match (op, self.ir.as_constant(count)) {
            _ if bits == 64 => return self.ir.binary(op, word, count),
            (BinaryOp::AShr, _) => LaneOp::ShiftRightSigned,
            (_, Some(known)) => {
                let stays_in_lane = op.apply(bits, mask(bits), known) * (u64::MAX / mask(bits));
                let shifted = self.ir.binary(op, word, count);
                return self.ir.with_constant(BinaryOp::And, shifted, stays_in_lane);
            }
            (BinaryOp::Shl, None) => LaneOp::ShiftLeft,
            (_, None) => LaneOp::ShiftRight,
        };
        self.ir.call(Intrinsic::Lanes(lane_op, bits as u8), &[word, count], 64)
    }
}
