//! What a process can ask about itself and its machine, and set for itself.

use std::rc::Rc;

use super::status::SAME_ID;
use super::time::UPTIME;
use super::{Call, fields, sized};
use crate::expr::mask;
use crate::linux::failure::*;
use crate::linux::identity::{HOST_NAME, RELEASE};
use crate::linux::kernel::{SECOND, UNLIMITED};
use crate::linux::space::{Layout, USER_END_64, page_down};
use crate::memory::{Backing, Bytes, PAGE_SIZE};
use crate::x86::reg::{FS_BASE, GS_BASE};

const ARCH_SET_GS: i32 = 0x1001;
const ARCH_SET_FS: i32 = 0x1002;
const ARCH_GET_FS: i32 = 0x1003;
const ARCH_GET_GS: i32 = 0x1004;
/// Linux keeps this much free below a stack.
const STACK_GAP: u64 = 1 << 20;
const MOST_DESCRIPTORS: u64 = 1 << 20;

impl Call<'_, '_> {
    /// Checks that an argument names the calling process or one of its threads.
    pub(super) fn own_process(&mut self, index: usize) -> Reply<()> {
        let (id, kernel) = (self.task_id(index)?, self.kernel());
        let is_own = kernel.threads().any(|thread| thread.id == id && thread.process == kernel.process.id);
        require(id == 0 || id == kernel.process.id || is_own, unsupported("another process"))
    }

    pub(super) fn get_three_ids(&mut self, id: u32) -> Reply {
        for address in [self.pointer(0)?, self.pointer(1)?, self.pointer(2)?] {
            self.store(address, &fields(&[(id.into(), 4)]))?;
        }
        Ok(0)
    }

    /// Sets `count` ids to the `current` one, which is how a program drops privileges that it may have.
    pub(super) fn keep_ids(&mut self, count: usize, current: u32) -> Reply {
        for index in 0..count {
            let id = self.argument(index).to_term(32);
            if self.branch(&id.equals(u64::from(SAME_ID)))? {
                require(count > 1, EINVAL)?;
            } else if !self.branch(&id.equals(u64::from(current)))? {
                return Err(if self.kernel().process.identity.is_root() { unsupported("another id") } else { EPERM });
            }
        }
        Ok(0)
    }

    pub(super) fn getgroups(&mut self) -> Reply {
        let groups: Vec<_> = self.kernel().process.identity.groups.iter().map(|&group| (group.into(), 4)).collect();
        let room = self.int(0)?;
        if room != 0 {
            require(room >= groups.len() as i32, EINVAL)?;
            self.give(1, &fields(&groups))?;
        }
        Ok(groups.len() as u64)
    }

    pub(super) fn set_priority(&mut self) -> Reply {
        require(self.int(0)? == libc::PRIO_PROCESS as i32, unsupported("a group or a user"))?;
        self.own_process(1)?;
        let (niceness, process) = (self.int(2)?.clamp(-20, 19), &self.kernel().process);
        require(niceness >= process.niceness || process.identity.is_root(), EACCES)?;
        self.kernel_mut().process_mut().niceness = niceness;
        Ok(0)
    }

    pub(super) fn umask(&mut self) -> Reply {
        let new = self.bits(0, 9)? as u32;
        Ok(std::mem::replace(&mut self.kernel_mut().process_mut().umask, new).into())
    }

    pub(super) fn uname(&mut self) -> Reply {
        let names = ["Linux", HOST_NAME, RELEASE, "#1 SMP", "x86_64", "(none)"];
        self.give(0, &names.map(|name| format!("{name:\0<65}")).concat().into_bytes().into())
    }

    pub(super) fn sysinfo(&mut self) -> Reply {
        let (uptime, memory) = (UPTIME.saturating_add(self.kernel().elapsed), self.kernel().process.identity.memory);
        let unit = if memory > mask(self.machine.bitness().bits()) { PAGE_SIZE } else { 1 };
        let (processes, memory) = (1, memory / unit);
        self.give(0, &self.longs(&[uptime / SECOND, 0, 0, 0, memory, memory, 0, 0, 0, 0, processes, 0, 0, unit]))
    }

