//! The default searcher: new code first, and otherwise the places in the code that have had the least time.
//!
//! It works in dives. A dive follows one state to the end of its path, since what a fork decides often shows only much
//! later, and then goes on depth first for a while, which keeps few states waiting and the caches warm. The states
//! that it leaves wait at their [sites](super::System::site). A site is charged for the dives that start there and for
//! the steps that end there, and the next dive starts at the one that owes least. So a loop that forks without end, or
//! a branch that is hard to solve, gets no more time than any other place.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use super::{Searcher, Ticket, Waiting};

/// Recursion makes sites without end, and the new ones would starve the old. So they share this many accounts.
const MOST_SITES: u64 = 16_381;
/// For how many steps a dive goes on after its first path. That grows while nothing new turns up.
const SHORTEST_DIVE: u32 = 16;
const LONGEST_DIVE: u32 = 8192;
const DIVE_COST: u64 = 2_000_000;
/// How far the first path of a dive is followed. Every second dive gets twice as much, every fourth four times, and
/// so on, since nothing tells a long path from an endless one.
const DESCENT_STEPS: u32 = 64;
const DESCENT_COST: u64 = 8_000_000;
const MOST_DOUBLINGS: u32 = 7;
/// One part in this many of the work goes to the oldest states. They are the other sides of early decisions, which
/// have few sites but change the most.
const SHARE_OF_OLDEST: u64 = 3;
/// With more states waiting, the search trades breadth for memory: each further one makes all dives this much longer.
const MANY_STATES: usize = 2048;
const COST_PER_STATE: u64 = 1000;
/// Each further one also adds this to what a dive that is cut short pays for each state that it leaves.
const RENT_PER_STATE: u64 = 100;

#[derive(Clone, Copy)]
struct Candidate {
    ticket: Ticket,
    site: u32,
}

#[derive(Default)]
struct Site {
    charged: u64,
    /// Each with its number among all arrivals.
    waiting: VecDeque<(u64, Ticket)>,
    is_queued: bool,
}

/// The states that have been set aside.
#[derive(Default)]
struct Sites {
    sites: FxHashMap<u32, Site>,
    /// Each site that has states, with what it owed at some earlier time.
    queue: BinaryHeap<Reverse<(u64, u32)>>,
    /// The site of each arrival from the oldest on. Some have left since.
    arrivals: VecDeque<u32>,
    first_arrival: u64,
    waiting: usize,
}

impl Sites {
    fn charge(&mut self, site: u32, cost: u64) {
        let charged = &mut self.sites.entry(site).or_default().charged;
        *charged = charged.saturating_add(cost);
    }

    fn push(&mut self, state: Candidate) {
        let site = self.sites.entry(state.site).or_default();
        if !std::mem::replace(&mut site.is_queued, true) {
            self.queue.push(Reverse((site.charged, state.site)));
        }
        site.waiting.push_back((self.first_arrival + self.arrivals.len() as u64, state.ticket));
        self.arrivals.push_back(state.site);
        self.waiting += 1;
    }

    fn pop_oldest(&mut self) -> Option<Candidate> {
        loop {
            let (site, arrival) = (self.arrivals.pop_front()?, self.first_arrival);
            self.first_arrival += 1;
            if let Some((_, ticket)) = self.sites.get_mut(&site)?.waiting.pop_front_if(|first| first.0 == arrival) {
                self.waiting -= 1;
                return Some(Candidate { ticket, site });
            }
        }
    }

    /// The oldest state of the site that owes least.
    fn pop(&mut self) -> Option<Candidate> {
        loop {
            let Reverse((charged, number)) = self.queue.pop()?;
            let site = self.sites.get_mut(&number)?;
            let ticket = if charged == site.charged { site.waiting.pop_front() } else { None };
            site.is_queued = !site.waiting.is_empty();
            if site.is_queued {
                self.queue.push(Reverse((site.charged, number)));
            }
            if let Some((_, ticket)) = ticket {
                self.waiting -= 1;
                return Some(Candidate { ticket, site: number });
            }
        }
    }
}

