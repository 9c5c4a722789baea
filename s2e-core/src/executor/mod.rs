//! Explores the paths of a program: forks, hooks, plugins, goals and limits.

mod cases;
mod children;
mod dispatch;
mod engine;
mod finished;
mod follow;
mod goals;
mod graph;
mod hooks;
mod launch;
mod limits;
mod merge;
mod requests;
mod runner;
mod sharing;
mod steer;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use engine::Engine;
pub use finished::FinishedPath;
pub use goals::Goal;
pub use limits::Limits;
pub(crate) use limits::{Alarm, most_bytes, private_memory, resident_memory, time_to_fill};
pub(crate) use runner::{Runner, Stop};

use crate::account::{Shortfall, Statistics};
use crate::ending::{Outcome, StopReason};
use crate::error::Error;
use crate::explore::{Explorer, Searcher, Strategy};
use crate::linux::{Location, Machine, Program};
use crate::path::Interrupt;
use crate::plugin::{Action, Actor, Context, Plugin, Target, Verdict};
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
    /// It is `None` if the user has given a searcher.
    search: Option<Strategy>,
    is_started: bool,
    /// These wait here until the first step.
    roots: Vec<State>,
    plugins: Vec<Box<dyn Plugin>>,
}

impl Executor {
    /// Explores from `state`, with the default search and limits.
    pub fn new(state: State) -> Self {
        Self::from_states([state])
    }

    /// Explores from several states of one program.
    pub fn from_states(states: impl IntoIterator<Item = State>) -> Self {
        let (explorer, roots) = (Explorer::new(Engine::new()), Vec::from_iter(states));
        let first = roots.first().cloned();
        let (limits, search) = (Limits::default(), Some(Strategy::default()));
        Self { explorer, first, limits, search, is_started: false, roots, plugins: Vec::new() }
    }

    /// Chooses the order in which states are explored.
    #[must_use]
    pub fn search(self, strategy: Strategy) -> Self {
        Self { search: Some(strategy), ..self.searcher(strategy.searcher()) }
    }

    /// Lets a searcher of your own choose the order in which states are explored.
    #[must_use]
    pub fn searcher(mut self, searcher: Box<dyn Searcher>) -> Self {
        self.explorer.set_searcher(searcher);
        Self { search: None, ..self }
    }

    /// Joins paths where they meet again soon after a fork. A joined path has one test for all its inputs.
    #[must_use]
    pub fn merge(mut self) -> Self {
        self.explorer.system_mut().merger.is_always_on = true;
        self
    }

    /// Sets the limits. They are read at the first step.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Adds a plugin. Plugins get each event in the order in which they were added.
    ///
    /// # Panics
    ///
    /// After the first step, which is when the plugins are set up.
    #[must_use]
    pub fn plugin(self, plugin: impl Plugin + 'static) -> Self {
        self.boxed_plugin(Box::new(plugin))
    }

    /// Like [`Self::plugin`], for one that is chosen at run time.
    ///
    /// # Panics
    ///
    /// After the first step.
    #[must_use]
    pub fn boxed_plugin(mut self, plugin: Box<dyn Plugin>) -> Self {
        assert!(!self.is_started, "plugins are added before the first step");
        self.plugins.push(plugin);
        self
    }

