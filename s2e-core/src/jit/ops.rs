//! The operations of the IR that only compute, in the host's instructions.
//!
//! What is rare, or has no simple equal there, calls the same function that the interpreter uses.

use std::mem::offset_of;

use iced_x86::Code::*;
use iced_x86::{Code, Instruction, Register};

use super::assembler::{ADD, AND, CMP, Condition, Forms, OR, Operand, ROL, SAR, SHL, SHR, SUB, XOR};
use super::convention::{FRAME, RAX, RCX, RDX};
use super::frame::{self, Frame};
use super::plan::{Sum, is_needed};
use super::temps::{Place, size_for};
use super::translator::Translator;
use crate::expr::{BinaryOp, UnaryOp, mask, signed};
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Exit, Intrinsic, Op, Statement, Temp};

pub(super) const MULTIPLY: Forms = [Imul_r32_rm32, Imul_r64_rm64];

/// SSE2's instruction for an operation on lanes of `bits`.
fn on_lanes(op: LaneOp, bits: u8) -> Option<Code> {
    let by_size: &[Code] = match op {
        LaneOp::Add => &[Paddb_xmm_xmmm128, Paddw_xmm_xmmm128, Paddd_xmm_xmmm128],
        LaneOp::Sub => &[Psubb_xmm_xmmm128, Psubw_xmm_xmmm128, Psubd_xmm_xmmm128],
        LaneOp::Equal => &[Pcmpeqb_xmm_xmmm128, Pcmpeqw_xmm_xmmm128, Pcmpeqd_xmm_xmmm128],
        LaneOp::GreaterSigned => &[Pcmpgtb_xmm_xmmm128, Pcmpgtw_xmm_xmmm128, Pcmpgtd_xmm_xmmm128],
        LaneOp::InterleaveLow => &[Punpcklbw_xmm_xmmm128, Punpcklwd_xmm_xmmm128, Punpckldq_xmm_xmmm128],
        LaneOp::MinUnsigned => &[Pminub_xmm_xmmm128],
        LaneOp::MaxUnsigned => &[Pmaxub_xmm_xmmm128],
        _ => &[],
    };
    by_size.get((bits / 8).ilog2() as usize).copied()
}

