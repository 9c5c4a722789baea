//! Two checksums, each as `crc(initial, buffer, length)`.
//!
//! They apply only where the user binds them. Neither a name nor any number of samples shows that a function is this CRC
//! for every input.

use s2e_core::Term;
use s2e_core::memory::Access;
use s2e_core::plugin::Glance;

use crate::call::{Call, Pass, Reply, require};
use crate::concrete;
use crate::text::Text;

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
    pub fn is_concrete(&self, glance: &Glance) -> Option<()> {
        glance.number(0, self.width)?;
        concrete::search(glance, glance.number(1, 64)?, glance.number(2, 32)?, |_| None).ok().map(drop)
    }

    pub fn model(&self, call: &mut Call) -> Reply {
        let buffer = call.concrete_argument(1, 64).filter(|&buffer| buffer != 0).ok_or(Pass::Real)?;
        // Nobody knows whether the function takes 32 bits of the length or 64.
        let length = call.argument(2, 64)?;
        require(length.range().1 <= u32::MAX.into())?;
        let most = call.most(&length);
        require(call.room(buffer, Access::Read).is_some_and(|(room, _)| most <= room))?;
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
}
