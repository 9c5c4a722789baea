//! An ELF program as a model. A node is a state between two forks, and a step runs it to its next fork or its end.

mod flow;
mod launch;
mod record;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;

use flow::{Flow, Trail, Watcher};
pub(crate) use launch::Launch;
use record::{Before, Record, Scribe};
use s2e_core::explore::{Child, System};
use s2e_core::linux::Machine;
use s2e_core::run::{Recorder, RunError};
use s2e_core::{Engine, FinishedPath, Location, Outcome, Program, State, StopReason};

use crate::error::Error;
use crate::graph::{Graph, Status};
use crate::model::{Description, Goal, GoalId, Model, Next, Report, Setup, Statemachine, Stepped, Successor};

pub(crate) struct ProgramModel {
    launch: Launch,
    program: Program,
    goals: Vec<Location>,
    /// It changes places with the empty one in `lent` while the engine runs.
    flow: Box<Flow>,
    lent: Rc<RefCell<Box<Flow>>>,
    scribe: Scribe,
    run: Option<(Engine, Recorder)>,
    tests: u64,
    children: Vec<Child<Box<State>, FinishedPath>>,
}

/// A path that goes on.
pub(crate) struct Open {
    state: Box<State>,
    /// Most steps need none of this.
    progress: Option<Box<Progress>>,
}

/// What a step carries over a pause, or from its parent.
#[derive(Default)]
struct Progress {
    trail: Trail,
    before: Option<Rc<Before>>,
    pauses: u64,
    /// The machine at the last pause whose number was a power of two. A cycle of any length comes back to one of these.
    earlier: Option<Machine>,
}

impl ProgramModel {
    pub fn new(launch: Launch) -> Result<Self, Error> {
        let (program, mut flow) = (launch.check()?, Box::<Flow>::default());
        (flow.machine.name, flow.machine.grows) = (program.module().name(), true);
        let (goals, lent, scribe, run, tests, children) = Default::default();
        Ok(Self { launch, program, goals, flow, lent, scribe, run, tests, children })
    }

    fn run(&mut self) -> &mut (Engine, Recorder) {
        self.run.as_mut().expect("a model is started first")
    }

    fn open(&mut self, state: Box<State>, is_promising: bool, before: Option<&Rc<Before>>) -> Successor<Self> {
        let mut trail = self.flow.branch_off(Some(state.pc()));
        let (facts, mut record) = (std::mem::take(&mut trail.facts), self.scribe.record(&state, before));
        record.is_promising = is_promising;
        let progress = self.scribe.needs.transitions.then(|| Box::new(Progress { trail, ..Progress::default() }));
        Successor { next: Next::Open(Open { state, progress }), facts, record }
    }

    fn ended(&mut self, path: &FinishedPath, before: Option<&Rc<Before>>) -> Result<Successor<Self>, Error> {
        let is_out_of_instructions =
            self.launch.config.limits.max_instructions.is_some_and(|most| path.state().instructions() >= most);
        let status = match path.outcome() {
            Outcome::Signal(_) | Outcome::Stopped(StopReason::Bug) => Status::Crash,
            Outcome::Stopped(StopReason::Hang) if !is_out_of_instructions => Status::Deadlock,
            Outcome::Stopped(_) => Status::Stopped,
            _ => Status::Exit,
        };
        let mut record = self.scribe.record(path.state(), before);
        record.remark(|| path.detail().map_or(path.outcome().to_string(), |it| format!("{}: {it}", path.outcome())));
        record.test = Some(self.write_test(path)?);
        Ok(Successor { next: Next::End(status), facts: self.flow.branch_off(None).facts, record })
    }

    fn write_test(&mut self, path: &FinishedPath) -> Result<u64, Error> {
        self.run().1.record(path)?;
        self.tests += 1;
        Ok(self.tests - 1)
    }

    /// Whether a paused state is one that its step has been in before.
    fn recurs(&self, state: &State, progress: &mut Progress) -> bool {
        let recurs = progress.earlier.as_ref().is_some_and(|earlier| state.machine().repeats(earlier));
        progress.pauses += 1;
        if self.scribe.needs.loops && progress.pauses.is_power_of_two() {
            progress.earlier = Some(state.machine().clone());
        }
        recurs
    }
}

/// What `stopped_by` says when the engine ends a job.
pub(crate) fn word_for(reason: StopReason) -> String {
    if reason == StopReason::MemoryLimit { "memory".into() } else { reason.to_string().replace(' ', "_") }
}

impl Model for ProgramModel {
    type State = Open;
    type Record = Record;

    fn statemachine(&self) -> &Statemachine {
        &self.flow.machine
    }

    fn goal(&mut self, goal: &Goal) -> Result<GoalId, String> {
        let (Goal::Location(text) | Goal::State(text)) = goal else {
            return Err("a goal in a program is a `symbol`, an `address` or a `line`".into());
        };
        let location = text.parse::<Location>().map_err(|error| error.to_string())?;
        self.goals.push(self.launch.locate(&location, &self.program).map_err(|error| error.to_string())?);
        Ok(self.goals.len() as GoalId - 1)
    }

