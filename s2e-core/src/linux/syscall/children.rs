//! Making threads and processes, ending them, waiting for them, and their groups.

use std::rc::Rc;

use libc::{
    CLONE_CHILD_CLEARTID, CLONE_CHILD_SETTID, CLONE_DETACHED, CLONE_FILES, CLONE_FS, CLONE_PARENT_SETTID, CLONE_SETTLS,
    CLONE_SIGHAND, CLONE_SYSVSEM, CLONE_THREAD, CLONE_VFORK, CLONE_VM, WCONTINUED, WEXITED, WNOHANG, WNOWAIT, WSTOPPED,
};

use super::time::USAGE_FIELDS;
use super::{Call, fields};
use crate::ending::Outcome;
use crate::linux::failure::*;
use crate::linux::identity::{PARENT_PID, PID};
use crate::linux::kernel::Process;
use crate::linux::tasks::{Notice, Thread};
use crate::memory::Bytes;
use crate::path::Interrupt;
use crate::x86::Bitness;
use crate::x86::reg::{FS_BASE, RAX, RSP};

const MOST_THREADS: usize = 1024;
const SIGNAL_BITS: i32 = 0xff;
/// What the threads of a process share here. Other mixtures are not emulated.
const THREAD: i32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
const OPTIONS: i32 =
    CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_SYSVSEM | CLONE_DETACHED;
pub(super) const FORK: i32 = libc::SIGCHLD;
pub(super) const VFORK: i32 = FORK | CLONE_VFORK | CLONE_VM;

/// Which children a wait is for.
#[derive(Clone, Copy)]
enum Children {
    All,
    One(i32),
    Group(i32),
}

impl Children {
    fn include(self, id: i32, group: i32) -> bool {
        match self {
            Self::All => true,
            Self::One(wanted) => id == wanted,
            Self::Group(wanted) => group == wanted,
        }
    }
}

impl Call<'_, '_> {
    pub(super) fn clone_task(&mut self) -> Reply {
        let (flags, stack) = (self.int(0)?, self.bits(1, 64)?);
        require(flags & CLONE_THREAD == 0 || flags & CLONE_SIGHAND != 0, EINVAL)?;
        require(flags & CLONE_SIGHAND == 0 || flags & CLONE_VM != 0, EINVAL)?;
        let kind = flags & !OPTIONS;
        let is_known = kind & !SIGNAL_BITS == THREAD || kind == FORK || kind == VFORK;
        require(is_known, unsupported(format_args!("flags {flags:#x}")))?;
        self.make_task(flags, stack)
    }

    /// The arguments of `clone` are read only where `flags` ask for them.
    pub(super) fn make_task(&mut self, flags: i32, stack: u64) -> Reply {
        let mut argument = |flag, index| (flags & flag != 0).then(|| self.bits(index, 64)).transpose();
        let (in_parent, in_child) = (argument(CLONE_PARENT_SETTID, 2)?, argument(CLONE_CHILD_SETTID, 3)?);
        let (id_address, storage) = (argument(CLONE_CHILD_CLEARTID, 3)?, argument(CLONE_SETTLS, 4)?);
        let (kernel, is_thread, shares) = (self.kernel(), flags & CLONE_THREAD != 0, flags & CLONE_VM != 0);
        let count = kernel.others.threads.len() + kernel.others.notices.len();
        require(
            count < MOST_THREADS && kernel.last_id < i32::MAX,
            unsupported("more than 1024 threads and processes"),
        )?;
        require(shares || !kernel.process.space.has_fork_advice, unsupported("memory that a child is not to get"))?;

        let (id, parent) = (kernel.last_id + 1, &kernel.thread);
        let thread = Thread {
            id,
            process: if is_thread { parent.process } else { id },
            name: parent.name,
            blocked: parent.blocked,
            alternate_stack: parent.alternate_stack.filter(|_| !is_thread),
            id_address: id_address.unwrap_or(0),
            ..Thread::default()
        };
        let mut registers = self.machine.registers.clone();
        registers.set(RAX, 0);
        if stack != 0 {
            registers.set(RSP, stack);
        }
        match (storage, registers.bitness) {
            (Some(base), Bitness::Bits64) => registers.set(FS_BASE, base),
            (Some(address), Bitness::Bits32) => self.segment_at(address)?.install(&mut registers)?,
            (None, _) => {}
        }
        // Linux ignores a fault in writing the id.
        let mut memory = (!is_thread).then(|| self.machine.memory.clone());
        in_child.map(|address| memory.as_mut().unwrap_or(&mut self.machine.memory).store(address, 4, id as u64));
        in_parent.map(|address| self.machine.memory.store(address, 4, id as u64));

        let kernel = self.kernel_mut();
        kernel.last_id = id;
        kernel.others_mut().threads.push_back((Rc::new(thread), Rc::new(registers)));
        if let Some(memory) = memory {
            let child = Process { borrows_memory: shares, ..kernel.process.child(id) };
            child.descriptors.values().for_each(|descriptor| kernel.open_files.share(descriptor.file));
            kernel.others_mut().processes.insert(id, (Rc::new(child), memory));
            kernel.process_mut().awaits_child = shares;
        }
        Ok(id as u64)
    }

