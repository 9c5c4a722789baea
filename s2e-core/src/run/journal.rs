//! A file of lines that is cheap to append to and never far behind.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

const BUFFER_SIZE: usize = 1 << 16;
const LONGEST_DELAY: Duration = Duration::from_millis(200);

/// A buffered file that a thread of its own also flushes, since the engine may next spend a long time in one query.
pub(super) struct Journal(Arc<Mutex<Buffered>>);

struct Buffered {
    file: File,
    pending: Vec<u8>,
    /// Kept from a flush in the background, for the next caller.
    failure: Option<io::Error>,
}

impl Journal {
    pub(super) fn new(file: File) -> io::Result<Self> {
        let shared = Arc::new(Mutex::new(Buffered { file, pending: Vec::new(), failure: None }));
        let journal = Arc::downgrade(&shared);
        thread::Builder::new().name("journal".into()).spawn(move || {
            loop {
                thread::sleep(LONGEST_DELAY);
                let Some(shared) = journal.upgrade() else { break };
                let mut buffered = lock(&shared);
                buffered.failure = buffered.flush().err();
            }
        })?;
        Ok(Self(shared))
    }

    /// Appends whatever `write` adds to the buffer.
    pub(super) fn append(&self, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let mut buffered = lock(&self.0);
        write(&mut buffered.pending);
        if buffered.pending.len() >= BUFFER_SIZE || buffered.failure.is_some() { buffered.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&self) -> io::Result<()> {
        lock(&self.0).flush()
    }
}

impl Buffered {
    fn flush(&mut self) -> io::Result<()> {
        let result = self.failure.take().map_or_else(|| self.file.write_all(&self.pending), Err);
        self.pending.clear();
        result
    }
}

fn lock(shared: &Mutex<Buffered>) -> MutexGuard<'_, Buffered> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reaches_the_file_though_nothing_follows_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let journal = Journal::new(file.reopen().unwrap()).unwrap();
        journal.append(|line| line.extend(b"line\n")).unwrap();
        assert!((0..600).any(|_| {
            thread::sleep(LONGEST_DELAY / 2);
            std::fs::read(&file).unwrap() == b"line\n"
        }));
    }

    #[test]
    fn a_failed_write_is_reported() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let journal = Journal::new(File::open(&file).unwrap()).unwrap();
        journal.append(|line| line.push(b'\n')).unwrap();
        thread::sleep(LONGEST_DELAY * 2);
        assert!(journal.flush().is_err());
    }
}
