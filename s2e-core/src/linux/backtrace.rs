//! The chain of calls that led to where a machine is.

use iced_x86::{Decoder, DecoderOptions, Mnemonic};

use super::Machine;
use super::elf::{FRAME_POINTER, FrameRegisters, Rule, STACK_POINTER};
use super::module::Place;
use crate::expr::Model;
use crate::memory::Access;
use crate::x86::reg::*;

const MOST_FRAMES: usize = 64;
/// How many words of the stack are searched for a return address, when nothing says where it is.
const SEARCH_WORDS: u64 = 128;

#[derive(Clone, Copy)]
struct Frame {
    pc: u64,
    registers: FrameRegisters,
    /// A frame below it had no unwind rule, so registers that it saved may be wrong.
    is_guessed: bool,
}

struct Stack<'a> {
    machine: &'a Machine,
    model: &'a Model,
}

impl Stack<'_> {
    fn word_size(&self) -> u64 {
        self.machine.bitness().bytes() as u64
    }

    fn word(&self, address: u64) -> Option<u64> {
        Some(self.machine.memory.load(address, self.word_size() as usize).ok()?.eval(self.model))
    }

    /// `instruction` is an address within the instruction that `frame` is executing.
    fn caller(&self, frame: &Frame, instruction: u64) -> Option<Frame> {
        let module = self.machine.module_at(instruction);
        let caller = match module.and_then(|module| module.image.unwind_rule(module.in_file(instruction))) {
            Some(rule) if frame.is_guessed && rule.base.0 != STACK_POINTER => {
                let caller = self.by_rule(frame, &rule).filter(|caller| self.follows_call(caller.pc));
                caller.or_else(|| self.by_search(frame, SEARCH_WORDS))?
            }
            Some(rule) => self.by_rule(frame, &rule)?,
            // A call through a wild pointer has only just pushed its return address.
            None if !self.is_code(instruction) => self.by_search(frame, 1).or_else(|| self.by_frame_pointer(frame))?,
            // So has a function at its first instruction, where the frame pointer is still its caller's.
            None if module.is_some_and(|module| module.starts_function(instruction)) => self.by_search(frame, 1)?,
            None => self.by_frame_pointer(frame).or_else(|| self.by_search(frame, SEARCH_WORDS))?,
        };
        let climbs = caller.registers[STACK_POINTER] > frame.registers[STACK_POINTER];
        (climbs && self.follows_call(caller.pc)).then_some(caller)
    }

    fn by_rule(&self, frame: &Frame, rule: &Rule) -> Option<Frame> {
        let top = frame.registers[rule.base.0].wrapping_add_signed(rule.base.1);
        let top = if rule.is_indirect { self.word(top)? } else { top };
        let mut registers = frame.registers;
        for (register, place) in registers.iter_mut().zip(rule.saved) {
            *register = place.and_then(|place| self.word(top.wrapping_add_signed(place.into()))).unwrap_or(*register);
        }
        if rule.is_indirect {
            // Such a function keeps its caller's frame pointer where its own points.
            registers[FRAME_POINTER] = self.word(frame.registers[FRAME_POINTER])?;
        }
        registers[STACK_POINTER] = top;
        Some(Frame { pc: self.word(top.wrapping_add_signed(rule.return_address?))?, registers, ..*frame })
    }

    fn by_frame_pointer(&self, frame: &Frame) -> Option<Frame> {
        let base = Some(frame.registers[FRAME_POINTER]).filter(|&base| base >= frame.registers[STACK_POINTER])?;
        let mut caller = self.returning_through(frame, base.checked_add(self.word_size())?)?;
        caller.registers[FRAME_POINTER] = self.word(base)?;
        Some(caller)
    }

    fn by_search(&self, frame: &Frame, words: u64) -> Option<Frame> {
        (0..words).find_map(|index| {
            self.returning_through(frame, frame.registers[STACK_POINTER].checked_add(self.word_size() * index)?)
        })
    }

    /// The caller, if the word at `slot` can be a return address.
    fn returning_through(&self, frame: &Frame, slot: u64) -> Option<Frame> {
        let mut caller = Frame { pc: self.word(slot).filter(|&pc| self.follows_call(pc))?, is_guessed: true, ..*frame };
        caller.registers[STACK_POINTER] = slot + self.word_size();
        Some(caller)
    }

    fn is_code(&self, address: u64) -> bool {
        self.machine.memory.check(address, 1, Access::Execute).is_ok()
    }

    fn follows_call(&self, address: u64) -> bool {
        let is_call = |length: usize| {
            let code = self.machine.memory.read(address.wrapping_sub(length as u64), length).ok()?;
            let instruction =
                Decoder::new(self.machine.bitness().bits(), code.as_concrete()?, DecoderOptions::NONE).decode();
            Some(instruction.mnemonic() == Mnemonic::Call && instruction.len() == length)
        };
        // The usual length comes first.
        self.is_code(address.wrapping_sub(1)) && [5, 2, 3, 4, 6, 7].into_iter().any(|it| is_call(it) == Some(true))
    }
}

impl Machine {
    /// The current address and then the return addresses, for the input in `model`. It ends where the stack stops
    /// making sense, and after 64 frames.
    pub fn call_stack(&self, model: &Model) -> Vec<u64> {
        let slots = [RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15];
        let registers = slots.map(|slot| self.registers.get(slot).eval(model));
        let mut frame = Frame { pc: self.registers.pc, registers, is_guessed: false };
        let (stack, mut addresses) = (Stack { machine: self, model }, vec![frame.pc]);
        while addresses.len() < MOST_FRAMES
            && let Some(caller) = stack.caller(&frame, instruction_of(addresses.len() - 1, frame.pc))
        {
            addresses.push(caller.pc);
            frame = caller;
        }
        addresses
    }

    /// Whether the instruction before `address` is a call, as it is for a return address.
    pub fn follows_call(&self, address: u64) -> bool {
        Stack { machine: self, model: &Model::default() }.follows_call(address)
    }

    /// [`Self::call_stack`] with names. A caller has the line of its call.
    pub fn backtrace(&self, model: &Model) -> Vec<Place> {
        let frames = self.call_stack(model).into_iter().enumerate();
        frames.map(|(depth, address)| self.describe_as(address, instruction_of(depth, address))).collect()
    }
}

/// A return address may already belong to the next line or function, so a caller is known by the byte before it.
fn instruction_of(depth: usize, address: u64) -> u64 {
    address - u64::from(depth > 0)
}
