//! Closures that run when a path gets to an address.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::dispatch::{Dispatcher, Stage};
use super::runner::Runner;
use crate::path::Interrupt;
use crate::plugin::{Action, Actor, Bypass, Target};
use crate::state::State;

/// What is at a watched address.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    /// The IFUNC resolver of a hook's symbol. The hook belongs on the function that it returns.
    Resolver(usize),
    Hook(usize),
}

type Bindings = FxHashMap<u64, Vec<Binding>>;

struct Hook {
    target: Target,
    bypass: Option<Rc<Bypass>>,
    actor: Actor,
    action: Action,
}

/// The hooks of an executor, and their addresses.
#[derive(Default)]
pub(super) struct Hooks {
    hooks: Vec<Hook>,
    /// For each code version that was seen. Paths that load other libraries have other addresses.
    bindings: FxHashMap<u64, Rc<Bindings>>,
    /// The function that each resolver has chosen.
    chosen: FxHashMap<u64, u64>,
}

impl Hooks {
    const MOST_VERSIONS: usize = 1024;

    pub fn add(&mut self, target: Target, bypass: Option<Bypass>, actor: Actor, action: Action) {
        self.hooks.push(Hook { target, bypass: bypass.map(Rc::new), actor, action });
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
            for (number, hook) in self.hooks.iter().enumerate() {
                for site in hook.target.sites(&state.machine) {
                    let (address, binding) = match self.chosen.get(&site.address) {
                        _ if !site.is_ifunc_resolver => (site.address, Binding::Hook(number)),
                        Some(&function) => (function, Binding::Hook(number)),
                        None => (site.address, Binding::Resolver(number)),
                    };
                    runner
                        .processor
                        .watch_unless(address, hook.bypass.as_ref().filter(|_| binding == Binding::Hook(number)));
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
    /// Returns whether one of them sent the path elsewhere.
    pub fn run(&mut self, state: &mut State, runner: &mut Runner, plugins: &mut Dispatcher) -> Result<bool, Interrupt> {
        let (bindings, address) = (self.bindings_for(state, runner), state.pc());
        for &binding in bindings.get(&address).into_iter().flatten() {
            match binding {
                Binding::Resolver(_) => self.follow_resolver(state, address, runner),
                // Whether the processor halts for such a call depends on what else it has ever watched here.
                Binding::Hook(number)
                    if self.hooks[number].bypass.as_ref().is_some_and(|it| it.passes(&state.glance())) => {}
                Binding::Hook(number) => {
                    let Hook { actor, action, .. } = &mut self.hooks[number];
                    if plugins.take_turn(state, &mut runner.solver, Stage::Hook.turn(number, 0), *actor, action)? {
                        return Ok(true);
                    }
                }
            }
        }
        state.progress.hooked_at = Some(state.progress.instructions);
        Ok(false)
    }
}
