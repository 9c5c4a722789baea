//! The layout of an output folder, and reading one back.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{History, RunConfig, RunError, Summary, Test, Text};
use crate::Program;
use crate::linux::reads;

/// The version of the output folder's format. It goes up when an older reader would misread the folder. Each version of
/// the engine reads all earlier formats.
pub const FORMAT: u32 = 1;

pub(super) const LAST_RUN: &str = "s2e-last";
pub(super) const MANIFEST: &str = "run.json";
pub(super) const SUMMARY: &str = "summary.json";
pub(super) const TESTS: &str = "tests.jsonl";
pub(super) const HISTORY: &str = "history.bin";
pub(super) const CORPUS: &str = "corpus";
pub(super) const CRASHES: &str = "crashes";
pub(super) const CHECKPOINT: &str = "checkpoint";
/// How the names of the files in there begin that are meant for the machines of a cluster.
pub(super) const ERRAND: &str = "errand-";
/// What a trace is called. Several workers each write theirs into a numbered folder.
pub const TRACE_FILE: &str = "ExecutionTracer.dat";
/// What the report on a run is called, unless the user says otherwise.
pub const REPORT_FILE: &str = "report.html";
/// The files and folders in an output folder that belong to one run, besides those of other plugins than the tracer.
pub const RESULT_FILES: [&str; 9] =
    [SUMMARY, MANIFEST, TESTS, HISTORY, REPORT_FILE, CORPUS, CRASHES, CHECKPOINT, TRACE_FILE];

/// `run.json`: what was run. It is written first, so the tests of a run that was killed can still be replayed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    /// The [`FORMAT`] of the folder.
    pub format: u32,
    /// The version of the engine.
    pub engine: String,
    /// The absolute path of the program.
    pub program: Text,
    /// The 128-bit XXH3 hash of the program, in hexadecimal.
    pub program_xxh3: String,
    /// The name by which the program was called.
    pub argv0: Text,
    /// The program's working folder.
    pub cwd: Text,
    /// All the options.
    pub config: RunConfig,
}

impl Manifest {
    pub(super) fn new(config: RunConfig, program: &Program) -> Result<Self, RunError> {
        Ok(Self {
            format: FORMAT,
            engine: env!("CARGO_PKG_VERSION").to_owned(),
            program: program.path().into(),
            program_xxh3: format!("{:032x}", hash(program.path())?),
            argv0: program.name().into(),
            cwd: std::env::current_dir().map_err(RunError::reading(Path::new("the working folder")))?.into(),
            config,
        })
    }

    /// Whether the program's file still has the content that was explored.
    pub fn program_is_unchanged(&self) -> Result<bool, RunError> {
        Ok(format!("{:032x}", hash(self.program.path())?) == self.program_xxh3)
    }
}

fn hash(path: &Path) -> Result<u128, RunError> {
    reads::hash(path).map_err(RunError::reading(path))
}

/// The output folder of a run, which may still be going on.
#[derive(Debug)]
pub struct Results {
    folder: PathBuf,
    manifest: Manifest,
}

impl Results {
    /// Opens an output folder.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, RunError> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let folder = folder.into();
        let path = folder.join(MANIFEST);
        let Version { format } = read_json(&path)?;
        if format > FORMAT {
            let cause = format!("it has format {format}, and this version of the engine reads up to format {FORMAT}");
            return Err(RunError::reading(&path)(io::Error::other(cause)));
        }
        Ok(Self { manifest: read_json(&path)?, folder })
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What was run.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What came of it. This fails until the run has ended.
    pub fn summary(&self) -> Result<Summary, RunError> {
        read_json(&self.folder.join(SUMMARY))
    }

    /// What was covered when, where paths forked, and where the solver's time went, as far as the run has come.
    ///
    /// A run that a loop of your own explored has none.
    pub fn history(&self) -> Result<History, RunError> {
        History::read(&self.folder, &self.manifest)
    }

    /// The tests in order, read as they are needed.
    pub fn tests(&self) -> Result<impl Iterator<Item = Result<Test, RunError>> + Send + use<>, RunError> {
        let path = self.folder.join(TESTS);
        let mut file = BufReader::new(File::open(&path).map_err(RunError::reading(&path))?);
        let (mut line, mut number) = (Vec::new(), 0);
        let mut next = move || {
            line.clear();
            number += 1;
            file.read_until(b'\n', &mut line)?;
            match serde_json::from_slice(&line) {
                // The run is still writing this line, or was killed while it did.
                Err(error) if error.is_eof() && !line.ends_with(b"\n") => Ok(None),
                test => test.map(Some).map_err(|error| io::Error::other(format!("line {number} is no test: {error}"))),
            }
        };
        Ok(std::iter::from_fn(move || next().map_err(RunError::reading(&path)).transpose()))
    }

    /// The test with this id.
    pub fn test(&self, id: u64) -> Result<Test, RunError> {
        let found = self.tests()?.find(|test| test.as_ref().map_or(true, |test| test.id == id));
        found.unwrap_or_else(|| Err(RunError::NoSuchTest { folder: self.folder.clone(), id }))
    }

    /// The backtrace of the crash that the test with this id was the first to have.
    pub fn backtrace(&self, crash: u64) -> Result<String, RunError> {
        let path = test_file(&self.folder.join(CRASHES), crash, "backtrace");
        fs::read_to_string(&path).map_err(RunError::reading(&path))
    }
}

/// Where one part of a test is kept in `corpus/` or `crashes/`.
pub(super) fn test_file(folder: &Path, id: u64, part: &str) -> PathBuf {
    folder.join(format!("{id:06}.{part}"))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, RunError> {
    serde_json::from_slice(&fs::read(path).map_err(RunError::reading(path))?).map_err(RunError::reading(path))
}
