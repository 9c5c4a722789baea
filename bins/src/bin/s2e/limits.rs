//! The options that set limits.

use std::time::Duration;

use clap::{Args, value_parser};
use s2e_core::Limits;

use crate::Result;

// Those of the whole run, which `s2e resume` takes too.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct RunLimits {
    /// End the run after this time
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// End the run when it has N paths in all
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_paths: Option<u64>,
    /// End the run when it uses this much memory [default: three quarters of the machine's; on resume, as before]
    #[arg(long, value_name = "MIB", value_parser = value_parser!(u64).range(1..=1 << 40))]
    max_memory: Option<u64>,
}

// Those of one path, which decide what the paths are.
#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct PathLimits {
    /// End a path as a hang after N instructions
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_instructions: Option<u64>,
    /// Give up on one query to the solver after this time [default: 10]
    #[arg(long, value_name = "SECS", value_parser = seconds)]
    solver_timeout: Option<Duration>,
}

impl RunLimits {
    /// These in place of those in `limits`, of which only the one on memory is a default.
    pub fn apply(&self, limits: Limits) -> Limits {
        let max_memory_mib = self.max_memory.or(limits.max_memory_mib);
        Limits { timeout: self.timeout, max_paths: self.max_paths, max_memory_mib, ..limits }
    }
}

impl PathLimits {
    pub fn limits(&self) -> Limits {
        let solver_timeout = self.solver_timeout.unwrap_or(Limits::default().solver_timeout);
        Limits { max_instructions: self.max_instructions, solver_timeout, ..Limits::default() }
    }
}

pub fn seconds(text: &str) -> Result<Duration> {
    const A_CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    let seconds: f64 = text.parse()?;
    if seconds > 0.0 { Ok(Duration::from_secs_f64(seconds.min(A_CENTURY))) } else { Err("it must be above 0".into()) }
}
