//! Random formulas, each built twice: as a term, and step by step with no rewriting.

use fastrand::Rng;

use crate::expr::byte_set::ByteSet;
use crate::expr::flat::{Flat, Op};
use crate::expr::node::ByteId;
use crate::expr::{BinaryOp, Model, Term, UnaryOp, mask};
use crate::solver::problem::{Problem, Verdict};
use crate::solver::ranges::Ranges;
use crate::solver::sat::Backend;

pub const UNARY: [UnaryOp; 5] = {
    use UnaryOp::*;
    [Not, Neg, CountOnes, LeadingZeros, TrailingZeros]
};
pub const ARITHMETIC: [BinaryOp; 16] = {
    use BinaryOp::*;
    [Add, Sub, Mul, UMulHigh, SMulHigh, UDiv, URem, SDiv, SRem, And, Or, Xor, Shl, LShr, AShr, RotateLeft]
};
pub const COMPARISONS: [BinaryOp; 3] = [BinaryOp::Eq, BinaryOp::Ult, BinaryOp::Slt];

/// A position in [`Formulas::terms`], and in the steps of [`Formulas::written`].
pub type Id = u32;

pub struct Formulas {
    pub rng: Rng,
    pub written: Flat,
    pub terms: Vec<Term>,
    pub widths: &'static [u32],
    pub operations: &'static [BinaryOp],
}

impl Formulas {
    /// The first formulas are the `bytes` variables.
    pub fn new(seed: u64, bytes: u32, widths: &'static [u32]) -> Self {
        let mut formulas = Self {
            rng: Rng::with_seed(seed),
            written: Flat::default(),
            terms: Vec::new(),
            widths,
            operations: &ARITHMETIC,
        };
        for byte in 0..bytes {
            formulas.written.bytes.push(ByteId::new(byte, 0));
            formulas.push(Op::Byte(byte), 8, [0; 3]);
        }
        formulas
    }

    pub fn term(&self, id: Id) -> &Term {
        &self.terms[id as usize]
    }

    pub fn push(&mut self, op: Op, width: u32, args: [Id; 3]) -> Id {
        let arg = |at: usize| self.term(args[at]);
        let term = match op {
            Op::Constant(value) => Term::constant(value, width),
            Op::Byte(byte) => Term::variable(byte, 8),
            Op::Unary(op) => Term::unary(op, arg(0)),
            Op::Binary(op) => Term::binary(op, arg(0), arg(1)),
            Op::Ite => Term::ite(arg(0), arg(1), arg(2)),
            Op::Extract(low) => arg(0).extract(low, width),
            Op::Concat => Term::concat(arg(0), arg(1)),
            Op::ZeroExtend => arg(0).zero_extend(width),
            Op::SignExtend => arg(0).sign_extend(width),
            Op::Lookup(table) => Term::lookup(&self.written.tables[table as usize], width, arg(0)),
        };
        assert_eq!(term.width(), width);
        self.terms.push(term);
        self.written.push(op, width, args)
    }

    pub fn constant(&mut self, value: u64, width: u32) -> Id {
        self.push(Op::Constant(value & mask(width.min(64))), width, [0; 3])
    }

    pub fn binary(&mut self, op: BinaryOp, a: Id, b: Id) -> Id {
        self.push(Op::Binary(op), if op.is_comparison() { 1 } else { self.written.width(a) }, [a, b, 0])
    }

    pub fn not(&mut self, a: Id) -> Id {
        self.push(Op::Unary(UnaryOp::Not), self.written.width(a), [a, 0, 0])
    }

    pub fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Mostly a number at which some rule or operation changes its behaviour.
    pub fn number(&mut self, width: u32) -> u64 {
        let (width, any) = (width.min(64), self.rng.u64(..));
        let (bit, other) = (self.rng.u32(..width), self.rng.u32(..width));
        let sign = 1 << (width - 1);
        let numbers = [
            0,
            1,
            !0,
            any,
            any % 256,
            any % 8,
            bit.into(),
            1 << bit,
            mask(bit + 1),
            mask(bit + 1) << other,
            sign,
            sign - 1,
        ];
        self.one_of(&numbers) & mask(width)
    }

