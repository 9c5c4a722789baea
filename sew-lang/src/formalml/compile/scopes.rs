//! The tree of machines and states with its instances made, and the lookup of names in it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Checked, Compiler, Failed, Typed};
use crate::Span;
use crate::formalml::program::{SYSTEM, Slot};
use crate::formalml::syntax::tree::{self, Child, Declaration, Name, span_of};
use crate::formalml::types::Type;
use crate::model::{ControlState, StateId, StateKind};

/// What a machine or state counts for in the size of the program.
const PARTS_OF_A_UNIT: usize = 40;

pub(super) struct Scope<'a> {
    pub tree: &'a tree::Unit,
    /// Where names are looked up next. For an instance, that is where its model stands.
    pub outer: Option<StateId>,
    pub arguments: BTreeMap<&'a str, &'a (Name, tree::Expr)>,
    pub members: BTreeMap<String, Member<'a>>,
    pub units: BTreeMap<&'a str, StateId>,
    pub models: BTreeMap<&'a str, &'a tree::Unit>,
    /// The states of which one is active at a time.
    pub region: Vec<StateId>,
    /// The machines, and the states of an `<and>` state, which are all active together.
    pub parallel: Vec<StateId>,
    pub is_in_region: bool,
    pub buffer: Option<usize>,
    /// The id of its first transition.
    pub first_transition: u32,
}

#[derive(Clone)]
pub(super) enum Member<'a> {
    Variable(Slot),
    Constant(Typed),
    /// One for each enum that has this literal.
    Literal(Vec<Typed>),
    Type(Type),
    Port(usize),
    Buffer(usize),
    Routine(&'a tree::Routine),
    /// Its declaration has an error, so its uses need none.
    Broken,
}

/// Which members a lookup is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Value,
    Type,
    Port,
    Buffer,
    Routine,
}

impl Sort {
    fn word(self) -> &'static str {
        ["variable", "type", "port or message", "buffer", "routine"][self as usize]
    }
}

impl Member<'_> {
    fn sort(&self) -> Option<Sort> {
        Some(match self {
            Self::Variable(_) | Self::Constant(_) | Self::Literal(_) => Sort::Value,
            Self::Type(_) => Sort::Type,
            Self::Port(_) => Sort::Port,
            Self::Buffer(_) => Sort::Buffer,
            Self::Routine(_) => Sort::Routine,
            Self::Broken => return None,
        })
    }

    fn is(&self, sort: Sort) -> bool {
        self.sort().is_none_or(|own| own == sort)
    }
}

pub(super) fn is_first(kind: StateKind) -> bool {
    matches!(kind, StateKind::Start | StateKind::Initial)
}

