//! The engine's side of the host interface, and the rules under which a hook or a handler runs.

use std::ffi::OsStr;
use std::rc::Rc;

use super::messages::Messages;
use super::{Delivery, Host, Level, ModuleInfo, Plugin, Roster, View};
use crate::account::Shortfalls;
use crate::ending::{Ending, Outcome, StopReason};
use crate::expr::Term;
use crate::linux::{Machine, Place};
use crate::memory::{Bytes, Fault};
use crate::path::{Decider, Interrupt};
use crate::processor::Processor;
use crate::registers::{Bitness, Slot};
use crate::solver::{Answer, Solver};
use crate::state::{DataCell, Named, State, Variable};
use crate::value::Value;

const LARGEST_RESERVATION: u64 = 1 << 40;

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

impl View for Context<'_> {
    fn state_id(&self) -> u64 {
        self.state.id()
    }

    fn is_retracing(&self) -> bool {
        self.state.path.is_retracing()
    }

    fn process_id(&self) -> u32 {
        self.state.machine.running().0
    }

    fn thread_id(&self) -> u32 {
        self.state.machine.running().1
    }

    fn bitness(&self) -> Bitness {
        self.state.bitness()
    }

    fn pc(&self) -> u64 {
        self.state.pc()
    }

    fn instructions(&self) -> u64 {
        self.state.instructions()
    }

    fn register(&self, register: Slot) -> Value {
        self.state.register(register)
    }

    fn argument(&self, position: usize) -> Result<Value, Fault> {
        self.state.argument(position)
    }

    fn load(&self, address: u64, size: usize) -> Result<Value, Fault> {
        self.state.memory().load(address, word_size(size))
    }

    fn read(&self, address: u64, length: usize) -> Result<Bytes, Fault> {
        self.state.memory().read(address, length)
    }

    fn read_file(&self, path: &OsStr) -> Option<Bytes> {
        self.state.read_file(path)
    }

    fn example(&self, value: &Value) -> u64 {
        value.eval(self.state.model())
    }

    fn example_bytes(&self, bytes: &Bytes) -> Vec<u8> {
        bytes.eval(self.state.model())
    }

    fn variables(&self) -> Vec<Variable> {
        self.state.variables()
    }

    fn has_named_variables(&self) -> bool {
        self.state.annex_says(|annex| !annex.named.is_empty())
    }

    fn conditions(&self) -> Vec<Term> {
        self.state.constraints().conditions()
    }

    fn modules(&self) -> Vec<ModuleInfo> {
        let modules = self.state.machine.modules().iter().enumerate();
        modules.map(|(position, module)| ModuleInfo::new(module, position == 0)).collect()
    }

    fn describe(&self, address: u64) -> Place {
        self.state.machine.describe(address)
    }

    fn symbol_address(&self, name: &str) -> Option<u64> {
        self.state.machine.symbol_address(name)
    }

    fn call_stack(&self) -> Vec<u64> {
        self.state.machine.call_stack(self.state.model())
    }

    fn waiting_states(&self) -> u64 {
        self.services.waiting
    }

    fn has_plugin(&self, name: &str) -> bool {
        self.services.roster.find(name).is_some()
    }

    fn may_hold(&mut self, condition: &Term) -> Option<bool> {
        if self.state.model().eval(condition) != 0 {
            return Some(true);
        }
        match self.solver.check(self.state.constraints(), condition) {
            Answer::Sat(_) => Some(true),
            Answer::Unsat => Some(false),
            Answer::Unknown => None,
        }
    }

    fn range(&mut self, value: &Value) -> Option<(u64, u64)> {
        let (constraints, term) = (self.state.constraints(), value.to_term(64));
        Some((self.solver.min(constraints, &term).ok()?, self.solver.max(constraints, &term).ok()?))
    }

    fn log(&mut self, level: Level, text: &str) {
        if !self.is_retracing()
            && let Err(error) = self.services.messages.write(self.state.id(), level, text)
        {
            self.fail(&error);
        }
    }

    fn note_incomplete(&mut self, reason: StopReason, detail: &str) {
        if !self.is_retracing() {
            self.services.shortfalls.note(reason, Some(self.state), Some(detail));
        }
    }

    fn fail(&mut self, message: &str) {
        self.services.roster.fail(self.actor, message);
    }

    fn linked_state(&self) -> Option<&State> {
        Some(self.state)
    }

    fn cell(&self) -> Option<&DataCell> {
        self.state.cell(self.actor.cell())
    }

    fn cell_mut(&mut self) -> &mut DataCell {
        self.state.cell_mut(self.actor.cell())
    }
}

