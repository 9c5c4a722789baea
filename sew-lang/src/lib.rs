//! SEW, a language for symbolic execution workflows.
//!
//! A workflow names a model, says how to explore it, and what to write out. The model is an ELF program or a FormalML
//! file. A [`Reader`] turns a file into a [`Workflow`](config::Workflow), and a [`Runner`] checks and runs that:
//!
//! ```no_run
//! use sew_lang::{Options, Reader, Runner};
//!
//! let (workflow, warnings) = Reader::default().read_file("explore.sew")?;
//! eprint!("{}", warnings.render(false));
//! for summary in Runner::new(&workflow, Options::default())?.run()? {
//!     println!("{}: {} nodes", summary.job, summary.nodes);
//! }
//! # Ok::<(), sew_lang::Error>(())
//! ```
//!
//! Rust code can also build the workflow itself:
//!
//! ```
//! use s2e_core::run::{RunConfig, SymbolicInput};
//! use sew_lang::config::{Job, ModuleKind, Project, Serializer, Workflow};
//! use sew_lang::{Options, Runner};
//!
//! let run = RunConfig { symbolic: vec![SymbolicInput::Arg(3)], ..RunConfig::default() };
//! let mut job = Job { project: Some(Project { run: Some(run), ..Project::new("/bin/echo") }), ..Job::default() };
//! job.main.limit.step = Some(5);
//! job.modules.push(ModuleKind::ExecutionGraph(Serializer::default()).into());
//! let workflow = Workflow { jobs: vec![job], ..Workflow::default() };
//!
//! let folder = tempfile::tempdir()?;
//! let summaries = Runner::new(&workflow, Options { output_dir: Some(folder.path()), ..Options::default() })?.run()?;
//! assert_eq!(summaries[0].steps, 5);
//! assert!(folder.path().join("execution_graph.gv").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To extend the language, implement [`modules::Module`]. To explore another kind of system, implement
//! [`model::Model`].

pub mod config;
pub mod diagnostic;
mod error;
pub mod formalml;
pub mod graph;
pub mod model;
pub mod modules;
mod pattern;
mod program;
pub mod read;
pub mod runner;
pub mod source;
mod streams;
pub mod syntax;

pub use diagnostic::{Diagnostic, Diagnostics};
pub use error::Error;
pub use read::Reader;
pub use runner::{Options, Runner, Summary};
pub use source::{Source, Span};
