//! A guest's address space: concrete bytes under a symbolic overlay, copied only when written.
//!
//! Addresses are concrete here. The interpreter turns a symbolic address into accesses to this memory.

mod bytes;
mod chunks;
mod merge;
mod overlay;
mod regions;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use bytes::Bytes;
use chunks::{Chunk, Chunks};
pub(crate) use merge::Difference;
use overlay::Overlay;
pub(crate) use overlay::{read_word, write_word};
use regions::Regions;
pub use regions::{Backing, Permissions, Region};

use crate::ending::{Ending, Outcome, Signal, StopReason};
use crate::expr::Term;
use crate::value::Value;

/// Mappings start and end at multiples of this.
pub const PAGE_SIZE: u64 = 4096;
pub(crate) const CHUNK_BITS: u32 = 10;
pub(crate) const CHUNK_SIZE: usize = 1 << CHUNK_BITS;
static ZEROS: [u8; CHUNK_SIZE] = [0; CHUNK_SIZE];

/// A way to use memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An instruction fetch.
    Execute,
}

/// Why an access failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum FaultCause {
    /// Nothing is mapped there.
    Unmapped,
    /// The mapping does not allow it.
    Protected,
    /// The mapping lies past the end of its file.
    PastFile,
    /// It lies past the longest form of a symbolic argument. The real CPU may well allow it.
    PastArgument,
}

/// An access that the CPU would refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub struct Fault {
    /// The first byte that could not be reached.
    pub address: u64,
    /// What was tried.
    pub access: Access,
    /// Why it failed.
    pub cause: FaultCause,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = match self.access {
            Access::Read => "read of",
            Access::Write => "write to",
            Access::Execute => "execution of",
        };
        let cause = match self.cause {
            FaultCause::Unmapped => "which is not mapped",
            FaultCause::Protected => "whose mapping does not allow it",
            FaultCause::PastFile => "which lies past the end of a mapped file",
            FaultCause::PastArgument => "which lies past the longest form of a symbolic argument",
        };
        write!(f, "{access} {:#x}, {cause}", self.address)
    }
}

impl From<Fault> for Ending {
    /// The end of a path that makes the access.
    fn from(fault: Fault) -> Self {
        match fault.cause {
            FaultCause::PastArgument => Self::stopped(StopReason::PastArgument, fault),
            _ => Self::new(Outcome::Signal(fault.signal()), fault),
        }
    }
}

impl Fault {
    /// The signal that Linux sends for it.
    pub fn signal(self) -> Signal {
        if self.cause == FaultCause::PastFile { Signal::BUS } else { Signal::SEGV }
    }
}

/// A number that no other call returns, and never zero.
fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// An address space. Cloning it takes constant time.
#[derive(Default)]
pub struct Memory {
    regions: Rc<Regions>,
    chunks: Chunks,
    code_version: u64,
    constants_version: u64,
    /// See [`Memory::start_loan`]. Zero when there is none.
    loan: Cell<u64>,
}

impl Clone for Memory {
    fn clone(&self) -> Self {
        self.loan.set(0);
        let (regions, chunks) = (self.regions.clone(), self.chunks.clone());
        Self { regions, chunks, loan: Cell::new(0), ..*self }
    }
}

fn split(address: u64) -> (u64, usize) {
    (address >> CHUNK_BITS, address as usize % CHUNK_SIZE)
}

fn chunk_numbers(range: &Range<u64>) -> Range<u64> {
    range.start >> CHUNK_BITS..range.end >> CHUNK_BITS
}

/// Cuts `length` bytes at `address` into pieces that each lie in one chunk: their addresses, and their offsets there.
fn pieces(mut address: u64, mut length: usize) -> impl Iterator<Item = (u64, Range<usize>)> {
    std::iter::from_fn(move || {
        let (start, offset) = (address, split(address).1);
        let size = length.min(CHUNK_SIZE - offset);
        (address, length) = (address.wrapping_add(size as u64), length - size);
        (size > 0).then_some((start, offset..offset + size))
    })
}

