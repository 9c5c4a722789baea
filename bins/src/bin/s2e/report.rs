//! `s2e report`.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use s2e_core::run::{Inert, REPORT_FILE, Results};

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
    // A device or a link is written through, and not replaced.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, page);
    }
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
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
