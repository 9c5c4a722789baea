//! From a fault of the CPU to its signal, with all that a handler can learn about it.

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};

use super::Machine;
use super::handlers::Trap;
use super::signals::{Effect, Info, set_of};
use crate::ending::{Signal, StopReason};
use crate::expr::Term;
use crate::interpret::Exception;
use crate::memory::{Access, Fault, PAGE_SIZE, Region};
use crate::path::{Decider, Interrupt};
use crate::registers::Slot;
use crate::value::Value;

const FPE_INTDIV: i32 = 1;
const ILL_ILLOPN: i32 = 2;
const SEGV_MAPERR: u64 = 1;
const SEGV_ACCERR: u64 = 2;

/// The CPU's numbers for its exceptions.
const DIVIDE_ERROR: u64 = 0;
const BREAKPOINT: u64 = 3;
const OVERFLOW: u64 = 4;
const OUT_OF_BOUNDS: u64 = 5;
const INVALID_OPCODE: u64 = 6;
const STACK_FAULT: u64 = 12;
const GENERAL_PROTECTION: u64 = 13;
const PAGE_FAULT: u64 = 14;

fn without_address(signal: Signal, number: u64) -> (Info, Trap) {
    (Info::new(signal, libc::SI_KERNEL, [0.into(), 0.into()]), Trap { number, ..Trap::default() })
}

impl Machine {
    /// As in Linux, blocking or ignoring the signal of a fault does not save the program.
    fn handles_fault(&self, signal: Signal) -> bool {
        self.kernel.process.signals.effect(signal) == Effect::Handler
            && self.kernel.thread.blocked & set_of(signal) == 0
    }

    /// Whether a fault with this signal would end the path at once, so that nothing sees what came just before it.
    pub fn is_fatal(&self, signal: Signal) -> bool {
        self.kernel.process.id == super::identity::PID
            && self.check_not_traced(signal).is_ok()
            && !self.handles_fault(signal)
    }

    /// Sends the signal for a fault of the instruction at the program counter. If it forks, that runs again.
    pub(crate) fn raise(&mut self, exception: &Exception, decider: &mut Decider) -> Result<(), Interrupt> {
        let (signal, pc) = (exception.signal, self.registers.pc);
        self.check_not_traced(signal)?;
        if !self.handles_fault(signal) {
            return self.die(signal, &exception.detail);
        }
        let symbolic = self.registers.term(Slot::FAULT_ADDRESS).cloned();
        let at_pc = |code, number| (Info::new(signal, code, [pc.into(), 0.into()]), Trap { number, ..Trap::default() });
        let instruction = self.instruction_at(pc);
        let (info, trap) = match (exception.fault, signal, instruction.mnemonic()) {
            // One target has stood for all that fault. The frame tells them apart.
            (Some(Fault { access: Access::Execute, .. }), ..) if !exception.controls_pc && symbolic.is_some() => {
                self.registers.pc = decider.pin(&self.registers.get(Slot::FAULT_ADDRESS))?;
                self.registers.set(Slot::FAULT_ADDRESS, 0);
                return Ok(());
            }
            (Some(fault), ..) => self.describe_access(signal, fault, symbolic, decider)?,
            (None, Signal::FPE, Mnemonic::Div | Mnemonic::Idiv | Mnemonic::Aam) => at_pc(FPE_INTDIV, DIVIDE_ERROR),
            (None, Signal::ILL, _) => at_pc(ILL_ILLOPN, INVALID_OPCODE),
            (None, Signal::SEGV, Mnemonic::Into) => without_address(signal, OVERFLOW),
            (None, Signal::SEGV, Mnemonic::Bound) => without_address(signal, OUT_OF_BOUNDS),
            (None, Signal::SEGV, _) => {
                // It may be a jump, and some of its targets may be canonical.
                decider.pin(&self.registers.get(Slot::FAULT_ADDRESS))?;
                without_address(signal, GENERAL_PROTECTION)
            }
            (None, Signal::TRAP, Mnemonic::Int3 | Mnemonic::Int) => without_address(signal, BREAKPOINT),
            _ => {
                let detail = format_args!("a handler for {signal} from `{instruction}`");
                return Err(Interrupt::stop(StopReason::UnsupportedInstruction, detail));
            }
        };
        if matches!(trap.number, BREAKPOINT | OVERFLOW) {
            self.registers.pc = instruction.next_ip();
        }
        self.enter_handler(&info, trap, decider).inspect_err(|_| self.registers.pc = pc)?;
        self.registers.set(Slot::FAULT_ADDRESS, 0);
        Ok(())
    }

    /// The SIGSEGV that the kernel sends when it cannot use a handler's frame.
    pub(super) fn force_segv(&mut self, detail: &str, decider: &mut Decider) -> Result<(), Interrupt> {
        if !self.handles_fault(Signal::SEGV) {
            return self.die(Signal::SEGV, detail);
        }
        let (info, trap) = without_address(Signal::SEGV, 0);
        self.enter_handler(&info, trap, decider)
    }

    fn instruction_at(&self, address: u64) -> Instruction {
        let byte = |offset| Some(self.memory.load(address.wrapping_add(offset), 1).ok()?.as_concrete()? as u8);
        Decoder::with_ip(
            self.bitness().bits(),
            &(0..15).map_while(byte).collect::<Vec<_>>(),
            address,
            DecoderOptions::NONE,
        )
        .decode()
    }

    /// `symbolic` is where the access starts, if that depends on the input. The handler then sees a term too.
    fn describe_access(
        &self,
        signal: Signal,
        fault: Fault,
        symbolic: Option<Term>,
        decider: &mut Decider,
    ) -> Result<(Info, Trap), Interrupt> {
        let lies_in = |address: &Term, wanted: &dyn Fn(&Region) -> bool| {
            let regions = self.memory.regions().iter().filter(|region| wanted(region));
            Term::any(regions.map(|it| (address - it.range.start).ult(it.range.end - it.range.start)))
        };
        let address = symbolic.map_or(Term::constant(fault.address, 64), |start| {
            let starts_well = lies_in(&start, &|region| region.refusal(fault.access).is_none());
            Term::ite(&starts_well, &((&start | (PAGE_SIZE - 1)) + 1), &start)
        });
        if !decider.branch(&(&address + (1 << 47)).ult(1 << 48))? {
            return Ok(without_address(signal, if signal == Signal::BUS { STACK_FAULT } else { GENERAL_PROTECTION }));
        }
        let code = match signal {
            Signal::BUS => (libc::BUS_ADRERR as u64).into(),
            _ => {
                let [mapped, unmapped] = [SEGV_ACCERR, SEGV_MAPERR].map(|code| Term::constant(code, 32));
                Term::ite(&lies_in(&address, &|_| true), &mapped, &unmapped).into()
            }
        };
        // The bit for user mode, and those for a write and a fetch.
        let error = match fault.access {
            Access::Read => 4,
            Access::Write => 4 | 2,
            Access::Execute => 4 | 16,
        };
        let address = Value::from(address);
        let info = Info { signal, code, fields: [address.clone(), 0.into()] };
        Ok((info, Trap { number: PAGE_FAULT, error, address: Some(address) }))
    }
}
