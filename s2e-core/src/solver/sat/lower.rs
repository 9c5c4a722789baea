//! Translates a problem for Boolector.

use std::sync::atomic::{AtomicBool, Ordering};

use boolector::{BV, Btor, SolverResult};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::expr::flat::{Flat, Op, Step};
use crate::expr::node::look_up;
use crate::expr::{BinaryOp, UnaryOp};
use crate::solver::problem::{Problem, Verdict};
use crate::solver::ranges::Ranges;

/// The pairs among alike products grow with the square of their number.
const LARGEST_FAMILY: usize = 16;

type Bits<'a> = BV<&'a Btor>;

/// Roughly how many gates bit-blasting makes.
pub(in crate::solver) fn gates(flat: &Flat) -> u64 {
    use BinaryOp::*;
    let gates = |step: &Step| {
        let width = u64::from(step.width.max(flat.width(step.args[0])));
        let by_constant = matches!(flat.steps[step.args[1] as usize].op, Op::Constant(_));
        match step.op {
            Op::Binary(Mul) if let Op::Constant(factor) = flat.steps[step.args[1] as usize].op => {
                4 * width * u64::from(factor.count_ones())
            }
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

/// With `is_loose`, nothing is known of the `twins` but that they are twins. A solution then means nothing.
pub(super) fn solve(
    btor: &Btor,
    problem: &Problem,
    twins: &[[usize; 2]],
    is_loose: bool,
    abandoned: &AtomicBool,
) -> Option<Verdict> {
    let flat = &problem.flat;
    let unknown = FxHashSet::from_iter(twins.as_flattened().iter().filter(|_| is_loose));
    let go_on = || (!abandoned.load(Ordering::Relaxed)).then_some(());
    let mut bytes = Vec::new();
    for domain in &problem.domains {
        let byte = domain.only().map_or_else(|| BV::new(btor, 8, None), |value| constant(btor, value.into(), 8));
        is_member(&byte, &Ranges::from(*domain)).assert();
        bytes.push(byte);
    }
    let mut nodes = Vec::with_capacity(flat.steps.len());
    for (at, step) in flat.steps.iter().enumerate() {
        go_on()?;
        let is_unknown = unknown.contains(&at);
        nodes.push(if is_unknown { BV::new(btor, step.width, None) } else { lower(btor, flat, step, &bytes, &nodes) });
    }
    problem.goals().for_each(|(root, goal)| is_member(&nodes[root], goal).assert());
    for &[first, second] in twins {
        let same =
            |at: usize| nodes[flat.steps[first].args[at] as usize]._eq(&nodes[flat.steps[second].args[at] as usize]);
        same(0).and(&same(1)).implies(&nodes[first]._eq(&nodes[second])).assert();
    }
    go_on()?;
    match btor.sat() {
        SolverResult::Sat => {
            let values = bytes.iter().map(|byte| Some(byte.get_a_solution().disambiguate().as_u64()? as u8));
            values.collect::<Option<_>>().map(Verdict::Sat)
        }
        SolverResult::Unsat => Some(Verdict::Unsat),
        SolverResult::Unknown => None,
    }
}

/// Pairs of steps that look like one product or quotient of two inputs, such as the hashes of two keys. Equal operands
/// give equal results, which a SAT solver that is not told so can only learn by trying them all.
pub(super) fn twin_products(flat: &Flat) -> Vec<[usize; 2]> {
    use BinaryOp::*;
    let (mut depths, mut pairs) = (Vec::<u32>::with_capacity(flat.steps.len()), Vec::new());
    let mut families = FxHashMap::<_, Vec<usize>>::default();
    for (at, step) in flat.steps.iter().enumerate() {
        let is_product = matches!(step.op, Op::Binary(Mul | UMulHigh | SMulHigh | UDiv | URem | SDiv | SRem));
        let depth = step.operands().iter().map(|&operand| depths[operand as usize]).max().unwrap_or(0);
        depths.push(depth + u32::from(is_product));
        if is_product {
            let constant = Some(flat.steps[step.args[1] as usize].op).filter(|op| matches!(op, Op::Constant(_)));
            let family = families.entry((step.op, step.width, constant, depth)).or_default();
            if family.len() < LARGEST_FAMILY {
                pairs.extend(family.iter().map(|&earlier| [earlier, at]));
                family.push(at);
            }
        }
    }
    pairs
}

/// The binding's own conversion extends the sign of a wide constant.
fn constant(btor: &Btor, value: u64, width: u32) -> Bits<'_> {
    let digits = (0..width).rev().map(|bit| if value.unbounded_shr(bit) & 1 == 1 { '1' } else { '0' });
    BV::from_binary_str(btor, &digits.collect::<String>())
}

fn is_member<'a>(value: &Bits<'a>, set: &Ranges) -> Bits<'a> {
    let number = |number| constant(value.get_btor(), number, value.get_width());
    let piece = |&(first, last): &(u64, u64)| {
        if first == last {
            value._eq(&number(first))
        } else {
            value.ugte(&number(first)).and(&value.ulte(&number(last)))
        }
    };
    set.pieces().iter().fold(BV::from_bool(value.get_btor(), false), |any, range| any.or(&piece(range)))
}

