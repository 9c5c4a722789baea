//! Compiles blocks, control flow, and the statements that run machines.

use super::behaviour::Procedure;
use super::scopes::Sort;
use super::{Checked, Compiler, Failed, Rules};
use crate::Span;
use crate::formalml::program::{Expr, Note, Operator, Phase, Slot, Statement};
use crate::formalml::syntax::tree::{self, Composition, Name, StatementKind, span_of};
use crate::formalml::types::Type;

impl<'a> Compiler<'a> {
    /// A statement whose locals end with it.
    pub(super) fn statement(&mut self, tree: &'a tree::Statement) -> Checked<Statement> {
        let locals = self.context.locals.clone();
        let statement = self.nested(tree.span, |this| this.open_statement(tree));
        self.context.locals = locals;
        statement
    }

    fn open_statement(&mut self, tree: &'a tree::Statement) -> Checked<Statement> {
        let scope = self.context.scope;
        Ok(match &tree.kind {
            StatementKind::Block(composition, statements) => self.block(*composition, statements)?,
            StatementKind::Local(variable) => self.declare_local(variable)?,
            StatementKind::Assign(target, operator, value) => self.assign(target, *operator, value)?,
            StatementKind::Push(collection, element) => self.push(collection, element)?,
            StatementKind::Pop(collection, target) => self.pop(collection, target.as_ref())?,
            StatementKind::Fresh(target) => self.fresh(target)?,
            StatementKind::Guard { condition, is_timed } => {
                Statement::Guard { condition: self.check(condition, &Type::Bool)?, is_timed: *is_timed }
            }
            StatementKind::Communicate { direction, port, arguments, peer } => {
                self.communicate(*direction, port, arguments, peer.as_deref())?
            }
            StatementKind::Run(path) => {
                let unit = self.unit(scope, path)?;
                self.has_run.push(unit);
                Statement::sequence([Statement::Note(Note::Ran(unit)), Procedure::Step.of(unit)])
            }
            StatementKind::Schedule(path) => {
                self.has_scheduled = true;
                Procedure::Schedule.of(self.unit(scope, path)?)
            }
            StatementKind::Init(path, arguments) => self.init(path, arguments)?,
            StatementKind::Call(name, arguments) => self.call(name, arguments)?.0,
            StatementKind::If(condition, then, otherwise) => {
                let (condition, then) = (self.check(condition, &Type::Bool), self.statement(then));
                let otherwise = otherwise.as_ref().map_or(Ok(Statement::SKIP), |otherwise| self.statement(otherwise));
                Statement::If(condition?, [then?, otherwise?].into())
            }
            StatementKind::Loop { condition, body, step, tests_first } => {
                self.repeat(condition, body, step.as_deref(), *tests_first)?
            }
            StatementKind::ForEach(name, collection, body) => {
                let (collection, kind) = self.sequence(collection)?;
                let slot = self.add_local(name, &kind, true);
                let (body, exit) = self.loop_body(body)?;
                self.for_each(slot, collection.expr, body, exit)
            }
            StatementKind::Break | StatementKind::Continue => match self.context.in_loop {
                Some((exit, next)) => {
                    Statement::Leave(if matches!(tree.kind, StatementKind::Break) { exit } else { next })
                }
                None => return self.fail(tree.span, "this is outside any loop"),
            },
            StatementKind::Return(value) => self.leave_routine(tree.span, value.as_ref())?,
        })
    }

    fn block(&mut self, composition: Composition, statements: &'a [tree::Statement]) -> Checked<Statement> {
        let mut operands = self.each(statements, |this, statement| match &statement.kind {
            StatementKind::Local(variable) if composition == Composition::Sequence => this.declare_local(variable),
            _ => this.statement(statement),
        })?;
        Ok(match composition {
            _ if operands.is_empty() => Statement::SKIP,
            Composition::Sequence => Statement::sequence(operands),
            Composition::WeakSequence => Statement::sequence(operands.into_iter().map(Statement::or_skip)),
            Composition::UntilFailure => {
                let (label, first) = (self.label(), operands.remove(0));
                let rest =
                    operands.into_iter().map(|operand| Statement::Priority(vec![operand, Statement::Leave(label)]));
                Statement::Labelled(label, Statement::sequence([first].into_iter().chain(rest)).into())
            }
            Composition::Interleaving => Statement::Interleave(operands),
            Composition::Priority => Statement::Priority(operands),
            Composition::ReversePriority => Statement::Priority(operands.into_iter().rev().collect()),
            Composition::Choice => Statement::Choice(operands),
            Composition::Exclusive => Statement::Exclusive(operands),
            Composition::And | Composition::Or => {
                Statement::Together { operands, all: composition == Composition::And }
            }
        })
    }

    fn add_local(&mut self, name: &'a Name, kind: &Type, is_constant: bool) -> Slot {
        let (slot, value) = self.temporary(kind);
        self.rules.insert(slot, Rules { is_constant, is_checked: self.is_strict, on_write: None });
        self.context.locals.insert_mut(&name.text, Some(value));
        slot
    }

