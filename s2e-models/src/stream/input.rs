//! Reading from a stream's buffer. libc's own code fills it.

use s2e_core::plugin::Glance;
use s2e_core::{Term, Value};

use super::{AT_END, File, MINUS_ONE, NO_READS, READ_END, READ_POSITION, glibc, musl};
use crate::call::{Call, LONGEST_SPAN, Reply, require};
use crate::cases::Cases;
use crate::concrete;
use crate::format::source::Source;
use crate::libc::{Flavour, Part};
use crate::position::Position;

/// A stream that is parsed, and may stand at more places than this, gets a path for each, which costs the solver less.
const MOST_PLACES: u64 = 64;

/// What a stream has read ahead.
pub struct Input {
    file: File,
    /// The address that positions count from.
    first: u64,
    end: u64,
    pub source: Source,
    pub start: Position,
}

impl Input {
    /// Passes if the buffer is not used up, and is concrete until the byte `stop` or until `limit` bytes have passed.
    pub fn is_concrete(glance: &Glance, stream: u64, limit: u64, stop: Option<u8>) -> Option<()> {
        let [next, end] =
            [READ_POSITION, READ_END].map(|field| File(stream).position(glance, field).ok()?.as_concrete());
        let left = end?.checked_sub(next?).filter(|&left| left > 0)?;
        concrete::search(glance, next?, left.min(limit), |bytes| memchr::memchr(stop?, bytes)).ok().map(drop)
    }

    /// For a function that reads as far as [`Self::is_concrete`] says.
    pub fn open(call: &mut Call, stream: u64, limit: u64, stop: Option<u8>) -> Reply<Self> {
        let file = File(stream);
        if file.position(&call.glance(), READ_POSITION)? == Value::Concrete(file.pointer(call, READ_END)?) {
            file.check_for_reading(call)?;
            require(file.refill(call)?)?;
        }
        let (next, end) = (file.position(&call.glance(), READ_POSITION)?, file.pointer(call, READ_END)?);
        require(Self::is_concrete(&call.glance(), stream, limit, stop).is_none())?;
        file.check_for_reading(call)?;

        let mut next = next.to_term(64);
        let cases = call.cases(&next).filter(|cases| cases.0.iter().all(|case| case.1 <= end));
        next = cases.as_ref().map_or(next, Cases::to_term);
        // A line is only copied, wherever it starts.
        let is_cheap = stop.is_some() && cases.is_some();
        if !is_cheap && next.range().1.min(end).saturating_sub(next.range().0) > MOST_PLACES {
            next = Term::constant(call.locate(&next.into())?, 64);
        }
        let (first, last) = (next.range().0, next.range().1.min(end));
        require(first <= last && last - first <= LONGEST_SPAN)?;
        let listed = cases.filter(|_| first < last).and_then(|cases| Position::of(cases, first));
        let start = listed.unwrap_or_else(|| {
            let mut start = Position::default();
            let stop = |place| if place == last { Term::boolean(true) } else { call.sharpen(next.ule(place)) };
            while !start.push(stop(first + start.next() as u64)) {}
            start
        });
        Ok(Self { file, first, end, source: Source::buffer(first, (end - first) as usize), start })
    }

    /// The index after the last byte.
    pub fn size(&self) -> usize {
        self.end.wrapping_sub(self.first) as usize
    }

    /// Uses up the buffer, and goes on to the next one, whose indices follow. Returns false at the end of the file.
    pub fn advance(&mut self, call: &mut Call) -> Reply<bool> {
        self.file.set_pointer(call, READ_POSITION, self.end)?;
        if !self.file.refill(call)? {
            return require(self.file.flags(call)? & AT_END != 0).map(|()| false);
        }
        let passed = self.size();
        self.first = self.file.pointer(call, READ_POSITION)?.wrapping_sub(passed as u64);
        self.end = self.file.pointer(call, READ_END)?;
        require(passed < self.size() && self.size() as u64 <= LONGEST_SPAN)?;
        (self.source, self.start) = (Source::buffer(self.first, self.size()), Position::fixed(passed));
        Ok(true)
    }

    pub fn move_to(&self, call: &mut Call, position: &Position) -> Reply<()> {
        self.file.set_pointer(call, READ_POSITION, position.to_term() + self.first)
    }

    /// Moves the stream to `position`. Where `has_seen_end` holds and the file goes on, the real function runs.
    pub fn close(mut self, call: &mut Call, position: &Position, has_seen_end: &Term) -> Reply<()> {
        if call.branch(has_seen_end)? { require(!self.advance(call)?) } else { self.move_to(call, position) }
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
        self.set_pointer(call, READ_POSITION, self.pointer(call, READ_POSITION)?.wrapping_sub(1))?;
        Ok(true)
    }
}
