//! Reads the settings of the platform.

use s2e_core::run::PluginSpec;

use super::Section;
use super::values::{Positive, Within};
use crate::config::Sep;

const SOLVER_KEYS: &str = "name_id_separator newfresh_param_name_pid pretty_printer_var_name delta_name_id time_name_id \
    time_initial_value delta_initial_value check_pathcondition_satisfiability strongly_check_pathcondition_satisfiability \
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
    sep.models = core.get("models");
    sep.plugins =
        Some(core.all::<Vec<PluginSpec>>("plugins plugin")).filter(|lists| !lists.is_empty()).map(|it| it.concat());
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
