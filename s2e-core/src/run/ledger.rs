//! The one place that knows which paths of a run are done and which are open.
//!
//! Every path is either among the tests or below one open work unit: in the queue, on disk, or with a worker. A worker's
//! tests are entered together with the units that it has left, so that this holds at every checkpoint and at every death.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::books::{Books, add_shortfall};
use super::checkpoint::{Checkpoint, Store};
use super::findings::Findings;
use super::{Progress, Recorder, RunError, Summary};
use crate::ending::StopReason;
use crate::parallel::{Account, Batch, Discoveries, Sections};
use crate::plugin::Json;
use crate::{FinishedPath, Shortfall, Statistics};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(1);
/// The next checkpoint waits this many times as long as the last one took, if that is longer.
const REST_FACTOR: u32 = 50;

/// Open work units, with what is known about exploring them.
#[derive(Clone, Default)]
pub(super) struct Parcel {
    pub batch: Batch,
    /// How many workers in a row have died on it without getting anywhere.
    pub deaths: u8,
    /// How often a machine of a cluster has needed more time for it.
    pub patience: u8,
}

impl From<Batch> for Parcel {
    fn from(batch: Batch) -> Self {
        Self { batch, ..Self::default() }
    }
}

pub(super) struct Ledger {
    pub recorder: Recorder,
    pub books: Books,
    pub store: Store,
    /// The units in memory that no worker has.
    pub queue: Vec<Parcel>,
    pub most_paths: u64,
    /// When the next checkpoint is due, if the run takes any.
    pub next_checkpoint: Option<Instant>,
    /// The most memory that the run's processes were seen to hold together.
    pub peak_memory: u64,
    /// The plugins' sections of the summary, once they are gathered.
    pub sections: BTreeMap<String, Json>,
    is_resumed: bool,
    covered: FxHashSet<u64>,
    stop: Option<StopReason>,
    failure: Option<RunError>,
    /// The tests of the paths that the end of the run cut short, and where that was. They come after the last
    /// checkpoint, which has those paths as open.
    cut_tests: Vec<Findings>,
    cut_places: Vec<Shortfall>,
}

impl Ledger {
    pub fn new(recorder: Recorder) -> Self {
        Self {
            store: Store::new(recorder.folder(), Vec::new()),
            recorder,
            books: Books::default(),
            queue: Vec::new(),
            most_paths: u64::MAX,
            next_checkpoint: Some(Instant::now() + CHECKPOINT_INTERVAL),
            peak_memory: 0,
            sections: BTreeMap::new(),
            is_resumed: false,
            covered: FxHashSet::default(),
            stop: None,
            failure: None,
            cut_tests: Vec::new(),
            cut_places: Vec::new(),
        }
    }

    /// Puts the recorder's folder back as it was at `checkpoint`, or before the run if there is none.
    pub fn resume(mut recorder: Recorder, checkpoint: Option<Checkpoint>) -> Result<Self, RunError> {
        let is_resumed = checkpoint.is_some();
        let Checkpoint { position, mut books, open, spills } = checkpoint.unwrap_or_default();
        recorder.rewind(position)?;
        let suspects = books.set_aside.drain(..).map(|(batch, _)| Parcel { deaths: 1, ..batch.into() });
        let queue = suspects.chain(open.into_iter().map(Parcel::from)).collect();
        let (store, covered) = (Store::new(recorder.folder(), spills), books.covered.iter().copied().collect());
        let ledger = Self { books, store, queue, is_resumed, covered, ..Self::new(recorder) };
        ledger.store.withdraw_errands();
        Ok(ledger)
    }

    /// Whether the run goes on from a checkpoint, and not from its first states.
    pub fn is_resumed(&self) -> bool {
        self.is_resumed
    }

