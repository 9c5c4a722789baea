//! The library from the outside. The real CPU is the judge of what it finds.

mod exhaustive;
mod generated;
mod library;
