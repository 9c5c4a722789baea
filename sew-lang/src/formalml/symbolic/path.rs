//! A path condition, together with values that satisfy it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use num_rational::BigRational;
use num_traits::Signed;
use rpds::{List, RedBlackTreeMap};
use rustc_hash::FxHashSet;
use s2e_core::solver::Solver;

use super::choice::looser;
use super::condition::Relation;
use super::eliminate::Solution;
use super::number::{Atom, Number, Symbol};
use super::{Condition, Doubt, bit_vectors, eliminate};

/// Cloning takes constant time.
#[derive(Clone, Default)]
pub struct Path {
    /// The newest first, each with whether it is timed.
    conditions: List<(Condition, bool)>,
    /// The symbols that they mention.
    symbols: RedBlackTreeMap<Symbol, Known>,
}

#[derive(Clone)]
struct Known {
    value: Rc<BigRational>,
    conditions: List<Condition>,
    /// The tightest lower and upper bound that a condition on it alone gives, if that is tighter than its type's.
    bounds: [Option<Rc<BigRational>>; 2],
}

type Values = BTreeMap<Symbol, BigRational>;

impl Path {
    /// The number of conditions, which only grows along a path.
    pub fn len(&self) -> usize {
        self.conditions.len()
    }

    /// The conditions after the first `count`, the oldest first, each with whether it is timed.
    pub fn since(&self, count: usize) -> impl Iterator<Item = &(Condition, bool)> {
        self.conditions.iter().take(self.len() - count).collect::<Vec<_>>().into_iter().rev()
    }

    pub fn mentions(&self, symbol: &Symbol) -> bool {
        self.symbols.contains_key(symbol)
    }

    /// These values satisfy every condition.
    pub fn value(&self, symbol: &Symbol) -> BigRational {
        self.symbols.get(symbol).map_or_else(|| symbol.kind().simplest(), |known| BigRational::clone(&known.value))
    }

