//! Gives every second turn to the state that is nearest to the goal, and the other turns to another searcher.
//!
//! Nearness in the code can mislead, so each state counts as one step farther than the last that was as near.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::{Searcher, Ticket, Waiting};

pub(crate) struct Steered {
    other: Box<dyn Searcher>,
    /// The states that `other` knows, under their keys here. One that has been selected for its nearness has no ticket.
    known: Slab<(u64, Option<Ticket>)>,
    /// The cost, the node's id and the key. The newest of equals comes first.
    nearest: BinaryHeap<(Reverse<u64>, u64, usize)>,
    arrivals_at: FxHashMap<u32, u64>,
    is_other_next: bool,
    /// `other` made the last selection, and so waits for its children.
    is_other_running: bool,
    renamed: Vec<Waiting>,
}

impl Steered {
    pub fn new(other: Box<dyn Searcher>) -> Self {
        let (known, nearest, arrivals_at, renamed) = Default::default();
        Self { other, known, nearest, arrivals_at, is_other_next: false, is_other_running: false, renamed }
    }

    fn select_nearest(&mut self) -> Option<Ticket> {
        loop {
            let (_, id, key) = self.nearest.pop()?;
            if let Some((_, ticket @ Some(_))) = self.known.get_mut(key).filter(|(known, _)| *known == id) {
                return ticket.take();
            }
        }
    }

    fn select_other(&mut self) -> Option<Ticket> {
        loop {
            if let (_, Some(ticket)) = self.known.remove(self.other.select()?.0) {
                self.is_other_running = true;
                return Some(ticket);
            }
            self.other.add(&[]);
        }
    }
}

impl Searcher for Steered {
    fn spend(&mut self, cost: u64) {
        if self.is_other_running {
            self.other.spend(cost);
        }
    }

    fn add(&mut self, states: &[Waiting]) {
        self.renamed.clear();
        for state in states {
            let key = self.known.insert((state.node.id, Some(state.ticket)));
            self.renamed.push(Waiting { ticket: Ticket(key), ..*state });
            if let Some(distance) = state.distance {
                let earlier = self.arrivals_at.entry(distance).or_default();
                self.nearest.push((Reverse(u64::from(distance) + *earlier), state.node.id, key));
                *earlier += 1;
            }
        }
        if std::mem::take(&mut self.is_other_running) || !states.is_empty() {
            self.other.add(&self.renamed);
        }
        if self.nearest.len() > 2 * self.known.len() + 1024 {
            self.nearest.retain(|&(_, id, key)| self.known.get(key).is_some_and(|&(known, _)| known == id));
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        self.is_other_next = !self.is_other_next;
        if self.is_other_next { self.select_nearest() } else { None }.or_else(|| self.select_other())
    }
}
