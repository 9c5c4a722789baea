//! Resolves and types names, literals and the parts of values.

use super::scopes::{Member, Sort};
use super::{Checked, Compiler, Failed, Rules, Typed};
use crate::Span;
use crate::formalml::evaluate::constant;
use crate::formalml::program::{Expr, Operator, SYSTEM, Slot};
use crate::formalml::syntax::DEEPEST;
use crate::formalml::syntax::tree::{self, ExprKind, Name};
use crate::formalml::types::{Discipline, Type, whole};

impl<'a> Compiler<'a> {
    /// An expression whose value a variable of the type `kind` can take.
    pub(super) fn check(&mut self, tree: &'a tree::Expr, kind: &Type) -> Checked<Expr> {
        let value = self.expression(tree, Some(kind))?;
        self.require(tree.span, kind, &value.kind).map(|()| value.expr)
    }

    pub(super) fn require(&mut self, span: Span, expected: &Type, found: &Type) -> Checked<()> {
        if expected.accepts(found) {
            Ok(())
        } else {
            self.mistyped(span, format!("expected `{expected}`, found `{found}`"), found)
        }
    }

    /// Reports a value of the wrong type. If it is a rational, the cause may be a division that reads as a literal.
    pub(super) fn mistyped<T>(&mut self, span: Span, message: String, found: &Type) -> Checked<T> {
        let (error, is_rational) = (self.error(span, message), found.is_numeric() && !found.is_integer());
        let words = self.source.text()[span.range()].split(|c: char| !c.is_alphanumeric() && !"/_.".contains(c));
        let mut divisions = words.filter(|_| is_rational).filter_map(|word| word.split_once('/'));
        let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && !text.contains('.');
        self.report(match divisions.find(|(above, below)| is_number(above) && is_number(below)) {
            Some((above, below)) => error
                .help(format!("`{above}/{below}` is a rational literal: write `{above} / {below}` to divide integers")),
            None => error,
        })
    }

    /// The `hint` gives braces their type, and chooses between enums that share a literal.
    pub(super) fn expression(&mut self, tree: &'a tree::Expr, hint: Option<&Type>) -> Checked<Typed> {
        let literal = |expr, kind| Ok(Typed { expr, kind });
        self.nested(tree.span, |this| match &tree.kind {
            ExprKind::Number { value, is_integer } => {
                literal(Expr::Number((**value).clone().into()), Type::number(*is_integer))
            }
            ExprKind::Bool(value) => literal(Expr::Bool(*value), Type::Bool),
            ExprKind::Text(text) => literal(Expr::Text(text.as_str().into()), Type::Text),
            ExprKind::Char(c) if hint == Some(&Type::Text) => literal(Expr::Text(c.to_string().into()), Type::Text),
            ExprKind::Char(c) => literal(Expr::count(*c as usize), Type::Char),
            ExprKind::Name(name) => this.name(name, hint),
            ExprKind::Member(owner, name) => this.part(owner, name, hint),
            ExprKind::Index(operands) => this.index(&operands[0], &operands[1]),
            ExprKind::Call(name, arguments) => this.call_for_value(name, arguments),
            ExprKind::Braces(items) => this.braces(tree.span, items, hint),
            ExprKind::Unary(operator, operand) => this.unary(operator, operand),
            ExprKind::Binary(operator, operands) => this.binary(operator, &operands[0], &operands[1], hint),
            ExprKind::Comparisons(operators, operands) => {
                let pairs = operators.iter().zip(operands.windows(2));
                let all = this
                    .each(pairs, |this, (operator, pair)| Ok(this.binary(operator, &pair[0], &pair[1], None)?.expr))?;
                literal(Operator::And.of(all), Type::Bool)
            }
            ExprKind::Conditional(operands) => this.conditional(operands, hint),
        })
    }

    /// Counts an expression that is written once and stands in several places.
    pub(super) fn copy(&mut self, span: Span, expr: &Expr) -> Checked<Expr> {
        let (size, height) = expr.extent();
        if height > DEEPEST {
            return self.fail(span, format!("with its routines expanded, this is nested more than {DEEPEST} deep"));
        }
        self.spend(span, size).map(|()| expr.clone())
    }

