//! Evaluates flat terms on many assignments at once, so that deciding what a step does is paid once for all of them.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use super::byte_set::ByteSet;
use super::flat::{Flat, Op};
use super::node::{Detail, look_up};
use super::{BinaryOp, Term, mask, signed};

/// How many assignments one pass evaluates.
pub(crate) const LANES: usize = 64;

/// Beyond this many steps, a row of lanes for each would take too much memory.
pub(crate) const MAX_STEPS: usize = 1 << 15;

pub(crate) type Lanes = [u64; LANES];

/// The lanes of each step. Their memory is reused, so they start with leftover values.
pub(crate) struct Rows(Vec<Lanes>);

thread_local! {
    static SPARE_ROWS: Cell<Vec<Lanes>> = const { Cell::new(Vec::new()) };
}

impl Rows {
    /// With the rows of the constants filled in.
    pub fn with_constants(flat: &Flat) -> Self {
        let mut rows = Self(SPARE_ROWS.take());
        rows.0.resize(flat.steps.len().max(rows.len()), [0; LANES]);
        for (row, step) in rows.iter_mut().zip(&flat.steps) {
            if let Op::Constant(value) = step.op {
                row.fill(value);
            }
        }
        rows
    }
}

impl Deref for Rows {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        &self.0
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut self.0
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        SPARE_ROWS.set(std::mem::take(&mut self.0));
    }
}

/// Fills the row of one step from the rows before it. No step may be wide. Constants and bytes are left as they are.
pub(crate) fn evaluate_step(flat: &Flat, at: usize, rows: &mut [Lanes]) {
    with_wide_vectors(
        #[inline(always)]
        || evaluate_lanes(flat, at, rows),
    );
}

/// Runs `work` as compiled for the host's widest vectors. It and all that it calls must be inlined.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "only it can call code for a later CPU"))]
pub(crate) fn with_wide_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512dq")]
        fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx512dq") {
            // SAFETY: the host has the feature.
            return unsafe { with_avx512(work) };
        } else if is_x86_feature_detected!("avx2") {
            // SAFETY: the host has the feature.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

#[inline(always)]
fn evaluate_lanes(flat: &Flat, at: usize, rows: &mut [Lanes]) {
    let step = &flat.steps[at];
    let (earlier, rest) = rows.split_at_mut(at);
    let out = &mut rest[0];
    let arg = |at: usize| &earlier[step.args[at] as usize];
    let (width, first_width) = (step.width, flat.width(step.args[0]));
    match step.op {
        Op::Byte(_) | Op::Constant(_) => {}
        Op::Unary(op) => map(out, arg(0), arg(0), |a, _| op.apply(width, a)),
        Op::Binary(op) => binary(op, first_width, out, arg(0), arg(1)),
        Op::Ite => {
            let (condition, a, b) = (arg(0), arg(1), arg(2));
            for lane in 0..LANES {
                out[lane] = b[lane] ^ (a[lane] ^ b[lane]) & condition[lane].wrapping_neg();
            }
        }
        Op::Extract(low) => map(out, arg(0), arg(0), |a, _| a >> low & mask(width)),
        Op::Concat => map(out, arg(0), arg(1), |high, low| high << (width - first_width) | low),
        Op::ZeroExtend => *out = *arg(0),
        Op::SignExtend => map(out, arg(0), arg(0), |a, _| signed(a, first_width) as u64 & mask(width)),
        Op::Lookup(table) => map(out, arg(0), arg(0), |index, _| look_up(&flat.tables[table as usize], index)),
    }
}

#[inline(always)]
fn map(out: &mut Lanes, a: &Lanes, b: &Lanes, operation: impl Fn(u64, u64) -> u64) {
    for lane in 0..LANES {
        out[lane] = operation(a[lane], b[lane]);
    }
}

#[inline(always)]
fn binary(op: BinaryOp, width: u32, out: &mut Lanes, a: &Lanes, b: &Lanes) {
    macro_rules! loop_for_each {
        ($($name:ident)*) => {
            match op {
                $(BinaryOp::$name => map(out, a, b, |a, b| BinaryOp::$name.apply(width, a, b)),)*
            }
        };
    }
    loop_for_each!(Add Sub Mul UMulHigh SMulHigh UDiv URem SDiv SRem And Or Xor Shl LShr AShr RotateLeft Eq Ult Slt);
}

/// The value of the first root for each of `inputs`, where `flat` reads at most one byte and has at most [`MAX_STEPS`].
pub(crate) fn tabulate(flat: &Flat, inputs: &ByteSet) -> Vec<u64> {
    if flat.is_wide() || inputs.len() <= 2 {
        return inputs.iter().filter_map(|input| Some(flat.evaluate_roots(&[input], &|| false)?[0])).collect();
    }
    let (mut remaining, count) = (inputs.iter(), inputs.len());
    let mut outputs = Vec::with_capacity(count);
    let mut rows = Rows::with_constants(flat);
    while outputs.len() < count {
        for (at, step) in flat.steps.iter().enumerate() {
            match step.op {
                Op::Byte(_) => rows[at].fill_with(|| remaining.next().map_or(0, u64::from)),
                _ => evaluate_step(flat, at, &mut rows),
            }
        }
        outputs.extend(&rows[flat.roots[0] as usize][..LANES.min(count - outputs.len())]);
    }
    outputs
}

impl Term {
    /// For a condition on one byte, the values that make it true. There is none for a condition so large that
    /// computing it could not be left uninterrupted.
    #[inline]
    pub(crate) fn truth_table(&self) -> Option<&ByteSet> {
        self.0.truth().or_else(|| self.compute_truth_table())
    }

    fn compute_truth_table(&self) -> Option<&ByteSet> {
        self.only_byte()?;
        let flat = Flat::limited(std::slice::from_ref(self), MAX_STEPS)?;
        if flat.is_wide() && flat.steps.len() > MAX_STEPS / LANES {
            return None;
        }
        let outputs = tabulate(&flat, &ByteSet::ALL);
        let set = (0..=u8::MAX).filter(|&input| outputs[usize::from(input)] == 1).collect();
        self.0.detail.get_or_init(|| Box::new(Detail::Truth(set)));
        self.0.truth()
    }
}
