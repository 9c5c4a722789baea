//! Symbolic execution of unmodified Linux programs.

mod ending;
pub mod explore;
pub mod expr;
mod ir;
mod jit;
pub mod linux;
pub mod memory;
pub mod path;
mod processor;
mod registers;
pub mod solver;
#[cfg(test)]
mod testing;
mod value;
pub mod x86;

mod interpret;

pub use ending::{Ending, Outcome, Signal, StopReason};
pub use registers::{Registers, Slot};
pub use value::Value;
