//! Waiting for descriptors and futexes. Nothing else runs, so what is not ready now never will be.

use libc::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLRDNORM, POLLWRNORM};

use super::time::UPTIME;
use super::{Call, fields, words};
use crate::linux::failure::*;
use crate::linux::fs::{Body, timespec};
use crate::linux::kernel::START_TIME;
use crate::memory::PAGE_SIZE;

const READABLE: i16 = POLLIN | POLLRDNORM;
const WRITABLE: i16 = POLLOUT | POLLWRNORM;

impl Call<'_, '_> {
    /// The events of `poll` that hold for a descriptor.
    fn events(&self, descriptor: i32) -> i16 {
        let kernel = self.kernel();
        let file = kernel.descriptor(descriptor).map(|descriptor| kernel.open_files.get(descriptor.file));
        let Some(file) = file.ok().filter(|file| !file.is_path_only()) else { return POLLNVAL };
        let when = |condition: bool, events: i16| if condition { events } else { 0 };
        match file.entry.node().body {
            Body::Output(_) => WRITABLE,
            Body::Socket => WRITABLE | POLLHUP,
            Body::Pipe(number) => {
                let (pipe, ends) = (&kernel.pipes[number], || kernel.open_files.ends_of(number));
                let reading = when(pipe.unread() > 0, READABLE) | when(!ends().any(|end| end.can_write()), POLLHUP);
                let writing = when(pipe.room() >= PAGE_SIZE, WRITABLE) | when(!ends().any(|it| it.can_read()), POLLERR);
                when(file.can_read(), reading) | when(file.can_write(), writing)
            }
            _ => READABLE | WRITABLE,
        }
    }

    fn wait(&mut self, timeout: Option<u64>, what: &str) -> Reply {
        match timeout {
            Some(duration) => self.sleep(duration),
            None => self.wait_for_ever(what),
        }
    }

    /// Runs `check`, which waits if it finds nothing ready, with the timeout that an argument points to.
    fn with_timeout(&mut self, index: usize, unit: u64, check: fn(&mut Self, Option<u64>) -> Reply) -> Reply {
        let address = self.optional(index)?;
        let timeout = address.map(|address| self.duration(address, unit)).transpose()?;
        let ready = check(self, timeout)?;
        if ready == 0 {
            // Linux leaves there the time that is left, if it can.
            _ = self.store(address, &words(&timespec(0)));
        }
        Ok(ready)
    }

    pub(super) fn poll(&mut self) -> Reply {
        let milliseconds = self.at_most(&self.argument(2).truncate(32), 1 << 31)?;
        self.poll_for((milliseconds < 1 << 31).then_some(milliseconds * 1_000_000))
    }

    pub(super) fn ppoll(&mut self) -> Reply {
        require(self.optional(3)?.is_none(), unsupported("a signal mask"))?;
        self.with_timeout(2, 1, Self::poll_for)
    }

    fn poll_for(&mut self, timeout: Option<u64>) -> Reply {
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
                self.events(descriptor) & (wanted as i16 | POLLERR | POLLHUP | POLLNVAL)
            });
        }
        for (index, &events) in (0..).zip(&answers) {
            self.store(table + 8 * index + 6, &fields(&[(events as u64, 2)]))?;
        }
        match answers.iter().filter(|&&events| events != 0).count() {
            0 => self.wait(timeout, "for a descriptor"),
            ready => Ok(ready as u64),
        }
    }

    /// The fraction of the timeout counts in `unit` nanoseconds.
    pub(super) fn select(&mut self, unit: u64) -> Reply {
        self.with_timeout(4, unit, Self::select_for)
    }

    pub(super) fn pselect(&mut self) -> Reply {
        require(self.optional_words(5)?.is_none_or(|[mask]| mask == 0), unsupported("a signal mask"))?;
        self.select(1)
    }

    fn select_for(&mut self, timeout: Option<u64>) -> Reply {
        let count = self.int(0)?;
        require(count >= 0, EINVAL)?;
        // Linux looks no further than its table of descriptors reaches.
        let highest = self.kernel().process.descriptors.keys().next_back().map_or(0, |&number| number as u32);
        let count = count.min((highest + 1).next_power_of_two().max(64) as i32);
        let mut answers = Vec::new();
        for (index, wanted) in [(1, POLLIN | POLLHUP | POLLERR), (2, POLLOUT | POLLERR), (3, 0)] {
            let Some(set) = self.optional(index)? else { continue };
            for first in (0..count).step_by(64) {
                let (address, mut ready) = (set + first as u64 / 8, 0u64);
                let asked = self.load(address, 8)?;
                for bit in (0..64.min(count - first)).filter(|bit| asked >> bit & 1 != 0) {
                    let events = self.events(first + bit);
                    require(events != POLLNVAL, EBADF)?;
                    ready |= u64::from(events & wanted != 0) << bit;
                }
                answers.push((address, ready));
            }
        }
        for &(address, ready) in &answers {
            self.store(address, &words(&[ready]))?;
        }
        match answers.iter().map(|(_, ready)| u64::from(ready.count_ones())).sum() {
            0 => self.wait(timeout, "for a descriptor"),
            ready => Ok(ready),
        }
    }

    pub(super) fn futex(&mut self) -> Reply {
        let operation = self.int(1)?;
        let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
        let has_bitset = matches!(command, libc::FUTEX_WAIT_BITSET | libc::FUTEX_WAKE_BITSET);
        let is_known = has_bitset || matches!(command, libc::FUTEX_WAIT | libc::FUTEX_WAKE);
        require(is_known, unsupported(format_args!("operation {command}")))?;
        require(!has_bitset || self.reaches(&self.argument(5).truncate(32), 1)?, EINVAL)?;
        require(!self.reaches(&self.argument(0).truncate(2), 1)?, EINVAL)?;
        if matches!(command, libc::FUTEX_WAKE | libc::FUTEX_WAKE_BITSET) {
            return Ok(0);
        }
        let start = if operation & libc::FUTEX_CLOCK_REALTIME != 0 { START_TIME } else { UPTIME };
        let time = self.optional(3)?.map(|address| self.duration(address, 1)).transpose()?;
        let address = self.pointer(0)?;
        let current = self.machine.memory.load(address, 4)?.to_term(32);
        require(self.branch(&current.equals(self.argument(2).to_term(32)))?, EAGAIN)?;
        self.wait(time.map(|time| if has_bitset { self.time_until(time, start) } else { time }), "on a futex")?;
        Err(ETIMEDOUT)
    }
}
