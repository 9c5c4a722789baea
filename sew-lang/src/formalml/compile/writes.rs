//! Compiles the statements that change variables, with their range checks and `@on_write` blocks.

use super::{Checked, Compiler, Context, Failed, Typed};
use crate::Span;
use crate::formalml::program::{Expr, Operator, OriginKind, Place, Statement};
use crate::formalml::syntax::tree;
use crate::formalml::types::{Discipline, Type};

/// The parts of a struct or an array.
pub(super) fn parts(value: &Expr, kind: &Type) -> Option<Vec<Typed>> {
    let parts = kind.parts()?.into_iter().enumerate();
    Some(parts.map(|(index, kind)| Typed { expr: value.clone().at(index), kind: kind.clone() }).collect())
}

/// The clocks within a value.
pub(super) fn clocks(value: Expr, kind: &Type) -> Vec<Expr> {
    if *kind == Type::Clock {
        return vec![value];
    }
    let parts = kind.holds(&|kind| *kind == Type::Clock).then(|| parts(&value, kind)).flatten();
    parts.into_iter().flatten().flat_map(|part| clocks(part.expr, &part.kind)).collect()
}

/// The condition that a number is in the range of a numeric type, if that has bounds.
pub(super) fn within(value: &Expr, kind: &Type) -> Option<Expr> {
    let number = |number: &num_rational::BigRational| Expr::Number(number.clone().into());
    if let Type::Enum(kind) = kind {
        let cases = kind.literals.iter().map(|(_, literal)| Operator::Equal.of([value.clone(), number(literal)]));
        return Some(Operator::Or.of(cases.collect::<Vec<_>>()));
    }
    let range = kind.range();
    let low = range.low.iter().map(|low| Operator::AtMost.of([number(low), value.clone()]));
    let high = range.high.iter().map(|high| Operator::AtMost.of([value.clone(), number(high)]));
    let bounds: Vec<_> = low.chain(high).collect();
    (!bounds.is_empty()).then(|| Operator::And.of(bounds))
}

impl<'a> Compiler<'a> {
    /// Fails where an enum or an interval within a variable's value is out of its range.
    fn range_check(&mut self, value: &Expr, kind: &Type) -> Statement {
        let is_ranged = |kind: &Type| matches!(kind, Type::Enum(_) | Type::Number(_)) && kind.range().high.is_some();
        if !kind.holds(&is_ranged) {
            Statement::SKIP
        } else if let Some(element) = kind.element() {
            let (slot, item) = self.temporary(element);
            let (check, label) = (self.range_check(&item.expr, element), self.label());
            self.for_each(slot, value.clone(), check, label)
        } else if let Some(fields) = parts(value, kind) {
            Statement::sequence(fields.iter().map(|field| self.range_check(&field.expr, &field.kind)))
        } else {
            within(value, kind).map(Statement::guard).unwrap_or_default()
        }
    }

    /// The place that an expression names, and the type that it was declared with.
    fn place(&mut self, span: Span, target: &Expr) -> Checked<(Place, Type)> {
        let place =
            target.as_place().filter(|place| !self.rules.get(&place.slot).is_some_and(|rules| rules.is_constant));
        let Some(place) = place else { return self.fail(span, "this is no variable, so it cannot be written") };
        let kind = place.indices.iter().try_fold(self.read(place.slot).kind, |kind, index| match (&kind, index) {
            (Type::Struct(kind), Expr::Number(index)) => {
                Some(kind.fields[num_traits::ToPrimitive::to_usize(&**index)?].1.clone())
            }
            _ => kind.element().cloned(),
        });
        Ok((place, kind.ok_or(Failed)?))
    }

    pub(super) fn write(&mut self, span: Span, target: &Expr, value: Typed) -> Checked<Statement> {
        let (place, kind) = self.place(span, target)?;
        self.require(span, &kind, &value.kind)?;
        let rules = self.rules.get(&place.slot).copied().unwrap_or_default();
        let mut statements = Vec::new();
        let mut value = value.expr;
        if rules.is_checked {
            self.spend(span, kind.extent().0)?;
            let (slot, new) = self.temporary(&kind);
            statements.extend([Statement::store(slot, value), self.range_check(&new.expr, &kind)]);
            value = new.expr;
        }
        // Each instance has the block for a variable of its own.
        let key = |name: &tree::Name| Span::new(name.span.start, place.slot);
        match rules.on_write.filter(|(name, _)| !self.expanding.contains(&key(name))) {
            None => statements.push(Statement::Assign(place, value)),
            Some((name, block)) => {
                let (old, key) = (self.read(place.slot), key(name));
                let (slot, new) = self.temporary(&old.kind);
                statements.push(Statement::store(slot, old.expr));
                statements.push(Statement::Assign(Place { slot, indices: place.indices }, value));
                let scope = self.program.variables[place.slot].owner;
                let locals = [(&*name.text, Some(new.clone()))].into_iter().collect();
                let context = Context { scope, locals, ..Context::default() };
                self.expanding.push(key);
                let block = self.within(context, |this| this.statement(block));
                self.expanding.pop();
                statements.extend([block?, Statement::store(place.slot, new.expr)]);
            }
        }
        Ok(Statement::sequence(statements))
    }

