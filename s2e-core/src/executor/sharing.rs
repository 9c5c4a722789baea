//! What an engine needs in order to be one of several that share a run.

use super::Executor;
use super::engine::Engine;
use crate::account::Shortfall;
use crate::ending::StopReason;
use crate::history::{Chapter, Scribe};
use crate::path::Label;
use crate::processor::Processor;
use crate::state::State;

impl Executor {
    /// The first states, until the first step.
    pub(crate) fn roots(&self) -> &[State] {
        &self.roots
    }

    /// Whether each plugin is [content](crate::Plugin::can_share) with a part of the paths.
    pub(crate) fn can_share(&self) -> bool {
        self.plugins.iter().all(|plugin| plugin.can_share())
    }

    /// For an executor that only continues the work of others: the plugins do not hear of the first states again.
    pub(crate) fn with_known_roots(mut self) -> Self {
        self.roots.iter_mut().for_each(|root| root.set_id(0));
        self
    }
}

impl State {
    pub(crate) fn label(&self) -> Label {
        Label { id: self.id(), reached_new_code: self.progress.reached_new_code, is_seeded: self.progress.is_seeded }
    }

    /// Becomes the state that its first route leads to, in all that the route's decisions do not determine.
    pub(crate) fn take_label(&mut self) {
        if let Some(Label { id, reached_new_code, is_seeded }) = self.path.label() {
            (self.progress.id, self.progress.reached_new_code) = (id, reached_new_code);
            self.progress.is_seeded = is_seeded;
        }
    }
}

impl Engine {
    /// For a state that has just retraced a fork. If it has left its routes, they are counted as lost.
    pub(super) fn is_on_route(&mut self, state: &mut State) -> bool {
        state.take_label();
        let is_on_route = state.path.is_on_route();
        if !is_on_route {
            self.note_divergence(state);
        }
        is_on_route
    }

    pub(super) fn note_divergence(&mut self, state: &State) {
        for _ in 0..state.path.route_count() {
            self.plugins.services.shortfalls.note(StopReason::Diverged, Some(state), None);
        }
    }

    pub(crate) fn processor(&mut self) -> &mut Processor {
        &mut self.runner.processor
    }

    /// Starts to take notes, which pile up unless [`Self::take_chapter`] is called now and then.
    pub(crate) fn keep_history(&mut self) {
        self.runner.scribe = Some(Box::new(Scribe::new()));
    }

    /// The notes since the last call.
    pub(crate) fn take_chapter(&mut self) -> Chapter {
        self.runner.scribe.as_mut().map(|scribe| scribe.take_chapter()).unwrap_or_default()
    }

    /// The shortfalls since the last call.
    pub(crate) fn take_shortfalls(&mut self) -> Vec<Shortfall> {
        std::mem::take(&mut self.plugins.services.shortfalls).list()
    }

    /// For when states have come or gone other than by a step.
    pub(crate) fn set_waiting(&mut self, waiting: usize) {
        self.plugins.services.waiting = waiting as u64;
    }

    /// From now on, new states get the ids from `first` on, in steps of `stride`.
    pub(crate) fn number_from(&mut self, first: u64, stride: u64) {
        (self.next_id, self.id_stride) = (first, stride);
    }

    /// The id that the next new state gets.
    pub(crate) fn next_id(&self) -> u64 {
        self.next_id
    }

    /// Makes the plugins write out what they have buffered.
    pub(crate) fn flush(&mut self) {
        self.plugins.flush_messages();
        let roster = &self.plugins.services.roster;
        (0..roster.len()).for_each(|number| roster.attempt(number, |plugin| plugin.flush()));
    }

    pub(crate) fn roster(&self) -> &std::rc::Rc<crate::plugin::Roster> {
        &self.plugins.services.roster
    }
}
