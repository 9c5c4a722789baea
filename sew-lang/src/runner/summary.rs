//! What came of a job: `summary.json`, and the lines that it prints.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Serialize;

use super::driver::Driver;
use super::plan::Task;
use crate::config::Log;
use crate::error::Error;
use crate::graph::Status;
use crate::model::Report;
use crate::pattern::fill;

pub(super) const FILE: &str = "summary.json";
const GRAPH_KEYS: [&str; 8] =
    ["steps", "nodes", "height", "width", "deadlocks", "trivial_loops", "nodes_kept", "statuses"];
const FIGURES: &str = "%1% steps, %2% nodes, height %3%, width %4%";

/// `summary.json`: what came of a job.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The job's id.
    pub job: String,
    /// False for a job on several workers. The figures of the graph are then 0, and the file lacks them.
    #[serde(skip)]
    pub has_graph: bool,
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
    pub(super) fn without_graph(task: &Task, stopped_by: Option<String>, report: Report) -> Self {
        Self {
            job: task.places.job.clone(),
            stopped_by,
            unsupported: task.job.unsupported.iter().map(|worker| worker.name.clone()).collect(),
            warnings: report.warnings,
            more: report.summary,
            ..Self::default()
        }
    }

    pub(super) fn new(task: &Task, driver: &Driver, report: Report) -> Self {
        let (job, graph) = (&driver.job, driver.job.graph());
        let statuses = graph.statuses();
        let count = |status| statuses.get(&status).copied().unwrap_or(0);
        let stopped_by = job.marks.stop.clone().or(driver.tally.limit.map(str::to_owned));
        Self {
            has_graph: true,
            steps: job.steps,
            nodes: graph.size(),
            height: graph.height(),
            width: graph.width(),
            deadlocks: count(Status::Deadlock),
            trivial_loops: count(Status::Loop),
            nodes_kept: graph.size() - graph.nodes.iter().filter(|node| node.is_sliced).count() as u64,
            statuses,
            ..Self::without_graph(task, stopped_by, report)
        }
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), Error> {
        let path = folder.join(FILE);
        let text = self.to_json().map_err(Error::writing(&path))?;
        // Someone may be reading the one from the last `save`.
        let draft = path.with_extension("json.new");
        fs::write(&draft, text + "\n").and_then(|()| fs::rename(&draft, &path)).map_err(Error::writing(&path))
    }

    fn to_json(&self) -> serde_json::Result<String> {
        if self.has_graph {
            return serde_json::to_string_pretty(self);
        }
        let mut keys: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(self)?)?;
        keys.retain(|key, _| !GRAPH_KEYS.contains(&key.as_str()));
        serde_json::to_string_pretty(&keys)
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
    let main = fill(words, &[&driver.job.steps, &graph.size(), &graph.height(), &graph.width()]);
    let parts = std::iter::once(main).chain(driver.modules.progress(pattern));
    parts.map(|part| part.trim_matches([' ', ',', '\n', '\t']).to_owned()).filter(|part| !part.is_empty()).collect()
}
