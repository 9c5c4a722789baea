//! The control flow of a stretch of code, read from its bytes. It guides the search, and no result depends on it.

mod distance;
mod order;

use std::ops::Range;

use crate::linux::Machine;
use crate::x86::flow::{self, Flow, Target, Transfer};

/// Each node is a transfer, together with the instructions that lead up to it.
pub(super) struct Graph {
    start: u64,
    transfers: Vec<Transfer>,
    /// For each node, where it can go on in the same call.
    successors: Vec<Vec<usize>>,
    /// The first node of each function, in order.
    functions: Vec<usize>,
}

impl Graph {
    /// It is empty unless `range` holds code that cannot change. `mention` is as for [`flow::transfers`].
    pub fn read(machine: &Machine, range: Range<u64>, mention: impl FnMut(u64, u64)) -> Self {
        let memory = &machine.memory;
        let code =
            memory.is_constant(range.clone()).then(|| memory.read(range.start, (range.end - range.start) as usize));
        let code = code.and_then(Result::ok).unwrap_or_default();
        let transfers =
            flow::transfers(code.as_concrete().unwrap_or_default(), range.start, machine.bitness(), mention);
        let mut graph = Self { start: range.start, transfers, successors: Vec::new(), functions: vec![0] };
        for node in 0..graph.transfers.len() {
            let Transfer { next, flow, .. } = graph.transfers[node];
            let targets = match flow {
                Flow::Jump(Target::Direct(target)) => [Some(target), None],
                Flow::Branch(target) => [Some(target), Some(next)],
                Flow::Call(_) => [Some(next), None],
                _ => [None, None],
            };
            graph.successors.push(targets.into_iter().flatten().filter_map(|it| graph.node_at(it)).collect());
            if let Flow::Call(Target::Direct(callee)) = flow {
                graph.functions.extend(graph.node_at(callee));
            }
        }
        graph.functions.sort_unstable();
        graph.functions.dedup();
        graph.link_jump_tables();
        graph
    }

    /// The node that the instruction at `address` belongs to.
    pub fn node_at(&self, address: u64) -> Option<usize> {
        let node = self.transfers.partition_point(|transfer| transfer.address < address);
        (address >= self.start && node < self.transfers.len()).then_some(node)
    }

    fn function_of(&self, node: usize) -> Range<usize> {
        let next = self.functions.partition_point(|&first| first <= node);
        self.functions[next - 1]..self.functions.get(next).copied().unwrap_or(self.transfers.len())
    }

    /// Code that nothing jumps to is taken for a case of the nearest computed jump before it.
    fn link_jump_tables(&mut self) {
        let mut entered = vec![false; self.transfers.len()];
        for Transfer { flow, .. } in &self.transfers {
            if let Flow::Jump(Target::Direct(target)) | Flow::Branch(target) = *flow
                && let Some(node @ 1..) = self.node_at(target)
            {
                entered[node] |= target <= self.transfers[node - 1].next;
            }
        }
        let mut switch = None;
        for (node, is_entered) in entered.into_iter().enumerate().skip(1) {
            let before = self.transfers[node - 1].flow;
            if before == Flow::Jump(Target::Unknown) {
                switch = Some(node - 1);
            }
            switch = switch.filter(|_| self.functions.binary_search(&node).is_err());
            if let Some(switch) = switch.filter(|_| !is_entered && !matches!(before, Flow::Branch(_) | Flow::Call(_))) {
                self.successors[switch].push(node);
            }
        }
    }

    fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut predecessors = vec![Vec::new(); self.transfers.len()];
        for (node, successors) in self.successors.iter().enumerate() {
            successors.iter().for_each(|&successor| predecessors[successor].push(node));
        }
        predecessors
    }
}