    pub(super) fn assign(
        &mut self,
        target: &'a tree::Expr,
        operator: Option<&str>,
        tree: &'a tree::Expr,
    ) -> Checked<Statement> {
        let old = self.expression(target, None)?;
        let (call, mut value) = self.right_side(tree, &old.kind)?;
        if let Some(operator) = operator {
            value = self.operation(target.span.to(tree.span), operator, old.clone(), value)?;
        }
        self.require(tree.span, &old.kind, &value.kind)?;
        Ok(Statement::sequence([call, self.write(target.span, &old.expr, value)?]))
    }

    pub(super) fn fresh(&mut self, tree: &'a tree::Expr) -> Checked<Statement> {
        let target = self.expression(tree, None)?;
        let (place, kind) = self.place(tree.span, &target.expr)?;
        self.drawable(tree.span, &kind)?;
        let (owner, name) = match self.program.variables.get(place.slot) {
            Some(variable) => (variable.owner, variable.name.clone()),
            None => (self.context.scope, self.source.text()[tree.span.range()].to_owned()),
        };
        let origin = self.origin(OriginKind::Fresh, owner, &name, vec![kind.clone()]);
        let (slot, value) = self.temporary(&kind);
        Ok(Statement::sequence([Statement::Draw(origin, vec![slot]), self.write(tree.span, &target.expr, value)?]))
    }

    pub(super) fn drawable(&mut self, span: Span, kind: &Type) -> Checked<()> {
        if kind.holds(&|kind| matches!(kind, Type::Collection(..))) {
            return self.fail(
                span,
                format!("an unknown `{kind}` is not supported: the length of a collection is always known"),
            );
        }
        Ok(())
    }

    /// A collection, with its discipline, the type of its elements and its capacity.
    fn collection(&mut self, tree: &'a tree::Expr) -> Checked<(Typed, Discipline, Type, Option<usize>)> {
        let value = self.expression(tree, None)?;
        let (_, kind) = self.place(tree.span, &value.expr)?;
        match &kind {
            Type::Collection(discipline, element, capacity) => {
                Ok((Typed { expr: value.expr, kind: kind.clone() }, *discipline, Type::clone(element), *capacity))
            }
            other => self.fail(tree.span, format!("expected a collection, found `{other}`")),
        }
    }

    pub(super) fn push(&mut self, tree: &'a tree::Expr, element: &'a tree::Expr) -> Checked<Statement> {
        let (Typed { expr: old, kind }, discipline, element_kind, capacity) = self.collection(tree)?;
        let element = self.check(element, &element_kind)?;
        let has_room = capacity.map(|most| Operator::Less.of([Operator::Length.of([old.clone()]), Expr::count(most)]));
        let expr = Operator::Join.of([old.clone(), Operator::Gather.of([element.clone()])]);
        let write = self.write(tree.span, &old, Typed { expr, kind })?;
        let add = Statement::sequence(has_room.map(Statement::guard).into_iter().chain([write]));
        Ok(match discipline {
            Discipline::Set => Statement::If(Operator::Contains.of([old, element]), [Statement::SKIP, add].into()),
            _ => add,
        })
    }

    pub(super) fn pop(&mut self, tree: &'a tree::Expr, target: Option<&'a tree::Expr>) -> Checked<Statement> {
        let (Typed { expr: old, kind }, discipline, element_kind, _) = self.collection(tree)?;
        let length = Operator::Length.of([old.clone()]);
        let index = match discipline {
            Discipline::Lifo => Operator::Subtract.of([length.clone(), Expr::count(1)]),
            _ => Expr::count(0),
        };
        let (slot, element) = self.temporary(&element_kind);
        let mut statements = vec![
            Statement::guard(Operator::Less.of([Expr::count(0), length])),
            Statement::store(slot, Operator::Index.of([old.clone(), index.clone()])),
            self.write(tree.span, &old, Typed { expr: Operator::Without.of([old.clone(), index]), kind })?,
        ];
        statements.extend(target.map(|target| self.scatter(target, element)).transpose()?);
        Ok(Statement::sequence(statements))
    }

    /// Writes a value to a variable, or its parts to the variables in braces.
    pub(super) fn scatter(&mut self, target: &'a tree::Expr, value: Typed) -> Checked<Statement> {
        let tree::ExprKind::Braces(targets) = &target.kind else {
            let place = self.expression(target, None)?;
            return self.write(target.span, &place.expr, value);
        };
        let Some(parts) = parts(&value.expr, &value.kind).filter(|parts| parts.len() == targets.len()) else {
            return self.fail(target.span, format!("`{}` does not have {} parts", value.kind, targets.len()));
        };
        self.each(targets.iter().zip(parts), |this, (target, part)| this.scatter(target, part)).map(Statement::sequence)
    }
}
