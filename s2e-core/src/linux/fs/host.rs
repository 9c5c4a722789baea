//! The only code that looks at the host's files for a guest. It reads each thing once, so that all paths agree.
//!
//! It never follows a link, opens nothing but regular files and folders, and writes nothing.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::node::{Body, Content, Folder, Handle, Node, Status};
use crate::linux::elf::Image;
use crate::linux::error::printable;
use crate::linux::failure::{EACCES, Failure, Reply, unsupported};

/// A file is read whole, so larger ones are refused.
const LARGEST_FILE: u64 = 512 << 20;
/// A guest can make up names without end. A folder that knows this many stops remembering the missing ones.
const MOST_REMEMBERED: usize = 1 << 16;

pub(in crate::linux) struct HostFile {
    path: PathBuf,
    pub size: u64,
    bytes: OnceCell<Rc<Vec<u8>>>,
    image: OnceCell<Option<Rc<Image>>>,
}

impl HostFile {
    pub fn bytes(&self) -> Reply<&Rc<Vec<u8>>> {
        remember(&self.bytes, || self.read().map(Rc::new).map_err(|error| host_failure(&self.path, error)))
    }

    /// The file as a program or library, if it is one.
    pub fn image(&self) -> Option<Rc<Image>> {
        self.image.get_or_init(|| Image::parse(self.bytes().ok()?.clone()).ok().map(Rc::new)).clone()
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        if self.size > LARGEST_FILE {
            return Err(io::Error::other(format!("it is larger than {} MiB", LARGEST_FILE >> 20)));
        }
        // The flags keep this harmless if the name has come to mean something else.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = fs::File::options().read(true).custom_flags(flags).open(&self.path)?;
        let mut bytes = Vec::with_capacity(self.size as usize);
        if !file.metadata()?.is_file() || file.take(self.size).read_to_end(&mut bytes)? as u64 != self.size {
            return Err(io::Error::other("it changed during the run"));
        }
        Ok(bytes)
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
    let (found, path) = (fs::symlink_metadata(path)?, path.to_owned());
    let body = if found.is_file() {
        let file = HostFile { path, size: found.len(), bytes: OnceCell::new(), image: OnceCell::new() };
        Body::File(Content::Host(Rc::new(file)))
    } else if found.is_dir() {
        let host = HostFolder { path, device: found.dev(), children: RefCell::default(), names: OnceCell::new() };
        Body::Folder(Folder { host: Some(Rc::new(host)), ..Folder::default() })
    } else if found.is_symlink() {
        Body::Link(Rc::new(fs::read_link(path)?.into_os_string().into_vec().into()))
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
