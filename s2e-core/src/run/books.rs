//! The sums of what all the workers of a run have reported. A checkpoint keeps them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::{RunError, Workforce, folder};
use crate::parallel::{Batch, wire};
use crate::plugin::Json;
use crate::{Shortfall, Statistics};

/// What the work units of a run depend on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Basis {
    /// The hash of the first states' input, once it is needed.
    pub fingerprint: Option<u128>,
    /// The hash of each file that a path has read, which includes the program and its libraries.
    files: BTreeMap<Vec<u8>, u128>,
}

impl Basis {
    pub fn add_file(&mut self, path: &[u8], hash: u128) -> Result<(), RunError> {
        if *self.files.entry(path.to_vec()).or_insert(hash) == hash { Ok(()) } else { Err(changed(path)) }
    }

    /// Checks that this machine has the same files, and that first states with this `fingerprint` are the same.
    pub fn verify(&self, fingerprint: u128) -> Result<(), RunError> {
        for (path, hash) in &self.files {
            if folder::hash(Path::new(OsStr::from_bytes(path)))? != *hash {
                return Err(changed(path));
            }
        }
        if self.fingerprint == Some(fingerprint) { Ok(()) } else { Err(RunError::Changed("the input".into())) }
    }
}

fn changed(path: &[u8]) -> RunError {
    RunError::Changed(String::from_utf8_lossy(path).into_owned())
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Books {
    pub basis: Basis,
    #[serde(with = "wire::json")]
    pub statistics: Statistics,
    #[serde(with = "wire::json")]
    pub shortfalls: Vec<Shortfall>,
    /// What the plugins of each finished engine had to say.
    #[serde(with = "wire::json")]
    pub plugins: BTreeMap<String, Vec<Json>>,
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
