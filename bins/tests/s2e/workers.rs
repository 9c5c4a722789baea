//! Runs with several workers. The oracle is a native build that prints a signature of the path that an input takes.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use s2e_core::run::{Assemble, Results, Run, RunConfig, Stdin};
use s2e_core::{StopReason, Verdict};
use s2e_examples::Compiled;

use crate::support::{Ran, Shell, program, reading, wait_until};

/// One of the speed workloads.
pub struct Workload {
    pub program: Compiled,
    oracle: Compiled,
    /// The option for its input.
    pub input: String,
}

impl Workload {
    pub fn new(name: &str, size: usize) -> Self {
        let bytes = match name {
            "startup" | "table" | "concrete" => 4,
            "arithmetic" => 12,
            "dataflow" => 16,
            _ => size,
        };
        let build =
            |flags| s2e_examples::compile_with(&format!("cc -O2 -DSIZE={size} {flags}"), format!("speed/{name}.c"));
        Self { program: build("").unwrap(), oracle: build("-DORACLE").unwrap(), input: format!("--sym-stdin {bytes}") }
    }

    /// All of them, cut down.
    pub fn all() -> impl Iterator<Item = Self> {
        let few_paths = [("startup", 0), ("table", 0), ("dataflow", 2000), ("concrete", 1)];
        let many_paths = [("branches", 12), ("parser", 5), ("glob", 5), ("sort", 6), ("arithmetic", 7)];
        few_paths.into_iter().chain(many_paths).map(|(name, size)| Self::new(name, size))
    }

    /// The signatures of the tests of the last run, which must be complete, in order.
    pub fn signatures(&self, shell: &Shell) -> Vec<String> {
        let results = Results::open(shell.path("s2e-last")).unwrap();
        let summary = results.summary().unwrap();
        assert!(summary.complete && !shell.path("s2e-last/checkpoint").exists(), "{:?}", summary.shortfalls);
        let tests = Vec::from_iter(results.tests().unwrap().map(Result::unwrap));
        assert!(tests.iter().map(|test| test.id).eq(0..summary.paths));
        fs::write(shell.path("inputs"), Vec::from_iter(tests.into_iter().flat_map(|test| test.stdin.0))).unwrap();
        let printed = Ran::of(Command::new(self.oracle.path()).stdin(File::open(shell.path("inputs")).unwrap()));
        let mut signatures = Vec::from_iter(printed.text().lines().map(str::to_owned));
        signatures.sort_unstable();
        signatures
    }

    /// The same for a new run with one worker.
    pub fn expected(&self) -> Vec<String> {
        let shell = Shell::new();
        shell.run(&format!("-j 1 {}", self.input), &self.program).exits(0);
        self.signatures(&shell)
    }

    /// Checks that the last run had `paths` tests, each on a path of its own.
    #[track_caller]
    pub fn assert_each_once(&self, shell: &Shell, paths: usize) {
        let signatures = self.signatures(shell);
        assert_eq!(signatures.len(), paths);
        assert!(signatures.windows(2).all(|pair| pair[0] != pair[1]));
        assert_eq!(shell.summary()["statistics"]["forks"], paths - 1);
    }

    pub fn spawn(&self, shell: &Shell, options: &str) -> Child {
        quietly(&mut shell.run_command(&format!("{options} {}", self.input), &self.program))
    }
}

pub fn quietly(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn bytes_of_tests(shell: &Shell) -> u64 {
    shell.path("s2e-last/tests.jsonl").metadata().map_or(0, |file| file.len())
}

/// Waits until `run` has written a random amount of further tests. Returns false if it ends first.
pub fn advance(shell: &Shell, run: &mut Child, random: &mut fastrand::Rng) -> bool {
    let goal = bytes_of_tests(shell) + random.u64(1..1 << 20);
    wait_until(|| run.try_wait().unwrap().is_some() || bytes_of_tests(shell) >= goal);
    run.try_wait().unwrap().is_none()
}

fn workers_of(run: &Child) -> Vec<String> {
    let processes = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().into_string().ok());
    let parent = format!("\nPPid:\t{}\n", run.id());
    processes
        .filter(|id| fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|it| it.contains(&parent)))
        .collect()
}

/// What `forkprofiler` counts in all the traces of the last run.
pub fn fork_profile(shell: &Shell) -> String {
    Ran::of(Command::new(env!("CARGO_BIN_EXE_forkprofiler")).arg("-outputdir").arg(shell.path("s2e-last"))).exits(0);
    shell.read("s2e-last/forkprofile.txt")
}

