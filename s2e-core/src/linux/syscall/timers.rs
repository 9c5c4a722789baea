//! Setting timers.

use super::time::{UPTIME, timeval};
use super::{Call, fields};
use crate::ending::Signal;
use crate::linux::failure::*;
use crate::linux::fs::timespec;
use crate::linux::kernel::SECOND;
use crate::linux::signals::ALARM;
use crate::linux::timers::{ALARM_TIMER, Timer};

const MOST_TIMERS: usize = 1024;
const IDLE_ALARM: Timer =
    Timer { id: ALARM_TIMER, signal: Some(ALARM), thread: None, value: 0, clock_start: UPTIME, due: None, interval: 0 };

impl Call<'_, '_> {
    fn timer(&self, id: i32) -> Option<Timer> {
        self.kernel().process.timers.iter().find(|timer| timer.id == id).copied()
    }

    fn alarm_timer(&self) -> Timer {
        self.timer(ALARM_TIMER).unwrap_or(IDLE_ALARM)
    }

    fn timer_in(&mut self, index: usize) -> Reply<Timer> {
        self.int(index).and_then(|id| self.timer(id).filter(|_| id != ALARM_TIMER).ok_or(EINVAL))
    }

    /// The interval of a timer, and the time until it goes off.
    fn setting(&self, timer: Timer) -> [u64; 2] {
        [timer.interval, timer.due.map_or(0, |due| due.saturating_sub(self.kernel().elapsed).max(1000))]
    }

    /// Without a `delay`, it is switched off.
    fn set_timer(&mut self, timer: Timer, delay: Option<u64>, interval: u64) {
        let due = delay.and_then(|delay| self.kernel().elapsed.checked_add(delay));
        let timers = &mut self.kernel_mut().process_mut().timers;
        timers.retain(|other| other.id != timer.id);
        timers.push(Timer { due, interval: if due.is_some() { interval } else { 0 }, ..timer });
    }

    /// The interval, and the first time unless that is zero. Their fractions count in `unit` nanoseconds.
    fn setting_at(&mut self, address: u64, unit: u64) -> Reply<(u64, Option<u64>)> {
        Ok((
            self.duration(address, unit)?,
            Some(self.duration(address + 2 * self.sizes.time as u64, unit)?).filter(|&time| time > 0),
        ))
    }

    pub(super) fn alarm(&mut self) -> Reply {
        let (seconds, timer) = (self.bits(0, 32)?, self.alarm_timer());
        let [_, left] = self.setting(timer);
        self.set_timer(timer, (seconds > 0).then_some(seconds * SECOND), 0);
        Ok((left.saturating_add(SECOND / 2) / SECOND).max((left > 0).into()))
    }

    fn interval_timer(&mut self) -> Reply<Timer> {
        match self.int(0)? {
            libc::ITIMER_REAL => Ok(self.alarm_timer()),
            libc::ITIMER_VIRTUAL | libc::ITIMER_PROF => Err(unsupported("a timer of CPU time")),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn getitimer(&mut self) -> Reply {
        let timer = self.interval_timer()?;
        self.give(1, &self.moments(self.setting(timer).map(timeval).as_flattened()))
    }

    pub(super) fn setitimer(&mut self) -> Reply {
        let (timer, old_address) = (self.interval_timer()?, self.optional(2)?);
        let (interval, delay) = self.optional(1)?.map_or(Ok((0, None)), |address| self.setting_at(address, 1000))?;
        let old = self.setting(timer);
        self.set_timer(timer, delay, interval);
        self.store(old_address, &self.moments(old.map(timeval).as_flattened()))
    }

    pub(super) fn timer_create(&mut self) -> Reply {
        let clock_start = self.clock(0)?.ok_or_else(|| unsupported("a timer of CPU time"))?;
        let timers = &self.kernel().process.timers;
        require(timers.len() < MOST_TIMERS, EAGAIN)?;
        let id = timers.iter().map(|timer| timer.id).max().unwrap_or(ALARM_TIMER).wrapping_add(1) & i32::MAX;
        let mut timer = Timer { id, value: id as u64, clock_start, ..IDLE_ALARM };
        if let Some(event) = self.optional(1)? {
            timer.value = self.load(event, self.sizes.long)?;
            let rest = event + self.sizes.long as u64;
            let (number, manner) = (self.load(rest, 4)?, self.load(rest + 4, 4)? as i32);
            require(manner == libc::SIGEV_NONE || (1..=64).contains(&number), EINVAL)?;
            timer.signal = Some(Signal(number as u8));
            match manner {
                libc::SIGEV_SIGNAL | libc::SIGEV_THREAD => {}
                libc::SIGEV_NONE => timer.signal = None,
                libc::SIGEV_THREAD_ID => timer.thread = Some(self.load(rest + 8, 4)? as i32),
                _ => return Err(EINVAL),
            }
        }
        self.give(2, &fields(&[(id as u64, 4)]))?;
        self.set_timer(timer, None, 0);
        Ok(0)
    }

    pub(super) fn timer_gettime(&mut self) -> Reply {
        let timer = self.timer_in(0)?;
        self.give(1, &self.moments(self.setting(timer).map(timespec).as_flattened()))
    }

    pub(super) fn timer_settime(&mut self) -> Reply {
        let (timer, is_deadline, old_address) = (self.timer_in(0)?, self.bits(1, 1)? != 0, self.optional(3)?);
        let (interval, time) = self.optional(2)?.ok_or(EINVAL).and_then(|address| self.setting_at(address, 1))?;
        let old = self.setting(timer);
        let delay = time.map(|time| if is_deadline { self.time_until(time, timer.clock_start) } else { time });
        self.set_timer(timer, delay, interval);
        self.store(old_address, &self.moments(old.map(timespec).as_flattened()))
    }

    pub(super) fn timer_delete(&mut self) -> Reply {
        let id = self.timer_in(0)?.id;
        self.kernel_mut().process_mut().timers.retain(|timer| timer.id != id);
        Ok(0)
    }
}
