//! Instructions that move integers: between registers and memory, on the stack, and by exchange.

use iced_x86::{Code, Instruction, Mnemonic, Register};

use super::flags::{Flag, Source};
use super::lifter::{Lifter, Meaning};
use super::operands::slot_of;
use super::reg;
use crate::ir::Temp;
use crate::registers::Slot;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        Mov | Push | Pop if names_special_register(instruction) => return None,
        Mov | Movnti => |l| l.transfer(|_, value, _| value),
        Movzx => |l| l.transfer(|l, value, width| l.ir.zero_extend(value, width)),
        Movsx | Movsxd => |l| l.transfer(|l, value, width| l.ir.sign_extend(value, width)),
        Movbe => |l| l.transfer(|l, value, _| l.reverse_bytes(value)),
        Bswap if instruction.code() != Code::Bswap_r16 => Lifter::bswap,
        Lea => Lifter::lea,
        Xlatb => Lifter::xlat,
        Cbw => |l| l.widen_accumulator(16),
        Cwde => |l| l.widen_accumulator(32),
        Cdqe => |l| l.widen_accumulator(64),
        Cwd => |l| l.spread_sign(16),
        Cdq => |l| l.spread_sign(32),
        Cqo => |l| l.spread_sign(64),
        Cmovo | Cmovno | Cmovb | Cmovae | Cmove | Cmovne | Cmovbe | Cmova | Cmovs | Cmovns | Cmovp | Cmovnp | Cmovl
        | Cmovge | Cmovle | Cmovg => Lifter::cmov,
        Seto | Setno | Setb | Setae | Sete | Setne | Setbe | Seta | Sets | Setns | Setp | Setnp | Setl | Setge
        | Setle | Setg => Lifter::setcc,
        Push => Lifter::push_operand,
        Pop => Lifter::pop_operand,
        Pusha | Pushad => Lifter::push_all,
        Popa | Popad => Lifter::pop_all,
        Enter if instruction.code() != Code::Enterw_imm16_imm8 && instruction.immediate8_2nd().is_multiple_of(32) => {
            Lifter::enter
        }
        Leave if instruction.code() != Code::Leavew => Lifter::leave,
        Xchg => Lifter::xchg,
        Xadd => Lifter::xadd,
        Cmpxchg => Lifter::cmpxchg,
        Cmpxchg8b => |l| l.cmpxchg_pair(32),
        Cmpxchg16b => |l| l.cmpxchg_pair(64),
        _ => return None,
    })
}

/// Whether an operand is a segment, control or debug register.
fn names_special_register(instruction: &Instruction) -> bool {
    [instruction.op0_register(), instruction.op1_register()]
        .iter()
        .any(|&named| named != Register::None && !named.is_gpr())
}

impl Lifter {
    /// Moves the second operand to the first, through a function that is also given the first one's width.
    fn transfer(&mut self, convert: impl Fn(&mut Self, Temp, u32) -> Temp) {
        let value = self.read(1);
        let value = convert(self, value, self.width(0));
        self.write(0, value);
    }

    fn reverse_bytes(&mut self, value: Temp) -> Temp {
        let lowest = self.ir.extract(value, 0, 8);
        (1..value.width() / 8).fold(lowest, |high, position| {
            let byte = self.ir.extract(value, position * 8, 8);
            self.ir.concat(high, byte)
        })
    }

    fn bswap(&mut self) {
        let value = self.read(0);
        let reversed = self.reverse_bytes(value);
        self.write(0, reversed);
    }

    fn lea(&mut self) {
        let width = self.width(0);
        let offset = self.effective_address(width.min(self.address_width()));
        let offset = self.ir.zero_extend(offset, width);
        self.write(0, offset);
    }

    fn xlat(&mut self) {
        let entry = self.read(0);
        self.set(reg::RAX, entry);
    }

    fn widen_accumulator(&mut self, width: u32) {
        let half = self.ir.get(reg::RAX, width / 2);
        let whole = self.ir.sign_extend(half, width);
        self.set(reg::RAX, whole);
    }