    /// Gives the plugins an existing folder for their files and their messages.
    #[must_use]
    pub fn plugin_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.explorer.system_mut().plugins.services.messages.folder = Some(folder.into());
        self
    }

    /// Runs `action` each time that a path gets to `location`, before the instruction there.
    pub fn hook(
        mut self,
        location: impl Into<Location>,
        action: impl FnMut(&mut Context) -> Result<Verdict, Interrupt> + 'static,
    ) -> Result<Self, Error> {
        let location = location.into();
        if let Some(program) = self.program() {
            program.check(&location)?;
        }
        self.add_hook(Target::Location(location), Box::new(action));
        Ok(self)
    }

    fn program(&self) -> Option<&Program> {
        self.first.as_ref()?.input.program.as_ref()
    }

    fn add_hook(&mut self, target: Target, action: Action) {
        let engine = self.explorer.system_mut();
        engine.hooks.add(target, None, Actor::User, action);
        if let Some(state) = self.first.as_ref().filter(|state| state.instructions() > 0) {
            engine.hooks.bind_late(state, &mut engine.runner);
        }
    }

    /// Makes the function at `location` return `value` at once.
    pub fn stub(self, location: impl Into<Location>, value: u64) -> Result<Self, Error> {
        self.hook(location, move |_| Ok(Verdict::Return(value.into())))
    }

    /// Ends the run at the first path that reaches `goal`, or one of the goals of earlier calls. That path is the last,
    /// and [`FinishedPath::is_found`] marks it.
    pub fn find(mut self, goal: impl Into<Goal>) -> Result<Self, Error> {
        let (goal, compass) = (goal.into(), &mut self.explorer.system_mut().compass);
        match &goal {
            Goal::Reach(location) => compass.locations.push(location.clone()),
            Goal::Output(text) => compass.texts.push(text.clone()),
            Goal::Exit(_) => {}
        }
        self.add_goal(goal, StopReason::Found)
    }

    /// Drops the paths that reach `goal`. They are not handed out, and count as [`incomplete`](Self::incomplete).
    pub fn avoid(self, goal: impl Into<Goal>) -> Result<Self, Error> {
        self.add_goal(goal.into(), StopReason::Avoided)
    }

    fn add_goal(mut self, goal: Goal, reason: StopReason) -> Result<Self, Error> {
        let goals = &mut self.explorer.system_mut().goals;
        match goal {
            Goal::Reach(location) => return self.stop_at(location, reason),
            Goal::Exit(code) => goals.exits.push((code, reason)),
            Goal::Output(text) if text.is_empty() => return Err(Error::Input("the text to look for is empty".into())),
            Goal::Output(text) => goals.outputs.push((text, reason)),
        }
        Ok(self)
    }

    fn stop_at(mut self, location: Location, reason: StopReason) -> Result<Self, Error> {
        let stop = move |_: &mut Context| Err(Outcome::Stopped(reason).into());
        let copies = self.program().map(|program| location.copies_in(program.module())).unwrap_or_default();
        if copies.is_empty() {
            return self.hook(location, stop);
        }
        let own = self.program().map(|program| program.module().clone());
        let sites = move |machine: &Machine| {
            let copies = if machine.modules().first() == own.as_ref() { &copies[..] } else { &[] };
            [&machine.resolve(&location), copies].concat()
        };
        self.add_hook(Target::Found(Box::new(sites)), Box::new(stop));
        Ok(self)
    }

    /// A flag that ends the run as [`StopReason::Interrupted`] when another thread or a signal handler sets it.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.engine().interrupt_flag()
    }

    /// Does a little of the work. It returns within milliseconds, unless a query of the solver takes longer.
    pub fn step(&mut self) -> Result<Step, Error> {
        if !self.is_started {
            for state in self.launch()? {
                self.explorer.add_root(Box::new(state));
            }
            let engine = self.engine();
            if let Some(searcher) = self.search.map(|it| engine.searcher(it)).or_else(|| engine.plugin_searcher()) {
                self.explorer.set_searcher(searcher);
            }
        }
        if let Some((_, path)) = self.explorer.next_leaf() {
            return Ok(Step::Finished(path));
        }
        if self.engine().stop_reason().is_none() && self.explorer.step() {
            return Ok(Step::Working);
        }
        self.finish().map(|()| Step::Done)
    }

    /// Ends the run for the plugins, which write their files. An executor that is run to its end does this itself.
    pub fn finish(&mut self) -> Result<(), Error> {
        if self.explorer.waiting() > 0 {
            self.engine().alarm.raise(StopReason::Interrupted);
        }
        self.explorer.system_mut().finish()
    }

    fn launch(&mut self) -> Result<Vec<State>, Error> {
        self.is_started = true;
        let (mut roots, plugins) = (std::mem::take(&mut self.roots), std::mem::take(&mut self.plugins));
        let engine = self.explorer.system_mut();
        engine.launch(&mut roots, plugins, self.limits).inspect_err(|_| engine.abandon())?;
        Ok(roots)
    }

    /// Starts the plugins and the limits, and gives the engine and the waiting states to an explorer of your own.
    ///
    /// ```
    /// use s2e_core::explore::Explorer;
    /// use s2e_core::{Executor, Program};
    ///
    /// let state = Program::load("echo")?.start().symbolic_arg(1).build()?;
    /// let (engine, states) = Executor::new(state).into_system()?;
    /// let mut explorer = Explorer::new(engine);
    /// for state in states {
    ///     explorer.add_root(Box::new(state));
    /// }
    /// while explorer.system().stop_reason().is_none() && explorer.step() {}
    /// explorer.system_mut().finish()?;
    /// assert!(explorer.next_leaf().is_some());
    /// assert!(explorer.system().incomplete(explorer.waiting()).is_empty());
    /// # Ok::<(), s2e_core::Error>(())
    /// ```
    pub fn into_system(mut self) -> Result<(Engine, Vec<State>), Error> {
        let states = if self.is_started { self.explorer.drain().map(|state| *state).collect() } else { self.launch()? };
        Ok((self.explorer.into_system(), states))
    }

    /// What runs the states.
    pub fn engine(&self) -> &Engine {
        self.explorer.system()
    }

    /// The inputs that were not followed to their end, the commonest reason and place first.
    ///
    /// If the executor is done and this is empty, every input leads down one of the paths that it has handed out.
    pub fn incomplete(&self) -> Vec<Shortfall> {
        self.engine().incomplete(self.waiting())
    }

    /// How much has been done so far.
    pub fn statistics(&self) -> Statistics {
        Statistics { waiting: self.waiting() as u64, ..self.engine().statistics() }
    }

    pub(crate) fn waiting(&self) -> usize {
        self.roots.len() + self.explorer.waiting()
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
