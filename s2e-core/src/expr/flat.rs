//! Terms as a list of steps, operands first.
//!
//! Whatever visits a large term goes through this form, so this is the only place that has to avoid recursion. It
//! holds no [`Term`] and can go to another thread.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::facts::Facts;
use super::node::{ByteId, Kind, look_up};
use super::{BinaryOp, Term, UnaryOp, mask, signed, wide};

/// [`Kind`] without its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Op {
    Constant(u64),
    /// The byte at this position in [`Flat::bytes`].
    Byte(u32),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Ite,
    Extract(u32),
    Concat,
    ZeroExtend,
    SignExtend,
    /// In the table at this position in [`Flat::tables`].
    Lookup(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Step {
    pub op: Op,
    pub width: u32,
    /// Positions of earlier steps; zero where the operation has fewer.
    pub args: [u32; 3],
}

impl Step {
    #[inline]
    pub fn operands(&self) -> &[u32] {
        let count = match self.op {
            Op::Constant(_) | Op::Byte(_) => 0,
            Op::Unary(_) | Op::Extract(_) | Op::ZeroExtend | Op::SignExtend | Op::Lookup(_) => 1,
            Op::Binary(_) | Op::Concat => 2,
            Op::Ite => 3,
        };
        &self.args[..count]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Flat {
    pub steps: Vec<Step>,
    /// The bytes of variables that the steps read, each once.
    pub bytes: Vec<ByteId>,
    pub tables: Vec<Box<[u64]>>,
    /// The step of each term that was asked for.
    pub roots: Vec<u32>,
}

thread_local! {
    /// A walk's position of each node, by the node's index. An entry counts only if the walk has that node there, so
    /// this is never cleared.
    static POSITIONS: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

/// The distinct subterms of some terms, operands first. No term may be built while a walk lives.
pub(crate) struct Walk<'a> {
    pub order: Vec<&'a Term>,
    positions: Vec<u32>,
}

impl<'a> Walk<'a> {
    pub fn new(roots: impl IntoIterator<Item = &'a Term>) -> Self {
        Self::limited(roots, usize::MAX, |_| true).expect("a walk without a limit ends")
    }

    /// Visits operands only where `enter` says so, and gives up beyond `limit` subterms.
    pub fn limited(
        roots: impl IntoIterator<Item = &'a Term>,
        limit: usize,
        enter: impl Fn(&Term) -> bool,
    ) -> Option<Self> {
        let mut walk = Self { order: Vec::with_capacity(64), positions: POSITIONS.take() };
        let mut pending = Vec::with_capacity(32);
        for root in roots {
            // Operands are older than their users.
            if walk.positions.len() <= root.index() {
                walk.positions.resize(root.index() + 1, 0);
            }
            if !walk.has(root) {
                pending.push(root);
            }
            while let Some(&term) = pending.last() {
                let mut unvisited = None;
                if enter(term) {
                    term.kind()
                        .for_each_operand(|operand| unvisited = unvisited.or((!walk.has(operand)).then_some(operand)));
                }
                if walk.order.len() + pending.len() > limit {
                    return None;
                } else if let Some(operand) = unvisited {
                    pending.push(operand);
                } else {
                    walk.positions[term.index()] = walk.order.len() as u32;
                    walk.order.push(term);
                    pending.pop();
                }
            }
        }
        Some(walk)
    }

    #[inline]
    fn has(&self, term: &Term) -> bool {
        self.order.get(self.position(term)) == Some(&term)
    }

    /// Where a visited term is in the order.
    #[inline]
    pub fn position(&self, term: &Term) -> usize {
        self.positions[term.index()] as usize
    }
}

impl Drop for Walk<'_> {
    fn drop(&mut self) {
        POSITIONS.set(std::mem::take(&mut self.positions));
    }
}

impl Flat {
    pub fn new(roots: &[Term]) -> Self {
        Self::from_walk(&Walk::new(roots), roots).0
    }

    /// Gives up beyond `limit` distinct subterms.
    pub fn limited(roots: &[Term], limit: usize) -> Option<Self> {
        Some(Self::from_walk(&Walk::limited(roots, limit, |_| true)?, roots).0)
    }

    /// Also gives the step of each term of the walk.
    pub fn from_walk(walk: &Walk, roots: &[Term]) -> (Self, Vec<u32>) {
        let mut flat = Self { steps: Vec::with_capacity(walk.order.len()), ..Self::default() };
        let mut step_of = Vec::with_capacity(walk.order.len());
        let mut byte_steps = FxHashMap::default();
        let mut tables = FxHashMap::default();
        for term in &walk.order {
            let op = match term.kind() {
                Kind::Variable(id) => {
                    step_of.push(flat.push_variable(*id, term.width(), &mut byte_steps));
                    continue;
                }
                Kind::Constant(value) => Op::Constant(*value),
                Kind::Unary(op, _) => Op::Unary(*op),
                Kind::Binary(op, ..) => Op::Binary(*op),
                Kind::Ite(_) => Op::Ite,
                Kind::Extract(low, _) => Op::Extract(*low),
                Kind::Concat(..) => Op::Concat,
                Kind::ZeroExtend(_) => Op::ZeroExtend,
                Kind::SignExtend(_) => Op::SignExtend,
                Kind::Lookup(table, _) => Op::Lookup(*tables.entry(table).or_insert_with(|| {
                    flat.tables.push(table.values.clone());
                    flat.tables.len() as u32 - 1
                })),
            };
            let (mut args, mut count) = ([0; 3], 0);
            term.kind().for_each_operand(|operand| {
                args[count] = step_of[walk.position(operand)];
                count += 1;
            });
            step_of.push(flat.push(op, term.width(), args));
        }
        flat.roots = roots.iter().map(|root| step_of[walk.position(root)]).collect();
        (flat, step_of)
    }

    pub fn push(&mut self, op: Op, width: u32, args: [u32; 3]) -> u32 {
        self.steps.push(Step { op, width, args });
        self.steps.len() as u32 - 1
    }

    fn push_variable(&mut self, id: u32, width: u32, byte_steps: &mut FxHashMap<ByteId, u32>) -> u32 {
        let mut whole = 0;
        for position in 0..width.div_ceil(8) {
            let byte = ByteId::new(id, position);
            let step = *byte_steps.entry(byte).or_insert_with(|| {
                self.bytes.push(byte);
                self.push(Op::Byte(self.bytes.len() as u32 - 1), 8, [0; 3])
            });
            whole = if position == 0 { step } else { self.push(Op::Concat, 8 * position + 8, [step, whole, 0]) };
        }
        if width.is_multiple_of(8) { whole } else { self.push(Op::Extract(0), width, [whole, 0, 0]) }
    }

    #[inline]
    pub fn width(&self, step: u32) -> u32 {
        self.steps[step as usize].width
    }

    /// The low 64 bits of each root, unless `give_up`, which is asked now and then, says so.
    pub fn evaluate_roots(&self, bytes: &[u8], give_up: &dyn Fn() -> bool) -> Option<Vec<u64>> {
        if self.is_wide() {
            return wide::evaluate_roots(self, bytes, give_up);
        } else if give_up() {
            return None;
        }
        let mut values = Vec::new();
        self.evaluate(bytes, &mut values);
        Some(self.roots.iter().map(|&root| values[root as usize]).collect())
    }

    /// Whether some step does not fit a machine word. The methods below are for those that do.
    pub fn is_wide(&self) -> bool {
        self.steps.iter().any(|step| step.width > 64)
    }

    /// The value of one step, from those of the bytes and the earlier steps.
    #[inline(always)]
    pub fn apply(&self, step: &Step, bytes: &[u8], values: &[u64]) -> u64 {
        let arg = |at: usize| values[step.args[at] as usize];
        match step.op {
            Op::Constant(value) => value,
            Op::Byte(byte) => bytes[byte as usize].into(),
            Op::Unary(op) => op.apply(step.width, arg(0)),
            Op::Binary(op) => op.apply(self.width(step.args[0]), arg(0), arg(1)),
            Op::Ite => arg(if arg(0) == 1 { 1 } else { 2 }),
            Op::Extract(low) => arg(0) >> low & mask(step.width),
            Op::Concat => arg(0) << self.width(step.args[1]) | arg(1),
            Op::ZeroExtend => arg(0),
            Op::SignExtend => signed(arg(0), self.width(step.args[0])) as u64 & mask(step.width),
            Op::Lookup(table) => look_up(&self.tables[table as usize], arg(0)),
        }
    }

    /// Fills `values` with the value of every step.
    pub fn evaluate(&self, bytes: &[u8], values: &mut Vec<u64>) {
        values.resize(self.steps.len(), 0);
        for (at, step) in self.steps.iter().enumerate() {
            values[at] = self.apply(step, bytes, values);
        }
    }

    /// The facts about one step, from those about the earlier steps.
    pub fn infer(&self, step: &Step, facts: &[Facts]) -> Facts {
        let arg = |at: usize| facts[step.args[at] as usize];
        let width = |at: usize| self.width(step.args[at]);
        match step.op {
            Op::Constant(value) => Facts::constant(value, step.width),
            Op::Byte(_) => Facts::any(8),
            Op::Unary(op) => Facts::unary(op, step.width, arg(0)),
            Op::Binary(op) => Facts::binary(op, width(0), arg(0), arg(1)),
            Op::Ite => arg(0).value().map_or_else(|| arg(1).join(arg(2)), |taken| arg(2 - taken as usize)),
            Op::Extract(low) => arg(0).extract(low, step.width),
            Op::Concat => Facts::concat(arg(0), arg(1), width(1)),
            Op::ZeroExtend => arg(0).zero_extend(width(0), step.width),
            Op::SignExtend => arg(0).sign_extend(width(0), step.width),
            Op::Lookup(table) => Facts::lookup(&self.tables[table as usize], arg(0), step.width),
        }
    }
}