    fn spread_sign(&mut self, width: u32) {
        let low = self.ir.get(reg::RAX, width);
        let high = self.sign_fill(low);
        self.set(reg::RDX, high);
    }

    fn cmov(&mut self) {
        let (old, new) = self.read_both();
        let chosen = self.choose(new, old);
        self.write(0, chosen);
    }

    fn setcc(&mut self) {
        let holds = self.condition();
        let byte = self.ir.zero_extend(holds, 8);
        self.write(0, byte);
    }

    fn push_operand(&mut self) {
        let value = self.read(0);
        self.push(value);
    }

    fn pop_operand(&mut self) {
        let value = self.pop(self.width(0));
        self.write(0, value);
    }

    fn push_all(&mut self) {
        let width = self.stack_operand_width() / 8;
        let values: Vec<Temp> = (0..8).map(|number| self.ir.get(Slot(number), width)).collect();
        values.into_iter().for_each(|value| self.push(value));
    }

    fn pop_all(&mut self) {
        for slot in (0..8).rev().map(Slot) {
            let value = self.pop(self.stack_operand_width() / 8);
            if slot != reg::RSP {
                self.set(slot, value);
            }
        }
    }

    fn enter(&mut self) {
        let outer_frame = self.ir.get(reg::RBP, self.bitness.bits());
        self.push(outer_frame);
        let frame = self.stack_pointer();
        self.ir.put(reg::RBP, frame);
        self.move_stack_pointer(-i64::from(self.instruction.immediate16()));
    }

    fn leave(&mut self) {
        let frame = self.ir.get(reg::RBP, self.bitness.bits());
        self.ir.put(reg::RSP, frame);
        let outer_frame = self.pop(self.bitness.bits());
        self.ir.put(reg::RBP, outer_frame);
    }

    fn xchg(&mut self) {
        let (a, b) = self.read_both();
        self.write(0, b);
        self.write(1, a);
    }

    fn xadd(&mut self) {
        let (a, b) = self.read_both();
        let sum = self.ir.add(a, b);
        self.set_flags(Source::Add, &[sum, b]);
        self.write(1, a);
        self.write(0, sum);
    }

    fn cmpxchg(&mut self) {
        let (found, new) = self.read_both();
        let expected = self.ir.get(reg::RAX, found.width());
        self.set_flags(Source::Sub, &[expected, found]);
        let equal = self.ir.eq(expected, found);
        let differs = self.ir.not(equal);
        self.set_if(differs, reg::RAX, found);
        match self.register_operand(0) {
            Some(register) if register.is_gpr32() => self.set_if(equal, slot_of(register), new),
            _ => {
                let stored = self.ir.ite(equal, new, found);
                self.write(0, stored);
            }
        }
    }

    /// Compares two words in memory with `rdx:rax`, and exchanges them for `rcx:rbx`.
    fn cmpxchg_pair(&mut self, width: u32) {
        if width == 64 {
            self.require_alignment(16);
        }
        let second = i64::from(width / 8);
        let found = [self.load_at(0, width), self.load_at(second, width)];
        let [low, high] = [(reg::RAX, found[0]), (reg::RDX, found[1])].map(|(slot, found)| {
            let expected = self.ir.get(slot, width);
            self.ir.eq(expected, found)
        });
        let equal = self.ir.and(low, high);
        let stored = [(reg::RBX, found[0]), (reg::RCX, found[1])].map(|(slot, found)| {
            let new = self.ir.get(slot, width);
            self.ir.ite(equal, new, found)
        });
        self.update_flags(&[(Flag::Zero, equal)]);
        let differs = self.ir.not(equal);
        self.set_if(differs, reg::RAX, found[0]);
        self.set_if(differs, reg::RDX, found[1]);
        // If the second word cannot be stored, stop before the first has changed: a restart would compare it again.
        self.store_at(second, found[1]);
        self.store_at(0, stored[0]);
        self.store_at(second, stored[1]);
    }
}
