//! Which thread runs. The threads of all processes take turns in a ring, counted in instructions.
//!
//! A system call never switches threads or enters a handler itself. It asks for [`Machine::attend`], which is a step of
//! its own, and so can fork like any other.

use std::mem::replace;
use std::rc::Rc;

use super::Machine;
use super::kernel::Kernel;
use super::signals::set_of;
use super::tasks::{Thread, Until};
use crate::ending::{Signal, StopReason};
use crate::path::{Decider, Interrupt};

/// The instructions of a turn. One that is used up also lets this many nanoseconds pass.
const TURN: u64 = 1 << 20;
/// How many instructions a system call counts as.
const CALL_COST: u64 = 1 << 10;
/// A server that has met all its peers may wake up so often before it counts as done.
const MOST_IDLE_ROUNDS: u32 = 100;
const ENDLESS: u64 = u64::MAX;

/// The turn of the running thread.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    /// The path's count of instructions at which it ends.
    end: u64,
    /// Something has happened that may need the kernel before the next instruction.
    is_disturbed: bool,
}

impl Default for Turn {
    fn default() -> Self {
        Self { end: ENDLESS, is_disturbed: false }
    }
}

impl Turn {
    pub fn disturb(&mut self) {
        self.is_disturbed = true;
    }

    pub fn shorten(&mut self, instructions: u64) {
        if self.end != ENDLESS {
            self.end = self.end.saturating_sub(instructions);
        }
    }

    pub fn give_up(&mut self) {
        self.shorten(TURN);
    }
}

impl Kernel {
    /// Whether nothing but its own instructions can happen to the running thread.
    #[inline]
    pub fn is_quiet(&self) -> bool {
        self.others.threads.is_empty()
            && self.thread.wait.is_none()
            && self.pending_signals() & !self.thread.blocked == 0
            && self.process.timers.iter().all(|timer| timer.due.is_none())
    }

    /// Whether `thread` could make another attempt at its call, if it waits in one.
    fn may_run(&self, thread: &Thread) -> bool {
        let Some(process) = self.process_with_id(thread.process).filter(|_| !thread.has_ended) else { return false };
        let is_killed = (thread.pending.set | process.signals.pending.set) & set_of(Signal(libc::SIGKILL as u8)) != 0;
        !process.awaits_child && (!process.is_suspended || is_killed)
    }

    fn is_ready(&self, thread: &Thread) -> bool {
        let is_worth_trying = thread.wait.is_none_or(|wait| {
            let shared = self.process_with_id(thread.process).map_or(0, |process| process.signals.pending.set);
            wait.until == Until::Now
                || matches!(wait.until, Until::Change(seen) if seen != self.changes)
                || wait.deadline.is_some_and(|deadline| deadline <= self.elapsed)
                || (thread.pending.set | shared) & !thread.mask() != 0
        });
        is_worth_trying && self.may_run(thread)
    }

    /// The next thread in the ring that is `wanted`. The running one comes last, one past the others.
    fn next_in_ring(&self, wanted: fn(&Self, &Thread) -> bool) -> Option<usize> {
        self.others.threads.iter().map(|(thread, _)| thread).chain([&self.thread]).position(|it| wanted(self, it))
    }

    /// Lets time pass until a deadline or a timer is due, and chooses a thread.
    fn idle(&mut self) -> Result<usize, Interrupt> {
        if self.network.is_out_of_peers() && self.network.peers_met > 0 {
            self.network_mut().idle_rounds += 1;
            if self.network.idle_rounds > MOST_IDLE_ROUNDS {
                return Err(self.deadlock());
            }
        }
        let deadlines = self.threads().filter(|it| self.may_run(it)).filter_map(|thread| thread.wait?.deadline);
        self.elapsed = deadlines.chain(self.next_timer()).min().ok_or_else(|| self.deadlock())?.max(self.elapsed);
        self.fire_timers();
        // A timer may wake nobody. An attempt in vain then keeps the path's instructions counting.
        self.next_in_ring(Self::is_ready).or_else(|| self.next_in_ring(Self::may_run)).ok_or_else(|| self.deadlock())
    }

