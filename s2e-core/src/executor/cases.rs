//! Tells which forks on the values of a term are new.
//!
//! A `switch` is a jump with a fork for each target. Both sides of such a fork start again at the jump, which is old
//! code, so nothing else shows that they are worth running.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::expr::Term;
use crate::memory::Access;
use crate::path::Fork;
use crate::state::State;

/// How many forks at one instruction can be new for their term alone, if the values are code and if they are not. The
/// sizes or the buckets of a hash table are many, and much alike.
const MOST_JUMPS: usize = 256;
const MOST_OTHERS: usize = 4;
/// The same for questions about one byte. `strchr` asks one for each letter of `getopt`'s options.
const MOST_QUESTIONS: usize = 128;

#[derive(Default)]
pub(super) struct Cases(FxHashMap<u64, Seen>);

#[derive(Default)]
struct Seen {
    targets: FxHashSet<u64>,
    questions: FxHashSet<Term>,
    /// Each term with each number of its values that some path has counted off.
    counts: FxHashSet<(Term, u32)>,
}

impl Cases {
    /// Whether a fork after which the instruction starts again is on a target or a question that is new there, or has
    /// got further through the values of a term than any path before.
    #[inline]
    pub fn is_new(&mut self, state: &State, fork: &Fork) -> bool {
        let Some((term, count)) = state.path.counted_now() else {
            let (seen, question) = (&mut self.0.entry(state.pc()).or_default().questions, fork.question());
            return seen.len() < MOST_QUESTIONS && question.only_byte().is_some() && seen.insert(question);
        };
        let (seen, value) = (self.0.entry(state.pc()).or_default(), state.model().eval(term));
        let is_jump = state.memory().check(value, 1, Access::Execute).is_ok();
        let most = if is_jump { MOST_JUMPS } else { MOST_OTHERS };
        let is_further = seen.counts.len() < most && seen.counts.insert((term.clone(), count));
        is_jump && seen.targets.len() < most && seen.targets.insert(value) || is_further
    }
}
