//! What a step makes of a state: the two sides of a fork, a state that waits, or a finished path.

use super::engine::{Children, Engine};
use super::finished::FinishedPath;
use crate::ending::{Ending, Outcome, StopReason};
use crate::explore::Child;
use crate::history::Event;
use crate::path::{Fork, OtherSide};
use crate::plugin::{self, Events};
use crate::state::State;

impl Engine {
    /// Splits `state` at `address`. If the fork is a conditional jump, the side on which its condition holds goes to
    /// `taken`.
    pub(super) fn fork(
        &mut self,
        mut state: Box<State>,
        mut fork: Fork,
        address: u64,
        taken: Option<u64>,
        children: &mut Children,
    ) {
        if self.merges(&state) {
            return self.merge(state, fork, address, taken, children);
        }
        let seeds = state.part_seeds(&mut fork);
        let (side, abandoned, is_seeded) = (fork.side, fork.abandoned(), fork.is_seeded);
        let is_new = !matches!(fork.other, OtherSide::Ignored);
        let is_allowed = self.allows_fork(&mut state, address, is_new);
        let other = (is_new && is_allowed).then(|| self.new_id());
        if is_allowed && self.plugins.wants(Events::FORKS) {
            self.announce_fork(&mut state, &plugin::Fork { address, condition: Some(fork.question()), side, other });
        }
        state.progress.is_new_case = is_new && taken.is_none() && self.cases.is_new(&state, &fork);
        let mut sibling = (other.is_some() || state.path.routes_part()).then(|| state.sibling(seeds));
        state.path.split(sibling.as_mut().map(|sibling| &mut sibling.path), fork, address);
        if !is_new {
            for (mut state, side) in sibling.map(|sibling| (sibling, !side)).into_iter().chain([(state, side)]) {
                if self.is_on_route(&mut state) {
                    self.open(state, taken.filter(|_| side), children);
                }
            }
            return;
        }
        if let Some((mut sibling, id)) = sibling.zip(other) {
            self.forks += 1;
            self.runner.note_fork(&state, address, id);
            (sibling.progress.id, sibling.progress.reached_new_code) = (id, false);
            sibling.progress.is_seeded = is_seeded;
            match abandoned {
                Some(reason) => self.end(sibling, Outcome::Stopped(reason).into(), false, children),
                None => self.open(sibling, taken.filter(|_| !side), children),
            }
        }
        self.open(state, taken.filter(|_| side), children);
    }

    /// `is_new` is false for a fork that is being retraced.
    #[inline]
    pub(super) fn allows_fork(&mut self, state: &mut State, address: u64, is_new: bool) -> bool {
        let mut is_allowed = !state.annex_says(|annex| annex.follows_example);
        let mut objector = None;
        if is_allowed && self.plugins.wants(Events::FORK_VETO) {
            if is_new {
                self.plugins.notify(state, &mut self.runner.solver, Events::FORK_VETO, |plugin, view| {
                    if is_allowed && !plugin.allow_fork(view, address) {
                        (is_allowed, objector) = (false, Some(format!("by {}", plugin.name())));
                    }
                });
            }
            is_allowed = state.path.log_choice(is_allowed);
        }
        if is_new && !is_allowed {
            let next = std::mem::replace(&mut state.machine.registers.pc, address);
            let detail = objector.as_deref().unwrap_or("forking is disabled");
            self.plugins.services.shortfalls.note(StopReason::ForkVetoed, Some(state), Some(detail));
            state.machine.registers.pc = next;
        }
        is_allowed
    }

    pub(super) fn announce_fork(&mut self, state: &mut State, fork: &plugin::Fork) {
        self.plugins.notify(state, &mut self.runner.solver, Events::FORKS, |plugin, view| plugin.on_fork(view, fork));
    }

    #[inline]
    pub(super) fn new_id(&mut self) -> u64 {
        self.next_id += self.id_stride;
        self.next_id - self.id_stride
    }

    pub(super) fn open(&mut self, mut state: Box<State>, jump: Option<u64>, children: &mut Children) {
        if state.input.may_be_real(state.path.constraints()) {
            state.machine.registers.pc = jump.unwrap_or(state.pc());
            let is_new_case = std::mem::take(&mut state.progress.is_new_case);
            let mut weight: u32 = (!is_new_case && self.runner.processor.is_covered(state.pc())).into();
            if self.compass.has_goals() {
                state.progress.distance = self.compass.distance(&state.machine, state.progress.distance);
            }
            let solver = &mut self.runner.solver;
            self.plugins.notify(&mut state, solver, Events::WEIGHTS, |it, view| weight = it.weigh(view, weight));
            if self.has_seeds {
                weight =
                    if state.progress.is_seeded || state.path.leads_to_seed() { 0 } else { weight.saturating_add(1) };
            }
            self.plugins.services.waiting += 1;
            children.push(Child::Open { state, weight });
        } else {
            self.runner.note(Event::Impossible(state.id()));
        }
    }

    pub(super) fn end(
        &mut self,
        mut state: Box<State>,
        mut ending: Ending,
        controls_pc: bool,
        children: &mut Children,
    ) {
        let is_real = state.input.make_real(state.path.constraints_mut(), &mut self.runner.solver);
        self.runner.note_solving(&state, state.pc());
        match is_real {
            Ok(true) => {}
            Ok(false) => return self.runner.note(Event::Impossible(state.id())),
            Err(_) => ending = Ending::stopped(StopReason::SolverTimeout, "while choosing the arguments' lengths"),
        }
        match (ending.outcome, self.alarm.reason()) {
            (_, Some(reason @ (StopReason::PathLimit | StopReason::Found))) => {
                return self.plugins.services.shortfalls.note(reason, None, None);
            }
            // The alarm ends a query as a timeout does.
            (Outcome::Stopped(StopReason::SolverTimeout), Some(reason)) => ending = Outcome::Stopped(reason).into(),
            _ => {}
        }
        if let Some(failure) = state.machine.loader_failure(&ending) {
            self.failure.get_or_insert(failure.into());
            return self.alarm.raise(StopReason::Interrupted);
        }
        if state.path.units() > 0 && !matches!(ending.outcome, Outcome::Stopped(reason) if reason.ends_the_run()) {
            return self.note_divergence(&state);
        }
        let solver = &mut self.runner.solver;
        self.plugins.notify(&mut state, solver, Events::PATH_ENDS, |plugin, view| plugin.on_path_end(view, &ending));
        let controls_pc = controls_pc || state.progress.was_hijacked;
        children.extend(self.judge(FinishedPath { state, ending, controls_pc, is_found: false }).map(Child::Leaf));
    }

    /// Counts a path that has ended, and gives it back unless it was to be avoided.
    fn judge(&mut self, mut path: FinishedPath) -> Option<FinishedPath> {
        let verdict = self.goals.judge(path.outcome());
        let shortfall = match path.outcome() {
            _ if verdict == Some(StopReason::Avoided) => verdict,
            Outcome::Stopped(reason) => Some(reason),
            _ => path.controls_pc.then_some(StopReason::ControlsPc),
        };
        if let Some(reason) = shortfall {
            self.plugins.services.shortfalls.note(reason, Some(&path.state), path.detail());
        }
        match verdict {
            Some(StopReason::Avoided) => {
                self.runner.note(Event::Avoided(path.state.id()));
                return None;
            }
            Some(reason) => {
                path.is_found = true;
                self.alarm.raise(reason);
            }
            None => {}
        }
        self.paths += 1;
        if self.paths >= self.most_paths {
            self.alarm.raise(StopReason::PathLimit);
        }
        Some(path)
    }
}
