//! The values of variables: conditions, numbers, strings, and lists of those.

use std::collections::VecDeque;
use std::rc::Rc;

use num_rational::BigRational;
use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use super::number::Extent;
use super::{Condition, Doubt, Number, Symbol};
use crate::formalml::types::{Type, whole};

/// A value may have this many parts, and its terms may nest this deep.
const LARGEST: Extent = Extent { size: 50_000, depth: 200 };

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Bool(Condition),
    Number(Number),
    /// No literal is empty or follows another.
    Text(Rc<[Piece]>),
    /// A struct, an array or a collection.
    List(Rc<[Value]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Literal(Rc<str>),
    /// The string with this code in [`Strings`].
    Unknown(Number),
}

/// Numbers the strings that symbols are compared with. Any other code stands for a string that is none of them.
pub struct Strings {
    texts: Vec<Rc<str>>,
    codes: FxHashMap<Rc<str>, usize>,
}

impl Default for Strings {
    fn default() -> Self {
        Self { texts: vec!["".into()], codes: [("".into(), 0)].into_iter().collect() }
    }
}

impl Strings {
    /// The code of a string that is in one piece.
    fn code(&mut self, pieces: &[Piece]) -> Result<Number, Doubt> {
        match pieces {
            [] => Ok(whole(0).into()),
            [Piece::Unknown(code)] => Ok(code.clone()),
            [Piece::Literal(text)] => Ok(whole(*self.codes.entry(text.clone()).or_insert_with(|| {
                self.texts.push(text.clone());
                self.texts.len() - 1
            }))
            .into()),
            _ => Err(Doubt::Operation),
        }
    }

    fn text(&self, code: &BigRational) -> String {
        if let Some(text) = code.to_usize().and_then(|code| self.texts.get(code)) {
            return text.to_string();
        }
        let mut text = format!("text{code}");
        while self.codes.contains_key(&*text) {
            text.push('_');
        }
        text
    }

    fn equal(&mut self, a: &[Piece], b: &[Piece]) -> Result<Condition, Doubt> {
        let is_known = |pieces: &[Piece]| matches!(pieces, [] | [Piece::Literal(_)]);
        if is_known(a) && is_known(b) {
            return Ok(Condition::Constant(a == b));
        }
        // What both start or end with makes no difference.
        let [mut a, mut b] = [a, b].map(letters);
        for _ in ["start", "end"] {
            while !a.is_empty() && a.front() == b.front() {
                a.pop_front();
                b.pop_front();
            }
            if let (Some(Ok(_)), Some(Ok(_))) = (a.front(), b.front()) {
                return Ok(Condition::Constant(false));
            }
            [&mut a, &mut b].into_iter().for_each(|letters| letters.make_contiguous().reverse());
        }
        if [(&a, &b), (&b, &a)].iter().any(|(one, other)| one.is_empty() && other.iter().any(Result::is_ok)) {
            return Ok(Condition::Constant(false));
        }
        let [a, b] = [a, b].map(|letters| match letters.iter().copied().collect::<Result<String, _>>() {
            Ok(text) => self.code(&[Piece::Literal(text.into())]),
            Err(code) if letters.len() == 1 => Ok(code.clone()),
            Err(_) => Err(Doubt::Operation),
        });
        Ok(Condition::equal(&a?, &b?))
    }
}

/// The characters of a string, with the code of each unknown piece in its place.
fn letters(pieces: &[Piece]) -> VecDeque<Result<char, &Number>> {
    let mut letters = VecDeque::new();
    for piece in pieces {
        match piece {
            Piece::Literal(text) => letters.extend(text.chars().map(Ok)),
            Piece::Unknown(code) => letters.push_back(Err(code)),
        }
    }
    letters
}

impl Value {
    pub fn text(text: &Rc<str>) -> Self {
        Self::Text((!text.is_empty()).then(|| Piece::Literal(text.clone())).into_iter().collect())
    }

