//! Hands events to plugins, each exactly once.
//!
//! A fork makes both sides start the instruction again. So the hooks and handlers before one instruction take numbered
//! turns, and a state remembers which turn is next.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::follow::Cursor;
use crate::account::Statistics;
use crate::path::Interrupt;
use crate::plugin::{Actor, Context, Events, Host, Json, Plugin, Return, Services, Verdict, View};
use crate::solver::Solver;
use crate::state::State;

const TIMER_INTERVAL: Duration = Duration::from_secs(1);

/// What happens before an instruction, in this order.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    Start,
    /// The call, return or system call that the last instruction made.
    Arrival,
    Hook,
    Block,
    Instruction,
    Memory,
    /// A system call or the guest instruction.
    Request,
}

impl Stage {
    /// The turn of one plugin for the stage's `item`-th hook or access.
    pub fn turn(self, item: usize, plugin: usize) -> u64 {
        (self as u64) << 56 | (item as u64) << 24 | plugin as u64
    }
}

#[derive(Default)]
pub(super) struct Dispatcher {
    pub services: Services,
    /// What any plugin has subscribed to.
    pub events: Events,
    next_tick: Option<Instant>,
}

impl Dispatcher {
    #[inline]
    pub fn wants(&self, events: Events) -> bool {
        self.events.intersects(events)
    }

    /// Runs `action`, unless it has had its turn before this instruction. Returns whether it sent the path elsewhere.
    #[inline]
    pub fn take_turn(
        &mut self,
        state: &mut State,
        solver: &mut Solver,
        turn: u64,
        actor: Actor,
        action: impl FnOnce(&mut Context) -> Result<Verdict, Interrupt>,
    ) -> Result<bool, Interrupt> {
        let (instructions, address) = (state.progress.instructions, state.pc());
        if (instructions, turn) < state.progress.next_turn {
            return Ok(false);
        }
        let result = Context::new(state, solver, &mut self.services, actor).act(action);
        if !matches!(result, Err(Interrupt::Fork(_))) {
            state.progress.next_turn = (instructions, turn + 1);
        }
        let has_returned = result?;
        let has_moved = has_returned || state.pc() != address;
        if has_moved {
            // It counts as an instruction, so that limits end a loop of hooks.
            state.progress.instructions += 1;
            if self.wants(Events::CODE | Events::SYSCALLS) {
                let from =
                    (has_returned && self.wants(Events::CALLS)).then(|| Return { from: address, target: state.pc() });
                Cursor::of_mut(state).jump(from);
            }
        }
        Ok(has_moved)
    }

    /// Gives each plugin that `is_wanted` its turn at an event. Returns whether one sent the path elsewhere.
    #[inline]
    pub fn offer(
        &mut self,
        state: &mut State,
        solver: &mut Solver,
        (stage, item): (Stage, usize),
        is_wanted: impl Fn(usize, Events) -> bool,
        mut handler: impl FnMut(&mut dyn Plugin, &mut dyn Host) -> Result<Verdict, Interrupt>,
    ) -> Result<bool, Interrupt> {
        for number in 0..self.services.roster.len() {
            let action = |context: &mut Context| {
                context.with_plugin(|plugin, host| handler(plugin, host)).unwrap_or(Ok(Verdict::Continue))
            };
            if is_wanted(number, self.services.roster.events(number))
                && self.take_turn(state, solver, stage.turn(item, number), Actor::Plugin(number), action)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Shows `state` to one plugin.
    #[inline]
    pub fn show<T>(
        &mut self,
        state: &mut State,
        solver: &mut Solver,
        number: usize,
        handler: impl FnOnce(&mut dyn Plugin, &mut dyn View) -> T,
    ) -> Option<T> {
        let mut context = Context::new(state, solver, &mut self.services, Actor::Plugin(number));
        context.with_plugin(|plugin, view| handler(plugin, view))
    }

    /// Shows `state` to each plugin that has subscribed to `event`.
    #[inline]
    pub fn notify(
        &mut self,
        state: &mut State,
        solver: &mut Solver,
        event: Events,
        mut handler: impl FnMut(&mut dyn Plugin, &mut dyn View),
    ) {
        if self.wants(event) {
            for number in 0..self.services.roster.len() {
                if self.services.roster.events(number).intersects(event) {
                    self.show(state, solver, number, &mut handler);
                }
            }
        }
    }

    /// Whether it is time for [`Self::tick`]. `now` need not be exact.
    pub fn is_tick_due(&mut self, now: Instant) -> bool {
        let next = self.next_tick.get_or_insert(now + TIMER_INTERVAL);
        let is_due = now >= *next;
        if is_due {
            *next = now + TIMER_INTERVAL;
        }
        is_due
    }

    pub fn tick(&mut self, statistics: &Statistics) {
        let roster = self.services.roster.clone();
        roster.subscribers(Events::TIMER).for_each(|number| roster.attempt(number, |it| it.on_timer(statistics)));
        self.flush_messages();
    }

    pub fn flush_messages(&mut self) {
        if let Err(error) = self.services.messages.flush() {
            self.services.roster.fail(Actor::User, &error);
        }
    }

    /// Ends the run for every plugin, and collects their sections of the summary.
    pub fn finish(&mut self, statistics: &Statistics) -> BTreeMap<String, Json> {
        self.flush_messages();
        let roster = &self.services.roster;
        (0..roster.len()).for_each(|number| roster.attempt(number, |plugin| plugin.finish(statistics)));
        roster.summaries()
    }
}
