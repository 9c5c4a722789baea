//! The exploration loop, for any system whose step turns a state into children.
//!
//! An [`Explorer`] holds the states that wait, asks a [`Searcher`] which one is next, and hands it to the [`System`].
//! It knows nothing about machines or solvers.
//!
//! ```
//! use s2e_core::explore::{Child, Explorer, System};
//!
//! /// Every way to climb a staircase one or two steps at a time.
//! struct Stairs(u32);
//!
//! impl System for Stairs {
//!     type State = u32;
//!     type Leaf = ();
//!
//!     fn step(&mut self, climbed: u32, children: &mut Vec<Child<u32, ()>>) {
//!         if climbed == self.0 {
//!             children.push(Child::Leaf(()));
//!         }
//!         for state in climbed + 1..=self.0.min(climbed + 2) {
//!             children.push(Child::Open { state, weight: 1 });
//!         }
//!     }
//! }
//!
//! let mut explorer = Explorer::new(Stairs(10));
//! explorer.add_root(0);
//! assert_eq!(explorer.count(), 89);
//! ```

mod coverage;
mod outward;
mod random_path;
mod searcher;
mod steered;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use slab::Slab;

pub(crate) use outward::Outward;
pub use searcher::{Searcher, Strategy, Ticket, UnknownStrategy, Waiting};
pub(crate) use steered::Steered;

/// Something with states to explore.
pub trait System {
    /// A path that has not ended.
    type State;
    /// A path that has ended.
    type Leaf;

    /// Runs a state to its next fork, its end, or the end of a time slice.
    ///
    /// `children` is empty on entry. A depth-first search goes on with the last open child.
    fn step(&mut self, state: Self::State, children: &mut Vec<Child<Self::State, Self::Leaf>>);

    /// How far a waiting state is from what the search looks for, if that is known.
    fn distance(&self, state: &Self::State) -> Option<u32> {
        _ = state;
        None
    }

    /// A number that is the same for waiting states at the same place in the code.
    fn site(&self, state: &Self::State) -> u64 {
        _ = state;
        0
    }

    /// How much work all steps so far have taken, in roughly nanoseconds. Count it and do not time it, so that runs
    /// repeat.
    fn work(&self) -> u64 {
        0
    }
}

/// One result of a step.
#[derive(Debug)]
pub enum Child<S, L> {
    /// A new node that waits for its own step.
    Open {
        /// Its state.
        state: S,
        /// Lower is more promising, and 0 says that it leads to something new.
        weight: u32,
    },
    /// The same node, whose time slice is over. It yields to the other states, whatever the searcher.
    Paused(S),
    /// A new node that has ended.
    Leaf(L),
}

/// A position in the tree of states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Node {
    /// Nodes are numbered from 0 as they are made.
    pub id: u64,
    /// The node whose step made this one. A root has none.
    pub parent: Option<u64>,
    /// The distance from the root.
    pub height: u32,
    /// The weight that the system gave it. A root has 0, and a leaf has its parent's.
    pub weight: u32,
}

/// A paused state lets this many steps of the others pass for each time slice that it has had in a row, since a slice
/// costs far more than a typical step.
const STEPS_YIELDED_PER_SLICE: u32 = 8;
const MOST_STEPS_YIELDED: u32 = 4096;
/// The others also get this many times the work of each slice that a paused state has had.
const WORK_YIELDED: u64 = 3;

struct Entry<S> {
    node: Node,
    state: S,
    slices: u32,
}

type Filter<T> = Box<dyn FnMut(&Node, &T) -> bool>;

/// Explores a [`System`]. As an iterator it gives the leaves.
pub struct Explorer<Sys: System> {
    system: Sys,
    searcher: Box<dyn Searcher>,
    open: Slab<Entry<Sys::State>>,
    paused: VecDeque<Entry<Sys::State>>,
    steps_yielded: u32,
    /// No paused state runs before the system has done this much work, unless no other waits.
    paused_until: u64,
    leaves: VecDeque<(Node, Sys::Leaf)>,
    next_id: u64,
    tree: Option<Vec<Node>>,
    filters_before: Vec<Filter<Sys::State>>,
    filters_after: Vec<Filter<Sys::State>>,
    filtered: u64,
    // Scratch space, kept so that a step allocates nothing.
    children: Vec<Child<Sys::State, Sys::Leaf>>,
    arrivals: Vec<Waiting>,
}

