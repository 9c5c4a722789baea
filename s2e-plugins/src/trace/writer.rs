//! Appends entries to a trace.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use prost::Message;

use super::MAGIC;
use super::messages::Header;
use crate::output::cannot_write;

const BUFFER_SIZE: usize = 1 << 16;
const LONGEST_DELAY_MICROS: u64 = 200_000;

/// Writes only whole entries, so that the trace of a run that is killed ends cleanly.
pub(super) struct Writer {
    path: PathBuf,
    file: File,
    pending: Vec<u8>,
    started: Instant,
    flushed_at: u64,
}

impl Writer {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = File::create(&path).map_err(cannot_write(&path))?;
        Ok(Self { path, file, pending: Vec::new(), started: Instant::now(), flushed_at: 0 })
    }

    /// Fills in the header's timestamp.
    #[inline]
    pub fn append(&mut self, header: Header, item: &impl Message) -> io::Result<()> {
        let timestamp = self.started.elapsed().as_micros() as u64;
        self.pending.extend_from_slice(&MAGIC);
        self.append_message(&Header { timestamp, ..header });
        self.append_message(item);
        if self.pending.len() < BUFFER_SIZE && timestamp < self.flushed_at + LONGEST_DELAY_MICROS {
            return Ok(());
        }
        self.flushed_at = timestamp;
        self.flush()
    }

    #[inline]
    fn append_message(&mut self, message: &impl Message) {
        self.pending.extend_from_slice(&[0; 4]);
        let start = self.pending.len();
        message.encode_raw(&mut self.pending);
        let length = (self.pending.len() - start) as u32;
        self.pending[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let result = self.file.write_all(&self.pending).map_err(cannot_write(&self.path));
        self.pending.clear();
        result
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.flush();
    }
}
