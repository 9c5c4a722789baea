//! Sorts crashing paths into distinct crashes.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Inert, Test};
use crate::ending::{Outcome, Signal, StopReason};
use crate::linux::Machine;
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
    /// Whether it is the crash of a process other than the first. The path then goes on.
    #[serde(default)]
    pub in_child: bool,
    /// How many paths have it.
    pub count: u64,
    /// The call stack of the first test, innermost frame first.
    pub backtrace: Vec<Place>,
}

impl Crash {
    /// What happens, in one line. `test` is one that has this crash.
    pub fn headline(&self, test: &Test) -> String {
        match &test.child_crash {
            Some(description) if self.in_child => format!("child {}", Inert(description)),
            _ => test.outcome.to_string(),
        }
    }
}

/// What tells one crash from another. It has bare addresses, so that only the first of a kind is looked up in symbols
/// and line tables.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Signature {
    outcome: Outcome,
    controls_pc: bool,
    in_child: bool,
    frames: Vec<u64>,
}

/// How `path` has crashed, and the machine at that moment. The first process counts before its children.
#[inline]
fn scene_of(path: &FinishedPath) -> Option<(Outcome, &Machine)> {
    let machine = path.state().machine();
    match path.outcome() {
        outcome @ (Outcome::Signal(_) | Outcome::Stopped(StopReason::Bug)) => Some((outcome, machine)),
        _ => machine.child_crash().map(|crash| (Outcome::Signal(crash.signal), &crash.machine)),
    }
}

pub(super) fn backtrace_of(path: &FinishedPath) -> Vec<Place> {
    scene_of(path).map(|(_, machine)| machine.backtrace(path.state().model())).unwrap_or_default()
}

impl Signature {
    /// A path that has not crashed has none.
    #[inline]
    pub fn of(path: &FinishedPath) -> Option<Self> {
        let ((outcome, machine), controls_pc) = (scene_of(path)?, path.controls_pc());
        let telling = match outcome {
            // The stack is the input's own work here, so only the jump counts.
            Outcome::Signal(_) if controls_pc => 1,
            Outcome::Signal(Signal::ABRT) => TELLING_FRAMES_OF_AN_ABORT,
            _ => TELLING_FRAMES,
        };
        let frames = machine.call_stack(path.state().model()).into_iter().take(telling).collect();
        Some(Self { outcome, controls_pc, in_child: outcome != path.outcome(), frames })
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
        let Signature { outcome, controls_pc, in_child, .. } = signature;
        let index = *self.known.entry(signature).or_insert_with(|| {
            let signal = if let Outcome::Signal(signal) = outcome { signal.to_string() } else { "bug".into() };
            self.distinct.push(Crash { test: id, signal, controls_pc, in_child, count: 0, backtrace: backtrace() });
            self.distinct.len() - 1
        });
        self.distinct[index].count += 1;
        &self.distinct[index]
    }
}
