//! What each of the host's registers holds between blocks, and the routines that enter and leave compiled code.

use iced_x86::{Code, Instruction};

use super::assembler::{ADD, Assembler, Operand, Reg, SUB};
use crate::registers::Slot;
use crate::x86::reg;

/// These two hold nothing from one operation to the next, except the chunk and the offset of the last access.
pub(super) const RAX: Reg = Reg(0);
pub(super) const RCX: Reg = Reg(1);
pub(super) const RDX: Reg = Reg(2);
const RSP: Reg = Reg(4);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);
const R8: Reg = Reg(8);

const SLOTS: Reg = Reg(13);
pub(super) const GAUGE: Reg = Reg(14);
pub(super) const FRAME: Reg = Reg(15);
/// For temps.
pub(super) const POOL: [Reg; 3] = [RDX, Reg(11), Reg(12)];
/// The guest's registers that compilers use most, which stay in the host's.
pub(super) const PINNED: [(Slot, Reg); 7] = [
    (reg::RAX, Reg(3)),
    (reg::RCX, Reg(5)),
    (reg::RDX, R8),
    (reg::RBX, Reg(9)),
    (reg::RSP, Reg(10)),
    (reg::RSI, RSI),
    (reg::RDI, RDI),
];
const KEPT_FOR_CALLER: [Reg; 6] = [Reg(3), Reg(5), Reg(12), Reg(13), Reg(14), Reg(15)];

pub(super) fn pin_of(slot: Slot) -> Option<usize> {
    PINNED.iter().position(|&(pinned, _)| pinned == slot)
}

/// Where a slot is while compiled code runs.
pub(super) fn home_of(slot: Slot) -> Operand {
    pin_of(slot).map_or(SLOTS.at(slot.index() * 8).into(), |pin| PINNED[pin].1.into())
}

/// Two words, as C returns them in registers.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Pair(pub u64, pub u64);

#[derive(Clone, Copy)]
pub(super) struct Routines {
    /// A C function of the frame, the slots, the gauge and a block's code. It returns an exit's number and the gauge.
    pub enter: u64,
    /// Ends `enter`, with the exit's number in `rax`.
    pub leave: u64,
    /// Calls the C function in `rax` with the frame and `rcx`, and gives its [`Pair`] in those two. The other registers
    /// are kept, and the function sees the slots as they are.
    pub call_out: u64,
}

impl Routines {
    pub fn write(code: &mut Assembler) -> Self {
        let push = |code: &mut Assembler, it: &Reg| code.emit(Instruction::with1(Code::Push_r64, it.sized(64)));
        let pop = |code: &mut Assembler, it: &Reg| code.emit(Instruction::with1(Code::Pop_r64, it.sized(64)));
        let fetch = |code: &mut Assembler| PINNED.map(|(slot, it)| code.load(64, it, SLOTS.at(slot.index() * 8)));
        let write_back = |code: &mut Assembler| PINNED.map(|(slot, it)| code.store(64, SLOTS.at(slot.index() * 8), it));

        // C wants the stack at a multiple of 16 at a call, and each of these routines keeps it there.
        const { assert!(KEPT_FOR_CALLER.len().is_multiple_of(2) && POOL.len() % 2 == 1) };
        let enter = code.here;
        KEPT_FOR_CALLER.iter().for_each(|it| push(code, it));
        code.arithmetic(SUB, 64, RSP, 8);
        [(FRAME, RDI), (SLOTS, RSI), (GAUGE, RDX)].into_iter().for_each(|(to, from)| code.load(64, to, from));
        fetch(code);
        code.emit(Instruction::with1(Code::Jmp_rm64, RCX.sized(64)));

        let leave = code.here;
        write_back(code);
        code.load(64, RDX, GAUGE);
        code.arithmetic(ADD, 64, RSP, 8);
        KEPT_FOR_CALLER.iter().rev().for_each(|it| pop(code, it));
        code.emit(Ok(Instruction::with(Code::Retnq)));

        let call_out = code.here;
        write_back(code);
        POOL.iter().for_each(|it| push(code, it));
        [(RDI, FRAME), (RSI, RCX)].into_iter().for_each(|(to, from)| code.load(64, to, from));
        code.emit(Instruction::with1(Code::Call_rm64, RAX.sized(64)));
        code.load(64, RCX, RDX);
        POOL.iter().rev().for_each(|it| pop(code, it));
        fetch(code);
        code.emit(Ok(Instruction::with(Code::Retnq)));
        Self { enter, leave, call_out }
    }
}
