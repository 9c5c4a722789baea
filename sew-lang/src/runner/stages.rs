//! The modules of a job, in the order in which each stage calls them.

use crate::config::{DebugLevel, Log, ModuleConfig, Stage};
use crate::diagnostic::Diagnostics;
use crate::error::Error;
use crate::model::{Needs, Report, Space};
use crate::modules::{Check, Exploration, Module, instantiate};
use crate::pattern::fill;

pub(super) struct Modules<'a> {
    /// Those that run in some stage.
    all: Vec<(Box<dyn Module>, &'a ModuleConfig)>,
    /// For each stage, indices into `all`.
    order: [Vec<usize>; 4],
}

impl<'a> Modules<'a> {
    /// Makes the modules, and lets them check themselves against the model.
    pub fn new(
        configs: &'a [ModuleConfig],
        space: &mut dyn Space,
        needs: &mut Needs,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let runs = |module: &dyn Module, config: &ModuleConfig, stage: Stage| {
            config.scheduling[stage as usize].unwrap_or(module.runs_in(stage))
        };
        let mut all = Vec::new();
        for config in configs.iter().filter(|config| config.scheduling != [Some(false); 4]) {
            let mut module = instantiate(&config.kind);
            module.check(&mut Check { needs, origin: &config.origin, space, diagnostics });
            if Stage::ALL.into_iter().any(|stage| runs(&*module, config, stage)) {
                all.push((module, config));
            }
        }
        let order = Stage::ALL.map(|stage| {
            let mut order: Vec<_> = (0..all.len()).filter(|&index| runs(&*all[index].0, all[index].1, stage)).collect();
            order.sort_by_key(|&index| all[index].1.priority[stage as usize].unwrap_or(all[index].0.priority()));
            order
        });
        Self { all, order }
    }

    pub fn look_back(&self) -> bool {
        self.all.iter().any(|(module, _)| module.looks_back())
    }

    pub fn is_traced(&self) -> bool {
        self.all.iter().any(|(_, config)| config.debug > DebugLevel::Zero)
    }

    /// Calls the modules of a stage, or all of them, until one answers with something other than `go_on`.
    pub fn call<T: PartialEq>(
        &mut self,
        stage: Option<Stage>,
        job: &mut Exploration,
        go_on: T,
        mut call: impl FnMut(&mut dyn Module, &mut Exploration) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let order = stage.map(|stage| &self.order[stage as usize]);
        for position in 0..order.map_or(self.all.len(), Vec::len) {
            let (module, config) = &mut self.all[order.map_or(position, |order| order[position])];
            job.is_tracing = config.debug > DebugLevel::Zero;
            let answer = call(&mut **module, job)?;
            if answer != go_on {
                return Ok(answer);
            }
        }
        Ok(go_on)
    }

    /// What the modules have to say, each in the words that `pattern` picks from its `log`, or else in its own.
    pub fn progress(&self, pattern: impl Fn(&Log) -> &Option<String>) -> impl Iterator<Item = String> {
        self.all.iter().filter_map(move |(module, config)| {
            let progress = module.progress()?;
            Some(fill(pattern(&config.log).as_deref().unwrap_or(progress.pattern), &[&progress.done, &progress.total]))
        })
    }

    pub fn report(&self, job: &Exploration, report: &mut Report) {
        self.all.iter().for_each(|(module, _)| module.report(job, report));
    }
}
