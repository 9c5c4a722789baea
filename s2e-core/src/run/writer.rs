//! Claims an output folder and fills it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::folder::{CHECKPOINT, CORPUS, CRASHES, HISTORY, LAST_RUN, MANIFEST, SUMMARY, TESTS, test_file};
use super::journal::Journal;
use super::test::Pieces;
use super::{Crash, Inert, Manifest, RunError, Test};

pub(super) struct Writer {
    folder: PathBuf,
    tests: Journal,
    manifest: Manifest,
    /// The folders that did not exist before, innermost first.
    created: Vec<PathBuf>,
    needs_link: bool,
    is_reopened: bool,
}

impl Writer {
    pub(super) fn create(manifest: Manifest) -> Result<Self, RunError> {
        let (folder, created) = match &manifest.config.output_dir {
            Some(folder) => {
                (folder.path().to_owned(), create_chosen(folder.path(), manifest.config.has_plugin_files())?)
            }
            None => create_numbered().map(|folder| (folder.clone(), vec![folder]))?,
        };
        let path = folder.join(TESTS);
        let tests =
            File::create_new(&path).inspect(|file| _ = file.try_lock()).and_then(Journal::new).map_err(|error| {
                match error.kind() {
                    ErrorKind::AlreadyExists => RunError::Occupied(folder.clone()),
                    _ => RunError::writing(&path)(error),
                }
            })?;
        let needs_link = manifest.config.output_dir.is_none();
        let writer = Self { folder, tests, manifest, created, needs_link, is_reopened: false };
        writer.lay_out().inspect_err(|_| writer.abandon(false))?;
        Ok(writer)
    }

