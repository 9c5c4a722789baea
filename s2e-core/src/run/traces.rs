//! The numbered folders of the plugins' files, and keeping the traces in them in step with the ledger.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::RunError;
use super::folder::{MANIFEST, TRACE_FILE};
use super::ledger::Ledger;

const LONGEST_WAIT_FOR_ORPHANS: Duration = Duration::from_secs(10);

impl Ledger {
    pub fn numbered(&self, number: u32) -> PathBuf {
        self.recorder.folder().join(number.to_string())
    }

    /// Takes the next number for a folder of plugins' files. If the run `traces`, the trace there is watched.
    pub fn next_folder(&mut self, traces: bool) -> u32 {
        let number = self.books.next_folder;
        self.books.next_folder += 1;
        if traces {
            self.books.traces.insert(number, 0);
        }
        number
    }

    /// Takes back the part of an unfinished trace whose work will be done again.
    pub fn cut_trace(&mut self, number: u32) -> Result<(), RunError> {
        let Some(length) = self.books.traces.remove(&number) else { return Ok(()) };
        let path = self.numbered(number).join(TRACE_FILE);
        // An empty trace still shows that none is missing.
        let opened = File::options().write(true).create(length == 0).truncate(false).open(&path);
        match opened.and_then(|file| file.set_len(length.min(file.metadata()?.len()))) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(RunError::writing(&path)(error)),
            _ => Ok(()),
        }
    }

    /// Takes back the folders and the parts of traces that came after the checkpoint.
    pub fn rewind_traces(&mut self) -> Result<(), RunError> {
        await_claims(self.recorder.folder());
        let unknown = (self.books.next_folder..).map(|number| self.numbered(number));
        for folder in unknown.take_while(|folder| folder.is_dir()) {
            fs::remove_dir_all(&folder).map_err(RunError::writing(&folder))?;
        }
        // S2E's readers take one trace at the top, or numbered ones, but not both.
        let (top, first) = (self.recorder.folder().join(TRACE_FILE), self.numbered(0));
        if top.exists() {
            let moved = || fs::create_dir_all(&first).and_then(|()| fs::rename(&top, first.join(TRACE_FILE)));
            if self.is_resumed() { moved() } else { fs::remove_file(&top) }.map_err(RunError::writing(&top))?;
        }
        Vec::from_iter(self.books.traces.keys().copied()).into_iter().try_for_each(|number| self.cut_trace(number))
    }
}

/// The size of the trace in `folder`.
pub(super) fn trace_length(folder: &Path) -> u64 {
    fs::metadata(folder.join(TRACE_FILE)).map_or(0, |file| file.len())
}

/// A worker holds this while it writes in a numbered folder of the run in `folder`, where the file system has locks.
pub(super) fn claim_plugin_files(folder: &Path) -> Option<File> {
    File::open(folder.join(MANIFEST)).ok().filter(|file| file.lock_shared().is_ok())
}

/// The workers of a run that was killed take a moment to notice, and write until then.
fn await_claims(folder: &Path) {
    let (Ok(file), started) = (File::open(folder.join(MANIFEST)), Instant::now()) else { return };
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && started.elapsed() < LONGEST_WAIT_FOR_ORPHANS {
        std::thread::sleep(Duration::from_millis(5));
    }
    _ = file.unlock();
}
