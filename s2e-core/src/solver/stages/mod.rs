//! The stages between the clauses and Boolector. Each takes a [`Problem`](super::problem::Problem), and either is sure
//! or passes.

pub mod bytewise;
pub mod cache;
pub mod cases;
pub mod choices;
pub mod enumerate;
pub mod front;
pub mod inequalities;
mod invert;
pub mod linear;
pub mod narrow;
pub mod order;
pub mod reduce;
pub mod search;
pub mod unbatched;
