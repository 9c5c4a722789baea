//! Linux programs as a [`System`] to explore: a step runs a state to its next fork or its end.

use std::sync::Arc;

use super::finished::FinishedPath;
use super::goals::Goals;
use super::hooks::Hooks;
use super::limits::Alarm;
use super::runner::{Runner, Stop};
use crate::ending::{Ending, Outcome, StopReason};
use crate::explore::{Child, System};
use crate::path::{Fork, Interrupt, OtherSide};
use crate::state::State;

/// How long a state runs before the others get a turn, in compiled instructions. It is a few milliseconds.
const TIME_SLICE: i64 = 1 << 23;
/// What running the hooks of an address costs, in the same unit.
const HOOK_COST: i64 = 1000;

type Children = Vec<Child<Box<State>, FinishedPath>>;

#[derive(Default)]
pub(super) struct Engine {
    pub runner: Runner,
    pub hooks: Hooks,
    pub goals: Goals,
    pub alarm: Arc<Alarm>,
    pub max_instructions: Option<u64>,
    pub forks: u64,
    pub instructions: u64,
}

impl System for Engine {
    type State = Box<State>;
    type Leaf = FinishedPath;

    fn step(&mut self, mut state: Box<State>, children: &mut Children) {
        let before = state.progress.instructions;
        let stop = self.run(&mut state);
        self.instructions += state.progress.instructions - before;
        match stop {
            Stop::Branch { fork, taken } => self.fork(state, fork, Some(taken), children),
            Stop::Interrupt(Interrupt::Fork(fork)) | Stop::Hijacked(Interrupt::Fork(fork)) => {
                self.fork(state, fork, None, children);
            }
            Stop::Interrupt(Interrupt::End(ending)) => self.finish(state, *ending, false, children),
            Stop::Hijacked(Interrupt::End(ending)) => self.finish(state, *ending, true, children),
            _ if self.max_instructions.is_some_and(|most| state.progress.instructions >= most) => {
                let detail = format!("still running after {} instructions", state.progress.instructions);
                self.finish(state, Ending::stopped(StopReason::Hang, detail), false, children);
            }
            _ => match self.alarm.reason() {
                // It may be the very path that used up the time or the memory, so its input is worth having.
                Some(reason) => self.finish(state, Outcome::Stopped(reason).into(), false, children),
                None => children.push(Child::Paused(state)),
            },
        }
    }
}

impl Engine {
    fn run(&mut self, state: &mut State) -> Stop {
        let mut slice = TIME_SLICE;
        loop {
            if let Err(interrupt) = self.goals.search_output(state, &mut self.runner.solver) {
                return Stop::Interrupt(interrupt);
            }
            self.hooks.bind(state, &mut self.runner);
            match self.runner.run(state, self.max_instructions.unwrap_or(u64::MAX), &mut slice, &self.alarm.flag) {
                Stop::Called => {}
                Stop::Watched => {
                    slice -= HOOK_COST;
                    if let Err(interrupt) = self.hooks.run(state, &mut self.runner) {
                        return Stop::Interrupt(interrupt);
                    }
                }
                stop => return stop,
            }
        }
    }

    /// Splits `state`. If the fork is a conditional jump, the side on which its condition holds goes to `taken`.
    fn fork(&mut self, mut state: Box<State>, fork: Fork, taken: Option<u64>, children: &mut Children) {
        let side = fork.side;
        let abandoned = if let OtherSide::Abandoned(reason, _) = fork.other { Some(reason) } else { None };
        let mut sibling = (!matches!(fork.other, OtherSide::Ignored)).then(|| state.clone());
        state.path.split(sibling.as_mut().map(|sibling| &mut sibling.path), fork);
        if let Some(mut sibling) = sibling {
            self.forks += 1;
            sibling.progress.reached_new_code = false;
            match abandoned {
                Some(reason) => self.finish(sibling, Outcome::Stopped(reason).into(), false, children),
                None => self.open(sibling, taken.filter(|_| !side), children),
            }
        }
        self.open(state, taken.filter(|_| side), children);
    }

    fn open(&mut self, mut state: Box<State>, jump: Option<u64>, children: &mut Children) {
        if state.input.may_be_real(state.path.constraints()) {
            state.machine.registers.pc = jump.unwrap_or(state.pc());
            let weight = self.runner.processor.is_covered(state.pc()).into();
            children.push(Child::Open { state, weight });
        }
    }

    fn finish(&mut self, mut state: Box<State>, mut ending: Ending, controls_pc: bool, children: &mut Children) {
        match state.input.make_real(state.path.constraints_mut(), &mut self.runner.solver) {
            Ok(true) => {}
            Ok(false) => return,
            Err(_) => ending = Ending::stopped(StopReason::SolverTimeout, "while choosing the arguments' lengths"),
        }
        // The alarm ends a query as a timeout does.
        if let (Outcome::Stopped(StopReason::SolverTimeout), Some(reason)) = (ending.outcome, self.alarm.reason()) {
            ending = Outcome::Stopped(reason).into();
        }
        children.push(Child::Leaf(FinishedPath { state, ending, controls_pc, is_found: false }));
    }
}
