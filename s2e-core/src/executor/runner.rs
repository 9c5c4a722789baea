//! Runs one state on the processor and the kernel.

use std::sync::atomic::AtomicBool;

use crate::ending::{Outcome, Signal};
use crate::history::{self, Scribe};
use crate::interpret::{Cpu, Event, Planned};
use crate::path::{Decider, Fork, Interrupt};
use crate::processor::{Budget, Halt, Processor};
use crate::solver::Solver;
use crate::state::State;
use crate::x86::reg;

/// What a system call costs, in compiled instructions.
const SYSCALL_COST: i64 = 1000;
/// An IFUNC resolver looks at a few feature bits.
const LONGEST_RESOLVER: u64 = 100_000;

/// Why a state stopped running.
pub(crate) enum Stop {
    /// The kernel has done something for it, and it can go on.
    Called,
    /// It is at a watched address whose hooks have not run.
    Watched,
    /// Its instructions or its time slice are used up, or the run was cancelled.
    Budget,
    /// The conditional jump at `address` can go both ways: to `taken`, or on to the program counter.
    Branch { fork: Fork, address: u64, taken: u64 },
    /// It is past the system call at this address, which the kernel has yet to carry out.
    Syscall(u64),
    /// It is at S2E's guest instruction, which has these operands.
    Guest([u8; 8]),
    /// It forks before the instruction at the program counter, or ends there.
    Interrupt(Interrupt),
    /// It ends at a jump that the input can send almost anywhere.
    Hijacked(Interrupt),
}

/// What all the states of a thread share to run.
#[derive(Default)]
pub(crate) struct Runner {
    pub processor: Processor,
    pub solver: Solver,
    /// What running code has cost so far without the solver, in compiled instructions.
    pub work: u64,
    /// Only an engine whose chapters somebody takes has one.
    pub scribe: Option<Box<Scribe>>,
    pub halts_at_syscalls: bool,
    pub halts_at_guest_instructions: bool,
    /// For the instructions that plugins watch one by one.
    stepper: Option<Box<Processor>>,
}

impl Runner {
    /// Lets the kernel switch threads and deliver signals, if it is time to. It comes before each run.
    #[inline]
    pub fn attend(&mut self, state: &mut State) -> Result<(), Interrupt> {
        if state.progress.instructions < state.machine.attention_due() {
            return Ok(());
        }
        state.machine.attend(state.progress.instructions, &mut Decider::new(&mut state.path, &mut self.solver))
    }

    /// Puts the solver's latest work down to the instruction at `address`.
    #[inline]
    pub fn note_solving(&mut self, state: &State, address: u64) {
        if let Some(timed) = self.solver.take_timed()
            && let Some(scribe) = &mut self.scribe
        {
            scribe.solved(&state.machine, address, timed);
        }
    }

    #[inline]
    pub fn note_fork(&mut self, parent: &State, address: u64, child: u64) {
        if let Some(scribe) = &mut self.scribe {
            scribe.fork(&parent.machine, address, parent.id(), child);
        }
    }

    pub fn note(&mut self, event: history::Event) {
        self.scribe.iter_mut().for_each(|scribe| scribe.event(event));
    }

    /// Runs `state` until something happens, taking the cost from `slice`.
    #[inline]
    pub fn run(&mut self, state: &mut State, most_instructions: u64, slice: &mut i64, cancel: &AtomicBool) -> Stop {
        self.run_on(false, state, most_instructions, slice, cancel)
    }

    /// Runs one instruction of `state`, whatever is watched.
    pub fn step(&mut self, state: &mut State, slice: &mut i64, cancel: &AtomicBool) -> Stop {
        self.run_on(true, state, state.progress.instructions + 1, slice, cancel)
    }

    /// The memory accesses that the next instruction of `state` will make.
    pub fn rehearse(&mut self, state: &mut State, with_values: bool) -> Result<Vec<Planned>, Interrupt> {
        let is_secret = &state.machine.secrets();
        let (registers, memory) = (&mut state.machine.registers, &mut state.machine.memory);
        let mut cpu = Cpu { registers, memory, decider: Decider::new(&mut state.path, &mut self.solver), is_secret };
        self.stepper.get_or_insert_with(Processor::stepping).rehearse(&mut cpu, with_values)
    }

