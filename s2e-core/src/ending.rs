//! The ways in which a path ends.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a path ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Outcome {
    /// The program exited with this code.
    Exit(u8),
    /// A signal killed the program.
    Signal(Signal),
    /// The function that the state was started at returned.
    Returned,
    /// The program ended the path itself, through S2E's guest instruction, with this status.
    Killed(i32),
    /// The engine did not follow the path to its end.
    Stopped(StopReason),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => signal.fmt(f),
            Self::Returned => f.write_str("returned"),
            Self::Killed(status) => write!(f, "killed with status {status}"),
            Self::Stopped(reason) => write!(f, "stopped: {reason}"),
        }
    }
}

/// A Linux signal, by its number on x86.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Signal(pub u8);

const SIGNAL_NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
                            STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

impl Signal {
    /// An invalid instruction.
    pub const ILL: Self = Self(4);
    /// A breakpoint.
    pub const TRAP: Self = Self(5);
    /// `abort`.
    pub const ABRT: Self = Self(6);
    /// A bus error.
    pub const BUS: Self = Self(7);
    /// An arithmetic fault.
    pub const FPE: Self = Self(8);
    /// An invalid memory access.
    pub const SEGV: Self = Self(11);

    /// The signal that prints as `name`, such as `SIGSEGV`.
    pub fn named(name: &str) -> Option<Self> {
        (1..=64).map(Self).find(|signal| signal.to_string() == name)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match SIGNAL_NAMES.split(' ').nth(usize::from(self.0).wrapping_sub(1)) {
            Some(name) => write!(f, "SIG{name}"),
            None => write!(f, "SIG{}", self.0),
        }
    }
}

macro_rules! stop_reasons {
    ($($(#[$doc:meta])* $name:ident = $text:literal,)*) => {
        /// Why some inputs were not followed to the program's end. Each makes a run incomplete.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum StopReason {
            $($(#[$doc])* #[serde(rename = $text)] $name,)*
        }

        impl fmt::Display for StopReason {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$name => $text,)*
                })
            }
        }
    };
}

stop_reasons! {
    /// The lifter does not know an instruction.
    UnsupportedInstruction = "unsupported instruction",
    /// The kernel does not know a system call, or this use of it.
    UnsupportedSyscall = "unsupported system call",
    /// The program executes bytes that depend on the input.
    SymbolicCode = "symbolic code",
    /// The solver could not tell in time whether the other side of a branch is possible.
    SolverTimeout = "solver timeout",
    /// An address, a size or an operand has more values than the engine makes paths for.
    TooManyValues = "too many values",
    /// The program reaches past the longest form of a symbolic argument, where it depends on the length what it finds.
    PastArgument = "access past an argument",
    /// The input can send a jump almost anywhere. One crash stands for all the targets.
    ControlsPc = "input controls pc",
    /// The path ran past its limit of instructions, or waits for something that never comes.
    Hang = "hang",
    /// A server has dealt with all the peers that the input has, and waits for another.
    OutOfPeers = "out of peers",
    /// The path reached what was looked for, which also ends the run.
    Found = "found",
    /// The path reached what was to be avoided.
    Avoided = "avoided",
    /// A hook ended the path.
    Hook = "stopped by a hook",
    /// A plugin ended the path.
    Plugin = "stopped by a plugin",
    /// A checker found a bug that need not crash the program. It counts among the crashes.
    Bug = "bug found",
    /// A plugin or the guest kept a state from forking, and the other side was left.
    ForkVetoed = "fork vetoed",
    /// A plugin or the guest replaced a symbolic value by one of its values.
    Pinned = "value pinned",
    /// A plugin panicked or gave an error, which also ends the run.
    PluginFailed = "plugin failed",
    /// A work unit did not lead back to its state, so something that the path depends on has changed.
    Diverged = "work unit diverged",
    /// A work unit was set aside, because one worker after another died on it.
    KillsWorkers = "work unit kills workers",
    /// The run's time was up.
    Timeout = "timeout",
    /// The run had as many paths as were asked for.
    PathLimit = "path limit",
    /// The run's memory was used up.
    MemoryLimit = "memory limit",
    /// An explorer of the user's own left the state waiting, as a workflow does at its limits.
    Unexplored = "left unexplored",
    /// The user ended the run.
    Interrupted = "interrupted",
}

impl StopReason {
    /// Whether it ends the whole run for a cause outside the paths, which could all go on.
    pub(crate) fn ends_the_run(self) -> bool {
        matches!(self, Self::PluginFailed | Self::Timeout | Self::MemoryLimit | Self::Interrupted)
    }
}

/// The end of a path, with what a person would want to know about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// How it ended.
    pub outcome: Outcome,
    /// More about it, such as the instruction that is not supported or the access that faulted.
    pub detail: Option<String>,
}

impl Ending {
    /// An end with an explanation.
    pub fn new(outcome: Outcome, detail: impl fmt::Display) -> Self {
        Self { outcome, detail: Some(detail.to_string()) }
    }

    /// The engine gives up on a path.
    pub fn stopped(reason: StopReason, detail: impl fmt::Display) -> Self {
        Self::new(Outcome::Stopped(reason), detail)
    }
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, detail: None }
    }
}
