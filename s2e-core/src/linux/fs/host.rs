//! The only code that looks at the host's files for a guest. All paths agree on what it finds: it reads each thing
//! once, except a large file, which it reads in pieces and checks for changes.
//!
//! It never follows a link, opens nothing but regular files and folders, and writes nothing.

use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::content::Content;
use super::node::{Body, Folder, Handle, Node, Status};
use crate::linux::elf::Image;
use crate::linux::error::printable;
use crate::linux::failure::{EACCES, Failure, Reply, unsupported};
use crate::linux::file_bytes::{self, FileBytes, LARGEST_COPIED, Version};
use crate::linux::reads::{look_at, note_read, read_link};
use crate::linux::stand_ins::locate;

/// A guest can make up names without end. A folder that knows this many stops remembering the missing ones.
const MOST_REMEMBERED: usize = 1 << 16;

pub(in crate::linux) struct HostFile {
    path: PathBuf,
    pub size: u64,
    version: Version,
    /// Whether a piece of it has been read.
    is_noted: Cell<bool>,
    bytes: OnceCell<FileBytes>,
    image: OnceCell<Option<Rc<Image>>>,
}

impl HostFile {
    pub fn bytes(&self) -> Reply<&FileBytes> {
        remember(&self.bytes, || {
            let loaded = self.with_file(|file| file_bytes::load(file, &locate(&self.path), self.size));
            loaded.inspect(|bytes| note_read(&self.path, self.version, Some(bytes)))
        })
    }

    /// The bytes in `range`, which lies within it.
    pub fn read(&self, range: Range<u64>) -> Reply<Vec<u8>> {
        if self.size <= LARGEST_COPIED {
            return Ok((**self.bytes()?).as_ref()[range.start as usize..range.end as usize].to_vec());
        }
        if !self.is_noted.replace(true) {
            note_read(&self.path, self.version, None);
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.with_file(|file| file.read_exact_at(&mut bytes, range.start)).map(|()| bytes)
    }

    /// The file as a program or library, if it is one.
    pub fn image(&self) -> Option<Rc<Image>> {
        self.image.get_or_init(|| Image::parse(self.bytes().ok()?.clone()).ok().map(Rc::new)).clone()
    }

    fn with_file<T>(&self, action: impl FnOnce(&fs::File) -> io::Result<T>) -> Reply<T> {
        // The flags keep this harmless if the name has come to mean something else.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let result = fs::File::options().read(true).custom_flags(flags).open(locate(&self.path)).and_then(|file| {
            let found = file.metadata()?;
            let is_same = if self.size <= LARGEST_COPIED {
                found.len() >= self.size
            } else {
                Version::of(&found) == self.version
            };
            if found.is_file() && is_same { action(&file) } else { Err(io::Error::other("it changed during the run")) }
        });
        result.map_err(|error| host_failure(&self.path, error))
    }
}

pub(super) struct HostFolder {
    path: PathBuf,
    device: u64,
    children: RefCell<FxHashMap<Vec<u8>, Option<Handle>>>,
    names: OnceCell<Vec<Vec<u8>>>,
}

impl HostFolder {
    /// `name` has no slash, and is neither `.` nor `..`.
    pub fn get(&self, name: &[u8]) -> Reply<Option<Handle>> {
        let mut children = self.children.borrow_mut();
        if let Some(child) = children.get(name) {
            return Ok(child.clone());
        }
        let path = self.path.join(OsStr::from_bytes(name));
        let child = match node_at(&path) {
            Ok(node) if node.status.device != self.device && is_kernel_state(node.status.device) => {
                return Err(host_failure(&path, io::Error::other("it shows the host's kernel")));
            }
            Ok(node) => Some(Rc::new(node)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(host_failure(&path, error)),
        };
        if child.is_some() || children.len() < MOST_REMEMBERED {
            children.insert(name.to_vec(), child.clone());
        }
        Ok(child)
    }

    pub fn names(&self) -> Reply<&[Vec<u8>]> {
        let list = || -> io::Result<Vec<_>> {
            fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().into_vec())).collect()
        };
        Ok(remember(&self.names, || list().map_err(|error| host_failure(&self.path, error)))?)
    }
}

/// Whether `device` holds the host's `/proc` or `/sys`, which can be mounted in further places.
fn is_kernel_state(device: u64) -> bool {
    ["/proc/self", "/sys/kernel"].iter().any(|path| fs::metadata(path).is_ok_and(|found| found.dev() == device))
}

pub(super) fn node_at(path: &Path) -> io::Result<Node> {
    let (found, path) = (look_at(path)?, path.to_owned());
    let body = if found.is_file() {
        let (size, version, (is_noted, bytes, image)) = (found.len(), Version::of(&found), Default::default());
        Body::File(Content::of_host(HostFile { path, size, version, is_noted, bytes, image }))
    } else if found.is_dir() {
        let host = HostFolder { path, device: found.dev(), children: RefCell::default(), names: OnceCell::new() };
        Body::Folder(Folder { host: Some(Rc::new(host)), ..Folder::default() })
    } else if found.is_symlink() {
        Body::Link(Rc::new(read_link(&path)?.into_os_string().into_vec().into()))
    } else {
        Body::Foreign
    };
    Ok(Node { status: status_of(&found), body })
}

fn status_of(found: &Metadata) -> Status {
    let modified = [found.mtime() as u64, found.mtime_nsec() as u64];
    Status {
        device: found.dev(),
        inode: found.ino(),
        links: found.nlink(),
        mode: found.mode(),
        user: found.uid(),
        group: found.gid(),
        represents: found.rdev(),
        size: found.size(),
        block_size: found.blksize(),
        blocks: found.blocks(),
        // The true time of access would differ from run to run, because a run reads the file.
        times: [modified, modified, [found.ctime() as u64, found.ctime_nsec() as u64]],
    }
}

/// A refusal holds for the guest too. Any other trouble is the engine's, and no answer to give a guest.
fn host_failure(path: &Path, error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::PermissionDenied => EACCES,
        _ => unsupported(format_args!("cannot read {}: {error}", printable(path.as_os_str().as_bytes()))),
    }
}

fn remember<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Reply<T>) -> Reply<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => make().map(|made| cell.get_or_init(|| made)),
    }
}
