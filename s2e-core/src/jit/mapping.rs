//! Memory straight from the kernel: it is zero, and only the pages in use take any.

use std::ptr::null_mut;

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

pub(super) struct Mapping {
    pub start: *mut u8,
    size: usize,
}

impl Mapping {
    /// It can be read and written, and has the `further` rights.
    pub fn new(size: usize, further: ProtFlags) -> Option<Self> {
        let (rights, flags) = (ProtFlags::READ | ProtFlags::WRITE | further, MapFlags::PRIVATE | MapFlags::NORESERVE);
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(null_mut(), size, rights, flags) }.ok()?.cast();
        Some(Self { start, size })
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        let offset = address.wrapping_sub(self.start as u64) as usize;
        // SAFETY: the mapping is ours, and nothing runs in it while it is borrowed.
        let all = unsafe { std::slice::from_raw_parts_mut(self.start, self.size) };
        all[offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever points into the mapping is owned together with it.
        _ = unsafe { munmap(self.start.cast(), self.size) };
    }
}
