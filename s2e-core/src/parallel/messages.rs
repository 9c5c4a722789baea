//! What a worker is told and what it tells, besides work units.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::wire;
use crate::account::{Shortfall, Statistics};
use crate::history::Chapter;
use crate::linux::reads::Sight;
use crate::plugin::Json;

/// The ids that one worker gives to new states: `first`, and from there in steps of `stride`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Ids {
    pub first: u64,
    pub stride: u64,
}

/// What a worker has done since it last gave an account.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Account {
    #[serde(with = "wire::json")]
    pub statistics: Statistics,
    #[serde(with = "wire::json")]
    pub shortfalls: Vec<Shortfall>,
    /// Above the id of every state that it has made.
    pub next_id: u64,
    pub chapter: Chapter,
}

/// What a worker has learnt that matters to other workers, since it last told.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Discoveries {
    /// Instructions, each with whether it was the first new one of its block.
    pub covered: Vec<(u64, bool)>,
    pub files: Sights,
}

/// What was seen of a machine's files, by their paths.
pub(crate) type Sights = BTreeMap<Vec<u8>, Sight>;

/// What the plugins of one worker have to say of all that it has done.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sections {
    /// Tells this worker from all others.
    pub author: u64,
    #[serde(with = "wire::json")]
    pub by_plugin: BTreeMap<String, Json>,
}
