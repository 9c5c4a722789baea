//! The `forkprofiler` command: traces in, `forkprofile.txt` and `statetree.dot` out.

#[path = "../../printing.rs"]
mod printing;

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use s2e_core::run::Inert;
use s2e_plugins::trace::{self, ForkProfile, Reader};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Options take one dash or two.
Exit status: 0 it worked, 1 a trace is damaged or missing and the profile has the rest, 2 it could not run.

Example:
  s2e run --trace --sym-arg 3 -- ./program
  forkprofiler -outputdir=s2e-last -trace=s2e-last/ExecutionTracer.dat";

/// Shows where a run has forked: writes forkprofile.txt and statetree.dot.
#[derive(Parser)]
#[command(name = "forkprofiler", version, after_help = AFTER_HELP)]
struct Options {
    /// A trace, repeated in the order of the workers [default: those in the output folder]
    #[arg(long, value_name = "FILE")]
    trace: Vec<PathBuf>,
    /// Where the results go
    #[arg(long, value_name = "DIR", default_value = ".")]
    outputdir: PathBuf,
    /// A folder that holds the program or its libraries, if they are no longer where they ran
    #[arg(long, value_name = "DIR")]
    moddir: Vec<PathBuf>,
}

fn main() -> ExitCode {
    match profile(Options::parse_from(std::env::args_os().map(with_two_dashes))) {
        Ok(is_whole) => ExitCode::from(u8::from(!is_whole)),
        Err(error) => {
            complain(error);
            ExitCode::from(2)
        }
    }
}

/// S2E's tools spell their options with one dash.
fn with_two_dashes(argument: OsString) -> OsString {
    let name = argument.as_encoded_bytes().split(|&byte| byte == b'=').next().unwrap_or_default();
    let is_ours = ["-trace", "-outputdir", "-moddir", "-help", "-version"].iter().any(|ours| ours.as_bytes() == name);
    if is_ours { [OsString::from("-"), argument].into_iter().collect() } else { argument }
}

fn complain(message: impl Display) {
    _ = writeln!(io::stderr(), "forkprofiler: {}", Inert(message));
}

/// Returns whether the profile has all of the run.
fn profile(Options { trace: mut traces, outputdir, moddir }: Options) -> Result<bool, String> {
    if traces.is_empty() {
        traces = trace::traces_in(&outputdir);
    }
    if traces.is_empty() {
        return Err(format!("{} has no trace: give -trace=FILE, from a run with --trace", outputdir.display()));
    }
    let missing = trace::missing_beside(&traces);
    missing
        .iter()
        .for_each(|path| complain(format_args!("{} was not given, so its forks are left out", path.display())));

    let (mut profile, mut is_whole) = (ForkProfile::default(), missing.is_empty());
    for path in &traces {
        let file = if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { File::open(path) };
        for entry in Reader::new(file.map_err(|error| format!("cannot read {}: {error}", path.display()))?) {
            match entry {
                Ok(entry) => profile.add(entry),
                Err(damage) => {
                    complain(format_args!("{}: {damage}. The profile has what came before it", path.display()));
                    is_whole = false;
                }
            }
        }
    }

    std::fs::create_dir_all(&outputdir).map_err(|error| format!("cannot create {}: {error}", outputdir.display()))?;
    for module in profile.write_files(&outputdir, &moddir).map_err(|error| error.to_string())? {
        complain(format_args!("cannot read {module}, so its forks have no lines: give its folder with -moddir"));
    }
    let (forks, sites, table) = (profile.forks(), profile.sites(), outputdir.join("forkprofile.txt"));
    printing::print(|out| Ok(writeln!(out, "Forks: {forks}, addresses: {sites}. See {}", Inert(table.display()))?))
        .map_err(|error| error.to_string())?;
    Ok(is_whole)
}
