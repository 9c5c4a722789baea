//! Reads a job, and sorts its objects into the main module, the other modules and what is unsupported.

use super::main_module::{self, Parts};
use super::{Reader, Section, expect_class, id, is_class, modules, project, references, sep};
use crate::config::{Job, ModuleConfig, Stage, Streams, Unsupported, Uri};
use crate::diagnostic::{Diagnostic, closest};
use crate::syntax::{Body, Item, same_key};

const MAIN: &str = "MainAnalysisModule STOP_CRITERIA MAIN supervisor";
/// DIVERSITY's workers that guide an exploration and decide when it ends.
const GUIDES: &str = "path#guided#testcase#generator TRACE_DIRECTOR OFFLINETEST test#offline coverage#formula \
    FORMULA_COVERAGE coverage#trace TRACE_COVERAGE";
/// Those that only prepare a graph or write one out.
const OTHER_WORKERS: &str = "serializer#statemachine#graphic serializer#model#graphic TRACE_GENERATOR \
    serializer#symbex#trace#basic serializer#symbex#trace#ttcn EXECUTION_CHAIN GRAPH_SLICER SERIALIZER extender";

impl Reader {
    pub(super) fn job<'a>(&self, workflow: &Section<'a>, item: &'a Item) -> Job {
        expect_class(workflow, item, "Job Director Driver Engine");
        let section = workflow.inside(item);
        let mut job = Job {
            id: id(item),
            description: item.description.clone().unwrap_or_default(),
            sep: sep::read(&section),
            streams: streams(&section.section("stream")),
            project: project::read(&section),
            origin: workflow.at(item.id.as_ref().unwrap_or(&item.key).span),
            ..Job::default()
        };
        section.ignore("output");
        if !manifest(&section) {
            let warning = Diagnostic::warning(job.origin.clone(), "this job runs, although its `manifest` says not to");
            section.report(warning.help("a `scheduler` chooses the jobs that run"));
        }

        let mut parts = Parts::default();
        for (_, main) in section.take("main supervisor director driver") {
            expect_class(&section, main, MAIN);
            parts.mains.push(main);
        }
        let workers = section.section("worker PROCESSOR QUEUE");
        let mut objects: Vec<_> = section.take("fam serializer").into_iter().map(|(_, object)| object).collect();
        objects.extend(workers.take_blocks());
        let mut ids = Vec::new();
        for object in objects {
            ids.push(id(object));
            self.object(&section, object, &mut job, &mut parts);
        }
        legacy_order(&section.section("MOE"), &ids, &mut job.modules);
        job.main = main_module::read(&section, parts, &mut job.unsupported);
        job
    }

    fn object<'a>(&self, outer: &Section<'a>, object: &'a Item, job: &mut Job, parts: &mut Parts<'a>) {
        let (class, origin) = (&object.kind().text, outer.origin(object));
        if matches!(object.body, Body::Value(_)) {
            let message = format!("`{0}` needs an object, as in `{0} += Type {{ ... }}`", object.key.text);
            outer.report(Diagnostic::error(origin, message));
        } else if let Some(module) = self.module(outer, object, parts) {
            job.modules.push(module);
        } else if is_class(object, MAIN) {
            parts.mains.push(object);
        } else if is_class(object, "EXECUTION_QUEUE") {
            parts.queues.push(object);
        } else if is_class(object, "REDUNDANCY") {
            parts.redundancies.push(object);
        } else if is_class(object, GUIDES) || object.key.text != "serializer" && is_class(object, OTHER_WORKERS) {
            outer.report(Diagnostic::warning(origin, format!("unsupported worker `{class}`: the job runs without it")));
            job.unsupported.push(Unsupported { name: class.clone(), ends_the_search: is_class(object, GUIDES) });
        } else {
            let custom = self.custom.iter().map(|(class, _)| &**class);
            let known =
                modules::CLASSES.iter().flat_map(|classes| classes.split(' ')).chain(MAIN.split(' ')).chain(custom);
            let error = Diagnostic::error(origin, format!("unknown or unsupported module `{class}`"));
            let built_in = modules::CLASSES.map(|classes| classes.split(' ').next().unwrap_or_default());
            outer.report(error.help(match closest(class.rsplit([':', '.']).next().unwrap_or_default(), known) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the built-in modules are: {}", built_in.join(", ")),
            }));
        }
    }

    fn module<'a>(&self, outer: &Section<'a>, object: &'a Item, parts: &mut Parts<'a>) -> Option<ModuleConfig> {
        let custom = self.custom.iter().find(|(class, _)| same_key(class, &object.kind().text));
        if custom.is_none() && !modules::CLASSES.iter().any(|classes| is_class(object, classes)) {
            return None;
        }
        let section = outer.inside(object);
        // A module can carry the job's queue and limits in a `main` of its own.
        parts.mains.extend(section.take("main director driver").into_iter().map(|(_, main)| main));
        let kind = match custom {
            Some((_, read)) => crate::config::ModuleKind::Custom(read(&section)),
            None => modules::read(&section, object),
        };
        let mut module = ModuleConfig { id: id(object), origin: outer.origin(object), ..kind.into() };
        let (priority, scheduling) = (section.section("priority"), section.section("scheduling"));
        module.priority = Stage::ALL.map(|stage| priority.get(stage.key()));
        module.scheduling = Stage::ALL.map(|stage| scheduling.get(stage.key()));
        scheduling.ignore("startup");
        module.log = main_module::log(&section);
        section.section("debug").set("level", &mut module.debug);
        if !manifest(&section) {
            module.scheduling = [Some(false); 4];
        }
        Some(module)
    }
}

