//! The operations of the IR that only compute, in Cranelift's terms.
//!
//! A temp lives in the smallest integer type that holds it, with the bits above its width clear. What is rare, or has
//! no simple equal in Cranelift, calls the same function that the interpreter uses.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I8, I16, I32, I64, I64X2};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use cranelift_frontend::FunctionBuilder;

use super::{Delegated, signature};
use crate::expr::{BinaryOp, UnaryOp, mask};
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Block, Intrinsic, Op, Statement, Temp};

pub(super) fn type_of(width: u32) -> Type {
    match width {
        ..=8 => I8,
        9..=16 => I16,
        17..=32 => I32,
        _ => I64,
    }
}

/// The temps of the block that is being translated.
pub(super) struct Computer<'a, 'f> {
    pub function: &'a mut FunctionBuilder<'f>,
    delegated: &'a mut Delegated,
    constants: Vec<u64>,
    values: Vec<Option<Value>>,
}

impl<'a, 'f> Computer<'a, 'f> {
    pub fn new(function: &'a mut FunctionBuilder<'f>, delegated: &'a mut Delegated) -> Self {
        Self { function, delegated, constants: Vec::new(), values: Vec::new() }
    }

    pub fn begin(&mut self, block: &Block) {
        self.constants.clone_from(&block.constants);
        self.values = vec![None; block.constants.len() + block.statements.len()];
    }

    pub fn define(&mut self, temp: Temp, value: Value) {
        self.values[temp.index()] = Some(value);
    }

    fn constant(&self, temp: Temp) -> Option<u64> {
        self.constants.get(temp.index()).copied()
    }

    pub fn value(&mut self, temp: Temp) -> Value {
        match self.constant(temp) {
            Some(constant) => self.function.ins().iconst(type_of(temp.width()), constant as i64),
            None => self.values[temp.index()].expect("a temp is defined before it is used"),
        }
    }

    /// `temp` in 64 bits.
    pub fn word(&mut self, temp: Temp) -> Value {
        self.value_as(temp, I64)
    }

    fn value_as(&mut self, temp: Temp, wider: Type) -> Value {
        let value = self.value(temp);
        self.convert(value, wider)
    }

    fn convert(&mut self, value: Value, to: Type) -> Value {
        match self.function.func.dfg.value_type(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Less => self.function.ins().uextend(to, value),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.function.ins().ireduce(to, value),
        }
    }

    /// The low `width` bits of `value`, as a temp of that width holds them.
    pub fn narrow(&mut self, value: Value, width: u32) -> Value {
        let value = self.convert(value, type_of(width));
        if type_of(width).bits() == width { value } else { self.function.ins().band_imm_u(value, mask(width) as i64) }
    }

    /// `temp` with its sign in all the high bits of the type `wider`.
    fn signed(&mut self, temp: Temp, wider: Type) -> Value {
        let (mut value, own) = (self.value(temp), type_of(temp.width()));
        let spare = i64::from(own.bits() - temp.width());
        if spare > 0 {
            value = self.function.ins().ishl_imm_u(value, spare);
            value = self.function.ins().sshr_imm_u(value, spare);
        }
        if own == wider { value } else { self.function.ins().sextend(wider, value) }
    }

    pub fn compute(&mut self, statement: &Statement) -> Value {
        let width = statement.result.width();
        let value = self.natively(statement.op, width).unwrap_or_else(|| self.delegate(statement));
        // A comparison gives 0 or 1 already, and a mask on it would hide it from the branch that uses it.
        match statement.op {
            Op::Binary(op, ..) if op.is_comparison() => value,
            Op::Unary(UnaryOp::Not, _) | Op::Binary(BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, ..) => value,
            _ => self.narrow(value, width),
        }
    }

