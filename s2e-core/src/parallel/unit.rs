//! One waiting state as plain data, and many of them as bytes.

use std::io;

use serde::{Deserialize, Serialize};

use super::wire;
use crate::expr::Model;
use crate::path::{Decisions, Label, Route};

#[derive(Serialize, Deserialize)]
pub(super) struct Unit {
    /// Which of the run's first states it descends from.
    pub origin: u32,
    pub decisions: Decisions,
    id: u64,
    reached_new_code: bool,
    is_seeded: bool,
    /// Where its model differs from that first state's, which is in few places even if the input is large.
    changes: Vec<(u64, u8)>,
}

impl Unit {
    pub fn new(origin: u32, first_model: &Model, route: &Route) -> Self {
        let Label { id, reached_new_code, is_seeded } = route.label.expect("a worker's routes have labels");
        let (decisions, changes) = (route.decisions.clone(), route.model.changes(first_model));
        Self { origin, decisions, id, reached_new_code, is_seeded, changes }
    }

    pub fn into_route(self, first_model: &Model) -> Route {
        let label = Some(Label { id: self.id, reached_new_code: self.reached_new_code, is_seeded: self.is_seeded });
        Route { decisions: self.decisions, model: first_model.changed(&self.changes), label }
    }
}

/// Work units of one run, none of which descends from another. Batches are joined and dealt out without decoding them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    lengths: Vec<u32>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

impl Batch {
    pub fn len(&self) -> usize {
        self.lengths.len()
    }

    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    pub fn append(&mut self, other: &Self) {
        self.lengths.extend(&other.lengths);
        self.bytes.extend(&other.bytes);
    }

    /// Deals the units out in turn, into `hands` batches or as many as there are units.
    pub fn deal(self, hands: usize) -> Vec<Self> {
        let hands = hands.min(self.len());
        if hands == 1 {
            return vec![self];
        }
        let mut dealt = vec![Self::default(); hands];
        for (unit, hand) in self.encoded().zip((0..hands).cycle()) {
            dealt[hand].lengths.push(unit.len() as u32);
            dealt[hand].bytes.extend(unit);
        }
        dealt
    }

    pub(super) fn push(&mut self, unit: &Unit) {
        let start = self.bytes.len();
        wire::encode_into(unit, &mut self.bytes);
        self.lengths.push((self.bytes.len() - start) as u32);
    }

    pub(super) fn units(&self) -> io::Result<Vec<Unit>> {
        self.encoded().map(wire::decode).collect()
    }

    fn encoded(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().map(move |&length| rest.split_off(..length as usize).unwrap_or_default())
    }
}
