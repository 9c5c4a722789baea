//! The questions that are answered by asking [`Solver::check`] several times.

use super::{Answer, Constraints, Solver, Unknown};
use crate::expr::{Model, Term};

impl Solver {
    fn find(&mut self, constraints: &Constraints, condition: &Term) -> Result<Option<Model>, Unknown> {
        match self.check(constraints, condition) {
            Answer::Sat(model) => Ok(Some(model)),
            Answer::Unsat => Ok(None),
            Answer::Unknown => Err(Unknown),
        }
    }

    /// Adds `condition` if it can hold, and says whether it can. If not, the constraints stay as they were.
    pub fn assume(&mut self, constraints: &mut Constraints, condition: &Term) -> Result<bool, Unknown> {
        if constraints.model().eval(condition) == 1 {
            constraints.add(condition);
            return Ok(true);
        }
        Ok(self.find(constraints, condition)?.map(|model| constraints.add_with(condition, model)).is_some())
    }

    /// One value that a term of at most 64 bits can take. This needs no query.
    pub fn value(&self, constraints: &Constraints, term: &Term) -> u64 {
        constraints.model().eval(term)
    }

    /// The values that a term of at most 64 bits can take, in rising order. If there are more than `limit`, some
    /// `limit` of them. Panics on a wider term.
    pub fn values(&mut self, constraints: &Constraints, term: &Term, limit: usize) -> Result<Vec<u64>, Unknown> {
        assert!(term.width() <= 64, "the values of a term of {} bits do not fit a u64", term.width());
        let independent = term.only_byte().is_some_and(|byte| constraints.is_alone(byte));
        let mut values = match independent.then(|| constraints.values_over_one_byte(term)).flatten() {
            Some(values) => values,
            None => self.values_one_by_one(constraints.clone(), term, limit)?,
        };
        values.sort_unstable();
        values.dedup();
        values.truncate(limit);
        Ok(values)
    }

    fn values_one_by_one(&mut self, mut rest: Constraints, term: &Term, limit: usize) -> Result<Vec<u64>, Unknown> {
        let mut values = Vec::new();
        loop {
            let value = rest.model().eval(term);
            values.push(value);
            if values.len() >= limit || !self.assume(&mut rest, &term.not_equals(value))? {
                return Ok(values);
            }
        }
    }

    /// The least unsigned value that a term of at most 64 bits can take. Panics on a wider term.
    pub fn min(&mut self, constraints: &Constraints, term: &Term) -> Result<u64, Unknown> {
        self.extreme(constraints, term, constraints.bounds(term).0)
    }

    /// The greatest unsigned value that a term of at most 64 bits can take. Panics on a wider term.
    pub fn max(&mut self, constraints: &Constraints, term: &Term) -> Result<u64, Unknown> {
        self.extreme(constraints, term, constraints.bounds(term).1)
    }

    /// The possible value nearest to `bound`, beyond which there is none.
    fn extreme(&mut self, constraints: &Constraints, term: &Term, mut bound: u64) -> Result<u64, Unknown> {
        assert!(term.width() <= 64, "the values of a term of {} bits do not fit a u64", term.width());
        let mut best = constraints.model().eval(term);
        let rising = bound > best;
        // The bound is often exact, so it is tried first. Where it is not, it is often far off, so the search then goes
        // out from the best value in growing strides before it halves the gap.
        let (mut probe, mut stride) = (bound, 1u64);
        while best != bound {
            let beyond = if rising { term.uge(probe) } else { term.ule(probe) };
            match self.find(constraints, &constraints.unfold(&beyond))? {
                Some(model) => best = model.eval(term),
                None => bound = if rising { probe - 1 } else { probe + 1 },
            }
            let step = stride.min(bound.abs_diff(best).div_ceil(2));
            (probe, stride) = (if rising { best + step } else { best - step }, stride.saturating_mul(256));
        }
        Ok(best)
    }
}
