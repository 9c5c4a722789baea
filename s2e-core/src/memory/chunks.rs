//! The parts of an address space that were written, shared between paths until one of them writes again.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::overlay::Overlay;
use super::{CHUNK_SIZE, Permissions};

/// The unit of copying. It is a quarter of a page, because most paths write a few bytes in a few places.
#[derive(Clone)]
pub(super) struct Chunk {
    pub overlay: Overlay,
    /// Those of its region, kept here to save the search.
    pub permissions: Permissions,
    pub bytes: [u8; CHUNK_SIZE],
}

type Trie = rpds::HashTrieMap<u64, Rc<Chunk>, archery::RcK, FxBuildHasher>;

/// Chunks by their number.
///
/// After a fork both sides share `settled`, and each lists its own few changes in `recent`. That way neither a fork
/// nor the first write after it copies any table.
#[derive(Clone)]
pub(super) struct Chunks {
    recent: SmallVec<[(u64, Rc<Chunk>); 4]>,
    settled: Rc<Trie>,
}

const MOST_RECENT: usize = 16;

impl Default for Chunks {
    fn default() -> Self {
        Self { recent: SmallVec::new(), settled: Rc::new(Trie::new_with_hasher_and_ptr_kind(FxBuildHasher)) }
    }
}

impl Chunks {
    #[inline]
    pub fn get(&self, number: u64) -> Option<&Rc<Chunk>> {
        match self.recent.iter().find(|(key, _)| *key == number) {
            Some((_, chunk)) => Some(chunk),
            None => self.settled.get(&number),
        }
    }

    /// The place of chunk `number`, which `create` fills if it was never written.
    #[inline]
    pub fn entry<E>(&mut self, number: u64, create: impl FnOnce() -> Result<Chunk, E>) -> Result<&mut Rc<Chunk>, E> {
        if let Some(position) = self.recent.iter().position(|(key, _)| *key == number) {
            return Ok(&mut self.recent[position].1);
        }
        let chunk = match self.settled.get(&number) {
            Some(chunk) => chunk.clone(),
            None => Rc::new(create()?),
        };
        if self.recent.len() == MOST_RECENT {
            self.settle();
        }
        // Taking it out of a table that nobody shares leaves it unshared, so that writing to it copies nothing.
        if let Some(settled) = Rc::get_mut(&mut self.settled) {
            settled.remove_mut(&number);
        }
        self.recent.push((number, chunk));
        let last = self.recent.len() - 1;
        Ok(&mut self.recent[last].1)
    }

    /// Whether the same chunks were written, and hold the same.
    pub fn equals(&self, other: &Self) -> bool {
        self.unshared(other).into_iter().all(|number| {
            self.get(number).zip(other.get(number)).is_some_and(|(a, b)| a.bytes == b.bytes && a.overlay == b.overlay)
        })
    }

    /// The numbers of the chunks that are not one and the same in both, in order.
    pub fn unshared(&self, other: &Self) -> Vec<u64> {
        let mut numbers = Vec::from_iter(self.recent.iter().chain(&other.recent).map(|&(number, _)| number));
        if !Rc::ptr_eq(&self.settled, &other.settled) {
            numbers.extend(self.settled.keys().chain(other.settled.keys()));
        }
        numbers.retain(|&number| self.get(number).map(Rc::as_ptr) != other.get(number).map(Rc::as_ptr));
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// Lets clones write to several more chunks before they stop sharing their table.
    pub fn make_room(&mut self) {
        if self.recent.len() > MOST_RECENT / 2 {
            self.settle();
        }
    }

    fn settle(&mut self) -> &mut Trie {
        let settled = Rc::make_mut(&mut self.settled);
        for (number, chunk) in self.recent.drain(..) {
            settled.insert_mut(number, chunk);
        }
        settled
    }

    /// Those of `numbers` that were written, and perhaps others of them, in no particular order and not only once.
    pub fn written_among(&self, numbers: Range<u64>) -> Vec<u64> {
        if numbers.end - numbers.start < self.settled.size() as u64 {
            return numbers.collect();
        }
        let all = self.settled.keys().chain(self.recent.iter().map(|(number, _)| number));
        all.copied().filter(|number| numbers.contains(number)).collect()
    }

    /// Removes the chunks with these numbers, and returns them in no particular order.
    pub fn take(&mut self, numbers: Range<u64>) -> Vec<(u64, Rc<Chunk>)> {
        let present = self.written_among(numbers);
        let settled = self.settle();
        let take = |number| {
            let chunk = settled.get(&number)?.clone();
            settled.remove_mut(&number);
            Some((number, chunk))
        };
        present.into_iter().filter_map(take).collect()
    }

    pub fn insert(&mut self, number: u64, chunk: Rc<Chunk>) {
        self.settle().insert_mut(number, chunk);
    }
}
