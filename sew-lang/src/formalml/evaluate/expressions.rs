//! Evaluates expressions to symbolic values.

use std::ops::Range;
use std::rc::Rc;

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive};

use super::Branch;
use crate::formalml::program::{Expr, Operator, Program, Slot};
use crate::formalml::symbolic::{Condition, Doubt, Number, Strings, Value};
use crate::formalml::types::whole;

/// Why a statement has no result.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Fails,
    Doubt(Doubt),
}

impl From<Doubt> for Fault {
    fn from(doubt: Doubt) -> Self {
        Self::Doubt(doubt)
    }
}

/// The type checker has ruled out operands of the wrong kind.
const MISTYPED: Fault = Fault::Doubt(Doubt::Operation);

pub(super) struct Reader<'a> {
    program: &'a Program,
    branch: &'a Branch,
    strings: &'a mut Strings,
    /// What must hold for the expressions so far to have a value.
    pub needs: Vec<Condition>,
    pub work: usize,
}

impl<'a> Reader<'a> {
    pub fn new(program: &'a Program, branch: &'a Branch, strings: &'a mut Strings) -> Self {
        Self { program, branch, strings, needs: Vec::new(), work: 0 }
    }

    pub fn value(&mut self, expr: &Expr) -> Result<Value, Fault> {
        let control = |unit| self.branch.state.controls[self.program.control(unit)];
        let truth = |holds| Value::Bool(Condition::Constant(holds));
        Ok(match expr {
            Expr::Bool(holds) => truth(*holds),
            Expr::Number(number) => Value::Number((**number).clone().into()),
            Expr::Text(text) => Value::text(text),
            Expr::Variable(slot) => self.branch.read(*slot).ok_or(MISTYPED)?.clone(),
            Expr::InPhase(unit, phase) => truth(control(*unit).phase == *phase),
            Expr::IsActive(state) => {
                truth(self.program.parent(*state).is_some_and(|parent| control(parent).active == Some(*state)))
            }
            Expr::Apply(operator, operands) => {
                let value = self.apply(*operator, operands)?;
                self.measured(value)?
            }
        })
    }

    fn measured(&mut self, value: Value) -> Result<Value, Fault> {
        self.work += value.size()?.div_ceil(4);
        Ok(value)
    }

    pub fn condition(&mut self, expr: &Expr) -> Result<Condition, Fault> {
        if let Value::Bool(condition) = self.value(expr)? { Ok(condition) } else { Err(MISTYPED) }
    }

    fn number(&mut self, expr: &Expr) -> Result<Number, Fault> {
        if let Value::Number(number) = self.value(expr)? { Ok(number) } else { Err(MISTYPED) }
    }

    fn list(&mut self, expr: &Expr) -> Result<Rc<[Value]>, Fault> {
        if let Value::List(items) = self.value(expr)? { Ok(items) } else { Err(MISTYPED) }
    }

    fn need(&mut self, condition: Condition) -> Result<(), Fault> {
        match condition {
            Condition::Constant(false) => return Err(Fault::Fails),
            Condition::Constant(true) => {}
            condition => self.needs.push(condition),
        }
        Ok(())
    }

    /// Reads what is evaluated only where `context` holds. There is no value if it never is, or never has one.
    fn under<T>(
        &mut self,
        context: &Condition,
        read: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        if let Condition::Constant(holds) = context {
            return holds.then(|| read(self)).transpose();
        }
        let start = self.needs.len();
        let result = read(self);
        let needs = Condition::all(self.needs.split_off(start));
        let (needs, value) = match result {
            Err(Fault::Fails) => (Condition::Constant(false), None),
            other => (needs, Some(other?)),
        };
        if needs != Condition::Constant(true) {
            self.need(Condition::any([context.negated(), needs]))?;
        }
        Ok(value)
    }

    fn apply(&mut self, operator: Operator, operands: &[Expr]) -> Result<Value, Fault> {
        Ok(match (operator, operands) {
            (Operator::Not, [operand]) => Value::Bool(self.condition(operand)?.negated()),
            (Operator::And | Operator::Or, _) => Value::Bool(self.connect(operator == Operator::And, operands)?),
            (Operator::Conditional, [test, then, otherwise]) => {
                let test = self.condition(test)?;
                match (self.under(&test, |it| it.value(then))?, self.under(&test.negated(), |it| it.value(otherwise))?)
                {
                    (Some(then), Some(otherwise)) => then.or_else(&test, &otherwise, self.strings)?,
                    (then, otherwise) => then.or(otherwise).ok_or(Fault::Fails)?,
                }
            }
            (Operator::Equal, [a, b]) => Value::Bool(self.value(a)?.equals(&self.value(b)?, self.strings)?),
            (Operator::Less, [a, b]) => Value::Bool(Condition::less(&self.number(a)?, &self.number(b)?)),
            (Operator::AtMost, [a, b]) => Value::Bool(Condition::at_most(&self.number(a)?, &self.number(b)?)),
            (Operator::Join, [a, b]) => self.value(a)?.join(&self.value(b)?)?,
            (Operator::Gather, _) => {
                Value::List(operands.iter().map(|operand| self.value(operand)).collect::<Result<_, _>>()?)
            }
            (Operator::Length, [list]) => Value::Number(whole(self.list(list)?.len()).into()),
            (Operator::Index, [list, index]) => self.element(list, index)?,
            (Operator::Contains, [list, element]) => {
                let (items, element) = (self.list(list)?, self.value(element)?);
                let cases = items.iter().map(|item| item.equals(&element, self.strings));
                Value::Bool(Condition::any(cases.collect::<Result<Vec<_>, _>>()?))
            }
            (Operator::Without, [list, index]) => {
                let (items, index) =
                    (self.list(list)?, self.number(index)?.as_constant().and_then(ToPrimitive::to_usize));
                Value::List(
                    items
                        .iter()
                        .enumerate()
                        .filter(|(at, _)| Some(*at) != index)
                        .map(|(_, item)| item.clone())
                        .collect(),
                )
            }
            (_, [a, b]) => {
                let (a, b) = (self.number(a)?, self.number(b)?);
                Value::Number(self.arithmetic(operator, &a, &b)?)
            }
            _ => return Err(MISTYPED),
        })
    }

