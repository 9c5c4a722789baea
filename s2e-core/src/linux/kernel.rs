//! All that the kernel knows on one path.
//!
//! Every part is shared with other paths until it changes, and the parts are small, so that the first system call
//! after a fork copies little. A [`Process`] refers to open files and pipes by number, as they are not its own.

use std::path::PathBuf;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::descriptors::{Descriptors, OpenFiles};
use super::entropy::Entropy;
use super::fs::{Body, Entry, FileSystem};
use super::identity::Identity;
use super::pipe::Pipe;
use super::signals::Signals;
use super::space::{STACK_SIZE, Space};
use super::stream::Stream;
use crate::memory::Bytes;

pub(super) const SECOND: u64 = 1_000_000_000;
/// When the program starts, in nanoseconds since 1970: the first moment of 2025.
pub(super) const START_TIME: u64 = 1_735_689_600 * SECOND;
pub(super) const UNLIMITED: u64 = u64::MAX;

#[derive(Clone)]
pub(super) struct Kernel {
    pub process: Rc<Process>,
    pub open_files: OpenFiles,
    pub files: Rc<FileSystem>,
    /// The first is standard input.
    pub pipes: SmallVec<[Pipe; 1]>,
    /// Standard output and standard error: pipes that the outside world empties at once.
    pub outputs: [Stream; 2],
    pub entropy: Entropy,
    /// Nanoseconds since the program started.
    pub elapsed: u64,
    /// The part of them that it did not sleep through.
    pub busy: u64,
}

#[derive(Clone)]
pub(super) struct Process {
    pub origin: Rc<Origin>,
    pub identity: Rc<Identity>,
    pub space: Space,
    pub descriptors: Descriptors,
    pub signals: Signals,
    pub folder: Entry,
    pub umask: u32,
    /// The soft and the hard limit of each resource.
    pub limits: Rc<[[u64; 2]; 16]>,
    /// The value of [`Kernel::elapsed`] at which SIGALRM is sent.
    pub alarm: Option<u64>,
    /// Its short name, filled up with NULs.
    pub name: [u8; 16],
}

/// How a process was started.
#[derive(Default)]
pub(super) struct Origin {
    /// The program's file, with all links resolved.
    pub executable: PathBuf,
    pub has_interpreter: bool,
    pub argument_addresses: Vec<u64>,
    /// Where the strings of `argv` start, where those of the environment start, and where those end.
    pub strings: [u64; 3],
}

impl Kernel {
    /// A kernel with one process, which is in the root folder, has its three standard streams, and has no memory.
    pub fn new(stdin: Bytes) -> Self {
        let files = FileSystem::new();
        let process = Process {
            origin: Rc::default(),
            identity: Rc::new(Identity::of_host()),
            space: Space::default(),
            descriptors: Descriptors::default(),
            signals: Signals::default(),
            folder: files.root(),
            umask: 0o022,
            limits: Rc::new(usual_limits()),
            alarm: None,
            name: [0; 16],
        };
        let mut kernel = Self {
            process: Rc::new(process),
            open_files: OpenFiles::default(),
            files: Rc::new(files),
            pipes: smallvec![Pipe::holding(stdin)],
            outputs: Default::default(),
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

    pub fn files_mut(&mut self) -> &mut FileSystem {
        Rc::make_mut(&mut self.files)
    }

    /// The time of day, in nanoseconds since 1970.
    pub fn now(&self) -> u64 {
        START_TIME.saturating_add(self.elapsed)
    }

    /// A new pipe or socket, as something to open.
    pub fn new_channel(&mut self, body: Body) -> Entry {
        let mode = if matches!(body, Body::Socket) { libc::S_IFSOCK | 0o777 } else { libc::S_IFIFO | 0o600 };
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
