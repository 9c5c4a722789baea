//! What a workflow costs beside the same `s2e run`, and how long a large graph takes to write. See `docs/sew.md`.
//!
//! Times are CPU times of whole processes, and the two sides take turns, so a busy machine hurts both alike.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;

use s2e_examples::compile_with;
use serde_json::Value;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const WORKLOADS: [(&str, usize); 5] = [("branches", 15), ("parser", 7), ("glob", 6), ("sort", 7), ("concrete", 4)];
const SECONDS_EACH: f64 = 3.0;
const GRAPH_NODES: u64 = 100_000;

/// The CPU time of the children that have ended, which Linux counts in hundredths of a second.
fn children_seconds() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let fields = status.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(13).take(2).map(|ticks| Ok(ticks.parse::<f64>()? / 100.0)).sum()
}

/// Runs a command that writes to `out` in its working folder. Returns its CPU time and its summary.
fn measure(command: &mut Command, folder: &Path) -> Result<(f64, Value)> {
    let before = children_seconds()?;
    let output = command.current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {output:?}").into());
    }
    Ok((children_seconds()? - before, fs::read_to_string(folder.join("out/summary.json"))?.parse()?))
}

fn sew(program: &Path, input: usize, content: &str) -> Result<(f64, Value, u64)> {
    let folder = tempfile::tempdir()?;
    let project = format!("project: [ model = {program:?} sym#stdin = {input} ]");
    fs::write(folder.path().join("w.sew"), format!("Workflow {{ job {{ {project} {content} }} }}"))?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_sew"));
    let (seconds, summary) = measure(command.args(["run", "w.sew", "--output-dir", "out"]), folder.path())?;
    let graph = fs::metadata(folder.path().join("out/execution_graph.gv"));
    Ok((seconds, summary, graph.map_or(0, |graph| graph.len())))
}

fn s2e(program: &Path, input: usize) -> Result<(f64, Value)> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
    command.args(["run", "-j", "1", "--output-dir", "out", "--sym-stdin", &input.to_string(), "--"]).arg(program);
    measure(&mut command, tempfile::tempdir()?.path())
}

fn main() -> Result<()> {
    println!("{:<10}{:>8}{:>9}{:>9}{:>7}", "workload", "paths", "s2e", "sew", "ratio");
    for (name, input) in WORKLOADS {
        let program = compile_with("gcc -O2", format!("speed/{name}.c"))?;
        let (mut plain, mut workflow, mut runs, mut paths) = (0.0, 0.0, 0.0, 0);
        while plain < SECONDS_EACH {
            let (alone, expected) = s2e(program.path(), input)?;
            let (seconds, summary, _) = sew(program.path(), input, "main { queue: [ policy = COVERAGE ] }")?;
            if summary["paths"] != expected["paths"] || summary["complete"] != expected["complete"] {
                return Err(format!("{name}: the two runs found different paths").into());
            }
            (plain, workflow, runs) = (plain + alone, workflow + seconds, runs + 1.0);
            paths = summary["paths"].as_u64().unwrap_or_default();
        }
        println!("{name:<10}{paths:>8}{:>9.3}{:>9.3}{:>7.2}", plain / runs, workflow / runs, workflow / plain);
    }

    println!("\n`parser`, depth first, up to {GRAPH_NODES} nodes");
    let program = compile_with("gcc -O2", "speed/parser.c")?;
    let main = format!("main {{ queue: [ policy = DFS ] limit: [ node = {GRAPH_NODES} ] }}");
    for (what, serializer) in [
        ("no graph", ""),
        ("the default graph", "serializer = GraphVizExecutionGraphSerializer { }"),
        (
            "with edges and conditions",
            "serializer = GraphVizExecutionGraphSerializer { trace: [ transition = '[*]' node#condition = '[*]' ] }",
        ),
    ] {
        let (seconds, summary, size) = sew(program.path(), 7, &format!("{main} {serializer}"))?;
        println!("{what:<26}{seconds:>6.2} s, {} nodes, {:.1} MB", summary["nodes"], size as f64 / 1e6);
    }
    Ok(())
}
