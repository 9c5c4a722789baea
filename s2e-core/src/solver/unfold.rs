//! Turns a question about a choice into questions about single bytes, and answers those that the constraints settle.
//!
//! The length of a string is `if s[0] == 0 then 0 else if s[1] == 0 then 1 else ...`. As it stands, `length > 1` ties
//! all the bytes together for the rest of the path. Unfolded it is `s[0] != 0 && s[1] != 0`, which are two byte sets.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Constraints;
use crate::expr::node::Kind;
use crate::expr::{BinaryOp, Term, UnaryOp};

/// How many operations with constants may lie between a condition and the choice that it is about.
const MOST_STEPS_TO_CHOICE: usize = 8;
/// Past this many parts, the rest of a condition stays as it is.
const MOST_PARTS: usize = 1 << 16;
/// A condition with more open parts than this is taken not to be settled.
const MOST_OPEN_PARTS: usize = 12;

/// What a condition is made of.
enum Shape {
    Opaque,
    Not(Term),
    Logic(BinaryOp, Term, Term),
    /// A guard, and the condition where that holds and where it does not.
    Choice([Term; 3]),
}

#[derive(Clone)]
struct Unfolded {
    condition: Term,
    /// It is only logic over conditions on one byte and equalities of two.
    is_bytewise: bool,
}

struct Unfolder<'a> {
    constraints: &'a Constraints,
    done: FxHashMap<Term, Unfolded>,
}

impl Constraints {
    /// A condition that is equivalent under these constraints, and often easier. It depends on nothing but the
    /// conditions.
    #[inline]
    pub(crate) fn unfold(&self, condition: &Term) -> Term {
        let unfolded = condition.only_byte().is_none().then(|| self.unfold_within(condition, usize::MAX));
        unfolded.flatten().unwrap_or_else(|| condition.clone())
    }

    /// Whether the byte sets alone plainly give `condition` one value.
    pub(super) fn is_settled(&self, condition: &Term) -> bool {
        self.unfold_within(condition, MOST_OPEN_PARTS).is_some_and(|unfolded| unfolded.is_closed())
    }

    /// Gives nothing if there is nothing to unfold, or if more than `most_open` parts do not come out constant.
    fn unfold_within(&self, condition: &Term, mut most_open: usize) -> Option<Term> {
        let shape = Shape::of(condition);
        // The commonest conditions are comparisons of words, and they should not pay for a table.
        match &shape {
            Shape::Opaque => return None,
            Shape::Not(inner) if matches!(Shape::of(inner), Shape::Opaque) => return None,
            _ => {}
        }
        let mut unfolder = Unfolder { constraints: self, done: FxHashMap::default() };
        let mut pending = vec![(condition.clone(), shape)];
        while let Some((term, shape)) = pending.last() {
            match unfolder.combine(term, shape) {
                Ok(unfolded) => {
                    most_open = most_open.checked_sub((!unfolded.condition.is_closed()).into())?;
                    unfolder.done.insert(term.clone(), unfolded);
                    pending.pop();
                }
                Err(part) => {
                    let is_affordable = unfolder.done.len() + pending.len() < MOST_PARTS;
                    let shape = if is_affordable { Shape::of(&part) } else { Shape::Opaque };
                    pending.push((part, shape));
                }
            }
        }
        Some(unfolder.done[condition].condition.clone())
    }
}

impl Unfolder<'_> {
    /// Unfolds `term` from its parts, or names one that must come first.
    fn combine(&self, term: &Term, shape: &Shape) -> Result<Unfolded, Term> {
        let part = |part: &Term| self.done.get(part).ok_or_else(|| part.clone());
        let (condition, is_bytewise) = match shape {
            Shape::Opaque if term.only_byte().is_some() => {
                (self.constraints.decide(term).map_or_else(|| term.clone(), Term::boolean), true)
            }
            Shape::Opaque => (term.clone(), equates_bytes(term)),
            Shape::Not(inner) => part(inner).map(|inner| (!&inner.condition, inner.is_bytewise))?,
            Shape::Logic(op, a, b) => {
                // The smaller side may spare a walk through the other.
                let (a, b) = if a.size() <= b.size() { (part(a)?, b) } else { (part(b)?, a) };
                if *op != BinaryOp::Xor && a.condition.as_constant() == Some((*op == BinaryOp::Or).into()) {
                    return Ok(a.clone());
                }
                let b = part(b)?;
                (Term::binary(*op, &a.condition, &b.condition), a.is_bytewise && b.is_bytewise)
            }
            Shape::Choice([guard, then, otherwise]) => {
                let guard = part(guard)?;
                match guard.condition.as_constant() {
                    Some(holds) => return part(if holds == 1 { then } else { otherwise }).cloned(),
                    // The stages for words follow a minimum or a sort better as it was written.
                    None if !guard.is_bytewise => (term.clone(), false),
                    None => {
                        let (a, b) = (part(then)?, part(otherwise)?);
                        let then = self.given(&guard.condition, &a.condition);
                        let otherwise = self.given(&!&guard.condition, &b.condition);
                        (Term::ite(&guard.condition, &then, &otherwise), a.is_bytewise && b.is_bytewise)
                    }
                }
            }
        };
        Ok(Unfolded { is_bytewise: is_bytewise || condition.is_closed(), condition })
    }

    /// `condition`, or its truth if `premise` plainly settles it.
    fn given(&self, premise: &Term, condition: &Term) -> Term {
        let share_a_byte = premise.only_byte().is_some() && premise.only_byte() == condition.only_byte();
        let excludes = |other: &Term| match share_a_byte {
            true => self.constraints.decide(&(premise & other)) == Some(false),
            false => !other == *premise,
        };
        match () {
            _ if condition.is_closed() => condition.clone(),
            _ if excludes(condition) => Term::boolean(false),
            _ if excludes(&!condition) => Term::boolean(true),
            _ => condition.clone(),
        }
    }
}

