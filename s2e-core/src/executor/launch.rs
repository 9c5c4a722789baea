//! Gets an engine and its first states ready to run.

use std::rc::Rc;

use super::engine::Engine;
use super::limits::Limits;
use crate::ending::StopReason;
use crate::error::Error;
use crate::linux::Program;
use crate::plugin::{Actor, Context, Events, Fork, Plugin, Roster, Setup, Target, Verdict, Wish};
use crate::state::State;

impl Engine {
    pub(super) fn launch(
        &mut self,
        roots: &mut [State],
        plugins: Vec<Box<dyn Plugin>>,
        limits: Limits,
    ) -> Result<(), Error> {
        self.most_instructions = limits.max_instructions.unwrap_or(u64::MAX);
        self.most_paths = limits.max_paths.unwrap_or(u64::MAX);
        if self.most_paths == 0 {
            self.alarm.raise(StopReason::PathLimit);
        }
        self.runner.solver.set_timeout(limits.solver_timeout);
        self.alarm.watch(limits).map_err(Error::Thread)?;

        self.plugins.services.roster = Rc::new(Roster::new(plugins));
        let program = roots.first().and_then(|state| state.input.program.clone());
        (0..self.plugins.services.roster.len()).try_for_each(|number| self.set_up(number, program.as_ref()))?;
        self.runner.halts_at_syscalls = self.plugins.wants(Events::SYSCALLS);
        self.runner.halts_at_guest_instructions = self.plugins.wants(Events::GUEST_INSTRUCTIONS);
        if self.plugins.wants(Events::CODE | Events::TRANSLATIONS) {
            self.runner.processor.watch_new_blocks();
        }
        if let Some(state) = roots.first().filter(|state| state.instructions() > 0) {
            self.hooks.bind_late(state, &mut self.runner);
        }
        self.has_seeds = roots.iter().any(|state| state.progress.is_seeded);
        self.admit(roots);
        Ok(())
    }

    fn set_up(&mut self, number: usize, program: Option<&Program>) -> Result<(), Error> {
        let (roster, actor) = (self.plugins.services.roster.clone(), Actor::Plugin(number));
        let mut setup = Setup::new(self.plugins.services.messages.folder.clone(), program.cloned());
        roster.attempt(number, |plugin| plugin.setup(&mut setup));
        roster.subscribe(number, setup.events);
        self.plugins.events |= setup.events;
        let mut watches = 0..;
        for wish in setup.wishes {
            match wish {
                Wish::Hook(target, bypass, action) => self.hooks.add(target, bypass, actor, action),
                Wish::Watch { location, is_required } => {
                    if let Some(Err(error)) = program.filter(|_| is_required).map(|program| program.check(&location)) {
                        roster.fail(actor, &error.to_string());
                    }
                    let watch = watches.next().unwrap_or_default();
                    let action = move |context: &mut Context| {
                        context.with_plugin(|it, host| it.on_location(host, watch)).unwrap_or(Ok(Verdict::Continue))
                    };
                    self.hooks.add(Target::Location(location), None, actor, Box::new(action));
                }
            }
        }
        roster.failure().map_or(Ok(()), |failure| Err(failure.clone().into()))
    }

    /// Numbers the first states, and clears what the plugins of an earlier executor left in them.
    fn admit(&mut self, roots: &mut [State]) {
        self.plugins.services.waiting = roots.len() as u64;
        let given = roots.iter().filter(|state| state.progress.keeps_id).map(State::id).max();
        self.next_id = given.unwrap_or(0) + 1;
        for state in roots.iter_mut() {
            (state.progress.next_turn, state.progress.is_started) = ((0, 0), false);
            if state.annex.is_some() {
                state.annex_mut().cells.clear();
            }
        }
        let mut unnumbered = roots.iter_mut().filter(|state| !state.progress.keeps_id);
        let Some(first) = unnumbered.next() else { return };
        first.progress.id = 0;
        for other in unnumbered {
            // A trace must have a module before the forks in it, and a child has its parent's.
            if self.plugins.wants(Events::MODULES) {
                self.announce_modules(first);
                other.annex_mut().cells = first.annex_mut().cells.clone();
            }
            other.progress.id = self.new_id();
            let fork = Fork { address: first.pc(), condition: None, side: true, other: Some(other.id()) };
            // A copy takes the event, because no path has this fork behind it when it is retraced.
            self.announce_fork(&mut first.clone(), &fork);
        }
    }
}
