//! A job with several workers. It is a run of the parallel engine, in which no one thread sees the whole graph.

use std::sync::atomic::Ordering;
use std::time::Instant;

use s2e_core::StopReason;
use s2e_core::explore::Strategy;
use s2e_core::run::Progress;

use super::folder;
use super::job::{PROGRESS_INTERVAL, Running};
use super::plan::Task;
use super::summary::Summary;
use crate::config::{DebugLevel, Limit, Log, Order, Project, Verbosity};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::error::Error;
use crate::program::{Launch, word_for};

/// Checks the job and its program. It is `None` if `diagnostics` has got an error.
pub(super) fn prepare(task: &Task, project: &Project, diagnostics: &mut Diagnostics) -> Option<Launch> {
    report_obstacles(task, diagnostics);
    if task.job.main.detector.trivial_loop {
        let message = "several workers detect no trivial loop, so such a path runs until a limit ends it";
        let help = "`detector: [ loop#trivial = false ]` in `main` says that you accept that";
        diagnostics.push(Diagnostic::warning(task.job.origin.clone(), message).help(help));
    }
    let path = folder::model_path(&task.places.source, project);
    let mut launch = Launch::new(&path, project, task.job, &task.sep, &task.places, diagnostics);
    launch.config.workers = task.workers().try_into().ok();
    launch.config.search = match task.job.main.queue.order {
        Order::Bfs => Strategy::Bfs,
        Order::Dfs => Strategy::Dfs,
        Order::Coverage | Order::Rfs => Strategy::Coverage,
    };
    let refuse = |error: s2e_core::run::RunError| Diagnostic::error(project.origin.clone(), error.to_string());
    launch.check().map_err(|error| diagnostics.push(refuse(error))).ok().map(|_| launch)
}

/// Reports each thing in the job that needs the graph.
fn report_obstacles(task: &Task, diagnostics: &mut Diagnostics) {
    let (job, main) = (task.job, &task.job.main);
    let Limit { node, height, width, eval, step, save, report } = main.limit;
    let limits = [node, height, width, eval, step, save, report].into_iter();
    let limits = limits.zip(["node", "height", "width", "eval", "step", "save", "report"]);
    let limits = limits.filter_map(|(limit, key)| limit.map(|_| format!("the limit `{key}`")));
    let others = [
        (main.queue.order == Order::Rfs, "a random `policy`"),
        (main.log != Log::default(), "the `log` of `main`"),
        (task.debug_level() > DebugLevel::Zero, "the debug `level`"),
        (task.missing_guide().is_some(), "the unsupported worker that would end the job"),
    ];
    let others = others.into_iter().filter(|&(is_given, _)| is_given).map(|(_, what)| what.to_owned());
    let modules = job.modules.iter().filter(|module| module.scheduling != [Some(false); 4]);
    let modules = modules.map(|module| ("this module".to_owned(), &module.origin));
    for (what, origin) in limits.chain(others).map(|what| (what, &job.origin)).chain(modules) {
        let message = format!("{what} needs the whole graph in one worker, and `workers` is {}", task.workers());
        let help = "remove it, or give the job `sep { core: [ workers = 1 ] }`";
        diagnostics.push(Diagnostic::error(origin.clone(), message).help(help));
    }
}

pub(super) fn run(running: &Running, launch: &Launch) -> Result<Summary, Error> {
    let (task, folder) = (running.task, &running.task.places.folder);
    folder::claim(folder)?;
    let mut run = launch.start(folder)?;
    let (flag, mut request) = (run.interrupt_flag(), None);
    let mut listen = || {
        let interrupt = running.interrupt.load(Ordering::Relaxed).then_some("interrupt");
        request = request.or(interrupt).or_else(|| task.stop_file().exists().then_some("irq"));
        flag.fetch_or(request.is_some(), Ordering::Relaxed);
    };
    listen();
    let (mut next_line, mut printed) = (Instant::now() + PROGRESS_INTERVAL, Ok(()));
    let explored = run.explore(|Progress { statistics, workers, .. }| {
        listen();
        if task.sep.verbosity >= Some(Verbosity::Medium) && Instant::now() >= next_line && printed.is_ok() {
            next_line = Instant::now() + PROGRESS_INTERVAL;
            let line = format!("{} paths, {} waiting, {workers} workers", statistics.paths, statistics.waiting);
            printed = running.print(&task.stdout(), Verbosity::Medium, &[line]);
        }
    })?;

    let mut limits = [StopReason::Timeout, StopReason::MemoryLimit, StopReason::PathLimit].into_iter();
    let reason = explored.found.map(|_| StopReason::Found).or(limits.find(|it| explored.incomplete.contains_key(it)));
    let request = request.filter(|_| explored.incomplete.contains_key(&StopReason::Interrupted));
    let mut report = launch.report(&explored, folder)?;
    let notes = std::mem::take(&mut report.notes);
    let summary = Summary::without_graph(task, reason.map(word_for).or(request.map(str::to_owned)), report);
    summary.write(folder)?;
    running.close(notes, &summary)?;
    printed.map(|()| summary)
}
