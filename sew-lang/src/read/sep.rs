//! Reads the settings of the platform.

use s2e_core::Location;

use super::values::{Positive, Within};
use super::{FromValue, Section};
use crate::config::Sep;
use crate::syntax::ValueKind;

const SOLVER_KEYS: &str = "name_id_separator newfresh_param_name_pid pretty_printer_var_name delta_name_id time_name_id \
    time_initial_value delta_initial_value check_pathcondition_satisfiability \
    constraint_solver separation_of_pc_disjunction node_condition_enabled";

/// Reads the `sep` of a workflow or a job, and what stands for it in the other dialects.
pub(super) fn read(owner: &Section) -> Sep {
    let mut sep = Sep::default();
    let inner = owner.section("sep");
    let sections = |own, others| {
        let blocks = inner.take(own).into_iter().chain(owner.take(others)).map(|(_, block)| block);
        owner.merge(own, blocks)
    };

    let core = sections("core", "symbex AVM shell");
    let positive = |keys| core.get::<Positive>(keys).and_then(|limit| limit.0);
    sep.seed = core.get("seed");
    sep.timeout = core.get("timeout");
    sep.max_memory_mib = positive("max#memory");
    sep.max_paths = positive("max#paths");
    sep.max_instructions = positive("max#instructions");
    sep.solver_timeout = core.get("solver#timeout");
    sep.strict = core.get("strict strongly_check_pathcondition_satisfiability");
    sep.models = core.get("models");
    sep.models_off = list(&core, "no#model");
    sep.bound_models = list::<Binding>(&core, "model").map(|all| all.into_iter().map(|it| (it.0, it.1)).collect());
    sep.plugins = list(&core, "plugins plugin");
    sep.trace = core.get("trace");
    sep.workers = core.get::<Within<1, 4096>>("workers").map(|workers| workers.0 as u64);
    sep.stop_file = core.get("stop");
    core.ignore(SOLVER_KEYS);

    let log = sections("log", "console");
    sep.verbosity = log.get("verbose").or(core.get("verbose"));
    log.ignore("format spider");

    let debug = sections("debug", "developer TRACE");
    sep.debug_level = debug.get("level");
    sep.debug_file = debug.get("file debug");
    sep.log_file = log.get("file").or(debug.get("log"));
    debug.ignore("flag kind");
    sep
}

/// All the values of a key. An empty list is not `None`, so that a job can override the workflow's with it.
fn list<T: FromValue>(section: &Section, keys: &'static str) -> Option<Vec<T>> {
    let lists = section.all::<Vec<T>>(keys);
    (!lists.is_empty()).then(|| lists.into_iter().flatten().collect())
}

struct Binding(String, Location);

impl FromValue for Binding {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let text = String::from_value(value).unwrap_or_default();
        let binding = text.split_once('=').and_then(|(name, place)| Some(Self(name.into(), place.parse().ok()?)));
        binding.ok_or_else(|| "\"NAME=PLACE\", as in \"strlen=0x401c20\"".into())
    }
}
