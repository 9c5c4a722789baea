//! What a coordinator and a worker say to each other.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::ending::StopReason;
use crate::parallel::{Account, Batch, Discoveries, Ids, Sections, wire};
use crate::run::basis::Basis;
use crate::run::findings::Findings;
use crate::run::{RunConfig, Text};

/// Coordinators and workers with another one do not work together.
pub(super) fn version() -> String {
    format!("{} (format {})", env!("CARGO_PKG_VERSION"), wire::FORMAT)
}

/// The run that a worker is part of.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Job {
    pub version: String,
    /// It tells the run from an earlier one in the same place, whose worker a machine may have kept.
    pub started: SystemTime,
    #[serde(with = "wire::json")]
    pub config: RunConfig,
    #[serde(with = "wire::json")]
    pub cwd: Text,
    /// The absolute path of the output folder.
    #[serde(with = "wire::json")]
    pub folder: Text,
    pub basis: Basis,
    /// Whether the worker may be on another machine than the run.
    pub is_remote: bool,
    /// The run's `PATH`, in which the program is looked up.
    pub search_path: Option<std::ffi::OsString>,
    /// The bytes of memory that the worker's process should stay below by spilling states.
    pub memory: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Assignment {
    pub batch: Batch,
    pub ids: Ids,
    /// The numbered folder for the plugins' files. Another one than before calls for a new engine.
    pub folder: Option<u32>,
    /// Whether the engine ends with this assignment, so that its files are complete.
    pub is_last_in_folder: bool,
    /// A worker has died on these units, so report before each step for a while.
    pub is_suspect: bool,
    /// Give everything back after this much processor time. By the clock, a loaded machine would do little but start.
    pub time: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// Always the first.
    Join(Box<Job>),
    /// These instructions are covered.
    Cover(Vec<u64>),
    /// For a worker that has no units.
    Explore(Assignment),
    /// Give up half of your states, as soon as you have two.
    Share,
    /// Send a last report.
    Stop(StopReason),
}

/// What a worker has done since its last report, and all that is open of its assignment. It counts whole or not at all.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub findings: Findings,
    pub cut_short: Findings,
    pub account: Account,
    pub discoveries: Discoveries,
    /// The units that the worker goes on with.
    pub kept: Batch,
    /// More of those, which alone take the next step.
    pub running: Batch,
    /// Units for other workers.
    pub given: Batch,
    /// Units for the disk.
    pub spilled: Batch,
    /// The time of the assignment was too short for some state.
    pub needs_patience: bool,
    pub trace_length: u64,
    pub sections: Sections,
    /// Whether the engine has ended, so that the plugins' files are complete.
    pub has_finished: bool,
    /// Why the worker ends with this report, if it does.
    pub stop: Option<StopReason>,
    pub failure: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Report(Box<Report>),
    /// The worker cannot take part in the run, and says why.
    Refusal(String),
    /// The worker leaves without blame, and has done nothing. Another needs copies of the files at these paths.
    Postponed(Vec<Vec<u8>>),
    /// The worker is no more. Its link says this, and nothing after it.
    Gone(String),
}
