//! Copies that a thread reads in place of the host's own files, when it works for a run on another machine.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

thread_local! {
    static STAND_INS: RefCell<BTreeMap<PathBuf, PathBuf>> = const { RefCell::new(BTreeMap::new()) };
}

/// From now on, what is at each value is taken to be at its key. A folder stands in for its status alone.
pub(crate) fn set(stand_ins: BTreeMap<PathBuf, PathBuf>) {
    STAND_INS.set(stand_ins);
}

/// Where to find what should be at `path`, which has no links before its last part.
pub(super) fn locate(path: &Path) -> PathBuf {
    STAND_INS.with_borrow(|all| all.get(path).cloned()).unwrap_or_else(|| path.to_owned())
}
