//! Reading from a stream's buffer. libc's own code fills it.

use s2e_core::{Term, Value};

use super::{AT_END, File, MINUS_ONE, NO_READS, READ_END, READ_POSITION, glibc, musl};
use crate::call::{Call, Reply, require};
use crate::format::source::Source;
use crate::libc::{Flavour, Part};
use crate::position::Position;

/// A stream that may stand at more places than this gets a path for each, which costs the solver less.
const MOST_PLACES: u64 = 64;

/// What a stream has read ahead. A model takes the end of that for the end of the file, and has it checked afterwards.
pub struct Input {
    file: File,
    /// The address that positions count from.
    first: u64,
    end: u64,
    pub source: Source,
    pub start: Position,
}

impl Input {
    /// Leaves the call to the real function if the buffer is concrete until a byte `stops` it or `limit` have passed.
    pub fn open(call: &mut Call, stream: u64, limit: u64, stops: impl Fn(u8) -> bool) -> Reply<Self> {
        let file = File(stream);
        if file.position(call, READ_POSITION)? == Value::Concrete(file.pointer(call, READ_END)?) {
            file.check_for_reading(call)?;
            require(file.refill(call)?)?;
        }
        let (next, end) = (file.position(call, READ_POSITION)?, file.pointer(call, READ_END)?);
        if let Value::Concrete(next) = next {
            call.real_if_concrete(next, Some(end.saturating_sub(next).min(limit)), stops)?;
        }
        file.check_for_reading(call)?;

        let mut next = next.to_term(64);
        if next.range().1.min(end).saturating_sub(next.range().0) > MOST_PLACES {
            next = Term::constant(call.locate(&next.into())?, 64);
        }
        let (first, last) = (next.range().0, next.range().1.min(end));
        require(first <= last)?;
        let mut start = Position::default();
        let stop = |place| if place == last { Term::boolean(true) } else { call.sharpen(next.ule(place)) };
        while !start.push(stop(first + start.next() as u64)) {}
        Ok(Self { file, first, end, source: Source::buffer(first, (end - first) as usize), start })
    }

    /// Moves the stream to `position`. Where `has_seen_end` holds and the file goes on, the real function runs.
    pub fn close(&self, call: &mut Call, position: &Position, has_seen_end: &Term) -> Reply<()> {
        if !call.branch(has_seen_end)? {
            return self.file.set(call, READ_POSITION, 8, position.to_term() + self.first);
        }
        self.file.set(call, READ_POSITION, 8, self.end)?;
        require(!self.file.refill(call)? && self.file.flags(call)? & AT_END != 0)
    }
}

impl File {
    fn check_for_reading(self, call: &Call) -> Reply<()> {
        self.descriptor(call)?;
        require(self.flags(call)? & NO_READS == 0)?;
        require(match call.flavour()? {
            Flavour::Glibc => self.flags(call)? & (glibc::UNBUFFERED | glibc::IN_BACKUP | glibc::PUTTING) == 0,
            Flavour::Musl => self.pointer(call, musl::BUFFER_SIZE)? > 0,
        })
    }

    /// Fills a buffer that is used up. Returns false at the end of the file.
    fn refill(self, call: &mut Call) -> Reply<bool> {
        let byte = call.invoke(call.part(Part::Uflow)?, &[self.0])?.extract(0, 32);
        if byte.as_constant() == Some(MINUS_ONE) {
            return Ok(false);
        }
        // It has taken the first byte.
        self.set(call, READ_POSITION, 8, self.pointer(call, READ_POSITION)?.wrapping_sub(1))?;
        Ok(true)
    }
}
