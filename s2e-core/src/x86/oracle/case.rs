//! A short program with a state to start from, and what the manuals leave open about where it ends.

use std::cell::LazyCell;
use std::fmt;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, RflagsBits};

use super::generate::{accessed, decode};
use super::host;
use super::machine::{Machine, START};
use crate::ending::Signal;
use crate::testing::Route;
use crate::x86::flags::Flag;

pub struct Case {
    pub start: Machine,
    instructions: Vec<Instruction>,
    program: Vec<u8>,
    /// As iced's `RflagsBits`.
    undefined_flags: u32,
    /// Addresses whose content depends on the CPU.
    undefined_bytes: Vec<u64>,
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.instructions.iter().try_for_each(|instruction| write!(f, "{instruction}; "))?;
        let Machine { general, rflags, vectors, mxcsr, x87, stack, .. } = &self.start;
        write!(
            f,
            "{:02x?}\n{general:x?} rflags {rflags:x}\n{vectors:x?} mxcsr {mxcsr:x} x87 {x87:x?} {stack:x?}",
            self.program
        )
    }
}

const FLAG_BITS: [(Flag, u32); 6] = [
    (Flag::Carry, RflagsBits::CF),
    (Flag::Parity, RflagsBits::PF),
    (Flag::Adjust, RflagsBits::AF),
    (Flag::Zero, RflagsBits::ZF),
    (Flag::Sign, RflagsBits::SF),
    (Flag::Overflow, RflagsBits::OF),
];

impl Case {
    pub fn new(start: Machine) -> Self {
        Self { start, instructions: Vec::new(), program: Vec::new(), undefined_flags: 0, undefined_bytes: Vec::new() }
    }

    /// The address after the program.
    pub fn end(&self) -> u64 {
        START + self.program.len() as u64
    }

    /// Appends instructions, except those whose result would be undefined.
    pub fn push(&mut self, bytes: &[u8]) {
        let start = self.end();
        for instruction in decode(self.start.bitness, bytes, start) {
            self.push_one(instruction, &bytes[(instruction.ip() - start) as usize..][..instruction.len()]);
        }
    }

    fn push_one(&mut self, instruction: Instruction, bytes: &[u8]) {
        let before = LazyCell::new(|| host::run(&self.start, &self.program).0);
        let Some((modified, undefined)) = effect_on_flags(&instruction, || before.general[1]) else { return };
        let saves_codes = matches!(instruction.mnemonic(), Mnemonic::Fnstsw) && self.undefined_flags >= RflagsBits::C0;
        if saves_codes || instruction.rflags_read() & self.undefined_flags != 0 {
            return;
        }
        let open = match instruction.mnemonic() {
            // The last x87 instruction, and the mask of `mxcsr`.
            Mnemonic::Fxsave | Mnemonic::Fxsave64 => (6..24).chain(30..32).collect(),
            // Also whether a component counts as in use.
            Mnemonic::Xsave | Mnemonic::Xsave64 => (6..24).chain(30..32).chain([512]).collect(),
            Mnemonic::Fnstenv | Mnemonic::Fnsave => (12..26).collect(),
            // Some CPUs write only the selector's 16 bits.
            Mnemonic::Push if instruction.op0_register().is_segment_register() => (2..4).collect(),
            _ => Vec::new(),
        };
        self.undefined_bytes.extend(open.iter().map(|offset| accessed(&instruction, &before)[0].wrapping_add(*offset)));
        self.undefined_flags = self.undefined_flags & !modified | undefined;
        self.instructions.push(instruction);
        self.program.extend(bytes);
    }

