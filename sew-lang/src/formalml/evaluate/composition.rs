//! The operators that choose among statements, or run them side by side.

use super::expressions::Fault;
use super::{Branch, Step};
use crate::formalml::program::Statement;
use crate::formalml::symbolic::Condition;

/// The condition under which a statement that began at `start` has none of these results.
fn none_of<'a>(results: impl IntoIterator<Item = &'a Branch>, start: &Branch) -> Condition {
    Condition::any(results.into_iter().map(|result| result.condition_since(start))).negated()
}

impl Step<'_> {
    pub(super) fn choice(&mut self, operands: &[Statement], branch: &Branch, out: &mut Vec<Branch>) {
        for (way, operand) in operands.iter().enumerate() {
            let copy = self.fork(branch, way);
            self.execute(operand, copy, out);
        }
    }

    pub(super) fn priority(&mut self, operands: &[Statement], mut branch: Branch, out: &mut Vec<Branch>) {
        let mut start = out.len();
        for (way, operand) in operands.iter().enumerate() {
            let rest = none_of(&out[start..], &branch);
            if let Err(fault) = self.assume(&mut branch, &rest, false) {
                return out.extend(branch.after(fault));
            }
            start = out.len();
            let copy = self.fork(&branch, way);
            self.execute(operand, copy, out);
        }
    }

    pub(super) fn exclusive(&mut self, operands: &[Statement], branch: &Branch, out: &mut Vec<Branch>) {
        let mut all = Vec::new();
        for (way, operand) in operands.iter().enumerate() {
            let copy = self.fork(branch, way);
            all.push(self.results(operand, copy));
        }
        let failures: Vec<_> = all.iter().map(|results| none_of(results, branch)).collect();
        for (way, results) in all.into_iter().enumerate() {
            let others = Condition::all(failures[..way].iter().chain(&failures[way + 1..]).cloned());
            results
                .into_iter()
                .for_each(|result| self.attempt(result, out, |step, result| step.assume(result, &others, false)));
        }
    }

    /// Each operand starts from the variables of `start`. All else passes from one to the next.
    pub(super) fn together(&mut self, operands: &[Statement], all: bool, start: &Branch, out: &mut Vec<Branch>) {
        let mut first = start.clone();
        first.written.clear();
        // Each with whether any operand has moved.
        let mut merged = vec![(first, false)];
        for operand in operands {
            for (earlier, has_moved) in std::mem::take(&mut merged) {
                let mut copy = self.fork(&earlier, 0);
                (copy.state.variables, copy.written) = (start.state.variables.clone(), Default::default());
                let (results, mut moved, mut stayed) = (self.results(operand, copy), Vec::new(), Vec::new());
                if !all {
                    let (copy, rest) = (self.fork(&earlier, 1), none_of(&results, &earlier));
                    self.attempt(copy, &mut stayed, |step, copy| step.assume(copy, &rest, false));
                }
                results
                    .into_iter()
                    .for_each(|result| self.attempt(result, &mut moved, |step, result| step.merge(result, &earlier)));
                merged
                    .extend(moved.into_iter().map(|it| (it, true)).chain(stayed.into_iter().map(|it| (it, has_moved))));
            }
        }
        for (mut result, _) in merged.into_iter().filter(|(result, has_moved)| *has_moved || result.is_lost()) {
            result.written.extend_from_slice(&start.written);
            result.written.sort_unstable();
            result.written.dedup();
            out.push(result);
        }
    }

    /// Adds the writes of the earlier operands. Two writes of one variable must agree.
    fn merge(&mut self, result: &mut Branch, earlier: &Branch) -> Result<(), Fault> {
        for &slot in &earlier.written {
            let value = &earlier.state.variables[slot];
            if result.written.contains(&slot) && !result.is_lost() {
                let agree = value.equals(&result.state.variables[slot], &mut self.shared.strings)?;
                self.assume(result, &agree, false)?;
            }
            result.write(slot, value.clone());
        }
        Ok(())
    }
}