    pub fn model(&mut self) -> Model {
        let mut model = Model::default();
        let repeated = self.number(8);
        (0..self.written.bytes.len() as u32)
            .for_each(|id| model.set(id, if self.rng.u8(..4) == 0 { repeated } else { self.number(8) }));
        model
    }

    /// Often one that was built before, since most rules look for a shared part.
    fn leaf(&mut self, width: u32) -> Id {
        let earlier: Vec<Id> = (0..self.terms.len() as Id).filter(|&id| self.written.width(id) == width).collect();
        let byte = self.rng.u32(..self.written.bytes.len() as u32);
        match self.rng.u8(..8) {
            0..2 => {
                let value = self.number(width);
                self.constant(value, width)
            }
            2..6 if !earlier.is_empty() => self.one_of(&earlier[earlier.len().saturating_sub(6)..]),
            6 if width > 8 => {
                let high = self.leaf(width - 8);
                self.push(Op::Concat, width, [high, byte, 0])
            }
            _ => self.resize(byte, width),
        }
    }

    fn resize(&mut self, a: Id, width: u32) -> Id {
        let op = match self.written.width(a).checked_sub(width) {
            Some(0) => return a,
            Some(spare) => {
                Op::Extract(if self.rng.bool() { self.rng.u32(..=spare) } else { self.one_of(&[0, 0, spare]) })
            }
            None => self.one_of(&[Op::ZeroExtend, Op::ZeroExtend, Op::SignExtend]),
        };
        self.push(op, width, [a, 0, 0])
    }

