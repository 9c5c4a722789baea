//! The C types that an engine and a plugin share. [`export_plugin!`](crate::export_plugin) hides them.

use std::ffi::c_void;

use crate::plugin::{Block, Call, Return};

/// It changes with the types here, with the host's services, and with the encoding of anything that crosses.
pub const VERSION: u32 = 1;

/// The name of a dylib's [`PluginTable`].
pub(super) const SYMBOL: &str = "S2E_PLUGIN";

/// Bytes that are lent for the length of one call.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Slice {
    start: *const u8,
    length: usize,
}

impl Slice {
    pub fn new(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), length: bytes.len() }
    }

    /// # Safety
    ///
    /// The call that it was lent for must outlast `'a`.
    pub unsafe fn get<'a>(self) -> &'a [u8] {
        // SAFETY: it was made from a slice, which the caller vouches for.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

/// Takes the bytes of an answer, and copies them with the allocator of the side that asked.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Sink {
    buffer: *mut c_void,
    write: unsafe extern "C" fn(*mut c_void, Slice),
}

impl Sink {
    /// Makes a call with a sink, and gives what was written to it.
    #[inline]
    pub fn collect<T>(call: impl FnOnce(Self) -> T) -> (T, Vec<u8>) {
        unsafe extern "C" fn write(buffer: *mut c_void, bytes: Slice) {
            // SAFETY: `buffer` is the vector below, and `bytes` are lent for this call.
            unsafe { (*buffer.cast::<Vec<u8>>()).extend_from_slice(bytes.get()) }
        }
        let mut buffer = Vec::<u8>::new();
        (call(Self { buffer: (&raw mut buffer).cast(), write }), buffer)
    }

    /// # Safety
    ///
    /// The call that it came with must not have returned.
    pub unsafe fn write(self, bytes: &[u8]) {
        // SAFETY: the buffer lives as long as that call.
        unsafe { (self.write)(self.buffer, Slice::new(bytes)) }
    }
}

/// How a call across the boundary ended.
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub(super) enum Status {
    Word(u64),
    /// The sink has the answer.
    Encoded,
    /// The sink has the text of an error or a panic.
    Failed,
}

/// A load or store at a concrete address.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct PlainAccess {
    pub pc: u64,
    pub address: u64,
    pub size: u32,
    pub is_write: bool,
}

/// A call of a method of [`Plugin`](crate::Plugin).
#[derive(Clone, Copy)]
#[repr(C, u32)]
pub(super) enum Event {
    Start,
    Translate(Block),
    TranslateInstruction(u64),
    Block {
        block: Block,
        has_previous: bool,
        previous: u64,
    },
    Instruction {
        address: u64,
        next: u64,
    },
    Memory(PlainAccess),
    MemoryValue(PlainAccess, u64),
    Call(Call),
    Return(Return),
    Location(usize),
    AllowFork(u64),
    Switch(u64),
    GuestInstruction([u8; 8]),
    Command {
        address: u64,
        size: u64,
    },
    Weigh(u32),
    /// Any other: a [`Message`](super::wire::Message).
    Encoded(Slice),
}

/// The engine, for the length of one event. Each function takes `context` first.
#[repr(C)]
pub(super) struct HostTable {
    pub context: *mut c_void,
    /// Runs the service with this name on its encoded arguments.
    pub call: unsafe extern "C" fn(*mut c_void, Slice, Slice, Sink) -> Status,
    /// The plugin's data for the state, or null.
    pub data: unsafe extern "C" fn(*mut c_void) -> *mut c_void,
    /// Where the pointer to that data is kept, in a copy that no other state shares. Null if there is no state.
    pub data_mut: unsafe extern "C" fn(*mut c_void) -> *mut *mut c_void,
}

/// What a dylib exports.
#[repr(C)]
pub struct PluginTable {
    /// Every version starts with this.
    pub(super) version: u32,
    /// Makes an instance from encoded options, and writes its name. On failure it gives null, and writes why.
    pub(super) create: unsafe extern "C" fn(Slice, Sink) -> *mut c_void,
    pub(super) destroy: unsafe extern "C" fn(*mut c_void),
    pub(super) handle: unsafe extern "C" fn(*mut c_void, *const HostTable, *const Event, Sink) -> Status,
    pub(super) clone_data: unsafe extern "C" fn(*const c_void) -> *mut c_void,
    pub(super) drop_data: unsafe extern "C" fn(*mut c_void),
    /// Takes two states' data, of which either may be null, and an encoded condition. Gives null if they stay apart.
    pub(super) merge_data: unsafe extern "C" fn(*const c_void, *const c_void, Slice) -> *mut c_void,
}
