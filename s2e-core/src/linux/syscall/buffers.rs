//! The guest's side of a transfer: its buffers, and how much of them can be read or written.

use smallvec::{SmallVec, smallvec};

use super::Call;
use crate::linux::failure::*;
use crate::linux::space::{USER_END_64, page_down};
use crate::memory::{Access, Bytes};
use crate::value::Value;

const MOST_BUFFERS: u64 = 1024;

/// A pointer and a length.
pub(super) type Buffer = (Value, Value);

/// Whether the second and third arguments are a buffer, or an array of `iovec`.
#[derive(Clone, Copy)]
pub(super) enum Buffers {
    One,
    Many,
}

/// The memory that a call moves bytes from or to, up to the first fault.
#[derive(Default)]
pub(super) struct Spans {
    /// Addresses and lengths.
    parts: SmallVec<[(u64, u64); 2]>,
    pub total: u64,
    pub ends_in_fault: bool,
}

impl Spans {
    /// How much counts as moved. A pipe works in pages, and does not count the one in which the fault lies.
    pub fn moved(&self, is_pipe: bool) -> Reply {
        let moved = if self.ends_in_fault && is_pipe { page_down(self.total) } else { self.total };
        if self.ends_in_fault && moved == 0 { Err(EFAULT) } else { Ok(moved) }
    }

    /// The addresses and lengths that hold `count` bytes from the one at position `skipped` on.
    fn window(&self, mut skipped: u64, mut count: u64) -> impl Iterator<Item = (u64, usize)> {
        self.parts.iter().filter_map(move |&(address, length)| {
            let start = skipped.min(length);
            let taken = count.min(length - start);
            (skipped, count) = (skipped - start, count - taken);
            (taken > 0).then_some((address + start, taken as usize))
        })
    }
}

/// The most that `buffers` can hold.
pub(super) fn total_length(buffers: &[Buffer]) -> u64 {
    buffers.iter().fold(0, |total, (_, length)| total.saturating_add(length.as_concrete().unwrap_or(u64::MAX)))
}

impl Call<'_, '_> {
    /// Pointers and lengths, each checked to lie in user space.
    pub(super) fn buffers(&mut self, kind: Buffers) -> Reply<SmallVec<[Buffer; 2]>> {
        match kind {
            Buffers::One => self.checked(smallvec![(self.argument(1), self.argument(2))]),
            Buffers::Many => self.vector(&self.argument(1), &self.argument(2)),
        }
    }

    /// The buffers of an array of `iovec`.
    pub(super) fn vector(&mut self, pointer: &Value, count: &Value) -> Reply<SmallVec<[Buffer; 2]>> {
        let count = self.at_most(&count.truncate(32), MOST_BUFFERS + 1)?;
        require(count <= MOST_BUFFERS, EINVAL)?;
        let (address, mut buffers) = (self.address(pointer)?, smallvec![]);
        let (table, long) = (self.machine.memory.read(address, 2 * self.sizes.long * count as usize)?, self.sizes.long);
        for start in (0..table.len()).step_by(2 * long) {
            let length = table.word(start + long, long);
            require(!self.reaches(&length, 1 << (8 * long - 1))?, EINVAL)?;
            buffers.push((table.word(start, long), length));
        }
        self.checked(buffers)
    }

    fn checked(&mut self, buffers: SmallVec<[Buffer; 2]>) -> Reply<SmallVec<[Buffer; 2]>> {
        for buffer in &buffers {
            let fits = match buffer {
                (Value::Concrete(start), Value::Concrete(length)) => start.saturating_add(*length) <= USER_END_64,
                (Value::Concrete(start), length) => {
                    *start <= USER_END_64 && !self.reaches(length, USER_END_64 - start + 1)?
                }
                (start, length) => {
                    let (start, length) = (start.to_term(64), length.to_term(64));
                    self.branch(
                        &(start.ule(USER_END_64) & length.ule(USER_END_64) & (&start + &length).ule(USER_END_64)),
                    )?
                }
            };
            require(fits, EFAULT)?;
        }
        Ok(buffers)
    }

    /// The first `most` bytes of `buffers`. All lengths that go past those, or past a fault, are one case.
    pub(super) fn spans(&mut self, buffers: &[Buffer], most: u64, access: Access) -> Reply<Spans> {
        let mut spans = Spans::default();
        for (pointer, length) in buffers {
            let wanted = most - spans.total;
            if wanted == 0 || !self.reaches(length, 1)? {
                continue;
            }
            let address = self.address(pointer)?;
            let wanted = wanted.min(length.as_concrete().unwrap_or(wanted));
            let usable = self.accessible(address, wanted, access)?;
            let length = self.at_most(length, wanted.min(usable + 1))?;
            spans.parts.push((address, length.min(usable)));
            spans.total += length.min(usable);
            if length > usable {
                spans.ends_in_fault = true;
                break;
            }
        }
        Ok(spans)
    }

    /// Writes `bytes` to `spans`, from position `skipped` on.
    pub(super) fn scatter(&mut self, spans: &Spans, skipped: u64, bytes: &Bytes) -> Reply<()> {
        let mut done = 0;
        for (address, length) in spans.window(skipped, bytes.len() as u64) {
            let part = (length < bytes.len()).then(|| bytes.slice(done..done + length));
            self.store(address, part.as_ref().unwrap_or(bytes))?;
            done += length;
        }
        Ok(())
    }

    pub(super) fn gather(&self, spans: &Spans, skipped: u64, count: u64) -> Reply<Bytes> {
        let mut parts = spans.window(skipped, count).map(|(address, length)| self.machine.memory.read(address, length));
        let mut bytes = parts.next().transpose()?.unwrap_or_default();
        parts.try_for_each(|part| part.map(|part| bytes.append(&part)))?;
        Ok(bytes)
    }
}
