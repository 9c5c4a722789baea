//! The conditions of one path, kept in the form that answers queries fastest.

use std::fmt;
use std::rc::Rc;

use smallvec::SmallVec;

use super::clause::{self, Clause};
use super::ranges::Ranges;
use crate::expr::byte_set::ByteSet;
use crate::expr::flat::Walk;
use crate::expr::node::ByteId;
use crate::expr::sparse::SparseArray;
use crate::expr::{Model, Term};

type Subjects = rpds::HashTrieMap<Term, Ranges>;

/// Conditions that all hold, together with a model that satisfies them. Cloning takes constant time.
///
/// Add a condition with [`Solver::assume`](super::Solver::assume), or, if you already have a model for it, with
/// [`add`](Self::add) or [`add_with`](Self::add_with).
#[derive(Clone, Default)]
pub struct Constraints {
    model: Model,
    bytes: SparseArray<Option<Rc<ByteState>>, 16>,
    /// The allowed values of terms over several bytes.
    subjects: Option<Rc<Subjects>>,
    /// Whether some byte has only one value left.
    any_fixed: bool,
}

#[derive(Clone)]
struct ByteState {
    allowed: ByteSet,
    /// The only allowed value.
    fixed: Option<u8>,
    link: Link,
}

/// Bytes that share a subject, directly or through others, form a group. Groups are independent of each other.
#[derive(Clone)]
enum Link {
    Alone,
    /// In the group of this byte.
    Follows(ByteId),
    /// The head of a group, with all of its subjects.
    Leads(rpds::List<Term>),
}

impl Constraints {
    /// No conditions, and a model in which every variable is zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Values that satisfy every condition.
    #[inline]
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Replaces the model by another one that satisfies every condition.
    pub(crate) fn set_model(&mut self, model: Model) {
        self.model = model;
    }

    /// Sets the model's value of a variable that no condition mentions yet. The solver keeps it where it can.
    pub fn prefer(&mut self, id: u32, value: u64) {
        self.model.set(id, value);
    }

    /// Adds a condition that the current model satisfies. Panics unless it has one bit.
    pub fn add(&mut self, condition: &Term) {
        assert_eq!(condition.width(), 1, "a condition has one bit");
        debug_assert!(!condition.is_small() || self.model.eval(condition) == 1, "the model violates {condition}");
        if let Some((byte, set)) = self.on_one_byte(condition) {
            self.restrict_byte(byte, set);
            return self.loosen(byte);
        }
        let clauses = clause::split(condition, |part| self.decide(part));
        clauses.iter().for_each(|clause| _ = self.restrict(clause));
        if let Some(&Clause::Byte(byte, _)) = clauses.iter().rfind(|clause| matches!(clause, Clause::Byte(..))) {
            self.loosen(byte);
        }
    }

    /// Drops the subjects in the group of `byte` that the byte sets have come to imply, so that they tie no bytes.
    #[inline]
    fn loosen(&mut self, byte: ByteId) {
        const MOST_SUBJECTS: usize = 8;
        let (head, Some(subjects)) = self.group(byte) else { return };
        let is_implied = |subject: &Term| subject.width() == 1 && self.is_settled(subject);
        if subjects.len() > MOST_SUBJECTS || !subjects.iter().any(is_implied) {
            return;
        }
        let (implied, kept): (Vec<Term>, Vec<Term>) = subjects.iter().cloned().partition(is_implied);
        let members: Vec<ByteId> = subjects.iter().flat_map(bytes_of).filter(|&it| self.group(it).0 == head).collect();
        members.into_iter().chain([head]).for_each(|member| self.state_mut(member).link = Link::Alone);
        implied.iter().for_each(|subject| _ = Rc::make_mut(self.subjects.get_or_insert_default()).remove_mut(subject));
        kept.iter().rev().for_each(|subject| self.join_groups(subject));
    }

