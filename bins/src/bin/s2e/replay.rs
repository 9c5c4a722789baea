//! `s2e replay`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use s2e_core::replay::{ReplayError, ReplayOptions, Replayer, Verdict};
use s2e_core::run::{Quoted, Results, Test};

use crate::{Result, Status, counted};

/// How many tests are read and replayed at a time.
const BATCH_SIZE: usize = 128;
const MOST_SHOWN_BYTES: usize = 120;
const CONTEXT_BYTES: usize = 20;

#[derive(clap::Args)]
pub struct Options {
    /// The output folder of a run
    dir: PathBuf,
    /// The one test to replay [default: all]
    id: Option<u64>,
    /// The time limit of one test [default: 10]
    #[arg(long, value_name = "SECS", value_parser = crate::limits::seconds)]
    timeout: Option<Duration>,
    /// Run the program without a sandbox, with all your rights
    #[arg(long)]
    unconfined: bool,
}

pub fn replay(options: &Options) -> Result<Status> {
    let results = Results::open(&options.dir)?;
    let timeout = options.timeout.unwrap_or(ReplayOptions::default().timeout);
    let replayer = Replayer::new(results.manifest(), ReplayOptions { timeout, unconfined: options.unconfined });
    let replayer = replayer.map_err(explained)?;
    let mut tests: Box<dyn Iterator<Item = _>> = match options.id {
        Some(id) => Box::new(std::iter::once(results.test(id))),
        None => Box::new(results.tests()?),
    };

    let (mut agree, mut differ, mut skipped) = (0, 0, 0);
    let line = crate::progress_line("{spinner} {elapsed} {human_pos} replayed");
    while let batch = tests.by_ref().take(BATCH_SIZE).collect::<std::result::Result<Vec<_>, _>>()?
        && !batch.is_empty()
    {
        for (test, verdict) in batch.iter().zip(replayer.replay_all(&batch).map_err(explained)?) {
            match verdict {
                Verdict::Skipped => skipped += 1,
                Verdict::Agrees => agree += 1,
                Verdict::Differs(_) => differ += 1,
            }
            if options.id.is_some() || matches!(verdict, Verdict::Differs(_)) {
                line.suspend(|| crate::print(|out| report(out, test, &verdict)))?;
            }
        }
        line.inc(batch.len() as u64);
    }
    drop(line);

    crate::print(|out| {
        write!(
            out,
            "The real CPU agrees with {} of {}",
            indicatif::HumanCount(agree),
            counted(agree + differ, "test")
        )?;
        if !results.manifest().config.sockets.is_empty() {
            write!(out, "; skipped {}, as a replay has no network for --sym-socket", counted(skipped, "test"))?;
        } else if skipped > 0 {
            write!(out, "; skipped {} that stopped early or cannot be replayed", counted(skipped, "test"))?;
        }
        Ok(writeln!(out, ".")?)
    })?;
    Ok(if differ == 0 { Status::Worked } else { Status::FoundFault })
}

fn explained(error: ReplayError) -> String {
    match error {
        ReplayError::CannotConfine(_) => format!("{error}. If you trust it with these inputs, add --unconfined"),
        _ => error.to_string(),
    }
}

fn report(out: &mut dyn Write, test: &Test, verdict: &Verdict) -> Result<()> {
    let Verdict::Differs(seen) = verdict else { return Ok(writeln!(out, "test {}: {}", test.id, test.outcome)?) };
    writeln!(out, "test {} differs\n  predicted: {}\n  real:      {}", test.id, test.outcome, seen.end)?;
    for (name, predicted, real) in [("stdout", &test.stdout.0, &seen.stdout), ("stderr", &test.stderr.0, &seen.stderr)]
    {
        if predicted != real {
            let from = predicted.iter().zip(real).take_while(|(a, b)| a == b).count().saturating_sub(CONTEXT_BYTES);
            writeln!(out, "  {name} from byte {from}")?;
            writeln!(out, "    predicted: {:.MOST_SHOWN_BYTES$}", Quoted(&predicted[from..]))?;
            writeln!(out, "    real:      {:.MOST_SHOWN_BYTES$}", Quoted(&real[from..]))?;
        }
    }
    Ok(())
}
