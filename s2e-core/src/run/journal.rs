//! A file of lines that is cheap to append to and never far behind.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

const BUFFER_SIZE: usize = 1 << 16;
const LONGEST_DELAY: Duration = Duration::from_millis(200);

/// A buffered file that a thread of its own also flushes, since the engine may next spend a long time in one query.
pub(super) struct Journal(Arc<Mutex<BufWriter<File>>>);

impl Journal {
    pub(super) fn new(file: File) -> Result<Self> {
        let shared = Arc::new(Mutex::new(BufWriter::with_capacity(BUFFER_SIZE, file)));
        let weak = Arc::downgrade(&shared);
        thread::Builder::new().name("journal".into()).spawn(move || {
            loop {
                thread::sleep(LONGEST_DELAY);
                let Some(journal) = weak.upgrade().map(Self) else { break };
                // What cannot be written stays in the buffer, so the owner meets the same error.
                _ = journal.lock().flush();
            }
        })?;
        Ok(Self(shared))
    }

    /// Writes what still can be written, and ends the file with its last whole line.
    pub(super) fn salvage(&self) -> Result<()> {
        let mut buffered = self.lock();
        _ = buffered.flush();
        let unbuffered = BufWriter::new(buffered.get_ref().try_clone()?);
        let (file, _unwritten) = std::mem::replace(&mut *buffered, unbuffered).into_parts();
        let (mut end, mut block) = (file.metadata()?.len(), [0; 4096]);
        while end > 0 {
            let start = end.saturating_sub(block.len() as u64);
            let block = &mut block[..(end - start) as usize];
            file.read_exact_at(block, start)?;
            if let Some(last) = block.iter().rposition(|&byte| byte == b'\n') {
                return file.set_len(start + last as u64 + 1);
            }
            end = start;
        }
        file.set_len(0)
    }

    /// The file, to write whole lines to.
    pub(super) fn lock(&self) -> MutexGuard<'_, BufWriter<File>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_reaches_the_file_though_nothing_follows_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let journal = Journal::new(file.reopen().unwrap()).unwrap();
        journal.lock().write_all(b"line\n").unwrap();
        assert!((0..600).any(|_| {
            thread::sleep(LONGEST_DELAY / 2);
            std::fs::read(&file).unwrap() == b"line\n"
        }));
    }

    #[test]
    fn a_failed_write_is_reported() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let journal = Journal::new(File::open(&file).unwrap()).unwrap();
        journal.lock().write_all(b"line\n").unwrap();
        thread::sleep(LONGEST_DELAY * 2);
        assert!(journal.lock().flush().is_err());
    }
}
