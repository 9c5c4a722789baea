//! What a run notes for its report: the code that it reaches, its forks, and where the solver's time goes.
//!
//! Each worker's [`Scribe`] fills one [`Chapter`] after another. A chapter stands alone, so the run only appends it to a
//! file, and all sums are left to whoever reads that.

mod scribe;

use std::ops::Range;
use std::time::Duration;

pub(crate) use scribe::Scribe;
use serde::{Deserialize, Serialize};

use crate::solver::Timed;

/// What one worker did in a fraction of a second.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Chapter {
    pub modules: Vec<ModuleFile>,
    pub sites: Vec<(Site, Timed)>,
    pub reached: Vec<Reach>,
    /// [`Event`]s, which are so many that they are encoded as they happen.
    pub events: Events,
}

/// A program or library, wherever it was loaded.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct ModuleFile {
    /// As the guest has it.
    pub path: Vec<u8>,
    pub stamp: Stamp,
}

/// Tells one build of a file from another without reading all of it: its length, and a hash of its first page, which has
/// the headers and the build id.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Stamp(u64, u64);

impl Stamp {
    pub const HASHED: usize = 4096;

    pub fn new(length: u64, start: &[u8]) -> Self {
        Self(length, xxhash_rust::xxh3::xxh3_64(&start[..start.len().min(Self::HASHED)]))
    }
}

/// An instruction at which paths forked, or the solver was asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The position of its module in the list of modules, if it is in one.
    pub module: Option<usize>,
    /// Its address as that file has it, or else at run time.
    pub address: u64,
}

/// Instructions that a path has run, perhaps not as the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reach {
    /// The position of their module in the list of modules.
    pub module: usize,
    /// Their addresses as that file has them.
    pub code: Range<u64>,
    /// When that was, from the start of the run.
    pub time: Duration,
}

/// Something that shaped the tree of paths. States go by their [ids](crate::State::id).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The state `parent` split off the new state `child`.
    Fork {
        /// The state that keeps its id.
        parent: u64,
        /// The new state.
        child: u64,
        /// The position of the instruction in the list of sites.
        site: usize,
    },
    /// No real input takes this state's path, so it has no test.
    Impossible(u64),
    /// This state reached what was to be avoided, so it has no test.
    Avoided(u64),
}

/// Events as triples of small numbers: a kind or a site, and ids as differences.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Events {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    #[serde(skip)]
    last_id: u64,
}

const IMPOSSIBLE: usize = 0;
const AVOIDED: usize = 1;
const FIRST_SITE: usize = 2;

impl Events {
    #[inline]
    fn push(&mut self, event: Event) {
        let (kind, id, parent) = match event {
            Event::Fork { parent, child, site } => (FIRST_SITE + site, child, parent),
            Event::Impossible(id) => (IMPOSSIBLE, id, id),
            Event::Avoided(id) => (AVOIDED, id, id),
        };
        let step = id.wrapping_sub(std::mem::replace(&mut self.last_id, id)) as i64;
        let triple = (kind, step, id.wrapping_sub(parent));
        _ = bincode::encode_into_std_write(triple, &mut self.bytes, bincode::config::standard());
    }

    /// They end early if the bytes are damaged.
    pub fn iter(&self) -> impl Iterator<Item = Event> {
        let (mut rest, mut id) = (&self.bytes[..], 0u64);
        std::iter::from_fn(move || {
            let (kind, step, back): (usize, i64, u64) =
                bincode::decode_from_std_read(&mut rest, bincode::config::standard()).ok()?;
            id = id.wrapping_add_signed(step);
            Some(match kind {
                IMPOSSIBLE => Event::Impossible(id),
                AVOIDED => Event::Avoided(id),
                _ => Event::Fork { parent: id.wrapping_sub(back), child: id, site: kind - FIRST_SITE },
            })
        })
    }
}
