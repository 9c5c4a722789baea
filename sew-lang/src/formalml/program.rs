//! A model with its names resolved and its types checked, as procedures in a small language of statements.
//!
//! Entering and leaving states, scheduling, routines, clocks and `@on_write` have all become plain statements here.

use std::rc::Rc;

use num_rational::BigRational;

pub use super::syntax::tree::Direction;
use super::types::Type;
use crate::model::{Channel, StateId, Statemachine, TransitionId};

/// An index into [`Program::variables`], or a temporary.
pub type Slot = usize;
/// The slots from here on live only within a step: locals, and the compiler's own variables.
pub const FIRST_TEMPORARY: Slot = 1 << 30;
/// An index into [`Program::procedures`].
pub type ProcedureId = usize;

#[derive(Debug, Default)]
pub struct Program {
    pub statemachine: Statemachine,
    /// For each machine and state that holds others, its place among a node's [`Control`]s.
    pub controls: Vec<Option<usize>>,
    pub variables: Vec<Variable>,
    pub ports: Vec<Port>,
    pub buffers: Vec<Buffer>,
    pub origins: Vec<Origin>,
    pub has_rendezvous: bool,
    pub procedures: Vec<Statement>,
    /// Gives the variables their declared values.
    pub declare: Statement,
    pub initialise: Statement,
    pub step: Statement,
}

/// The system's own id.
pub const SYSTEM: StateId = 0;

#[derive(Debug)]
pub struct Variable {
    pub owner: StateId,
    pub name: String,
    pub kind: Type,
}

#[derive(Debug)]
pub struct Port {
    pub owner: StateId,
    pub name: String,
    pub direction: Option<Direction>,
    pub parameters: Vec<Type>,
}

#[derive(Debug)]
pub struct Buffer {
    pub owner: StateId,
    pub name: String,
    pub is_lifo: bool,
    pub capacity: Option<usize>,
}

/// Somewhere that unknown values come from. Within one step, its n-th values are the same for all alternatives: that
/// is what lets `else` negate a guard on an input.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub kind: OriginKind,
    /// Who has the port or the variable, and its name.
    pub owner: StateId,
    pub name: String,
    pub types: Vec<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OriginKind {
    Delay,
    Environment,
    /// The values of a rendez-vous whose sender has not moved yet.
    Partner,
    Fresh,
}

/// How far a machine or a composite state has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Control {
    pub phase: Phase,
    pub active: Option<StateId>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Phase {
    #[default]
    Idle,
    Running,
    /// It has reached a final state, or all of its machines have ended.
    Finished,
    /// It has reached a terminal state.
    Terminated,
}

/// Maps a state to any number of states. With none, it fails.
#[derive(Clone, Debug)]
pub enum Statement {
    Sequence(Vec<Statement>),
    /// The results of all.
    Choice(Vec<Statement>),
    /// The results of each, where no earlier one has any.
    Priority(Vec<Statement>),
    /// The results of each, where no other has any.
    Exclusive(Vec<Statement>),
    /// The results of each, together with its rendez-vous partners.
    Interleave(Vec<Statement>),
    /// All read the same variables, and their writes are merged. If `all` is false, those that fail are left out.
    Together {
        operands: Vec<Statement>,
        all: bool,
    },
    /// Drops the results that still wait for a rendez-vous partner, and those that a complete rendez-vous outranks.
    Closed(Box<Statement>),
    Call(ProcedureId),
    If(Expr, Box<[Statement; 2]>),
    /// Repeats until it is left.
    Repeat(Box<Statement>),
    /// Ends where its statement does, or at a `Leave` with its number.
    Labelled(usize, Box<Statement>),
    Leave(usize),
    Guard {
        condition: Expr,
        is_timed: bool,
    },
    Assign(Place, Expr),
    /// Puts the next values of an origin into variables.
    Draw(usize, Vec<Slot>),
    Send(Link, Vec<Expr>),
    Receive(Link, Vec<Slot>),
    /// Records something for the node's description.
    Note(Note),
    SetPhase(StateId, Phase),
    SetActive(StateId, Option<StateId>),
    /// Runs the case for the active state of a machine, if there is one.
    Dispatch(StateId, Vec<(StateId, Statement)>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Note {
    Fired(TransitionId),
    Ran(StateId),
    Called(StateId, Rc<str>),
}

/// One end of a communication.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub machine: StateId,
    pub port: usize,
    pub medium: Medium,
}

/// Only an input has an `origin`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Medium {
    Environment {
        origin: Option<usize>,
    },
    Rendezvous {
        connector: usize,
        origin: Option<usize>,
    },
    /// Both ends agree on the `topic`. The `addressee` of an output is the machine that it names.
    Buffer {
        buffer: usize,
        topic: usize,
        addressee: Option<StateId>,
    },
}

