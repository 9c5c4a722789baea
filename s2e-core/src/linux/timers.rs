//! Timers that send a signal.

use super::kernel::Kernel;
use super::signals::{Info, set_of};
use crate::ending::Signal;

/// The number of the timer that `alarm` and `setitimer` share. Those of `timer_create` count from zero.
pub(super) const ALARM_TIMER: i32 = -1;

#[derive(Clone, Copy)]
pub(super) struct Timer {
    pub id: i32,
    pub signal: Option<Signal>,
    /// The one thread that gets the signal.
    pub thread: Option<i32>,
    /// What the signal carries.
    pub value: u64,
    /// What its clock showed when the program started.
    pub clock_start: u64,
    /// The value of [`Kernel::elapsed`] at which it goes off.
    pub due: Option<u64>,
    /// Zero if it goes off once.
    pub interval: u64,
}

impl Kernel {
    /// When the next timer of any process goes off.
    pub fn next_timer(&self) -> Option<u64> {
        self.processes().flat_map(|process| &process.timers).filter_map(|timer| timer.due).min()
    }

    pub fn fire_timers(&mut self) {
        let now = self.elapsed;
        let all = self.processes().flat_map(|it| it.timers.iter().enumerate().map(|(at, timer)| (it.id, at, *timer)));
        let ripe: Vec<_> = all.filter(|(.., timer)| timer.due.is_some_and(|due| due <= now)).collect();
        for (process, position, timer) in ripe {
            let late = (now - timer.due.unwrap_or(now)).checked_rem(timer.interval);
            let next = late.and_then(|late| (now - late).checked_add(timer.interval));
            self.edit_process(process, |process| process.timers[position].due = next);
            let Some(signal) = timer.signal.filter(|&signal| !self.has_pending(process, signal)) else { continue };
            let info = match timer.id {
                ALARM_TIMER => Info::new(signal, libc::SI_KERNEL, [0.into(), 0.into()]),
                id => Info::new(signal, libc::SI_TIMER, [(id as u64).into(), timer.value.into()]),
            };
            self.send(process, timer.thread, info);
        }
    }

    fn has_pending(&self, process: i32, signal: Signal) -> bool {
        let of_threads = self.threads().filter(|thread| thread.process == process).map(|thread| thread.pending.set);
        let shared = self.process_with_id(process).map(|process| process.signals.pending.set);
        of_threads.chain(shared).any(|set| set & set_of(signal) != 0)
    }
}
