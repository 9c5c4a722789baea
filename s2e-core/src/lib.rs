//! Symbolic execution of unmodified Linux programs.

pub mod expr;
pub mod solver;
