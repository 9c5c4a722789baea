//! The operations of the IR that only compute, where an operand is symbolic.

use std::borrow::Cow;

use super::address::is_pointer;
use super::{Cpu, Event, Interpreter};
use crate::expr::{BinaryOp, Term, UnaryOp};
use crate::ir::{Op, Temp};
use crate::path::Interrupt;
use crate::registers::Slot;
use crate::value::Value;

impl Interpreter {
    #[inline]
    fn operand(&self, temp: Temp) -> Cow<'_, Term> {
        self.term(temp).map_or_else(|| Cow::Owned(Term::constant(self.word(temp), temp.width())), Cow::Borrowed)
    }

    pub(super) fn compute_symbolic(&self, op: Op, width: u32, cpu: &mut Cpu) -> Result<Value, Event> {
        let term = match op {
            Op::Unary(UnaryOp::TrailingZeros, a) => return Ok(scan(cpu, &self.operand(a), 0..width)?.into()),
            Op::Unary(UnaryOp::LeadingZeros, a) => return Ok(scan(cpu, &self.operand(a), (0..width).rev())?.into()),
            Op::Unary(op, a) => Term::unary(op, &self.operand(a)),
            Op::Binary(op, a, b) => {
                if a.width() >= 32 && matches!(op, BinaryOp::Eq | BinaryOp::Sub | BinaryOp::Xor) {
                    self.keep_secret(a, b, cpu)?;
                }
                Term::binary(op, &self.operand(a), &self.operand(b))
            }
            Op::Ite(condition, a, b) if self.term(condition).is_none() || self.are_pointers([a, b], cpu) => {
                return Ok(self.value(if self.holds(condition, cpu)? { a } else { b }));
            }
            Op::Ite(condition, a, b) => Term::ite(&self.operand(condition), &self.operand(a), &self.operand(b)),
            Op::Extract(a, low) => self.operand(a).extract(low.into(), width),
            Op::ZeroExtend(a) => self.operand(a).zero_extend(width),
            Op::SignExtend(a) => self.operand(a).sign_extend(width),
            Op::Concat(high, low) => Term::concat(&self.operand(high), &self.operand(low)),
            Op::Call(intrinsic, operands) => {
                let terms = operands.map(|operand| self.operand(operand).into_owned());
                match intrinsic.lower(&terms, width) {
                    Some(term) => term,
                    None => {
                        let [a, b, c] = &terms;
                        let pinned = [cpu.decider.pin_term(a)?, cpu.decider.pin_term(b)?, cpu.decider.pin_term(c)?];
                        Term::constant(intrinsic.apply(pinned), width)
                    }
                }
            }
            Op::Pin(a) => return Ok(cpu.decider.pin_term(&self.operand(a))?.into()),
            _ => unreachable!("{op:?} has an effect"),
        };
        Ok(term.into())
    }

    /// A choice between two pointers forks, because everything that is read through a symbolic one is slow.
    fn are_pointers(&self, arms: [Temp; 2], cpu: &Cpu) -> bool {
        arms.iter().all(|&arm| arm.width() >= 32 && self.term(arm).is_none())
            && is_pointer(cpu.memory, arms.map(|arm| self.word(arm)))
    }

    /// Where input is compared with a secret such as the stack canary, drops the inputs that guess it. On the real
    /// machine the secret is another, and those inputs go the same way as the rest.
    fn keep_secret(&self, a: Temp, b: Temp, cpu: &mut Cpu) -> Result<(), Interrupt> {
        let (guess, secret) = match (self.term(a), self.term(b)) {
            (Some(guess), None) => (guess, self.word(b)),
            (None, Some(guess)) => (guess, self.word(a)),
            _ => return Ok(()),
        };
        if (cpu.is_secret)(secret, a.width()) {
            // A canary has a zero byte, which everybody knows.
            let random_bytes = (0..a.width()).step_by(8).filter(|low| secret >> low & 0xff != 0);
            let differs = random_bytes.map(|low| guess.extract(low, 8).not_equals(secret >> low & 0xff));
            cpu.decider.assume(&Term::any(differs))?;
        }
        Ok(())
    }
}

/// The number of clear bits before the first set one, with a path for each answer.
///
/// libc's string functions find a length or a position this way, and make addresses and sizes of it. Forking here gives
/// the paths that a loop over the bytes would give, and keeps all that follows concrete.
fn scan(cpu: &mut Cpu, term: &Term, bits: impl Iterator<Item = u32>) -> Result<u64, Interrupt> {
    let mut zeros = 0;
    for bit in bits {
        if cpu.decider.branch(&term.extract(bit, 1))? {
            break;
        }
        zeros += 1;
    }
    Ok(zeros)
}

/// `value`, concrete if the path allows only one.
#[inline]
pub(super) fn settle(cpu: &Cpu, value: Value) -> Value {
    match &value {
        Value::Symbolic(term) => cpu.decider.constraints().known(term).map_or(value, Value::Concrete),
        Value::Concrete(_) => value,
    }
}

/// The low bits of a symbolic register. If the path allows it only one value, it is concrete from here on.
#[inline]
pub(super) fn read_register(cpu: &mut Cpu, slot: Slot, width: u32) -> Value {
    let value = settle(cpu, cpu.registers.get(slot));
    match value {
        Value::Symbolic(ref term) if term.width() == width => return value,
        Value::Symbolic(_) => {}
        Value::Concrete(word) => cpu.registers.set_word(slot, word),
    }
    value.truncate(width)
}
