//! The part of a run that its own thread explores, which is all of a short run and of one with a single worker.

use std::path::PathBuf;
use std::time::Duration;

use super::{PROGRESS_INTERVAL, Ticker, thread_time};
use crate::Error;
use crate::ending::StopReason;
use crate::executor::{most_bytes, resident_memory};
use crate::linux::file_bytes::changed_mapping;
use crate::parallel::{Ids, Worker};
use crate::run::ledger::Ledger;
use crate::run::traces::trace_length;
use crate::run::{Progress, RunConfig, RunError};

const CHORE_INTERVAL: Duration = Duration::from_millis(10);
/// Workers start once several states have waited for this much processor time, which is several times what that costs.
const LEAST_BEFORE_SHARING: Duration = Duration::from_millis(100);

const MANY_STATES: usize = 256;

pub(super) struct Alone<'a> {
    config: &'a RunConfig,
    worker: Worker,
    /// The number and the path of the plugins' folder.
    folder: (u32, PathBuf),
    pub ledger: &'a mut Ledger,
}

impl<'a> Alone<'a> {
    pub fn new(config: &'a RunConfig, mut worker: Worker, folder: (u32, PathBuf), ledger: &'a mut Ledger) -> Self {
        if ledger.is_resumed() {
            worker.number(Ids { first: ledger.books.next_id, stride: 1 });
            worker.cover(&ledger.books.covered);
        }
        Self { config, worker, folder, ledger }
    }

    /// Explores until the run ends or, if it `may_share`, until that is worth it.
    pub fn explore(&mut self, may_share: bool, progress: &mut dyn FnMut(&Progress)) -> Result<(), RunError> {
        let (mut chores, mut reports) = (Ticker::new(CHORE_INTERVAL), Ticker::new(PROGRESS_INTERVAL));
        let started = thread_time();
        let (mut share_at, mut most_memory) = (LEAST_BEFORE_SHARING, None);
        while self.ledger.stop_reason().is_none() && self.worker.stop_reason().is_none() {
            if !self.worker.step() && !self.refill()? {
                break;
            }
            while let Some(path) = self.worker.next_path() {
                self.ledger.enter_path(&path)?;
            }
            if let Some(batch) = self.worker.spill() {
                self.ledger.spill(&batch)?;
            }
            if !(chores.is_due() || self.worker.has_grown()) || self.worker.stop_reason().is_some() {
                continue;
            }

            if let Some(most) = *most_memory.get_or_insert_with(|| most_bytes(self.config.limits.max_memory_mib)) {
                let used = resident_memory();
                self.worker.watch_memory(used, most);
                // The allocator keeps what this process has once held, which the workers would then lack.
                if may_share && self.worker.waiting() > MANY_STATES && used > Some(most / 5) {
                    break;
                }
            }
            if reports.is_due() {
                self.ledger.enter_account(self.worker.account());
                progress(&self.ledger.progress(self.worker.waiting(), 1));
            }
            if self.ledger.is_checkpoint_due() && self.worker.can_afford_frontier() {
                changed_mapping().map_or(Ok(()), |path| Err(Error::Changed(path)))?;
                let frontier = self.worker.frontier();
                self.ledger.enter_sections(self.worker.flush());
                self.settle();
                self.ledger.checkpoint(&[&frontier])?;
            }
            // Boolector's long queries run on a thread of their own.
            let lead_in = thread_time() - started;
            let spent = lead_in + self.worker.engine().statistics().solver.boolector_time;
            if self.worker.waiting() < 2 {
                // Each worker will have to run the program up to here again, though without the solver.
                share_at = spent + lead_in.max(LEAST_BEFORE_SHARING);
            } else if may_share && spent >= share_at {
                break;
            }
        }
        Ok(())
    }

    /// Gives the worker the units that wait in the ledger. Returns false if there are none.
    fn refill(&mut self) -> Result<bool, RunError> {
        let mut batches = Vec::from_iter(self.ledger.queue.drain(..).map(|parcel| parcel.batch));
        if batches.is_empty() {
            batches.extend(self.ledger.store.unspill()?);
        }
        batches.iter().try_for_each(|batch| self.worker.adopt(batch))?;
        Ok(!batches.is_empty())
    }

    /// Enters all that a checkpoint or another worker needs besides the units.
    fn settle(&mut self) {
        self.ledger.enter_account(self.worker.account());
        self.ledger.enter_discoveries(self.worker.discoveries());
        self.ledger.books.basis.fingerprint.get_or_insert_with(|| self.worker.fingerprint());
        self.ledger.books.traces.entry(self.folder.0).and_modify(|length| *length = trace_length(&self.folder.1));
    }

    /// Ends the engine, and gives what is left to the ledger.
    pub fn finish(mut self) -> Result<Worker, RunError> {
        let (sections, result) = self.worker.finish();
        match result {
            Err(error @ Error::Plugin(_)) => {
                self.ledger.stop(StopReason::PluginFailed);
                self.ledger.fail(error.into());
            }
            other => other?,
        }
        if let Some(reason) = self.worker.stop_reason() {
            self.ledger.stop(reason);
        }
        self.ledger.enter_sections(sections);
        self.ledger.enqueue(self.worker.frontier().into());
        if self.ledger.is_resumable(0) {
            self.settle();
        } else {
            self.ledger.enter_account(self.worker.account());
        }
        self.ledger.books.traces.remove(&self.folder.0);
        Ok(self.worker)
    }
}
