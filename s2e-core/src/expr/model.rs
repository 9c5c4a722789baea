//! Values for variables, and what terms come to under them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::flat::Flat;
use super::node::{ByteId, Kind, look_up};
use super::sparse::SparseArray;
use super::{Term, mask, signed};

/// A value for every variable: zero, unless it was set. Clones share their storage.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Assignments", into = "Assignments")]
pub struct Model {
    bytes: SparseArray<u8, 64>,
}

/// The bytes that are not zero.
type Assignments = Vec<(ByteId, u8)>;

impl Model {
    /// The value of a variable, up to its low 64 bits.
    pub fn get(&self, id: u32) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|position| self.byte(ByteId::new(id, position as u32))))
    }

    /// Sets the low 64 bits of a variable.
    pub fn set(&mut self, id: u32, value: u64) {
        for (position, byte) in (0..).zip(value.to_le_bytes()) {
            self.set_byte(ByteId::new(id, position), byte);
        }
    }

    #[inline]
    pub(crate) fn byte(&self, byte: ByteId) -> u8 {
        self.bytes.get(byte.0).copied().unwrap_or(0)
    }

    #[inline]
    pub(crate) fn set_byte(&mut self, byte: ByteId, value: u8) {
        if self.byte(byte) != value {
            *self.bytes.get_mut(byte.0) = value;
        }
    }

    /// The value of a term, up to its low 64 bits.
    pub fn eval(&self, term: &Term) -> u64 {
        self.eval_small(term).unwrap_or_else(|| self.eval_flat(&Flat::new(std::slice::from_ref(term)))[0])
    }

    /// The value of each term. What they share is evaluated once.
    pub fn eval_all(&self, terms: &[Term]) -> Vec<u64> {
        let small: Option<Vec<u64>> = terms.iter().map(|term| self.eval_small(term)).collect();
        small.unwrap_or_else(|| self.eval_flat(&Flat::new(terms)))
    }

    #[inline]
    fn eval_small(&self, term: &Term) -> Option<u64> {
        term.is_small().then(|| term.eval_tree(&|byte| Some(self.byte(byte)), &|_| None))?
    }

    pub(crate) fn eval_flat(&self, flat: &Flat) -> Vec<u64> {
        let bytes: Vec<u8> = flat.bytes.iter().map(|&byte| self.byte(byte)).collect();
        flat.evaluate_roots(&bytes, &|| false).unwrap_or_default()
    }
}

impl Term {
    /// Evaluates a small term by recursion. Gives nothing if a part is wide, or if `byte` gives nothing for any byte of it.
    /// `truth` may know a condition whose bytes are not known.
    pub(crate) fn eval_tree(
        &self,
        byte: &impl Fn(ByteId) -> Option<u8>,
        truth: &impl Fn(&Self) -> Option<bool>,
    ) -> Option<u64> {
        let width = self.width();
        if width > 64 {
            return None;
        } else if width == 1
            && let Some(holds) = truth(self)
        {
            return Some(holds.into());
        }
        Some(match self.kind() {
            Kind::Constant(value) => *value,
            Kind::Variable(id) => {
                let part = |position| Some(u64::from(byte(ByteId::new(*id, position))?) << (8 * position));
                (0..width.div_ceil(8)).map(part).sum::<Option<u64>>()? & mask(width)
            }
            Kind::Unary(op, a) => op.apply(width, a.eval_tree(byte, truth)?),
            Kind::Binary(op, a, b) => op.apply(a.width(), a.eval_tree(byte, truth)?, b.eval_tree(byte, truth)?),
            Kind::Ite(operands) => operands[2 - operands[0].eval_tree(byte, truth)? as usize].eval_tree(byte, truth)?,
            Kind::Extract(low, a) => a.eval_tree(byte, truth)? >> low & mask(width),
            Kind::Concat(high, low) => high.eval_tree(byte, truth)? << low.width() | low.eval_tree(byte, truth)?,
            Kind::ZeroExtend(a) => a.eval_tree(byte, truth)?,
            Kind::SignExtend(a) => signed(a.eval_tree(byte, truth)?, a.width()) as u64 & mask(width),
            Kind::Lookup(table, index) => look_up(&table.values, index.eval_tree(byte, truth)?),
        })
    }
}

impl From<Assignments> for Model {
    fn from(assignments: Assignments) -> Self {
        let mut model = Self::default();
        assignments.into_iter().for_each(|(byte, value)| model.set_byte(byte, value));
        model
    }
}

impl Model {
    /// What [`Self::changed`] needs to make this model of `base`.
    pub(crate) fn changes(&self, base: &Self) -> Vec<(u64, u8)> {
        let mut changes = Vec::new();
        self.bytes.changes(&base.bytes, &mut |byte, value| changes.push((byte, value)));
        changes
    }

    pub(crate) fn changed(&self, changes: &[(u64, u8)]) -> Self {
        let mut model = self.clone();
        changes.iter().for_each(|&(byte, value)| model.set_byte(ByteId(byte), value));
        model
    }

    fn assignments(&self) -> Assignments {
        let items = self.bytes.items().into_iter();
        items.filter(|&(_, &value)| value != 0).map(|(byte, &value)| (ByteId(byte), value)).collect()
    }
}

impl From<Model> for Assignments {
    fn from(model: Model) -> Self {
        model.assignments()
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        self.assignments() == other.assignments()
    }
}

impl Eq for Model {}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_map().entries(self.assignments().into_iter().map(|(byte, value)| (byte.term(), value))).finish()
    }
}
