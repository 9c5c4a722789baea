//! The set of models, as a plugin.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use s2e_core::linux::{Machine, Site};
use s2e_core::plugin::{Bypass, Glance, Json, Plugin, PluginResult, Setup, View, json};
use s2e_core::run::{ModelConfig, RunConfig};
use s2e_core::x86::Bitness;
use s2e_core::{Context, Interrupt, Location, Verdict};

use crate::call::{Call, Reply};
use crate::functions::{BUILTINS, IsConcrete, Scope};
use crate::libc::{Flavour, Libc};
use crate::survey::Survey;

/// A name that no model has.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no model called `{name}`; the models are {}", known.join(", "))]
pub struct UnknownModel {
    /// The name as it was given.
    pub name: String,
    /// The names that there are.
    pub known: Vec<String>,
}

#[derive(Clone)]
struct Entry {
    name: String,
    symbols: Vec<String>,
    scope: Scope,
    /// Which calls need no model. A user's model gets them all.
    is_concrete: Option<IsConcrete>,
    model: Rc<dyn Fn(&mut Call) -> Reply>,
    is_on: bool,
    /// How many calls it has answered.
    calls: Rc<Cell<u64>>,
}

/// The function models of a run. By default it has all the built-in ones. Hand it to
/// [`Executor::plugin`](s2e_core::Executor::plugin).
pub struct Models {
    entries: Vec<Entry>,
    /// Functions that the user has named, each with the number of its entry.
    bound: Vec<(usize, Location)>,
    /// Where the disassembler that gave their addresses had the program.
    base: Option<u64>,
}

impl Default for Models {
    fn default() -> Self {
        let entries = BUILTINS.iter().map(|builtin| Entry {
            name: builtin.name.into(),
            symbols: builtin.symbols.iter().map(|&symbol| symbol.into()).collect(),
            scope: builtin.scope,
            is_concrete: Some(builtin.is_concrete),
            model: Rc::new(builtin.model),
            is_on: true,
            calls: Rc::default(),
        });
        Self { entries: entries.collect(), bound: Vec::new(), base: None }
    }
}

impl Models {
    /// One in which all the built-in models are off. [`Self::with`] and [`Self::bind`] still work.
    pub fn none() -> Self {
        let mut models = Self::default();
        models.entries.iter_mut().for_each(|entry| entry.is_on = false);
        models
    }

    /// The models that `config` chooses.
    pub fn configured(config: &RunConfig) -> Result<Self, UnknownModel> {
        let ModelConfig { all_off, off, bound } = &config.models;
        let models = Self { base: config.base, ..if *all_off { Self::none() } else { Self::default() } };
        let models = off.iter().try_fold(models, |models, name| models.without(name))?;
        bound.iter().try_fold(models, |models, (name, location)| models.bind(name, location.clone()))
    }

    /// The names of the models, in alphabetical order.
    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.name.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Gives the function `symbol` a model, in place of the built-in one if it has one.
    ///
    /// The model of a new symbol applies to every function of that name, in any module.
    #[must_use]
    pub fn with(mut self, symbol: &str, model: impl Fn(&mut Call) -> Reply + 'static) -> Self {
        let replaced = self.find(symbol).ok().map(|number| &mut self.entries[number]);
        let scope = replaced.map_or(Scope::Anywhere, |entry| {
            entry.symbols.retain(|other| other != symbol);
            if entry.scope == Scope::Bound { Scope::Anywhere } else { entry.scope }
        });
        let (name, symbols, model) = (symbol.into(), vec![symbol.into()], Rc::new(model));
        self.entries.push(Entry { name, symbols, scope, is_concrete: None, model, is_on: true, calls: Rc::default() });
        self
    }

    /// Switches a model off, with its `_chk` and other variants. Any of its symbols names it too.
    pub fn without(mut self, name: &str) -> Result<Self, UnknownModel> {
        let name = self.entries[self.find_by_name(name)?].name.clone();
        self.entries.iter_mut().filter(|entry| entry.name == name).for_each(|entry| entry.is_on = false);
        Ok(self)
    }