    fn siblings_look_alike(&self) -> bool {
        true
    }

    fn looks_back(&self) -> bool {
        false
    }

    fn start(&mut self, setup: &Setup) -> Result<Vec<Successor<Self>>, Error> {
        self.scribe.needs = setup.needs;
        let mut run = self.launch.start(setup.folder)?;
        let code = setup.needs.transitions.then(|| self.program.module().range());
        if code.is_some() || !self.goals.is_empty() {
            run = run.plugin(Watcher { flow: self.lent.clone(), code, goals: self.goals.clone() });
        }
        let (executor, recorder) = run.into_parts();
        let (engine, states) = executor.into_system().inspect_err(|_| recorder.abandon()).map_err(RunError::from)?;
        self.run = Some((engine, recorder));
        let before = setup.needs.data.then(Rc::default);
        Ok(states.into_iter().map(|state| self.open(Box::new(state), true, before.as_ref())).collect())
    }

    fn step(&mut self, open: Open, successors: &mut Vec<Successor<Self>>) -> Result<Stepped<Open>, Error> {
        let Open { state, mut progress } = open;
        let before = progress.as_mut().and_then(|progress| progress.before.take());
        let before = before.or_else(|| self.scribe.needs.data.then(|| Rc::new(Before::of(&state))));
        self.flow.trail = progress.as_mut().map(|progress| std::mem::take(&mut progress.trail)).unwrap_or_default();

        let mut children = std::mem::take(&mut self.children);
        std::mem::swap(&mut self.flow, &mut self.lent.borrow_mut());
        self.run().0.step(state, &mut children);
        std::mem::swap(&mut self.flow, &mut self.lent.borrow_mut());

        let is_alone = children.len() == 1;
        for child in children.drain(..) {
            match child {
                Child::Paused(state) if is_alone => {
                    let mut progress = progress.take().unwrap_or_default();
                    if !self.recurs(&state, &mut progress) {
                        (progress.trail, progress.before) = (std::mem::take(&mut self.flow.trail), before);
                        return Ok(Stepped::Paused(Open { state, progress: Some(progress) }));
                    }
                    if let Some(path) = self.run().0.cut_short(state, StopReason::Hang, "it repeats a state for ever") {
                        successors
                            .push(Successor { next: Next::End(Status::Loop), ..self.ended(&path, before.as_ref())? });
                    }
                }
                Child::Paused(state) => successors.push(self.open(state, false, before.as_ref())),
                Child::Open { state, weight } => successors.push(self.open(state, weight == 0, before.as_ref())),
                Child::Leaf(path) => successors.push(self.ended(&path, before.as_ref())?),
            }
        }
        self.children = children;
        // A path that was avoided, or that no real input takes, is no deadlock.
        if successors.is_empty() {
            successors.push(Successor {
                next: Next::End(Status::Stopped),
                facts: Default::default(),
                record: Record::default(),
            });
        }
        Ok(self.run().0.stop_reason().map_or(Stepped::Done, |reason| Stepped::Halt(word_for(reason))))
    }

    /// Each fork adds a condition, so no node repeats another. A loop that does not fork is found within its step.
    fn fingerprint(&self, _: &Record) -> Option<u64> {
        None
    }

    fn same(&self, _: &Record, _: &Record) -> bool {
        false
    }

    fn describe(&self, record: &Record) -> Description {
        record.describe(&self.flow.machine.name)
    }

    fn is_promising(&self, record: &Record) -> bool {
        record.is_promising
    }

    fn site(&self, open: &Open) -> u64 {
        self.run.as_ref().map_or(0, |(engine, _)| engine.site(&open.state))
    }

    fn work(&self) -> u64 {
        self.run.as_ref().map_or(0, |(engine, _)| engine.work())
    }

    fn leave(&mut self, open: Open, record: &mut Record, is_goal: bool) -> Result<(), Error> {
        if !is_goal {
            self.run().0.leave_unexplored();
        } else if let Some(path) = self.run().0.cut_short(open.state, StopReason::Found, "it has met the job's goals") {
            record.test = Some(self.write_test(&path)?);
        }
        Ok(())
    }

    fn finish(&mut self, graph: &Graph, records: &[Record], folder: &Path) -> Result<Report, Error> {
        let (engine, recorder) = self.run();
        engine.finish().inspect_err(|_| recorder.abandon()).map_err(RunError::from)?;
        let mut summary = recorder.summary(engine, 0);
        summary.found = summary.found.or(graph.ids().filter(|&id| graph[id].is_goal).find_map(|id| records[id].test));
        recorder.finish(&summary)?;

        let warning =
            engine.plugin_searcher().map(|_| "a plugin supplies a searcher, and the job's `queue` was used instead");
        let mut report = self.launch.report(&summary, folder)?;
        report.warnings.extend(warning.map(str::to_owned));
        Ok(report)
    }
}
