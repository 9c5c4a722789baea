//! Closing, duplicating and configuring descriptors.

use libc::{O_APPEND, O_NOATIME, O_NONBLOCK};

use super::open::O_DIRECT;
use super::transfer::is_pipe;
use super::{Call, fields};
use crate::linux::descriptors::{Descriptor, OpenFile};
use crate::linux::failure::*;
use crate::linux::fs::{Body, Device};
use crate::linux::pipe::CAPACITY;
use crate::memory::Bytes;

const FIONREAD: u64 = 0x541b;
const FIONBIO: u64 = 0x5421;
const FIONCLEX: u64 = 0x5450;
const FIOCLEX: u64 = 0x5451;
const FIOASYNC: u64 = 0x5452;
const FIOQSIZE: u64 = 0x5460;
const FICLONE: u64 = 0x4004_9409;
/// The second byte of the requests for terminals.
const TERMINAL_REQUESTS: u64 = 0x54;

impl Call<'_, '_> {
    pub(super) fn close(&mut self) -> Reply {
        let number = self.descriptor(0)?;
        self.kernel_mut().close(number);
        Ok(0)
    }

    pub(super) fn close_range(&mut self) -> Reply {
        let (range, flags) = (self.bits(0, 32)?..=self.bits(1, 32)?, self.int(2)?);
        only_flags(flags, 0)?;
        require(!range.is_empty(), EINVAL)?;
        let open = self.kernel().process.descriptors.clone();
        open.keys().filter(|&&number| range.contains(&(number as u64))).for_each(|&it| self.kernel_mut().close(it));
        Ok(0)
    }

    pub(super) fn duplicate(&mut self, old: i32, lowest: i32, close_on_exec: bool) -> Reply {
        self.assign(self.kernel().free_descriptor(lowest)?, old, close_on_exec)
    }

    /// Makes `new` stand for the file of `old`, which may be the same descriptor.
    fn assign(&mut self, new: i32, old: i32, close_on_exec: bool) -> Reply {
        let file = self.kernel().descriptor(old)?.file;
        self.kernel_mut().set_descriptor(new, Descriptor { file, close_on_exec });
        Ok(new as u64)
    }

    /// An argument that is to become a descriptor, unless it is beyond the limit.
    fn new_descriptor(&mut self, index: usize) -> Reply<Option<i32>> {
        let limit = self.kernel().most_descriptors();
        Ok(Some(self.at_most(&self.argument(index).truncate(32), limit as u64)? as i32).filter(|&it| it < limit))
    }

    /// `dup3` has flags, and `dup2` has none.
    pub(super) fn duplicate_onto(&mut self, flags: Option<i32>) -> Reply {
        require(flags.unwrap_or(0) & !libc::O_CLOEXEC == 0, EINVAL)?;
        if self.branch(&self.argument(0).to_term(32).equals(self.argument(1).to_term(32)))? {
            require(flags.is_none(), EINVAL)?;
            return Ok(self.descriptor(0)? as u64);
        }
        let (old, new) = (self.descriptor(0)?, self.new_descriptor(1)?.ok_or(EBADF)?);
        self.assign(new, old, flags.is_some_and(|flags| flags != 0))
    }

    pub(super) fn fcntl(&mut self) -> Reply {
        let (descriptor, (number, file)) = (self.descriptor(0)?, self.any_file(0)?);
        match self.int(1)? {
            command @ (libc::F_DUPFD | libc::F_DUPFD_CLOEXEC) => {
                let lowest = self.new_descriptor(2)?.ok_or(EINVAL)?;
                self.duplicate(descriptor, lowest, command == libc::F_DUPFD_CLOEXEC)
            }
            libc::F_GETFD => Ok(self.kernel().descriptor(descriptor)?.close_on_exec.into()),
            libc::F_SETFD => self.bits(2, 1).and_then(|flag| self.assign(descriptor, descriptor, flag != 0)).map(|_| 0),
            libc::F_GETFL => Ok(file.flags as u64),
            _ if file.is_path_only() => Err(EBADF),
            libc::F_SETFL => {
                let flags = self.int(2)?;
                only_flags(flags, !(O_DIRECT | libc::O_ASYNC))?;
                self.set_flags(number, O_APPEND | O_NONBLOCK | O_NOATIME, flags)
            }
            libc::F_GETPIPE_SZ => require(file.entry.node().status.kind() == libc::S_IFIFO, EBADF).map(|()| CAPACITY),
            command @ (libc::F_GETLK | libc::F_SETLK | libc::F_SETLKW) => self.lock_range(&file, command),
            command => Err(unsupported(format_args!("command {command}"))),
        }
    }

    fn set_flags(&mut self, file: usize, which: i32, flags: i32) -> Reply {
        let file = self.kernel_mut().open_files.get_mut(file);
        file.flags = file.flags & !which | flags & which;
        Ok(0)
    }