    pub fn random(&mut self, width: u32, depth: u32) -> Id {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(width) };
        let (other_width, shallower) = (self.one_of(self.widths), self.rng.u32(..=depth));
        match self.rng.u8(..16) {
            roll if roll < 9 && width == 1 => self.condition(depth),
            0..8 => {
                let op = if self.rng.bool() {
                    self.one_of(self.operations)
                } else {
                    self.one_of(&[BinaryOp::Add, BinaryOp::Sub, BinaryOp::Or])
                };
                let (a, b) = (self.random(width, depth), self.random(width, shallower));
                if self.rng.u8(..4) == 0 { self.binary(op, b, a) } else { self.binary(op, a, b) }
            }
            8..10 => {
                let (op, a) = (self.one_of(&UNARY), self.random(width, depth));
                self.push(Op::Unary(op), width, [a, 0, 0])
            }
            10 => {
                let args = [self.condition(shallower), self.random(width, shallower), self.leaf(width)];
                self.push(Op::Ite, width, args)
            }
            11 if width > 1 => {
                let low = if other_width < width { other_width } else { self.rng.u32(1..width) };
                let args = [self.random(width - low, shallower), self.random(low, depth), 0];
                self.push(Op::Concat, width, args)
            }
            12 if width <= 64 => {
                let (length, stride, regular) =
                    (self.one_of(&[1, 2, 3, 16, 256, 300]), self.number(width), self.rng.bool());
                let entry = |at: u64| if regular { at.wrapping_mul(stride) & mask(width) } else { self.number(width) };
                let table = (0..length).map(entry).collect();
                let index = self.random(other_width, depth);
                self.written.tables.push(table);
                self.push(Op::Lookup(self.written.tables.len() as u32 - 1), width, [index, 0, 0])
            }
            _ => {
                let a = self.random(other_width, depth);
                self.resize(a, width)
            }
        }
    }

    /// Formulas in which a few operands recur in the ways that rules look for, and that chance would rarely build.
    pub fn idioms(&mut self, width: u32) {
        use BinaryOp::*;
        let operands = [(); 3].map(|()| {
            let depth = self.rng.u32(..2);
            self.random(width, depth)
        });
        let [x, y, z, w] = [(); 4].map(|()| self.one_of(&operands));
        let [zero, count, any] =
            [0, self.rng.u32(..=width).into(), self.number(width)].map(|value| self.constant(value, width));
        let (shifted, scaled, quotient) =
            (self.binary(Shl, x, count), self.binary(Mul, x, any), self.binary(UDiv, x, any));
        let (multiple, rescaled) = (self.binary(Mul, quotient, any), self.binary(Shl, scaled, count));
        let (order, other_order) = (self.one_of(&COMPARISONS), self.one_of(&COMPARISONS));
        let conditions = [self.binary(order, x, y), self.binary(other_order, z, w)]
            .map(|it| if self.rng.bool() { self.not(it) } else { it });
        for op in [And, Or, Xor] {
            self.binary(op, conditions[0], conditions[1]);
        }
        let pair = self.push(Op::Concat, 2, [conditions[0], conditions[1], 0]);
        let (bit, addend) = (self.random(1, 1), self.number(8));
        let packed = self.push(Op::Concat, 3, [bit, pair, 0]);
        let (packed, addend) = (self.resize(packed, 8), self.constant(addend, 8));
        let sum = self.binary(Add, packed, addend);
        (0..5).for_each(|low| _ = self.push(Op::Extract(low), 1, [sum, 0, 0]));
        let [first, second] = [(); 2].map(|()| self.one_of(&[Add, Add, Sub, Xor, And, Or]));
        let choice = self.push(Op::Ite, width, [conditions[0], z, w]);
        let parts =
            [y, shifted, scaled, multiple, rescaled, choice, self.binary(first, x, y), self.binary(second, z, w)];
        for part in parts {
            let (op, other) = (self.one_of(&[Add, Sub, Sub, Xor, And, Or]), self.one_of(&[x, x, parts[6], parts[7]]));
            for value in [part, self.binary(op, part, other), self.binary(op, other, part)] {
                let constant = self.one_of(&[zero, zero, any]);
                self.binary(Eq, value, constant);
            }
        }
    }

    pub fn condition(&mut self, depth: u32) -> Id {
        let logic = depth > 0 && self.rng.u8(..4) == 0;
        let condition = if logic {
            let op = self.one_of(&[BinaryOp::And, BinaryOp::Or, BinaryOp::Xor]);
            let (a, b) = (self.condition(depth - 1), self.random(1, depth - 1));
            self.binary(op, a, b)
        } else {
            let (op, width, shallower) =
                (self.one_of(&COMPARISONS), self.one_of(self.widths), self.rng.u32(..=depth / 2));
            let (a, b) = (self.random(width, depth), self.random(width, shallower));
            if self.rng.bool() { self.binary(op, a, b) } else { self.binary(op, b, a) }
        };
        if self.rng.u8(..3) == 0 { self.not(condition) } else { condition }
    }

    /// The low word of every formula as written.
    pub fn values(&self, model: &Model) -> Vec<u64> {
        model.eval_flat(&Flat { roots: (0..self.terms.len() as Id).collect(), ..self.written.clone() })
    }

    /// Boolector's word on whether the conditions, as written, can all hold.
    pub fn can_hold(&self, conditions: &[Id]) -> bool {
        is_satisfiable(Flat { roots: conditions.to_vec(), ..self.written.clone() })
    }

    /// Boolector's word on whether the formula as written can differ from its term.
    pub fn can_differ(&self, id: Id) -> bool {
        let (mut flat, built) = (self.written.clone(), Flat::new(&[self.term(id).clone()]));
        let (first_step, first_table) = (flat.steps.len() as u32, flat.tables.len() as u32);
        flat.tables.extend(built.tables);
        for step in built.steps {
            let op = match step.op {
                Op::Byte(byte) => Op::Byte(built.bytes[byte as usize].0 as u32),
                Op::Lookup(table) => Op::Lookup(first_table + table),
                op => op,
            };
            flat.push(op, step.width, step.args.map(|arg| first_step + arg));
        }
        let same = flat.push(Op::Binary(BinaryOp::Eq), 1, [id, first_step + built.roots[0], 0]);
        flat.roots = vec![flat.push(Op::Unary(UnaryOp::Not), 1, [same, 0, 0])];
        is_satisfiable(flat)
    }
}

fn is_satisfiable(flat: Flat) -> bool {
    let (goals, bytes) = (vec![Ranges::only(1); flat.roots.len()], flat.bytes.len());
    let problem = Problem { flat, goals, domains: vec![ByteSet::ALL; bytes], start: vec![0; bytes] };
    Backend::default().solve(&problem, || false).0.expect("Boolector decides") != Verdict::Unsat
}
