//! What compiled code shares with its caller: the tables that map guest addresses to our memory and to our code.

use std::ops::{Deref, DerefMut};

use rustix::mm::ProtFlags;

use super::convention::Pair;
use super::mapping::Mapping;
use crate::bypass::{Bypass, Glance};
use crate::interpret::Shortcut;
use crate::ir::{Block, Statement};
use crate::memory::{Access, CHUNK_BITS, CHUNK_SIZE, Memory, read_word, write_word};
use crate::registers::Registers;

/// The table has an entry for each chunk of 64 MiB of addresses.
pub(super) const TLB_ENTRIES: usize = 1 << 16;
pub(super) const MOST_BLOCKS: usize = 1 << 17;
/// No operation spills more than four times.
const MOST_SPILLS: usize = 4 * Block::MAX_TEMPS;
/// An offset that stays far outside its chunk whatever is added to it.
const OUTSIDE: u64 = 1 << 62;

/// Where one chunk lies for one kind of access.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Translation {
    /// The guest's address of its first byte.
    pub start: u64,
    /// Ours.
    pub host: u64,
}

impl Translation {
    /// An entry that no address with this `index` fits. All but the first are zero.
    fn empty(index: usize) -> Self {
        Self { start: if index == 0 { CHUNK_SIZE as u64 } else { 0 }, host: 0 }
    }
}

/// The code for a target of a computed jump. It is found by the low 16 bits of its key.
#[repr(C)]
pub(super) struct Door {
    pub key: u64,
    pub code: u64,
}

#[repr(C)]
pub(super) struct Frame {
    /// The target of a computed jump that has no door.
    pub pc: u64,
    /// For [`compute`].
    pub operands: [u64; 3],
    registers: *mut Registers,
    memory: *mut Memory,
    /// The loan of `memory` under which the table was filled.
    loan: u64,
    /// The first `filled_count` are the entries that may be in use.
    filled_count: usize,
    pub spills: [u64; MOST_SPILLS],
    /// For each block, the bits of the [gauge](super::gauge) that bar it.
    pub barred: [u64; MOST_BLOCKS],
    pub doors: [Door; 1 << u16::BITS],
    /// For reads, then for writes.
    pub tlb: [[Translation; 2]; TLB_ENTRIES],
    filled: [u16; TLB_ENTRIES],
}

/// A frame in memory of its own.
pub(super) struct OwnFrame(Mapping);

impl OwnFrame {
    pub fn new() -> Option<Self> {
        let mut frame = Self(Mapping::new(size_of::<Frame>(), ProtFlags::empty())?);
        (frame.tlb[0], frame.doors[0].key) = ([Translation::empty(0); 2], 1);
        Some(frame)
    }
}

impl Deref for OwnFrame {
    type Target = Frame;

    #[inline(always)]
    fn deref(&self) -> &Frame {
        // SAFETY: the mapping has a frame's size. Every field is an integer or a raw pointer, for which zero is a value.
        unsafe { &*self.0.start.cast() }
    }
}

impl DerefMut for OwnFrame {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Frame {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.0.start.cast() }
    }
}

#[inline(always)]
pub(super) fn tlb_index(address: u64) -> usize {
    (address >> CHUNK_BITS) as usize % TLB_ENTRIES
}

impl Frame {
    /// Makes the table right for `memory`, and gives the slots of `registers`.
    #[inline]
    pub fn attach(&mut self, registers: &mut Registers, memory: &mut Memory) -> *mut u64 {
        self.renew(memory);
        (self.registers, self.memory) = (registers, memory);
        Registers::words_at(self.registers)
    }

    #[inline(always)]
    fn renew(&mut self, memory: &mut Memory) {
        if self.loan == 0 || memory.loan() != self.loan {
            self.flush();
            self.loan = memory.start_loan();
        }
    }

    #[inline(never)]
    fn flush(&mut self) {
        for &index in &self.filled[..std::mem::take(&mut self.filled_count)] {
            self.tlb[usize::from(index)] = [Translation::empty(index.into()); 2];
        }
    }

    /// The chunk and the offset of `size` bytes at `address`, if the table has them.
    #[inline(always)]
    fn look_up(&self, address: u64, size: usize, access: Access) -> Option<Pair> {
        let Translation { start, host } = self.tlb[tlb_index(address)][usize::from(access == Access::Write)];
        Some(Pair(host, address.wrapping_sub(start))).filter(|&Pair(_, offset)| offset <= (CHUNK_SIZE - size) as u64)
    }

