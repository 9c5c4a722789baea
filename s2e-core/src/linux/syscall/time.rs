//! Clocks and sleep. Time passes when the program looks at a clock, when all threads wait, and with each full turn.

use super::{Call, words};
use crate::linux::failure::*;
use crate::linux::fs::timespec;
use crate::linux::kernel::{SECOND, START_TIME};
use crate::linux::tasks::Wait;

/// How much later each look at a clock is than the one before, so that a loop that watches the time ends.
const TICK: u64 = 50_000;
/// How long the machine has been up when the program starts.
pub(in crate::linux) const UPTIME: u64 = 1000 * SECOND;
/// The `long`s of a `struct rusage`.
pub(super) const USAGE_FIELDS: usize = 18;

/// Seconds and microseconds.
pub(super) fn timeval(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND / 1000]
}

impl Call<'_, '_> {
    /// Sleeps for `duration`. If a handler cuts that short, the time that is left goes to the address `left`.
    fn sleep(&mut self, duration: u64, left: Option<u64>) -> Reply {
        let deadline = self.deadline(Some(duration));
        if self.has_passed(deadline) {
            return Ok(0);
        }
        let result = self.block(Wait { what: "in a sleep", deadline, ..Wait::default() });
        if matches!(result, Err(Failure::Errno(_))) {
            self.store(left, &self.moments(&timespec(deadline.unwrap_or(u64::MAX) - self.kernel().elapsed)))?;
        }
        result
    }

    /// The nanoseconds that have passed, after a tick.
    fn look_at_clock(&mut self) -> u64 {
        let kernel = self.kernel_mut();
        (kernel.elapsed, kernel.busy) = (kernel.elapsed.saturating_add(TICK), kernel.busy + TICK);
        kernel.elapsed
    }

    /// What the clock that an argument names showed when the program started, or nothing if it counts CPU time.
    pub(super) fn clock(&mut self, index: usize) -> Reply<Option<u64>> {
        match self.int(index)? {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => Ok(Some(START_TIME)),
            libc::CLOCK_MONOTONIC | libc::CLOCK_MONOTONIC_RAW | libc::CLOCK_MONOTONIC_COARSE => Ok(Some(UPTIME)),
            libc::CLOCK_BOOTTIME => Ok(Some(UPTIME)),
            libc::CLOCK_PROCESS_CPUTIME_ID | libc::CLOCK_THREAD_CPUTIME_ID => Ok(None),
            24.. => Err(EINVAL),
            clock => Err(unsupported(format_args!("clock {clock}"))),
        }
    }

    /// The nanoseconds in the pair of seconds and fraction at `address`. The fraction counts in `unit` nanoseconds.
    pub(super) fn duration(&mut self, address: u64, unit: u64) -> Reply {
        let [seconds, fraction] = self.load_time(address)?;
        require(seconds as i64 >= 0 && fraction < SECOND / unit, EINVAL)?;
        Ok(seconds.saturating_mul(SECOND).saturating_add(fraction * unit))
    }

    /// How long it is until a clock that started at `start` shows `deadline`.
    pub(super) fn time_until(&self, deadline: u64, start: u64) -> u64 {
        deadline.saturating_sub(start).saturating_sub(self.kernel().elapsed)
    }

    pub(super) fn clock_gettime(&mut self) -> Reply {
        let (start, address, elapsed) = (self.clock(0)?, self.pointer(1)?, self.look_at_clock());
        let time = start.map_or(self.kernel().busy, |start| start.saturating_add(elapsed));
        self.store(address, &self.moments(&timespec(time)))
    }

    pub(super) fn clock_getres(&mut self) -> Reply {
        let (_, address) = (self.clock(0)?, self.optional(1)?);
        self.store(address, &self.moments(&[0, 1]))
    }

    pub(super) fn gettimeofday(&mut self) -> Reply {
        let (time, zone, _) = (self.optional(0)?, self.optional(1)?, self.look_at_clock());
        self.store(time, &self.moments(&timeval(self.kernel().now())))?;
        self.store(zone, &words(&[0]))
    }

    pub(super) fn time(&mut self) -> Reply {
        let (address, _) = (self.optional(0)?, self.look_at_clock());
        let seconds = self.kernel().now() / SECOND;
        self.store(address, &self.moments(&[seconds])).map(|_| seconds)
    }

    pub(super) fn times(&mut self) -> Reply {
        const CLOCK_TICK: u64 = SECOND / 100;
        let (address, elapsed) = (self.optional(0)?, self.look_at_clock());
        self.store(address, &self.longs(&[self.kernel().busy / CLOCK_TICK, 0, 0, 0]))?;
        Ok(UPTIME.saturating_add(elapsed) / CLOCK_TICK)
    }

    pub(super) fn getrusage(&mut self) -> Reply {
        let who = self.int(0)?;
        require((libc::RUSAGE_CHILDREN..=libc::RUSAGE_THREAD).contains(&who), EINVAL)?;
        let (address, _) = (self.pointer(1)?, self.look_at_clock());
        let mut usage = self.moments(&timeval(if who == libc::RUSAGE_CHILDREN { 0 } else { self.kernel().busy }));
        usage.resize(USAGE_FIELDS * self.sizes.long);
        self.store(address, &usage)
    }

    pub(super) fn nanosleep(&mut self) -> Reply {
        let duration = self.pointer(0).and_then(|address| self.duration(address, 1))?;
        self.optional(1).and_then(|left| self.sleep(duration, left))
    }

    pub(super) fn clock_nanosleep(&mut self) -> Reply {
        let start = self.clock(0)?.ok_or_else(|| unsupported("a clock of CPU time"))?;
        let (is_deadline, address) = (self.bits(1, 1)? != 0, self.pointer(2)?);
        let time = self.duration(address, 1)?;
        let left = self.optional(3)?;
        if is_deadline { self.sleep(self.time_until(time, start), None) } else { self.sleep(time, left) }
    }
}