    fn local(&self, name: &str) -> Option<&Option<Typed>> {
        self.context.locals.get(name)
    }

    fn is_value(&self, name: &str) -> bool {
        self.local(name).is_some() || self.find(self.outwards(self.context.scope), name, Sort::Value).is_some()
    }

    /// Whether the type of an expression may depend on a hint.
    pub(super) fn needs_hint(&self, tree: &tree::Expr) -> bool {
        match &tree.kind {
            ExprKind::Name(name) if self.local(&name.text).is_none() => {
                matches!(
                    self.find(self.outwards(self.context.scope), &name.text, Sort::Value),
                    Some((_, Member::Literal(_)))
                )
            }
            kind => matches!(kind, ExprKind::Braces(_) | ExprKind::Char(_)),
        }
    }

    fn name(&mut self, name: &Name, hint: Option<&Type>) -> Checked<Typed> {
        if let Some(local) = self.local(&name.text).cloned() {
            let Typed { expr, kind } = local.ok_or(Failed)?;
            return Ok(Typed { expr: self.copy(name.span, &expr)?, kind });
        }
        let found = self.find(self.outwards(self.context.scope), &name.text, Sort::Value);
        if matches!(found, None | Some((_, Member::Literal(_))))
            && let Some(literal) = hint.and_then(|hint| literal_of(hint, &name.text))
        {
            return Ok(literal);
        } else if found.is_none() && !self.sees_everything {
            self.declare_implicit(name)?;
        }
        let (_, member) = self.member(std::slice::from_ref(name), Sort::Value)?;
        self.value_of(member, name, hint)
    }

    /// Declares `$time`, `$delta`, or `m#in` for a message `m`, at its first use.
    fn declare_implicit(&mut self, name: &Name) -> Checked<()> {
        let port = name
            .text
            .strip_suffix("#in")
            .and_then(|port| self.find(self.outwards(self.context.scope), port, Sort::Port));
        let (owner, kind, is_time) = match (&*name.text, port) {
            ("$time" | "$delta", _) if self.scope(SYSTEM).tree.is_timed => (SYSTEM, Type::unsigned(false), true),
            ("$time" | "$delta", _) => return self.fail(name.span, format!("`{}` needs a `timed system`", name.text)),
            (_, Some((owner, Member::Port(port)))) if let [kind] = &self.program.ports[port].parameters[..] => {
                (owner, kind.clone(), false)
            }
            _ => return Ok(()),
        };
        let slot = self.add_variable(owner, name, kind, is_time.then(|| Expr::count(0)))?;
        self.rules.insert(slot, Rules { is_constant: is_time, ..Rules::default() });
        self.scopes[owner as usize].members.insert(name.text.clone(), Member::Variable(slot));
        Ok(())
    }

    pub(super) fn read(&self, slot: Slot) -> Typed {
        let temporary = || &self.temporaries[slot - crate::formalml::program::FIRST_TEMPORARY];
        let kind = self.program.variables.get(slot).map_or_else(temporary, |variable| &variable.kind);
        Typed { expr: Expr::Variable(slot), kind: kind.clone() }
    }

    pub(super) fn value_of(&mut self, member: Member, name: &Name, hint: Option<&Type>) -> Checked<Typed> {
        match member {
            Member::Variable(slot) => Ok(self.read(slot)),
            Member::Constant(value) => Ok(value),
            Member::Literal(mut meanings) if meanings.len() == 1 => Ok(meanings.remove(0)),
            Member::Literal(meanings) => {
                hint.and_then(|hint| literal_of(hint, &name.text)).map(Ok).unwrap_or_else(|| {
                    let error = self.error(name.span, format!("`{}` is a literal of several enums", name.text));
                    self.report(error.help(format!("name the enum, as in `{}.{}`", meanings[0].kind, name.text)))
                })
            }
            _ => Err(Failed),
        }
    }

