//! Runs workflows.

pub mod load;
