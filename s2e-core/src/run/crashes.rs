//! Sorts crashing paths into distinct crashes.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::ending::{Outcome, Signal, StopReason};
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

/// What tells one crash from another. It has bare addresses, so that only the first of a kind is looked up in symbols
/// and line tables.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Signature {
    outcome: Outcome,
    controls_pc: bool,
    frames: Vec<u64>,
}

impl Signature {
    /// A path that has not crashed has none.
    #[inline]
    pub fn of(path: &FinishedPath) -> Option<Self> {
        let (outcome, controls_pc) = (path.outcome(), path.controls_pc());
        let telling = match outcome {
            // The stack is the input's own work here, so only the jump counts.
            Outcome::Signal(_) if controls_pc => 1,
            Outcome::Signal(Signal::ABRT) => TELLING_FRAMES_OF_AN_ABORT,
            Outcome::Signal(_) | Outcome::Stopped(StopReason::Bug) => TELLING_FRAMES,
            _ => return None,
        };
        Some(Self { outcome, controls_pc, frames: path.call_stack().into_iter().take(telling).collect() })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Crashes {
    #[serde(with = "crate::parallel::wire::json")]
    pub distinct: Vec<Crash>,
    known: FxHashMap<Signature, usize>,
}

impl Crashes {
    /// Counts the crash of the test `id`.
    pub(super) fn add(&mut self, id: u64, signature: Signature, backtrace: impl FnOnce() -> Vec<Place>) -> &Crash {
        let Signature { outcome, controls_pc, .. } = signature;
        let index = *self.known.entry(signature).or_insert_with(|| {
            let signal = if let Outcome::Signal(signal) = outcome { signal.to_string() } else { "bug".into() };
            self.distinct.push(Crash { test: id, signal, controls_pc, count: 0, backtrace: backtrace() });
            self.distinct.len() - 1
        });
        self.distinct[index].count += 1;
        &self.distinct[index]
    }
}