    /// Keeps a variable of one byte among `values`, where the model must have it. It costs less than a condition does.
    pub(crate) fn confine(&mut self, variable: &Term, values: ByteSet) {
        self.restrict_byte(ByteId::new(variable.as_variable().expect("it is a variable"), 0), values);
    }

    /// Adds a condition, with a model that satisfies it and all the others, as [`Solver::check`](super::Solver::check)
    /// returns.
    pub fn add_with(&mut self, condition: &Term, model: Model) {
        self.model = model;
        self.add(condition);
    }

    /// Conditions that together are equivalent to those that were added.
    pub fn conditions(&self) -> Vec<Term> {
        let mut conditions = Vec::new();
        for (byte, state) in self.bytes.items() {
            let Some(state) = state else { continue };
            if state.allowed != ByteSet::ALL {
                conditions.push(Ranges::from(state.allowed).condition(&ByteId(byte).term()));
            }
            if let Link::Leads(subjects) = &state.link {
                conditions.extend(subjects.iter().map(|subject| self.values_of(subject).condition(subject)));
            }
        }
        conditions
    }

    /// The value of a small term, if the conditions on single bytes fix each byte that it reads and each choice that it
    /// makes. The length of a string is thus known once its end is.
    ///
    /// This is cheap enough to call on every value. It may miss a term that has only one value, but whether it does
    /// depends on nothing but the conditions.
    #[inline]
    pub fn known(&self, term: &Term) -> Option<u64> {
        if !self.any_fixed || !term.is_small() {
            return term.as_constant();
        }
        match term.only_byte() {
            Some(byte) => self.fixed(byte).and_then(|value| term.eval_tree(&|_| Some(value), &|_| None)),
            None => term.eval_tree(&|byte| self.fixed(byte), &|condition| self.truth_by_byte(condition)),
        }
    }

    /// The truth of a condition on one byte, if it is the same for all the values that the byte may take.
    pub(super) fn truth_by_byte(&self, condition: &Term) -> Option<bool> {
        let (byte, set) = clause::on_one_byte(condition)?;
        let allowed = self.allowed(byte);
        let always = allowed & set == allowed;
        (always || (allowed & set).is_empty()).then_some(always)
    }

    /// For a condition on one byte, a set that is right about the values that the byte may still take.
    #[inline]
    pub(super) fn on_one_byte(&self, condition: &Term) -> Option<(ByteId, ByteSet)> {
        let byte = condition.only_byte()?;
        // A long computation on a byte that is already known should not cost a table at each of its branches.
        if !condition.is_small() && self.fixed(byte).is_some() {
            return Some((byte, if self.model.eval(condition) == 1 { ByteSet::ALL } else { ByteSet::EMPTY }));
        }
        clause::on_one_byte(condition)
    }

    #[inline]
    fn state(&self, byte: ByteId) -> Option<&ByteState> {
        self.bytes.get(byte.0)?.as_deref()
    }

    fn state_mut(&mut self, byte: ByteId) -> &mut ByteState {
        let unconstrained = || Rc::new(ByteState { allowed: ByteSet::ALL, fixed: None, link: Link::Alone });
        Rc::make_mut(self.bytes.get_mut(byte.0).get_or_insert_with(unconstrained))
    }

    #[inline]
    pub(super) fn fixed(&self, byte: ByteId) -> Option<u8> {
        self.state(byte)?.fixed
    }

    /// The values that the conditions on this byte alone allow.
    #[inline]
    pub(super) fn allowed(&self, byte: ByteId) -> ByteSet {
        self.state(byte).map_or(ByteSet::ALL, |state| state.allowed)
    }

    /// Whether no condition ties this byte to another.
    #[inline]
    pub(super) fn is_alone(&self, byte: ByteId) -> bool {
        self.state(byte).is_none_or(|state| matches!(state.link, Link::Alone))
    }

    /// The values that the clause on this term allows, if there is one.
    pub(super) fn clause_on(&self, subject: &Term) -> Option<&Ranges> {
        self.subjects.as_ref()?.get(subject)
    }

