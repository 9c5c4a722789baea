//! The checker's own heap: blocks far apart, whose addresses are never used again.

use std::collections::BTreeMap;
use std::rc::Rc;

use rpds::RedBlackTreeMap;
use s2e_core::plugin::{Host, StateData, View};
use s2e_core::x86::Bitness;
use s2e_core::{Interrupt, StopReason, Term, Value};

const GAP: u64 = 512;
/// libc's string functions read whole vectors around a string, up to this far from it.
pub(super) const OVERREAD: u64 = 128;
/// What follows a block is not zero, so that a search for a missing terminator gets past [`OVERREAD`].
const FENCE: [u8; OVERREAD as usize + 64] = [0xfd; _];

#[derive(Clone)]
pub(super) struct Block {
    pub start: u64,
    pub size: Value,
    /// The most that `size` can be.
    pub capacity: u64,
    /// The return addresses of the calls.
    pub allocated_at: u64,
    pub freed_at: Option<u64>,
}

impl Block {
    /// The condition that `length` bytes at `address` are in the block, or within `slack` bytes of it.
    pub fn holds(&self, address: &Term, length: &Term, slack: u64) -> Term {
        let (offset, room) = (address - (self.start - slack), self.size.to_term(64) + 2 * slack);
        offset.ule(&room) & length.ule(&room - &offset)
    }
}

/// The heap of one process.
#[derive(Clone)]
pub(super) struct Arena {
    base: u64,
    size: u64,
    next: u64,
    blocks: Rc<RedBlackTreeMap<u64, Block>>,
}

/// By the id of their process.
#[derive(Clone, Default)]
struct Arenas(BTreeMap<u32, Arena>);

impl StateData for Arenas {
    fn merge(&mut self, other: &Self, _: &Term) -> bool {
        let same = |(ours, theirs): (&Arena, &Arena)| Rc::ptr_eq(&ours.blocks, &theirs.blocks);
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(same)
    }
}

impl Arena {
    /// The arena of the running process, if it has one.
    #[inline]
    pub fn of(view: &dyn View) -> Option<&Self> {
        view.data::<Arenas>()?.0.get(&view.process_id())
    }

    /// The same, if `address` is in it.
    #[inline]
    pub fn around(view: &dyn View, address: u64) -> Option<&Self> {
        Self::of(view).filter(|arena| address.wrapping_sub(arena.base) < arena.size)
    }

    /// Gives a new process a copy of the running one's.
    pub fn bequeath(host: &mut dyn Host, child: u32) {
        if let Some(arena) = Self::of(host).cloned() {
            arena.install(host, child);
        }
    }

    fn install(self, host: &mut dyn Host, process: u32) {
        host.data_mut::<Arenas>().0.insert(process, self);
    }

    pub fn contains(&self, address: &Term) -> Term {
        (address - self.base).ult(self.size)
    }

    /// The block whose half of the gaps around it `address` is in, or else the first or the last.
    #[inline]
    pub fn nearest(&self, address: u64) -> Option<&Block> {
        let before = self.blocks.range(..=address.saturating_add(GAP / 2)).next_back();
        before.or_else(|| self.blocks.first()).map(|(_, block)| block)
    }

    /// The blocks that are not freed and that an address from `least` to `most` can be near.
    pub fn live_between(&self, least: u64, most: u64) -> impl Iterator<Item = &Block> {
        let [first, last] = [least, most].map(|address| self.nearest(address).map_or(0, |block| block.start));
        self.blocks.range(first..=last).map(|(_, block)| block).filter(|block| block.freed_at.is_none())
    }

    /// Makes a block of zeros. It changes the state's data, so no question may follow it.
    pub fn allocate(
        host: &mut dyn Host,
        size: &Value,
        capacity: u64,
        alignment: u64,
        at: u64,
    ) -> Result<u64, Interrupt> {
        // `execve` unmaps the arena.
        let mut arena = Self::of(host).filter(|arena| host.load(arena.base, 1).is_ok()).cloned().unwrap_or_else(|| {
            // Blocks start far inside, so that a wild index in either direction still lands in the arena.
            let (size, margin) =
                if host.bitness() == Bitness::Bits32 { (1 << 30, 1 << 27) } else { (1 << 40, 1 << 39) };
            let base = host.reserve(size);
            Self { base, size, next: base + margin, blocks: Rc::default() }
        });
        let start = arena.next.next_multiple_of(alignment);
        arena.next = start + capacity + GAP;
        if arena.base == 0 || arena.next > arena.base + arena.size {
            return Err(Interrupt::stop(StopReason::Plugin, "the heap checker's addresses are used up"));
        }
        let block = Block { start, size: size.clone(), capacity, allocated_at: at, freed_at: None };
        Rc::make_mut(&mut arena.blocks).insert_mut(start, block);
        let process = host.process_id();
        arena.install(host, process);
        host.write(start + capacity, &FENCE[..].into())?;
        Ok(start)
    }

    pub fn free(host: &mut dyn Host, block: Block, at: u64) {
        let process = host.process_id();
        if let Some(arena) = host.data_mut::<Arenas>().0.get_mut(&process) {
            Rc::make_mut(&mut arena.blocks).insert_mut(block.start, Block { freed_at: Some(at), ..block });
        }
    }
}
