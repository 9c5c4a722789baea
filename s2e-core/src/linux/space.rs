//! The layout of an address space: where new mappings go, and what the kernel remembers about them.

use std::ops::Range;
use std::rc::Rc;

use super::Machine;
use super::file_bytes::FileBytes;
use super::fs::Entry;
use super::module::Module;
use crate::memory::{Backing, Memory, PAGE_SIZE, Permissions};
use crate::x86::Bitness;

/// A 64-bit kernel checks the buffers of every process against this end of user space.
pub(super) const USER_END_64: u64 = 0x7fff_ffff_f000;
pub(super) const STACK_SIZE: u64 = 8 << 20;
/// Nothing can be mapped below this.
pub(super) const LOWEST_ADDRESS: u64 = PAGE_SIZE;

/// The addresses that Linux gives a process without ASLR.
pub(super) struct Layout {
    /// The end of user space, and the top of the stack.
    pub user_end: u64,
    /// Mappings without an address are placed downward from here.
    pub mappings_end: u64,
    /// Where a position-independent program goes that has a dynamic loader.
    pub movable_base: u64,
    pub vdso_size: u64,
    /// From here up lies the engine's own memory, as far as can be from what Linux places.
    pub aside: u64,
}

impl Layout {
    pub fn of(bitness: Bitness) -> &'static Self {
        match bitness {
            Bitness::Bits32 => &Self {
                user_end: 0xffff_e000,
                mappings_end: 0xf7ff_e000,
                movable_base: 0x5655_5000,
                vdso_size: 9 * PAGE_SIZE,
                aside: 0x9000_0000,
            },
            Bitness::Bits64 => &Self {
                user_end: USER_END_64,
                mappings_end: 0x7fff_f7ff_f000,
                movable_base: 0x5555_5555_4aaa,
                vdso_size: 8 * PAGE_SIZE,
                aside: 0x2000_0000_0000,
            },
        }
    }
}

impl Machine {
    pub(super) fn layout(&self) -> &'static Layout {
        Layout::of(self.bitness())
    }

    /// Room for `size` bytes of the engine's own, with a free page on either side.
    pub(crate) fn room_aside(&self, size: u64) -> Option<u64> {
        let mut start = self.layout().aside;
        for region in self.memory.regions() {
            if region.range.end + PAGE_SIZE > start && region.range.start < start + size + PAGE_SIZE {
                start = region.range.end + PAGE_SIZE;
            }
        }
        (start + size < self.layout().mappings_end).then_some(start)
    }
}

pub(super) fn page_down(address: u64) -> u64 {
    address & !(PAGE_SIZE - 1)
}

/// Wraps to zero in the last page, as Linux does.
pub(super) fn page_up(address: u64) -> u64 {
    page_down(address.wrapping_add(PAGE_SIZE - 1))
}

pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

/// A range that is more than private, anonymous memory.
#[derive(Clone)]
pub(super) struct Mapping {
    pub range: Range<u64>,
    /// The file, and the offset in it of the range's start. Shared anonymous memory has a file of its own.
    pub file: Option<(Entry, u64)>,
    pub is_shared: bool,
    /// Whether `mprotect` may make it writable.
    pub may_write: bool,
}

impl Mapping {
    fn part(&self, range: Range<u64>) -> Option<Self> {
        let range = range.start.max(self.range.start)..range.end.min(self.range.end);
        let file = self.file.clone().map(|(entry, offset)| (entry, offset + (range.start - self.range.start)));
        (!range.is_empty()).then_some(Self { range, file, ..*self })
    }
}

#[derive(Clone, Default)]
pub(super) struct Space {
    /// From the first program break to the current one.
    pub heap: Range<u64>,
    /// Where Linux has its vDSO. There is none here, but leaving room for it keeps all other addresses the same.
    pub reserved: Range<u64>,
    /// `madvise` was told to keep some memory from a child.
    pub has_fork_advice: bool,
    /// What can be read can be executed, as in a 32-bit program that does not say what its stack needs.
    pub executes_data: bool,
    mappings: Rc<Vec<Mapping>>,
    modules: Rc<Vec<Module>>,
}

impl Space {
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// What a mapping gets that asks for `rights`.
    pub fn granted(&self, rights: Permissions) -> Permissions {
        Permissions { execute: rights.execute || rights.read && self.executes_data, ..rights }
    }

    pub fn add_module(&mut self, module: Module) {
        if !self.modules.contains(&module) {
            Rc::make_mut(&mut self.modules).push(module);
        }
    }

    pub fn mappings_in(&self, range: Range<u64>) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(move |mapping| overlap(&mapping.range, &range))
    }

    pub fn shared_mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().filter(|mapping| mapping.is_shared)
    }

    pub fn record(&mut self, mapping: Mapping) {
        Rc::make_mut(&mut self.mappings).push(mapping);
    }

    /// Forgets the mappings in `range`, and any library that lies wholly within it.
    pub fn forget(&mut self, range: &Range<u64>) {
        if self.mappings_in(range.clone()).next().is_some() {
            let outside = |mapping: &Mapping| [mapping.part(0..range.start), mapping.part(range.end..u64::MAX)];
            self.mappings = Rc::new(self.mappings.iter().flat_map(outside).flatten().collect());
        }
        let is_gone = |module: &Module| range.start <= module.range().start && module.range().end <= range.end;
        if let Some(before) = self.modules.iter().skip(1).position(is_gone) {
            Rc::make_mut(&mut self.modules).remove(before + 1);
            self.forget(range);
        }
    }

    pub fn is_free(&self, memory: &Memory, range: &Range<u64>) -> bool {
        let regions = memory.regions();
        let next = regions.get(regions.partition_point(|region| region.range.end <= range.start));
        !overlap(range, &self.reserved) && next.is_none_or(|region| range.end <= region.range.start)
    }

    /// The highest place below `end` that has room for `size` bytes.
    pub fn find_room(&self, memory: &Memory, size: u64, mut end: u64) -> Option<u64> {
        let mut taken = memory.regions().iter().rev().map(|region| &region.range).peekable();
        loop {
            let wanted = end.checked_sub(size).filter(|&start| start >= LOWEST_ADDRESS)?..end;
            while taken.next_if(|range| range.start >= end).is_some() {}
            match taken.peek().copied().into_iter().chain([&self.reserved]).find(|range| overlap(range, &wanted)) {
                Some(obstacle) => end = obstacle.start,
                None => return Some(wanted.start),
            }
        }
    }
}

/// Maps a private copy of `file` from `offset` on. Whole pages past its end are a bus error to touch.
pub(super) fn map_file(memory: &mut Memory, range: Range<u64>, rights: Permissions, file: &FileBytes, offset: u64) {
    let end = range.end.min(range.start + page_up(((**file).as_ref().len() as u64).saturating_sub(offset)));
    memory.map(range.start..end, rights, Backing::File(file.clone(), offset));
    if end < range.end {
        memory.map(end..range.end, rights, Backing::PastFile);
    }
}
