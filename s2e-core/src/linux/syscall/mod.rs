//! System calls.
//!
//! A question about a symbolic argument may fork, and then the call runs again from its start. So each handler reads
//! all its arguments first, and changes the machine only after that.

mod arguments;
mod blocking;
mod buffers;
mod children;
mod control;
mod events;
mod execute;
mod folders;
mod futex;
mod i386;
mod lengths;
mod memory;
mod messages;
mod names;
mod open;
mod output;
mod process;
mod segments;
mod signals;
mod socket_options;
mod sockets;
mod status;
mod time;
mod timers;
mod transfer;
mod waiting;

use arguments::{at, here};
use buffers::Buffers;
use libc::{AT_REMOVEDIR, AT_SYMLINK_NOFOLLOW};
pub(crate) use names::name_of;
pub(super) use time::UPTIME;
use transfer::Offset;

use super::Machine;
use super::failure::*;
use super::kernel::Kernel;
use crate::ending::StopReason;
use crate::expr::mask;
use crate::memory::Bytes;
use crate::path::{Decider, Interrupt};
use crate::registers::Slot;
use crate::value::Value;
use crate::x86::{Bitness, reg};

/// The size of `syscall`, and of `int 0x80`.
const INSTRUCTION_SIZE: u64 = 2;

/// A system call in progress.
struct Call<'a, 'b> {
    machine: &'a mut Machine,
    decider: &'a mut Decider<'b>,
    sizes: Sizes,
    /// The arguments as x86-64 would have them, for a call that has not got them in its registers.
    translated: Option<Box<[Value; 6]>>,
}

/// The bytes of the numbers in a call's structures.
#[derive(Clone, Copy)]
struct Sizes {
    /// A `long` or a pointer.
    long: usize,
    /// Each half of a `timespec` or a `timeval`.
    time: usize,
    /// A position in a file, a count of blocks, or a limit.
    large: usize,
}

/// The registers that hold the arguments of a system call.
pub(crate) const fn argument_registers(bitness: Bitness) -> [Slot; 6] {
    match bitness {
        Bitness::Bits32 => [reg::RBX, reg::RCX, reg::RDX, reg::RSI, reg::RDI, reg::RBP],
        Bitness::Bits64 => [reg::RDI, reg::RSI, reg::RDX, reg::R10, reg::R8, reg::R9],
    }
}

/// A structure of fields of `size` bytes.
pub(super) fn sized(values: &[u64], size: usize) -> Bytes {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(size)).collect::<Vec<u8>>().into()
}

/// A structure of 64-bit fields.
pub(super) fn words(words: &[u64]) -> Bytes {
    sized(words, 8)
}

/// A structure from the value and the size in bytes of each field.
fn fields(fields: &[(u64, usize)]) -> Bytes {
    let mut bytes = Bytes::default();
    fields.iter().for_each(|&(value, size)| bytes.push(value, size));
    bytes
}

impl Machine {
    /// Carries out the system call that the registers describe, and puts its result in `rax`.
    ///
    /// A call that has to wait moves the program counter back to its instruction instead.
    /// If it forks, it has changed nothing. A call, or a use of one, that is not emulated ends the path.
    pub(crate) fn syscall(&mut self, decider: &mut Decider) -> Result<(), Interrupt> {
        let number = decider.pin(&self.registers.get(reg::RAX).truncate(32))?;
        let Some(name) = name_of(self.bitness(), number) else {
            return Err(Interrupt::stop(StopReason::UnsupportedSyscall, format_args!("number {}", number as i32)));
        };
        self.publish_shared_memory();
        let result = match &self.kernel.lost_write {
            Some(cause) => Err(unsupported(format_args!("before it, in a shared mapping: {cause}"))),
            None => {
                let (bitness, size) = (self.bitness(), self.bitness().bytes());
                let sizes = Sizes { long: size, time: size, large: size };
                let mut call = Call { machine: self, decider, sizes, translated: None };
                if bitness == Bitness::Bits64 { call.run(name) } else { call.run_i386(name) }
            }
        };
        let mut wait = None;
        match result {
            Ok(result) => self.registers.set(reg::RAX, result),
            Err(Failure::Errno(number)) => {
                self.registers.set(reg::RAX, -i64::from(number) as u64 & mask(self.bitness().bits()))
            }
            Err(Failure::Again(until)) => {
                self.registers.pc = self.registers.pc.wrapping_sub(INSTRUCTION_SIZE);
                wait = until;
            }
            Err(Failure::Interrupt(interrupt)) => return Err(interrupt),
            Err(Failure::Unsupported(what)) => {
                let detail = if what.is_empty() { name.into() } else { format!("{name}: {what}") };
                return Err(Interrupt::stop(StopReason::UnsupportedSyscall, detail));
            }
        }
        if wait.is_some() || self.kernel.thread.wait.is_some() {
            self.kernel_mut().thread_mut().wait = wait.map(|wait| *wait);
        }
        self.publish_shared_memory();
        if self.kernel.is_quiet() { Ok(()) } else { self.after_call() }
    }
}

