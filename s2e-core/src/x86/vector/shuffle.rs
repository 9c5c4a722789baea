//! Instructions that rearrange lanes: shuffles, blends, packs, unpacks and byte shifts.
//!
//! Most of them treat a 256-bit vector as two blocks of 128 bits.

use iced_x86::{Mnemonic, OpKind};

use super::Parts;
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Intrinsic, Temp};
use crate::x86::lifter::{Lifter, Meaning};

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match name {
        Pshufd => |l| l.shuffle(32, [1, 1]),
        Shufps => |l| l.shuffle(32, l.sources()),
        Shufpd => |l| l.shuffle(64, l.sources()),
        Vpermilps => |l| l.permute_in_blocks(32),
        Vpermilpd => |l| l.permute_in_blocks(64),
        Pshuflw => |l| l.shuffle_words(0),
        Pshufhw => |l| l.shuffle_words(1),
        Movsldup => |l| l.rearrange([1, 1], 32, |lane, _, _| Some(lane & !1)),
        Movshdup => |l| l.rearrange([1, 1], 32, |lane, _, _| Some(lane | 1)),
        Pshufb => Lifter::pshufb,
        Vpermq | Vpermpd => Lifter::permute_words,
        Vpermd | Vpermps => Lifter::permute_by_lanes,
        Vperm2f128 | Vperm2i128 => Lifter::permute_halves,
        Pblendw => |l| l.blend(16),
        Blendps | Vpblendd => |l| l.blend(32),
        Blendpd => |l| l.blend(64),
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
        Packusdw => |l| l.pack(LaneOp::PackUnsigned, 32),
        Pslldq => |l| l.rearrange([l.sources()[0]; 2], 8, |byte, _, count| byte.checked_sub(count)),
        Psrldq => |l| l.rearrange([l.sources()[0]; 2], 8, |byte, _, count| Some(byte + count).filter(|&it| it < 16)),
        Palignr => Lifter::palignr,
        _ => return None,
    })
}

impl Lifter {
    /// Writes what `combine` makes of each block of the two operands and its number.
    pub(super) fn on_blocks(&mut self, operands: [u32; 2], combine: impl Fn(&mut Self, [Temp; 4], u32) -> Parts) {
        let first = self.read_vector(operands[0]);
        let second = if operands[0] == operands[1] { first.clone() } else { self.read_vector(operands[1]) };
        let blocks = (0..).zip(first.chunks(2).zip(second.chunks(2)));
        let words: Parts =
            blocks.flat_map(|(number, (a, b))| combine(self, [a[0], a[1], b[0], b[1]], number)).collect();
        self.write_vector(&words);
    }

    /// `pick` takes the number of a lane in its block, that of the block, and the immediate. It names a lane of that
    /// block of the operands, where those of the second follow those of the first, or none for zero.
    fn rearrange(&mut self, operands: [u32; 2], bits: u32, pick: impl Fn(u32, u32, u32) -> Option<u32>) {
        let selector = self.selector();
        self.on_blocks(operands, |l, words, block| l.picked(&words, bits, |lane| pick(lane, block, selector)));
    }

    /// A block of the lanes of `words` that `pick` names. Lanes that stay side by side move as one piece.
    pub(super) fn picked(&mut self, words: &[Temp], bits: u32, pick: impl Fn(u32) -> Option<u32>) -> Parts {
        let per_word = 64 / bits;
        let word = |first: u32| {
            let lanes: Vec<Option<u32>> = (first..first + per_word).map(&pick).collect();
            let runs = lanes.chunk_by(|a, b| a.map(|a| a + 1) == *b && b.is_none_or(|b| b % per_word != 0));
            let piece = |run: &[Option<u32>]| match (run[0], run.len() as u32 * bits) {
                (Some(lane), width) => {
                    self.ir.extract(words[(lane / per_word) as usize], lane % per_word * bits, width)
                }
                (None, width) => self.ir.constant(0, width),
            };
            let pieces: Parts = runs.map(piece).collect();
            self.join(&pieces)
        };
        [0, per_word].map(word).into_iter().collect()
    }

