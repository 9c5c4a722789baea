//! Sending signals, and choosing what they do.

use super::{Call, words};
use crate::ending::Signal;
use crate::linux::failure::*;
use crate::linux::identity::{PARENT_PID, PID};
use crate::linux::signals::{Signals, UNSTOPPABLE, set_of};

const LAST_SIGNAL: u64 = 64;
const SET_SIZE: u64 = 8;
/// Linux clears all other flags of an action.
const ACTION_FLAGS: u64 = 0xdc00_0807;
const SMALLEST_STACK: u64 = 2048;
const NO_STACK: [u64; 3] = [0, libc::SS_DISABLE as u64, 0];
const SS_AUTODISARM: u64 = 1 << 31;

impl Call<'_, '_> {
    fn signals(&self) -> &Signals {
        &self.kernel().process.signals
    }

    fn signals_mut(&mut self) -> &mut Signals {
        &mut self.kernel_mut().process_mut().signals
    }

    /// A signal's number, or nothing for zero.
    fn signal(&mut self, index: usize) -> Reply<Option<Signal>> {
        let number = self.at_most(&self.argument(index).truncate(32), LAST_SIGNAL + 1)?;
        require(number <= LAST_SIGNAL, EINVAL)?;
        Ok((number > 0).then_some(Signal(number as u8)))
    }

    /// The structure that an argument points to, unless it is null.
    pub(super) fn optional_words<const N: usize>(&mut self, index: usize) -> Reply<Option<[u64; N]>> {
        self.optional(index)?.map(|address| self.load_words(address)).transpose()
    }

    pub(super) fn set_action(&mut self) -> Reply {
        require(self.bits(3, 64)? == SET_SIZE, EINVAL)?;
        let new = self.optional_words(1)?;
        let (signal, old_address) = (self.signal(0)?.ok_or(EINVAL)?, self.optional(2)?);
        let old = self.signals().action(signal);
        if let Some([handler, flags, restorer, mask]) = new {
            require(set_of(signal) & UNSTOPPABLE == 0, EINVAL)?;
            self.signals_mut().set_action(signal, [handler, flags & ACTION_FLAGS, restorer, mask & !UNSTOPPABLE]);
        }
        self.store(old_address, &words(&old))
    }

    pub(super) fn set_mask(&mut self) -> Reply {
        require(self.bits(3, 64)? == SET_SIZE, EINVAL)?;
        let (new, old_address, old) = (self.optional_words(1)?, self.optional(2)?, self.signals().blocked);
        if let Some([set]) = new {
            let blocked = match self.at_most(&self.argument(0).truncate(32), 3)? as i32 {
                libc::SIG_BLOCK => old | set,
                libc::SIG_UNBLOCK => old & !set,
                libc::SIG_SETMASK => set,
                _ => return Err(EINVAL),
            };
            self.signals_mut().blocked = blocked & !UNSTOPPABLE;
        }
        self.store(old_address, &words(&[old]))
    }

    pub(super) fn pending_signals(&mut self) -> Reply {
        let size = self.at_most(&self.argument(1), SET_SIZE + 1)?;
        require(size <= SET_SIZE, EINVAL)?;
        self.give(0, &words(&[self.signals().pending]).slice(0..size as usize))
    }

    pub(super) fn set_alternate_stack(&mut self) -> Reply {
        let (new, old_address, old) = (self.optional(0)?, self.optional(1)?, self.signals().alternate_stack);
        if let Some(address) = new {
            // The four bytes after the flags are padding, and may hold anything.
            let (start, flags, size) =
                (self.load(address, 8)?, self.load(address + 8, 4)?, self.load(address + 16, 8)?);
            self.signals_mut().alternate_stack = match (flags & !SS_AUTODISARM) as i32 {
                libc::SS_DISABLE => None,
                0 | libc::SS_ONSTACK if size < SMALLEST_STACK => return Err(ENOMEM),
                0 | libc::SS_ONSTACK => Some([start, flags & SS_AUTODISARM, size]),
                _ => return Err(EINVAL),
            };
        }
        self.store(old_address, &words(&old.unwrap_or(NO_STACK)))
    }

    /// The first `ids` arguments name the receiver, and the signal follows them.
    pub(super) fn kill(&mut self, ids: usize) -> Reply {
        let signal = self.signal(ids)?;
        for index in 0..ids {
            let id = self.argument(index).to_term(32);
            let is_probe_of_parent = signal.is_none() && self.branch(&id.equals(PARENT_PID as u64))?;
            require(is_probe_of_parent || self.branch(&id.equals(PID as u64))?, unsupported("another process"))?;
        }
        signal.into_iter().for_each(|signal| self.signals_mut().send(signal));
        Ok(0)
    }
}
