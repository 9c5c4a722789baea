//! Sending signals, waiting for them, and choosing what they do.

use super::{Call, fields, words};
use crate::ending::Signal;
use crate::linux::failure::*;
use crate::linux::identity::PARENT_PID;
use crate::linux::signals::{Action, Info, UNSTOPPABLE, set_of};
use crate::linux::tasks::Wait;
use crate::x86::reg::RSP;

const LAST_SIGNAL: u64 = 64;
const SET_SIZE: u64 = 8;
/// Linux clears all other flags of an action.
const ACTION_FLAGS: u64 = 0xdc00_0807;
const MOST_QUEUED: usize = 4096;

impl Call<'_, '_> {
    /// A signal's number, or nothing for zero.
    fn signal(&mut self, index: usize) -> Reply<Option<Signal>> {
        let number = self.at_most(&self.argument(index).truncate(32), LAST_SIGNAL + 1)?;
        require(number <= LAST_SIGNAL, EINVAL)?;
        Ok((number > 0).then_some(Signal(number as u8)))
    }

    /// The set of `size` bytes at `address`, without the signals that no set can hold back.
    pub(super) fn signal_set(&mut self, address: u64, size: u64) -> Reply {
        require(size == SET_SIZE, EINVAL)?;
        Ok(self.load(address, 8)? & !UNSTOPPABLE)
    }

    /// The set that argument `index` points to, unless that is null. Argument `size` has its size.
    pub(super) fn optional_set(&mut self, index: usize, size: usize) -> Reply<Option<u64>> {
        let Some(address) = self.optional(index)? else { return Ok(None) };
        self.bits(size, 64).and_then(|size| self.signal_set(address, size)).map(Some)
    }

    pub(super) fn set_action(&mut self) -> Reply {
        require(self.bits(3, 64)? == SET_SIZE, EINVAL)?;
        let long = self.sizes.long;
        let new = match self.optional(1)? {
            Some(address) => Some((self.load_sized(address, long)?, self.load(address + 3 * long as u64, 8)?)),
            None => None,
        };
        let (signal, old_address) = (self.signal(0)?.ok_or(EINVAL)?, self.optional(2)?);
        let old = self.kernel().process.signals.action(signal);
        if let Some(([handler, flags, restorer], mask)) = new {
            require(set_of(signal) & UNSTOPPABLE == 0, EINVAL)?;
            let action = Action { handler, flags: flags & ACTION_FLAGS, restorer, mask: mask & !UNSTOPPABLE };
            self.kernel_mut().set_action(signal, action);
        }
        self.store(old_address, &fields(&[(old.handler, long), (old.flags, long), (old.restorer, long), (old.mask, 8)]))
    }

    pub(super) fn set_mask(&mut self) -> Reply {
        require(self.bits(3, 64)? == SET_SIZE, EINVAL)?;
        let (new, old_address, old) = (self.optional_set(1, 3)?, self.optional(2)?, self.kernel().thread.blocked);
        if let Some(set) = new {
            let blocked = match self.at_most(&self.argument(0).truncate(32), 3)? as i32 {
                libc::SIG_BLOCK => old | set,
                libc::SIG_UNBLOCK => old & !set,
                libc::SIG_SETMASK => set,
                _ => return Err(EINVAL),
            };
            self.kernel_mut().thread_mut().blocked = blocked;
        }
        self.store(old_address, &words(&[old]))
    }

    pub(super) fn pending_signals(&mut self) -> Reply {
        let size = self.at_most(&self.argument(1), SET_SIZE + 1)?;
        require(size <= SET_SIZE, EINVAL)?;
        self.give(0, &words(&[self.kernel().pending_signals() & self.kernel().thread.blocked]).slice(0..size as usize))
    }

