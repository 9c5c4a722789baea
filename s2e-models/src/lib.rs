//! Exact symbolic summaries of libc functions.
//!
//! Real code forks once for each length of a symbolic string. A model answers the call with terms, on one path. Where it
//! could not be exact, and where all that a call reads is concrete, it lets the real function run.
//!
//! ```
//! use s2e_core::{Executor, Program};
//! use s2e_models::Models;
//!
//! let state = Program::load("test")?.start().symbolic_arg(8).arg("=").arg("password").build()?;
//! let paths = Executor::new(state).plugin(Models::default()).count();
//! assert!(paths < 8);
//! # Ok::<(), s2e_core::Error>(())
//! ```
//!
//! # Write a model
//!
//! A model is a function from a [`Call`] to the term that the call returns. The built-in ones are no more than that.
//!
//! ```
//! use s2e_core::Term;
//! use s2e_models::{Call, Models, Reply, unlimited};
//!
//! /// `size_t count_spaces(const char *string)`
//! fn count_spaces(call: &mut Call) -> Reply {
//!     let string = call.pointer(0)?;
//!     let text = call.string(string, &unlimited())?;
//!     let is_space = |index| text.byte_or(index, 0).equals(0x20).zero_extend(64);
//!     Ok((0..text.most()).map(is_space).fold(Term::constant(0, 64), |sum, one| sum + one))
//! }
//!
//! let models = Models::default().with("count_spaces", count_spaces);
//! ```
//!
//! Each `?` may fork the path, after which the model runs again on both sides, or may leave the call to the real
//! function. Either way, what the model has changed is undone first.

mod call;
mod cases;
mod concrete;
mod format;
mod functions;
mod libc;
mod models;
mod position;
mod probe;
mod runtime;
mod store;
mod stream;
mod survey;
mod terms;
mod text;
mod verdict;

pub use call::{Call, Pass, Reply, require, unlimited};
pub use libc::Flavour;
pub use models::{Models, UnknownModel};
pub use position::Position;
pub use text::Text;
