//! The text of a workflow or a model, and positions in it.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const LARGEST_FILE: u64 = 64 << 20;

/// A range of bytes in the text of a [`Source`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

impl Span {
    /// The bytes from `start` up to `end`.
    pub fn new(start: usize, end: usize) -> Self {
        Self { start, end }
    }

    /// The smallest span that holds both.
    #[must_use]
    pub fn to(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }

    /// The span as an index into the text.
    pub fn range(self) -> Range<usize> {
        self.start..self.end
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self::new(range.start, range.end)
    }
}

/// A file's name and text. It is cheap to clone, has no byte-order mark, and its lines end in `\n` alone.
#[derive(Clone)]
pub struct Source(Arc<(PathBuf, String)>);

impl Source {
    /// Text that stands for the file at `path`.
    pub fn new(path: impl Into<PathBuf>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Self(Arc::new((path.into(), text)))
    }

    /// Decodes UTF-8, or UTF-16 with a byte-order mark. Bytes that are neither become U+FFFD.
    pub fn from_bytes(path: impl Into<PathBuf>, bytes: &[u8]) -> Self {
        Self::new(path, &encoding_rs::UTF_8.decode(bytes).0)
    }

    /// Reads a file of up to 64 MiB, and decodes it as [`from_bytes`](Self::from_bytes) does.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut bytes = Vec::new();
        if File::open(&path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
            return Err(io::Error::other(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
        }
        Ok(Self::from_bytes(path.as_ref(), &bytes))
    }

    /// The file's name.
    pub fn path(&self) -> &Path {
        &self.0.0
    }

    /// The text that spans refer to.
    pub fn text(&self) -> &str {
        &self.0.1
    }

    /// The line and the column, both counted from 1, of the character at a byte offset.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let before = &self.text()[..self.text().floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    /// A span of this text.
    pub fn at(&self, span: impl Into<Span>) -> Origin {
        Origin(Some((self.clone(), span.into())))
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().fmt(f)
    }
}

/// Where something was written. The default is nowhere, as for a configuration that Rust code built.
///
/// All origins are equal, so that two configurations are equal if they say the same.
#[derive(Clone, Debug, Default)]
pub struct Origin(pub Option<(Source, Span)>);

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}
