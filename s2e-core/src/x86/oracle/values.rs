//! Random values that favour the edges.

use fastrand::Rng;
use iced_x86::MemorySize;

use super::machine::{FLAGS, Machine, START};
use crate::expr::mask;
use crate::memory::PAGE_SIZE;
use crate::x86::reg;

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

pub fn integer(rng: &mut Rng, bits: u32) -> u64 {
    let near = |rng: &mut Rng, edge: u64| edge.wrapping_add_signed(rng.i64(-1..=1));
    let power = 1 << rng.u32(..bits);
    mask(bits)
        & match rng.u32(..8) {
            0 | 1 => near(rng, 0),
            2 => near(rng, 1 << (bits - 1)),
            3 => near(rng, power),
            4 => rng.i64(-70..70) as u64,
            5 => rng.u64(..) % power,
            _ => rng.u64(..),
        }
}

fn float(rng: &mut Rng, bits: u32) -> u64 {
    let fraction_bits = [10, 23, 52][bits.ilog2() as usize - 4];
    let highest = mask(bits - 1 - fraction_bits);
    let bias = highest / 2;
    // Where the format ends, where products leave it, and where integers and singles end.
    let edge = pick(
        rng,
        &[
            1,
            highest - 1,
            bias / 2,
            bias + bias / 2,
            bias + 31,
            bias + 63,
            bias + 127,
            bias.saturating_sub(126),
            bias + 15,
            bias - 14,
        ],
    );
    let exponent = match rng.u32(..10) {
        0 => 0,
        1 => highest,
        2..=4 => edge.saturating_add_signed(rng.i64(-1..=1)),
        5 => rng.u64(..highest),
        6 => (bias + rng.u64(..60)).saturating_sub(30),
        _ => bias - 1 + rng.u64(..3),
    };
    let fraction = match rng.u32(..4) {
        0 => 0,
        1 => rng.u64(..) << rng.u32(..fraction_bits) & mask(fraction_bits),
        _ => integer(rng, fraction_bits),
    };
    u64::from(rng.bool()) << (bits - 1) | exponent.min(highest) << fraction_bits | fraction
}

/// The significand and the head of an 80-bit float. A few are encodings that the CPU refuses.
fn extended(rng: &mut Rng) -> [u64; 2] {
    const BIAS: u64 = 0x3fff;
    let edges =
        [1, 2 * BIAS, BIAS / 2, BIAS + 15, BIAS + 31, BIAS + 63, BIAS + 127, BIAS - 126, BIAS + 1023, BIAS - 1022];
    let exponent = match rng.u32(..12) {
        0 => 0,
        1 => 2 * BIAS + 1,
        2..=4 => pick(rng, &edges).saturating_add_signed(rng.i64(-1..=1)),
        5..=7 => BIAS - 30 + rng.u64(..100),
        _ => BIAS - 1 + rng.u64(..4),
    };
    let fraction = [0, rng.u64(..) << rng.u32(..63), integer(rng, 63), rng.u64(..)][rng.usize(..4)] & mask(63);
    [u64::from((exponent == 0) == one_in(rng, 16)) << 63 | fraction, u64::from(rng.bool()) << 15 | exponent]
}

/// Lanes of floats if `element` is one, and otherwise of integers of any size.
fn word(rng: &mut Rng, element: MemorySize) -> u64 {
    let (bits, lane): (u32, fn(&mut Rng, u32) -> u64) = match element {
        MemorySize::Float16 => (16, float),
        MemorySize::Float32 => (32, float),
        MemorySize::Float64 => (64, float),
        _ => (pick(rng, &[8, 16, 32, 64, 64]), integer),
    };
    (0..64 / bits).fold(0, |word, number| word | lane(rng, bits) << (number * bits))
}

pub fn machine(rng: &mut Rng, element: MemorySize) -> Machine {
    let common = word(rng, element);
    let value = |rng: &mut Rng| match rng.u32(..12) {
        0 | 1 => common,
        2 => common ^ 1 << rng.u32(..64),
        _ => word(rng, element),
    };
    let pattern: Vec<u8> = (0..66).flat_map(|_| value(rng).to_le_bytes()).collect();
    let masks = if one_in(rng, 6) { rng.u64(..64) | rng.u64(..64) } else { 0x3f };
    let modes = if rng.bool() { rng.u64(..) & 0xe040 } else { 0 };
    let x87_control = if rng.bool() { rng.u64(..) & 0x1f3f | 0x40 | masks } else { reg::INITIAL_X87_CONTROL };
    let sticky = |rng: &mut Rng| if one_in(rng, 3) { rng.u64(..64) & rng.u64(..64) } else { 0 };
    let (status, shared) = (rng.u64(..) & 0x7f40 | sticky(rng), extended(rng));
    let in_use = if one_in(rng, 5) { rng.u8(..) } else { 0x7fu8.rotate_left(status as u32 >> 11 & 7) };
    Machine {
        bitness: crate::x86::Bitness::Bits64,
        pc: START,
        general: std::array::from_fn(|_| value(rng)),
        rflags: rng.u64(..) & FLAGS | 0x202,
        vectors: std::array::from_fn(|_| [(); 4].map(|()| value(rng))),
        mxcsr: modes | masks << 7 | sticky(rng),
        x87: [x87_control, status, in_use.into()],
        stack: std::array::from_fn(|_| if one_in(rng, 5) { shared } else { extended(rng) }),
        data: pattern.repeat(8)[..PAGE_SIZE as usize].to_vec(),
    }
}