impl Translator<'_> {
    pub fn compute(&mut self, statement: &Statement) {
        use BinaryOp::*;
        let (result, width) = (statement.result, statement.result.width());
        let (bits, is_whole) = (size_for(width), width == size_for(width));
        let place = match statement.op {
            Op::Binary(op @ (Eq | Ult | Slt), a, b) => {
                let condition = self.compare(op, a, b);
                return self.define_condition(result, condition);
            }
            Op::Unary(UnaryOp::Not, a) if let Some(condition) = self.take_condition(a) => {
                return self.define_condition(result, condition.opposite());
            }
            Op::Extract(a, 0) => Place { is_clean: false, ..self.temps.place(a) },
            Op::Pin(a) => self.temps.place(a),
            Op::ZeroExtend(a) if self.temps.place(a).is_clean => self.temps.place(a),
            Op::ZeroExtend(a) => {
                let (target, source) = self.temps.destination(result, a, &[]);
                self.temps.zero_extend(target, source, a.width());
                Place::new(target, true)
            }
            Op::SignExtend(a) => {
                let (target, source) = self.temps.destination(result, a, &[]);
                self.temps.sign_extend(bits, target, source, a.width());
                Place::new(target, is_whole)
            }
            Op::Extract(a, low) => {
                let ((target, source), bits) = (self.temps.destination(result, a, &[]), size_for(a.width()));
                self.temps.copy(bits, target, source);
                self.code().shift(SHR, bits, target, Some(low.into()));
                Place::new(target, u32::from(low) + width == bits)
            }
            Op::Concat(high, low) => {
                let (target, source) = self.temps.destination(result, high, &[low]);
                self.temps.copy(bits, target, source);
                self.code().shift(SHL, bits, target, Some(low.width()));
                let low = self.temps.clean_or(low, RCX);
                let low = self.temps.as_source(low, bits);
                self.code().arithmetic(OR, bits, target, low);
                Place::new(target, is_whole || source.is_clean)
            }
            Op::Ite(condition, then, otherwise) => self.choose(result, condition, then, otherwise),
            Op::Unary(op @ (UnaryOp::Not | UnaryOp::Neg), a) => {
                let (target, source) = self.temps.destination(result, a, &[]);
                self.temps.copy(bits, target, source);
                let forms = if op == UnaryOp::Not { [Not_rm32, Not_rm64] } else { [Neg_rm32, Neg_rm64] };
                self.code().unary(forms, bits, target);
                Place::new(target, is_whole)
            }
            Op::Unary(op @ (UnaryOp::LeadingZeros | UnaryOp::TrailingZeros), a) if is_whole => self.scan(op, result, a),
            Op::Binary(Add, a, b) => self.add(result, Sum::of(self.temps.block, a, b)),
            Op::Binary(op @ (Sub | Mul | And | Or | Xor), a, b) => self.in_place(op, result, a, b),
            Op::Binary(op @ (Shl | LShr | AShr), a, count) => self.shift(op, result, a, count),
            Op::Binary(RotateLeft, a, count) if is_whole => self.shift(RotateLeft, result, a, count),
            Op::Binary(op @ (UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem), a, b) if is_whole => {
                self.with_two_halves(op, statement, a, b);
                self.result_from_rax(result)
            }
            Op::Call(Intrinsic::Lanes(op, lane), [a, b, _]) if let Some(code) = on_lanes(op, lane) => {
                [(Register::XMM0, a), (Register::XMM1, b)]
                    .into_iter()
                    .for_each(|(to, temp)| self.load_vector(to, temp));
                self.code().emit(Instruction::with2(code, Register::XMM0, Register::XMM1));
                let target = self.temps.fresh_destination(result);
                self.code().emit(Instruction::with2(Movq_rm64_xmm, target.sized(64), Register::XMM0));
                Place::new(target, false)
            }
            Op::Call(Intrinsic::SignBits(8), [a, ..]) => {
                self.load_vector(Register::XMM0, a);
                let target = self.temps.fresh_destination(result);
                self.code().emit(Instruction::with2(Pmovmskb_r32_xmm, target.sized(32), Register::XMM0));
                Place::new(target, width >= 8)
            }
            _ => {
                self.delegate(statement);
                self.result_from_rax(result)
            }
        };
        self.temps.define(result, place);
    }

    fn result_from_rax(&mut self, result: Temp) -> Place {
        let target = self.temps.fresh_destination(result);
        self.code().load(64, target, RAX);
        Place::new(target, true)
    }

    fn load_vector(&mut self, target: Register, temp: Temp) {
        let source = self.temps.clean_or(temp, RAX);
        let source = self.temps.register_or(source, RAX);
        self.code().emit(Instruction::with2(Movq_xmm_rm64, target, source.sized(64)));
    }

    fn add(&mut self, result: Temp, sum: Sum) -> Place {
        let (width, bits) = (result.width(), size_for(result.width()));
        let is_in_memory = |temp| matches!(self.temps.place(temp).operand, Operand::Mem(_));
        if let Sum { base: Some(a), index: Some((b, 0)), offset: 0 } = sum
            && (is_in_memory(a) || is_in_memory(b))
        {
            return self.in_place(BinaryOp::Add, result, a, b);
        }
        let first = sum.base.expect("an addition has two operands");
        let (target, source) = self.temps.destination(result, first, &[]);
        let address = if sum.index.is_none() && !matches!(source.operand, Operand::Reg(_)) {
            self.temps.copy(bits, target, source);
            target.at(sum.offset as usize)
        } else {
            self.temps.address(sum)
        };
        self.code().lea(bits, target, address);
        Place::new(target, width == bits)
    }

    fn in_place(&mut self, op: BinaryOp, result: Temp, a: Temp, b: Temp) -> Place {
        let bits = size_for(result.width());
        let swaps = op != BinaryOp::Sub && self.temps.can_replace(b, result);
        let (a, b) = if swaps { (b, a) } else { (a, b) };
        let (target, first) = self.temps.destination(result, a, &[b]);
        let second = self.temps.place(b);
        self.temps.copy(bits, target, first);
        let (arithmetic, is_clean) = match op {
            BinaryOp::Add => (ADD, false),
            BinaryOp::Sub => (SUB, false),
            BinaryOp::And => (AND, first.is_clean || second.is_clean),
            BinaryOp::Or => (OR, first.is_clean && second.is_clean),
            BinaryOp::Xor => (XOR, first.is_clean && second.is_clean),
            _ => {
                let source = self.temps.register_or(second.operand, RCX);
                self.code().binary(MULTIPLY, bits, target, source);
                return Place::new(target, result.width() == bits);
            }
        };
        let source = self.temps.as_source(second.operand, bits);
        self.code().arithmetic(arithmetic, bits, target, source);
        Place::new(target, is_clean || result.width() == bits)
    }

    /// The host takes a count modulo the size, and the IR shifts everything out.
    fn shift(&mut self, op: BinaryOp, result: Temp, a: Temp, count: Temp) -> Place {
        let (width, bits) = (result.width(), size_for(result.width()));
        let count = match self.temps.block.constant(count) {
            Some(count) if op == BinaryOp::RotateLeft => Some((count % u64::from(width)) as u32).filter(|&it| it > 0),
            Some(count) if count > 0 && count < width.into() => Some(count as u32),
            _ => None,
        }
        .ok_or(count);
        if let Err(count) = count {
            let (target, source) = (self.temps.scratch(RCX), self.temps.place(count));
            self.temps.zero_extend(target, source, width);
        }
        let (target, source) = self.temps.destination(result, a, &[]);
        match op {
            BinaryOp::AShr => self.temps.sign_extend(bits, target, source, width),
            BinaryOp::LShr if width != bits => self.temps.zero_extend(target, source, width),
            _ if count.is_ok() => self.temps.copy(bits, target, source),
            _ => self.code().load(bits, target, source.operand),
        }
        let code = self.code();
        if op == BinaryOp::AShr && count.is_err() {
            code.load(32, RAX, u64::from(bits - 1));
            code.arithmetic(CMP, 64, RCX, RAX);
            code.load_if(Condition::Above, RCX, RAX);
        }
        let shift = match op {
            BinaryOp::Shl => SHL,
            BinaryOp::LShr => SHR,
            BinaryOp::AShr => SAR,
            _ => ROL,
        };
        code.shift(shift, bits, target, count.ok());
        if matches!(op, BinaryOp::Shl | BinaryOp::LShr) && count.is_err() {
            code.load(32, RAX, 0);
            code.arithmetic(CMP, 64, RCX, u64::from(bits));
            code.load_if(Condition::NotBelow, target, RAX);
        }
        Place::new(target, width == bits || op == BinaryOp::LShr)
    }

    fn scan(&mut self, op: UnaryOp, result: Temp, a: Temp) -> Place {
        let (bits, is_leading) = (result.width(), op == UnaryOp::LeadingZeros);
        let (target, source) = self.temps.destination(result, a, &[]);
        let (source, for_zero) = (self.temps.register_or(source.operand, RCX), self.temps.scratch(RAX));
        let forms = if is_leading { [Bsr_r32_rm32, Bsr_r64_rm64] } else { [Bsf_r32_rm32, Bsf_r64_rm64] };
        let code = self.code();
        code.load(32, for_zero, u64::from(if is_leading { 2 * bits - 1 } else { bits }));
        code.binary(forms, bits, target, source);
        code.load_if(Condition::Equal, target, for_zero);
        if is_leading {
            code.arithmetic(XOR, 32, target, u64::from(bits - 1));
        }
        Place::new(target, true)
    }

    /// The operations that use `rdx` and `rax` as one number. It leaves the result in `rax`.
    fn with_two_halves(&mut self, op: BinaryOp, statement: &Statement, a: Temp, b: Temp) {
        use BinaryOp::*;
        let (bits, divides) = (a.width(), !matches!(op, UMulHigh | SMulHigh));
        let (a, b, saved) = (self.temps.place(a), self.temps.place(b), FRAME.at(offset_of!(Frame, operands)));
        let (low, operand) = (self.temps.scratch(RAX), self.temps.scratch(RCX));
        let code = self.code();
        code.load(bits, operand, b.operand);
        if divides {
            // The host traps on a divisor of 0, and can on one of -1.
            code.lea(bits, low, operand.at(1));
            code.arithmetic(CMP, bits, low, 1);
            code.jump_if(Condition::NotAbove, code.there);
        }
        code.load(bits, low, a.operand);
        code.store(64, saved, RDX);
        match op {
            UDiv | URem => code.load(32, RDX, 0),
            SDiv | SRem => code.emit(Ok(Instruction::with(if bits == 64 { Cqo } else { Cdq }))),
            _ => {}
        }
        let forms = match op {
            UMulHigh => [Mul_rm32, Mul_rm64],
            SMulHigh => [Imul_rm32, Imul_rm64],
            UDiv | URem => [Div_rm32, Div_rm64],
            _ => [Idiv_rm32, Idiv_rm64],
        };
        code.unary(forms, bits, operand);
        if !matches!(op, UDiv | SDiv) {
            code.load(64, RAX, RDX);
        }
        code.load(64, RDX, saved);
        if divides {
            self.aside(|this, back| {
                this.delegate(statement);
                this.code().jump(back);
            });
        }
    }

    /// It leaves the result in `rax`.
    fn delegate(&mut self, statement: &Statement) {
        let (mut kept, mut count) = (*statement, 0);
        kept.op.for_each_operand(|operand| {
            self.temps.write(FRAME.at(offset_of!(Frame, operands) + 8 * count), *operand);
            (*operand, count) = (Temp::numbered(count, operand.width()), count + 1);
        });
        let kept = &raw const *self.delegated.push_back_mut(kept);
        self.call_out(frame::compute, Some(kept as u64));
    }

    fn choose(&mut self, result: Temp, condition: Temp, then: Temp, otherwise: Temp) -> Place {
        let condition = self.test(condition);
        let swaps = self.temps.can_replace(then, result);
        let (condition, then, otherwise) =
            if swaps { (condition.opposite(), otherwise, then) } else { (condition, then, otherwise) };
        let (target, first) = self.temps.destination(result, otherwise, &[then]);
        let second = self.temps.place(then);
        self.temps.copy(64, target, first);
        let source = self.temps.register_or(second.operand, RCX);
        self.code().load_if(condition, target, source);
        Place::new(target, first.is_clean && second.is_clean)
    }

    fn compare(&mut self, op: BinaryOp, a: Temp, b: Temp) -> Condition {
        let (width, bits) = (a.width(), size_for(a.width()));
        let swaps = self.temps.block.constant(a).is_some();
        let [a, b] = if swaps { [(b, RAX), (a, RCX)] } else { [(a, RAX), (b, RCX)] }.map(|(temp, scratch)| {
            let place = self.temps.place(temp);
            match place.operand {
                _ if width == bits => place.operand,
                _ if op != BinaryOp::Slt => self.temps.clean_or(temp, scratch),
                Operand::Number(number) => Operand::Number(signed(number, width) as u64 & mask(bits)),
                _ => {
                    let register = self.temps.scratch(scratch);
                    self.temps.sign_extend(bits, register, place, width);
                    register.into()
                }
            }
        });
        let b = self.temps.as_source(b, bits);
        let a =
            if let (Operand::Mem(_), Operand::Number(_)) = (a, b) { a } else { self.temps.register_or(a, RAX).into() };
        self.code().arithmetic(CMP, bits, a, b);
        match (op, swaps) {
            (BinaryOp::Ult, false) => Condition::Below,
            (BinaryOp::Ult, true) => Condition::Above,
            (BinaryOp::Slt, false) => Condition::Less,
            (BinaryOp::Slt, true) => Condition::Greater,
            _ => Condition::Equal,
        }
    }

    /// It stays in the host's flags if its one use comes before any other code.
    fn define_condition(&mut self, result: Temp, condition: Condition) {
        let (block, is_it) = (self.temps.block, |temp: Temp| temp.index() == result.index());
        let writes_code = |statement: &&Statement| {
            is_needed(statement.op, self.temps.needs[statement.result.index()])
                && !matches!(statement.op, Op::Get(_) | Op::Extract(_, 0) | Op::SetFlags(..))
        };
        let is_next = match block.statements[self.temps.position + 1..].iter().find(writes_code).map(|next| next.op) {
            Some(Op::Unary(UnaryOp::Not, it) | Op::Ite(it, ..) | Op::TrapIf(it, _) | Op::SkipIf(it)) => is_it(it),
            Some(_) => false,
            None => matches!(block.exit, Exit::Branch(it, _) if is_it(it)),
        };
        if is_next && self.temps.needs[result.index()].uses == 1 {
            self.condition = Some((result, condition));
        } else {
            let target = self.temps.fresh_destination(result);
            self.code().set_if(condition, target);
            self.temps.define(result, Place::new(target, false));
        }
    }

    fn take_condition(&mut self, temp: Temp) -> Option<Condition> {
        self.condition.take_if(|(held, _)| held.index() == temp.index()).map(|(_, condition)| condition)
    }

    /// Gets a temp of one bit into the host's flags.
    pub fn test(&mut self, temp: Temp) -> Condition {
        self.take_condition(temp).unwrap_or_else(|| {
            let register = self.temps.register_or(self.temps.place(temp).operand, RAX);
            self.code().with_number(Test_rm8_imm8, 8, register.into(), 1);
            Condition::Unequal
        })
    }
}
