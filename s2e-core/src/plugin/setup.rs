//! What a plugin is given, and what it asks for, before a run.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Bypass, Context, Events, PluginResult, Verdict};
use crate::linux::{Location, Machine, Program, Site};
use crate::path::Interrupt;

pub(crate) type Action = Box<dyn FnMut(&mut Context) -> Result<Verdict, Interrupt>>;
type Finder = Box<dyn Fn(&Machine) -> Vec<Site>>;

/// Where a hook belongs.
pub(crate) enum Target {
    Location(Location),
    Found(Finder),
}

impl Target {
    pub fn sites(&self, machine: &Machine) -> Vec<Site> {
        match self {
            Self::Location(location) => machine.resolve(location),
            Self::Found(find) => find(machine),
        }
    }
}

/// A place at which a plugin wants to run.
pub(crate) enum Wish {
    Watch { location: Location, is_required: bool },
    Hook(Target, Option<Bypass>, Action),
}

/// Collects what a plugin wants. Its hooks and watches run after those of the executor's user and of earlier plugins.
pub struct Setup {
    folder: Option<PathBuf>,
    program: Option<Program>,
    pub(crate) events: Events,
    pub(crate) wishes: Vec<Wish>,
    watches: usize,
}

impl Setup {
    pub(crate) fn new(folder: Option<PathBuf>, program: Option<Program>) -> Self {
        Self { folder, program, events: Events::empty(), wishes: Vec::new(), watches: 0 }
    }

    /// Asks for `events`, besides those of earlier calls.
    pub fn subscribe(&mut self, events: Events) {
        self.events |= events;
    }

    /// The folder for the plugin's files. It fails if the executor was given none.
    pub fn folder(&self) -> PluginResult<&Path> {
        Ok(self.folder.as_deref().ok_or("it writes files, and the executor has no output folder")?)
    }

    /// The program. Raw code has none, and a plugin in a dylib cannot have it.
    pub fn program(&self) -> Option<&Program> {
        self.program.as_ref()
    }

    /// Asks for [`on_location`](super::Plugin::on_location) before the instruction at `location`, and returns the number
    /// that comes with it. Watches count from 0. The run does not start if the program has no such location.
    pub fn watch(&mut self, location: impl Into<Location>) -> usize {
        self.add_watch(location.into(), true)
    }

    /// Like [`Self::watch`], for a location that may be missing.
    pub fn watch_if_present(&mut self, location: impl Into<Location>) -> usize {
        self.add_watch(location.into(), false)
    }

    pub(super) fn add_watch(&mut self, location: Location, is_required: bool) -> usize {
        self.wishes.push(Wish::Watch { location, is_required });
        self.watches += 1;
        self.watches - 1
    }

    /// Runs `action` before the instruction at `location`, if there is one. Only a linked plugin can have hooks.
    pub fn hook(
        &mut self,
        location: impl Into<Location>,
        action: impl FnMut(&mut Context) -> Result<Verdict, Interrupt> + 'static,
    ) {
        self.wishes.push(Wish::Hook(Target::Location(location.into()), None, Box::new(action)));
    }

    /// Like [`Self::hook`], at the sites that `find` gives. It is asked again when the mapped code changes.
    ///
    /// A call that passes `bypass` does not get to `action`, and need not leave compiled code.
    pub fn hook_sites(
        &mut self,
        find: impl Fn(&Machine) -> Vec<Site> + 'static,
        bypass: Option<Bypass>,
        action: impl FnMut(&mut Context) -> Result<Verdict, Interrupt> + 'static,
    ) {
        self.wishes.push(Wish::Hook(Target::Found(Box::new(find)), bypass, Box::new(action)));
    }
}

/// The `KEY=VALUE` pairs that a user gave a plugin. One that the plugin does not ask for is an error.
#[derive(Debug, Default)]
pub struct Options {
    given: Vec<(String, String)>,
    known: Vec<String>,
}

impl Options {
    /// Makes a plugin from `pairs` with `create`, and checks that it has asked for every key.
    pub fn apply<T>(pairs: &[(String, String)], create: impl FnOnce(&mut Self) -> PluginResult<T>) -> PluginResult<T> {
        let mut options = Self { given: pairs.to_vec(), known: Vec::new() };
        let created = create(&mut options)?;
        match (options.given.first(), &options.known[..]) {
            (None, _) => Ok(created),
            (Some((key, _)), []) => Err(format!("unknown option `{key}`: it takes none").into()),
            (Some((key, _)), known) => Err(format!("unknown option `{key}`: it takes {}", known.join(", ")).into()),
        }
    }

    /// The value of `key`, if it was given.
    pub fn get<T: FromStr<Err: Display>>(&mut self, key: &str) -> PluginResult<Option<T>> {
        let mut values = self.all(key)?;
        if values.len() > 1 { Err(format!("option `{key}` is given more than once").into()) } else { Ok(values.pop()) }
    }

    /// The values of a key that can be given several times.
    pub fn all<T: FromStr<Err: Display>>(&mut self, key: &str) -> PluginResult<Vec<T>> {
        self.known.push(key.to_owned());
        let parse =
            |(_, text): (_, String)| text.parse().map_err(|error| format!("option `{key}={text}`: {error}").into());
        self.given.extract_if(.., |(given, _)| given == key).map(parse).collect()
    }
}
