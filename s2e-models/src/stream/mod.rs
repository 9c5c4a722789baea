//! The `FILE` of glibc and of musl.
//!
//! Models keep no state of their own. They leave a stream's real fields as libc would, with a symbolic position in its
//! buffer where that depends on the input. So whatever real code meets the stream later is still right.

mod input;
mod output;

pub use input::Input;
pub use output::{has_concrete_position, write};

use s2e_core::Value;
use s2e_core::plugin::Glance;

use crate::call::{Call, Pass, Reply, require};
use crate::libc::{Flavour, Libc, Part};

/// Where a field lies: after so many pointers, and so many bytes.
#[derive(Clone, Copy)]
struct Field(u64, u64);

/// The fields and flags of glibc's `struct _IO_FILE`.
mod glibc {
    use super::Field;

    pub const WRITE_BASE: Field = Field(4, 0);
    pub const WRITE_END: Field = Field(6, 0);
    pub const BUFFER: Field = Field(7, 0);
    pub const BUFFER_END: Field = Field(8, 0);
    pub const DESCRIPTOR: Field = Field(14, 0);
    pub const LOCK: Field = Field(16, 8);
    pub const ORIENTATION: Field = Field(22, 16);
    pub const METHODS: Field = Field(17, 80);
    /// Where the methods have `overflow`.
    pub const OVERFLOW: Field = Field(3, 0);
    /// Where a lock has the thread that holds it.
    pub const LOCK_OWNER: Field = Field(0, 8);

    pub const UNBUFFERED: u64 = 0x2;
    pub const IN_BACKUP: u64 = 0x100;
    pub const LINE_BUFFERED: u64 = 0x200;
    pub const PUTTING: u64 = 0x800;
}

/// The fields and flags of musl's.
mod musl {
    use super::Field;

    pub const WRITE_END: Field = Field(4, 0);
    pub const WRITE_BASE: Field = Field(7, 0);
    pub const WRITE_METHOD: Field = Field(9, 0);
    pub const BUFFER: Field = Field(11, 0);
    pub const BUFFER_SIZE: Field = Field(12, 0);
    pub const DESCRIPTOR: Field = Field(15, 0);
    pub const ORIENTATION: Field = Field(16, 8);
    /// The id of the thread that holds it, or a number that is not positive.
    pub const LOCK: Field = Field(16, 12);
    /// The byte at which it flushes, or -1.
    pub const LINE_END: Field = Field(16, 16);
    /// Where a thread has its id.
    pub const THREAD_ID: Field = Field(6, 0);
    pub const HAS_WAITERS: i32 = 0x4000_0000;

    /// `setvbuf` was called.
    pub const IS_SET_UP: u64 = 0x40;
}

// The two have these in common.
const READ_POSITION: Field = Field(1, 0);
const READ_END: Field = Field(2, 0);
const WRITE_POSITION: Field = Field(5, 0);
const NO_READS: u64 = 0x4;
const NO_WRITES: u64 = 0x8;
const AT_END: u64 = 0x10;
const HAS_FAILED: u64 = 0x20;
/// As an `int`: end of file, and the orientation of a stream of bytes.
const MINUS_ONE: u64 = u32::MAX as u64;

/// The position of a function's stream among its arguments. Without one it uses a standard stream.
pub type Stream = Option<usize>;

/// The address of a function's `stream`, unless it is symbolic. `standard` is the variable of the standard stream.
pub fn find(glance: &Glance, libc: &Libc, stream: Stream, standard: Part) -> Option<u64> {
    match stream {
        Some(position) => glance.number(position, 64),
        None => glance.load(libc.part(standard)?, glance.word_size())?.as_concrete(),
    }
}

impl Call<'_, '_> {
    pub(crate) fn stream(&mut self, stream: Stream, standard: Part) -> Reply<u64> {
        match stream {
            Some(position) => self.pointer(position),
            None => find(&self.glance(), self.libc, None, standard).ok_or(Pass::Real),
        }
    }
}

/// The address of a `FILE`.
#[derive(Clone, Copy)]
struct File(u64);

impl File {
    fn address(self, glance: &Glance, Field(pointers, bytes): Field) -> u64 {
        self.0.wrapping_add(pointers * glance.word_size() as u64 + bytes)
    }

    /// A pointer that may be symbolic.
    fn position(self, glance: &Glance, field: Field) -> Reply<Value> {
        glance.load(self.address(glance, field), glance.word_size()).ok_or(Pass::Real)
    }

    fn pointer(self, call: &Call, field: Field) -> Reply<u64> {
        call.pointer_at(self.address(&call.glance(), field))
    }

    fn int(self, call: &Call, field: Field) -> Reply<i32> {
        Ok(call.concrete_word(self.address(&call.glance(), field), 4)? as i32)
    }

    fn flags(self, call: &Call) -> Reply<u64> {
        call.concrete_word(self.0, 4)
    }

    fn set_pointer(self, call: &mut Call, field: Field, value: impl Into<Value>) -> Reply<()> {
        let (address, size) = (self.address(&call.glance(), field), call.word_size());
        Ok(call.state_mut().memory_mut().store(address, size, value)?)
    }

    fn set_int(self, call: &mut Call, field: Field, value: u64) -> Reply<()> {
        let address = self.address(&call.glance(), field);
        Ok(call.state_mut().memory_mut().store(address, 4, value)?)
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
                lock.0 != 0 && lock.int(call, Field(0, 0))? != 0 && lock.pointer(call, glibc::LOCK_OWNER)? != thread
            }
            Flavour::Musl => {
                let owner = self.int(call, musl::LOCK)?;
                owner > 0 && owner & !musl::HAS_WAITERS != File(thread).int(call, musl::THREAD_ID)?
            }
        })
    }
}