fn equates_bytes(condition: &Term) -> bool {
    matches!(condition.kind(), Kind::Binary(BinaryOp::Eq, a, b) if a.only_byte().is_some() && b.only_byte().is_some())
}

/// For a choice between a constant and larger values, as a length is: when it is the constant, the constant, and the
/// term for the other values.
pub(crate) fn least_choice(term: &Term) -> Option<(Term, u64, Term)> {
    let [guard, a, b] = Shape::choice_under(term).filter(|_| term.only_byte().is_none())?;
    let least = |arm: &Term, others: &Term| arm.as_constant().filter(|&value| value < others.range().0);
    least(&a, &b).map(|value| (guard.clone(), value, b.clone())).or_else(|| Some((!guard, least(&b, &a)?, a)))
}

impl Shape {
    fn of(condition: &Term) -> Self {
        match condition.kind() {
            _ if condition.only_byte().is_some() => Self::Opaque,
            Kind::Unary(UnaryOp::Not, inner) => Self::Not(inner.clone()),
            Kind::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor), a, b) => {
                Self::Logic(*op, a.clone(), b.clone())
            }
            _ => Self::choice_under(condition).map_or(Self::Opaque, Self::Choice),
        }
    }

    /// Sees `f(if guard then a else b)` as `if guard then f(a) else f(b)`.
    fn choice_under(mut term: &Term) -> Option<[Term; 3]> {
        let mut above: SmallVec<[&Term; MOST_STEPS_TO_CHOICE]> = SmallVec::new();
        loop {
            let inner = match term.kind() {
                Kind::Ite(operands) => {
                    let apply = |arm: &Term| above.iter().rev().fold(arm.clone(), |inner, it| with_operand(it, &inner));
                    return Some([operands[0].clone(), apply(&operands[1]), apply(&operands[2])]);
                }
                // A choice between zero and one is written as its guard.
                _ if term.width() == 1 && !above.is_empty() => {
                    let apply = |bit| above.iter().rev().fold(Term::boolean(bit), |inner, it| with_operand(it, &inner));
                    return Some([term.clone(), apply(true), apply(false)]);
                }
                _ if above.len() == MOST_STEPS_TO_CHOICE => return None,
                Kind::Unary(_, a) | Kind::Extract(_, a) | Kind::Lookup(_, a) => a,
                Kind::ZeroExtend(a) | Kind::SignExtend(a) => a,
                Kind::Binary(_, a, b) | Kind::Concat(a, b) if b.is_closed() => a,
                Kind::Binary(_, a, b) | Kind::Concat(a, b) if a.is_closed() => b,
                _ => return None,
            };
            above.push(term);
            term = inner;
        }
    }
}

/// `term` with `operand` in place of the only one of its operands that has variables.
fn with_operand(term: &Term, operand: &Term) -> Term {
    let keep_closed = |old| if Term::is_closed(old) { old } else { operand };
    match term.kind() {
        Kind::Unary(op, _) => Term::unary(*op, operand),
        Kind::Extract(low, _) => operand.extract(*low, term.width()),
        Kind::Lookup(table, _) => Term::lookup(&table.values, term.width(), operand),
        Kind::ZeroExtend(_) => operand.zero_extend(term.width()),
        Kind::SignExtend(_) => operand.sign_extend(term.width()),
        Kind::Binary(op, a, b) => Term::binary(*op, keep_closed(a), keep_closed(b)),
        Kind::Concat(high, low) => Term::concat(keep_closed(high), keep_closed(low)),
        Kind::Constant(_) | Kind::Variable(_) | Kind::Ite(_) => term.clone(),
    }
}
