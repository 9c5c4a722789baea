//! Where control can go in a stretch of code, as far as its bytes tell. It serves heuristics, and need not be exact.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use super::Bitness;

/// How S2E's guest instruction starts, and its length. No decoder knows it.
const GUEST_INSTRUCTION: (&[u8], usize) = (&[0x0f, 0x3f], 10);

/// The target of a jump or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Direct(u64),
    /// What the word at this address holds.
    Through(u64),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Jump(Target),
    Branch(u64),
    Call(Target),
    Return,
    Halt,
}

/// An instruction that can go elsewhere than to the next one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub address: u64,
    /// The address of the next instruction that is no padding.
    pub next: u64,
    pub flow: Flow,
}

/// The transfers of `code`, which lies at `address`. `mention` gets each instruction with each address that it may name.
pub(crate) fn transfers(
    code: &[u8],
    address: u64,
    bitness: Bitness,
    mut mention: impl FnMut(u64, u64),
) -> Vec<Transfer> {
    let mut decoder = Decoder::with_ip(bitness.bits(), code, address, DecoderOptions::NONE);
    let (mut transfers, mut instruction) = (Vec::<Transfer>::new(), Instruction::default());
    while decoder.can_decode() {
        let position = decoder.position();
        if code[position..].starts_with(GUEST_INSTRUCTION.0)
            && decoder.set_position(position + GUEST_INSTRUCTION.1).is_ok()
        {
            decoder.set_ip(decoder.ip().wrapping_add(GUEST_INSTRUCTION.1 as u64));
            continue;
        }
        decoder.decode_out(&mut instruction);
        let (address, next) = (instruction.ip(), instruction.next_ip());
        fixed_address(&instruction).into_iter().chain(immediate(&instruction)).for_each(|it| mention(address, it));
        let indirect = || fixed_address(&instruction).map_or(Target::Unknown, Target::Through);
        let flow = match instruction.flow_control() {
            FlowControl::UnconditionalBranch => Flow::Jump(Target::Direct(instruction.near_branch_target())),
            FlowControl::IndirectBranch => Flow::Jump(indirect()),
            FlowControl::ConditionalBranch => Flow::Branch(instruction.near_branch_target()),
            FlowControl::Call if instruction.is_call_near() => {
                Flow::Call(Target::Direct(instruction.near_branch_target()))
            }
            FlowControl::IndirectCall => Flow::Call(indirect()),
            FlowControl::Return => Flow::Return,
            _ if matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => {
                transfers.last_mut().filter(|last| last.next == address).into_iter().for_each(|last| last.next = next);
                continue;
            }
            FlowControl::Exception => Flow::Halt,
            _ => continue,
        };
        transfers.push(Transfer { address, next, flow });
    }
    transfers
}

fn fixed_address(instruction: &Instruction) -> Option<u64> {
    let is_absolute = instruction.memory_base() == iced_x86::Register::None
        && instruction.memory_index() == iced_x86::Register::None
        && instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    (is_absolute || instruction.is_ip_rel_memory_operand()).then(|| instruction.memory_displacement64())
}

fn immediate(instruction: &Instruction) -> Option<u64> {
    instruction.try_immediate(instruction.op_count().checked_sub(1)?).ok()
}
