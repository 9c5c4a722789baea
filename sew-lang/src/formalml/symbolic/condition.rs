//! Conditions on numbers, with every negation pushed into the comparisons.

use std::fmt;
use std::rc::Rc;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{One, Signed, Zero};

use super::number::{Atom, Extent, Number, Symbol, divide};
use crate::formalml::types::Type;

/// How a number compares with zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Relation {
    Zero,
    NotZero,
    AtMostZero,
    Negative,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Condition {
    Constant(bool),
    Compare(Number, Relation),
    All(Rc<[Condition]>),
    Any(Rc<[Condition]>),
}

impl Relation {
    fn holds(self, value: &BigRational) -> bool {
        match self {
            Self::Zero => value.is_zero(),
            Self::NotZero => !value.is_zero(),
            Self::AtMostZero => !value.is_positive(),
            Self::Negative => value.is_negative(),
        }
    }

    fn is_order(self) -> bool {
        matches!(self, Self::AtMostZero | Self::Negative)
    }

    /// The answer for every value between two bounds, if it is the same for all.
    pub(super) fn decide(self, [low, high]: [Option<BigRational>; 2]) -> Option<bool> {
        if self.is_order() {
            let always = high.is_some_and(|high| self.holds(&high));
            return (always || low.is_some_and(|low| !self.holds(&low))).then_some(always);
        }
        (low.is_some_and(|low| low.is_positive()) || high.is_some_and(|high| high.is_negative()))
            .then_some(self == Self::NotZero)
    }
}

impl Condition {
    /// The comparison in its normal form: the coefficients are whole and share no factor, and so is the constant where
    /// only integers are involved.
    pub(super) fn compare(number: Number, mut relation: Relation) -> Self {
        let Some((_, first)) = number.terms().first() else { return Self::Constant(relation.holds(number.constant())) };
        let coefficients = || number.terms().iter().map(|(_, coefficient)| coefficient);
        let is_reduced =
            coefficients().all(BigRational::is_integer) && coefficients().any(|it| it.numer().magnitude().is_one());
        let mut factor = if is_reduced {
            BigRational::one()
        } else {
            let above = coefficients().fold(BigInt::one(), |multiple, it| multiple.lcm(it.denom()));
            BigRational::new(above, coefficients().fold(BigInt::zero(), |divisor, it| divisor.gcd(it.numer())))
        };
        if !relation.is_order() && first.is_negative() {
            factor = -factor;
        }
        let mut number = if factor.is_one() { number } else { number.scaled(&factor) };
        let constant = number.constant();
        if (relation == Relation::Negative || !constant.is_integer())
            && number.terms().iter().all(|(atom, _)| atom.is_integer())
        {
            if !relation.is_order() {
                return Self::Constant(relation == Relation::NotZero);
            }
            let floor = if constant.is_integer() {
                constant.numer().clone()
            } else {
                constant.numer().div_floor(constant.denom())
            };
            number = Number::new(number.terms().to_vec(), (floor + BigInt::one()).into());
            relation = Relation::AtMostZero;
        }
        relation
            .decide([false, true].map(|is_upper| number.bound(is_upper)))
            .map_or(Self::Compare(number, relation), Self::Constant)
    }

    pub fn equal(a: &Number, b: &Number) -> Self {
        Self::between(a, b, Relation::Zero)
    }

    pub fn less(a: &Number, b: &Number) -> Self {
        Self::between(a, b, Relation::Negative)
    }

    pub fn at_most(a: &Number, b: &Number) -> Self {
        Self::between(a, b, Relation::AtMostZero)
    }

