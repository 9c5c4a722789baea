//! SEW, a language for symbolic execution workflows.

pub mod diagnostic;
mod error;
pub mod graph;
pub mod model;
pub mod runner;
pub mod source;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use error::Error;
pub use source::{Source, Span};
