//! Symbolic execution of unmodified Linux programs.

pub mod explore;
pub mod expr;
pub mod solver;
