//! What came of a job: `summary.json`, and the lines that it prints.

use std::collections::BTreeMap;

use serde::Serialize;

use super::driver::Driver;
use crate::config::Log;
use crate::graph::Status;
use crate::model::Report;
use crate::pattern::fill;

pub(super) const FILE: &str = "summary.json";
const FIGURES: &str = "%1% steps, %2% nodes, height %3%, width %4%";

/// `summary.json`: what came of a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The job's id.
    pub job: String,
    /// How many nodes it evaluated.
    pub steps: u64,
    /// How many nodes the graph has, those that were sliced away included.
    pub nodes: u64,
    /// The greatest height.
    pub height: u32,
    /// The greatest branch number.
    pub width: u32,
    /// How many deadlocks were detected.
    pub deadlocks: u64,
    /// How many trivial loops were detected.
    pub trivial_loops: u64,
    /// The limit, the module or the request that cut the exploration short. `None` says that it ran out of nodes.
    pub stopped_by: Option<String>,
    /// How many nodes are left after slicing.
    pub nodes_kept: u64,
    /// How many nodes have each status.
    pub statuses: BTreeMap<Status, u64>,
    /// The workers that the job had to do without.
    pub unsupported: Vec<String>,
    /// What a reader of the results must know.
    pub warnings: Vec<String>,
    /// What the modules and the model have added, such as `coverage` and `hit_or_jump`.
    #[serde(flatten)]
    pub more: serde_json::Map<String, serde_json::Value>,
}

impl Summary {
    pub(super) fn new(driver: &Driver, unsupported: Vec<String>, report: Report) -> Self {
        let (job, graph) = (&driver.job, driver.job.graph());
        let mut statuses = BTreeMap::new();
        for node in &graph.nodes {
            *statuses.entry(node.status).or_default() += 1;
        }
        let count = |status| statuses.get(&status).copied().unwrap_or(0);
        let limit = driver.tally.limit.map(str::to_owned);
        Self {
            job: job.places.job.clone(),
            steps: job.steps,
            nodes: graph.nodes.len() as u64,
            height: graph.height(),
            width: graph.width(),
            deadlocks: count(Status::Deadlock),
            trivial_loops: count(Status::Loop),
            stopped_by: job.marks.stop.clone().or(limit),
            nodes_kept: graph.kept().count() as u64,
            statuses,
            unsupported,
            warnings: report.warnings,
            more: report.summary,
        }
    }

    /// The lines of the closing report that follow the figures.
    pub(super) fn findings(&self) -> Vec<String> {
        let counts = [
            (self.deadlocks, "deadlocks"),
            (self.trivial_loops, "trivial loops"),
            (self.nodes - self.nodes_kept, "nodes sliced away"),
        ];
        let counts = counts.into_iter().filter(|&(count, _)| count > 0).map(|(count, what)| format!("{what}: {count}"));
        let end =
            self.stopped_by.as_ref().map_or("no node is left to explore".into(), |it| format!("stopped by: {it}"));
        counts.chain([end]).collect()
    }
}

/// The figures of the main module and then of the others, in the words that `pattern` picks from each `log`.
pub(super) fn figures(driver: &Driver, pattern: impl Fn(&Log) -> &Option<String>) -> Vec<String> {
    let graph = driver.job.graph();
    let words = pattern(&driver.main.log).as_deref().unwrap_or(FIGURES);
    let main = fill(words, &[&driver.job.steps, &graph.nodes.len(), &graph.height(), &graph.width()]);
    let parts = std::iter::once(main).chain(driver.modules.progress(pattern));
    parts.map(|part| part.trim_matches([' ', ',', '\n', '\t']).to_owned()).filter(|part| !part.is_empty()).collect()
}
