//! Moves of vectors and their parts.

use iced_x86::{Instruction, Mnemonic, OpKind};

use crate::ir::Intrinsic;
use crate::ir::intrinsic::LaneOp;
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

const LOW: usize = 0;
const HIGH: usize = 1;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Movaps | Movapd | Movdqa | Movntps | Movntpd | Movntdq => Lifter::move_aligned,
        Movups | Movupd | Movdqu => Lifter::move_unaligned,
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
        Pextrw => Lifter::pextrw,
        Pinsrw => Lifter::pinsrw,
        Maskmovdqu => Lifter::maskmovdqu,
        _ => return None,
    })
}

impl Lifter {
    fn move_aligned(&mut self) {
        if self.instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
            self.require_alignment();
        }
        self.move_unaligned();
    }

    fn move_unaligned(&mut self) {
        let vector = self.read_unaligned(1);
        self.write_vector(vector);
    }

    fn move_and_clear(&mut self, width: u32) {
        let value = self.read_low(1, width);
        if self.xmm_operand(0).is_some() { self.write_lanes(&[value]) } else { self.write(0, value) }
    }

    /// Only a move between registers keeps the rest of the destination.
    fn move_scalar(&mut self, width: u32) {
        let (Some([to, _]), Some([from, _])) = (self.xmm_operand(0), self.xmm_operand(1)) else {
            return self.move_and_clear(width);
        };
        let value = self.ir.get(from, width);
        self.replace_low_bits(to, value);
    }

    fn move_half(&mut self, to: usize, from: usize) {
        let value = match self.xmm_operand(1) {
            Some(slots) => self.ir.get(slots[from], 64),
            None => self.read(1),
        };
        match self.xmm_operand(0) {
            Some(slots) => self.ir.put(slots[to], value),
            None => self.write(0, value),
        }
    }

    fn move_signs(&mut self, bits: u8) {
        let signs = self.read_vector(1).map(|half| match bits {
            64 => self.ir.extract(half, 63, 1),
            _ => self.ir.call(Intrinsic::SignBits(bits), &[half], (64 / bits).into()),
        });
        let signs = self.join(&signs);
        let signs = self.ir.zero_extend(signs, self.width(0));
        self.write(0, signs);
    }

    fn pextrw(&mut self) {
        let vector = self.read_vector(1);
        let word = self.lane(vector, 16, self.selector() % 8);
        let word = self.ir.zero_extend(word, self.width(0));
        self.write(0, word);
    }

    fn pinsrw(&mut self) {
        let (vector, chosen) = (self.read_vector(0), self.selector() % 8);
        let words = [0, 1, 2, 3]
            .map(|number| chosen / 4 * 4 + number)
            .map(|number| if number == chosen { self.read_low(1, 16) } else { self.lane(vector, 16, number) });
        let half = self.join(&words);
        self.ir.put(self.xmm_destination()[chosen as usize / 4], half);
    }

    /// The bytes that are not chosen are written back. A CPU, too, may fault on them.
    fn maskmovdqu(&mut self) {
        let width = if self.instruction.op0_kind() == OpKind::MemorySegRDI { 64 } else { 32 };
        let offset = self.ir.get(reg::RDI, width);
        self.operand_address = Some(self.in_segment(offset));
        let (old, new, choices) = (self.read_unaligned(0), self.read_vector(1), self.read_vector(2));
        let zero = self.ir.constant(0, 64);
        let blend = [LOW, HIGH].map(|half| {
            let chosen = self.ir.call(Intrinsic::Lanes(LaneOp::GreaterSigned, 8), &[zero, choices[half]], 64);
            let others = self.ir.not(chosen);
            let (taken, kept) = (self.ir.and(new[half], chosen), self.ir.and(old[half], others));
            self.ir.or(taken, kept)
        });
        self.write_vector(blend);
    }
}
