//! Writes the host's instructions to memory that can run them. iced-x86 encodes them.

// One of the codes has this name, too.
use std::convert::Into;

use iced_x86::Code::*;
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use rustix::mm::ProtFlags;

use super::mapping::Mapping;

/// The room for each of the two sections.
const SECTION_SIZE: usize = 64 << 20;
/// No block takes more of either.
const LARGEST_BLOCK: u64 = 2 << 20;
pub(super) const JUMP_SIZE: u64 = 5;

/// A general register of the host, by the number that encodes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Reg(pub u8);

impl Reg {
    pub fn sized(self, bits: u32) -> Register {
        let first = match (bits, self.0) {
            // The four high bytes lie between.
            (8, 4..) => Register::AH,
            (8, _) => Register::AL,
            (16, _) => Register::AX,
            (32, _) => Register::EAX,
            _ => Register::RAX,
        };
        first + u32::from(self.0)
    }

    pub fn at(self, offset: usize) -> Mem {
        Mem { base: Some(self), index: None, offset: offset as i32 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mem {
    pub base: Option<Reg>,
    /// With the logarithm of its factor.
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Mem {
    pub fn indexed(self, index: Reg, shift: u8) -> Self {
        Self { index: Some((index, shift)), ..self }
    }
}

impl From<Mem> for MemoryOperand {
    fn from(Mem { base, index, offset }: Mem) -> Self {
        let (index, factor) = index.map_or((Register::None, 1), |(index, shift)| (index.sized(64), 1 << shift));
        let (base, offset_size) = base.map_or((Register::None, 8), |base| (base.sized(64), u32::from(offset != 0)));
        Self::with_base_index_scale_displ_size(base, index, factor, offset.into(), offset_size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Reg(Reg),
    Mem(Mem),
    Number(u64),
}

impl From<Reg> for Operand {
    fn from(register: Reg) -> Self {
        Self::Reg(register)
    }
}

impl From<Mem> for Operand {
    fn from(place: Mem) -> Self {
        Self::Mem(place)
    }
}

impl From<u64> for Operand {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

/// Whether an instruction on `bits` bits can have `number` as its operand.
pub(super) fn is_immediate(number: u64, bits: u32) -> bool {
    bits <= 32 || i32::try_from(number as i64).is_ok()
}

/// One form of an instruction, for 32 and for 64 bits.
pub(super) type Forms = [Code; 2];

fn of_size(forms: Forms, bits: u32) -> Code {
    forms[usize::from(bits == 64)]
}

/// An instruction of two operands, of which the second is a register or memory, a byte, or a longer number.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic([Forms; 3]);

pub(super) const ADD: Arithmetic =
    Arithmetic([[Add_r32_rm32, Add_r64_rm64], [Add_rm32_imm8, Add_rm64_imm8], [Add_rm32_imm32, Add_rm64_imm32]]);
pub(super) const SUB: Arithmetic =
    Arithmetic([[Sub_r32_rm32, Sub_r64_rm64], [Sub_rm32_imm8, Sub_rm64_imm8], [Sub_rm32_imm32, Sub_rm64_imm32]]);
pub(super) const AND: Arithmetic =
    Arithmetic([[And_r32_rm32, And_r64_rm64], [And_rm32_imm8, And_rm64_imm8], [And_rm32_imm32, And_rm64_imm32]]);
pub(super) const OR: Arithmetic =
    Arithmetic([[Or_r32_rm32, Or_r64_rm64], [Or_rm32_imm8, Or_rm64_imm8], [Or_rm32_imm32, Or_rm64_imm32]]);
pub(super) const XOR: Arithmetic =
    Arithmetic([[Xor_r32_rm32, Xor_r64_rm64], [Xor_rm32_imm8, Xor_rm64_imm8], [Xor_rm32_imm32, Xor_rm64_imm32]]);
pub(super) const CMP: Arithmetic =
    Arithmetic([[Cmp_r32_rm32, Cmp_r64_rm64], [Cmp_rm32_imm8, Cmp_rm64_imm8], [Cmp_rm32_imm32, Cmp_rm64_imm32]]);

/// A shift by a number, and one by `cl`.
#[derive(Clone, Copy)]
pub(super) struct Shift(Forms, Forms);

pub(super) const SHL: Shift = Shift([Shl_rm32_imm8, Shl_rm64_imm8], [Shl_rm32_CL, Shl_rm64_CL]);
pub(super) const SHR: Shift = Shift([Shr_rm32_imm8, Shr_rm64_imm8], [Shr_rm32_CL, Shr_rm64_CL]);
pub(super) const SAR: Shift = Shift([Sar_rm32_imm8, Sar_rm64_imm8], [Sar_rm32_CL, Sar_rm64_CL]);
pub(super) const ROL: Shift = Shift([Rol_rm32_imm8, Rol_rm64_imm8], [Rol_rm32_CL, Rol_rm64_CL]);

/// A test of the host's flags. Each is next to its opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    Equal,
    Unequal,
    Below,
    NotBelow,
    Above,
    NotAbove,
    Less,
    NotLess,
    Greater,
    NotGreater,
}

/// Each condition with its jump, its `setcc` and its `cmov`.
const CONDITIONS: [(Condition, [Code; 3]); 10] = [
    (Condition::Equal, [Je_rel32_64, Sete_rm8, Cmove_r64_rm64]),
    (Condition::Unequal, [Jne_rel32_64, Setne_rm8, Cmovne_r64_rm64]),
    (Condition::Below, [Jb_rel32_64, Setb_rm8, Cmovb_r64_rm64]),
    (Condition::NotBelow, [Jae_rel32_64, Setae_rm8, Cmovae_r64_rm64]),
    (Condition::Above, [Ja_rel32_64, Seta_rm8, Cmova_r64_rm64]),
    (Condition::NotAbove, [Jbe_rel32_64, Setbe_rm8, Cmovbe_r64_rm64]),
    (Condition::Less, [Jl_rel32_64, Setl_rm8, Cmovl_r64_rm64]),
    (Condition::NotLess, [Jge_rel32_64, Setge_rm8, Cmovge_r64_rm64]),
    (Condition::Greater, [Jg_rel32_64, Setg_rm8, Cmovg_r64_rm64]),
    (Condition::NotGreater, [Jle_rel32_64, Setle_rm8, Cmovle_r64_rm64]),
];

impl Condition {
    pub fn opposite(self) -> Self {
        CONDITIONS[self as usize ^ 1].0
    }
}

/// Code that seldom runs has a section of its own, so that the rest is dense.
pub(super) struct Assembler {
    mapping: Mapping,
    encoder: Encoder,
    /// Where the next instruction goes.
    pub here: u64,
    /// The same in the other section.
    pub there: u64,
}

impl Assembler {
    pub fn new() -> Option<Self> {
        let mapping = Mapping::new(2 * SECTION_SIZE, ProtFlags::EXEC)?;
        let here = mapping.start as u64;
        Some(Self { mapping, encoder: Encoder::new(64), here, there: here + SECTION_SIZE as u64 })
    }

    pub fn is_full(&self) -> bool {
        let used = |cursor: u64| (cursor - self.mapping.start as u64) % SECTION_SIZE as u64;
        used(self.here).max(used(self.there)) + LARGEST_BLOCK > SECTION_SIZE as u64
    }

    pub fn switch_sections(&mut self) {
        std::mem::swap(&mut self.here, &mut self.there);
    }

    pub fn emit(&mut self, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|instruction| self.encoder.encode(&instruction, self.here));
        let size = encoded.expect("the operands fit the instruction");
        let mut bytes = self.encoder.take_buffer();
        self.mapping.write(self.here, &bytes);
        self.here += size as u64;
        bytes.clear();
        self.encoder.set_buffer(bytes);
    }

    /// An instruction whose second operand is memory or a register of `source_bits`.
    pub fn reading(&mut self, code: Code, target: Register, source: Operand, source_bits: u32) {
        self.emit(match source {
            Operand::Reg(source) => Instruction::with2(code, target, source.sized(source_bits)),
            Operand::Mem(source) => Instruction::with2(code, target, MemoryOperand::from(source)),
            Operand::Number(_) => unreachable!("{code:?} takes no number"),
        });
    }

    pub fn binary(&mut self, forms: Forms, bits: u32, target: Reg, source: impl Into<Operand>) {
        self.reading(of_size(forms, bits), target.sized(bits), source.into(), bits);
    }

    pub fn unary(&mut self, forms: Forms, bits: u32, operand: Reg) {
        self.emit(Instruction::with1(of_size(forms, bits), operand.sized(bits)));
    }

    /// An instruction whose second operand is a number.
    pub fn with_number(&mut self, code: Code, bits: u32, target: Operand, number: i32) {
        self.emit(match target {
            Operand::Reg(target) => Instruction::with2(code, target.sized(bits), number),
            Operand::Mem(target) => Instruction::with2(code, MemoryOperand::from(target), number),
            Operand::Number(_) => unreachable!("{code:?} takes one number"),
        });
    }

    /// `target` may be memory only if `source` is a number.
    pub fn arithmetic(&mut self, op: Arithmetic, bits: u32, target: impl Into<Operand>, source: impl Into<Operand>) {
        let Arithmetic([plain, short, long]) = op;
        match (target.into(), source.into()) {
            (target, Operand::Number(number)) => {
                debug_assert!(is_immediate(number, bits));
                let forms = if i8::try_from(number as i32).is_ok() { short } else { long };
                self.with_number(of_size(forms, bits), bits, target, number as i32);
            }
            (Operand::Reg(target), source) => self.binary(plain, bits, target, source),
            _ => unreachable!("one operand is a register"),
        }
    }

    /// With no `count`, it is in `cl`.
    pub fn shift(&mut self, Shift(by_number, by_cl): Shift, bits: u32, target: Reg, count: Option<u32>) {
        match count {
            Some(count) => self.with_number(of_size(by_number, bits), bits, target.into(), count as i32),
            None => self.emit(Instruction::with2(of_size(by_cl, bits), target.sized(bits), Register::CL)),
        }
    }

    /// Gives `target` the low 8, 16, 32 or 64 bits of `source`, with zeros above them. It keeps the host's flags.
    pub fn load(&mut self, bits: u32, target: Reg, source: impl Into<Operand>) {
        match (source.into(), bits) {
            (Operand::Number(number), _) => self.load_number(target, number & crate::expr::mask(bits)),
            (Operand::Reg(source), 64) if source == target => {}
            (source, 8) => self.reading(Movzx_r32_rm8, target.sized(32), source, 8),
            (source, 16) => self.reading(Movzx_r32_rm16, target.sized(32), source, 16),
            (source, _) => self.binary([Mov_r32_rm32, Mov_r64_rm64], bits, target, source),
        }
    }

    fn load_number(&mut self, target: Reg, number: u64) {
        self.emit(match (u32::try_from(number), i32::try_from(number as i64)) {
            (Ok(number), _) => Instruction::with2(Mov_r32_imm32, target.sized(32), number),
            (_, Ok(number)) => Instruction::with2(Mov_rm64_imm32, target.sized(64), number),
            _ => Instruction::with2(Mov_r64_imm64, target.sized(64), number),
        });
    }

    /// Writes 8, 16, 32 or 64 bits of a register, or of a number that [is immediate](is_immediate).
    pub fn store(&mut self, bits: u32, target: Mem, source: impl Into<Operand>) {
        let size = (bits / 8).ilog2() as usize;
        match source.into() {
            Operand::Reg(source) => {
                let code = [Mov_rm8_r8, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64][size];
                self.emit(Instruction::with2(code, MemoryOperand::from(target), source.sized(bits)));
            }
            Operand::Number(number) => {
                debug_assert!(is_immediate(number, bits));
                let code = [Mov_rm8_imm8, Mov_rm16_imm16, Mov_rm32_imm32, Mov_rm64_imm32][size];
                self.with_number(code, bits, target.into(), number as i32);
            }
            Operand::Mem(_) => unreachable!("no instruction has two operands in memory"),
        }
    }

    pub fn lea(&mut self, bits: u32, target: Reg, address: Mem) {
        match address {
            Mem { base: Some(base), index: None, offset: 0 } => self.load(bits, target, base),
            _ => self.binary([Lea_r32_m, Lea_r64_m], bits, target, address),
        }
    }

    /// Sets the low byte of `target` to 0 or 1.
    pub fn set_if(&mut self, condition: Condition, target: Reg) {
        self.emit(Instruction::with1(CONDITIONS[condition as usize].1[1], target.sized(8)));
    }

    pub fn load_if(&mut self, condition: Condition, target: Reg, source: impl Into<Operand>) {
        self.reading(CONDITIONS[condition as usize].1[2], target.sized(64), source.into(), 64);
    }

    pub fn jump_if(&mut self, condition: Condition, target: u64) {
        self.emit(Instruction::with_branch(CONDITIONS[condition as usize].1[0], target));
    }

    pub fn jump(&mut self, target: u64) {
        self.emit(Instruction::with_branch(Jmp_rel32_64, target));
    }

    pub fn call(&mut self, target: u64) {
        self.emit(Instruction::with_branch(Call_rel32_64, target));
    }

    /// Makes the jump that ends at `end` go to `target`.
    pub fn redirect(&mut self, end: u64, target: u64) {
        self.mapping.write(end - 4, &(target.wrapping_sub(end) as i32).to_le_bytes());
    }
}
