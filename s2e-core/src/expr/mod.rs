//! Bit-vector terms: build and simplify, evaluate, print.
//!
//! A [`Term`] is a formula over variables, of any width; a condition is a term of one bit. Terms are simplified as they
//! are built, and equal structure means the same term, so comparing two of them compares two pointers. A [`Model`]
//! gives each variable a value, and thereby each term.
//!
//! ```
//! use s2e_core::expr::{Model, Term};
//!
//! let byte = Term::variable(0, 8);
//! let is_digit = (&byte - u64::from(b'0')).ult(10);
//! assert_eq!(&byte + 1 + 2, &byte + 3);
//!
//! let mut model = Model::default();
//! model.set(0, b'7'.into());
//! assert_eq!(model.eval(&is_digit), 1);
//! ```
//!
//! A term belongs to the thread that built it, and [`PortableTerms`] carries it to another. Nothing here recurses on
//! the depth of a term, which may be in the millions.

pub(crate) mod batch;
pub(crate) mod byte_set;
mod cases;
pub(crate) mod facts;
pub(crate) mod flat;
mod intern;
mod model;
pub(crate) mod node;
mod op;
mod operators;
mod portable;
mod print;
mod simplify;
pub(crate) mod sparse;
mod term;
mod wide;

pub use intern::{collect_garbage, live_terms};
pub use model::Model;
pub(crate) use op::odd_inverse;
pub use op::{BinaryOp, UnaryOp, mask, signed};
pub use operators::Operand;
pub use portable::{MalformedTerms, PortableTerms};
pub use term::Term;
