//! The types of a model's values.

use std::fmt;
use std::rc::Rc;

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive, Zero};

pub use super::syntax::tree::Discipline;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Number(Rc<Range>),
    /// A rational that grows with time.
    Clock,
    Char,
    Text,
    Enum(Rc<Enum>),
    Struct(Rc<Struct>),
    Array(Rc<Type>, usize),
    /// With its capacity.
    Collection(Discipline, Rc<Type>, Option<usize>),
}

/// A set of numbers. The bounds are inclusive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Range {
    pub is_integer: bool,
    pub low: Option<BigRational>,
    pub high: Option<BigRational>,
}

#[derive(Debug, PartialEq)]
pub struct Enum {
    pub name: String,
    /// There is at least one.
    pub literals: Vec<(String, BigRational)>,
}

#[derive(Debug, PartialEq)]
pub struct Struct {
    pub name: String,
    pub fields: Vec<(String, Type)>,
}

pub fn whole(value: impl Into<num_bigint::BigInt>) -> BigRational {
    BigRational::from_integer(value.into())
}

impl Range {
    pub fn contains(&self, value: &BigRational) -> bool {
        (!self.is_integer || value.is_integer())
            && self.low.as_ref().is_none_or(|low| low <= value)
            && self.high.as_ref().is_none_or(|high| value <= high)
    }

    /// The numbers that both have, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let is_integer = self.is_integer || other.is_integer;
        let low = self.low.iter().chain(&other.low).max().map(|low| if is_integer { low.ceil() } else { low.clone() });
        let high =
            self.high.iter().chain(&other.high).min().map(|high| if is_integer { high.floor() } else { high.clone() });
        low.as_ref().zip(high.as_ref()).is_none_or(|(low, high)| low <= high).then_some(Self { is_integer, low, high })
    }
}

impl Type {
    pub fn number(is_integer: bool) -> Self {
        Self::Number(Range { is_integer, ..Range::default() }.into())
    }

