//! The string comparisons of SSE4.2. The work is on masks, with a bit for each character.

use iced_x86::Mnemonic;

use super::Parts;
use crate::expr::{BinaryOp, UnaryOp};
use crate::ir::Temp;
use crate::ir::intrinsic::LaneOp;
use crate::registers::Slot;
use crate::x86::flags::Flag;
use crate::x86::lifter::{Lifter, Meaning};
use crate::x86::reg;

pub(super) fn meaning(name: Mnemonic) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match name {
        Pcmpistri => |l| l.index_of_match(None),
        Pcmpestri => |l| l.index_of_match(Some(32)),
        Pcmpestri64 => |l| l.index_of_match(Some(64)),
        Pcmpistrm => |l| l.mask_of_matches(None),
        Pcmpestrm => |l| l.mask_of_matches(Some(32)),
        Pcmpestrm64 => |l| l.mask_of_matches(Some(64)),
        _ => return None,
    })
}

/// A string in a vector.
struct Text {
    words: [Temp; 2],
    /// The characters before its end.
    valid: Temp,
}

impl Lifter {
    fn character_bits(&self) -> u32 {
        8 << (self.selector() % 2)
    }

    fn has_option(&self, bit: u32) -> bool {
        self.selector() >> bit & 1 != 0
    }

    /// The characters for which `op` holds.
    fn where_holds(&mut self, op: LaneOp, a: [Temp; 2], b: [Temp; 2]) -> Temp {
        let bits = self.character_bits() as u8;
        let results = [0, 1].map(|at| self.lanewise(op, bits, a[at], b[at]));
        self.signs(&results, bits)
    }

    /// It ends at a zero, or with `length_bits` has the magnitude of a register for its length.
    fn read_text(&mut self, operand: u32, length: Slot, length_bits: Option<u32>) -> Text {
        let words = [0, 1].map(|number| self.read_word(operand, number));
        let ends = if let Some(bits) = length_bits {
            let (length, one) = (self.ir.get(length, bits), self.ir.constant(1, bits));
            let (is_negative, negated) = (self.is_negative(length), self.ir.unary(UnaryOp::Neg, length));
            let magnitude = self.ir.ite(is_negative, negated, length);
            let end = self.ir.shl(one, magnitude);
            self.ir.extract(end, 0, 128 / self.character_bits())
        } else {
            let zero = self.ir.constant(0, 64);
            self.where_holds(LaneOp::Equal, words, [zero; 2])
        };
        let below_first = self.offset(ends, -1);
        Text { words, valid: self.and_not(ends, below_first) }
    }

    /// A character of `text` in every lane, and all ones if it is valid.
    fn character(&mut self, text: &Text, number: u32) -> ([Temp; 2], Temp) {
        let (lane, is_valid) =
            (self.lane(&text.words, self.character_bits(), number), self.ir.extract(text.valid, number, 1));
        ([self.repeated(lane); 2], self.ir.sign_extend(is_valid, text.valid.width()))
    }

    fn in_set(&mut self, set: &Text, text: &Text) -> Temp {
        (0..set.valid.width()).fold(self.ir.constant(0, set.valid.width()), |found, number| {
            let (member, is_valid) = self.character(set, number);
            let equal = self.where_holds(LaneOp::Equal, member, text.words);
            let hits = self.ir.and(equal, is_valid);
            self.ir.or(found, hits)
        })
    }

    fn in_ranges(&mut self, bounds: &Text, text: &Text) -> Temp {
        let bits = self.character_bits() as u8;
        let (min, max) = match self.has_option(1) {
            true => (LaneOp::MinSigned, LaneOp::MaxSigned),
            false => (LaneOp::MinUnsigned, LaneOp::MaxUnsigned),
        };
        (0..bounds.valid.width()).step_by(2).fold(self.ir.constant(0, bounds.valid.width()), |found, number| {
            let ((low, _), (high, is_valid)) = (self.character(bounds, number), self.character(bounds, number + 1));
            let [raised, lowered] =
                [(max, low), (min, high)].map(|(op, bound)| text.words.map(|it| self.lanewise(op, bits, it, bound[0])));
            let [above, below] = [raised, lowered].map(|it| self.where_holds(LaneOp::Equal, it, text.words));
            let inside = self.ir.and(above, below);
            let hits = self.ir.and(inside, is_valid);
            self.ir.or(found, hits)
        })
    }

