//! Decodes a block, and hands each instruction to the family that knows it.

use iced_x86::{Decoder, DecoderError, DecoderOptions, EncodingKind, Formatter, Instruction, IntelFormatter};

use super::{
    Bitness, arithmetic, bit_fields, bits, control, decimal, float_state, segments, shift, string, system, transfer,
    vector, x87,
};
use crate::ir::{Block, Builder, Destination, Exit, JumpKind, Temp};

/// What a block depends on besides its bytes.
pub(crate) struct LiftOptions<'a> {
    pub bitness: Bitness,
    /// The kind of lazy flags that the block will be entered with.
    pub entry_flags: u16,
    /// Whether the instruction at an address must start a block.
    pub ends_before: &'a dyn Fn(u64) -> bool,
}

/// Writes the IR of the lifter's current instruction.
pub(super) type Meaning = fn(&mut Lifter);

/// A block being lifted. Each family of instructions adds its methods.
pub(super) struct Lifter {
    pub ir: Builder,
    pub bitness: Bitness,
    pub instruction: Instruction,
    /// The address of the instruction's memory operand, once it has been computed.
    pub operand_address: Option<Temp>,
    /// Set by an instruction that ends the block.
    pub exit: Option<Exit>,
}

impl Lifter {
    fn new(address: u64, instruction: Instruction, entry_flags: u16, bitness: Bitness) -> Self {
        let mut ir = Builder::new(entry_flags);
        ir.begin_instruction(address);
        Self { ir, bitness, instruction, operand_address: None, exit: None }
    }

    fn cut_at(self, end: u64) -> Block {
        Block { is_cut: true, ..self.ir.finish(Exit::Jump(Destination::Direct(end), JumpKind::Plain), end) }
    }
}

/// A block at `address` that stays there, and turns lazy flags of one kind into the flags themselves.
pub(crate) fn spell_out_flags(kind: u16, address: u64, bitness: Bitness) -> Block {
    let mut lifter = Lifter::new(address, Instruction::default(), kind, bitness);
    lifter.update_flags(&[]);
    lifter.cut_at(address)
}

/// Lifts the block at `address`, where `code` is what can be executed from there on.
///
/// An instruction that cannot run, because it is cut short, unsupported or always traps, is a block of its own with no
/// effects. If it is cut short, the block ends where `code` does.
pub(crate) fn lift(code: &[u8], address: u64, options: &LiftOptions) -> Block {
    let mut decoder = Decoder::with_ip(options.bitness.bits(), code, address, DecoderOptions::NONE);
    let mut lifter = Lifter::new(address, decoder.decode(), options.entry_flags, options.bitness);
    let Some(mut meaning) = meaning_of(&lifter.instruction) else {
        return match decoder.last_error() {
            DecoderError::NoMoreBytes => lifter.ir.finish(Exit::Truncated, address.wrapping_add(code.len() as u64)),
            _ => lifter.ir.finish(refusal(&lifter.instruction), lifter.instruction.next_ip()),
        };
    };
    loop {
        meaning(&mut lifter);
        let end = lifter.instruction.next_ip();
        if let Some(exit) = lifter.exit.take() {
            return lifter.ir.finish(exit, end);
        }
        decoder.decode_out(&mut lifter.instruction);
        match meaning_of(&lifter.instruction) {
            Some(next) if !lifter.ir.is_full() && !(options.ends_before)(end) => meaning = next,
            _ => return lifter.cut_at(end),
        }
        lifter.operand_address = None;
        lifter.ir.begin_instruction(end);
    }
}

pub(super) fn meaning_of(instruction: &Instruction) -> Option<Meaning> {
    let in_extensions = || {
        vector::meaning(instruction)
            .or_else(|| bit_fields::meaning(instruction))
            .or_else(|| float_state::meaning(instruction))
            .or_else(|| x87::meaning(instruction))
    };
    match instruction.encoding() {
        EncodingKind::Legacy => transfer::meaning(instruction)
            .or_else(|| arithmetic::meaning(instruction))
            .or_else(|| control::meaning(instruction))
            .or_else(|| shift::meaning(instruction))
            .or_else(|| system::meaning(instruction))
            .or_else(|| bits::meaning(instruction))
            .or_else(|| string::meaning(instruction))
            .or_else(in_extensions)
            .or_else(|| segments::meaning(instruction))
            .or_else(|| decimal::meaning(instruction)),
        EncodingKind::VEX => in_extensions(),
        _ => None,
    }
}

/// What happens at an instruction that has no meaning here.
fn refusal(instruction: &Instruction) -> Exit {
    system::certain_trap(instruction).map(Exit::Trap).unwrap_or_else(|| {
        let mut text = String::new();
        IntelFormatter::new().format(instruction, &mut text);
        Exit::Unsupported(text)
    })
}
