//! Exact numbers over symbols: a constant plus multiples of atoms. Equal sums have equal forms.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use rustc_hash::FxHasher;

use super::choice::Choice;
use crate::formalml::program::Operator;
use crate::formalml::types::{Range, Type};

/// An unknown value of a type without parts. A boolean is 0 or 1, and a string is its code.
#[derive(Clone, Debug)]
pub struct Symbol(u64, Rc<(String, Type, Range)>);

impl Symbol {
    pub fn new(id: u64, name: String, kind: Type) -> Self {
        let range = kind.range();
        Self(id, Rc::new((name, kind, range)))
    }

    pub fn id(&self) -> u64 {
        self.0
    }

    pub fn kind(&self) -> &Type {
        &self.1.1
    }

    pub fn range(&self) -> &Range {
        &self.1.2
    }
}

impl PartialEq for Symbol {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Symbol {}

impl PartialOrd for Symbol {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Symbol {
    fn cmp(&self, other: &Self) -> Ordering {
        self.id().cmp(&other.id())
    }
}

impl Hash for Symbol {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.id());
    }
}

/// What a sum cannot take apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    Symbol(Symbol),
    /// See [`apply`] for the operators.
    Operation(Operator, Number, Number),
    Choice(Choice),
}

/// The size of a term if nothing were shared, and its depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    pub size: usize,
    pub depth: usize,
}

impl Extent {
    /// Of a node with these below it.
    pub fn over(parts: impl IntoIterator<Item = Self>) -> Self {
        let grow = |whole: Self, part: Self| Self {
            size: whole.size.saturating_add(part.size),
            depth: whole.depth.max(part.depth + 1),
        };
        parts.into_iter().fold(Self { size: 1, depth: 0 }, grow)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(Rc<Sum>);

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if Rc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Sum {
    /// Of the terms alone, so that sums that differ only in their constant sort together.
    hash: u64,
    /// By rising atom, with no coefficient of zero.
    terms: Vec<(Atom, BigRational)>,
    constant: BigRational,
    extent: Extent,
}

/// A rational's own hash divides, to make unreduced fractions agree. Ours are reduced.
fn hash_rational(value: &BigRational, state: &mut impl Hasher) {
    (value.numer(), value.denom()).hash(state);
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
        hash_rational(&self.0.constant, state);
    }
}

/// Most numbers are whole, and the rationals' own operators would still reduce each result.
pub fn add(a: &BigRational, b: &BigRational) -> BigRational {
    if a.is_integer() && b.is_integer() { (a.numer() + b.numer()).into() } else { a + b }
}

pub fn multiply(a: &BigRational, b: &BigRational) -> BigRational {
    if a.is_integer() && b.is_integer() { (a.numer() * b.numer()).into() } else { a * b }
}

/// Most divisors are the coefficient 1 or -1.
pub fn divide(a: &BigRational, b: &BigRational) -> BigRational {
    if b.is_integer() && b.numer().magnitude().is_one() { multiply(a, b) } else { a / b }
}

/// The operations that are not linear. Nothing reads the result for a zero divisor, which is zero.
fn apply(operator: Operator, a: &BigRational, b: &BigRational) -> BigRational {
    match operator {
        Operator::Divide | Operator::Quotient if b.is_zero() => BigRational::zero(),
        Operator::Divide => a / b,
        Operator::Quotient => (a / b).trunc(),
        Operator::BitAnd => (a.to_integer() & b.to_integer()).into(),
        Operator::BitOr => (a.to_integer() | b.to_integer()).into(),
        Operator::BitXor => (a.to_integer() ^ b.to_integer()).into(),
        _ => multiply(a, b),
    }
}

impl Atom {
    pub fn is_integer(&self) -> bool {
        match self {
            Self::Symbol(symbol) => symbol.range().is_integer,
            Self::Operation(Operator::Multiply, a, b) => a.is_integer() && b.is_integer(),
            Self::Operation(operator, ..) => *operator != Operator::Divide,
            Self::Choice(choice) => choice.is_integer,
        }
    }

    /// Its least and its greatest value, as far as the types say.
    pub fn bounds(&self) -> [Option<&BigRational>; 2] {
        match self {
            Self::Symbol(symbol) => [symbol.range().low.as_ref(), symbol.range().high.as_ref()],
            Self::Operation(..) => [None; 2],
            Self::Choice(choice) => choice.bounds.each_ref().map(Option::as_ref),
        }
    }

