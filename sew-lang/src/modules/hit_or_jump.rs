//! `HitOrJumpModule`: seeks one path through a list of goals, a few levels at a time.
//!
//! A round explores down to a frontier, and holds the nodes there. The next round goes on from those that met the most
//! goals (a hit), or from random ones if none met any (a jump). The others are kept to backtrack to.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::reach::Distances;
use super::{Check, Exploration, Module, Progress, Verdict};
use crate::config::{HitOrJump, Stage};
use crate::diagnostic::Diagnostic;
use crate::error::Error;
use crate::graph::{NodeId, Status};
use crate::model::{GoalId, Report};

/// How a path stands with the goals.
#[derive(Clone)]
struct Score {
    search: usize,
    is_met: Rc<[bool]>,
    met: usize,
    /// The levels down to the frontier.
    levels: u64,
    /// It has broken the rule that hits be consecutive.
    is_dead: bool,
}

/// The search below one start node, or below all of them.
#[derive(Default)]
struct Search {
    rounds: u64,
    /// The roots of the present round, and how many goals each had met.
    met_at_roots: FxHashMap<NodeId, usize>,
    frontier: Vec<NodeId>,
    /// The leaves that earlier rounds left, the best of the latest round on top.
    backtrack: Vec<NodeId>,
    solutions: Vec<NodeId>,
    has_ended: bool,
}

pub(super) struct Seeker {
    settings: HitOrJump,
    goals: Vec<GoalId>,
    /// For each goal, how far it is from each state, where the model can tell.
    distances: Vec<Option<Distances>>,
    searches: Vec<Search>,
    /// The scores of the nodes whose children are not scored yet.
    scores: FxHashMap<NodeId, Score>,
    /// The nodes from this one on are not scored yet.
    unscored: NodeId,
    best: usize,
    marked: Vec<NodeId>,
}

fn at_most(limit: Option<u64>) -> usize {
    limit.map_or(usize::MAX, |limit| limit as usize)
}

impl Seeker {
    pub fn new(settings: HitOrJump) -> Self {
        let (goals, distances, searches, scores, unscored, best, marked) = Default::default();
        Self { settings, goals, distances, searches, scores, unscored, best, marked }
    }

    fn levels(&self) -> u64 {
        self.settings.jump_height.filter(|_| self.settings.heuristic).unwrap_or(u64::MAX)
    }

    fn begin(&mut self, job: &Exploration) {
        let size = if self.settings.is_local { 1 } else { job.starts().len().max(1) };
        for roots in job.starts().chunks(size) {
            let is_met = vec![false; self.goals.len()].into();
            let score = Score { search: self.searches.len(), is_met, met: 0, levels: self.levels(), is_dead: false };
            self.scores.extend(roots.iter().map(|&root| (root, score.clone())));
            let met_at_roots = roots.iter().map(|&root| (root, 0)).collect();
            self.searches.push(Search { rounds: 1, met_at_roots, ..Search::default() });
        }
        self.unscored = job.graph().ids().end;
    }

    /// Scores the nodes that are new. Those that have ended never come to the prefilter, and can be solutions too.
    fn follow(&mut self, job: &mut Exploration) -> Result<(), Error> {
        if self.searches.is_empty() {
            self.begin(job);
        }
        for id in self.unscored..job.graph().ids().end {
            let node = &job.graph()[id];
            let Some((parent, score)) = node.parent.and_then(|parent| Some((parent, self.scores.get(&parent)?))) else {
                continue;
            };
            let score = self.advance(score.clone(), &node.facts.goals);
            if id + 1 == job.graph()[parent].children.end {
                self.scores.remove(&parent);
            }
            self.best = self.best.max(score.met);
            if score.met == self.goals.len() {
                job.trace(format_args!("hit-or-jump: node {id} meets all goals"))?;
                self.searches[score.search].solutions.push(id);
            }
            if node.status == Status::Waiting {
                self.scores.insert(id, score);
            }
        }
        self.unscored = job.graph().ids().end;
        if self.settings.stop && self.searches.iter().all(|search| self.has_enough(search)) {
            job.stop("hit_or_jump");
        }
        Ok(())
    }

    fn has_enough(&self, search: &Search) -> bool {
        !self.settings.max && search.solutions.len() >= at_most(self.settings.hit_count)
    }

    fn advance(&self, mut score: Score, events: &[GoalId]) -> Score {
        let before = score.met;
        for event in events {
            let mut due = (0..self.goals.len()).filter(|&goal| !score.is_met[goal]);
            let goal = if self.settings.is_ordered { due.next() } else { due.find(|&goal| self.goals[goal] == *event) };
            if let Some(goal) = goal.filter(|&goal| self.goals[goal] == *event)
                && (self.settings.folding || score.met == before)
            {
                Rc::make_mut(&mut score.is_met)[goal] = true;
                score.met += 1;
            }
        }
        score.is_dead = self.settings.consecutive && before > 0 && score.met == before;
        score.levels = score.levels.saturating_sub(1);
        score
    }

    fn is_hopeless(&self, job: &Exploration, node: NodeId, score: &Score) -> bool {
        let active = &job.graph()[node].facts.active;
        let due = self.distances.iter().zip(score.is_met.iter()).filter(|&(_, &is_met)| !is_met);
        !active.is_empty() && due.filter_map(|(to_goal, _)| to_goal.as_ref()).any(|it| it.from(active).is_none())
    }

