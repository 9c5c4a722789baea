//! Linux programs as a [`System`] to explore: a step runs a state to its next fork or its end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::cases::Cases;
use super::dispatch::Dispatcher;
use super::finished::FinishedPath;
use super::goals::Goals;
use super::hooks::Hooks;
use super::limits::Alarm;
use super::merge::Merger;
use super::runner::{Runner, Stop};
use super::steer::Compass;
use crate::account::{Shortfall, Statistics};
use crate::ending::{Ending, Outcome, StopReason};
use crate::error::Error;
use crate::explore::{Child, Outward, Searcher, Steered, Strategy, System};
use crate::linux::file_bytes;
use crate::path::Interrupt;
use crate::plugin::{Events, Json};
use crate::state::State;
use crate::x86::reg;

/// How long a state runs before the others get a turn, in compiled instructions. It is a few milliseconds.
const TIME_SLICE: i64 = 1 << 23;
/// What running the hooks of an address costs, in the same unit.
const HOOK_COST: i64 = 1000;
const FORK_COST: u64 = 500;
/// An atomic state lets the others run after this many forks and time slices, so that it cannot starve them.
const MOST_ATOMIC_ROUNDS: usize = 1024;
/// The events that a state does not run into by itself.
const FOLLOWED: Events = Events::CODE.union(Events::START).union(Events::MODULES).union(Events::SYSCALLS);

pub(super) type Children = Vec<Child<Box<State>, FinishedPath>>;

/// What runs the states of an [`Executor`](super::Executor), with its hooks, plugins, goals and limits.
///
/// [`Executor::into_system`](super::Executor::into_system) gives it out, to be run by an
/// [`Explorer`](crate::explore::Explorer) of your own. Step that until no state waits or [`stop_reason`] has one, and
/// then call [`finish`].
///
/// [`stop_reason`]: Self::stop_reason
/// [`finish`]: Self::finish
pub struct Engine {
    pub(super) runner: Runner,
    pub(super) hooks: Hooks,
    pub(super) goals: Goals,
    pub(super) plugins: Dispatcher,
    pub(super) merger: Merger,
    pub(super) compass: Compass,
    pub(super) has_seeds: bool,
    pub(crate) alarm: Arc<Alarm>,
    pub(super) most_instructions: u64,
    pub(super) most_paths: u64,
    /// The id of the next new state, and the step from there to the one after it.
    pub(super) next_id: u64,
    pub(super) id_stride: u64,
    last_id: Option<u64>,
    pub(super) cases: Cases,
    pub(super) paths: u64,
    pub(super) forks: u64,
    pub(super) merges: u64,
    pub(super) instructions: u64,
    /// Why the program could not be started.
    pub(super) failure: Option<Error>,
    /// The plugins' sections of the summary, once the run is finished.
    summaries: Option<BTreeMap<String, Json>>,
}

impl System for Engine {
    type State = Box<State>;
    type Leaf = FinishedPath;

    /// The stack pointer tells the callers of a function apart, at no cost.
    #[inline]
    fn site(&self, state: &Box<State>) -> u64 {
        state.pc().wrapping_add(state.machine.registers.word(reg::RSP).wrapping_mul(0x9e37_79b9))
    }

    #[inline]
    fn work(&self) -> u64 {
        self.runner.work + self.runner.solver.work() + self.forks * FORK_COST
    }

    fn step(&mut self, mut state: Box<State>, children: &mut Children) {
        self.plugins.services.waiting = self.plugins.services.waiting.saturating_sub(1);
        if self.plugins.wants(Events::SWITCHES)
            && let Some(previous) = self.last_id.replace(state.id()).filter(|&previous| previous != state.id())
        {
            let solver = &mut self.runner.solver;
            self.plugins.notify(&mut state, solver, Events::SWITCHES, |plugin, view| plugin.on_switch(view, previous));
        }
        self.advance(state, children);
        for _ in 0..MOST_ATOMIC_ROUNDS {
            let is_atomic = |child: &mut Child<Box<State>, _>| match child {
                Child::Open { state, .. } | Child::Paused(state) => state.annex_says(|annex| annex.is_atomic),
                Child::Leaf(_) => false,
            };
            let Some(Child::Open { state, .. } | Child::Paused(state)) = children.pop_if(is_atomic) else { break };
            self.plugins.services.waiting -= 1;
            let (id, before) = (state.id(), children.len());
            self.advance(state, children);
            if !matches!(children[before..].last(), Some(Child::Open { state, .. } | Child::Paused(state)) if state.id() == id)
            {
                break;
            }
        }
        if self.plugins.wants(Events::TIMER) || self.plugins.services.messages.has_any() {
            self.look_at_clock();
        }
        if self.plugins.services.roster.has_failed() {
            self.alarm.raise(StopReason::PluginFailed);
        }
        if file_bytes::was_truncated() {
            children.clear();
            self.failure = file_bytes::changed_mapping().map(Error::Changed);
            self.alarm.raise(StopReason::Interrupted);
        }
    }

