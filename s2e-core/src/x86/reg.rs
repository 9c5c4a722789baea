//! The slots that hold the x86 registers.
//!
//! | Slots | Content |
//! |---|---|
//! | 0 to 15 | the general registers, in the order of their encoding |
//! | 16 to 19 | the arithmetic flags, as the operation that last set them |
//! | 20 to 31 | segment bases, the other flags, the control and status words, and the address of a fault |
//! | 32 to 63 | `xmm0` to `xmm15` |
//! | 64 to 95 | the upper halves of `ymm0` to `ymm15` |
//! | 96 to 111 | the x87 stack |
//! | 112 to 117 | segment selectors and descriptors, and the level of `cpuid` |
//!
//! A 32-bit program uses the low halves of the first eight general registers: `eax` is [`RAX`].

use crate::registers::Slot;

macro_rules! general_registers {
    ($($name:ident $number:literal)*) => {$(
        #[doc = concat!("The general register ", stringify!($name), ".")]
        pub const $name: Slot = Slot($number);
    )*};
}

general_registers! {
    RAX 0 RCX 1 RDX 2 RBX 3 RSP 4 RBP 5 RSI 6 RDI 7 R8 8 R9 9 R10 10 R11 11 R12 12 R13 13 R14 14 R15 15
}

/// The base of the `fs` segment, which is the thread pointer on x86-64.
pub const FS_BASE: Slot = Slot(20);
/// The base of the `gs` segment, which is the thread pointer on i386.
pub const GS_BASE: Slot = Slot(21);
/// The direction flag, as 0 or 1.
pub const DIRECTION: Slot = Slot(22);
/// The NT, AC and ID flags, at their places in `rflags`. They are kept, and have no effect.
pub(crate) const SYSTEM_FLAGS: Slot = Slot(23);
/// What `rdtsc` last gave.
pub(crate) const TIME_STAMP: Slot = Slot(24);
/// The control bits of `mxcsr`, at their places. They are apart from the exception flags, so that they stay concrete
/// when those depend on the input.
pub const MXCSR: Slot = Slot(25);
/// The six sticky exception flags of `mxcsr`, as far as concrete operands raised them.
pub const MXCSR_FLAGS: Slot = Slot::STICKY;
/// The other exception flags of `mxcsr`. A flag is set if it is set in either slot.
pub const MXCSR_OTHER_FLAGS: Slot = Slot::STICKY_TERMS;
/// The x87 control word.
pub const X87_CONTROL: Slot = Slot(27);
/// The x87 status word, without the two bits that say that an unmasked exception is pending.
pub const X87_STATUS: Slot = Slot(28);
/// One bit for each x87 register that is in use.
pub(crate) const X87_IN_USE: Slot = Slot(29);
/// 1 if `cpuid` reports x86-64-v3, and 0 if it reports the baseline.
pub(crate) const REPORTS_V3: Slot = Slot(112);
/// What a 32-bit program has loaded into `fs` and `gs`.
pub(crate) const FS_SELECTOR: Slot = Slot(113);
pub(crate) const GS_SELECTOR: Slot = Slot(114);
/// The segments that a 32-bit thread has defined: zero for none, and else one whose low half is the base.
pub(crate) const THREAD_SEGMENTS: [Slot; 3] = [Slot(115), Slot(116), Slot(117)];

/// Every exception masked, and rounding to nearest.
pub(super) const INITIAL_MXCSR: u64 = 0x1f80;
/// Every exception masked, rounding to nearest, and full precision.
pub(super) const INITIAL_X87_CONTROL: u64 = 0x37f;

/// The low and the high half of an `xmm` register.
///
/// # Panics
///
/// If `number` is not below 16.
pub const fn xmm(number: usize) -> [Slot; 2] {
    assert!(number < 16, "there are 16 xmm registers");
    [Slot(32 + 2 * number as u8), Slot(33 + 2 * number as u8)]
}

/// The four quarters of a `ymm` register, from the lowest.
///
/// # Panics
///
/// If `number` is not below 16.
pub const fn ymm(number: usize) -> [Slot; 4] {
    let [first, second] = xmm(number);
    [first, second, Slot(first.0 + 32), Slot(second.0 + 32)]
}

/// The significand, and the sign and exponent, of `st(number)`.
pub(crate) const fn st(number: usize) -> [Slot; 2] {
    assert!(number < 8, "there are 8 x87 registers");
    [Slot(96 + 2 * number as u8), Slot(97 + 2 * number as u8)]
}

/// The slots that must be equal in two states that are joined, because they steer the CPU or the engine.
pub(crate) fn fixed_in_a_merge() -> impl Iterator<Item = Slot> {
    let others = (FS_BASE.0..xmm(0)[0].0).chain(REPORTS_V3.0..=THREAD_SEGMENTS[2].0).map(Slot);
    others.filter(|slot| ![MXCSR_FLAGS, MXCSR_OTHER_FLAGS].contains(slot)).chain([RSP])
}
