//! What the work units of a run depend on, and how a machine of a cluster gets the files that it lacks.
//!
//! The run's own machine has the truth. A machine that differs asks for copies, which go to `checkpoint/files`. A report
//! that rests on a difference that nobody knew of yet is thrown away, and its work is done again with a copy.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::RunError;
use super::folder::{CHECKPOINT, LAST_RUN};
use crate::linux::reads::{MOST_GLANCES, Sight};
use crate::linux::stand_ins;
use crate::parallel::{Sights, wire};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Basis {
    /// The hash of the first states' input, once it is needed.
    pub fingerprint: Option<u128>,
    /// Each file and link that a path has read, which includes the program and its libraries.
    files: Sights,
    /// What was first seen at the paths that were only looked up.
    glances: Sights,
}

impl Basis {
    /// Adds what a worker has seen, which must be what the others saw.
    pub fn add(&mut self, sights: Sights) -> Result<(), RunError> {
        for (path, sight) in sights.into_iter().filter(|(path, _)| matters(path)) {
            if !sight.is_content() {
                if self.glances.len() < MOST_GLANCES {
                    self.glances.entry(path).or_insert(sight);
                }
            } else if *self.files.entry(path.clone()).or_insert(sight.clone()) != sight {
                return Err(changed(&path));
            }
        }
        Ok(())
    }

    /// Checks that this machine has the same files.
    pub fn verify_files(&self) -> Result<(), RunError> {
        self.files.keys().try_for_each(|path| self.verify_file(path))
    }

    /// Checks that nothing that was looked up has come, gone or changed its size, apart from the run's output `folder`.
    pub fn verify_glances(&self, folder: &Path) -> Result<(), RunError> {
        let folder = fs::canonicalize(folder).map_err(RunError::reading(folder))?;
        let has_changed = |(path, sight): &(&Vec<u8>, &Sight)| {
            let path = as_path(path);
            let is_ours = path.starts_with(&folder) || folder.starts_with(path);
            !is_ours && Sight::at_a_glance(&fs::symlink_metadata(path)).as_ref() != Some(sight)
        };
        self.glances.iter().find(has_changed).map_or(Ok(()), |(path, _)| Err(changed(path)))
    }

    fn verify_file(&self, path: &[u8]) -> Result<(), RunError> {
        let sight = Sight::of(as_path(path)).map_err(RunError::reading(as_path(path)))?;
        if self.files.get(path) == Some(&sight) { Ok(()) } else { Err(changed(path)) }
    }

    /// Checks that first states with this `fingerprint` are those of the run.
    pub fn verify_input(&self, fingerprint: u128) -> Result<(), RunError> {
        if self.fingerprint == Some(fingerprint) { Ok(()) } else { Err(RunError::Changed("the input".into())) }
    }

    /// On the run's machine: whether it has what another machine has seen. Where not, its own joins the basis.
    pub fn confirm(&mut self, sights: &Sights) -> Result<bool, RunError> {
        let mut is_confirmed = true;
        for (path, sight) in sights.iter().filter(|(path, _)| matters(path)) {
            let own = || Sight::of(as_path(path)).unwrap_or(Sight::Nothing);
            let is_same = match (sight, self.files.get(path)) {
                (Sight::Unread(size), _) => {
                    fs::symlink_metadata(as_path(path)).is_ok_and(|found| found.is_file() && found.len() == *size)
                }
                (_, Some(known)) => known == sight,
                (_, None) => own() == *sight,
            };
            if !is_same {
                is_confirmed = false;
                self.files.entry(path.clone()).or_insert_with(own);
                // No copy would help against a change on this machine.
                self.verify_file(path)?;
            }
        }
        Ok(is_confirmed)
    }

    /// On the run's machine: puts a copy of what is at `path` in the output `folder`.
    pub fn supply(&self, path: &[u8], folder: &Path) -> Result<(), RunError> {
        let Some(sight) = self.files.get(path) else { return Ok(()) };
        let copy = copy_in(folder, path, sight);
        if fs::symlink_metadata(&copy).is_ok() {
            return Ok(());
        }
        self.verify_file(path)?;
        let write = || {
            fs::create_dir_all(copies_in(folder))?;
            match sight {
                Sight::File(_) => copy_file(as_path(path), &copy),
                Sight::Link(target) => std::os::unix::fs::symlink(as_path(target), &copy),
                Sight::Folder => fs::create_dir(&copy),
                Sight::Nothing | Sight::Unread(_) => Ok(()),
            }
        };
        write().map_err(RunError::writing(&copy))
    }

    /// On another machine: has this thread read the copies in the output `folder` in place of the files that differ.
    /// Returns the paths that have no copy yet.
    pub fn adopt_copies(&self, folder: &Path) -> Result<Vec<Vec<u8>>, RunError> {
        let (mut copies, mut lacking) = (BTreeMap::new(), Vec::new());
        for (path, sight) in self.files.iter().filter(|(path, _)| self.verify_file(path).is_err()) {
            let copy = copy_in(folder, path, sight);
            match Sight::of(&copy).map_err(RunError::reading(&copy))? {
                found if found == *sight => {}
                Sight::Nothing => lacking.push(path.clone()),
                _ => return Err(RunError::reading(&copy)(io::Error::other("it is damaged"))),
            }
            let is_missing = |above: &&Path| !fs::symlink_metadata(above).is_ok_and(|found| found.is_dir());
            for above in as_path(path).ancestors().skip(1).filter(is_missing) {
                copies.entry(above.to_owned()).or_insert_with(|| folder.join(CHECKPOINT));
            }
            copies.insert(as_path(path).to_owned(), copy);
        }
        stand_ins::set(copies);
        Ok(lacking)
    }
}

/// Runs move `s2e-last` themselves, and a guest comes across it when it lists the working folder.
fn matters(path: &[u8]) -> bool {
    as_path(path).is_absolute() && !as_path(path).ends_with(LAST_RUN) && !as_path(path).starts_with("/proc")
}

fn as_path(path: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(path))
}

fn changed(path: &[u8]) -> RunError {
    RunError::Changed(as_path(path).display().to_string())
}

fn copies_in(folder: &Path) -> PathBuf {
    folder.join(CHECKPOINT).join("files")
}

fn copy_in(folder: &Path, path: &[u8], sight: &Sight) -> PathBuf {
    copies_in(folder).join(format!("{:032x}", xxh3_128(&wire::encode(&(path, sight)))))
}

/// The copy appears whole, with the rights and the time of the original.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let temporary = to.with_extension("new");
    _ = fs::remove_file(&temporary);
    fs::copy(from, &temporary)?;
    File::open(&temporary)?.set_modified(fs::metadata(from)?.modified()?)?;
    fs::rename(temporary, to)
}
