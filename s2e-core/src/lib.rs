//! Symbolic execution of unmodified x86-64 Linux programs.
//!
//! Give it a program and mark some input as symbolic. It runs the program, with its real loader and libc, on an
//! emulated CPU and kernel, follows every branch that the input can decide, and returns an input for each path.
//!
//! ```
//! use s2e_core::{Executor, Outcome, Program};
//!
//! // Which argument makes `test ARG = key` succeed?
//! let program = Program::load("test")?;
//! let state = program.start().symbolic_arg(3).arg("=").arg("key").build()?;
//! # let mut found = Vec::new();
//! for path in Executor::new(state) {
//!     let path = path?;
//!     if path.outcome() == Outcome::Exit(0) {
//!         println!("{:?}", path.test_case().args);
//! #       found.push(path.test_case().args.remove(0));
//!     }
//! }
//! # assert_eq!(found, [b"key"]);
//! # Ok::<(), s2e_core::Error>(())
//! ```
//!
//! # The parts
//!
//! - A [`State`] is a program at one point of one path. [`Program::start`] describes its input and where it begins:
//!   at the entry point, [in place of `main`](Start::start_at), or [in one function](Start::call).
//!   [`State::from_code`] starts on raw bytes.
//! - An [`Executor`] explores from there. It is an iterator of [`FinishedPath`]s, and takes [limits](Limits),
//!   [goals](Executor::find), [hooks](Executor::hook) and a [search order](Executor::search).
//! - A [`Plugin`] hears of blocks, memory accesses, calls, forks and more, and can change what happens.
//! - A [`Solver`] answers questions about [`Term`]s, with or without a program.
//! - [`run`] is the command line as a library: a serialisable configuration in, an output folder out.
//! - [`explore`] is the loop under the executor, for systems that are not x86.
//!
//! # Ask a path what else it can do
//!
//! A finished path keeps its symbolic state. This function returns `x * x` on its only path, and the solver finds the
//! `x` for a chosen result:
//!
//! ```
//! use s2e_core::{Answer, Executor, Solver, State, x86::reg};
//!
//! // mov eax, edi; imul eax, edi; ret
//! let mut state = State::from_code(&[0x89, 0xf8, 0x0f, 0xaf, 0xc7, 0xc3], 0x1000)?;
//! let x = state.symbolic(32);
//! state.set_argument(0, x.clone())?;
//! state.assume(&x.ult(1000))?;
//!
//! let path = Executor::new(state).next().unwrap()?;
//! let result = path.state().register(reg::RAX).to_term(32);
//! let Answer::Sat(model) = Solver::new().check(path.state().constraints(), &result.equals(1764)) else { panic!() };
//! assert_eq!(model.eval(&x), 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Step in with a hook
//!
//! A hook runs before an instruction. It can read and change the state, fork, skip a function or end the path.
//!
//! ```
//! use s2e_core::{Executor, Outcome, Program, Verdict};
//!
//! let state = Program::load("id")?.start().arg("-u").build()?;
//! let mut executor = Executor::new(state).hook("geteuid", |_| Ok(Verdict::Return(1234.into())))?;
//! let path = executor.next().unwrap()?;
//! assert_eq!((path.outcome(), path.test_case().stdout), (Outcome::Exit(0), b"1234\n".to_vec()));
//! # Ok::<(), s2e_core::Error>(())
//! ```
//!
//! # Know whether that was all
//!
//! Nothing is dropped in silence. A path that the engine cannot follow ends as [`Outcome::Stopped`] with its reason,
//! and [`Executor::incomplete`] counts those, and whatever a limit left. If it is empty when the executor is done,
//! every input leads down one of the paths.
//!
//! ```
//! use s2e_core::{Executor, Limits, Program, StopReason};
//!
//! let state = Program::load("echo")?.start().symbolic_arg(8).build()?;
//! let mut executor = Executor::new(state).limits(Limits { max_paths: Some(3), ..Limits::default() });
//! assert_eq!(executor.by_ref().count(), 3);
//! assert_eq!(executor.incomplete()[0].reason, StopReason::PathLimit);
//! # Ok::<(), s2e_core::Error>(())
//! ```
//!
//! States, terms and executors belong to the thread that made them. Each thread can have its own.

mod account;
mod bypass;
mod ending;
mod error;
mod executor;
pub mod explore;
pub mod expr;
mod history;
mod interpret;
mod ir;
mod jit;
pub mod linux;
pub mod memory;
mod parallel;
pub mod path;
pub mod plugin;
mod processor;
mod registers;
pub mod replay;
pub mod run;
pub mod solver;
mod start;
mod state;
#[cfg(test)]
mod testing;
mod value;
pub mod x86;

pub use account::{Shortfall, Statistics};
pub use ending::{Ending, Outcome, Signal, StopReason};
pub use error::Error;
pub use executor::{Engine, Executor, FinishedPath, Goal, Limits, Step};
pub use explore::Strategy;
pub use expr::{Model, Term};
pub use linux::{Location, Place, Program};
pub use path::Interrupt;
pub use plugin::{Context, Plugin, Verdict};
pub use registers::{Registers, Slot};
pub use solver::{Answer, Constraints, Solver};
pub use start::{MOST_SEEDS, MOST_SYMBOLIC_BYTES, Start};
pub use state::{Charset, State, TestCase, UnknownCharset};
pub use value::Value;
