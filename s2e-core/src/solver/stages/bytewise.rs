//! Exact values for the steps that depend on one open byte, and from them facts about all steps.

use crate::expr::batch::{self, LANES, Rows};
use crate::expr::byte_set::ByteSet;
use crate::expr::facts::Facts;
use crate::expr::flat::{Flat, Op};

/// Which bytes with more than one value a step depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depends {
    Nothing,
    One(u32),
    Several,
}

/// A largest step over one open byte: a root, or an operand of a step over several.
pub(in crate::solver) struct Column {
    pub step: usize,
    pub byte: usize,
    /// The step's value for each value of the byte's domain, in order.
    pub values: Vec<u64>,
}

impl Column {
    /// The values of the byte for which the step's value passes `test`. `domain` is the one that filled the column.
    pub fn inputs_where(&self, domain: ByteSet, test: impl Fn(u64) -> bool) -> ByteSet {
        domain.iter().zip(&self.values).filter(|&(_, &value)| test(value)).map(|(input, _)| input).collect()
    }
}

pub(in crate::solver) struct Bytewise<'a> {
    flat: &'a Flat,
    domains: &'a [ByteSet],
    /// By rising step.
    pub columns: Vec<Column>,
}

impl<'a> Bytewise<'a> {
    pub fn new(flat: &'a Flat, domains: &'a [ByteSet]) -> Self {
        let mut depends: Vec<Depends> = Vec::with_capacity(flat.steps.len());
        let mut is_largest = vec![false; flat.steps.len()];
        flat.roots.iter().for_each(|&root| is_largest[root as usize] = true);
        for step in &flat.steps {
            let own = match step.op {
                Op::Byte(byte) if domains[byte as usize].only().is_none() => Depends::One(byte),
                _ => Depends::Nothing,
            };
            let all = step.operands().iter().fold(own, |all, &operand| match (all, depends[operand as usize]) {
                (Depends::Nothing, other) | (other, Depends::Nothing) => other,
                (a, b) if a == b => a,
                _ => Depends::Several,
            });
            if all == Depends::Several {
                step.operands().iter().for_each(|&operand| is_largest[operand as usize] = true);
            }
            depends.push(all);
        }
        let columns = (0..flat.steps.len()).filter_map(|step| match depends[step] {
            Depends::One(byte) if is_largest[step] && !is_rearrangement(flat, step) => {
                Some(Column { step, byte: byte as usize, values: Vec::with_capacity(domains[byte as usize].len()) })
            }
            _ => None,
        });
        let mut bytewise = Self { flat, domains, columns: columns.collect() };
        bytewise.fill_columns(&depends);
        bytewise
    }

    /// All bytes run through their domains side by side, since no column depends on two.
    fn fill_columns(&mut self, depends: &[Depends]) {
        let Some(longest) = self.columns.iter().map(|column| self.domains[column.byte].len()).max() else { return };
        let mut remaining: Vec<_> = self.domains.iter().map(ByteSet::iter).collect();
        let mut rows = Rows::with_constants(self.flat);
        for done in (0..longest).step_by(LANES) {
            for (at, step) in self.flat.steps.iter().enumerate() {
                match (step.op, depends[at]) {
                    (_, Depends::Several) => {}
                    (_, Depends::Nothing) if done > 0 => {}
                    (Op::Byte(byte), Depends::Nothing) => {
                        rows[at].fill(self.domains[byte as usize].first().map_or(0, u64::from))
                    }
                    (Op::Byte(byte), _) => rows[at].fill_with(|| remaining[byte as usize].next().map_or(0, u64::from)),
                    _ => batch::evaluate_step(self.flat, at, &mut rows),
                }
            }
            for column in &mut self.columns {
                let count = self.domains[column.byte].len().saturating_sub(done).min(LANES);
                column.values.extend(&rows[column.step][..count]);
            }
        }
    }

    /// What the domains say about each step.
    pub fn facts(&self) -> Vec<Facts> {
        self.infer(|_, facts| Some(facts)).unwrap_or_default()
    }

    /// The same if each step is also within its limit, or nothing if that cannot be.
    pub fn facts_within(&self, limits: &[Facts]) -> Option<Vec<Facts>> {
        self.infer(|at, facts| facts.meet(limits[at], self.flat.steps[at].width))
    }

    fn infer(&self, tighten: impl Fn(usize, Facts) -> Option<Facts>) -> Option<Vec<Facts>> {
        let mut all = Vec::with_capacity(self.flat.steps.len());
        let mut columns = self.columns.iter().peekable();
        for (at, step) in self.flat.steps.iter().enumerate() {
            let facts = match (columns.next_if(|column| column.step == at), step.op) {
                (Some(column), _) => Facts::of_values(column.values.iter().copied(), step.width),
                (None, Op::Byte(byte)) => self.domains[byte as usize].facts(),
                (None, _) => self.flat.infer(step, &all),
            };
            all.push(tighten(at, facts)?);
        }
        Some(all)
    }
}

/// Whether a step only moves the bits of a byte, so that facts lose little on the way and a column would not pay.
fn is_rearrangement(flat: &Flat, mut step: usize) -> bool {
    while let Op::ZeroExtend | Op::Extract(_) = flat.steps[step].op {
        step = flat.steps[step].args[0] as usize;
    }
    matches!(flat.steps[step].op, Op::Byte(_))
}
