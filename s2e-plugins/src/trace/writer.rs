//! Appends entries to a trace.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use prost::Message;
use rustix::time::{ClockId, clock_gettime};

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
    started: u64,
    flushed_at: u64,
}

impl Writer {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file = File::create(&path).map_err(cannot_write(&path))?;
        Ok(Self { path, file, pending: Vec::new(), started: microseconds(), flushed_at: 0 })
    }

    /// Fills in the header's timestamp.
    #[inline]
    pub fn append(&mut self, header: Header, item: &impl Message) -> io::Result<()> {
        let timestamp = microseconds() - self.started;
        append_entry(&mut self.pending, &Header { timestamp, ..header }, item);
        if self.pending.len() < BUFFER_SIZE && timestamp < self.flushed_at + LONGEST_DELAY_MICROS {
            return Ok(());
        }
        self.flushed_at = timestamp;
        self.flush()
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

/// A clock that ticks every few milliseconds. An exact one would cost more than the rest of an entry.
#[inline]
fn microseconds() -> u64 {
    let now = clock_gettime(ClockId::MonotonicCoarse);
    now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000
}

/// Most of a trace is headers, so they are encoded here, on the stack, and not byte by byte through prost.
#[inline]
fn append_entry(out: &mut Vec<u8>, header: &Header, item: &impl Message) {
    let Header { state_id, timestamp, address_space, pid, tid, pc, kind } = *header;
    let (mut head, mut end) = ([0; 128], 8);
    for (field, mut value) in
        (1..).zip([state_id.into(), timestamp, address_space, pid.into(), tid.into(), pc, kind.into()])
    {
        head[end] = field << 3;
        while value >= 0x80 {
            end += 1;
            head[end] = value as u8 | 0x80;
            value >>= 7;
        }
        head[end + 1] = value as u8;
        end += 2;
    }
    head[..4].copy_from_slice(&MAGIC);
    head[4..8].copy_from_slice(&(end as u32 - 8).to_le_bytes());
    out.extend_from_slice(&head[..end + 4]);
    let start = out.len();
    item.encode_raw(out);
    let length = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&length.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::messages::InstructionCount;

    #[test]
    fn a_header_has_the_bytes_that_prost_gives_it() {
        for value in (0..64).flat_map(|bit| [1 << bit, (1 << bit) - 1, u64::MAX << bit]) {
            let small = value as u32;
            let header = Header {
                state_id: small,
                timestamp: value,
                address_space: !value,
                pid: !small,
                tid: small,
                pc: value,
                kind: 14,
            };
            let (item, mut entry) = (InstructionCount { count: value }, Vec::new());
            append_entry(&mut entry, &header, &item);
            let framed = |bytes: Vec<u8>| [&(bytes.len() as u32).to_le_bytes()[..], &bytes].concat();
            assert_eq!(entry, [MAGIC.to_vec(), framed(header.encode_to_vec()), framed(item.encode_to_vec())].concat());
        }
    }
}