fn lower<'a>(btor: &'a Btor, flat: &Flat, step: &Step, bytes: &[Bits<'a>], nodes: &[Bits<'a>]) -> Bits<'a> {
    let arg = |at: usize| &nodes[step.args[at] as usize];
    let width = step.width;
    match step.op {
        Op::Constant(value) => constant(btor, value, width),
        Op::Byte(byte) => bytes[byte as usize].clone(),
        Op::Unary(op) => unary(op, arg(0)),
        Op::Binary(op) => binary(op, arg(0), arg(1)),
        Op::Ite => arg(0).cond_bv(arg(1), arg(2)),
        Op::Extract(low) => arg(0).slice(low + width - 1, low),
        Op::Concat => arg(0).concat(arg(1)),
        Op::ZeroExtend => arg(0).uext(width - arg(0).get_width()),
        Op::SignExtend => arg(0).sext(width - arg(0).get_width()),
        Op::Lookup(table) => lookup(&flat.tables[table as usize], width, arg(0)),
    }
}

fn unary<'a>(op: UnaryOp, a: &Bits<'a>) -> Bits<'a> {
    let width = a.get_width();
    let count_width = width.ilog2() + 1;
    let count = |value: u32| constant(a.get_btor(), value.into(), count_width);
    let bit = |at: u32| a.slice(at, at);
    let counted = match op {
        UnaryOp::Not => return a.not(),
        UnaryOp::Neg => return a.neg(),
        UnaryOp::CountOnes => (0..width).fold(count(0), |sum, at| sum.add(&bit(at).uext(count_width - 1))),
        UnaryOp::LeadingZeros => {
            (0..width).fold(count(width), |rest, at| bit(at).cond_bv(&count(width - 1 - at), &rest))
        }
        UnaryOp::TrailingZeros => (0..width).rev().fold(count(width), |rest, at| bit(at).cond_bv(&count(at), &rest)),
    };
    counted.uext(width - count_width)
}

fn binary<'a>(op: BinaryOp, a: &Bits<'a>, b: &Bits<'a>) -> Bits<'a> {
    use BinaryOp::*;
    let width = a.get_width();
    match op {
        Add => a.add(b),
        Sub => a.sub(b),
        Mul => a.mul(b),
        UMulHigh => a.uext(width).mul(&b.uext(width)).slice(2 * width - 1, width),
        SMulHigh => a.sext(width).mul(&b.sext(width)).slice(2 * width - 1, width),
        UDiv => a.udiv(b),
        URem => a.urem(b),
        SDiv => a.sdiv(b),
        SRem => a.srem(b),
        And => a.and(b),
        Or => a.or(b),
        Xor => a.xor(b),
        Shl => a.sll(b),
        LShr => a.srl(b),
        AShr => a.sra(b),
        RotateLeft => {
            let all = constant(a.get_btor(), width.into(), width);
            let count = if width.is_power_of_two() { b.and(&all.dec()) } else { b.urem(&all) };
            a.sll(&count).or(&a.srl(&all.sub(&count)))
        }
        Eq => a._eq(b),
        Ult => a.ult(b),
        Slt => a.slt(b),
    }
}

/// A tree of choices on the bits of the index.
fn lookup<'a>(values: &[u64], width: u32, index: &Bits<'a>) -> Bits<'a> {
    let entry = |at| constant(index.get_btor(), look_up(values, at), width);
    let bits = values.len().next_power_of_two().ilog2().min(index.get_width());
    let mut level: Vec<Bits> = (0..1 << bits).map(entry).collect();
    for bit in 0..bits {
        level = level.chunks(2).map(|pair| index.slice(bit, bit).cond_bv(&pair[1], &pair[0])).collect();
    }
    if bits == index.get_width() {
        return level.swap_remove(0);
    }
    index.slice(index.get_width() - 1, bits).redor().cond_bv(&entry(u64::MAX), &level[0])
}