    /// The result, perhaps with more bits than its width.
    fn natively(&mut self, op: Op, width: u32) -> Option<Value> {
        let own = type_of(width);
        Some(match op {
            Op::Unary(op, a) => self.unary(op, a)?,
            Op::Binary(op, a, b) => self.binary(op, a, b)?,
            Op::Ite(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|temp| self.value(temp));
                self.function.ins().select(condition, a, b)
            }
            Op::Extract(a, 0) | Op::ZeroExtend(a) | Op::Pin(a) => self.value(a),
            Op::Extract(a, low) => {
                let a = self.value(a);
                self.function.ins().ushr_imm_u(a, i64::from(low))
            }
            Op::SignExtend(a) => self.signed(a, own),
            Op::Concat(high, low) => {
                let (upper, lower) = (self.value_as(high, own), self.value_as(low, own));
                let upper = self.function.ins().ishl_imm_u(upper, i64::from(low.width()));
                self.function.ins().bor(upper, lower)
            }
            Op::Call(Intrinsic::Lanes(op, bits), [a, b, _]) => self.lanes(op, bits, a, b)?,
            Op::Call(Intrinsic::SignBits(bits), [a, ..]) => {
                let vector = self.vector(a, bits);
                self.function.ins().vhigh_bits(I32, vector)
            }
            _ => return None,
        })
    }

    fn unary(&mut self, op: UnaryOp, a: Temp) -> Option<Value> {
        let (width, a) = (a.width(), self.value(a));
        let build = self.function.ins();
        Some(match op {
            UnaryOp::Not if width == 1 => build.icmp_imm_u(IntCC::Equal, a, 0),
            UnaryOp::Not => build.bxor_imm_u(a, mask(width) as i64),
            UnaryOp::Neg => build.ineg(a),
            UnaryOp::CountOnes => build.popcnt(a),
            _ if type_of(width).bits() != width => return None,
            UnaryOp::LeadingZeros => build.clz(a),
            UnaryOp::TrailingZeros => build.ctz(a),
        })
    }

    fn binary(&mut self, op: BinaryOp, left: Temp, right: Temp) -> Option<Value> {
        use BinaryOp::*;
        let (width, own) = (left.width(), type_of(left.width()));
        let a = if matches!(op, Slt | AShr) { self.signed(left, own) } else { self.value(left) };
        let b = if op == Slt { self.signed(right, own) } else { self.value(right) };
        let build = self.function.ins();
        Some(match op {
            Add => build.iadd(a, b),
            Sub => build.isub(a, b),
            Mul => build.imul(a, b),
            And => build.band(a, b),
            Or => build.bor(a, b),
            Xor => build.bxor(a, b),
            Eq => build.icmp(IntCC::Equal, a, b),
            Ult => build.icmp(IntCC::UnsignedLessThan, a, b),
            Slt => build.icmp(IntCC::SignedLessThan, a, b),
            Shl | LShr | AShr => {
                let shifted = match op {
                    Shl => build.ishl(a, b),
                    LShr => build.ushr(a, b),
                    _ => build.sshr(a, b),
                };
                self.unless_too_far(shifted, op, a, right)
            }
            _ if own.bits() != width || width < 32 => return None,
            RotateLeft => build.rotl(a, b),
            UMulHigh => build.umulhi(a, b),
            SMulHigh => build.smulhi(a, b),
            UDiv | URem | SDiv | SRem => self.divide(op, a, b, width),
        })
    }

    /// Cranelift takes a shift's count modulo the type's width, and the IR shifts everything out.
    fn unless_too_far(&mut self, shifted: Value, op: BinaryOp, a: Value, count: Temp) -> Value {
        let own = type_of(count.width());
        if self.constant(count).is_some_and(|count| count < own.bits().into()) {
            return shifted;
        }
        let count = self.value(count);
        let f = &mut *self.function;
        let fill = if op == BinaryOp::AShr {
            f.ins().sshr_imm_u(a, i64::from(own.bits() - 1))
        } else {
            f.ins().iconst(own, 0)
        };
        let in_range = f.ins().icmp_imm_u(IntCC::UnsignedLessThan, count, i64::from(own.bits()));
        f.ins().select(in_range, shifted, fill)
    }

    /// The host traps on a divisor of 0, and of -1 if signed. Those divide by 1 here, and the result is then mended.
    fn divide(&mut self, op: BinaryOp, a: Value, b: Value, width: u32) -> Value {
        let f = &mut *self.function;
        let [one, all_ones] = [1, mask(width)].map(|value| f.ins().iconst(type_of(width), value as i64));
        let divisor = f.ins().select(b, b, one);
        let (result, by_zero) = match op {
            BinaryOp::UDiv => (f.ins().udiv(a, divisor), all_ones),
            BinaryOp::URem => (f.ins().urem(a, divisor), a),
            _ => {
                let negates = f.ins().icmp(IntCC::Equal, b, all_ones);
                let divisor = f.ins().select(negates, one, divisor);
                if op == BinaryOp::SRem {
                    (f.ins().srem(a, divisor), a)
                } else {
                    let (quotient, negated) = (f.ins().sdiv(a, divisor), f.ins().ineg(a));
                    let is_negative = f.ins().icmp_imm_s(IntCC::SignedLessThan, a, 0);
                    (f.ins().select(negates, negated, quotient), f.ins().select(is_negative, one, all_ones))
                }
            }
        };
        f.ins().select(b, result, by_zero)
    }

    /// A vector whose low half is `temp`, in lanes of `bits`, and whose high half is zero.
    fn vector(&mut self, temp: Temp, bits: u8) -> Value {
        let word = self.word(temp);
        let vector = self.function.ins().scalar_to_vector(I64X2, word);
        self.reshape(vector, bits)
    }

    fn reshape(&mut self, vector: Value, bits: u8) -> Value {
        let shape = type_of(bits.into()).by(128 / u32::from(bits)).expect("lanes fill a vector");
        self.function.ins().bitcast(shape, MemFlagsData::new().with_endianness(Endianness::Little), vector)
    }

    fn lanes(&mut self, op: LaneOp, bits: u8, a: Temp, b: Temp) -> Option<Value> {
        let (a, b) = (self.vector(a, bits), self.vector(b, bits));
        let build = self.function.ins();
        let result = match op {
            LaneOp::Add => build.iadd(a, b),
            LaneOp::Sub => build.isub(a, b),
            LaneOp::Equal => build.icmp(IntCC::Equal, a, b),
            LaneOp::GreaterSigned => build.icmp(IntCC::SignedGreaterThan, a, b),
            LaneOp::MinUnsigned => build.umin(a, b),
            LaneOp::MaxUnsigned => build.umax(a, b),
            _ => return None,
        };
        let halves = self.reshape(result, 64);
        Some(self.function.ins().extractlane(halves, 0))
    }

    fn delegate(&mut self, statement: &Statement) -> Value {
        let kept = self.delegated.push_back_mut(*statement);
        let mut arguments = vec![self.function.ins().iconst(I64, &raw const *kept as i64)];
        { statement.op }.for_each_operand(|operand| arguments.push(self.word(*operand)));
        arguments.resize(4, arguments[0]);
        let callee = self.function.ins().iconst(I64, compute as *const () as i64);
        let signature = self.function.import_signature(signature(self.function.func.signature.call_conv, 4, 1));
        let call = self.function.ins().call_indirect(signature, callee, &arguments);
        self.function.inst_results(call)[0]
    }
}

/// Called by compiled code, with the operands of `statement` in order.
pub(super) extern "C" fn compute(statement: &Statement, a: u64, b: u64, c: u64) -> u64 {
    let (mut temps, mut count) = ([statement.result; 3], 0);
    { statement.op }.for_each_operand(|operand| (temps[count], count) = (*operand, count + 1));
    let value = |temp| {
        if temp == temps[0] {
            a
        } else if temp == temps[1] {
            b
        } else {
            c
        }
    };
    statement.op.compute(statement.result.width(), value)
}
