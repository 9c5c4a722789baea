//! The same small and large job through each interface and with each feature.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use s2e_core::{Executor, Program};

use crate::support::{Result, Usage, measure, quickest};
use crate::{FREESTANDING, build, explore, s2e_run};

/// The program, its bytes of input, and the paths of its source. The compiler may add some.
type Job = (&'static str, usize, usize);
type Way<'a> = Box<dyn Fn(&Path, Job) -> Result<Usage> + 'a>;

const JOBS: [Job; 2] = [("startup", 4, 2), ("parser", 7, 155_498)];

/// It is timed by the clock, and makes each test without writing it.
fn library(program: &Path, (_, input_bytes, paths): Job) -> Result<Usage> {
    let started = Instant::now();
    let state = Program::load(program)?.start().symbolic_stdin(input_bytes).build()?;
    let found = Executor::new(state).flatten().filter(|path| path.test_case().stdin.len() == input_bytes).count();
    let usage = Usage { seconds: started.elapsed().as_secs_f64(), mib: 0.0 };
    if found >= paths { Ok(usage) } else { Err(format!("the library found {found} of {paths} paths").into()) }
}

fn workflow(program: &Path, (_, input_bytes, _): Job) -> Result<Usage> {
    let folder = tempfile::tempdir()?;
    let job =
        format!("project: [ model = {program:?} sym#stdin = {input_bytes} ] main {{ queue: [ policy = COVERAGE ] }}");
    std::fs::write(folder.path().join("w.sew"), format!("Workflow {{ job {{ {job} }} }}"))?;
    measure(Command::new(env!("CARGO_BIN_EXE_sew")).args(["run", "w.sew", "--output-dir", "out"]).current_dir(&folder))
}

fn resumed(program: &Path, (_, input_bytes, paths): Job) -> Result<Usage> {
    let folder = tempfile::tempdir()?;
    let first =
        measure(s2e_run(&format!("--sym-stdin {input_bytes} --max-paths {}", paths / 2), folder.path()).arg(program))?;
    let second = measure(Command::new(env!("CARGO_BIN_EXE_s2e")).args(["resume", "-j", "1"]).arg(folder.path()))?;
    Ok(Usage { seconds: first.seconds + second.seconds, ..second })
}

pub fn all() -> Result<()> {
    let dylib = format!("--plugin {}", std::env::current_exe()?.with_file_name("libs2e_example_plugin.so").display());
    let with = |options: &str| -> Way {
        let options = options.to_owned();
        Box::new(move |program, (_, input_bytes, _)| {
            Ok(explore(&format!("--sym-stdin {input_bytes} {options}"), &Command::new(program))?.0)
        })
    };
    let repeated = |way: fn(&Path, Job) -> Result<Usage>| -> Way { Box::new(move |it, job| quickest(|| way(it, job))) };
    let ways = [
        ("s2e run", with("")),
        ("the library", repeated(library)),
        ("a SEW job", repeated(workflow)),
        ("--no-models", with("--no-models")),
        ("--plugin stats", with("--plugin stats")),
        ("--plugin coverage", with("--plugin coverage")),
        ("an idle dylib", with(&dylib)),
        ("--trace", with("--trace")),
        ("--merge, up to 10 s", with("--merge --timeout 10")),
        ("-j 2", with("-j 2")),
        ("half, then resume", repeated(resumed)),
    ];
    let programs = [build(JOBS[0].0, FREESTANDING)?, build(JOBS[1].0, FREESTANDING)?];
    println!("{:<20}{:>12}{:>12}", "", JOBS[0].0, JOBS[1].0);
    for (name, way) in ways {
        let (small, large) = (way(programs[0].path(), JOBS[0])?, way(programs[1].path(), JOBS[1])?);
        println!("{name:<20}{:>9.1} ms{:>10.3} s", small.seconds * 1000.0, large.seconds);
    }
    Ok(())
}