    pub(super) fn exit_process(&mut self) -> Reply {
        if self.kernel().process.id == PID {
            return Err(Interrupt::from(Outcome::Exit(self.bits(0, 8)? as u8)).into());
        }
        self.check_no_robust_mutex()?;
        let code = self.argument(0).truncate(8);
        self.machine.end_process(libc::CLD_EXITED, code);
        Ok(0)
    }

    pub(super) fn exit_thread(&mut self) -> Reply {
        if !self.kernel().has_siblings() {
            return self.exit_process();
        }
        self.check_no_robust_mutex()?;
        let address = self.kernel().thread.id_address;
        if self.machine.memory.store(address, 4, 0).is_ok() {
            self.wake_one_at(address);
        }
        self.kernel_mut().thread_mut().has_ended = true;
        Ok(0)
    }

    /// The list of those that a thread holds is a ring through its head.
    fn check_no_robust_mutex(&self) -> Reply<()> {
        let head = self.kernel().thread.robust_list;
        let is_empty =
            self.machine.memory.load(head, self.sizes.long).ok().is_none_or(|first| first.as_concrete() == Some(head));
        require(is_empty, unsupported("a thread that holds a robust mutex"))
    }

    pub(super) fn set_id_address(&mut self) -> Reply {
        self.kernel_mut().thread_mut().id_address = self.bits(0, 64)?;
        Ok(self.kernel().thread.id as u64)
    }

    pub(super) fn set_robust_list(&mut self) -> Reply {
        require(self.bits(1, 64)? == 3 * self.sizes.long as u64, EINVAL)?;
        self.kernel_mut().thread_mut().robust_list = self.bits(0, 64)?;
        Ok(0)
    }

    /// The next change of a child, or nothing if there is none and the call is not to block.
    fn next_notice(&mut self, children: Children, options: i32) -> Reply<Option<Notice>> {
        let (kernel, id) = (self.kernel(), self.kernel().process.id);
        let is_wanted = |notice: &&Notice| match notice.cause() {
            libc::CLD_STOPPED => options & WSTOPPED != 0,
            libc::CLD_CONTINUED => options & WCONTINUED != 0,
            _ => options & WEXITED != 0,
        };
        let own = kernel.others.notices.iter().filter(|it| it.parent == id && children.include(it.child, it.group));
        if let Some(notice) = own.filter(is_wanted).min_by_key(|notice| notice.child).cloned() {
            if options & WNOWAIT == 0 {
                self.kernel_mut().others_mut().notices.retain(|other| other.child != notice.child);
            }
            return Ok(Some(notice));
        }
        require(kernel.processes().any(|it| it.parent == id && children.include(it.id, it.group)), ECHILD)?;
        if options & WNOHANG != 0 { Ok(None) } else { self.block_until_change("for a child").map(|_| None) }
    }

