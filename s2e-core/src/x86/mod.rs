//! Lifts x86 machine code to the IR. What an instruction means is written here and nowhere else.
//!
//! It covers the integer instructions, the x87 unit, and the vector extensions of x86-64-v3, in 64-bit and 32-bit mode.
//! Each family has a file, which starts with a table from its instructions to their meanings. Every meaning is
//! checked against the host's CPU.

mod arithmetic;
mod bit_fields;
mod bits;
mod control;
mod cpuid;
mod decimal;
mod flags;
mod float_state;
pub(crate) mod flow;
mod lifter;
mod operands;
#[cfg(all(test, target_arch = "x86_64", target_os = "linux"))]
mod oracle;
pub mod reg;
pub(crate) mod segments;
mod shift;
mod string;
mod system;
#[cfg(test)]
mod tests;
mod transfer;
mod vector;
mod x87;

pub(crate) use lifter::{LiftOptions, lift, spell_out_flags};

pub use crate::registers::Bitness;
use crate::registers::Registers;

/// The registers that Linux gives a new process, before it sets the program counter and the stack pointer.
pub(crate) fn initial_registers(bitness: Bitness) -> Registers {
    let mut registers = Registers::default();
    registers.bitness = bitness;
    registers.set(reg::MXCSR, reg::INITIAL_MXCSR);
    registers.set(reg::X87_CONTROL, reg::INITIAL_X87_CONTROL);
    registers
}