impl<Sys: System> Explorer<Sys> {
    /// An explorer with no states and the default searcher.
    pub fn new(system: Sys) -> Self {
        Self {
            system,
            searcher: Strategy::default().searcher(),
            open: Slab::new(),
            paused: VecDeque::new(),
            steps_yielded: 0,
            paused_until: 0,
            leaves: VecDeque::new(),
            next_id: 0,
            tree: None,
            filters_before: Vec::new(),
            filters_after: Vec::new(),
            filtered: 0,
            children: Vec::new(),
            arrivals: Vec::new(),
        }
    }

    /// Adds a state to start from.
    pub fn add_root(&mut self, state: Sys::State) -> Node {
        let node = self.new_node(None, 0);
        let waiting = self.enqueue(node, state);
        self.searcher.add(&[waiting]);
        node
    }

    /// Replaces the searcher. The new one gets the states that wait, oldest first.
    pub fn set_searcher(&mut self, searcher: Box<dyn Searcher>) {
        let mut waiting: Vec<_> = self.open.iter().map(|(key, _)| self.waiting_under(key)).collect();
        waiting.sort_by_key(|waiting| waiting.node.id);
        self.searcher = searcher;
        self.searcher.add(&waiting);
    }

    /// Drops a state whose turn has come, unless `keep` accepts it. It is not asked again after a pause.
    pub fn filter_before(&mut self, keep: impl FnMut(&Node, &Sys::State) -> bool + 'static) {
        self.filters_before.push(Box::new(keep));
    }

    /// Drops an open child that a step has just made, unless `keep` accepts it.
    pub fn filter_after(&mut self, keep: impl FnMut(&Node, &Sys::State) -> bool + 'static) {
        self.filters_after.push(Box::new(keep));
    }

    /// How many states the filters have dropped.
    pub fn filtered(&self) -> u64 {
        self.filtered
    }

    /// Remembers every node made from now on. Without this, memory follows the waiting states alone.
    pub fn keep_tree(&mut self) {
        self.tree.get_or_insert_default();
    }

    /// The nodes made since [`keep_tree`](Self::keep_tree), in the order of their ids.
    pub fn tree(&self) -> &[Node] {
        self.tree.as_deref().unwrap_or_default()
    }

    /// Steps one state. Returns false if none waits.
    ///
    /// # Panics
    ///
    /// If the [`Searcher`] does not select each state that it was given exactly once.
    pub fn step(&mut self) -> bool {
        let Some(Entry { node, state, slices }) = self.select() else { return false };
        if slices > 0 || accepts(&mut self.filters_before, &node, &state) {
            let mut children = std::mem::take(&mut self.children);
            let before = self.system.work();
            self.system.step(state, &mut children);
            let cost = self.system.work() - before;
            if slices == 0 {
                self.searcher.spend(cost);
            } else {
                self.paused_until = self.system.work() + WORK_YIELDED * cost;
            }
            for child in children.drain(..) {
                self.adopt(node, slices, child);
            }
            self.children = children;
        } else {
            self.filtered += 1;
        }
        self.searcher.add(&self.arrivals);
        self.arrivals.clear();
        true
    }

    /// Takes the oldest leaf that steps have produced. It does not step.
    pub fn next_leaf(&mut self) -> Option<(Node, Sys::Leaf)> {
        self.leaves.pop_front()
    }

    /// How many states wait, paused ones included.
    pub fn waiting(&self) -> usize {
        self.open.len() + self.paused.len()
    }

    /// Takes out every waiting state, oldest first.
    pub fn drain(&mut self) -> impl Iterator<Item = Sys::State> + use<Sys> {
        self.take_entries().into_iter().map(|entry| entry.state)
    }

