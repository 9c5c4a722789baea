//! What plugins and traces cost. See `docs/plugins.md` and `docs/traces.md`.
//!
//! Each figure is the least CPU time, user and system, of several runs that take turns with those it is compared to.

mod support;

use std::fs;
use std::path::Path;
use std::process::Command;

use s2e_examples::compile_with;
use s2e_plugins::trace::FILE_NAME;
use support::{Result, Usage, measure, quickest};

const ROUNDS: usize = 21;
const COMPILER: &str = "gcc -O2 -g -DFREESTANDING -static -nostdlib -fno-stack-protector";

fn explore(program: &Path, input_bytes: &str, options: &[&str], folder: &Path) -> Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
    command.args(["run", "-j", "1", "--sym-stdin", input_bytes, "--output-dir"]).arg(folder).args(options);
    Ok(measure(command.arg("--").arg(program))?.seconds)
}

fn compare(workload: &str, input_bytes: &str, variants: &[(&str, &[&str])]) -> Result<()> {
    let program = compile_with(COMPILER, format!("speed/{workload}.c"))?;
    let mut best = vec![f64::MAX; variants.len()];
    for _ in 0..ROUNDS {
        for ((_, options), best) in variants.iter().zip(&mut best) {
            *best = best.min(explore(program.path(), input_bytes, options, tempfile::tempdir()?.path())?);
        }
    }
    for ((name, _), seconds) in variants.iter().zip(&best) {
        println!("{workload:<10}{name:<32}{seconds:>8.4} s{:>+8.1}%", 100.0 * (seconds / best[0] - 1.0));
    }
    Ok(())
}

fn profile(name: &str, folder: &Path) -> Result<()> {
    let megabytes = fs::metadata(folder.join(FILE_NAME))?.len() as f64 / 1e6;
    let run = || measure(Command::new(env!("CARGO_BIN_EXE_forkprofiler")).arg("-outputdir").arg(folder));
    let Usage { seconds, mib } = quickest(run)?;
    println!("forkprofiler, {name:<32}{megabytes:>6.0} MB{:>6.0} MB/s{mib:>6.0} MiB", megabytes / seconds);
    Ok(())
}

fn main() -> Result<()> {
    let dylib = std::env::current_exe()?.with_file_name("libs2e_example_plugin.so");
    let idle = ["--plugin", dylib.to_str().ok_or("the path of the dylib is not UTF-8")?];
    let (default, idle) = (("default", &[][..]), ("dylib that subscribes to nothing", &idle[..]));
    let coverage = ("--plugin coverage", &["--plugin", "coverage"][..]);
    compare("parser", "7", &[default, idle, ("--trace", &["--trace"]), coverage])?;
    compare("concrete", "4", &[default, idle, coverage])?;

    let parser = compile_with(COMPILER, "speed/parser.c")?;
    for (name, tracer) in [("default trace", "tracer"), ("with blocks and memory", "tracer:blocks=true,memory=true")] {
        let folder = tempfile::tempdir()?;
        explore(parser.path(), "7", &["--plugin", tracer], folder.path())?;
        profile(name, folder.path())?;
    }
    Ok(())
}
