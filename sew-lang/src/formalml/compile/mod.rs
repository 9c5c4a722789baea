//! Resolves the names of a syntax tree, checks its types, and turns it into a [`Program`].
//!
//! Each instance of a model is compiled on its own, and each call of a routine in place.

mod behaviour;
mod communication;
mod declarations;
mod expressions;
mod operators;
mod routines;
mod scopes;
mod statements;
mod writes;

use rpds::RedBlackTreeMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::program::{Expr, FIRST_TEMPORARY, Origin, OriginKind, Program, SYSTEM, Slot, Statement};
use super::syntax::{DEEPEST, MOST_ERRORS, tree};
use super::types::Type;
use crate::model::StateId;
use crate::{Diagnostic, Diagnostics, Source, Span};
use communication::Connection;
use scopes::Scope;

/// The most states, values, statements and operators, with all instances made and all routines expanded.
const LARGEST_PROGRAM: usize = 2_000_000;

/// An error has been reported.
struct Failed;
type Checked<T> = Result<T, Failed>;

#[derive(Clone, Debug)]
struct Typed {
    expr: Expr,
    kind: Type,
}

/// What it takes to write a variable.
#[derive(Clone, Copy, Default)]
struct Rules<'a> {
    is_constant: bool,
    is_checked: bool,
    on_write: Option<&'a (tree::Name, Box<tree::Statement>)>,
}

/// Where the code that is being compiled stands.
#[derive(Clone, Default)]
struct Context<'a> {
    /// Names are looked up from here.
    scope: StateId,
    /// One whose declaration had an error has no value. A copy takes constant time.
    locals: RedBlackTreeMap<&'a str, Option<Typed>>,
    /// The labels that `break` and `continue` leave.
    in_loop: Option<(usize, usize)>,
    /// The label that `return` leaves, and the variable for its value.
    in_routine: Option<(usize, Option<Typed>)>,
}

struct Compiler<'a> {
    source: &'a Source,
    diagnostics: Diagnostics,
    reported: FxHashSet<(Span, String)>,
    errors: usize,
    is_strict: bool,
    program: Program,
    /// One for each machine and state.
    scopes: Vec<Scope<'a>>,
    /// How many of them are the system's. The others stand in for models that have no instance.
    instantiated: usize,
    rules: FxHashMap<Slot, Rules<'a>>,
    temporaries: Vec<Type>,
    connections: FxHashMap<usize, Vec<Connection>>,
    /// The origins of each owner and name, which differ in their types.
    origins: FxHashMap<(StateId, String), Vec<usize>>,
    declare: Vec<Statement>,
    context: Context<'a>,
    /// The machine or state whose code this is, which differs from the scope inside a routine.
    actor: StateId,
    /// The routines and `@on_write` blocks that are being expanded.
    expanding: Vec<Span>,
    /// What the code so far has run, and whether it has scheduled anything.
    has_run: Vec<StateId>,
    has_scheduled: bool,
    /// Whether a name that is not in scope may belong to any machine.
    sees_everything: bool,
    labels: usize,
    size: usize,
    depth: usize,
}

/// If `is_strict`, every write is checked against its enum or interval, and delays are positive. The program must not
/// run if there is an error.
pub(super) fn compile(source: &Source, system: &tree::Unit, is_strict: bool, diagnostics: &mut Diagnostics) -> Program {
    let mut compiler = Compiler::run(source, system, is_strict, false);
    if compiler.size <= LARGEST_PROGRAM && compiler.has_unused_models() {
        Compiler::run(source, system, is_strict, true).diagnostics.0.into_iter().for_each(|it| compiler.note(it));
    }
    compiler.diagnostics.0.sort_by_key(|diagnostic| diagnostic.origin.0.as_ref().map(|(_, span)| *span));
    diagnostics.0.append(&mut compiler.diagnostics.0);
    compiler.program
}

/// A condition on the variables of a system that compiles.
pub(super) fn formula(
    source: &Source,
    system: &tree::Unit,
    text: &Source,
    formula: &tree::Expr,
) -> Result<Expr, Diagnostics> {
    let compiler = Compiler::run(source, system, false, false);
    let diagnostics = Diagnostics::default();
    let mut compiler =
        Compiler { source: text, diagnostics, context: Context::default(), sees_everything: true, ..compiler };
    compiler.check(formula, &Type::Bool).map_err(|Failed| compiler.diagnostics)
}

