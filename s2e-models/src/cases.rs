//! Arithmetic on numbers that are a choice among constants, as the length of a string is.
//!
//! Numbers that depend on one string add up to one such choice. It has as few values as the string has lengths, however
//! far apart they lie, and a question about it is logic over single bytes.

use s2e_core::Term;

use crate::terms::bits_for;

/// Conditions, each with a number. The first that holds counts, and the last is true.
#[derive(Clone)]
pub(crate) struct Cases(pub Vec<(Term, u64)>);

impl Cases {
    pub fn of(term: &Term) -> Option<Self> {
        term.cases().map(Self)
    }

    pub fn map(mut self, function: impl Fn(u64) -> u64) -> Self {
        self.0.iter_mut().for_each(|(_, number)| *number = function(*number));
        self
    }

    /// The number, in 64 bits.
    pub fn to_term(&self) -> Term {
        let width = bits_for(self.0.iter().map(|case| case.1).max().unwrap_or(0));
        let choose =
            |later, (condition, number): &(Term, u64)| Term::ite(condition, &Term::constant(*number, width), &later);
        self.0.iter().rev().fold(Term::constant(0, width), choose).zero_extend(64)
    }

    /// Each number with the condition that it is the one.
    pub fn exclusive(&self) -> impl Iterator<Item = (Term, u64)> {
        self.0.iter().scan(Term::boolean(true), |is_open, (condition, number)| {
            let is_it = &*is_open & condition;
            *is_open = &*is_open & !condition;
            Some((is_it, *number))
        })
    }

    /// The sum, if the two have the same conditions as far as both go.
    pub fn add(self, other: Self) -> Option<Self> {
        let (short, mut long) = if self.0.len() <= other.0.len() { (self, other) } else { (other, self) };
        let ((_, last), earlier) = short.0.split_last()?;
        for (index, (condition, number)) in long.0.iter_mut().enumerate() {
            let addend =
                earlier.get(index).map_or(Some(last), |(same, addend)| (same == condition).then_some(addend))?;
            *number = number.wrapping_add(*addend);
        }
        Some(long)
    }
}
