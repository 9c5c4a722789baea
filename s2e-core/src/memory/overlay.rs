//! Which bytes of a buffer are symbolic.

use crate::expr::Term;
use crate::value::{Value, resize};

/// A term of one to eight bytes, little-endian, at an offset.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    /// The offset above four bits of size. The term knows its size too, but a search should not have to visit it.
    place: usize,
    pub term: Term,
}

impl Span {
    #[inline]
    pub fn new(start: usize, term: Term) -> Self {
        Self { place: start << 4 | (term.width() as usize / 8), term }
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.place >> 4
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.start() + self.place % 16
    }

    /// The part that lies in `start..end`, which must not be empty.
    fn clip(&self, start: usize, end: usize) -> Self {
        let (start, end) = (start.max(self.start()), end.min(self.end()));
        if end - start == self.end() - self.start() {
            return self.clone();
        }
        Self::new(start, self.term.extract((start - self.start()) as u32 * 8, (end - start) as u32 * 8))
    }
}

/// The symbolic parts of a buffer, in order. Words stay whole, so that a store and a load of one build no terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Overlay {
    spans: Vec<Span>,
}

impl Overlay {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    #[inline]
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    #[inline]
    fn first_after(&self, offset: usize) -> usize {
        self.spans.partition_point(|span| span.end() <= offset)
    }

    /// Whether any byte in `start..end` is symbolic.
    #[inline]
    pub fn covers_any(&self, start: usize, end: usize) -> bool {
        self.spans.get(self.first_after(start)).is_some_and(|span| span.start() < end)
    }

    /// The first symbolic byte from `offset` on.
    #[inline]
    pub fn first_from(&self, offset: usize) -> Option<usize> {
        self.spans.get(self.first_after(offset)).map(|span| span.start().max(offset))
    }

    /// The symbolic parts of `start..end`.
    pub fn within(&self, start: usize, end: usize) -> impl Iterator<Item = Span> {
        let spans = if start < end { &self.spans[self.first_after(start)..] } else { &[] };
        spans.iter().take_while(move |span| span.start() < end).map(move |span| span.clip(start, end))
    }

    /// The word of `size` bytes at `start`, where `concrete` is the buffer under this overlay.
    #[inline]
    pub fn read(&self, concrete: &[u8], start: usize, size: usize) -> Value {
        match self.spans.get(self.first_after(start)) {
            Some(span) if span.start() == start && span.end() == start + size => Value::Symbolic(span.term.clone()),
            Some(span) if span.start() < start + size => self.assemble(concrete, start, start + size),
            _ => Value::Concrete(read_word(&concrete[start..start + size])),
        }
    }

    fn assemble(&self, concrete: &[u8], start: usize, end: usize) -> Value {
        let constant = |from: usize, to: usize| {
            (from < to).then(|| Term::constant(read_word(&concrete[from..to]), (to - from) as u32 * 8))
        };
        let mut done = start;
        let mut parts = Vec::new();
        for span in self.within(start, end) {
            parts.extend(constant(done, span.start()));
            done = span.end();
            parts.push(span.term);
        }
        parts.extend(constant(done, end));
        parts.into_iter().reduce(|low, high| Term::concat(&high, &low)).map_or(Value::Concrete(0), Value::from)
    }

    /// Writes a word of `size` bytes at `start`, to this overlay or to the buffer under it.
    #[inline]
    pub fn write(&mut self, concrete: &mut [u8], start: usize, size: usize, value: Value) {
        match value {
            Value::Concrete(word) => {
                write_word(&mut concrete[start..start + size], word);
                if self.covers_any(start, start + size) {
                    self.replace(start, start + size, None);
                }
            }
            Value::Symbolic(term) => {
                let span = Span::new(start, resize(&term, size as u32 * 8));
                let position = self.first_after(start);
                match self.spans.get_mut(position) {
                    Some(old) if old.start() == start && old.end() == span.end() => *old = span,
                    _ => self.replace(start, start + size, Some(span)),
                }
            }
        }
    }

    /// Makes `spans`, which are in order, the only symbolic parts of `start..end`.
    pub fn replace(&mut self, start: usize, end: usize, spans: impl IntoIterator<Item = Span>) {
        if start == end {
            return;
        }
        let first = self.first_after(start);
        let last = first + self.spans[first..].partition_point(|span| span.start() < end);
        let hit = &self.spans[first..last];
        let before = hit.first().filter(|span| span.start() < start).map(|span| span.clip(0, start));
        let after = hit.last().filter(|span| span.end() > end).map(|span| span.clip(end, usize::MAX));
        self.spans.splice(first..last, before.into_iter().chain(spans).chain(after));
    }
}

/// Up to eight bytes as a little-endian number.
#[inline]
pub(crate) fn read_word(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline]
pub(crate) fn write_word(bytes: &mut [u8], word: u64) {
    let word = word.to_le_bytes();
    // The common sizes are spelled out so that each is one move and not a call.
    match bytes.len() {
        1 => bytes[0] = word[0],
        4 => bytes.copy_from_slice(&word[..4]),
        8 => bytes.copy_from_slice(&word),
        size => bytes.copy_from_slice(&word[..size]),
    }
}