    /// Why the run is ending, if it is.
    #[inline]
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop
    }

    pub fn stop(&mut self, reason: StopReason) {
        self.stop.get_or_insert(reason);
    }

    /// Ends the run with `error`, after all that was found is written.
    pub fn fail(&mut self, error: RunError) {
        self.stop(StopReason::Interrupted);
        self.failure.get_or_insert(error);
    }

    /// Notes that the run has all the tests that it wants, if it has.
    #[inline]
    fn has_enough(&mut self) -> bool {
        if self.recorder.has_found() {
            self.stop = Some(StopReason::Found);
        } else if self.recorder.paths() >= self.most_paths {
            self.stop(StopReason::PathLimit);
        } else {
            return false;
        }
        true
    }

    /// Enters a path of this thread's own.
    #[inline]
    pub fn enter_path(&mut self, path: &FinishedPath) -> Result<(), RunError> {
        if path.is_cut_short() || self.has_enough() {
            let mut findings = Findings::default();
            findings.push(path);
            if path.is_cut_short() { &mut self.cut_tests } else { &mut self.books.surplus }.push(findings);
        } else {
            self.recorder.record(path)?;
            self.has_enough();
        }
        Ok(())
    }

    pub fn enter_findings(&mut self, mut findings: Findings) -> Result<(), RunError> {
        self.recorder.record_findings(&mut findings, self.most_paths)?;
        self.has_enough();
        self.books.surplus.extend((!findings.entries.is_empty()).then_some(findings));
        Ok(())
    }

    pub fn enter_cut_short(&mut self, findings: Findings) {
        self.cut_tests.extend((!findings.entries.is_empty()).then_some(findings));
    }

    pub fn enter_account(&mut self, account: Account) {
        self.books.statistics.add(&account.statistics);
        self.recorder.add_chapter(account.chapter);
        self.books.next_id = self.books.next_id.max(account.next_id);
        for shortfall in account.shortfalls {
            let list = if shortfall.reason.ends_the_run() { &mut self.cut_places } else { &mut self.books.shortfalls };
            add_shortfall(list, shortfall);
        }
    }

    /// Comes after the account that counts the same blocks.
    pub fn enter_discoveries(&mut self, discoveries: Discoveries) {
        for (address, starts_block) in discoveries.covered {
            if self.covered.insert(address) {
                self.books.covered.push(address);
            } else {
                let blocks = &mut self.books.statistics.blocks_covered;
                *blocks = blocks.saturating_sub(starts_block.into());
            }
        }
        if let Err(error) = self.books.basis.add(discoveries.files) {
            self.fail(error);
        }
    }

    pub fn enter_sections(&mut self, sections: Sections) {
        if !sections.by_plugin.is_empty() {
            self.books.plugins.insert(sections.author, sections.by_plugin);
        }
    }

    pub fn enqueue(&mut self, parcel: Parcel) {
        self.queue.extend((!parcel.batch.is_empty()).then_some(parcel));
    }

    pub fn spill(&mut self, batch: &Batch) -> Result<(), RunError> {
        self.books.workforce.spilled += batch.len() as u64;
        self.store.spill(batch)
    }

    /// How many open units no worker has.
    pub fn unassigned(&self) -> usize {
        let queued = self.queue.iter().map(|parcel| parcel.batch.len());
        queued.chain(self.store.spills.iter().map(|spill| spill.units)).sum()
    }

    pub fn progress(&self, assigned: usize, workers: usize) -> Progress {
        Progress { statistics: self.statistics(assigned), crashes: self.recorder.crashes(), workers }
    }

    fn statistics(&self, assigned: usize) -> Statistics {
        let waiting = (assigned + self.unassigned()) as u64;
        Statistics { paths: self.recorder.paths(), waiting, ..self.books.statistics.clone() }
    }

    pub fn is_checkpoint_due(&self) -> bool {
        self.next_checkpoint.is_some_and(|due| Instant::now() >= due) && !self.store.is_busy()
    }

    /// Takes a checkpoint, for which the workers have `assigned`.
    pub fn checkpoint(&mut self, assigned: &[&Batch]) -> Result<(), RunError> {
        let begun = Instant::now();
        self.save(assigned, true)?;
        self.next_checkpoint = Some(Instant::now() + CHECKPOINT_INTERVAL.max(begun.elapsed() * REST_FACTOR));
        Ok(())
    }

    fn save(&mut self, assigned: &[&Batch], is_durable: bool) -> Result<(), RunError> {
        self.books.workforce.checkpoints += 1;
        let open = Vec::from_iter(self.queue.iter().map(|parcel| &parcel.batch).chain(assigned.iter().copied()));
        self.store.save(self.recorder.position()?, &self.books, &open, is_durable)
    }

    /// Whether a checkpoint would have anything to go on with, given that the workers have `assigned` units.
    pub fn is_resumable(&self, assigned: usize) -> bool {
        let is_open = assigned + self.unassigned() + self.books.surplus.len() + self.books.set_aside.len() > 0;
        is_open && !self.recorder.has_found()
    }

    /// Ends a run that could not go on.
    pub fn abandon(&mut self) {
        _ = self.store.wait();
        let is_worth_keeping = !self.recorder.is_empty() || self.books.workforce.checkpoints > 0;
        if !is_worth_keeping {
            self.store.remove();
        }
        self.recorder.abandon_keeping(is_worth_keeping);
    }

    /// Ends a run whose workers have all given their units back.
    pub fn close(&mut self) -> Result<Summary, RunError> {
        let summary = self.conclude().inspect_err(|_| self.abandon())?;
        self.failure.take().or_else(|| self.recorder.take_history_failure()).map_or(Ok(summary), Err)
    }

    fn conclude(&mut self) -> Result<Summary, RunError> {
        let is_resumable = self.is_resumable(0);
        if is_resumable {
            self.save(&[], false)?;
            self.store.wait()?;
        }
        if self.stop.is_some_and(StopReason::ends_the_run) {
            let mut cut_tests = std::mem::take(&mut self.cut_tests).into_iter();
            cut_tests.try_for_each(|mut findings| self.recorder.record_findings(&mut findings, self.most_paths))?;
        }
        let mut summary = self.recorder.summary_of(self.shortfalls(), self.statistics(0), self.sections.clone());
        summary.peak_memory_kib = summary.peak_memory_kib.max(Some(self.peak_memory >> 10));
        (summary.resumable, summary.workers) = (is_resumable, self.books.workforce);
        self.recorder.finish(&summary)?;
        if !is_resumable {
            self.store.remove();
        }
        Ok(summary)
    }

    fn shortfalls(&self) -> Vec<Shortfall> {
        let (mut all, reason) = (self.books.shortfalls.clone(), self.stop.unwrap_or(StopReason::Interrupted));
        let mut add = |reason, count, place, detail| {
            if count > 0 {
                add_shortfall(&mut all, Shortfall { reason, count, place, detail });
            }
        };
        for (batch, death) in &self.books.set_aside {
            add(StopReason::KillsWorkers, batch.len() as u64, None, Some(death.clone()));
        }
        let surplus: usize = self.books.surplus.iter().map(|findings| findings.entries.len()).sum();
        let mut open = (self.unassigned() + surplus) as u64;
        for cut in self.cut_places.iter().filter(|_| reason.ends_the_run()) {
            open = open.saturating_sub(cut.count);
            add(reason, cut.count, cut.place.clone(), cut.detail.clone());
        }
        add(reason, open, None, None);
        all.sort_by_key(|shortfall| Reverse(shortfall.count));
        all
    }
}
