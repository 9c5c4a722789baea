//! Paths in a merge region, where the sides of each fork take turns and may be joined again.
//!
//! The whole region writes one log, the [`Tape`], which goes to whichever path runs. A joined path has one model, which
//! cannot lead a replay down both sides, so the tape also records each new model. The paths that leave the region all
//! start with the whole tape, as the sides of one fork.

use std::rc::Rc;

use super::log::Log;
use super::script::Script;
use super::{Fork, OtherSide, Path};
use crate::ending::StopReason;
use crate::expr::{Model, Term};
use crate::solver::Constraints;

/// The log of a region, and the script that it is read from.
#[derive(Clone, Default)]
pub(crate) struct Tape {
    log: Log,
    script: Option<Rc<Script>>,
}

/// The latest condition that a path has met in its region. Guards form a tree, whose root stands for the region's entry.
pub(super) struct Guard {
    parent: Option<Rc<Guard>>,
    depth: usize,
    condition: Term,
    /// The constraints at the parent. The two sides of a fork, and no others, share these.
    before: Rc<Constraints>,
    /// If the guard was made by a join: the guards whose inputs together are its own.
    parts: Vec<Rc<Guard>>,
}

impl Guard {
    fn under(parent: &Rc<Self>, condition: Term, before: Rc<Constraints>, parts: Vec<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self { parent: Some(parent.clone()), depth: parent.depth + 1, condition, before, parts })
    }

    fn parent(&self) -> &Rc<Self> {
        self.parent.as_ref().expect("the root has no sibling, and is above all others")
    }

    /// Adds the inputs of `guard` to `parts`, in which both sides of a fork become their parent. Returns the
    /// constraints at the last such parent.
    fn gather(guard: &Rc<Self>, parts: &mut Vec<Rc<Self>>) -> Option<Rc<Constraints>> {
        let (mut pending, mut restored) = (vec![guard.clone()], None);
        while let Some(guard) = pending.pop() {
            if !guard.parts.is_empty() {
                pending.extend(guard.parts.iter().cloned());
            } else if let Some(sibling) = parts.iter().position(|part| Rc::ptr_eq(&part.before, &guard.before)) {
                parts.swap_remove(sibling);
                pending.push(guard.parent().clone());
                restored = Some(guard.before.clone());
            } else {
                parts.push(guard);
            }
        }
        restored
    }
}

impl Drop for Guard {
    /// A region can be too deep for recursion.
    fn drop(&mut self) {
        let mut pending = std::mem::take(&mut self.parts);
        pending.extend(self.parent.take());
        while let Some(mut guard) = pending.pop() {
            if let Some(guard) = Rc::get_mut(&mut guard) {
                pending.extend(guard.parts.drain(..).chain(guard.parent.take()));
            }
        }
    }
}

/// How two paths of a region differ.
pub(crate) struct Parting {
    /// Their latest common guard, and the constraints there.
    common: Rc<Guard>,
    constraints: Rc<Constraints>,
    /// What each has met since.
    conditions: [Term; 2],
    /// It holds for the inputs of the first path, and not for those of the second.
    pub selector: Term,
}

impl Path {
    pub(crate) fn is_in_region(&self) -> bool {
        self.guard.is_some()
    }

    /// Starts a region. `anchor` is a model that a replay has too, and should be much like the path's own.
    pub(crate) fn enter_region(&mut self, anchor: &Model) {
        let model = self.record_model(anchor, self.model().clone());
        self.constraints.set_model(model);
        let (condition, before) = (Term::boolean(true), Rc::default());
        self.guard = Some(Rc::new(Guard { parent: None, depth: 0, condition, before, parts: Vec::new() }));
    }

    /// Exchanges the path's log for that of `tape`.
    pub(crate) fn swap_tape(&mut self, tape: &mut Tape) {
        std::mem::swap(&mut self.log, &mut tape.log);
        std::mem::swap(&mut self.script, &mut tape.script);
    }

    /// Records how `model` differs from `base`. A replay gets the recorded model instead.
    fn record_model(&mut self, base: &Model, model: Model) -> Model {
        let mut changes = model.changes(base).into_iter();
        let mut recorded = Vec::new();
        while self.log_choice(changes.len() > 0) {
            let (byte, value) = changes.next().unwrap_or_default();
            let word = self.scripted_word().unwrap_or(byte << 8 | u64::from(value));
            self.log.push_word(word);
            recorded.push((word >> 8, word as u8));
        }
        base.changed(&recorded)
    }

    /// In a region, records the model that the solver has put in place of `before`, or gets it from the script.
    pub(super) fn record_new_model(&mut self, before: &Model) {
        if self.is_in_region() {
            let model = self.record_model(before, self.model().clone());
            self.constraints.set_model(model);
        }
    }

    /// In a region, notes a condition that is about to be added without a fork.
    pub(super) fn add_guard(&mut self, condition: &Term, before: Constraints) {
        self.guard = self.guard.take().map(|it| Guard::under(&it, condition.clone(), Rc::new(before), Vec::new()));
    }

