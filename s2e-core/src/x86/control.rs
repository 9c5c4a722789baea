//! Jumps, calls and returns within a segment.

use iced_x86::{Code, ConditionCode, Instruction, Mnemonic, OpKind};

use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::ir::{Destination, Exit, JumpKind, Temp};

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Jo | Jno | Jb | Jae | Je | Jne | Jbe | Ja | Js | Jns | Jp | Jnp | Jl | Jge | Jle | Jg => Lifter::jcc,
        Jmp if instruction.is_jmp_short_or_near() || instruction.is_jmp_near_indirect() => Lifter::jmp,
        Call if instruction.is_call_near() || instruction.is_call_near_indirect() => Lifter::call,
        Ret => Lifter::ret,
        Jrcxz => |l| l.jump_if_counter_is_zero(64),
        Jecxz => |l| l.jump_if_counter_is_zero(32),
        Jcxz => |l| l.jump_if_counter_is_zero(16),
        Loop | Loope | Loopne => Lifter::count_down,
        _ => return None,
    })
}

impl Lifter {
    fn branch(&mut self, condition: Temp) {
        self.exit = Some(Exit::Branch(condition, self.instruction.near_branch_target()));
    }

    fn destination(&mut self) -> Destination {
        if !matches!(self.instruction.op0_kind(), OpKind::Register | OpKind::Memory) {
            return Destination::Direct(self.instruction.near_branch_target());
        }
        let target = self.read(0);
        self.ir.destination(target)
    }

    fn jcc(&mut self) {
        let holds = self.condition();
        self.branch(holds);
    }

    fn jmp(&mut self) {
        self.exit = Some(Exit::Jump(self.destination(), JumpKind::Plain));
    }

    fn call(&mut self) {
        self.exit = Some(Exit::Jump(self.destination(), JumpKind::Call));
        let return_address = self.ir.constant(self.instruction.next_ip(), self.stack_operand_width());
        self.push(return_address);
        // After an `alloca` of symbolic size, each access of the callee to its frame would be symbolic. The push comes
        // first, so that the sizes which run off the stack are one crash.
        let top = self.stack_pointer();
        let top = self.ir.pin(top);
        self.ir.put(reg::RSP, top);
    }

    fn ret(&mut self) {
        let released = if self.instruction.op_count() == 1 { self.instruction.immediate16() } else { 0 };
        let target = self.pop(self.stack_operand_width() - 8 * u32::from(released));
        if released > 0 {
            self.move_stack_pointer(released.into());
        }
        self.exit = Some(Exit::Jump(self.ir.destination(target), JumpKind::Return));
    }

    fn jump_if_counter_is_zero(&mut self, width: u32) {
        let counter = self.ir.get(reg::RCX, width);
        let is_zero = self.is_zero(counter);
        self.branch(is_zero);
    }

    fn count_down(&mut self) {
        let width = match self.instruction.code() {
            Code::Loop_rel8_64_RCX | Code::Loope_rel8_64_RCX | Code::Loopne_rel8_64_RCX => 64,
            Code::Loop_rel8_32_CX | Code::Loope_rel8_32_CX | Code::Loopne_rel8_32_CX => 16,
            Code::Loop_rel8_16_CX | Code::Loope_rel8_16_CX | Code::Loopne_rel8_16_CX => 16,
            _ => 32,
        };
        let counter = self.ir.get(reg::RCX, width);
        let counter = self.offset(counter, -1);
        self.set(reg::RCX, counter);
        let mut goes_on = self.is_nonzero(counter);
        if self.instruction.condition_code() != ConditionCode::None {
            let holds = self.condition();
            goes_on = self.ir.and(goes_on, holds);
        }
        self.branch(goes_on);
    }
}
