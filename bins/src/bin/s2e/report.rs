//! `s2e report`.

use std::path::PathBuf;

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

pub fn report(options: &Options) -> Result<Status> {
    let page = s2e_plugins::report::html(&Results::open(&options.dir)?);
    let path = options.output.clone().unwrap_or_else(|| options.dir.join(REPORT_FILE));
    std::fs::write(&path, page).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    crate::print(|out| Ok(writeln!(out, "{}", Inert(path.display()))?))?;
    Ok(Status::Worked)
}
