//! The searcher that walks down the tree of forks, taking each branch with equal chance.
//!
//! The tree holds only forks that still have waiting states on two sides or more. It is therefore at most twice as
//! large as the number of states, and the expected walk is logarithmic in that number.

use slab::Slab;
use smallvec::SmallVec;

use super::{Searcher, Ticket, Waiting};

const ROOT: usize = 0;
const SEED: u64 = 0x5eed;

/// A waiting state, or a fork.
#[derive(Default)]
struct Branch {
    parent: usize,
    /// Its index among the children of its parent.
    position: usize,
    children: SmallVec<[usize; 2]>,
    ticket: Option<Ticket>,
}

pub(super) struct RandomPath {
    branches: Slab<Branch>,
    /// The branch of the state that is running, where its children will hang.
    selected: Option<usize>,
    random: fastrand::Rng,
}

impl RandomPath {
    pub(super) fn new() -> Self {
        let branches = Slab::from_iter([(ROOT, Branch::default())]);
        Self { branches, selected: None, random: fastrand::Rng::with_seed(SEED) }
    }

    fn place(&mut self, branch: usize, parent: usize, position: usize) {
        self.branches[parent].children[position] = branch;
        self.branches[branch].parent = parent;
        self.branches[branch].position = position;
    }

    /// Removes a branch with nothing below it, and its parent too if that is no longer a fork.
    fn prune(&mut self, branch: usize) {
        let Branch { parent, position, .. } = self.branches.remove(branch);
        if let Some(last) = self.branches[parent].children.pop().filter(|&last| last != branch) {
            self.place(last, parent, position);
        }
        if let [only] = self.branches[parent].children[..]
            && parent != ROOT
        {
            let fork = self.branches.remove(parent);
            self.place(only, fork.parent, fork.position);
        }
    }
}

impl Searcher for RandomPath {
    fn add(&mut self, states: &[Waiting]) {
        match (self.selected.take(), states) {
            (Some(branch), []) => self.prune(branch),
            (Some(branch), [only]) => self.branches[branch].ticket = Some(only.ticket),
            (selected, _) => {
                let parent = selected.unwrap_or(ROOT);
                for state in states {
                    let position = self.branches[parent].children.len();
                    let branch = Branch { parent, position, children: SmallVec::new(), ticket: Some(state.ticket) };
                    let child = self.branches.insert(branch);
                    self.branches[parent].children.push(child);
                }
            }
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        let mut branch = ROOT;
        while let Some(&child) = self.random.choice(&self.branches[branch].children) {
            branch = child;
        }
        let ticket = self.branches[branch].ticket.take()?;
        self.selected = Some(branch);
        Some(ticket)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::explore::Node;

    #[test]
    fn the_tree_follows_the_waiting_states() {
        let state = Waiting {
            ticket: Ticket(0),
            node: Node { id: 0, parent: None, height: 0, weight: 1 },
            site: 0,
            distance: None,
        };
        let mut random = fastrand::Rng::with_seed(1);
        let mut searcher = RandomPath::new();
        let mut waiting = 3;
        searcher.add(&[state; 3]);
        for step in 0.. {
            if searcher.select().is_none() {
                break;
            }
            let children = if step < 10_000 { random.usize(usize::from(waiting == 1)..4) } else { 0 };
            searcher.add(&[state; 3][..children]);
            waiting = waiting + children - 1;
            assert!(searcher.branches.len() <= 2 * waiting + 1);
        }
        assert_eq!(waiting, 0);
    }
}
