//! What can go wrong with a run and its folder.

use std::io;
use std::path::{Path, PathBuf};

/// Why a run could not start, could not go on, or could not be read back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The engine could not load or run the program.
    #[error(transparent)]
    Engine(#[from] crate::Error),
    /// There are more `@@` than symbolic arguments and files.
    #[error("@@ has nothing to stand for: add --sym-arg, --sym-args, --sym-arg-pattern or --sym-file")]
    UnusedPlaceholder,
    /// The output folder holds the results of another run.
    #[error("{} already holds results: choose another folder, or remove it", .0.display())]
    Occupied(PathBuf),
    /// A file could not be read, or makes no sense.
    #[error("cannot read {}: {error}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        error: io::Error,
    },
    /// A result could not be written.
    #[error("cannot write {}: {error}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        error: io::Error,
    },
    /// A file or an input is not what it was when the run began.
    #[error("{0} has changed since the run began")]
    Changed(String),
    /// Another process is exploring into the folder.
    #[error("the run in {} is still going on", .0.display())]
    InUse(PathBuf),
    /// The run in this folder has explored everything, or has found what it looked for.
    #[error("the run in {} has nothing left to explore", .0.display())]
    Finished(PathBuf),
    /// A worker could not be started, or has failed in a way that another would too.
    #[error("{0}")]
    Worker(String),
    /// No test has this id.
    #[error("{} has no test {id}", folder.display())]
    NoSuchTest {
        /// The output folder.
        folder: PathBuf,
        /// The id that was asked for.
        id: u64,
    },
}

impl RunError {
    pub(super) fn reading<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::Read { path: path.to_owned(), error: error.into() }
    }

    pub(super) fn writing<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |error| Self::Write { path: path.to_owned(), error: error.into() }
    }
}
