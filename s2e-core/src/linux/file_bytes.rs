//! All the bytes of a host's file, without the cost of reading a large one.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

/// A file of up to this size is read whole, so that later changes on the host do not reach the run.
pub(super) const LARGEST_COPIED: u64 = 4 << 20;

pub(super) type FileBytes = Rc<dyn AsRef<[u8]>>;

/// The `size` bytes of `file`. Those of a large one take memory only where they are looked at.
pub(super) fn load(file: &File, size: u64) -> io::Result<FileBytes> {
    if size > LARGEST_COPIED {
        return Ok(Rc::new(Mapped::new(file, size as usize)?));
    }
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, 0)?;
    Ok(Rc::new(bytes))
}

struct Mapped {
    start: *mut libc::c_void,
    size: usize,
}

#[allow(unsafe_code)]
impl Mapped {
    fn new(file: &File, size: usize) -> io::Result<Self> {
        // SAFETY: the kernel chooses an address that is free.
        let start =
            unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ, libc::MAP_PRIVATE, file.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(Self { start, size }) }
    }
}

#[allow(unsafe_code)]
impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the mapping lasts as long as `self`. No guest can write the file, and that nobody else does during a
        // run is a documented condition, as it is for any program's libraries.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.size) }
    }
}

#[allow(unsafe_code)]
impl Drop for Mapped {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.start, self.size) };
    }
}
