//! `debug.txt`, `info.txt` and `warnings.txt`. Each is created by its first line.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// A guest that prints in a loop must not fill the disk or the terminal.
const MOST_BYTES: usize = 256 << 20;
const MOST_SHOWN_WARNINGS: usize = 20;
pub(crate) const FILES: [&str; 3] = ["debug.txt", "info.txt", "warnings.txt"];

/// How much a message matters. `debug.txt` has all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    /// Only for `debug.txt`.
    Debug,
    /// Also for `info.txt`.
    Info,
    /// Also for `warnings.txt` and standard error.
    Warning,
}

pub(crate) struct Messages {
    /// Without one, only warnings are seen.
    pub folder: Option<PathBuf>,
    files: [Option<BufWriter<File>>; 3],
    started: Instant,
    bytes: usize,
    warnings: usize,
}

impl Default for Messages {
    fn default() -> Self {
        Self { folder: None, files: Default::default(), started: Instant::now(), bytes: 0, warnings: 0 }
    }
}

impl Messages {
    pub fn write(&mut self, state: u64, level: Level, text: &str) -> Result<(), String> {
        if self.bytes > MOST_BYTES {
            return Ok(());
        }
        let mut line = format!("{} [State {state}] ", self.started.elapsed().as_secs());
        for character in text.strip_suffix('\n').unwrap_or(text).chars() {
            match character {
                '\n' | '\t' | '"' | '\'' | '\\' => line.push(character),
                _ => line.extend(character.escape_debug()),
            }
        }
        line.push('\n');
        self.bytes += line.len();
        if self.bytes > MOST_BYTES {
            line = format!("The messages have reached {} MiB, and the rest are left out.\n", MOST_BYTES >> 20);
        }
        if level == Level::Warning {
            self.show(&line);
        }
        self.append(Level::Debug, &line)?;
        if level == Level::Debug { Ok(()) } else { self.append(level, &line) }
    }

    fn show(&mut self, line: &str) {
        self.warnings += 1;
        _ = match self.warnings.checked_sub(MOST_SHOWN_WARNINGS + 1) {
            None => write!(io::stderr(), "{line}"),
            Some(0) => writeln!(io::stderr(), "Further warnings go to warnings.txt alone."),
            Some(_) => Ok(()),
        };
    }

    fn append(&mut self, level: Level, line: &str) -> Result<(), String> {
        let (Some(folder), name) = (&self.folder, FILES[level as usize]) else { return Ok(()) };
        let file = match &mut self.files[level as usize] {
            Some(file) => file,
            file => {
                // Other workers may write here too, and a resumed run goes on where the last one ended.
                let opened = File::options().create(true).append(true).open(folder.join(name));
                file.insert(BufWriter::new(opened.map_err(cannot_write(name))?))
            }
        };
        file.write_all(line.as_bytes()).map_err(cannot_write(name))
    }

    #[inline]
    pub fn has_any(&self) -> bool {
        self.bytes > 0
    }

    pub fn flush(&mut self) -> Result<(), String> {
        let mut open = self.files.iter_mut().zip(FILES).filter_map(|(file, name)| Some((file.as_mut()?, name)));
        open.try_for_each(|(file, name)| file.flush().map_err(cannot_write(name)))
    }
}

fn cannot_write(name: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("cannot write {name}: {error}")
}
