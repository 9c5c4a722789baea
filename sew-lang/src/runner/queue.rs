//! The queue policies, as searchers for the core's explorer.

use s2e_core::explore::{Searcher, Strategy, Ticket, Waiting};

use crate::config::{Order, Queue};

pub(super) fn searcher(queue: Queue, random: &mut fastrand::Rng) -> Box<dyn Searcher> {
    let mut plain = || -> Box<dyn Searcher> {
        match queue.order {
            Order::Bfs => Strategy::Bfs.searcher(),
            Order::Dfs => Strategy::Dfs.searcher(),
            Order::Coverage => Strategy::Coverage.searcher(),
            Order::Rfs => Box::new(Random { tickets: Vec::new(), random: random.fork() }),
        }
    };
    match queue.weights {
        Some(buckets) => Box::new(Weighted((0..buckets.max(1)).map(|_| plain()).collect())),
        None => plain(),
    }
}

struct Random {
    tickets: Vec<Ticket>,
    random: fastrand::Rng,
}

impl Searcher for Random {
    fn add(&mut self, states: &[Waiting]) {
        self.tickets.extend(states.iter().map(|state| state.ticket));
    }

    fn select(&mut self) -> Option<Ticket> {
        let index = self.random.choice(0..self.tickets.len())?;
        Some(self.tickets.swap_remove(index))
    }
}

/// A bucket for each weight. The last also takes all that are heavier.
struct Weighted(Vec<Box<dyn Searcher>>);

impl Searcher for Weighted {
    fn add(&mut self, states: &[Waiting]) {
        let last = self.0.len() - 1;
        for state in states {
            self.0[last.min(state.node.weight as usize)].add(std::slice::from_ref(state));
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        self.0.iter_mut().find_map(|bucket| bucket.select())
    }
}