    pub(super) fn wait4(&mut self) -> Reply {
        let (status, options, usage) = (self.optional(1)?, self.int(2)?, self.optional(3)?);
        only_flags(options, WNOHANG | WSTOPPED | WCONTINUED | libc::__WALL)?;
        let children = match self.int(0)? {
            -1 => Children::All,
            0 => Children::Group(self.kernel().process.group),
            id @ 1.. => Children::One(id),
            group => Children::Group(group.wrapping_neg()),
        };
        let Some(notice) = self.next_notice(children, options | WEXITED)? else { return Ok(0) };
        let (mut word, value) = (Bytes::default(), notice.info.fields[1].clone());
        let [low, high] = match notice.cause() {
            libc::CLD_EXITED => [0.into(), value],
            libc::CLD_KILLED => [value, 0.into()],
            libc::CLD_STOPPED => [0x7f.into(), value],
            _ => [0xff.into(), 0xff.into()],
        };
        [low, high, 0.into(), 0.into()].into_iter().for_each(|byte| word.push(byte, 1));
        self.store(status, &word)?;
        self.store(usage, &self.longs(&[0; USAGE_FIELDS])).map(|_| notice.child as u64)
    }

    pub(super) fn waitid(&mut self) -> Reply {
        let (id, info, options, usage) = (self.int(1)?, self.optional(2)?, self.int(3)?, self.optional(4)?);
        only_flags(options, WNOHANG | WNOWAIT | WEXITED | WSTOPPED | WCONTINUED | libc::__WALL)?;
        require(options & (WEXITED | WSTOPPED | WCONTINUED) != 0, EINVAL)?;
        let children = match self.int(0)? as u32 {
            libc::P_ALL => Children::All,
            libc::P_PID if id > 0 => Children::One(id),
            libc::P_PGID if id >= 0 => Children::Group(if id == 0 { self.kernel().process.group } else { id }),
            _ => return Err(EINVAL),
        };
        // Linux writes the fields up to the status, and no more.
        let written = match self.next_notice(children, options)? {
            Some(notice) => self
                .store(usage, &self.longs(&[0; USAGE_FIELDS]))
                .map(|_| notice.info.to_bytes(self.machine.bitness()))?,
            None => fields(&[(0, 8); 4]),
        };
        self.store(info, &written.slice(0..20 + self.sizes.long))
    }

    /// The process that an argument names, where zero is the caller.
    pub(super) fn process_in(&mut self, index: usize) -> Reply<&Process> {
        let id = self.task_id(index)?;
        require(id != PARENT_PID, unsupported("the first process of the machine"))?;
        self.kernel().process_with_id(if id == 0 { self.kernel().process.id } else { id }).ok_or(ESRCH)
    }

    /// The number of a thread, a process or, negated, a group. All that were never given out are one case.
    pub(super) fn task_id(&mut self, index: usize) -> Reply<i32> {
        let (id, last) = (self.argument(index).to_term(32), self.kernel().last_id as u64);
        if self.branch(&(&id + last).ule(2 * last))? {
            return self.int(index);
        }
        Ok(if self.branch(&id.sgt(0))? { i32::MAX } else { -i32::MAX })
    }

    pub(super) fn set_group(&mut self) -> Reply {
        let (group, caller) = (self.task_id(1)?, self.kernel().process.clone());
        require(group >= 0, EINVAL)?;
        let process = self.process_in(0)?;
        let (id, group) = (process.id, if group == 0 { process.id } else { group });
        require(id == caller.id || process.parent == caller.id, ESRCH)?;
        require(process.session == caller.session && process.session != id, EPERM)?;
        require(id == caller.id || Rc::ptr_eq(&process.origin, &caller.origin), EACCES)?;
        let exists = self.kernel().processes().any(|it| it.group == group && it.session == caller.session);
        require(group == id || exists || (group, caller.session) == (PARENT_PID, PARENT_PID), EPERM)?;
        self.kernel_mut().edit_process(id, |process| process.group = group);
        Ok(0)
    }

    pub(super) fn start_session(&mut self) -> Reply {
        let id = self.kernel().process.id;
        require(self.kernel().processes().all(|process| process.group != id), EPERM)?;
        let process = self.kernel_mut().process_mut();
        (process.group, process.session) = (id, id);
        Ok(id as u64)
    }
}