impl Call<'_, '_> {
    fn kernel(&self) -> &Kernel {
        &self.machine.kernel
    }

    fn kernel_mut(&mut self) -> &mut Kernel {
        self.machine.kernel_mut()
    }

    /// The calls that nearly every path makes, and those whose results can be symbolic.
    fn run(&mut self, name: &str) -> Reply<Value> {
        let result = match name {
            "exit_group" => self.exit_process(),
            "rt_sigreturn" => return self.machine.return_from_handler(true, self.decider),
            "read" => self.read(Buffers::One, Offset::Current),
            "write" => return self.write_in_turn(Buffers::One),
            "writev" => return self.write_in_turn(Buffers::Many),
            "lseek" => return self.seek(),
            _ => self.run_on_files(name),
        };
        result.map(Value::Concrete)
    }

    fn run_on_files(&mut self, name: &str) -> Reply {
        match name {
            "readv" => self.read(Buffers::Many, Offset::Current),
            "pread64" => self.read(Buffers::One, Offset::Given),
            "pwrite64" => self.write(Buffers::One, Offset::Given),
            "preadv" => self.read(Buffers::Many, Offset::Given),
            "pwritev" => self.write(Buffers::Many, Offset::Given),
            "sendfile" => self.send_file(),
            "copy_file_range" => self.copy_file_range(),
            "open" => self.int(1).and_then(|flags| self.open(here(0), flags, 2)),
            "openat" => self.int(2).and_then(|flags| self.open(at(0), flags, 3)),
            "creat" => self.open(here(0), libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, 1),
            "pipe" => self.pipe(0),
            "pipe2" => self.int(1).and_then(|flags| self.pipe(flags)),
            "truncate" => self.truncate_by_name(),
            "ftruncate" => self.truncate_by_descriptor(),
            "close" => self.close(),
            "close_range" => self.close_range(),
            "dup" => self.descriptor(0).and_then(|number| self.duplicate(number, 0, false)),
            "dup2" => self.duplicate_onto(None),
            "dup3" => self.int(2).and_then(|flags| self.duplicate_onto(Some(flags))),
            "fcntl" => self.fcntl(),
            "ioctl" => self.ioctl(),
            "flock" => self.flock(),
            "fadvise64" => self.advise_file(),
            "fsync" | "fdatasync" => self.sync_file(),
            "syncfs" => self.file(0).map(|_| 0),
            "sync" => Ok(0),
            "poll" => self.poll(),
            "ppoll" => self.ppoll(),
            "select" => self.select(1000, None),
            "pselect6" => self.pselect(),

            "stat" => self.target(here(0), 0).and_then(|entry| self.stat(&entry, 1)),
            "lstat" => self.target(here(0), AT_SYMLINK_NOFOLLOW).and_then(|entry| self.stat(&entry, 1)),
            "fstat" => self.opened(0).and_then(|entry| self.stat(&entry, 1)),
            "newfstatat" => self.stat_at(),
            "statx" => self.statx(),
            "statfs" => self.target(here(0), 0).and_then(|entry| self.statfs(&entry, 1)),
            "fstatfs" => self.opened(0).and_then(|entry| self.statfs(&entry, 1)),
            "access" => self.access(here(0), 0),
            "faccessat" => self.access(at(0), 0),
            "faccessat2" => self.int(3).and_then(|flags| self.access(at(0), flags)),
            "readlink" => self.read_link(here(0)),
            "readlinkat" => self.read_link(at(0)),
            "chmod" => self.target(here(0), 0).and_then(|entry| self.change_mode(&entry, 1)),
            "fchmod" => self.file(0).and_then(|(_, file)| self.change_mode(&file.entry, 1)),
            "fchmodat" => self.target(at(0), 0).and_then(|entry| self.change_mode(&entry, 2)),
            "chown" => self.target(here(0), 0).and_then(|entry| self.change_owner(&entry, 1)),
            "lchown" => self.target(here(0), AT_SYMLINK_NOFOLLOW).and_then(|entry| self.change_owner(&entry, 1)),
            "fchown" => self.file(0).and_then(|(_, file)| self.change_owner(&file.entry, 1)),
            "fchownat" => self.change_owner_at(),
            "utimensat" => self.change_times(),
            // No file has extended attributes.
            "getxattr" => self.target(here(0), 0).and(Err(ENODATA)),
            "lgetxattr" => self.target(here(0), AT_SYMLINK_NOFOLLOW).and(Err(ENODATA)),
            "fgetxattr" => self.file(0).and(Err(ENODATA)),
            "listxattr" => self.target(here(0), 0).map(|_| 0),
            "llistxattr" => self.target(here(0), AT_SYMLINK_NOFOLLOW).map(|_| 0),
            "flistxattr" => self.file(0).map(|_| 0),
            "setxattr" | "removexattr" => self.target(here(0), 0).and_then(|_| self.change_attribute()),
            "fsetxattr" | "fremovexattr" => self.file(0).and_then(|_| self.change_attribute()),

            "getdents64" => self.list_folder(),
            "getcwd" => self.current_folder(),
            "chdir" => self.target(here(0), 0).and_then(|entry| self.enter_folder(entry)),
            "fchdir" => self.opened(0).and_then(|entry| self.enter_folder(entry)),
            "mknod" => self.make_node(here(0)),
            "mknodat" => self.make_node(at(0)),
            "mkdir" => self.make_folder(here(0)),
            "mkdirat" => self.make_folder(at(0)),
            "symlink" => self.make_symbolic_link(here(1)),
            "symlinkat" => self.make_symbolic_link(at(1)),
            "link" => self.make_link(here(0), here(1), 0),
            "linkat" => self.int(4).and_then(|flags| self.make_link(at(0), at(2), flags)),
            "unlink" => self.remove(here(0), 0),
            "rmdir" => self.remove(here(0), AT_REMOVEDIR),
            "unlinkat" => self.int(2).and_then(|flags| self.remove(at(0), flags)),
            "rename" => self.rename(here(0), here(1), 0),
            "renameat" => self.rename(at(0), at(2), 0),
            "renameat2" => self.int(4).and_then(|flags| self.rename(at(0), at(2), flags)),
            _ => self.run_on_sockets(name),
        }
    }

