//! What a process does about each signal, which signals wait, and how they are sent.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::kernel::Kernel;
use super::tasks::Thread;
use crate::ending::Signal;
use crate::memory::Bytes;
use crate::value::Value;
use crate::x86::Bitness;

pub(super) const PIPE: Signal = Signal(13);
pub(super) const ALARM: Signal = Signal(14);
pub(super) const CHILD: Signal = Signal(17);

const fn bit(number: i32) -> u64 {
    1 << (number - 1)
}

/// SIGKILL and SIGSTOP can be neither caught nor blocked.
pub(super) const UNSTOPPABLE: u64 = bit(libc::SIGKILL) | bit(libc::SIGSTOP);
const IGNORED_BY_DEFAULT: u64 = bit(libc::SIGCHLD) | bit(libc::SIGCONT) | bit(libc::SIGURG) | bit(libc::SIGWINCH);
const STOPPING: u64 = bit(libc::SIGSTOP) | bit(libc::SIGTSTP) | bit(libc::SIGTTIN) | bit(libc::SIGTTOU);
/// Of the waiting signals, these are delivered first.
pub(super) const SYNCHRONOUS: u64 = bit(libc::SIGSEGV)
    | bit(libc::SIGBUS)
    | bit(libc::SIGILL)
    | bit(libc::SIGTRAP)
    | bit(libc::SIGFPE)
    | bit(libc::SIGSYS);
/// From this number on, a signal that is sent twice arrives twice.
const FIRST_REAL_TIME: u8 = 32;
const INFO_SIZE: usize = 128;

const DEFAULT: u64 = 0;
pub(super) const IGNORE: u64 = 1;

/// The set that holds only `signal`.
pub(super) fn set_of(signal: Signal) -> u64 {
    bit(signal.0.into())
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
pub(super) struct Action {
    pub handler: u64,
    pub flags: u64,
    pub restorer: u64,
    pub mask: u64,
}

impl Action {
    pub fn has(self, flag: i32) -> bool {
        self.flags & u64::from(flag as u32) != 0
    }
}

/// What comes of a signal that arrives.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Nothing,
    Handler,
    Suspension,
    Death,
}

/// A signal, and what `siginfo_t` says about it.
#[derive(Clone)]
pub(super) struct Info {
    pub signal: Signal,
    pub code: Value,
    /// The start of the part whose meaning depends on the code.
    pub fields: [Value; 2],
}

impl Info {
    pub fn new(signal: Signal, code: i32, fields: [Value; 2]) -> Self {
        Self { signal, code: u64::from(code as u32).into(), fields }
    }

    pub fn to_bytes(&self, bitness: Bitness) -> Bytes {
        let mut bytes = Bytes::default();
        bytes.push(u64::from(self.signal.0), 8);
        bytes.push(self.code.clone(), bitness.bytes());
        bytes.push(self.fields[0].clone(), 8);
        bytes.push(self.fields[1].clone(), bitness.bytes());
        bytes.resize(INFO_SIZE);
        bytes
    }
}

/// The signals that wait for a thread, or for any thread of a process.
#[derive(Clone, Default)]
pub(super) struct Pending {
    pub set: u64,
    queue: Vec<Info>,
}

impl Pending {
    pub fn count(&self) -> usize {
        self.queue.len()
    }

    fn add(&mut self, info: Info) {
        if self.set & set_of(info.signal) == 0 || info.signal.0 >= FIRST_REAL_TIME {
            self.set |= set_of(info.signal);
            self.queue.push(info);
        }
    }

    fn discard(&mut self, set: u64) {
        self.set &= !set;
        self.queue.retain(|info| set_of(info.signal) & set == 0);
    }

    /// Of those in `set`, the one that is delivered first.
    fn first(&self, set: u64) -> Option<&Info> {
        let candidates = self.queue.iter().filter(|info| set_of(info.signal) & set != 0);
        candidates.min_by_key(|info| (set_of(info.signal) & SYNCHRONOUS == 0, info.signal.0))
    }

    fn remove(&mut self, signal: Signal) -> Option<Info> {
        let removed = self.queue.remove(self.queue.iter().position(|info| info.signal == signal)?);
        self.set = self.queue.iter().fold(0, |set, info| set | set_of(info.signal));
        Some(removed)
    }
}

/// The part of the state of signals that the threads of a process share.
#[derive(Clone, Default)]
pub(super) struct Signals {
    actions: Rc<BTreeMap<u8, Action>>,
    pub pending: Pending,
    /// The process asked its parent to trace it, so any signal would hand it over to that parent.
    pub traced: bool,
}

