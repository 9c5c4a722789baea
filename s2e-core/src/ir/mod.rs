//! The intermediate representation: what a block of guest instructions does, in a few printable operations.
//!
//! The lifter writes it through a [`Builder`]; the interpreter and the JIT both run it. Values are 1 to 64 bits wide,
//! and each is assigned once.
//!
//! An instruction can be *restarted*: it writes registers only after the last operation that can fault or fork, and
//! it stores only after its last load. So either tier can stop at any operation and leave the state as it was before
//! the instruction. The one inexact thing at such a stop is a flag that the block overwrites without reading it.

mod builder;
pub(crate) mod intrinsic;
mod print;
mod prune;

pub(crate) use builder::Builder;
pub(crate) use intrinsic::Intrinsic;

use crate::expr::{BinaryOp, UnaryOp, mask, signed};
use crate::registers::{Slot, SlotSet};

/// A value inside a block: a constant, or the result of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Temp {
    index: u16,
    width: u8,
}

impl Temp {
    pub fn numbered(index: usize, width: u32) -> Self {
        Self { index: index as u16, width: width as u8 }
    }

    #[inline]
    pub fn index(self) -> usize {
        self.index.into()
    }

    #[inline]
    pub fn width(self) -> u32 {
        self.width.into()
    }
}

/// An exception that an instruction raises. Faults of memory accesses are not among them: the memory reports those.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Trap {
    /// #DE, and unmasked floating-point exceptions: SIGFPE.
    Arithmetic,
    /// #UD: SIGILL.
    InvalidOpcode,
    /// #GP, as from a misaligned vector access or a privileged instruction: SIGSEGV.
    Protection,
    /// #BP and #DB: SIGTRAP.
    Breakpoint,
}

/// Where a memory access goes: `base + offset`, wrapping at 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub base: Temp,
    pub offset: i32,
    /// It goes through the stack segment, where a non-canonical address is SIGBUS and not SIGSEGV.
    pub on_stack: bool,
}

/// Whether the top 17 bits of `address` are all the same. The CPU refuses any other address.
#[inline]
pub(crate) fn is_canonical(address: u64) -> bool {
    address.wrapping_add(1 << 47) >> 48 == 0
}

/// One step of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Op {
    /// The low bits of a slot.
    Get(Slot),
    /// Writes a slot, filling it up with zeros.
    Put(Slot, Temp),
    /// Writes the four slots of the lazy flags.
    SetFlags(u16, [Temp; 3]),
    Load(Address),
    Store(Address, Temp),
    Unary(UnaryOp, Temp),
    Binary(BinaryOp, Temp, Temp),
    Ite(Temp, Temp, Temp),
    /// The bits from the given one upward.
    Extract(Temp, u8),
    ZeroExtend(Temp),
    SignExtend(Temp),
    /// High part, low part.
    Concat(Temp, Temp),
    Call(Intrinsic, [Temp; 3]),
    /// The operand, made concrete by one path for each of its values.
    Pin(Temp),
    /// Like `Pin`, for the target of a jump. It faults on one that is not [canonical](is_canonical).
    Target(Temp),
    TrapIf(Temp, Trap),
    /// If the condition holds, the instruction, which is the block's last, does nothing.
    SkipIf(Temp),
}

impl Op {
    /// Whether the block can stop here, at a fault or a fork.
    fn can_leave(&self) -> bool {
        use UnaryOp::{LeadingZeros, TrailingZeros};
        self.can_stop_on_words()
            || matches!(
                self,
                Self::Call(..) | Self::Ite(..) | Self::Pin(_) | Self::Unary(LeadingZeros | TrailingZeros, _)
            )
    }

    /// Whether the block can stop here even though nothing is symbolic.
    pub fn can_stop_on_words(&self) -> bool {
        matches!(self, Self::Load(_) | Self::Store(..) | Self::TrapIf(..) | Self::Target(_) | Self::SkipIf(_))
    }

    /// Whether it matters even if nothing uses its result.
    fn has_effect(&self) -> bool {
        matches!(
            self,
            Self::Put(..) | Self::SetFlags(..) | Self::Load(_) | Self::Store(..) | Self::TrapIf(..) | Self::SkipIf(_)
        )
    }

