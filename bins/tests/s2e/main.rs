//! The `s2e` command from the outside. The real CPU is the judge of what it finds.

mod bad_input;
mod folder;
mod goals;
mod inputs;
mod limits;
mod replay;
mod sew;
mod support;
mod workloads;
