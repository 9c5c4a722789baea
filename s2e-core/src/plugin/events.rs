//! The events that a plugin can ask for, and what comes with them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::expr::Term;
use crate::linux::{Module, Segment};
use crate::value::Value;

/// A set of kinds of event. Join them with `|`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events(u32);

bitflags::bitflags! {
    impl Events: u32 {
        /// [`on_start`](super::Plugin::on_start).
        const START = 1;
        /// [`on_translate`](super::Plugin::on_translate), for a plugin that wants none of [`Self::CODE`].
        const TRANSLATIONS = 1 << 1;
        /// [`on_block`](super::Plugin::on_block).
        const BLOCKS = 1 << 2;
        /// [`on_instruction`](super::Plugin::on_instruction).
        const INSTRUCTIONS = 1 << 3;
        /// [`on_memory`](super::Plugin::on_memory).
        const MEMORY = 1 << 4;
        /// [`on_memory_value`](super::Plugin::on_memory_value).
        const MEMORY_VALUES = 1 << 5;
        /// [`on_call`](super::Plugin::on_call) and [`on_return`](super::Plugin::on_return).
        const CALLS = 1 << 6;
        /// [`on_syscall`](super::Plugin::on_syscall) and [`on_syscall_return`](super::Plugin::on_syscall_return).
        const SYSCALLS = 1 << 7;
        /// [`on_module_load`](super::Plugin::on_module_load) and [`on_module_unload`](super::Plugin::on_module_unload).
        const MODULES = 1 << 8;
        /// [`allow_fork`](super::Plugin::allow_fork).
        const FORK_VETO = 1 << 9;
        /// [`on_fork`](super::Plugin::on_fork).
        const FORKS = 1 << 10;
        /// [`on_switch`](super::Plugin::on_switch).
        const SWITCHES = 1 << 11;
        /// [`on_path_end`](super::Plugin::on_path_end).
        const PATH_ENDS = 1 << 12;
        /// [`on_timer`](super::Plugin::on_timer).
        const TIMER = 1 << 13;
        /// [`on_guest_instruction`](super::Plugin::on_guest_instruction).
        const GUEST_INSTRUCTIONS = 1 << 14;
        /// [`weigh`](super::Plugin::weigh).
        const WEIGHTS = 1 << 15;
        /// [`on_waiting`](super::Plugin::on_waiting) and [`select`](super::Plugin::select).
        const SEARCH = 1 << 16;

        /// The events that are chosen for each instruction.
        const IN_BLOCK = Self::INSTRUCTIONS.bits() | Self::MEMORY.bits() | Self::MEMORY_VALUES.bits();
        /// The events that are chosen for each block.
        const CODE = Self::IN_BLOCK.bits() | Self::BLOCKS.bits() | Self::CALLS.bits();
    }
}

/// A straight run of instructions. It also ends before a hook, and after 64 instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Block {
    /// The address of its first instruction.
    pub address: u64,
    /// The address of its last instruction.
    pub last: u64,
    /// Its length in bytes.
    pub size: u32,
    /// The number of its instructions.
    pub instructions: u32,
    /// How it ends.
    pub exit: BlockExit,
}

impl Block {
    /// The address after its last instruction.
    pub fn end(&self) -> u64 {
        self.address.wrapping_add(self.size.into())
    }
}

/// What the last instruction of a block does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum BlockExit {
    /// It goes on to the next instruction.
    Next,
    /// A jump to a fixed address.
    Jump,
    /// A jump to a computed address.
    IndirectJump,
    /// A conditional jump.
    Branch,
    /// A call of a fixed address.
    Call,
    /// A call of a computed address.
    IndirectCall,
    /// One round of a string instruction with a `rep` prefix.
    Repeat,
    /// A return.
    Return,
    /// A system call.
    Syscall,
    /// It faults, is not supported, or is S2E's guest instruction.
    Trap,
}

/// A load or a store. One of more than eight bytes comes as several.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    /// The address of the instruction.
    pub pc: u64,
    /// The address of the first byte.
    pub address: Value,
    /// The number of bytes.
    pub size: u32,
    /// Whether it is a store.
    pub is_write: bool,
}

/// A call instruction that has run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Call {
    /// The address of the instruction.
    pub from: u64,
    /// The address that was called. For a function of another module it is usually a stub in the PLT.
    pub target: u64,
    /// The address after the instruction.
    pub return_address: u64,
}

/// A return from a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Return {
    /// The address of the return instruction, or of the function if that was skipped.
    pub from: u64,
    /// Where the path goes on.
    pub target: u64,
}

/// A system call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Syscall {
    /// The mode of the process that makes it.
    pub bitness: crate::x86::Bitness,
    /// Its number in that mode.
    pub number: u64,
    /// The six registers that can hold its arguments.
    pub arguments: [Value; 6],
}

impl Syscall {
    /// Its name in Linux's table for its mode, such as `read` or `mmap2`.
    pub fn name(&self) -> Option<&'static str> {
        crate::linux::syscall_name(self.bitness, self.number)
    }
}

/// A state that is split in two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    /// The address of the instruction or hook that forks.
    pub address: u64,
    /// What tells the sides apart. There is none between the first states of a run, which count as forks of state 0.
    pub condition: Option<Term>,
    /// The side of the condition that the state itself takes. It keeps its id and its example.
    pub side: bool,
    /// The id of the new state, which takes the other side. A path that is being retraced makes none.
    pub other: Option<u64>,
}

/// A program or library in the state's address space.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleInfo {
    /// The last part of its path, safe to print.
    pub name: String,
    /// Where its file is.
    #[serde(with = "path_as_bytes")]
    pub path: PathBuf,
    /// Whether it is the program itself.
    pub is_program: bool,
    /// What to add, wrapping, to an address of the file's own to get the address at run time.
    pub bias: u64,
    /// The addresses that it takes up at run time.
    pub range: std::ops::Range<u64>,
    /// Its loaded segments.
    pub segments: Vec<Segment>,
}

impl ModuleInfo {
    pub(crate) fn new(module: &Module, is_program: bool) -> Self {
        let (name, path, segments) = (module.name(), module.path().to_owned(), module.segments().collect());
        Self { name, path, is_program, bias: module.bias(), range: module.range(), segments }
    }
}

/// Serde's own form of a path refuses one that is not UTF-8.
mod path_as_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}
