//! `StateTransitionCoverageModule`: counts the transitions that have fired and the states that were entered.

use serde_json::json;

use super::reach::Distances;
use super::{Check, Exploration, Module, Progress, Verdict};
use crate::config::{Coverage, CoverageScope, Selector, Stage};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::graph::NodeId;
use crate::model::{Report, StateId, StateKind, Statemachine, is_named};

/// Progress has stalled after this many steps that covered nothing.
const STALL: u64 = 1000;
/// How often a state is preferred for an uncovered way out of it, before something else has to be covered. Without
/// such a bound, a transition that never fires would starve all other nodes.
const PATIENCE: u32 = 16;

const CHOSEN: u8 = 0;
const LIKELY: u8 = 2;
const POSSIBLE: u8 = 3;
const UNKNOWN: u8 = 5;
const HOPELESS: u8 = 6;

/// The coverage of either the states or the transitions.
#[derive(Default)]
struct Tally {
    /// For each one, the one that it counts as. `None` is out of scope.
    counts_as: Vec<Option<u32>>,
    is_covered: Vec<bool>,
    covered: u64,
    total: u64,
}

impl Tally {
    fn add(&mut self, counts_as: Option<u32>) {
        self.total += u64::from(counts_as == Some(self.counts_as.len() as u32));
        self.counts_as.push(counts_as);
        self.is_covered.push(false);
    }

    fn is_wanted(&self, id: u32) -> bool {
        self.counts_as[id as usize].is_some_and(|id| !self.is_covered[id as usize])
    }

    /// Returns whether that was new.
    fn cover(&mut self, id: u32) -> bool {
        let Some(id) = self.counts_as[id as usize].filter(|_| self.is_wanted(id)) else { return false };
        self.is_covered[id as usize] = true;
        self.covered += 1;
        true
    }

    fn wanted(&self) -> impl Iterator<Item = u32> {
        (0..self.counts_as.len() as u32).filter(|&id| self.is_wanted(id))
    }

    fn to_json(&self, name: impl Fn(u32) -> String) -> serde_json::Value {
        let uncovered: Vec<_> = self.wanted().filter(|&id| self.counts_as[id as usize] == Some(id)).map(name).collect();
        json!({ "covered": self.covered, "total": self.total, "uncovered": uncovered })
    }
}

pub(super) struct Counter {
    settings: Coverage,
    states: Tally,
    transitions: Tally,
    /// The nodes that were the first to cover something.
    firsts: Vec<NodeId>,
    last_progress: u64,
    /// The distances to what is uncovered, and how often each state was preferred, since the last change.
    guide: Option<(Distances, Vec<u32>)>,
}

impl Counter {
    pub fn new(settings: Coverage) -> Self {
        let (states, transitions, firsts, last_progress, guide) = Default::default();
        Self { settings, states, transitions, firsts, last_progress, guide }
    }

    fn objective(&self) -> &Tally {
        if self.settings.of_states { &self.states } else { &self.transitions }
    }

    /// Takes in the states and transitions that are new.
    fn follow(&mut self, machine: &Statemachine) {
        let scope = &self.settings.scope;
        let counts_as = |id, definition, is_picked: &dyn Fn(&Selector) -> bool| match scope {
            CoverageScope::Model => Some(definition),
            CoverageScope::Instance => Some(id),
            CoverageScope::Details(selectors) => selectors.iter().any(is_picked).then_some(id),
        };
        for (id, state) in (0..).zip(&machine.states).skip(self.states.counts_as.len()) {
            let is_state = !matches!(state.kind, StateKind::Machine | StateKind::Instance);
            let is_picked = |selector: &Selector| picks_state(selector, machine, id);
            self.states.add(counts_as(id, state.definition, &is_picked).filter(|_| is_state));
            self.guide = None;
        }
        for (id, transition) in (0..).zip(&machine.transitions).skip(self.transitions.counts_as.len()) {
            self.transitions.add(counts_as(id, transition.definition, &|it| picks_transition(it, machine, id)));
            self.guide = None;
        }
    }

    fn count(&mut self, job: &mut Exploration, node: NodeId) -> Result<(), Error> {
        let (machine, facts) = (job.statemachine(), &job.graph()[node].facts);
        let ends =
            facts.fired.iter().map(|&id| &machine.transitions[id as usize]).flat_map(|it| [it.source, it.target]);
        let entered = ends.chain(facts.active.iter().copied()).flat_map(|state| machine.lineage(state));
        let states: Vec<_> = entered.filter(|&state| self.states.cover(state)).collect();
        let fired: Vec<_> = facts.fired.iter().copied().filter(|&id| self.transitions.cover(id)).collect();
        let names: Vec<_> = match self.settings.of_states {
            true => states.iter().map(|&id| &*machine.states[id as usize].name).collect(),
            false => fired.iter().map(|&id| &*machine.transitions[id as usize].name).collect(),
        };
        if names.is_empty() {
            return Ok(());
        }
        let remark = match names.len() {
            ..=4 => format!("covers {}", names.join(", ")),
            count => format!("covers {} and {} more", names[0], count - 1),
        };
        job.trace(format_args!("coverage: node {node} {remark}"))?;
        job.remark(node, remark);
        self.firsts.push(node);
        (self.last_progress, self.guide) = (job.steps(), None);
        Ok(())
    }

