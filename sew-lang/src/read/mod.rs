//! Turns the tree of a file into a [`Workflow`].
//!
//! One reader serves the three dialects: each key is asked for under all the names that it has.

mod job;
mod main_module;
mod modules;
mod project;
mod section;
mod sep;
mod values;

use std::path::Path;

use section::File;
pub use section::Section;
pub use values::FromValue;

use crate::config::{CustomModule, Schedule, Workflow, Workspace};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::modules::Module;
use crate::source::{Origin, Source};
use crate::syntax::{self, Body, Item, Value, ValueKind, Word, same_key};

type Factory = Box<dyn Fn(&Section) -> CustomModule>;

/// Reads workflows. It knows the built-in modules, and those that were registered.
#[derive(Default)]
pub struct Reader {
    custom: Vec<(String, Factory)>,
}

impl Reader {
    /// Lets workflows say `fam += class { ... }`. `read` takes the module's own keys from what is in the braces.
    #[must_use]
    pub fn register<M>(mut self, class: &str, read: impl Fn(&Section) -> M + 'static) -> Self
    where
        M: Module + Clone + Send + Sync + 'static,
    {
        self.custom.push((class.to_owned(), Box::new(move |section| CustomModule::new(read(section)))));
        self
    }

    /// Reads a file into a workflow and its warnings.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Result<(Workflow, Diagnostics), Diagnostics> {
        let unreadable = |error| format!("cannot read {}: {error}", path.as_ref().display());
        self.read(&Source::read(&path).map_err(|error| Diagnostic::error(Origin::default(), unreadable(error)))?)
    }

    /// Reads text into a workflow and its warnings. It looks at no other file.
    pub fn read(&self, source: &Source) -> Result<(Workflow, Diagnostics), Diagnostics> {
        match self.read_partly(source) {
            (_, diagnostics) if diagnostics.has_errors() => Err(diagnostics),
            read => Ok(read),
        }
    }

    fn read_partly(&self, source: &Source) -> (Workflow, Diagnostics) {
        let mut diagnostics = Diagnostics::default();
        if source.text().contains('\0') {
            let message = format!("{} is not text, so it is no workflow", source.path().display());
            return (Workflow::default(), Diagnostic::error(Origin::default(), message).into());
        }
        let items = syntax::parse(source, &mut diagnostics);
        let file = File { source, diagnostics: diagnostics.into(), ignored: Default::default() };
        let workflow = {
            let top = Section::new(&file, "the file", &items);
            let workflows = top.take("Workflow form");
            for (_, again) in workflows.iter().skip(1) {
                top.report(Diagnostic::error(top.at(again.key.span), "a file holds one workflow"));
            }
            workflows.first().map(|(_, item)| self.workflow(&top, item))
        };
        let mut diagnostics = file.diagnostics.take();
        if workflow.is_none() && !diagnostics.has_errors() {
            let message = format!("{} holds no workflow", source.path().display());
            diagnostics.push(Diagnostic::error(Origin::default(), message).help("one starts with `Workflow name {`"));
        }
        diagnostics.0.extend(ignored_keys(source, file.ignored.take()));
        diagnostics.0.sort_by_key(|diagnostic| diagnostic.origin.0.as_ref().map(|(_, span)| span.start));
        (workflow.unwrap_or_default(), diagnostics)
    }

    fn workflow<'a>(&self, top: &Section<'a>, item: &'a Item) -> Workflow {
        let section = top.inside(item);
        let legacy = section.section("MOC");
        section.ignore("property");
        let mut jobs = section.take("job director");
        jobs.extend(legacy.take("prototype"));
        let scheduler = section.single("scheduler").and_then(|item| schedule(&section, item));
        Workflow {
            id: id(item),
            description: item.description.clone().unwrap_or_default(),
            workspace: workspace(&section.section("workspace LOCATION")),
            project: project::read(&section),
            sep: sep::read(&section),
            jobs: jobs.into_iter().map(|(_, item)| self.job(&section, item)).collect(),
            scheduler: scheduler.or_else(|| legacy_schedule(&legacy, legacy.single("moc")?)),
            origin: top.at(item.key.span),
        }
    }
}

