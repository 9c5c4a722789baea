//! What `cpuid` and `xgetbv` report: baseline x86-64, or x86-64-v3 to a program that would refuse less.
//!
//! The lifter runs the same instructions either way. With the baseline, libraries pick their SSE2 routines, which make
//! the smallest terms.
//!
//! glibc reads the features only of a vendor that it knows. It is AMD here, whose caches take two leaves to describe.

use super::float_state::{ALL_COMPONENTS, EXTENDED_AREA_SIZE, SAVED_UPPER_HALVES};
use super::lifter::Lifter;
use super::reg;
use crate::expr::BinaryOp;
use crate::ir::{Temp, Trap};

const fn text(bytes: &[u8; 4]) -> u32 {
    u32::from_le_bytes(*bytes)
}

/// The highest leaf of a range, with the vendor's name.
const fn vendor(highest_leaf: u32) -> [u32; 4] {
    [highest_leaf, text(b"Auth"), text(b"cAMD"), text(b"enti")]
}

/// Family 15, model 5, stepping 1: the first x86-64 CPUs.
const SIGNATURE: u32 = 0xf51;
/// FPU, TSC, CX8, CMOV, CLFLUSH, MMX, FXSR, SSE and SSE2. The loader refuses a CPU without the x87 unit or MMX.
const FEATURES: u32 = 1 | 1 << 4 | 1 << 8 | 1 << 15 | 1 << 19 | 1 << 23 | 1 << 24 | 1 << 25 | 1 << 26;
/// SYSCALL, NX and long mode.
const EXTENDED_FEATURES: u32 = 1 << 11 | 1 << 20 | 1 << 29;
const LINE_BYTES: u32 = 64;
/// 32 KiB in 8 ways.
const LEVEL_1_CACHE: u32 = 32 << 24 | 8 << 16 | 1 << 8 | LINE_BYTES;
/// 512 KiB; 6 stands for 8 ways.
const LEVEL_2_CACHE: u32 = 512 << 16 | 6 << 12 | 1 << 8 | LINE_BYTES;
/// 16 units of 512 KiB; 8 stands for 16 ways.
const LEVEL_3_CACHE: u32 = 16 << 18 | 8 << 12 | 1 << 8 | LINE_BYTES;

/// Each leaf's `eax`, `ebx`, `ecx` and `edx`. All other leaves are zero.
const LEAVES: [(u32, [u32; 4]); 7] = [
    (0, vendor(1)),
    (1, [SIGNATURE, (LINE_BYTES / 8) << 8, 0, FEATURES]),
    (0x8000_0000, vendor(0x8000_0008)),
    (0x8000_0001, [SIGNATURE, 0, 0, EXTENDED_FEATURES]),
    (0x8000_0005, [0, 0, LEVEL_1_CACHE, LEVEL_1_CACHE]),
    (0x8000_0006, [0, 0, LEVEL_2_CACHE, LEVEL_3_CACHE]),
    // The bits of a virtual and of a physical address.
    (0x8000_0008, [48 << 8 | 40, 0, 0, 0]),
];

/// Family 21, model 96, which has all of x86-64-v3. glibc keeps to string routines of 128 bits on it.
const V3_SIGNATURE: u32 = 0x66_0f01;
/// SSE3, SSSE3, FMA, CMPXCHG16B, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX and F16C.
const V3_FEATURES: u32 = 1 | 1 << 9 | 0b11 << 12 | 0b11 << 19 | 0b11 << 22 | 0b1111 << 26;
/// The leaves that have subleaves.
const MORE_FEATURES: u32 = 7;
const SAVED_STATE: u32 = 13;

/// The leaves, with their subleaves, that differ for x86-64-v3.
const V3_LEAVES: [(u32, u32, [u32; 4]); 6] = [
    (0, 0, vendor(SAVED_STATE)),
    (1, 0, [V3_SIGNATURE, (LINE_BYTES / 8) << 8, V3_FEATURES, FEATURES]),
    // BMI1, AVX2 and BMI2.
    (MORE_FEATURES, 0, [0, 1 << 3 | 1 << 5 | 1 << 8, 0, 0]),
    (SAVED_STATE, 0, [ALL_COMPONENTS as u32, EXTENDED_AREA_SIZE, EXTENDED_AREA_SIZE, 0]),
    (SAVED_STATE, 2, [EXTENDED_AREA_SIZE - SAVED_UPPER_HALVES as u32, SAVED_UPPER_HALVES as u32, 0, 0]),
    // LAHF and LZCNT.
    (0x8000_0001, 0, [V3_SIGNATURE, 0, 1 | 1 << 5, EXTENDED_FEATURES]),
];

impl Lifter {
    pub fn cpuid(&mut self) {
        let (leaf, subleaf) = (self.ir.get(reg::RAX, 32), self.ir.get(reg::RCX, 32));
        let (leaf, is_v3) = (self.ir.pin(leaf), self.ir.get(reg::REPORTS_V3, 1));
        let mut answer = [self.ir.constant(0, 32); 4];
        for (number, words) in LEAVES {
            let is_asked = self.ir.with_constant(BinaryOp::Eq, leaf, number.into());
            self.answer_if(is_asked, words, &mut answer);
        }
        for (number, part, words) in V3_LEAVES {
            let is_leaf = self.ir.with_constant(BinaryOp::Eq, leaf, number.into());
            let mut is_asked = self.ir.and(is_leaf, is_v3);
            if matches!(number, MORE_FEATURES | SAVED_STATE) {
                let is_part = self.ir.with_constant(BinaryOp::Eq, subleaf, part.into());
                is_asked = self.ir.and(is_asked, is_part);
            }
            self.answer_if(is_asked, words, &mut answer);
        }
        for (slot, word) in [reg::RAX, reg::RBX, reg::RCX, reg::RDX].into_iter().zip(answer) {
            self.ir.put(slot, word);
        }
    }

    /// A word that is zero here is zero in the leaf that it replaces too.
    fn answer_if(&mut self, is_asked: Temp, words: [u32; 4], answer: &mut [Temp; 4]) {
        for (chosen, word) in answer.iter_mut().zip(words).filter(|(_, word)| *word != 0) {
            let word = self.ir.constant(word.into(), 32);
            *chosen = self.ir.ite(is_asked, word, *chosen);
        }
    }

    /// The x87 and SSE state is always enabled, and that of AVX if `cpuid` reports it.
    pub fn xgetbv(&mut self) {
        let (number, last) = (self.ir.get(reg::RCX, 32), self.ir.constant(1, 32));
        let is_unknown = self.ir.ult(last, number);
        self.ir.trap_if(is_unknown, Trap::Protection);
        let components = [self.ir.constant(0b11, 2), self.ir.get(reg::REPORTS_V3, 1)];
        let enabled = self.join(&components);
        self.ir.put(reg::RAX, enabled);
        self.put_constant(reg::RDX, 0);
    }
}
