//! The `s2e` command: arguments in, library calls, printing out.

#[cfg(feature = "temporal")]
mod cluster;
mod limits;
mod models;
mod options;
#[path = "../../printing.rs"]
mod printing;
mod replay;
mod report;
mod resume;
mod run;
mod show;
mod summary;
mod workers;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use printing::{Result, print};
use s2e_core::run::Inert;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Finds one input for each path through a Linux program.
#[derive(Parser)]
#[command(name = "s2e", version)]
enum Command {
    /// Explore a program, and write a test for each of its paths
    #[command(after_help = options::AFTER_HELP)]
    Run(Box<options::RunOptions>),
    /// Go on with a run that a limit, Ctrl-C or a kill has ended
    Resume(resume::Options),
    /// List the tests of a run, or show one
    Show(show::Options),
    /// Run tests on the real CPU, in a sandbox, and compare
    Replay(replay::Options),
    /// Write one HTML page with a run's crashes, coverage and execution tree
    Report(report::Options),
    /// Lend this machine to the runs of a cluster
    Worker(workers::Options),
    /// Print the script that completes these commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The exit statuses.
#[derive(Clone, Copy)]
enum Status {
    Worked = 0,
    /// A run found a crash, or a replay found a difference.
    FoundFault = 1,
    CouldNotRun = 2,
    NotFound = 3,
}

fn main() -> ExitCode {
    let matches = Command::command().get_matches_from(arguments());
    let result = match Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()) {
        Command::Run(options) => {
            let workers = options.workers.clone();
            let config = options.into_config(matches.subcommand_matches("run").unwrap_or(&matches));
            config.and_then(|config| run::run(&config, &workers))
        }
        Command::Resume(options) => resume::resume(&options),
        Command::Worker(options) => workers::work(&options),
        Command::Show(options) => show::show(&options),
        Command::Replay(options) => replay::replay(&options),
        Command::Report(options) => report::report(&options),
        Command::Completions { shell } => {
            // The generator panics if a write fails, so it writes to memory.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "s2e", &mut script);
            print(|out| Ok(out.write_all(&script)?)).map(|()| Status::Worked)
        }
    };
    let status = result.unwrap_or_else(|error| {
        _ = writeln!(io::stderr(), "s2e: {}", Inert(error));
        Status::CouldNotRun
    });
    ExitCode::from(status as u8)
}

/// The command line, with a second dash for the options that S2E's launch scripts spell with one.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut ours = true;
    std::env::args_os().map(move |argument| {
        ours &= argument != "--";
        match argument.to_str() {
            Some(option) if ours && (option == "-nographic" || option.starts_with("-s2e-max-processes")) => {
                format!("-{option}").into()
            }
            _ => argument,
        }
    })
}

/// A number and its noun: `1 path`, `2 paths`, `2 crashes`.
fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("sh") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

/// A line on a terminal that shows `template` and keeps ticking. Elsewhere it shows nothing and costs nothing.
fn progress_line(template: &str) -> indicatif::ProgressBar {
    if !io::IsTerminal::is_terminal(&io::stderr()) {
        return indicatif::ProgressBar::hidden();
    }
    let style = indicatif::ProgressStyle::with_template(template).expect("the templates are fixed");
    let line = indicatif::ProgressBar::new_spinner().with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    line.enable_steady_tick(std::time::Duration::from_millis(100));
    line
}

/// This program as `s2e worker`.
fn worker_process() -> std::process::Command {
    // The link still works once the file has been replaced, but would name the process "exe".
    let own = std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or("/proc/self/exe".into());
    let mut command = std::process::Command::new(own);
    command.arg("worker");
    command
}