    /// The roots of the next round, and what kind of round that makes it.
    fn choose(&mut self, job: &mut Exploration, index: usize) -> (Vec<NodeId>, &'static str) {
        let (search, settings) = (&mut self.searches[index], &self.settings);
        let met = |node: &NodeId| self.scores[node].met;
        let mut leaves = std::mem::take(&mut search.frontier);
        // Another module may have released some of them.
        leaves.retain(|leaf| self.scores.contains_key(leaf));
        let Some(best) = leaves.iter().map(met).max() else {
            return (search.backtrack.pop().into_iter().collect(), "backtrack");
        };
        job.shuffle(&mut leaves);
        leaves.sort_by_key(met);
        let root = job.graph().lineage(leaves[leaves.len() - 1]).find_map(|node| search.met_at_roots.get(&node));
        let is_hit = root.is_none_or(|&before| best > before);
        let count = at_most(if is_hit { settings.hit_count } else { settings.jump_count });
        let count = leaves.iter().filter(|leaf| met(leaf) == best).take(count).count();
        let mut roots = leaves.split_off(leaves.len() - count);
        if job.siblings_look_alike() {
            let parents: FxHashSet<_> = roots.iter().map(|&root| job.graph()[root].parent).collect();
            roots.extend(leaves.extract_if(.., |leaf| parents.contains(&job.graph()[*leaf].parent)));
        }
        if !settings.lucky {
            search.backtrack.append(&mut leaves);
        }
        (roots, if is_hit { "hit" } else { "jump" })
    }

    fn next_round(&mut self, job: &mut Exploration, index: usize) -> Result<(), Error> {
        let search = &mut self.searches[index];
        let has_succeeded = !search.solutions.is_empty() && !self.settings.max;
        search.has_ended |= has_succeeded || self.settings.jump_limit.is_some_and(|limit| search.rounds > limit);
        if search.has_ended {
            return Ok(());
        }
        let ((roots, kind), levels) = (self.choose(job, index), self.levels());
        if roots.is_empty() {
            return Ok(());
        }
        job.trace(format_args!("hit-or-jump: {kind} to {roots:?}"))?;
        let search = &mut self.searches[index];
        search.rounds += 1;
        search.met_at_roots.clear();
        for root in roots {
            let Some(score) = self.scores.get_mut(&root) else { continue };
            score.levels = levels;
            search.met_at_roots.insert(root, score.met);
            job.release(root);
            job.remark(root, kind);
        }
        Ok(())
    }

    fn is_reached(&self) -> bool {
        self.searches.iter().any(|search| !search.solutions.is_empty())
    }
}

impl Module for Seeker {
    fn priority(&self) -> i64 {
        40
    }

    fn runs_in(&self, stage: Stage) -> bool {
        matches!(stage, Stage::Preprocess | Stage::Prefilter)
    }

    fn check(&mut self, check: &mut Check) {
        let goals = &self.settings.goals;
        if goals.is_empty() {
            let error = Diagnostic::error(check.origin.clone(), "Hit-or-Jump has no goal");
            check.report(error.help("list the goals in `trace: [ ... ]`"));
        }
        // A goal that is listed twice is watched once, so that one event does not count for both.
        let mut watched = FxHashMap::default();
        let ids =
            goals.iter().filter_map(|(goal, origin)| *watched.entry(goal).or_insert_with(|| check.watch(goal, origin)));
        self.goals = ids.collect();
        let near = |&goal| check.goal_states(goal).filter(|_| self.settings.heuristic);
        self.distances = self.goals.iter().map(|goal| Some(Distances::to(near(goal)?, check.statemachine()))).collect();
    }

    fn preprocess(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.follow(job)
    }

    fn prefilter(&mut self, job: &mut Exploration, node: NodeId) -> Result<Verdict, Error> {
        self.follow(job)?;
        let Some(score) = self.scores.get(&node) else { return Ok(Verdict::Evaluate) };
        if score.met == self.goals.len() || self.has_enough(&self.searches[score.search]) {
            Ok(Verdict::Hold)
        } else if score.is_dead || self.is_hopeless(job, node, score) {
            self.scores.remove(&node);
            Ok(Verdict::Refuse)
        } else if score.levels == 0 {
            self.searches[score.search].frontier.push(node);
            Ok(Verdict::Hold)
        } else {
            Ok(Verdict::Evaluate)
        }
    }

    fn idle(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.follow(job)?;
        (0..self.searches.len()).try_for_each(|index| self.next_round(job, index))?;
        if self.searches.iter().all(|search| search.has_ended) {
            job.stop("hit_or_jump");
        }
        Ok(())
    }

    fn conclude(&mut self, job: &mut Exploration) -> Result<(), Error> {
        self.follow(job)?;
        let limit = self.settings.hit_count.filter(|_| self.settings.marks_final && !self.settings.max);
        for search in &mut self.searches {
            job.shuffle(&mut search.solutions);
            self.marked.extend(search.solutions.iter().take(at_most(limit)));
        }
        self.marked.sort_unstable();
        for &node in &self.marked {
            job.mark_goal(node);
            job.remark(node, "all goals met");
        }
        let prunes = self.settings.lucky && self.settings.jump_slice;
        if self.is_reached() && (self.settings.slice || prunes) {
            job.slice_to(self.marked.iter().copied());
        } else if prunes {
            job.slice_to(self.searches.iter().flat_map(|search| search.met_at_roots.keys().copied()));
        }
        Ok(())
    }

    fn progress(&self) -> Option<Progress> {
        Some(Progress {
            done: self.best as u64,
            total: self.goals.len() as u64,
            pattern: "hit-or-jump: %1% of %2% goals",
        })
    }

    fn report(&self, _: &Exploration, report: &mut Report) {
        let rounds: u64 = self.searches.iter().map(|search| search.rounds).sum();
        let (reached, met, goals, nodes) = (self.is_reached(), self.best, self.goals.len(), &self.marked);
        report.insert(
            "hit_or_jump",
            json!({ "reached": reached, "met": met, "goals": goals, "rounds": rounds, "nodes": nodes }),
        );
    }
}
