//! Looks for a solution near the starting values. It can never show that there is none.
//!
//! Two kinds of move alternate. One works backwards from a missed goal, which hits exact values. The other tries a
//! batch of small random edits and takes the one that meets the most goals, which gets through mixing functions.

use fastrand::Rng;

use super::bytewise::Bytewise;
use super::invert::Inverter;
use crate::expr::batch::{self, LANES, Rows};
use crate::solver::problem::{Problem, Verdict};

/// Inversions in a row, before the walk goes back to the best values so far.
const INVERSIONS: usize = 6;
/// Batches of edits between two runs of inversions.
const BATCHES: usize = 6;
/// Rounds of both, before the walk leaves what may be a dead end for random values.
const ROUNDS_PER_START: u64 = 8;
/// What an inversion costs for each step, in the unit of work.
const INVERSION_COST: usize = 8;
/// Making the edits of a batch costs as much as evaluating this many steps.
const EDIT_COST: usize = 12;

struct Search<'a> {
    problem: &'a Problem,
    rng: Rng,
    bytes: Vec<u8>,
    /// How many goals `bytes` meets.
    score: usize,
}

pub(in crate::solver) fn solve(problem: &Problem, work: u64) -> Option<Verdict> {
    let flat = &problem.flat;
    let facts = Bytewise::new(flat, &problem.domains).facts();
    let mut search = Search { problem, rng: Rng::with_seed(work), bytes: problem.start.clone(), score: 0 };
    let mut inverter = Inverter::new(problem, &facts);
    let mut rows = Rows::with_constants(flat);
    let byte_steps = problem.byte_steps();
    let cost =
        (flat.steps.len() + 2 * problem.goals.len() + EDIT_COST) * (INVERSIONS * INVERSION_COST + BATCHES * LANES);
    for round in 1..=work.div_ceil(cost as u64) {
        if round.is_multiple_of(ROUNDS_PER_START) {
            search.bytes = problem.random_bytes(&mut search.rng);
            search.score = 0;
        }
        if search.invert(&mut inverter) || (0..BATCHES).any(|_| search.edit(&mut rows, &byte_steps)) {
            return Some(Verdict::Sat(search.bytes));
        }
    }
    None
}

impl Search<'_> {
    /// Moves to `bytes` unless they are worse. Returns whether they are a solution.
    fn consider(&mut self, bytes: impl Iterator<Item = u8>, score: usize) -> bool {
        if score >= self.score {
            self.bytes.clear();
            self.bytes.extend(bytes);
            self.score = score;
        }
        score == self.problem.goals.len()
    }

    fn invert(&mut self, inverter: &mut Inverter) -> bool {
        let problem = self.problem;
        let (mut bytes, mut values) = (self.bytes.clone(), Vec::new());
        for _ in 0..INVERSIONS {
            problem.flat.evaluate(&bytes, &mut values);
            let missed: Vec<_> = problem.goals().filter(|&(root, goal)| !goal.contains(values[root])).collect();
            if self.consider(bytes.iter().copied(), problem.goals.len() - missed.len()) {
                return true;
            }
            let (root, goal) = missed[self.rng.usize(..missed.len())];
            inverter.aim(root, goal, &values, &mut bytes);
        }
        false
    }

    fn edit(&mut self, rows: &mut Rows, byte_steps: &[usize]) -> bool {
        let problem = self.problem;
        if byte_steps.is_empty() {
            return false;
        }
        byte_steps.iter().zip(&self.bytes).for_each(|(&step, &value)| rows[step].fill(value.into()));
        for lane in 0..LANES {
            for _ in 0..1 + lane % 3 {
                let [pick_low, pick_high, kind, noise, ..] = self.rng.u64(..).to_le_bytes();
                let byte = (usize::from(u16::from_le_bytes([pick_low, pick_high])) * byte_steps.len()) >> 16;
                // A table, because a branch on a random number is mispredicted half the time.
                let old = self.bytes[byte];
                let edits = [old ^ 1 << (noise % 8), old.wrapping_add(noise % 9).wrapping_sub(4), noise, noise];
                let value = edits[usize::from(kind % 4)];
                rows[byte_steps[byte]][lane] = problem.domains[byte].nearest(value).into();
            }
        }
        for at in 0..problem.flat.steps.len() {
            batch::evaluate_step(&problem.flat, at, rows);
        }
        let mut scores = [0; LANES];
        for (root, goal) in problem.goals() {
            goal.count_members(&rows[root], &mut scores);
        }
        // A solution should change few bytes. Otherwise any of the best will do, so that the walk crosses plateaus.
        let moved = |&lane: &usize| {
            byte_steps.iter().zip(&self.bytes).filter(|&(&step, &old)| rows[step][lane] != u64::from(old)).count()
        };
        let top = scores.iter().copied().max().unwrap_or(0) as usize;
        let mut ties = (0..LANES).filter(|&lane| scores[lane] == top as u64);
        let best = if top == problem.goals.len() { ties.min_by_key(moved) } else { ties.next_back() };
        best.is_some_and(|lane| self.consider(byte_steps.iter().map(|&step| rows[step][lane] as u8), top))
    }
}