    /// The parameters are positions of arguments. Only in a call that has both may `new` and `old` be null.
    pub(super) fn resource_limit(&mut self, resource: usize, new: Option<usize>, old: Option<usize>) -> Reply {
        let may_be_null = new.is_some() && old.is_some();
        let mut address = |index: Option<usize>| match index {
            Some(index) if may_be_null => self.optional(index),
            _ => index.map(|index| self.pointer(index)).transpose(),
        };
        let (new, old) = (address(new)?, address(old)?);
        let (size, endless) = (self.sizes.large, mask(8 * self.sizes.large as u32));
        let new = new.map(|address| self.load_sized(address, size)).transpose()?;
        let new = new.map(|limits: [u64; 2]| limits.map(|limit| if limit == endless { UNLIMITED } else { limit }));
        let resource = self.at_most(&self.argument(resource).truncate(32), 16)? as usize;
        let current = *self.kernel().process.limits.get(resource).ok_or(EINVAL)?;
        if let Some(new @ [soft, hard]) = new {
            require(soft <= hard, EINVAL)?;
            require(hard <= current[1] || self.kernel().process.identity.is_root(), EPERM)?;
            match resource as _ {
                libc::RLIMIT_NOFILE => require(hard <= MOST_DESCRIPTORS, EPERM)?,
                _ if soft == current[0] => {}
                libc::RLIMIT_STACK if soft > current[0] => self.grow_stack(current[0], soft),
                libc::RLIMIT_STACK | libc::RLIMIT_AS | libc::RLIMIT_DATA | libc::RLIMIT_FSIZE | libc::RLIMIT_CPU => {
                    return Err(unsupported("a limit on memory, file size or CPU time"));
                }
                _ => {}
            }
            Rc::make_mut(&mut self.kernel_mut().process_mut().limits)[resource] = new;
        }
        self.store(old, &sized(&current.map(|limit| limit.min(endless)), size))
    }

    /// The stack is mapped up to its limit at all times. It cannot grow into the other mappings.
    fn grow_stack(&mut self, old_limit: u64, new_limit: u64) {
        let Layout { user_end, mappings_end, .. } = *self.machine.layout();
        let bottom = |limit: u64| user_end - page_down(limit).min(user_end - mappings_end - STACK_GAP);
        let (added, memory) = (bottom(new_limit)..bottom(old_limit), &mut self.machine.memory);
        if self.machine.kernel.process.space.is_free(memory, &added)
            && let Some(rights) = memory.region_at(added.end).map(|stack| stack.permissions)
        {
            memory.map(added, rights, Backing::Zeros);
        }
    }

    pub(super) fn arch_prctl(&mut self) -> Reply {
        let code = self.int(0)?;
        let slot = if matches!(code, ARCH_SET_FS | ARCH_GET_FS) { FS_BASE } else { GS_BASE };
        match code {
            ARCH_SET_FS | ARCH_SET_GS => {
                let base = self.at_most(&self.argument(1), USER_END_64)?;
                require(base < USER_END_64, EPERM)?;
                self.machine.registers.set(slot, base);
                Ok(0)
            }
            ARCH_GET_FS | ARCH_GET_GS => {
                let mut base = Bytes::default();
                base.push(self.machine.registers.get(slot), 8);
                self.give(1, &base)
            }
            // Some builds of glibc probe for control-flow enforcement with numbers that Linux never adopted.
            0x3001..=0x3005 => Err(EINVAL),
            _ => Err(unsupported(format_args!("code {code:#x}"))),
        }
    }

    pub(super) fn prctl(&mut self) -> Reply {
        match self.int(0)? {
            libc::PR_GET_NAME => self.give(1, &self.kernel().thread.name[..].into()),
            libc::PR_SET_NAME => {
                let mut name = [0; 16];
                for (byte, value) in name.iter_mut().zip(self.string(1, 15)?.iter()) {
                    *byte = self.pin(&value)? as u8;
                }
                self.kernel_mut().thread_mut().name = name;
                Ok(0)
            }
            // There are no core dumps and no tracers that this could keep away.
            libc::PR_SET_DUMPABLE => require(!self.reaches(&self.argument(1), 2)?, EINVAL).map(|()| 0),
            // libcap counts the capabilities in this way when it is loaded.
            libc::PR_CAPBSET_READ => require(!self.reaches(&self.argument(1), 41)?, EINVAL).map(|()| 1),
            option => Err(unsupported(format_args!("option {option}"))),
        }
    }

    /// Programs ask to be traced in order to find out whether a debugger traces them already.
    pub(super) fn ptrace(&mut self) -> Reply {
        require(!self.reaches(&self.argument(0), 1)?, unsupported("a request other than PTRACE_TRACEME"))?;
        require(!std::mem::replace(&mut self.kernel_mut().process_mut().signals.traced, true), EPERM).map(|()| 0)
    }

    pub(super) fn getcpu(&mut self) -> Reply {
        for address in [self.optional(0)?, self.optional(1)?] {
            self.store(address, &fields(&[(0, 4)]))?;
        }
        Ok(0)
    }

    /// The machine has one processor.
    pub(super) fn sched_getaffinity(&mut self) -> Reply {
        let size = self.bits(1, 32)?;
        require(size > 0 && size.is_multiple_of(self.sizes.long as u64), EINVAL)?;
        self.own_process(0)?;
        self.give(2, &sized(&[1], size.min(8) as usize)).map(|_| size.min(8))
    }
}