    pub(super) fn values_of(&self, subject: &Term) -> Ranges {
        self.clause_on(subject).cloned().unwrap_or_else(|| Ranges::between(subject.range().0, subject.range().1))
    }

    /// The head of the byte's group, and the group's subjects from the newest.
    pub(super) fn group(&self, mut byte: ByteId) -> (ByteId, Option<&rpds::List<Term>>) {
        loop {
            match self.state(byte).map(|state| &state.link) {
                None | Some(Link::Alone) => return (byte, None),
                Some(Link::Leads(subjects)) => return (byte, Some(subjects)),
                Some(Link::Follows(other)) => byte = *other,
            }
        }
    }

    /// Adds a clause, whatever the model says. Returns whether its byte or subject has a value left.
    pub(super) fn restrict(&mut self, clause: &Clause) -> bool {
        match clause {
            Clause::Byte(byte, set) => self.restrict_byte(*byte, *set),
            Clause::Subject(subject, values) => self.restrict_subject(subject, values),
        }
    }

    fn restrict_byte(&mut self, byte: ByteId, set: ByteSet) -> bool {
        let before = self.allowed(byte);
        let allowed = before & set;
        if allowed != before {
            let fixed = allowed.only();
            let state = self.state_mut(byte);
            (state.allowed, state.fixed) = (allowed, fixed);
            self.any_fixed |= fixed.is_some();
        }
        !allowed.is_empty()
    }

    fn restrict_subject(&mut self, subject: &Term, values: &Ranges) -> bool {
        let before = self.values_of(subject);
        let allowed = before.intersection(values);
        if allowed.is_empty() {
            return false;
        }
        if allowed != before {
            if self.clause_on(subject).is_none() {
                self.join_groups(subject);
            }

            Rc::make_mut(self.subjects.get_or_insert_default()).insert_mut(subject.clone(), allowed);
        }
        true
    }

    /// Puts a new subject and all of its bytes into one group.
    fn join_groups(&mut self, subject: &Term) {
        let bytes = bytes_of(subject);
        // A fixed byte cannot carry influence from one subject to another.
        let mut heads: SmallVec<[ByteId; 8]> =
            bytes.iter().filter(|&&byte| self.fixed(byte).is_none()).map(|&byte| self.group(byte).0).collect();
        if heads.is_empty() {
            heads.push(self.group(bytes[0]).0);
        }
        let subjects_of = |constraints: &Self, head| constraints.group(head).1.cloned().unwrap_or_default();
        heads.sort_unstable_by_key(|&head| (self.group(head).1.map_or(0, rpds::List::len), head));
        heads.dedup();
        let Some(largest) = heads.pop() else { return };
        let mut subjects = subjects_of(self, largest);
        for head in heads {
            subjects_of(self, head).iter().for_each(|other| subjects.push_front_mut(other.clone()));
            self.state_mut(head).link = Link::Follows(largest);
        }
        subjects.push_front_mut(subject.clone());
        self.state_mut(largest).link = Link::Leads(subjects);
    }
}

/// The bytes that a term mentions, perhaps with repeats.
pub(super) fn bytes_of(term: &Term) -> SmallVec<[ByteId; 8]> {
    let mut bytes = SmallVec::new();
    let walk = Walk::limited([term], usize::MAX, |term| term.only_byte().is_none());
    for term in walk.iter().flat_map(|walk| &walk.order) {
        match term.as_variable() {
            Some(id) => bytes.extend((0..term.width().div_ceil(8)).map(|position| ByteId::new(id, position))),
            None => bytes.extend(term.only_byte()),
        }
    }
    bytes
}

impl From<ByteSet> for Ranges {
    fn from(set: ByteSet) -> Self {
        Self::union(set.iter().map(|value| (value.into(), value.into())))
    }
}

impl fmt::Debug for Constraints {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Constraints").field("conditions", &self.conditions()).field("model", &self.model).finish()
    }
}