    fn between(a: &Number, b: &Number, relation: Relation) -> Self {
        Self::compare(a.minus(b), relation)
    }

    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(true, conditions)
    }

    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::join(false, conditions)
    }

    fn join(is_all: bool, conditions: impl IntoIterator<Item = Self>) -> Self {
        let mut parts = Vec::new();
        for condition in conditions {
            match (condition, is_all) {
                (Self::Constant(holds), _) if holds == is_all => {}
                (decided @ Self::Constant(_), _) => return decided,
                (Self::All(inner), true) | (Self::Any(inner), false) => parts.extend_from_slice(&inner),
                (other, _) => parts.push(other),
            }
        }
        parts.dedup();
        match parts.len() {
            0 => Self::Constant(is_all),
            1 => parts.remove(0),
            _ if is_all => Self::All(parts.into()),
            _ => Self::Any(parts.into()),
        }
    }

    pub fn negated(&self) -> Self {
        let opposite = |number: &Number, relation| Self::compare(number.scaled(&-BigRational::one()), relation);
        match self {
            Self::Constant(holds) => Self::Constant(!holds),
            Self::Compare(number, Relation::Zero) => Self::Compare(number.clone(), Relation::NotZero),
            Self::Compare(number, Relation::NotZero) => Self::Compare(number.clone(), Relation::Zero),
            Self::Compare(number, Relation::AtMostZero) => opposite(number, Relation::Negative),
            Self::Compare(number, Relation::Negative) => opposite(number, Relation::AtMostZero),
            Self::All(parts) => Self::any(parts.iter().map(Self::negated)),
            Self::Any(parts) => Self::all(parts.iter().map(Self::negated)),
        }
    }

    /// `then` where this holds, and `otherwise` elsewhere.
    pub fn choose(&self, then: Self, otherwise: Self) -> Self {
        if then == otherwise {
            then
        } else {
            Self::any([Self::all([self.clone(), then]), Self::all([self.negated(), otherwise])])
        }
    }

    /// What the type of a symbol says beyond its bounds: an enum may leave numbers out.
    pub(super) fn among_literals(symbol: &Symbol) -> Self {
        let Type::Enum(kind) = symbol.kind() else { return Self::Constant(true) };
        if kind.literals.windows(2).all(|pair| (&pair[1].1 - &pair[0].1).is_one()) {
            return Self::Constant(true);
        }
        Self::any(kind.literals.iter().map(|(_, value)| Self::equal(&symbol.clone().into(), &value.clone().into())))
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Self] {
        match self {
            Self::Constant(true) => &[],
            Self::All(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    pub(super) fn holds_for(&self, atoms: &impl Fn(&Atom) -> BigRational) -> bool {
        match self {
            Self::Constant(holds) => *holds,
            Self::Compare(number, relation) => relation.holds(&number.total(atoms)),
            Self::All(parts) => parts.iter().all(|part| part.holds_for(atoms)),
            Self::Any(parts) => parts.iter().any(|part| part.holds_for(atoms)),
        }
    }

    pub fn holds(&self, symbols: &impl Fn(&Symbol) -> BigRational) -> bool {
        self.holds_for(&|atom| atom.value(symbols))
    }

    /// Whether this holds, if it is a comparison that the equation `known` settles.
    pub(super) fn decided_by(&self, known: &Self) -> Option<bool> {
        let (Self::Compare(number, relation), Self::Compare(zero, Relation::Zero)) = (self, known) else { return None };
        let ((atom, own), (other, theirs)) = (number.terms().first()?, zero.terms().first()?);
        let rest = (atom == other).then(|| number.plus_times(zero, &-divide(own, theirs)))?;
        Some(relation.holds(rest.as_constant()?))
    }

    /// This with another number in each comparison.
    fn mapped(&self, replace: &impl Fn(&Number) -> Number) -> Self {
        match self {
            Self::Constant(_) => self.clone(),
            Self::Compare(number, relation) => Self::compare(replace(number), *relation),
            Self::All(parts) => Self::all(parts.iter().map(|part| part.mapped(replace))),
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.mapped(replace))),
        }
    }

    /// This with some of its atoms replaced by numbers.
    pub(super) fn with(&self, known: &impl Fn(&Atom) -> Option<BigRational>) -> Self {
        self.mapped(&|number| number.with(known))
    }

    pub(super) fn substituted(&self, symbol: &Symbol, value: &Number) -> Self {
        self.mapped(&|number| number.substituted(symbol, value))
    }

    /// Visits the atoms of its comparisons, but not those within them.
    pub(super) fn for_each_atom(&self, visit: &mut dyn FnMut(&Atom)) {
        match self {
            Self::Constant(_) => {}
            Self::Compare(number, _) => number.terms().iter().for_each(|(atom, _)| visit(atom)),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.for_each_atom(visit)),
        }
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(&Symbol)) {
        self.for_each_atom(&mut |atom| atom.for_each_symbol(visit));
    }

    pub fn extent(&self) -> Extent {
        match self {
            Self::Constant(_) => Extent::over([]),
            Self::Compare(number, _) => number.extent(),
            Self::All(parts) | Self::Any(parts) => Extent::over(parts.iter().map(Self::extent)),
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (number, relation) = match self {
            Self::Constant(holds) => return write!(f, "{holds}"),
            Self::Compare(number, relation) => (number, *relation),
            Self::All(parts) | Self::Any(parts) => {
                let parts: Vec<_> = parts.iter().map(Self::to_string).collect();
                return write!(f, "({})", parts.join(if matches!(self, Self::All(_)) { " && " } else { " || " }));
            }
        };
        let is_mirrored = number.terms().first().is_some_and(|(_, first)| first.is_negative());
        let number = if is_mirrored { number.scaled(&-BigRational::one()) } else { number.clone() };
        let (left, right) = (Number::new(number.terms().to_vec(), BigRational::zero()), -number.constant());
        let operator = [["==", "!=", "<=", "<"], ["==", "!=", ">=", ">"]][usize::from(is_mirrored)][relation as usize];
        match left.terms() {
            [(Atom::Symbol(symbol), _)] if *symbol.kind() == Type::Bool => {
                write!(f, "{}{left}", if self.holds(&|_| BigRational::one()) { "" } else { "!" })
            }
            [(Atom::Symbol(symbol), factor)]
                if factor.is_one()
                    && let Some(literal) = symbol.kind().literal(&right) =>
            {
                write!(f, "{left} {operator} {literal}")
            }
            _ => write!(f, "{left} {operator} {right}"),
        }
    }
}
