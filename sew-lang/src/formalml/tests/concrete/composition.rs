//! The operators on plain values. A rank that depends on a rendez-vous is settled by looking through the complete runs
//! for one that took a higher rank.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Machine, Run};
use crate::formalml::program::Statement;

/// An input or an output of a rendez-vous.
#[derive(Clone, PartialEq)]
pub(super) struct Half {
    pub connector: usize,
    pub route: Vec<usize>,
}

/// The operand that a run took where they have ranks.
#[derive(Clone)]
pub(super) struct Taken {
    route: Vec<usize>,
    rank: usize,
    /// Whether it belongs to an `|xor|`.
    is_exclusive: bool,
    /// Its part of `passed`.
    passed: Range<usize>,
}

impl Run {
    pub(super) fn along(&self, way: usize) -> Self {
        Self { route: [&self.route[..], &[way]].concat(), ..self.clone() }
    }

    fn took(mut self, start: &Self, rank: usize, is_exclusive: bool) -> Self {
        let passed = start.passed.len()..self.passed.len();
        self.taken.push(Taken { route: start.route.clone(), rank, is_exclusive, passed });
        self
    }

    fn needs_partner(&self, start: &Self) -> bool {
        self.halves.len() > start.halves.len()
    }

    /// Each operand of the other run that this run has passed over, with the one that it took in its place.
    fn passed_over<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Taken, &'a Taken)> {
        let pairs = self.taken.iter().flat_map(|own| other.taken.iter().map(move |theirs| (own, theirs)));
        pairs.filter(|(own, theirs)| {
            let is_above = theirs.rank < own.rank && other.halves.range(theirs.passed.clone()).next().is_some();
            own.route == theirs.route && (is_above || own.is_exclusive && own.rank != theirs.rank)
        })
    }

    /// Whether the other run came to the same operands by the same rendez-vous, and read what this one did.
    fn faces(&self, own: &Taken, other: &Self, theirs: &Taken) -> bool {
        let exchange =
            |run: &Self, pair: &[usize; 2]| (pair.map(|at| run.halves[&at].clone()), run.passed[pair[0]].2.clone());
        let is_earlier = |pair: &&[usize; 2]| pair.iter().any(|at| own.route.starts_with(&self.halves[at].route));
        let reads = |run: &Self, taken: &Taken| {
            let mut reads = BTreeMap::<_, Vec<_>>::new();
            for [_, input] in run.pairs.iter().filter(|pair| pair.map(|at| taken.passed.contains(&at)) == [false, true])
            {
                let (link, _, values) = &run.passed[*input];
                reads.entry((link.machine, run.halves[input].connector)).or_default().push(values.clone());
            }
            reads
        };
        let others = reads(other, theirs);
        let mut earlier = self.pairs.iter().filter(is_earlier);
        earlier.all(|pair| other.pairs.iter().any(|same| exchange(other, same) == exchange(self, pair)))
            && reads(self, own)
                .iter()
                .all(|(port, all)| all.iter().zip(others.get(port).into_iter().flatten()).all(|(a, b)| a == b))
    }

    fn gives_way(&self, complete: &[Self], decided: &[&[usize]]) -> bool {
        complete.iter().any(|other| {
            let is_mutual = other.passed_over(self).any(|(taken, _)| !taken.is_exclusive);
            self.passed_over(other).any(|(own, theirs)| {
                !decided.contains(&&own.route[..])
                    && (own.is_exclusive || !is_mutual)
                    && self.faces(own, other, theirs)
                    && !other.gives_way(complete, &[decided, &[&own.route[..]]].concat())
            })
        })
    }
}

impl Machine<'_> {
    pub(super) fn closed(&self, inner: &Statement, start: &Run) -> Vec<Run> {
        let mut complete = self.execute(inner, start.clone());
        complete.retain(|run| run.open.is_empty());
        let winners = complete.iter().filter(|run| !run.gives_way(&complete, &[]));
        winners.map(|run| Run { taken: start.taken.clone(), ..run.clone() }).collect()
    }

    pub(super) fn priority(&self, operands: &[Statement], start: &Run) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for (rank, operand) in operands.iter().enumerate() {
            if runs.iter().all(|run| run.needs_partner(start)) {
                runs.extend(
                    self.execute(operand, start.along(rank)).into_iter().map(|run| run.took(start, rank, false)),
                );
            }
        }
        runs
    }

    pub(super) fn exclusive(&self, operands: &[Statement], start: &Run) -> Vec<Run> {
        let each: Vec<_> = operands.iter().enumerate().map(|(way, it)| self.execute(it, start.along(way))).collect();
        let is_open = each.iter().flatten().any(|run| run.needs_partner(start));
        if !is_open && each.iter().filter(|runs| !runs.is_empty()).count() > 1 {
            return Vec::new();
        }
        let ranked = each.into_iter().enumerate();
        ranked.flat_map(|(rank, runs)| runs.into_iter().map(move |run| run.took(start, rank, true))).collect()
    }

    /// One operand, and then in any order those that meet what is open. `moved` has the route of each so far.
    pub(super) fn interleave(
        &self,
        operands: &[Statement],
        route: &[usize],
        run: &Run,
        moved: &BTreeMap<usize, Vec<usize>>,
    ) -> Vec<Run> {
        let mut results = Vec::new();
        let may_move = moved.is_empty() || !run.open.is_empty() && run.leaving.is_none();
        for at in (0..operands.len()).filter(|at| may_move && !moved.contains_key(at)) {
            for next in self.execute(&operands[at], Run { route: [route, &[at]].concat(), ..run.clone() }) {
                if moved.is_empty() || run.open.iter().any(|open| !next.open.contains(open)) {
                    let mut moved = moved.clone();
                    moved.insert(at, next.route[route.len()..].to_vec());
                    results.extend(self.interleave(operands, route, &next, &moved));
                    let ways = moved.into_values().flat_map(|ways| [vec![usize::MAX], ways].concat());
                    results.push(Run { route: route.iter().copied().chain(ways).collect(), ..next });
                }
            }
        }
        results
    }

    pub(super) fn together(&self, operands: &[Statement], all: bool, start: &Run) -> Vec<Run> {
        let mut runs = vec![(Run { written: Vec::new(), ..start.clone() }, false)];
        for operand in operands {
            for (earlier, has_moved) in std::mem::take(&mut runs) {
                let copy = Run { variables: start.variables.clone(), written: Vec::new(), ..earlier.along(0) };
                let results = self.execute(operand, copy);
                if !all && results.iter().all(|run| run.needs_partner(&earlier)) {
                    runs.push((earlier.along(1).took(&earlier, 1, false), has_moved));
                }
                for mut run in results {
                    let agrees = |slot| !run.written.contains(slot) || run.variables[slot] == earlier.variables[slot];
                    if earlier.written.iter().all(agrees) {
                        run.variables
                            .extend(earlier.written.iter().map(|slot| (*slot, earlier.variables[slot].clone())));
                        run.written.extend(&earlier.written);
                        runs.push((run.took(&earlier, 0, false), true));
                    }
                }
            }
        }
        runs.into_iter()
            .filter(|(_, has_moved)| *has_moved)
            .map(|(run, _)| Run { written: [&start.written[..], &run.written].concat(), ..run })
            .collect()
    }
}
