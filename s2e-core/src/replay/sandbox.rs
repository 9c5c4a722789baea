//! Confines a child process between `fork` and `exec`.
//!
//! The child enters new namespaces and starts their init, which builds the file system and starts the program. The
//! program cannot be init itself, since init is deaf to signals such as `SIGABRT`. When init ends, the kernel kills
//! whatever is left and drops the mounts.
//!
//! The parent may have threads, so nothing that runs in the child allocates or takes a lock.

#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::process::{self, DumpableBehavior, Pid, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::{self, CapabilitiesSecureBits, UnshareFlags};
use seccompiler::BpfProgram;

use super::ReplayError;
use super::view::{self, Action};
use crate::linux::HOST_NAME;

const LIMITS: [(Resource, u64); 3] = [
    // 1 is too small for a core file, and unlike 0 it also keeps the kernel from piping a core to a helper.
    (Resource::Core, 1),
    (Resource::As, 8 << 30),
    // The size of the stack decides where libraries are mapped.
    (Resource::Stack, 8 << 20),
];
const MOST_PROCESSES: u64 = 512;

/// What init tells the parent: one of these tags, then a number.
const PROGRAM_ENDED: i32 = 0;
const ACTION_FAILED: i32 = 1;
const FILE_FAILED: i32 = 2;
const READY: i32 = 3;

/// All that confining a program takes, worked out once for many tests.
pub(super) struct Sandbox {
    view: Vec<Action>,
    uid_map: String,
    gid_map: String,
    filter: BpfProgram,
}

/// A symbolic file, to be put into the view.
struct Planted {
    folders: Vec<Action>,
    path: CString,
    content: Vec<u8>,
}

/// The channel on which init reports.
pub(super) struct Report(PipeReader);

impl Sandbox {
    pub(super) fn new(cwd: &Path, files: &[PathBuf], sysroot: Option<&Path>) -> Result<Self, ReplayError> {
        Ok(Self {
            view: view::plan(cwd, files, sysroot).map_err(|error| cannot_confine("reading the mount table", error))?,
            uid_map: format!("{0} {0} 1", process::geteuid().as_raw()),
            gid_map: format!("{0} {0} 1", process::getegid().as_raw()),
            filter: super::filter::program(),
        })
    }

    /// Starts a command in a new sandbox that holds `files`.
    pub(super) fn spawn<'a>(
        self: &Arc<Self>,
        mut command: Command,
        files: impl Iterator<Item = (&'a Path, &'a [u8])>,
    ) -> Result<(Child, Report), ReplayError> {
        let files: Arc<[_]> = files.map(|(path, content)| Planted::new(path, content)).collect();
        let (reader, writer) = io::pipe().map_err(ReplayError::Process)?;
        let (sandbox, planted) = (Arc::clone(self), Arc::clone(&files));
        // SAFETY: `enter` makes system calls on data that was prepared here, and nothing else.
        unsafe { command.pre_exec(move || sandbox.enter(&planted, &writer)) };
        let spawned = command.spawn();
        drop(command);
        let mut report = Report(reader);
        match (spawned, report.next()) {
            (Ok(child), _) => Ok((child, report)),
            (Err(error), Some((READY, _))) => Err(ReplayError::Process(error)),
            (Err(error), Some((FILE_FAILED, index))) => {
                Err(ReplayError::File { path: files[index as usize].path.to_string_lossy().into_owned(), error })
            }
            (Err(error), Some((_, index))) => Err(cannot_confine(&format!("{:?}", self.view[index as usize]), error)),
            (Err(error), None) => Err(cannot_confine("entering new namespaces", error)),
        }
    }

    /// Returns only in the process that is to become the program, or with an error.
    fn enter(&self, files: &[Planted], report: &PipeWriter) -> io::Result<()> {
        let namespaces = UnshareFlags::NEWUSER
            | UnshareFlags::NEWNS
            | UnshareFlags::NEWNET
            | UnshareFlags::NEWPID
            | UnshareFlags::NEWIPC
            | UnshareFlags::NEWUTS;
        // SAFETY: the table of descriptors is not among what is unshared.
        unsafe { thread::unshare_unsafe(namespaces)? };
        write_file(c"/proc/self/setgroups", b"deny")?;
        write_file(c"/proc/self/uid_map", self.uid_map.as_bytes())?;
        write_file(c"/proc/self/gid_map", self.gid_map.as_bytes())?;
        // SAFETY: the kernel only reads the name, whose length it is told. It is that of the new namespace.
        unsafe { libc::sethostname(HOST_NAME.as_ptr().cast(), HOST_NAME.len()) };
        if let Some(init) = fork()? {
            supervise(init, None);
        }

        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        process::setsid()?;
        for (index, action) in self.view.iter().enumerate() {
            action.perform().inspect_err(|_| send(report, ACTION_FAILED, index as i32))?;
        }
        for (index, file) in files.iter().enumerate() {
            file.plant().inspect_err(|_| send(report, FILE_FAILED, index as i32))?;
        }
        view::mount_proc();
        process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        if let Some(program) = fork()? {
            supervise(program, Some(report));
        }

        // `exec` then takes every capability away, even from root.
        thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED)?;
        limit(Resource::Nproc, MOST_PROCESSES)?;
        close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC)?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        send(report, READY, 0);
        Ok(())
    }
}