    fn run_on_sockets(&mut self, name: &str) -> Reply {
        match name {
            "socket" => self.socket(),
            "socketpair" => self.socket_pair(),
            "bind" => self.bind(),
            "listen" => self.listen(),
            "connect" => self.connect(),
            "accept" => self.accept(0),
            "accept4" => self.int(3).and_then(|flags| self.accept(flags)),
            "shutdown" => self.shutdown(),
            "getsockname" => self.socket_name(false),
            "getpeername" => self.socket_name(true),
            "setsockopt" => self.set_socket_option(),
            "getsockopt" => self.get_socket_option(),
            "sendto" => self.send_to(),
            "sendmsg" => self.send_message(),
            "recvfrom" => self.receive_from(),
            "recvmsg" => self.receive_message(),

            "eventfd" => self.eventfd(0),
            "eventfd2" => self.int(1).and_then(|flags| self.eventfd(flags)),
            "epoll_create" => {
                self.int(0).and_then(|size| require(size > 0, EINVAL)).and_then(|()| self.epoll_create(0))
            }
            "epoll_create1" => self.int(0).and_then(|flags| self.epoll_create(flags)),
            "epoll_ctl" => self.epoll_control(),
            "epoll_wait" => self.epoll_wait(None),
            "epoll_pwait" => self.optional_set(4, 5).and_then(|mask| self.epoll_wait(mask)),
            _ => self.run_on_process(name),
        }
    }

