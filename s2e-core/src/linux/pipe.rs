//! The bytes that wait in a pipe or a socket.

use std::rc::Rc;

use super::stream::Chunk;
use crate::expr::Term;
use crate::memory::{Bytes, PAGE_SIZE};

/// How much a pipe takes before a writer has to wait.
pub(super) const CAPACITY: u64 = 65536;

#[derive(Clone, Default)]
pub(super) struct Pipe {
    bytes: Rc<Bytes>,
    consumed: usize,
    /// How many of the bytes there really are, while that depends on the input.
    open_length: Option<Term>,
    /// How often bytes came, and how often it stopped being full.
    pub arrivals: u32,
    pub reliefs: u32,
    /// For one that has a name in a folder: how often it was opened for reading, and for writing.
    pub openings: Option<[u32; 2]>,
}

impl Pipe {
    pub fn holding(chunk: Chunk) -> Self {
        Self { bytes: Rc::new(chunk.bytes), open_length: chunk.length, ..Self::default() }
    }

    pub fn named() -> Self {
        Self { openings: Some([0; 2]), ..Self::default() }
    }

    /// Drops what nobody can read any more.
    pub fn empty(&mut self) {
        *self = Self { openings: self.openings.map(|_| [0; 2]), ..Self::default() };
    }

    /// While the length is open, the most that there can be.
    pub fn unread(&self) -> u64 {
        (self.bytes.len() - self.consumed) as u64
    }

    /// The length if it is still open, and what it must reach for `wanted` more bytes to be there.
    pub fn open_length(&self, wanted: u64) -> Option<(Term, u64)> {
        Some((self.open_length.clone()?, wanted.saturating_add(self.consumed as u64)))
    }

    pub fn set_length(&mut self, length: u64) {
        (self.bytes, self.open_length) = (Rc::new(self.bytes.slice(0..length as usize)), None);
    }

    pub fn room(&self, capacity: u64) -> u64 {
        capacity.saturating_sub(self.unread())
    }

    /// The next `count` bytes, which must be there.
    pub fn peek(&self, count: u64) -> Bytes {
        self.bytes.slice(self.consumed..self.consumed + count as usize)
    }

    pub fn consume(&mut self, count: u64, capacity: u64) {
        self.reliefs = self.reliefs.wrapping_add((self.room(capacity) < PAGE_SIZE).into());
        self.consumed += count as usize;
    }

    /// Its length must not be open.
    pub fn push(&mut self, bytes: &Bytes) {
        if self.consumed > self.bytes.len() / 2 {
            (self.bytes, self.consumed) = (Rc::new(self.peek(self.unread())), 0);
        }
        Rc::make_mut(&mut self.bytes).append(bytes);
        self.arrivals = self.arrivals.wrapping_add(1);
    }
}
