//! The part of the constraints that a query can affect, in flat form.

use rustc_hash::FxHashSet;

use super::clause::Clause;
use super::constraints::{Constraints, bytes_of};
use super::ranges::Ranges;
use crate::expr::batch::MAX_STEPS;
use crate::expr::byte_set::ByteSet;
use crate::expr::flat::{Flat, Op};
use crate::expr::{Model, Term};

/// Find a value for each byte, from its domain, that puts each root among its goal's values.
#[derive(Clone, Default)]
pub(super) struct Problem {
    pub flat: Flat,
    /// One for each of `flat.roots`.
    pub goals: Vec<Ranges>,
    /// One for each of `flat.bytes`; none is empty.
    pub domains: Vec<ByteSet>,
    /// A value from each domain, which an answer should keep where it can.
    pub start: Vec<u8>,
}

/// What a stage found out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// A value for each byte of the problem.
    Sat(Vec<u8>),
    Unsat,
}

/// The subjects of each group that the clauses touch. `constraints` already has the clauses.
pub(super) fn related_groups<'a>(constraints: &'a Constraints, clauses: &[Clause]) -> Vec<&'a rpds::List<Term>> {
    let mut heads = FxHashSet::default();
    let mut groups = Vec::new();
    for clause in clauses {
        let bytes = match clause {
            Clause::Byte(byte, _) => [*byte].into_iter().collect(),
            Clause::Subject(subject, _) => bytes_of(subject),
        };
        for byte in bytes {
            if let (head, Some(group)) = constraints.group(byte)
                && heads.insert(head)
            {
                groups.push(group);
            }
        }
    }
    groups
}

impl Problem {
    /// `start` gives each byte an allowed value.
    pub fn new(constraints: &Constraints, subjects: &[Term], start: &Model) -> Self {
        let flat = Flat::new(subjects);
        Self {
            goals: subjects.iter().map(|subject| constraints.values_of(subject)).collect(),
            domains: flat.bytes.iter().map(|&byte| constraints.allowed(byte)).collect(),
            start: flat.bytes.iter().map(|&byte| start.byte(byte)).collect(),
            flat,
        }
    }

    /// Writes a value for each byte into a model.
    pub fn assign(&self, values: &[u8], model: &mut Model) {
        self.flat.bytes.iter().zip(values).for_each(|(&byte, &value)| model.set_byte(byte, value));
    }

    /// Whether the stages that work on machine words, with a row of memory for each step, can take it.
    pub fn is_batchable(&self) -> bool {
        self.flat.steps.len() <= MAX_STEPS && !self.flat.is_wide()
    }

    /// How many assignments the domains allow, up to `u64::MAX`.
    pub fn assignments(&self) -> u64 {
        self.domains.iter().fold(1, |count, domain| count.saturating_mul(domain.len() as u64))
    }

    /// Some value from each domain.
    pub fn random_bytes(&self, rng: &mut fastrand::Rng) -> Vec<u8> {
        self.domains.iter().map(|domain| domain.nearest(rng.u8(..))).collect()
    }

    /// The step of each byte.
    pub fn byte_steps(&self) -> Vec<usize> {
        (0..self.flat.steps.len()).filter(|&at| matches!(self.flat.steps[at].op, Op::Byte(_))).collect()
    }

    /// Whether these values are in their domains and meet every goal.
    pub fn is_solved_by(&self, bytes: &[u8]) -> bool {
        let mut values = Vec::new();
        self.flat.evaluate(bytes, &mut values);
        self.domains.iter().zip(bytes).all(|(domain, &value)| domain.contains(value))
            && self.goals().all(|(root, goal)| goal.contains(values[root]))
    }

    /// Each root with its goal.
    pub fn goals(&self) -> impl Iterator<Item = (usize, &Ranges)> {
        self.flat.roots.iter().map(|&root| root as usize).zip(&self.goals)
    }
}
