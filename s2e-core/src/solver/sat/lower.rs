//! Translates a problem for Boolector.

use super::instance::{Bits, Instance};
use crate::expr::flat::{Flat, Op, Step};
use crate::expr::node::look_up;
use crate::expr::{BinaryOp, UnaryOp};
use crate::solver::problem::{Problem, Verdict};
use crate::solver::ranges::Ranges;

/// Roughly how many gates bit-blasting makes.
pub(in crate::solver) fn gates(flat: &Flat) -> u64 {
    use BinaryOp::*;
    let gates = |step: &Step| {
        let width = u64::from(step.width.max(flat.width(step.args[0])));
        let by_constant = matches!(flat.steps[step.args[1] as usize].op, Op::Constant(_));
        match step.op {
            Op::Binary(Mul) if by_constant => 2 * width * width,
            Op::Binary(Mul | UDiv | URem | SDiv | SRem) => 5 * width * width,
            Op::Binary(UMulHigh | SMulHigh) => 10 * width * width,
            Op::Binary(Shl | LShr | AShr | RotateLeft) if !by_constant => 32 * width,
            Op::Binary(Add | Sub) | Op::Unary(_) => 7 * width,
            Op::Binary(_) | Op::Ite => 3 * width,
            Op::Lookup(table) => flat.tables[table as usize].len() as u64 * u64::from(step.width),
            _ => 1 + width / 8,
        }
    };
    flat.steps.iter().map(gates).fold(0, u64::saturating_add)
}

pub(super) fn solve(instance: &Instance, problem: &Problem) -> Option<Verdict> {
    let flat = &problem.flat;
    let mut bytes = Vec::new();
    for domain in &problem.domains {
        let byte = domain.only().map_or_else(|| instance.variable(8), |value| instance.constant(value.into(), 8));
        is_member(instance, byte, 8, &Ranges::from(*domain)).assert();
        bytes.push(byte);
    }
    let mut nodes = Vec::with_capacity(flat.steps.len());
    for step in &flat.steps {
        if instance.is_stopped() {
            return None;
        }
        nodes.push(lower(instance, flat, step, &bytes, &nodes));
    }
    for (root, goal) in problem.goals() {
        is_member(instance, nodes[root], flat.steps[root].width, goal).assert();
    }
    Some(instance.solve(&bytes)?.map_or(Verdict::Unsat, Verdict::Sat))
}

fn is_member<'a>(instance: &'a Instance, value: Bits<'a>, width: u32, set: &Ranges) -> Bits<'a> {
    let constant = |value| instance.constant(value, width);
    let piece = |&(first, last): &(u64, u64)| {
        if first == last {
            value.equals(constant(first))
        } else {
            constant(first).ule(value).and(value.ule(constant(last)))
        }
    };
    set.pieces().iter().map(piece).fold(instance.constant(0, 1), Bits::or)
}

fn lower<'a>(instance: &'a Instance, flat: &Flat, step: &Step, bytes: &[Bits<'a>], nodes: &[Bits<'a>]) -> Bits<'a> {
    let arg = |at: usize| nodes[step.args[at] as usize];
    let (width, first_width) = (step.width, flat.width(step.args[0]));
    match step.op {
        Op::Constant(value) => instance.constant(value, width),
        Op::Byte(byte) => bytes[byte as usize],
        Op::Unary(op) => unary(instance, op, width, arg(0)),
        Op::Binary(op) => binary(instance, op, first_width, arg(0), arg(1)),
        Op::Ite => arg(0).select(arg(1), arg(2)),
        Op::Extract(low) => arg(0).slice(low + width - 1, low),
        Op::Concat => arg(0).concat(arg(1)),
        Op::ZeroExtend => arg(0).zero_extend_by(width - first_width),
        Op::SignExtend => arg(0).sign_extend_by(width - first_width),
        Op::Lookup(table) => lookup(instance, &flat.tables[table as usize], width, arg(0), first_width),
    }
}

fn unary<'a>(instance: &'a Instance, op: UnaryOp, width: u32, a: Bits<'a>) -> Bits<'a> {
    let count_width = width.ilog2() + 1;
    let count = |value: u32| instance.constant(value.into(), count_width);
    let bit = |at: u32| a.slice(at, at);
    let counted = match op {
        UnaryOp::Not => return a.not(),
        UnaryOp::Neg => return a.neg(),
        UnaryOp::CountOnes => (0..width).fold(count(0), |sum, at| sum.add(bit(at).zero_extend_by(count_width - 1))),
        UnaryOp::LeadingZeros => (0..width).fold(count(width), |rest, at| bit(at).select(count(width - 1 - at), rest)),
        UnaryOp::TrailingZeros => (0..width).rev().fold(count(width), |rest, at| bit(at).select(count(at), rest)),
    };
    counted.zero_extend_by(width - count_width)
}

fn binary<'a>(instance: &'a Instance, op: BinaryOp, width: u32, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    use BinaryOp::*;
    match op {
        Add => a.add(b),
        Sub => a.sub(b),
        Mul => a.mul(b),
        UMulHigh => a.zero_extend_by(width).mul(b.zero_extend_by(width)).slice(2 * width - 1, width),
        SMulHigh => a.sign_extend_by(width).mul(b.sign_extend_by(width)).slice(2 * width - 1, width),
        UDiv => a.udiv(b),
        URem => a.urem(b),
        SDiv => a.sdiv(b),
        SRem => a.srem(b),
        And => a.and(b),
        Or => a.or(b),
        Xor => a.xor(b),
        Shl => a.shl(b),
        LShr => a.lshr(b),
        AShr => a.ashr(b),
        RotateLeft => {
            let all = instance.constant(width.into(), width);
            let count =
                if width.is_power_of_two() { b.and(instance.constant((width - 1).into(), width)) } else { b.urem(all) };
            a.shl(count).or(a.lshr(all.sub(count)))
        }
        Eq => a.equals(b),
        Ult => a.ult(b),
        Slt => a.slt(b),
    }
}

/// A tree of choices on the bits of the index.
fn lookup<'a>(instance: &'a Instance, values: &[u64], width: u32, index: Bits<'a>, index_width: u32) -> Bits<'a> {
    let bits = values.len().next_power_of_two().ilog2().min(index_width);
    let mut level: Vec<Bits> = (0..1 << bits).map(|at| instance.constant(look_up(values, at), width)).collect();
    for bit in 0..bits {
        level = level.chunks(2).map(|pair| index.slice(bit, bit).select(pair[1], pair[0])).collect();
    }
    if bits == index_width {
        return level[0];
    }
    let inside = index.slice(index_width - 1, bits).equals(instance.constant(0, index_width - bits));
    inside.select(level[0], instance.constant(look_up(values, u64::MAX), width))
}