/// Mappings. Every range here starts and ends on a page boundary, or the call panics.
impl Memory {
    /// Maps `range`, in place of whatever was there.
    pub fn map(&mut self, range: Range<u64>, permissions: Permissions, backing: Backing) {
        let region = Region { range: range.clone(), permissions, backing };
        // Reads take whole chunks straight from the file, so the one in which it ends is filled up here.
        let file_end = range.start.saturating_add(region.initial_bytes(range.start).len() as u64);
        self.edit_regions(&range, |inside| *inside = Vec::from_iter((!range.is_empty()).then_some(region)));
        self.chunks.take(chunk_numbers(&range));
        if file_end < range.end && split(file_end).1 != 0 {
            _ = self.chunk_mut(file_end, None);
        }
    }

    /// Unmaps whatever lies in `range`.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.edit_regions(&range, Vec::clear);
        self.chunks.take(chunk_numbers(&range));
    }

    /// Changes the rights of whatever is mapped in `range`.
    pub fn protect(&mut self, range: Range<u64>, permissions: Permissions) {
        self.edit_regions(&range, |inside| inside.iter_mut().for_each(|region| region.permissions = permissions));
        for (number, mut chunk) in self.chunks.take(chunk_numbers(&range)) {
            if chunk.permissions != permissions {
                Rc::make_mut(&mut chunk).permissions = permissions;
            }
            self.chunks.insert(number, chunk);
        }
    }

    /// Moves the mappings in `range`, with their content, so that they start at `to`.
    pub(crate) fn relocate(&mut self, range: Range<u64>, to: u64) {
        let shift = |address: u64| address - range.start + to;
        let mut moving = Vec::new();
        self.edit_regions(&range, |inside| moving.append(inside));
        let chunks = self.chunks.take(chunk_numbers(&range));
        moving.iter_mut().for_each(|region| region.range = shift(region.range.start)..shift(region.range.end));
        self.unmap(to..shift(range.end));
        self.edit_regions(&(to..shift(range.end)), |inside| *inside = moving);
        for (number, chunk) in chunks {
            self.chunks.insert(shift(number << CHUNK_BITS) >> CHUNK_BITS, chunk);
        }
    }

    /// Whether this has the mappings and the content of `earlier`, of which it is a later version.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        Rc::ptr_eq(&self.regions, &earlier.regions) && self.chunks.equals(&earlier.chunks)
    }

    fn edit_regions(&mut self, range: &Range<u64>, change: impl FnOnce(&mut Vec<Region>)) {
        let aligned = range.start.is_multiple_of(PAGE_SIZE) && range.end.is_multiple_of(PAGE_SIZE);
        assert!(aligned && range.start <= range.end, "{range:#x?} is not a range of whole pages");
        let has_code = |regions: &[Region]| regions.iter().any(|region| region.permissions.execute);
        let has_constants = |regions: &[Region]| regions.iter().any(Region::is_constant);
        self.loan.set(0);
        Rc::make_mut(&mut self.regions).edit(range, |inside| {
            let (had_code, had_constants) = (has_code(inside), has_constants(inside));
            change(inside);
            if had_code || has_code(inside) {
                self.code_version = unique_number();
            }
            if had_constants || has_constants(inside) {
                self.constants_version = unique_number();
            }
        });
    }

    /// All regions, from low addresses to high.
    pub fn regions(&self) -> &[Region] {
        &self.regions.0
    }

    /// The region that holds `address`.
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        self.regions.at(address)
    }
}

/// Reading and writing. An access that faults changes nothing.
impl Memory {
    /// Whether `length` bytes at `address` allow `access`; if not, where the first fault is.
    pub fn check(&self, address: u64, length: u64, access: Access) -> Result<(), Fault> {
        self.check_as(address, length, Some(access))
    }

    /// With no `access`, it is enough that they are mapped.
    fn check_as(&self, mut address: u64, length: u64, access: Option<Access>) -> Result<(), Fault> {
        let end = u128::from(address) + u128::from(length);
        while u128::from(address) < end {
            address = region_for(&self.regions, address, access)?.range.end;
        }
        Ok(())
    }

    /// Reads a little-endian word of one to eight bytes. Panics on another size.
    #[inline]
    pub fn load(&self, address: u64, size: usize) -> Result<Value, Fault> {
        assert!((1..=8).contains(&size), "a word has one to eight bytes");
        let offset = split(address).1;
        if offset + size > CHUNK_SIZE {
            return Ok(self.read(address, size)?.word(0, size));
        }
        Ok(match self.chunk(address, Access::Read)? {
            (bytes, None) => Value::Concrete(read_word(&bytes[offset..offset + size])),
            (bytes, Some(overlay)) => overlay.read(bytes, offset, size),
        })
    }

