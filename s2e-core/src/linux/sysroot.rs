//! The system folders of another machine, in place of the host's.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::kernel::Kernel;

/// The folders at the root that come from a sysroot, and from there alone. All others are the host's.
pub(crate) const SYSTEM_FOLDERS: [&str; 8] = ["bin", "etc", "lib", "lib32", "lib64", "libx32", "sbin", "usr"];

/// Whether a sysroot hides what the host has at this absolute path.
pub(super) fn is_replaced(path: &Path) -> bool {
    SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(Path::new("/").join(folder)))
}

/// Where the host has the file that a guest finds at `path`. Links are followed as the guest follows them.
pub(crate) fn host_path(sysroot: Option<&Path>, path: &Path) -> io::Result<PathBuf> {
    let Some(sysroot) = sysroot else { return Ok(path.into()) };
    let found = Kernel::new(Default::default(), Some(sysroot)).find(&std::path::absolute(path)?)?.existing()?.path();
    let found = Path::new(OsStr::from_bytes(found.as_concrete().unwrap_or_default()));
    Ok(if is_replaced(found) { sysroot.join(found.strip_prefix("/").unwrap_or(found)) } else { found.into() })
}