    fn extent(&self) -> Extent {
        match self {
            Self::Symbol(_) => Extent::over([]),
            Self::Operation(_, a, b) => Extent::over([a.extent(), b.extent()]),
            Self::Choice(choice) => choice.extent,
        }
    }

    pub fn value(&self, symbols: &impl Fn(&Symbol) -> BigRational) -> BigRational {
        match self {
            Self::Symbol(symbol) => symbols(symbol),
            Self::Operation(operator, a, b) => apply(*operator, &a.value(symbols), &b.value(symbols)),
            Self::Choice(choice) => choice.arm(choice.test.holds(symbols)).value(symbols),
        }
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(&Symbol)) {
        match self {
            Self::Symbol(symbol) => visit(symbol),
            Self::Operation(_, a, b) => [a, b].into_iter().for_each(|operand| operand.for_each_symbol(visit)),
            Self::Choice(choice) => {
                choice.test.for_each_symbol(visit);
                choice.arms.iter().for_each(|arm| arm.for_each_symbol(visit));
            }
        }
    }
}

impl From<BigRational> for Number {
    fn from(constant: BigRational) -> Self {
        Self::new(Vec::new(), constant)
    }
}

impl From<Atom> for Number {
    fn from(atom: Atom) -> Self {
        Self::new(vec![(atom, BigRational::one())], BigRational::zero())
    }
}

impl From<Symbol> for Number {
    fn from(symbol: Symbol) -> Self {
        Atom::Symbol(symbol).into()
    }
}

impl Number {
    pub(super) fn new(terms: Vec<(Atom, BigRational)>, constant: BigRational) -> Self {
        let mut hasher = FxHasher::default();
        for (atom, coefficient) in &terms {
            atom.hash(&mut hasher);
            hash_rational(coefficient, &mut hasher);
        }
        let mut extent = Extent::over(terms.iter().map(|(atom, _)| atom.extent()));
        // Each whole byte of a number counts, so that a value that keeps doubling is stopped too.
        let numbers = terms.iter().map(|(_, coefficient)| coefficient).chain([&constant]);
        extent.size +=
            numbers.map(|number| (number.numer().bits() + number.denom().bits()) as usize / 8).sum::<usize>();
        Self(Rc::new(Sum { hash: hasher.finish(), terms, constant, extent }))
    }

    pub(super) fn terms(&self) -> &[(Atom, BigRational)] {
        &self.0.terms
    }

    pub(super) fn constant(&self) -> &BigRational {
        &self.0.constant
    }

    pub fn as_constant(&self) -> Option<&BigRational> {
        self.terms().is_empty().then_some(self.constant())
    }

    pub fn extent(&self) -> Extent {
        self.0.extent
    }

    pub(super) fn is_integer(&self) -> bool {
        self.constant().is_integer()
            && self.terms().iter().all(|(atom, coefficient)| coefficient.is_integer() && atom.is_integer())
    }

    /// This plus a multiple of the other.
    pub(super) fn plus_times(&self, other: &Self, factor: &BigRational) -> Self {
        let mut terms = Vec::with_capacity(self.terms().len() + other.terms().len());
        let mut own = self.terms().iter().peekable();
        for (atom, coefficient) in other.terms() {
            terms.extend(std::iter::from_fn(|| own.next_if(|(next, _)| next < atom)).cloned());
            let mut sum = multiply(coefficient, factor);
            if let Some((_, same)) = own.next_if(|(next, _)| next == atom) {
                sum = add(&sum, same);
            }
            if !sum.is_zero() {
                terms.push((atom.clone(), sum));
            }
        }
        terms.extend(own.cloned());
        Self::new(terms, add(self.constant(), &multiply(other.constant(), factor)))
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.plus_times(other, &BigRational::one())
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.plus_times(other, &-BigRational::one())
    }

    pub fn scaled(&self, factor: &BigRational) -> Self {
        let terms = self.terms().iter().filter(|_| !factor.is_zero());
        let terms = terms.map(|(atom, coefficient)| (atom.clone(), multiply(coefficient, factor)));
        Self::new(terms.collect(), multiply(self.constant(), factor))
    }

    /// A product, a quotient or a bitwise operation.
    pub fn operation(operator: Operator, a: &Self, b: &Self) -> Self {
        match (operator, a.as_constant(), b.as_constant()) {
            (_, Some(a), Some(b)) => apply(operator, a, b).into(),
            (Operator::Multiply, Some(factor), _) => b.scaled(factor),
            (Operator::Multiply, _, Some(factor)) => a.scaled(factor),
            (Operator::Divide, _, Some(divisor)) if !divisor.is_zero() => a.scaled(&divisor.recip()),
            (Operator::Divide | Operator::Quotient, ..) => Atom::Operation(operator, a.clone(), b.clone()).into(),
            _ => Atom::Operation(operator, a.min(b).clone(), a.max(b).clone()).into(),
        }
    }

