//! Retraces several paths at once. They run as one state until they part, so what they share is run once.

use std::ops::{Deref, Range};
use std::rc::Rc;

use super::Path;
use super::log::{Decisions, Log};
use crate::expr::Model;

/// The way from a first state to a later one.
#[derive(Clone)]
pub(crate) struct Route {
    pub decisions: Decisions,
    pub model: Model,
    /// Only the routes of work units have one.
    pub label: Option<Label>,
}

/// What a state has that its decisions do not determine.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    pub id: u64,
    pub reached_new_code: bool,
    pub is_seeded: bool,
}

/// The routes that a path has yet to go down. The first one gives the answers, on which all agree until they part.
pub(super) struct Script {
    all: Rc<[Route]>,
    own: Range<usize>,
    /// The positions in `all` of those that lead to a seed.
    seeded: Rc<[usize]>,
    /// The path has taken a side that its routes do not.
    has_strayed: bool,
}

impl Script {
    pub fn routes(&self) -> &[Route] {
        &self.all[self.own.clone()]
    }

    /// The routes that have a zero at `position`, and those that have a one.
    pub fn by_bit(&self, position: usize) -> [Option<Rc<Self>>; 2] {
        let middle =
            self.own.start + self.routes().partition_point(|route| route.decisions.bit(position) != Some(true));
        [self.own.start..middle, middle..self.own.end].map(|own| (!own.is_empty()).then(|| self.narrowed(own, false)))
    }

    fn narrowed(&self, own: Range<usize>, has_strayed: bool) -> Rc<Self> {
        Rc::new(Self { all: self.all.clone(), seeded: self.seeded.clone(), own, has_strayed })
    }
}

impl Deref for Script {
    type Target = Decisions;

    fn deref(&self) -> &Decisions {
        &self.all[self.own.start].decisions
    }
}

/// Where a path was at one moment. It is cheap enough to take before each step.
pub(crate) struct Bookmark {
    log: Log,
    model: Model,
    script: Option<Rc<Script>>,
}

impl Bookmark {
    /// Visits the routes that the path was retracing, or else its own with `label`.
    pub fn routes(self, label: Label, mut visit: impl FnMut(Route)) {
        match self.script.filter(|script| script.bit(self.log.len()).is_some()) {
            Some(script) => script.routes().iter().cloned().for_each(visit),
            None => visit(Route { decisions: self.log.export(), model: self.model, label: Some(label) }),
        }
    }
}

impl Path {
    /// Makes this path retrace `routes`, which are its descendants' and are in [tree order](Decisions::tree_order).
    pub(crate) fn follow(&mut self, routes: Rc<[Route]>) {
        self.constraints.set_model(routes[0].model.clone());
        let seeded = (0..routes.len()).filter(|&at| routes[at].label.is_some_and(|label| label.is_seeded)).collect();
        self.script = Some(Rc::new(Script { own: 0..routes.len(), all: routes, seeded, has_strayed: false }));
    }

    #[inline]
    pub(crate) fn bookmark(&self) -> Bookmark {
        Bookmark { log: self.log.clone(), model: self.model().clone(), script: self.script.clone() }
    }

    #[inline]
    pub(crate) fn has_forked(&self) -> bool {
        self.log.trail.forks > 0
    }

    /// How many work units the path has yet to get to.
    #[inline]
    pub(crate) fn units(&self) -> usize {
        let script = self.script.as_ref().filter(|script| script.bit(self.log.len()).is_some());
        script.map(|script| script.routes()).filter(|routes| routes[0].label.is_some()).map_or(0, <[_]>::len)
    }

    /// The label of the first route that the path is on.
    pub(crate) fn label(&self) -> Option<Label> {
        self.script.as_ref()?.routes()[0].label
    }

    /// Whether one of the routes that the path has yet to go down is that of a seed.
    pub(crate) fn leads_to_seed(&self) -> bool {
        self.script.as_deref().filter(|_| self.is_retracing()).is_some_and(|Script { own, seeded, .. }| {
            seeded.get(seeded.partition_point(|&at| at < own.start)).is_some_and(|at| own.contains(at))
        })
    }

    /// Whether the routes take both sides of the fork that the path is at.
    #[inline]
    pub(crate) fn routes_part(&self) -> bool {
        let parts = |routes: &[Route]| {
            routes[0].decisions.bit(self.log.len()) != routes[routes.len() - 1].decisions.bit(self.log.len())
        };
        self.script.as_ref().is_some_and(|script| parts(script.routes()))
    }

    /// At a fork whose `side` the path takes: keeps the routes that go there, and returns the others.
    #[inline]
    pub(super) fn part_routes(&mut self, side: bool) -> Option<Rc<Script>> {
        let (script, position) = (self.script.take()?, self.log.len());
        let (expected, Range { start, end }) = (script.bit(position), script.own.clone());
        let middle = start + script.routes().partition_point(|route| route.decisions.bit(position) == expected);
        self.script = match expected {
            None => None,
            Some(expected) if middle == end && expected == side => Some(script.clone()),
            Some(expected) => Some(script.narrowed(start..middle, expected != side)),
        };
        (middle < end).then(|| script.narrowed(middle..end, expected != Some(side)))
    }

    /// Whether the forks so far were those of the routes, as far as can be told yet.
    pub(crate) fn is_on_route(&self) -> bool {
        self.script.as_ref().is_none_or(|script| {
            !script.has_strayed && (script.trail.forks != self.log.trail.forks || script.trail == self.log.trail)
        })
    }

    /// How many routes the path stands for.
    pub(crate) fn route_count(&self) -> usize {
        self.script.as_ref().map_or(0, |script| script.own.len())
    }
}
