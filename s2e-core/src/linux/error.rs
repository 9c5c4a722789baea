//! Why a program cannot be started.

use std::io;
use std::path::PathBuf;

/// A program cannot be started. It prints as the file and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", printable(path.as_os_str().as_encoded_bytes()))]
pub struct LoadError {
    /// The file that is at fault.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: LoadProblem,
}

/// What keeps a file from being run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadProblem {
    /// Nothing has that name.
    #[error("no such file")]
    Missing,
    /// A name without a slash is in none of the folders of `PATH`.
    #[error("not found in PATH{}", if *.is_here { "; put ./ before it to mean the file in this folder" } else { "" })]
    NotInPath {
        /// The current folder has a file of that name.
        is_here: bool,
    },
    /// It is a directory.
    #[error("is a directory, not a program")]
    Directory,
    /// It is a device, a pipe or a socket.
    #[error("is not a regular file")]
    NotRegular,
    /// The host does not let it be read.
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    /// It has no bytes.
    #[error("is empty")]
    Empty,
    /// It ends before something that its headers promise.
    #[error("is cut short: it has {size} bytes, and needs {needed} for its {part}")]
    CutShort {
        /// What is missing.
        part: &'static str,
        /// Where that would end.
        needed: u64,
        /// Where the file ends.
        size: u64,
    },
    /// It is some other kind of file. The text says which, if that can be told.
    #[error("is not an ELF file{0}")]
    NotElf(&'static str),
    /// It is for the named CPU.
    #[error("is built for another CPU ({0}); only x86-64 and i386 are supported")]
    OtherCpu(String),
    /// It is a library or a dynamic loader for the other mode than that of the program which needs it.
    #[error("is built for {0} bits, and cannot be used here")]
    OtherBitness(u32),
    /// It is an ELF file of the named kind.
    #[error("is {0}, not a program")]
    NotAProgram(&'static str),
    /// Its headers make no sense.
    #[error("is corrupt: {0}")]
    Corrupt(&'static str),
    /// The dynamic loader that it names cannot be used.
    #[error("cannot load its interpreter {0}")]
    Interpreter(Box<LoadError>),
    /// The dynamic loader gave up with this message, most often for a missing library.
    #[error("the dynamic loader cannot start it: {0}")]
    Linking(String),
    /// It is in a folder of the host that the sysroot replaces.
    #[error("lies in a folder that the sysroot replaces; name its file inside the sysroot")]
    HiddenBySysroot,
    /// It is given as a sysroot, and is no folder.
    #[error("is not a folder, so it cannot be the sysroot")]
    BadSysroot,
    /// Linux would refuse to start it with so much.
    #[error("its arguments or environment are too long: Linux allows 128 KiB for each, and 2 MiB in all")]
    ArgumentsTooLong,
    /// A file or folder that the program is to see cannot be set up.
    #[error("cannot be shown to the program: {0}")]
    Setup(io::Error),
}

impl LoadProblem {
    pub(super) fn of(self, path: impl Into<PathBuf>) -> LoadError {
        LoadError { path: path.into(), problem: self }
    }
}

/// A guest's text, with whatever could steer a terminal escaped.
pub(super) fn printable(text: &[u8]) -> String {
    let mut safe = String::new();
    for character in String::from_utf8_lossy(text).chars() {
        if character.is_control() { safe.extend(character.escape_default()) } else { safe.push(character) }
    }
    safe
}
