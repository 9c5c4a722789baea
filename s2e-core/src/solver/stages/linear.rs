//! Gaussian elimination over single bits, for checksums built from exclusive or, shifts and tables. SAT solvers are
//! slow on exactly these.

use fastrand::Rng;

use crate::expr::flat::{Op, Step};
use crate::expr::node::look_up;
use crate::expr::{BinaryOp, UnaryOp};
use crate::solver::problem::{Problem, Verdict};

/// The most words that the forms of all bits may take.
const MAX_WORDS: usize = 1 << 21;
/// How many solutions of the equations are tried against the other goals and the domains.
const TRIES: usize = 64;

/// The exclusive or of some input bits. Bit 0 stands for the constant one, and bit `1 + 8 * byte + bit` for an input.
#[derive(Clone, PartialEq)]
struct Form(smallvec::SmallVec<[u64; 2]>);

/// The bits of a step from the lowest; nothing for those that are not linear.
type Forms = Vec<Option<Form>>;

impl Form {
    fn flipped(mut self, bit: usize, flip: bool) -> Self {
        self.0[bit / 64] ^= u64::from(flip) << (bit % 64);
        self
    }

    fn plus(mut self, other: &Self) -> Self {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word ^= other);
        self
    }

    /// The highest bit, which is 0 for the constant one.
    fn top(&self) -> Option<usize> {
        self.0.iter().rposition(|&word| word != 0).map(|word| 64 * word + self.0[word].ilog2() as usize)
    }

    fn value(&self) -> Option<bool> {
        self.top().map_or(Some(false), |top| (top == 0).then_some(true))
    }
}

struct System<'a> {
    problem: &'a Problem,
    zero: Form,
    steps: Vec<Forms>,
    /// Forms that must be zero, each filed under its highest bit.
    rows: Vec<Option<Form>>,
}

pub(in crate::solver) fn solve(problem: &Problem) -> Option<Verdict> {
    let flat = &problem.flat;
    let inputs = 1 + 8 * flat.bytes.len();
    let words = inputs.div_ceil(64);
    let bits: usize = flat.steps.iter().map(|step| step.width as usize).sum();
    let mixes = flat.steps.iter().any(|step| step.op == Op::Binary(BinaryOp::Xor));
    if !mixes || (bits + inputs) * words.max(4) > MAX_WORDS {
        return None;
    }
    let mut system =
        System { problem, zero: Form(smallvec::smallvec![0; words]), steps: Vec::new(), rows: vec![None; inputs] };
    for step in &flat.steps {
        let forms = (0..step.width as usize).map(|bit| system.form(step, bit)).collect();
        system.steps.push(forms);
    }
    let equations = system.equations();
    if equations.is_empty() {
        return None;
    }
    equations.into_iter().chain(system.domain_equations()).for_each(|equation| system.insert(equation));
    if system.rows[0].is_some() {
        return Some(Verdict::Unsat);
    }
    let mut rng = Rng::with_seed(0);
    let mut bytes = problem.start.clone();
    for _ in 0..TRIES {
        system.complete(&mut bytes);
        if problem.is_solved_by(&bytes) {
            return Some(Verdict::Sat(bytes));
        }
        let byte = rng.usize(..bytes.len().max(1));
        *bytes.get_mut(byte)? = problem.domains[byte].nearest(rng.u8(..));
    }
    None
}

