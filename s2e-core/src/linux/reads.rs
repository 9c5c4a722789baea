//! What the programs of this thread have seen of the host's files, so that a change or another machine can be noticed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::rc::{Rc, Weak};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::file_bytes::{FileBytes, LARGEST_COPIED, Version};
use super::stand_ins::locate;

/// A larger file is known by its size and the time of its last change, since each worker would take too long to read it.
const LARGEST_HASHED: u64 = 256 << 20;
/// A guest can make up names without end.
pub(crate) const MOST_GLANCES: usize = 4096;
const MOST_LINKS: usize = 40;

/// What a machine has at some path, without following a link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sight {
    File(u128),
    /// A file of this size, whose content nobody has looked at.
    Unread(u64),
    Link(Vec<u8>),
    Folder,
    /// Or nothing that a guest could use.
    Nothing,
}

impl Sight {
    /// Whether it says what a link or a file holds, and not only what is there.
    pub fn is_content(&self) -> bool {
        matches!(self, Self::File(_) | Self::Link(_))
    }

    /// What a status tells of a file, a folder or a gap.
    pub fn at_a_glance(found: &io::Result<Metadata>) -> Option<Self> {
        match found {
            Ok(found) if found.is_file() => Some(Self::Unread(found.len())),
            Ok(found) if found.is_dir() => Some(Self::Folder),
            Err(error) if error.kind() == ErrorKind::NotFound => Some(Self::Nothing),
            _ => None,
        }
    }

    pub fn of(path: &Path) -> io::Result<Self> {
        let found = match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            found => Some(found?),
        };
        Ok(match found {
            Some(found) if found.is_file() && found.len() > LARGEST_HASHED => Self::File(stamp(&found)),
            Some(found) if found.is_file() => Self::File(hash(path)?),
            Some(found) if found.is_symlink() => Self::Link(fs::read_link(path)?.into_os_string().into_vec()),
            Some(found) if found.is_dir() => Self::Folder,
            _ => Self::Nothing,
        })
    }
}

fn stamp(found: &Metadata) -> u128 {
    u128::from(found.len()) << 64 | u128::from(found.mtime() as u32) << 32 | u128::from(found.mtime_nsec() as u32)
}

/// The hash of a file's content, which never is in memory at once.
pub(crate) fn hash(path: &Path) -> io::Result<u128> {
    let mut hasher = Xxh3Default::new();
    io::copy(&mut BufReader::with_capacity(1 << 15, File::open(path)?), &mut hasher)?;
    Ok(hasher.digest128())
}

enum Note {
    /// A file is hashed only if somebody asks, which a short run never does.
    Read(Version, Option<Weak<dyn AsRef<[u8]>>>),
    Seen(Sight),
}

thread_local! {
    static NOTES: RefCell<BTreeMap<PathBuf, Note>> = const { RefCell::new(BTreeMap::new()) };
}

/// `content` is all of the file, if it was read or mapped whole.
pub(super) fn note_read(path: &Path, version: Version, content: Option<&FileBytes>) {
    let copy = content.filter(|content| (***content).as_ref().len() as u64 <= LARGEST_COPIED).map(Rc::downgrade);
    NOTES.with_borrow_mut(|notes| notes.insert(path.to_owned(), Note::Read(version, copy)));
}

/// The target of the link at `path`.
pub(super) fn read_link(path: &Path) -> io::Result<PathBuf> {
    let target = fs::read_link(locate(path))?;
    let note = Note::Seen(Sight::Link(target.clone().into_os_string().into_vec()));
    NOTES.with_borrow_mut(|notes| notes.insert(path.to_owned(), note));
    Ok(target)
}

/// The status of what is at `path`. Even that is noted, since a path can depend on it.
pub(super) fn look_at(path: &Path) -> io::Result<Metadata> {
    let found = fs::symlink_metadata(locate(path));
    let Some(sight) = Sight::at_a_glance(&found) else { return found };
    NOTES.with_borrow_mut(|notes| {
        if notes.len() < MOST_GLANCES {
            notes.entry(path.to_owned()).or_insert(Note::Seen(sight));
        }
    });
    found
}

/// The absolute path without links of the file at `path`. It is `path` itself if that leads nowhere, or through what
/// differs for each process.
pub(super) fn resolve(path: &Path) -> PathBuf {
    let walk = || {
        let (mut walked, mut rest, mut links) = (PathBuf::new(), std::path::absolute(path).ok()?, 0..MOST_LINKS);
        loop {
            let mut parts = rest.components();
            match parts.next() {
                None => return Some(walked),
                Some(Component::ParentDir) => _ = walked.pop(),
                Some(Component::CurDir) => {}
                Some(part) => walked.push(part),
            }
            rest = parts.as_path().to_owned();
            if walked.starts_with("/proc") {
                return None;
            } else if look_at(&walked).ok()?.is_symlink() {
                links.next()?;
                rest = read_link(&walked).ok()?.join(rest);
                walked.pop();
            }
        }
    };
    // The host knows better what a trailing slash means.
    walk().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/")).unwrap_or_else(|| path.to_owned())
}

/// What was seen since the last call. Files are hashed as the iterator gets to them.
pub(crate) fn take() -> impl Iterator<Item = (PathBuf, Sight)> {
    NOTES.take().into_iter().map(|(path, note)| {
        let sight = match note {
            Note::Seen(sight) => sight,
            Note::Read(version, copy) => match copy.and_then(|copy| copy.upgrade()) {
                Some(content) => Sight::File(xxh3_128((*content).as_ref())),
                None => sight_of_version(&locate(&path), version),
            },
        };
        (path, sight)
    })
}

/// If the file has changed since it was read, this is a sight that no file has.
fn sight_of_version(path: &Path, version: Version) -> Sight {
    let is_unchanged = |_: &Sight| fs::metadata(path).is_ok_and(|found| Version::of(&found) == version);
    Sight::of(path).ok().filter(is_unchanged).unwrap_or(Sight::File(0))
}