    pub(super) fn set_alternate_stack(&mut self) -> Reply {
        let (new, old_address) = (self.optional(0)?, self.optional(1)?);
        let pointer = self.pin(&self.machine.registers.get(RSP))?;
        let old = self.kernel().thread.describe_alternate_stack(pointer);
        if let Some(address) = new {
            // Padding after the flags may hold anything.
            let (long, step) = (self.sizes.long, self.sizes.long as u64);
            let stack =
                [self.load(address, long)?, self.load(address + step, 4)?, self.load(address + 2 * step, long)?];
            self.kernel_mut().thread_mut().set_alternate_stack(stack, pointer)?;
        }
        self.store(old_address, &self.longs(&old))
    }

    /// `pause` has no mask of its own.
    pub(super) fn pause(&mut self, mask: Option<u64>) -> Reply {
        self.block(Wait { what: "for a signal", mask, ..Wait::default() })
    }

    pub(super) fn wait_for_signal(&mut self) -> Reply {
        let (set, address) = (self.optional_set(0, 3)?.ok_or(EFAULT)?, self.optional(1)?);
        let timeout = self.optional(2)?.map(|address| self.duration(address, 1)).transpose()?;
        if let Some(info) = self.kernel().next_signal(set).cloned() {
            self.kernel_mut().take_signal(info.signal);
            return self.store(address, &info.to_bytes(self.machine.bitness())).map(|_| info.signal.0.into());
        }
        let deadline = self.deadline(timeout);
        require(!self.has_passed(deadline), EAGAIN)?;
        self.block(Wait { deadline, ..self.for_change("for a signal") })
    }

    /// The signal in argument `index`. If it `is_queued`, the next argument points to what it carries.
    fn signal_to_send(&mut self, index: usize, code: i32, is_queued: bool) -> Reply<Option<Info>> {
        let Some(signal) = self.signal(index)? else { return Ok(None) };
        let kernel = self.kernel();
        let queues = kernel.threads().map(|it| &it.pending).chain(kernel.processes().map(|it| &it.signals.pending));
        require(queues.map(|it| it.count()).sum::<usize>() < MOST_QUEUED, unsupported("over 4096 waiting signals"))?;
        if !is_queued {
            return Ok(Some(kernel.own_signal(signal, code)));
        }
        let address = self.pointer(index + 1)?;
        let (given, long) = (self.machine.memory.read(address, 32)?, self.sizes.long);
        Ok(Some(Info {
            signal,
            code: given.word(8, 4),
            fields: [given.word(8 + long, 8), given.word(16 + long, long)],
        }))
    }

    pub(super) fn kill(&mut self, is_queued: bool) -> Reply {
        let (id, info) = (self.task_id(0)?, self.signal_to_send(1, libc::SI_USER, is_queued)?);
        if id == PARENT_PID {
            return require(info.is_none(), unsupported("another process")).map(|()| 0);
        }
        let (kernel, caller) = (self.kernel(), &self.kernel().process);
        let is_meant = |process: i32, group: i32| match id {
            0 => group == caller.group,
            -1 => process != caller.id,
            1.. => process == id,
            _ => group == -id,
        };
        let receivers: Vec<i32> = kernel.processes().filter(|it| is_meant(it.id, it.group)).map(|it| it.id).collect();
        require(!receivers.is_empty() || kernel.others.notices.iter().any(|it| is_meant(it.child, it.group)), ESRCH)?;
        for (receiver, info) in receivers.into_iter().filter_map(|receiver| Some((receiver, info.clone()?))) {
            self.kernel_mut().send(receiver, None, info);
        }
        Ok(0)
    }

    /// The thread is argument `index`, after its process if that is given.
    pub(super) fn kill_thread(&mut self, index: usize, is_queued: bool) -> Reply {
        let (first, id) = (self.task_id(0)?, self.task_id(index)?);
        require(first > 0 && id > 0, EINVAL)?;
        require(id != PARENT_PID, unsupported("another process"))?;
        let info = self.signal_to_send(index + 1, libc::SI_TKILL, is_queued)?;
        let thread = self.kernel().threads().find(|it| it.id == id && (index == 0 || it.process == first));
        let process = thread.ok_or(ESRCH)?.process;
        info.into_iter().for_each(|info| self.kernel_mut().send(process, Some(id), info));
        Ok(0)
    }
}
