//! The state that the host CPU and the engine both start from, and how the engine runs it.

use std::rc::Rc;

use crate::ending::{Outcome, Signal};
use crate::memory::{Backing, Memory, PAGE_SIZE, Permissions};
use crate::registers::{Registers, Slot};
use crate::testing::{self, Route};
use crate::x86::flags::{DIRECTION_BIT, Flag};
use crate::x86::{Bitness, reg, segments};

/// A page of `int3` with the program in its middle. Both pages lie low, where a test process has nothing else.
pub const CODE: u64 = 0x1357_0000;
pub const START: u64 = CODE + PAGE_SIZE / 2;
pub const DATA: u64 = 0x1358_0000;
/// It changes the alignment of an address.
pub const GS_BASE: u64 = 0x1008;
/// What `gs` holds in 32-bit mode.
pub const GS_SELECTOR: u64 = segments::FIRST_OF_THREAD << 3 | 3;
/// The arithmetic flags, and the direction flag.
pub const FLAGS: u64 = 0xcd5;

#[derive(Clone, PartialEq, Eq)]
pub struct Machine {
    pub bitness: Bitness,
    pub pc: u64,
    pub general: [u64; 16],
    pub rflags: u64,
    pub vectors: [[u64; 4]; 16],
    pub mxcsr: u64,
    /// The control word, the status word without its summary bits, and the registers in use.
    pub x87: [u64; 3],
    /// From the top down.
    pub stack: [[u64; 2]; 8],
    pub data: Vec<u8>,
}

const X87_SLOTS: [Slot; 3] = [reg::X87_CONTROL, reg::X87_STATUS, reg::X87_IN_USE];

pub fn code_page(program: &[u8]) -> Vec<u8> {
    let mut page = vec![0xcc; PAGE_SIZE as usize];
    page[(START - CODE) as usize..][..program.len()].copy_from_slice(program);
    page
}

fn map_page(memory: &mut Memory, address: u64, permissions: Permissions, content: Vec<u8>) {
    memory.map(address..address + PAGE_SIZE, permissions, Backing::File(Rc::new(content), 0));
}

impl Machine {
    /// Without the registers, and the bits of them, that the mode lacks.
    pub fn in_mode(mut self, bitness: Bitness) -> Self {
        if bitness == Bitness::Bits32 {
            self.general.iter_mut().for_each(|value| *value &= u64::from(u32::MAX));
            self.general[8..].fill(0);
            self.vectors[8..].fill([0; 4]);
        }
        Self { bitness, ..self }
    }

    /// Writes as much of `bytes` as lies in the data page.
    pub fn poke(&mut self, address: u64, bytes: &[u8]) {
        for (offset, &byte) in (0..).zip(bytes) {
            if let Some(place) = self.data.get_mut(address.wrapping_add(offset).wrapping_sub(DATA) as usize) {
                *place = byte;
            }
        }
    }

    /// A line for each part that differs from `expected`.
    pub fn differences(&self, expected: &Self) -> Vec<String> {
        let parts = expected.parts().zip(self.parts()).filter(|(expected, found)| expected != found);
        parts
            .map(|((name, at, expected), (.., found))| format!("{name} {at:#x}: {found:#x}, not {expected:#x}"))
            .collect()
    }

    fn parts(&self) -> impl Iterator<Item = (&'static str, usize, u64)> {
        let data = self.data.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
        let groups: [(_, Vec<u64>); 8] = [
            ("pc", vec![self.pc]),
            ("register", self.general.into()),
            ("rflags", vec![self.rflags]),
            ("vector word", self.vectors.concat()),
            ("mxcsr", vec![self.mxcsr]),
            ("x87 word", self.x87.into()),
            ("x87 stack word", self.stack.concat()),
            ("data word", data),
        ];
        groups
            .into_iter()
            .flat_map(|(name, words)| words.into_iter().enumerate().map(move |(at, word)| (name, at, word)))
    }

    /// Runs `program` in the engine, until it gets to `until` or raises a signal.
    pub fn emulate(&self, route: Route, program: &[u8], until: u64) -> (Self, Option<Signal>) {
        let (mut registers, mut memory) = (self.registers(), Memory::default());
        map_page(&mut memory, CODE, Permissions::READ_EXECUTE, code_page(program));
        map_page(&mut memory, DATA, Permissions::READ_WRITE, self.data.clone());
        let signal = testing::run(route, &mut registers, &mut memory, until).map(|ending| match ending.outcome {
            Outcome::Signal(signal) => signal,
            _ => panic!("{ending:?}"),
        });
        let word = |slot| registers.word(slot);
        let end = Self {
            bitness: self.bitness,
            pc: registers.pc,
            general: std::array::from_fn(|number| word(Slot(number as u8))),
            rflags: pushed_flags(registers.clone()),
            vectors: std::array::from_fn(|number| reg::ymm(number).map(word)),
            mxcsr: word(reg::MXCSR) | word(reg::MXCSR_FLAGS) | word(reg::MXCSR_OTHER_FLAGS),
            stack: std::array::from_fn(|number| reg::st(number).map(word)),
            x87: X87_SLOTS.map(word),
            data: memory.read(DATA, self.data.len()).unwrap().as_concrete().unwrap().to_vec(),
        };
        (end, signal)
    }

    fn registers(&self) -> Registers {
        let mut registers = Registers::default();
        (registers.pc, registers.bitness) = (self.pc, self.bitness);
        if self.bitness == Bitness::Bits32 {
            registers.set(reg::GS_SELECTOR, GS_SELECTOR);
            registers.set(reg::THREAD_SEGMENTS[0], GS_BASE);
        }
        let bit = |position| self.rflags >> position & 1;
        let flags = [bit(Flag::Carry as u32), bit(Flag::Zero as u32), self.rflags & 0x894];
        let others = [
            (reg::DIRECTION, bit(DIRECTION_BIT)),
            (reg::GS_BASE, GS_BASE),
            (reg::MXCSR, self.mxcsr & !0x3f),
            (reg::MXCSR_FLAGS, self.mxcsr & 0x3f),
        ];
        ((0..).map(Slot).zip(self.general))
            .chain((0..16).flat_map(reg::ymm).zip(self.vectors.concat()))
            .chain((0..8).flat_map(reg::st).zip(self.stack.concat()))
            .chain(Slot::FLAGS_OPERANDS.into_iter().zip(flags))
            .chain(X87_SLOTS.into_iter().zip(self.x87))
            .chain(others)
            .for_each(|(slot, value)| registers.set(slot, value));
        registers
    }
}

/// The flags as a program would see them.
fn pushed_flags(mut registers: Registers) -> u64 {
    const PUSHFQ: u8 = 0x9c;
    let mut memory = Memory::default();
    map_page(&mut memory, CODE, Permissions::READ_EXECUTE, vec![PUSHFQ]);
    map_page(&mut memory, DATA, Permissions::READ_WRITE, Vec::new());
    (registers.pc, registers.bitness) = (CODE, Bitness::Bits64);
    registers.set(reg::RSP, DATA + 8);
    assert_eq!(testing::run(Route::Interpreted, &mut registers, &mut memory, CODE + 1), None);
    memory.load(DATA, 8).unwrap().as_concrete().unwrap()
}
