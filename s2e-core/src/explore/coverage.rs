//! The default searcher: new code first, then depth-first dives of limited length.
//!
//! A dive keeps few states waiting and the caches warm. One that uses up its steps is set aside, behind all the older
//! states, so every state gets its turn. Each such jump leaves a few more states waiting, so dives grow longer while
//! nothing new turns up.

use std::collections::VecDeque;

use super::{Searcher, Ticket, Waiting};

const SHORTEST_DIVE: u32 = 32;
const LONGEST_DIVE: u32 = 8192;

pub(super) struct Coverage {
    promising: VecDeque<Ticket>,
    dive: Vec<Ticket>,
    set_aside: VecDeque<Ticket>,
    dive_steps: u32,
    dive_limit: u32,
}

impl Coverage {
    pub(super) fn new() -> Self {
        Self {
            promising: VecDeque::new(),
            dive: Vec::new(),
            set_aside: VecDeque::new(),
            dive_steps: 0,
            dive_limit: SHORTEST_DIVE,
        }
    }

    fn start_dive(&mut self) -> Option<Ticket> {
        self.dive_steps = 0;
        self.set_aside.pop_front()
    }
}

impl Searcher for Coverage {
    fn add(&mut self, states: &[Waiting]) {
        for state in states {
            if state.node.weight == 0 {
                self.promising.push_back(state.ticket);
                self.dive_limit = SHORTEST_DIVE;
            } else {
                self.dive.push(state.ticket);
            }
        }
    }

    fn select(&mut self) -> Option<Ticket> {
        self.dive_steps += 1;
        if self.dive_steps > self.dive_limit {
            self.dive_limit = LONGEST_DIVE.min(self.dive_limit + self.dive_limit / 16);
            self.set_aside.extend(self.dive.drain(..));
            return self.start_dive().or_else(|| self.promising.pop_front());
        }
        self.promising.pop_front().or_else(|| self.dive.pop()).or_else(|| self.start_dive())
    }
}
