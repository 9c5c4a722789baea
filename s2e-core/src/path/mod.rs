//! What a path knows about its input, and the one place where it learns more.
//!
//! Code that needs a fact about a symbolic value asks a [`Decider`]. If the input can make the answer go both ways,
//! the question fails with [`Interrupt::Fork`]. The executor then splits the state in two, and both halves run the
//! same instruction, system call or hook *again from its start*, this time getting an answer. So such code must ask
//! all its questions before it changes anything.

mod log;
mod region;
mod script;

use std::rc::Rc;

pub use log::Decisions;
pub(crate) use log::Sequel;
use log::{Kill, Log};
use region::Guard;
pub(crate) use region::Tape;
use script::Script;
pub(crate) use script::{Bookmark, Label, Route};

use crate::ending::{Ending, StopReason};
use crate::expr::{Model, Term};
use crate::solver::{Answer, Constraints, Solver, Timed, least_choice};
use crate::value::Value;

/// The most paths that are made for the values of one address, size or jump target.
pub const MOST_VALUES: u32 = 1024;

/// Why code that runs on a path cannot go on as it is. Pass it up with `?`.
#[derive(Debug)]
pub enum Interrupt {
    /// A question has two answers.
    Fork(Fork),
    /// The path is over.
    End(Box<Ending>),
}

impl<E: Into<Ending>> From<E> for Interrupt {
    fn from(ending: E) -> Self {
        Self::End(Box::new(ending.into()))
    }
}

impl Interrupt {
    /// The engine gives up on the path.
    pub fn stop(reason: StopReason, detail: impl std::fmt::Display) -> Self {
        Ending::stopped(reason, detail).into()
    }
}

/// A condition that holds for some of a path's inputs and, as far as is known, not for all.
#[derive(Debug)]
pub struct Fork {
    /// The condition as it holds for the path's model.
    condition: Term,
    /// Its negation.
    opposite: Term,
    /// What the question's answer is for the path's model.
    pub(crate) side: bool,
    pub(crate) other: OtherSide,
    /// The input of the other side is a seed.
    pub(crate) is_seeded: bool,
}

impl Fork {
    /// Stands, in a dylib, for a fork that the engine holds.
    pub(crate) fn stand_in() -> Self {
        Self::new(&Term::boolean(true), true, OtherSide::Ignored)
    }

    #[inline]
    fn new(question: &Term, side: bool, other: OtherSide) -> Self {
        let (condition, opposite) = if side { (question.clone(), !question) } else { (!question, question.clone()) };
        Self { condition, opposite, side, other, is_seeded: false }
    }

    /// Why the other side is given up, if it is.
    #[inline]
    pub(crate) fn abandoned(&self) -> Option<StopReason> {
        if let OtherSide::Abandoned(reason, _) = self.other { Some(reason) } else { None }
    }

    /// The condition that was asked about.
    pub(crate) fn question(&self) -> Term {
        if self.side { self.condition.clone() } else { self.opposite.clone() }
    }
}

/// What is known about the side of a fork that the path's model does not take.
#[derive(Debug)]
pub(crate) enum OtherSide {
    /// This input takes it.
    Possible(Model),
    /// It is given up, with an input that takes it if there is one at hand.
    Abandoned(StopReason, Option<Model>),
    /// The fork is being retraced.
    Ignored,
}

/// The constraints on a path's input, an input that meets them, and how they came about.
#[derive(Clone, Default)]
pub(crate) struct Path {
    constraints: Constraints,
    log: Log,
    /// The term whose values are being counted off, and how many have their own path already.
    counting: Option<(Term, u32)>,
    /// The length of the log when the last of them was counted.
    counted_at: usize,
    /// How often it has accessed memory at an address that has a symbolic length in it.
    accesses_by_length: u32,
    /// While the log is shorter than this, answers come from here.
    script: Option<Rc<Script>>,
    /// The variables below this have been made before, perhaps by a hook that was then undone.
    variables_made: u32,
    /// Only a path in a merge region has one.
    guard: Option<Rc<Guard>>,
}

impl Path {
    /// What must hold for an input to take this path.
    pub fn constraints(&self) -> &Constraints {
        &self.constraints
    }

    pub(crate) fn constraints_mut(&mut self) -> &mut Constraints {
        &mut self.constraints
    }

    /// An input that takes this path.
    pub fn model(&self) -> &Model {
        self.constraints.model()
    }

    /// A number that grows with each answer.
    pub(crate) fn answers(&self) -> usize {
        self.log.len()
    }

    /// If the last answer was a fork on a value of a term: the term, and how many of its values now have a path.
    #[inline]
    pub(crate) fn counted_now(&self) -> Option<(&Term, u32)> {
        self.counting.as_ref().filter(|_| self.counted_at == self.log.len()).map(|(term, count)| (term, *count))
    }

