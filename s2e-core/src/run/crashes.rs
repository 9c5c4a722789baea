//! Sorts crashing paths into distinct crashes.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::ending::{Outcome, Signal};
use crate::{FinishedPath, Place};

/// How many frames, counted from the top, tell two crashes apart.
const TELLING_FRAMES: usize = 3;
/// An abort has up to seven frames of libc above those that matter.
const TELLING_FRAMES_OF_AN_ABORT: usize = 10;

/// A crash, and how many paths end in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    /// The first test that has it.
    pub test: u64,
    /// The name of the signal, or `bug` for what a checker found.
    pub signal: String,
    /// Whether the input can send a jump almost anywhere.
    pub controls_pc: bool,
    /// How many paths end in it.
    pub count: u64,
    /// The call stack of the first test, innermost frame first.
    pub backtrace: Vec<Place>,
}

type Frames = SmallVec<[u64; TELLING_FRAMES_OF_AN_ABORT]>;

#[derive(Default)]
pub(super) struct Crashes {
    pub distinct: Vec<Crash>,
    /// Keyed by bare addresses, so that only the first of a kind is looked up in symbols and line tables.
    known: FxHashMap<(Outcome, bool, Frames), usize>,
}

impl Crashes {
    /// Counts the crash of the test `id`.
    pub(super) fn add(&mut self, id: u64, path: &FinishedPath) -> &Crash {
        let (outcome, controls_pc) = (path.outcome(), path.controls_pc());
        let telling = match outcome {
            // The stack is the input's own work here, so only the jump counts.
            _ if controls_pc => 1,
            Outcome::Signal(Signal::ABRT) => TELLING_FRAMES_OF_AN_ABORT,
            _ => TELLING_FRAMES,
        };
        let frames = path.call_stack().into_iter().take(telling).collect();
        let index = *self.known.entry((outcome, controls_pc, frames)).or_insert_with(|| {
            let backtrace = path.backtrace();
            let signal = if let Outcome::Signal(signal) = outcome { signal.to_string() } else { "bug".into() };
            self.distinct.push(Crash { test: id, signal, controls_pc, count: 0, backtrace });
            self.distinct.len() - 1
        });
        self.distinct[index].count += 1;
        &self.distinct[index]
    }
}
