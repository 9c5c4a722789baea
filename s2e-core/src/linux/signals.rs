//! What a process does about each signal, which signals it blocks, and which wait.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::ending::{Ending, Outcome, Signal, StopReason};
use crate::path::Interrupt;

pub(super) const PIPE: Signal = Signal(13);
pub(super) const ALARM: Signal = Signal(14);

const fn bit(number: i32) -> u64 {
    1 << (number - 1)
}

/// SIGKILL and SIGSTOP can be neither caught nor blocked.
pub(super) const UNSTOPPABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
const IGNORED_BY_DEFAULT: u64 = bit(libc::SIGCHLD) | bit(libc::SIGCONT) | bit(libc::SIGURG) | bit(libc::SIGWINCH);
const STOPPING: u64 = bit(libc::SIGSTOP) | bit(libc::SIGTSTP) | bit(libc::SIGTTIN) | bit(libc::SIGTTOU);
/// Of the waiting signals, these are delivered first.
const SYNCHRONOUS: u64 = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGFPE)
    | bit(libc::SIGSYS);

const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;

/// The kernel's `struct sigaction`: handler, flags, restorer and mask.
pub(super) type Action = [u64; 4];

#[derive(Clone, Default)]
pub(super) struct Signals {
    actions: Rc<BTreeMap<u8, Action>>,
    pub blocked: u64,
    pub pending: u64,
    /// Start, flags and size of the stack for handlers.
    pub alternate_stack: Option<[u64; 3]>,
    /// The process asked its parent to trace it, so any signal would hand it over to that parent.
    pub traced: bool,
}

/// The set that holds only `signal`.
pub(super) fn set_of(signal: Signal) -> u64 {
    bit(signal.0.into())
}

impl Signals {
    pub fn action(&self, signal: Signal) -> Action {
        self.actions.get(&signal.0).copied().unwrap_or_default()
    }

    pub fn set_action(&mut self, signal: Signal, action: Action) {
        Rc::make_mut(&mut self.actions).insert(signal.0, action);
        if self.ignores(signal) {
            self.pending &= !set_of(signal);
        }
    }

    fn ignores(&self, signal: Signal) -> bool {
        let [handler, ..] = self.action(signal);
        handler == IGNORE || handler == DEFAULT && set_of(signal) & IGNORED_BY_DEFAULT != 0
    }

    /// Makes `signal` wait until [`Self::deliver`] finds it unblocked.
    pub fn send(&mut self, signal: Signal) {
        let (sent, resume) = (set_of(signal), bit(libc::SIGCONT));
        if sent & (STOPPING | resume) != 0 {
            self.pending &= !if sent == resume { STOPPING } else { resume };
        }
        self.pending |= sent;
    }

    /// The waiting signals that are not blocked.
    #[inline]
    pub fn due(&self) -> u64 {
        self.pending & !self.blocked
    }

    /// Acts on the signals that are due.
    pub fn deliver(&mut self) -> Result<(), Interrupt> {
        while self.due() != 0 {
            let first = if self.due() & SYNCHRONOUS != 0 { self.due() & SYNCHRONOUS } else { self.due() };
            let signal = Signal(first.trailing_zeros() as u8 + 1);
            self.pending &= !set_of(signal);
            if self.traced || !self.ignores(signal) {
                return Err(self.consequence(signal, self.action(signal)[0], "sent to the program"));
            }
        }
        Ok(())
    }

    /// What becomes of a path on which the CPU faults.
    pub fn fault(&self, signal: Signal, detail: String) -> Interrupt {
        let [handler, ..] = self.action(signal);
        let forced = handler == IGNORE || (1..=64).contains(&signal.0) && self.blocked & set_of(signal) != 0;
        self.consequence(signal, if forced { DEFAULT } else { handler }, &detail)
    }

    fn consequence(&self, signal: Signal, handler: u64, detail: &str) -> Interrupt {
        if self.traced && i32::from(signal.0) != libc::SIGKILL {
            Interrupt::stop(StopReason::UnsupportedSignal, format_args!("{signal} ({detail}) would go to a tracer"))
        } else if handler != DEFAULT {
            let detail = format_args!("{signal} ({detail}) would run the handler at {handler:#x}");
            Interrupt::stop(StopReason::UnsupportedSignal, detail)
        } else if (1..=64).contains(&signal.0) && set_of(signal) & STOPPING != 0 {
            Interrupt::stop(StopReason::Hang, format_args!("{signal} suspends the program, and nothing resumes it"))
        } else {
            Ending::new(Outcome::Signal(signal), detail).into()
        }
    }
}
