//! Runs tests on the real CPU, and compares what happens with what the engine said.
//!
//! A solver made these inputs, often in order to crash the program. So the program runs in namespaces of its own, with
//! no network, no view of other processes, and a file system whose changes are thrown away.

mod filter;
mod native;
mod sandbox;
#[cfg(test)]
mod tests;
mod view;

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use native::{Native, Target};
pub use native::{NativeEnd, Observation};

use crate::ending::{Outcome, Signal};
use crate::run::{Inert, Manifest, RunError, Test, TestOutcome};

/// How tests are replayed.
#[derive(Clone, Copy, Debug)]
pub struct ReplayOptions {
    /// The time limit of one test.
    pub timeout: Duration,
    /// Runs the program with all the rights of the caller.
    pub unconfined: bool,
}

impl Default for ReplayOptions {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10), unconfined: false }
    }
}

/// Why a test could not be replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The engine ran something that the real CPU cannot be made to run.
    #[error("the run used {0}, so its tests do not hold for the real program and cannot be replayed")]
    Altered(&'static str),
    /// The program is not the one that was explored.
    #[error("{} has changed since the run: explore it again, or restore it", .0.display())]
    ProgramChanged(PathBuf),
    /// The program could not be read.
    #[error(transparent)]
    Program(#[from] RunError),
    /// Only a sandbox can show the program other system folders.
    #[error("the run used --sysroot, which an unconfined replay cannot put in place")]
    NeedsSandbox,
    /// The system lacks what the sandbox needs.
    #[error("this system cannot confine the program ({0})")]
    CannotConfine(String),
    /// A symbolic file could not be put in place.
    #[error("cannot create the test's file {}: {error}", Inert(path))]
    File {
        /// The file, as the program names it.
        path: String,
        /// The cause.
        error: io::Error,
    },
    /// The program could not be started or watched.
    #[error("cannot run the program: {0}")]
    Process(io::Error),
}

/// What came of replaying one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The real CPU gave the same exit code or signal, and the same output.
    Agrees,
    /// The real CPU did this instead.
    Differs(Observation),
    /// The engine did not follow the path to its end, a real CPU cannot follow it, or it needs peers on a
    /// network, so there is nothing to compare.
    Skipped,
}

/// Replays the tests of one run.
pub struct Replayer {
    native: Native,
    threads: usize,
}

impl Replayer {
    /// Checks that the run can be replayed, and plans its sandbox.
    pub fn new(manifest: &Manifest, options: ReplayOptions) -> Result<Self, ReplayError> {
        let config = &manifest.config;
        if let Some(option) = config.alteration() {
            return Err(ReplayError::Altered(option));
        }
        let program = manifest.program.path().to_owned();
        if !manifest.program_is_unchanged()? {
            return Err(ReplayError::ProgramChanged(program));
        }
        let target = Target {
            program,
            name: manifest.argv0.clone(),
            env: config.env.clone(),
            cwd: manifest.cwd.path().to_owned(),
            sysroot: config.sysroot.as_ref().map(|sysroot| manifest.cwd.path().join(sysroot.path())),
            files: config.symbolic_files().map(PathBuf::from).collect(),
        };
        if options.unconfined && target.sysroot.is_some() {
            return Err(ReplayError::NeedsSandbox);
        }
        // Without sandboxes, tests that ran at once would meet in the working folder.
        let threads = if options.unconfined { 1 } else { thread::available_parallelism().map_or(1, usize::from) };
        Ok(Self { native: Native::new(target, options)?, threads })
    }

    /// Runs tests on all cores, and gives their verdicts in order.
    pub fn replay_all(&self, tests: &[Test]) -> Result<Vec<Verdict>, ReplayError> {
        let verdicts: Vec<_> = tests.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(test) = tests.get(index) else { break };
            verdicts[index].get_or_init(|| self.replay(test));
        };
        thread::scope(|scope| {
            // A thread that cannot be started leaves its share to the others.
            (1..self.threads.min(tests.len())).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
            work();
        });
        verdicts.into_iter().filter_map(OnceLock::into_inner).collect()
    }

    /// Runs one test.
    pub fn replay(&self, test: &Test) -> Result<Verdict, ReplayError> {
        let predicted = match &test.outcome {
            _ if !test.replayable || !test.sockets.is_empty() => return Ok(Verdict::Skipped),
            TestOutcome::Exit { code } => Some(Outcome::Exit(*code)),
            TestOutcome::Signal { signal, .. } => Signal::named(signal).map(Outcome::Signal),
            TestOutcome::Returned | TestOutcome::Killed { .. } | TestOutcome::Stopped { .. } => {
                return Ok(Verdict::Skipped);
            }
        };
        let seen = self.native.run(test)?;
        let same_end = predicted.map(NativeEnd::Ended) == Some(seen.end);
        let agrees = same_end && seen.stdout == test.stdout.0 && seen.stderr == test.stderr.0;
        Ok(if agrees { Verdict::Agrees } else { Verdict::Differs(seen) })
    }
}