    pub fn unsigned(is_integer: bool) -> Self {
        Self::Number(Range { is_integer, low: Some(BigRational::zero()), high: None }.into())
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Number(_) | Self::Clock | Self::Char | Self::Enum(_))
    }

    pub fn is_integer(&self) -> bool {
        match self {
            Self::Number(range) => range.is_integer,
            other => matches!(other, Self::Char | Self::Enum(_)),
        }
    }

    /// The numbers that stand for the values of a type without parts. An enum may leave some of them out.
    pub fn range(&self) -> Range {
        let integers = |low, high| Range { is_integer: true, low, high };
        match self {
            Self::Number(range) => Range::clone(range),
            Self::Clock => Range { low: Some(whole(0)), ..Range::default() },
            Self::Bool => integers(Some(whole(0)), Some(whole(1))),
            Self::Char => integers(Some(whole(0)), Some(whole(u32::from(char::MAX)))),
            Self::Enum(kind) => {
                let values = kind.literals.iter().map(|(_, value)| value);
                integers(values.clone().min().cloned(), values.max().cloned())
            }
            _ => integers(Some(whole(0)), None),
        }
    }

    /// The value that a symbol of this type has until a condition asks for another.
    pub fn simplest(&self) -> BigRational {
        match self {
            Self::Enum(kind) => kind.literals[0].1.clone(),
            Self::Number(range) => {
                let nearest = range.low.iter().filter(|low| low.is_positive());
                nearest.chain(range.high.iter().filter(|high| high.is_negative())).next().cloned().unwrap_or_default()
            }
            Self::Char => whole(b'a'),
            _ => BigRational::zero(),
        }
    }

    /// This type with no bounds on its numbers.
    pub fn unbounded(&self) -> Self {
        match self {
            Self::Struct(kind) => {
                let fields = kind.fields.iter().map(|(name, kind)| (name.clone(), kind.unbounded())).collect();
                Self::Struct(Struct { name: kind.name.clone(), fields }.into())
            }
            Self::Array(element, length) => Self::Array(element.unbounded().into(), *length),
            _ if self.is_numeric() => Self::number(self.is_integer()),
            _ => self.clone(),
        }
    }

    /// The types of a struct's fields or an array's elements.
    pub fn parts(&self) -> Option<Vec<&Self>> {
        match self {
            Self::Struct(kind) => Some(kind.fields.iter().map(|(_, kind)| kind).collect()),
            Self::Array(element, length) => Some(vec![element; *length]),
            _ => None,
        }
    }

    /// The type of a field or an element.
    pub fn part(&self, index: usize) -> &Self {
        if let Self::Struct(kind) = self { &kind.fields[index].1 } else { self.element().unwrap_or(self) }
    }

    /// The name that an enum has for a number.
    pub fn literal(&self, value: &BigRational) -> Option<&str> {
        let Self::Enum(kind) = self else { return None };
        kind.literals.iter().find(|(_, own)| own == value).map(|(name, _)| &**name)
    }

    /// The character that a `char` is.
    pub fn character(&self, value: &BigRational) -> Option<char> {
        (*self == Self::Char).then(|| char::from_u32(value.to_u32()?))?
    }

    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Array(element, _) | Self::Collection(_, element, _) => Some(element),
            _ => None,
        }
    }

    /// Whether this type or any within it passes the test.
    pub fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || self.element().is_some_and(|element| element.holds(test))
            || matches!(self, Self::Struct(kind) if kind.fields.iter().any(|(_, kind)| kind.holds(test)))
    }

    /// How many values a value of this type is made of, with one element for a collection, and how deep they nest.
    pub fn extent(&self) -> (usize, usize) {
        let (cells, depth) = match self {
            Self::Struct(kind) => {
                let fields = kind.fields.iter().map(|(_, kind)| kind.extent());
                fields.fold((0, 0), |(cells, depth), field| (cells + field.0, field.1.max(depth)))
            }
            Self::Array(element, length) => {
                let (cells, depth) = element.extent();
                (cells.saturating_mul(*length), depth)
            }
            Self::Collection(_, element, _) => element.extent(),
            _ => (0, 0),
        };
        (cells.saturating_add(1), depth + 1)
    }

    /// Whether a variable of this type can take a value of the other. Ranges are no matter of typing.
    pub fn accepts(&self, value: &Self) -> bool {
        match (self, value) {
            (Self::Enum(_), Self::Enum(_)) => self == value,
            (Self::Array(a, length), Self::Array(b, other)) => length == other && a.accepts(b),
            (Self::Collection(kind, a, capacity), Self::Collection(other_kind, b, other)) => {
                let fits = capacity.is_none_or(|capacity| other.is_some_and(|other| other <= capacity));
                kind == other_kind && fits && a.accepts(b)
            }
            _ if self.is_numeric() && value.is_numeric() => !self.is_integer() || value.is_integer(),
            _ => self == value,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Number(range) => {
                let base = if range.is_integer { "int" } else { "rational" };
                match (&range.low, &range.high) {
                    (Some(low), Some(high)) => write!(f, "interval<{base}[{low},{high}]>"),
                    (Some(_), None) => write!(f, "u{base}"),
                    _ => f.write_str(base),
                }
            }
            Self::Clock => f.write_str("clock"),
            Self::Char => f.write_str("char"),
            Self::Text => f.write_str("string"),
            Self::Enum(kind) => f.write_str(&kind.name),
            Self::Struct(kind) => f.write_str(&kind.name),
            Self::Array(element, length) => write!(f, "array<{element},{length}>"),
            Self::Collection(discipline, element, capacity) => {
                let capacity = capacity.map(|capacity| format!(",{capacity}")).unwrap_or_default();
                write!(f, "{}<{element}{capacity}>", format!("{discipline:?}").to_lowercase())
            }
        }
    }
}