    /// This with another number for each of its atoms.
    fn mapped(&self, replace: impl Fn(&Atom) -> Self) -> Self {
        let constant = Self::from(self.constant().clone());
        self.terms().iter().fold(constant, |sum, (atom, coefficient)| sum.plus_times(&replace(atom), coefficient))
    }

    pub fn substituted(&self, symbol: &Symbol, value: &Self) -> Self {
        let inner = |number: &Self| number.substituted(symbol, value);
        self.mapped(|atom| match atom {
            Atom::Symbol(own) if own == symbol => value.clone(),
            Atom::Symbol(_) => atom.clone().into(),
            Atom::Operation(operator, a, b) => Self::operation(*operator, &inner(a), &inner(b)),
            Atom::Choice(it) => {
                Self::choice(&it.test.substituted(symbol, value), &inner(it.arm(true)), &inner(it.arm(false)))
            }
        })
    }

    /// This with some of its atoms replaced by numbers.
    pub(super) fn with(&self, known: &impl Fn(&Atom) -> Option<BigRational>) -> Self {
        let (mut terms, mut constant) = (Vec::new(), self.constant().clone());
        for (atom, coefficient) in self.terms() {
            match known(atom) {
                Some(value) => constant = add(&constant, &multiply(coefficient, &value)),
                None => terms.push((atom.clone(), coefficient.clone())),
            }
        }
        if terms.len() == self.terms().len() { self.clone() } else { Self::new(terms, constant) }
    }

    pub(super) fn total(&self, atoms: &impl Fn(&Atom) -> BigRational) -> BigRational {
        self.terms()
            .iter()
            .fold(self.constant().clone(), |sum, (atom, coefficient)| add(&sum, &multiply(coefficient, &atoms(atom))))
    }

    pub fn value(&self, symbols: &impl Fn(&Symbol) -> BigRational) -> BigRational {
        self.total(&|atom| atom.value(symbols))
    }

    /// The greatest value that the types of its symbols allow, or else the least.
    pub(super) fn bound(&self, is_upper: bool) -> Option<BigRational> {
        self.bound_by(is_upper, &|atom, is_upper| atom.bounds()[usize::from(is_upper)].map(Cow::Borrowed))
    }

    /// The same, from such a bound for each atom.
    pub(super) fn bound_by<'a>(
        &'a self,
        is_upper: bool,
        atoms: &impl Fn(&'a Atom, bool) -> Option<Cow<'a, BigRational>>,
    ) -> Option<BigRational> {
        self.terms().iter().try_fold(self.constant().clone(), |sum, (atom, coefficient)| {
            let bound = atoms(atom, is_upper == coefficient.is_positive())?;
            Some(add(&sum, &multiply(coefficient, &bound)))
        })
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(&Symbol)) {
        self.terms().iter().for_each(|(atom, _)| atom.for_each_symbol(visit));
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Symbol(symbol) => write!(f, "{}#{}", symbol.1.0, symbol.id()),
            Self::Choice(choice) => write!(f, "({} ? {} : {})", choice.test, choice.arm(true), choice.arm(false)),
            Self::Operation(operator, a, b) => {
                let operator = match operator {
                    Operator::Multiply => "*",
                    Operator::BitAnd => "&",
                    Operator::BitOr => "|",
                    Operator::BitXor => "^",
                    _ => "/",
                };
                let [a, b] = [a, b]
                    .map(|it| Some(it.to_string()).filter(|text| !text.contains(' ')).unwrap_or(format!("({it})")));
                write!(f, "({a} {operator} {b})")
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let constant = (self.terms().is_empty() || !self.constant().is_zero()).then_some((None, self.constant()));
        let terms = self.terms().iter().map(|(atom, coefficient)| (Some(atom), coefficient));
        for (position, (atom, coefficient)) in terms.chain(constant).enumerate() {
            f.write_str(
                [["", "-"], [" + ", " - "]][usize::from(position > 0)][usize::from(coefficient.is_negative())],
            )?;
            match (atom, coefficient.abs()) {
                (None, constant) => write!(f, "{constant}")?,
                (Some(atom), factor) if factor.is_one() => write!(f, "{atom}")?,
                (Some(atom), factor) => write!(f, "{factor} * {atom}")?,
            }
        }
        Ok(())
    }
}