    /// The answers that led here.
    pub fn decisions(&self) -> Decisions {
        self.log.export()
    }

    /// Makes this path, which must be an ancestor of the one that gave `decisions` and `model`, retrace that one
    /// without the solver. From there on it forks as usual.
    pub fn retrace(&mut self, decisions: Decisions, model: Model) {
        self.follow(Rc::new([Route { decisions, model, label: None }]));
    }

    /// Whether the path has yet to get to the end of what it was told to [retrace](Self::retrace).
    #[inline]
    pub fn is_retracing(&self) -> bool {
        self.script.as_ref().is_some_and(|script| script.bit(self.log.len()).is_some() || script.kill.is_some())
    }

    /// Chooses the example of a new variable, unless a fork or the path that is being retraced has done so.
    pub(crate) fn prefer(&mut self, variable: u32, value: u64) {
        if variable >= self.variables_made && (self.is_in_region() || !self.is_retracing()) {
            self.constraints.prefer(variable, value);
        }
        self.variables_made = self.variables_made.max(variable + 1);
    }

    /// Records a choice between two things. A replay gets the recorded choice instead.
    pub(crate) fn log_choice(&mut self, choice: bool) -> bool {
        self.log.push_choice(choice, self.script.as_deref().map(|script| &**script))
    }

    fn scripted_word(&self) -> Option<u64> {
        self.script.as_ref()?.word(self.log.len())
    }

    pub(crate) fn log_kill(&mut self, instructions: u64, detail: Option<String>) {
        self.log.kill = Some(Rc::new(Kill { instructions, detail }));
    }

    /// The detail of the kill that ended the retraced path, if this one has got that far.
    #[inline]
    pub(crate) fn scripted_kill(&self, instructions: u64) -> Option<Option<String>> {
        let script = self.script.as_ref().filter(|script| script.bit(self.log.len()).is_none())?;
        script.kill.as_ref().filter(|kill| instructions >= kill.instructions).map(|kill| kill.detail.clone())
    }

    /// Takes the model's side of `fork`, and puts `sibling`, a clone of this path, on the other.
    pub(crate) fn split(&mut self, sibling: Option<&mut Self>, fork: Fork, address: u64) {
        self.constraints.add(&fork.condition);
        let others = self.part_routes(fork.side);
        self.log.push_fork(fork.side, address);
        let Some(sibling) = sibling else { return };
        sibling.log.push_fork(!fork.side, address);
        let model = match fork.other {
            OtherSide::Possible(model) => Some(model),
            OtherSide::Abandoned(_, model) => model,
            OtherSide::Ignored => others.as_ref().map(|script| script.routes()[0].model.clone()),
        };
        sibling.script = others;
        if let Some(model) = model {
            sibling.constraints.add_with(&fork.opposite, model);
        }
    }
}

/// Answers questions about the symbolic values of one path, and records the answers.
pub struct Decider<'a> {
    path: &'a mut Path,
    solver: &'a mut Solver,
}

impl<'a> Decider<'a> {
    /// Asks `solver` about `path`.
    pub(crate) fn new(path: &'a mut Path, solver: &'a mut Solver) -> Self {
        Self { path, solver }
    }

