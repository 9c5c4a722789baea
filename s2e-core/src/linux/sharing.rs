//! Shared mappings.
//!
//! Each is a copy. What a process writes there is passed on to the file and to the other copies around each of its
//! system calls and before another process runs, which is before anyone could look.

use std::ops::Range;
use std::rc::Rc;

use super::Machine;
use super::failure::{Reply, require, unsupported};
use super::fs::{Body, Handle, NodeId};
use super::space::{Mapping, Space, overlap, page_up};
use super::tasks::Futex;
use crate::memory::{Bytes, CHUNK_SIZE, Memory};

impl Mapping {
    /// The part of `file` that it shows.
    pub fn part_of(&self, file: NodeId) -> Option<Range<u64>> {
        let (_, offset) = self.file.as_ref().filter(|(entry, _)| entry.node().id() == file)?;
        Some(*offset..offset + (self.range.end - self.range.start))
    }
}

/// Shows `bytes`, which lie at `offset` in `file`, in the shared mappings of one address space.
fn show(space: &Space, memory: &mut Memory, file: NodeId, offset: u64, bytes: &Bytes) {
    for mapping in space.shared_mappings() {
        let Some(shown) = mapping.part_of(file) else { continue };
        let part = shown.start.max(offset)..shown.end.min(offset + bytes.len() as u64);
        if !part.is_empty() {
            let address = mapping.range.start + (part.start - shown.start);
            let bytes = bytes.slice((part.start - offset) as usize..(part.end - offset) as usize);
            // A patch makes all code be checked again, so it is the last resort.
            _ = memory.write(address, &bytes).or_else(|_| memory.patch(address, &bytes));
        }
    }
}

impl Machine {
    /// Takes the running process's memory as the state that everyone else knows.
    pub(super) fn note_shared_memory(&mut self) {
        let can_write = self.kernel.process.space.shared_mappings().any(|mapping| mapping.may_write);
        if can_write || self.kernel.published.is_some() {
            let published = can_write.then(|| Rc::new(self.memory.clone()));
            self.kernel_mut().published = published;
        }
    }

    /// Passes on what the running process has written to its shared mappings.
    #[inline]
    pub(super) fn publish_shared_memory(&mut self) {
        if let Some(earlier) = self.kernel.published.clone() {
            self.publish_changes_since(&earlier);
        }
    }

    fn publish_changes_since(&mut self, earlier: &Memory) {
        for mapping in self.kernel.process.space.clone().shared_mappings().filter(|mapping| mapping.may_write) {
            let Some((entry, start)) = &mapping.file else { continue };
            for address in self.memory.changed_since(earlier, &mapping.range) {
                let Ok(mut bytes) = self.memory.read(address, CHUNK_SIZE) else { continue };
                let offset = start + (address - mapping.range.start);
                self.show_to_others(entry.node().id(), offset, &bytes);
                if let Body::File(content) = &self.kernel.files.current(entry.node()).body
                    && offset < content.size()
                {
                    bytes.resize(CHUNK_SIZE.min((content.size() - offset) as usize));
                    let (now, kernel) = (self.kernel.now(), self.kernel_mut());
                    if let Err(failure) = kernel.files_mut().write(entry.node(), offset, &bytes, now) {
                        kernel.lost_write = Some(std::io::Error::from(failure).to_string().into());
                    }
                }
            }
        }
        self.note_shared_memory();
    }

    fn show_to_others(&mut self, file: NodeId, offset: u64, bytes: &Bytes) {
        for (process, memory) in self.kernel_mut().others_mut().processes.values_mut() {
            show(&process.space, memory, file, offset, bytes);
        }
    }

    /// Writes to a regular file, and to its mappings.
    pub(super) fn write_to_file(&mut self, file: &Handle, offset: u64, bytes: &Bytes) -> Reply<()> {
        let (size, end) = (self.kernel.files.current(file).status.size, offset + bytes.len() as u64);
        let is_mapped = self.check_mappings(file.id(), offset..end, page_up(size)..page_up(end))?;
        let now = self.kernel.now();
        self.kernel_mut().files_mut().write(file, offset, bytes, now)?;
        if is_mapped {
            self.show_to_others(file.id(), offset, bytes);
            show(&self.kernel.process.space, &mut self.memory, file.id(), offset, bytes);
        }
        Ok(())
    }

    pub(super) fn resize_file(&mut self, file: &Handle, size: u64) -> Reply<()> {
        let (old, now) = (self.kernel.files.current(file).status.size, self.kernel.now());
        self.check_mappings(file.id(), 0..0, if size < old { size..old } else { page_up(old)..page_up(size) })?;
        self.kernel_mut().files_mut().resize(file, size, now)
    }

    /// Gives up on a change that a copy would miss: bytes that are `written` under a private mapping, and those that
    /// are `added_or_cut` under any. Returns whether the file is mapped.
    fn check_mappings(&self, file: NodeId, written: Range<u64>, added_or_cut: Range<u64>) -> Reply<bool> {
        let mut is_mapped = false;
        for mapping in self.kernel.processes().flat_map(|process| process.space.mappings_in(0..u64::MAX)) {
            let Some(shown) = mapping.part_of(file) else { continue };
            let touches = |range: &Range<u64>| !range.is_empty() && overlap(range, &shown);
            require(!touches(&added_or_cut), unsupported("changing the size of a file where it is mapped"))?;
            require(mapping.is_shared || !touches(&written), unsupported("changing a file under a private mapping"))?;
            is_mapped = true;
        }
        Ok(is_mapped)
    }

    /// The futex at `address` in the running process.
    pub(super) fn futex_at(&self, address: u64, may_be_shared: bool) -> Futex {
        let mapping = self.kernel.process.space.shared_mappings().find(|it| it.range.contains(&address));
        match mapping.filter(|_| may_be_shared) {
            Some(Mapping { range, file: Some((entry, offset)), .. }) => {
                Futex::Shared(entry.node().id(), offset + (address - range.start))
            }
            _ => Futex::Private(self.kernel.process.id, address),
        }
    }
}
