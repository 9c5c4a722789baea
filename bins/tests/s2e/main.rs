//! The `s2e` command from the outside. The real CPU is the judge of what it finds.

mod bad_input;
#[cfg(feature = "temporal")]
mod cluster;
mod environment;
mod folder;
mod goals;
mod inputs;
mod limits;
mod models;
mod replay;
mod resume;
mod sew;
mod support;
mod workers;
mod workloads;