    /// The result, of `width` bits, of an operation that only computes. `value` gives its operands.
    #[inline(always)]
    pub fn compute(&self, width: u32, value: impl Fn(Temp) -> u64) -> u64 {
        match *self {
            Self::Unary(op, a) => op.apply(width, value(a)),
            Self::Binary(op, a, b) => op.apply(a.width(), value(a), value(b)),
            Self::Ite(condition, a, b) => value(if value(condition) != 0 { a } else { b }),
            Self::Extract(a, low) => value(a) >> low & mask(width),
            Self::ZeroExtend(a) | Self::Pin(a) => value(a),
            Self::SignExtend(a) => signed(value(a), a.width()) as u64 & mask(width),
            Self::Concat(high, low) => value(high) << low.width() | value(low),
            Self::Call(intrinsic, operands) => intrinsic.apply(operands.map(value)) & mask(width),
            _ => unreachable!("{self:?} has an effect"),
        }
    }

    #[inline(always)]
    pub fn for_each_operand(&mut self, mut visit: impl FnMut(&mut Temp)) {
        match self {
            Self::Get(_) => {}
            Self::Put(_, a) | Self::Unary(_, a) | Self::Extract(a, _) | Self::TrapIf(a, _) => visit(a),
            Self::ZeroExtend(a) | Self::SignExtend(a) | Self::Pin(a) | Self::Target(a) | Self::SkipIf(a) => visit(a),
            Self::Load(address) => visit(&mut address.base),
            Self::Store(Address { base: a, .. }, b) | Self::Binary(_, a, b) | Self::Concat(a, b) => {
                [a, b].into_iter().for_each(visit);
            }
            Self::Ite(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Self::SetFlags(_, operands) | Self::Call(_, operands) => operands.iter_mut().for_each(visit),
        }
    }
}

/// An operation, and where its result goes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement {
    pub op: Op,
    pub result: Temp,
}

/// Where a jump leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Destination {
    Direct(u64),
    /// The result of an [`Op::Target`], and so concrete.
    Computed(Temp),
}

/// Why a jump is made. The meaning is the same for all; plugins and the search use it as a hint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JumpKind {
    Plain,
    Call,
    Return,
}

/// How a block ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Jump(Destination, JumpKind),
    /// To the address if the condition holds, else to the end of the block.
    Branch(Temp, u64),
    /// The kernel takes over, with the program counter at the end of the block.
    Syscall,
    /// The last instruction always raises this.
    Trap(Trap),
    /// The lifter does not know the last instruction, which is given as text.
    Unsupported(String),
    /// The last instruction reaches into memory that cannot be executed.
    Truncated,
}

/// A guest instruction of a block.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub address: u64,
    /// Its statements start here, and end where those of the next one start.
    pub first_statement: usize,
}

/// A straight run of guest instructions with one way in and one way out.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub address: u64,
    /// The address after its last instruction.
    pub end: u64,
    pub instructions: Vec<Instruction>,
    /// The values of the first temps. The statements' results follow them, in order.
    pub constants: Vec<u64>,
    pub statements: Vec<Statement>,
    pub exit: Exit,
    /// Its last instruction is no jump: it ends only because it is full, or the next must start a block.
    pub is_cut: bool,
    /// If the block reads the flags that it is entered with: the only kind of lazy flags for which it is right.
    pub entry_flags: Option<u16>,
    /// It overwrites the flags without reading them first.
    pub kills_flags: bool,
    /// The slots that it reads or writes.
    pub touched: SlotSet,
}

impl Block {
    /// The most temps that a block has.
    pub const MAX_TEMPS: usize = 4096;

    #[inline]
    pub fn constant(&self, temp: Temp) -> Option<u64> {
        self.constants.get(temp.index()).copied()
    }

    /// The operation that gives `temp`, unless it is a constant.
    #[inline]
    pub fn op_of(&self, temp: Temp) -> Option<Op> {
        Some(self.statements[temp.index().checked_sub(self.constants.len())?].op)
    }

    /// The position in `instructions` of the one that a statement belongs to.
    pub fn instruction_of(&self, statement: usize) -> usize {
        self.instructions.partition_point(|instruction| instruction.first_statement <= statement) - 1
    }

    /// Whether its last instruction can be skipped.
    pub fn can_skip(&self) -> bool {
        self.statements.iter().any(|statement| matches!(statement.op, Op::SkipIf(_)))
    }

    /// Whether it can fault while the flags are those that it was entered with.
    pub fn faults_early(&self) -> bool {
        let mut before = self.statements.iter().take_while(|statement| !matches!(statement.op, Op::SetFlags(..)));
        before.any(|statement| statement.op.can_stop_on_words())
    }

    /// Whether the block is right when entered with this kind of lazy flags.
    #[inline]
    pub fn accepts_flags(&self, kind: u64) -> bool {
        self.entry_flags.is_none_or(|expected| u64::from(expected) == kind)
    }
}
