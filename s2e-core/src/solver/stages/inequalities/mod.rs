//! Reads a problem as inequalities between sums of whole numbers, and eliminates one number after the other.
//!
//! A step that is no sum, or that may wrap around, is an unknown of its own with the range that its facts give. So each
//! inequality follows from the problem, and a contradiction among them is a proof. Their solution is only a guess.

mod system;

use rustc_hash::FxHashMap;
use system::{MOST_UNKNOWNS, Outcome, Sum, System};

use super::bytewise::Bytewise;
use super::invert::Inverter;
use crate::expr::facts::Facts;
use crate::expr::flat::Op;
use crate::expr::{BinaryOp, UnaryOp, mask, signed};
use crate::solver::problem::{Problem, Verdict};
use crate::solver::ranges::Ranges;

/// Bounds the recursion, too.
const MOST_STEPS: usize = 512;

/// How the bits of a step are read as a number.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reading {
    Unsigned,
    Signed,
}

struct Reader<'a> {
    problem: &'a Problem,
    facts: &'a [Facts],
    system: System,
    /// The step of each unknown.
    unknowns: Vec<usize>,
    exact: FxHashMap<(usize, Reading), Sum>,
    congruent: FxHashMap<(usize, Reading), Option<Sum>>,
}

pub(in crate::solver) fn solve(problem: &Problem) -> Option<Verdict> {
    let steps = &problem.flat.steps;
    let is_sum = |op| matches!(op, Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Ult | BinaryOp::Slt));
    (steps.len() <= MOST_STEPS && steps.iter().any(|step| is_sum(step.op))).then_some(())?;
    let facts = &Bytewise::new(&problem.flat, &problem.domains).facts();
    let (system, unknowns, exact, congruent) = Default::default();
    let mut reader = Reader { problem, facts, system, unknowns, exact, congruent };
    // A goal that cannot be read is left out, which only weakens the system.
    problem.goals().for_each(|(root, goal)| _ = reader.read_goal(root, goal));

    let (mut bytes, mut values) = (problem.start.clone(), Vec::new());
    problem.flat.evaluate(&bytes, &mut values);
    let current = |unknown: usize, is_signed: bool| {
        let step = reader.unknowns[unknown];
        if is_signed { signed(values[step], steps[step].width).into() } else { values[step].into() }
    };
    let Outcome::Solution(solution) = reader.system.solve(current)? else { return Some(Verdict::Unsat) };
    let mut inverter = Inverter::new(problem, facts);
    for (&step, wanted) in reader.unknowns.iter().zip(solution) {
        let wanted = wanted as u64 & mask(steps[step].width);
        if values[step] != wanted {
            inverter.aim(step, &Ranges::only(wanted), &values, &mut bytes);
            problem.flat.evaluate(&bytes, &mut values);
        }
    }
    problem.is_solved_by(&bytes).then_some(Verdict::Sat(bytes))
}

