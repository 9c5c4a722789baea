//! What a program has written to an output. Paths share all that they wrote before they forked.

use std::borrow::Cow;

use crate::expr::{Model, Term};
use crate::memory::Bytes;

/// Bytes whose number may depend on the input: those of one write, or of one source of input.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    /// The most that it can hold.
    pub bytes: Bytes,
    /// How many of the bytes count, if that depends on the input.
    pub length: Option<Term>,
}

impl From<Bytes> for Chunk {
    fn from(bytes: Bytes) -> Self {
        Self { bytes, length: None }
    }
}

impl Chunk {
    /// What it holds for the input in `model`.
    pub fn eval(&self, model: &Model) -> Vec<u8> {
        self.piece(model).into_owned()
    }

    fn piece(&self, model: &Model) -> Cow<'_, [u8]> {
        if let (Some(concrete), None) = (self.bytes.as_concrete(), &self.length) {
            return concrete.into();
        }
        let mut bytes = self.bytes.eval(model);
        if let Some(length) = &self.length {
            bytes.truncate(model.eval(length) as usize);
        }
        bytes.into()
    }
}

/// A sequence of chunks. Cloning it and appending to it take constant time.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    newest_first: rpds::List<Chunk>,
    most_bytes: u64,
}

impl Stream {
    /// What it holds for the input in `model`.
    pub fn eval(&self, model: &Model) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.most_bytes as usize);
        self.pieces(model).for_each(|piece| bytes.extend_from_slice(&piece));
        bytes
    }

    /// The bytes of [`eval`](Self::eval) a chunk at a time, for an output that is too large to copy.
    pub fn pieces(&self, model: &Model) -> impl Iterator<Item = Cow<'_, [u8]>> {
        self.chunks_from(0).into_iter().map(|chunk| chunk.piece(model))
    }

    /// The number of chunks.
    pub fn chunk_count(&self) -> usize {
        self.newest_first.len()
    }

    /// All but the first `skipped` chunks, oldest first. The skipped ones cost nothing.
    pub fn chunks_from(&self, skipped: usize) -> Vec<&Chunk> {
        let mut chunks: Vec<_> = self.newest_first.iter().take(self.chunk_count().saturating_sub(skipped)).collect();
        chunks.reverse();
        chunks
    }

    /// The most bytes that it holds for any input.
    pub(crate) fn most_bytes(&self) -> u64 {
        self.most_bytes
    }

    pub(super) fn push(&mut self, chunk: Chunk) {
        self.most_bytes += chunk.bytes.len() as u64;
        self.newest_first.push_front_mut(chunk);
    }
}
