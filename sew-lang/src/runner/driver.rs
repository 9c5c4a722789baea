//! The main analysis module: one step of a job, as a [`System`] for the core's explorer.

use s2e_core::explore::{Child, System};

use super::loops::Loops;
use super::stages::Modules;
use crate::config::{DebugLevel, Main, Order, Stage};
use crate::error::Error;
use crate::graph::{Born, NodeId, Status};
use crate::model::Stepped;
use crate::modules::{Exploration, Verdict};

pub(super) struct Driver<'a> {
    pub job: Exploration<'a>,
    pub modules: Modules<'a>,
    pub main: &'a Main,
    pub loops: &'a mut Loops,
    pub debug: DebugLevel,
    /// Whether nothing will ask about a node once it is done with.
    pub forgets: bool,
    pub tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    /// The limit that has refused a node. One on the whole job replaces one on a branch.
    pub limit: Option<&'static str>,
    /// Whether that limit refuses all further nodes.
    pub is_spent: bool,
    /// The nodes whose evaluation has begun and not ended.
    pub paused: usize,
    pub failure: Option<Error>,
    born: Vec<Born>,
}

type Children = Vec<Child<NodeId, ()>>;

impl System for Driver<'_> {
    type State = NodeId;
    type Leaf = ();

    fn site(&self, &id: &NodeId) -> u64 {
        self.job.space.site(id)
    }

    fn work(&self) -> u64 {
        self.job.space.work()
    }

    fn step(&mut self, id: NodeId, children: &mut Children) {
        if let Err(error) = self.advance(id, children) {
            self.tally.failure = Some(error);
        }
    }
}

impl Driver<'_> {
    fn advance(&mut self, id: NodeId, children: &mut Children) -> Result<(), Error> {
        if self.job.graph[id].rank > 0 {
            self.tally.paused -= 1;
        } else if self.admit(id)? {
            self.job.steps += 1;
            self.job.graph.nodes[id].rank = self.job.steps.try_into().unwrap_or(u32::MAX);
        } else {
            return Ok(());
        }
        match self.job.space.step(id, &mut self.tally.born)? {
            Stepped::Done => self.adopt(id, true, children),
            Stepped::Halt(reason) => {
                self.job.stop(&reason);
                self.adopt(id, false, children)
            }
            Stepped::Paused(()) => {
                self.tally.paused += 1;
                children.push(Child::Paused(id));
                Ok(())
            }
        }
    }

    /// The prefilter stage: the limits, then loop detection, then the modules.
    fn admit(&mut self, id: NodeId) -> Result<bool, Error> {
        let (status, cause) = if let Some(limit) = self.exceeded_limit(id) {
            (Status::Refused, limit)
        } else if self.main.detector.trivial_loop && self.loops.repeats(id, self.job.graph, self.job.space) {
            (Status::Loop, "trivial loop")
        } else {
            let (stage, job) = (Some(Stage::Prefilter), &mut self.job);
            match self.modules.call(stage, job, Verdict::Evaluate, |module, job| module.prefilter(job, id))? {
                Verdict::Evaluate if job.marks.stop.is_none() => return Ok(true),
                Verdict::Refuse => (Status::Refused, "a module"),
                Verdict::Evaluate | Verdict::Hold => {
                    job.marks.held.insert(id);
                    return Ok(false);
                }
            }
        };
        self.job.graph.nodes[id].status = status;
        if self.forgets {
            self.job.space.leave(id, false)?;
            self.job.space.forget(id);
        }
        if self.debug >= DebugLevel::Low {
            self.job.trace_always(format_args!("node {id} is not evaluated: {cause}"))?;
        }
        Ok(false)
    }

    fn exceeded_limit(&mut self, id: NodeId) -> Option<&'static str> {
        let (limit, node, next_step) = (&self.main.limit, &self.job.graph[id], self.job.steps + 1);
        let first = |limits: &[(&'static str, Option<u64>, u64)]| {
            limits.iter().find(|(_, most, count)| most.is_some_and(|most| *count > most)).map(|&(name, ..)| name)
        };
        let nodes = self.job.graph.size();
        let of_job =
            first(&[("step", limit.step, next_step), ("eval", limit.eval, next_step), ("node", limit.node, nodes)]);
        let of_branch =
            first(&[("height", limit.height, node.height.into()), ("width", limit.width, node.width.into())]);
        // A node that its branch's limit refuses anyway does not show that the job's limit has cut anything.
        if of_branch.is_some() {
            self.tally.limit = self.tally.limit.or(of_branch);
        } else if of_job.is_some() && !self.tally.is_spent {
            (self.tally.limit, self.tally.is_spent) = (of_job, true);
        }
        of_branch.or(of_job)
    }

    fn adopt(&mut self, id: NodeId, is_whole: bool, children: &mut Children) -> Result<(), Error> {
        let detects_deadlock = self.main.detector.deadlock;
        for born in self.tally.born.iter_mut().filter(|born| born.status == Status::Deadlock && !detects_deadlock) {
            born.status = Status::Stopped;
        }
        self.job.graph.grow(Some(id), &mut self.tally.born);
        let is_deadlock = self.tally.born.is_empty() && is_whole && detects_deadlock;
        self.job.graph.nodes[id].status = if is_deadlock { Status::Deadlock } else { Status::Evaluated };
        self.trace(id)?;
        self.modules.call(Some(Stage::Postfilter), &mut self.job, (), |module, job| module.postfilter(job, id))?;

        let (job, order) = (&mut self.job, self.main.queue.order);
        for Born { id: state, status, .. } in self.tally.born.drain(..) {
            if status == Status::Waiting {
                let weight = match order {
                    Order::Coverage => (!job.space.is_promising(state)).into(),
                    _ => job.graph[state].weight.into(),
                };
                children.push(Child::Open { state, weight });
            } else if self.forgets {
                job.space.forget(state);
            }
        }
        if self.forgets {
            job.space.forget(id);
        }
        // The explorer's depth-first search goes on with the last child.
        if order == Order::Dfs {
            children.reverse();
        }
        Ok(())
    }

    fn trace(&self, id: NodeId) -> Result<(), Error> {
        let (job, node) = (&self.job, &self.job.graph[id]);
        if self.debug >= DebugLevel::Low {
            let children: Vec<_> = node.children.clone().collect();
            job.trace_always(format_args!("step {}: node {id} makes {children:?}", node.rank))?;
        }
        for child in node.children.clone().take_while(|_| self.debug >= DebugLevel::Medium) {
            let description = job.describe(child);
            job.trace_always(format_args!(
                "  node {child}: {} {}",
                description.control,
                description.remarks.join(", ")
            ))?;
            if self.debug >= DebugLevel::High {
                job.trace_always(format_args!("    PC: {}", description.path_condition))?;
            }
        }
        Ok(())
    }
}
