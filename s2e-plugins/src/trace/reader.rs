//! Reads a trace one entry at a time.

use std::io::{self, BufRead, BufReader, Read};

use prost::Message;

use super::MAGIC;
use super::messages::{Header, Item};

/// A header has seven numbers. A longer one is damage, and so is an item past its limit.
const LONGEST_HEADER: u32 = 1 << 10;
const LONGEST_ITEM: u32 = 64 << 20;

/// One entry of a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it starts in the file.
    pub offset: u64,
    /// Its state, time and place.
    pub header: Header,
    /// What it says.
    pub item: Item,
}

/// An entry that cannot be read. All that came before it is good.
#[derive(Debug, thiserror::Error)]
#[error("the entry at offset {offset} {problem}")]
pub struct Damage {
    /// Where the entry starts in the file.
    pub offset: u64,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("is cut short")]
    Cut,
    #[error("does not start with the magic number")]
    Magic,
    #[error("claims a message of {0} bytes")]
    Length(u32),
    #[error("is damaged: {0}")]
    Message(#[from] prost::DecodeError),
    #[error("cannot be read: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}

/// The entries of a trace, in memory that does not grow with it. It ends after the first [`Damage`].
pub struct Reader<R> {
    source: BufReader<R>,
    offset: u64,
    is_over: bool,
    /// For a message that lies across the end of the buffer.
    scratch: Vec<u8>,
}

impl<R: Read> Reader<R> {
    /// Reads from `source`, which need not be buffered.
    pub fn new(source: R) -> Self {
        Self { source: BufReader::with_capacity(1 << 16, source), offset: 0, is_over: false, scratch: Vec::new() }
    }

    fn entry(&mut self) -> Result<Option<Entry>, Problem> {
        let offset = self.offset;
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        if self.word()? != MAGIC {
            return Err(Problem::Magic);
        }
        let header = self.message(LONGEST_HEADER, |bytes| Header::decode(bytes))?;
        let item = self.message(LONGEST_ITEM, |bytes| Item::decode(header.kind, bytes))?;
        Ok(Some(Entry { offset, header, item }))
    }

    #[inline]
    fn word(&mut self) -> io::Result<[u8; 4]> {
        let mut word = [0; 4];
        self.source.read_exact(&mut word)?;
        self.offset += 4;
        Ok(word)
    }

    #[inline]
    fn message<T>(
        &mut self,
        longest: u32,
        decode: impl FnOnce(&[u8]) -> Result<T, prost::DecodeError>,
    ) -> Result<T, Problem> {
        let length = u32::from_le_bytes(self.word()?);
        if length > longest {
            return Err(Problem::Length(length));
        }
        self.offset += u64::from(length);
        if let Some(bytes) = self.source.buffer().get(..length as usize) {
            let message = decode(bytes)?;
            self.source.consume(length as usize);
            return Ok(message);
        }
        self.scratch.clear();
        if self.source.by_ref().take(length.into()).read_to_end(&mut self.scratch)? < length as usize {
            return Err(Problem::Cut);
        }
        Ok(decode(&self.scratch)?)
    }
}

impl<R: Read> Iterator for Reader<R> {
    type Item = Result<Entry, Damage>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_over {
            return None;
        }
        let offset = self.offset;
        let entry = self.entry().map_err(|problem| Damage { offset, problem }).transpose();
        self.is_over = !matches!(entry, Some(Ok(_)));
        entry
    }
}
