//! What can keep a workflow from running to its end.

use std::io;
use std::path::{Path, PathBuf};

use s2e_core::run::RunError;

use crate::diagnostic::Diagnostics;

/// Why a workflow could not start, or a job could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The workflow or a model has mistakes.
    #[error(transparent)]
    Invalid(#[from] Diagnostics),
    /// The engine could not run a program.
    #[error(transparent)]
    Engine(#[from] RunError),
    /// A file or a stream failed.
    #[error("cannot {action}: {error}")]
    Io {
        /// What was tried, such as `write out/graph.gv`.
        action: String,
        /// The cause.
        error: io::Error,
    },
    /// A model or a module failed, for the reason given.
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// Makes the error for a failure to write `path`, as in `.map_err(Error::writing(&path))`.
    pub fn writing<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Self + use<E> {
        let path = PathBuf::from(path);
        move |error| Self::Io { action: format!("write {}", path.display()), error: error.into() }
    }
}
