//! What plugins and traces cost. See `docs/plugins.md` and `docs/traces.md`.
//!
//! Each figure is the least CPU time, user and system, of several runs that take turns with those it is compared to.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use s2e_examples::compile_with;
use s2e_plugins::trace::FILE_NAME;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: usize = 21;
const COMPILER: &str = "gcc -O2 -g -DFREESTANDING -static -nostdlib -fno-stack-protector";

/// CPU seconds, and the most memory in MiB.
#[expect(unsafe_code, reason = "the standard library does not tell what a child has used")]
fn measure(command: &mut Command) -> Result<(f64, f64)> {
    let id = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?.id();
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed::<libc::rusage>());
        libc::wait4(id as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    let seconds =
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum();
    if status == 0 { Ok((seconds, usage.ru_maxrss as f64 / 1024.0)) } else { Err(format!("{command:?} failed").into()) }
}

fn explore(program: &Path, input_bytes: &str, options: &[&str], folder: &Path) -> Result<f64> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
    command.args(["run", "-j", "1", "--sym-stdin", input_bytes, "--output-dir"]).arg(folder).args(options);
    Ok(measure(command.arg("--").arg(program))?.0)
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
    let (seconds, mib) =
        (0..5).try_fold((f64::MAX, 0.0), |best, _| run().map(|it| if it < best { it } else { best }))?;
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
