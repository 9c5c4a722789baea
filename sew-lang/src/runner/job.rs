//! Runs one job through its four stages.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use s2e_core::Limits;
use s2e_core::explore::Explorer;
use s2e_core::run::Inert;

use super::driver::{Driver, Tally};
use super::loops::Loops;
use super::plan::Task;
use super::stages::Modules;
use super::summary::{Summary, figures};
use super::{folder, queue};
use crate::config::{DebugLevel, Order, Stage, Uri, Verbosity};
use crate::error::Error;
use crate::graph::{Graph, NodeId, Status};
use crate::model::{Needs, Report, Setup, Space};
use crate::modules::{Exploration, Marks};
use crate::streams::Pool;

pub(super) const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const MEMORY_INTERVAL: Duration = Duration::from_millis(20);
/// Modules are told that the queue is empty when only long evaluations have run for this many turns, since those may
/// never end.
const TURNS_BEFORE_IDLE: u32 = 64;

/// A model and its graph, which pass from a job to the one that continues it.
pub(super) struct Session {
    pub space: Box<dyn Space>,
    pub needs: Needs,
    pub graph: Graph,
    pub loops: Loops,
}

pub(super) struct Running<'a> {
    pub task: &'a Task<'a>,
    pub pool: &'a Pool,
    pub interrupt: &'a Arc<AtomicBool>,
    /// Whether a later job goes on from the nodes that this one leaves.
    pub is_continued: bool,
}

impl<'a> Running<'a> {
    pub fn run(&self, session: &'a mut Session, modules: Modules<'a>) -> Result<Summary, Error> {
        let (task, main) = (self.task, &self.task.job.main);
        folder::claim(&task.places.folder)?;
        let starts = if session.graph.nodes.is_empty() { self.roots(session)? } else { resume(session) };
        let mut random = fastrand::Rng::with_seed(task.sep.seed.unwrap_or(0));
        let searcher = queue::searcher(main.queue, &mut random);
        let Session { space, graph, loops, .. } = session;
        let debug = task.debug_level();
        let forgets = !self.is_continued && debug == DebugLevel::Zero && !space.looks_back() && !modules.look_back();
        let (places, pool, marks) = (&task.places, self.pool, Marks::default());
        let job = Exploration {
            space: &mut **space,
            graph,
            places,
            pool,
            starts,
            steps: 0,
            random,
            marks,
            is_tracing: false,
        };
        let mut driver = Driver { job, modules, main, loops, debug, forgets, tally: Tally::default() };

        driver.modules.call(Some(Stage::Preprocess), &mut driver.job, (), |module, job| module.preprocess(job))?;
        if task.missing_guide().is_some() {
            driver.job.stop("unsupported");
        }
        driver.job.marks.released = driver.job.starts.clone();
        let mut explorer = Explorer::new(driver);
        explorer.set_searcher(searcher);
        self.explore(&mut explorer)?;
        self.finish(explorer.system_mut())
    }

    fn roots(&self, session: &mut Session) -> Result<Vec<NodeId>, Error> {
        let setup = Setup { folder: &self.task.places.folder, needs: session.needs, interrupt: self.interrupt };
        let mut born = Vec::new();
        session.space.start(&setup, &mut born)?;
        session.graph.grow(None, &mut born);
        Ok(session.graph.ids().filter(|&root| session.space.is_open(root)).collect())
    }

    fn explore(&self, explorer: &mut Explorer<Driver>) -> Result<(), Error> {
        let mut watch = Watch::new(self);
        let mut slow_turns = 0;
        loop {
            let waiting = explorer.waiting();
            let driver = explorer.system_mut();
            let is_only_paused = waiting == driver.tally.paused && driver.job.marks.released.is_empty();
            slow_turns = if is_only_paused { slow_turns + 1 } else { 0 };
            let is_idle = is_only_paused && (waiting == 0 || slow_turns % TURNS_BEFORE_IDLE == 0);
            if is_idle && !driver.tally.is_spent && driver.job.marks.stop.is_none() {
                driver.modules.call(Some(Stage::Prefilter), &mut driver.job, (), |module, job| module.idle(job))?;
            }
            let mut released = std::mem::take(&mut driver.job.marks.released);
            watch.look(driver, waiting + released.len() > 0)?;
            if driver.job.marks.stop.is_some() {
                return Ok(());
            }
            if driver.main.queue.order == Order::Dfs {
                released.reverse();
            }
            for node in released {
                explorer.add_root(node);
            }
            if !explorer.step() {
                return Ok(());
            }
            explorer.system_mut().tally.failure.take().map_or(Ok(()), Err)?;
        }
    }

    fn finish(&self, driver: &mut Driver) -> Result<Summary, Error> {
        let job = &mut driver.job;
        driver.modules.call(None, job, (), |module, job| module.conclude(job))?;
        if let Some(kept) = job.marks.kept.take() {
            job.graph.nodes.iter_mut().for_each(|node| node.is_sliced = node.parent.is_some());
            kept.into_iter().for_each(|node| job.graph.unslice(node));
        }
        for id in job.graph.ids().filter(|_| !self.is_continued) {
            job.space.leave(id, job.graph[id].is_goal)?;
        }
        // The tests and the summary are worth having even if a serializer cannot write.
        let written = driver.modules.call(Some(Stage::Postprocess), job, (), |module, job| module.postprocess(job));
        let report = job.space.finish(job.graph, &job.places.folder)?;
        let (summary, notes) = self.save(driver, report)?;

        let mut lines = figures(driver, |log| &log.result);
        lines.extend(notes);
        self.close(lines, &summary)?;
        if driver.debug > DebugLevel::Zero || driver.modules.is_traced() {
            self.pool.write(&self.task.places.resolve(&Uri::Trace, ""), true, |_| Ok(()))?;
        }
        written.map(|()| summary)
    }

