//! Times whole `s2e run` processes. See `docs/performance.md`.
//!
//! Arguments select sections: `cargo bench --bench speed -- workloads growth`. Without any, all but `long` run.

mod concrete;
mod growth;
mod interfaces;
mod paths;
#[path = "../support/mod.rs"]
mod support;

use std::path::Path;
use std::process::Command;

use s2e_core::run::Results;
use s2e_examples::{Compiled, compile_with};
use support::{Result, Usage, measure, quickest};
use tempfile::TempDir;

const FREESTANDING: &str = "-DFREESTANDING -static -nostdlib -fno-stack-protector";

type Section = fn() -> Result<()>;

const SECTIONS: [(&str, Section); 6] = [
    ("workloads", paths::workloads),
    ("shapes", paths::shapes),
    ("programs", concrete::programs),
    ("interfaces", interfaces::all),
    ("growth", growth::tenfold),
    ("long", growth::ten_minutes),
];

fn build(name: &str, flags: &str) -> Result<Compiled> {
    Ok(compile_with(&format!("gcc -O2 {flags}"), format!("speed/{name}.c"))?)
}

/// `s2e run` on one core, unless `options` say otherwise. It still needs the program.
fn s2e_run(options: &str, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
    let workers = if options.contains("-j") { "" } else { "-j 1" };
    command.args(format!("run {workers} {options} --output-dir").split_whitespace()).arg(folder).arg("--");
    command
}

/// The quickest of a few runs, and the results of the last.
fn explore(options: &str, program: &Command) -> Result<(Usage, Results, TempDir)> {
    let mut folder = tempfile::tempdir()?;
    let usage = quickest(|| {
        folder = tempfile::tempdir()?;
        measure(s2e_run(options, folder.path()).arg(program.get_program()).args(program.get_args()))
    })?;
    Ok((usage, Results::open(folder.path())?, folder))
}

fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let Some(name) = chosen.iter().find(|name| SECTIONS.iter().all(|(section, _)| section != name)) {
        return Err(format!("there is no section named {name}").into());
    }
    for (name, section) in SECTIONS {
        if chosen.iter().any(|it| it == name) || chosen.is_empty() && name != "long" {
            println!("\n{name}");
            section()?;
        }
    }
    Ok(())
}
