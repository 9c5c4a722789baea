//! The default searcher of a run with seeds: each state follows its own input to the end, and those that are the fewest
//! changes away from a seed come first.
//!
//! One path can leave thousands of states waiting. While very many wait, the newest come first, which uses them up.

use std::collections::VecDeque;

use super::{Searcher, Ticket, Waiting};

/// A path that has not ended after so many forks lets the others have a turn.
const LONGEST_RUN: u32 = 1 << 16;
const MANY_WAITING: usize = 100_000;

#[derive(Default)]
pub(crate) struct Outward {
    /// The child that runs next: a seed, or else the one that has the input of its parent.
    heir: Option<Ticket>,
    is_running: bool,
    run_steps: u32,
    /// By weight: the seeds, the states that lead to new code, and the others.
    queues: [VecDeque<Ticket>; 3],
    steps_since_oldest: usize,
}

impl Searcher for Outward {
    fn add(&mut self, states: &[Waiting]) {
        if std::mem::take(&mut self.is_running) && self.run_steps < LONGEST_RUN {
            let position = states.iter().rposition(|state| state.node.weight == 0).or(states.len().checked_sub(1));
            self.heir = position.map(|position| states[position].ticket);
        }
        for state in states.iter().filter(|state| Some(state.ticket) != self.heir) {
            self.queues[state.node.weight.min(2) as usize].push_back(state.ticket);
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        self.steps_since_oldest += 1;
        self.run_steps = if self.heir.is_some() { self.run_steps + 1 } else { 0 };
        let [seeds, promising, others] = &mut self.queues;
        let ticket = self.heir.take().or_else(|| seeds.pop_front()).or_else(|| promising.pop_front()).or_else(|| {
            if others.len() >= MANY_WAITING.max(self.steps_since_oldest) {
                return others.pop_back();
            }
            self.steps_since_oldest = 0;
            others.pop_front()
        });
        self.is_running = ticket.is_some();
        ticket
    }
}
