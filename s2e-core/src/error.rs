//! What can keep an exploration from starting.

use crate::ending::Ending;
use crate::linux::{LoadError, Location, LocationError};
use crate::plugin::PluginFailure;

/// Why a state or an executor could not be set up, or a program could not be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The program or one of its libraries cannot be loaded.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A location names no code.
    #[error(transparent)]
    Location(#[from] LocationError),
    /// The input that was asked for cannot be given to a program.
    #[error("{0}")]
    Input(String),
    /// The program did not get to its `main`, from where it was to be sent elsewhere.
    #[error("cannot start at {location}: before `main`, the program {}", describe(.ending))]
    StartUp {
        /// Where it was to start.
        location: Location,
        /// How it ended instead. With `None`, it forked or ran on without end.
        ending: Option<Ending>,
    },
    /// A location that the program does not have when its `main` starts.
    #[error("cannot start at {0}: nothing that is loaded when `main` starts has it")]
    NotLoaded(Location),
    /// A plugin could not be made or set up, or has ended the run.
    #[error(transparent)]
    Plugin(#[from] PluginFailure),
    /// A file that is too large to be copied was written on the host while the program had it mapped.
    #[error("{} has changed during the run", .0.display())]
    Changed(std::path::PathBuf),
    /// The thread that enforces the limits could not be started.
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),
}

fn describe(ending: &Option<Ending>) -> String {
    match ending {
        Some(Ending { outcome, detail: Some(detail) }) => format!("ends ({outcome}: {detail})"),
        Some(Ending { outcome, detail: None }) => format!("ends ({outcome})"),
        None => "depends on its input or does not get there".into(),
    }
}