    /// The immediate picks each lane: those of a block's low half from the first operand, the others from the second.
    fn shuffle(&mut self, bits: u32, operands: [u32; 2]) {
        self.rearrange(operands, bits, |lane, block, selector| match bits {
            32 => Some(lane / 2 * 4 + (selector >> (2 * lane)) % 4),
            _ => Some(lane * 2 + (selector >> (2 * block + lane)) % 2),
        });
    }

    fn shuffle_words(&mut self, half: u32) {
        self.rearrange([1, 1], 16, |lane, _, selector| {
            Some(if lane / 4 == half { 4 * half + (selector >> (lane % 4 * 2)) % 4 } else { lane })
        });
    }

    fn blend(&mut self, bits: u32) {
        let count = 128 / bits;
        self.rearrange(self.sources(), bits, |lane, block, selector| {
            Some(lane + count * (selector >> ((block * count + lane) % 8) & 1))
        });
    }

    fn palignr(&mut self) {
        let [high, low] = self.sources();
        self.rearrange([low, high], 8, |byte, _, count| Some(byte + count).filter(|&it| it < 32));
    }

    fn pshufb(&mut self) {
        self.on_blocks(self.sources(), |l, [low, high, choices @ ..], _| {
            choices.iter().map(|&choices| l.ir.call(Intrinsic::PickBytes, &[low, high, choices], 64)).collect()
        });
    }

    /// The lane that the bits of `index` from `low` on choose.
    fn indexed(&mut self, lanes: &[Temp], index: Temp, low: u32) -> Temp {
        if let [only] = lanes {
            return *only;
        }
        let is_odd = self.ir.extract(index, low, 1);
        let rest: Parts = lanes.chunks(2).map(|pair| self.ir.ite(is_odd, pair[1], pair[0])).collect();
        self.indexed(&rest, index, low + 1)
    }

    fn permuted(&mut self, table: &[Temp], indices: &[Temp], bits: u32) -> Parts {
        let (table, indices) = (self.split(table, bits), self.split(indices, bits));
        let lanes: Parts = indices.iter().map(|&index| self.indexed(&table, index, bits / 64)).collect();
        self.words_of(&lanes)
    }

    fn permute_in_blocks(&mut self, bits: u32) {
        if self.instruction.op2_kind() == OpKind::Immediate8 {
            return self.shuffle(bits, [1, 1]);
        }
        self.on_blocks([1, 2], |l, words, _| l.permuted(&words[..2], &words[2..], bits));
    }

    fn permute_by_lanes(&mut self) {
        let [indices, table] = self.read_sources();
        let words = self.permuted(&table, &indices, 32);
        self.write_vector(&words);
    }

    fn permute_words(&mut self) {
        let words = self.read_vector(1);
        self.write_vector(&[0, 2, 4, 6].map(|field| words[(self.selector() >> field) as usize % 4]));
    }

    fn permute_halves(&mut self) {
        let (words, zero) = (self.read_sources().concat(), self.ir.constant(0, 64));
        self.write_vector(&[0, 1, 2, 3].map(|number| match self.selector() as usize >> (number / 2 * 4) {
            field if field & 8 != 0 => zero,
            field => words[field % 4 * 2 + number % 2],
        }));
    }

    /// Interleaves the lanes of one half of each operand's block.
    fn unpack(&mut self, half: u32, bits: u32) {
        if bits >= 32 {
            let count = 64 / bits;
            return self.rearrange(self.sources(), bits, |lane, _, _| Some((lane % 2 * 2 + half) * count + lane / 2));
        }
        self.on_blocks(self.sources(), |l, words, _| {
            let halves = [words[half as usize], words[2 + half as usize]];
            let ops = [LaneOp::InterleaveLow, LaneOp::InterleaveHigh];
            ops.iter().map(|&op| l.ir.call(Intrinsic::Lanes(op, bits as u8), &halves, 64)).collect()
        });
    }

    fn pack(&mut self, op: LaneOp, bits: u8) {
        self.on_blocks(self.sources(), |l, words, _| {
            words.chunks(2).map(|source| l.ir.call(Intrinsic::Lanes(op, bits), source, 64)).collect()
        });
    }
}