    fn run_on_process(&mut self, name: &str) -> Reply {
        match name {
            "brk" => self.brk(),
            "mmap" => self.mmap(),
            "munmap" => self.munmap(),
            "mprotect" => self.mprotect(),
            "mremap" => self.mremap(),
            "msync" => self.msync(),
            "madvise" => self.madvise(),

            "rt_sigaction" => self.set_action(),
            "rt_sigprocmask" => self.set_mask(),
            "rt_sigpending" => self.pending_signals(),
            "sigaltstack" => self.set_alternate_stack(),
            "rt_sigsuspend" => self.optional_set(0, 1)?.ok_or(EFAULT).and_then(|mask| self.pause(Some(mask))),
            "rt_sigtimedwait" => self.wait_for_signal(),
            "pause" => self.pause(None),
            "kill" => self.kill(false),
            "tkill" => self.kill_thread(0, false),
            "tgkill" => self.kill_thread(1, false),
            "rt_sigqueueinfo" => self.kill(true),
            "rt_tgsigqueueinfo" => self.kill_thread(1, true),

            "clone" => self.clone_task(),
            "fork" => self.make_task(children::FORK, 0),
            "vfork" => self.make_task(children::VFORK, 0),
            "execve" => self.execve(),
            "exit" => self.exit_thread(),
            "wait4" => self.wait4(),
            "waitid" => self.waitid(),
            "set_tid_address" => self.set_id_address(),
            "set_robust_list" => self.set_robust_list(),

            "clock_gettime" => self.clock_gettime(),
            "clock_getres" => self.clock_getres(),
            "gettimeofday" => self.gettimeofday(),
            "time" => self.time(),
            "times" => self.times(),
            "getrusage" => self.getrusage(),
            "nanosleep" => self.nanosleep(),
            "clock_nanosleep" => self.clock_nanosleep(),
            "alarm" => self.alarm(),
            "getitimer" => self.getitimer(),
            "setitimer" => self.setitimer(),
            "timer_create" => self.timer_create(),
            "timer_gettime" => self.timer_gettime(),
            "timer_settime" => self.timer_settime(),
            "timer_delete" => self.timer_delete(),
            "futex" => self.futex(),

            "getpid" => Ok(self.kernel().process.id as u64),
            "gettid" => Ok(self.kernel().thread.id as u64),
            "getppid" => Ok(self.kernel().process.parent as u64),
            "getpgrp" => Ok(self.kernel().process.group as u64),
            "getpgid" => self.process_in(0).map(|process| process.group as u64),
            "getsid" => self.process_in(0).map(|process| process.session as u64),
            "setpgid" => self.set_group(),
            "setsid" => self.start_session(),
            "getuid" | "geteuid" => Ok(self.kernel().process.identity.user.into()),
            "getgid" | "getegid" => Ok(self.kernel().process.identity.group.into()),
            "getresuid" => self.get_three_ids(self.kernel().process.identity.user),
            "getresgid" => self.get_three_ids(self.kernel().process.identity.group),
            "setuid" => self.keep_ids(1, self.kernel().process.identity.user),
            "setgid" => self.keep_ids(1, self.kernel().process.identity.group),
            "setreuid" => self.keep_ids(2, self.kernel().process.identity.user),
            "setregid" => self.keep_ids(2, self.kernel().process.identity.group),
            "setresuid" => self.keep_ids(3, self.kernel().process.identity.user),
            "setresgid" => self.keep_ids(3, self.kernel().process.identity.group),
            "getgroups" => self.getgroups(),
            "umask" => self.umask(),
            "uname" => self.uname(),
            "sysinfo" => self.sysinfo(),
            "getrandom" => self.getrandom(),
            "getrlimit" => self.resource_limit(0, None, Some(1)),
            "setrlimit" => self.resource_limit(0, Some(1), None),
            "prlimit64" => self.own_process(0).and_then(|()| self.resource_limit(1, Some(2), Some(3))),
            "arch_prctl" => self.arch_prctl(),
            "prctl" => self.prctl(),
            "ptrace" => self.ptrace(),
            "getcpu" => self.getcpu(),
            "sched_getaffinity" => self.sched_getaffinity(),
            "sched_yield" => {
                self.machine.turn.give_up();
                Ok(0)
            }
            "getpriority" => self.own_process(1).map(|()| (20 - self.kernel().process.niceness) as u64),
            "setpriority" => self.set_priority(),
            // Many kernels and containers lack these, and every libc then does without.
            "rseq" | "clone3" => Err(ENOSYS),
            _ => Err(unsupported("")),
        }
    }
}
