//! A running job, as its modules see it.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use s2e_core::run::Inert;

use crate::config::Uri;
use crate::error::Error;
use crate::graph::{Graph, NodeId};
use crate::model::{Description, Space, Statemachine};
use crate::streams::{Places, Pool, create};

/// What modules have said about nodes and about the job.
#[derive(Default)]
pub(crate) struct Marks {
    pub remarks: FxHashMap<NodeId, Vec<String>>,
    pub held: FxHashSet<NodeId>,
    pub released: Vec<NodeId>,
    /// The nodes whose paths are to be kept, if any module slices.
    pub kept: Option<Vec<NodeId>>,
    pub stop: Option<String>,
}

/// A running job: its graph, its model and its outputs.
pub struct Exploration<'a> {
    pub(crate) space: &'a mut dyn Space,
    pub(crate) graph: &'a mut Graph,
    pub(crate) places: &'a Places,
    pub(crate) pool: &'a Pool,
    pub(crate) starts: Vec<NodeId>,
    pub(crate) steps: u64,
    pub(crate) random: fastrand::Rng,
    pub(crate) marks: Marks,
    /// Whether the module that is running has its `debug` on.
    pub(crate) is_tracing: bool,
}

impl Exploration<'_> {
    /// The graph so far.
    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// The model's states and transitions.
    pub fn statemachine(&self) -> &Statemachine {
        self.space.statemachine()
    }

    /// A node in words. A module that asks for this must set [`Needs::descriptions`](crate::model::Needs).
    pub fn describe(&self, node: NodeId) -> Description {
        self.space.describe(node)
    }

    /// See [`Model::siblings_look_alike`](crate::model::Model::siblings_look_alike).
    pub fn siblings_look_alike(&self) -> bool {
        self.space.siblings_look_alike()
    }

    /// The nodes that the job began with: the roots, or the leaves of the job that it continues.
    pub fn starts(&self) -> &[NodeId] {
        &self.starts
    }

    /// How many evaluations have begun.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The job's own output folder.
    pub fn folder(&self) -> &Path {
        &self.places.folder
    }

    /// Puts things in a random order, which the job's seed decides.
    pub fn shuffle<T>(&mut self, things: &mut [T]) {
        self.random.shuffle(things);
    }

    /// Sets the weight of a node that is not queued yet.
    ///
    /// # Panics
    ///
    /// If the graph has no such node.
    pub fn weigh(&mut self, node: NodeId, weight: u8) {
        self.graph.nodes[node].weight = weight;
    }

    /// Adds a remark to a node.
    pub fn remark(&mut self, node: NodeId, remark: impl Into<String>) {
        self.marks.remarks.entry(node).or_default().push(remark.into());
    }

    /// The remarks of all modules about a node.
    pub fn remarks(&self, node: NodeId) -> &[String] {
        self.marks.remarks.get(&node).map_or(&[], Vec::as_slice)
    }

    /// Marks a node as what was looked for. A program gets a test for it, even if its path has not ended.
    ///
    /// # Panics
    ///
    /// If the graph has no such node.
    pub fn mark_goal(&mut self, node: NodeId) {
        self.graph.nodes[node].is_goal = true;
    }

    /// Puts a node that was [held](super::Verdict::Hold) back into the queue. Any other node is left alone.
    pub fn release(&mut self, node: NodeId) {
        if self.marks.held.remove(&node) {
            self.marks.released.push(node);
        }
    }

    /// Cuts all but the paths to these nodes out of the results. Where several modules slice, each keeps its paths.
    pub fn slice_to(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        self.marks.kept.get_or_insert_default().extend(nodes);
    }

    /// Ends the exploration. The first reason that is given becomes the summary's `stopped_by`.
    pub fn stop(&mut self, reason: &str) {
        self.marks.stop.get_or_insert_with(|| reason.to_owned());
    }

    /// Writes a line to the debug trace, if the module's `debug` is on.
    pub fn trace(&self, line: impl Display) -> Result<(), Error> {
        if self.is_tracing { self.trace_always(line) } else { Ok(()) }
    }

    pub(crate) fn trace_always(&self, line: impl Display) -> Result<(), Error> {
        let trace = self.places.resolve(&Uri::Trace, "");
        self.pool.write(&trace, false, |out| writeln!(out, "{}: {}", self.places.job, Inert(line)))
    }

    /// Writes a document. A file is replaced, and a stream is appended to. In a folder, its name ends in `name`.
    pub fn write(
        &self,
        uri: &Uri,
        name: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        match self.places.resolve(uri, name) {
            Uri::File(path) if !matches!(uri, Uri::Log | Uri::Trace) => {
                let mut file = BufWriter::with_capacity(1 << 16, create(&path)?);
                write(&mut file).and_then(|()| file.flush()).map_err(Error::writing(&path))
            }
            stream => self.pool.write(&stream, true, write),
        }
    }
}
