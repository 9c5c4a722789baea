//! The plugins of a run, and the guard that keeps one's failure from taking the results with it.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use super::{Actor, Events, Json, Plugin, PluginResult};
use crate::explore::{Searcher, Ticket, Waiting};

/// A plugin has panicked or given an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("plugin {plugin}: {message}")]
pub struct PluginFailure {
    /// Its name.
    pub plugin: String,
    /// What went wrong.
    pub message: String,
}

struct Member {
    name: String,
    events: Cell<Events>,
    has_failed: Cell<bool>,
    plugin: RefCell<Box<dyn Plugin>>,
}

#[derive(Default)]
pub(crate) struct Roster {
    members: Vec<Member>,
    /// The first.
    failure: OnceCell<PluginFailure>,
}

/// A failure from the other side of the dylib boundary.
struct Relayed(String);

/// Fails as a panic does, but without a second report on the terminal.
pub(super) fn relay(message: &str) -> ! {
    resume_unwind(Box::new(Relayed(message.into())))
}

/// What a panic said.
pub(super) fn panic_message(payload: &(dyn Any + Send)) -> String {
    if let Some(Relayed(message)) = payload.downcast_ref() {
        return message.clone();
    }
    let text = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
    text.map_or_else(|| "panicked".into(), |text| format!("panicked: {text}"))
}

impl Roster {
    pub fn new(plugins: Vec<Box<dyn Plugin>>) -> Self {
        let member = |plugin: Box<dyn Plugin>| Member {
            name: plugin.name().to_owned(),
            events: Cell::default(),
            has_failed: Cell::new(false),
            plugin: RefCell::new(plugin),
        };
        Self { members: plugins.into_iter().map(member).collect(), failure: OnceCell::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn name(&self, number: usize) -> &str {
        &self.members[number].name
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.members.iter().position(|member| member.name == name)
    }

    #[inline]
    pub fn events(&self, number: usize) -> Events {
        self.members[number].events.get()
    }

    pub fn subscribe(&self, number: usize, events: Events) {
        self.members[number].events.set(events);
    }

    /// The numbers of the plugins that want any of `events`.
    #[inline]
    pub fn subscribers(&self, events: Events) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(move |&number| self.events(number).intersects(events))
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn failure(&self) -> Option<&PluginFailure> {
        self.failure.get()
    }

    /// Notes a failure. The plugin is not called again.
    #[cold]
    pub fn fail(&self, actor: Actor, message: &str) {
        let plugin = match actor {
            Actor::User => "hook",
            Actor::Plugin(number) => {
                self.members[number].has_failed.set(true);
                self.name(number)
            }
        };
        self.failure.get_or_init(|| PluginFailure { plugin: plugin.into(), message: message.into() });
    }

    /// Runs code of a plugin's. Gives nothing if the plugin panics, or has failed before.
    #[inline]
    pub fn guard<T>(&self, number: usize, code: impl FnOnce() -> T) -> Option<T> {
        if self.members[number].has_failed.get() {
            return None;
        }
        let result = catch_unwind(AssertUnwindSafe(code));
        result.map_err(|payload| self.fail(Actor::Plugin(number), &panic_message(&*payload))).ok()
    }

    /// Calls a plugin. Gives nothing if it fails, or is running already.
    #[inline]
    pub fn with<T>(&self, number: usize, call: impl FnOnce(&mut dyn Plugin) -> T) -> Option<T> {
        let mut plugin = self.members[number].plugin.try_borrow_mut().ok()?;
        self.guard(number, || call(&mut **plugin))
    }

    /// Calls a method whose error is a failure of the plugin.
    pub fn attempt(&self, number: usize, call: impl FnOnce(&mut dyn Plugin) -> PluginResult<()>) {
        if let Some(Err(error)) = self.with(number, call) {
            self.fail(Actor::Plugin(number), &error.to_string());
        }
    }

    /// What each plugin has to say, by its name.
    pub fn summaries(&self) -> BTreeMap<String, Json> {
        let section = |number| Some((self.name(number).to_owned(), self.with(number, |plugin| plugin.summary())??));
        (0..self.len()).filter_map(section).collect()
    }

    /// The last plugin that wants to be the searcher.
    pub fn searcher(self: &Rc<Self>) -> Option<Box<dyn Searcher>> {
        let number = self.subscribers(Events::SEARCH).last()?;
        Some(Box::new(PluginSearcher { roster: self.clone(), number, waiting: BTreeSet::new() }))
    }
}

/// A plugin as a searcher that keeps the explorer's rules, whatever the plugin does.
struct PluginSearcher {
    roster: Rc<Roster>,
    number: usize,
    waiting: BTreeSet<Ticket>,
}

impl Searcher for PluginSearcher {
    fn add(&mut self, states: &[Waiting]) {
        self.waiting.extend(states.iter().map(|state| state.ticket));
        self.roster.with(self.number, |plugin| plugin.on_waiting(states));
    }

    fn select(&mut self) -> Option<Ticket> {
        self.waiting.first()?;
        let chosen = self.roster.with(self.number, |plugin| plugin.select()).flatten();
        chosen.and_then(|ticket| self.waiting.take(&ticket)).or_else(|| {
            self.roster.fail(Actor::Plugin(self.number), "as a searcher, it did not select a waiting state");
            self.waiting.pop_first()
        })
    }
}
