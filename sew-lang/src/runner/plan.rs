//! Works out, before anything runs, what each job uses and in which order the jobs run.

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};
use s2e_core::run::RESULT_FILES;

use super::folder;
use crate::config::{DebugLevel, Job, Limit, ModuleKind, Project, Schedule, Sep, Uri, Workflow};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::modules::graphviz::{GRAPH_FILE, STATEMACHINE_FILE};
use crate::source::Origin;
use crate::streams::Places;

/// A job with all that it inherits from its workflow.
pub(super) struct Task<'a> {
    pub job: &'a Job,
    pub project: Option<&'a Project>,
    pub sep: Sep,
    pub places: Places,
}

impl Task<'_> {
    pub fn stdout(&self) -> Uri {
        self.places.resolve(self.job.streams.stdout.as_ref().unwrap_or(&Uri::Stdout), "stdout")
    }

    pub fn stderr(&self) -> Uri {
        self.places.resolve(self.job.streams.stderr.as_ref().unwrap_or(&Uri::Stderr), "stderr")
    }

    pub fn stop_file(&self) -> PathBuf {
        let file = self.job.main.irq.file.as_deref().or(self.sep.stop_file.as_deref());
        self.places.output.join(file.unwrap_or(Path::new("stop.sew")))
    }

    pub fn workers(&self) -> usize {
        let of_project = self.project.and_then(|project| project.run.as_ref()?.workers).map(usize::from);
        self.sep.workers.map(|workers| workers as usize).or(of_project).unwrap_or(1)
    }

    pub fn debug_level(&self) -> DebugLevel {
        self.sep.debug_level.unwrap_or_default().max(self.job.main.debug)
    }

    /// The unsupported worker without which nothing would end the exploration.
    pub fn missing_guide(&self) -> Option<&str> {
        let Limit { node, height, eval, step, .. } = self.job.main.limit;
        let has_own_guide = self.job.modules.iter().any(|module| match &module.kind {
            ModuleKind::Coverage(coverage) => coverage.stop,
            kind => matches!(kind, ModuleKind::HitOrJump(_)),
        });
        let is_bounded = node.or(height).or(eval).or(step).is_some() || self.sep.timeout.is_some() || has_own_guide;
        self.job.unsupported.iter().find(|worker| worker.ends_the_search && !is_bounded).map(|worker| &*worker.name)
    }

    /// Where the serializers write, resolved.
    pub fn documents(&self) -> Vec<(Uri, &Origin)> {
        let mut documents = Vec::new();
        for module in self.job.modules.iter().filter(|module| module.scheduling != [Some(false); 4]) {
            let (serializer, file) = match &module.kind {
                ModuleKind::Statemachine(serializer) => (serializer, STATEMACHINE_FILE),
                ModuleKind::ExecutionGraph(serializer) => (serializer, GRAPH_FILE),
                _ => continue,
            };
            let uris = serializer.outputs(file).into_iter().filter(|uri| !matches!(uri, Uri::Log | Uri::Trace));
            documents.extend(uris.map(|uri| (self.places.resolve(&uri, file), &module.origin)));
        }
        documents
    }
}

pub(super) fn tasks<'a>(workflow: &'a Workflow, output: Option<&Path>, diagnostics: &mut Diagnostics) -> Vec<Task<'a>> {
    let (root, workspace) = (folder::root(workflow, diagnostics), &workflow.workspace);
    let output = folder::tidy(&output.map_or_else(|| root.join(&workspace.output), Path::to_owned));
    let mut tasks: Vec<Task> = Vec::new();
    for (job, number) in workflow.jobs.iter().zip(1..) {
        let id = if job.id.is_empty() { format!("job{number}") } else { job.id.clone() };
        let mut refuse = |message| diagnostics.push(Diagnostic::error(job.origin.clone(), message));
        if tasks.iter().any(|task| task.places.job == id) {
            refuse(format!("two jobs are named `{id}`"));
        } else if id.contains('/') || id.starts_with('.') {
            refuse(format!("`{id}` cannot name a job, since it cannot name its folder"));
        }
        let sep = job.sep.or(&workflow.sep);
        let log = |file: &Option<PathBuf>, default| {
            output.join(&workspace.log).join(file.as_deref().unwrap_or(Path::new(default)))
        };
        let places = Places {
            source: root.join(&workspace.source),
            output: output.clone(),
            folder: if workflow.jobs.len() > 1 { output.join(&id) } else { output.clone() },
            log: log(&sep.log_file, "sew.log"),
            trace: log(&sep.debug_file, "sew.trace"),
            job: id,
        };
        tasks.push(Task { job, project: job.project.as_ref().or(workflow.project.as_ref()), sep, places });
    }
    if tasks.is_empty() {
        diagnostics.push(Diagnostic::error(workflow.origin.clone(), "this workflow has no job"));
    }
    check_outputs(workflow, &tasks, diagnostics);
    for task in &tasks {
        if let Some(worker) = task.missing_guide() {
            let message = format!("this job will not explore: it has no limit, and only `{worker}` would end it");
            diagnostics
                .push(Diagnostic::warning(task.job.origin.clone(), message).help("give it a limit such as `step`"));
        }
    }
    tasks
}

