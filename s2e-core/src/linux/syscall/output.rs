//! Output whose length depends on the input. Standard output and standard error take it without a fork.

use super::Call;
use super::buffers::Buffers;
use super::transfer::Offset;
use crate::expr::Term;
use crate::linux::Machine;
use crate::linux::failure::Reply;
use crate::linux::fs::{Body, affordable};
use crate::linux::stream::Chunk;
use crate::value::Value;

/// A write that may be longer gets a path for each length, as it does on other files.
const LONGEST_OPEN_WRITE: u64 = 1 << 16;

impl Machine {
    /// Writes `chunks` to `descriptor` if that leads to standard output or standard error and they have room. Otherwise
    /// it changes nothing and returns false.
    pub fn write_output(&mut self, descriptor: i32, chunks: Vec<Chunk>) -> bool {
        let Ok(descriptor) = self.kernel.descriptor(descriptor) else { return false };
        let file = self.kernel.open_files.get(descriptor.file);
        let Body::Output(output) = file.entry.node().body else { return false };
        let most = chunks.iter().map(|chunk| chunk.bytes.len() as u64).sum::<u64>();
        let is_taken = file.can_write() && affordable(self.kernel.outputs[output].most_bytes() + most, "").is_ok();
        for chunk in chunks.into_iter().filter(|chunk| is_taken && !chunk.bytes.is_empty()) {
            self.kernel_mut().outputs[output].push(chunk);
        }
        is_taken
    }
}

impl Call<'_, '_> {
    /// A write at the file's own position.
    pub(super) fn write_in_turn(&mut self, kind: Buffers) -> Reply<Value> {
        let may_be_open = matches!(kind, Buffers::Many) || self.argument(2).as_concrete().is_none();
        if may_be_open && let Some(total) = self.write_open_lengths(kind)? {
            return Ok(total.into());
        }
        self.write(kind, Offset::Current).map(Value::Concrete)
    }

    fn write_open_lengths(&mut self, kind: Buffers) -> Reply<Option<Term>> {
        let descriptor = self.descriptor(0)?;
        if !self.file(0)?.1.can_write() {
            return Ok(None);
        }
        let buffers = self.buffers(kind)?;
        if buffers.iter().all(|(_, length)| length.as_concrete().is_some()) {
            return Ok(None);
        }
        let chunk = |(pointer, length): &(Value, Value)| {
            let term = length.to_term(64);
            let most = Some(self.decider.constraints().bounds(&term).1).filter(|&most| most <= LONGEST_OPEN_WRITE)?;
            let bytes = self.machine.memory.read(pointer.as_concrete()?, most as usize).ok()?;
            Some(Chunk { bytes, length: length.as_concrete().is_none().then_some(term) })
        };
        let Some(chunks) = buffers.iter().map(chunk).collect() else { return Ok(None) };
        let total = buffers.iter().fold(Term::constant(0, 64), |total, (_, length)| total + length.to_term(64));
        Ok(self.machine.write_output(descriptor, chunks).then_some(total))
    }
}
