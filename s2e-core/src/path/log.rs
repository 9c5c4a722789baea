//! The answers that shaped a path, as a string of bits.

use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

/// Clones share each word, so the many states along a deep path need little more than one of them does.
type Words = rpds::VectorSync<u64>;

/// An append-only string of bits that is cloned in constant time.
#[derive(Clone, Default)]
pub(super) struct Log {
    full_words: Words,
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
            self.full_words.push_back_mut(std::mem::take(&mut self.last_word));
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
        let Self { ref full_words, last_word, bits_in_last, trail, ref kill } = *self;
        Decisions { full_words: full_words.clone(), last_word, bits_in_last, trail, kill: kill.as_deref().cloned() }
    }
}

/// Every answer of the solver that shaped a path. With the path's input, it rebuilds the path without a solver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Sequel", into = "Sequel")]
pub struct Decisions {
    full_words: Words,
    last_word: u64,
    bits_in_last: u8,
    pub(super) trail: Trail,
    pub(super) kill: Option<Kill>,
}

/// Decisions as they differ from earlier ones.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Sequel {
    /// How many of the earlier words come before `words`.
    kept: usize,
    words: Vec<u64>,
    last_word: u64,
    bits_in_last: u8,
    trail: Trail,
    kill: Option<Kill>,
}

impl From<Decisions> for Sequel {
    fn from(decisions: Decisions) -> Self {
        decisions.after(None)
    }
}

impl From<Sequel> for Decisions {
    fn from(sequel: Sequel) -> Self {
        Self::default().followed_by(sequel)
    }
}

impl Decisions {
    pub(crate) fn len(&self) -> usize {
        self.full_words.len() * 64 + usize::from(self.bits_in_last)
    }

    /// How many whole words the two begin alike with. Those that they have from a common ancestor need not be read.
    fn shared_words(&self, other: &Self) -> usize {
        let (mut low, mut high) = (0, self.full_words.len().min(other.full_words.len()));
        while low < high {
            let middle = low.midpoint(high);
            let is_shared = std::ptr::eq(&self.full_words[middle], &other.full_words[middle]);
            (low, high) = if is_shared { (middle + 1, high) } else { (low, middle) };
        }
        let is_alike = |&at: &usize| self.full_words.get(at).is_some_and(|word| other.full_words.get(at) == Some(word));
        low + (low..).take_while(is_alike).count()
    }

    pub(crate) fn after(&self, earlier: Option<&Self>) -> Sequel {
        let Self { ref full_words, last_word, bits_in_last, trail, ref kill } = *self;
        let kept = earlier.map_or(0, |earlier| self.shared_words(earlier));
        let words = (kept..full_words.len()).map(|position| full_words[position]).collect();
        Sequel { kept, words, last_word, bits_in_last, trail, kill: kill.clone() }
    }

    pub(crate) fn followed_by(self, Sequel { kept, words, last_word, bits_in_last, trail, kill }: Sequel) -> Self {
        let mut full_words = self.full_words;
        while full_words.len() > kept {
            full_words.drop_last_mut();
        }
        full_words.extend(words);
        Self { full_words, last_word, bits_in_last: bits_in_last % 64, trail, kill }
    }

    /// The order in which a depth-first walk meets the paths.
    pub(crate) fn tree_order(&self, other: &Self) -> Ordering {
        let shared = self.shared_words(other);
        let [ours, theirs] =
            [self, other].map(|it| (shared..=it.full_words.len()).map(move |at| it.word_at(at).reverse_bits()));
        ours.cmp(theirs)
    }

    pub(crate) fn starts_with(&self, ancestor: &Self) -> bool {
        let whole = ancestor.full_words.len();
        self.shared_words(ancestor) == whole
            && (whole * 64..ancestor.len()).all(|position| self.bit(position) == ancestor.bit(position))
    }

    fn word_at(&self, position: usize) -> u64 {
        self.full_words.get(position).copied().unwrap_or(self.last_word)
    }

    pub(super) fn bit(&self, position: usize) -> Option<bool> {
        (position < self.len()).then(|| self.word_at(position / 64) >> (position % 64) & 1 != 0)
    }

    pub(super) fn word(&self, position: usize) -> Option<u64> {
        (0..64).try_fold(0, |word, bit| Some(word | u64::from(self.bit(position + bit)?) << bit))
    }
}