    fn declare_local(&mut self, variable: &'a tree::Variable) -> Checked<Statement> {
        let name = &variable.name;
        let declared = self.resolve_type(&variable.kind).and_then(|kind| {
            if variable.on_write.is_some() {
                return self.fail(name.span, "an `@on_write` of a local variable is not supported");
            }
            let Some(tree) = &variable.value else { return Ok((kind, Statement::SKIP, None)) };
            let (call, value) = self.right_side(tree, &kind)?;
            self.require(tree.span, &kind, &value.kind).map(|()| (kind, call, Some(value.expr)))
        });
        let (kind, call, value) = declared.inspect_err(|Failed| self.context.locals.insert_mut(&name.text, None))?;
        let slot = self.add_local(name, &kind, variable.is_constant);
        Ok(Statement::sequence([call, self.first_value(slot, self.context.scope, name, &kind, value)]))
    }

    /// A loop's body, and the label that its `break` leaves.
    fn loop_body(&mut self, body: &'a tree::Statement) -> Checked<(Statement, usize)> {
        let (exit, next) = (self.label(), self.label());
        let outer = self.context.in_loop.replace((exit, next));
        let body = self.statement(body);
        self.context.in_loop = outer;
        Ok((Statement::Labelled(next, body?.into()), exit))
    }

    fn repeat(
        &mut self,
        condition: &'a tree::Expr,
        body: &'a tree::Statement,
        step: Option<&'a tree::Statement>,
        tests_first: bool,
    ) -> Checked<Statement> {
        let (condition, body) = (self.check(condition, &Type::Bool), self.loop_body(body));
        let step = step.map_or(Ok(Statement::SKIP), |step| self.statement(step))?;
        let (body, exit) = body?;
        let test = Statement::If(condition?, [Statement::SKIP, Statement::Leave(exit)].into());
        let round = Statement::sequence(if tests_first { [test, body, step] } else { [body, step, test] });
        Ok(Statement::Labelled(exit, Statement::Repeat(round.into()).into()))
    }

    /// Runs `body` with each element in `slot`. It sees the collection as it was at the start.
    pub(super) fn for_each(&mut self, slot: Slot, collection: Expr, body: Statement, exit: usize) -> Statement {
        // No name stands for these two, so nothing asks for their types.
        let [(items_slot, items), (index_slot, index)] = [(); 2].map(|()| self.temporary(&Type::number(true)));
        let at_end = Operator::Equal.of([index.expr.clone(), Operator::Length.of([items.expr.clone()])]);
        let round = Statement::sequence([
            Statement::when(at_end, Statement::Leave(exit)),
            Statement::store(slot, Operator::Index.of([items.expr, index.expr.clone()])),
            Statement::store(index_slot, Operator::Add.of([index.expr, Expr::count(1)])),
            body,
        ]);
        Statement::sequence([
            Statement::store(items_slot, collection),
            Statement::store(index_slot, Expr::count(0)),
            Statement::Labelled(exit, Statement::Repeat(round.into()).into()),
        ])
    }

    fn leave_routine(&mut self, span: Span, value: Option<&'a tree::Expr>) -> Checked<Statement> {
        let Some((label, result)) = self.context.in_routine.clone() else {
            return self.fail(span, "this is outside any routine");
        };
        let store = match (result, value) {
            (Some(result), Some(tree)) => {
                let (call, value) = self.right_side(tree, &result.kind)?;
                Statement::sequence([call, self.write(tree.span, &result.expr, value)?])
            }
            (None, None) => Statement::SKIP,
            (Some(result), None) => return self.fail(span, format!("this must return a `{}`", result.kind)),
            (None, Some(value)) => return self.fail(value.span, "the routine declares no result, as `--> int` would"),
        };
        Ok(Statement::sequence([store, Statement::Leave(label)]))
    }

    /// `init M(p: 1)` starts a machine, or starts it anew.
    fn init(&mut self, path: &[Name], arguments: &'a [(Name, tree::Expr)]) -> Checked<Statement> {
        let unit = self.unit(self.context.scope, path)?;
        if self.scope(unit).is_in_region {
            return self.fail(span_of(path), "`init` of a state is not supported: a transition enters it");
        }
        let mut statements = self.each(arguments, |this, (name, tree)| {
            let (_, member) = this.member_of(vec![unit], name, Sort::Value)?;
            let target = this.value_of(member, name, None)?;
            let value = this.expression(tree, Some(&target.kind))?;
            this.write(name.span, &target.expr, value)
        })?;
        let stop = Statement::If(Expr::InPhase(unit, Phase::Idle), [Statement::SKIP, Procedure::Leave.of(unit)].into());
        statements.extend([stop, Procedure::Start.of(unit)]);
        Ok(Statement::sequence(statements))
    }
}
