//! `coverage.json`: all that an instance has covered, in the form in which workers and resumed runs are added up.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use s2e_core::plugin::ModuleInfo;

use super::{Coverage, Covered};
use crate::output::{cannot_write, write_file};

pub(super) const FILE: &str = "coverage.json";

type Stored = (Vec<ModuleInfo>, Vec<(usize, u64, u32, u64)>);

/// Replaces the file in one step, since the process may be killed.
pub(super) fn write(coverage: &Coverage) -> io::Result<()> {
    let blocks = Vec::from_iter(coverage.covered.iter().map(|it| (it.module, it.start, it.size, it.last)));
    let (path, temporary) = (coverage.folder.join(FILE), coverage.folder.join(FILE).with_extension("new"));
    write_file(&temporary, |file| Ok(serde_json::to_writer(file, &(&coverage.modules, blocks))?))?;
    fs::rename(temporary, &path).map_err(cannot_write(&path))
}

/// Adds what is stored in `folder`, if anything is.
pub(super) fn add(coverage: &mut Coverage, folder: &Path) -> io::Result<()> {
    let path = folder.join(FILE);
    let (modules, blocks): Stored = match fs::read(&path).and_then(|text| Ok(serde_json::from_slice(&text)?)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        stored => stored.map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))?,
    };
    let numbers = Vec::from_iter(modules.into_iter().map(|module| coverage.number_of(module)));
    let block =
        |(module, start, size, last)| Some(Covered { module: *numbers.get::<usize>(module)?, start, size, last });
    coverage.covered.extend(blocks.into_iter().filter_map(block));
    Ok(())
}
