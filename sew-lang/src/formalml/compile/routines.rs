//! Expands routines where they are called. A parameter stands for the caller's expression itself.

use super::scopes::{Member, Sort};
use super::{Checked, Compiler, Context, Failed, Typed};
use crate::formalml::program::{Expr, Note, Operator, Statement};
use crate::formalml::syntax::tree::{self, Composition, Declaration, ExprKind, Name, Routine, StatementKind};
use crate::formalml::types::Type;
use crate::model::StateId;

/// Whether every way through the statement ends in a `return` with a value.
fn always_returns(statement: &tree::Statement) -> bool {
    match &statement.kind {
        StatementKind::Return(value) => value.is_some(),
        StatementKind::Block(Composition::Sequence, statements) => statements.iter().any(always_returns),
        StatementKind::Block(Composition::Choice | Composition::Priority, operands) => {
            operands.iter().all(always_returns)
        }
        StatementKind::If(_, then, Some(otherwise)) => always_returns(then) && always_returns(otherwise),
        _ => false,
    }
}

/// Whether the statement only chooses a value to return, so that it can become an expression.
fn only_returns(statement: &tree::Statement) -> bool {
    match &statement.kind {
        StatementKind::Return(value) => value.is_some(),
        StatementKind::Block(Composition::Sequence, statements) => statements.iter().all(only_returns),
        StatementKind::If(_, then, otherwise) => only_returns(then) && otherwise.as_deref().is_none_or(only_returns),
        _ => false,
    }
}

impl<'a> Compiler<'a> {
    /// Reports the mistakes of routines, whether they are called or not.
    pub(super) fn check_routines(&mut self, unit: StateId) {
        for declaration in &self.scope(unit).tree.declarations {
            let Declaration::Routine(routine) = declaration else { continue };
            let locals = routine
                .parameters
                .iter()
                .map(|(kind, name)| (&*name.text, self.resolve_type(kind).ok().map(|kind| self.temporary(&kind).1)));
            let context = Context { scope: unit, locals: locals.collect(), ..Context::default() };
            // Which machine calls it decides where its messages go, so only the rest is checked here.
            self.actor = StateId::MAX;
            let _ = self.expand(routine, &routine.name, context, |this, result| this.body(routine, result));
        }
    }

    fn routine(&mut self, name: &Name) -> Checked<(StateId, &'a Routine)> {
        match self.member(std::slice::from_ref(name), Sort::Routine)? {
            (owner, Member::Routine(routine)) => Ok((owner, routine)),
            _ => Err(Failed),
        }
    }

    /// The routine of a call, and the context of its body.
    fn bind(&mut self, name: &Name, arguments: &'a [tree::Expr]) -> Checked<(&'a Routine, Context<'a>)> {
        let (owner, routine) = self.routine(name)?;
        let (expected, found) = (routine.parameters.len(), arguments.len());
        if expected != found {
            return self.fail(name.span, format!("`{}` takes {expected} values, but is given {found}", name.text));
        }
        let context = Context { scope: owner, ..Context::default() };
        let locals = self.each(routine.parameters.iter().zip(arguments), |this, ((kind, name), argument)| {
            let kind = this.within(context.clone(), |this| this.resolve_type(kind))?;
            Ok((&*name.text, Some(Typed { expr: this.check(argument, &kind)?, kind })))
        })?;
        Ok((routine, Context { locals: locals.into_iter().collect(), ..context }))
    }

    /// Calls `compile` in the routine's context, with the type of its result.
    fn expand<T>(
        &mut self,
        routine: &'a Routine,
        call: &Name,
        context: Context<'a>,
        compile: impl FnOnce(&mut Self, Option<Type>) -> Checked<T>,
    ) -> Checked<T> {
        if self.expanding.contains(&routine.name.span) {
            return self.fail(call.span, format!("recursion is not supported: `{}` calls itself", call.text));
        } else if routine.result.is_some() && !always_returns(&routine.body) {
            return self.fail(routine.name.span, format!("`{}` can end without returning a value", call.text));
        }
        self.expanding.push(routine.name.span);
        let expanded = self.within(context, |this| {
            let result = routine.result.as_ref().map(|kind| this.resolve_type(kind)).transpose()?;
            compile(this, result)
        });
        self.expanding.pop();
        expanded
    }