impl System<'_> {
    fn constant(&self, value: u64, bit: usize) -> Form {
        self.zero.clone().flipped(0, value >> bit & 1 == 1)
    }

    fn form(&self, step: &Step, bit: usize) -> Option<Form> {
        let flat = &self.problem.flat;
        let operand = |at: usize| &self.steps[step.args[at] as usize];
        let arg = |at: usize, bit: usize| operand(at)[bit].clone();
        match step.op {
            Op::Constant(value) => Some(self.constant(value, bit)),
            Op::Byte(byte) => Some(self.zero.clone().flipped(1 + 8 * byte as usize + bit, true)),
            Op::Unary(UnaryOp::Not) => Some(arg(0, bit)?.flipped(0, true)),
            Op::Binary(BinaryOp::Xor) => Some(arg(0, bit)?.plus(&arg(1, bit)?)),
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)) => {
                [(0, 1), (1, 0)].into_iter().find_map(|(known, other)| {
                    let decides = arg(known, bit)?.value()? == (op == BinaryOp::Or);
                    arg(if decides { known } else { other }, bit)
                })
            }
            Op::Binary(BinaryOp::RotateLeft) if let Op::Constant(count) = flat.steps[step.args[1] as usize].op => {
                let width = step.width as usize;
                arg(0, (bit + width - count as usize % width) % width)
            }
            // Linear where the arms are equal or opposite, as in `if crc & 1 { crc >> 1 ^ polynomial } else { crc >> 1 }`.
            Op::Ite => {
                let otherwise = arg(2, bit)?;
                if arg(1, bit)?.plus(&otherwise).value()? { Some(otherwise.plus(&arg(0, 0)?)) } else { Some(otherwise) }
            }
            Op::Extract(low) => arg(0, low as usize + bit),
            Op::Concat => bit.checked_sub(operand(1).len()).map_or_else(|| arg(1, bit), |bit| arg(0, bit)),
            Op::ZeroExtend => operand(0).get(bit).cloned().unwrap_or(Some(self.zero.clone())),
            Op::SignExtend => arg(0, bit.min(operand(0).len() - 1)),
            Op::Lookup(table) => self.lookup(&flat.tables[table as usize], operand(0), bit),
            Op::Unary(_) | Op::Binary(_) => None,
        }
    }

    fn lookup(&self, values: &[u64], index: &Forms, bit: usize) -> Option<Form> {
        let used = index.iter().rposition(|form| form.as_ref() != Some(&self.zero)).map_or(0, |top| top + 1);
        let size = 1u64.checked_shl(used as u32).filter(|&size| size <= (2 * values.len() as u64).min(1 << 12))?;
        let change = |at: u64| (look_up(values, at) ^ values[0]) >> bit & 1;
        if !(1..size).all(|at| change(at) == change(at & (at - 1)) ^ change(at & at.wrapping_neg())) {
            return None;
        }
        let mut inputs = (0..used).filter(|&input| change(1 << input) == 1);
        inputs.try_fold(self.constant(values[0], bit), |sum, input| Some(sum.plus(index[input].as_ref()?)))
    }

    /// The forms that the goals make zero.
    fn equations(&self) -> Vec<Form> {
        let mut equations = Vec::new();
        for (root, goal) in self.problem.goals() {
            let Some((value, _)) = goal.hull().filter(|(first, last)| first == last) else { continue };
            let step = &self.problem.flat.steps[root];
            if step.op == Op::Binary(BinaryOp::Eq) && value == 1 {
                let sides = self.steps[step.args[0] as usize].iter().zip(&self.steps[step.args[1] as usize]);
                equations.extend(sides.filter_map(|(a, b)| Some(a.clone()?.plus(b.as_ref()?))));
            } else {
                let bits = self.steps[root].iter().enumerate();
                equations.extend(bits.filter_map(|(bit, form)| Some(self.constant(value, bit).plus(form.as_ref()?))));
            }
        }
        equations
    }

    /// One for each bit that a whole domain agrees on.
    fn domain_equations(&self) -> Vec<Form> {
        let bits = self.problem.domains.iter().enumerate().flat_map(|(byte, domain)| {
            let facts = domain.facts();
            let known = (0..8).filter(move |bit| (facts.zeros | facts.ones) >> bit & 1 == 1);
            known.map(move |bit| self.constant(facts.ones, bit).flipped(1 + 8 * byte + bit, true))
        });
        bits.collect()
    }

    fn insert(&mut self, mut equation: Form) {
        while let Some(top) = equation.top() {
            match &self.rows[top] {
                Some(row) => equation = equation.plus(row),
                None => return self.rows[top] = Some(equation),
            }
        }
    }

    /// Sets the bits that the equations determine, from the others.
    fn complete(&self, bytes: &mut [u8]) {
        let mut ones = self.constant(1, 0);
        for (input, row) in self.rows.iter().enumerate().skip(1) {
            let (byte, bit) = (&mut bytes[(input - 1) / 8], (input - 1) % 8);
            let parity =
                |row: &Form| row.0.iter().zip(&ones.0).fold(0, |sum, (a, b)| sum ^ a & b).count_ones() % 2 == 1;
            let value = row.as_ref().map_or(*byte >> bit & 1 == 1, parity);
            *byte = *byte & !(1 << bit) | u8::from(value) << bit;
            ones = ones.flipped(input, value);
        }
    }
}
