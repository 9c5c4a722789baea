//! A state that several seeds share follows one of them, and hands the others to the side of a fork that they take.

use super::State;
use crate::expr::Model;
use crate::path::{Fork, OtherSide};

impl State {
    /// Takes out the seeds that leave at `fork`. One of them becomes the input of that side.
    #[inline]
    pub(crate) fn part_seeds(&mut self, fork: &mut Fork) -> Option<Vec<Model>> {
        if !self.annex_says(|annex| !annex.seeds.is_empty()) {
            return None;
        }
        let question = fork.question();
        // A replay enters a merge region with the recorded model, which need not take the side that `fork` names.
        let own = self.model().eval(&question);
        let leaves = |seed: &mut Model| seed.eval(&question) != own;
        let mut leaving: Vec<_> = self.annex_mut().seeds.extract_if(.., leaves).collect();
        if !leaving.is_empty() && !matches!(fork.other, OtherSide::Ignored) {
            // The path may have assumed something that a seed does not meet.
            let conditions = self.constraints().conditions();
            let fits = leaving.iter().position(|seed| !seed.eval_all(&conditions).contains(&0));
            if let Some(seed) = leaving.drain(..fits.map_or(leaving.len(), |fits| fits + 1)).next_back()
                && fits.is_some()
            {
                (fork.other, fork.is_seeded) = (OtherSide::Possible(seed), true);
            }
        }
        Some(leaving)
    }

    /// Takes over the seeds of a state that was joined into this one, and follows its input if `takes_input`.
    pub(crate) fn inherit_seeds(&mut self, other: &mut Self, takes_input: bool) {
        if takes_input {
            self.path.constraints_mut().set_model(other.model().clone());
        } else if other.progress.is_seeded {
            self.annex_mut().seeds.push(other.model().clone());
        }
        self.progress.is_seeded |= other.progress.is_seeded;
        if other.annex_says(|annex| !annex.seeds.is_empty()) {
            self.annex_mut().seeds.append(&mut other.annex_mut().seeds);
        }
    }

    /// A copy for the other side of a fork, with the seeds that go there.
    #[inline]
    pub(crate) fn sibling(&self, seeds: Option<Vec<Model>>) -> Box<Self> {
        let mut sibling = Box::new(self.clone());
        if let Some(seeds) = seeds {
            sibling.annex_mut().seeds = seeds;
        }
        sibling
    }
}
