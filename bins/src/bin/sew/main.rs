//! The `sew` command: arguments in, library calls, printing out.

#[path = "../../printing.rs"]
mod printing;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use s2e_core::run::Inert;
use sew_lang::{Diagnostics, Error, Options, Reader, Runner};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag::{register, register_conditional_default};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const COULD_NOT_RUN: u8 = 2;

/// Runs symbolic execution workflows on ELF programs and FormalML models.
#[derive(Parser)]
#[command(name = "sew", version, after_help = "Exit status: 0 it worked, 2 it could not run.")]
enum Command {
    /// Run the jobs of a workflow
    Run {
        /// The workflow
        file: PathBuf,
        /// Where the results go, instead of the workspace's output folder
        #[arg(long, value_name = "DIR")]
        output_dir: Option<PathBuf>,
    },
    /// Check a workflow, its models and its goals, and run nothing
    Check {
        /// The workflow
        file: PathBuf,
    },
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run { file, output_dir } => with_runner(&file, output_dir.as_deref(), run),
        Command::Check { file } => {
            with_runner(&file, None, |_| print(format!("{}: ok\n", Inert(file.display())).as_bytes()))
        }
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Error::Invalid(diagnostics)) => show(&diagnostics),
        Err(error) => _ = writeln!(io::stderr(), "sew: {}", Inert(error)),
    }
    ExitCode::from(COULD_NOT_RUN)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Error> {
    // The generator panics if a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "sew", &mut script);
    print(&script)
}

fn print(text: &[u8]) -> Result<(), Error> {
    printing::print(|out| Ok(out.write_all(text)?)).map_err(|error| Error::Other(error.to_string()))
}

fn with_runner(
    file: &Path,
    output_dir: Option<&Path>,
    then: impl FnOnce(Runner) -> Result<(), Error>,
) -> Result<(), Error> {
    let (workflow, warnings) = Reader::default().read_file(file)?;
    show(&warnings);
    let runner = Runner::new(&workflow, Options { output_dir, ..Options::default() })?;
    show(runner.warnings());
    then(runner)
}

fn run(runner: Runner) -> Result<(), Error> {
    let flag = runner.interrupt_flag();
    // A second Ctrl-C ends a job that cannot look at the flag, as when it waits for its standard input.
    register_conditional_default(SIGINT, flag.clone())
        .and_then(|_| register(SIGINT, flag.clone()))
        .and_then(|_| register(SIGTERM, flag))
        .map_err(|error| Error::Io { action: "handle signals".into(), error })?;
    runner.run().map(drop)
}

fn show(diagnostics: &Diagnostics) {
    let in_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    _ = io::stderr().write_all(diagnostics.render(in_colour).as_bytes());
}