impl Signals {
    #[inline]
    pub fn catches_faults(&self) -> bool {
        let faults = [Signal::ILL, Signal::TRAP, Signal::BUS, Signal::FPE, Signal::SEGV];
        let mut actions = self.actions.iter().take_while(|&(&number, _)| number <= Signal::SEGV.0);
        actions
            .any(|(&number, action)| faults.contains(&Signal(number)) && ![DEFAULT, IGNORE].contains(&action.handler))
    }

    pub fn action(&self, signal: Signal) -> Action {
        self.actions.get(&signal.0).copied().unwrap_or_default()
    }

    pub fn effect(&self, signal: Signal) -> Effect {
        match self.action(signal).handler {
            IGNORE => Effect::Nothing,
            DEFAULT if set_of(signal) & IGNORED_BY_DEFAULT != 0 => Effect::Nothing,
            DEFAULT if set_of(signal) & STOPPING != 0 => Effect::Suspension,
            DEFAULT => Effect::Death,
            _ => Effect::Handler,
        }
    }

    /// Takes the handler of `signal` away, and keeps the rest of its action.
    pub fn drop_handler(&mut self, signal: Signal) {
        Rc::make_mut(&mut self.actions).entry(signal.0).or_default().handler = DEFAULT;
    }

    /// What a new child gets.
    pub fn inherited(&self) -> Self {
        Self { actions: self.actions.clone(), ..Self::default() }
    }

    /// A new program keeps only that a signal is ignored.
    pub fn reset_for_exec(&mut self) {
        let ignored = self.actions.iter().filter(|(_, action)| action.handler == IGNORE);
        self.actions =
            Rc::new(ignored.map(|(&number, _)| (number, Action { handler: IGNORE, ..Action::default() })).collect());
    }
}

impl Kernel {
    pub fn set_action(&mut self, signal: Signal, action: Action) {
        Rc::make_mut(&mut self.process_mut().signals.actions).insert(signal.0, action);
        if self.process.signals.effect(signal) == Effect::Nothing {
            self.discard_signals(self.process.id, set_of(signal));
        }
    }

    fn discard_signals(&mut self, process: i32, set: u64) {
        let has_some = |thread: &&Thread| thread.process == process && thread.pending.set & set != 0;
        for id in self.threads().filter(has_some).map(|thread| thread.id).collect::<Vec<_>>() {
            self.edit_thread(id, |thread| thread.pending.discard(set));
        }
        self.edit_process(process, |process| process.signals.pending.discard(set));
    }

    /// A signal that says that the running process sent it.
    pub fn own_signal(&self, signal: Signal, code: i32) -> Info {
        Info::new(signal, code, [self.process.as_sender().into(), 0.into()])
    }

    /// Sends a signal to one thread of `process`, or to whichever takes it.
    pub fn send(&mut self, process: i32, thread: Option<i32>, info: Info) {
        let (sent, resume) = (set_of(info.signal), bit(libc::SIGCONT));
        if sent & (STOPPING | resume) != 0 {
            self.discard_signals(process, if sent == resume { STOPPING } else { resume });
        }
        if sent == resume {
            self.resume(process);
        }
        let Some(signals) = self.process_with_id(process).map(|process| &process.signals) else { return };
        let members = || self.threads().filter(|it| it.process == process && thread.is_none_or(|id| id == it.id));
        // Linux prefers the first thread.
        let taker = members().filter(|it| it.mask() & sent == 0).map(|it| it.id).min();
        if taker.is_some() && signals.effect(info.signal) == Effect::Nothing && !signals.traced {
            return;
        }
        match thread.or(taker.filter(|_| members().count() > 1)) {
            Some(id) => self.edit_thread(id, |thread| thread.pending.add(info)),
            None => self.edit_process(process, |process| process.signals.pending.add(info)),
        }
        self.changes += 1;
    }

    /// The signals that wait for the running thread.
    #[inline]
    pub fn pending_signals(&self) -> u64 {
        self.thread.pending.set | self.process.signals.pending.set
    }

    /// Of the waiting signals in `set`, the one that the running thread gets first.
    pub fn next_signal(&self, set: u64) -> Option<&Info> {
        self.thread.pending.first(set).or_else(|| self.process.signals.pending.first(set))
    }

    /// The signals that wait, are not in `mask`, and have a handler or have none.
    pub fn due_signals(&self, mask: u64, has_handler: bool) -> u64 {
        let due = self.pending_signals() & !mask;
        let signals = (1..=64).map(Signal).filter(|&signal| due & set_of(signal) != 0);
        let wanted = signals.filter(|&signal| (self.process.signals.effect(signal) == Effect::Handler) == has_handler);
        wanted.map(set_of).sum()
    }

    pub fn take_signal(&mut self, signal: Signal) -> Option<Info> {
        let own = self.thread_mut().pending.remove(signal);
        own.or_else(|| self.process_mut().signals.pending.remove(signal))
    }
}
