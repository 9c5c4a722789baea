//! The protobuf messages of a trace. S2E's readers take every field as required, so zeros are written too.

use prost::{DecodeError, Message};

/// What every entry starts with.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Header {
    /// The state that the entry belongs to.
    #[prost(uint32, required, tag = 1)]
    pub state_id: u32,
    /// Microseconds, from some moment before the first entry.
    #[prost(uint64, required, tag = 2)]
    pub timestamp: u64,
    /// The address space.
    #[prost(uint64, required, tag = 3)]
    pub address_space: u64,
    /// The process.
    #[prost(uint32, required, tag = 4)]
    pub pid: u32,
    /// The thread.
    #[prost(uint32, required, tag = 5)]
    pub tid: u32,
    /// The program counter, at run time.
    #[prost(uint64, required, tag = 6)]
    pub pc: u64,
    /// The number of the item's type.
    #[prost(uint32, required, tag = 7)]
    pub kind: u32,
}

/// A state splits at the header's program counter.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Fork {
    /// The side on which the condition holds, then the other. One of them is the state itself.
    #[prost(uint32, repeated, packed = "false", tag = 1)]
    pub children: Vec<u32>,
}

/// A program or library.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Module {
    /// The name of its file.
    #[prost(string, required, tag = 1)]
    pub name: String,
    /// The path of its file.
    #[prost(string, required, tag = 2)]
    pub path: String,
    /// The process that has it.
    #[prost(uint64, required, tag = 3)]
    pub pid: u64,
    /// The address space that has it.
    #[prost(uint64, required, tag = 4)]
    pub address_space: u64,
    /// Its loaded segments.
    #[prost(message, repeated, tag = 5)]
    pub sections: Vec<Section>,
}

/// A loaded segment.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Section {
    /// A segment of an ELF file has none.
    #[prost(string, required, tag = 1)]
    pub name: String,
    /// Its address at run time.
    #[prost(uint64, required, tag = 2)]
    pub runtime_load_base: u64,
    /// Its address as the file has it.
    #[prost(uint64, required, tag = 3)]
    pub native_load_base: u64,
    /// Its length in the file.
    #[prost(uint32, required, tag = 4)]
    pub size: u32,
    /// It can be read.
    #[prost(bool, required, tag = 5)]
    pub readable: bool,
    /// It can be written.
    #[prost(bool, required, tag = 6)]
    pub writable: bool,
    /// It can be executed.
    #[prost(bool, required, tag = 7)]
    pub executable: bool,
}

/// A process has ended.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct ProcessUnload {
    /// Its exit code.
    #[prost(uint64, required, tag = 1)]
    pub return_code: u64,
}

/// A block with the registers at its start or end.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct BlockRegisters {
    /// The block.
    #[prost(message, required, tag = 1)]
    pub data: BlockData,
    /// The registers.
    #[prost(message, required, tag = 2)]
    pub regs: Registers,
}

/// The block of a [`BlockRegisters`].
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct BlockData {
    /// As in [`Block`].
    #[prost(uint32, required, tag = 1)]
    pub tb_type: u32,
    /// The address of its first instruction.
    #[prost(uint64, required, tag = 2)]
    pub first_pc: u64,
    /// The address of its last instruction.
    #[prost(uint64, required, tag = 3)]
    pub last_pc: u64,
    /// Its length in bytes.
    #[prost(uint32, required, tag = 4)]
    pub size: u32,
}

/// The general registers.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Registers {
    /// Bit `i` says that value `i` is only an example.
    #[prost(uint32, required, tag = 1)]
    pub symb_mask: u32,
    /// In the order of their encoding.
    #[prost(uint64, repeated, packed = "false", tag = 2)]
    pub values: Vec<u64>,
}

/// Facts about the operating system.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct OsInfo {
    /// Addresses from here on are the kernel's.
    #[prost(uint64, required, tag = 1)]
    pub kernel_start: u64,
}

/// The input of a path that has ended.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct TestCase {
    /// One for each variable.
    #[prost(message, repeated, tag = 1)]
    pub items: Vec<Assignment>,
}

/// The value of one variable.
#[derive(Clone, PartialEq, Eq, Message)]
pub struct Assignment {
    /// The variable's name.
    #[prost(string, required, tag = 1)]
    pub key: String,
    /// Its bytes.
    #[prost(bytes = "vec", required, tag = 2)]
    pub value: Vec<u8>,
}

