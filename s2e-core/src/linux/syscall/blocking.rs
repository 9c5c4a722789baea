//! Calls that do not finish at once.
//!
//! Such a call leaves a [`Wait`] with its thread, and is made again from its start when that has come to pass. So a
//! handler never sleeps: it looks whether it can finish, and if not, it blocks.

use super::Call;
use crate::linux::failure::*;
use crate::linux::tasks::{Until, Wait};

impl Call<'_, '_> {
    /// What the last attempt at this call left.
    pub(super) fn earlier_attempt(&self) -> Option<&Wait> {
        self.kernel().thread.wait.as_ref()
    }

    /// When a call gives up that may take `timeout` from its first attempt on.
    pub(super) fn deadline(&self, timeout: Option<u64>) -> Option<u64> {
        self.earlier_attempt().map_or_else(|| self.kernel().elapsed.checked_add(timeout?), |wait| wait.deadline)
    }

    pub(super) fn has_passed(&self, deadline: Option<u64>) -> bool {
        deadline.is_some_and(|deadline| deadline <= self.kernel().elapsed)
    }

    /// A wait for anything that another thread or a timer does.
    pub(super) fn for_change(&self, what: &'static str) -> Wait {
        Wait { what, until: Until::Change(self.kernel().changes), ..Wait::default() }
    }

    /// Blocks in a call that has no timeout, and that `SA_RESTART` restarts.
    pub(super) fn block_until_change(&mut self, what: &'static str) -> Reply {
        self.block(Wait { restarts: true, ..self.for_change(what) })
    }

    /// Blocks, unless a handler is due, which ends the call.
    pub(super) fn block(&mut self, wait: Wait) -> Reply {
        let kernel = self.kernel();
        let due = kernel.due_signals(wait.mask.unwrap_or(kernel.thread.blocked), true);
        let Some(info) = kernel.next_signal(due) else { return Err(Failure::Again(Some(Box::new(wait)))) };
        let restarts = wait.restarts && kernel.process.signals.action(info.signal).has(libc::SA_RESTART);
        if let Some(mask) = wait.mask {
            let thread = self.kernel_mut().thread_mut();
            thread.mask_to_restore = Some(std::mem::replace(&mut thread.blocked, mask));
        }
        match wait.moved {
            0 if restarts => Err(Failure::Again(None)),
            0 => Err(EINTR),
            moved => Ok(moved),
        }
    }

    /// The bytes that earlier attempts at this call have moved.
    pub(super) fn moved_before(&self) -> u64 {
        self.earlier_attempt().map_or(0, |wait| wait.moved)
    }

    /// Finishes a transfer of `total` bytes, or goes on with it after the limits of the run were looked at.
    pub(super) fn go_on(&self, moved: u64, total: u64) -> Reply {
        let wait = || Box::new(Wait { until: Until::Now, moved, ..Wait::default() });
        if moved < total { Err(Failure::Again(Some(wait()))) } else { Ok(moved) }
    }
}
