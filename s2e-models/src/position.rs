//! Where a scan over bytes stops, when that depends on the input.

use s2e_core::Term;

use crate::cases::Cases;
use crate::terms::bits_for;

/// An index that depends on the input: the first at which a condition holds.
///
/// It is kept as those conditions and not as a number, so that what is asked about it stays logic over single bytes.
#[derive(Clone, Debug, Default)]
pub struct Position {
    first: usize,
    /// The condition of each index from `first` on.
    stops: Vec<Term>,
    /// For each of those, whether the position is there or before.
    reached: Vec<Term>,
}

impl Position {
    /// The same index for every input.
    pub fn fixed(index: usize) -> Self {
        let mut position = Self::searching_from(index);
        position.push(Term::boolean(true));
        position
    }

    /// The one with these `cases`, if their numbers rise from `origin` on.
    pub(crate) fn of(cases: Cases, origin: u64) -> Option<Self> {
        let mut position = Self::default();
        for (stop, number) in cases.0 {
            let gap = number.checked_sub(origin)?.checked_sub(position.next() as u64)?;
            (0..gap).for_each(|_| _ = position.push(Term::boolean(false)));
            if position.push(stop) {
                break;
            }
        }
        Some(position)
    }

    /// One without conditions. It is whole once [`Self::push`] has returned true.
    pub(crate) fn searching_from(first: usize) -> Self {
        Self { first, ..Self::default() }
    }

    /// Adds the condition of the next index. Returns whether no input gets past it.
    pub(crate) fn push(&mut self, stop: Term) -> bool {
        if self.stops.is_empty() && stop.as_constant() == Some(0) {
            self.first += 1;
            return false;
        }
        let reached = self.reached.last().map_or_else(|| stop.clone(), |before| before | &stop);
        let is_last = reached.as_constant() == Some(1);
        self.stops.push(stop);
        self.reached.push(reached);
        is_last
    }

    /// The index that [`Self::push`] adds next.
    pub(crate) fn next(&self) -> usize {
        self.first + self.stops.len()
    }

    /// How far it is past `origin`, which must be no more than its least.
    pub(crate) fn counted_from(&self, origin: usize) -> Self {
        Self { first: self.first - origin, ..self.clone() }
    }

    pub(crate) fn advanced(&self, count: usize) -> Self {
        Self { first: self.first + count, ..self.clone() }
    }

    /// No input gives less.
    pub fn least(&self) -> usize {
        self.first
    }

    /// No input gives more.
    pub fn most(&self) -> usize {
        self.next() - 1
    }

    /// The condition that it is `index` or less.
    pub fn is_at_most(&self, index: usize) -> Term {
        match index.checked_sub(self.first) {
            None => Term::boolean(false),
            Some(offset) => self.reached.get(offset).cloned().unwrap_or_else(|| Term::boolean(true)),
        }
    }

    /// The condition that it is `index` or more.
    pub fn is_at_least(&self, index: usize) -> Term {
        index.checked_sub(1).map_or_else(|| Term::boolean(true), |before| !self.is_at_most(before))
    }

    /// The indices that it may be, from the last, each with the condition that a scan which gets there stops.
    pub fn stops_backwards(&self) -> impl Iterator<Item = (usize, &Term)> {
        (self.first..self.next()).zip(&self.stops).rev().filter(|(_, stop)| stop.as_constant() != Some(0))
    }

    /// What `value` gives for the index that it is.
    pub fn choose(&self, value: impl Fn(usize) -> Term) -> Term {
        let earlier = self.stops_backwards().skip(1);
        earlier.fold(value(self.most()), |later, (index, stop)| Term::ite(stop, &value(index), &later))
    }

    /// What `number`, which must not fall as its argument rises, gives for the index that it is, in 64 bits.
    pub fn map(&self, number: impl Fn(usize) -> usize) -> Term {
        let width = bits_for(number(self.most()) as u64);
        self.choose(|index| Term::constant(number(index) as u64, width)).zero_extend(64)
    }

    /// The index, in 64 bits.
    pub fn to_term(&self) -> Term {
        self.map(|index| index)
    }
}
