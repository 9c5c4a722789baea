//! The system calls of i386, as those of x86-64 with other names, arguments in other places, and narrower fields.
//!
//! A call that is not listed here is unsupported, even if x86-64 has one of its name: its structures may differ.

use super::arguments::here;
use super::{Call, argument_registers, fields, sized};
use crate::expr::Term;
use crate::linux::failure::*;
use crate::linux::fs::Status;
use crate::memory::{Bytes, PAGE_SIZE};
use crate::value::Value;
use crate::x86::Bitness;

/// What a user or group is called whose id does not fit in 16 bits.
const OVERFLOW_ID: u64 = 65534;
const STATFS64_SIZE: u64 = 84;
/// The commands of `fcntl64` for locks, and how far they are from those of `fcntl`.
const LARGE_LOCKS: std::ops::RangeInclusive<i32> = 12..=14;
const LARGE_LOCKS_DISTANCE: i32 = 7;

/// What `socketcall` does for each number from 1 on, and how many arguments that has.
#[rustfmt::skip]
const SOCKET_CALLS: [(&str, usize); 20] = [
    ("socket", 3), ("bind", 3), ("connect", 3), ("listen", 2), ("accept", 3), ("getsockname", 3), ("getpeername", 3),
    ("socketpair", 4), ("sendto", 4), ("recvfrom", 4), ("sendto", 6), ("recvfrom", 6), ("shutdown", 2),
    ("setsockopt", 5), ("getsockopt", 5), ("sendmsg", 3), ("recvmsg", 3), ("accept4", 4), ("recvmmsg", 5),
    ("sendmmsg", 4),
];

/// Whether a call is that of x86-64, given the [`Sizes`](super::Sizes) of its fields.
#[rustfmt::skip]
fn is_alike(name: &str) -> bool {
    matches!(
        name,
        "read" | "write" | "readv" | "writev" | "sendfile" | "copy_file_range" | "open" | "openat" | "creat" | "pipe"
            | "pipe2" | "close" | "close_range" | "dup" | "dup2" | "dup3" | "fcntl" | "ioctl" | "flock" | "fsync"
            | "fdatasync" | "syncfs" | "sync" | "poll" | "ppoll" | "pselect6"
            | "stat" | "lstat" | "fstat" | "statx" | "statfs" | "fstatfs" | "access" | "faccessat" | "faccessat2"
            | "readlink" | "readlinkat" | "chmod" | "fchmod" | "fchmodat" | "fchownat" | "utimensat"
            | "getxattr" | "lgetxattr" | "fgetxattr" | "listxattr" | "llistxattr" | "flistxattr" | "setxattr"
            | "removexattr" | "fsetxattr" | "fremovexattr"
            | "getdents64" | "getcwd" | "chdir" | "fchdir" | "mknod" | "mknodat" | "mkdir" | "mkdirat" | "symlink"
            | "symlinkat" | "link" | "linkat" | "unlink" | "rmdir" | "unlinkat" | "rename" | "renameat" | "renameat2"
            | "socket" | "socketpair" | "bind" | "listen" | "connect" | "accept" | "accept4" | "shutdown"
            | "getsockname" | "getpeername" | "setsockopt" | "getsockopt" | "sendto" | "sendmsg" | "recvfrom"
            | "recvmsg" | "eventfd" | "eventfd2" | "epoll_create" | "epoll_create1" | "epoll_ctl" | "epoll_wait"
            | "epoll_pwait"
            | "brk" | "munmap" | "mprotect" | "mremap" | "msync" | "madvise"
            | "rt_sigreturn" | "rt_sigaction" | "rt_sigprocmask" | "rt_sigpending" | "sigaltstack" | "rt_sigsuspend"
            | "rt_sigtimedwait" | "pause" | "kill" | "tkill" | "tgkill" | "rt_sigqueueinfo" | "rt_tgsigqueueinfo"
            | "fork" | "vfork" | "execve" | "exit" | "exit_group" | "wait4" | "waitid" | "set_tid_address"
            | "set_robust_list"
            | "clock_gettime" | "clock_getres" | "gettimeofday" | "time" | "times" | "getrusage" | "nanosleep"
            | "clock_nanosleep" | "alarm" | "getitimer" | "setitimer" | "timer_create" | "timer_gettime"
            | "timer_settime" | "timer_delete" | "futex"
            | "getpid" | "gettid" | "getppid" | "getpgrp" | "getpgid" | "getsid" | "setpgid" | "setsid" | "umask"
            | "uname" | "sysinfo" | "getrandom" | "setrlimit" | "prctl" | "ptrace" | "getcpu" | "sched_getaffinity"
            | "sched_yield" | "getpriority" | "setpriority" | "rseq" | "clone3"
    )
}

