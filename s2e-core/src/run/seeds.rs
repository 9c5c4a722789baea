//! Reads seeds into a configuration. They travel with it, so that workers and `resume` need no corpus that may change.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::inputs::{PLACEHOLDER, read_input};
use super::{Hex, RunConfig, RunError, Stdin, SymbolicInput};
use crate::MOST_SEEDS;

/// The most bytes in all seeds together.
const MOST_SEED_BYTES: u64 = 64 << 20;
/// Where the program finds a seed if `@@` stands among its arguments and no symbolic input is named.
const SEED_FILE: &str = "s2e-input";

impl RunConfig {
    /// Adds a file as a seed, or each file of a folder whose name does not start with a dot.
    ///
    /// Call it once the inputs are set. If none is, the seeds are a file in place of `@@`, or else standard input.
    pub fn add_seeds(&mut self, path: &Path) -> Result<(), RunError> {
        if self.uses_default_input() {
            if self.args.iter().any(|arg| arg.bytes().windows(PLACEHOLDER.len()).any(|it| it == PLACEHOLDER)) {
                self.symbolic.push(SymbolicInput::File { path: SEED_FILE.into(), size: 0 });
            } else {
                self.stdin = Some(Stdin::Symbolic(0));
            }
        }
        let files = if path.is_dir() { files_in(path).map_err(RunError::reading(path))? } else { vec![path.into()] };
        let mut total: usize = self.seeds.iter().map(|seed| seed.0.len()).sum();
        for file in files {
            let seed = read_input(&file, MOST_SEED_BYTES, "a seed")?;
            total += seed.len();
            self.seeds.push(Hex(seed));
            if total as u64 > MOST_SEED_BYTES || self.seeds.len() > MOST_SEEDS {
                let limit = format!("a run is limited to {MOST_SEEDS} seeds, of {} MiB in all", MOST_SEED_BYTES >> 20);
                return Err(RunError::reading(path)(io::Error::other(limit)));
            }
        }
        Ok(())
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    if files.is_empty() { Err(io::Error::other("the folder has no files to be seeds")) } else { Ok(files) }
}
