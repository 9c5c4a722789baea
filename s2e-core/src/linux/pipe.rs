//! The bytes that wait in a pipe.

use std::rc::Rc;

use crate::memory::Bytes;

/// How much a pipe takes before a writer has to wait.
pub(super) const CAPACITY: u64 = 65536;

#[derive(Clone, Default)]
pub(super) struct Pipe {
    bytes: Rc<Bytes>,
    consumed: usize,
}

impl Pipe {
    pub fn holding(bytes: Bytes) -> Self {
        Self { bytes: Rc::new(bytes), consumed: 0 }
    }

    pub fn unread(&self) -> u64 {
        (self.bytes.len() - self.consumed) as u64
    }

    pub fn room(&self) -> u64 {
        CAPACITY.saturating_sub(self.unread())
    }

    /// The next `count` bytes, which must be there.
    pub fn peek(&self, count: u64) -> Bytes {
        self.bytes.slice(self.consumed..self.consumed + count as usize)
    }

    pub fn consume(&mut self, count: u64) {
        self.consumed += count as usize;
    }

    pub fn push(&mut self, bytes: &Bytes) {
        if self.consumed > 0 {
            *self = Self::holding(self.peek(self.unread()));
        }
        Rc::make_mut(&mut self.bytes).append(bytes);
    }
}
