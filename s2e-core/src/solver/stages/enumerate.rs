//! Tries every assignment, where there are few.

use crate::expr::batch::{self, LANES, Rows};
use crate::solver::problem::{Problem, Verdict};

/// Counts through all assignments, from the starting one. The first byte changes fastest.
pub(super) struct Assignments {
    choices: Vec<Vec<u8>>,
    digits: Vec<usize>,
}

impl Assignments {
    pub fn new(problem: &Problem) -> Self {
        let choices = problem.domains.iter().zip(&problem.start).map(|(domain, &start)| domain.by_preference(start));
        Self { choices: choices.collect(), digits: vec![0; problem.domains.len()] }
    }

    pub fn current(&self) -> impl Iterator<Item = u8> {
        self.choices.iter().zip(&self.digits).map(|(choices, &digit)| choices[digit])
    }

    /// After the last comes the first again.
    #[inline]
    pub fn advance(&mut self) {
        for (digit, choices) in self.digits.iter_mut().zip(&self.choices) {
            *digit += 1;
            if *digit < choices.len() {
                return;
            }
            *digit = 0;
        }
    }
}

/// Decides the problem if that takes no more than `work`.
pub(in crate::solver) fn solve(problem: &Problem, work: u64) -> Option<Verdict> {
    let flat = &problem.flat;
    let count = problem.assignments();
    if count > (work / flat.steps.len() as u64).max(LANES as u64) {
        return None;
    }
    let mut goals: Vec<_> = problem.goals().collect();
    goals.sort_by_key(|&(root, _)| root);
    let byte_steps = problem.byte_steps();
    let mut rows = Rows::with_constants(flat);
    let mut assignments = Assignments::new(problem);
    for _ in 0..count.div_ceil(LANES as u64) {
        for lane in 0..LANES {
            byte_steps.iter().zip(assignments.current()).for_each(|(&step, value)| rows[step][lane] = value.into());
            assignments.advance();
        }
        let (mut alive, mut done) = (u64::MAX, 0);
        for &(root, goal) in &goals {
            for at in done..=root {
                batch::evaluate_step(flat, at, &mut rows);
            }
            done = root + 1;
            alive &= goal.members_among(&rows[root]);
            if alive == 0 {
                break;
            }
        }
        if alive != 0 {
            let lane = alive.trailing_zeros() as usize;
            return Some(Verdict::Sat(byte_steps.iter().map(|&step| rows[step][lane] as u8).collect()));
        }
    }
    Some(Verdict::Unsat)
}
