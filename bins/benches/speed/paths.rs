//! The work is to find every path and one input for each. A run counts only if its inputs, fed to a native build that
//! prints a signature of the path taken, cover every path.

use std::collections::HashSet;
use std::fs::{self, File};
use std::process::Command;

use s2e_core::run::Results;

use crate::support::{Result, Usage, measure, quickest};
use crate::{FREESTANDING, build, concrete, explore};

/// The name, the bytes of input, the paths, and KLEE's recorded time as a multiple of the native run of `concrete`.
const WORKLOADS: [(&str, usize, usize, f64); 8] = [
    ("startup", 4, 2, 0.112),
    ("branches", 15, 32_768, 9.246),
    ("parser", 7, 155_498, 59.385),
    ("glob", 6, 9211, 38.547),
    ("sort", 7, 5040, 16.816),
    ("arithmetic", 12, 512, 25.363),
    ("table", 4, 2, 0.818),
    ("dataflow", 16, 2, 2.05),
];

/// The name and the bytes of input. The engine was tuned on the first four alone.
const SHAPES: [(&str, usize); 8] = [
    ("utf8", 9),
    ("protocol", 12),
    ("hash_table", 12),
    ("ledger", 20),
    ("base64", 8),
    ("clipping", 16),
    ("checksums", 24),
    ("records", 14),
];

/// How many different paths the tests take on the real CPU.
fn signatures(name: &str, results: &Results) -> Result<usize> {
    let (oracle, file) = (build(name, "-DORACLE")?, tempfile::NamedTempFile::new()?);
    fs::write(&file, results.tests()?.map(|test| Ok(test?.stdin.0)).collect::<Result<Vec<_>>>()?.concat())?;
    let output = Command::new(oracle.path()).stdin(File::open(&file)?).output()?;
    Ok(String::from_utf8(output.stdout)?.lines().collect::<HashSet<_>>().len())
}

fn checked(name: &str, input_bytes: usize, paths: usize, flags: &str) -> Result<Usage> {
    let program = build(name, flags)?;
    let (usage, results, _folder) = explore(&format!("--sym-stdin {input_bytes}"), &Command::new(program.path()))?;
    match signatures(name, &results)? {
        covered if covered == paths => Ok(usage),
        covered => Err(format!("{name}: the inputs cover {covered} of {paths} paths").into()),
    }
}

pub fn workloads() -> Result<()> {
    let program = build("concrete", FREESTANDING)?;
    let native = quickest(|| measure(&mut Command::new(program.path())))?.seconds;
    println!("{:<11}{:>8}{:>10}{:>7}", "", "paths", "seconds", "MiB");
    for (name, input_bytes, paths, klee) in WORKLOADS {
        let Usage { seconds, mib } = checked(name, input_bytes, paths, FREESTANDING)?;
        println!("{name:<11}{paths:>8}{seconds:>10.4}{mib:>7.0}   {:.1}x KLEE (recorded)", klee * native / seconds);
    }
    let Usage { seconds, mib } = checked("concrete", 4, 2, FREESTANDING)?;
    let qemu = concrete::under_qemu(&Command::new(program.path()));
    println!("{:<11}{:>8}{seconds:>10.4}{mib:>7.0}   native {native:.3} s, qemu-user {qemu}", "concrete", 2);
    let Usage { seconds, mib } = checked("startup", 4, 2, "")?;
    println!("`startup`, dynamically linked: {:.1} ms, {mib:.0} MiB", seconds * 1000.0);
    Ok(())
}

pub fn shapes() -> Result<()> {
    println!("{:<11}{:>8}{:>12}{:>10}{:>11}", "", "paths", "signatures", "seconds", "µs a path");
    for (name, input_bytes) in SHAPES {
        let (program, options) = (build(name, FREESTANDING)?, format!("--sym-stdin {input_bytes} --timeout 20"));
        let (Usage { seconds, .. }, results, _folder) = explore(&options, &Command::new(program.path()))?;
        let (summary, signatures) = (results.summary()?, signatures(name, &results)?);
        let (each, note) = (seconds * 1e6 / summary.paths as f64, if summary.complete { "" } else { "   incomplete" });
        println!("{name:<11}{:>8}{signatures:>12}{seconds:>10.3}{each:>11.1}{note}", summary.paths);
    }
    Ok(())
}
