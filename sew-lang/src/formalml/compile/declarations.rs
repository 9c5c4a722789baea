//! Declares the types, variables, ports and buffers of each machine, in the order of the text.

use num_rational::BigRational;
use num_traits::ToPrimitive;

use super::scopes::{Member, Sort, declared_name};
use super::{Checked, Compiler, Context, Failed, Rules, Typed};
use crate::Span;
use crate::formalml::evaluate::constant;
use crate::formalml::program::{Buffer, Expr, OriginKind, Port, Slot, Statement, Variable};
use crate::formalml::syntax::tree::{self, Declaration, Name, TypeKind};
use crate::formalml::types::{Discipline, Enum, Range, Struct, Type, whole};
use crate::model::StateId;

pub(super) const BUILT_IN: &[&str] = &[
    "bool",
    "boolean",
    "int",
    "integer",
    "uint",
    "uinteger",
    "rational",
    "urational",
    "real",
    "float",
    "string",
    "char",
];
/// The most values in one value, and the deepest that they nest.
const LARGEST_TYPE: (usize, usize) = (10_000, 32);

fn built_in(name: &str) -> Option<Type> {
    Some(match name {
        "bool" | "boolean" => Type::Bool,
        "int" | "integer" => Type::number(true),
        "uint" | "uinteger" => Type::unsigned(true),
        "rational" | "real" | "float" | "double" => Type::number(false),
        "urational" | "ureal" | "ufloat" | "udouble" => Type::unsigned(false),
        "string" => Type::Text,
        "char" | "character" => Type::Char,
        // Models that are generated from diagrams declare these. No expression gives one.
        "machine" => Type::Struct(Struct { name: name.into(), fields: Vec::new() }.into()),
        _ => return None,
    })
}

impl<'a> Compiler<'a> {
    pub(super) fn declare_members(&mut self, unit: StateId) {
        let (tree, arguments) = (self.scope(unit).tree, self.scope(unit).arguments.clone());
        let (routines, others): (Vec<_>, _) =
            tree.declarations.iter().partition(|it| matches!(it, Declaration::Routine(_)));
        for declaration in routines.into_iter().chain(others) {
            let member = self.declaration(unit, declaration).unwrap_or(Member::Broken);
            self.add_member(unit, declared_name(declaration), member);
        }
        for (name, _) in arguments.into_values() {
            if let Ok((_, Member::Literal(_))) = self.member_of(vec![unit], name, Sort::Value) {
                self.complain(name.span, format!("`{}` is no parameter", name.text));
            }
        }
    }

    fn add_member(&mut self, unit: StateId, name: &Name, member: Member<'a>) {
        let members = &mut self.scopes[unit as usize].members;
        match (members.get_mut(&name.text), member) {
            (None, member) => _ = members.insert(name.text.clone(), member),
            (Some(Member::Literal(known)), Member::Literal(new)) => known.extend(new),
            _ => self.complain(
                name.span,
                format!("`{}` is declared twice in `{}`", name.text, self.scope(unit).tree.name.text),
            ),
        }
    }

