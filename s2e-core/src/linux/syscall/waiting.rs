//! Waiting for descriptors.

use libc::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT};

use super::{Call, fields};
use crate::linux::failure::*;
use crate::linux::fs::timespec;
use crate::linux::tasks::Wait;

/// How long a call waits for descriptors, and under which signal mask.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub deadline: Option<u64>,
    pub mask: Option<u64>,
}

impl Call<'_, '_> {
    /// The events of `poll` that hold for a descriptor.
    fn events(&mut self, descriptor: i32) -> Reply<i16> {
        let Ok(descriptor) = self.kernel().descriptor(descriptor) else { return Ok(POLLNVAL) };
        self.settle_readiness(descriptor.file)?;
        Ok(self.kernel().readiness(self.kernel().open_files.get(descriptor.file)).events)
    }

    /// What a call does that has found no descriptor ready.
    pub(super) fn wait_for_descriptor(&mut self, Patience { deadline, mask }: Patience) -> Reply {
        if self.has_passed(deadline) {
            return Ok(0);
        }
        self.block(Wait { deadline, mask, ..self.for_change("for a descriptor") })
    }

    /// Runs `check` with the timeout that an argument points to, and leaves there the time that is left.
    fn with_timeout(
        &mut self,
        index: usize,
        unit: u64,
        mask: Option<u64>,
        check: fn(&mut Self, Patience) -> Reply,
    ) -> Reply {
        let address = self.optional(index)?;
        let timeout = address.map(|address| self.duration(address, unit)).transpose()?;
        let deadline = self.deadline(timeout);
        let result = check(self, Patience { deadline, mask });
        if let (Ok(_) | Err(Failure::Errno(_)), Some(deadline)) = (&result, deadline) {
            let [seconds, nanoseconds] = timespec(deadline.saturating_sub(self.kernel().elapsed));
            _ = self.store(address, &self.moments(&[seconds, nanoseconds / unit]));
        }
        result
    }

    /// The deadline for an argument that counts milliseconds, and is negative for none.
    pub(super) fn deadline_in(&mut self, index: usize) -> Reply<Option<u64>> {
        let milliseconds = self.at_most(&self.argument(index).truncate(32), 1 << 31)?;
        Ok(self.deadline((milliseconds < 1 << 31).then_some(milliseconds * 1_000_000)))
    }

    pub(super) fn poll(&mut self) -> Reply {
        self.deadline_in(2).and_then(|deadline| self.poll_for(Patience { deadline, mask: None }))
    }

    pub(super) fn ppoll(&mut self) -> Reply {
        self.optional_set(3, 4).and_then(|mask| self.with_timeout(2, 1, mask, Self::poll_for))
    }

    fn poll_for(&mut self, patience: Patience) -> Reply {
        let limit = self.kernel().most_descriptors() as u64;
        let (table, count) = (self.pointer(0)?, self.at_most(&self.argument(1).truncate(32), limit + 1)?);
        require(count <= limit, EINVAL)?;
        let requests = self.machine.memory.read(table, 8 * count as usize)?;
        let mut answers = Vec::new();
        for start in (0..requests.len()).step_by(8) {
            let descriptor = requests.word(start, 4);
            answers.push(if self.reaches(&descriptor, 1 << 31)? {
                0
            } else {
                let (descriptor, wanted) = (self.descriptor_in(&descriptor)?, self.pin(&requests.word(start + 4, 2))?);
                self.events(descriptor)? & (wanted as i16 | POLLERR | POLLHUP | POLLNVAL)
            });
        }
        for (index, &events) in (0..).zip(&answers) {
            self.store(table + 8 * index + 6, &fields(&[(events as u64, 2)]))?;
        }
        match answers.iter().filter(|&&events| events != 0).count() {
            0 => self.wait_for_descriptor(patience),
            ready => Ok(ready as u64),
        }
    }

    /// The fraction of the timeout counts in `unit` nanoseconds.
    pub(super) fn select(&mut self, unit: u64, mask: Option<u64>) -> Reply {
        self.with_timeout(4, unit, mask, Self::select_for)
    }

    pub(super) fn pselect(&mut self) -> Reply {
        let set = self.optional(5)?.map(|address| self.load_sized(address, self.sizes.long)).transpose()?;
        let set = set.filter(|&[address, _]| address != 0);
        let mask = set.map(|[address, size]| self.signal_set(address, size)).transpose()?;
        self.select(1, mask)
    }

    fn select_for(&mut self, patience: Patience) -> Reply {
        let count = self.int(0)?;
        require(count >= 0, EINVAL)?;
        // Linux looks no further than its table of descriptors reaches.
        let highest = self.kernel().process.descriptors.keys().next_back().map_or(0, |&number| number as u32);
        let count = count.min((highest + 1).next_power_of_two().max(64) as i32);
        let (mut answers, bits) = (Vec::new(), 8 * self.sizes.long);
        for (index, wanted) in [(1, POLLIN | POLLHUP | POLLERR), (2, POLLOUT | POLLERR), (3, 0)] {
            let Some(set) = self.optional(index)? else { continue };
            for first in (0..count).step_by(bits) {
                let (address, mut ready) = (set + first as u64 / 8, 0u64);
                let asked = self.load(address, self.sizes.long)?;
                for bit in (0..(bits as i32).min(count - first)).filter(|bit| asked >> bit & 1 != 0) {
                    let events = self.events(first + bit)?;
                    require(events != POLLNVAL, EBADF)?;
                    ready |= u64::from(events & wanted != 0) << bit;
                }
                answers.push((address, ready));
            }
        }
        let total = answers.iter().map(|(_, ready)| u64::from(ready.count_ones())).sum();
        if total == 0 {
            self.wait_for_descriptor(patience)?;
        }
        answers.iter().try_for_each(|&(address, ready)| self.store(address, &self.longs(&[ready])).map(drop))?;
        Ok(total)
    }
}