    /// Says that the function at `location` is `symbol`. This is for stripped programs and for functions under another
    /// name. Nothing checks it.
    pub fn bind(mut self, symbol: &str, location: impl Into<Location>) -> Result<Self, UnknownModel> {
        self.bound.push((self.find(symbol)?, location.into()));
        Ok(self)
    }

    fn find(&self, symbol: &str) -> Result<usize, UnknownModel> {
        let found = self.entries.iter().position(|entry| entry.symbols.iter().any(|other| other == symbol));
        found.ok_or_else(|| UnknownModel { name: symbol.into(), known: self.names() })
    }

    fn find_by_name(&self, name: &str) -> Result<usize, UnknownModel> {
        self.entries.iter().position(|entry| entry.name == name).map_or_else(|| self.find(name), Ok)
    }

    fn is_on(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name == name && entry.is_on)
    }
}

impl Entry {
    fn bypass(&self, survey: &Rc<Survey>) -> Option<Bypass> {
        let (survey, is_outer) = (survey.clone(), self.scope == Scope::Outer);
        let test = match self.is_concrete {
            Some(IsConcrete::Arguments(positions)) => return Some(Bypass::Concrete(positions)),
            Some(IsConcrete::If(test)) => test,
            None if is_outer => |_: &Glance, _: &Libc| None,
            None => return None,
        };
        Some(Bypass::If(Box::new(move |glance| {
            let libc = survey.libc();
            test(glance, libc).is_some() || is_outer && glance.return_address().is_none_or(|it| libc.code.contains(&it))
        })))
    }

    fn run(&self, context: &mut Context, survey: &Survey, bypass: Option<&Bypass>) -> Result<Verdict, Interrupt> {
        let (verdict, has_answered) = Call::new(context, survey.libc(), bypass).run(&*self.model)?;
        if has_answered && !context.is_retracing() {
            self.calls.set(self.calls.get() + 1);
        }
        Ok(verdict)
    }
}

impl Plugin for Models {
    fn name(&self) -> &str {
        "models"
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        let on = || self.entries.iter().enumerate().filter(|(_, entry)| entry.is_on && entry.scope != Scope::Bound);
        let symbols = on().flat_map(|(number, it)| it.symbols.iter().map(move |symbol| (&**symbol, number, it.scope)));
        let survey = Rc::new(Survey::new(symbols));
        let action = |entry: &Entry| {
            let (entry, bypass, survey) = (entry.clone(), entry.bypass(&survey), survey.clone());
            move |context: &mut Context| entry.run(context, &survey, bypass.as_ref())
        };
        for (number, location) in &self.bound {
            let rebased = self.base.zip(setup.program()).map(|(base, program)| location.rebased(base, program));
            let bypass = self.entries[*number].bypass(&survey);
            let (location, survey) = (rebased.unwrap_or_else(|| location.clone()), survey.clone());
            setup.program().map_or(Ok(()), |program| program.check(&location))?;
            let find = move |machine: &Machine| -> Vec<Site> {
                // The model needs to know libc, also if all the others are off.
                survey.sites(machine, usize::MAX);
                machine.resolve(&location)
            };
            setup.hook_sites(find, bypass, action(&self.entries[*number]));
        }
        for (number, entry) in on() {
            // In glibc for x86-64 these two are one function. It gets one hook, and none if either is off.
            let yields = entry.name == "memmove" || entry.name == "memcpy" && !self.is_on("memmove");
            let (bypass, survey) = (entry.bypass(&survey), survey.clone());
            let find = move |machine: &Machine| {
                let sites = survey.sites(machine, number);
                let is_one = survey.libc().flavour == Some(Flavour::Glibc) && machine.bitness() == Bitness::Bits64;
                if yields && is_one { Vec::new() } else { sites }
            };
            setup.hook_sites(find, bypass, action(entry));
        }
        Ok(())
    }

    /// How many calls each model has answered.
    fn summary(&self) -> Option<Json> {
        let mut calls = BTreeMap::<&str, u64>::new();
        for entry in self.entries.iter().filter(|entry| entry.calls.get() > 0) {
            *calls.entry(&entry.name).or_default() += entry.calls.get();
        }
        Some(Json::Object(calls.into_iter().map(|(name, count)| (name.to_owned(), json!(count))).collect()))
    }
}
