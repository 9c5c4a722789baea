//! Reads the keys of the built-in modules.

use std::path::PathBuf;

use s2e_core::Location;

use super::values::{Positive, Within, choices};
use super::{Section, is_class};
use crate::config::{Coverage, CoverageScope, HitOrJump, ModuleKind, Selector, Serializer, Uri};
use crate::diagnostic::Diagnostic;
use crate::model::Goal;
use crate::modules::graphviz::{GRAPH_PATTERNS, STATEMACHINE_PATTERNS};
use crate::pattern::arguments_used;
use crate::syntax::Item;

const STATEMACHINE: &str = "GraphVizStatemachineSerializer serializer#model#graphviz";
const EXECUTION_GRAPH: &str = "GraphVizExecutionGraphSerializer serializer#symbex#graphviz";
const COVERAGE: &str = "StateTransitionCoverageModule coverage#transition PROGRAM_COVERAGE TRANSITION_COVERAGE \
    coverage#machine MACHINE_COVERAGE";
const HIT_OR_JUMP: &str = "HitOrJumpModule hitorjump coverage#behavior";

/// The names of each built-in module in all dialects.
pub(super) const CLASSES: [&str; 4] = [STATEMACHINE, EXECUTION_GRAPH, COVERAGE, HIT_OR_JUMP];

const TRACE_KINDS: &str = "transition state machine statemachine routine com input output input#env output#env variable \
    newfresh time buffer path#condition path#timed#condition node#condition node#timed#condition";
const COVERAGE_TUNING: &str = "begin#step minimize normalize break strict heuristic#start heuristic#trials \
    coverage#height coverage#height#reached#limit hit#strongly#count hit#weakly#count hit#other#count \
    hit#strongly#random hit#weakly#random hit#other#random directive#trace#heuristic directive#trace#count#limit \
    directive#trace#size#limit";

#[derive(Clone, Copy)]
struct ShowsAll(bool);
choices!(ShowsAll: "ALL" => Self(true), "MODIFIED" => Self(false), "NONE" => Self(false));

#[derive(Clone, Copy)]
struct IsOrdered(bool);
choices!(IsOrdered: "|;|" => Self(true), "ordered" => Self(true), "|i|" => Self(false), "unordered" => Self(false));

#[derive(Clone, Copy)]
struct IsLocal(bool);
choices!(IsLocal: "GLOBALLY" => Self(false), "LOCALLY" => Self(true));

#[derive(Clone, Copy)]
enum Scope {
    Model,
    Instance,
    Details,
}
choices!(Scope: "MODEL" => Self::Model, "INSTANCE" => Self::Instance, "DETAILS" => Self::Details);

/// Reads an object that has one of the [`CLASSES`].
pub(super) fn read(section: &Section, object: &Item) -> ModuleKind {
    if is_class(object, STATEMACHINE) {
        let mut serializer = serializer(section, STATEMACHINE_PATTERNS, "transition state machine statemachine");
        let machine = section.section("machine");
        machine.set("machine#instance", &mut serializer.shows_instances);
        machine.ignore("procedure machine#model routine transition variable port buffer");
        section.ignore("statemachine transition statement");
        ModuleKind::Statemachine(serializer)
    } else if is_class(object, EXECUTION_GRAPH) {
        ModuleKind::ExecutionGraph(serializer(section, GRAPH_PATTERNS, TRACE_KINDS))
    } else if is_class(object, COVERAGE) {
        ModuleKind::Coverage(coverage(section, is_class(object, "coverage#machine MACHINE_COVERAGE")))
    } else {
        ModuleKind::HitOrJump(hit_or_jump(section))
    }
}

fn selectors(section: &Section, kinds: &'static str) -> Vec<Selector> {
    let selector = |(kind, item)| Some(Selector { kind, name: section.convert(item)?, origin: section.origin(item) });
    section.take(kinds).into_iter().filter_map(selector).collect()
}

