//! Explores the paths of a program: forks, hooks, goals and limits.

mod engine;
mod finished;
mod goals;
mod hooks;
mod limits;
mod runner;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use engine::Engine;
pub use finished::{FinishedPath, Shortfall, Statistics};
pub use goals::Goal;
pub use hooks::{Context, Verdict};
pub use limits::Limits;
pub(crate) use runner::{Runner, Stop};

use crate::ending::{Outcome, StopReason};
use crate::error::Error;
use crate::explore::{Explorer, Searcher, Strategy};
use crate::linux::Location;
use crate::path::Interrupt;
use crate::state::State;

/// What one call of [`Executor::step`] did.
#[derive(Debug)]
pub enum Step {
    /// A path has ended.
    Finished(FinishedPath),
    /// A state ran to a fork, or for one time slice.
    Working,
    /// Nothing is left to explore, or a limit was reached.
    Done,
}

/// Explores the paths that start at a state. It is an iterator of the paths as they end.
///
/// With the same states and settings, it gives the same paths in the same order, unless a limit on time or memory
/// cuts something short. When it is done, [`incomplete`](Self::incomplete) tells whether those were all.
pub struct Executor {
    explorer: Explorer<Engine>,
    /// One of the first states. Locations are checked against it.
    first: Option<State>,
    limits: Limits,
    is_started: bool,
    paths: u64,
    shortfalls: BTreeMap<(StopReason, u64), Shortfall>,
}

impl Executor {
    /// Explores from `state`, with the default search and limits.
    pub fn new(state: State) -> Self {
        Self::from_states([state])
    }

    /// Explores from several states of one program.
    pub fn from_states(states: impl IntoIterator<Item = State>) -> Self {
        let mut engine = Engine::default();
        engine.runner.solver.set_cancel(engine.alarm.flag.clone());
        let (mut explorer, mut first) = (Explorer::new(engine), None);
        for state in states {
            first.get_or_insert_with(|| state.clone());
            explorer.add_root(Box::new(state));
        }
        let limits = Limits::default();
        Self { explorer, first, limits, is_started: false, paths: 0, shortfalls: BTreeMap::new() }
    }

    /// Chooses the order in which states are explored.
    #[must_use]
    pub fn search(self, strategy: Strategy) -> Self {
        self.searcher(strategy.searcher())
    }

    /// Lets a searcher of your own choose the order in which states are explored.
    #[must_use]
    pub fn searcher(mut self, searcher: Box<dyn Searcher>) -> Self {
        self.explorer.set_searcher(searcher);
        self
    }

    /// Sets the limits. They are read at the first step.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Runs `action` each time that a path gets to `location`, before the instruction there.
    pub fn hook(
        mut self,
        location: impl Into<Location>,
        action: impl FnMut(&mut Context) -> Result<Verdict, Interrupt> + 'static,
    ) -> Result<Self, Error> {
        let (location, engine) = (location.into(), self.explorer.system_mut());
        if let Some(program) = self.first.as_ref().and_then(|state| state.input.program.as_ref()) {
            program.check(&location)?;
        }
        engine.hooks.add(location, Box::new(action));
        if let Some(state) = self.first.as_ref().filter(|state| state.instructions() > 0) {
            engine.hooks.bind_late(state, &mut engine.runner);
        }
        Ok(self)
    }

    /// Makes the function at `location` return `value` at once.
    pub fn stub(self, location: impl Into<Location>, value: u64) -> Result<Self, Error> {
        self.hook(location, move |_| Ok(Verdict::Return(value.into())))
    }

    /// Ends the run at the first path that reaches `goal`, or one of the goals of earlier calls. That path is the last,
    /// and [`FinishedPath::is_found`] marks it.
    pub fn find(self, goal: impl Into<Goal>) -> Result<Self, Error> {
        self.add_goal(goal.into(), StopReason::Found)
    }

    /// Drops the paths that reach `goal`. They are not handed out, and count as [`incomplete`](Self::incomplete).
    pub fn avoid(self, goal: impl Into<Goal>) -> Result<Self, Error> {
        self.add_goal(goal.into(), StopReason::Avoided)
    }