fn narrow_id(id: u64) -> u64 {
    if id > u16::MAX.into() { OVERFLOW_ID } else { id }
}

/// A `struct stat64`, or the older `struct stat`.
pub(super) fn stat(status: Status, is_large: bool) -> Reply<Bytes> {
    let Status { device, inode, links, mode, user, group, represents, size, block_size, blocks, times } = status;
    let [mode, user, group] = [mode, user, group].map(u64::from);
    let parts = if is_large {
        [
            fields(&[(device, 8), (0, 4), (inode, 4), (mode, 4), (links, 4), (user, 4), (group, 4)]),
            fields(&[(represents, 8), (0, 4), (size, 8), (block_size, 4), (blocks, 8)]),
        ]
    } else {
        require(inode <= u32::MAX.into() && links <= u16::MAX.into() && size <= i32::MAX as u64, EOVERFLOW)?;
        [
            fields(&[(device, 4), (inode, 4), (mode, 2), (links, 2), (narrow_id(user), 2), (narrow_id(group), 2)]),
            sized(&[represents, size, block_size, blocks], 4),
        ]
    };
    let [mut bytes, second] = parts;
    bytes.append(&second);
    bytes.append(&sized(times.as_flattened(), 4));
    bytes.push(if is_large { inode } else { 0 }, 8);
    Ok(bytes)
}

impl Call<'_, '_> {
    pub(super) fn run_i386(&mut self, name: &str) -> Reply<Value> {
        let registers = argument_registers(Bitness::Bits32);
        self.translated = Some(Box::new(registers.map(|slot| self.machine.registers.get(slot).truncate(32))));
        let result = match name {
            "sigreturn" => self.machine.return_from_handler(false, self.decider)?,
            "set_thread_area" => self.set_thread_area()?.into(),
            "get_thread_area" => self.get_thread_area()?.into(),
            "arch_prctl" => return Err(EINVAL),
            "_llseek" => self.seek_far()?.into(),
            "statfs64" | "fstatfs64" => {
                require(self.bits(1, 32)? == STATFS64_SIZE, EINVAL)?;
                let entry = if name == "statfs64" { self.target(here(0), 0)? } else { self.opened(0)? };
                self.sizes.large = 8;
                self.statfs(&entry, 2)?.into()
            }
            "getuid" | "geteuid" | "getgid" | "getegid" => {
                self.run(name)?.as_concrete().map_or(OVERFLOW_ID, narrow_id).into()
            }
            _ => self.translate(name).and_then(|name| self.run(name))?,
        };
        Ok(result.truncate(32))
    }