impl<'a> Compiler<'a> {
    pub(super) fn scope(&self, unit: StateId) -> &Scope<'a> {
        &self.scopes[unit as usize]
    }

    pub(super) fn instantiate_system(&mut self, system: &'a tree::Unit, with_stand_ins: bool) {
        self.program.statemachine.name = system.name.text.clone();
        self.instantiate(system, &system.name, None, None, &[]);
        self.instantiated = self.scopes.len();
        if with_stand_ins {
            self.add_stand_ins();
        }
        let mut definitions = BTreeMap::new();
        let mut controls = 0..;
        for (unit, scope) in self.scopes.iter().enumerate() {
            self.program.statemachine.states[unit].definition =
                *definitions.entry(scope.tree.name.span).or_insert(unit as StateId);
            let has_control = !scope.is_in_region || !scope.units.is_empty();
            self.program.controls.push(if has_control { controls.next() } else { None });
        }
    }

    /// The places of the names of the units that are in the tree.
    fn defined(&self) -> BTreeSet<Span> {
        self.scopes.iter().map(|scope| scope.tree.name.span).collect()
    }

    pub(super) fn has_unused_models(&self) -> bool {
        let defined = self.defined();
        self.scopes.iter().flat_map(|scope| scope.models.values()).any(|model| !defined.contains(&model.name.span))
    }

    /// Gives each model that has no instance one that no name leads to, so that its text is checked.
    fn add_stand_ins(&mut self) {
        let (mut defined, mut parent) = (self.defined(), SYSTEM);
        while let Some(scope) = self.scopes.get(parent as usize) {
            for model in scope.models.values().copied().collect::<Vec<_>>() {
                if defined.insert(model.name.span) && self.spend(model.name.span, PARTS_OF_A_UNIT).is_ok() {
                    let unit = self.instantiate(model, &model.name, Some(parent), Some(parent), &[]);
                    self.scopes[unit as usize].is_in_region = model.kind != StateKind::Machine;
                }
            }
            parent += 1;
        }
    }

    pub(super) fn is_stand_in(&self, unit: StateId) -> bool {
        (self.instantiated..self.scopes.len()).contains(&(unit as usize))
    }

    fn instantiate(
        &mut self,
        tree: &'a tree::Unit,
        name: &Name,
        parent: Option<StateId>,
        outer: Option<StateId>,
        arguments: &'a [(Name, tree::Expr)],
    ) -> StateId {
        let unit = self.scopes.len() as StateId;
        let kind = if tree.is_model { StateKind::Instance } else { tree.kind };
        self.program.statemachine.states.push(ControlState { name: name.text.clone(), parent, kind, definition: unit });
        self.scopes.push(Scope {
            tree,
            outer,
            arguments: BTreeMap::new(),
            members: BTreeMap::new(),
            units: BTreeMap::new(),
            models: BTreeMap::new(),
            region: Vec::new(),
            parallel: Vec::new(),
            is_in_region: false,
            buffer: None,
            first_transition: 0,
        });
        for argument @ (name, _) in arguments {
            if self.scopes[unit as usize].arguments.insert(&name.text, argument).is_some() {
                self.complain(name.span, format!("`{}` is given twice", name.text));
            }
        }
        let units =
            || tree.children.iter().filter_map(|child| if let Child::Unit(unit) = child { Some(unit) } else { None });
        for model in units().filter(|child| child.is_model) {
            if self.scopes[unit as usize].models.insert(&model.name.text, model).is_some() {
                self.complain(model.name.span, format!("the model `{}` is declared twice", model.name.text));
            }
        }
        // An `<and>` machine that has a first state is a region all the same.
        let has_region = !tree.is_parallel || units().any(|child| is_first(child.kind));
        for child in &tree.children {
            let _ = self.add_child(unit, child, has_region);
        }
        unit
    }

    fn add_child(&mut self, parent: StateId, child: &'a Child, has_region: bool) -> Checked<()> {
        let (tree, name, outer, arguments) = match child {
            Child::Unit(tree) if tree.is_model => return Ok(()),
            Child::Unit(tree) => (tree, &tree.name, parent, &[][..]),
            Child::Instance { model, name, arguments } => {
                let (outer, tree) = self.model(parent, model)?;
                if self.program.statemachine.lineage(parent).any(|unit| std::ptr::eq(self.scope(unit).tree, tree)) {
                    return self
                        .fail(span_of(model), format!("the model `{}` holds an instance of itself", tree.name.text));
                }
                (tree, name, outer, &arguments[..])
            }
        };
        if self.scope(parent).units.contains_key(&*name.text) {
            return self
                .fail(name.span, format!("`{}` is declared twice in `{}`", name.text, self.program.name(parent)));
        }
        self.spend(name.span, PARTS_OF_A_UNIT + arguments.len() + tree.children.len())?;
        let unit =
            self.nested(name.span, |this| Ok(this.instantiate(tree, name, Some(parent), Some(outer), arguments)))?;
        let is_in_region = has_region && tree.kind != StateKind::Machine;
        self.scopes[unit as usize].is_in_region = is_in_region;
        let scope = &mut self.scopes[parent as usize];
        scope.units.insert(&name.text, unit);
        if is_in_region { &mut scope.region } else { &mut scope.parallel }.push(unit);
        Ok(())
    }

    /// A scope, and those around it.
    pub(super) fn outwards(&self, from: StateId) -> impl Iterator<Item = StateId> {
        std::iter::successors(Some(from), |&unit| self.scope(unit).outer)
    }

    /// The scopes in which the last name of a path is looked up, and that name.
    fn scopes_for<'p>(&mut self, from: StateId, path: &'p [Name]) -> Checked<(Vec<StateId>, &'p Name)> {
        let (name, owners) = path.split_last().ok_or(Failed)?;
        Ok((if owners.is_empty() { self.outwards(from).collect() } else { vec![self.unit(from, owners)?] }, name))
    }

    /// A model, and the unit in which it stands.
    fn model(&mut self, from: StateId, path: &[Name]) -> Checked<(StateId, &'a tree::Unit)> {
        let (scopes, name) = self.scopes_for(from, path)?;
        self.find_model(&scopes, &name.text).map(Ok).unwrap_or_else(|| {
            self.spend(name.span, scopes.iter().map(|&unit| self.scope(unit).models.len()).sum())?;
            let known = scopes.iter().flat_map(|&unit| self.scope(unit).models.keys().copied());
            self.report(self.error(name.span, format!("unknown model `{}`", name.text)).suggest(&name.text, known))
        })
    }

    fn find_model(&self, scopes: &[StateId], name: &str) -> Option<(StateId, &'a tree::Unit)> {
        scopes.iter().find_map(|&unit| Some((unit, *self.scope(unit).models.get(name)?)))
    }

    /// The instances of the model that a name stands for.
    pub(super) fn instances(&self, from: StateId, name: &str) -> Option<Vec<StateId>> {
        let (_, model) = self.find_model(&self.outwards(from).collect::<Vec<_>>(), name)?;
        Some((0..self.scopes.len() as StateId).filter(|&unit| std::ptr::eq(self.scope(unit).tree, model)).collect())
    }

    pub(super) fn find_unit(&self, from: StateId, name: &str) -> Option<StateId> {
        if matches!(name, "self" | "$this") {
            return Some(from);
        }
        self.outwards(from).find_map(|unit| {
            let scope = self.scope(unit);
            scope.units.get(name).copied().or((scope.tree.name.text == name).then_some(unit))
        })
    }

    /// The only machine of this name, wherever it is.
    pub(super) fn find_machine(&self, name: &str) -> Option<StateId> {
        let mut named =
            (0..self.scopes.len() as StateId).filter(|&unit| self.is_machine(unit) && self.program.name(unit) == name);
        named.next().filter(|_| named.next().is_none())
    }

    pub(super) fn is_machine(&self, unit: StateId) -> bool {
        self.scope(unit).tree.kind == StateKind::Machine
    }

    /// The machine or state that a path names.
    pub(super) fn unit(&mut self, from: StateId, path: &[Name]) -> Checked<StateId> {
        let (scopes, name) = self.scopes_for(from, path)?;
        let found = match path {
            [_] => self.find_unit(from, &name.text),
            _ => self.scope(scopes[0]).units.get(&*name.text).copied(),
        };
        if let Some(unit) = found {
            return Ok(unit);
        } else if self.find_model(&scopes, &name.text).is_some() {
            return self.fail(name.span, format!("`{}` is a model: name one of its instances", name.text));
        }
        self.spend(name.span, scopes.iter().map(|&unit| self.scope(unit).units.len()).sum())?;
        let known = scopes.iter().flat_map(|&unit| self.scope(unit).units.keys().copied());
        self.report(
            self.error(name.span, format!("unknown machine or state `{}`", name.text)).suggest(&name.text, known),
        )
    }

    /// The first of the scopes that has such a member, and the member.
    pub(super) fn find(
        &self,
        scopes: impl IntoIterator<Item = StateId>,
        name: &str,
        sort: Sort,
    ) -> Option<(StateId, Member<'a>)> {
        let mut named = scopes.into_iter().filter_map(|unit| Some((unit, self.scope(unit).members.get(name)?)));
        named.find(|(_, member)| member.is(sort)).map(|(unit, member)| (unit, member.clone()))
    }

    /// The member that a path names, and the unit that has it.
    pub(super) fn member(&mut self, path: &[Name], sort: Sort) -> Checked<(StateId, Member<'a>)> {
        let (scopes, name) = self.scopes_for(self.context.scope, path)?;
        self.member_of(scopes, name, sort)
    }

    pub(super) fn member_of(
        &mut self,
        mut scopes: Vec<StateId>,
        name: &Name,
        sort: Sort,
    ) -> Checked<(StateId, Member<'a>)> {
        let text = &*name.text;
        let mut found = self.find(scopes.iter().copied(), text, sort);
        if found.is_none() && self.sees_everything && scopes == [SYSTEM] {
            scopes = (0..self.scopes.len() as StateId).collect();
            let mut all = scopes.iter().filter_map(|&unit| self.find([unit], text, sort));
            found = all.next();
            if all.any(|(_, member)| !matches!(member, Member::Literal(_))) {
                return self.fail(name.span, format!("several machines have a `{text}`: write `machine.{text}`"));
            }
        }
        match found {
            Some((_, Member::Broken)) => Err(Failed),
            Some(found) => Ok(found),
            None => self.unknown(&scopes, name, sort),
        }
    }

    fn unknown<T>(&mut self, scopes: &[StateId], name: &Name, sort: Sort) -> Checked<T> {
        let (text, word) = (&*name.text, sort.word());
        self.spend(name.span, scopes.iter().map(|&unit| self.scope(unit).tree.declarations.len()).sum())?;
        self.spend(name.span, self.context.locals.size())?;
        let members = || scopes.iter().flat_map(|&unit| &self.scope(unit).members);
        if let Some(other) = members().find(|(known, _)| *known == text).and_then(|(_, member)| member.sort()) {
            return self.fail(name.span, format!("`{text}` is a {}, not a {word}", other.word()));
        }
        let mut declarations = scopes.iter().flat_map(|&unit| &self.scope(unit).tree.declarations);
        if declarations.any(|declaration| declared_name(declaration).text == text) {
            return self.fail(name.span, format!("`{text}` is used before its declaration"));
        }
        let known = members().filter(|(_, member)| member.is(sort)).map(|(known, _)| &**known);
        let locals = self.context.locals.keys().copied();
        let built_in = super::declarations::BUILT_IN.iter().copied().filter(|_| sort == Sort::Type);
        let error = self
            .error(name.span, format!("unknown {word} `{text}`"))
            .suggest(text, known.chain(locals).chain(built_in));
        self.report(error)
    }
}

pub(super) fn declared_name(declaration: &Declaration) -> &Name {
    match declaration {
        Declaration::Type(name, _) | Declaration::Port { name, .. } | Declaration::Buffer(name, _) => name,
        Declaration::Variable(variable) => &variable.name,
        Declaration::Routine(routine) => &routine.name,
    }
}
