//! An emulated Linux for one unmodified program: its loader, its kernel, its files, and the names in its code.
//!
//! The guest reads the host's files and changes nothing there. Time, randomness, process numbers and addresses are
//! fixed, and the addresses are those that Linux gives without ASLR.

mod backtrace;
mod descriptors;
mod elf;
mod entropy;
mod error;
mod exec;
mod failure;
mod faults;
pub(crate) mod file_bytes;
mod frames_i386;
mod fs;
mod handlers;
mod identity;
mod kernel;
mod lifecycle;
mod location;
mod module;
mod network;
mod pipe;
mod program;
mod readiness;
pub(crate) mod reads;
mod reports;
mod schedule;
mod search;
mod sharing;
mod signals;
mod space;
pub(crate) mod stand_ins;
mod stream;
mod syscall;
mod sysroot;
mod tasks;
mod timers;
mod walk;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use elf::{Definition, DefinitionKind};
pub use error::{LoadError, LoadProblem};
pub(crate) use identity::HOST_NAME;
use kernel::Kernel;
pub(crate) use lifecycle::ChildCrash;
pub use location::{Location, LocationError, Site};
pub use module::{Module, Place, Segment};
pub(crate) use network::MOST_PEERS;
pub use program::Program;
pub(crate) use program::check_library;
pub use stream::{Chunk, Stream};
pub(crate) use syscall::{argument_registers, name_of as syscall_name};
pub(crate) use sysroot::{SYSTEM_FOLDERS, host_path};

use crate::memory::{Bytes, Memory};
use crate::registers::{Bitness, Registers, Slot};

/// What a program is started with.
#[derive(Clone, Debug, Default)]
pub(crate) struct Launch {
    /// All of `argv`, each without its NUL.
    pub args: Vec<Bytes>,
    /// The environment as `KEY=VALUE`, each without its NUL.
    pub env: Vec<Bytes>,
    /// What standard input holds before its end. It is a pipe.
    pub stdin: Chunk,
    /// Files that the program sees in place of the host's. Missing parent folders appear with them.
    pub files: Vec<(PathBuf, Chunk)>,
    /// What each peer on the network sends, in the order in which the program meets them.
    pub peers: Vec<Chunk>,
}

/// A computer that runs one program, with the threads and processes that it starts. Cloning it takes constant time.
#[derive(Clone)]
pub struct Machine {
    /// The registers of the running thread.
    pub registers: Registers,
    /// The address space of the running thread.
    pub memory: Memory,
    kernel: Rc<Kernel>,
    turn: schedule::Turn,
}

impl Machine {
    /// The mode of the running process.
    #[inline]
    pub fn bitness(&self) -> Bitness {
        self.registers.bitness
    }

    /// What the program has written to standard output.
    pub fn stdout(&self) -> &Stream {
        &self.kernel.outputs[0]
    }

    /// What the program has written to standard error.
    pub fn stderr(&self) -> &Stream {
        &self.kernel.outputs[1]
    }

    /// The ids of the process and of the thread that run.
    pub fn running(&self) -> (u32, u32) {
        (self.kernel.thread.process as u32, self.kernel.thread.id as u32)
    }

    /// What the program has sent to each peer on the network.
    pub(crate) fn replies(&self) -> &[Stream] {
        &self.kernel.network.replies
    }

    /// How the first process that crashed, other than the program's own, did so.
    pub(crate) fn child_crash(&self) -> Option<&ChildCrash> {
        self.kernel.others.crash.as_deref()
    }

    /// The content of the regular file that the program would find at `path`.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Option<Bytes> {
        self.kernel.read_file(path.as_ref()).ok()
    }

    /// Makes the program see `content` at `path`. Missing parent folders appear with it. The host is not touched.
    pub fn write_file(&mut self, path: impl AsRef<Path>, content: Bytes) -> std::io::Result<()> {
        Ok(self.kernel_mut().plant_file(path.as_ref(), content.into())?)
    }

    /// A test of whether a word of some width is random on a real machine, so that no input can know it: the stack
    /// canary, or an aligned word of the random bytes that the program has received.
    #[inline]
    pub(crate) fn secrets(&self) -> impl Fn(u64, u32) -> bool + use<> {
        let entropy = self.kernel.entropy;
        move |word, width| entropy.is_secret(word, width)
    }

    /// Whether this is just as `earlier`, a copy of it from before. Any change to the kernel counts, even if it was undone.
    /// It never is while another thread or a timer could still end a loop.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let (now, then) = (&self.registers, &earlier.registers);
        now.pc == then.pc
            && Slot::all().all(|slot| now.get(slot) == then.get(slot))
            && self.has_kernel_of(earlier)
            && self.kernel.is_quiet()
            && self.memory.repeats(&earlier.memory)
    }

    /// Whether neither has changed its kernel since one was copied from the other, or both from a third.
    pub(crate) fn has_kernel_of(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.kernel, &other.kernel)
    }

    /// Whether a word as wide as a pointer is random on a real machine, as the stack canary is. Input is never taken to equal one, so
    /// it must stay concrete until it is really overwritten.
    pub fn is_secret(&self, word: u64) -> bool {
        self.secrets()(word, self.bitness().bits())
    }

    fn kernel_mut(&mut self) -> &mut Kernel {
        Rc::make_mut(&mut self.kernel)
    }
}
