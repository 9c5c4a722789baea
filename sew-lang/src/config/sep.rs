//! The settings of the symbolic execution platform.

use std::path::PathBuf;
use std::time::Duration;

use s2e_core::Location;
use s2e_core::run::PluginSpec;

macro_rules! settings {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {
        /// The `core`, `log` and `debug` sections of a `sep`. `None` leaves a key to the workflow, or to its default.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Sep {
            $($(#[$doc])* pub $name: Option<$type>,)*
        }

        impl Sep {
            /// These settings, with those of `outer` for the keys that they leave open.
            #[must_use]
            pub fn or(&self, outer: &Self) -> Self {
                Self { $($name: self.$name.clone().or_else(|| outer.$name.clone()),)* }
            }
        }
    };
}

settings! {
    /// Decides all random choices. The default is 0, so that runs repeat.
    seed: u64,
    /// The time of a job.
    timeout: Duration,
    /// The memory of the process, in MiB. The default is three quarters of the machine's.
    max_memory_mib: u64,
    /// The stop file of the jobs whose `irq` names none.
    stop_file: PathBuf,
    /// For a program: the number of finished paths.
    max_paths: u64,
    /// For a program: the instructions of one path.
    max_instructions: u64,
    /// The time of one query.
    solver_timeout: Duration,
    /// For a FormalML model: whether every write is checked against its range, and every delay is positive.
    strict: bool,
    /// For a program: whether function models stand in for libc's code.
    models: bool,
    /// For a program: the functions for which they do not.
    models_off: Vec<String>,
    /// For a program: models, each with a function that the user says it describes.
    bound_models: Vec<(String, Location)>,
    /// For a program: plugins, besides the default ones.
    plugins: Vec<PluginSpec>,
    /// For a program: whether to write `ExecutionTracer.dat`.
    trace: bool,
    /// For a program: the most threads that explore at once. With several, the job has no graph.
    workers: u64,
    /// How much a job prints.
    verbosity: Verbosity,
    /// A file in the log folder that gets a copy of the report. It is also what `sew::log` stands for.
    log_file: PathBuf,
    /// How much goes to the debug trace.
    debug_level: DebugLevel,
    /// The debug trace, in the log folder. It is also what `sew::trace` stands for.
    debug_file: PathBuf,
}

/// How much a job prints. Warnings are always printed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// Nothing.
    Silent,
    /// The closing report.
    #[default]
    Minimum,
    /// Also a line of progress every second.
    Medium,
    /// A line of progress at every step.
    Maximum,
}

/// How much goes to the debug trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum DebugLevel {
    /// Nothing.
    #[default]
    Zero,
    /// Each step, and each node that is refused.
    Low,
    /// Also each new node, with its control states.
    Medium,
    /// Also its path condition.
    High,
}