    /// Takes out the waiting states that `is_taken` picks. It sees them oldest first, and the searcher gets the others anew.
    pub fn take_where(&mut self, mut is_taken: impl FnMut(&Sys::State) -> bool) -> Vec<Sys::State> {
        let (mut taken, mut kept) = (Vec::new(), Vec::new());
        for entry in self.take_entries() {
            match entry {
                _ if is_taken(&entry.state) => taken.push(entry.state),
                Entry { node, state, slices: 0 } => kept.push(self.enqueue(node, state)),
                paused => self.paused.push_back(paused),
            }
        }
        self.searcher.add(&kept);
        taken
    }

    /// The waiting states, in no particular order.
    pub fn states(&self) -> impl Iterator<Item = &Sys::State> {
        self.open.iter().map(|(_, entry)| entry).chain(&self.paused).map(|entry| &entry.state)
    }

    /// How many of the waiting states have used up a time slice since their last fork.
    pub fn paused(&self) -> usize {
        self.paused.len()
    }

    fn take_entries(&mut self) -> Vec<Entry<Sys::State>> {
        while self.searcher.select().is_some() {
            self.searcher.add(&[]);
        }
        let mut entries: Vec<_> = self.open.drain().chain(self.paused.drain(..)).collect();
        entries.sort_by_key(|entry| entry.node.id);
        entries
    }

    /// The system.
    pub fn system(&self) -> &Sys {
        &self.system
    }

    /// The system, to change it between steps.
    pub fn system_mut(&mut self) -> &mut Sys {
        &mut self.system
    }

    /// The system, without the states that wait.
    pub fn into_system(self) -> Sys {
        self.system
    }

    fn select(&mut self) -> Option<Entry<Sys::State>> {
        if let Some(first) = self.paused.front() {
            let due = first.slices.saturating_mul(STEPS_YIELDED_PER_SLICE).min(MOST_STEPS_YIELDED);
            if self.open.is_empty() || self.steps_yielded >= due && self.system.work() >= self.paused_until {
                self.steps_yielded = 0;
                return self.paused.pop_front();
            }
            self.steps_yielded = self.steps_yielded.saturating_add(1);
        }
        let ticket = self.searcher.select();
        assert_eq!(ticket.is_none(), self.open.is_empty(), "a searcher must select each state exactly once");
        Some(self.open.remove(ticket?.0))
    }

    fn adopt(&mut self, parent: Node, slices: u32, child: Child<Sys::State, Sys::Leaf>) {
        match child {
            Child::Open { state, weight } => {
                let node = self.new_node(Some(parent), weight);
                if accepts(&mut self.filters_after, &node, &state) {
                    let waiting = self.enqueue(node, state);
                    self.arrivals.push(waiting);
                } else {
                    self.filtered += 1;
                }
            }
            Child::Paused(state) => {
                self.paused.push_back(Entry { node: parent, state, slices: slices.saturating_add(1) });
            }
            Child::Leaf(leaf) => {
                let node = self.new_node(Some(parent), parent.weight);
                self.leaves.push_back((node, leaf));
            }
        }
    }

    fn new_node(&mut self, parent: Option<Node>, weight: u32) -> Node {
        let height = parent.map_or(0, |parent| parent.height.saturating_add(1));
        let node = Node { id: self.next_id, parent: parent.map(|parent| parent.id), height, weight };
        self.next_id += 1;
        if let Some(tree) = &mut self.tree {
            tree.push(node);
        }
        node
    }

    fn enqueue(&mut self, node: Node, state: Sys::State) -> Waiting {
        let key = self.open.insert(Entry { node, state, slices: 0 });
        self.waiting_under(key)
    }

    fn waiting_under(&self, key: usize) -> Waiting {
        let Entry { node, state, .. } = &self.open[key];
        Waiting {
            ticket: Ticket(key),
            node: *node,
            site: self.system.site(state),
            distance: self.system.distance(state),
        }
    }
}

fn accepts<T>(filters: &mut [Filter<T>], node: &Node, state: &T) -> bool {
    filters.iter_mut().all(|keep| keep(node, state))
}

impl<Sys: System> Iterator for Explorer<Sys> {
    type Item = Sys::Leaf;

    fn next(&mut self) -> Option<Sys::Leaf> {
        while self.leaves.is_empty() && self.step() {}
        self.next_leaf().map(|(_, leaf)| leaf)
    }
}
