//! Remembers verdicts by the shape of the problem, whichever bytes of the input it was about.

use rustc_hash::FxHashMap;

use crate::expr::byte_set::ByteSet;
use crate::expr::flat::Flat;
use crate::solver::problem::{Problem, Verdict};
use crate::solver::ranges::Ranges;

/// The cache starts over when its problems take about this much memory.
const MAX_BYTES: usize = 16 << 20;

type Shape = (Flat, Vec<Ranges>, Vec<ByteSet>);

#[derive(Default)]
pub(in crate::solver) struct Cache {
    verdicts: FxHashMap<Shape, Verdict>,
    bytes: usize,
}

fn shape(problem: &Problem) -> Shape {
    (Flat { bytes: Vec::new(), ..problem.flat.clone() }, problem.goals.clone(), problem.domains.clone())
}

impl Cache {
    pub fn get(&self, problem: &Problem) -> Option<Verdict> {
        self.verdicts.get(&shape(problem)).cloned()
    }

    pub fn insert(&mut self, problem: &Problem, verdict: &Verdict) {
        let bytes = size_of::<(Shape, Verdict)>()
            + size_of_val(&problem.flat.steps[..])
            + size_of_val(&problem.domains[..])
            + problem.goals.iter().map(|goal| size_of::<Ranges>() + size_of_val(goal.pieces())).sum::<usize>()
            + problem.flat.tables.iter().map(|table| size_of_val(&table[..])).sum::<usize>();
        if self.bytes + bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.verdicts.insert(shape(problem), verdict.clone());
    }
}
