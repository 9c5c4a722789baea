//! Instructions that rearrange lanes: shuffles, packs, unpacks and byte shifts.

use iced_x86::{Instruction, Mnemonic};

use super::Lanes;
use crate::ir::Intrinsic;
use crate::ir::intrinsic::LaneOp;
use crate::x86::lifter::{Lifter, Meaning};

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Pshufd => |l| l.shuffle(32, 1),
        Shufps => |l| l.shuffle(32, 0),
        Shufpd => |l| l.shuffle(64, 0),
        Pshuflw => |l| l.shuffle_words(0),
        Pshufhw => |l| l.shuffle_words(1),
        Punpcklbw => |l| l.unpack(0, 8),
        Punpcklwd => |l| l.unpack(0, 16),
        Punpckldq | Unpcklps => |l| l.unpack(0, 32),
        Punpcklqdq | Unpcklpd => |l| l.unpack(0, 64),
        Punpckhbw => |l| l.unpack(1, 8),
        Punpckhwd => |l| l.unpack(1, 16),
        Punpckhdq | Unpckhps => |l| l.unpack(1, 32),
        Punpckhqdq | Unpckhpd => |l| l.unpack(1, 64),
        Packsswb => |l| l.pack(LaneOp::PackSigned, 16),
        Packssdw => |l| l.pack(LaneOp::PackSigned, 32),
        Packuswb => |l| l.pack(LaneOp::PackUnsigned, 16),
        Pslldq => |l| l.shift_bytes(-1),
        Psrldq => |l| l.shift_bytes(1),
        _ => return None,
    })
}

impl Lifter {
    /// The immediate picks each lane: those of the low half from `low_operand`, the others from the second operand.
    fn shuffle(&mut self, bits: u32, low_operand: u32) {
        let high_source = self.read_vector(1);
        let low_source = if low_operand == 1 { high_source } else { self.read_vector(low_operand) };
        let count = 128 / bits;
        let lanes: Lanes = (0..count)
            .map(|number| {
                let picked = (self.selector() >> (number * count.ilog2())) % count;
                self.lane(if number < count / 2 { low_source } else { high_source }, bits, picked)
            })
            .collect();
        self.write_lanes(&lanes);
    }

    fn shuffle_words(&mut self, half: usize) {
        let mut vector = self.read_vector(1);
        let words = [0, 2, 4, 6].map(|field| self.ir.extract(vector[half], (self.selector() >> field) % 4 * 16, 16));
        vector[half] = self.join(&words);
        self.write_vector(vector);
    }

    /// Interleaves the lanes of one half of each operand.
    fn unpack(&mut self, half: usize, bits: u8) {
        let sources = [0, 1].map(|operand| self.read_vector(operand)[half]);
        let result = match bits {
            64 => sources,
            32 => [0, 32].map(|low| {
                let lanes = sources.map(|source| self.ir.extract(source, low, 32));
                self.join(&lanes)
            }),
            _ => [LaneOp::InterleaveLow, LaneOp::InterleaveHigh]
                .map(|op| self.ir.call(Intrinsic::Lanes(op, bits), &sources, 64)),
        };
        self.write_vector(result);
    }

    fn pack(&mut self, op: LaneOp, bits: u8) {
        let sources = [0, 1].map(|operand| self.read_vector(operand));
        let result = sources.map(|source| self.ir.call(Intrinsic::Lanes(op, bits), &source, 64));
        self.write_vector(result);
    }

    /// Byte `n` of the result is byte `n + direction * immediate` of the operand, or zero.
    fn shift_bytes(&mut self, direction: i32) {
        let (vector, zero) = (self.read_vector(0), self.ir.constant(0, 64));
        let word =
            |number: i32| usize::try_from(number).ok().and_then(|number| vector.get(number).copied()).unwrap_or(zero);
        let distance = direction * self.selector() as i32 * 8;
        let (first, skipped) = (distance.div_euclid(64), distance.rem_euclid(64) as u32);
        let result = [first, first + 1].map(|number| {
            let low = self.ir.extract(word(number), skipped, 64 - skipped);
            if skipped == 0 {
                return low;
            }
            let high = self.ir.extract(word(number + 1), 0, skipped);
            self.ir.concat(high, low)
        });
        self.write_vector(result);
    }
}