    /// Takes over the folder of a run that is no longer going on. It changes nothing yet.
    pub(super) fn reopen(folder: PathBuf, manifest: Manifest) -> Result<Self, RunError> {
        let path = folder.join(TESTS);
        let file = File::options().read(true).append(true).open(&path).map_err(RunError::writing(&path))?;
        // A file system without locks does not keep a run from being resumed.
        if matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
            return Err(RunError::InUse(folder));
        }
        let tests = Journal::new(file).map_err(RunError::writing(&path))?;
        Ok(Self { folder, tests, manifest, created: Vec::new(), needs_link: false, is_reopened: true })
    }

    pub(super) fn is_reopened(&self) -> bool {
        self.is_reopened
    }

    pub(super) fn write_manifest(&self) -> Result<(), RunError> {
        self.write_json(MANIFEST, &self.manifest)
    }

    /// Takes back the summary, and all that was written after the first `count` tests, which have `length` bytes.
    pub(super) fn rewind(&mut self, count: u64, length: u64) -> Result<(), RunError> {
        let mut surplus = Vec::from_iter(Some(self.folder.join(SUMMARY)).filter(|summary| summary.exists()));
        for folder in [CORPUS, CRASHES].map(|name| self.folder.join(name)) {
            fs::create_dir_all(&folder).map_err(RunError::writing(&folder))?;
            let id = |path: &Path| path.file_name()?.to_str()?.split('.').next()?.parse::<u64>().ok();
            let entries = fs::read_dir(&folder).map_err(RunError::reading(&folder))?.flatten();
            surplus.extend(entries.map(|entry| entry.path()).filter(|path| id(path) >= Some(count)));
        }
        surplus.iter().try_for_each(|path| fs::remove_file(path).map_err(RunError::writing(path)))?;
        self.tests.lock().get_ref().set_len(length).map_err(|error| self.tests_failed(error))
    }

    /// Writes out the tests so far. Returns how many bytes they have.
    pub(super) fn flush(&mut self) -> Result<u64, RunError> {
        self.link();
        self.tests.lock().seek(io::SeekFrom::End(0)).map_err(|error| self.tests_failed(error))
    }

    /// Adds the tests whose lines were written with the id 0, and numbers them from `first`.
    pub(super) fn add_lines<'a>(&mut self, first: u64, lines: impl Iterator<Item = &'a [u8]>) -> Result<(), RunError> {
        self.link();
        let mut file = self.tests.lock();
        let written = lines.zip(first..).try_for_each(|(line, id)| {
            file.write_all(b"{\"id\":")?;
            serde_json::to_writer(&mut *file, &id)?;
            file.write_all(line.strip_prefix(Test::START_OF_FIRST).unwrap_or(line))
        });
        written.map_err(|error| self.tests_failed(error))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn add_test(&mut self, test: &Test, outputs: [impl Pieces; 2]) -> Result<(), RunError> {
        self.link();
        test.write_line(outputs, &mut *self.tests.lock()).map_err(|error| self.tests_failed(error))
    }

    pub(super) fn add_to_corpus(&self, test: &Test) -> Result<(), RunError> {
        self.write_inputs(CORPUS, test)
    }

    pub(super) fn add_crash(&self, test: &Test, crash: &Crash) -> Result<(), RunError> {
        self.write_inputs(CRASHES, test)?;
        let frames = crash.backtrace.iter().enumerate().map(|(depth, place)| format!("#{depth} {}\n", Inert(place)));
        let text = format!("{}\n{}", crash.headline(test), frames.collect::<String>());
        write(&test_file(&self.folder.join(CRASHES), test.id, "backtrace"), text.as_bytes())
    }

    pub(super) fn finish(&mut self, summary: &impl Serialize) -> Result<(), RunError> {
        self.link();
        self.tests.lock().flush().map_err(|error| self.tests_failed(error))?;
        self.write_json(SUMMARY, summary)
    }

    /// Ends a run that failed: keeps its tests, or takes the folder back.
    pub(super) fn abandon(&self, keeps_folder: bool) {
        if keeps_folder {
            _ = self.tests.salvage();
            return;
        }
        if self.created.first() == Some(&self.folder) {
            // Plugins may have made files.
            _ = fs::remove_dir_all(&self.folder);
        }
        for file in [TESTS, MANIFEST, HISTORY] {
            _ = fs::remove_file(self.folder.join(file));
        }
        for folder in [CORPUS, CRASHES].map(|name| self.folder.join(name)).iter().chain(&self.created) {
            _ = fs::remove_dir(folder);
        }
    }

    fn lay_out(&self) -> Result<(), RunError> {
        for folder in [CORPUS, CRASHES].map(|name| self.folder.join(name)) {
            fs::create_dir(&folder).map_err(RunError::writing(&folder))?;
        }
        self.write_manifest()
    }

    /// Points `s2e-last` here. It waits for the first result, so that a run that fails to start leaves it alone.
    fn link(&mut self) {
        if std::mem::take(&mut self.needs_link) {
            if Path::new(LAST_RUN).is_symlink() {
                _ = fs::remove_file(LAST_RUN);
            }
            // The link is a convenience, which must not cost the run on a file system that has none.
            _ = std::os::unix::fs::symlink(&self.folder, LAST_RUN);
        }
    }

    fn write_inputs(&self, name: &str, test: &Test) -> Result<(), RunError> {
        let folder = self.folder.join(name);
        let inputs = self.manifest.config.inputs(test);
        inputs.iter().try_for_each(|(part, bytes)| write(&test_file(&folder, test.id, part), bytes))
    }

    /// The file appears whole or not at all.
    fn write_json(&self, name: &str, value: &impl Serialize) -> Result<(), RunError> {
        let path = self.folder.join(name);
        let text = serde_json::to_string_pretty(value).map_err(RunError::writing(&path))? + "\n";
        let temporary = path.with_extension("json.new");
        let written = fs::write(&temporary, text).and_then(|()| fs::rename(&temporary, &path));
        written.inspect_err(|_| _ = fs::remove_file(&temporary)).map_err(RunError::writing(&path))
    }

    fn tests_failed(&self, error: io::Error) -> RunError {
        RunError::writing(&self.folder.join(TESTS))(error)
    }
}

/// Makes sure that the folder exists and has no results. Returns the folders that this took.
fn create_chosen(folder: &Path, needs_numbers: bool) -> Result<Vec<PathBuf>, RunError> {
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
    fs::create_dir_all(folder).map_err(RunError::writing(folder))?;
    let is_ours = |name: &str| {
        [MANIFEST, SUMMARY, HISTORY, CORPUS, CRASHES, CHECKPOINT].contains(&name)
            || needs_numbers && name.parse::<u32>().is_ok()
    };
    let mut entries = fs::read_dir(folder).map_err(RunError::reading(folder))?.flatten();
    if entries.any(|entry| entry.file_name().to_str().is_some_and(is_ours)) {
        return Err(RunError::Occupied(folder.to_owned()));
    }
    Ok(missing)
}

fn create_numbered() -> Result<PathBuf, RunError> {
    let mut number = 0;
    loop {
        let folder = PathBuf::from(format!("s2e-out-{number}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.map(|()| folder.clone()).map_err(RunError::writing(&folder)),
        }
    }
}

fn write(path: &Path, content: &[u8]) -> Result<(), RunError> {
    fs::write(path, content).inspect_err(|_| _ = fs::remove_file(path)).map_err(RunError::writing(path))
}
