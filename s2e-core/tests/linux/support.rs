//! Builds the test programs, and runs them in the engine and on the host.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{Write, pipe};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use s2e_core::{Executor, FinishedPath, Outcome, Program, Signal, Start};
use tempfile::TempDir;

/// A compiled program, and a folder with a few files for it to work in.
pub struct Guest {
    pub binary: PathBuf,
    pub folder: PathBuf,
    _root: TempDir,
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/linux/programs").join(name)
}

pub fn compile(source: &Path, output: &Path, options: &[&str]) {
    let done = Command::new("cc").arg("-w").arg(source).arg("-o").arg(output).args(options).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
}

pub fn explore(start: Start) -> Vec<FinishedPath> {
    Executor::new(start.build().unwrap()).collect::<Result<_, _>>().unwrap()
}

impl Guest {
    pub fn build(name: &str, options: &[&str]) -> Self {
        let root = TempDir::new().unwrap();
        let path = root.path().canonicalize().unwrap();
        let guest = Self { binary: path.join("guest"), folder: path.join("work"), _root: root };
        compile(&source(name), &guest.binary, options);
        guest.reset_folder().unwrap();
        guest
    }

    fn reset_folder(&self) -> io::Result<()> {
        _ = fs::remove_dir_all(&self.folder);
        fs::create_dir_all(self.folder.join("folder"))?;
        fs::write(self.folder.join("text"), "hello, world\n")?;
        fs::write(self.folder.join("folder/inner"), "inside")?;
        symlink("text", self.folder.join("link"))
    }

    pub fn program(&self) -> Program {
        Program::load(&self.binary).unwrap()
    }

    pub fn start(&self) -> Start {
        self.program().start().arg(&self.folder)
    }

    /// Explores, checks that the host's files are as before, and compares each path with a native run.
    pub fn explore_and_replay(&self, start: Start) -> Vec<FinishedPath> {
        let before = snapshot(&self.folder);
        let paths = explore(start);
        assert_eq!(snapshot(&self.folder), before, "the guest changed the host's files");
        paths.iter().for_each(|path| self.replay(path));
        paths
    }

    fn replay(&self, path: &FinishedPath) {
        let test = path.test_case();
        assert!(!matches!(path.outcome(), Outcome::Stopped(_)), "{path:?}: {:?}", path.detail());
        // All of the input is there from the start, as it is in the engine.
        let (stdin, mut writer) = pipe().unwrap();
        writer.write_all(&test.stdin).unwrap();
        drop(writer);
        let args = test.args.iter().map(|arg| <OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(arg));
        let native = Command::new(&self.binary).args(args).env_clear().stdin(stdin).output().unwrap();
        self.reset_folder().unwrap();

        let lines = |text: &[u8]| String::from_utf8_lossy(text).lines().map(String::from).collect::<Vec<_>>();
        let (ours, theirs) = (lines(&test.stdout), lines(&native.stdout));
        let differing: Vec<_> = ours.iter().zip(&theirs).enumerate().filter(|(_, (a, b))| a != b).take(10).collect();
        assert!(differing.is_empty(), "line, engine, host: {differing:#?}");
        assert_eq!((&test.stdout, &test.stderr), (&native.stdout, &native.stderr));
        let killed = native.status.signal().map(|signal| Outcome::Signal(Signal(signal as u8)));
        let outcome = killed.or(native.status.code().map(|code| Outcome::Exit(code as u8)));
        assert_eq!(Some(path.outcome()), outcome, "for the input {:?}", test.stdin);
    }
}

/// The mode, the time of the last change and the content of everything at and below `path`.
fn snapshot(path: &Path) -> BTreeMap<PathBuf, (u32, i64, i64, Vec<u8>)> {
    let found = fs::symlink_metadata(path).unwrap();
    let content = if found.is_file() { fs::read(path).unwrap() } else { Vec::new() };
    let mut all = BTreeMap::from([(path.into(), (found.mode(), found.ctime(), found.ctime_nsec(), content))]);
    if found.is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| snapshot(&entry.unwrap().path())));
    }
    all
}
