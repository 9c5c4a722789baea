//! Waiting states as plain data, and many of them as bytes.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};

use super::wire;
use crate::expr::Model;
use crate::path::{Decisions, Label, Route, Sequel};

/// Units with more decisions or changes than this are written as they differ from each other. The states along one deep
/// path would otherwise take the square of its depth.
const MOST_PLAIN_DECISIONS: usize = 512;
const MOST_PLAIN_CHANGES: usize = 64;

#[derive(Serialize, Deserialize)]
struct Unit {
    /// Whether it is written as it differs from the unit before it, and not from its first state.
    follows: bool,
    /// Which of the run's first states it descends from.
    origin: u32,
    decisions: Sequel,
    id: u64,
    reached_new_code: bool,
    is_seeded: bool,
    /// Where its model differs, which is in few places even if the input is large.
    changes: Vec<(u64, u8)>,
}

/// Work units of one run, none of which descends from another. Batches are joined without decoding them, and so are most
/// dealt out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Batch {
    lengths: Vec<u32>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Whether any unit follows another.
    is_chained: bool,
}

/// Writes a batch.
pub(super) struct Packer<F> {
    /// Gives the model of a first state.
    first_model: F,
    batch: Batch,
    /// These wait to be sorted, which brings alike ones together.
    large: Vec<(u32, Route)>,
}

impl<'a, F: Fn(u32) -> &'a Model> Packer<F> {
    pub fn new(first_model: F) -> Self {
        Self { first_model, batch: Batch::default(), large: Vec::new() }
    }

    pub fn push(&mut self, origin: u32, route: Route) {
        let is_shallow = route.decisions.len() <= MOST_PLAIN_DECISIONS;
        match is_shallow.then(|| self.unit(origin, &route, None)).filter(|it| it.changes.len() <= MOST_PLAIN_CHANGES) {
            Some(unit) => self.batch.push(&unit),
            None => self.large.push((origin, route)),
        }
    }

    fn unit(&self, origin: u32, route: &Route, previous: Option<&Route>) -> Unit {
        let Label { id, reached_new_code, is_seeded } = route.label.expect("a worker's routes have labels");
        let decisions = route.decisions.after(previous.map(|it| &it.decisions));
        let changes = route.model.changes(previous.map_or((self.first_model)(origin), |it| &it.model));
        Unit { follows: previous.is_some(), origin, decisions, id, reached_new_code, is_seeded, changes }
    }

    pub fn finish(mut self) -> Batch {
        sort(&mut self.large);
        for family in self.large.chunk_by(|a, b| a.0 == b.0) {
            let mut previous = None;
            for (origin, route) in family {
                let unit = self.unit(*origin, route, previous.replace(route));
                self.batch.push(&unit);
            }
        }
        self.batch
    }
}

/// By first state, and then as a depth-first walk meets them.
fn sort(routes: &mut [(u32, Route)]) {
    routes.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| a.1.decisions.tree_order(&b.1.decisions)));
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
        self.is_chained |= other.is_chained;
    }

    /// Deals the units out into `hands` batches, or as many as there are units.
    pub fn deal(self, hands: usize) -> Vec<Self> {
        match hands.min(self.len()) {
            1 => vec![self],
            // The worker that gets a damaged batch will say so.
            hands if self.is_chained => self.cut(hands).unwrap_or_else(|_| vec![self]),
            hands => self.deal_in_turn(hands),
        }
    }

    fn deal_in_turn(&self, hands: usize) -> Vec<Self> {
        let mut dealt = vec![Self::default(); hands];
        for (unit, hand) in self.encoded().zip((0..hands).cycle()) {
            dealt[hand].lengths.push(unit.len() as u32);
            dealt[hand].bytes.extend(unit);
        }
        dealt
    }

    /// Keeps neighbours together, and spells out the first unit of each piece.
    fn cut(&self, pieces: usize) -> io::Result<Vec<Self>> {
        let (mut cut, mut decisions, mut changes) =
            (vec![Self::default(); pieces], Decisions::default(), BTreeMap::new());
        for (position, encoded) in self.encoded().enumerate() {
            let (mut unit, piece) = (wire::decode::<Unit>(encoded)?, &mut cut[position * pieces / self.len()]);
            if !unit.follows {
                changes.clear();
            }
            changes.extend(unit.changes.iter().copied());
            decisions = decisions.followed_by(unit.decisions.clone());
            if piece.is_empty() {
                (unit.follows, unit.decisions) = (false, decisions.after(None));
                unit.changes = changes.clone().into_iter().collect();
            }
            piece.push(&unit);
        }
        Ok(cut)
    }

    fn push(&mut self, unit: &Unit) {
        let start = self.bytes.len();
        wire::encode_into(unit, &mut self.bytes);
        self.lengths.push((self.bytes.len() - start) as u32);
        self.is_chained |= unit.follows;
    }

    /// The route of each unit from its first state, [sorted](sort). `None` if one is damaged, or has no such state.
    pub(super) fn routes<'a>(&self, first_model: impl Fn(u32) -> Option<&'a Model>) -> Option<Vec<(u32, Route)>> {
        let (mut routes, no_decisions) = (Vec::<(u32, Route)>::with_capacity(self.len()), Decisions::default());
        for encoded in self.encoded() {
            let Unit { follows, origin, decisions, id, reached_new_code, is_seeded, changes } =
                wire::decode(encoded).ok()?;
            let first = (&no_decisions, first_model(origin)?);
            let (earlier, model) =
                if follows { routes.last().map(|(_, it)| (&it.decisions, &it.model))? } else { first };
            let label = Some(Label { id, reached_new_code, is_seeded });
            let route =
                Route { decisions: earlier.clone().followed_by(decisions), model: model.changed(&changes), label };
            routes.push((origin, route));
        }
        sort(&mut routes);
        Some(routes)
    }

    fn encoded(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        self.lengths.iter().map(move |&length| rest.split_off(..length as usize).unwrap_or_default())
    }
}