#[derive(Default)]
struct Dive {
    origin: u32,
    /// Its first path has ended.
    is_backtracking: bool,
    /// Since it began, or last got to something new.
    steps: u32,
    cost: u64,
}

#[derive(Default)]
pub(super) struct Coverage {
    promising: VecDeque<Candidate>,
    set_aside: Sites,
    dive: Dive,
    /// The states that the dive has made, with the next one last.
    stack: Vec<Candidate>,
    /// The steps that dives have gained since anything was new.
    extra_steps: u32,
    /// The cost of the selected state's step, until its children have come.
    running: Option<u64>,
    dives: u64,
    total_cost: u64,
    /// The dive began at the oldest state of all.
    is_oldest: bool,
    cost_of_oldest: u64,
}

impl Coverage {
    fn may_go_on(&self) -> bool {
        let Dive { is_backtracking, steps, cost, .. } = self.dive;
        let doublings = self.dives.trailing_zeros().min(MOST_DOUBLINGS);
        let may_descend = !is_backtracking && steps < DESCENT_STEPS << doublings && cost < DESCENT_COST << doublings;
        let may_backtrack = steps < SHORTEST_DIVE + self.extra_steps && cost < DIVE_COST
            || cost < self.crowding() * COST_PER_STATE && self.stack.len() < LONGEST_DIVE as usize;
        may_descend || may_backtrack && self.promising.is_empty()
    }

    fn crowding(&self) -> u64 {
        self.set_aside.waiting.saturating_sub(MANY_STATES) as u64
    }

    fn start_dive(&mut self) -> Option<Candidate> {
        if !self.stack.is_empty() {
            let steps = SHORTEST_DIVE + self.extra_steps;
            self.extra_steps = LONGEST_DIVE.min(steps + steps / 16) - SHORTEST_DIVE;
        }
        // Otherwise a cheap loop would make states far faster than the paths that leave it can be finished.
        if !self.dive.is_backtracking {
            self.set_aside.charge(self.dive.origin, self.crowding() * RENT_PER_STATE * self.stack.len() as u64);
        }
        self.stack.drain(..).for_each(|state| self.set_aside.push(state));
        self.is_oldest = self.promising.is_empty() && self.cost_of_oldest * SHARE_OF_OLDEST < self.total_cost;
        let first = match self.is_oldest {
            true => self.set_aside.pop_oldest(),
            false => self.promising.pop_front().or_else(|| self.set_aside.pop()),
        }?;
        (self.dive, self.dives) = (Dive { origin: first.site, ..Dive::default() }, self.dives + 1);
        Some(first)
    }
}

impl Searcher for Coverage {
    fn spend(&mut self, cost: u64) {
        self.running = self.running.map(|_| cost);
    }

    fn add(&mut self, states: &[Waiting]) {
        let cost = self.running.take();
        let heir = states.iter().rposition(|state| state.node.weight == 0).filter(|_| cost.is_some());
        let candidate = |state: &Waiting| Candidate { ticket: state.ticket, site: (state.site % MOST_SITES) as u32 };
        if let Some(cost) = cost {
            states.iter().for_each(|state| self.set_aside.charge(candidate(state).site, cost));
            self.set_aside.charge(self.dive.origin, cost.max(1));
            self.dive.is_backtracking |= states.is_empty();
            self.dive.cost += cost;
            self.total_cost += cost.max(1);
            self.cost_of_oldest += if self.is_oldest { cost.max(1) } else { 0 };
        }
        for (_, state) in states.iter().enumerate().filter(|&(position, _)| Some(position) != heir) {
            match (state.node.weight, cost) {
                (0, _) => self.promising.push_back(candidate(state)),
                (_, Some(_)) => self.stack.push(candidate(state)),
                (_, None) => self.set_aside.push(candidate(state)),
            }
        }
        if let Some(heir) = heir {
            self.stack.push(candidate(&states[heir]));
            (self.dive, self.extra_steps) = (Dive { origin: self.dive.origin, ..Dive::default() }, 0);
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        self.dive.steps += 1;
        let state = if self.may_go_on() { self.stack.pop() } else { None }.or_else(|| self.start_dive())?;
        self.running = Some(0);
        Some(state.ticket)
    }
}
