//! From a configuration to a run with its plugins.

use std::path::Path;
use std::sync::Arc;

use s2e_core::plugin::{Options, Plugin, PluginFailure, PluginResult, dylib};
use s2e_core::run::{PluginSpec, Run, RunConfig, RunError};
use s2e_core::{Executor, Program};
use s2e_models::{Models, UnknownModel};

use crate::{
    Coverage, ForkLimiter, FunctionMonitor, GuestApi, HeapChecker, HostFiles, MergeGroups, Stats, Tracer, names,
};

type Create = fn(&mut Options) -> PluginResult<Box<dyn Plugin>>;

const BUILT_IN: [(&str, Create); 6] = [
    (names::COVERAGE, |options| Ok(Box::new(Coverage::from_options(options)?))),
    (names::FORK_LIMITER, |options| Ok(Box::new(ForkLimiter::from_options(options)?))),
    (names::FUNCTION_MONITOR, |options| Ok(Box::new(FunctionMonitor::from_options(options)?))),
    (names::HEAP_CHECKER, |_| Ok(Box::new(HeapChecker::default()))),
    (names::STATS, |_| Ok(Box::new(Stats::default()))),
    (names::TRACER, |options| Ok(Box::new(Tracer::from_options(options)?))),
];

/// The run that `s2e run` makes of `config`: it loads the plugins and the program, and claims the output folder.
pub fn assemble(config: RunConfig) -> Result<Run, RunError> {
    Run::assembled(config, Arc::new(executor_of))
}

/// The executor of that run, which each of its workers makes anew.
pub fn executor_of(config: &RunConfig, program: &Program) -> Result<Executor, RunError> {
    let plugins = plugins_of(config).map_err(s2e_core::Error::from)?;
    Ok(plugins.into_iter().fold(config.executor(program)?, Executor::boxed_plugin))
}

/// The plugins that `config` names, and then the default ones.
pub fn plugins_of(config: &RunConfig) -> Result<Vec<Box<dyn Plugin>>, PluginFailure> {
    let mut plugins: Vec<Box<dyn Plugin>> = Vec::new();
    let has = |plugins: &[Box<dyn Plugin>], name: &str| plugins.iter().any(|plugin| plugin.name() == name);
    let mut has_guest_api = true;
    for spec in &config.plugins {
        let failure = |message: String| PluginFailure { plugin: spec.name.clone(), message };
        if [names::GUEST, names::HOST_FILES, names::MERGE_GROUPS].contains(&names::ours(&spec.name)) {
            let enabled = Options::apply(&spec.options, |options| options.get("enabled"));
            has_guest_api &= enabled.map_err(|error| failure(error.to_string()))?.unwrap_or(true);
            continue;
        }
        let plugin = create(spec).map_err(|error| failure(error.to_string()))?;
        if has(&plugins, plugin.name()) {
            return Err(failure(format!("the run already has a plugin named {}", plugin.name())));
        }
        plugins.push(plugin);
    }
    if config.trace && !has(&plugins, names::TRACER) {
        plugins.push(Box::new(Tracer::default()));
    }
    if has_guest_api {
        plugins.push(Box::new(GuestApi::for_run(config)));
        plugins.push(Box::new(HostFiles));
        plugins.push(Box::new(MergeGroups));
    }
    // The heap checker sees only what instructions access, so it needs the models off.
    let mut config = config.clone();
    config.models.all_off |= has(&plugins, names::HEAP_CHECKER);
    if !config.models.all_off || !config.models.bound.is_empty() {
        let failure = |error: UnknownModel| PluginFailure { plugin: "models".into(), message: error.to_string() };
        plugins.push(Box::new(Models::configured(&config).map_err(failure)?));
    }
    Ok(plugins)
}

fn create(spec: &PluginSpec) -> PluginResult<Box<dyn Plugin>> {
    match BUILT_IN.iter().find(|(name, _)| *name == names::ours(&spec.name)) {
        Some((_, create)) => Options::apply(&spec.options, create),
        None if spec.name.contains(['/', '.']) => dylib::load(Path::new(&spec.name), &spec.options),
        None => {
            let known = BUILT_IN.map(|(name, _)| name).join(", ");
            Err(format!("no built-in plugin has this name. Give the path of a dylib, or one of {known}").into())
        }
    }
}
