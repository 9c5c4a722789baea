//! Reads a chain of choices among constants, such as the length of a string, back as a list.

use smallvec::SmallVec;

use super::node::Kind;
use super::{Term, mask, signed};

/// How many operations with constants may lie above a choice.
const MOST_STEPS: usize = 12;

impl Term {
    /// For a term that is the number of the first of some conditions that holds: those conditions, each with its number.
    /// The last condition is true.
    pub fn cases(&self) -> Option<Vec<(Self, u64)>> {
        let (mut cases, mut above, mut term) = (Vec::new(), SmallVec::<[&Self; MOST_STEPS]>::new(), self);
        loop {
            let number = |value: u64| above.iter().rev().fold(value, |value, step| step.applied_to(value));
            let inner = match term.kind() {
                _ if term.width() > 64 => return None,
                Kind::Constant(value) => {
                    cases.push((Self::boolean(true), number(*value)));
                    return Some(cases);
                }
                _ if term.width() == 1 => {
                    let is_negation = matches!(term.kind(), Kind::Unary(..));
                    let condition = if is_negation { !term } else { term.clone() };
                    let last = (Self::boolean(true), number(is_negation.into()));
                    cases.extend([(condition, number((!is_negation).into())), last]);
                    return Some(cases);
                }
                Kind::Ite(operands) => {
                    let [guard, then, otherwise] = &**operands;
                    let (condition, value, rest) = match then.as_constant() {
                        Some(value) => (guard.clone(), value, otherwise),
                        None => (!guard, otherwise.as_constant()?, then),
                    };
                    cases.push((condition, number(value)));
                    term = rest;
                    continue;
                }
                _ if above.len() == MOST_STEPS => return None,
                Kind::Extract(_, a) | Kind::ZeroExtend(a) | Kind::SignExtend(a) => a,
                Kind::Binary(_, a, b) | Kind::Concat(a, b) if b.as_constant().is_some() => a,
                Kind::Binary(_, a, b) | Kind::Concat(a, b) if a.as_constant().is_some() => b,
                _ => return None,
            };
            above.push(term);
            term = inner;
        }
    }

    /// Its value if the one operand that is no constant is `value`.
    fn applied_to(&self, value: u64) -> u64 {
        let operand = |term: &Self| term.as_constant().unwrap_or(value);
        match self.kind() {
            Kind::Extract(low, _) => value >> low & mask(self.width()),
            Kind::SignExtend(a) => signed(value, a.width()) as u64 & mask(self.width()),
            Kind::Binary(op, a, b) => op.apply(a.width(), operand(a), operand(b)),
            Kind::Concat(high, low) => operand(high) << low.width() | operand(low),
            _ => value,
        }
    }
}