impl Planted {
    fn new(path: &Path, content: &[u8]) -> Self {
        let folders = path.parent().into_iter().flat_map(view::folders_down_to).map(Action::Folder).collect();
        Self { folders, path: view::c_path(path), content: content.to_vec() }
    }

    fn plant(&self) -> io::Result<()> {
        self.folders.iter().try_for_each(Action::perform)?;
        // A host file of that name may be a link, or belong to someone else.
        _ = rustix::fs::unlink(&self.path);
        write_file(&self.path, &self.content)
    }
}

impl Report {
    fn next(&mut self) -> Option<(i32, i32)> {
        let mut message = [[0; 4]; 2];
        self.0.read_exact(message.as_flattened_mut()).ok()?;
        Some((i32::from_ne_bytes(message[0]), i32::from_ne_bytes(message[1])))
    }

    /// How the program ended. Ask once the child has ended.
    pub(super) fn status(mut self) -> Option<ExitStatus> {
        self.next().filter(|&(tag, _)| tag == PROGRAM_ENDED).map(|(_, status)| ExitStatus::from_raw(status))
    }
}

/// Gives a command the process that the engine assumes, confined or not: one processor, no ASLR, default signals, the
/// usual limits.
pub(super) fn standardise(command: &mut Command) {
    let prepare = || {
        process::set_parent_process_death_signal(Some(Signal::KILL))?;
        process::umask(Mode::from(0o022));
        // Where that is not allowed, only a program that counts the processors can tell.
        let mut processors = thread::CpuSet::new();
        processors.set(thread::sched_getcpu().min(thread::CpuSet::MAX_CPU - 1));
        _ = thread::sched_setaffinity(None, &processors);
        for signal in 1..32 {
            // SAFETY: the default disposition runs no code of ours.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        // SAFETY: it takes a number and sets a flag of this process.
        if unsafe { libc::personality(libc::ADDR_NO_RANDOMIZE as _) } < 0 {
            return Err(io::Error::last_os_error());
        }
        LIMITS.into_iter().try_for_each(|(resource, most)| limit(resource, most))
    };
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(prepare) };
}

fn cannot_confine(step: &str, error: impl std::fmt::Display) -> ReplayError {
    ReplayError::CannotConfine(format!("{step}: {error}"))
}

fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: this process was just forked, so it has one thread.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        child => Ok(Pid::from_raw(child)),
    }
}

/// Waits for a child, reports its status, and exits.
fn supervise(child: Pid, report: Option<&PipeWriter>) -> ! {
    // The parent waits for the program's pipes to close, so they must not stay open here.
    let kept = report.map_or(u32::MAX - 1, |report| report.as_raw_fd() as u32);
    _ = close_range(0, kept - 1, 0);
    _ = close_range(kept + 1, u32::MAX, 0);
    while let Ok(Some((ended, status))) = process::wait(WaitOptions::empty()) {
        if ended == child {
            report.inspect(|report| send(report, PROGRAM_ENDED, status.as_raw()));
            break;
        }
    }
    // SAFETY: it ends the process without running the parent's exit handlers.
    unsafe { libc::_exit(0) }
}

fn close_range(first: u32, last: u32, flags: u32) -> io::Result<()> {
    // SAFETY: the callers exit or exec without using these descriptors again.
    let result = unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn send(mut report: &PipeWriter, tag: i32, number: i32) {
    _ = report.write_all([tag.to_ne_bytes(), number.to_ne_bytes()].as_flattened());
}

fn limit(resource: Resource, most: u64) -> io::Result<()> {
    let most = Some(most.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
    Ok(process::setrlimit(resource, Rlimit { current: most, maximum: most })?)
}

fn write_file(path: &CStr, content: &[u8]) -> io::Result<()> {
    let file = rustix::fs::open(path, OFlags::WRONLY | OFlags::CREATE | OFlags::CLOEXEC, Mode::from(0o644))?;
    std::fs::File::from(file).write_all(content)
}