/// The one warning about all keys that have no effect.
fn ignored_keys(source: &Source, mut keys: Vec<Word>) -> Option<Diagnostic> {
    keys.sort_by_key(|key| key.span);
    let mut names: Vec<&str> = Vec::new();
    for key in &keys {
        if !names.iter().any(|name| same_key(name, &key.text)) {
            names.push(&key.text);
        }
    }
    let message = format!("these keys of DIVERSITY's have no effect here: {}", names.join(", "));
    Some(Diagnostic::warning(source.at(keys.first()?.span), message))
}

fn id(item: &Item) -> String {
    item.id.as_ref().map(|id| id.text.clone()).unwrap_or_default()
}

/// Whether the type of an object is one of `classes`, whatever namespace comes before it.
fn is_class(item: &Item, classes: &str) -> bool {
    let name = item.kind().text.rsplit([':', '.']).next().unwrap_or_default();
    classes.split_whitespace().any(|class| same_key(class, name))
}

/// Refuses an object that is given a type other than `classes`, the first of which is advised.
fn expect_class(section: &Section, item: &Item, classes: &str) {
    if let Some(class) = item.class.as_ref().filter(|_| !is_class(item, classes)) {
        let error =
            Diagnostic::error(section.at(class.span), format!("`{}` is no type for `{}`", class.text, item.key.text));
        section.report(error.help(format!("did you mean `{}`?", classes.split(' ').next().unwrap_or_default())));
    }
}

fn workspace(section: &Section) -> Workspace {
    let mut workspace = Workspace::default();
    if let Some(root) = section.located("root project") {
        (workspace.root, workspace.origin) = root;
    }
    section.set("launch", &mut workspace.launch);
    section.set("source", &mut workspace.source);
    section.set("output", &mut workspace.output);
    section.set("log", &mut workspace.log);
    section.ignore("debug");
    workspace
}

fn schedule<'a>(outer: &Section<'a>, item: &'a Item) -> Option<Schedule> {
    if matches!(item.body, Body::Value(_)) && same_key(&item.key.text, "start") {
        return Some(Schedule::Start(outer.convert(item)?, outer.origin(item)));
    }
    let section = outer.inside(item);
    let parts = section.take("start Sequence Parallel scheduler").into_iter();
    let parts = parts.filter_map(|(_, part)| schedule(&section, part)).collect();
    if is_class(item, "Parallel") {
        return Some(Schedule::Parallel(parts));
    }
    if !is_class(item, "Sequence scheduler") {
        let class = &item.kind().text;
        let error = Diagnostic::error(outer.origin(item), format!("unknown scheduler `{class}`"));
        outer.report(error.help("it is `Sequence` or `Parallel`").suggest(class, ["Sequence", "Parallel"]));
    }
    Some(Schedule::Sequence(parts))
}

/// DIVERSITY runs the engines one after another, whatever the operator.
fn legacy_schedule(section: &Section, item: &Item) -> Option<Schedule> {
    Some(Schedule::Sequence(references(section, item).into_iter().map(|(id, at)| Schedule::Start(id, at)).collect()))
}

/// The names in `key = &name` or `key = ${ |;| &a &b }`.
fn references(section: &Section, item: &Item) -> Vec<(String, Origin)> {
    fn flatten(value: &Value) -> Vec<&Value> {
        match &value.kind {
            ValueKind::Operation(_, values) | ValueKind::List(values) => values.iter().flat_map(flatten).collect(),
            _ => vec![value],
        }
    }
    let Body::Value(value) = &item.body else {
        return section.convert(item).map(|name| (name, section.origin(item))).into_iter().collect();
    };
    let named = |value: &Value| Some((section.convert_value(&item.key.text, value)?, section.at(value.span)));
    flatten(value).into_iter().filter_map(named).collect()
}