    /// Such a lock keeps out only other processes. That two of them lock one file is not emulated.
    fn lock_range(&mut self, file: &OpenFile, command: i32) -> Reply {
        let address = self.pointer(2)?;
        self.machine.memory.read(address, 2 * (self.sizes.long + self.sizes.large))?;
        require(self.load(address + 2, 2)? <= libc::SEEK_END as u64, EINVAL)?;
        let (kind, node, kernel) = (self.load(address, 2)? as i32, file.entry.node().id(), self.kernel());
        let is_contested = kernel.processes().skip(1).any(|other| other.locked_files.contains(&node));
        require(!is_contested, unsupported("a lock on a file that another process has locked"))?;
        if command != libc::F_GETLK && !kernel.process.locked_files.contains(&node) {
            self.kernel_mut().process_mut().locked_files.push(node);
        }
        match (kind, command) {
            (libc::F_RDLCK | libc::F_WRLCK, libc::F_GETLK) => {
                self.store(address, &fields(&[(libc::F_UNLCK as u64, 2)]))
            }
            (libc::F_RDLCK, _) => require(file.can_read(), EBADF).map(|()| 0),
            (libc::F_WRLCK, _) => require(file.can_write(), EBADF).map(|()| 0),
            (libc::F_UNLCK, libc::F_SETLK | libc::F_SETLKW) => Ok(0),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn flock(&mut self) -> Reply {
        let operation = self.int(1)?;
        let kind = operation & !libc::LOCK_NB;
        require(matches!(kind, libc::LOCK_SH | libc::LOCK_EX | libc::LOCK_UN), EINVAL)?;
        let (number, file) = self.file(0)?;
        self.kernel_mut().open_files.get_mut(number).lock = 0;
        if kind == libc::LOCK_UN {
            return Ok(0);
        }
        let conflicts = |other: &std::rc::Rc<OpenFile>| other.lock != 0 && (other.lock | kind) & libc::LOCK_EX != 0;
        if self.kernel().open_files.on(file.entry.node().id()).any(conflicts) {
            return if operation & libc::LOCK_NB != 0 { Err(EAGAIN) } else { self.block_until_change("for a lock") };
        }
        self.kernel_mut().open_files.get_mut(number).lock = kind;
        Ok(0)
    }

    pub(super) fn ioctl(&mut self) -> Reply {
        let (descriptor, (number, file)) = (self.descriptor(0)?, self.file(0)?);
        match (self.bits(1, 32)?, &file.entry.node().body) {
            (request @ (FIOCLEX | FIONCLEX), _) => self.assign(descriptor, descriptor, request == FIOCLEX).map(|_| 0),
            (FIONBIO, _) => {
                let address = self.pointer(2)?;
                let is_on = self.reaches(&self.machine.memory.load(address, 4)?, 1)?;
                self.set_flags(number, O_NONBLOCK, if is_on { O_NONBLOCK } else { 0 })
            }
            (FIONREAD, Body::Pipe(pipe)) => {
                self.settle_length(&file, u64::MAX)?;
                self.give(2, &fields(&[(self.kernel().pipes[*pipe].unread(), 4)]))
            }
            (FIONREAD, Body::Socket(id)) => {
                self.settle_length(&file, u64::MAX)?;
                self.fetch_datagram(*id)?;
                let socket = self.network().get(*id);
                self.give(2, &fields(&[(socket.messages.front().map_or(socket.inbox.unread(), |first| first.0), 4)]))
            }
            (FIONREAD, Body::Output(_)) => self.give(2, &fields(&[(0, 4)])),
            (FIONREAD, Body::File(_) | Body::Report(_)) => {
                let size = self.kernel().files.current(file.entry.node()).status.size;
                let mut left = Bytes::default();
                left.push((-file.position.to_term(64) + size).extract(0, 32), 4);
                self.give(2, &left)
            }
            // As on ext4, files cannot share their blocks.
            (FICLONE, Body::File(_)) => Err(EOPNOTSUPP),
            (request, body) if request >> 8 & 0xff == TERMINAL_REQUESTS && !matches!(request, FIOASYNC | FIOQSIZE) => {
                Err(if matches!(body, Body::Device(Device::Random)) { EINVAL } else { ENOTTY })
            }
            (request, _) => Err(unsupported(format_args!("request {request:#x}"))),
        }
    }

    pub(super) fn advise_file(&mut self) -> Reply {
        require(!is_pipe(&self.file(0)?.1), ESPIPE)?;
        let is_known = !self.reaches(&self.argument(3).truncate(32), libc::POSIX_FADV_NOREUSE as u64 + 1)?;
        require(is_known && !self.is_negative(&self.argument(2))?, EINVAL).map(|()| 0)
    }

    pub(super) fn sync_file(&mut self) -> Reply {
        require(matches!(self.file(0)?.1.entry.node().body, Body::File(_) | Body::Folder(_)), EINVAL).map(|()| 0)
    }
}
