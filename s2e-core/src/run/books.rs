//! The sums of what all the workers of a run have reported. A checkpoint keeps them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Workforce;
use super::basis::Basis;
use super::findings::Findings;
use crate::parallel::{Batch, wire};
use crate::plugin::Json;
use crate::{Shortfall, Statistics};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Books {
    pub basis: Basis,
    #[serde(with = "wire::json")]
    pub statistics: Statistics,
    #[serde(with = "wire::json")]
    pub shortfalls: Vec<Shortfall>,
    /// What the plugins of each worker had to say last, by the author of those sections.
    #[serde(with = "wire::json")]
    pub plugins: BTreeMap<u64, BTreeMap<String, Json>>,
    pub workforce: Workforce,
    /// The covered instructions, in the order in which they were reported.
    pub covered: Vec<u64>,
    /// Above the id of every state.
    pub next_id: u64,
    /// The number of the next folder for plugins' files.
    pub next_folder: u32,
    /// How much of each unfinished trace is accounted for, by the number of its folder.
    pub traces: BTreeMap<u32, u64>,
    /// Tests that came after the run had enough.
    pub surplus: Vec<Findings>,
    /// Units that kill workers, with how the last one died.
    pub set_aside: Vec<(Batch, String)>,
}

/// Adds `more` to the shortfall with the same reason and place.
pub(super) fn add_shortfall(shortfalls: &mut Vec<Shortfall>, more: Shortfall) {
    match shortfalls.iter_mut().find(|known| (known.reason, &known.place) == (more.reason, &more.place)) {
        Some(known) => known.count += more.count,
        None => shortfalls.push(more),
    }
}
