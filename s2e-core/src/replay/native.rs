//! Runs a program on the real CPU, on one test's input, and collects what it does.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::io::{self, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags};

use super::sandbox::{self, Sandbox};
use super::{ReplayError, ReplayOptions};
use crate::ending::{Outcome, Signal};
use crate::run::{Test, Text};

/// How much more than the predicted output is read before the program is stopped.
const SURPLUS_OUTPUT: usize = 1 << 16;
const LARGEST_PIPE: usize = 1 << 20;

/// A program, and what it sees besides a test's input.
pub(super) struct Target {
    pub program: PathBuf,
    pub name: Text,
    pub env: BTreeMap<String, Text>,
    pub cwd: PathBuf,
    pub sysroot: Option<PathBuf>,
    /// Where the symbolic files are.
    pub files: Vec<PathBuf>,
}

/// What a program did on the real CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observation {
    /// How it ended.
    pub end: NativeEnd,
    /// What it wrote to standard output.
    pub stdout: Vec<u8>,
    /// What it wrote to standard error.
    pub stderr: Vec<u8>,
}

/// How a program ended on the real CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NativeEnd {
    /// It exited, or a signal killed it.
    Ended(Outcome),
    /// It was stopped at the time limit.
    TimedOut,
    /// It was stopped because it wrote far more than was predicted.
    Flooded,
}

impl fmt::Display for NativeEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(outcome) => outcome.fmt(f),
            Self::TimedOut => f.write_str("still running at the time limit"),
            Self::Flooded => f.write_str("stopped for writing far more than predicted"),
        }
    }
}

pub(super) struct Native {
    target: Target,
    sandbox: Option<Arc<Sandbox>>,
    timeout: Duration,
}

impl Native {
    pub(super) fn new(target: Target, options: ReplayOptions) -> Result<Self, ReplayError> {
        let sandbox = (!options.unconfined)
            .then(|| Sandbox::new(&target.cwd, &target.files, target.sysroot.as_deref()).map(Arc::new));
        Ok(Self { sandbox: sandbox.transpose()?, target, timeout: options.timeout })
    }

    pub(super) fn run(&self, test: &Test) -> Result<Observation, ReplayError> {
        let (mut command, feed) = self.command(test).map_err(ReplayError::Process)?;
        let files = test.files.iter().map(|(path, content)| (Path::new(path), &content.0[..]));
        let scratch;
        let (mut child, report) = match &self.sandbox {
            Some(sandbox) => sandbox.spawn(command, files).map(|(child, report)| (child, Some(report)))?,
            None => {
                scratch = (files.len() > 0).then(|| scratch_folder(files)).transpose()?;
                let cwd = scratch.as_ref().map_or(self.target.cwd.as_path(), |scratch| scratch.path());
                let child = command.current_dir(cwd).spawn().map_err(ReplayError::Process)?;
                drop(command);
                (child, None)
            }
        };

        let mut outputs = [Vec::new(), Vec::new()];
        let cut_short = self.exchange(&mut child, feed, test, &mut outputs);
        _ = process::kill_process_group(Pid::from_child(&child), process::Signal::KILL);
        let status = child.wait().map_err(ReplayError::Process)?;
        let end = match (cut_short.map_err(ReplayError::Process)?, report) {
            (Some(end), _) => end,
            (None, None) => ended(status),
            (None, Some(report)) => {
                ended(report.status().ok_or_else(|| ReplayError::Process(io::Error::other("the sandbox was killed")))?)
            }
        };
        let [stdout, stderr] = outputs;
        Ok(Observation { end, stdout, stderr })
    }