/// A load or a store.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct MemoryAccess {
    /// The address of the instruction.
    #[prost(uint64, required, tag = 1)]
    pub pc: u64,
    /// The address of the first byte.
    #[prost(uint64, required, tag = 2)]
    pub address: u64,
    /// What was read or written.
    #[prost(uint64, required, tag = 3)]
    pub value: u64,
    /// The number of bytes.
    #[prost(uint32, required, tag = 4)]
    pub size: u32,
    /// The sum of the constants of this type that apply.
    #[prost(uint32, required, tag = 5)]
    pub flags: u32,
    /// Where S2E keeps the bytes. Here it is zero.
    #[prost(uint64, required, tag = 6)]
    pub host_address: u64,
    /// S2E's buffer of concrete bytes. Here it is zero.
    #[prost(uint64, required, tag = 7)]
    pub concrete_buffer: u64,
}

impl MemoryAccess {
    /// It is a store.
    pub const WRITE: u32 = 1;
    /// The value is only an example.
    pub const SYMBOLIC_VALUE: u32 = 4;
    /// The address is only an example.
    pub const SYMBOLIC_ADDRESS: u32 = 8;
}

/// How many instructions a path has run.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct InstructionCount {
    /// That number.
    #[prost(uint64, required, tag = 1)]
    pub count: u64,
}

/// The header's state makes way for another.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct StateSwitch {
    /// The state that runs next.
    #[prost(uint32, required, tag = 1)]
    pub new_state: u32,
}

/// A block is about to run.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Block {
    /// The address of its first instruction.
    #[prost(uint64, required, tag = 1)]
    pub pc: u64,
    /// The address of its last instruction.
    #[prost(uint64, required, tag = 2)]
    pub last_pc: u64,
    /// Its length in bytes.
    #[prost(uint32, required, tag = 3)]
    pub size: u32,
    /// How it ends, from 0: in none of these ways, jump, indirect jump, conditional jump, indirect conditional jump,
    /// call, indirect call, `rep`, return, `iret`, exception, `sysenter`.
    #[prost(uint32, required, tag = 4)]
    pub tb_type: u32,
}

macro_rules! items {
    ($($(#[$doc:meta])* $variant:ident($message:ident) = $kind:literal $constant:ident,)*) => {
        /// What an entry says.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum Item {
            $($(#[$doc])* $variant($message),)*
            /// The message of a type that only S2E writes, such as a page fault.
            Other(Vec<u8>),
        }

        /// The numbers of the types, as a [`Header`] has them.
        pub mod kind {
            $($(#[$doc])* pub const $constant: u32 = $kind;)*
        }

        impl Item {
            pub(super) fn decode(kind: u32, bytes: &[u8]) -> Result<Self, DecodeError> {
                Ok(match kind {
                    $($kind => Self::$variant($message::decode(bytes)?),)*
                    _ => Self::Other(bytes.to_vec()),
                })
            }
        }
    };
}

items! {
    /// A state splits.
    Fork(Fork) = 0 FORK,
    /// A module is mapped.
    ModuleLoad(Module) = 1 MODULE_LOAD,
    /// A module is gone.
    ModuleUnload(Module) = 2 MODULE_UNLOAD,
    /// A process has ended.
    ProcessUnload(ProcessUnload) = 3 PROCESS_UNLOAD,
    /// A block is about to run, with these registers.
    BlockStart(BlockRegisters) = 4 BLOCK_START,
    /// A block has run, and left these registers.
    BlockEnd(BlockRegisters) = 5 BLOCK_END,
    /// Facts about the operating system.
    OsInfo(OsInfo) = 8 OS_INFO,
    /// A path has ended.
    TestCase(TestCase) = 10 TEST_CASE,
    /// A load or a store.
    MemoryAccess(MemoryAccess) = 11 MEMORY_ACCESS,
    /// How many instructions a path has run.
    InstructionCount(InstructionCount) = 14 INSTRUCTION_COUNT,
    /// Another state runs next.
    StateSwitch(StateSwitch) = 15 STATE_SWITCH,
    /// A block is about to run.
    Block(Block) = 16 BLOCK,
}
