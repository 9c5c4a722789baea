//! The answers that shaped a path, as a string of bits.

use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// An append-only string of bits that is cloned in constant time.
#[derive(Clone, Default)]
pub(super) struct Log {
    /// The latest first.
    full_words: rpds::List<u64>,
    last_word: u64,
    bits_in_last: u8,
    pub trail: Trail,
    pub kill: Option<Rc<Kill>>,
}

/// How many forks a path has behind it, and a checksum of their addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Trail {
    pub forks: u32,
    checksum: u32,
}

/// A plugin has ended the path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Kill {
    /// How many instructions the path had run.
    pub instructions: u64,
    pub detail: Option<String>,
}

impl Log {
    #[inline]
    pub fn push(&mut self, bit: bool) {
        self.last_word |= u64::from(bit) << self.bits_in_last;
        self.bits_in_last += 1;
        if self.bits_in_last == 64 {
            self.full_words.push_front_mut(std::mem::take(&mut self.last_word));
            self.bits_in_last = 0;
        }
    }

    /// With the side in it, one log begins with another just if that is an ancestor's.
    #[inline]
    pub fn push_fork(&mut self, side: bool, address: u64) {
        self.push(side);
        self.trail.forks = self.trail.forks.wrapping_add(1);
        self.trail.checksum = (self.trail.checksum.rotate_left(5) ^ address as u32).wrapping_mul(0x9e37_79b9);
    }

    /// Records `choice`, or what `script` has in its place.
    pub fn push_choice(&mut self, choice: bool, script: Option<&Decisions>) -> bool {
        let choice = script.and_then(|script| script.bit(self.len())).unwrap_or(choice);
        self.push(choice);
        choice
    }

    pub fn push_word(&mut self, word: u64) {
        (0..64).for_each(|bit| self.push(word >> bit & 1 != 0));
    }

    pub fn len(&self) -> usize {
        self.full_words.len() * 64 + usize::from(self.bits_in_last)
    }

    pub fn export(&self) -> Decisions {
        let mut words: Vec<u64> = self.full_words.iter().copied().collect();
        words.reverse();
        words.push(self.last_word);
        Decisions { words, bits: self.len(), trail: self.trail, kill: self.kill.as_deref().cloned() }
    }
}

/// Every answer of the solver that shaped a path. With the path's input, it rebuilds the path without a solver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decisions {
    words: Vec<u64>,
    bits: usize,
    pub(super) trail: Trail,
    pub(super) kill: Option<Kill>,
}

impl Decisions {
    /// The order in which a depth-first walk meets the paths.
    pub(crate) fn tree_order(&self, other: &Self) -> Ordering {
        let first_bit_first = |word: &u64| word.reverse_bits();
        self.words.iter().map(first_bit_first).cmp(other.words.iter().map(first_bit_first))
    }

    pub(crate) fn starts_with(&self, ancestor: &Self) -> bool {
        (0..ancestor.bits).all(|position| self.bit(position) == ancestor.bit(position))
    }

    pub(super) fn bit(&self, position: usize) -> Option<bool> {
        let word = self.words.get(position / 64).filter(|_| position < self.bits)?;
        Some(word >> (position % 64) & 1 != 0)
    }

    pub(super) fn word(&self, position: usize) -> Option<u64> {
        (0..64).try_fold(0, |word, bit| Some(word | u64::from(self.bit(position + bit)?) << bit))
    }
}
