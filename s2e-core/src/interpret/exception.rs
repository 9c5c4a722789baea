//! The signals that faulting instructions raise.

use super::Event;
use crate::ending::{Signal, StopReason};
use crate::ir::{Trap, is_canonical};
use crate::memory::{Access, Fault, Memory};
use crate::path::Interrupt;

/// The longest x86 instruction, in bytes.
const LONGEST_INSTRUCTION: u64 = 15;

/// A fault of the guest's CPU.
#[derive(Debug)]
pub(crate) struct Exception {
    pub signal: Signal,
    pub detail: String,
    /// The access that was refused, if it was one.
    pub fault: Option<Fault>,
    /// It is a jump that the input can send almost anywhere.
    pub controls_pc: bool,
}

impl Exception {
    pub fn new(signal: Signal, detail: impl ToString) -> Self {
        Self { signal, detail: detail.to_string(), fault: None, controls_pc: false }
    }

    #[cold]
    pub(super) fn of_access(fault: Fault, on_stack: bool) -> Self {
        let signal = if on_stack && !is_canonical(fault.address) { Signal::BUS } else { fault.signal() };
        Self { fault: Some(fault), ..Self::new(signal, fault) }
    }

    #[cold]
    pub(super) fn of_jump(target: u64) -> Self {
        Self::new(Signal::SEGV, format_args!("jump to {target:#x}, which is not a valid address"))
    }

    #[cold]
    pub(super) fn of_trap(trap: Trap) -> Self {
        match trap {
            Trap::Arithmetic => Self::new(Signal::FPE, "division by zero, or a result that does not fit"),
            Trap::InvalidOpcode => Self::new(Signal::ILL, "invalid instruction"),
            Trap::Protection => Self::new(Signal::SEGV, "misaligned access or privileged instruction"),
            Trap::Breakpoint => Self::new(Signal::TRAP, "breakpoint"),
        }
    }
}

/// Why no whole instruction could be fetched at `address`.
#[cold]
pub(super) fn of_fetch(memory: &Memory, address: u64) -> Event {
    for byte in (0..LONGEST_INSTRUCTION).map(|offset| address.wrapping_add(offset)) {
        if let Err(fault) = memory.check(byte, 1, Access::Execute) {
            return Exception::of_access(fault, false).into();
        }
        if memory.load(byte, 1).is_ok_and(|value| value.as_concrete().is_none()) {
            break;
        }
    }
    Interrupt::stop(StopReason::SymbolicCode, "the bytes of this instruction depend on the input").into()
}
