//! What a hook or a handler works with, and the rules under which it runs.

mod as_host;

use std::rc::Rc;

use super::messages::Messages;
use super::{Host, Plugin, Roster};
use crate::account::Shortfalls;
use crate::ending::{Ending, Outcome, StopReason};
use crate::expr::Term;
use crate::linux::Machine;
use crate::path::{Decider, Interrupt};
use crate::processor::Processor;
use crate::solver::Solver;
use crate::state::{Named, State};
use crate::value::Value;

/// What a hook or a plugin wants to happen next.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Go on from the program counter, which it may have changed.
    Continue,
    /// At the start of a function: skip the function, and return this value from it.
    Return(Value),
    /// End the path, as stopped by a hook or a plugin.
    Stop,
}

/// Whose code is running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    /// A hook of the executor's user.
    User,
    Plugin(usize),
}

impl Actor {
    /// Which cell of a state holds its data. The first is the executor's own.
    fn cell(self) -> usize {
        match self {
            Self::User => 1,
            Self::Plugin(number) => 2 + number,
        }
    }
}

/// The parts of a run that hooks and plugins share.
#[derive(Default)]
pub(crate) struct Services {
    pub roster: Rc<Roster>,
    pub messages: Messages,
    pub shortfalls: Shortfalls,
    pub waiting: u64,
    /// The running state has asked for the end of its time slice.
    pub wants_pause: bool,
    variables_named: u64,
    /// For [`Context::call`]. It watches nothing, and what it runs does not count as covered.
    aside: Option<Box<Processor>>,
}

/// A state before the first change to it. A hook that only looks copies nothing.
struct Undo {
    machine: Machine,
    variables: u32,
    named: Option<rpds::List<Named>>,
}

/// What a hook works with: the state, and questions about its symbolic values. It is also a [`Host`].
///
/// A question with several answers makes the path fork. It then fails with an [`Interrupt`], which the hook passes up
/// with `?`. What the hook has done to the state is undone, and the hook runs again on each side, where the question
/// has one answer.
pub struct Context<'a> {
    state: &'a mut State,
    solver: &'a mut Solver,
    services: &'a mut Services,
    actor: Actor,
    undo: Option<Box<Undo>>,
}

impl<'a> Context<'a> {
    #[inline]
    pub(crate) fn new(state: &'a mut State, solver: &'a mut Solver, services: &'a mut Services, actor: Actor) -> Self {
        Self { state, solver, services, actor, undo: None }
    }

    /// The state, before the instruction that the hook is on.
    pub fn state(&self) -> &State {
        self.state
    }

    /// The state, to change it.
    pub fn state_mut(&mut self) -> &mut State {
        self.undo.get_or_insert_with(|| {
            let named = self.state.annex.as_ref().map(|annex| annex.named.clone());
            Box::new(Undo { machine: self.state.machine.clone(), variables: self.state.variables, named })
        });
        self.state
    }

    /// Whether the one-bit `condition` holds. Forks if that depends on the input.
    pub fn branch(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().branch(condition)
    }

    /// `value` as a number. Forks for each number that it can be.
    pub fn pin(&mut self, value: &Value) -> Result<u64, Interrupt> {
        self.decider().pin(value)
    }

    /// Keeps only the inputs for which `condition` holds. If there are none, it changes nothing and returns false.
    pub fn assume(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().assume(condition)
    }

    /// All the questions that can be asked.
    pub fn decider(&mut self) -> Decider<'_> {
        Decider::new(&mut self.state.path, self.solver)
    }

    /// Calls a function of the guest in `state`, usually a clone of the hook's, and gives the state after its return.
    ///
    /// No hook or plugin sees it run. It gives nothing if the function branches on the input, waits, ends the path or takes
    /// more than four million instructions.
    pub fn call(&mut self, state: State, function: u64, arguments: &[u64]) -> Option<State> {
        super::aside::call(self.services.aside.get_or_insert_default(), self.solver, state, function, arguments)
    }

    /// The same as a plugin sees it, with the data that the hook's plugin keeps for the state.
    pub fn host(&mut self) -> &mut (dyn Host + 'a) {
        self
    }

    /// Runs a method of the acting plugin. Gives nothing if the plugin has failed, or is running already.
    #[inline]
    pub(crate) fn with_plugin<T>(&mut self, call: impl FnOnce(&mut dyn Plugin, &mut Self) -> T) -> Option<T> {
        let Actor::Plugin(number) = self.actor else { return None };
        self.services.roster.clone().with(number, |plugin| call(plugin, self))
    }

    /// Runs a hook or a handler, and carries out its verdict. Returns whether it skipped a function.
    #[inline]
    pub(crate) fn act(
        mut self,
        action: impl FnOnce(&mut Self) -> Result<Verdict, Interrupt>,
    ) -> Result<bool, Interrupt> {
        let verdict = match self.actor {
            Actor::User => action(&mut self),
            Actor::Plugin(number) => self.act_as_plugin(number, action),
        };
        let result = verdict.and_then(|verdict| match verdict {
            Verdict::Continue => Ok(false),
            Verdict::Return(value) => self.state.return_from_call(value, self.solver).map(|()| true),
            Verdict::Stop => Err(Outcome::Stopped(StopReason::Hook).into()),
        });
        if let (Err(Interrupt::Fork(_)), Some(undo)) = (&result, self.undo) {
            (self.state.machine, self.state.variables) = (undo.machine, undo.variables);
            if self.state.annex.is_some() {
                self.state.annex_mut().named = undo.named.unwrap_or_default();
            }
        }
        result
    }

    #[inline]
    fn act_as_plugin(
        &mut self,
        number: usize,
        action: impl FnOnce(&mut Self) -> Result<Verdict, Interrupt>,
    ) -> Result<Verdict, Interrupt> {
        let roster = self.services.roster.clone();
        let verdict = roster.guard(number, || action(self));
        let verdict = match verdict.filter(|_| !roster.has_failed()) {
            None => return Err(Outcome::Stopped(StopReason::PluginFailed).into()),
            Some(Ok(Verdict::Stop)) => Err(Interrupt::stop(StopReason::Plugin, roster.name(number))),
            Some(verdict) => verdict,
        };
        // Whether to kill may rest on other paths, so a retraced path goes by its log and not by the plugin.
        let (path, instructions) = (&mut self.state.path, self.state.progress.instructions);
        let kill = match verdict {
            Err(Interrupt::Fork(_)) => return verdict,
            _ if let Some(detail) = path.scripted_kill(instructions) => detail,
            Err(Interrupt::End(ending)) if ending.outcome == Outcome::Stopped(StopReason::Plugin) => {
                if path.is_retracing() {
                    return Ok(Verdict::Continue);
                }
                ending.detail
            }
            _ => return verdict,
        };
        path.log_kill(instructions, kill.clone());
        Err(Ending { outcome: Outcome::Stopped(StopReason::Plugin), detail: kill }.into())
    }
}