    fn declaration(&mut self, owner: StateId, declaration: &'a Declaration) -> Checked<Member<'a>> {
        let name = declared_name(declaration);
        self.spend(name.span, 1)?;
        Ok(match declaration {
            Declaration::Type(_, kind) => Member::Type(self.named_type(kind, Some(&name.text))?),
            Declaration::Variable(variable) => self.variable(owner, variable)?,
            Declaration::Port { direction, parameters, .. } => {
                let parameters = self.each(parameters, Self::resolve_type)?;
                self.program.ports.push(Port { owner, name: name.text.clone(), direction: *direction, parameters });
                Member::Port(self.program.ports.len() - 1)
            }
            Declaration::Buffer(_, buffer) => {
                let buffer = self.add_buffer(owner, name.text.clone(), buffer)?;
                self.scopes[owner as usize].buffer.get_or_insert(buffer);
                Member::Buffer(buffer)
            }
            Declaration::Routine(routine) => Member::Routine(routine),
        })
    }

    pub(super) fn add_buffer(&mut self, owner: StateId, name: String, buffer: &'a tree::Buffer) -> Checked<usize> {
        let capacity = buffer.capacity.as_ref().map(|size| self.count(size)).transpose()?;
        self.program.buffers.push(Buffer { owner, name, is_lifo: buffer.is_lifo, capacity });
        Ok(self.program.buffers.len() - 1)
    }

    fn variable(&mut self, owner: StateId, variable: &'a tree::Variable) -> Checked<Member<'a>> {
        let (name, kind) = (&variable.name, self.resolve_type(&variable.kind)?);
        let mut value = variable.value.as_ref().map(|value| self.check(value, &kind)).transpose()?;
        if let Some((_, argument)) = self.scope(owner).arguments.get(&*name.text).copied() {
            let context = Context { scope: self.program.parent(owner).ok_or(Failed)?, ..Context::default() };
            value = Some(self.within(context, |this| this.check(argument, &kind))?);
        }
        let number = value.as_ref().filter(|_| kind.is_numeric()).and_then(constant);
        let is_checked = variable.is_unsafe || self.is_strict;
        if is_checked && number.as_ref().is_some_and(|number| !kind.range().contains(number)) {
            return self.fail(name.span, format!("the first value of `{}` is outside `{kind}`", name.text));
        }
        if variable.is_constant
            && let Some(number) = number
        {
            return Ok(Member::Constant(Typed { expr: Expr::Number(number.into()), kind }));
        }
        let slot = self.add_variable(owner, name, kind, value)?;
        self.rules.insert(
            slot,
            Rules { is_constant: variable.is_constant, is_checked, on_write: variable.on_write.as_ref() },
        );
        Ok(Member::Variable(slot))
    }

    pub(super) fn add_variable(
        &mut self,
        owner: StateId,
        name: &Name,
        kind: Type,
        value: Option<Expr>,
    ) -> Checked<Slot> {
        self.spend(name.span, kind.extent().0)?;
        let slot = self.program.variables.len();
        let first = self.first_value(slot, owner, name, &kind, value);
        self.declare.push(first);
        self.program.variables.push(Variable { owner, name: name.text.clone(), kind });
        Ok(slot)
    }

    /// Without a value, a variable is a free symbol, but clocks are zero and collections empty.
    pub(super) fn first_value(
        &mut self,
        slot: Slot,
        owner: StateId,
        name: &Name,
        kind: &Type,
        value: Option<Expr>,
    ) -> Statement {
        if let Some(value) = value.or((*kind == Type::Clock).then(|| Expr::count(0))) {
            return Statement::store(slot, value);
        }
        let origin = self.origin(OriginKind::Fresh, owner, &name.text, vec![kind.clone()]);
        let clocks = super::writes::clocks(Expr::Variable(slot), kind);
        let resets = clocks.iter().filter_map(Expr::as_place).map(|clock| Statement::Assign(clock, Expr::count(0)));
        Statement::sequence([Statement::Draw(origin, vec![slot])].into_iter().chain(resets))
    }

    pub(super) fn resolve_type(&mut self, kind: &'a tree::Type) -> Checked<Type> {
        self.named_type(kind, None)
    }

    fn named_type(&mut self, tree: &'a tree::Type, name: Option<&str>) -> Checked<Type> {
        let kind = match &tree.kind {
            TypeKind::Named(path) => {
                match path.first().and_then(|name| built_in(&name.text)).filter(|_| path.len() == 1) {
                    Some(kind) => kind,
                    None if let (_, Member::Type(kind)) = self.member(path, Sort::Type)? => kind,
                    None => return Err(Failed),
                }
            }
            TypeKind::Enum(literals) => self.enum_type(name.unwrap_or("enum"), literals, tree.span)?,
            TypeKind::Struct(fields) => self.struct_type(name.unwrap_or("struct"), fields)?,
            TypeKind::Interval(base, bounds) => {
                let base = self.number_type(base)?;
                let (low, high) = (Some(self.known(&bounds[0], false)?), Some(self.known(&bounds[1], false)?));
                match base.intersection(&Range { is_integer: false, low, high }) {
                    Some(range) => Type::Number(range.into()),
                    None => return self.fail(tree.span, "this interval is empty"),
                }
            }
            TypeKind::Array(element, length) => Type::Array(self.resolve_type(element)?.into(), self.count(length)?),
            TypeKind::Collection(discipline, element, capacity) => {
                let element = self.resolve_type(element)?;
                if element.holds(&|kind| matches!(kind, Type::Clock | Type::Collection(Discipline::Set, ..))) {
                    return self.fail(tree.span, "a collection of clocks or of sets is not supported");
                }
                Type::Collection(
                    *discipline,
                    element.into(),
                    capacity.as_ref().map(|size| self.count(size)).transpose()?,
                )
            }
            TypeKind::Clock(domain) => {
                domain.as_ref().map(|domain| self.number_type(domain)).transpose()?;
                Type::Clock
            }
        };
        let ((cells, depth), (most, deepest)) = (kind.extent(), LARGEST_TYPE);
        if cells > most || depth > deepest {
            return self.fail(
                tree.span,
                format!("this type holds more than {most} values, or nests more than {deepest} deep"),
            );
        }
        self.spend(tree.span, cells).map(|()| kind)
    }

    fn number_type(&mut self, tree: &'a tree::Type) -> Checked<Range> {
        match self.resolve_type(tree)? {
            kind @ Type::Number(_) => Ok(kind.range()),
            other => self.fail(tree.span, format!("expected a type of numbers, found `{other}`")),
        }
    }

    fn enum_type(&mut self, name: &str, literals: &'a [(Name, Option<tree::Expr>)], span: Span) -> Checked<Type> {
        let mut values: Vec<(String, BigRational)> = Vec::new();
        for (literal, value) in literals {
            self.spend(literal.span, 1 + values.len() / 64)?;
            if values.iter().any(|(earlier, _)| *earlier == literal.text) {
                return self.fail(literal.span, format!("`{}` is declared twice in `{name}`", literal.text));
            }
            let next = values.last().map_or(whole(0), |(_, last)| last + whole(1));
            values.push((literal.text.clone(), value.as_ref().map_or(Ok(next), |value| self.known(value, true))?));
        }
        if values.is_empty() {
            return self.fail(span, "an enum needs a literal");
        }
        let kind = Type::Enum(Enum { name: name.into(), literals: values.clone() }.into());
        for ((literal, _), (_, value)) in literals.iter().zip(values) {
            let typed = Typed { expr: Expr::Number(value.into()), kind: kind.clone() };
            self.add_member(self.context.scope, literal, Member::Literal(vec![typed]));
        }
        Ok(kind)
    }

    fn struct_type(&mut self, name: &str, fields: &'a [tree::Variable]) -> Checked<Type> {
        let mut seen = std::collections::BTreeSet::new();
        let fields = self.each(fields, |this, field| {
            if field.value.is_some() || field.on_write.is_some() {
                return this
                    .fail(field.name.span, "a field with a value or an `@on_write` of its own is not supported");
            } else if !seen.insert(&field.name.text) {
                return this.fail(field.name.span, format!("`{}` is declared twice in `{name}`", field.name.text));
            }
            Ok((field.name.text.clone(), this.resolve_type(&field.kind)?))
        })?;
        Ok(Type::Struct(Struct { name: name.into(), fields }.into()))
    }

    /// The value of an expression that must be known before the model runs.
    fn known(&mut self, tree: &'a tree::Expr, is_integer: bool) -> Checked<BigRational> {
        let expr = self.check(tree, &Type::number(is_integer))?;
        match constant(&expr) {
            Some(value) => Ok(value),
            // An instance may yet give it a value.
            None if self.is_stand_in(self.context.scope) => Err(Failed),
            None => self.fail(tree.span, "this must be a constant with a value"),
        }
    }

    fn count(&mut self, tree: &'a tree::Expr) -> Checked<usize> {
        let count = self.known(tree, true)?.to_usize().filter(|&count| count > 0);
        count.map_or_else(|| self.fail(tree.span, "this size is out of range: it must be at least 1"), Ok)
    }
}
