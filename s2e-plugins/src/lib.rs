//! The plugins that come with the engine, and the run of the command line, which has some of them by default.
//!
//! [`assemble`] turns a configuration into that run:
//!
//! ```no_run
//! use s2e_core::run::RunConfig;
//!
//! let config = RunConfig { plugins: vec!["heap-checker".parse()?], trace: true, ..RunConfig::new("./parser") };
//! let summary = s2e_plugins::assemble(config)?.explore(|_progress| {})?;
//! println!("{} paths, {} crashes", summary.paths, summary.crashes.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each plugin also works alone, with [`Executor::plugin`](s2e_core::Executor::plugin). All are written on the public
//! interface of `s2e-core`. The [`trace`] module reads traces back, and [`report`] makes a page of a run's results.

mod assemble;
mod coverage;
mod fork_limiter;
mod function_monitor;
mod guest;
mod heap;
mod names;
mod output;
pub mod report;
mod sources;
mod stats;
pub mod trace;

pub use assemble::{assemble, executor_of, plugins_of};
pub use coverage::Coverage;
pub use fork_limiter::ForkLimiter;
pub use function_monitor::FunctionMonitor;
pub use guest::{C_HEADER, GuestApi, HostFiles, MergeGroups};
pub use heap::HeapChecker;
pub use stats::Stats;
pub use trace::Tracer;

use s2e_core::plugin::{ModuleInfo, View};

/// The module that holds `address`, unless that is a library and `with_libraries` is false.
fn module_at(view: &dyn View, address: u64, with_libraries: bool) -> Option<ModuleInfo> {
    view.modules().into_iter().find(|module| module.range.contains(&address) && (module.is_program || with_libraries))
}
