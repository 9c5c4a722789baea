//! Turns finished paths into tests, crashes and a summary.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::crashes::{Crashes, backtrace_of};
use super::findings::{Entry, Findings, Traits, line_of, outputs_of, test_of};
use super::history::Chronicler;
use super::test::Pieces;
use super::writer::Writer;
use super::{FORMAT, RunError, Summary, Test, TestOutcome, Workforce};
use crate::ending::Outcome;
use crate::history::Chapter;
use crate::plugin::Json;
use crate::{Engine, FinishedPath, Place, Shortfall, Statistics};

/// The output folder of a run, to be filled by whoever explores.
pub struct Recorder {
    writer: Writer,
    started: Instant,
    /// The time that the run took before it was resumed.
    earlier_time: Duration,
    tally: Tally,
    highlights: BTreeMap<u64, Test>,
    /// Only the workers of a run take notes for it.
    history: Option<Chronicler>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Tally {
    paths: u64,
    outcomes: FxHashMap<Outcome, u64>,
    crashes: Crashes,
    found: Option<u64>,
}

/// How far a recorder had come at a checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    tally: Tally,
    /// The size of `tests.jsonl`.
    pub length: u64,
    history_length: u64,
    highlights: Vec<Vec<u8>>,
    time: Duration,
}

impl Recorder {
    pub(super) fn new(writer: Writer, started: Instant) -> Self {
        let (earlier_time, tally, highlights) = Default::default();
        Self { writer, started, earlier_time, tally, highlights, history: Some(Chronicler::default()) }
    }

    pub(super) fn without_history(self) -> Self {
        Self { history: None, ..self }
    }

    /// Comes after the tests that ended in `chapter`.
    pub(super) fn add_chapter(&mut self, chapter: Chapter) {
        let time = self.time();
        if let Some(history) = &mut self.history {
            history.write(self.writer.folder(), time, self.tally.paths, chapter);
        }
    }

    /// Returns the size of the history.
    fn flush_history(&mut self) -> u64 {
        if self.history.as_ref().is_some_and(Chronicler::has_unwritten_tests) {
            self.add_chapter(Chapter::default());
        }
        self.history.as_ref().map_or(0, |history| history.length)
    }

    /// The output folder.
    pub fn folder(&self) -> &Path {
        self.writer.folder()
    }

    /// A test that the summary names, which is the one that was found or the first of a crash. It lacks its outputs.
    pub(crate) fn highlight(&self, id: u64) -> Option<&Test> {
        self.highlights.get(&id)
    }

    /// The number of distinct crashes so far.
    pub fn crashes(&self) -> usize {
        self.tally.crashes.distinct.len()
    }

    /// Writes the remaining tests, and `summary` as `summary.json`.
    pub fn finish(&mut self, summary: &impl Serialize) -> Result<(), RunError> {
        self.flush_history();
        self.writer.finish(summary)
    }

    /// Why the history could not be written to its end, if it could not.
    pub(super) fn take_history_failure(&mut self) -> Option<RunError> {
        self.history.as_mut()?.failure.take()
    }

    /// Ends a run that has failed: keeps its tests, or takes the folder back if there are none.
    pub fn abandon(&self) {
        self.abandon_keeping(!self.is_empty());
    }

    pub(super) fn abandon_keeping(&self, keeps_folder: bool) {
        self.writer.abandon(keeps_folder);
    }

    /// Whether the folder has nothing that a run which fails would keep.
    pub(super) fn is_empty(&self) -> bool {
        self.tally.paths == 0 && !self.writer.is_reopened()
    }

    /// Writes the test of `path`.
    pub fn record(&mut self, path: &FinishedPath) -> Result<(), RunError> {
        let id = self.count(path.outcome(), path.state().id());
        self.add(id, test_of(path), outputs_of(path), Traits::of(path), || backtrace_of(path))
    }

    /// Writes tests that a worker has found, until there are `most` in all or one meets a goal. The rest stay.
    pub(super) fn record_findings(&mut self, findings: &mut Findings, most: u64) -> Result<(), RunError> {
        let (mut rest, mut taken) = (&findings.lines[..], 0);
        let mut line = |entry: &Entry| rest.split_off(..entry.length).unwrap_or_default();
        while taken < findings.entries.len() && self.tally.paths < most && self.tally.found.is_none() {
            let allowed = findings.entries[taken..].iter().take((most - self.tally.paths) as usize);
            let plain = allowed.take_while(|entry| entry.traits.is_none()).count();
            self.writer.add_lines(self.tally.paths, findings.entries[taken..taken + plain].iter().map(&mut line))?;
            findings.entries[taken..taken + plain].iter().for_each(|entry| _ = self.count(entry.outcome, entry.state));
            let entry = &findings.entries[taken];
            if let Some(traits) = &entry.traits {
                let mut test = self.parse(line(entry))?;
                let outputs = [&mut test.stdout, &mut test.stderr].map(|output| [std::mem::take(&mut output.0)]);
                let id = self.count(entry.outcome, entry.state);
                self.add(id, test, outputs, Traits::clone(traits), || findings.backtrace(traits))?;
            }
            taken += plain.max(1);
        }
        findings.lines = rest.to_vec();
        findings.entries.drain(..taken);
        Ok(())
    }

