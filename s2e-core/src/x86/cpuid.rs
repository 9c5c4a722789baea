//! What `cpuid` reports: baseline x86-64 and no more, so that libraries pick routines that the lifter can run.
//!
//! glibc reads the features only of a vendor that it knows. It is AMD here, whose caches take two leaves to describe
//! and none with subleaves.

use super::lifter::Lifter;
use super::reg;
use crate::expr::BinaryOp;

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

impl Lifter {
    pub fn cpuid(&mut self) {
        let leaf = self.ir.get(reg::RAX, 32);
        let leaf = self.ir.pin(leaf);
        let mut answer = [self.ir.constant(0, 32); 4];
        for (number, words) in LEAVES {
            let is_asked = self.ir.with_constant(BinaryOp::Eq, leaf, number.into());
            for (chosen, word) in answer.iter_mut().zip(words).filter(|(_, word)| *word != 0) {
                let word = self.ir.constant(word.into(), 32);
                *chosen = self.ir.ite(is_asked, word, *chosen);
            }
        }
        for (slot, word) in [reg::RAX, reg::RBX, reg::RCX, reg::RDX].into_iter().zip(answer) {
            self.ir.put(slot, word);
        }
    }
}