    #[inline]
    fn run_on(
        &mut self,
        steps: bool,
        state: &mut State,
        most_instructions: u64,
        slice: &mut i64,
        cancel: &AtomicBool,
    ) -> Stop {
        self.note_solving(state, state.pc());
        if state.machine.catches_faults() {
            self.processor.keep_flags_for_faults();
        }
        let progress = &mut state.progress;
        let mut budget = Budget {
            retired: progress.instructions,
            most_retired: most_instructions.min(state.machine.attention_due()),
            slice: *slice,
            reported: progress.hooked_at,
        };
        let (is_secret, solved) = (&state.machine.secrets(), self.solver.work());
        let (registers, memory) = (&mut state.machine.registers, &mut state.machine.memory);
        let mut cpu = Cpu { registers, memory, decider: Decider::new(&mut state.path, &mut self.solver), is_secret };
        let covered = self.processor.covered_blocks();
        let processor = if steps { self.stepper.get_or_insert_with(Processor::stepping) } else { &mut self.processor };
        let halt = processor.run(&mut cpu, &mut budget, cancel);
        if !processor.notes.is_empty() {
            self.scribe.iter_mut().for_each(|scribe| scribe.take_notes(&state.machine, &processor.notes));
            processor.notes.clear();
        }
        self.work += slice.abs_diff(budget.slice).saturating_sub(self.solver.work() - solved);
        (progress.instructions, *slice) = (budget.retired, budget.slice);
        progress.reached_new_code |= self.processor.covered_blocks() > covered;

        match halt {
            Halt::Watched => Stop::Watched,
            Halt::Budget if budget.retired >= state.machine.attention_due() => Stop::Called,
            Halt::Budget => Stop::Budget,
            Halt::Event(Event::Branch { fork, address, taken }) => Stop::Branch { fork, address, taken },
            Halt::Event(Event::Interrupt(interrupt)) => Stop::Interrupt(interrupt),
            Halt::Event(Event::Syscall(address)) if self.halts_at_syscalls => Stop::Syscall(address),
            Halt::Event(Event::Syscall(address)) => self.syscall(state, address, slice),
            Halt::Event(Event::Exception(exception))
                if exception.signal == Signal::ILL
                    && self.halts_at_guest_instructions
                    && let Some(operands) = state.guest_instruction() =>
            {
                Stop::Guest(operands)
            }
            Halt::Event(Event::Exception(_)) if state.progress.expects_return && state.has_returned() => {
                Stop::Interrupt(Outcome::Returned.into())
            }
            Halt::Event(Event::Exception(exception)) => {
                match state.machine.raise(&exception, &mut Decider::new(&mut state.path, &mut self.solver)) {
                    Ok(()) => {
                        // The fault counts as an instruction, so that limits end a loop of them.
                        state.progress.instructions += 1;
                        state.progress.was_hijacked |= exception.controls_pc;
                        *slice -= SYSCALL_COST;
                        Stop::Called
                    }
                    Err(interrupt) if exception.controls_pc => Stop::Hijacked(interrupt),
                    Err(interrupt) => Stop::Interrupt(interrupt),
                }
            }
        }
    }

    /// Lets the kernel carry out the system call at `address`, which the program counter is past.
    #[inline]
    pub fn syscall(&mut self, state: &mut State, address: u64, slice: &mut i64) -> Stop {
        *slice -= SYSCALL_COST;
        self.work += SYSCALL_COST as u64;
        let Err(interrupt) = state.machine.syscall(&mut Decider::new(&mut state.path, &mut self.solver)) else {
            return Stop::Called;
        };
        state.machine.registers.pc = address;
        state.progress.instructions -= u64::from(matches!(interrupt, Interrupt::Fork(_)));
        Stop::Interrupt(interrupt)
    }

    /// The function that the IFUNC resolver at `resolver` chooses in `state`.
    pub fn call_resolver(&mut self, state: &State, resolver: u64) -> Option<u64> {
        let mut state = state.clone();
        state.call(resolver).ok()?;
        state.machine.run_undisturbed();
        let most = state.progress.instructions + LONGEST_RESOLVER;
        loop {
            state.progress.hooked_at = Some(state.progress.instructions);
            match self.run(&mut state, most, &mut { i64::MAX }, &AtomicBool::new(false)) {
                Stop::Watched => {}
                _ if state.has_returned() => return state.register(reg::RAX).as_concrete(),
                _ => return None,
            }
        }
    }
}
