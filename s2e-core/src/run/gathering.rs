//! Makes one result of what the plugins of several workers have left.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::RunError;
use super::ledger::Ledger;
use crate::plugin::{Json, MESSAGE_FILES, Roster, Shares};

impl Ledger {
    /// Has the plugins in `roster`, which have finished, gather for all their instances. Returns their summaries.
    pub fn gather(&mut self, roster: &Roster, has_plugin_files: bool) -> BTreeMap<String, Json> {
        let numbers = (0..self.books.next_folder).filter(|_| has_plugin_files);
        let parts = Vec::from_iter(numbers.map(|number| self.numbered(number)).filter(|part| part.is_dir()));
        if parts.is_empty() && self.books.plugins.len() < 2 {
            return self.books.plugins.values().next().cloned().unwrap_or_default();
        }
        let mut sections = BTreeMap::new();
        for number in 0..roster.len() {
            let name = roster.name(number);
            let summaries = self.books.plugins.values().filter_map(|sections| sections.get(name).cloned()).collect();
            let shares = Shares { folder: self.recorder.folder(), parts: &parts, summaries };
            roster.attempt(number, |plugin| {
                sections.extend(plugin.gather(&shares)?.map(|section| (name.to_owned(), section)));
                Ok(())
            });
        }
        if let Some(failure) = roster.failure() {
            self.fail(crate::Error::from(failure.clone()).into());
        }
        // Beside a trace, S2E's tools expect the messages where they are.
        for part in parts.iter().filter(|part| !part.join(super::folder::TRACE_FILE).exists()) {
            for name in MESSAGE_FILES.into_iter().filter(|name| part.join(name).exists()) {
                let whole = self.recorder.folder().join(name);
                if let Err(error) = move_to_end(&part.join(name), &whole) {
                    self.fail(RunError::writing(&whole)(error));
                }
            }
            _ = fs::remove_dir(part);
        }
        sections
    }
}

fn move_to_end(part: &Path, whole: &Path) -> io::Result<()> {
    io::copy(&mut File::open(part)?, &mut File::options().create(true).append(true).open(whole)?)?;
    fs::remove_file(part)
}