/// Reports the outputs that would destroy an input, a job's results or each other. Streams can share a file.
fn check_outputs(workflow: &Workflow, tasks: &[Task], diagnostics: &mut Diagnostics) {
    let own = workflow.origin.0.as_ref().map(|(source, _)| (source.path().to_owned(), "the workflow"));
    let models = tasks.iter().filter_map(|task| Some(folder::model_path(&task.places.source, task.project?)));
    let results = tasks.iter().flat_map(|task| RESULT_FILES.map(|name| task.places.folder.join(name)));
    let precious = models.map(|path| (path, "a model")).chain(results.map(|path| (path, "the results of a job")));
    let precious: FxHashMap<_, _> = precious.chain(own).map(|(path, what)| (folder::flatten(&path), what)).collect();

    let streams = tasks.iter().flat_map(|task| [task.stdout(), task.stderr()].map(|uri| (uri, &task.job.origin, true)));
    let documents = tasks.iter().flat_map(Task::documents).map(|(uri, origin)| (uri, origin, false));
    let mut written = FxHashSet::default();
    for (uri, origin, can_share) in streams.chain(documents) {
        let Uri::File(path) = uri else { continue };
        let mut refuse = |message| diagnostics.push(Diagnostic::error(origin.clone(), message));
        let flat = folder::flatten(&path);
        if let Some(what) = precious.get(&flat) {
            refuse(format!("writing {} would destroy {what}", path.display()));
        } else if !written.insert(flat) && !can_share {
            refuse(format!("{} is written twice", path.display()));
        }
    }
}

/// The schedule, with indices of tasks for names.
pub(super) enum Plan {
    /// A job with a model, and those that continue its graph.
    Chain(Vec<usize>),
    Sequence(Vec<Plan>),
    Parallel(Vec<Plan>),
}

impl Plan {
    pub fn new(workflow: &Workflow, tasks: &[Task], diagnostics: &mut Diagnostics) -> Self {
        let in_order = || Schedule::Sequence(tasks.iter().map(|task| Schedule::start(&task.places.job)).collect());
        let plan = Self::of(&workflow.scheduler.clone().unwrap_or_else(in_order), tasks, diagnostics);
        let started = plan.chains().concat();
        for (_, task) in tasks.iter().enumerate().filter(|(index, _)| !started.contains(index)) {
            let message = format!("the scheduler never starts `{}`", task.places.job);
            diagnostics.push(Diagnostic::warning(task.job.origin.clone(), message));
        }
        plan
    }

    fn of(schedule: &Schedule, tasks: &[Task], diagnostics: &mut Diagnostics) -> Self {
        match schedule {
            Schedule::Start(id, origin) => {
                let index = tasks.iter().position(|task| task.places.job == *id);
                let unknown = || Diagnostic::error(origin.clone(), format!("there is no job `{id}`"));
                if index.is_none() {
                    diagnostics.push(unknown().suggest(id, tasks.iter().map(|task| &*task.places.job)));
                }
                index.map_or(Self::Sequence(Vec::new()), |index| Self::Chain(vec![index]))
            }
            Schedule::Sequence(parts) => {
                let mut sequence = Vec::new();
                let flatten = |plan| if let Self::Sequence(inner) = plan { inner } else { vec![plan] };
                for part in parts.iter().flat_map(|part| flatten(Self::of(part, tasks, diagnostics))) {
                    match (sequence.last_mut(), part) {
                        (Some(Self::Chain(chain)), Self::Chain(next)) if tasks[next[0]].project.is_none() => {
                            chain.extend(next)
                        }
                        (_, part) => sequence.push(part),
                    }
                }
                Self::Sequence(sequence)
            }
            Schedule::Parallel(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| Self::of(part, tasks, diagnostics)).collect();
                let mut branch_of = FxHashMap::default();
                for (branch, part) in parts.iter().enumerate() {
                    for index in part.chains().concat() {
                        if branch_of.insert(index, branch).is_some_and(|other| other != branch) {
                            let message = format!("`{}` would run in parallel with itself", tasks[index].places.job);
                            diagnostics.push(Diagnostic::error(tasks[index].job.origin.clone(), message));
                        }
                    }
                }
                Self::Parallel(parts)
            }
        }
    }

    pub fn chains(&self) -> Vec<&[usize]> {
        match self {
            Self::Chain(chain) => vec![chain],
            Self::Sequence(parts) | Self::Parallel(parts) => parts.iter().flat_map(Self::chains).collect(),
        }
    }
}
