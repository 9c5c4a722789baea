//! A model that is its own name: `model = "ab ac"` has the transitions `ab` from `a` to `b`, and `ac`.
//!
//! It starts in `a` and ends in `z`. With a `+` among the words each step also counts, so that no state recurs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sew_lang::config::Project;
use sew_lang::graph::{Graph, Status};
use sew_lang::model::*;
use sew_lang::runner::Loaded;
use sew_lang::{Error, Options, Reader, Runner, Source};
use tempfile::TempDir;

/// Every node has two children.
pub const TREE: &str = "+ aa ab ba bb";

struct Toy {
    machine: Statemachine,
    counts: bool,
    goals: Vec<Vec<TransitionId>>,
}

fn toy(project: &Project) -> Option<Loaded> {
    let text = project.model.to_str()?;
    let mut machine = Statemachine { name: text.into(), ..Statemachine::default() };
    let mut names = vec!['a'];
    for (word, definition) in text.split(' ').filter(|word| *word != "+").zip(0..) {
        let mut ends = word.chars().map(|name| {
            names.extend(Some(name).filter(|name| !names.contains(name)));
            names.iter().position(|known| *known == name).unwrap() as StateId
        });
        let (source, target) = (ends.next()?, ends.next()?);
        machine.transitions.push(Transition { name: word.into(), source, target, is_else: false, definition });
    }
    let state = |(name, definition): (char, _)| ControlState {
        name: name.into(),
        parent: None,
        kind: StateKind::Simple,
        definition,
    };
    machine.states = names.into_iter().zip(0..).map(state).collect();
    Some(Loaded::new(Toy { machine, counts: text.contains('+'), goals: Vec::new() }))
}

impl Toy {
    fn node(&self, at: (StateId, u32), fired: Option<TransitionId>) -> Successor<Self> {
        let goals = (0..).zip(&self.goals).filter(|(_, goal)| fired.is_some_and(|id| goal.contains(&id)));
        let goals = goals.map(|(id, _)| id).collect();
        let next =
            if self.machine.states[at.0 as usize].name == "z" { Next::End(Status::Exit) } else { Next::Open(at) };
        Successor {
            next,
            facts: Facts { fired: fired.into_iter().collect(), active: vec![at.0].into(), goals },
            record: at,
        }
    }
}

impl Model for Toy {
    type State = (StateId, u32);
    type Record = (StateId, u32);

    fn statemachine(&self) -> &Statemachine {
        &self.machine
    }

    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String> {
        let Goal::Transition(name) = goal else { return Err("not a transition".into()) };
        self.goals.push(self.machine.transitions_named(name));
        Ok(self.goals.len() as GoalId - 1)
    }

    fn goal_states(&self, goal: GoalId) -> Option<Vec<StateId>> {
        Some(self.goals[goal as usize].iter().map(|&id| self.machine.transitions[id as usize].source).collect())
    }

    fn start(&mut self, _: &Setup) -> Result<Vec<Successor<Self>>, Error> {
        Ok(vec![self.node((0, 0), None)])
    }

    fn step(&mut self, at: Self::State, children: &mut Vec<Successor<Self>>) -> Result<Stepped<Self::State>, Error> {
        let ways_out = (0..).zip(&self.machine.transitions).filter(|(_, it)| it.source == at.0);
        children.extend(ways_out.map(|(id, it)| self.node((it.target, at.1 + u32::from(self.counts)), Some(id))));
        Ok(Stepped::Done)
    }

    /// A poor hash, so that `same` has to decide.
    fn fingerprint(&self, record: &Self::Record) -> Option<u64> {
        Some(u64::from(record.0 % 2 + record.1))
    }

    fn same(&self, record: &Self::Record, ancestor: &Self::Record) -> bool {
        record == ancestor
    }

    fn describe(&self, record: &Self::Record) -> Description {
        Description { control: self.machine.state_name(record.0), ..Description::default() }
    }

    /// Reports the path to each leaf, and the nodes in the order of their evaluation.
    fn finish(&mut self, graph: &Graph, records: &[Self::Record], _: &Path) -> Result<Report, Error> {
        let path =
            |id| graph.path_to(id).into_iter().map(|id| self.machine.state_name(records[id].0)).collect::<String>();
        let mut order: Vec<_> = graph.ids().filter(|&id| graph[id].rank > 0).collect();
        order.sort_by_key(|&id| graph[id].rank);
        let mut report = Report::default();
        report.insert("paths", graph.leaves().map(path).collect());
        report.insert("order", order.into());
        Ok(report)
    }
}

/// A temporary output folder.
pub struct Bench(TempDir, pub Reader);

impl Bench {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap(), Reader::default())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Runs a workflow with this content. Reports are not printed, unless it asks for that.
    pub fn try_workflow(&self, content: &str) -> Result<Vec<Value>, Error> {
        let text = format!("Workflow {{ sep {{ log: [ verbose = SILENT ] }}\n{content}\n}}");
        let (workflow, _) = self.1.read(&Source::new("test.sew", &text))?;
        let summaries =
            Runner::new(&workflow, Options { output_dir: Some(self.0.path()), models: Some(&toy) })?.run()?;
        Ok(summaries.iter().map(|summary| serde_json::to_value(summary).unwrap()).collect())
    }

    pub fn workflow(&self, content: &str) -> Vec<Value> {
        self.try_workflow(content).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn job(&self, model: &str, content: &str) -> Value {
        self.workflow(&format!("job {{ project: [ model = '{model}' ] {content} }}")).remove(0)
    }
}

pub fn job(model: &str, content: &str) -> Value {
    Bench::new().job(model, content)
}
