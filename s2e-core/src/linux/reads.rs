//! Which of the host's files the programs of this thread have read, so that a change to one can be noticed.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::{Rc, Weak};

use super::file_bytes::FileBytes;

/// Hashing a larger one would bring all of it into memory, whatever the limits of the run.
const LARGEST_NOTED: usize = 32 << 20;

type Read = (PathBuf, Weak<dyn AsRef<[u8]>>);

thread_local! {
    static READS: RefCell<Vec<Read>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn note_read(path: &Path) -> impl FnOnce(&FileBytes) {
    |content| {
        READS.with_borrow_mut(|reads| {
            if reads.len() == reads.capacity() {
                reads.retain(|(_, content)| content.strong_count() > 0);
            }
            reads.push((path.to_owned(), Rc::downgrade(content)));
        })
    }
}

/// The files that were read since the last call and are still in use, with the content that was read.
/// Very large ones are left out.
pub(crate) fn take() -> impl Iterator<Item = (PathBuf, FileBytes)> {
    let is_small = |content: &FileBytes| (**content).as_ref().len() <= LARGEST_NOTED;
    READS.take().into_iter().filter_map(move |(path, content)| Some((path, content.upgrade().filter(is_small)?)))
}