    /// Makes the arguments and the sizes those of the call of x86-64 whose name it gives.
    fn translate<'n>(&mut self, name: &'n str) -> Reply<&'n str> {
        if is_alike(name) {
            return Ok(name);
        }
        if let Some(plain) = name.strip_suffix("_time64").or(name.ends_with("time64").then(|| &name[..name.len() - 2]))
        {
            self.sizes.time = 8;
            return self.translate(plain);
        }
        self.sizes.large = 8;
        let (name, arguments) = match name {
            "stat64" | "lstat64" | "fstat64" | "sendfile64" => return Ok(&name[..name.len() - 2]),
            "fstatat64" => return Ok("newfstatat"),
            "prlimit64" => return Ok(name),
            "_newselect" => return Ok("select"),
            "ugetrlimit" => {
                self.sizes.large = 4;
                return Ok("getrlimit");
            }
            // These have the 32-bit ids of x86-64, and their older namesakes have 16 bits.
            _ if let Some(plain) = name.strip_suffix("32") => return Ok(plain),
            "setuid" | "setgid" | "setreuid" | "setregid" | "setresuid" | "setresgid" => {
                (name, vec![self.wide_id(0), self.wide_id(1), self.wide_id(2)])
            }
            "chown" | "lchown" | "fchown" => (name, vec![self.argument(0), self.wide_id(1), self.wide_id(2)]),
            "lseek" | "truncate" | "ftruncate" => (name, vec![self.argument(0), self.signed(1), self.argument(2)]),
            "truncate64" | "ftruncate64" => (&name[..name.len() - 2], vec![self.argument(0), self.pair(1, 2)]),
            "pread64" | "pwrite64" | "preadv" | "pwritev" => (name, self.first_and(3, [self.pair(3, 4)])),
            "fadvise64" => (name, self.first_and(1, [self.pair(1, 2), self.argument(3), self.argument(4)])),
            "fadvise64_64" => ("fadvise64", self.first_and(1, [self.pair(1, 2), self.pair(3, 4), self.argument(5)])),
            "mmap2" => ("mmap", self.first_and(5, [(self.argument(5).to_term(64) * PAGE_SIZE).into()])),
            "waitpid" => ("wait4", self.first_and(3, [])),
            "clone" => (name, self.first_and(3, [self.argument(4), self.argument(3)])),
            "fcntl64" => {
                let command = self.int(1)?;
                self.sizes.large = if LARGE_LOCKS.contains(&command) { 8 } else { 4 };
                let plain = if self.sizes.large == 8 { command - LARGE_LOCKS_DISTANCE } else { command };
                ("fcntl", self.first_and(1, [u64::from(plain as u32).into(), self.argument(2)]))
            }
            "mmap" => (name, self.arguments_at(0, 6)?),
            "select" => (name, self.arguments_at(0, 5)?),
            "socketcall" => {
                let number = self.at_most(&self.argument(0), SOCKET_CALLS.len() as u64 + 1)?;
                let &(name, count) = SOCKET_CALLS.get((number as usize).wrapping_sub(1)).ok_or(EINVAL)?;
                require(is_alike(name), unsupported(name))?;
                (name, self.arguments_at(1, count)?)
            }
            _ => return Err(unsupported("")),
        };
        self.set_arguments(arguments);
        Ok(name)
    }

    /// Those that are left out are zero.
    fn set_arguments(&mut self, arguments: Vec<Value>) {
        let mut arguments = arguments.into_iter();
        self.translated = Some(Box::new(std::array::from_fn(|_| arguments.next().unwrap_or(0.into()))));
    }

    fn first_and<const N: usize>(&self, count: usize, others: [Value; N]) -> Vec<Value> {
        (0..count).map(|index| self.argument(index)).chain(others).collect()
    }

    /// The arguments in the array that argument `index` points to.
    fn arguments_at(&mut self, index: usize, count: usize) -> Reply<Vec<Value>> {
        let address = self.pointer(index)?;
        let bytes = self.machine.memory.read(address, 4 * count)?;
        Ok((0..count).map(|position| bytes.word(4 * position, 4)).collect())
    }

    fn pair(&self, low: usize, high: usize) -> Value {
        Term::concat(&self.argument(high).to_term(32), &self.argument(low).to_term(32)).into()
    }

    fn signed(&self, index: usize) -> Value {
        self.argument(index).to_term(32).sign_extend(64).into()
    }

    /// An id of 16 bits, of which the highest says that nothing is to change.
    fn wide_id(&self, index: usize) -> Value {
        let id = self.argument(index).to_term(16);
        Term::ite(&id.equals(u64::from(u16::MAX)), &id.sign_extend(32), &id.zero_extend(32)).into()
    }

    /// `_llseek`, whose result goes to memory.
    fn seek_far(&mut self) -> Reply {
        let (address, mut result) = (self.pointer(3)?, Bytes::default());
        self.set_arguments(self.first_and(1, [self.pair(2, 1), self.argument(4)]));
        result.push(self.seek()?, 8);
        self.store(address, &result)
    }
}