    /// The body as a statement, and the variable in which it leaves its result.
    fn body(&mut self, routine: &'a Routine, result: Option<Type>) -> Checked<(Statement, Option<Typed>)> {
        let (label, result) = (self.label(), result.map(|kind| self.temporary(&kind).1));
        self.context.in_routine = Some((label, result.clone()));
        let note = Statement::Note(Note::Called(self.context.scope, routine.name.text.as_str().into()));
        let body = Statement::Labelled(label, self.statement(&routine.body)?.into());
        Ok((Statement::sequence([note, body]), result))
    }

    pub(super) fn call(&mut self, name: &Name, arguments: &'a [tree::Expr]) -> Checked<(Statement, Option<Typed>)> {
        let (routine, context) = self.bind(name, arguments)?;
        self.expand(routine, name, context, |this, result| this.body(routine, result))
    }

    fn find_routine(&self, name: &Name) -> Option<Member<'a>> {
        self.find(self.outwards(self.context.scope), &name.text, Sort::Routine).map(|(_, member)| member)
    }

    /// The whole right side of an assignment, which may call any routine: what to run first, and the value.
    pub(super) fn right_side(&mut self, tree: &'a tree::Expr, hint: &Type) -> Checked<(Statement, Typed)> {
        if let ExprKind::Call(name, arguments) = &tree.kind
            && let Some(Member::Routine(routine)) = self.find_routine(name)
            && routine.result.is_some()
            && !only_returns(&routine.body)
        {
            let (statement, result) = self.call(name, arguments)?;
            return Ok((statement, result.ok_or(Failed)?));
        }
        Ok((Statement::SKIP, self.expression(tree, Some(hint))?))
    }

    /// A call inside an expression.
    pub(super) fn call_for_value(&mut self, name: &Name, arguments: &'a [tree::Expr]) -> Checked<Typed> {
        if self.find_routine(name).is_none()
            && let Some(value) = self.function(name, arguments)?
        {
            return Ok(value);
        }
        let (routine, context) = self.bind(name, arguments)?;
        if routine.result.is_none() {
            return self.fail(name.span, format!("`{}` returns no value", name.text));
        } else if !only_returns(&routine.body) {
            let message = format!(
                "`{}` does more than return a value, and such a call inside an expression is not supported",
                name.text
            );
            return self.report(self.error(name.span, message).help("assign its result to a variable first"));
        }
        self.expand(routine, name, context, |this, result| {
            let kind = result.ok_or(Failed)?;
            Ok(Typed { expr: this.returned(vec![&routine.body], &kind)?, kind })
        })
    }

    /// The value that statements return, of which the last runs first.
    fn returned(&mut self, mut stack: Vec<&'a tree::Statement>, kind: &Type) -> Checked<Expr> {
        while let Some(statement) = stack.pop() {
            self.spend(statement.span, 1 + stack.len())?;
            match &statement.kind {
                StatementKind::Return(Some(value)) => return self.check(value, kind),
                StatementKind::Block(_, statements) => stack.extend(statements.iter().rev()),
                StatementKind::If(condition, then, otherwise) => {
                    let arms =
                        [Some(&**then), otherwise.as_deref()].map(|arm| stack.iter().copied().chain(arm).collect());
                    let mut operands = vec![self.check(condition, &Type::Bool)?];
                    operands.extend(
                        self.nested(statement.span, |this| this.each(arms, |this, arm| this.returned(arm, kind)))?,
                    );
                    return Ok(Operator::Conditional.of(operands));
                }
                _ => break,
            }
        }
        Err(Failed)
    }
}
