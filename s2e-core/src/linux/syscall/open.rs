//! Opening files and pipes, and cutting files to a size.

use std::rc::Rc;

use libc::{O_ACCMODE, O_CLOEXEC, O_CREAT, O_EXCL, O_NONBLOCK, O_PATH, O_RDONLY, O_TRUNC, O_WRONLY};

use super::arguments::{Name, here};
use super::transfer::LARGEST_OFFSET;
use super::{Call, fields};
use crate::linux::descriptors::Snapshot;
use crate::linux::failure::*;
use crate::linux::fs::{Body, Content, Device, Entry, Handle, SYS};
use crate::linux::identity::{READ, WRITE};
use crate::linux::pipe::Pipe;
use crate::linux::tasks::Wait;
use crate::linux::walk::{Found, LastLink};

// The numbers of these differ between architectures.
pub(super) const O_DIRECT: i32 = 0o40000;
pub(super) const O_LARGEFILE: i32 = 0o100000;
const O_DIRECTORY: i32 = 0o200000;
const O_NOFOLLOW: i32 = 0o400000;
const O_TMPFILE: i32 = 0o20000000;
/// The most that a file opened without `O_LARGEFILE` can hold.
pub(super) const LARGEST_SMALL_FILE: u64 = i32::MAX as u64;
const MOST_PIPES: usize = 4096;
/// `open` ignores all other bits.
const OPEN_FLAGS: i32 = 0o37777703;

