//! How many transfers lie between each node and a goal.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Graph;
use crate::memory::Memory;
use crate::x86::flow::{Flow, Target};

/// What a return costs. It may lead to another caller than the one that is near the goal.
const RETURN_COST: u32 = 4;

impl Graph {
    /// The distance of each node from the nearest of `goals`, which are addresses of instructions here or of functions
    /// that are called through a word of `memory`.
    pub fn distances(&self, goals: &[u64], memory: &Memory, word_size: usize) -> Vec<Option<u32>> {
        let destination = |target| match target {
            Target::Direct(address) => Some(address),
            Target::Through(word) => memory.load(word, word_size).ok()?.as_concrete(),
            Target::Unknown => None,
        };
        let mut sources = Vec::from_iter(goals.iter().filter_map(|&goal| self.node_at(goal)));
        let (mut callers, mut callees) = (vec![Vec::new(); self.transfers.len()], vec![None; self.transfers.len()]);
        for (node, transfer) in self.transfers.iter().enumerate() {
            let (Flow::Call(target) | Flow::Jump(target @ Target::Through(_))) = transfer.flow else { continue };
            let Some(address) = destination(target) else { continue };
            sources.extend(goals.contains(&address).then_some(node));
            if let Some(callee) = self.node_at(address) {
                callers[callee].push(node);
                callees[node] = Some(callee);
            }
        }

        // A path may first return from calls, and then make calls. It never enters a call and leaves to another caller.
        let predecessors = self.predecessors();
        let mut distances = vec![None; self.transfers.len()];
        let mut has_returned = vec![false; self.transfers.len()];
        let mut pending = BinaryHeap::from_iter(sources.into_iter().map(|node| Reverse((false, 0, node))));
        while let Some(Reverse((returns, distance, node))) = pending.pop() {
            if distances[node].is_some() {
                continue;
            }
            distances[node] = Some(distance);
            let entering = callers[node].iter().filter(|_| !returns);
            pending.extend(predecessors[node].iter().chain(entering).map(|&it| Reverse((returns, distance + 1, it))));
            for callee in predecessors[node].iter().filter_map(|&call| callees[call]) {
                if !std::mem::replace(&mut has_returned[callee], true) {
                    let leaves = |&exit: &usize| matches!(self.transfers[exit].flow, Flow::Return);
                    let exits = self.function_of(callee).filter(leaves);
                    pending.extend(exits.map(|exit| Reverse((true, distance + RETURN_COST, exit))));
                }
            }
        }
        distances
    }
}
