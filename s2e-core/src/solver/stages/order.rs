//! Reasons about `<`, `<=`, `==` and `!=` between terms, as sorting and searching produce them.

use crate::expr::flat::Op;
use crate::expr::{BinaryOp, mask};
use crate::solver::problem::{Problem, Verdict};

/// The most relations that are considered: the work grows with their square.
const MAX_RELATIONS: usize = 2048;

/// `low + gap <= high`, between steps.
#[derive(Clone, Copy)]
struct Edge {
    low: usize,
    high: usize,
    gap: u64,
}

/// The relations in one order, signed or unsigned.
struct Graph<'a> {
    problem: &'a Problem,
    signed: bool,
    edges: Vec<Edge>,
}

pub(in crate::solver) fn solve(problem: &Problem) -> Option<Verdict> {
    [false, true].into_iter().find_map(|signed| Graph::new(problem, signed)?.solve())
}

impl<'a> Graph<'a> {
    fn new(problem: &'a Problem, signed: bool) -> Option<Self> {
        let less = if signed { BinaryOp::Slt } else { BinaryOp::Ult };
        let (mut edges, mut unequal, mut ordered) = (Vec::new(), Vec::new(), false);
        for (root, goal) in problem.goals() {
            let step = &problem.flat.steps[root];
            let (Op::Binary(op), Some((holds, last))) = (step.op, goal.hull()) else { continue };
            let (a, b) = (step.args[0] as usize, step.args[1] as usize);
            ordered |= op == less;
            match (op, holds) {
                _ if holds != last => {}
                (BinaryOp::Eq, 0) => unequal.push((a, b)),
                (BinaryOp::Eq, _) => edges.extend([Edge { low: a, high: b, gap: 0 }, Edge { low: b, high: a, gap: 0 }]),
                (_, 0) if op == less => edges.push(Edge { low: b, high: a, gap: 0 }),
                _ if op == less => edges.push(Edge { low: a, high: b, gap: 1 }),
                _ => {}
            }
        }
        if edges.is_empty() || signed && !ordered || edges.len() + unequal.len() > MAX_RELATIONS {
            return None;
        }
        edges.sort_by_key(|edge| edge.low);
        let mut graph = Self { problem, signed, edges };
        let either_way = unequal.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        let strict: Vec<_> = either_way.filter(|&(low, high)| graph.reaches(low, high)).collect();
        graph.edges.extend(strict.into_iter().map(|(low, high)| Edge { low, high, gap: 1 }));
        Some(graph)
    }

    /// Whether the edges, sorted by their low end, show that `from <= to`.
    fn reaches(&self, from: usize, to: usize) -> bool {
        let mut seen = vec![false; self.problem.flat.steps.len()];
        let mut pending = vec![from];
        while let Some(step) = pending.pop() {
            let edges = self.edges[self.edges.partition_point(|edge| edge.low < step)..].iter();
            for edge in edges.take_while(|edge| edge.low == step) {
                pending.extend((!std::mem::replace(&mut seen[edge.high], true)).then_some(edge.high));
            }
        }
        seen[to]
    }

    fn solve(&self) -> Option<Verdict> {
        let steps = self.problem.flat.steps.len();
        // Without a cycle through a strict edge, the longest paths settle within a round for each edge.
        if self.raise(vec![0; steps], |_, rank| Some(rank)).is_none() {
            return Some(Verdict::Unsat);
        }
        let mut values = Vec::new();
        self.problem.flat.evaluate(&self.problem.start, &mut values);
        let current: Vec<u64> = (0..steps).map(|step| values[step] ^ self.bias(step)).collect();
        let least = || (0..steps).map(|step| self.next_possible(step, 0).unwrap_or(0)).collect();
        let attempt = |ranks| {
            let ranks = self.raise(ranks, |step, rank| self.next_possible(step, rank))?;
            let mut bytes = self.problem.start.clone();
            for step in self.edges.iter().flat_map(|edge| [edge.low, edge.high]) {
                self.assign(step, ranks[step] ^ self.bias(step), &mut bytes);
            }
            self.problem.is_solved_by(&bytes).then_some(Verdict::Sat(bytes))
        };
        attempt(current).or_else(|| attempt(least()))
    }

    /// A value's rank in the order is the value with this bit flipped.
    fn bias(&self, step: usize) -> u64 {
        u64::from(self.signed) << (self.problem.flat.steps[step].width - 1)
    }

    /// The first rank from `rank` on that the step may have.
    fn next_possible(&self, step: usize, rank: u64) -> Option<u64> {
        let found = &self.problem.flat.steps[step];
        match found.op {
            Op::Byte(byte) => {
                (rank..256).find(|rank| self.problem.domains[byte as usize].contains((rank ^ self.bias(step)) as u8))
            }
            _ => (rank <= mask(found.width)).then_some(rank),
        }
    }

    /// Raises ranks until every edge holds. Gives nothing if they do not settle, or if `possible` runs out.
    fn raise(&self, mut ranks: Vec<u64>, possible: impl Fn(usize, u64) -> Option<u64>) -> Option<Vec<u64>> {
        for _ in 0..=self.edges.len() {
            let mut settled = true;
            for edge in &self.edges {
                let needed = ranks[edge.low].checked_add(edge.gap)?;
                if ranks[edge.high] < needed {
                    ranks[edge.high] = possible(edge.high, needed)?;
                    settled = false;
                }
            }
            if settled {
                return Some(ranks);
            }
        }
        None
    }

    /// Gives a step a value, as far as it is made of plain bytes. Recursion is bounded by the width.
    fn assign(&self, step: usize, value: u64, bytes: &mut [u8]) {
        let flat = &self.problem.flat;
        let (op, [first, second, _]) = (flat.steps[step].op, flat.steps[step].args);
        match op {
            Op::Byte(byte) => bytes[byte as usize] = value as u8,
            Op::ZeroExtend | Op::SignExtend => self.assign(first as usize, value, bytes),
            Op::Concat => {
                self.assign(first as usize, value >> flat.width(second), bytes);
                self.assign(second as usize, value, bytes);
            }
            _ => {}
        }
    }
}
