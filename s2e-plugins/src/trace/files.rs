//! Where the traces of a run are: one at the top of its folder, or one in a numbered folder for each worker.

use std::path::{Path, PathBuf};

use super::FILE_NAME;

fn worker_of(trace: &Path) -> Option<u64> {
    trace.parent()?.file_name()?.to_str()?.parse().ok()
}

fn numbered_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten();
    let traces = entries.map(|entry| folder.join(entry.file_name()).join(FILE_NAME));
    let mut traces: Vec<_> = traces.filter(|trace| worker_of(trace).is_some() && trace.is_file()).collect();
    traces.sort_by_key(|trace| worker_of(trace));
    traces
}

/// The traces in an output folder, in the order in which they must be read.
pub fn traces_in(folder: &Path) -> Vec<PathBuf> {
    let single = folder.join(FILE_NAME);
    if single.is_file() { vec![single] } else { numbered_in(folder) }
}

/// The traces of the other workers of the run that `given` come from.
pub fn missing_beside(given: &[PathBuf]) -> Vec<PathBuf> {
    let run = given.iter().filter(|trace| worker_of(trace).is_some()).find_map(|trace| trace.parent()?.parent());
    let mut missing = run.map(numbered_in).unwrap_or_default();
    missing.retain(|trace| given.iter().all(|given| worker_of(given) != worker_of(trace)));
    missing
}