    /// The same decider, for code that must own one.
    pub(crate) fn reborrow(&mut self) -> Decider<'_> {
        Decider { path: self.path, solver: self.solver }
    }

    /// The [work](Solver::work) of the solver so far.
    #[inline]
    pub(crate) fn work(&self) -> u64 {
        self.solver.work()
    }

    /// Counts an access at an address that has a symbolic length in it, and says how many the path has made.
    pub(crate) fn count_access_by_length(&mut self) -> u32 {
        self.path.accesses_by_length = self.path.accesses_by_length.saturating_add(1);
        self.path.accesses_by_length
    }

    /// Counts work on terms as the solver's.
    pub(crate) fn spend(&mut self, work: u64) {
        self.solver.spend(work);
    }

    /// See [`Solver::take_timed`].
    #[inline]
    pub(crate) fn take_timed(&mut self) -> Option<Timed> {
        self.solver.take_timed()
    }

    /// The path's constraints.
    pub fn constraints(&self) -> &Constraints {
        &self.path.constraints
    }

    /// Whether the one-bit `condition` holds. Forks if that depends on the input.
    #[inline]
    pub fn branch(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        let condition = &self.path.constraints.unfold(condition);
        if let Some(value) = condition.as_constant() {
            return Ok(value != 0);
        }
        let side = self.path.model().eval(condition) != 0;
        let fork = Fork::new(condition, side, OtherSide::Ignored);
        let other = match self.scripted_bit() {
            Some(forks) => forks.then_some(OtherSide::Ignored),
            None => match self.solver.check(&self.path.constraints, &fork.opposite) {
                Answer::Unsat => None,
                Answer::Sat(model) => Some(OtherSide::Possible(model)),
                Answer::Unknown => Some(OtherSide::Abandoned(StopReason::SolverTimeout, None)),
            },
        };
        self.path.log.push(other.is_some());
        match other {
            None => Ok(side),
            Some(other) => Err(Interrupt::Fork(Fork { other, ..fork })),
        }
    }

    /// `value` as a number. Forks for each number that it can be, up to [`MOST_VALUES`]; the rest are one stopped path.
    #[inline]
    pub fn pin(&mut self, value: &Value) -> Result<u64, Interrupt> {
        match value {
            Value::Concrete(value) => Ok(*value),
            Value::Symbolic(term) => self.pin_term(term),
        }
    }

    /// Like [`Self::pin`], for a term of at most 64 bits.
    pub fn pin_term(&mut self, term: &Term) -> Result<u64, Interrupt> {
        if let Some(value) = self.path.constraints.known(term) {
            return Ok(value);
        }
        // Taken in rising order, the values of a length leave conditions on single bytes. The term bounds their number.
        let mut larger = term.clone();
        while let Some((condition, value, rest)) = least_choice(&larger) {
            if self.branch(&condition)? {
                return Ok(value);
            }
            larger = rest;
        }
        if let Some(value) = larger.as_constant() {
            return Ok(value);
        }
        let value = self.example(term);
        let mut answer = self.branch(&term.equals(value));
        if let Err(Interrupt::Fork(fork)) = &mut answer {
            let count = self.values_counted(term) + 1;
            (self.path.counting, self.path.counted_at) = (Some((term.clone(), count)), self.path.log.len());
            if let OtherSide::Possible(model) = &fork.other
                && count >= MOST_VALUES
            {
                fork.other = OtherSide::Abandoned(StopReason::TooManyValues, Some(model.clone()));
            }
        }
        answer.map(|_| value)
    }

    /// For how many values of `term` the latest forks of [`Self::pin`] have made a path.
    pub(crate) fn values_counted(&self, term: &Term) -> u32 {
        self.path.counting.as_ref().filter(|(counted, _)| counted == term).map_or(0, |(_, count)| *count)
    }

    /// Keeps only the inputs for which `condition` holds. If there are none, it changes nothing and returns false.
    pub fn assume(&mut self, condition: &Term) -> Result<bool, Interrupt> {
        const UNKNOWN: u64 = 2;
        let (before, scripted) =
            (self.path.is_in_region().then(|| self.path.constraints.clone()), self.scripted_word());
        let answer = scripted
            .unwrap_or_else(|| self.solver.assume(&mut self.path.constraints, condition).map_or(UNKNOWN, u64::from));
        self.path.log.push_word(answer);
        if let (Some(before), 1) = (before, answer) {
            self.path.record_new_model(before.model());
            self.path.add_guard(condition, before);
        }
        if scripted == Some(1) {
            self.path.constraints.add(condition);
        }
        match answer {
            UNKNOWN => Err(Interrupt::stop(StopReason::SolverTimeout, "while checking an assumption")),
            possible => Ok(possible != 0),
        }
    }

    /// One number that `term` can be. It constrains nothing.
    pub fn example(&mut self, term: &Term) -> u64 {
        self.consult(|_, constraints| constraints.model().eval(term))
    }

    /// Works out a number with the solver, such as a bound, and records it. A replay gets the recorded number instead.
    pub fn consult(&mut self, ask: impl FnOnce(&mut Solver, &Constraints) -> u64) -> u64 {
        let answer = self.scripted_word().unwrap_or_else(|| ask(self.solver, &self.path.constraints));
        self.path.log.push_word(answer);
        answer
    }

    /// For a path that is about to end: picks an input for which `condition` holds, if there is one. It constrains
    /// nothing.
    pub fn prefer(&mut self, condition: &Term) -> bool {
        if self.path.model().eval(condition) != 0 {
            return true;
        }
        let before = self.path.model().clone();
        if let Answer::Sat(model) = self.solver.check(&self.path.constraints, condition) {
            self.path.constraints.set_model(model);
        }
        self.path.record_new_model(&before);
        self.path.model().eval(condition) != 0
    }

    #[inline]
    fn scripted_bit(&self) -> Option<bool> {
        self.path.script.as_ref()?.bit(self.path.log.len())
    }

    pub(crate) fn scripted_word(&self) -> Option<u64> {
        self.path.scripted_word()
    }
}
