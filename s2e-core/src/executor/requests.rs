//! What a program asks of the world and plugins may answer: system calls, and S2E's guest instruction.

use super::dispatch::Stage;
use super::engine::Engine;
use super::follow::Cursor;
use super::runner::Stop;
use crate::memory::Access;
use crate::path::{Decider, Interrupt};
use crate::plugin::{Actor, Context, Events, Level, Syscall, Verdict, View};
use crate::state::State;
use crate::x86::reg;

pub(super) const GUEST_INSTRUCTION_LENGTH: u64 = 10;

impl State {
    /// The last eight bytes of the instruction at the program counter, if it is S2E's.
    pub(super) fn guest_instruction(&self) -> Option<[u8; 8]> {
        self.memory().check(self.pc(), GUEST_INSTRUCTION_LENGTH, Access::Execute).ok()?;
        let bytes = self.memory().read(self.pc(), GUEST_INSTRUCTION_LENGTH as usize).ok()?;
        bytes.as_concrete()?.strip_prefix(&[0x0f, 0x3f])?.try_into().ok()
    }

    fn syscall(&self, number: u64) -> Syscall {
        let arguments = crate::linux::argument_registers(self.bitness()).map(|slot| self.register(slot));
        Syscall { bitness: self.bitness(), number, arguments }
    }
}

impl Engine {
    /// Carries out the system call at `address`, which the program counter is past.
    pub(super) fn syscall(&mut self, state: &mut State, address: u64, slice: &mut i64) -> Result<Stop, Interrupt> {
        let (next, solver) = (state.pc(), &mut self.runner.solver);
        state.machine.registers.pc = address;
        state.progress.instructions -= 1;
        let number = Decider::new(&mut state.path, solver).pin(&state.machine.registers.get(reg::RAX).truncate(32))?;
        let call = state.syscall(number);
        let is_wanted = |_, events: Events| events.contains(Events::SYSCALLS);
        let has_moved =
            self.plugins.offer(state, solver, (Stage::Request, 0), is_wanted, |plugin, host| {
                match plugin.on_syscall(host, &call)? {
                    Verdict::Return(result) => {
                        host.set_register(reg::RAX, &result);
                        host.set_pc(next);
                        Ok(Verdict::Continue)
                    }
                    verdict => Ok(verdict),
                }
            })?;
        let stop = if has_moved {
            Stop::Called
        } else {
            state.machine.registers.pc = next;
            state.progress.instructions += 1;
            self.runner.syscall(state, address, slice)
        };
        if matches!(stop, Stop::Called) && state.pc() == next {
            Cursor::of_mut(state).return_from_kernel(call);
        }
        Ok(stop)
    }

    /// Lets the first plugin that knows it carry out the guest instruction at the program counter.
    pub(super) fn guest_instruction(&mut self, state: &mut State, operands: [u8; 8]) -> Result<(), Interrupt> {
        let (address, solver) = (state.pc(), &mut self.runner.solver);
        let next = address + GUEST_INSTRUCTION_LENGTH;
        if !state.annex_says(|annex| annex.is_unreplayable) {
            state.annex_mut().is_unreplayable = true;
        }
        let is_wanted = |_, events: Events| events.contains(Events::GUEST_INSTRUCTIONS);
        let is_done = self.plugins.offer(state, solver, (Stage::Request, 0), is_wanted, |plugin, host| {
            if plugin.on_guest_instruction(host, operands)? && host.pc() == address {
                host.set_pc(next);
            }
            Ok(Verdict::Continue)
        })?;
        if !is_done {
            let text = format!("No plugin knows the guest instruction {:#04x} at {address:#x}", operands[1]);
            Context::new(state, solver, &mut self.plugins.services, Actor::User).log(Level::Warning, &text);
            state.machine.registers.pc = next;
            state.progress.instructions += 1;
        }
        Ok(())
    }
}
