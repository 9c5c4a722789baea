//! The table in `programs.txt`, and the folder in which its programs run.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use s2e_core::Outcome;
use s2e_core::replay::{NativeEnd, Observation};
use s2e_core::run::{Test, TestOutcome};
use tempfile::TempDir;

/// A solver makes up commands for a shell, and none of them should be found.
pub const PATH: &str = "/nonexistent";

/// A word of a command.
pub enum Word {
    Fixed(&'static str),
    Pattern(&'static str),
    Argument(usize),
    File { path: String, size: usize },
    Stdin(usize),
}

/// A program, and the shape of its input.
pub struct Subject {
    pub name: &'static str,
    pub words: Vec<Word>,
    /// Why a replay may differ, and when.
    excuses: Vec<(&'static str, &'static str)>,
}

pub fn subjects() -> Vec<Subject> {
    let mut subjects: Vec<Subject> = Vec::new();
    for line in include_str!("programs.txt").lines().filter(|line| !line.starts_with('#')) {
        match (subjects.last_mut(), line.strip_prefix("    ")) {
            (Some(subject), Some(excuse)) => {
                subject.excuses.push(excuse.split_once(": ").expect("a reason and a case"))
            }
            _ => {
                let mut words = line.split(' ');
                let name = words.next().unwrap_or_default();
                subjects.push(Subject { name, words: words.enumerate().map(word).collect(), excuses: Vec::new() });
            }
        }
    }
    subjects
}

fn word((position, text): (usize, &'static str)) -> Word {
    match (text.chars().next(), text.trim_matches(['{', '}', '[', ']', '<']).parse()) {
        (Some('{'), Ok(size)) => Word::Argument(size),
        (Some('['), Ok(size)) => Word::File { path: format!("input{position}"), size },
        (Some('<'), Ok(size)) => Word::Stdin(size),
        _ if text.contains('?') => Word::Pattern(text),
        _ => Word::Fixed(text),
    }
}

impl Subject {
    /// Why the real CPU may do what it did instead of what `test` says, if it may.
    pub fn excuse(&self, test: &Test, seen: &Observation) -> Option<&'static str> {
        let same_end =
            matches!(test.outcome, TestOutcome::Exit { code } if seen.end == NativeEnd::Ended(Outcome::Exit(code)));
        let only_stdout = same_end && seen.stderr == test.stderr.0;
        let arguments = self.words.iter().filter(|word| !matches!(word, Word::Stdin(_))).zip(&test.args);
        let symbolic = arguments.filter(|(word, _)| matches!(word, Word::Argument(_) | Word::Pattern(_)));
        let chosen: Vec<u8> = symbolic.flat_map(|(_, argument)| argument.0.clone()).collect();
        let has_any = |letters: &str| letters.bytes().any(|letter| chosen.contains(&letter));
        let applies = |case: &str| match case.split_once(' ') {
            Some(("with", letters)) => only_stdout && has_any(letters),
            Some(("races", letters)) => has_any(letters),
            Some(("says", text)) => {
                [&seen.stderr, &test.stderr.0].iter().any(|it| String::from_utf8_lossy(it).contains(text))
            }
            _ => only_stdout && case == "always",
        };
        self.excuses.iter().find(|(_, case)| applies(case)).map(|&(reason, _)| reason)
    }
}

/// A working folder, two levels deep so that `..` is as quiet as it is.
pub struct Workplace(TempDir);

impl Workplace {
    pub fn new() -> io::Result<Self> {
        let place = Self(tempfile::tempdir()?);
        let cwd = place.cwd();
        fs::create_dir_all(cwd.join("folder"))?;
        fs::write(cwd.join("text"), "one two\nthree\n")?;
        fs::write(cwd.join("folder/a"), "a\n")?;
        fs::write(cwd.join("folder/b.c"), "")?;
        // Long before both the engine's clock and the real one, so that `ls` shows the same date.
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000);
        for name in ["text", "folder/a", "folder/b.c", "folder", "."] {
            File::open(cwd.join(name))?.set_modified(long_ago)?;
        }
        Ok(place)
    }

    pub fn cwd(&self) -> PathBuf {
        self.0.path().join("outer/work")
    }
}
