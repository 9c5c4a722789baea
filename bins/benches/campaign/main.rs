//! Explores the machine's own programs and replays their tests, or pits the engine against random inputs on them.
//! See `docs/real-programs.md`.

mod contest;
mod programs;
mod trial;

use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;
use programs::{Subject, Workplace};
use s2e_core::StopReason;
use trial::{Result, Trial};

const CONTESTANTS: [&str; 10] = ["awk", "dash", "date", "expr", "file", "grep", "gzip", "readelf", "sed", "xz"];
const MOST_SHOWN_FAULTS: usize = 5;
/// How long a run may take to end after its time is up.
const GRACE_SECONDS: f64 = 3.0;

#[derive(Parser)]
struct Options {
    /// The programs [default: all of programs.txt, or ten of them with --coverage]
    programs: Vec<String>,
    /// Count the blocks that are covered, beside those of random inputs
    #[arg(long)]
    coverage: bool,
    /// With --coverage, leave out the random inputs
    #[arg(long, requires = "coverage")]
    no_random: bool,
    /// The time for each program [default: 20, or 60 with --coverage]
    #[arg(long)]
    seconds: Option<f64>,
    /// The most tests to replay for each program [default: all]
    #[arg(long, conflicts_with = "coverage")]
    replays: Option<usize>,
    /// How many programs run at once
    #[arg(long, default_value_t = 1, conflicts_with = "coverage")]
    jobs: usize,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    let (mut options, mut subjects) = (Options::parse(), programs::subjects());
    if options.coverage && options.programs.is_empty() {
        options.programs = CONTESTANTS.map(String::from).into();
    }
    if let Some(name) = options.programs.iter().find(|name| subjects.iter().all(|subject| subject.name != *name)) {
        return Err(format!("{name} is not in programs.txt").into());
    }
    subjects.retain(|subject| options.programs.is_empty() || options.programs.iter().any(|name| name == subject.name));
    if options.coverage {
        return compare(&subjects, &options).map(|()| ExitCode::SUCCESS);
    }

    println!(
        "{:<10}{:>9}{:>9}{:>6}{:>9}{:>7}  stops, and excused replays",
        "program", "paths", "a second", "MiB", "replayed", "differ"
    );
    let (queue, failed) = (Mutex::new(subjects.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        for subject in std::iter::from_fn(next).filter(|subject| !examine(subject, &options)) {
            failed.lock().unwrap().push(subject.name);
        }
    };
    std::thread::scope(|scope| (0..options.jobs.max(1)).for_each(|_| _ = scope.spawn(work)));
    let failed = failed.into_inner()?;
    println!("\n{} of {} programs passed. {}", subjects.len() - failed.len(), subjects.len(), failed.join(" "));
    Ok(if failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints the row of one program, and says whether it passed.
fn examine(subject: &Subject, options: &Options) -> bool {
    let (name, seconds) = (subject.name, options.seconds.unwrap_or(20.0));
    let trial = Trial::run(subject, ["--timeout", &seconds.to_string()], options.replays.unwrap_or(usize::MAX));
    let Ok(trial) = trial.inspect_err(|error| println!("{name:<10}failed: {error}")) else { return false };
    let (summary, mut faults) = (&trial.summary, trial.faults());
    if trial.seconds > seconds + GRACE_SECONDS {
        faults.insert(0, format!("the run took {:.1} s", trial.seconds));
    }
    let stops = summary.incomplete.iter().filter(|(reason, _)| **reason != StopReason::Timeout);
    let notes: Vec<_> = (summary.complete.then(|| "complete".into()).into_iter())
        .chain(summary.crashes.iter().map(|crash| format!("{} {}", crash.count, crash.signal)))
        .chain(stops.map(|(reason, count)| format!("{count} {reason}")))
        .chain(trial.excused.iter().map(|(reason, count)| format!("{count} replays with {reason}")))
        .collect();
    println!(
        "{name:<10}{:>9}{:>9.0}{:>6}{:>9}{:>7}  {}{}",
        trial.finished,
        trial.finished as f64 / summary.seconds,
        summary.peak_memory_kib.unwrap_or_default() >> 10,
        trial.replayed,
        trial.mismatches.len(),
        notes.join("; "),
        String::from_iter(faults.iter().take(MOST_SHOWN_FAULTS).map(|fault| format!("\n    {fault}"))),
    );
    faults.is_empty()
}

fn compare(subjects: &[Subject], options: &Options) -> Result<()> {
    let (place, seconds) = (Workplace::new()?, options.seconds.unwrap_or(60.0));
    std::env::set_current_dir(place.cwd())?;
    println!("| Program | Blocks | At half time | Paths | Blocks of random inputs | At half time | Runs |");
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for subject in subjects {
        let cells = |score: contest::Score| format!("{} | {} | {}", score.blocks, score.halfway, score.runs);
        let symbolic = cells(contest::symbolic(subject, seconds)?);
        let random = if options.no_random { "| |".into() } else { cells(contest::random(subject, seconds)?) };
        println!("| `{}` | {symbolic} | {random} |", subject.name);
    }
    Ok(())
}
