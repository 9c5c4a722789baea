//! The variables of the input, and what is known of them from the start.

use std::ops::Range;

use super::Source;
use crate::expr::Term;
use crate::expr::byte_set::ByteSet;
use crate::linux::{Chunk, Machine};
use crate::memory::Bytes;
use crate::path::Path;
use crate::state::{Charset, OpenArgument};
use crate::value::Value;

/// Makes the variables of the input.
pub(super) struct ByteMaker {
    pub path: Path,
    pub count: u32,
    charset: Charset,
    allowed: ByteSet,
    /// The open arguments that lie in a row from the one that was opened last. All their bytes are symbolic.
    opened: Range<u64>,
}

impl ByteMaker {
    pub fn new(charset: Charset) -> Self {
        let allowed = (0..=255).filter(|&byte| charset.contains(byte)).collect();
        Self { path: Path::default(), count: 0, charset, allowed, opened: 0..0 }
    }

    fn variable(&mut self, initial: u8) -> Term {
        self.path.constraints_mut().prefer(self.count, initial.into());
        self.count += 1;
        Term::variable(self.count - 1, 8)
    }

    fn restricted(&mut self, nonzero: bool) -> Value {
        let byte = self.variable(self.charset.filler());
        let allowed = if nonzero { self.allowed & ByteSet::range(1, 255) } else { self.allowed };
        self.path.constraints_mut().confine(&byte, allowed);
        byte.into()
    }

    pub fn bytes(&mut self, source: &Source, is_argument: bool) -> Bytes {
        match source {
            Source::Fixed(bytes) => bytes.clone().into(),
            Source::Pattern(text) => {
                let byte =
                    |byte: &Option<u8>| byte.map_or_else(|| self.restricted(is_argument), |it| u64::from(it).into());
                text.iter().map(byte).collect()
            }
            Source::Like(text) => {
                let allowed = |byte, charset: Charset| if charset.contains(byte) { byte } else { charset.filler() };
                text.iter().map(|&byte| self.variable(allowed(byte, self.charset))).collect()
            }
            Source::Symbolic(length) if is_argument => {
                (0..*length).map(|_| self.variable(self.charset.filler())).collect()
            }
            Source::Symbolic(length) | Source::Between(_, length) => {
                (0..*length).map(|_| self.restricted(false)).collect()
            }
        }
    }

    /// The bytes of a source that is no string, and their number if that varies.
    pub fn chunk(&mut self, source: &Source) -> Chunk {
        let bytes = self.bytes(source, false);
        let length = match *source {
            Source::Between(least, most) if least < most => {
                // It counts the bytes that are missing, so that the first path has them all.
                let missing = Term::variable(self.count, 16);
                self.count += 1;
                self.path.constraints_mut().add(&missing.ule((most - least) as u64));
                Some(-missing.zero_extend(64) + most as u64)
            }
            _ => None,
        };
        Chunk { bytes, length }
    }

    /// Lets the string at `start`, which holds `text`, have any length up to that of `text`.
    pub fn open(&mut self, machine: &mut Machine, start: u64, text: &mut Bytes) -> OpenArgument {
        let end = start + text.len() as u64;
        self.opened = start..if self.opened.start == end + 1 { self.opened.end } else { end + 1 };
        let terminator = self.variable(0);
        text.push(terminator.clone(), 1);
        machine.memory.store(end, 1, terminator).expect("the arguments lie on the stack");
        let bytes: Vec<Term> = text.iter().map(|byte| byte.to_term(8)).collect();
        let load = |address| machine.memory.load(address, 1).unwrap_or(Value::Concrete(0)).to_term(8);
        let following: Vec<Term> = (end + 1..).take(text.len() - 1).map(load).collect();

        // The charset holds exactly once the length is known. Until then a byte may also be one of those that follow.
        if self.charset != Charset::Any {
            let mut allowed = self.allowed;
            allowed.insert(0);
            let beyond = (self.opened.end..).map_while(|address| machine.memory.load(address, 1).ok());
            beyond
                .filter_map(|byte| byte.as_concrete())
                .take(following.len())
                .for_each(|byte| allowed.insert(byte as u8));
            bytes.iter().for_each(|byte| self.path.constraints_mut().confine(byte, allowed));
        }
        OpenArgument { bytes, following, charset: self.charset }
    }
}