fn word_size(size: usize) -> usize {
    assert!((1..=8).contains(&size), "a word has one to eight bytes, not {size}");
    size
}

impl Host for Context<'_> {
    fn set_register(&mut self, register: Slot, value: &Value) {
        self.state_mut().set_register(register, value.clone());
    }

    fn set_pc(&mut self, address: u64) {
        self.state_mut().registers_mut().pc = address;
    }

    fn store(&mut self, address: u64, size: usize, value: &Value) -> Result<(), Fault> {
        self.state_mut().memory_mut().store(address, word_size(size), value.clone())
    }

    fn write(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        self.state_mut().memory_mut().write(address, bytes)
    }

    fn patch(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        // A patch makes all code be checked again, which a plain write does not.
        self.write(address, bytes).or_else(|_| self.state_mut().memory_mut().patch(address, bytes))
    }

    fn reserve(&mut self, size: u64) -> u64 {
        assert!(size <= LARGEST_RESERVATION, "cannot reserve {size} bytes");
        self.state_mut().reserve(size).unwrap_or(0)
    }

    fn write_file(&mut self, path: &OsStr, content: &Bytes) -> bool {
        self.state_mut().write_file(path, content.clone()).is_ok()
    }

    fn symbolic_bytes(&mut self, example: &[u8]) -> Bytes {
        self.state_mut().symbolic_like(example)
    }

    fn name_variable(&mut self, name: &str, bytes: &Bytes) {
        let named = Named { name: name.into(), serial: self.services.variables_named, bytes: bytes.clone() };
        self.services.variables_named += 1;
        self.state_mut().annex_mut().named.push_front_mut(named);
    }

    fn mark_unreplayable(&mut self) {
        self.state.annex_mut().is_unreplayable = true;
    }

    fn is_forking(&mut self) -> bool {
        !self.state.annex_says(|annex| annex.follows_example)
    }

    fn set_forking(&mut self, is_allowed: bool) {
        self.state.annex_mut().follows_example = !is_allowed;
    }

    fn set_atomic(&mut self, is_atomic: bool) {
        self.state.annex_mut().is_atomic = is_atomic;
    }

    fn set_merge_group(&mut self, is_open: bool) {
        self.state.annex_mut().is_in_merge_group = is_open;
    }

    fn pause(&mut self) {
        self.services.wants_pause |= !self.is_retracing();
    }

    fn recorded_choice(&mut self) -> Option<u64> {
        self.decider().scripted_word()
    }

    fn record_choice(&mut self, choice: u64) {
        self.decider().consult(|_, _| choice);
    }

    fn branch(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().branch(condition)
    }

    fn pin(&mut self, value: &Value) -> Result<u64, Interrupt> {
        self.decider().pin(value)
    }

    fn assume(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        self.decider().assume(condition)
    }

    fn concretize(&mut self, value: &Value) -> Result<u64, Interrupt> {
        let Value::Symbolic(term) = value else { return Ok(self.example(value)) };
        let example = self.decider().example(term);
        if !self.is_retracing() && self.may_hold(&term.not_equals(example)) != Some(false) {
            self.note_incomplete(StopReason::Pinned, "a symbolic value was replaced by one example");
        }
        self.assume(&term.equals(example)).map(|_| example)
    }

    fn fork(&mut self) -> Result<bool, Interrupt> {
        // A variable of its own carries the choice, so that it is in the model and the log like any branch.
        let coin = self.symbolic_bytes(&[0]).byte(0).to_term(8);
        self.branch(&coin.not_equals(0))
    }

    fn send(&mut self, plugin: &str, address: u64, size: u64) -> Result<Delivery, Interrupt> {
        let Some(number) = self.services.roster.find(plugin) else { return Ok(Delivery::NoSuchPlugin) };
        let sender = std::mem::replace(&mut self.actor, Actor::Plugin(number));
        let taken = self.with_plugin(|plugin, host| plugin.on_command(host, address, size));
        self.actor = sender;
        Ok(if taken.transpose()? == Some(true) { Delivery::Done } else { Delivery::Refused })
    }
}
