//! How threads and processes end, are suspended and resume, and what their parents learn of it.

use super::Machine;
use super::identity::{PARENT_PID, PID};
use super::kernel::Kernel;
use super::signals::{CHILD, Effect, IGNORE, Info, SYNCHRONOUS, set_of};
use super::tasks::Notice;
use crate::ending::{Ending, Outcome, Signal, StopReason};
use crate::path::Interrupt;
use crate::value::Value;

/// The crash of a process other than the first.
pub(crate) struct ChildCrash {
    /// The signal that killed it.
    pub signal: Signal,
    /// Which process it was, and where and why it died.
    pub description: String,
    /// The machine at that moment, with that process running.
    pub machine: Machine,
}

impl Notice {
    /// The `CLD_…` number that says what happened.
    pub fn cause(&self) -> i32 {
        self.info.code.as_concrete().unwrap_or(0) as i32
    }

    pub fn is_death(&self) -> bool {
        matches!(self.cause(), libc::CLD_EXITED | libc::CLD_KILLED)
    }
}

impl Kernel {
    /// Tells the parent of `child` what has happened to it.
    fn notify_parent(&mut self, child: i32, cause: i32, status: Value) {
        let Some(process) = self.process_with_id(child) else { return };
        let info = Info::new(CHILD, cause, [process.as_sender().into(), status]);
        let notice = Notice { child, parent: process.parent, group: process.group, info: info.clone() };
        let Some(action) = self.process_with_id(notice.parent).map(|parent| parent.signals.action(CHILD)) else {
            return;
        };
        let (parent, is_death) = (notice.parent, notice.is_death());
        let notices = &mut self.others_mut().notices;
        notices.retain(|earlier| earlier.child != child);
        if !(is_death && (action.handler == IGNORE || action.has(libc::SA_NOCLDWAIT))) {
            notices.push(notice);
        }
        if action.handler != IGNORE && (is_death || !action.has(libc::SA_NOCLDSTOP)) {
            self.send(parent, None, info);
        }
        self.changes += 1;
    }

    pub fn resume(&mut self, process: i32) {
        if self.process_with_id(process).is_some_and(|process| process.is_suspended) {
            self.edit_process(process, |process| process.is_suspended = false);
            self.notify_parent(process, libc::CLD_CONTINUED, (libc::SIGCONT as u64).into());
        }
    }
}

impl Machine {
    /// Acts on the signals that are due and have no handler.
    pub(super) fn take_unhandled_signals(&mut self) -> Result<(), Interrupt> {
        while !self.kernel.thread.has_ended && self.kernel.pending_signals() != 0 {
            let due = self.kernel.due_signals(self.kernel.thread.mask(), false);
            let Some(signal) = self.kernel.next_signal(due).map(|info| info.signal) else { break };
            self.check_not_traced(signal)?;
            let kernel = self.kernel_mut();
            kernel.take_signal(signal);
            match kernel.process.signals.effect(signal) {
                Effect::Death => self.die(signal, "sent to the program")?,
                Effect::Suspension => {
                    kernel.process_mut().is_suspended = true;
                    kernel.notify_parent(kernel.process.id, libc::CLD_STOPPED, u64::from(signal.0).into());
                    break;
                }
                Effect::Nothing | Effect::Handler => {}
            }
        }
        Ok(())
    }

    pub(super) fn check_not_traced(&self, signal: Signal) -> Result<(), Interrupt> {
        if self.kernel.process.signals.traced && i32::from(signal.0) != libc::SIGKILL {
            return Err(Interrupt::stop(StopReason::UnsupportedSyscall, format_args!("ptrace: {signal} for a tracer")));
        }
        Ok(())
    }

    /// Lets `signal` kill the running process.
    pub(super) fn die(&mut self, signal: Signal, detail: &str) -> Result<(), Interrupt> {
        let id = self.kernel.process.id;
        if id == PID {
            return Err(Ending::new(Outcome::Signal(signal), detail).into());
        }
        if self.kernel.others.crash.is_none() && set_of(signal) & (SYNCHRONOUS | set_of(Signal::ABRT)) != 0 {
            let description =
                format!("process {id} died of {signal} in {}: {detail}", self.describe(self.registers.pc));
            let crash = ChildCrash { signal, description, machine: self.clone() };
            self.kernel_mut().others_mut().crash = Some(crash.into());
        }
        self.end_process(libc::CLD_KILLED, u64::from(signal.0).into());
        Ok(())
    }

    /// Ends the running process, which is not the first.
    pub(super) fn end_process(&mut self, cause: i32, status: Value) {
        self.leave_address_space();
        let kernel = self.kernel_mut();
        let id = kernel.process.id;
        kernel.process.descriptors.clone().keys().for_each(|&number| kernel.close(number));
        for orphan in kernel.processes().filter(|it| it.parent == id).map(|it| it.id).collect::<Vec<_>>() {
            kernel.edit_process(orphan, |orphan| orphan.parent = PARENT_PID);
        }
        kernel.others_mut().notices.retain(|notice| notice.parent != id);
        kernel.notify_parent(id, cause, status);
        kernel.changes += 1;
        (kernel.process_mut().has_ended, kernel.thread_mut().has_ended) = (true, true);
        self.turn.disturb();
    }

    /// What both the end of a process and `exec` begin with. A parent that has lent its memory gets it back.
    pub(super) fn leave_address_space(&mut self) {
        self.publish_shared_memory();
        let kernel = std::rc::Rc::make_mut(&mut self.kernel);
        kernel.end_siblings();
        if std::mem::take(&mut kernel.process_mut().borrows_memory) {
            let (parent, space) = (kernel.process.parent, kernel.process.space.clone());
            kernel.edit_process(parent, |parent| (parent.space, parent.awaits_child) = (space, false));
            if let Some((_, memory)) = kernel.others_mut().processes.get_mut(&parent) {
                *memory = self.memory.clone();
            }
        }
    }
}
