//! What the runner sees of a model.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::path::Path;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;
use serde_json::json;
use smallvec::SmallVec;

use super::evaluate::{Branch, Draw, Evaluator, Event, Flow, State};
use super::goals::Watch;
use super::program::{Note, Phase, Program, SYSTEM, Slot};
use super::symbolic::Doubt;
use super::syntax::tree::Unit;
use super::{Options, describe, test_cases};
use crate::graph::{Graph, Status};
use crate::model::{
    Description, Facts, Goal, GoalId, Model, Next, Report, Setup, StateId, Statemachine, Stepped, Successor,
};
use crate::{Error, Source};

/// A model that [`load`](super::load) has checked.
pub struct FormalMl {
    pub(super) source: Source,
    pub(super) system: Unit,
    pub(super) program: Program,
    pub(super) evaluator: Evaluator,
    goals: Vec<Watch>,
}

/// A symbolic state, and what the step into it did.
pub struct Node {
    pub(super) state: State,
    pub(super) events: Box<[Event]>,
    pub(super) written: SmallVec<[Slot; 4]>,
    /// What the step drew only for its other alternatives. An `else` has conditions on these.
    pub(super) refused: Box<[Draw]>,
    /// The length of the parent's path condition.
    pub(super) inherited: usize,
    /// Why the step could not be followed. The state is then the parent's.
    pub(super) doubt: Option<Doubt>,
}

impl Node {
    fn new(branch: Branch, draws: &[Draw], inherited: usize) -> Self {
        let is_taken =
            |draw: &Draw| branch.drawn.iter().any(|&(origin, count)| origin == draw.origin && draw.nth < count);
        let is_refused = |draw: &&Draw| {
            let mut is_mentioned = false;
            if !is_taken(draw) && branch.state.path.len() > inherited {
                draw.values.iter().for_each(|it| {
                    it.for_each_symbol(&mut |symbol| is_mentioned |= branch.state.path.mentions(symbol))
                });
            }
            is_mentioned
        };
        let refused = draws.iter().filter(is_refused).cloned().collect();
        Self {
            state: branch.state,
            events: branch.events.into(),
            written: branch.written,
            refused,
            inherited,
            doubt: None,
        }
    }

    pub(super) fn fired(&self) -> impl Iterator<Item = u32> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Note(Note::Fired(transition)) = event { Some(*transition) } else { None })
    }

    /// The innermost active state of each machine.
    pub(super) fn active(&self, program: &Program) -> impl Iterator<Item = StateId> {
        let active = || self.state.controls.iter().filter_map(|control| control.active);
        active().filter(move |&state| {
            program.controls[state as usize].is_none()
                || !active().any(|other| other != state && program.is_within(other, state))
        })
    }
}

impl FormalMl {
    pub(super) fn new(source: Source, system: Unit, program: Program, options: Options) -> Self {
        let mut evaluator = Evaluator::default();
        options.solver_timeout.inspect(|&timeout| evaluator.solver.set_timeout(timeout));
        Self { source, system, program, evaluator, goals: Vec::new() }
    }

    /// The node that holds the declared values.
    pub(super) fn root(&mut self) -> Result<Successor<Self>, Error> {
        let (mut results, _) = self.evaluator.run(&self.program, &self.program.declare, State::new(&self.program));
        let cause = match results.pop() {
            Some(Branch { flow: Flow::Lost(doubt), .. }) => doubt.explanation(),
            Some(root) => return Ok(self.successor(Node::new(root, &[], 0))),
            None => "one divides by zero, or has an index out of bounds",
        };
        Err(Error::Other(format!("cannot compute the declared values of {}: {cause}", self.source.path().display())))
    }

    fn phase(&self, node: &Node) -> Phase {
        node.state.controls[self.program.control(SYSTEM)].phase
    }