    fn command<'a>(&self, test: &'a Test) -> io::Result<(Command, Feed<'a>)> {
        let (reader, writer) = io::pipe()?;
        // With the input already in the pipe, no read comes back short, as none does in the engine.
        _ = rustix::pipe::fcntl_setpipe_size(&writer, test.stdin.0.len().clamp(1, LARGEST_PIPE));
        rustix::io::ioctl_fionbio(&writer, true)?;
        let mut feed = Feed { pipe: Some(writer), rest: &test.stdin.0 };
        feed.push();

        // The path given to `exec` is on the stack, so a relative one stays relative to keep the stack's addresses.
        let Target { program, name, cwd, .. } = &self.target;
        let keeps_cwd = self.sandbox.is_some() || test.files.is_empty();
        let by_name = keeps_cwd && name.bytes().contains(&b'/') && cwd.join(name.path()) == *program;
        let mut command = Command::new(if by_name { name.path() } else { program });
        command.arg0(&name.0).args(test.args.iter().map(|arg| Text::from_bytes(&arg.0[..]).0));
        command.env_clear().process_group(0).stdin(reader).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(self.target.env.iter().map(|(key, value)| (key, &value.0)));
        command.envs(test.env.iter().map(|(key, value)| (key, Text::from_bytes(&value.0[..]).0)));
        sandbox::standardise(&mut command);
        Ok((command, feed))
    }

    /// Feeds the child and collects its output until it has ended, or has to be stopped for the reason returned.
    fn exchange(
        &self,
        child: &mut Child,
        mut feed: Feed,
        test: &Test,
        outputs: &mut [Vec<u8>; 2],
    ) -> io::Result<Option<NativeEnd>> {
        let started = Instant::now();
        let most = test.stdout.0.len().max(test.stderr.0.len()) + SURPLUS_OUTPUT;
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        let mut pipes = pipes.map(|pipe| pipe.map(io::PipeReader::from));
        let mut running = Some(process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())?);
        while running.is_some() || pipes.iter().any(Option::is_some) {
            let Some(left) = self.timeout.checked_sub(started.elapsed()) else { return Ok(Some(NativeEnd::TimedOut)) };
            let watched = [
                watch(&pipes[0], PollFlags::IN),
                watch(&pipes[1], PollFlags::IN),
                watch(&running, PollFlags::IN),
                watch(&feed.pipe, PollFlags::OUT),
            ];
            let [stdout, stderr, exited, _] = ready(watched, left)?;
            feed.push();
            running.take_if(|_| exited);
            for ((pipe, output), readable) in pipes.iter_mut().zip(&mut *outputs).zip([stdout, stderr]) {
                let Some(open) = pipe.as_mut().filter(|_| readable) else { continue };
                let mut buffer = [0; 1 << 14];
                match open.read(&mut buffer)? {
                    0 => *pipe = None,
                    count => output.extend_from_slice(&buffer[..count]),
                }
                if output.len() > most {
                    return Ok(Some(NativeEnd::Flooded));
                }
            }
        }
        Ok(None)
    }
}

/// Standard input on its way to the child.
struct Feed<'a> {
    pipe: Option<PipeWriter>,
    rest: &'a [u8],
}

impl Feed<'_> {
    /// Writes what fits, and closes the pipe when all is written or nobody reads.
    fn push(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.write(self.rest) {
            Ok(count) => self.rest = &self.rest[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(_) => self.rest = &[],
        }
        self.pipe.take_if(|_| self.rest.is_empty());
    }
}

fn watch(source: &Option<impl AsFd>, events: PollFlags) -> Option<PollFd<'_>> {
    source.as_ref().map(|source| PollFd::new(source, events))
}

/// Waits until one of the descriptors is ready or the time is up, and says which are ready.
fn ready<const N: usize>(watched: [Option<PollFd>; N], time: Duration) -> io::Result<[bool; N]> {
    let mut open: Vec<_> = watched.iter().flatten().cloned().collect();
    rustix::io::retry_on_intr(|| poll(&mut open, Timespec::try_from(time).ok().as_ref()))?;
    let mut events = open.iter().map(PollFd::revents);
    Ok(watched.map(|source| source.is_some() && events.next().is_some_and(|events| !events.is_empty())))
}

fn ended(status: ExitStatus) -> NativeEnd {
    NativeEnd::Ended(match status.signal() {
        Some(signal) => Outcome::Signal(Signal(signal as u8)),
        None => Outcome::Exit(status.code().unwrap_or_default() as u8),
    })
}

/// A temporary folder with a test's files, for a program that has no overlay to keep them off the host's own.
fn scratch_folder<'a>(files: impl Iterator<Item = (&'a Path, &'a [u8])>) -> Result<tempfile::TempDir, ReplayError> {
    let scratch = tempfile::tempdir().map_err(ReplayError::Process)?;
    for (path, content) in files {
        let create = || {
            if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(io::Error::other("an unconfined replay creates files only below its scratch folder"));
            }
            let path = scratch.path().join(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, content)
        };
        create().map_err(|error| ReplayError::File { path: path.display().to_string(), error })?;
    }
    Ok(scratch)
}
