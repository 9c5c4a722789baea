//! The `FILE` of glibc and of musl.
//!
//! Models keep no state of their own. They leave a stream's real fields as libc would, with a symbolic position in its
//! buffer where that depends on the input. So whatever real code meets the stream later is still right.

mod input;
mod output;

pub use input::Input;
pub use output::{has_concrete_position, write};

use s2e_core::Value;

use crate::call::{Call, Reply, require};
use crate::libc::{Flavour, Part};

/// The offsets and flags of glibc's `struct _IO_FILE`.
mod glibc {
    pub const WRITE_BASE: u64 = 32;
    pub const WRITE_END: u64 = 48;
    pub const BUFFER: u64 = 56;
    pub const BUFFER_END: u64 = 64;
    pub const DESCRIPTOR: u64 = 112;
    pub const LOCK: u64 = 136;
    pub const ORIENTATION: u64 = 192;
    pub const METHODS: u64 = 216;
    /// Where the methods have `overflow`.
    pub const OVERFLOW: u64 = 24;
    /// Where a lock has the thread that holds it.
    pub const LOCK_OWNER: u64 = 8;

    pub const UNBUFFERED: u64 = 0x2;
    pub const IN_BACKUP: u64 = 0x100;
    pub const LINE_BUFFERED: u64 = 0x200;
    pub const PUTTING: u64 = 0x800;
}

/// The offsets and flags of musl's.
mod musl {
    pub const WRITE_END: u64 = 32;
    pub const WRITE_BASE: u64 = 56;
    pub const WRITE_METHOD: u64 = 72;
    pub const BUFFER: u64 = 88;
    pub const BUFFER_SIZE: u64 = 96;
    pub const DESCRIPTOR: u64 = 120;
    pub const ORIENTATION: u64 = 136;
    /// The id of the thread that holds it, or a number that is not positive.
    pub const LOCK: u64 = 140;
    /// The byte at which it flushes, or -1.
    pub const LINE_END: u64 = 144;
    /// Where a thread has its id.
    pub const THREAD_ID: u64 = 48;
    pub const HAS_WAITERS: i32 = 0x4000_0000;

    /// `setvbuf` was called.
    pub const IS_SET_UP: u64 = 0x40;
}

// The two have these in common.
const READ_POSITION: u64 = 8;
const READ_END: u64 = 16;
const WRITE_POSITION: u64 = 40;
const NO_READS: u64 = 0x4;
const NO_WRITES: u64 = 0x8;
const AT_END: u64 = 0x10;
const HAS_FAILED: u64 = 0x20;
/// As an `int`: end of file, and the orientation of a stream of bytes.
const MINUS_ONE: u64 = u32::MAX as u64;

/// The address of a `FILE`.
#[derive(Clone, Copy)]
struct File(u64);

impl File {
    fn pointer(self, call: &Call, field: u64) -> Reply<u64> {
        call.concrete_word(self.0.wrapping_add(field), 8)
    }

    fn int(self, call: &Call, field: u64) -> Reply<i32> {
        Ok(call.concrete_word(self.0.wrapping_add(field), 4)? as i32)
    }

    fn flags(self, call: &Call) -> Reply<u64> {
        call.concrete_word(self.0, 4)
    }

    fn position(self, call: &Call, field: u64) -> Reply<Value> {
        Ok(call.memory().load(self.0.wrapping_add(field), 8)?)
    }

    fn set(self, call: &mut Call, field: u64, size: usize, value: impl Into<Value>) -> Reply<()> {
        Ok(call.state_mut().memory_mut().store(self.0.wrapping_add(field), size, value)?)
    }

    /// Its descriptor, if it is a stream of bytes on one, has not failed and is not in use.
    fn descriptor(self, call: &Call) -> Reply<i32> {
        let (descriptor, orientation) = match call.flavour()? {
            Flavour::Glibc => (self.int(call, glibc::DESCRIPTOR)?, self.int(call, glibc::ORIENTATION)?),
            Flavour::Musl => (self.int(call, musl::DESCRIPTOR)?, self.int(call, musl::ORIENTATION)?),
        };
        if let Some(methods) = call.libc.part(Part::FileJumps) {
            require(self.pointer(call, glibc::METHODS)? == methods)?;
        }
        require(descriptor >= 0 && orientation <= 0 && self.flags(call)? & HAS_FAILED == 0)?;
        require(!self.is_locked_by_another(call)?).map(|()| descriptor)
    }

    fn is_locked_by_another(self, call: &Call) -> Reply<bool> {
        let thread = call.thread_pointer()?;
        Ok(match call.flavour()? {
            Flavour::Glibc => {
                let lock = File(self.pointer(call, glibc::LOCK)?);
                lock.0 != 0 && lock.int(call, 0)? != 0 && lock.pointer(call, glibc::LOCK_OWNER)? != thread
            }
            Flavour::Musl => {
                let owner = self.int(call, musl::LOCK)?;
                owner > 0 && owner & !musl::HAS_WAITERS != File(thread).int(call, musl::THREAD_ID)?
            }
        })
    }
}
