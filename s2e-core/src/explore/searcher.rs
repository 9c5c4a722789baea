//! The choice of the state that runs next.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Node;
use super::coverage::Coverage;
use super::random_path::RandomPath;

/// Stands for a waiting state. Once it has been selected, it may come back for another state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub(super) usize);

/// What a searcher knows about a waiting state.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Waiting {
    /// What to answer in order to run it.
    pub ticket: Ticket,
    /// Where it is in the tree.
    pub node: Node,
    /// How far it is from what the search looks for, if the system knows.
    pub distance: Option<u32>,
    /// Where it is in the system's code. See [`System::site`](super::System::site).
    pub site: u64,
}

/// Decides in which order states run.
///
/// The explorer takes care of paused states itself, so a searcher sees each node once.
pub trait Searcher {
    /// These states start to wait.
    ///
    /// The call that follows a selection brings the open children of the selected state, which may be none. Any other
    /// call brings states whose parent the searcher does not know.
    fn add(&mut self, states: &[Waiting]);

    /// The step of the selected state took this much [work](super::System::work). Its children come next.
    fn spend(&mut self, cost: u64) {
        _ = cost;
    }

    /// Picks a waiting state and forgets it. The explorer panics if this is `None` while a state waits.
    fn select(&mut self) -> Option<Ticket>;
}

/// The built-in searchers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// The newest state first. It needs the least memory, and a loop that forks without end starves the rest.
    Dfs,
    /// The oldest state first. It finds the shortest paths first, and needs the most memory.
    Bfs,
    /// A random walk down from the root, which favours states with few forks behind them.
    RandomPath,
    /// States that lead to new code first, and otherwise those at the places that have had the least time. An
    /// executor goes outward from its seeds if it has some, and gives every second turn to the state nearest its goal.
    #[default]
    Coverage,
}

impl Strategy {
    /// Every strategy.
    pub const ALL: [Self; 4] = [Self::Dfs, Self::Bfs, Self::RandomPath, Self::Coverage];

    /// A new searcher. Its choices are the same in every run.
    pub fn searcher(self) -> Box<dyn Searcher> {
        match self {
            Self::Dfs => Box::new(Queue { tickets: VecDeque::new(), take: VecDeque::pop_back }),
            Self::Bfs => Box::new(Queue { tickets: VecDeque::new(), take: VecDeque::pop_front }),
            Self::RandomPath => Box::new(RandomPath::new()),
            Self::Coverage => Box::new(Coverage::default()),
        }
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dfs => "dfs",
            Self::Bfs => "bfs",
            Self::RandomPath => "random-path",
            Self::Coverage => "coverage",
        })
    }
}

/// A name that is not that of a [`Strategy`].
#[derive(Debug, thiserror::Error)]
#[error("unknown searcher {0:?}: use dfs, bfs, random-path or coverage")]
pub struct UnknownStrategy(String);

impl FromStr for Strategy {
    type Err = UnknownStrategy;

    fn from_str(name: &str) -> Result<Self, UnknownStrategy> {
        Self::ALL.into_iter().find(|strategy| strategy.to_string() == name).ok_or_else(|| UnknownStrategy(name.into()))
    }
}

/// States in the order of their arrival, taken from one end.
struct Queue {
    tickets: VecDeque<Ticket>,
    take: fn(&mut VecDeque<Ticket>) -> Option<Ticket>,
}

impl Searcher for Queue {
    fn add(&mut self, states: &[Waiting]) {
        self.tickets.extend(states.iter().map(|state| state.ticket));
    }

    fn select(&mut self) -> Option<Ticket> {
        (self.take)(&mut self.tickets)
    }
}
