//! `s2e report`.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use s2e_core::run::{Inert, REPORT_FILE, Results};
use tempfile::NamedTempFile;

use crate::{Result, Status};

#[derive(clap::Args)]
pub struct Options {
    /// The output folder of a run
    dir: PathBuf,
    /// Where the page goes [default: DIR/report.html]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A write that fails leaves an earlier page as it was.
fn write_whole(path: &Path, page: &str) -> io::Result<()> {
    let Some(earlier) = path.symlink_metadata().ok().filter(Metadata::is_file) else { return fs::write(path, page) };
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(|error| error.kind())?;
    draft.as_file().set_permissions(earlier.permissions())?;
    draft.as_file_mut().write_all(page.as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}

pub fn report(options: &Options) -> Result<Status> {
    let page = s2e_plugins::report::html(&Results::open(&options.dir)?);
    let path = options.output.clone().unwrap_or_else(|| options.dir.join(REPORT_FILE));
    write_whole(&path, &page).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    crate::print(|out| Ok(writeln!(out, "{}", Inert(path.display()))?))?;
    Ok(Status::Worked)
}