impl Reader<'_> {
    fn read_goal(&mut self, root: usize, goal: &Ranges) -> Option<()> {
        let step = &self.problem.flat.steps[root];
        let ([a, b, _], goal) = (step.args.map(|arg| arg as usize), goal.within(self.facts[root]));
        let (least, most) = goal.hull()?;
        match step.op {
            Op::Unary(UnaryOp::Not) if step.width == 1 && least == most => self.read_goal(a, &Ranges::only(1 - least)),
            Op::Binary(op @ (BinaryOp::Ult | BinaryOp::Slt | BinaryOp::Eq)) if least == most => {
                let reading = if op == BinaryOp::Ult { Reading::Unsigned } else { Reading::Signed };
                let difference = self.exact(a, reading)?.plus(-1, &self.exact(b, reading)?)?;
                match (op, least) {
                    (BinaryOp::Eq, 0) => None,
                    (BinaryOp::Eq, _) => self.system.require(&difference, Some(0), Some(0)),
                    (_, 0) => self.system.require(&difference, Some(0), None),
                    _ => self.system.require(&difference, None, Some(-1)),
                }
            }
            _ => {
                let bias = 1 << (step.width - 1);
                let (low, high) = goal.shifted(bias, step.width).hull()?;
                let (reading, least, most) = match high - low <= most - least {
                    true => (Reading::Signed, i128::from(low) - i128::from(bias), i128::from(high) - i128::from(bias)),
                    false => (Reading::Unsigned, least.into(), most.into()),
                };
                let sum = self.exact(root, reading)?;
                self.system.require(&sum, Some(least), Some(most))
            }
        }
    }

    /// A sum that always equals the step.
    fn exact(&mut self, at: usize, reading: Reading) -> Option<Sum> {
        let (width, facts) = (self.problem.flat.steps[at].width, self.facts[at]);
        let reading = if facts.max >> (width - 1) == 0 { Reading::Signed } else { reading };
        if facts.min >> (width - 1) == 1 && reading == Reading::Unsigned {
            return self.exact(at, Reading::Signed)?.plus(1 << width, &Sum::constant(1));
        } else if let Some(known) = self.exact.get(&(at, reading)) {
            return Some(known.clone());
        }
        let (least, most, lowest) = match reading {
            Reading::Unsigned => (facts.min.into(), facts.max.into(), 0),
            Reading::Signed => {
                (facts.signed_range(width).0.into(), facts.signed_range(width).1.into(), -1 << (width - 1))
            }
        };
        let unwrapped = |reader: &mut Self| {
            let sum = reader.as_sum(at, reading)?;
            let (low, high) = reader.system.range(&sum)?;
            let turns = low.checked_sub(lowest)? >> width;
            (turns == high.checked_sub(lowest)? >> width).then(|| sum.plus(-turns, &Sum::constant(1 << width)))?
        };
        let sum = match least == most {
            true => Sum::constant(least),
            false => unwrapped(self).or_else(|| self.new_unknown(at, reading, (least, most)))?,
        };
        self.exact.insert((at, reading), sum.clone());
        Some(sum)
    }

    fn new_unknown(&mut self, at: usize, reading: Reading, range: (i128, i128)) -> Option<Sum> {
        (self.unknowns.len() < MOST_UNKNOWNS).then(|| self.unknowns.push(at))?;
        let unknown = self.system.unknown(range, reading == Reading::Signed);
        _ = self.relate_quotient(at, &unknown, reading);
        Some(unknown)
    }

    /// A quotient by a constant is less than one away from the exact ratio.
    fn relate_quotient(&mut self, at: usize, quotient: &Sum, reading: Reading) -> Option<()> {
        let (steps, step) = (&self.problem.flat.steps, &self.problem.flat.steps[at]);
        let [a, b, _] = step.args.map(|arg| arg as usize);
        let is_natural = reading == Reading::Unsigned || self.facts[at].max >> (step.width - 1) == 0;
        let (divisor, reading) = match step.op {
            Op::Extract(low @ 1..) if low + step.width == steps[a].width => (1 << low, reading),
            Op::Binary(BinaryOp::UDiv) if is_natural => {
                (i128::from(self.facts[b].value().filter(|&divisor| divisor > 0)?), Reading::Unsigned)
            }
            _ => return None,
        };
        let remainder = self.exact(a, reading)?.plus(-divisor, quotient)?;
        self.system.require(&remainder, Some(0), Some(divisor - 1))
    }

    /// A sum that equals the step but for a multiple of two to the power of its width.
    fn congruent(&mut self, at: usize, reading: Reading) -> Option<Sum> {
        if let Some(known) = self.congruent.get(&(at, reading)) {
            return known.clone();
        }
        let sum = self.as_sum(at, reading).or_else(|| self.exact(at, reading));
        self.congruent.insert((at, reading), sum.clone());
        sum
    }

    /// Like [`Self::congruent`], but only if the step is a sum of its operands.
    fn as_sum(&mut self, at: usize, reading: Reading) -> Option<Sum> {
        let (steps, step) = (&self.problem.flat.steps, &self.problem.flat.steps[at]);
        let [a, b, _] = step.args.map(|arg| arg as usize);
        let facts = self.facts;
        let number = |at: usize| facts[at].value().map(|value| i128::from(signed(value, steps[at].width)));
        let zero = Sum::constant(0);
        match step.op {
            _ if let Some(value) = number(at) => Some(Sum::constant(value)),
            Op::Binary(BinaryOp::Add) => self.congruent(a, reading)?.plus(1, &self.congruent(b, reading)?),
            Op::Binary(BinaryOp::Sub) => self.congruent(a, reading)?.plus(-1, &self.congruent(b, reading)?),
            Op::Binary(BinaryOp::Mul) => zero.plus(number(b)?, &self.congruent(a, reading)?),
            Op::Unary(UnaryOp::Neg) => zero.plus(-1, &self.congruent(a, reading)?),
            Op::Unary(UnaryOp::Not) => Sum::constant(-1).plus(-1, &self.congruent(a, reading)?),
            Op::Extract(0) => self.congruent(a, reading),
            Op::Concat => {
                Sum::constant(facts[b].value()?.into()).plus(1 << steps[b].width, &self.congruent(a, reading)?)
            }
            Op::ZeroExtend => self.exact(a, Reading::Unsigned),
            Op::SignExtend => self.exact(a, Reading::Signed),
            _ => None,
        }
    }
}
