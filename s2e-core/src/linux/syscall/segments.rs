//! The segments through which a 32-bit thread finds its own variables.

use super::{Call, sized};
use crate::linux::failure::*;
use crate::registers::{Registers, Slot};
use crate::x86::reg::THREAD_SEGMENTS;
use crate::x86::segments::{FIRST_OF_THREAD, WITH_BASE};

/// The number that asks for any free descriptor.
const ANY: u64 = u32::MAX as u64;
/// The flags of a `struct user_desc`.
const IS_32_BIT: u64 = 1;
const READ_ONLY: u64 = 1 << 3;
const IN_PAGES: u64 = 1 << 4;
const NOT_PRESENT: u64 = 1 << 5;
const SPARE: u64 = 1 << 6;
const ALL_FLAGS: u64 = 0x7f;
const EMPTY: u64 = READ_ONLY | NOT_PRESENT;
const LARGEST_LIMIT: u64 = 0xf_ffff;

/// A `struct user_desc`.
pub(super) struct Segment {
    number: u64,
    /// As its slot holds it: the base, 20 bits of limit, and the flags.
    packed: u64,
}

fn slot_of(number: u64) -> Reply<Slot> {
    THREAD_SEGMENTS.get(number.wrapping_sub(FIRST_OF_THREAD) as usize).copied().ok_or(EINVAL)
}

impl Segment {
    pub fn install(&self, registers: &mut Registers) -> Reply<()> {
        registers.set(slot_of(self.number)?, self.packed);
        for [selector, base] in WITH_BASE {
            if registers.word(selector) == self.number << 3 | 3 {
                registers.set(base, self.packed & u64::from(u32::MAX));
                if self.packed == 0 {
                    registers.set(selector, 0);
                }
            }
        }
        Ok(())
    }
}

impl Call<'_, '_> {
    pub(super) fn segment_at(&mut self, address: u64) -> Reply<Segment> {
        let [number, base, limit] = self.load_sized(address, 4)?;
        let flags = self.pin(&self.machine.memory.load(address + 12, 1)?.truncate(7))?;
        if (base, limit) == (0, 0) && matches!(flags, 0 | EMPTY) {
            return Ok(Segment { number, packed: 0 });
        }
        require(flags & (IS_32_BIT | NOT_PRESENT) == IS_32_BIT, EINVAL)?;
        let is_whole = limit & LARGEST_LIMIT == LARGEST_LIMIT && flags & !SPARE == IS_32_BIT | IN_PAGES;
        require(is_whole, unsupported("a segment with a limit, or one that cannot be written"))?;
        Ok(Segment { number, packed: base | LARGEST_LIMIT << 32 | flags << 52 })
    }

    pub(super) fn set_thread_area(&mut self) -> Reply {
        let address = self.pointer(0)?;
        let mut segment = self.segment_at(address)?;
        if segment.number == ANY {
            let free = THREAD_SEGMENTS.iter().position(|&slot| self.machine.registers.word(slot) == 0);
            segment.number = FIRST_OF_THREAD + free.ok_or(ESRCH)? as u64;
            self.store(address, &sized(&[segment.number], 4))?;
        }
        segment.install(&mut self.machine.registers).map(|()| 0)
    }

    pub(super) fn get_thread_area(&mut self) -> Reply {
        let address = self.pointer(0)?;
        let number = self.load(address, 4)?;
        let packed = self.machine.registers.word(slot_of(number)?);
        let flags = if packed == 0 { EMPTY } else { packed >> 52 & ALL_FLAGS };
        self.store(address, &sized(&[number, packed, packed >> 32 & LARGEST_LIMIT, flags], 4))
    }
}