    /// `&&` or `||`, which read an operand only where the earlier ones have not decided.
    fn connect(&mut self, is_and: bool, operands: &[Expr]) -> Result<Condition, Fault> {
        let mut whole = Condition::Constant(is_and);
        for operand in operands {
            let undecided = if is_and { whole.clone() } else { whole.negated() };
            let Some(next) = self.under(&undecided, |it| it.condition(operand))? else { break };
            whole = if is_and { Condition::all([whole, next]) } else { Condition::any([whole, next]) };
        }
        Ok(whole)
    }

    #[inline(never)]
    fn arithmetic(&mut self, operator: Operator, a: &Number, b: &Number) -> Result<Number, Fault> {
        if matches!(operator, Operator::Divide | Operator::Quotient | Operator::Remainder) {
            self.need(Condition::equal(b, &whole(0).into()).negated())?;
        }
        // Arithmetic on long numbers costs more than their length.
        self.work += a.extent().size * b.extent().size / 256;
        Ok(match operator {
            Operator::Add => a.plus(b),
            Operator::Subtract => a.minus(b),
            Operator::Remainder => {
                a.minus(&Number::operation(Operator::Multiply, &Number::operation(Operator::Quotient, a, b), b))
            }
            Operator::ShiftLeft | Operator::ShiftRight => {
                let count = b.as_constant().ok_or(Doubt::Operation)?;
                self.need(Condition::Constant(!count.is_negative()))?;
                let power = whole(BigInt::from(1) << count.to_u16().ok_or(Doubt::Size)?);
                if operator == Operator::ShiftLeft {
                    return Ok(a.scaled(&power));
                }
                // It rounds down, and a quotient rounds toward zero.
                let slack = Number::choice(
                    &Condition::less(a, &whole(0).into()),
                    &(&power - whole(1)).into(),
                    &whole(0).into(),
                );
                Number::operation(Operator::Quotient, &a.minus(&slack), &power.into())
            }
            _ => Number::operation(operator, a, b),
        })
    }

    /// An index that must be within a length, and the positions that it may have.
    fn positions(&mut self, index: &Expr, length: usize) -> Result<(Number, Range<usize>), Fault> {
        let index = self.number(index)?;
        if let Some(constant) = index.as_constant() {
            let at = constant.to_usize().filter(|&at| at < length).ok_or(Fault::Fails)?;
            return Ok((index, at..at + 1));
        }
        self.need(Condition::all([
            Condition::at_most(&whole(0).into(), &index),
            Condition::less(&index, &whole(length).into()),
        ]))?;
        self.work += length * index.extent().size;
        Ok((index, 0..length))
    }

    fn element(&mut self, list: &Expr, index: &Expr) -> Result<Value, Fault> {
        let items = self.list(list)?;
        let (index, positions) = self.positions(index, items.len())?;
        self.bisect(&items[positions.clone()], positions.start, &index)
    }

    /// Chooses by halves among items that start at `first`. That is shallow, and gives elimination few cases.
    fn bisect(&mut self, items: &[Value], first: usize, index: &Number) -> Result<Value, Fault> {
        if items.len() <= 1 {
            return items.first().cloned().ok_or(Fault::Fails);
        }
        let (low, high) = items.split_at(items.len() / 2);
        let middle = first + low.len();
        let (low, high) = (self.bisect(low, first, index)?, self.bisect(high, middle, index)?);
        Ok(low.or_else(&Condition::less(index, &whole(middle).into()), &high, self.strings)?)
    }

    /// The value of a variable after a write to a part of it.
    pub fn updated(&mut self, slot: Slot, indices: &[Expr], value: &Expr) -> Result<Value, Fault> {
        let value = self.value(value)?;
        if indices.is_empty() {
            return Ok(value);
        }
        let whole = self.replace(self.branch.read(slot).ok_or(MISTYPED)?, indices, &value)?;
        self.measured(whole)
    }

    fn replace(&mut self, old: &Value, indices: &[Expr], value: &Value) -> Result<Value, Fault> {
        let Some((index, inner)) = indices.split_first() else { return Ok(value.clone()) };
        let Value::List(items) = old else { return Err(MISTYPED) };
        let mut new = items.to_vec();
        let (index, positions) = self.positions(index, items.len())?;
        for at in positions {
            let is_at = Condition::equal(&index, &whole(at).into());
            if let Some(item) = self.under(&is_at, |it| it.replace(&items[at], inner, &value.given(&is_at)))? {
                new[at] = item.or_else(&is_at, &items[at], self.strings)?;
            }
        }
        Ok(Value::List(new.into()))
    }
}
