//! Which C library a program has, and where the parts of it lie that models use.

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::verdict::Verdicts;

/// The C libraries whose behaviour the models know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// The GNU C library.
    Glibc,
    /// musl.
    Musl,
}

/// Makes [`Part`], and the list of the symbols that stand for its members.
macro_rules! parts {
    ($($part:ident = $symbol:literal,)*) => {
        /// A function or variable of libc that models use or look for.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Part { $($part),* }

        pub(crate) const PARTS: &[(Part, &str)] = &[$((Part::$part, $symbol)),*];
    };
}

parts! {
    StartMain = "__libc_start_main",
    FileJumps = "_IO_file_jumps",
    MuslInit = "__init_libc",
    MuslLoader = "__dls3",
    Stdin = "stdin",
    Stdout = "stdout",
    Errno = "errno",
    ErrnoLocation = "__errno_location",
    Classes = "__ctype_b_loc",
    LowerCase = "__ctype_tolower_loc",
    CheckFailed = "__chk_fail",
    Uflow = "__uflow",
    StdioWrite = "__stdio_write",
    StdoutWrite = "__stdout_write",
    C23Strtol = "__isoc23_strtol",
}

/// What the symbols say about a program's libc. A stripped static program has the default.
#[derive(Clone, Default)]
pub(crate) struct Libc {
    pub flavour: Option<Flavour>,
    /// Where its own code is.
    pub code: Range<u64>,
    pub parts: [Option<u64>; PARTS.len()],
    /// What the comparison at each address has been seen to give, unless that follows no rule.
    pub verdicts: RefCell<FxHashMap<u64, Option<Verdicts>>>,
}

impl Libc {
    pub fn part(&self, part: Part) -> Option<u64> {
        self.parts[part as usize]
    }
}

pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}
