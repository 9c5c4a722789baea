//! Values that depend on symbols, and the path conditions over them.
//!
//! Numbers stay exact here, as linear sums with rational coefficients. They become the core's bit-vector terms only for
//! a query that [`eliminate`] leaves open.

mod bit_vectors;
mod choice;
mod condition;
mod eliminate;
mod number;
mod path;
#[cfg(test)]
mod tests;
mod value;

pub(super) use condition::Condition;
pub(super) use number::{Number, Symbol};
pub(super) use path::Path;
pub(super) use value::{Piece, Strings, Value};

/// Why a path could not be followed, although it may exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Range,
    Precision,
    Solver,
    Size,
    Work,
    Operation,
}

impl Doubt {
    /// Its key in the summary.
    pub fn word(self) -> &'static str {
        ["range", "precision", "solver", "size", "work", "operation"][self as usize]
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Range => "a guard cannot hold for integers of 32 bits, but may for larger ones",
            Self::Precision => "a guard cannot hold for multiples of 1/240 within 32 bits, but may for other numbers",
            Self::Solver => "the solver gave up on a guard",
            Self::Size => "a value grew too large",
            Self::Work => "a step did not end: a loop, or a cycle of pseudo-states, went on for too long",
            Self::Operation => {
                "an operation is not supported on symbols: a shift by a symbol, a comparison of joined strings, \
                or a choice between those or between collections of different lengths"
            }
        }
    }
}