    /// A symbol for each part of a type, and no elements for a collection.
    pub fn unknown(kind: &Type, name: &str, next_id: &mut u64) -> Self {
        let mut symbol = || {
            *next_id += 1;
            Number::from(Symbol::new(*next_id, name.into(), kind.clone()))
        };
        match kind {
            Type::Bool => Self::Bool(Condition::less(&whole(0).into(), &symbol())),
            Type::Text => Self::Text([Piece::Unknown(symbol())].into()),
            Type::Struct(kind) => Self::List(
                kind.fields
                    .iter()
                    .map(|(field, kind)| Self::unknown(kind, &format!("{name}.{field}"), next_id))
                    .collect(),
            ),
            Type::Array(element, length) => {
                Self::List((0..*length).map(|at| Self::unknown(element, &format!("{name}[{at}]"), next_id)).collect())
            }
            Type::Collection(..) => Self::List([].into()),
            _ => Self::Number(symbol()),
        }
    }

    /// Two strings, or two collections, one after the other.
    pub fn join(&self, other: &Self) -> Result<Self, Doubt> {
        Ok(match (self, other) {
            (Self::Text(a), Self::Text(b)) => Self::Text(match (&a[..], &b[..]) {
                ([before @ .., Piece::Literal(x)], [Piece::Literal(y), after @ ..]) => {
                    [before, &[Piece::Literal(format!("{x}{y}").into())], after].concat().into()
                }
                (a, b) => [a, b].concat().into(),
            }),
            (Self::List(a), Self::List(b)) => Self::List(a.iter().chain(b.iter()).cloned().collect()),
            _ => return Err(Doubt::Operation),
        })
    }

    pub fn equals(&self, other: &Self, strings: &mut Strings) -> Result<Condition, Doubt> {
        Ok(match (self, other) {
            _ if self == other => Condition::Constant(true),
            (Self::Bool(a), Self::Bool(b)) => a.choose(b.clone(), b.negated()),
            (Self::Number(a), Self::Number(b)) => Condition::equal(a, b),
            (Self::Text(a), Self::Text(b)) => strings.equal(a, b)?,
            (Self::List(a), Self::List(b)) if a.len() == b.len() => Condition::all(
                a.iter().zip(b.iter()).map(|(a, b)| a.equals(b, strings)).collect::<Result<Vec<_>, _>>()?,
            ),
            _ => Condition::Constant(false),
        })
    }

    /// This where the condition holds, and the other elsewhere.
    pub fn or_else(&self, condition: &Condition, other: &Self, strings: &mut Strings) -> Result<Self, Doubt> {
        Ok(match (self, other) {
            _ if self == other || *condition == Condition::Constant(true) => self.clone(),
            _ if *condition == Condition::Constant(false) => other.clone(),
            (Self::Bool(a), Self::Bool(b)) => Self::Bool(condition.choose(a.clone(), b.clone())),
            (Self::Number(a), Self::Number(b)) => Self::Number(Number::choice(condition, a, b)),
            (Self::Text(a), Self::Text(b)) => {
                Self::Text([Piece::Unknown(Number::choice(condition, &strings.code(a)?, &strings.code(b)?))].into())
            }
            (Self::List(a), Self::List(b)) if a.len() == b.len() => Self::List(
                a.iter().zip(b.iter()).map(|(a, b)| a.or_else(condition, b, strings)).collect::<Result<_, _>>()?,
            ),
            _ => return Err(Doubt::Operation),
        })
    }

    /// Pairs each symbol of what [`unknown`](Self::unknown) gave with the number that makes this equal the other.
    pub fn bind(&self, other: &Self, strings: &mut Strings, pairs: &mut Vec<(Symbol, Number)>) -> Result<(), Doubt> {
        let number = match (self, other) {
            (Self::List(own), Self::List(others)) => {
                return own.iter().zip(others.iter()).try_for_each(|(own, other)| own.bind(other, strings, pairs));
            }
            (_, Self::Bool(holds)) => Number::choice(holds, &whole(1).into(), &whole(0).into()),
            (_, Self::Number(number)) => number.clone(),
            (_, Self::Text(pieces)) => strings.code(pieces)?,
            (_, Self::List(_)) => return Err(Doubt::Operation),
        };
        self.for_each_symbol(&mut |symbol| pairs.push((symbol.clone(), number.clone())));
        Ok(())
    }

