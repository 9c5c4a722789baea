//! Times whole `s2e run` processes on the programs in `examples/programs/speed`. See `docs/performance.md`.
//!
//! The work is to find every path and one input for each. A run counts only if its inputs, fed to a native build that
//! prints a signature of the path taken, cover every path. Arguments select workloads: `cargo bench -- sort glob`.

use std::collections::HashSet;
use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use s2e_core::StopReason;
use s2e_core::run::{Results, Summary};
use s2e_examples::{Compiled, compile_with};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FREESTANDING: &str = "-DFREESTANDING -static -nostdlib -fno-stack-protector";

struct Workload {
    name: &'static str,
    input_bytes: usize,
    paths: usize,
    /// KLEE's recorded time, as a multiple of the native run of `concrete` on the same machine.
    klee: Option<f64>,
}

const fn workload(name: &'static str, input_bytes: usize, paths: usize, klee: Option<f64>) -> Workload {
    Workload { name, input_bytes, paths, klee }
}

const STARTUP: Workload = workload("startup", 4, 2, Some(0.112));
const BRANCHES: Workload = workload("branches", 15, 32_768, Some(9.246));
const CONCRETE: Workload = workload("concrete", 4, 2, None);
const WORKLOADS: [Workload; 9] = [
    STARTUP,
    BRANCHES,
    workload("parser", 7, 155_498, Some(59.385)),
    workload("glob", 6, 9211, Some(38.547)),
    workload("sort", 7, 5040, Some(16.816)),
    workload("arithmetic", 12, 512, Some(25.363)),
    workload("table", 4, 2, Some(0.818)),
    workload("dataflow", 16, 2, Some(2.05)),
    CONCRETE,
];

impl Workload {
    fn build(&self, flags: &str) -> Result<Compiled> {
        Ok(compile_with(&format!("gcc -O2 {flags}"), format!("speed/{}.c", self.name))?)
    }

    /// Runs the engine once. Returns its time, its summary, and its inputs back to back.
    fn explore(&self, program: &Compiled, options: &[&str]) -> Result<(f64, Summary, Vec<u8>)> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
        command.args([
            "run",
            "-j",
            "1",
            "--timeout",
            "60",
            "--sym-stdin",
            &self.input_bytes.to_string(),
            "--output-dir",
        ]);
        let seconds = time(command.arg(folder.path()).args(options).arg("--").arg(program.path()))?;
        let results = Results::open(folder.path())?;
        let inputs = results.tests()?.map(|test| Ok(test?.stdin.0)).collect::<Result<Vec<_>>>()?;
        Ok((seconds, results.summary()?, inputs.concat()))
    }

    /// The best time of up to three checked runs, and the most memory that one of them took, in MiB.
    fn measure(&self, flags: &str) -> Result<(f64, f64)> {
        let (program, oracle) = (self.build(flags)?, self.build("-DORACLE")?);
        let (mut times, mut peak) = (Vec::new(), 0);
        while times.len() < 3 && times.iter().sum::<f64>() < 3.0 {
            let (seconds, summary, inputs) = self.explore(&program, &[])?;
            let covered = signatures(oracle.path(), &inputs)?;
            if covered != self.paths {
                return Err(format!("{}: the inputs cover {covered} of {} paths", self.name, self.paths).into());
            }
            times.push(seconds);
            peak = peak.max(summary.peak_memory_kib.unwrap_or_default());
        }
        Ok((times.into_iter().fold(f64::MAX, f64::min), peak as f64 / 1024.0))
    }
}

fn time(command: &mut Command) -> Result<f64> {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output()?;
    let seconds = started.elapsed().as_secs_f64();
    if output.status.success() { Ok(seconds) } else { Err(format!("{command:?}: {output:?}").into()) }
}

fn best_of(runs: usize, command: &mut Command) -> Result<f64> {
    (0..runs).try_fold(f64::MAX, |best, _| Ok(best.min(time(command)?)))
}

fn signatures(oracle: &Path, inputs: &[u8]) -> Result<usize> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, inputs)?;
    let output = Command::new(oracle).stdin(File::open(&file)?).output()?;
    Ok(String::from_utf8(output.stdout)?.lines().collect::<HashSet<_>>().len())
}

/// Breadth first, every path of `branches` waits when the first one ends. Depth first, hardly any does.
fn bytes_per_waiting_state() -> Result<u64> {
    let program = BRANCHES.build("")?;
    let at_first_path = |search| -> Result<(u64, u64)> {
        let (_, summary, _) = BRANCHES.explore(&program, &["--max-paths", "1", "--search", search])?;
        Ok((summary.peak_memory_kib.ok_or("no figure for memory")?, summary.incomplete[&StopReason::PathLimit]))
    };
    let ((wide_kib, many), (deep_kib, few)) = (at_first_path("bfs")?, at_first_path("dfs")?);
    Ok(wide_kib.saturating_sub(deep_kib) * 1024 / (many - few))
}

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(name) = chosen.iter().find(|name| WORKLOADS.iter().all(|workload| workload.name != *name)) {
        return Err(format!("there is no workload named {name}").into());
    }
    let concrete = CONCRETE.build(FREESTANDING)?;
    let native = best_of(5, &mut Command::new(concrete.path()))?;
    println!("native `concrete`: {native:.3} s. KLEE's times are recorded ones, scaled by this.\n");

    println!("{:<11}{:>8}{:>10}{:>7}", "workload", "paths", "seconds", "MiB");
    for workload in
        WORKLOADS.iter().filter(|workload| chosen.is_empty() || chosen.iter().any(|name| name == workload.name))
    {
        let (seconds, mib) = workload.measure(FREESTANDING)?;
        print!("{:<11}{:>8}{seconds:>10.4}{mib:>7.0}   ", workload.name, workload.paths);
        if let Some(units) = workload.klee {
            println!("{:.1}x as fast as KLEE (recorded)", units * native / seconds);
            continue;
        }
        print!("{:.2}x the native time", seconds / native);
        match best_of(3, Command::new("qemu-x86_64").arg(concrete.path())) {
            Ok(qemu) => println!(", {:.2}x as fast as qemu-user (measured: {qemu:.3} s)", qemu / seconds),
            Err(error) => println!("; qemu-x86_64 did not run: {error}"),
        }
    }

    if chosen.is_empty() {
        let (seconds, mib) = STARTUP.measure("")?;
        println!("\n`startup`, dynamically linked: {:.1} ms, {mib:.0} MiB", seconds * 1000.0);
        println!("one waiting state of `branches`, dynamically linked: {} bytes", bytes_per_waiting_state()?);
    }
    Ok(())
}