    /// Prints the closing report, which begins with `lines`, and the warnings.
    pub fn close(&self, mut lines: Vec<String>, summary: &Summary) -> Result<(), Error> {
        lines.extend(summary.findings());
        if summary.stopped_by.as_deref() == Some("irq") {
            lines.push(format!("remove {} before the next run", self.task.stop_file().display()));
        }
        lines.push(format!("results: {}", self.task.places.folder.display()));
        self.print(&self.task.stdout(), Verbosity::Minimum, &lines)?;
        let warnings: Vec<_> = summary.warnings.iter().map(|warning| format!("warning: {warning}")).collect();
        self.print(&self.task.stderr(), Verbosity::Silent, &warnings)
    }

    /// Writes the summary. Returns it, and the notes for the console.
    fn save(&self, driver: &Driver, mut report: Report) -> Result<(Summary, Vec<String>), Error> {
        driver.modules.report(&driver.job, &mut report);
        let notes = std::mem::take(&mut report.notes);
        let summary = Summary::new(self.task, driver, report);
        summary.write(&self.task.places.folder)?;
        Ok((summary, notes))
    }

    /// Prints lines if the job is at least this verbose. The log file, if there is one, gets them in any case.
    pub fn print(&self, stream: &Uri, least: Verbosity, lines: &[String]) -> Result<(), Error> {
        let (sep, places) = (&self.task.sep, &self.task.places);
        let stream = (sep.verbosity.unwrap_or_default() >= least).then_some(stream);
        let log = sep.log_file.as_ref().map(|_| places.resolve(&Uri::Log, "")).filter(|log| Some(log) != stream);
        for uri in stream.into_iter().chain(&log).filter(|_| !lines.is_empty()) {
            let mut lines = lines.iter().flat_map(|line| line.lines());
            self.pool
                .write(uri, true, |out| lines.try_for_each(|line| writeln!(out, "{}: {}", places.job, Inert(line))))?;
        }
        Ok(())
    }
}

/// The start nodes of a job that continues a graph: the open nodes at or below the leaves that slicing has left.
fn resume(session: &mut Session) -> Vec<NodeId> {
    let graph = &mut session.graph;
    let mut is_below_leaf = vec![false; graph.nodes.len()];
    graph.leaves().for_each(|leaf| is_below_leaf[leaf] = true);
    let mut starts = Vec::new();
    for id in graph.ids() {
        is_below_leaf[id] |= graph[id].parent.is_some_and(|parent| is_below_leaf[parent]);
        if is_below_leaf[id] && session.space.is_open(id) && graph[id].status != Status::Loop {
            (graph.nodes[id].status, graph.nodes[id].rank) = (Status::Waiting, 0);
            graph.unslice(id);
            starts.push(id);
        }
    }
    starts
}

/// What happens between steps: requests to stop, saving, and lines of progress.
struct Watch<'a> {
    running: &'a Running<'a>,
    steps: Option<u64>,
    deadline: Option<Instant>,
    next_line: Instant,
    next_memory_check: Instant,
}

impl<'a> Watch<'a> {
    fn new(running: &'a Running) -> Self {
        let now = Instant::now();
        let deadline = running.task.sep.timeout.and_then(|time| now.checked_add(time));
        Self {
            running,
            steps: None,
            deadline,
            next_line: now + PROGRESS_INTERVAL,
            next_memory_check: now + MEMORY_INTERVAL,
        }
    }

    fn look(&mut self, driver: &mut Driver, has_work: bool) -> Result<(), Error> {
        let (task, main, steps, now) = (self.running.task, driver.main, driver.job.steps, Instant::now());
        let is_new = self.steps.replace(steps) != Some(steps);
        let is_due = |period: Option<u64>| is_new && steps > 0 && period.is_some_and(|it| steps.is_multiple_of(it));
        if is_due(main.limit.save) {
            driver.modules.call(None, &mut driver.job, (), |module, job| module.save(job))?;
            self.running.save(driver, Report::default())?;
        }
        let is_printed = match task.sep.verbosity.unwrap_or_default() {
            Verbosity::Maximum => is_due(Some(1)),
            Verbosity::Medium => now >= self.next_line,
            _ => false,
        };
        if is_printed || is_due(main.limit.report) {
            self.next_line = now + PROGRESS_INTERVAL;
            self.running.print(&task.stdout(), Verbosity::Minimum, &[figures(driver, |log| &log.eval).join(", ")])?;
        }
        if !has_work {
            return Ok(());
        }

        let is_tick = now >= self.next_memory_check;
        if is_tick {
            self.next_memory_check = now + MEMORY_INTERVAL;
        }
        // The count of steps stands still during a long evaluation.
        let listens = is_new && steps.is_multiple_of(main.irq.frequency) || is_tick && driver.tally.paused > 0;
        if self.running.interrupt.load(Ordering::Relaxed) {
            driver.job.stop("interrupt");
        } else if listens && task.stop_file().exists() {
            driver.job.stop("irq");
        } else if self.deadline.is_some_and(|deadline| now >= deadline) {
            driver.job.stop("timeout");
        } else if is_tick
            && (Limits { max_memory_mib: task.sep.max_memory_mib, ..Limits::default() }).is_out_of_memory()
        {
            driver.job.stop("memory");
        }
        Ok(())
    }
}
