//! The execution graph of a job, which is a tree: equal nodes are never merged.

use std::collections::BTreeMap;
use std::ops::{Deref, Index, Range};
use std::sync::LazyLock;

use serde::Serialize;
use smallvec::SmallVec;

/// Nodes are numbered from 0 as they are made, so a parent comes before its children.
pub type NodeId = usize;

/// What has become of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has not been evaluated. At the end of a job, that is because something stopped the job first.
    Waiting,
    /// It was evaluated and has children.
    Evaluated,
    /// The model came to its end here.
    Exit,
    /// The model failed here, as a program does that crashes.
    Crash,
    /// The model could not be followed beyond this node.
    Stopped,
    /// Nothing can ever happen from here on.
    Deadlock,
    /// It repeats an earlier state of its path.
    Loop,
    /// A limit or a module kept it from being evaluated.
    Refused,
}

impl Status {
    const ALL: [Self; 8] = [
        Self::Waiting,
        Self::Evaluated,
        Self::Exit,
        Self::Crash,
        Self::Stopped,
        Self::Deadlock,
        Self::Loop,
        Self::Refused,
    ];
}

/// A node of the [`Graph`].
#[derive(Clone, Debug)]
pub struct Node {
    /// The node whose evaluation made this one. A root has none.
    pub parent: Option<NodeId>,
    /// The nodes that its evaluation made, those that were sliced away included.
    pub children: Range<NodeId>,
    /// The distance from the root.
    pub height: u32,
    /// Its branch number. A first child has its parent's, and any other node has the next that is free.
    pub width: u32,
    /// Which evaluation was this node's, counted from 1. It is 0 if there was none.
    pub rank: u32,
    /// Under a `WEIGHT` policy, the lowest is served first.
    pub weight: u8,
    /// What has become of it.
    pub status: Status,
    /// Whether a module has cut it out of the results.
    pub is_sliced: bool,
    /// Whether a module has marked it as what was looked for.
    pub is_goal: bool,
    /// What the step into it did.
    pub facts: KeptFacts,
}

/// An index into the states of the model's statemachine.
pub type StateId = u32;
/// An index into the transitions of the model's statemachine.
pub type TransitionId = u32;

/// What the step into a node did, in the terms that modules work with.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The transitions that it fired, in order.
    pub fired: SmallVec<[TransitionId; 4]>,
    /// The innermost active state of each machine after it.
    pub active: SmallVec<[StateId; 4]>,
    /// The goals that it met, in the order in which it met them.
    pub goals: SmallVec<[GoalId; 4]>,
}

/// Stands for a goal that a model watches for.
pub type GoalId = u32;

/// A new node. They get the next ids, in order, unless some were forgotten.
pub(crate) struct Born {
    pub id: NodeId,
    pub status: Status,
    pub facts: KeptFacts,
}

/// Dereferences to [`Facts`]. Empty ones take no room, and a program that nothing watches has no others.
#[derive(Clone, Debug)]
pub struct KeptFacts(Option<Box<Facts>>);

impl From<Facts> for KeptFacts {
    fn from(facts: Facts) -> Self {
        let is_empty = facts.fired.is_empty() && facts.active.is_empty() && facts.goals.is_empty();
        Self((!is_empty).then(|| Box::new(facts)))
    }
}

impl Deref for KeptFacts {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        static EMPTY: LazyLock<Facts> = LazyLock::new(Facts::default);
        self.0.as_deref().unwrap_or_else(|| &EMPTY)
    }
}

/// Sets an entry of a table that has one for each node, or appends it if the id is the next.
///
/// Each move of a large table has to touch new pages, which costs more than all else that the runner does. Room that
/// is never touched costs nothing, so such a table grows sixteenfold if it can.
pub(crate) fn put<T>(table: &mut Vec<T>, id: NodeId, entry: T) {
    if let Some(old) = table.get_mut(id) {
        *old = entry;
        return;
    }
    if table.len() == table.capacity() && table.len() >= 1024 {
        _ = table.try_reserve(15 * table.len());
    }
    table.push(entry);
}

/// All the nodes that a job has made. Index it with a [`NodeId`].
#[derive(Debug, Default)]
pub struct Graph {
    pub(crate) nodes: Vec<Node>,
    /// By status, the nodes whose ids have gone to others. That happens only in a job in which nothing looks back.
    replaced: [u64; Status::ALL.len()],
    height: u32,
    width: u32,
}

impl Graph {
    /// The greatest height of a node.
    pub fn height(&self) -> u32 {
        self.height
    }

    /// The greatest branch number.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The ids of all nodes, those that were sliced away included.
    pub fn ids(&self) -> Range<NodeId> {
        0..self.nodes.len()
    }

    /// The nodes that were not sliced away.
    pub fn kept(&self) -> impl Iterator<Item = NodeId> {
        self.ids().filter(|&id| !self[id].is_sliced)
    }

    /// The children of a node that were not sliced away.
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        self[id].children.clone().filter(|&child| !self[child].is_sliced)
    }

    /// The ends of the paths that were not sliced away.
    pub fn leaves(&self) -> impl Iterator<Item = NodeId> {
        self.kept().filter(|&id| self.children(id).next().is_none())
    }

    /// A node, its parent, and so on up to the root.
    pub fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| self[id].parent)
    }

    /// The nodes from the root down to this one.
    pub fn path_to(&self, id: NodeId) -> Vec<NodeId> {
        let mut path: Vec<_> = self.lineage(id).collect();
        path.reverse();
        path
    }

    /// How many nodes were made.
    pub(crate) fn size(&self) -> u64 {
        self.nodes.len() as u64 + self.replaced.iter().sum::<u64>()
    }

    /// How many of those have each status.
    pub(crate) fn statuses(&self) -> BTreeMap<Status, u64> {
        let mut counts = self.replaced;
        self.nodes.iter().for_each(|node| counts[node.status as usize] += 1);
        Status::ALL
            .into_iter()
            .map(|status| (status, counts[status as usize]))
            .filter(|&(_, count)| count > 0)
            .collect()
    }

    /// Adds the children of `parent`, or roots, and takes their facts.
    pub(crate) fn grow(&mut self, parent: Option<NodeId>, born: &mut [Born]) {
        let first = self.nodes.len();
        let height = parent.map_or(0, |parent| self[parent].height + 1);
        let mut inherited = parent.map(|parent| self[parent].width);
        for &mut Born { id, status, ref mut facts } in born {
            self.width += u32::from(inherited.is_none());
            self.height = self.height.max(height);
            let (width, facts) = (inherited.take().unwrap_or(self.width), KeptFacts(facts.0.take()));
            let (children, rank, weight, is_sliced, is_goal) = Default::default();
            let node = Node { parent, children, height, width, rank, weight, status, is_sliced, is_goal, facts };
            if let Some(old) = self.nodes.get(id) {
                self.replaced[old.status as usize] += 1;
            }
            put(&mut self.nodes, id, node);
        }
        if let Some(parent) = parent {
            self.nodes[parent].children = first..self.nodes.len();
        }
    }

    /// Keeps the path from the root to this node.
    pub(crate) fn unslice(&mut self, id: NodeId) {
        let mut next = Some(id);
        while let Some(node) = next.and_then(|id| self.nodes.get_mut(id)).filter(|node| node.is_sliced) {
            (node.is_sliced, next) = (false, node.parent);
        }
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}