impl<'a> Compiler<'a> {
    fn run(source: &'a Source, system: &'a tree::Unit, is_strict: bool, with_stand_ins: bool) -> Self {
        let mut compiler = Self {
            source,
            diagnostics: Diagnostics::default(),
            reported: FxHashSet::default(),
            errors: 0,
            is_strict,
            program: Program::default(),
            scopes: Vec::new(),
            instantiated: 0,
            rules: FxHashMap::default(),
            temporaries: Vec::new(),
            connections: FxHashMap::default(),
            origins: FxHashMap::default(),
            declare: Vec::new(),
            context: Context::default(),
            actor: SYSTEM,
            expanding: Vec::new(),
            has_run: Vec::new(),
            has_scheduled: false,
            sees_everything: false,
            labels: 0,
            size: 0,
            depth: 0,
        };
        compiler.instantiate_system(system, with_stand_ins);
        for pass in [Self::declare_members, Self::connect, Self::check_routines, Self::define_behaviour] {
            for unit in 0..compiler.scopes.len() as StateId {
                (compiler.context, compiler.actor) = (Context { scope: unit, ..Context::default() }, unit);
                pass(&mut compiler, unit);
            }
        }
        compiler.define_system();
        compiler
    }

    fn error(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(self.source.at(span), message)
    }

    /// Says each thing once, however many instances and calls share the text.
    fn note(&mut self, diagnostic: Diagnostic) {
        let span = diagnostic.origin.0.as_ref().map(|(_, span)| *span).unwrap_or_default();
        if self.size <= LARGEST_PROGRAM && self.reported.insert((span, diagnostic.message.clone())) {
            self.errors += usize::from(diagnostic.is_error);
            self.diagnostics.push(diagnostic);
            if self.errors > MOST_ERRORS {
                // Whatever is left to compile then fails at once, and says nothing.
                self.size = usize::MAX;
            }
        }
    }

    fn report<T>(&mut self, diagnostic: Diagnostic) -> Checked<T> {
        self.note(diagnostic);
        Err(Failed)
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        self.report(self.error(span, message))
    }

    fn complain(&mut self, span: Span, message: impl Into<String>) {
        self.note(self.error(span, message));
    }

    fn warn(&mut self, span: Span, message: impl Into<String>) {
        self.note(Diagnostic::warning(self.source.at(span), message));
    }

    /// Counts parts of the program, and fails once there are too many.
    fn spend(&mut self, span: Span, parts: usize) -> Checked<()> {
        let size = self.size.saturating_add(parts);
        if size > LARGEST_PROGRAM {
            self.complain(
                span,
                format!("with its instances and routines expanded, the model has over {LARGEST_PROGRAM} parts"),
            );
        }
        self.size = size;
        if size > LARGEST_PROGRAM { Err(Failed) } else { Ok(()) }
    }

    /// Compiles one part, a level further in.
    fn nested<T>(&mut self, span: Span, compile: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.spend(span, 1)?;
        if self.depth > DEEPEST {
            return self.fail(
                span,
                format!("with its instances and routines expanded, this is nested more than {DEEPEST} deep"),
            );
        }
        self.depth += 1;
        let result = compile(self);
        self.depth -= 1;
        result
    }

    /// Compiles something that stands elsewhere.
    fn within<T>(&mut self, context: Context<'a>, compile: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let result = compile(self);
        self.context = outer;
        result
    }

    /// Compiles every item, so that all of their errors are reported.
    fn each<I: IntoIterator, T>(
        &mut self,
        items: I,
        mut compile: impl FnMut(&mut Self, I::Item) -> Checked<T>,
    ) -> Checked<Vec<T>> {
        let results: Vec<_> = items.into_iter().map(|item| compile(self, item)).collect();
        results.into_iter().collect()
    }

    fn temporary(&mut self, kind: &Type) -> (Slot, Typed) {
        let slot = FIRST_TEMPORARY + self.temporaries.len();
        self.temporaries.push(kind.clone());
        (slot, Typed { expr: Expr::Variable(slot), kind: kind.clone() })
    }

    fn label(&mut self) -> usize {
        self.labels += 1;
        self.labels
    }

    fn origin(&mut self, kind: OriginKind, owner: StateId, name: &str, types: Vec<Type>) -> usize {
        let (origin, origins) = (Origin { kind, owner, name: name.into(), types }, &mut self.program.origins);
        let namesakes = self.origins.entry((owner, name.into())).or_default();
        namesakes.iter().copied().find(|&known| origins[known] == origin).unwrap_or_else(|| {
            namesakes.push(origins.len());
            origins.push(origin);
            origins.len() - 1
        })
    }
}
