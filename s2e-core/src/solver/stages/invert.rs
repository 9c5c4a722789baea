//! Works backwards from the value that a step should have to bytes that may give it. These are guesses: the caller
//! evaluates the result.

use fastrand::Rng;

use crate::expr::facts::Facts;
use crate::expr::flat::{Op, Step};
use crate::expr::{BinaryOp, UnaryOp, mask, odd_inverse, signed};
use crate::solver::problem::Problem;
use crate::solver::ranges::Ranges;

pub(super) struct Inverter<'a> {
    problem: &'a Problem,
    facts: &'a [Facts],
    rng: Rng,
    /// The value that each step should get.
    targets: Vec<Option<u64>>,
}

impl<'a> Inverter<'a> {
    pub fn new(problem: &'a Problem, facts: &'a [Facts]) -> Self {
        Self { problem, facts, rng: Rng::with_seed(0), targets: vec![None; facts.len()] }
    }

    /// Edits `bytes`, under which the steps have `values`, so that `root` may meet its goal.
    pub fn aim(&mut self, root: usize, goal: &Ranges, values: &[u64], bytes: &mut [u8]) {
        let goal = goal.within(self.facts[root]);
        let Some(&(first, last)) = self.rng.choice(goal.pieces()) else { return };
        self.targets[root] = Some(self.pick(first, last, values[root]));
        for at in (0..=root).rev() {
            let step = &self.problem.flat.steps[at];
            let Some(target) = self.targets[at].take().map(|target| target & mask(step.width)) else { continue };
            match step.op {
                _ if target == values[at] => {}
                Op::Byte(byte) => bytes[byte as usize] = self.problem.domains[byte as usize].nearest(target as u8),
                _ => self.pass_down(step, target, values),
            }
        }
    }

    /// The value in a range that is nearest to `current`, or at times any.
    fn pick(&mut self, first: u64, last: u64, current: u64) -> u64 {
        if self.rng.u8(..3) == 0 { self.rng.u64(first..=last) } else { current.clamp(first, last) }
    }

    fn pass_down(&mut self, step: &Step, target: u64, values: &[u64]) {
        let flat = &self.problem.flat;
        let [a, b, c] = step.args.map(|arg| arg as usize);
        let width = flat.steps[a].width;
        match step.op {
            Op::Constant(_) | Op::Byte(_) => {}
            Op::Unary(op) => self.targets[a] = Some(invert_unary(op, width, target, values[a])),
            Op::Binary(op) => self.pass_down_binary(op, width, [a, b], target, values),
            Op::Ite => {
                let (taken, other) = if values[a] == 1 { (b, c) } else { (c, b) };
                let switch = self.facts[other].allows(target) && (!self.facts[taken].allows(target) || self.rng.bool());
                self.targets[a] = Some(values[a] ^ u64::from(switch));
                self.targets[if switch { other } else { taken }] = Some(target);
            }
            Op::Extract(low) => {
                let rest = self.targets[a].unwrap_or(values[a]) & !(mask(step.width) << low);
                self.targets[a] = Some(rest | target << low);
            }
            Op::Concat => (self.targets[a], self.targets[b]) = (Some(target >> (step.width - width)), Some(target)),
            Op::ZeroExtend | Op::SignExtend => self.targets[a] = Some(target),
            Op::Lookup(table) => {
                let entries = (0..)
                    .zip(&flat.tables[table as usize])
                    .filter(|&(at, &value)| value == target && self.facts[a].allows(at));
                self.targets[a] = self.rng.choice(entries.map(|(at, _)| at).collect::<Vec<u64>>());
            }
        }
    }

    /// Changes one operand, and then the other if the first cannot do it alone.
    fn pass_down_binary(&mut self, op: BinaryOp, width: u32, operands: [usize; 2], target: u64, values: &[u64]) {
        let is_fixed = |side: usize| self.facts[operands[side]].value().is_some();
        let first = if is_fixed(0) || is_fixed(1) { usize::from(is_fixed(0)) } else { self.rng.usize(..2) };
        let mut now = operands.map(|operand| values[operand]);
        for side in [first, 1 - first] {
            let facts = self.facts[operands[side]];
            let wish = self.invert_binary(op, width, side, now, target) & mask(width);
            now[side] = nearest_allowed(wish, facts, width);
            self.targets[operands[side]] = Some(now[side]);
            if op.apply(width, now[0], now[1]) == target {
                return;
            }
        }
    }