    /// Makes `fork` the same in a replay as it was at first.
    pub(crate) fn record_fork(&mut self, fork: Fork) -> Fork {
        let (base, question) = (self.model().clone(), fork.question());
        let (is_abandoned, model) = match fork.other {
            OtherSide::Possible(model) => (false, Some(model)),
            OtherSide::Abandoned(_, model) => (true, model),
            OtherSide::Ignored => (false, None),
        };
        let is_abandoned = self.log_choice(is_abandoned);
        let model = self.log_choice(model.is_some()).then(|| self.record_model(&base, model.unwrap_or(base.clone())));
        let other = match model {
            Some(model) if !is_abandoned => OtherSide::Possible(model),
            Some(_) => OtherSide::Abandoned(StopReason::TooManyValues, model),
            None => OtherSide::Abandoned(StopReason::SolverTimeout, None),
        };
        Fork::new(&question, base.eval(&question) != 0, other)
    }

    /// Like [`Self::split`], for a [recorded](Self::record_fork) fork.
    pub(crate) fn split_in_region(&mut self, sibling: Option<&mut Self>, fork: Fork) {
        let before = Rc::new(self.constraints.clone());
        let guard = |path: &Self, condition: &Term| {
            path.guard.as_ref().map(|parent| Guard::under(parent, condition.clone(), before.clone(), Vec::new()))
        };
        self.guard = guard(self, &fork.condition);
        self.constraints.add(&fork.condition);
        let Some(sibling) = sibling else { return };
        sibling.guard = guard(sibling, &fork.opposite);
        if let OtherSide::Possible(model) | OtherSide::Abandoned(_, Some(model)) = fork.other {
            sibling.constraints.add_with(&fork.opposite, model);
        }
    }

    /// How this path differs from another of its region.
    pub(crate) fn parting(&self, other: &Self) -> Option<Parting> {
        let mut tips = [self.guard.as_ref()?, other.guard.as_ref()?];
        let mut below: [Vec<&Rc<Guard>>; 2] = Default::default();
        while !Rc::ptr_eq(tips[0], tips[1]) {
            let deeper = usize::from(tips[1].depth > tips[0].depth);
            below[deeper].push(tips[deeper]);
            tips[deeper] = tips[deeper].parent.as_ref()?;
        }
        let conditions = below.each_ref().map(|guards| Term::all(guards.iter().rev().map(|guard| &guard.condition)));
        let selector = match (below[0].last()?, below[1].last()?) {
            (first, second) if Rc::ptr_eq(&first.before, &second.before) => first.condition.clone(),
            _ if conditions[0].size() <= conditions[1].size() => conditions[0].clone(),
            _ => !&conditions[1],
        };
        Some(Parting { common: tips[0].clone(), constraints: below[0].last()?.before.clone(), conditions, selector })
    }

    /// Makes this path stand for the inputs of `other` too. It keeps its model.
    pub(crate) fn join(&mut self, other: &Self, parting: Parting) {
        let mut guards = [&self.guard, &other.guard].map(|guard| guard.as_ref().expect("both are in a region"));
        guards.sort_by_key(|guard| guard.parts.len());
        // No two parts of one guard are the sides of a fork, so those of the larger need no search.
        let [smaller, larger] = guards;
        let mut parts = if larger.parts.is_empty() { vec![larger.clone()] } else { larger.parts.clone() };
        let restored = Guard::gather(smaller, &mut parts);
        let model = self.model().clone();
        match (&parts[..], restored) {
            ([only], Some(constraints)) => {
                (self.guard, self.constraints) = (Some(only.clone()), Rc::unwrap_or_clone(constraints));
                self.constraints.set_model(model);
            }
            _ => {
                let Parting { common, constraints, conditions: [first, second], .. } = parting;
                let either = first | second;
                self.constraints = Constraints::clone(&constraints);
                self.guard = Some(Guard::under(&common, either.clone(), Rc::new(self.constraints.clone()), parts));
                self.constraints.add_with(&either, model);
            }
        }
        self.variables_made = self.variables_made.max(other.variables_made);
        self.counting = None;
    }

    /// What the path has met since its region began.
    pub(crate) fn region_condition(&self) -> Term {
        let guards = std::iter::successors(self.guard.as_deref(), |guard| guard.parent.as_deref());
        Term::all(Vec::from_iter(guards.map(|guard| &guard.condition)).into_iter().rev())
    }

    /// Leaves the region at `address` with the next side of `tape`. Returns false if no route that is being retraced
    /// goes that way.
    pub(crate) fn leave_region(&mut self, tape: &mut Tape, address: u64) -> bool {
        let Tape { log, script } = tape.clone();
        let position = log.len();
        (self.guard, self.log, self.script) = (None, log, None);
        self.log.push_fork(true, address);
        tape.log.push_fork(false, address);
        let Some(script) = script.filter(|script| script.bit(position).is_some()) else { return true };
        let [later, own] = script.by_bit(position);
        tape.script = later;
        own.iter().for_each(|own| self.constraints.set_model(own.routes()[0].model.clone()));
        self.script = own;
        self.script.is_some()
    }
}

impl Tape {
    /// How many of the routes that are being retraced have not found their path yet.
    pub fn routes_left(&self) -> usize {
        self.script.as_ref().filter(|script| script.bit(self.log.len()).is_some()).map_or(0, |it| it.routes().len())
    }

    /// Records a choice between two things. A replay gets the recorded choice instead.
    pub fn log_choice(&mut self, choice: bool) -> bool {
        self.log.push_choice(choice, self.script.as_deref().map(|script| &**script))
    }

    /// Whether a plugin has ended the path that ran last.
    pub fn has_kill(&self) -> bool {
        self.log.kill.is_some()
    }
}