impl Call<'_, '_> {
    /// `mode` is the position of that argument.
    pub(super) fn open(&mut self, name: Name, flags: i32, mode: usize) -> Reply {
        if let Some((descriptor, seen)) = self.earlier_attempt().and_then(|wait| wait.opened) {
            return self.await_other_end(descriptor, seen);
        }
        let flags = match flags & O_PATH {
            0 if self.sizes.long == 4 => flags & OPEN_FLAGS,
            0 => flags & OPEN_FLAGS | O_LARGEFILE,
            _ => flags & (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
        };
        let has = |wanted: i32| flags & wanted == wanted;
        only_flags(flags, !O_DIRECT)?;
        require(!has(O_CREAT | O_DIRECTORY), EINVAL)?;
        require(!has(O_TMPFILE) || has(O_DIRECTORY) && flags & O_ACCMODE != O_RDONLY, EINVAL)?;
        let number = self.kernel().free_descriptor(0)?;
        let last_link = if has(O_NOFOLLOW) || has(O_CREAT | O_EXCL) { LastLink::Keep } else { LastLink::Follow };
        let found = self.find(name, last_link)?;
        require(!has(O_CREAT) || !found.ends_in_slash || found.is_dots(), EISDIR)?;
        let (entry, snapshot) = if found.entry.is_none() && has(O_CREAT) {
            require(found.folder.node().status.device != SYS, EACCES)?;
            self.check_creation(&found)?;
            let (mode, body) = self.new_file(mode)?;
            (self.kernel_mut().create(&found, mode, body), Snapshot::None)
        } else {
            let entry = found.existing()?;
            require(!has(O_CREAT | O_EXCL), EEXIST)?;
            require(!has(O_DIRECTORY) || entry.node().is_folder(), ENOTDIR)?;
            match flags {
                _ if has(O_PATH) => (entry.clone(), Snapshot::None),
                _ if has(O_TMPFILE) => (self.nameless_file(entry, mode)?, Snapshot::None),
                _ => (entry.clone(), self.open_existing(entry.node(), flags)?),
            }
        };
        let kernel = self.kernel_mut();
        let file = kernel.open_as(number, entry, flags);
        kernel.open_files.get_mut(file).snapshot = snapshot;
        match kernel.open_files.get(file).entry.node().body {
            Body::Pipe(pipe) if !has(O_PATH) => self.join_named_pipe(number, pipe, flags),
            _ => Ok(number as u64),
        }
    }

    /// Counts a new end of a pipe that has a name, and waits for the other end if there is none.
    fn join_named_pipe(&mut self, descriptor: i32, pipe: usize, flags: i32) -> Reply {
        let (kernel, reads, writes) = (self.kernel_mut(), flags & O_ACCMODE != O_WRONLY, flags & O_ACCMODE != O_RDONLY);
        let Some([readers, writers]) = &mut kernel.pipes[pipe].openings else { return Ok(descriptor as u64) };
        (*readers, *writers) = (readers.wrapping_add(reads.into()), writers.wrapping_add(writes.into()));
        let seen = if reads { *writers } else { *readers };
        let has_other_end =
            kernel.open_files.ends_of(pipe).any(|end| if reads { end.can_write() } else { end.can_read() });
        match (has_other_end, flags & O_NONBLOCK != 0) {
            (false, false) => {
                kernel.changes += 1;
                self.await_other_end(descriptor, seen)
            }
            (false, true) if writes => {
                kernel.close(descriptor);
                Err(ENXIO)
            }
            _ => Ok(descriptor as u64),
        }
    }

    fn await_other_end(&mut self, descriptor: i32, seen: u32) -> Reply {
        let file = self.kernel().open_files.get(self.kernel().descriptor(descriptor)?.file);
        let Body::Pipe(pipe) = file.entry.node().body else { return Err(EBADF) };
        if self.kernel().pipes[pipe].openings.is_none_or(|counts| counts[usize::from(file.can_read())] != seen) {
            return Ok(descriptor as u64);
        }
        let wait =
            Wait { restarts: true, opened: Some((descriptor, seen)), ..self.for_change("for a pipe's other end") };
        let result = self.block(wait);
        if !matches!(result, Err(Failure::Again(Some(_)))) {
            self.kernel_mut().close(descriptor);
        }
        result
    }

    /// `mknod`, for named pipes and regular files.
    pub(super) fn make_node(&mut self, name: Name) -> Reply {
        let (mode, found) = (self.bits(name.path + 1, 16)? as u32, self.find(name, LastLink::Never)?);
        self.check_creation(&found)?;
        let (kind, body) = match mode & libc::S_IFMT {
            0 | libc::S_IFREG => (libc::S_IFREG, Body::File(Content::default())),
            libc::S_IFIFO => (libc::S_IFIFO, Body::Pipe(self.new_pipe(Pipe::named())?)),
            _ => return Err(unsupported("a device or a socket")),
        };
        let rights = mode & !libc::S_IFMT & !self.kernel().process.umask;
        self.kernel_mut().create(&found, kind | rights, body);
        Ok(0)
    }

    /// Returns its number.
    fn new_pipe(&mut self, pipe: Pipe) -> Reply<usize> {
        let kernel = self.kernel_mut();
        let mut is_used = Vec::from_iter(kernel.pipes.iter().map(|pipe| pipe.openings.is_some()));
        for file in kernel.open_files.iter() {
            if let Body::Pipe(number) = file.entry.node().body {
                is_used[number] = true;
            }
        }
        let number = is_used.iter().position(|is_used| !is_used).unwrap_or(is_used.len());
        require(number < MOST_PIPES, unsupported("more than 4096 pipes"))?;
        kernel.pipes.resize(kernel.pipes.len().max(number + 1), Pipe::default());
        kernel.pipes[number] = pipe;
        Ok(number)
    }

    fn new_file(&mut self, mode: usize) -> Reply<(u32, Body)> {
        let mode = self.bits(mode, 12)? as u32 & !self.kernel().process.umask;
        Ok((libc::S_IFREG | mode, Body::File(Content::default())))
    }

    fn nameless_file(&mut self, folder: &Entry, mode: usize) -> Reply<Entry> {
        self.check_folder_change(folder.node())?;
        let ((mode, body), now) = (self.new_file(mode)?, self.kernel().now());
        let owner = self.kernel().process.identity.clone();
        let files = self.kernel_mut().files_mut();
        let node = files.new_node(Some(folder.node()), mode, body, &owner, now);
        // This records it among the changed nodes, so that its last close frees it.
        files.edit_status(&node, now);
        Ok(folder.child(format!("#{}", node.status.inode).into_bytes().into(), node))
    }

    fn open_existing(&mut self, node: &Handle, flags: i32) -> Reply<Snapshot> {
        let (reads, writes) = (flags & O_ACCMODE != O_WRONLY, flags & (O_ACCMODE | O_TRUNC) != O_RDONLY);
        require(node.status.kind() != libc::S_IFLNK, ELOOP)?;
        require(!node.is_folder() || !writes && flags & O_CREAT == 0, EISDIR)?;
        self.kernel().check_rights(if reads { READ } else { 0 } | if writes { WRITE } else { 0 }, node)?;
        let size = self.kernel().files.current(node).status.size;
        require(flags & O_LARGEFILE != 0 || size <= LARGEST_SMALL_FILE, EOVERFLOW)?;
        match node.body {
            Body::File(_) if writes => {
                self.check_not_running(node)?;
                if flags & O_TRUNC != 0 {
                    self.machine.resize_file(node, 0)?;
                }
            }
            Body::Report(report) if !writes => return Ok(Snapshot::Text(Rc::new(self.machine.report(report)?))),
            Body::Report(_) => return Err(unsupported("writing to /proc or /sys")),
            Body::Device(Device::Terminal) | Body::Socket(_) | Body::SocketName | Body::Notifier(_) => {
                return Err(ENXIO);
            }
            Body::Pipe(pipe) if self.kernel().pipes[pipe].open_length(0).is_some() && writes => {
                return Err(unsupported("writing to an input whose length is open"));
            }
            Body::Output(_) if reads => return Err(unsupported("reading the program's own output")),
            Body::Foreign => return Err(unsupported("a pipe, socket or device of the host")),
            _ => {}
        }
        Ok(Snapshot::None)
    }

    /// Checks that the name that `found` looked for can be added.
    pub(super) fn check_creation(&self, found: &Found) -> Reply<()> {
        require(found.entry.is_none(), EEXIST)?;
        if found.folder.node().status.device == SYS {
            return self.kernel().check_rights(WRITE, found.folder.node()).and(Err(EPERM));
        }
        self.check_folder_change(found.folder.node())
    }

    fn check_not_running(&self, file: &Handle) -> Reply<()> {
        let program = self.kernel().find(&self.kernel().process.origin.executable).ok().and_then(|found| found.entry);
        require(program.is_none_or(|program| program.node().id() != file.id()), ETXTBSY)
    }

    pub(super) fn truncate_by_name(&mut self) -> Reply {
        require(!self.is_negative(&self.argument(1))?, EINVAL)?;
        let entry = self.target(here(0), 0)?;
        require(!entry.node().is_folder(), EISDIR)?;
        require(entry.node().status.kind() == libc::S_IFREG, EINVAL)?;
        self.kernel().check_rights(WRITE, entry.node())?;
        self.check_not_running(entry.node())?;
        self.resize_as_asked(entry.node())
    }

    pub(super) fn truncate_by_descriptor(&mut self) -> Reply {
        require(!self.is_negative(&self.argument(1))?, EINVAL)?;
        let (_, file) = self.file(0)?;
        require(file.can_write() && matches!(file.entry.node().body, Body::File(_)), EINVAL)?;
        self.resize_as_asked(file.entry.node())
    }

    fn resize_as_asked(&mut self, file: &Handle) -> Reply {
        let size = self.at_most(&self.argument(1), LARGEST_OFFSET + 1)?;
        require(size <= LARGEST_OFFSET, EFBIG)?;
        self.machine.resize_file(file, size).map(|()| 0)
    }

    pub(super) fn pipe(&mut self, flags: i32) -> Reply {
        require(flags & !(O_CLOEXEC | O_NONBLOCK | O_DIRECT | O_EXCL) == 0, EINVAL)?;
        only_flags(flags, O_CLOEXEC | O_NONBLOCK)?;
        let reader = self.kernel().free_descriptor(0)?;
        let writer = self.kernel().free_descriptor(reader + 1)?;
        self.give(0, &fields(&[(reader as u64, 4), (writer as u64, 4)]))?;
        let (pipe, kernel) = (self.new_pipe(Pipe::default())?, self.kernel_mut());
        let entry = kernel.new_channel(Body::Pipe(pipe));
        kernel.open_as(reader, entry.clone(), flags | O_RDONLY);
        kernel.open_as(writer, entry, flags | O_WRONLY);
        Ok(0)
    }
}