    /// Two words whose sum is where `size` concrete bytes at `address` lie for `access`. If the second is an offset in a
    /// chunk, all of that chunk allows the same. It holds until `memory` is next used.
    #[inline(always)]
    fn locate(&mut self, memory: &mut Memory, address: u64, size: usize, access: Access) -> Option<Pair> {
        self.look_up(address, size, access).or_else(|| self.translate(memory, address, size, access))
    }

    #[inline(never)]
    fn translate(&mut self, memory: &mut Memory, address: u64, size: usize, access: Access) -> Option<Pair> {
        let (index, offset) = (tlb_index(address), address % CHUNK_SIZE as u64);
        if access == Access::Write {
            // The chunk may be about to move.
            self.tlb[index][0] = Translation::empty(index);
        }
        let chunk = memory.lend(address, size, access)?;
        let host = chunk.start as u64;
        if !chunk.all_concrete {
            return Some(Pair((host + offset).wrapping_sub(OUTSIDE), OUTSIDE));
        }
        if self.filled_count == TLB_ENTRIES {
            self.flush();
        }
        self.filled[self.filled_count] = index as u16;
        self.filled_count += 1;
        self.tlb[index][..=usize::from(access == Access::Write)].fill(Translation { start: address - offset, host });
        Some(Pair(host, offset))
    }
}

impl Shortcut for Frame {
    #[inline(always)]
    fn load(&mut self, memory: &mut Memory, address: u64, size: usize) -> Option<u64> {
        self.renew(memory);
        let Pair(chunk, offset) = self.locate(memory, address, size, Access::Read)?;
        // SAFETY: `memory` has lent these bytes, and the loan still holds.
        Some(read_word(unsafe { std::slice::from_raw_parts(chunk.wrapping_add(offset) as *const u8, size) }))
    }

    #[inline(always)]
    fn store(&mut self, memory: &mut Memory, address: u64, size: usize, word: u64) -> bool {
        self.renew(memory);
        let Some(Pair(chunk, offset)) = self.locate(memory, address, size, Access::Write) else { return false };
        // SAFETY: `memory` has lent these bytes for writing, and the loan still holds.
        write_word(unsafe { std::slice::from_raw_parts_mut(chunk.wrapping_add(offset) as *mut u8, size) }, word);
        true
    }
}

/// What compiled code calls through [`Routines::call_out`](super::convention::Routines::call_out).
///
/// # Safety
/// The frame must be that of the running code, attached to a memory that nothing else uses meanwhile. If the word is an
/// address of ours, what it points to must be alive.
pub(super) type Helper = unsafe extern "C" fn(&mut Frame, u64) -> Pair;

/// The helper that is [`Frame::locate`] for such an access, and gives zeros if that is for the interpreter.
pub(super) fn locator(size: u32, access: Access) -> Helper {
    unsafe extern "C" fn locate<const SIZE: usize, const WRITES: bool>(frame: &mut Frame, address: u64) -> Pair {
        // SAFETY: the promise of a helper's caller.
        let memory = unsafe { &mut *frame.memory };
        frame.locate(memory, address, SIZE, if WRITES { Access::Write } else { Access::Read }).unwrap_or_default()
    }
    const ALL: [[Helper; 4]; 2] = [
        [locate::<1, false>, locate::<2, false>, locate::<4, false>, locate::<8, false>],
        [locate::<1, true>, locate::<2, true>, locate::<4, true>, locate::<8, true>],
    ];
    ALL[usize::from(access == Access::Write)][size.ilog2() as usize]
}

/// A [`Helper`] that gives zero unless the bypass passes.
pub(super) unsafe extern "C" fn passes(frame: &mut Frame, bypass: u64) -> Pair {
    // SAFETY: the promise of a helper's caller.
    let (bypass, glance) = unsafe { (&*(bypass as *const Bypass), Glance::new(&*frame.registers, &*frame.memory)) };
    let rest_of_chunk = |address: u64| {
        let Pair(chunk, offset) = frame.look_up(address, 1, Access::Read)?;
        // SAFETY: the table holds only chunks that are lent, and a glance cannot end the loan.
        Some(unsafe { std::slice::from_raw_parts((chunk + offset) as *const u8, CHUNK_SIZE - offset as usize) })
    };
    Pair(bypass.passes(&glance.with_shortcut(&rest_of_chunk)).into(), 0)
}

/// A [`Helper`] that computes a statement as the interpreter does. Its temps are numbered like the frame's operands.
pub(super) unsafe extern "C" fn compute(frame: &mut Frame, statement: u64) -> Pair {
    // SAFETY: the promise of a helper's caller.
    let Statement { op, result } = unsafe { &*(statement as *const Statement) };
    Pair(op.compute(result.width(), |temp| frame.operands[temp.index()]), 0)
}
