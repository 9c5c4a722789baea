//! `history.bin`: the chapters of a run as they come in, and what they add up to.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::folder::HISTORY;
use super::{Manifest, RunError};
use crate::history::{Chapter, Event, ModuleFile, Reach, Site, Stamp};
use crate::linux::host_path;
use crate::parallel::wire;
use crate::solver::Timed;

/// How the file begins. The number is the version of its format.
const HEADER: &[u8] = b"s2e history 1\n";

/// A chapter, and the tests that were written since the last.
#[derive(Serialize, Deserialize)]
struct Frame {
    time: Duration,
    /// The number of tests so far.
    paths: u64,
    /// The states of the last of those, each as its difference from the one before.
    states: Vec<i64>,
    chapter: Chapter,
}

/// Appends to the file, which it makes when there is first something to write.
#[derive(Default)]
pub(super) struct Chronicler {
    file: Option<File>,
    states: Vec<i64>,
    last_state: u64,
    /// The size of the file.
    pub length: u64,
    /// The tests matter more, so the run goes on, and tells of this at its end.
    pub failure: Option<RunError>,
}

impl Chronicler {
    /// Goes on after the first `length` bytes of the file in `folder`. If it has lost some, it starts again.
    pub fn resume(folder: &Path, length: u64) -> Result<Self, RunError> {
        let path = folder.join(HISTORY);
        let length = if fs::metadata(&path).is_ok_and(|found| found.len() >= length) { length } else { 0 };
        let file = open(&path, length).map_err(RunError::writing(&path))?;
        Ok(Self { file: Some(file), length, ..Self::default() })
    }

    /// Notes the state of the next test.
    #[inline]
    pub fn add_test(&mut self, state: u64) {
        self.states.push(state.wrapping_sub(std::mem::replace(&mut self.last_state, state)) as i64);
    }

    pub fn has_unwritten_tests(&self) -> bool {
        !self.states.is_empty()
    }

    pub fn write(&mut self, folder: &Path, time: Duration, paths: u64, chapter: Chapter) {
        let frame = Frame { time, paths, states: std::mem::take(&mut self.states), chapter };
        if self.failure.is_none() {
            let path = folder.join(HISTORY);
            self.failure = self.append(&path, &frame).map_err(RunError::writing(&path)).err();
        }
        (self.states, self.last_state) = (frame.states, 0);
        self.states.clear();
    }

    fn append(&mut self, path: &Path, frame: &Frame) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(open(path, 0)?),
        };
        let mut bytes = if self.length == 0 { HEADER.to_vec() } else { Vec::new() };
        wire::encode_into(frame, &mut bytes);
        file.write_all(&bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

fn open(path: &Path, length: u64) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    file.set_len(length)?;
    Ok(file)
}

/// How a run went, over all its workers and all the times that it was resumed.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// The programs and libraries whose code ran.
    pub modules: Vec<RanModule>,
    /// Each site once, with the solver's work there.
    pub sites: Vec<(Site, Timed)>,
    /// The code that ran, from the earliest. The pieces can overlap.
    pub reached: Vec<Reach>,
    /// The events of each state are in the order in which they happened.
    pub events: Vec<Event>,
    /// The id of each test, with that of its state.
    pub tests: Vec<(u64, u64)>,
    /// How many tests there were at several times.
    pub progress: Vec<(Duration, u64)>,
    /// Whether the end of the file could not be read, as when the run was killed while it wrote there.
    pub is_cut_short: bool,
}

/// A program or library that a run had.
#[derive(Debug)]
#[non_exhaustive]
pub struct RanModule {
    /// Where the program found it.
    pub path: PathBuf,
    /// Where this machine has that file, unless it is gone or has changed.
    pub file: Option<PathBuf>,
}

impl History {
    pub(super) fn read(folder: &Path, manifest: &Manifest) -> Result<Self, RunError> {
        let path = folder.join(HISTORY);
        let bytes = fs::read(&path).map_err(RunError::reading(&path))?;
        let other = || RunError::reading(&path)(io::Error::new(ErrorKind::InvalidData, "it has an unknown format"));
        let mut rest = bytes.strip_prefix(HEADER).or(bytes.is_empty().then_some(&[][..])).ok_or_else(other)?;
        let mut reader =
            Reader { history: Self::default(), manifest, modules: Default::default(), sites: Default::default() };
        while !rest.is_empty() && !reader.history.is_cut_short {
            reader.history.is_cut_short =
                wire::decode_next(&mut rest).ok().and_then(|frame| reader.add(frame)).is_none();
        }
        reader.history.reached.sort_by_key(|reach| reach.time);
        Ok(reader.history)
    }
}

/// Turns the positions in each chapter into those in the whole.
struct Reader<'a> {
    history: History,
    manifest: &'a Manifest,
    modules: FxHashMap<ModuleFile, usize>,
    sites: FxHashMap<Site, usize>,
}

impl Reader<'_> {
    /// Returns `None` if the frame makes no sense.
    fn add(&mut self, Frame { time, paths, states, chapter }: Frame) -> Option<()> {
        let history = &mut self.history;
        let modules = Vec::from_iter(chapter.modules.into_iter().map(|module| {
            *self.modules.entry(module).or_insert_with_key(|module| {
                history.modules.push(RanModule::find(module, self.manifest));
                history.modules.len() - 1
            })
        }));
        let mut sites = Vec::new();
        for (mut site, timed) in chapter.sites {
            if let Some(module) = &mut site.module {
                *module = *modules.get(*module)?;
            }
            let position = *self.sites.entry(site).or_insert_with(|| {
                history.sites.push((site, Timed::default()));
                history.sites.len() - 1
            });
            history.sites[position].1 += timed;
            sites.push(position);
        }
        for Reach { module, code, time: age } in chapter.reached {
            history.reached.push(Reach { module: *modules.get(module)?, code, time: time.saturating_sub(age) });
        }
        for mut event in chapter.events.iter() {
            if let Event::Fork { site, .. } = &mut event {
                *site = *sites.get(*site)?;
            }
            history.events.push(event);
        }
        let mut state = 0u64;
        for (test, step) in (paths.checked_sub(states.len() as u64)?..paths).zip(states) {
            state = state.wrapping_add_signed(step);
            history.tests.push((test, state));
        }
        history.progress.push((time, paths));
        Some(())
    }
}

impl RanModule {
    fn find(module: &ModuleFile, manifest: &Manifest) -> Self {
        let cwd = manifest.cwd.path();
        let path = cwd.join(OsStr::from_bytes(&module.path));
        let sysroot = manifest.config.sysroot.as_ref().and_then(|sysroot| cwd.join(sysroot.path()).canonicalize().ok());
        let file = host_path(sysroot.as_deref(), &path).ok().filter(|file| stamp_of(file) == Some(module.stamp));
        // The program's own file is known to the last byte.
        let is_unchanged =
            path != manifest.program.path() || file.is_some() && manifest.program_is_unchanged().unwrap_or(false);
        Self { file: file.filter(|_| is_unchanged), path }
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let (found, mut start) = (fs::metadata(path).ok().filter(fs::Metadata::is_file)?, Vec::new());
    File::open(path).ok()?.take(Stamp::HASHED as u64).read_to_end(&mut start).ok()?;
    Some(Stamp::new(found.len(), &start))
}