    fn weight(&mut self, machine: &Statemachine, active: &[StateId]) -> u8 {
        if active.is_empty() {
            return UNKNOWN;
        }
        let (distances, preferred) = self.guide.get_or_insert_with(|| {
            let targets: Vec<_> = match self.settings.of_states {
                true => {
                    let ways_in = machine.transitions.iter().filter(|it| self.states.is_wanted(it.target));
                    ways_in.map(|transition| transition.source).collect()
                }
                false => self.transitions.wanted().map(|id| machine.transitions[id as usize].source).collect(),
            };
            (Distances::to(targets, machine), vec![0; machine.states.len()])
        });
        let is_likely =
            |&&state: &&StateId| distances.from(&[state]) == Some(0) && preferred[state as usize] < PATIENCE;
        if let Some(&state) = active.iter().find(is_likely) {
            preferred[state as usize] += 1;
            return LIKELY;
        }
        match distances.from(active) {
            Some(_) => POSSIBLE,
            None if machine.grows => UNKNOWN,
            None => HOPELESS,
        }
    }

    fn is_done(&self, job: &Exploration) -> bool {
        let Tally { covered, total, .. } = *self.objective();
        let has_stalled = job.steps() - self.last_progress >= STALL;
        // All that is known of a program may be covered while most of it is unknown.
        let is_whole = covered == total && !job.statemachine().grows;
        let suffices =
            total > 0 && (covered * 100 >= total * self.settings.rate || total - covered <= self.settings.rest);
        self.settings.enough.is_some_and(|enough| covered >= enough)
            || self.settings.stop && (is_whole || has_stalled && suffices)
    }
}

fn picks_state(selector: &Selector, machine: &Statemachine, state: StateId) -> bool {
    let is_picked = |state: StateId| {
        let definition = machine.states[state as usize].definition;
        is_named(&machine.state_name(state), &selector.name)
            || selector.kind == "model" && is_named(&machine.state_name(definition), &selector.name)
    };
    selector.kind != "transition" && machine.lineage(state).any(is_picked)
}

fn picks_transition(selector: &Selector, machine: &Statemachine, id: u32) -> bool {
    selector.kind == "transition" && is_named(&machine.transition_name(id), &selector.name)
        || picks_state(selector, machine, machine.transitions[id as usize].source)
}

impl Module for Counter {
    fn priority(&self) -> i64 {
        if self.settings.of_states { 60 } else { 40 }
    }

    fn runs_in(&self, stage: Stage) -> bool {
        stage != Stage::Postprocess
    }

    fn check(&mut self, check: &mut Check) {
        check.needs.transitions = true;
        self.follow(check.statemachine());
        let CoverageScope::Details(selectors) = &self.settings.scope else { return };
        if selectors.is_empty() {
            check.report(Diagnostic::error(check.origin.clone(), "the scope is `DETAILS`, and `details` is empty"));
        }
        super::check_selectors(selectors, check);
    }

    fn preprocess(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.follow(job.statemachine());
        job.starts().to_vec().into_iter().try_for_each(|node| self.count(job, node))
    }

    fn prefilter(&mut self, job: &mut Exploration, _: NodeId) -> Result<Verdict, Error> {
        if !self.is_done(job) {
            return Ok(Verdict::Evaluate);
        }
        job.stop("coverage");
        Ok(Verdict::Hold)
    }

    fn postfilter(&mut self, job: &mut Exploration, node: NodeId) -> Result<(), Error> {
        self.follow(job.statemachine());
        let children = job.graph()[node].children.clone();
        children.clone().try_for_each(|child| self.count(job, child))?;
        for child in children.filter(|_| self.settings.heuristic).collect::<Vec<_>>() {
            let weight = match self.firsts.binary_search(&child) {
                Ok(_) => CHOSEN,
                Err(_) => self.weight(job.statemachine(), &job.graph()[child].facts.active),
            };
            job.weigh(child, weight);
        }
        Ok(())
    }

    fn conclude(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.follow(job.statemachine());
        if self.settings.slice {
            job.slice_to(self.firsts.iter().copied());
        }
        Ok(())
    }

    fn progress(&self) -> Option<Progress> {
        let pattern = match self.settings.of_states {
            true => "coverage: %1% of %2% states",
            false => "coverage: %1% of %2% transitions",
        };
        Some(Progress { done: self.objective().covered, total: self.objective().total, pattern })
    }

    fn report(&self, job: &Exploration, report: &mut Report) {
        let machine = job.statemachine();
        let states = self.states.to_json(|id| machine.state_name(id));
        let mut coverage = self.transitions.to_json(|id| machine.transition_name(id));
        if self.settings.of_states {
            coverage = states;
        } else {
            coverage["states"] = states;
        }
        if self.objective().total == 0 {
            report.warnings.push("coverage found nothing to count within its scope".into());
        }
        report.insert("coverage", coverage);
    }
}
