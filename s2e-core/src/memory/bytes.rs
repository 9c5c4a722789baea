//! A string of bytes, some of which may be symbolic.

use std::ops::Range;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::overlay::{Overlay, Span, write_word};
use crate::expr::{Model, PortableTerms, Term};
use crate::value::Value;

/// Bytes on their way between memory, files and output. Each is concrete or symbolic; the length is concrete.
#[derive(Clone, Debug, Default)]
pub struct Bytes {
    pub(super) concrete: Vec<u8>,
    pub(super) overlay: Overlay,
}

impl Bytes {
    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.concrete.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.concrete.is_empty()
    }

    /// The bytes, if none is symbolic.
    pub fn as_concrete(&self) -> Option<&[u8]> {
        self.overlay.is_empty().then_some(&self.concrete)
    }

    /// The byte at `index`. Panics if there is none.
    pub fn byte(&self, index: usize) -> Value {
        self.word(index, 1)
    }

    /// The little-endian word of one to eight bytes at `index`. Panics if it does not lie within the bytes.
    pub fn word(&self, index: usize, size: usize) -> Value {
        self.overlay.read(&self.concrete, index, size)
    }

    /// Each byte in turn.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..self.len()).map(|index| self.byte(index))
    }

    /// Appends a little-endian word of one to eight bytes.
    pub fn push(&mut self, value: impl Into<Value>, size: usize) {
        let start = self.len();
        self.concrete.resize(start + size, 0);
        self.overlay.write(&mut self.concrete, start, size, value.into());
    }

    /// Appends `other`.
    pub fn append(&mut self, other: &Self) {
        self.write(self.len(), other);
    }

    /// Overwrites the bytes from `start` on with `other`, growing with zeros where needed.
    pub fn write(&mut self, start: usize, other: &Self) {
        if self.len() < start + other.len() {
            self.resize(start + other.len());
        }
        other.copy_to(0..other.len(), &mut self.concrete, &mut self.overlay, start);
    }

    /// Cuts the bytes to `length`, or fills them up with zeros.
    pub fn resize(&mut self, length: usize) {
        self.overlay.replace(length, self.len().max(length), None);
        self.concrete.resize(length, 0);
    }

    /// A copy of the bytes in `range`. Panics if it does not lie within them.
    pub fn slice(&self, range: Range<usize>) -> Self {
        let mut slice = Self::default();
        slice.extend_from(&self.concrete, &self.overlay, range);
        slice
    }

    /// What the bytes are for the input in `model`.
    pub fn eval(&self, model: &Model) -> Vec<u8> {
        let mut bytes = self.concrete.clone();
        let spans = self.overlay.spans();
        let mut put = |span: &Span, value: u64| write_word(&mut bytes[span.start()..span.end()], value);
        if spans.iter().all(|span| span.term.is_small()) {
            spans.iter().for_each(|span| put(span, model.eval(&span.term)));
        } else {
            let terms: Vec<_> = spans.iter().map(|span| span.term.clone()).collect();
            spans.iter().zip(model.eval_all(&terms)).for_each(|(span, value)| put(span, value));
        }
        bytes
    }

    pub(super) fn extend_from(&mut self, concrete: &[u8], overlay: &Overlay, range: Range<usize>) {
        let at = self.len();
        self.concrete.extend_from_slice(&concrete[range.clone()]);
        if !overlay.is_empty() {
            self.overlay.replace(at, at + range.len(), moved(overlay, range, at));
        }
    }

    pub(super) fn copy_to(&self, range: Range<usize>, concrete: &mut [u8], overlay: &mut Overlay, at: usize) {
        concrete[at..at + range.len()].copy_from_slice(&self.concrete[range.clone()]);
        overlay.replace(at, at + range.len(), moved(&self.overlay, range, at));
    }
}

/// The symbolic parts of `range`, as they lie when the range starts at `at`.
fn moved(overlay: &Overlay, range: Range<usize>, at: usize) -> impl Iterator<Item = Span> {
    overlay.within(range.start, range.end).map(move |span| Span::new(span.start() - range.start + at, span.term))
}

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (starts, terms): (Vec<_>, Vec<_>) =
            self.overlay.within(0, self.len()).map(|span| (span.start(), span.term)).unzip();
        (&self.concrete, starts, PortableTerms::export(&terms)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (concrete, starts, terms) = <(Vec<u8>, Vec<usize>, PortableTerms)>::deserialize(deserializer)?;
        let mut bytes = Self::from(concrete);
        for (start, term) in starts.into_iter().zip(terms.import().map_err(D::Error::custom)?) {
            let size = term.width() as usize / 8;
            if !term.width().is_multiple_of(8) || size > 8 || start.saturating_add(size) > bytes.len() {
                return Err(D::Error::custom("a symbolic part is no word within the bytes"));
            }
            bytes.overlay.write(&mut bytes.concrete, start, size, term.into());
        }
        Ok(bytes)
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(concrete: Vec<u8>) -> Self {
        Self { concrete, overlay: Overlay::default() }
    }
}

impl From<&[u8]> for Bytes {
    fn from(concrete: &[u8]) -> Self {
        concrete.to_vec().into()
    }
}

impl FromIterator<Value> for Bytes {
    /// One byte from each value.
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut bytes = Self::default();
        values.into_iter().for_each(|value| bytes.push(value, 1));
        bytes
    }
}

impl FromIterator<Term> for Bytes {
    /// One byte from each term.
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        terms.into_iter().map(Value::from).collect()
    }
}