    fn successor(&mut self, node: Node) -> Successor<Self> {
        let mut facts = Facts {
            fired: node.fired().collect(),
            active: node.active(&self.program).collect(),
            goals: SmallVec::new(),
        };
        if node.doubt.is_none() {
            let watches = (0..).zip(&self.goals);
            let mut met: Vec<_> = watches
                .filter_map(|(id, it)| Some((it.moment(&self.program, &mut self.evaluator, &node)?, id)))
                .collect();
            met.sort_unstable();
            facts.goals.extend(met.into_iter().map(|(_, id): (_, GoalId)| id));
        }
        let record = Rc::new(node);
        let next = match self.phase(&record) {
            _ if record.doubt.is_some() => Next::End(Status::Stopped),
            Phase::Finished | Phase::Terminated => Next::End(Status::Exit),
            Phase::Idle | Phase::Running => Next::Open(record.clone()),
        };
        Successor { next, facts, record }
    }

    fn report(&self, nodes: &[Rc<Node>], tests: usize) -> Report {
        let mut doubts = BTreeMap::new();
        nodes.iter().filter_map(|node| node.doubt).for_each(|doubt| *doubts.entry(doubt).or_insert(0u64) += 1);
        let mut report = Report::default();
        for (doubt, count) in &doubts {
            report.warnings.push(format!("paths may be missing below {count} node(s): {}", doubt.explanation()));
        }
        let undefined = self.evaluator.undefined;
        if undefined > 0 {
            let cause = "a statement can divide by zero or go out of bounds, and fails where it does";
            report.warnings.push(format!("{undefined} time(s), {cause}"));
        }
        report.notes.push(format!("{tests} test(s) in {} and {}", test_cases::TEXT_FILE, test_cases::JSON_FILE));
        let hidden: BTreeMap<_, _> = doubts.into_iter().map(|(doubt, count)| (doubt.word(), count)).collect();
        let keys = [("tests", json!(tests)), ("may_hide_paths", json!(hidden)), ("undefined", json!(undefined))];
        report.summary.extend(keys.map(|(key, value)| (key.to_owned(), value)));
        report
    }
}

impl Model for FormalMl {
    type State = Rc<Node>;
    type Record = Rc<Node>;

    fn statemachine(&self) -> &Statemachine {
        &self.program.statemachine
    }

    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String> {
        self.goals.push(Watch::new(self, goal)?);
        Ok(self.goals.len() as GoalId - 1)
    }

    fn goal_states(&self, goal: GoalId) -> Option<Vec<StateId>> {
        self.goals[goal as usize].states(&self.program)
    }

    fn start(&mut self, setup: &Setup) -> Result<Vec<Successor<Self>>, Error> {
        self.evaluator.solver.set_cancel(setup.interrupt.clone());
        Ok(vec![self.root()?])
    }

    fn step(&mut self, node: Rc<Node>, children: &mut Vec<Successor<Self>>) -> Result<Stepped<Rc<Node>>, Error> {
        let statement = if self.phase(&node) == Phase::Idle { &self.program.initialise } else { &self.program.step };
        let (results, draws) = self.evaluator.run(&self.program, statement, node.state.clone());
        let (inherited, mut doubts) = (node.state.path.len(), BTreeSet::new());
        for branch in results {
            match branch.flow {
                Flow::Lost(doubt) => _ = doubts.insert(doubt),
                _ => children.push(self.successor(Node::new(branch, &draws, inherited))),
            }
        }
        for doubt in doubts {
            children.push(
                self.successor(Node { doubt: Some(doubt), ..Node::new(node.state.clone().into(), &[], inherited) }),
            );
        }
        children.sort_by_key(|child| matches!(child.next, Next::End(_)));
        Ok(Stepped::Done)
    }

    fn fingerprint(&self, node: &Rc<Node>) -> Option<u64> {
        node.doubt.is_none().then(|| FxBuildHasher.hash_one(node.state.identity()))
    }

    fn same(&self, node: &Rc<Node>, ancestor: &Rc<Node>) -> bool {
        node.state.identity() == ancestor.state.identity()
    }

    fn describe(&self, node: &Rc<Node>) -> Description {
        describe::describe(&self.program, node)
    }

    fn finish(&mut self, graph: &Graph, nodes: &[Rc<Node>], folder: &Path) -> Result<Report, Error> {
        let tests = test_cases::write(self, graph, nodes, folder)?;
        Ok(self.report(nodes, tests))
    }
}
