//! The folder `checkpoint`: all that a run needs in order to go on, and the work units that memory has no room for.
//!
//! `state` is replaced in one step. It names the files of spilled units, and those that it no longer names are removed
//! only after that, so the folder is whole at every moment.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use super::RunError;
use super::books::Books;
use super::folder::{CHECKPOINT, ERRAND, HISTORY, TESTS};
use super::recorder::Position;
use crate::parallel::{Batch, wire};

const STATE: &str = "state";

/// Work units in a file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Spill {
    number: u64,
    pub units: usize,
}

impl Spill {
    fn path(self, folder: &Path) -> PathBuf {
        folder.join(CHECKPOINT).join(format!("units-{}", self.number))
    }

    fn load(self, folder: &Path) -> Result<Batch, RunError> {
        wire::load(&self.path(folder)).map_err(RunError::reading(&self.path(folder)))
    }
}

/// It is written as a tuple of these fields.
#[derive(Default, Deserialize)]
pub(super) struct Checkpoint {
    pub position: Position,
    pub books: Books,
    pub open: Vec<Batch>,
    pub spills: Vec<Spill>,
}

impl Checkpoint {
    /// Whether the run in `folder` has a checkpoint, of whatever version.
    pub fn exists(folder: &Path) -> bool {
        folder.join(CHECKPOINT).join(STATE).exists()
    }

    /// Whether it has one that is intact, in a format of another version.
    pub fn is_foreign(folder: &Path) -> bool {
        wire::load::<()>(&folder.join(CHECKPOINT).join(STATE)).is_err_and(|it| it.kind() == ErrorKind::Unsupported)
    }

    /// Reads the checkpoint of the run in `folder`, if it has one, and checks all the files that it relies on.
    pub fn load(folder: &Path) -> Result<Option<Self>, RunError> {
        let path = folder.join(CHECKPOINT).join(STATE);
        let checkpoint: Self = match wire::load(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            checkpoint => checkpoint.map_err(RunError::reading(&path))?,
        };
        checkpoint.spills.iter().try_for_each(|spill| spill.load(folder).map(drop))?;
        let tests = folder.join(TESTS);
        if fs::metadata(&tests).map_err(RunError::reading(&tests))?.len() < checkpoint.position.length {
            return Err(RunError::reading(&tests)(io::Error::other("it is shorter than the checkpoint says")));
        }
        Ok(Some(checkpoint))
    }
}

/// Writes the folder `checkpoint` of one run.
pub(super) struct Store {
    /// The run's output folder.
    folder: PathBuf,
    /// The newest last.
    pub spills: Vec<Spill>,
    next_spill: u64,
    /// Files whose units are back in memory.
    spent: Vec<PathBuf>,
    writing: Option<JoinHandle<io::Result<()>>>,
}

impl Store {
    pub fn new(folder: &Path, spills: Vec<Spill>) -> Self {
        let next_spill = spills.iter().map(|spill| spill.number + 1).max().unwrap_or(0);
        Self { folder: folder.to_owned(), spills, next_spill, spent: Vec::new(), writing: None }
    }

    /// Keeps the machines of a cluster from going on with the errands of a run that was killed.
    pub fn withdraw_errands(&self) {
        let files = fs::read_dir(self.folder.join(CHECKPOINT)).into_iter().flatten().flatten();
        let errands = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(ERRAND.as_bytes()));
        errands.for_each(|errand| _ = fs::remove_file(errand.path()));
    }

    /// The path of a file in the folder, which is made if need be.
    fn path(&self, name: &str) -> Result<PathBuf, RunError> {
        let folder = self.folder.join(CHECKPOINT);
        fs::create_dir_all(&folder).map_err(RunError::writing(&folder))?;
        Ok(folder.join(name))
    }

    pub fn spill(&mut self, batch: &Batch) -> Result<(), RunError> {
        let spill = Spill { number: self.next_spill, units: batch.len() };
        let path = spill.path(&self.folder);
        self.path(STATE)?;
        wire::store(&path, &wire::encode(batch), false).map_err(RunError::writing(&path))?;
        self.next_spill += 1;
        self.spills.push(spill);
        Ok(())
    }

    /// Takes back the units that were spilled last.
    pub fn unspill(&mut self) -> Result<Option<Batch>, RunError> {
        let Some(&spill) = self.spills.last() else { return Ok(None) };
        let batch = spill.load(&self.folder)?;
        self.spills.pop();
        self.spent.push(spill.path(&self.folder));
        Ok(Some(batch))
    }

    /// Whether the last checkpoint is still on its way to the disk.
    pub fn is_busy(&self) -> bool {
        self.writing.as_ref().is_some_and(|thread| !thread.is_finished())
    }

    /// Starts to write a checkpoint. A thread does that, because one that `is_durable` waits for the disk.
    pub fn save(
        &mut self,
        position: Position,
        books: &Books,
        open: &[&Batch],
        is_durable: bool,
    ) -> Result<(), RunError> {
        self.wait()?;
        let encoded = wire::encode(&(position, books, open, &self.spills));
        let (path, tests, spent) = (self.path(STATE)?, self.folder.join(TESTS), std::mem::take(&mut self.spent));
        let spills = Vec::from_iter(self.spills.iter().map(|spill| spill.path(&self.folder)));
        let history = self.folder.join(HISTORY);
        let write = move || {
            if is_durable {
                // A run can go on without its history.
                _ = File::open(history).and_then(|file| file.sync_data());
                spills.iter().chain([&tests]).try_for_each(|file| File::open(file)?.sync_data())?;
            }
            wire::store(&path, &encoded, is_durable)?;
            spent.iter().try_for_each(fs::remove_file)
        };
        self.writing =
            Some(thread::Builder::new().name("checkpoint".into()).spawn(write).map_err(crate::Error::Thread)?);
        Ok(())
    }

    /// Waits until the last checkpoint is written.
    pub fn wait(&mut self) -> Result<(), RunError> {
        let Some(thread) = self.writing.take() else { return Ok(()) };
        let written = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        written.map_err(RunError::writing(&self.folder.join(CHECKPOINT)))
    }

    /// For a run that has nothing left to explore.
    pub fn remove(&mut self) {
        _ = self.wait();
        // Without this one, what a kill leaves of the rest does no harm.
        _ = fs::remove_file(self.folder.join(CHECKPOINT).join(STATE));
        _ = fs::remove_dir_all(self.folder.join(CHECKPOINT));
    }
}
