//! Any bytes run as code, system calls included, until a path ends in one of the ways that a user is told of.
//!
//! The first byte chooses the mode, and the next two the registers that are symbolic.

#![no_main]

use s2e_core::x86::{Bitness, reg};
use s2e_core::{Executor, Program};
use s2e_fuzz::{explore, program_around, scratch};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [mode, general, vectors, code @ ..] = bytes else { return };
    let (bitness, file) = (if mode & 1 == 0 { Bitness::Bits64 } else { Bitness::Bits32 }, scratch("program"));
    std::fs::write(&file, program_around(&[code, &[0xcc]].concat(), bitness)).unwrap();
    let mut state = Program::load(&file).unwrap().start().symbolic_stdin(4).build().unwrap();

    // The others point to memory, so that an operand there does not end most runs.
    let data = state.symbolic_bytes(32);
    let mut content = s2e_core::memory::Bytes::from(vec![1; 512]);
    content.write(128, &data);
    let pointer = state.allocate(&content);
    for (position, register) in
        [reg::RAX, reg::RCX, reg::RDX, reg::RBX, reg::RBP, reg::RSI, reg::RDI].into_iter().enumerate()
    {
        match general >> position & 1 {
            0 => state.set_register(register, pointer + 32 * position as u64),
            _ => {
                let value = state.symbolic(bitness.bits());
                state.set_register(register, value);
            }
        }
    }
    for half in (0..8).filter(|number| vectors >> number & 1 != 0).flat_map(reg::xmm) {
        let value = state.symbolic(64);
        state.set_register(half, value);
    }
    explore(Executor::new(state));
});
