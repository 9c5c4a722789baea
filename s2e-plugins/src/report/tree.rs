//! The execution tree, folded so that it can be read.
//!
//! Paths that have forked at the same places in the same order are one node, and so are forks that follow each other at
//! one place, as in a loop.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;
use s2e_core::run::{Event, History};

use super::outcomes::{Class, Outcomes};
use super::places::Places;

const MOST_SHOWN: usize = 1000;
const DEEPEST_SHOWN: usize = 100;

/// What became of a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    /// It has a test, with the outcome at this position.
    Tested(usize),
    Avoided,
    /// It was still waiting at the end.
    Open,
}

/// Paths that fork no more, and have one fate.
pub struct Leaves {
    pub fate: Fate,
    pub class: Class,
    pub count: u64,
    pub first_test: Option<u64>,
}

#[derive(Default)]
pub struct Node {
    /// The position among the places. The root is the start of the program, and has none.
    pub place: Option<usize>,
    pub forks: u64,
    pub leaves: Vec<Leaves>,
    /// The paths in it and below it.
    pub paths: u64,
    pub crashes: u64,
    /// Those with the most paths come first.
    pub children: Vec<usize>,
    /// Whether the page has room for it.
    pub is_shown: bool,
}

pub struct Tree {
    /// The root is the first, and a node comes after its parent.
    pub nodes: Vec<Node>,
}

impl Tree {
    pub fn grow(history: &History, places: &Places, outcomes: &Outcomes) -> Self {
        let mut tree = Self { nodes: vec![Node::default()] };
        let (mut node_of_state, mut child_at) = (FxHashMap::<u64, usize>::default(), FxHashMap::default());
        for event in &history.events {
            match *event {
                Event::Fork { parent, child, site } => {
                    let place = places.of_site[site];
                    let mut node = node_of_state.get(&parent).copied().unwrap_or(0);
                    if tree.nodes[node].place != Some(place) {
                        node = *child_at.entry((node, place)).or_insert_with(|| tree.add_child(node, place));
                    }
                    tree.nodes[node].forks += 1;
                    node_of_state.extend([(parent, node), (child, node)]);
                }
                Event::Impossible(state) => _ = node_of_state.remove(&state),
                Event::Avoided(state) => {
                    tree.nodes[node_of_state.remove(&state).unwrap_or(0)].add(Fate::Avoided, Class::Untested, None);
                }
            }
        }
        for &(test, state) in &history.tests {
            if let Some(outcome) = outcomes.of_test(test) {
                let node = &mut tree.nodes[node_of_state.remove(&state).unwrap_or(0)];
                node.add(Fate::Tested(outcome), outcomes.all[outcome].class, Some(test));
            }
        }
        node_of_state.into_values().for_each(|node| tree.nodes[node].add(Fate::Open, Class::Untested, None));
        tree.add_up();
        tree.choose_shown();
        tree
    }

    fn add_child(&mut self, parent: usize, place: usize) -> usize {
        let child = self.nodes.len();
        self.nodes.push(Node { place: Some(place), ..Node::default() });
        self.nodes[parent].children.push(child);
        child
    }

    fn add_up(&mut self) {
        for position in (0..self.nodes.len()).rev() {
            let (node, later) = self.nodes[position..].split_first_mut().expect("the position is in range");
            let child = |child: usize| &later[child - position - 1];
            node.children.retain(|&it| child(it).paths > 0);
            node.children.sort_by_key(|&it| Reverse(child(it).paths));
            node.paths += node.children.iter().map(|&it| child(it).paths).sum::<u64>();
            node.crashes += node.children.iter().map(|&it| child(it).crashes).sum::<u64>();
            node.leaves.sort_by_key(|leaves| (leaves.class, Reverse(leaves.count), leaves.fate));
        }
    }

    /// Half of the room goes to the nodes with the most paths, and the rest first to those that lead to crashes.
    fn choose_shown(&mut self) {
        let mut frontier = vec![(0, 0)];
        for favours_crashes in [false, true] {
            let rank = |node: &Node| (favours_crashes && node.crashes > 0, node.paths);
            let mut heap = BinaryHeap::from_iter(frontier.into_iter().map(|it| (rank(&self.nodes[it.0]), it)));
            for _ in 0..MOST_SHOWN / 2 {
                let Some((_, (node, depth))) = heap.pop() else { break };
                self.nodes[node].is_shown = true;
                let children = self.nodes[node].children.iter().filter(|_| depth < DEEPEST_SHOWN);
                heap.extend(children.map(|&child| (rank(&self.nodes[child]), (child, depth + 1))));
            }
            frontier = heap.into_iter().map(|(_, it)| it).collect();
        }
    }

    /// The sum of `count` over the nodes of each place where it is not zero, the largest first.
    pub fn by_place(&self, count: impl Fn(&Node) -> u64) -> Vec<(usize, u64)> {
        let mut sums = BTreeMap::new();
        for (place, count) in self.nodes.iter().filter_map(|node| Some((node.place?, count(node)))) {
            *sums.entry(place).or_default() += count;
        }
        let mut sums = Vec::from_iter(sums.into_iter().filter(|&(_, sum)| sum > 0));
        sums.sort_by_key(|&(_, sum)| Reverse(sum));
        sums
    }
}

impl Node {
    fn add(&mut self, fate: Fate, class: Class, test: Option<u64>) {
        self.paths += 1;
        self.crashes += u64::from(class == Class::Crashed);
        match self.leaves.iter_mut().find(|leaves| leaves.fate == fate) {
            Some(leaves) => leaves.count += 1,
            None => self.leaves.push(Leaves { fate, class, count: 1, first_test: test }),
        }
    }

    /// How many paths were still waiting after their last fork here.
    pub fn open(&self) -> u64 {
        self.leaves.iter().find(|leaves| leaves.fate == Fate::Open).map_or(0, |leaves| leaves.count)
    }
}