    #[inline]
    fn distance(&self, state: &Box<State>) -> Option<u32> {
        state.progress.distance
    }
}

impl Engine {
    pub(super) fn new() -> Self {
        let (mut runner, alarm) = (Runner::default(), Arc::<Alarm>::default());
        runner.solver.set_cancel(alarm.flag.clone());
        Self {
            runner,
            hooks: Hooks::default(),
            goals: Goals::default(),
            plugins: Dispatcher::default(),
            merger: Merger::default(),
            compass: Compass::default(),
            has_seeds: false,
            alarm,
            most_instructions: u64::MAX,
            most_paths: u64::MAX,
            next_id: 0,
            id_stride: 1,
            last_id: None,
            cases: Cases::default(),
            paths: 0,
            forks: 0,
            merges: 0,
            instructions: 0,
            failure: None,
            summaries: None,
        }
    }

    /// Why the run must end now, if it must: a limit, a goal, an interruption or a failure.
    #[inline]
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.alarm.reason()
    }

    /// A flag that ends the run as [`StopReason::Interrupted`] when another thread or a signal handler sets it.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.alarm.flag.clone()
    }

    /// The searcher that a plugin supplies, if one does. Ask once, and give it to the explorer.
    pub fn plugin_searcher(&self) -> Option<Box<dyn Searcher>> {
        self.plugins.services.roster.searcher()
    }

    /// The searcher for `strategy`, unless a plugin supplies one. The default takes seeds and goals into account.
    pub(crate) fn searcher(&self, strategy: Strategy) -> Box<dyn Searcher> {
        self.plugin_searcher().unwrap_or_else(|| {
            let is_default = strategy == Strategy::default();
            let searcher =
                if is_default && self.has_seeds { Box::new(Outward::default()) } else { strategy.searcher() };
            if is_default && self.compass.has_goals() { Box::new(Steered::new(searcher)) } else { searcher }
        })
    }

    /// Ends the run for the plugins, which write their files. It fails if the program's loader gave up, or a plugin
    /// has failed. Later calls do nothing.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.summaries.is_some() {
            return Ok(());
        }
        self.abandon();
        self.failure.take().or_else(|| file_bytes::changed_mapping().map(Error::Changed)).map_or(Ok(()), Err)?;
        self.summaries = Some(self.plugins.finish(&self.statistics()));
        let Some(failure) = self.plugins.services.roster.failure().cloned() else { return Ok(()) };
        self.plugins.services.shortfalls.note(StopReason::PluginFailed, None, Some(&failure.to_string()));
        Err(failure.into())
    }

    /// Ends a run that could not start, without a word to the plugins.
    pub(super) fn abandon(&mut self) {
        self.summaries = Some(BTreeMap::new());
    }

    /// What each plugin has to say for the summary, by its name. It is empty until the run is finished.
    pub fn plugin_summaries(&self) -> BTreeMap<String, Json> {
        self.summaries.clone().unwrap_or_default()
    }

    /// The inputs that were not followed to their end, the commonest reason and place first. The `waiting` states of the
    /// explorer count among them if the engine has a [`stop_reason`](Self::stop_reason).
    pub fn incomplete(&self, waiting: usize) -> Vec<Shortfall> {
        let mut all = self.plugins.services.shortfalls.list();
        if let (Some(reason), count @ 1..) = (self.alarm.reason(), waiting as u64) {
            all.push(Shortfall { reason, count, place: None, detail: None });
        }
        all.sort_by_key(|shortfall| Reverse(shortfall.count));
        all
    }

    /// How much has been done so far. States that an explorer's filters have dropped still count as waiting.
    pub fn statistics(&self) -> Statistics {
        Statistics {
            paths: self.paths,
            forks: self.forks,
            merges: self.merges,
            waiting: self.plugins.services.waiting,
            instructions: self.instructions,
            compiled_instructions: self.runner.processor.compiled_instructions,
            blocks_covered: self.runner.processor.covered_blocks(),
            solver: self.runner.solver.statistics(),
        }
    }

    /// Ends the path of a waiting state, so that it can have a test. It is `None` if no real input takes that path.
    pub fn cut_short(&mut self, mut state: Box<State>, reason: StopReason, detail: &str) -> Option<FinishedPath> {
        let (solver, ending) = (&mut self.runner.solver, Ending::stopped(reason, detail));
        if !state.input.make_real(state.path.constraints_mut(), solver).unwrap_or(false) {
            self.leave_unexplored();
            return None;
        }
        self.plugins.notify(&mut state, solver, Events::PATH_ENDS, |plugin, view| plugin.on_path_end(view, &ending));
        let services = &mut self.plugins.services;
        services.waiting = services.waiting.saturating_sub(1);
        services.shortfalls.note(reason, Some(&state), Some(detail));
        self.paths += 1;
        Some(FinishedPath { state, ending, controls_pc: false, is_found: reason == StopReason::Found })
    }

    /// Counts a waiting state that will never run, which makes the run incomplete.
    pub fn leave_unexplored(&mut self) {
        let services = &mut self.plugins.services;
        services.waiting = services.waiting.saturating_sub(1);
        services.shortfalls.note(self.alarm.reason().unwrap_or(StopReason::Unexplored), None, None);
    }

    fn look_at_clock(&mut self) {
        if self.plugins.is_tick_due(Instant::now()) {
            self.plugins.tick(&self.statistics());
        }
    }

    #[inline]
    fn advance(&mut self, mut state: Box<State>, children: &mut Children) {
        let before = state.progress.instructions;
        let stop = self.run(&mut state).unwrap_or_else(Stop::Interrupt);
        self.instructions += state.progress.instructions - before;
        self.runner.note_solving(&state, state.pc());
        // It may be the very path that used up the time or the memory, so its input is worth having. Whatever else it
        // came to may rest on a cancelled query.
        if let Some(reason) = self.alarm.reason() {
            return self.end(state, Outcome::Stopped(reason).into(), false, children);
        }
        match stop {
            Stop::Branch { fork, address, taken } => self.fork(state, fork, address, Some(taken), children),
            Stop::Interrupt(Interrupt::Fork(fork)) | Stop::Hijacked(Interrupt::Fork(fork)) => {
                let address = state.pc();
                self.fork(state, fork, address, None, children);
            }
            Stop::Interrupt(Interrupt::End(ending)) => self.end(state, *ending, false, children),
            Stop::Hijacked(Interrupt::End(ending)) => self.end(state, *ending, true, children),
            _ if state.progress.instructions >= self.most_instructions => {
                let detail = format!("still running after {} instructions", state.progress.instructions);
                self.end(state, Ending::stopped(StopReason::Hang, detail), false, children);
            }
            _ => {
                self.plugins.services.waiting += 1;
                children.push(Child::Paused(state));
            }
        }
    }

    #[inline]
    pub(super) fn run(&mut self, state: &mut State) -> Result<Stop, Interrupt> {
        let (mut slice, most_work) = (TIME_SLICE, self.runner.solver.work() + TIME_SLICE as u64);
        loop {
            self.goals.search_output(state, &mut self.runner.solver)?;
            if state.progress.instructions >= state.machine.attention_due() {
                self.attend(state)?;
            }
            self.hooks.bind(state, &mut self.runner);
            let mut stop = if self.plugins.wants(FOLLOWED) {
                self.follow(state, &mut slice)?
            } else {
                self.runner.run(state, self.most_instructions, &mut slice, &self.alarm.flag)
            };
            if let Stop::Syscall(address) = stop {
                stop = self.syscall(state, address, &mut slice)?;
            }
            match stop {
                Stop::Called => {}
                Stop::Watched => {
                    slice -= if self.runner.processor.is_watched(state.pc()) { HOOK_COST } else { 0 };
                    let hooked = state.pc();
                    let has_moved = self.hooks.run(state, &mut self.runner, &mut self.plugins)?;
                    self.runner.note_solving(state, hooked);
                    if !has_moved && self.plugins.wants(Events::CODE | Events::TRANSLATIONS) {
                        self.enter_block(state);
                    }
                }
                Stop::Guest(operands) => {
                    slice -= HOOK_COST;
                    self.guest_instruction(state, operands)?;
                }
                stop => return Ok(stop),
            }
            if std::mem::take(&mut self.plugins.services.wants_pause) || self.runner.solver.work() > most_work {
                slice = 0;
            }
        }
    }
}
