//! The operators on plain values. A rank that depends on a rendez-vous is settled by looking through the complete runs
//! for one that took a higher rank.

use std::collections::{BTreeMap, BTreeSet};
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
    /// Whether it answered the call of the partners that moved before it.
    has_answered: bool,
    /// Its part of `passed`.
    passed: Range<usize>,
}

impl Run {
    pub(super) fn along(&self, way: usize) -> Self {
        Self { route: [&self.route[..], &[way]].concat(), ..self.clone() }
    }

    fn took(mut self, start: &Self, rank: usize, is_exclusive: bool) -> Self {
        let passed = start.passed.len()..self.passed.len();
        let has_answered = start.is_called() && !self.is_called();
        self.taken.push(Taken { route: start.route.clone(), rank, is_exclusive, has_answered, passed });
        self
    }

    /// Whether partners have moved before it, and it has met none of them yet.
    fn is_called(&self) -> bool {
        !self.awaited.is_empty() && self.awaited.iter().all(|at| self.open.contains(at))
    }

    fn has_half(&self, taken: &Taken) -> bool {
        self.halves.range(taken.passed.clone()).next().is_some()
    }

    /// Whether it answered a call with an operand that these runs, made with no partner, rule out.
    fn should_have_stayed(&self, alone: &[Self]) -> bool {
        self.taken.iter().filter(|own| own.has_answered).any(|own| {
            let all = || alone.iter().flat_map(|run| run.taken.iter().map(move |it| (it, run.has_half(it))));
            let rivals = || all().filter(|(theirs, _)| theirs.route == own.route);
            match own.is_exclusive {
                true => rivals().all(|(_, has_half)| !has_half) && rivals().any(|(it, _)| it.rank != own.rank),
                false => rivals().any(|(theirs, has_half)| theirs.rank < own.rank && !has_half),
            }
        })
    }

    fn needs_partner(&self, start: &Self) -> bool {
        self.halves.len() > start.halves.len()
    }

    /// Each operand of the other run that this run has passed over, with the one that it took in its place.
    fn passed_over<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Taken, &'a Taken)> {
        let pairs = self.taken.iter().flat_map(|own| other.taken.iter().map(move |theirs| (own, theirs)));
        pairs.filter(|(own, theirs)| {
            let is_above = theirs.rank < own.rank && other.has_half(theirs);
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
}

/// The indices of the runs that give way to others.
fn losers(complete: &[Run]) -> BTreeSet<usize> {
    // The run that would win, the one that would lose, and where.
    let mut claims = Vec::new();
    for (low, run) in complete.iter().enumerate() {
        for (high, other) in complete.iter().enumerate() {
            let faced = run.passed_over(other).filter(|(own, theirs)| run.faces(own, other, theirs));
            claims.extend(faced.map(|(own, _)| (high, low, &own.route)));
        }
    }
    let undoes = |a: usize, b: usize| claims[a].1 == claims[b].0 && claims[a].2 != claims[b].2;
    let (mut open, mut losers): (BTreeSet<_>, _) = ((0..claims.len()).collect(), BTreeSet::new());
    while !open.is_empty() {
        if let Some(&upheld) = open.iter().find(|&&claim| !open.iter().any(|&other| undoes(other, claim))) {
            losers.insert(claims[upheld].1);
            open.retain(|&claim| claim != upheld && !undoes(upheld, claim));
            continue;
        }
        // Each waits for another. The smallest set that waits for nothing else is a cycle, and lapses.
        let awaited = |&claim: &usize| {
            let (mut all, mut read) = (vec![claim], 0);
            while let Some(&next) = all.get(read) {
                let more: Vec<_> = open.iter().filter(|&&it| undoes(it, next) && !all.contains(&it)).collect();
                all.extend(more);
                read += 1;
            }
            all
        };
        let cycle = open.iter().map(awaited).min_by_key(Vec::len).unwrap();
        open.retain(|claim| !cycle.contains(claim));
    }
    losers
}

impl Machine<'_> {
    pub(super) fn closed(&self, inner: &Statement, start: &Run) -> Vec<Run> {
        let mut complete = self.execute(inner, start.clone());
        complete.retain(|run| run.open.is_empty());
        let losers = losers(&complete);
        let winners = complete.into_iter().enumerate().filter(|(at, _)| !losers.contains(at));
        winners.map(|(_, run)| Run { taken: start.taken.clone(), ..run }).collect()
    }

    pub(super) fn priority(&self, operands: &[Statement], start: &Run) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for (rank, operand) in operands.iter().enumerate() {
            let is_free = runs.iter().all(|run| run.needs_partner(start));
            if is_free || start.is_called() {
                // `interleave` judges those that answer a call.
                let own = self.execute(operand, start.along(rank)).into_iter().filter(|it| is_free || !it.is_called());
                runs.extend(own.map(|run| run.took(start, rank, false)));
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

    /// One operand, and unless that only waits to receive, then in any order those that meet what is open.
    pub(super) fn interleave(&self, operands: &[Statement], start: &Run) -> Vec<Run> {
        let alone: Vec<_> = operands.iter().enumerate().map(|(at, it)| self.execute(it, start.along(at))).collect();
        // Each with the route of every operand that has moved.
        let route = |run: &Run| run.route[start.route.len()..].to_vec();
        let firsts = alone.iter().enumerate().flat_map(|(at, runs)| runs.iter().map(move |run| (at, run)));
        let mut groups: Vec<_> = firsts.map(|(at, run)| (run.clone(), BTreeMap::from([(at, route(run))]))).collect();
        let mut results = Vec::new();
        while let Some((run, moved)) = groups.pop() {
            let has_met = |earlier: &Run, later: &Run| earlier.open.iter().any(|open| !later.open.contains(open));
            let sends = run.open.iter().any(|&open| open >= start.passed.len() && run.passed[open].1);
            let calls = (moved.len() > 1 || sends || has_met(start, &run)) && run.leaving.is_none();
            for at in (0..operands.len()).filter(|at| calls && !run.open.is_empty() && !moved.contains_key(at)) {
                let called = Run { route: start.along(at).route, awaited: run.open.clone(), ..run.clone() };
                for next in self.execute(&operands[at], called) {
                    // If this whole interleaving was called, the one further out has the runs with no partner.
                    if has_met(&run, &next) && (start.is_called() || !next.should_have_stayed(&alone[at])) {
                        let moved = moved.clone().into_iter().chain([(at, route(&next))]).collect();
                        groups.push((next, moved));
                    }
                }
            }
            let ways = moved.into_values().flat_map(|ways| [vec![usize::MAX], ways].concat());
            let route = start.route.iter().copied().chain(ways).collect();
            results.push(Run { route, awaited: start.awaited.clone(), ..run });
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
