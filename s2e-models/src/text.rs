//! Bytes whose number depends on the input.

use s2e_core::Term;
use s2e_core::linux::Chunk;
use s2e_core::memory::Bytes;

use crate::position::Position;
use crate::terms::{bits_for, byte, narrow, word};

/// A string of bytes of symbolic length. It has a term for each byte of its longest form.
#[derive(Clone, Debug)]
pub struct Text {
    bytes: Vec<Term>,
    length: Term,
    /// For each of the first bytes, a simpler way to say that the length is past it.
    present: Vec<Term>,
    /// Whenever it is shorter than its longest form, the byte after it is zero.
    is_followed_by_zero: bool,
}

impl Text {
    /// The first `length` of `bytes`. On this path `length` must be no more than their number.
    pub fn new(mut bytes: Vec<Term>, length: &Term) -> Self {
        let length = narrow(length, bytes.len());
        bytes.truncate(length.range().1 as usize);
        Self { bytes, length, present: Vec::new(), is_followed_by_zero: false }
    }

    /// All of `bytes`.
    pub fn whole(bytes: Vec<Term>) -> Self {
        let length = word(bytes.len() as u64);
        Self::new(bytes, &length)
    }

    /// Those of `bytes` that come before `end`.
    pub fn up_to(mut bytes: Vec<Term>, end: &Position) -> Self {
        bytes.truncate(end.most());
        let present = (0..bytes.len()).map(|index| !end.is_at_most(index)).collect();
        Self { present, ..Self::new(bytes, &end.to_term()) }
    }

    /// `length` copies of `filler`, where `length` is at most `most`.
    pub fn repeat(filler: &Term, length: &Term, most: usize) -> Self {
        Self::new(vec![filler.clone(); most], length)
    }

    /// The same text, with other terms for its first bytes and for the conditions that it has them.
    pub(crate) fn with_head(mut self, head: Vec<(Term, Term)>) -> Self {
        self.present.clear();
        for (old, (new, is_present)) in self.bytes.iter_mut().zip(head) {
            *old = new;
            self.present.push(is_present);
        }
        self
    }

    pub(crate) fn followed_by_zero(self) -> Self {
        Self { is_followed_by_zero: true, ..self }
    }

    /// The bytes of its longest form.
    pub fn bytes(&self) -> &[Term] {
        &self.bytes
    }

    /// Its length, in 64 bits.
    pub fn length(&self) -> &Term {
        &self.length
    }

    /// No input makes it shorter.
    pub fn least(&self) -> usize {
        (self.length.range().0 as usize).min(self.most())
    }

    /// No input makes it longer.
    pub fn most(&self) -> usize {
        self.bytes.len()
    }

    /// The condition that it has a byte at `index`.
    pub fn has(&self, index: usize) -> Term {
        match self.present.get(index) {
            _ if index >= self.most() => Term::boolean(false),
            _ if index < self.least() => Term::boolean(true),
            Some(present) => present.clone(),
            None => self.length.ugt(index as u64),
        }
    }

    /// The byte at `index`, or `filler` past the end.
    pub fn byte_or(&self, index: usize, filler: u8) -> Term {
        self.bytes.get(index).map_or_else(|| byte(filler), |it| Term::ite(&self.has(index), it, &byte(filler)))
    }

    /// With a zero byte at its end.
    pub fn terminated(&self) -> Self {
        let kept = |index: usize| self.bytes.get(index).filter(|_| self.is_followed_by_zero).cloned();
        let bytes = (0..=self.most()).map(|index| kept(index).unwrap_or_else(|| self.byte_or(index, 0))).collect();
        let present = [Term::boolean(true)].into_iter().chain((0..self.most()).map(|index| self.has(index)));
        Self { present: present.collect(), ..Self::new(bytes, &(&self.length + 1)) }
    }

    /// Its first `limit` bytes, or all if it has no more.
    pub fn truncated(&self, limit: &Term) -> Self {
        let most = self.most().min(limit.range().1.try_into().unwrap_or(usize::MAX));
        let length = Term::ite(&self.length.ule(limit), &self.length, limit);
        let present = (0..most).map(|index| self.has(index) & limit.ugt(index as u64)).collect();
        Self { present, ..Self::new(self.bytes[..most].to_vec(), &length) }
    }

    /// Without its first `count` bytes, which it must have on this path.
    pub fn skip(&self, count: &Term) -> Self {
        Self::new(shift_left(&self.bytes, count, self.most()), &(&self.length - count))
    }

    /// This and then `other`. The terms that it builds grow as `n log n` with the length of `other`.
    pub fn followed_by(&self, other: &Self) -> Self {
        let (least, most) = (self.least(), self.most());
        if other.most() == 0 {
            return self.clone();
        } else if most == 0 {
            return other.clone();
        }
        // What lands outside the text does not matter, so a rotation does for a shift and is far smaller.
        let size = other.most().next_power_of_two();
        let mut ring: Vec<Option<Term>> = (0..size).map(|index| other.bytes.get(index).cloned()).collect();
        let distance = &self.length - least as u64;
        for bit in (0..size.ilog2()).take_while(|bit| 1 << bit <= most - least) {
            let moves = distance.extract(bit, 1);
            ring = (0..size).map(|at| either(&moves, &ring[(at + size - (1 << bit)) % size], &ring[at])).collect();
        }
        let joined = (least..most + other.most()).map(|index| {
            either(&self.has(index), &self.bytes.get(index).cloned(), &ring[(index - least) % size]).unwrap_or(byte(0))
        });
        Self::new(self.bytes[..least].iter().cloned().chain(joined).collect(), &(&self.length + &other.length))
    }

    pub(crate) fn to_chunk(&self) -> Chunk {
        Chunk { bytes: self.bytes.iter().cloned().collect(), length: Some(self.length.clone()) }
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self::whole(bytes.iter().copied().map(byte).collect())
    }
}

/// A choice in which a missing side is one that cannot matter.
fn either(condition: &Term, then: &Option<Term>, otherwise: &Option<Term>) -> Option<Term> {
    match (then, otherwise) {
        (Some(then), Some(otherwise)) => Some(Term::ite(condition, then, otherwise)),
        _ => then.as_ref().or(otherwise.as_ref()).cloned(),
    }
}

/// Up to `wanted` of `bytes` from index `count` on. Those past the end of `bytes` have any value.
pub(crate) fn shift_left(bytes: &[Term], count: &Term, wanted: usize) -> Vec<Term> {
    let [least, most] = <[u64; 2]>::from(count.range()).map(|bound| bound.min(bytes.len() as u64));
    let (mut bytes, distance) = (bytes[least as usize..].to_vec(), count - least);
    for bit in (0..bits_for(most - least)).rev().filter(|_| most > least) {
        let (moves, step) = (distance.extract(bit, 1), 1 << bit);
        let shifted =
            |at: usize| bytes.get(at + step).map_or(bytes[at].clone(), |it| Term::ite(&moves, it, &bytes[at]));
        bytes = (0..bytes.len().min(wanted + step - 1)).map(shifted).collect();
    }
    bytes.truncate(wanted);
    bytes
}

pub(crate) fn terms(bytes: &Bytes) -> Vec<Term> {
    bytes.iter().map(|byte| byte.to_term(8)).collect()
}
