//! What compiled code shares with its caller: where it stopped, and the table that maps guest addresses to ours.

use crate::bypass::{Bypass, Glance};
use crate::interpret::Shortcut;
use crate::memory::{Access, CHUNK_BITS, CHUNK_SIZE, Memory, read_word, write_word};
use crate::registers::Registers;

/// The table has an entry for each chunk of 64 MiB of addresses.
pub(super) const TLB_ENTRIES: usize = 1 << 16;

/// Where one chunk lies for one kind of access.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Translation {
    /// The guest address of the chunk's last byte, which is never zero; zero for an empty entry.
    pub tag: u64,
    /// What to add to a guest address to get ours.
    pub addend: u64,
}

#[repr(C)]
pub(super) struct Frame {
    pub pc: u64,
    pub fuel: i64,
    /// The answer of [`translate_address`]: a tag of zero if the access is for the interpreter.
    pub answer: Translation,
    registers: *mut Registers,
    memory: *mut Memory,
    /// The loan of `memory` under which the table was filled.
    loan: u64,
    /// The first `filled_count` are the entries that may be in use.
    filled_count: usize,
    /// For reads, then for writes.
    pub tlb: [[Translation; 2]; TLB_ENTRIES],
    filled: [u16; TLB_ENTRIES],
}

impl Frame {
    pub fn new() -> Box<Self> {
        // SAFETY: every field is an integer or a raw pointer, for which zero is a value. Zeroed memory comes from the
        // system untouched, so only the entries in use take any.
        unsafe { Box::new_zeroed().assume_init() }
    }

    /// Makes the table right for `memory`, and gives the slots of `registers`.
    #[inline]
    pub fn attach(&mut self, registers: &mut Registers, memory: &mut Memory) -> *mut u64 {
        self.renew(memory);
        (self.registers, self.memory) = (registers, memory);
        Registers::words_at(self.registers)
    }

    /// Where `size` concrete bytes at `address` lie for `access`. It holds until `memory` is next used.
    #[inline(always)]
    fn locate(&mut self, memory: &mut Memory, address: u64, size: usize, access: Access) -> Option<*mut u8> {
        self.renew(memory);
        let known = self.tlb[(address >> CHUNK_BITS) as usize % TLB_ENTRIES][usize::from(access == Access::Write)];
        let is_known = known.tag == address.wrapping_add(size as u64 - 1) | (CHUNK_SIZE as u64 - 1);
        let addend = if is_known { known.addend } else { self.translate(memory, address, size, access)?.addend };
        Some(address.wrapping_add(addend) as *mut u8)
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
            self.tlb[usize::from(index)] = Default::default();
        }
    }

    #[inline(never)]
    fn translate(&mut self, memory: &mut Memory, address: u64, size: usize, access: Access) -> Option<Translation> {
        let index = (address >> CHUNK_BITS) as usize % TLB_ENTRIES;
        if access == Access::Write {
            // The chunk may be about to move.
            self.tlb[index][0].tag = 0;
        }
        let chunk = memory.lend(address, size, access)?;
        let tag = address | (CHUNK_SIZE as u64 - 1);
        let translation =
            Translation { tag, addend: (chunk.start as u64).wrapping_sub(address >> CHUNK_BITS << CHUNK_BITS) };
        if chunk.all_concrete {
            if self.filled_count == TLB_ENTRIES {
                self.flush();
            }
            self.filled[self.filled_count] = index as u16;
            self.filled_count += 1;
            self.tlb[index][0] = translation;
            if access == Access::Write {
                self.tlb[index][1] = translation;
            }
        }
        Some(translation)
    }
}

impl Shortcut for Frame {
    #[inline(always)]
    fn load(&mut self, memory: &mut Memory, address: u64, size: usize) -> Option<u64> {
        let place = self.locate(memory, address, size, Access::Read)?;
        // SAFETY: `memory` has lent these bytes, and the loan still holds.
        Some(read_word(unsafe { std::slice::from_raw_parts(place, size) }))
    }

    #[inline(always)]
    fn store(&mut self, memory: &mut Memory, address: u64, size: usize, word: u64) -> bool {
        let place = self.locate(memory, address, size, Access::Write);
        // SAFETY: `memory` has lent these bytes for writing, and the loan still holds.
        place.map(|place| write_word(unsafe { std::slice::from_raw_parts_mut(place, size) }, word)).is_some()
    }
}

/// The number that tells [`translate_address`] what an access is.
pub(super) fn describe_access(size: u32, access: Access) -> i64 {
    i64::from(size) * 2 + i64::from(access == Access::Write)
}

/// Called by compiled code for an address that the table lacks.
///
/// # Safety
/// `frame` must be the frame of the running region, attached to a memory that nothing else uses meanwhile.
pub(super) unsafe extern "C" fn translate_address(frame: *mut Frame, address: u64, description: u64) {
    // SAFETY: the caller's promise.
    let (frame, memory) = unsafe { (&mut *frame, &mut *(*frame).memory) };
    let access = if description & 1 == 0 { Access::Read } else { Access::Write };
    frame.answer = frame.translate(memory, address, description as usize / 2, access).unwrap_or_default();
}

/// Called by compiled code before a block with a bypass. Gives zero if it passes.
///
/// # Safety
/// As for [`translate_address`], and `bypass` must be alive.
pub(super) unsafe extern "C" fn fails_bypass(frame: *const Frame, bypass: *const Bypass) -> u64 {
    // SAFETY: the caller's promise. Compiled code has written each register through to its slot.
    let (frame, bypass, glance) = unsafe { (&*frame, &*bypass, Glance::new(&*(*frame).registers, &*(*frame).memory)) };
    let rest_of_chunk = |address: u64| {
        let [Translation { tag, addend }, _] = frame.tlb[(address >> CHUNK_BITS) as usize % TLB_ENTRIES];
        (tag == address | (CHUNK_SIZE as u64 - 1)).then(|| {
            // SAFETY: the table holds only chunks that are lent, and a glance cannot end the loan.
            unsafe {
                std::slice::from_raw_parts(address.wrapping_add(addend) as *const u8, (tag - address) as usize + 1)
            }
        })
    };
    (!bypass.passes(&glance.with_shortcut(&rest_of_chunk))).into()
}