    fn parse(&self, line: &[u8]) -> Result<Test, RunError> {
        serde_json::from_slice(line).map_err(RunError::reading(self.folder()))
    }

    /// Returns the id of a new test.
    fn count(&mut self, outcome: Outcome, state: u64) -> u64 {
        if let Some(history) = &mut self.history {
            history.add_test(state);
        }
        *self.tally.outcomes.entry(outcome).or_default() += 1;
        self.tally.paths += 1;
        self.tally.paths - 1
    }

    fn add(
        &mut self,
        id: u64,
        mut test: Test,
        outputs: [impl Pieces; 2],
        traits: Traits,
        backtrace: impl FnOnce() -> Vec<Place>,
    ) -> Result<(), RunError> {
        let crash = traits.crash.map(|signature| self.tally.crashes.add(id, signature, backtrace));
        test.id = id;
        if let (TestOutcome::Signal { crash: first, .. }, Some(crash)) = (&mut test.outcome, crash) {
            *first = crash.test;
        }
        let new_crash = crash.filter(|crash| crash.test == id);

        self.writer.add_test(&test, outputs)?;
        if let Some(crash) = new_crash {
            self.writer.add_crash(&test, crash)?;
        }
        if traits.reached_new_code {
            self.writer.add_to_corpus(&test)?;
        }
        if traits.is_found {
            self.tally.found.get_or_insert(id);
        }
        if new_crash.is_some() || traits.is_found {
            self.highlights.insert(id, test);
        }
        Ok(())
    }

    pub(super) fn paths(&self) -> u64 {
        self.tally.paths
    }

    pub(super) fn has_found(&self) -> bool {
        self.tally.found.is_some()
    }

    /// Writes out the tests so far, and returns what it takes to [come back](Self::rewind) to this point.
    pub(super) fn position(&mut self) -> Result<Position, RunError> {
        let highlights = self.highlights.values().map(line_of).collect();
        let (length, history_length) = (self.writer.flush()?, self.flush_history());
        Ok(Position { tally: self.tally.clone(), length, history_length, highlights, time: self.time() })
    }

    /// Goes on from `position` in the folder of an earlier run, and takes back what that run wrote after it.
    pub(super) fn rewind(&mut self, position: Position) -> Result<(), RunError> {
        let highlights = position.highlights.iter().map(|line| self.parse(line).map(|test| (test.id, test)));
        self.highlights = highlights.collect::<Result<_, _>>()?;
        (self.tally, self.earlier_time) = (position.tally, position.time);
        self.history = Some(Chronicler::resume(self.folder(), position.history_length)?);
        self.writer.rewind(self.tally.paths, position.length)
    }

    fn time(&self) -> Duration {
        self.earlier_time + self.started.elapsed()
    }

    /// What came of a run whose `engine` is finished, and whose explorer has `waiting` states left.
    pub fn summary(&self, engine: &Engine, waiting: usize) -> Summary {
        let statistics = Statistics { waiting: waiting as u64, ..engine.statistics() };
        self.summary_of(engine.incomplete(waiting), statistics, engine.plugin_summaries())
    }

    pub(super) fn summary_of(
        &self,
        shortfalls: Vec<Shortfall>,
        statistics: Statistics,
        plugins: BTreeMap<String, Json>,
    ) -> Summary {
        let mut incomplete = BTreeMap::new();
        for shortfall in &shortfalls {
            *incomplete.entry(shortfall.reason).or_default() += shortfall.count;
        }
        Summary {
            paths: self.tally.paths,
            complete: shortfalls.is_empty(),
            incomplete,
            seconds: self.time().as_secs_f64(),
            peak_memory_kib: peak_memory_kib(),
            format: FORMAT,
            outcomes: self.tally.outcomes.iter().map(|(outcome, &count)| (outcome.to_string(), count)).collect(),
            found: self.tally.found,
            crashes: self.tally.crashes.distinct.clone(),
            shortfalls,
            statistics,
            plugins,
            resumable: false,
            workers: Workforce::default(),
        }
    }
}

fn peak_memory_kib() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