    /// Past the ends of both, they count as equal.
    fn equal_characters(&mut self, a: &Text, b: &Text) -> Temp {
        let equal = self.where_holds(LaneOp::Equal, a.words, b.words);
        let (unequal, one_ended) = (self.and_not(equal, a.valid), self.ir.xor(a.valid, b.valid));
        let differs = self.ir.or(unequal, one_ended);
        self.ir.not(differs)
    }

    /// Where `needle` starts, or as much of it as the vector has room for.
    fn starts_of(&mut self, needle: &Text, text: &Text) -> Temp {
        (0..needle.valid.width()).fold(self.ir.constant(u64::MAX, needle.valid.width()), |starts, number| {
            let (wanted, is_valid) = self.character(needle, number);
            let equal = self.where_holds(LaneOp::Equal, wanted, text.words);
            let present = self.ir.and(equal, text.valid);
            let missing = self.and_not(present, is_valid);
            let ruled_out = self.ir.with_constant(BinaryOp::LShr, missing, number.into());
            self.and_not(ruled_out, starts)
        })
    }

    /// The mask of the results. It also sets the flags.
    fn matches(&mut self, length_bits: Option<u32>) -> Temp {
        let (pattern, text) = (self.read_text(0, reg::RAX, length_bits), self.read_text(1, reg::RDX, length_bits));
        let aggregation = self.selector() >> 2 & 3;
        let mut found = [Self::in_set, Self::in_ranges, Self::equal_characters, Self::starts_of][aggregation as usize](
            self, &pattern, &text,
        );
        if aggregation < 2 {
            found = self.ir.and(found, text.valid);
        }
        if self.has_option(4) {
            found = if self.has_option(5) { self.ir.xor(found, text.valid) } else { self.ir.not(found) };
        }
        let [pattern_ends, text_ends] = [pattern, text].map(|it| {
            let is_full = self.is_negative(it.valid);
            self.ir.not(is_full)
        });
        let (any, first) = (self.is_nonzero(found), self.ir.extract(found, 0, 1));
        self.define_flags(&[
            (Flag::Carry, any),
            (Flag::Zero, text_ends),
            (Flag::Sign, pattern_ends),
            (Flag::Overflow, first),
        ]);
        found
    }

    fn index_of_match(&mut self, length_bits: Option<u32>) {
        let found = self.matches(length_bits);
        let count = u64::from(found.width());
        let index = if self.has_option(6) {
            let zeros = self.ir.unary(UnaryOp::LeadingZeros, found);
            let (is_none, last) = (
                self.ir.with_constant(BinaryOp::Eq, zeros, count),
                self.ir.with_constant(BinaryOp::Xor, zeros, count - 1),
            );
            self.ir.ite(is_none, zeros, last)
        } else {
            self.ir.unary(UnaryOp::TrailingZeros, found)
        };
        self.ir.put(reg::RCX, index);
    }

    fn mask_of_matches(&mut self, length_bits: Option<u32>) {
        let found = self.matches(length_bits);
        let lane = |number| {
            let bit = self.ir.extract(found, number, 1);
            self.ir.sign_extend(bit, 128 / found.width())
        };
        let lanes: Parts = (0..found.width()).map(lane).collect();
        let words = if self.has_option(6) { self.words_of(&lanes) } else { Parts::from_elem(found, 1) };
        self.write_slots(reg::ymm(0), &words);
    }
}