    pub fn substituted(&self, symbol: &Symbol, value: &Number) -> Self {
        let piece = |piece: &Piece| match piece {
            Piece::Literal(_) => piece.clone(),
            Piece::Unknown(code) => Piece::Unknown(code.substituted(symbol, value)),
        };
        match self {
            Self::Bool(condition) => Self::Bool(condition.substituted(symbol, value)),
            Self::Number(number) => Self::Number(number.substituted(symbol, value)),
            Self::Text(pieces) => Self::Text(pieces.iter().map(piece).collect()),
            Self::List(items) => Self::List(items.iter().map(|item| item.substituted(symbol, value)).collect()),
        }
    }

    /// This with the choices among numbers made that `known` decides.
    pub fn given(&self, known: &Condition) -> Self {
        match self {
            _ if matches!(known, Condition::Constant(_)) => self.clone(),
            Self::Number(number) => Self::Number(number.given(known)),
            Self::List(items) => Self::List(items.iter().map(|item| item.given(known)).collect()),
            Self::Bool(_) | Self::Text(_) => self.clone(),
        }
    }

    fn extent(&self) -> Extent {
        match self {
            Self::Bool(condition) => condition.extent(),
            Self::Number(number) => number.extent(),
            Self::Text(pieces) => Extent::over(pieces.iter().map(|piece| match piece {
                Piece::Literal(text) => Extent { size: text.len(), depth: 0 },
                Piece::Unknown(code) => code.extent(),
            })),
            Self::List(items) => Extent::over(items.iter().map(Self::extent)),
        }
    }

    /// The number of its parts, unless there are too many to go on with.
    pub fn size(&self) -> Result<usize, Doubt> {
        let Extent { size, depth } = self.extent();
        if size > LARGEST.size || depth > LARGEST.depth { Err(Doubt::Size) } else { Ok(size) }
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(&Symbol)) {
        match self {
            Self::Bool(condition) => condition.for_each_symbol(visit),
            Self::Number(number) => number.for_each_symbol(visit),
            Self::Text(pieces) => {
                letters(pieces).into_iter().filter_map(Result::err).for_each(|code| code.for_each_symbol(visit))
            }
            Self::List(items) => items.iter().for_each(|item| item.for_each_symbol(visit)),
        }
    }

    /// This with a value for each of its symbols.
    pub fn concrete(&self, symbols: &impl Fn(&Symbol) -> BigRational, strings: &Strings) -> Self {
        match self {
            Self::Bool(condition) => Self::Bool(Condition::Constant(condition.holds(symbols))),
            Self::Number(number) => Self::Number(number.value(symbols).into()),
            Self::Text(pieces) => {
                let spell = |piece: &Piece| match piece {
                    Piece::Literal(text) => text.to_string(),
                    Piece::Unknown(code) => strings.text(&code.value(symbols)),
                };
                Self::text(&pieces.iter().map(spell).collect::<String>().into())
            }
            Self::List(items) => Self::List(items.iter().map(|item| item.concrete(symbols, strings)).collect()),
        }
    }

    /// Values with commas between them.
    pub fn show_all(values: &[Self], types: &[Type]) -> String {
        values.iter().zip(types).map(|(value, kind)| value.show(kind)).collect::<Vec<_>>().join(", ")
    }

    /// As a model would write it.
    pub fn show(&self, kind: &Type) -> String {
        match self {
            Self::Bool(condition) => condition.to_string(),
            Self::Number(number) => match number.as_constant() {
                Some(value) if let Some(literal) = kind.literal(value) => literal.into(),
                Some(value) if let Some(character) = kind.character(value) => format!("{character:?}"),
                _ => number.to_string(),
            },
            Self::Text(pieces) if pieces.is_empty() => "\"\"".into(),
            Self::Text(pieces) => {
                let show = |piece: &Piece| match piece {
                    Piece::Literal(text) => format!("{text:?}"),
                    Piece::Unknown(code) => code.to_string(),
                };
                pieces.iter().map(show).collect::<Vec<_>>().join(" + ")
            }
            Self::List(items) => {
                let items: Vec<_> = items.iter().enumerate().map(|(at, item)| item.show(kind.part(at))).collect();
                format!("{{{}}}", items.join(", "))
            }
        }
    }
}
