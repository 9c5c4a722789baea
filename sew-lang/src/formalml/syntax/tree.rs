//! A model as it is written.

use num_rational::BigRational;

use crate::Span;
use crate::model::StateKind;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// Names joined by `.`, `::` or `->`. There is at least one.
pub type Path = Vec<Name>;

/// The system, a machine or a state.
#[derive(Debug)]
pub struct Unit {
    pub name: Name,
    pub kind: StateKind,
    pub is_model: bool,
    pub is_timed: bool,
    /// Whether it is marked `<and>`.
    pub is_parallel: bool,
    pub declarations: Vec<Declaration>,
    pub children: Vec<Child>,
    pub transitions: Vec<Transition>,
    pub activities: Vec<(Activity, Statement)>,
    pub connectors: Vec<Connector>,
}

#[derive(Debug)]
pub enum Child {
    Unit(Unit),
    Instance { model: Path, name: Name, arguments: Vec<(Name, Expr)> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Init,
    Enable,
    Disable,
    Abort,
    Final,
    Irun,
    Run,
    Schedule,
}

#[derive(Debug)]
pub struct Transition {
    pub name: Name,
    pub is_else: bool,
    pub is_abort: bool,
    pub priority: i64,
    pub target: Path,
    pub body: Option<Statement>,
}

#[derive(Debug)]
pub enum Declaration {
    Type(Name, Type),
    Variable(Variable),
    /// A message is a port of both directions, which has none.
    Port {
        name: Name,
        direction: Option<Direction>,
        parameters: Vec<Type>,
    },
    Buffer(Name, Buffer),
    Routine(Routine),
}

#[derive(Debug)]
pub struct Variable {
    pub name: Name,
    pub kind: Type,
    pub is_constant: bool,
    pub is_unsafe: bool,
    pub value: Option<Expr>,
    /// The name of the new value, and the block.
    pub on_write: Option<(Name, Box<Statement>)>,
}

#[derive(Debug)]
pub struct Routine {
    pub name: Name,
    pub parameters: Vec<(Type, Name)>,
    pub result: Option<Type>,
    pub body: Statement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
}

#[derive(Debug)]
pub struct Buffer {
    pub is_lifo: bool,
    pub capacity: Option<Expr>,
}

#[derive(Debug)]
pub struct Connector {
    pub protocol: Protocol,
    /// Whether it is a `route`, whose messages go to the buffer of the machine that they name.
    pub is_route: bool,
    pub ends: Vec<(Option<Direction>, Path)>,
}

#[derive(Debug)]
pub enum Protocol {
    Env,
    Rdv,
    Buffer(Buffer),
    NamedBuffer(Path),
}

#[derive(Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeKind {
    Named(Path),
    Enum(Vec<(Name, Option<Expr>)>),
    Struct(Vec<Variable>),
    Interval(Box<Type>, Box<[Expr; 2]>),
    Array(Box<Type>, Expr),
    Collection(Discipline, Box<Type>, Option<Expr>),
    Clock(Option<Box<Type>>),
}

/// The kinds of collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discipline {
    List,
    Vector,
    Fifo,
    Lifo,
    Set,
}

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum StatementKind {
    Block(Composition, Vec<Statement>),
    Local(Box<Variable>),
    /// With an operator, as in `x += 1`.
    Assign(Expr, Option<&'static str>, Expr),
    Push(Expr, Expr),
    Pop(Expr, Option<Expr>),
    Fresh(Expr),
    Guard {
        condition: Expr,
        is_timed: bool,
    },
    Communicate {
        direction: Direction,
        port: Path,
        arguments: Vec<Expr>,
        peer: Option<Path>,
    },
    Run(Path),
    Schedule(Path),
    Init(Path, Vec<(Name, Expr)>),
    Call(Name, Vec<Expr>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop {
        condition: Expr,
        body: Box<Statement>,
        step: Option<Box<Statement>>,
        tests_first: bool,
    },
    ForEach(Name, Expr, Box<Statement>),
    Break,
    Continue,
    Return(Option<Expr>),
}

/// The operators that compose statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Composition {
    Sequence,
    WeakSequence,
    UntilFailure,
    Interleaving,
    Priority,
    ReversePriority,
    Choice,
    Exclusive,
    And,
    Or,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Number {
        value: Box<BigRational>,
        is_integer: bool,
    },
    Bool(bool),
    Text(String),
    Char(char),
    Name(Name),
    Member(Box<Expr>, Name),
    Index(Box<[Expr; 2]>),
    Call(Name, Vec<Expr>),
    Braces(Vec<Expr>),
    Unary(&'static str, Box<Expr>),
    Binary(&'static str, Box<[Expr; 2]>),
    /// `a < b <= c`: one operator fewer than operands.
    Comparisons(Vec<&'static str>, Vec<Expr>),
    Conditional(Box<[Expr; 3]>),
}

impl Expr {
    /// The names of `a.b.c`.
    pub fn as_path(&self) -> Option<Path> {
        match &self.kind {
            ExprKind::Name(name) => Some(vec![name.clone()]),
            ExprKind::Member(owner, name) => Some([owner.as_path()?, vec![name.clone()]].concat()),
            _ => None,
        }
    }
}

/// Where a path is written.
pub fn span_of(path: &[Name]) -> Span {
    path.iter().map(|name| name.span).reduce(Span::to).unwrap_or_default()
}
