//! Turns finished paths into tests, crashes and a summary.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::crashes::Crashes;
use super::test::Pieces;
use super::writer::Writer;
use super::{FORMAT, RunError, Summary, Test, TestOutcome};
use crate::ending::{Outcome, StopReason};
use crate::{Engine, FinishedPath, Statistics};

/// A loop that prints until a limit stops it must not break that limit as its test is written.
const MOST_OUTPUT_OF_A_STOPPED_PATH: usize = 1 << 20;

/// The output folder of a run, to be filled by whoever explores.
pub struct Recorder {
    writer: Writer,
    started: Instant,
    paths: u64,
    outcomes: FxHashMap<Outcome, u64>,
    crashes: Crashes,
    found: Option<u64>,
    highlights: BTreeMap<u64, Test>,
}

impl Recorder {
    pub(super) fn new(writer: Writer, started: Instant) -> Self {
        let (outcomes, crashes, highlights) = Default::default();
        Self { writer, started, paths: 0, outcomes, crashes, found: None, highlights }
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.writer.folder()
    }

    /// A test that the summary names, which is the one that was found or the first of a crash. It lacks its outputs.
    pub fn highlight(&self, id: u64) -> Option<&Test> {
        self.highlights.get(&id)
    }

    /// The number of distinct crashes so far.
    pub fn crashes(&self) -> usize {
        self.crashes.distinct.len()
    }

    /// Writes the remaining tests, and `summary` as `summary.json`.
    pub fn finish(&mut self, summary: &impl Serialize) -> Result<(), RunError> {
        self.writer.finish(summary)
    }

    /// Ends a run that has failed: keeps its tests, or takes the folder back if there are none.
    pub fn abandon(&self) {
        self.writer.abandon(self.paths > 0);
    }

    /// Writes the test of `path`.
    pub fn record(&mut self, path: &FinishedPath) -> Result<(), RunError> {
        let id = self.paths;
        self.paths += 1;
        *self.outcomes.entry(path.outcome()).or_default() += 1;

        let mut new_crash = None;
        let (address, detail) = (path.address(), path.detail().map(str::to_owned));
        let outcome = match path.outcome() {
            Outcome::Exit(code) => TestOutcome::Exit { code },
            Outcome::Returned => TestOutcome::Returned,
            Outcome::Killed(status) => TestOutcome::Killed { status, message: detail },
            Outcome::Stopped(reason) => {
                let crash = (reason == StopReason::Bug).then(|| self.crashes.add(id, path));
                new_crash = crash.filter(|crash| crash.test == id);
                TestOutcome::Stopped { reason, address, detail }
            }
            Outcome::Signal(_) => {
                let crash = self.crashes.add(id, path);
                new_crash = Some(crash).filter(|crash| crash.test == id);
                let (signal, controls_pc) = (crash.signal.clone(), crash.controls_pc);
                TestOutcome::Signal { signal, address, controls_pc, crash: crash.test, detail }
            }
        };
        let is_stopped = matches!(outcome, TestOutcome::Stopped { .. });
        let most_output = if is_stopped { MOST_OUTPUT_OF_A_STOPPED_PATH } else { usize::MAX };
        let test = Test::new(id, outcome, path.state().test_case_without_output());
        let (machine, model) = (&path.state().machine, path.state().model());
        let outputs = [machine.stdout(), machine.stderr()].map(|output| cut(output.pieces(model), most_output));

        self.writer.add_test(&test, outputs)?;
        if let Some(crash) = new_crash {
            self.writer.add_crash(&test, crash)?;
        }
        if path.reached_new_code() {
            self.writer.add_to_corpus(&test)?;
        }
        if path.is_found() {
            self.found.get_or_insert(id);
        }
        if new_crash.is_some() || path.is_found() {
            self.highlights.insert(id, test);
        }
        Ok(())
    }

    /// What came of a run whose `engine` is finished, and whose explorer has `waiting` states left.
    pub fn summary(&self, engine: &Engine, waiting: usize) -> Summary {
        let shortfalls = engine.incomplete(waiting);
        let mut incomplete = BTreeMap::new();
        for shortfall in &shortfalls {
            *incomplete.entry(shortfall.reason).or_default() += shortfall.count;
        }
        Summary {
            paths: self.paths,
            complete: shortfalls.is_empty(),
            incomplete,
            seconds: self.started.elapsed().as_secs_f64(),
            peak_memory_kib: peak_memory_kib(),
            format: FORMAT,
            outcomes: self.outcomes.iter().map(|(outcome, &count)| (outcome.to_string(), count)).collect(),
            found: self.found,
            crashes: self.crashes.distinct.clone(),
            shortfalls,
            statistics: Statistics { waiting: waiting as u64, ..engine.statistics() },
            plugins: engine.plugin_summaries(),
        }
    }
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

fn peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
