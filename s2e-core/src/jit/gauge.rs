//! One word that tells each block, in one test, whether it may run.
//!
//! | Bits | Content |
//! |---|---|
//! | 0 to 20 | a count of instructions, which overflows into bit 20 when the fuel is used up |
//! | 21 to 55 | the groups of slots that have a symbolic one |
//! | 56 to 63 | one bit for the version of the code in memory |
//!
//! A block has a word of the bits that bar it. It adds its instructions to the gauge, and leaves if the two meet.

use crate::registers::{Bitness, SlotSet};

const OUT_OF_FUEL: u64 = 1 << 20;
const FIRST_GROUP: u32 = 21;
const FIRST_VERSION: u32 = 56;
const VERSIONS: usize = 8;

/// One bit for each general and each vector register, and one each for the flags, the floats' state and the rest.
#[inline]
fn groups(SlotSet([low, high]): SlotSet) -> u64 {
    let halves = low >> 32 | high & 0xffff_ffff;
    let even_bits = (halves | halves >> 1) & 0x5555_5555;
    let vectors = (even_bits | even_bits >> 15) & 0xffff;
    let others = [low >> 16 & 0xf, low >> 28 & 0xf | high >> 32 & 0xffff, low >> 20 & 0xff | high >> 48];
    let others = others.into_iter().fold(0, |bits, slots| bits << 1 | u64::from(slots != 0));
    (low & 0xffff | vectors << 16 | others << 32) << FIRST_GROUP
}

/// What bars a new block. It is known to be in no version's memory yet.
pub(super) fn barring(touched: SlotSet) -> u64 {
    OUT_OF_FUEL | groups(touched) | u64::MAX << FIRST_VERSION
}

#[inline]
pub(super) fn start(fuel: u64, symbolic: SlotSet, version: u64) -> u64 {
    (OUT_OF_FUEL - 1).saturating_sub(fuel) | groups(symbolic) | version
}

/// The versions of code that ran last.
#[derive(Default)]
pub(super) struct Versions {
    known: [Option<(u64, Bitness)>; VERSIONS],
    oldest: usize,
}

impl Versions {
    /// The bit for a version. If that had none, it takes that of another, which must then be given to `bar_all`.
    #[inline]
    pub fn bit(&mut self, version: (u64, Bitness), bar_all: impl FnOnce(u64)) -> u64 {
        let bit = |position: usize| 1 << FIRST_VERSION << position;
        self.known.iter().position(|&known| known == Some(version)).map(bit).unwrap_or_else(|| {
            let position = self.oldest;
            (self.known[position], self.oldest) = (Some(version), (position + 1) % VERSIONS);
            bar_all(bit(position));
            bit(position)
        })
    }
}
