//! Finished paths on their way from a worker to the recorder, as lines of `tests.jsonl` that only lack their ids.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::crashes::{Signature, backtrace_of};
use super::test::Pieces;
use super::{Test, TestOutcome};
use crate::ending::Outcome;
use crate::{FinishedPath, Place};

/// A loop that prints until a limit stops it must not break that limit as its test is written.
const MOST_OUTPUT_OF_A_STOPPED_PATH: usize = 1 << 20;

/// What makes a test more than a line.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Traits {
    pub crash: Option<Signature>,
    pub reached_new_code: bool,
    pub is_found: bool,
}

impl Traits {
    #[inline]
    pub fn of(path: &FinishedPath) -> Self {
        Self { crash: Signature::of(path), reached_new_code: path.reached_new_code(), is_found: path.is_found() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub outcome: Outcome,
    /// The id of its state.
    pub state: u64,
    /// That of its line.
    pub length: usize,
    /// Most tests have none.
    pub traits: Option<Box<Traits>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Findings {
    /// One for each entry, with the id 0.
    #[serde(with = "serde_bytes")]
    pub lines: Vec<u8>,
    pub entries: Vec<Entry>,
    backtraces: FxHashMap<Signature, Vec<Place>>,
}

impl Findings {
    /// None, with room for as many as these, up to `most_bytes`. Growing a buffer costs more than filling it.
    pub fn room_for_as_many(&self, most_bytes: usize) -> Self {
        Self { lines: Vec::with_capacity((self.lines.len() * 9 / 8).min(most_bytes)), ..Self::default() }
    }

    pub fn push(&mut self, path: &FinishedPath) {
        let start = self.lines.len();
        write_line(&test_of(path), outputs_of(path), &mut self.lines);
        let traits = Traits::of(path);
        if let Some(signature) = traits.crash.as_ref().filter(|it| !self.backtraces.contains_key(it)) {
            self.backtraces.insert(signature.clone(), backtrace_of(path));
        }
        let is_notable = traits.crash.is_some() || traits.reached_new_code || traits.is_found;
        let length = self.lines.len() - start;
        let (outcome, state) = (path.outcome(), path.state().id());
        self.entries.push(Entry { outcome, state, length, traits: is_notable.then(|| Box::new(traits)) });
    }

    pub fn backtrace(&self, traits: &Traits) -> Vec<Place> {
        traits.crash.as_ref().and_then(|signature| self.backtraces.get(signature)).cloned().unwrap_or_default()
    }
}

/// The test of `path`, without its outputs, and with 0 for its own id and for that of its crash.
#[inline]
pub(super) fn test_of(path: &FinishedPath) -> Test {
    let (address, detail) = (path.address(), path.detail().map(str::to_owned));
    let outcome = match path.outcome() {
        Outcome::Exit(code) => TestOutcome::Exit { code },
        Outcome::Returned => TestOutcome::Returned,
        Outcome::Killed(status) => TestOutcome::Killed { status, message: detail },
        Outcome::Stopped(reason) => TestOutcome::Stopped { reason, address, detail },
        Outcome::Signal(signal) => {
            let (signal, controls_pc) = (signal.to_string(), path.controls_pc());
            TestOutcome::Signal { signal, address, controls_pc, crash: 0, detail }
        }
    };
    Test::new(0, outcome, path.state().test_case_without_output())
}

#[inline]
pub(super) fn outputs_of(path: &FinishedPath) -> [impl Pieces; 2] {
    let most = if matches!(path.outcome(), Outcome::Stopped(_)) { MOST_OUTPUT_OF_A_STOPPED_PATH } else { usize::MAX };
    let (machine, model) = (&path.state().machine, path.state().model());
    [machine.stdout(), machine.stderr()].map(|output| cut(output.pieces(model), most))
}

/// The first `room` bytes of `pieces`.
fn cut<'a>(mut pieces: impl Iterator<Item = Cow<'a, [u8]>>, mut room: usize) -> impl Pieces {
    std::iter::from_fn(move || {
        let mut piece = (room > 0).then(|| pieces.next())??;
        if piece.len() > room {
            piece = piece[..room].to_vec().into();
        }
        room -= piece.len();
        Some(piece)
    })
}

pub(super) fn line_of(test: &Test) -> Vec<u8> {
    let mut line = Vec::new();
    write_line(test, [[&test.stdout.0], [&test.stderr.0]], &mut line);
    line
}

fn write_line(test: &Test, outputs: [impl Pieces; 2], buffer: &mut Vec<u8>) {
    test.write_line(outputs, buffer).expect("memory takes any write");
}
