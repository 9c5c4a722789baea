//! The operators that choose among statements, or run them side by side.

use super::expressions::Fault;
use super::ranks::Decision;
use super::{Branch, Step};
use crate::formalml::program::Statement;
use crate::formalml::symbolic::Condition;

/// The condition under which an operand that began at `start` has none of these results, but for those that
/// [`Step::settle`] will rule out.
pub(super) fn none_of(results: &[Branch], start: &Branch) -> Condition {
    let is_settled = |result: &&Branch| !result.decisions.get(start.decisions.len()).is_some_and(|it| it.is_pending);
    Condition::any(results.iter().filter(is_settled).map(|result| result.condition_since(start))).negated()
}

impl Step<'_> {
    pub(super) fn choice(&mut self, operands: &[Statement], branch: &Branch, out: &mut Vec<Branch>) {
        for (way, operand) in operands.iter().enumerate() {
            let copy = self.fork(branch, way);
            self.execute(operand, copy, out);
        }
    }

    /// Notes in the results of an operand that began at `start` which one it was.
    pub(super) fn rank(&self, results: &mut [Branch], start: &Branch, rank: usize) {
        for result in results.iter_mut().filter(|_| self.program.has_rendezvous) {
            let (is_pending, events) = (result.has_offered_since(start), start.events.len()..result.events.len());
            let decision = Decision { point: start.point, rank, is_exclusive: false, is_pending, events };
            result.decisions.insert(start.decisions.len(), decision);
        }
    }

    pub(super) fn priority(&mut self, operands: &[Statement], mut branch: Branch, out: &mut Vec<Branch>) {
        let (reach, mut rest) = (branch.state.path.clone(), Condition::Constant(true));
        for (way, operand) in operands.iter().enumerate() {
            if let Err(fault) = self.assume(&mut branch, &rest, false) {
                return out.extend(branch.after(fault));
            }
            let (start, copy) = (out.len(), self.fork(&branch, way));
            self.execute(operand, copy, out);
            self.rank(&mut out[start..], &branch, way);
            if way + 1 < operands.len() {
                rest = none_of(&out[start..], &branch);
                self.note_solo(branch.point, way, &reach, &rest);
            }
        }
    }

    pub(super) fn exclusive(&mut self, operands: &[Statement], branch: &Branch, out: &mut Vec<Branch>) {
        let mut all = Vec::new();
        for (way, operand) in operands.iter().enumerate() {
            let copy = self.fork(branch, way);
            let mut results = self.results(operand, copy);
            self.rank(&mut results, branch, way);
            all.push(results);
        }
        // A result that its rivals rule out still rules them out, so all wait if one does.
        if all.iter().flatten().any(|result| result.has_offered_since(branch)) {
            for decision in all.iter_mut().flatten().map(|result| &mut result.decisions[branch.decisions.len()]) {
                (decision.is_exclusive, decision.is_pending) = (true, true);
            }
        }
        let failures: Vec<_> = all.iter().map(|results| none_of(results, branch)).collect();
        for (way, results) in all.into_iter().enumerate() {
            let others = Condition::all(failures[..way].iter().chain(&failures[way + 1..]).cloned());
            let alone = self.no_solo(branch, |rank| rank != way);
            self.note_solo(branch.point, way, &branch.state.path, &failures[way]);
            for result in results {
                let has_met = branch.is_joining() && !result.is_joining();
                self.attempt(result, out, |step, result| {
                    step.assume(result, if has_met { &alone } else { &others }, false)
                });
            }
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
                let (mut results, mut moved, mut stayed) = (self.results(operand, copy), Vec::new(), Vec::new());
                if !all {
                    self.rank(&mut results, &earlier, 0);
                    let (copy, rest) = (self.fork(&earlier, 1), none_of(&results, &earlier));
                    self.attempt(copy, &mut stayed, |step, copy| step.assume(copy, &rest, false));
                    self.rank(&mut stayed, &earlier, 1);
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