fn serializer(module: &Section, patterns: &[(&'static str, usize, &str)], kinds: &'static str) -> Serializer {
    let mut serializer = Serializer { trace: selectors(&module.section("trace"), kinds), ..Serializer::default() };
    let property = module.section("property");
    serializer.shows_remarks = property.get("info#selection").is_none_or(|ShowsAll(all)| all);
    serializer.shows_all_data = property.get("data#selection").is_some_and(|ShowsAll(all)| all);

    let format = module.section("format css");
    format.set("line#wrap#width", &mut serializer.wrap_width);
    for &(keys, arguments, _) in patterns {
        let Some((pattern, origin)) = format.located::<String>(keys) else { continue };
        let key = keys.split(' ').next().unwrap_or_default();
        if let Some(number) = arguments_used(&pattern).find(|number| !(1..=arguments).contains(number)) {
            format.report(Diagnostic::error(origin, format!("`{key}` has {arguments} arguments, so no %{number}%")));
        }
        serializer.format.insert(key, pattern);
    }
    format.ignore("info node#css");

    let (vfs, mut folder) = (module.section("vfs"), PathBuf::new());
    let entries = vfs.take("folder file filename stream socket");
    for &(key, item) in &entries {
        let Some(text) = vfs.convert::<String>(item) else { continue };
        let uri = match key {
            "folder" => {
                folder = text.into();
                continue;
            }
            "file" => Ok(Uri::File(folder.join(text))),
            "filename" => Ok(Uri::Filename(folder.join(text))),
            "socket" if !text.starts_with("socket:") => format!("socket::{text}").parse(),
            _ => text.parse().and_then(|uri| if uri == Uri::Stdin { Err("an output".to_owned()) } else { Ok(uri) }),
        };
        match uri {
            Ok(uri) => serializer.vfs.push(uri),
            Err(expected) => vfs.report(Diagnostic::error(vfs.origin(item), format!("`{key}` must be {expected}"))),
        }
    }
    if let Some(("folder", _)) = entries.last() {
        serializer.vfs.push(Uri::Folder(folder));
    }
    serializer
}

fn coverage(module: &Section, of_states: bool) -> Coverage {
    let mut coverage = Coverage { of_states, ..Coverage::default() };
    let section = module.section("property heuristic");
    section.set("stop", &mut coverage.stop);
    section.set("slice", &mut coverage.slice);
    section.set("heuristic", &mut coverage.heuristic);
    section.set("nbCoverage", &mut coverage.enough);
    section.set("objective#rest", &mut coverage.rest);
    coverage.rate = section.get::<Within<0, 100>>("objective#rate").map_or(100, |rate| rate.0 as u64);
    let details = selectors(&module.section("details"), "transition state machine model instance");
    coverage.scope = match section.get("scope") {
        Some(Scope::Details) => CoverageScope::Details(details),
        None if !details.is_empty() => CoverageScope::Details(details),
        scope => {
            if let Some(first) = details.first() {
                section.report(Diagnostic::warning(first.origin.clone(), "`details` needs `scope = 'DETAILS'`"));
            }
            match scope {
                Some(Scope::Instance) => CoverageScope::Instance,
                None if of_states => CoverageScope::Instance,
                _ => CoverageScope::Model,
            }
        }
    };
    section.ignore(COVERAGE_TUNING);
    coverage
}

fn hit_or_jump(module: &Section) -> HitOrJump {
    let mut search = HitOrJump::default();
    let trace = module.section("trace");
    let kinds = "symbol address line location transition state machine input output com input#env output#env variable \
        formula";
    let goals = trace.take(kinds).into_iter();
    search.goals = goals.filter_map(|(kind, item)| Some((goal(&trace, kind, item)?, trace.origin(item)))).collect();

    let section = module.section("property heuristic");
    search.is_ordered = section.get("scheduler").is_none_or(|IsOrdered(ordered)| ordered);
    search.is_local = section.get("search#scope scope").is_some_and(|IsLocal(local)| local);
    section.set("jump#trials#limit jump#limit", &mut search.jump_limit);
    let counts = [
        ("jump#height", &mut search.jump_height),
        ("hit#count", &mut search.hit_count),
        ("jump#count", &mut search.jump_count),
    ];
    for (key, count) in counts {
        *count = section.get(key).map_or(*count, |Positive(given)| given);
    }
    section.set("stop", &mut search.stop);
    section.set("slice", &mut search.slice);
    section.set("heuristic", &mut search.heuristic);
    section.set("hit#consecutive", &mut search.consecutive);
    section.set("hit#folding", &mut search.folding);
    section.set("hit#lucky", &mut search.lucky);
    section.set("hit#max", &mut search.max);
    section.set("hit#final", &mut search.marks_final);
    section.set("jump#slice", &mut search.jump_slice);
    section.ignore("begin#step minimize normalize break");
    search
}

fn goal(trace: &Section, kind: &str, item: &Item) -> Option<Goal> {
    if matches!(kind, "symbol" | "address" | "line" | "location") {
        return Some(Goal::Location(trace.convert::<Location>(item)?.to_string()));
    }
    let name: String = trace.convert(item)?;
    Some(match kind {
        "transition" => Goal::Transition(name),
        "state" | "machine" => Goal::State(name),
        "variable" => Goal::Variable(name),
        "formula" => Goal::Formula(name),
        _ => Goal::Port {
            input: !kind.starts_with("output"),
            output: !kind.starts_with("input"),
            env_only: kind.ends_with("#env") || name == "env",
            name: if name == "env" { "[*]".into() } else { name },
        },
    })
}