    /// A value for the operand on `side` that gives `target` with the other, or else one that helps the other to.
    fn invert_binary(&mut self, op: BinaryOp, width: u32, side: usize, now: [u64; 2], target: u64) -> u64 {
        use BinaryOp::*;
        let (own, other) = (now[side], now[1 - side]);
        let apply = |op: BinaryOp, a, b| op.apply(width, a, b);
        match (op, side) {
            (Add, _) => target.wrapping_sub(other),
            (Sub, 0) => target.wrapping_add(other),
            (Sub, _) => other.wrapping_sub(target),
            (Xor, _) => target ^ other,
            (And, _) => target | own & !other,
            (Or, _) => target & (own | !other),
            (Mul, _) if other != 0 && target.trailing_zeros() >= other.trailing_zeros() => {
                let shift = other.trailing_zeros();
                (target >> shift).wrapping_mul(odd_inverse(other >> shift)) & mask(width - shift)
            }
            (Mul, _) => 1,
            (UMulHigh, _) if other != 0 => (u128::from(target) << width).div_ceil(other.into()) as u64,
            (UDiv | SDiv, 0) => target.wrapping_mul(other),
            (UDiv | SDiv, _) if apply(op, other, apply(op, other, target)) == target => apply(op, other, target),
            (UDiv | SDiv, _) => 1,
            (URem | SRem, 0) => own.wrapping_sub(apply(op, own, other)).wrapping_add(target),
            (URem | SRem, _) => other.wrapping_sub(target).max(target.wrapping_add(1)),
            (Shl, 0) => apply(LShr, target, other) | own & !apply(LShr, mask(width), other),
            (LShr | AShr, 0) => apply(Shl, target, other) | own & !apply(Shl, mask(width), other),
            (RotateLeft, 0) => apply(op, target, u64::from(width) - other % u64::from(width)),
            (Shl | LShr | AShr | RotateLeft, _) => (0..=width.into())
                .find(|&count| apply(op, other, count) == target)
                .unwrap_or_else(|| self.rng.u32(..width).into()),
            (Eq, _) if target == 1 => other,
            (Eq, _) => own ^ 1 << self.rng.u32(..width),
            (Ult | Slt, _) => {
                let bias = u64::from(op == Slt) << (width - 1);
                let (own, other) = (own ^ bias, other ^ bias);
                let (first, last) = if (side == 0) == (target == 1) {
                    (0, other.saturating_sub(target))
                } else {
                    (other.saturating_add(target).min(mask(width)), mask(width))
                };
                self.pick(first, last, own) ^ bias
            }
            (SMulHigh, _) if other != 0 => {
                ((i128::from(signed(target, width)) << width).wrapping_div(signed(other, width).into())) as u64
            }
            (UMulHigh | SMulHigh, _) => self.rng.u64(..),
        }
    }
}

/// Something close to `wish` that `facts` allow. Closeness wraps around, as sums do.
fn nearest_allowed(wish: u64, facts: Facts, width: u32) -> u64 {
    let distance = |from: u64, to: u64| to.wrapping_sub(from) & mask(width);
    let in_range = match wish {
        _ if (facts.min..=facts.max).contains(&wish) => wish,
        _ if distance(wish, facts.min) < distance(facts.max, wish) => facts.min,
        _ => facts.max,
    };
    (in_range & !facts.zeros | facts.ones).clamp(facts.min, facts.max)
}

fn invert_unary(op: UnaryOp, width: u32, target: u64, current: u64) -> u64 {
    let count = target.min(width.into()) as u32;
    match op {
        UnaryOp::Not | UnaryOp::Neg => op.apply(width, target),
        UnaryOp::CountOnes => !u64::MAX.unbounded_shl(count),
        UnaryOp::TrailingZeros => (current.unbounded_shr(count) | 1).unbounded_shl(count),
        UnaryOp::LeadingZeros => {
            current & mask(width).unbounded_shr(count) | (1u64 << (width - 1)).unbounded_shr(count)
        }
    }
}
