//! Checks workflows against their models, and runs them.

mod driver;
mod folder;
mod job;
mod load;
mod loops;
mod plan;
mod queue;
mod stages;
mod summary;
mod workers;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use job::{Running, Session};
pub use load::Loaded;
use plan::{Plan, Task};
use rustc_hash::FxHashMap;
use stages::Modules;
pub use summary::Summary;

use crate::config::{DebugLevel, Project, Uri, Workflow};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::error::Error;
use crate::model::Needs;
use crate::program::Launch;
use crate::streams::Pool;

/// Twice what a main thread usually has, so that a job can do in parallel whatever it can do alone.
const STACK_SIZE: usize = 16 << 20;

/// Gives the model of a project, or `None` to have its file read as usual.
pub type ModelSource<'a> = &'a (dyn Fn(&Project) -> Option<Loaded> + Sync);

/// What the caller of a workflow decides.
#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Replaces the workspace's output folder.
    pub output_dir: Option<&'a Path>,
    /// Supplies [models](crate::model::Model) of your own. It is called on the thread that needs the model.
    pub models: Option<ModelSource<'a>>,
}

/// A workflow that has passed all checks, with its models loaded.
pub struct Runner<'a> {
    shared: Shared<'a>,
    plan: Plan,
    /// By their chains. Models stay on the thread that loaded them, so parallel jobs load theirs again.
    loaded: FxHashMap<Vec<usize>, Prepared<'a>>,
    warnings: Diagnostics,
}

struct Shared<'a> {
    tasks: Vec<Task<'a>>,
    models: Option<ModelSource<'a>>,
    pool: Pool,
    interrupt: Arc<AtomicBool>,
}

enum Prepared<'a> {
    /// The model of a chain, and the modules of each of its jobs.
    Graph(Box<Session>, Vec<Modules<'a>>),
    /// The program of a job with several workers.
    Workers(Box<Launch>),
}

impl<'a> Runner<'a> {
    /// Does all that `sew check` does: resolves names, loads the models and looks up the goals. It writes nothing.
    pub fn new(workflow: &'a Workflow, options: Options<'a>) -> Result<Self, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let tasks = plan::tasks(workflow, options.output_dir, &mut diagnostics);
        let plan = Plan::new(workflow, &tasks, &mut diagnostics);
        let shared = Shared { tasks, models: options.models, pool: Pool::default(), interrupt: Arc::default() };
        let mut loaded = FxHashMap::default();
        for chain in plan.chains() {
            loaded.extend(shared.prepare(chain, &mut diagnostics).map(|prepared| (chain.to_vec(), prepared)));
        }
        diagnostics.remove_repeats();
        if diagnostics.has_errors() {
            Err(diagnostics)
        } else {
            Ok(Self { shared, plan, loaded, warnings: diagnostics })
        }
    }

    /// The warnings of those checks.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// A flag that ends the running jobs, with their results written, and keeps the others from starting.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.shared.interrupt.clone()
    }

    /// Runs the jobs, and gives their summaries in the order of the schedule. A job that fails ends its sequence.
    pub fn run(mut self) -> Result<Vec<Summary>, Error> {
        // Nothing starts unless every job can deliver its results.
        let started: Vec<_> = self.plan.chains().concat().into_iter().map(|index| &self.shared.tasks[index]).collect();
        started.iter().try_for_each(|task| folder::check(&task.places.folder))?;
        for task in started {
            let sockets = task.documents().into_iter().map(|(uri, _)| uri).filter(|uri| matches!(uri, Uri::Socket(..)));
            for uri in sockets.chain([task.stdout(), task.stderr()]) {
                self.shared.pool.write(&uri, false, |_| Ok(()))?;
            }
        }
        self.shared.run(&self.plan, &mut self.loaded)
    }
}

impl<'a> Shared<'a> {
    fn prepare(&self, chain: &[usize], diagnostics: &mut Diagnostics) -> Option<Prepared<'a>> {
        let first = &self.tasks[chain[0]];
        let Some(project) = first.project else {
            let error =
                Diagnostic::error(first.job.origin.clone(), "this job has no model, and follows no job that has one");
            diagnostics.push(error.help("give it or the workflow a `project: [ model = \"...\" ]`"));
            return None;
        };
        let own = self.models.and_then(|models| models(project));
        if own.is_none() && chain.len() == 1 && first.workers() > 1 && load::is_program(first, project) {
            return workers::prepare(first, project, diagnostics).map(|launch| Prepared::Workers(launch.into()));
        }
        let Loaded(mut space) = own.or_else(|| load::model(first, project, chain.len() > 1, diagnostics))?;
        let (mut needs, mut modules) = (Needs::default(), Vec::new());
        for task in chain.iter().map(|&index| &self.tasks[index]) {
            needs.loops |= task.job.main.detector.trivial_loop;
            needs.descriptions |= task.debug_level() >= DebugLevel::Medium;
            needs.data |= task.debug_level() >= DebugLevel::High;
            modules.push(Modules::new(&task.job.modules, &mut *space, &mut needs, diagnostics));
        }
        let session = Session { space, needs, graph: Default::default(), loops: Default::default() };
        Some(Prepared::Graph(session.into(), modules))
    }

    fn run(&self, plan: &Plan, loaded: &mut FxHashMap<Vec<usize>, Prepared<'a>>) -> Result<Vec<Summary>, Error> {
        let parts: Result<Vec<_>, _> = match plan {
            Plan::Chain(chain) => return self.run_chain(chain, loaded.remove(chain)),
            Plan::Sequence(parts) => parts.iter().map(|part| self.run(part, loaded)).collect(),
            Plan::Parallel(parts) => thread::scope(|scope| {
                let spawn = |part| {
                    let builder = thread::Builder::new().stack_size(STACK_SIZE);
                    let thread = builder.spawn_scoped(scope, move || self.run(part, &mut FxHashMap::default()));
                    thread.map_err(|error| Error::Io { action: "start a thread".into(), error })
                };
                let threads: Vec<_> = parts.iter().map(spawn).collect();
                threads
                    .into_iter()
                    .map(|it| it?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                    .collect()
            }),
        };
        Ok(parts?.concat())
    }

    fn run_chain(&self, chain: &[usize], prepared: Option<Prepared<'a>>) -> Result<Vec<Summary>, Error> {
        let mut diagnostics = Diagnostics::default();
        let prepared = prepared.or_else(|| self.prepare(chain, &mut diagnostics));
        let prepared = prepared.filter(|_| !diagnostics.has_errors()).ok_or(diagnostics)?;
        // An interrupt keeps the jobs from starting.
        let jobs = (0..chain.len()).take_while(|_| !self.interrupt.load(Ordering::Relaxed)).map(|position| {
            let (task, is_continued) = (&self.tasks[chain[position]], position + 1 < chain.len());
            Running { task, pool: &self.pool, interrupt: &self.interrupt, is_continued }
        });
        match prepared {
            Prepared::Graph(mut session, modules) => {
                jobs.zip(modules).map(|(job, modules)| job.run(&mut session, modules)).collect()
            }
            Prepared::Workers(launch) => jobs.map(|job| workers::run(&job, &launch)).collect(),
        }
    }
}
