//! Explores one program with `s2e run`, and replays its tests in the sandbox.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use s2e_core::StopReason;
use s2e_core::replay::{ReplayOptions, Replayer, Verdict};
use s2e_core::run::{Quoted, Results, Summary, Test, TestOutcome};

use super::programs::{PATH, Subject, Word, Workplace};

pub type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// What came of one program.
pub struct Trial {
    pub summary: Summary,
    /// The time of the whole process.
    pub seconds: f64,
    /// The tests whose paths were followed to their end.
    pub finished: u64,
    pub replayed: usize,
    /// How many replays differ for each reason that the table allows.
    pub excused: BTreeMap<&'static str, usize>,
    /// The replays that differ for no such reason.
    pub mismatches: Vec<String>,
}

impl Trial {
    /// `limit` is an option of `s2e run` with its value. If there are more than `most_replays` finished tests, those
    /// that are replayed are spread evenly over the run.
    pub fn run(subject: &Subject, limit: [&str; 2], most_replays: usize) -> Result<Self> {
        let (place, folder) = (Workplace::new()?, tempfile::tempdir()?);
        let started = Instant::now();
        let output = command(subject, limit, folder.path()).current_dir(place.cwd()).output()?;
        let seconds = started.elapsed().as_secs_f64();
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)).into());
        }
        let results = Results::open(folder.path())?;
        let summary = results.summary()?;
        let ended = summary.outcomes.iter().filter(|(outcome, _)| !outcome.starts_with("stopped"));
        let finished = ended.map(|(_, count)| count).sum();
        let (excused, mismatches) = Default::default();
        let mut trial = Self { summary, seconds, finished, replayed: 0, excused, mismatches };

        let replayer = Replayer::new(results.manifest(), ReplayOptions::default())?;
        let tests =
            results.tests()?.filter(|test| !matches!(test, Ok(Test { outcome: TestOutcome::Stopped { .. }, .. })));
        for test in tests.step_by((finished as usize).div_ceil(most_replays.max(1)).max(1)).take(most_replays) {
            let test = test?;
            trial.judge(subject, &test, replayer.replay(&test)?);
        }
        Ok(trial)
    }

    fn judge(&mut self, subject: &Subject, test: &Test, verdict: Verdict) {
        self.replayed += usize::from(verdict != Verdict::Skipped);
        let Verdict::Differs(seen) = verdict else { return };
        if let Some(reason) = subject.excuse(test, &seen) {
            return *self.excused.entry(reason).or_default() += 1;
        }
        let inputs = test.args.iter().chain(test.files.values()).chain([&test.stdin]);
        let inputs: Vec<_> = inputs.map(|input| Quoted(&input.0).to_string()).collect();
        let outputs = |stdout: &[u8], stderr: &[u8]| format!("{:.150} {:.150}", Quoted(stdout), Quoted(stderr));
        let (predicted, real) = (outputs(&test.stdout.0, &test.stderr.0), outputs(&seen.stdout, &seen.stderr));
        self.mismatches.push(format!(
            "{}: predicted {} {predicted}, real {} {real}",
            inputs.join(" "),
            test.outcome,
            seen.end
        ));
    }

    /// All that the engine must not do on any of the programs.
    pub fn faults(&self) -> Vec<String> {
        use StopReason::{UnsupportedInstruction, UnsupportedSyscall};
        let shortfalls = self.summary.shortfalls.iter();
        let unsupported = shortfalls.filter(|it| matches!(it.reason, UnsupportedInstruction | UnsupportedSyscall));
        let stops = unsupported.map(|it| format!("{}: {}", it.reason, it.detail.as_deref().unwrap_or_default()));
        stops.chain((self.finished == 0).then(|| "no path has ended".into())).chain(self.mismatches.clone()).collect()
    }
}

fn command(subject: &Subject, limit: [&str; 2], folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
    command.args(["run", "-j", "1", "--no-checkpoints", "--env", &format!("PATH={PATH}")]).args(limit);
    command.arg("--output-dir").arg(folder).stdin(Stdio::null());
    let mut arguments = Vec::new();
    for word in &subject.words {
        let (option, argument) = match word {
            Word::Fixed(text) => (None, Some(*text)),
            Word::Pattern(text) => (Some(format!("--sym-arg-pattern={text}")), Some("@@")),
            Word::Argument(size) => (Some(format!("--sym-arg={size}")), Some("@@")),
            Word::File { path, size } => (Some(format!("--sym-file={path}:{size}")), Some("@@")),
            Word::Stdin(size) => (Some(format!("--sym-stdin={size}")), None),
        };
        command.args(option);
        arguments.extend(argument);
    }
    command.args(["--", subject.name]).args(arguments);
    command
}