/// A variable, or a part of it. Fields are indexed like elements.
#[derive(Clone, Debug)]
pub struct Place {
    pub slot: Slot,
    pub indices: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Bool(bool),
    Number(Rc<BigRational>),
    Text(Rc<str>),
    Variable(Slot),
    InPhase(StateId, Phase),
    /// Whether a state is the active one of its parent.
    IsActive(StateId),
    Apply(Operator, Vec<Expr>),
}

/// An operation has no result for a zero divisor or an index out of bounds, and its statement then fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operator {
    Not,
    /// Like `Or`, it takes any number of operands and stops at the first that decides.
    And,
    Or,
    Conditional,
    Equal,
    Less,
    AtMost,
    Add,
    Subtract,
    Multiply,
    Divide,
    /// Of integers, rounded toward zero.
    Quotient,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    /// Of strings or of collections.
    Join,
    /// Makes a struct, an array or a collection.
    Gather,
    Index,
    Length,
    /// The collection comes first.
    Contains,
    /// A collection without the element at an index.
    Without,
}

impl Default for Statement {
    fn default() -> Self {
        Self::SKIP
    }
}

impl Statement {
    pub const SKIP: Self = Self::Sequence(Vec::new());

    pub fn sequence(statements: impl IntoIterator<Item = Self>) -> Self {
        let flat = statements.into_iter().flat_map(|statement| match statement {
            Self::Sequence(inner) => inner,
            other => vec![other],
        });
        Self::of(Self::Sequence, flat.collect())
    }

    /// The operands under a composition, which one alone does not need.
    pub fn of(composition: fn(Vec<Self>) -> Self, mut operands: Vec<Self>) -> Self {
        if operands.len() == 1 { operands.remove(0) } else { composition(operands) }
    }

    pub fn guard(condition: Expr) -> Self {
        Self::Guard { condition, is_timed: false }
    }

    pub fn when(condition: Expr, then: Self) -> Self {
        Self::If(condition, [then, Self::SKIP].into())
    }

    pub fn store(slot: Slot, value: Expr) -> Self {
        Self::Assign(Place { slot, indices: Vec::new() }, value)
    }

    /// This where it succeeds, and nothing elsewhere.
    pub fn or_skip(self) -> Self {
        Self::Priority(vec![self, Self::SKIP])
    }
}

impl Medium {
    pub fn channel(self) -> Channel {
        match self {
            Self::Environment { .. } => Channel::Env,
            Self::Rendezvous { .. } => Channel::Rdv,
            Self::Buffer { .. } => Channel::Buffer,
        }
    }
}

impl Operator {
    pub fn of(self, operands: impl Into<Vec<Expr>>) -> Expr {
        Expr::Apply(self, operands.into())
    }
}

impl Expr {
    pub fn count(value: usize) -> Self {
        Self::Number(super::types::whole(value).into())
    }

    pub fn at(self, index: usize) -> Self {
        Operator::Index.of([self, Self::count(index)])
    }

    pub fn operands(&self) -> &[Self] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }

    /// The number of its nodes, and its height.
    pub fn extent(&self) -> (usize, usize) {
        let operands = self.operands().iter().map(Self::extent);
        operands.fold((1, 1), |(size, height), operand| (size + operand.0, height.max(operand.1 + 1)))
    }

    /// Whether it reads nothing.
    pub fn is_closed(&self) -> bool {
        !matches!(self, Self::Variable(_) | Self::InPhase(..) | Self::IsActive(_))
            && self.operands().iter().all(Self::is_closed)
    }

    pub fn as_place(&self) -> Option<Place> {
        match self {
            Self::Variable(slot) => Some(Place { slot: *slot, indices: Vec::new() }),
            Self::Apply(Operator::Index, operands) => {
                let mut place = operands[0].as_place()?;
                place.indices.push(operands[1].clone());
                Some(place)
            }
            _ => None,
        }
    }
}

impl Program {
    pub fn name(&self, unit: StateId) -> &str {
        &self.statemachine.states[unit as usize].name
    }

    /// The name of a member after those of the machines that hold it, but for the system.
    pub fn qualified(&self, owner: StateId, name: &str) -> String {
        let owners = self.statemachine.lineage(owner).filter(|&unit| unit != SYSTEM);
        owners.fold(name.to_owned(), |inner, unit| format!("{}.{inner}", self.name(unit)))
    }

    /// The index of a unit's [`Control`]. Only units that have one are asked for it.
    pub fn control(&self, unit: StateId) -> usize {
        self.controls[unit as usize].expect("the unit is a machine or holds others")
    }

    pub fn parent(&self, unit: StateId) -> Option<StateId> {
        self.statemachine.states[unit as usize].parent
    }

    pub fn is_within(&self, unit: StateId, outer: StateId) -> bool {
        self.statemachine.lineage(unit).any(|unit| unit == outer)
    }
}
