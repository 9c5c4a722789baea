//! Moves of vectors and their parts.

use iced_x86::{Mnemonic, OpKind};

use super::Parts;
use crate::ir::{Intrinsic, Temp};
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

const LOW: u32 = 0;
const HIGH: u32 = 1;

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match name {
        Movaps | Movapd | Movdqa | Movntps | Movntpd | Movntdq | Movntdqa => Lifter::move_aligned,
        Movups | Movupd | Movdqu | Lddqu => Lifter::move_unaligned,
        Movd => |l| l.move_and_clear(32),
        Movq => |l| l.move_and_clear(64),
        Movss => |l| l.move_scalar(32),
        Movsd => |l| l.move_scalar(64),
        Movlps | Movlpd => |l| l.move_half(LOW, LOW),
        Movhps | Movhpd => |l| l.move_half(HIGH, HIGH),
        Movhlps => |l| l.move_half(LOW, HIGH),
        Movlhps => |l| l.move_half(HIGH, LOW),
        Pmovmskb => |l| l.move_signs(8),
        Movmskps => |l| l.move_signs(32),
        Movmskpd => |l| l.move_signs(64),
        Pextrb => |l| l.extract_lane(8),
        Pextrw => |l| l.extract_lane(16),
        Pextrd | Extractps => |l| l.extract_lane(32),
        Pextrq => |l| l.extract_lane(64),
        Pinsrb => |l| l.insert_lane(8),
        Pinsrw => |l| l.insert_lane(16),
        Pinsrd => |l| l.insert_lane(32),
        Pinsrq => |l| l.insert_lane(64),
        Insertps => Lifter::insertps,
        Vextractf128 | Vextracti128 => Lifter::extract_half,
        Vinsertf128 | Vinserti128 => Lifter::insert_half,
        Pmovzxbw => |l| l.widen(8, 16, false),
        Pmovzxbd => |l| l.widen(8, 32, false),
        Pmovzxbq => |l| l.widen(8, 64, false),
        Pmovzxwd => |l| l.widen(16, 32, false),
        Pmovzxwq => |l| l.widen(16, 64, false),
        Pmovzxdq => |l| l.widen(32, 64, false),
        Pmovsxbw => |l| l.widen(8, 16, true),
        Pmovsxbd => |l| l.widen(8, 32, true),
        Pmovsxbq => |l| l.widen(8, 64, true),
        Pmovsxwd => |l| l.widen(16, 32, true),
        Pmovsxwq => |l| l.widen(16, 64, true),
        Pmovsxdq => |l| l.widen(32, 64, true),
        Vpbroadcastb => |l| l.broadcast(8),
        Vpbroadcastw => |l| l.broadcast(16),
        Vpbroadcastd | Vbroadcastss => |l| l.broadcast(32),
        Vpbroadcastq | Vbroadcastsd => |l| l.broadcast(64),
        Vbroadcastf128 | Vbroadcasti128 => Lifter::broadcast_half,
        Movddup => Lifter::movddup,
        Vzeroupper => |l| (0..16).for_each(|number| l.clear(&reg::ymm(number)[2..])),
        Vzeroall => |l| (0..16).for_each(|number| l.clear(&reg::ymm(number))),
        _ => return None,
    })
}

impl Lifter {
    fn move_aligned(&mut self) {
        if self.instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
            self.require_alignment(self.width(0) / 8);
        }
        self.move_unaligned();
    }

    fn move_unaligned(&mut self) {
        let words = self.read_unaligned(1);
        self.write_vector(&words);
    }

    fn move_and_clear(&mut self, width: u32) {
        let value = self.read_low(1, width);
        if self.vector_operand(0).is_some() { self.write_vector(&[value]) } else { self.write(0, value) }
    }

    /// Only a move between registers keeps other lanes.
    fn move_scalar(&mut self, width: u32) {
        if self.vector_operand(0).is_none() || self.vector_operand(1).is_none() {
            return self.move_and_clear(width);
        }
        let value = self.read_low(self.sources()[1], width);
        self.write_one_lane(0, value);
    }

    fn move_half(&mut self, to: u32, from: u32) {
        let last = self.instruction.op_count() - 1;
        let value = self.read_word(last, if self.vector_operand(last).is_some() { from } else { 0 });
        if self.vector_operand(0).is_some() { self.write_one_lane(to, value) } else { self.write(0, value) }
    }

    /// The top bit of each lane, packed.
    pub(super) fn signs(&mut self, words: &[Temp], bits: u8) -> Temp {
        let of_word = |&word: &Temp| match bits {
            64 => self.ir.extract(word, 63, 1),
            _ => self.ir.call(Intrinsic::SignBits(bits), &[word], (64 / bits).into()),
        };
        let signs: Parts = words.iter().map(of_word).collect();
        self.join(&signs)
    }

    fn move_signs(&mut self, bits: u8) {
        let words = self.read_vector(1);
        let signs = self.signs(&words, bits);
        self.write_extended(signs);
    }

    fn write_extended(&mut self, value: Temp) {
        let value = self.ir.zero_extend(value, self.width(0));
        self.write(0, value);
    }

    fn extract_lane(&mut self, bits: u32) {
        let words = self.read_vector(1);
        let lane = self.lane(&words, bits, self.selector() % (128 / bits));
        self.write_extended(lane);
    }

    fn insert_lane(&mut self, bits: u32) {
        let value = self.read_low(self.sources()[1], bits);
        self.write_one_lane(self.selector() % (128 / bits), value);
    }

    fn insertps(&mut self) {
        let ([first, second], selector) = (self.sources(), self.selector() as usize);
        let (count, from) = if self.vector_operand(second).is_some() { (4, selector >> 6) } else { (1, 0) };
        let mut lanes = self.read_lanes(first, 32, 4);
        lanes[selector >> 4 & 3] = self.read_lanes(second, 32, count)[from];
        (0..4).filter(|number| selector >> number & 1 != 0).for_each(|number| lanes[number] = self.ir.constant(0, 32));
        self.write_lanes(&lanes);
    }

    fn extract_half(&mut self) {
        let words = self.read_vector(1);
        self.write_vector(&words[self.selector() as usize % 2 * 2..][..2]);
    }

    fn insert_half(&mut self) {
        let (mut words, half) = (self.read_vector(1), self.read_vector(2));
        words[self.selector() as usize % 2 * 2..][..2].copy_from_slice(&half);
        self.write_vector(&words);
    }

    fn widen(&mut self, from: u32, to: u32, is_signed: bool) {
        let mut lanes = self.read_to_convert(1, from, to);
        for lane in &mut lanes {
            *lane = if is_signed { self.ir.sign_extend(*lane, to) } else { self.ir.zero_extend(*lane, to) };
        }
        self.write_lanes(&lanes);
    }

    /// A word with `lane` in all its lanes.
    pub(super) fn repeated(&mut self, lane: Temp) -> Temp {
        (lane.width().ilog2()..6).fold(lane, |part, _| self.ir.concat(part, part))
    }

    fn broadcast(&mut self, bits: u32) {
        let lane = self.read_low(1, bits);
        let word = self.repeated(lane);
        self.write_vector(&[word; 4][..self.width(0) as usize / 64]);
    }

    fn broadcast_half(&mut self) {
        let half = self.read_vector(1);
        self.write_vector(&half.repeat(2));
    }

    fn movddup(&mut self) {
        let words = self.read_unaligned(1);
        let doubled: Parts = words.iter().step_by(2).flat_map(|&word| [word; 2]).collect();
        self.write_vector(&doubled);
    }
}
