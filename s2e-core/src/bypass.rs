//! Says at which calls a hook has nothing to do, so that they stay in compiled code.

use crate::memory::{Memory, read_word};
use crate::registers::{Bitness, Registers, Slot};
use crate::value::Value;
use crate::x86::reg;

/// The registers that hold a function's first arguments. The others follow the return address.
#[inline]
pub(crate) fn argument_registers(bitness: Bitness) -> &'static [Slot] {
    match bitness {
        Bitness::Bits32 => &[],
        Bitness::Bits64 => &[reg::RDI, reg::RSI, reg::RDX, reg::RCX, reg::R8, reg::R9],
    }
}

/// A test of a call, at the function's first instruction. Where it passes, the hook is left out.
///
/// The answer must depend on nothing but the path. It is then the same on each tier and in each worker.
pub enum Bypass {
    /// The arguments at these positions are concrete. Compiled code pays nothing for those in registers.
    Concrete(&'static [usize]),
    /// The function says so. Compiled code calls it each time, so it should take only nanoseconds.
    If(Box<dyn Fn(&Glance) -> bool>),
}

impl Bypass {
    /// Whether the hook is left out.
    #[inline]
    pub fn passes(&self, glance: &Glance) -> bool {
        match self {
            Self::Concrete(positions) => positions.iter().all(|&position| glance.number(position, 64).is_some()),
            // A panic cannot pass through compiled code.
            Self::If(test) => std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(glance))).unwrap_or(false),
        }
    }

    /// The registers that must be concrete, if it asks for nothing else.
    pub(crate) fn registers(&self, bitness: Bitness) -> Option<Vec<Slot>> {
        let Self::Concrete(positions) = self else { return None };
        positions.iter().map(|&position| argument_registers(bitness).get(position).copied()).collect()
    }
}

/// A look at a call, at the function's first instruction. It changes nothing and asks nothing about the input.
pub struct Glance<'a> {
    registers: &'a Registers,
    memory: &'a Memory,
    /// Finds the rest of a concrete chunk sooner than the memory does, where it can.
    shortcut: &'a dyn Fn(u64) -> Option<&'a [u8]>,
}

impl<'a> Glance<'a> {
    #[inline]
    pub(crate) fn new(registers: &'a Registers, memory: &'a Memory) -> Self {
        Self { registers, memory, shortcut: &|_| None }
    }

    #[inline]
    pub(crate) fn with_shortcut(self, shortcut: &'a dyn Fn(u64) -> Option<&'a [u8]>) -> Self {
        Self { shortcut, ..self }
    }

    /// The bytes of a pointer.
    #[inline]
    pub fn word_size(&self) -> usize {
        self.registers.bitness.bytes()
    }

    /// An argument as [`State::argument`](crate::State::argument) gives it, unless it cannot be read.
    #[inline]
    pub fn argument(&self, position: usize) -> Option<Value> {
        let registers = argument_registers(self.registers.bitness);
        match registers.get(position) {
            Some(&register) => Some(self.registers.get(register)),
            None => self.on_stack(1 + position - registers.len()),
        }
    }

    /// The low `width` bits of an argument, unless they are symbolic.
    #[inline]
    pub fn number(&self, position: usize, width: u32) -> Option<u64> {
        match self.argument(position)? {
            Value::Concrete(number) => Some(number & crate::expr::mask(width)),
            symbolic => symbolic.truncate(width).as_concrete(),
        }
    }

    /// Where the function returns to, unless that is symbolic.
    pub fn return_address(&self) -> Option<u64> {
        self.on_stack(0)?.as_concrete()
    }

    #[inline]
    fn on_stack(&self, index: usize) -> Option<Value> {
        let (top, size) = (self.registers.get(reg::RSP).as_concrete()?, self.word_size());
        self.load(top.wrapping_add((index * size) as u64), size)
    }

    /// The word of one to eight bytes at `address`, unless it cannot be read.
    #[inline]
    pub fn load(&self, address: u64, size: usize) -> Option<Value> {
        let concrete = (self.shortcut)(address).and_then(|bytes| bytes.get(..size));
        concrete.map(|bytes| Value::Concrete(read_word(bytes))).or_else(|| self.memory.load(address, size).ok())
    }

    /// As [`Memory::concrete_at`].
    #[inline]
    pub fn concrete_at(&self, address: u64) -> &'a [u8] {
        (self.shortcut)(address).unwrap_or_else(|| self.memory.concrete_at(address))
    }
}
