//! What ten times the work costs, and whether memory stays flat.

use std::process::{Command, Stdio};
use std::time::Duration;

use s2e_core::StopReason;

use crate::support::{Result, Usage};
use crate::{build, explore, s2e_run};

/// What grows, the program, its smaller size, and the options for a size.
type Case = (&'static str, &'static str, usize, fn(usize) -> String);

const CASES: [Case; 4] = [
    ("paths", "branches", 0, |tenfold| format!("--sym-stdin 24 --max-paths {}", 50_000 * tenfold)),
    ("input bytes", "long_input", 100_000, |tenfold| format!("--sym-stdin {}", 100_000 * tenfold)),
    ("path depth", "deep", 10_000, |tenfold| format!("--sym-stdin {} --search dfs --max-paths 1", 10_000 * tenfold)),
    ("guest memory", "large_memory", 32, |_| "--sym-stdin 12".into()),
];

pub fn tenfold() -> Result<()> {
    println!("{:<14}{:>20}{:>20}{:>8}{:>8}", "", "once", "ten times", "time", "memory");
    for (what, name, size, options) in CASES {
        let at = |times: usize| -> Result<Usage> {
            let program = build(name, &format!("-DSIZE={}", (size * times).max(24)))?;
            Ok(explore(&options(times), &Command::new(program.path()))?.0)
        };
        let (small, large) = (at(1)?, at(10)?);
        let [once, ten] = [small, large].map(|usage| format!("{:.3} s, {:.0} MiB", usage.seconds, usage.mib));
        println!("{what:<14}{once:>20}{ten:>20}{:>7.1}x{:>7.1}x", large.seconds / small.seconds, large.mib / small.mib);
    }

    // Breadth first, every path waits when the first one ends.
    let program = build("branches", "-DSIZE=20")?;
    let options = "--sym-stdin 20 --search bfs --max-paths 1 --no-checkpoints";
    let (usage, results, _folder) = explore(options, &Command::new(program.path()))?;
    println!("{} waiting states: {:.0} MiB", results.summary()?.incomplete[&StopReason::PathLimit], usage.mib);
    Ok(())
}

pub fn ten_minutes() -> Result<()> {
    let (program, folder) = (build("glob", "-DSIZE=16")?, tempfile::tempdir()?);
    let mut command = s2e_run("--sym-stdin 16 --search dfs --timeout 605", folder.path());
    let mut child = command.arg(program.path()).stdin(Stdio::null()).spawn()?;
    for minute in 1..=10 {
        std::thread::sleep(Duration::from_secs(60));
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("the run has ended")?;
        println!("minute {minute}: {}", resident.trim());
    }
    Ok(child.wait().map(drop)?)
}
