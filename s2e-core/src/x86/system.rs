//! Instructions on the flags register and the CPU itself, hints that do nothing, and those that always trap.

use iced_x86::{Code, CodeSize, Instruction, Mnemonic, Register};

use super::flags::{DIRECTION_BIT, Flag};
use super::lifter::{Lifter, Meaning};
use super::reg;
use crate::expr::BinaryOp;
use crate::ir::{Exit, Trap};

const TRAP_FLAG_BIT: u32 = 8;
/// NT, AC and ID.
const SYSTEM_FLAGS: u64 = 1 << 14 | 1 << 18 | 1 << 21;
/// How far the time stamp moves between two readings.
const TICKS_PER_READING: i64 = 1000;
const MAX_INSTRUCTION_LENGTH: usize = 15;

pub(super) fn meaning(instruction: &Instruction) -> Option<Meaning> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        // Opcode 0F 0D on a register is invalid on AMD's CPUs alone.
        Reservednop
            if matches!(
                instruction.code(),
                Code::Reservednop_rm16_r16_0F0D | Code::Reservednop_rm32_r32_0F0D | Code::Reservednop_rm64_r64_0F0D
            ) =>
        {
            return None;
        }
        Nop | Reservednop | Pause | Lfence | Sfence | Mfence => |_| {},
        Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetch | Prefetchw => |_| {},
        // Control-flow enforcement is off.
        Endbr32 | Endbr64 | Rdsspd | Rdsspq => |_| {},
        Clflush => |l| _ = l.load_at(0, 8),
        Syscall if instruction.code_size() == CodeSize::Code64 => Lifter::syscall,
        Int if instruction.code_size() == CodeSize::Code32 && instruction.immediate8() == 0x80 => {
            |l| l.exit = Some(Exit::Syscall)
        }
        Into => Lifter::trap_on_overflow,
        Bound => Lifter::bound,
        Salc => Lifter::salc,
        Cpuid => Lifter::cpuid,
        Xgetbv => Lifter::xgetbv,
        Rdtsc => Lifter::rdtsc,
        Rdtscp => Lifter::rdtscp,
        Clc => |l| l.set_carry(0),
        Stc => |l| l.set_carry(1),
        Cmc => Lifter::cmc,
        Cld => |l| l.put_constant(reg::DIRECTION, 0),
        Std => |l| l.put_constant(reg::DIRECTION, 1),
        Lahf => Lifter::lahf,
        Sahf => Lifter::sahf,
        Pushf | Pushfd | Pushfq => Lifter::pushf,
        Popf | Popfd | Popfq => Lifter::popf,
        _ => return None,
    })
}

/// The exception that the instruction raises in a Linux process, whatever its operands hold.
pub(super) fn certain_trap(instruction: &Instruction) -> Option<Trap> {
    use Mnemonic::*;
    Some(match instruction.mnemonic() {
        INVALID if instruction.len() == MAX_INSTRUCTION_LENGTH => Trap::Protection,
        INVALID | Ud0 | Ud1 | Ud2 => Trap::InvalidOpcode,
        Int1 | Int3 => Trap::Breakpoint,
        Int => match instruction.immediate8() {
            3 => Trap::Breakpoint,
            // The system calls of i386, which Linux also takes from a 64-bit program.
            0x80 => return None,
            _ => Trap::Protection,
        },
        Hlt | Cli | Sti | In | Out | Insb | Insw | Insd | Outsb | Outsw | Outsd | Clts | Invd | Wbinvd | Invlpg
        | Lgdt | Lidt | Lldt | Ltr | Lmsw | Rdmsr | Wrmsr | Swapgs | Sysret | Sysretq => Trap::Protection,
        Mov if matches!(
            instruction.code(),
            Code::Mov_r64_cr
                | Code::Mov_cr_r64
                | Code::Mov_r64_dr
                | Code::Mov_dr_r64
                | Code::Mov_r32_cr
                | Code::Mov_cr_r32
                | Code::Mov_r32_dr
                | Code::Mov_dr_r32
        ) =>
        {
            Trap::Protection
        }
        _ => return None,
    })
}

impl Lifter {
    fn syscall(&mut self) {
        self.put_constant(reg::RCX, self.instruction.next_ip());
        let flags = self.rflags(32);
        self.ir.put(reg::R11, flags);
        self.exit = Some(Exit::Syscall);
    }

    fn trap_on_overflow(&mut self) {
        let has_overflowed = self.flag(Flag::Overflow);
        self.ir.trap_if(has_overflowed, Trap::Protection);
    }

    fn bound(&mut self) {
        let (index, width) = (self.read(0), self.width(0));
        let (least, most) = (self.load_at(0, width), self.load_at((width / 8).into(), width));
        let (is_below, is_above) = (self.ir.slt(index, least), self.ir.slt(most, index));
        let is_outside = self.ir.or(is_below, is_above);
        self.ir.trap_if(is_outside, Trap::Protection);
    }

    fn salc(&mut self) {
        let carry = self.flag(Flag::Carry);
        let spread = self.ir.sign_extend(carry, 8);
        self.set(reg::RAX, spread);
    }

    fn rdtsc(&mut self) {
        let before = self.ir.get(reg::TIME_STAMP, 64);
        let now = self.offset(before, TICKS_PER_READING);
        self.ir.put(reg::TIME_STAMP, now);
        for (slot, low) in [(reg::RAX, 0), (reg::RDX, 32)] {
            let half = self.ir.extract(now, low, 32);
            self.ir.put(slot, half);
        }
    }

    fn rdtscp(&mut self) {
        self.rdtsc();
        self.put_constant(reg::RCX, 0);
    }

    fn set_carry(&mut self, value: u64) {
        let carry = self.ir.constant(value, 1);
        self.update_flags(&[(Flag::Carry, carry)]);
    }

    fn cmc(&mut self) {
        let carry = self.flag(Flag::Carry);
        let flipped = self.ir.not(carry);
        self.update_flags(&[(Flag::Carry, flipped)]);
    }

    fn lahf(&mut self) {
        let flags = self.rflags(16);
        let low_byte = self.ir.extract(flags, 0, 8);
        self.write_register(Register::AH, low_byte);
    }

    fn sahf(&mut self) {
        let byte = self.read_register(Register::AH);
        let flags = [Flag::Carry, Flag::Parity, Flag::Adjust, Flag::Zero, Flag::Sign]
            .map(|flag| (flag, self.ir.extract(byte, flag as u32, 1)));
        self.update_flags(&flags);
    }

    fn pushf(&mut self) {
        let flags = self.rflags(self.stack_operand_width());
        self.push(flags);
    }

    fn popf(&mut self) {
        let word = self.pop(self.stack_operand_width());
        // The CPU would run one more instruction first.
        let single_step = self.ir.extract(word, TRAP_FLAG_BIT, 1);
        self.ir.trap_if(single_step, Trap::Breakpoint);
        let flags = Flag::ALL.map(|flag| (flag, self.ir.extract(word, flag as u32, 1)));
        self.define_flags(&flags);
        let direction = self.ir.extract(word, DIRECTION_BIT, 1);
        self.ir.put(reg::DIRECTION, direction);
        let system = self.ir.with_constant(BinaryOp::And, word, SYSTEM_FLAGS);
        self.replace_low_bits(reg::SYSTEM_FLAGS, system);
    }
}