    fn add_goal(mut self, goal: Goal, reason: StopReason) -> Result<Self, Error> {
        let goals = &mut self.explorer.system_mut().goals;
        match goal {
            Goal::Reach(location) => return self.hook(location, move |_| Err(Outcome::Stopped(reason).into())),
            Goal::Exit(code) => goals.exits.push((code, reason)),
            Goal::Output(text) if text.is_empty() => return Err(Error::Input("the text to look for is empty".into())),
            Goal::Output(text) => goals.outputs.push((text, reason)),
        }
        Ok(self)
    }

    /// A flag that ends the run as [`StopReason::Interrupted`] when another thread or a signal handler sets it.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.explorer.system().alarm.flag.clone()
    }

    /// Does a little of the work. It returns within milliseconds, unless a query of the solver takes longer.
    pub fn step(&mut self) -> Result<Step, Error> {
        if !self.is_started {
            self.start()?;
        }
        loop {
            let alarm = &self.explorer.system().alarm;
            if self.limits.max_paths.is_some_and(|most| self.paths >= most) {
                alarm.raise(StopReason::PathLimit);
            }
            let reason = alarm.reason();
            match (self.explorer.next_leaf(), reason) {
                (Some(_), Some(reason @ (StopReason::PathLimit | StopReason::Found))) => self.note(reason, None),
                (Some((_, path)), _) => return Ok(self.judge(path)?.map_or(Step::Working, Step::Finished)),
                (None, Some(_)) => return Ok(Step::Done),
                (None, None) => return Ok(if self.explorer.step() { Step::Working } else { Step::Done }),
            }
        }
    }

    fn start(&mut self) -> Result<(), Error> {
        self.is_started = true;
        let engine = self.explorer.system_mut();
        engine.max_instructions = self.limits.max_instructions;
        engine.runner.solver.set_timeout(self.limits.solver_timeout);
        engine.alarm.watch(self.limits).map_err(Error::Thread)
    }

    /// Counts a path that has ended, and gives it back unless it was to be avoided.
    fn judge(&mut self, mut path: FinishedPath) -> Result<Option<FinishedPath>, Error> {
        let engine = self.explorer.system();
        if let Some(failure) = path.state.machine.loader_failure(&path.ending) {
            engine.alarm.raise(StopReason::Interrupted);
            return Err(failure.into());
        }
        let verdict = engine.goals.judge(path.outcome());
        if verdict == Some(StopReason::Found) {
            path.is_found = true;
            engine.alarm.raise(StopReason::Found);
        }
        match (verdict, path.outcome()) {
            (Some(StopReason::Avoided), _) => {
                self.note(StopReason::Avoided, Some(&path));
                return Ok(None);
            }
            (_, Outcome::Stopped(reason)) => self.note(reason, Some(&path)),
            _ if path.controls_pc => self.note(StopReason::ControlsPc, Some(&path)),
            _ => {}
        }
        self.paths += 1;
        Ok(Some(path))
    }

    fn note(&mut self, reason: StopReason, path: Option<&FinishedPath>) {
        let first = || Shortfall {
            reason,
            count: 0,
            place: path.map(FinishedPath::place),
            detail: path.and_then(|path| path.ending.detail.clone()),
        };
        self.shortfalls.entry((reason, path.map_or(0, FinishedPath::address))).or_insert_with(first).count += 1;
    }

    /// The inputs that were not followed to their end, the commonest reason and place first.
    ///
    /// If the executor is done and this is empty, every input leads down one of the paths that it has handed out.
    pub fn incomplete(&self) -> Vec<Shortfall> {
        let mut all: Vec<_> = self.shortfalls.values().cloned().collect();
        if let (Some(reason), count @ 1..) = (self.explorer.system().alarm.reason(), self.explorer.waiting() as u64) {
            all.push(Shortfall { reason, count, place: None, detail: None });
        }
        all.sort_by_key(|shortfall| Reverse(shortfall.count));
        all
    }

    /// How much has been done so far.
    pub fn statistics(&self) -> Statistics {
        let engine = self.explorer.system();
        Statistics {
            paths: self.paths,
            forks: engine.forks,
            waiting: self.explorer.waiting() as u64,
            instructions: engine.instructions,
            compiled_instructions: engine.runner.processor.compiled_instructions,
            blocks_covered: engine.runner.processor.covered_blocks(),
            solver: engine.runner.solver.statistics(),
        }
    }
}

impl Iterator for Executor {
    type Item = Result<FinishedPath, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.step() {
                Ok(Step::Working) => {}
                Ok(Step::Finished(path)) => return Some(Ok(path)),
                Ok(Step::Done) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