    /// `owner.name`: a field, another machine's variable, or an enum's literal.
    fn part(&mut self, owner: &'a tree::Expr, name: &Name, hint: Option<&Type>) -> Checked<Typed> {
        let scope = self.context.scope;
        if let Some(path) = owner.as_path().filter(|path| !self.is_value(&path[0].text)) {
            let first = &*path[0].text;
            let descend = |unit, name: &Name| self.scope(unit).units.get(&*name.text).copied();
            let start =
                self.find_unit(scope, first).or_else(|| self.find_machine(first).filter(|_| self.sees_everything));
            if let Some(unit) = start.and_then(|unit| path[1..].iter().try_fold(unit, descend)) {
                let (_, member) = self.member_of(vec![unit], name, Sort::Value)?;
                return self.value_of(member, name, hint);
            } else if path.len() == 1
                && let Some((_, Member::Type(kind))) = self.find(self.outwards(scope), first, Sort::Type)
            {
                let literal = literal_of(&kind, &name.text);
                return literal
                    .map_or_else(|| self.fail(name.span, format!("`{kind}` has no literal `{}`", name.text)), Ok);
            } else if self.instances(scope, first).is_some() {
                self.unit(scope, &path[..1])?;
            }
        }
        let value = self.expression(owner, None)?;
        let fields = if let Type::Struct(kind) = &value.kind { &kind.fields[..] } else { &[] };
        let Some(index) = fields.iter().position(|(field, _)| *field == name.text) else {
            let error = self.error(name.span, format!("`{}` has no field `{}`", value.kind, name.text));
            return self.report(error.suggest(&name.text, fields.iter().map(|(field, _)| &**field)));
        };
        Ok(Typed { kind: fields[index].1.clone(), expr: value.expr.at(index) })
    }

    /// An array or a collection, and the type of its elements.
    pub(super) fn sequence(&mut self, tree: &'a tree::Expr) -> Checked<(Typed, Type)> {
        let value = self.expression(tree, None)?;
        match value.kind.element().cloned() {
            Some(element) => Ok((value, element)),
            None => self.fail(tree.span, format!("expected an array or a collection, found `{}`", value.kind)),
        }
    }

    fn index(&mut self, owner: &'a tree::Expr, tree: &'a tree::Expr) -> Checked<Typed> {
        let ((value, kind), index) = (self.sequence(owner)?, self.check(tree, &Type::number(true))?);
        match value.kind {
            Type::Collection(Discipline::Set, ..) => self.fail(owner.span, "the elements of a set have no index"),
            Type::Array(_, length)
                if constant(&index).is_some_and(|index| index < whole(0) || index >= whole(length)) =>
            {
                self.fail(tree.span, format!("this index is outside `{}`", value.kind))
            }
            _ => Ok(Typed { expr: Operator::Index.of([value.expr, index]), kind }),
        }
    }

    fn braces(&mut self, span: Span, items: &'a [tree::Expr], hint: Option<&Type>) -> Checked<Typed> {
        let Some(kind) = hint else { return self.fail(span, "nothing says what type these braces have") };
        let types = match (kind, kind.parts()) {
            (_, Some(parts)) if parts.len() == items.len() => parts,
            (Type::Collection(_, element, capacity), _) if capacity.is_none_or(|most| items.len() <= most) => {
                vec![&**element; items.len()]
            }
            _ => return self.fail(span, format!("expected `{kind}`, found {} values in braces", items.len())),
        };
        let mut values = self.each(items.iter().zip(types), |this, (item, kind)| this.check(item, kind))?;
        if let Type::Collection(Discipline::Set, ..) = kind {
            self.spend(span, values.len() * values.len() / 64)?;
            if values.len() > 1
                && values.iter().any(|value| !matches!(value, Expr::Number(_) | Expr::Text(_) | Expr::Bool(_)))
            {
                return self.fail(
                    span,
                    "a set in braces whose elements are not literals is not supported: add them with `<=<`",
                );
            }
            values = (0..values.len())
                .filter(|&at| !values[..at].contains(&values[at]))
                .map(|at| values[at].clone())
                .collect();
        }
        Ok(Typed { expr: Operator::Gather.of(values), kind: kind.clone() })
    }
}

fn literal_of(kind: &Type, name: &str) -> Option<Typed> {
    let Type::Enum(literals) = kind else { return None };
    let (_, value) = literals.literals.iter().find(|(literal, _)| literal == name)?;
    Some(Typed { expr: Expr::Number(value.clone().into()), kind: kind.clone() })
}