/// Whether an object is to run: one with a `manifest` must say so there.
fn manifest(owner: &Section) -> bool {
    let section = owner.section("manifest");
    section.is_empty() | section.get("autoconf").unwrap_or(false) | section.get("autostart").unwrap_or(false)
}

fn streams(section: &Section) -> Streams {
    let stream = |key, is_input: bool| {
        let (uri, origin) = section.located::<Uri>(key)?;
        let fits = match uri {
            Uri::Stdin => is_input,
            Uri::Stdout | Uri::Stderr | Uri::Log | Uri::Trace => !is_input,
            _ => true,
        };
        if !fits {
            let verb = if is_input { "read" } else { "written" };
            section.report(Diagnostic::error(origin, format!("`{key}` cannot be {uri}, which cannot be {verb}")));
        }
        Some(uri)
    };
    Streams { stdin: stream("stdin", true), stdout: stream("stdout", false), stderr: stream("stderr", false) }
}

/// The legacy dialect lists, for each stage, the modules that run in it and their order.
fn legacy_order(moe: &Section, ids: &[String], modules: &mut [ModuleConfig]) {
    if moe.is_empty() {
        return;
    }
    drop(moe.take("queue"));
    let chosen: Option<String> = moe.get("moe");
    let profiles = moe.take("prototype").into_iter().map(|(_, profile)| profile);
    let profile = moe.merge("MOE", profiles.filter(|profile| chosen.as_ref().is_none_or(|name| *name == id(profile))));
    let lists = profile.section("PROPERTY");
    drop(lists.take("queue"));
    for stage in Stage::ALL {
        let list = moe.single(stage.key()).or(lists.single(stage.key()));
        let names = list.map(|list| references(moe, list)).unwrap_or_default();
        for (name, origin) in names.iter().filter(|(name, _)| !ids.contains(name)) {
            let error = Diagnostic::error(origin.clone(), format!("this job has no object `{name}`"));
            moe.report(error.suggest(name, ids.iter().map(String::as_str)));
        }
        for module in &mut *modules {
            let position = names.iter().position(|(name, _)| *name == module.id);
            module.scheduling[stage as usize] = Some(position.is_some());
            module.priority[stage as usize] = position.map(|position| position as i64);
        }
    }
}
