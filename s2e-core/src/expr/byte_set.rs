//! Sets of byte values.

use std::ops::{BitAnd, Not};

use super::facts::Facts;

/// A bit for each of the 256 values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ByteSet([u64; 4]);

/// Kinds of byte, from the one that reads best.
const READABLE: [ByteSet; 6] = [
    ByteSet::range(b'a', b'z'),
    ByteSet::range(b'A', b'Z'),
    ByteSet::range(b'0', b'9'),
    ByteSet::range(b'!', b'~'),
    ByteSet::range(b' ', b' '),
    ByteSet::ALL,
];

impl ByteSet {
    pub const EMPTY: Self = Self([0; 4]);
    pub const ALL: Self = Self([u64::MAX; 4]);

    pub const fn range(first: u8, last: u8) -> Self {
        let mut words = [0; 4];
        let mut word = 0;
        while word < 4 {
            let start = word as u32 * 64;
            let from = u64::MAX.unbounded_shl((first as u32).saturating_sub(start));
            words[word] = from & !u64::MAX.unbounded_shl((last as u32 + 1).saturating_sub(start));
            word += 1;
        }
        Self(words)
    }

    #[inline]
    pub fn contains(&self, value: u8) -> bool {
        self.0[usize::from(value / 64)] >> (value % 64) & 1 == 1
    }

    pub fn insert(&mut self, value: u8) {
        self.0[usize::from(value / 64)] |= 1 << (value % 64);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<u8> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(word as u8 * 64 + self.0[word].trailing_zeros() as u8)
    }

    #[inline]
    pub fn last(&self) -> Option<u8> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(word as u8 * 64 + self.0[word].ilog2() as u8)
    }

    /// The member of a set of one.
    #[inline]
    pub fn only(&self) -> Option<u8> {
        self.first().filter(|&first| self.last() == Some(first))
    }

    /// `current` if it is a member, or else the member that reads best in a test case. The set must not be empty.
    #[inline]
    pub fn keep_or_replace(&self, current: u8) -> u8 {
        if self.contains(current) {
            current
        } else {
            READABLE.iter().find_map(|&kind| (kind & *self).first()).unwrap_or(current)
        }
    }

    /// The members: `current` first, then from the most readable.
    pub fn by_preference(&self, current: u8) -> Vec<u8> {
        let (mut ordered, mut rest) = (Vec::with_capacity(self.len()), *self);
        for kind in [Self::range(current, current)].into_iter().chain(READABLE) {
            ordered.extend((rest & kind).iter());
            rest = rest & !kind;
        }
        ordered
    }

    /// The first member from `value` on, or else the last. The set must not be empty.
    #[inline]
    pub fn nearest(&self, value: u8) -> u8 {
        if self.contains(value) {
            value
        } else {
            (*self & Self::range(value, u8::MAX)).first().or(self.last()).unwrap_or(value)
        }
    }

    /// What holds for all members. The set must not be empty.
    pub fn facts(&self) -> Facts {
        /// For each of the low six bits, the positions in a word whose number has it.
        const WITH_BIT: [u64; 6] = [!0 / 3 * 2, !0 / 5 * 4, !0 / 17 * 16, !0 / 257 * 256, !0 / 65537 * 65536, !0 << 32];
        let any = self.0.iter().fold(0, |any, word| any | word);
        let never = |flip: u64| (0..6).fold(0, |bits, bit| bits | u64::from(any & (WITH_BIT[bit] ^ flip) == 0) << bit);
        Facts::new(never(0), never(!0), self.first().map_or(0, u64::from), self.last().map_or(0, u64::from), 8)
    }

    /// The members, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = u8> + use<> {
        let (mut words, mut word) = (self.0, 0);
        std::iter::from_fn(move || {
            while *words.get(word)? == 0 {
                word += 1;
            }
            let value = word as u8 * 64 + words[word].trailing_zeros() as u8;
            words[word] &= words[word] - 1;
            Some(value)
        })
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(values: I) -> Self {
        let mut set = Self::EMPTY;
        values.into_iter().for_each(|value| set.insert(value));
        set
    }
}

impl BitAnd for ByteSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl Not for ByteSet {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(self.0.map(|word| !word))
    }
}