pub fn forks_in(profile: &str) -> u64 {
    profile.lines().skip(1).map(|row| row.split('\t').nth(2).unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn every_speed_workload_has_the_same_paths_with_2_and_8_workers() {
    for workload in Workload::all() {
        let expected = workload.expected();
        for workers in [2, 8] {
            // Most of them are too short to start workers, which a resumed run does at once.
            let shell = Shell::new();
            shell.run(&format!("-j 1 --max-paths 1 {}", workload.input), &workload.program).exits(0);
            shell.s2e(&format!("resume s2e-last -j {workers}")).exits(0);
            assert!(workload.signatures(&shell) == expected, "{} with {workers}", workload.program.path().display());
            assert!(shell.summary()["workers"]["started"].as_u64() >= Some(expected.len().min(3) as u64 - 1));
        }
    }
}

#[test]
fn a_short_run_starts_no_workers() {
    let shell = Shell::new();
    shell.run("-j 8", &reading("if (in[0]) return 1;")).exits(0);
    assert_eq!(shell.summary()["workers"]["started"], 0);
    assert_eq!(shell.list("s2e-last"), ["corpus", "crashes", "history.bin", "run.json", "summary.json", "tests.jsonl"]);
}

#[test]
fn killed_workers_are_replaced_and_their_traces_count_each_fork_once() {
    let (shell, workload, mut random) = (Shell::new(), Workload::new("branches", 18), fastrand::Rng::with_seed(1));
    let mut run = workload.spawn(&shell, "-s2e-max-processes 3 -nographic --plugin coverage");
    for _ in 0..8 {
        if advance(&shell, &mut run, &mut random)
            && let Some(worker) = random.choice(workers_of(&run))
        {
            Ran::of(Command::new("sh").arg("-c").arg(format!("kill -KILL {worker}")));
        }
    }
    Ran(run.wait_with_output().unwrap()).exits(0).says("died, and others took over");
    workload.assert_each_once(&shell, 1 << 18);
    assert_eq!(forks_in(&fork_profile(&shell)), (1 << 18) - 1);
    assert!(shell.summary()["plugins"]["coverage"]["blocks"]["branches"].as_u64() > Some(0));
}

#[test]
fn numbered_traces_add_up_to_that_of_one_worker() {
    let (workload, [alone, shared]) = (Workload::new("parser", 6), [(); 2].map(|()| Shell::new()));
    alone.run(&format!("--trace {}", workload.input), &workload.program).exits(0);
    shared.run(&format!("-s2e-max-processes 4 {}", workload.input), &workload.program).exits(0);
    assert_eq!(fork_profile(&shared), fork_profile(&alone));
    assert!(
        alone.path("s2e-last/ExecutionTracer.dat").exists() && !shared.path("s2e-last/ExecutionTracer.dat").exists()
    );

    let hand_overs = shared.summary()["workers"]["hand_overs"].as_u64().unwrap();
    let numbered = shared.list("s2e-last").into_iter().filter(|name| name.parse::<u32>().is_ok());
    assert!(hand_overs >= 2 && numbered.count() as u64 == hand_overs + 1);
    let mut some = Command::new(env!("CARGO_BIN_EXE_forkprofiler"));
    some.current_dir(shared.path("s2e-last")).args([0, 2].map(|number| format!("-trace={number}/ExecutionTracer.dat")));
    Ran::of(&mut some).exits(1).says("1/ExecutionTracer.dat was not given");
}

#[test]
fn the_plugins_of_all_workers_give_the_results_of_one() {
    let program = program(
        "unsigned char in[9]; void leaf() {} int main() { int n = 0; read(0, in, 9);
            for (int i = 0; i < 9; i++) if (in[i] > 99) leaf(), n++;
            if (n == 0)
                return 1;
            if (n == 9)
                return 2; }",
    );
    let (options, [alone, shared]) =
        ("--sym-stdin 9 --plugin coverage --plugin function-monitor", [(); 2].map(|()| Shell::new()));
    alone.run(&format!("-j 1 {options}"), &program).exits(0);
    shared.run(&format!("--max-paths 1 {options}"), &program).exits(0);
    shared.s2e("resume s2e-last -j 1 --max-paths 200").exits(0);
    shared.s2e("resume s2e-last -j 3").exits(0);
    shared.assert_proved(&["0", "1", "2"]);
    assert_eq!(shared.summary()["plugins"], alone.summary()["plugins"]);
    assert_eq!(shared.list("s2e-last"), alone.list("s2e-last"));
    for file in ["s2e-last/coverage.info", "s2e-last/tbcoverage-0.json"] {
        assert_eq!(shared.read(file), alone.read(file));
    }
    assert_eq!(shared.read("s2e-last/debug.txt").lines().count(), alone.read("s2e-last/debug.txt").lines().count());
}

#[test]
fn only_a_plugin_that_needs_all_paths_keeps_a_run_to_one_worker() {
    let (has_cores, program) =
        (std::thread::available_parallelism().unwrap().get() > 1, reading("if (in[0]) return 1;"));
    for (plugin, is_shared) in [("coverage", has_cores), ("fork-limiter", false)] {
        let shell = Shell::new();
        shell.run(&format!("--plugin {plugin} --max-paths 1"), &program).exits(0);
        shell.s2e("resume s2e-last").exits(0);
        assert_eq!(shell.summary()["workers"]["started"] != 0, is_shared, "{plugin}");
    }
}

#[test]
fn limits_and_goals_hold_across_workers() {
    let (shell, program) = (Shell::new(), Workload::new("branches", 23).program);
    shell.run("--sym-stdin 23 --max-paths 1", &program).exits(0);
    shell.s2e("resume s2e-last -j 4 --max-paths 5001").exits(0).says("path limit");
    assert_eq!(shell.tests().len(), 5001);
    shell.s2e("resume s2e-last -j 4 --timeout 0.5").exits(0).says("timeout").says("s2e resume");

    let program = reading("if (in[0] == 'x') for (;;); if (in[1] == 'y') for (;;); return in[2] == 'z' ? 7 : 0;");
    shell.run("--find-exit 7 --timeout 0.000001", &program).exits(3);
    shell.s2e("resume s2e-last -j 4 --timeout 300").exits(0).says("Found");
    assert_eq!(shell.tests().last().unwrap()["outcome"]["code"], 7);

    let hungry = reading("if (in[0]) in[1]++; for (;;) memset(malloc(1 << 20), 1, 1 << 20);");
    shell.run("--timeout 0.000001", &hungry).exits(0);
    shell.s2e("resume s2e-last -j 2 --max-memory 256").exits(0).says("memory limit");
    assert!(shell.summary()["peak_memory_kib"].as_u64() < Some(384 << 10));
}

#[test]
fn crashes_and_coverage_are_counted_once_for_all_workers() {
    let program = program(
        "unsigned char in[12]; int main() { int n = 0; read(0, in, 12);
            for (int i = 0; i < 12; i++) if (in[i] > 99) n++;
            if (n == 3) abort(); if (n == 9) *(int *)0 = 0; }",
    );
    let [alone, shared] = [1, 4].map(|workers| {
        let shell = Shell::new();
        shell.run("--sym-stdin 12 --timeout 0.000001", &program).exits(0);
        shell.s2e(&format!("resume s2e-last -j {workers}")).exits(1).says("Crash on 220 paths: SIGABRT");
        assert_eq!(shell.list("s2e-last/crashes").len(), 4);
        assert!(shell.list("s2e-last/corpus").len() < 20);
        shell
    });
    assert_eq!(shared.summary()["outcomes"], alone.summary()["outcomes"]);
    let [alone_blocks, shared_blocks] =
        [&alone, &shared].map(|it| it.summary()["statistics"]["blocks_covered"].as_u64());
    assert!(alone_blocks.unwrap().abs_diff(shared_blocks.unwrap()) < 10, "{alone_blocks:?} {shared_blocks:?}");
    let tests = shared.tests();
    for test in tests.iter().filter(|test| test["outcome"]["kind"] == "signal") {
        assert_eq!(tests[test["outcome"]["crash"].as_u64().unwrap() as usize]["outcome"], test["outcome"]);
    }
}