    /// Writes a little-endian word of one to eight bytes. Panics on another size.
    #[inline]
    pub fn store(&mut self, address: u64, size: usize, value: impl Into<Value>) -> Result<(), Fault> {
        assert!((1..=8).contains(&size), "a word has one to eight bytes");
        let (offset, value) = (split(address).1, value.into());
        if offset + size > CHUNK_SIZE {
            return self.store_across(address, size, value);
        }
        let chunk = self.chunk_mut(address, Some(Access::Write))?;
        let turns_symbolic = matches!(value, Value::Symbolic(_)) && chunk.overlay.is_empty();
        chunk.overlay.write(&mut chunk.bytes, offset, size, value);
        if turns_symbolic {
            self.loan.set(0);
        }
        Ok(())
    }

    #[cold]
    fn store_across(&mut self, address: u64, size: usize, value: Value) -> Result<(), Fault> {
        let mut bytes = Bytes::default();
        bytes.push(value, size);
        self.write(address, &bytes)
    }

    /// Reads `length` bytes.
    pub fn read(&self, address: u64, length: usize) -> Result<Bytes, Fault> {
        self.check(address, length as u64, Access::Read)?;
        let mut result = Bytes::from(Vec::with_capacity(length));
        for (start, range) in pieces(address, length) {
            let (bytes, overlay) = self.chunk(start, Access::Read)?;
            result.extend_from(bytes, overlay.unwrap_or(&Overlay::default()), range);
        }
        Ok(result)
    }

    /// Some of the bytes from `address` on, without a copy. There are none only if the first is symbolic or cannot be
    /// read.
    #[inline]
    pub fn concrete_at(&self, address: u64) -> &[u8] {
        let offset = split(address).1;
        self.chunk(address, Access::Read).map_or(&[], |(bytes, overlay)| {
            &bytes[offset..overlay.and_then(|overlay| overlay.first_from(offset)).unwrap_or(CHUNK_SIZE)]
        })
    }

    /// Writes `bytes`.
    pub fn write(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        self.write_as(address, bytes, Some(Access::Write))
    }

    /// Writes `bytes` whatever the mapping's rights, as a debugger can.
    pub fn patch(&mut self, address: u64, bytes: &Bytes) -> Result<(), Fault> {
        (self.code_version, self.constants_version) = (unique_number(), unique_number());
        self.write_as(address, bytes, None)
    }

    /// Writes each of `bytes` for the inputs on which its condition, `guard(position)`, holds.
    ///
    /// This is how a write of symbolic length, or to a symbolic address, stays on one path.
    pub fn write_where(&mut self, address: u64, bytes: &Bytes, guard: impl Fn(usize) -> Term) -> Result<(), Fault> {
        self.check(address, bytes.len() as u64, Access::Write)?;
        let old = self.read(address, bytes.len())?;
        let choose = |at| Term::ite(&guard(at), &bytes.byte(at).to_term(8), &old.byte(at).to_term(8));
        self.write(address, &(0..bytes.len()).map(choose).collect())
    }

    fn write_as(&mut self, address: u64, bytes: &Bytes, access: Option<Access>) -> Result<(), Fault> {
        self.check_as(address, bytes.len() as u64, access)?;
        if bytes.as_concrete().is_none() {
            self.loan.set(0);
        }
        for (start, range) in pieces(address, bytes.len()) {
            let (chunk, done) = (self.chunk_mut(start, access)?, (start - address) as usize);
            bytes.copy_to(done..done + range.len(), &mut chunk.bytes, &mut chunk.overlay, range.start);
        }
        Ok(())
    }

    /// The addresses of the chunks in `range` that may have been written since `earlier` was cloned from this.
    pub(crate) fn changed_since(&self, earlier: &Self, range: &Range<u64>) -> Vec<u64> {
        let mut numbers = self.chunks.written_among(chunk_numbers(range));
        numbers.retain(|&number| self.chunks.get(number).map(Rc::as_ptr) != earlier.chunks.get(number).map(Rc::as_ptr));
        numbers.sort_unstable();
        numbers.dedup();
        numbers.into_iter().map(|number| number << CHUNK_BITS).collect()
    }

