//! All that the kernel knows on one path.
//!
//! Every part is shared with other paths until it changes, and the parts are small, so that the first system call
//! after a fork copies little. A [`Process`] refers to open files and pipes by number, as they are not its own.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::descriptors::{Descriptors, OpenFiles};
use super::entropy::Entropy;
use super::fs::{Body, Entry, FileSystem, NodeId};
use super::identity::{Identity, PARENT_PID, PID};
use super::network::Network;
use super::pipe::Pipe;
use super::signals::Signals;
use super::space::{STACK_SIZE, Space};
use super::stream::{Chunk, Stream};
use super::tasks::{Others, Thread};
use super::timers::Timer;
use crate::memory::Memory;

pub(super) const SECOND: u64 = 1_000_000_000;
/// When the program starts, in nanoseconds since 1970: the first moment of 2025.
pub(super) const START_TIME: u64 = 1_735_689_600 * SECOND;
pub(super) const UNLIMITED: u64 = u64::MAX;

#[derive(Clone)]
pub(super) struct Kernel {
    /// The thread that runs, and its process.
    pub thread: Rc<Thread>,
    pub process: Rc<Process>,
    pub others: Rc<Others>,
    /// The highest number that a thread or process has had.
    pub last_id: i32,
    /// Counts the events that could end a wait.
    pub changes: u64,
    /// If the running process can write to a shared mapping, its memory as far as the others have seen it.
    pub published: Option<Rc<Memory>>,
    /// Why a write to a shared mapping did not reach its file. The next system call stops the path.
    pub lost_write: Option<Rc<str>>,
    pub open_files: OpenFiles,
    pub files: Rc<FileSystem>,
    /// The first is standard input.
    pub pipes: SmallVec<[Pipe; 1]>,
    /// Standard output and standard error: pipes that the outside world empties at once.
    pub outputs: [Stream; 2],
    pub network: Rc<Network>,
    pub entropy: Entropy,
    /// Nanoseconds since the program started.
    pub elapsed: u64,
    /// The part of them that it did not sleep through.
    pub busy: u64,
}

#[derive(Clone)]
pub(super) struct Process {
    pub id: i32,
    pub parent: i32,
    pub group: i32,
    pub session: i32,
    pub origin: Rc<Origin>,
    pub identity: Rc<Identity>,
    pub space: Space,
    pub descriptors: Descriptors,
    pub signals: Signals,
    pub folder: Entry,
    pub umask: u32,
    /// It has no effect on the schedule.
    pub niceness: i32,
    /// The soft and the hard limit of each resource.
    pub limits: Rc<[[u64; 2]; 16]>,
    pub timers: Vec<Timer>,
    /// The files on which it has ever taken a lock with `fcntl`.
    pub locked_files: Vec<NodeId>,
    /// It has lent its memory to a child of `vfork`, and none of its threads runs.
    pub awaits_child: bool,
    /// It is such a child.
    pub borrows_memory: bool,
    pub is_suspended: bool,
    pub has_ended: bool,
}

impl Process {
    /// The copy that `fork` makes.
    pub fn child(&self, id: i32) -> Self {
        let (timers, locked_files) = Default::default();
        Self { id, parent: self.id, signals: self.signals.inherited(), timers, locked_files, ..self.clone() }
    }

    /// Its id and its user, as a `siginfo_t` has them.
    pub fn as_sender(&self) -> u64 {
        self.id as u64 | u64::from(self.identity.user) << 32
    }
}

/// How a process was started.
#[derive(Default)]
pub(super) struct Origin {
    /// The program's file, with all links resolved.
    pub executable: PathBuf,
    pub has_interpreter: bool,
    /// It was started by the guest, not by the engine.
    pub is_later: bool,
    /// The file of the program that the engine started.
    pub first_executable: PathBuf,
    pub argument_addresses: Vec<u64>,
    pub environment_addresses: Vec<u64>,
    /// Where the strings of `argv` start, where those of the environment start, and where those end.
    pub strings: [u64; 3],
}

impl Kernel {
    /// A kernel with one process, which is in the root folder, has its three standard streams, and has no memory.
    pub fn new(stdin: Chunk, sysroot: Option<&Path>) -> Self {
        let files = FileSystem::new(sysroot);
        let process = Process {
            id: PID,
            parent: PARENT_PID,
            group: PARENT_PID,
            session: PARENT_PID,
            origin: Rc::default(),
            identity: Rc::new(Identity::of_host()),
            space: Space::default(),
            descriptors: Descriptors::default(),
            signals: Signals::default(),
            folder: files.root(),
            umask: 0o022,
            niceness: 0,
            limits: Rc::new(usual_limits()),
            timers: Vec::new(),
            locked_files: Vec::new(),
            awaits_child: false,
            borrows_memory: false,
            is_suspended: false,
            has_ended: false,
        };
        let mut kernel = Self {
            thread: Rc::new(Thread { id: PID, process: PID, ..Thread::default() }),
            process: Rc::new(process),
            others: Rc::default(),
            last_id: PID,
            changes: 0,
            published: None,
            lost_write: None,
            open_files: OpenFiles::default(),
            files: Rc::new(files),
            pipes: smallvec![Pipe::holding(stdin)],
            outputs: Default::default(),
            network: Rc::default(),
            entropy: Entropy::default(),
            elapsed: 0,
            busy: 0,
        };
        let streams =
            [(Body::Pipe(0), libc::O_RDONLY), (Body::Output(0), libc::O_WRONLY), (Body::Output(1), libc::O_WRONLY)];
        for (number, (body, flags)) in (0..).zip(streams) {
            let entry = kernel.new_channel(body);
            kernel.open_as(number, entry, flags);
        }
        kernel
    }

    pub fn process_mut(&mut self) -> &mut Process {
        Rc::make_mut(&mut self.process)
    }

    pub fn network_mut(&mut self) -> &mut Network {
        Rc::make_mut(&mut self.network)
    }

    pub fn files_mut(&mut self) -> &mut FileSystem {
        Rc::make_mut(&mut self.files)
    }

    /// The time of day, in nanoseconds since 1970.
    pub fn now(&self) -> u64 {
        START_TIME.saturating_add(self.elapsed)
    }

    /// A new pipe or socket, as something to open.
    pub fn new_channel(&mut self, body: Body) -> Entry {
        let mode = match body {
            Body::Socket(_) => libc::S_IFSOCK | 0o777,
            Body::Notifier(_) => 0o600,
            _ => libc::S_IFIFO | 0o600,
        };
        let (identity, now) = (self.process.identity.clone(), self.now());
        Entry::nameless(self.files_mut().new_node(None, mode, body, &identity, now))
    }
}

fn usual_limits() -> [[u64; 2]; 16] {
    let mut limits = [[UNLIMITED; 2]; 16];
    for (resource, limit) in [
        (libc::RLIMIT_STACK, [STACK_SIZE, UNLIMITED]),
        (libc::RLIMIT_CORE, [0, UNLIMITED]),
        (libc::RLIMIT_NPROC, [65536; 2]),
        (libc::RLIMIT_NOFILE, [1024, 4096]),
        (libc::RLIMIT_MEMLOCK, [8 << 20; 2]),
        (libc::RLIMIT_SIGPENDING, [65536; 2]),
        (libc::RLIMIT_MSGQUEUE, [819_200; 2]),
        (libc::RLIMIT_NICE, [0; 2]),
        (libc::RLIMIT_RTPRIO, [0; 2]),
    ] {
        limits[resource as usize] = limit;
    }
    limits
}
