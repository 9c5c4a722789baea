//! Two checksums, each as `crc(initial, buffer, length)`. Their names are common, so a function is tried out first.

use s2e_core::memory::{Access, Memory};
use s2e_core::x86::reg;
use s2e_core::{State, Term};

use crate::call::{Call, Pass, Reply, require};
use crate::text::Text;

/// The lengths that a function is tried on, besides the longest of the call.
const TRIED_LENGTHS: [usize; 8] = [0, 1, 2, 3, 4, 9, 17, 67];
const LONGEST_TRIED: usize = 4096;
/// With more writable memory than this, nobody checks that a function leaves it alone.
const MOST_COMPARED: u64 = 1 << 28;

/// A reflected CRC that inverts its initial value.
pub struct Crc {
    width: u32,
    polynomial: u64,
    inverts_result: bool,
}

/// zlib's.
pub const CRC32: Crc = Crc { width: 32, polynomial: 0xedb8_8320, inverts_result: true };
/// From 0, it is CRC-16/MODBUS.
pub const CRC16: Crc = Crc { width: 16, polynomial: 0xa001, inverts_result: false };

impl Crc {
    pub fn model(&self, call: &mut Call) -> Reply {
        let buffer = call.concrete_argument(1, 64).filter(|&buffer| buffer != 0).ok_or(Pass::Real)?;
        call.real_if_concrete(
            buffer,
            call.concrete_argument(0, self.width).and(call.concrete_argument(2, 32)),
            |_| false,
        )?;
        // Nobody knows whether the function takes 32 bits of the length or 64.
        let length = call.argument(2, 64)?;
        require(length.range().1 <= u32::MAX.into())?;
        let most = call.most(&length);
        require(call.room(buffer, Access::Read).is_some_and(|(room, _)| most <= room))?;
        require(call.is_vouched_for || self.is_computed_by(call, (most as usize).min(LONGEST_TRIED)))?;
        let most = call.span(&length, std::iter::empty())?;
        Ok(self.of(&call.argument(0, self.width)?, &Text::new(call.bytes(buffer, most)?, &length)))
    }

    fn of(&self, initial: &Term, text: &Text) -> Term {
        let divide = |crc: u64, _| crc >> 1 ^ if crc & 1 == 1 { self.polynomial } else { 0 };
        let table: Vec<u64> = (0..256).map(|byte| (0..8).fold(byte, divide)).collect();
        let crc = (0..).zip(text.bytes()).fold(!initial, |crc, (index, byte)| {
            let low = crc.extract(0, 8) ^ byte;
            let entry = match low.as_constant() {
                Some(low) => Term::constant(table[low as usize], self.width),
                None => Term::lookup(&table, self.width, &low),
            };
            Term::ite(&text.has(index), &(entry ^ &crc >> 8), &crc)
        });
        if self.inverts_result { !crc } else { crc }
    }

    /// Whether the function gives this CRC on samples, and changes nothing but the stack.
    fn is_computed_by(&self, call: &mut Call, longest: usize) -> bool {
        let mut before = call.state().clone();
        let noise = |index: usize| ((index as u64 + 1).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        let sample: Vec<u8> = (0..=longest + TRIED_LENGTHS.iter().sum::<usize>()).map(noise).collect();
        let (function, address) = (before.pc(), before.allocate(&sample.clone().into()));
        let mut start = 0;
        TRIED_LENGTHS.into_iter().chain([longest]).all(|length| {
            let initial = Term::constant(0x8f3b_5d27 * (length as u64 % 3), self.width);
            let expected = self.of(&initial, &sample[start..start + length].into());
            let arguments = [initial.range().0, address + start as u64, length as u64];
            start += length;
            call.context.call(before.clone(), function, &arguments).is_some_and(|after| {
                after.register(reg::RAX).to_term(self.width) == expected && has_no_effect(&before, &after)
            })
        })
    }
}

fn has_no_effect(before: &State, after: &State) -> bool {
    let written = |state: &State| [state.machine().stdout().most_bytes(), state.machine().stderr().most_bytes()];
    let stack = before.register(reg::RSP).as_concrete().unwrap_or(0);
    let writable = before.memory().regions().iter().filter(|region| region.permissions.write);
    let ranges = writable.map(|it| if it.range.contains(&stack) { stack..it.range.end } else { it.range.clone() });
    written(before) == written(after)
        && ranges.clone().map(|range| range.end - range.start).sum::<u64>() <= MOST_COMPARED
        && ranges.into_iter().all(|range| is_same(before.memory(), after.memory(), range.start, range.end))
}

fn is_same(a: &Memory, b: &Memory, mut address: u64, end: u64) -> bool {
    while address < end {
        let (left, right) = (a.concrete_at(address), b.concrete_at(address));
        if !std::ptr::eq(left, right) && left != right || left.is_empty() && a.load(address, 1) != b.load(address, 1) {
            return false;
        }
        address += left.len().max(1) as u64;
    }
    true
}