    /// The chunk around `address`, and its overlay if it has symbolic bytes.
    #[inline]
    fn chunk(&self, address: u64, access: Access) -> Result<(&[u8; CHUNK_SIZE], Option<&Overlay>), Fault> {
        let (number, offset) = split(address);
        match self.chunks.get(number) {
            Some(chunk) if !chunk.permissions.allow(access) => {
                Err(Fault { address, access, cause: FaultCause::Protected })
            }
            Some(chunk) => Ok((&chunk.bytes, (!chunk.overlay.is_empty()).then_some(&chunk.overlay))),
            None => {
                let region = region_for(&self.regions, address, Some(access))?;
                Ok((region.initial_bytes(address - offset as u64).first_chunk().unwrap_or(&ZEROS), None))
            }
        }
    }

    #[inline]
    fn chunk_mut(&mut self, address: u64, access: Option<Access>) -> Result<&mut Chunk, Fault> {
        let (number, offset) = split(address);
        let chunk = self.chunks.entry(number, || {
            let region = region_for(&self.regions, address, access)?;
            let (initial, mut bytes) = (region.initial_bytes(address - offset as u64), ZEROS);
            let length = initial.len().min(CHUNK_SIZE);
            bytes[..length].copy_from_slice(&initial[..length]);
            self.loan.set(0);
            Ok(Chunk { overlay: Overlay::default(), permissions: region.permissions, bytes })
        })?;
        if let Some(access) = access.filter(|&access| !chunk.permissions.allow(access)) {
            return Err(Fault { address, access, cause: FaultCause::Protected });
        }
        if Rc::strong_count(chunk) > 1 {
            self.loan.set(0);
        }
        Ok(Rc::make_mut(chunk))
    }
}

#[inline]
fn region_for(regions: &Regions, address: u64, access: Option<Access>) -> Result<&Region, Fault> {
    let fault = |cause| Fault { address, access: access.unwrap_or(Access::Write), cause };
    let region = regions.at(address).ok_or(fault(FaultCause::Unmapped))?;
    let refusal = access.map_or_else(|| region.absence(), |access| region.refusal(access));
    refusal.map_or(Ok(region), |cause| Err(fault(cause)))
}

/// A chunk as compiled code sees it.
pub(crate) struct LentChunk {
    pub start: *mut u8,
    /// No byte of it is symbolic, so any access to it may bypass [`Memory`].
    pub all_concrete: bool,
}

/// What the code cache and the JIT need.
impl Memory {
    /// Two memories with the same version have the same bytes wherever they can execute and cannot write.
    pub(crate) fn code_version(&self) -> u64 {
        self.code_version
    }

    /// Two memories with the same version have the same bytes wherever they can read and cannot write.
    pub(crate) fn constants_version(&self) -> u64 {
        self.constants_version
    }

    /// Whether all that is mapped in `range` can be read and cannot be written.
    pub(crate) fn is_constant(&self, range: Range<u64>) -> bool {
        let mut regions = self.regions.from(range.start).iter().take_while(|region| region.range.start < range.end);
        range.is_empty() || regions.all(Region::is_constant)
    }

    /// Starts a time in which pointers from [`Self::lend`] stay valid, and returns its number. It ends with whatever
    /// moves or shares a chunk, makes one symbolic, or changes a mapping.
    pub(crate) fn start_loan(&mut self) -> u64 {
        self.loan.set(unique_number());
        self.loan.get()
    }

    pub(crate) fn loan(&self) -> u64 {
        self.loan.get()
    }

    /// The chunk that holds `size` bytes at `address`, if they are concrete, lie in one chunk and allow `access`.
    ///
    /// Lending for a write can move this one chunk. The loan goes on, and the borrower must forget where it was.
    pub(crate) fn lend(&mut self, address: u64, size: usize, access: Access) -> Option<LentChunk> {
        let offset = split(address).1;
        let (start, overlay) = if access == Access::Write {
            let loan = self.loan.get();
            self.chunk_mut(address, Some(access)).ok()?;
            self.loan.set(loan);
            let chunk = self.chunk_mut(address, Some(access)).ok()?;
            (chunk.bytes.as_mut_ptr(), (!chunk.overlay.is_empty()).then_some(&chunk.overlay))
        } else {
            let (bytes, overlay) = self.chunk(address, access).ok()?;
            (bytes.as_ptr().cast_mut(), overlay)
        };
        let usable = offset + size <= CHUNK_SIZE && !overlay.is_some_and(|it| it.covers_any(offset, offset + size));
        usable.then_some(LentChunk { start, all_concrete: overlay.is_none() })
    }
}
