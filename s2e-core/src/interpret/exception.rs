//! The signals that faulting instructions raise.

use super::{Cpu, Event};
use crate::ending::{Signal, StopReason};
use crate::ir::{Trap, is_canonical};
use crate::memory::{Access, Fault};
use crate::path::Interrupt;
use crate::value::Value;

/// A byte of code with more values than this ends its path.
const MOST_CODE_VALUES: usize = 16;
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

/// Why no whole instruction could be fetched at `address`. If a byte of it has only a few values, the path forks on them
/// and can try again.
#[cold]
pub(super) fn mend_fetch(cpu: &mut Cpu, address: u64) -> Result<(), Event> {
    for byte in (0..LONGEST_INSTRUCTION).map(|offset| address.wrapping_add(offset)) {
        cpu.memory.check(byte, 1, Access::Execute).map_err(|fault| Exception::of_access(fault, false))?;
        let Ok(Value::Symbolic(term)) = cpu.memory.load(byte, 1) else { continue };
        let count = cpu.decider.consult(|solver, known| {
            solver.values(known, &term, MOST_CODE_VALUES + 1).map_or(u64::MAX, |values| values.len() as u64)
        });
        if count > MOST_CODE_VALUES as u64 {
            break;
        }
        let value = cpu.decider.pin_term(&term)? as u8;
        cpu.registers.pc = address;
        return Ok(cpu.memory.patch(byte, &vec![value].into()).map_err(|fault| Exception::of_access(fault, false))?);
    }
    Err(Interrupt::stop(StopReason::SymbolicCode, "the bytes of this instruction depend on the input").into())
}