    fn deadlock(&self) -> Interrupt {
        let what = |thread: &Thread| match thread.wait {
            Some(wait) if self.may_run(thread) => wait.what,
            _ if self.process_with_id(thread.process).is_some_and(|it| it.is_suspended) => "for SIGCONT",
            _ => "for the child of vfork",
        };
        let each = self.threads().take(8).map(|thread| format!("thread {} waits for ever {}", thread.id, what(thread)));
        let reason = if self.network.is_out_of_peers() { StopReason::OutOfPeers } else { StopReason::Hang };
        Interrupt::stop(reason, each.collect::<Vec<_>>().join("; "))
    }
}

impl Machine {
    /// The path's count of instructions from which [`Self::attend`] must be called before any more are run.
    #[inline]
    pub(crate) fn attention_due(&self) -> u64 {
        if self.turn.is_disturbed { 0 } else { self.turn.end }
    }

    /// Whether the running process has a handler for a signal that an instruction can raise.
    #[inline]
    pub(crate) fn catches_faults(&self) -> bool {
        self.kernel.process.signals.catches_faults()
    }

    /// Keeps the running thread from being interrupted until its next system call.
    pub(crate) fn run_undisturbed(&mut self) {
        self.turn = Turn::default();
    }

    /// What follows a system call on a machine that is not quiet.
    pub(super) fn after_call(&mut self) -> Result<(), Interrupt> {
        self.turn.shorten(CALL_COST);
        self.turn.disturb();
        let kernel = self.kernel_mut();
        kernel.changes += u64::from(kernel.thread.wait.is_none_or(|wait| wait.until == Until::Now));
        kernel.fire_timers();
        self.take_unhandled_signals()
    }

    /// Chooses the thread that goes on, and delivers its signals. The path has run `instructions` so far.
    #[cold]
    pub(crate) fn attend(&mut self, instructions: u64, decider: &mut Decider) -> Result<(), Interrupt> {
        loop {
            let is_over = instructions >= self.turn.end;
            if is_over {
                let kernel = self.kernel_mut();
                (kernel.elapsed, kernel.busy) = (kernel.elapsed.saturating_add(TURN), kernel.busy + TURN);
                kernel.fire_timers();
            }
            if is_over || !self.kernel.is_ready(&self.kernel.thread) {
                let next = self.kernel.next_in_ring(Kernel::is_ready).map_or_else(|| self.kernel_mut().idle(), Ok)?;
                self.switch_to(next);
                self.turn.end = ENDLESS;
            }
            self.turn = Turn { end: self.turn.end.min(instructions.saturating_add(TURN)), is_disturbed: true };
            self.take_unhandled_signals()?;
            // A call that waits sees for itself that a signal has come.
            let kernel = &self.kernel;
            if kernel.may_run(&kernel.thread) && (kernel.thread.wait.is_some() || !self.enter_next_handler(decider)?) {
                break;
            }
        }
        self.turn = if self.kernel.is_quiet() { Turn::default() } else { Turn { is_disturbed: false, ..self.turn } };
        Ok(())
    }

    /// Runs the thread at `position` in the ring.
    fn switch_to(&mut self, position: usize) {
        if position == self.kernel.others.threads.len() {
            return;
        }
        self.publish_shared_memory();
        let kernel = Rc::make_mut(&mut self.kernel);
        let others = Rc::make_mut(&mut kernel.others);
        let (thread, registers) = others.threads.remove(position).expect("the position was found in the ring");
        let left = (replace(&mut kernel.thread, thread), replace(&mut self.registers, Rc::unwrap_or_clone(registers)));
        if !left.0.has_ended {
            others.threads.push_back((left.0, Rc::new(left.1)));
        }
        if let Some((process, memory)) = others.processes.remove(&kernel.thread.process) {
            let left = (replace(&mut kernel.process, process), replace(&mut self.memory, memory));
            if !left.0.has_ended {
                others.processes.insert(left.0.id, left);
            }
            self.note_shared_memory();
        }
    }
}
