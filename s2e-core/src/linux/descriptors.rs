//! A process's descriptors, and the open files that they stand for.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::failure::{EBADF, EMFILE, Reply};
use super::fs::{Body, Entry, Handle, NodeId};
use super::kernel::Kernel;
use super::readiness::Interest;
use crate::memory::Bytes;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    /// Its number among the [`OpenFiles`].
    pub file: usize,
    pub close_on_exec: bool,
}

pub(super) type Descriptors = Rc<BTreeMap<i32, Descriptor>>;

/// What POSIX calls an open file description. Duplicates of a descriptor share one.
#[derive(Clone)]
pub(super) struct OpenFile {
    pub entry: Entry,
    /// As `F_GETFL` gives them.
    pub flags: i32,
    pub position: Value,
    pub snapshot: Snapshot,
    pub notifier: Notifier,
    /// `LOCK_SH`, `LOCK_EX`, or zero.
    pub lock: i32,
    users: u32,
}

/// Content that must not shift while it is read in pieces.
#[derive(Clone)]
pub(super) enum Snapshot {
    None,
    Text(Rc<Bytes>),
    Listing(Rc<Vec<(Bytes, Handle)>>),
}

/// What an `eventfd` or `epoll` file holds.
#[derive(Clone)]
pub(super) enum Notifier {
    None,
    Counter { count: u64, is_semaphore: bool, writes: u32 },
    Interests(Rc<Vec<Interest>>),
}

impl OpenFile {
    pub fn is_path_only(&self) -> bool {
        self.flags & libc::O_PATH != 0
    }

    pub fn can_read(&self) -> bool {
        matches!(self.flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_RDONLY | libc::O_RDWR)
    }

    pub fn can_write(&self) -> bool {
        matches!(self.flags & (libc::O_ACCMODE | libc::O_PATH), libc::O_WRONLY | libc::O_RDWR)
    }

    pub fn blocks(&self) -> bool {
        self.flags & libc::O_NONBLOCK == 0
    }
}

#[derive(Clone, Default)]
pub(super) struct OpenFiles(Rc<Vec<Option<Rc<OpenFile>>>>);

impl OpenFiles {
    pub fn get(&self, file: usize) -> &Rc<OpenFile> {
        self.0[file].as_ref().expect("a descriptor keeps its file open")
    }

    pub fn get_mut(&mut self, file: usize) -> &mut OpenFile {
        Rc::make_mut(Rc::make_mut(&mut self.0)[file].as_mut().expect("a descriptor keeps its file open"))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Rc<OpenFile>> {
        self.0.iter().flatten()
    }

    /// Those that are open on `node`.
    pub fn on(&self, node: NodeId) -> impl Iterator<Item = &Rc<OpenFile>> {
        self.iter().filter(move |file| file.entry.node().id() == node)
    }

    /// The open ends of a pipe.
    pub fn ends_of(&self, pipe: usize) -> impl Iterator<Item = &Rc<OpenFile>> {
        self.iter().filter(move |file| matches!(file.entry.node().body, Body::Pipe(number) if number == pipe))
    }

    /// Notes one more descriptor for `file`.
    pub fn share(&mut self, file: usize) {
        self.get_mut(file).users += 1;
    }

    fn remove(&mut self, closed: usize) {
        let files = Rc::make_mut(&mut self.0);
        files[closed] = None;
        for file in files.iter_mut().flatten().filter(|file| matches!(file.notifier, Notifier::Interests(_))) {
            if let Notifier::Interests(interests) = &mut Rc::make_mut(file).notifier {
                Rc::make_mut(interests).retain(|interest| interest.file != closed);
            }
        }
    }

    fn add(&mut self, file: OpenFile) -> usize {
        let files = Rc::make_mut(&mut self.0);
        let free = files.iter().position(Option::is_none).unwrap_or(files.len());
        files.resize(files.len().max(free + 1), None);
        files[free] = Some(Rc::new(file));
        free
    }
}

impl Kernel {
    pub fn descriptor(&self, number: i32) -> Reply<Descriptor> {
        self.process.descriptors.get(&number).copied().ok_or(EBADF)
    }

    pub fn most_descriptors(&self) -> i32 {
        self.process.limits[libc::RLIMIT_NOFILE as usize][0] as i32
    }

    /// The lowest number from `lowest` on that is not in use.
    pub fn free_descriptor(&self, lowest: i32) -> Reply<i32> {
        (lowest..self.most_descriptors()).find(|number| !self.process.descriptors.contains_key(number)).ok_or(EMFILE)
    }

    /// Opens `entry` with the flags of `open`, and returns the number of the open file.
    pub fn open_as(&mut self, number: i32, entry: Entry, flags: i32) -> usize {
        let close_on_exec = flags & libc::O_CLOEXEC != 0;
        let flags = flags & !(libc::O_CLOEXEC | libc::O_CREAT | libc::O_EXCL | libc::O_NOCTTY | libc::O_TRUNC);
        let file = OpenFile {
            entry,
            flags,
            position: 0.into(),
            snapshot: Snapshot::None,
            notifier: Notifier::None,
            lock: 0,
            users: 0,
        };
        let file = self.open_files.add(file);
        self.set_descriptor(number, Descriptor { file, close_on_exec });
        file
    }

    /// Closes whatever had that number.
    pub fn set_descriptor(&mut self, number: i32, descriptor: Descriptor) {
        self.open_files.share(descriptor.file);
        self.close(number);
        Rc::make_mut(&mut self.process_mut().descriptors).insert(number, descriptor);
    }

    pub fn close(&mut self, number: i32) {
        let Some(closed) = Rc::make_mut(&mut self.process_mut().descriptors).remove(&number) else { return };
        let file = self.open_files.get_mut(closed.file);
        file.users -= 1;
        if file.users == 0 {
            let (node, was_open) = (file.entry.node().clone(), !file.is_path_only());
            self.open_files.remove(closed.file);
            match node.body {
                Body::Socket(id) if was_open => self.network_mut().close(id),
                Body::Pipe(pipe) if self.open_files.ends_of(pipe).next().is_none() => self.pipes[pipe].empty(),
                _ => {}
            }
            self.free_if_unused(node.id());
        }
    }

    /// Lets the current folders and the open files go along with a node that was renamed to `moved`.
    pub fn follow_move(&mut self, moved: &Entry) {
        let moved_along = self.processes().filter_map(|it| Some((it.id, it.folder.after_move(moved)?)));
        for (id, folder) in moved_along.collect::<Vec<_>>() {
            self.edit_process(id, |process| process.folder = folder);
        }
        for file in Rc::make_mut(&mut self.open_files.0).iter_mut().flatten() {
            if let Some(entry) = file.entry.after_move(moved) {
                Rc::make_mut(file).entry = entry;
            }
        }
    }

    /// Drops the content of a file that has lost its last name and its last descriptor.
    pub fn free_if_unused(&mut self, node: NodeId) {
        if self.files.is_orphan(node) && self.open_files.on(node).next().is_none() {
            self.files_mut().forget(node);
        }
    }
}