    /// The symbols that have another value on the other path.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Symbol> {
        let differing = |(one, other): (&'a Self, &'a Self)| {
            let differs = move |(symbol, own): &(&Symbol, &Known)| match other.symbols.get(*symbol) {
                Some(theirs) => !Rc::ptr_eq(&own.value, &theirs.value) && own.value != theirs.value,
                None => *own.value != symbol.kind().simplest(),
            };
            one.symbols.iter().filter(differs).map(|(symbol, _)| symbol)
        };
        [(self, other), (other, self)].into_iter().flat_map(differing).collect()
    }

    /// Adds a condition if it can hold, and says whether it can. If not, the path stays as it was.
    pub fn assume(&mut self, solver: &mut Solver, condition: &Condition, is_timed: bool) -> Result<bool, Doubt> {
        if let Condition::Constant(holds) = condition {
            return Ok(*holds);
        }
        let (broken, mut kept): (Vec<_>, Vec<_>) =
            condition.conjuncts().iter().cloned().partition(|part| !part.holds(&|symbol| self.value(symbol)));
        if broken.iter().any(|part| self.is_out_of_bounds(part)) {
            return Ok(false);
        }
        kept.retain(|part| !self.has(part));
        let is_satisfied = broken.is_empty();
        let new = [broken, kept].concat();
        if !is_satisfied {
            let Some(values) = self.solve(solver, &new)? else { return Ok(false) };
            for (symbol, value) in values {
                if self.value(&symbol) != value {
                    self.entry(&symbol).value = value.into();
                }
            }
        }
        for part in condition.conjuncts().iter().filter(|part| new.contains(part)) {
            for symbol in symbols_of([part]) {
                self.entry(&symbol).conditions.push_front_mut(part.clone());
            }
            self.tighten(part);
            self.conditions.push_front_mut((part.clone(), is_timed));
        }
        Ok(true)
    }

    /// Notes the bounds that a new condition puts on a single symbol, whose coefficient is then 1 or -1.
    fn tighten(&mut self, condition: &Condition) {
        let Condition::Compare(number, relation) = condition else { return };
        let [(atom @ Atom::Symbol(symbol), sign)] = number.terms() else { return };
        let bound = if sign.is_positive() { -number.constant() } else { number.constant().clone() };
        for is_upper in [false, true] {
            let applies =
                *relation == Relation::Zero || *relation != Relation::NotZero && is_upper == sign.is_positive();
            if applies && self.atom_bound(atom, is_upper).is_none_or(|old| *old != bound && (bound < *old) == is_upper)
            {
                self.entry(symbol).bounds[usize::from(is_upper)] = Some(bound.clone().into());
            }
        }
    }

    fn atom_bound<'a>(&'a self, atom: &'a Atom, is_upper: bool) -> Option<Cow<'a, BigRational>> {
        let stated = match atom {
            Atom::Symbol(symbol) => self.symbols.get(symbol).and_then(|it| it.bounds[usize::from(is_upper)].as_deref()),
            Atom::Operation(..) => None,
            Atom::Choice(it) => {
                return looser(it.arms.each_ref().map(|arm| self.bound(arm, is_upper)), is_upper).map(Cow::Owned);
            }
        };
        stated.or(atom.bounds()[usize::from(is_upper)]).map(Cow::Borrowed)
    }

    fn bound(&self, number: &Number, is_upper: bool) -> Option<BigRational> {
        number.bound_by(is_upper, &|atom, is_upper| self.atom_bound(atom, is_upper))
    }

    /// Whether the bounds on single symbols rule out a condition. That takes one pass over a sum, where elimination
    /// would gather every condition on each of its terms.
    fn is_out_of_bounds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::Constant(holds) => !holds,
            Condition::Compare(number, relation) => {
                relation.decide([false, true].map(|is_upper| self.bound(number, is_upper))) == Some(false)
            }
            Condition::All(parts) => parts.iter().any(|part| self.is_out_of_bounds(part)),
            Condition::Any(parts) => parts.iter().all(|part| self.is_out_of_bounds(part)),
        }
    }

    fn entry(&mut self, symbol: &Symbol) -> &mut Known {
        if !self.mentions(symbol) {
            self.symbols.insert_mut(
                symbol.clone(),
                Known { value: self.value(symbol).into(), conditions: List::new(), bounds: [None, None] },
            );
        }
        self.symbols.get_mut(symbol).expect("it was just inserted")
    }

    fn conditions_on(&self, symbol: &Symbol) -> impl Iterator<Item = &Condition> {
        self.symbols.get(symbol).into_iter().flat_map(|known| &known.conditions)
    }

    /// Whether this very condition is one of the path's.
    pub fn has(&self, condition: &Condition) -> bool {
        symbols_of([condition]).last().is_some_and(|newest| self.conditions_on(newest).any(|known| known == condition))
    }

    /// New values for some symbols, under which the new conditions hold too.
    ///
    /// Most guards are settled by the conditions next to them, so the search starts there and widens. That keeps a step
    /// far down a long path as cheap as one near the root.
    fn solve(&self, solver: &mut Solver, new: &[Condition]) -> Result<Option<Values>, Doubt> {
        let (mut conditions, mut seen) = (new.to_vec(), FxHashSet::default());
        let (mut border, mut free): (BTreeSet<_>, _) =
            symbols_of(new).into_iter().partition(|symbol| self.mentions(symbol));
        while !border.is_empty() {
            let fixed = |atom: &Atom| {
                let mut is_fixed = true;
                atom.for_each_symbol(&mut |symbol| is_fixed &= !free.contains(symbol));
                is_fixed.then(|| atom.value(&|symbol| self.value(symbol)))
            };
            if !free.is_empty()
                && let Ok(Some(solution)) = eliminate::solve(&conditions, &fixed)
                && let Some(values) = self.checked(&solution, &free, &conditions)
            {
                return Ok(Some(values));
            } else if conditions.len() > new.len() && matches!(eliminate::solve(&conditions, &|_| None), Ok(None)) {
                return Ok(None);
            }
            let enough = 2 * conditions.len();
            while conditions.len() < enough
                && let Some(newest) = border.pop_last()
            {
                let added = conditions.len();
                conditions.extend(self.conditions_on(&newest).filter(|&condition| seen.insert(condition)).cloned());
                free.insert(newest);
                border.extend(symbols_of(&conditions[added..]).into_iter().filter(|symbol| !free.contains(symbol)));
            }
        }
        match eliminate::solve(&conditions, &|_| None) {
            Ok(None) => Ok(None),
            Ok(Some(solution)) if let Some(values) = self.checked(&solution, &free, &conditions) => Ok(Some(values)),
            _ => {
                let solution = bit_vectors::solve(solver, &conditions)?;
                solution.map(|solution| self.checked(&solution, &free, &conditions).ok_or(Doubt::Solver)).transpose()
            }
        }
    }

    /// The values of the free symbols in a solution, if they satisfy the conditions in exact arithmetic.
    fn checked(&self, solution: &Solution, free: &BTreeSet<Symbol>, conditions: &[Condition]) -> Option<Values> {
        let solved = |symbol: &Symbol| {
            solution.get(&Atom::Symbol(symbol.clone())).cloned().unwrap_or_else(|| symbol.kind().simplest())
        };
        let values: Values = free.iter().map(|symbol| (symbol.clone(), solved(symbol))).collect();
        let value = |symbol: &Symbol| values.get(symbol).cloned().unwrap_or_else(|| self.value(symbol));
        let is_typed = values
            .iter()
            .all(|(symbol, own)| symbol.range().contains(own) && Condition::among_literals(symbol).holds(&value));
        (is_typed && conditions.iter().all(|condition| condition.holds(&value))).then_some(values)
    }
}

fn symbols_of<'a>(conditions: impl IntoIterator<Item = &'a Condition>) -> BTreeSet<Symbol> {
    let mut symbols = BTreeSet::new();
    conditions
        .into_iter()
        .for_each(|condition| condition.for_each_symbol(&mut |symbol| _ = symbols.insert(symbol.clone())));
    symbols
}