    /// Runs it on the host and on each route, and gives the signal that all raised, or the first difference.
    pub fn check(&self, routes: &[Route]) -> Result<Option<Signal>, String> {
        let (mut expected, signal) = host::run(&self.start, &self.program);
        let until = if signal.is_none() { expected.pc } else { u64::MAX };
        for &route in routes {
            let (mut found, found_signal) = self.start.emulate(route, &self.program, until);
            let [control, status, _] = expected.x87;
            if signal.is_none() && found_signal == Some(Signal::FPE) && status & !control & 0x3f != 0 {
                // The host would raise it at the next x87 instruction.
                continue;
            }
            if signal.is_some() && found_signal == Some(Signal::FPE) && self.instructions.iter().any(rounds_to_memory) {
                // With both an unmasked exception and a bad address, the host looks at the address first.
                continue;
            }
            if found_signal != signal {
                return Err(format!("{route:?}: {found_signal:?}, not {signal:?}"));
            }
            if signal.is_some() && route == Route::Symbolic {
                // At a fault the engine may turn to an input whose address is surer to be unmapped.
                continue;
            }
            if signal.is_some() {
                // A faulting instruction leaves the registers alone, but may have stored a part or set a flag.
                (found.data, found.rflags, found.mxcsr) = (expected.data.clone(), expected.rflags, expected.mxcsr);
            }
            if signal.is_some()
                && self.instructions.iter().any(|it| matches!(it.mnemonic(), Mnemonic::Popa | Mnemonic::Popad))
            {
                // The host has loaded the registers that lie before the fault.
                found.general = expected.general;
            }
            if matches!(self.instructions[..], [.., last] if last.flow_control() == FlowControl::Interrupt) {
                // The host reports some of these after the instruction.
                found.pc = expected.pc;
            }
            for machine in [&mut expected, &mut found] {
                self.forget_undefined(machine);
            }
            if found != expected {
                return Err(format!("{route:?}: {}", found.differences(&expected).join("; ")));
            }
        }
        Ok(signal)
    }

    fn forget_undefined(&self, machine: &mut Machine) {
        for (flag, _) in FLAG_BITS.iter().filter(|(_, bit)| self.undefined_flags & bit != 0) {
            machine.rflags &= !(1 << *flag as u32);
        }
        let codes = [(RflagsBits::C0, 8), (RflagsBits::C1, 9), (RflagsBits::C2, 10), (RflagsBits::C3, 14)];
        for (_, position) in codes.iter().filter(|(bit, _)| self.undefined_flags & bit != 0) {
            machine.x87[1] &= !(1 << position);
        }
        self.undefined_bytes.iter().for_each(|&address| machine.poke(address, &[0]));
    }
}

fn rounds_to_memory(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Fst | Fstp | Fist | Fistp | Fisttp | Vcvtps2ph)
        && instruction.op0_kind() == OpKind::Memory
}

/// The flags that an instruction modifies, and those that it leaves undefined. `None` if its result is undefined too.
fn effect_on_flags(instruction: &Instruction, rcx: impl Fn() -> u64) -> Option<(u32, u32)> {
    use Mnemonic::*;
    let mnemonic = instruction.mnemonic();
    if instruction.is_string_instruction() {
        // It may be repeated zero times.
        return Some((0, 0));
    }
    if matches!(
        mnemonic,
        Fcomi | Fcomip | Fucomi | Fucomip | Fcmovb | Fcmovnb | Fcmove | Fcmovne | Fcmovbe | Fcmovnbe | Fcmovu | Fcmovnu
    ) {
        // The manuals and the CPUs disagree on whether these clear C1.
        return Some((instruction.rflags_modified(), instruction.rflags_undefined() | RflagsBits::C1));
    }
    if !matches!(mnemonic, Shl | Sal | Shr | Sar | Shld | Shrd | Rol | Ror | Rcl | Rcr) {
        return Some((instruction.rflags_modified(), instruction.rflags_undefined()));
    }
    let bits = instruction.op_code().memory_size().size() as u64 * 8;
    let last = instruction.op_count() - 1;
    let count = if instruction.op_kind(last) == OpKind::Register { rcx() } else { instruction.immediate(last) };
    let count = count % bits.max(32);
    let overflow = if count > 1 { RflagsBits::OF } else { 0 };
    let all = FLAG_BITS.iter().map(|(_, bit)| bit).sum();
    match mnemonic {
        _ if count == 0 => Some((0, 0)),
        // A whole turn through the carry flag keeps it.
        Rcl | Rcr => Some((RflagsBits::OF, overflow)),
        Rol | Ror => Some((RflagsBits::CF | RflagsBits::OF, overflow)),
        Shld | Shrd if count > bits => None,
        Shl | Sal | Shr if count >= bits => Some((all, RflagsBits::AF | RflagsBits::CF | overflow)),
        _ => Some((all, RflagsBits::AF | overflow)),
    }
}
