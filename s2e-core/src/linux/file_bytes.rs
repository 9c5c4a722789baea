//! All the bytes of a host's file, without the cost of reading a large one.
//!
//! A large file is mapped, so the host can change it underfoot. Touching a part that was cut off raises SIGBUS, which is
//! answered with a page of zeros. The engine then throws that step away and ends the run.

use std::cell::{Cell, RefCell};
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Once, OnceLock};

use crate::memory::PAGE_SIZE;

/// A file of up to this size is read whole, so that later changes on the host do not reach the run.
pub(super) const LARGEST_COPIED: u64 = 4 << 20;

pub(super) type FileBytes = Rc<dyn AsRef<[u8]>>;

/// It differs once a file has been written or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version {
    inode: u64,
    size: u64,
    modified: [i64; 2],
}

impl Version {
    pub fn of(found: &Metadata) -> Self {
        Self { inode: found.ino(), size: found.len(), modified: [found.mtime(), found.mtime_nsec()] }
    }
}

/// The first `size` bytes of `file`, which is at `path`. Those of a large one take memory only where they are looked at.
pub(super) fn load(file: &File, path: &Path, size: u64) -> io::Result<FileBytes> {
    if size > LARGEST_COPIED {
        return Ok(Rc::new(Mapped::new(file, path, size as usize)?));
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(Rc::new(bytes))
}

struct Mapping {
    addresses: Range<usize>,
    path: PathBuf,
    version: Version,
    has_zeros: Cell<bool>,
}

thread_local! {
    /// A mapping never leaves its thread, and SIGBUS goes to the thread that caused it.
    static MAPPINGS: RefCell<Vec<Mapping>> = const { RefCell::new(Vec::new()) };
    /// Whether any of them `has_zeros`.
    static HAS_ZEROS: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread has read zeros in place of a part of a file.
#[inline]
pub(crate) fn was_truncated() -> bool {
    HAS_ZEROS.get()
}

/// A file that the host has written since this thread mapped it. One that was replaced by another is still intact.
pub(crate) fn changed_mapping() -> Option<PathBuf> {
    let is_written = |mapping: &Mapping| {
        let now = fs::metadata(&mapping.path).map(|found| Version::of(&found));
        now.is_ok_and(|now| now.inode == mapping.version.inode && now != mapping.version)
    };
    MAPPINGS.with_borrow(|all| all.iter().find(|it| it.has_zeros.get() || is_written(it)).map(|it| it.path.clone()))
}

static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

#[allow(unsafe_code)]
fn handle_bus_errors() {
    // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
        ours.sa_sigaction = on_bus_error as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(libc::SIGBUS, std::ptr::null(), &mut earlier);
        EARLIER_HANDLER.get_or_init(|| earlier);
        libc::sigaction(libc::SIGBUS, &ours, std::ptr::null_mut());
    }
}

#[allow(unsafe_code)]
extern "C" fn on_bus_error(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`.
    let address = unsafe { (*info).si_addr() } as usize;
    let fill = |mapping: &Mapping| {
        mapping.has_zeros.set(true);
        HAS_ZEROS.set(true);
        let (page, size) = (address & !(PAGE_SIZE as usize - 1), PAGE_SIZE as usize);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
        // SAFETY: the page is part of a mapping that this thread owns, and stays readable.
        unsafe { libc::mmap(page as _, size, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED }
    };
    let filled =
        MAPPINGS.try_with(|all| all.try_borrow().ok()?.iter().find(|it| it.addresses.contains(&address)).map(fill));
    if filled != Ok(Some(true))
        && let Some(earlier) = EARLIER_HANDLER.get()
    {
        // SAFETY: this is what the kernel gave. The fault comes again on return, and then goes there.
        unsafe { libc::sigaction(signal, earlier, std::ptr::null_mut()) };
    }
}

struct Mapped {
    start: *mut libc::c_void,
    size: usize,
}

#[allow(unsafe_code)]
impl Mapped {
    fn new(file: &File, path: &Path, size: usize) -> io::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(handle_bus_errors);
        let version = Version::of(&file.metadata()?);
        // SAFETY: the kernel chooses an address that is free.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let addresses = start as usize..start as usize + size;
        let mapping = Mapping { addresses, path: path.to_owned(), version, has_zeros: Cell::new(false) };
        MAPPINGS.with_borrow_mut(|all| all.push(mapping));
        Ok(Self { start, size })
    }
}

#[allow(unsafe_code)]
impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the mapping lasts as long as `self`, and all of it stays readable. No guest can write the file, and a
        // run ends if the host does.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.size) }
    }
}

#[allow(unsafe_code)]
impl Drop for Mapped {
    fn drop(&mut self) {
        _ = MAPPINGS.try_with(|all| {
            all.borrow_mut().retain(|mapping| mapping.addresses.start != self.start as usize);
            HAS_ZEROS.set(all.borrow().iter().any(|mapping| mapping.has_zeros.get()));
        });
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.start, self.size) };
    }
}
