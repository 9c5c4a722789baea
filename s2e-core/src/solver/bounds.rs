//! What constraints say about a term without any search.

use super::Constraints;
use super::clause;
use super::stages::bytewise::Bytewise;
use crate::expr::batch::{self, MAX_STEPS};
use crate::expr::facts::Facts;
use crate::expr::flat::{Flat, Walk};
use crate::expr::node::Kind;
use crate::expr::{BinaryOp, Term, UnaryOp};

/// Larger terms get the range that they were built with.
const MAX_SUBTERMS: usize = MAX_STEPS / 16;
/// How many parts of a condition [`Constraints::decide`] looks at.
const MAX_PARTS: u32 = 512;

impl Constraints {
    /// Inclusive unsigned bounds on a term of at most 64 bits, found without a search.
    ///
    /// They depend on nothing but the conditions. For a term of moderate size over one byte that no condition ties to
    /// another, they are exact.
    pub fn bounds(&self, term: &Term) -> (u64, u64) {
        let facts = match self.values_over_one_byte(term) {
            Some(values) => Facts::of_values(values, term.width().min(64)),
            None => self.facts_over_bytes(term).unwrap_or(term.facts()),
        };
        (facts.min, facts.max)
    }

    /// The value of a term over one byte for each value that the byte's own conditions allow.
    pub(super) fn values_over_one_byte(&self, term: &Term) -> Option<Vec<u64>> {
        let allowed = self.allowed(term.only_byte()?);
        Some(batch::tabulate(&Flat::limited(std::slice::from_ref(term), MAX_SUBTERMS)?, &allowed))
    }

    fn facts_over_bytes(&self, term: &Term) -> Option<Facts> {
        let walk = Walk::limited([term], MAX_SUBTERMS, |_| true)?;
        let (flat, step_of) = Flat::from_walk(&walk, std::slice::from_ref(term));
        if flat.is_wide() {
            return None;
        }
        let mut limits: Vec<Facts> = flat.steps.iter().map(|step| Facts::any(step.width)).collect();
        for (subterm, step) in walk.order.iter().zip(step_of) {
            if let Some((min, max)) = self.clause_on(subterm).and_then(|values| values.hull()) {
                limits[step as usize] = Facts::range(min, max, subterm.width());
            }
        }
        let domains: Vec<_> = flat.bytes.iter().map(|&byte| self.allowed(byte)).collect();
        let facts = Bytewise::new(&flat, &domains).facts_within(&limits)?;
        facts[flat.roots[0] as usize].meet(term.facts(), term.width())
    }

    /// The truth of a condition, if the clauses on its parts settle it. They do for one that was just added.
    pub fn decide(&self, condition: &Term) -> Option<bool> {
        self.decide_within(condition, &mut { MAX_PARTS })
    }

    fn decide_within(&self, condition: &Term, budget: &mut u32) -> Option<bool> {
        *budget = budget.checked_sub(1)?;
        let settled = |never: bool, always: bool| (never || always).then_some(always);
        if clause::on_one_byte(condition).is_some() {
            return self.truth_by_byte(condition);
        }
        match condition.kind() {
            Kind::Unary(UnaryOp::Not, inner) => self.decide_within(inner, budget).map(|holds| !holds),
            Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or), a, b)
                if condition.only_byte().is_none() && self.clause_on(condition).is_none() =>
            {
                let decisive = Some(*op == BinaryOp::Or);
                let first = self.decide_within(a, budget);
                if first == decisive {
                    return first;
                }
                let second = self.decide_within(b, budget);
                if second == decisive || second == first { second } else { None }
            }
            Kind::Binary(BinaryOp::Xor, a, b)
                if condition.only_byte().is_none() && self.clause_on(condition).is_none() =>
            {
                Some(self.decide_within(a, budget)? != self.decide_within(b, budget)?)
            }
            _ => {
                let (subject, values) = clause::subject_of(condition, true);
                if let Some(value) = self.known(subject) {
                    return Some(values.contains(value));
                }
                let allowed = self.values_of(subject);
                let common = allowed.intersection(&values);
                settled(common.is_empty(), common == allowed)
            }
        }
    }
}
