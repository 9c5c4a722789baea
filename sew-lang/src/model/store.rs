//! Hides the types of a model's states behind node ids, so that the runner and the modules are not generic.

use std::path::Path;

use super::{Description, Goal, GoalId, Model, Next, Report, Setup, StateId, Statemachine, Stepped, Successor};
use crate::error::Error;
use crate::graph::{Born, Graph, NodeId, Status, put};

/// A [`Model`] together with its states and records.
pub(crate) trait Space {
    fn statemachine(&self) -> &Statemachine;
    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String>;
    fn goal_states(&self, goal: GoalId) -> Option<Vec<StateId>>;
    fn siblings_look_alike(&self) -> bool;
    fn looks_back(&self) -> bool;
    fn start(&mut self, setup: &Setup, born: &mut Vec<Born>) -> Result<(), Error>;
    fn step(&mut self, node: NodeId, born: &mut Vec<Born>) -> Result<Stepped<()>, Error>;
    fn fingerprint(&self, node: NodeId) -> Option<u64>;
    fn same(&self, node: NodeId, ancestor: NodeId) -> bool;
    fn describe(&self, node: NodeId) -> Description;
    fn is_promising(&self, node: NodeId) -> bool;
    fn site(&self, node: NodeId) -> u64;
    fn work(&self) -> u64;
    /// Whether the node can still be evaluated.
    fn is_open(&self, node: NodeId) -> bool;
    /// Gives up the node's state, if it still has one.
    fn leave(&mut self, node: NodeId, is_goal: bool) -> Result<(), Error>;
    /// Lets a later node have the id of this one, which has no state.
    fn forget(&mut self, node: NodeId);
    fn finish(&mut self, graph: &Graph, folder: &Path) -> Result<Report, Error>;
}

pub(crate) struct Store<M: Model> {
    model: M,
    states: Vec<Option<M::State>>,
    records: Vec<M::Record>,
    forgotten: Vec<NodeId>,
    children: Vec<Successor<M>>,
}

impl<M: Model> Store<M> {
    pub fn new(model: M) -> Self {
        Self { model, states: Vec::new(), records: Vec::new(), forgotten: Vec::new(), children: Vec::new() }
    }

    fn adopt(&mut self, born: &mut Vec<Born>) {
        for Successor { next, facts, record } in self.children.drain(..) {
            let (state, status) = match next {
                Next::Open(state) => (Some(state), Status::Waiting),
                Next::End(status) => (None, status),
            };
            let id = self.forgotten.pop().unwrap_or(self.states.len());
            put(&mut self.states, id, state);
            put(&mut self.records, id, record);
            born.push(Born { id, status, facts: facts.into() });
        }
    }
}

impl<M: Model> Space for Store<M> {
    fn statemachine(&self) -> &Statemachine {
        self.model.statemachine()
    }

    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String> {
        self.model.goal(goal)
    }

    fn goal_states(&self, goal: GoalId) -> Option<Vec<StateId>> {
        self.model.goal_states(goal)
    }

    fn siblings_look_alike(&self) -> bool {
        self.model.siblings_look_alike()
    }

    fn looks_back(&self) -> bool {
        self.model.looks_back()
    }

    fn start(&mut self, setup: &Setup, born: &mut Vec<Born>) -> Result<(), Error> {
        self.children = self.model.start(setup)?;
        self.adopt(born);
        Ok(())
    }

    fn step(&mut self, node: NodeId, born: &mut Vec<Born>) -> Result<Stepped<()>, Error> {
        let state = self.states[node].take().expect("only open nodes are queued");
        let stepped = match self.model.step(state, &mut self.children)? {
            Stepped::Done => Stepped::Done,
            Stepped::Halt(reason) => Stepped::Halt(reason),
            Stepped::Paused(state) => {
                self.states[node] = Some(state);
                Stepped::Paused(())
            }
        };
        self.adopt(born);
        Ok(stepped)
    }

    fn fingerprint(&self, node: NodeId) -> Option<u64> {
        self.model.fingerprint(&self.records[node])
    }

    fn same(&self, node: NodeId, ancestor: NodeId) -> bool {
        self.model.same(&self.records[node], &self.records[ancestor])
    }

    fn describe(&self, node: NodeId) -> Description {
        self.model.describe(&self.records[node])
    }

    fn is_promising(&self, node: NodeId) -> bool {
        self.model.is_promising(&self.records[node])
    }

    fn site(&self, node: NodeId) -> u64 {
        self.states[node].as_ref().map_or(0, |state| self.model.site(state))
    }

    fn work(&self) -> u64 {
        self.model.work()
    }

    fn is_open(&self, node: NodeId) -> bool {
        self.states[node].is_some()
    }

    fn leave(&mut self, node: NodeId, is_goal: bool) -> Result<(), Error> {
        self.states[node].take().map_or(Ok(()), |state| self.model.leave(state, &mut self.records[node], is_goal))
    }

    fn forget(&mut self, node: NodeId) {
        self.forgotten.push(node);
    }

    fn finish(&mut self, graph: &Graph, folder: &Path) -> Result<Report, Error> {
        self.model.finish(graph, &self.records, folder)
    }
}
