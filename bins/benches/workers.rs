//! What workers gain and what checkpoints cost. See `docs/workers.md`.
//!
//! Each run counts only if a native build finds its inputs on distinct paths, and on all of them. Arguments select
//! parts: `cargo bench --bench workers -- scaling checkpoints coordinator`.

use std::collections::HashSet;
use std::error::Error;
use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::time::Instant;

use s2e_core::run::{Results, Summary};
use s2e_examples::{Compiled, compile_with};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 3;

struct Workload {
    name: &'static str,
    program: Compiled,
    oracle: Compiled,
    input_bytes: usize,
    paths: usize,
}

struct Timed {
    seconds: f64,
    /// That of all the run's processes.
    processor_seconds: f64,
    summary: Summary,
}

impl Workload {
    /// One with 2^`size` paths.
    fn new(name: &'static str, size: usize, input_bytes: usize) -> Result<Self> {
        let build = |flags| compile_with(&format!("gcc -O2 -DSIZE={size} {flags}"), format!("speed/{name}.c"));
        Ok(Self { name, program: build("")?, oracle: build("-DORACLE")?, input_bytes, paths: 1 << size })
    }

    fn run(&self, options: &str) -> Result<Timed> {
        let (folder, inputs) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
        let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
        command.args(["run", "--sym-stdin", &self.input_bytes.to_string(), "--output-dir"]).arg(folder.path());
        command.args(options.split(' ')).arg("--").arg(self.program.path()).stdout(Stdio::null());
        let (started, used) = (Instant::now(), processor_time_of_children()?);
        let status = command.status()?;
        let (seconds, processor_seconds) = (started.elapsed().as_secs_f64(), processor_time_of_children()? - used);

        let results = Results::open(folder.path())?;
        let tests = results.tests()?.map(|test| Ok(test?.stdin.0)).collect::<Result<Vec<_>>>()?;
        fs::write(&inputs, tests.concat())?;
        let signatures = Command::new(self.oracle.path()).stdin(File::open(&inputs)?).output()?.stdout;
        let distinct = str::from_utf8(&signatures)?.lines().collect::<HashSet<_>>().len();
        if !status.success() || (tests.len(), distinct) != (self.paths, self.paths) {
            return Err(format!("{command:?}: {} tests on {distinct} of {} paths", tests.len(), self.paths).into());
        }
        Ok(Timed { seconds, processor_seconds, summary: results.summary()? })
    }

    /// The fastest run with each of two sets of options, which take turns.
    fn compare(&self, options: [&str; 2], time: fn(&Timed) -> f64) -> Result<[Timed; 2]> {
        let mut best = [self.run(options[0])?, self.run(options[1])?];
        for turn in (0..2).cycle().take(2 * (ROUNDS - 1)) {
            let run = self.run(options[turn])?;
            if time(&run) < time(&best[turn]) {
                best[turn] = run;
            }
        }
        Ok(best)
    }
}

fn processor_time_of_children() -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let status = fs::read_to_string("/proc/self/stat")?;
    let ticks = status.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn scaling(workload: &Workload) -> Result<()> {
    let [one, two] = workload.compare(["-j 1", "-j 2"], |run| run.seconds)?;
    println!(
        "{}: {:.2} s with one worker, {:.2} s with two: {:.2}x. Processor time: {:.2} s and {:.2} s",
        workload.name,
        one.seconds,
        two.seconds,
        one.seconds / two.seconds,
        one.processor_seconds,
        two.processor_seconds,
    );
    Ok(())
}

fn checkpoints(workload: &Workload, search: &str) -> Result<()> {
    let options = ["--no-checkpoints ", ""].map(|option| format!("{option}-j 1 --search {search}"));
    let [without, with] = workload.compare([&options[0], &options[1]], |run| run.processor_seconds)?;
    println!(
        "{} with {search}: {:.2} s of processor time without checkpoints, {:.2} s with {}: {:+.1}%",
        workload.name,
        without.processor_seconds,
        with.processor_seconds,
        with.summary.workers.checkpoints,
        (with.processor_seconds / without.processor_seconds - 1.0) * 100.0,
    );
    Ok(())
}

fn coordinator(workload: &Workload, options: &str) -> Result<()> {
    let Timed { processor_seconds, summary: Summary { paths, workers, .. }, .. } = workload.run(options)?;
    let spent = workers.coordinator_seconds;
    println!(
        "{} with {options}: the coordinator takes {:.3} s of {processor_seconds:.2} s, so it could feed {:.0} workers. \
         That is {:.2} µs for each of {paths} paths, or {:.1} µs for each of {} units in {} hand-overs",
        workload.name,
        spent,
        (processor_seconds - spent) / spent,
        spent / paths as f64 * 1e6,
        spent / workers.units as f64 * 1e6,
        workers.units,
        workers.hand_overs,
    );
    Ok(())
}

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|name| name == part);
    let (forks, solver) = (Workload::new("branches", 21, 21)?, Workload::new("arithmetic", 11, 12)?);
    if wants("scaling") {
        scaling(&forks)?;
        scaling(&solver)?;
    }
    if wants("checkpoints") {
        checkpoints(&forks, "coverage")?;
        checkpoints(&Workload::new("branches", 20, 20)?, "bfs")?;
    }
    if wants("coordinator") {
        coordinator(&forks, "-j 8")?;
        coordinator(&solver, "-j 8")?;
        coordinator(&Workload::new("branches", 20, 20)?, "-j 8 --search bfs --max-memory 512")?;
    }
    Ok(())
}
