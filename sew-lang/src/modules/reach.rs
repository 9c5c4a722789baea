//! How far the states of a statemachine are from some of them, whatever the guards.

use std::collections::VecDeque;

use crate::model::{StateId, StateKind, Statemachine};

/// For each state, the fewest transitions that lead from it to a target.
pub(super) struct Distances(Vec<Option<u32>>);

impl Distances {
    pub fn to(targets: impl IntoIterator<Item = StateId>, machine: &Statemachine) -> Self {
        // To enter a state also enters its first inner states, and to be in one does not: each gets two vertices.
        let (inside, entering) = (|state: StateId| 2 * state as usize, |state: StateId| 2 * state as usize + 1);
        let mut predecessors = vec![Vec::new(); 2 * machine.states.len()];
        for (id, state) in (0..).zip(&machine.states) {
            predecessors[inside(id)].push((entering(id), 0));
            let Some(parent) = state.parent else { continue };
            predecessors[inside(parent)].push((inside(id), 0));
            if matches!(state.kind, StateKind::Start | StateKind::Initial | StateKind::Machine | StateKind::Instance) {
                predecessors[entering(id)].push((entering(parent), 0));
            }
        }
        for transition in &machine.transitions {
            predecessors[entering(transition.target)].push((inside(transition.source), 1));
        }

        let mut distances = vec![None; predecessors.len()];
        let mut queue: VecDeque<_> = targets.into_iter().map(|state| (inside(state), 0)).collect();
        while let Some((vertex, distance)) = queue.pop_front() {
            if distances[vertex].is_none() {
                distances[vertex] = Some(distance);
                for &(before, cost) in &predecessors[vertex] {
                    if cost == 0 {
                        queue.push_front((before, distance))
                    } else {
                        queue.push_back((before, distance + 1))
                    }
                }
            }
        }
        Self(distances.into_iter().step_by(2).collect())
    }

    /// The distance of the nearest of these states. `None` says that no target can be reached.
    pub fn from(&self, active: &[StateId]) -> Option<u32> {
        active.iter().filter_map(|&state| *self.0.get(state as usize)?).min()
    }
}
