//! The `s2e` command from the outside. The real CPU is the judge of what it finds.

mod bad_input;
#[cfg(feature = "temporal")]
mod cluster;
mod disk;
mod dylibs;
mod environment;
mod events;
mod folder;
mod goals;
mod guest;
mod heap;
mod i386;
mod inputs;
mod jobs;
mod limits;
mod merging;
mod models;
mod plugins;
mod real_programs;
mod replay;
mod report;
mod resume;
mod seeds;
mod sew;
mod support;
mod traces;
mod workers;
mod workloads;
