//! Closures that run when a path gets to an address.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::runner::Runner;
use crate::ending::{Outcome, StopReason};
use crate::expr::Term;
use crate::linux::{Location, Machine};
use crate::path::{Decider, Interrupt};
use crate::solver::Solver;
use crate::state::State;
use crate::value::Value;

/// What a hook wants to happen next.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// Go on from the program counter, which the hook may have changed.
    Continue,
    /// For a hook at the start of a function: skip the function, and return this value from it.
    Return(Value),
    /// End the path, as stopped by a hook.
    Stop,
}

/// What a hook works with: the state, and questions about its symbolic values.
///
/// A question with several answers makes the path fork. It then fails with an [`Interrupt`], which the hook passes up
/// with `?`. What the hook has done to the state is undone, and the hook runs again on each side, where the question
/// has one answer.
pub struct Context<'a> {
    state: &'a mut State,
    solver: &'a mut Solver,
    /// The machine and the number of variables from before the first change. A hook that only looks copies nothing.
    undo: &'a mut Option<(Machine, u32)>,
}

impl Context<'_> {
    /// The state, before the instruction that the hook is on.
    pub fn state(&self) -> &State {
        self.state
    }

    /// The state, to change it.
    pub fn state_mut(&mut self) -> &mut State {
        self.undo.get_or_insert_with(|| (self.state.machine.clone(), self.state.variables));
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
}

type Action = Box<dyn FnMut(&mut Context) -> Result<Verdict, Interrupt>>;

/// What is at a watched address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    /// The IFUNC resolver of a hook's symbol. The hook belongs on the function that it returns.
    Resolver(usize),
    Hook(usize),
}

type Bindings = FxHashMap<u64, Vec<Binding>>;

/// The hooks of an executor, and their addresses.
#[derive(Default)]
pub(super) struct Hooks {
    hooks: Vec<(Location, Action)>,
    /// For each code version that was seen. Paths that load other libraries have other addresses.
    bindings: FxHashMap<u64, Rc<Bindings>>,
    /// The function that each resolver has chosen.
    chosen: FxHashMap<u64, u64>,
}

impl Hooks {
    const MOST_VERSIONS: usize = 1024;

    pub fn add(&mut self, location: Location, action: Action) {
        self.hooks.push((location, action));
        self.bindings.clear();
    }

    /// Makes sure that the hooks' addresses in `state` are watched.
    #[inline]
    pub fn bind(&mut self, state: &State, runner: &mut Runner) {
        if !self.hooks.is_empty() {
            self.bindings_for(state, runner);
        }
    }

    fn bindings_for(&mut self, state: &State, runner: &mut Runner) -> Rc<Bindings> {
        if self.bindings.len() > Self::MOST_VERSIONS {
            self.bindings.clear();
        }
        let resolve = || {
            let mut bindings = Bindings::default();
            for (number, (location, _)) in self.hooks.iter().enumerate() {
                for site in state.machine.resolve(location) {
                    let (address, binding) = match self.chosen.get(&site.address) {
                        _ if !site.is_ifunc_resolver => (site.address, Binding::Hook(number)),
                        Some(&function) => (function, Binding::Hook(number)),
                        None => (site.address, Binding::Resolver(number)),
                    };
                    runner.processor.watch(address);
                    let here = bindings.entry(address).or_default();
                    if !here.contains(&binding) {
                        here.push(binding);
                    }
                }
            }
            Rc::new(bindings)
        };
        self.bindings.entry(state.memory().code_version()).or_insert_with(resolve).clone()
    }

    /// For a state whose start-up is over, and whose resolvers have therefore run already.
    pub fn bind_late(&mut self, state: &State, runner: &mut Runner) {
        let bindings = self.bindings_for(state, runner);
        let is_resolver = |bindings: &[Binding]| bindings.iter().any(|it| matches!(it, Binding::Resolver(_)));
        for (&address, _) in bindings.iter().filter(|(_, here)| is_resolver(here)) {
            self.follow_resolver(state, address, runner);
        }
    }

    fn follow_resolver(&mut self, state: &State, resolver: u64, runner: &mut Runner) {
        if let Some(function) = runner.call_resolver(state, resolver) {
            self.chosen.insert(resolver, function);
            self.bindings.clear();
        }
    }

    /// Runs the hooks at the program counter of `state`, in the order in which they were added.
    pub fn run(&mut self, state: &mut State, runner: &mut Runner) -> Result<(), Interrupt> {
        let (bindings, address) = (self.bindings_for(state, runner), state.pc());
        let Some(here) = bindings.get(&address) else {
            state.progress.hooked_at = Some(state.progress.instructions);
            return Ok(());
        };
        let mut undo = None;
        let result = self.run_each(here, state, runner, &mut undo);
        match result {
            Err(Interrupt::Fork(_)) => {
                if let Some(before) = undo {
                    (state.machine, state.variables) = before;
                }
            }
            // A hook that sends the path elsewhere counts as an instruction, so that limits end a loop of hooks.
            Ok(()) if state.pc() != address => state.progress.instructions += 1,
            _ => state.progress.hooked_at = Some(state.progress.instructions),
        }
        result
    }

    fn run_each(
        &mut self,
        bindings: &[Binding],
        state: &mut State,
        runner: &mut Runner,
        undo: &mut Option<(Machine, u32)>,
    ) -> Result<(), Interrupt> {
        let address = state.pc();
        for &binding in bindings {
            match binding {
                Binding::Resolver(_) => self.follow_resolver(state, address, runner),
                Binding::Hook(number) => {
                    match self.hooks[number].1(&mut Context { state, solver: &mut runner.solver, undo })? {
                        Verdict::Continue => {}
                        Verdict::Return(value) => state.return_from_call(value, &mut runner.solver)?,
                        Verdict::Stop => return Err(Outcome::Stopped(StopReason::Hook).into()),
                    }
                }
            }
            if state.pc() != address {
                break;
            }
        }
        Ok(())
    }
}
