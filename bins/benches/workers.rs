//! What workers gain and what checkpoints cost. See `docs/workers.md`.
//!
//! Each run counts only if a native build finds its inputs on distinct paths, and on all of them. It prints the rows
//! of the tables on that page.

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
    fn new(name: &str, size: usize, input_bytes: usize) -> Result<Self> {
        let build = |flags| compile_with(&format!("gcc -O2 -DSIZE={size} {flags}"), format!("{name}.c"));
        Ok(Self { program: build("")?, oracle: build("-DORACLE")?, input_bytes, paths: 1 << size })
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

    /// The fastest run with each set of options. They take turns.
    fn compare<const N: usize>(&self, options: [&str; N]) -> Result<[Timed; N]> {
        let mut runs: [Vec<Timed>; N] = std::array::from_fn(|_| Vec::new());
        for turn in (0..N).cycle().take(N * ROUNDS) {
            runs[turn].push(self.run(options[turn])?);
        }
        let fastest = |runs: Vec<Timed>| runs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Ok(runs.map(|runs| fastest(runs).expect("there is a round")))
    }
}

fn processor_time_of_children() -> Result<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let status = fs::read_to_string("/proc/self/stat")?;
    let ticks = status.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13).take(2);
    Ok(ticks.map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()? / TICKS_PER_SECOND)
}

fn percent_more(before: f64, after: f64) -> String {
    format!("{:+.1}%", (after / before - 1.0) * 100.0)
}

fn print_scaling(label: &str, one: &Timed, two: &Timed) {
    let (gain, more) = (one.seconds / two.seconds, percent_more(one.processor_seconds, two.processor_seconds));
    println!("| {label} | {:.2} s | {:.2} s | {gain:.2}x | {more} |", one.seconds, two.seconds);
}

fn print_checkpoints(label: &str, without: &Timed, with: &Timed) {
    let (count, cost) = (with.summary.workers.checkpoints, percent_more(without.seconds, with.seconds));
    let more = percent_more(without.processor_seconds, with.processor_seconds);
    println!("| {label} | {:.2} s | {:.2} s | {count} | {cost} | {more} |", without.seconds, with.seconds);
}

fn print_coordinator(label: &str, run: &Timed, count: u64, thing: &str) {
    let spent = run.summary.workers.coordinator_seconds;
    let (each, workers) = (spent / count as f64 * 1e6, (run.processor_seconds - spent) / spent);
    println!("| {label} | {each:.2} µs for each of {count} {thing} | {workers:.0} |");
}

fn main() -> Result<()> {
    let branches = |size| Workload::new("speed/branches", size, size);
    let [forks_bare, forks_one, forks_two] = branches(20)?.compare(["-j 1 --no-checkpoints", "-j 1", "-j 2"])?;
    let [solver_one, solver_two] = Workload::new("workers/factors", 8, 11)?.compare(["-j 1", "-j 2"])?;
    let [wide_bare, wide] = branches(19)?.compare(["-j 1 --search bfs --no-checkpoints", "-j 1 --search bfs"])?;
    let spilled = branches(19)?.run("-j 2 --search bfs --max-memory 512")?;
    if solver_one.summary.statistics.solver.boolector_time.as_secs_f64() < solver_one.seconds * 0.9 {
        return Err("`factors` is no longer bound by the solver".into());
    }

    println!("| Workload | One worker | Two workers | Gain | Processor time of two |\n|---|---|---|---|---|");
    print_scaling("Bound by forks: `branches` with 2²⁰ paths", &forks_one, &forks_two);
    print_scaling("Bound by the solver: `factors` with 256 paths", &solver_one, &solver_two);
    println!(
        "\n| One worker on | Without checkpoints | With | Taken | Cost | Processor time |\n|---|---|---|---|---|---|"
    );
    print_checkpoints("`branches` with 2²⁰ paths", &forks_bare, &forks_one);
    print_checkpoints("`branches` with 2¹⁹ paths, breadth first", &wide_bare, &wide);
    println!("\n| The coordinator's thread, with | Its cost | Workers that it could feed |\n|---|---|---|");
    print_coordinator("`branches`", &forks_two, forks_two.summary.paths, "paths");
    print_coordinator("`factors`", &solver_two, solver_two.summary.paths, "paths");
    let units = spilled.summary.workers.units;
    print_coordinator("`branches`, breadth first, with its states spilled", &spilled, units, "work units");
    Ok(())
}
