//! Runs a function of the guest for a hook, out of sight of the exploration.

use std::sync::atomic::AtomicBool;

use crate::interpret::{Cpu, Event};
use crate::path::Decider;
use crate::processor::{Budget, Halt, Processor};
use crate::solver::Solver;
use crate::state::State;

/// A function that takes more instructions is given up.
const LONGEST_CALL: u64 = 1 << 22;

/// `state` after the call, if the function returns and has asked nothing about the input.
pub(super) fn call(
    processor: &mut Processor,
    solver: &mut Solver,
    mut state: State,
    function: u64,
    arguments: &[u64],
) -> Option<State> {
    state.call(function).ok()?;
    (0..).zip(arguments).try_for_each(|(position, &value)| state.set_argument(position, value)).ok()?;
    let answers = state.path.answers();
    let mut budget = Budget { retired: 0, most_retired: LONGEST_CALL, slice: i64::MAX, reported: None };
    while state.path.answers() == answers {
        let is_secret = &state.machine.secrets();
        let (registers, memory) = (&mut state.machine.registers, &mut state.machine.memory);
        let mut cpu = Cpu { registers, memory, decider: Decider::new(&mut state.path, solver), is_secret };
        match processor.run(&mut cpu, &mut budget, &AtomicBool::new(false)) {
            Halt::Event(Event::Syscall(_)) => {
                let next = state.pc();
                state.machine.syscall(&mut Decider::new(&mut state.path, solver)).ok()?;
                // It waits, or a handler or another thread has its turn.
                if state.pc() != next {
                    return None;
                }
            }
            _ => return (state.has_returned() && state.path.answers() == answers).then_some(state),
        }
    }
    None
}
