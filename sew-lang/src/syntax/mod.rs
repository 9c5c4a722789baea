//! The syntax tree of a workflow, which is the same for all three dialects.

mod lexer;
mod parser;

pub(crate) use parser::number;
pub use parser::{DEEPEST_NESTING, parse};

use crate::source::Span;

/// A name, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    /// The name, with any `::` parts.
    pub text: String,
    /// Where.
    pub span: Span,
}

/// A property, a section or an object.
///
/// | Text | `key` | `class` | `id` |
/// |---|---|---|---|
/// | `step = 10` | `step` | | |
/// | `limit: [ ]`, `limit [ ]`, `section limit endsection limit` | `limit` | | |
/// | `director first { }` | `director` | | `first` |
/// | `job = Job first { }` | `job` | `Job` | `first` |
/// | `prototype first as Engine is endprototype` | `prototype` | `Engine` | `first` |
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Its first word.
    pub key: Word,
    /// The type of an object, where that is not its key.
    pub class: Option<Word>,
    /// The name that it was given.
    pub id: Option<Word>,
    /// The text that it was described with.
    pub description: Option<String>,
    /// What it holds.
    pub body: Body,
}

/// What an [`Item`] holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    /// The value of a property.
    Value(Value),
    /// The content of a section or an object.
    Items(Vec<Item>),
}

/// The value of a property.
#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    /// What it is.
    pub kind: ValueKind,
    /// Where.
    pub span: Span,
}

/// The kinds of [`Value`].
#[derive(Clone, Debug, PartialEq)]
pub enum ValueKind {
    /// `true` or `false`.
    Boolean(bool),
    /// A whole number.
    Integer(i128),
    /// Any other number.
    Float(f64),
    /// A string, a name, a URI, an operator, or an expression in parentheses.
    Text(String),
    /// `[a, b]`.
    List(Vec<Value>),
    /// `${ operator a b }`.
    Operation(String, Vec<Value>),
}

impl Item {
    /// The type of an object: its class, or else its key.
    pub fn kind(&self) -> &Word {
        self.class.as_ref().unwrap_or(&self.key)
    }

    /// The content of a section or an object. A property has none.
    pub fn items(&self) -> &[Item] {
        match &self.body {
            Body::Items(items) => items,
            Body::Value(_) => &[],
        }
    }
}

/// Whether two keys are one. Case and the punctuation between words make no difference.
pub(crate) fn same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|c| !c.is_ascii_punctuation()).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}
