//! `s2e report`: one HTML page that says what came of a run.
//!
//! ```no_run
//! use s2e_core::run::Results;
//!
//! let page = s2e_plugins::report::html(&Results::open("s2e-last")?);
//! std::fs::write("report.html", page)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod code;
mod outcomes;
mod page;
mod places;
mod reproduce;
mod source_text;
mod tree;

use std::io::ErrorKind;

pub use advice::advice;
use code::Code;
use outcomes::Outcomes;
use places::Places;
use s2e_core::run::{History, Results, RunError, Summary};
use tree::Tree;

/// The report of a run, which may be going on or have been killed. It loads nothing and has no script.
///
/// What cannot be read is left out, and the page says so.
pub fn html(results: &Results) -> String {
    page::render(&Report::read(results)).into_string()
}

/// All that the page shows.
struct Report<'a> {
    results: &'a Results,
    summary: Option<Summary>,
    history: History,
    outcomes: Outcomes,
    code: Code,
    places: Places,
    tree: Tree,
    is_program_unchanged: bool,
    /// What the report lacks, as sentences.
    gaps: Vec<String>,
}

impl<'a> Report<'a> {
    fn read(results: &'a Results) -> Self {
        let mut gaps = Vec::new();
        let mut lack = |error: RunError, if_absent: &str, lost: &str| {
            gaps.push(match error {
                RunError::Read { error, .. } if error.kind() == ErrorKind::NotFound => format!("{if_absent} {lost}"),
                error => format!("{lost} The cause: {error}."),
            })
        };
        let unfinished = "The run was killed, or is still going on.";
        let lost = "Its totals, and its reasons for leaving paths, are missing.";
        let summary = results.summary().map_err(|error| lack(error, unfinished, lost)).ok();
        let lost = "Coverage, forks, solver time and the execution tree are missing.";
        let history = results.history().map_err(|error| lack(error, "The folder has no history.bin.", lost)).ok();
        let mut outcomes = Outcomes::default();
        if let Err(error) = outcomes.read(results) {
            lack(error, "The folder has no tests.jsonl.", "Tests are missing.");
        }

        let placed = history.as_ref().map(|history| history.tests.len() as u64);
        let history = history.unwrap_or_default();
        if history.is_cut_short {
            gaps.push(
                "The end of history.bin is damaged. Coverage, forks and solver time are those up to there.".into(),
            );
        }
        if let Some(unplaced @ 1..) = placed.map(|placed| outcomes.tests().saturating_sub(placed)) {
            gaps.push(format!("The history lacks {unplaced} of the tests, so the execution tree does too."));
        }
        let code = Code::read(&history, results.manifest(), &mut gaps);
        let places = Places::of(&history, &code);
        let tree = Tree::grow(&history, &places, &outcomes);
        let program = results.manifest().program.path();
        let is_program_unchanged = program.is_file() && results.manifest().program_is_unchanged().unwrap_or(false);
        Self { results, summary, history, outcomes, code, places, tree, is_program_unchanged, gaps }
    }
}