#[test]
fn a_unit_that_kills_its_threads_is_set_aside_and_the_rest_is_explored() {
    let program = program(
        "unsigned char in[8]; void poison() {} int main() { int bits = 0; read(0, in, 8);
            for (int i = 0; i < 8; i++) if (in[i] > 99) bits |= 1 << i;
            if (bits == 0x5a) poison(); return bits; }",
    );
    let (shell, workers) = (Shell::new(), NonZeroUsize::new(3));
    let (folder, stdin) = (shell.path("out"), Some(Stdin::Symbolic(8)));
    let config = RunConfig { stdin, workers, output_dir: Some((&folder).into()), ..RunConfig::new(program.path()) };
    let mut run = Run::new(config.clone()).unwrap();
    run.interrupt_flag().store(true, Ordering::Relaxed);
    assert!(run.explore(|_| {}).unwrap().resumable);
    drop(run);

    let explore = |is_deadly: bool| {
        let action = move |_: &mut s2e_core::Context| {
            if is_deadly { std::panic::resume_unwind(Box::new(())) } else { Ok(Verdict::Continue) }
        };
        let assemble: Assemble =
            Arc::new(move |config, program| Ok(config.executor(program)?.hook("poison", action)?));
        // A process that another test is starting can hold the folder's lock for a moment.
        let mut run = None;
        wait_until(|| {
            run = Run::resume(&folder, config.clone(), assemble.clone()).ok();
            run.is_some()
        });
        run.unwrap().explore(|_| {}).unwrap()
    };
    let summary = explore(true);
    assert_eq!(Vec::from_iter(summary.incomplete), [(StopReason::KillsWorkers, 1)]);
    assert!(summary.paths == 255 && summary.outcomes.len() == 255 && !summary.outcomes.contains_key("exit 90"));
    let summary = explore(false);
    assert!(summary.complete && summary.paths == 256 && summary.outcomes.len() == 256);
}

#[test]
fn a_worker_needs_a_run_or_a_cluster() {
    Shell::new().s2e("worker").exits(2).says("--cluster");
}
