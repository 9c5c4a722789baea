//! Keeps the results of a run that must explore again from its start, as an output folder inside its own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::RunError;
use super::folder::{CHECKPOINT, MANIFEST, TESTS};

/// Moves the results in `folder` to a new `earlier-N` in it, which it returns.
///
/// The copy of the manifest marks that folder as whole. Until it is there, a second try goes on with the same one.
pub(super) fn set_aside(folder: &Path) -> Result<PathBuf, RunError> {
    let candidates = (1..).map(|number: u64| folder.join(format!("earlier-{number}")));
    let earlier = candidates.into_iter().find(|it| !it.join(MANIFEST).exists()).expect("the numbers have no end");
    let is_result = |name: &str| ![MANIFEST, TESTS, CHECKPOINT].contains(&name) && !name.starts_with("earlier-");
    let move_all = || {
        fs::create_dir_all(&earlier)?;
        if !earlier.join(TESTS).exists() {
            fs::rename(folder.join(TESTS), earlier.join(TESTS))?;
            File::create_new(folder.join(TESTS))?;
        }
        for name in fs::read_dir(folder)?.flatten().filter_map(|entry| entry.file_name().into_string().ok()) {
            if is_result(&name) {
                fs::rename(folder.join(&name), earlier.join(&name))?;
            }
        }
        let copy = earlier.join(MANIFEST).with_extension("new");
        fs::copy(folder.join(MANIFEST), &copy)?;
        fs::rename(copy, earlier.join(MANIFEST))?;
        if folder.join(CHECKPOINT).exists() {
            fs::rename(folder.join(CHECKPOINT), earlier.join(CHECKPOINT))?;
        }
        io::Result::Ok(())
    };
    move_all().map_err(RunError::writing(&earlier))?;
    Ok(earlier)
}
