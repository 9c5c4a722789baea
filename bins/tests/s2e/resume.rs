//! Checkpoints, `s2e resume`, and states that go to disk.

use std::fs;
use std::process::Command;

use crate::support::{Ran, Shell, reading, wait_until};
use crate::workers::{Workload, advance, bytes_of_tests, quietly};

#[test]
fn a_run_that_is_killed_again_and_again_has_each_path_once() {
    let (shell, workload, mut random) = (Shell::new(), Workload::new("branches", 19), fastrand::Rng::with_seed(2));
    let checkpoint = || shell.path("s2e-last/checkpoint/state").metadata().and_then(|file| file.modified()).ok();
    let mut run = workload.spawn(&shell, "-j 1");
    // The first kill usually comes before the first checkpoint.
    for (awaits_checkpoint, signal, workers) in
        [(false, "KILL", 1), (true, "KILL", 2), (true, "KILL", 3), (false, "INT", 2)]
    {
        let before = checkpoint();
        wait_until(|| !awaits_checkpoint || checkpoint() != before || run.try_wait().unwrap().is_some());
        if advance(&shell, &mut run, &mut random) {
            Ran::of(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", run.id())));
        }
        run.wait().unwrap();
        run = quietly(&mut shell.command(&format!("resume s2e-last -j {workers}")));
    }
    Ran(run.wait_with_output().unwrap()).exits(0);
    workload.assert_each_once(&shell, 1 << 19);
    shell.s2e("resume s2e-last").exits(0).says("nothing left to explore");
}

#[test]
fn a_path_that_a_limit_cuts_short_is_explored_again() {
    // A limit that falls inside a query must not lose the other side of its branch.
    let (shell, workload) = (Shell::new(), Workload::new("arithmetic", 9));
    shell.run(&format!("--timeout 0.02 {}", workload.input), &workload.program).exits(0);
    for workers in [1, 2, 1, 2, 1] {
        shell.s2e(&format!("resume s2e-last -j {workers} --timeout 0.05")).exits(0);
    }
    shell.s2e("resume s2e-last").exits(0);
    assert!(workload.signatures(&shell) == workload.expected());
}

#[test]
fn several_first_states_and_a_trace_are_resumed_from_another_folder() {
    let program = reading("return argc > 1 && argv[argc - 1][0] == 'x' ? argc : 0;");
    let [whole, parts, elsewhere] = [(); 3].map(|()| Shell::new());
    whole.run("--trace --sym-args 0 3 2", &program).exits(0);
    parts.run("--trace --sym-args 0 3 2 --max-paths 2", &program).exits(0).says("s2e resume s2e-out-0");
    Ran::of(elsewhere.command("resume -j 2").arg(parts.path("s2e-last"))).exits(0);
    parts.assert_proved(&["0", "2", "3", "4"]);
    assert_eq!(parts.tests().len(), whole.tests().len());
    assert_eq!(crate::workers::fork_profile(&parts), crate::workers::fork_profile(&whole));
}

#[test]
fn a_change_or_damage_is_refused_and_nothing_is_touched() {
    let (shell, library) =
        (Shell::new(), s2e_examples::compile_text("cc -shared -fPIC", "int f() { return 1; }").unwrap());
    let source = "#include <unistd.h>\nint f(); int main() { char c; read(0, &c, 1); if (c) return f(); return 2; }";
    let program = s2e_examples::compile_text(&format!("cc {}", library.path().display()), source).unwrap();
    shell.run("--sym-stdin 1 --max-paths 1", &program).exits(0);
    let (state, tests) = (shell.path("s2e-last/checkpoint/state"), shell.path("s2e-last/tests.jsonl"));
    let folder = || [&state, &tests, &shell.path("s2e-last/summary.json")].map(|file| fs::read(file).unwrap());

    let append: fn(&mut Vec<u8>) = |bytes| bytes.push(0);
    let cases = [
        (program.path(), append, "program has changed"),
        (library.path(), append, &format!("{} has changed", library.path().display())),
        (&state, |bytes| *bytes.last_mut().unwrap() ^= 1, "it is damaged"),
        (&state, |bytes| bytes.truncate(5), "it is damaged"),
        (&state, |bytes| bytes[8] = 99, "it is damaged"),
        (&tests, |bytes| bytes.truncate(5), "shorter than the checkpoint says"),
    ];
    for (file, change, message) in cases {
        let original = fs::read(file).unwrap();
        let mut changed = original.clone();
        change(&mut changed);
        fs::write(file, changed).unwrap();
        let before = folder();
        shell.s2e("resume s2e-last").exits(2).says(message);
        assert_eq!(folder(), before);
        fs::write(file, original).unwrap();
    }
    shell.s2e("resume s2e-last").exits(0);
    shell.assert_proved(&["1", "2"]);
}

#[test]
fn another_version_keeps_the_finished_tests_and_starts_again() {
    let (shell, workload) = (Shell::new(), Workload::new("branches", 6));
    shell.run(&format!("--trace --max-paths 20 {}", workload.input), &workload.program).exits(0);
    let (tests, version) = (shell.read("s2e-last/tests.jsonl"), format!("{:?}", env!("CARGO_PKG_VERSION")));
    fs::write(shell.path("s2e-last/run.json"), shell.read("s2e-last/run.json").replace(&version, r#""0.0.1""#))
        .unwrap();
    shell.s2e("resume s2e-last --max-paths 5").exits(0).says("kept in s2e-out-0/earlier-1");
    shell.s2e("resume s2e-last").exits(0);
    workload.assert_each_once(&shell, 64);
    assert_eq!(crate::workers::forks_in(&crate::workers::fork_profile(&shell)), 63);
    assert!(shell.read("s2e-last/earlier-1/tests.jsonl") == tests && !shell.path("s2e-last/earlier-2").exists());
    shell.s2e("replay s2e-last/earlier-1").exits(0).says("20 of 20");
}

#[test]
fn a_killed_run_without_checkpoints_keeps_its_tests() {
    let (shell, program) = (Shell::new(), reading("if (in[0] == 'x') return 1; for (;;);"));
    let mut run = quietly(&mut shell.run_command("-j 1 --no-checkpoints", &program));
    wait_until(|| bytes_of_tests(&shell) > 0);
    run.kill().and_then(|()| run.wait()).unwrap();
    shell.s2e("resume s2e-last --timeout 0.000001").exits(0).says("starts again");
    shell.s2e("show s2e-last/earlier-1 0").exits(0).says("exit 1");
}

/// A release that changes the layout adds a folder there, and never edits one.
#[test]
fn the_folders_of_all_releases_still_open() {
    let stored = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored")).unwrap();
    let folders = Vec::from_iter(stored.map(|folder| folder.unwrap().path()));
    assert!(!folders.is_empty());
    for folder in folders {
        let results = s2e_core::run::Results::open(&folder).unwrap();
        assert_eq!(results.tests().unwrap().map(Result::unwrap).count() as u64, results.summary().unwrap().paths);
        Ran::of(Shell::new().command("show").arg(&folder)).exits(0).says("SIGSEGV");
        Ran::of(Shell::new().command("show").arg(&folder).arg("0")).exits(0);
    }
}

#[test]
fn folders_of_the_users_own_are_never_taken_for_the_runs() {
    let (shell, program) = (Shell::new(), reading("if (in[0]) return 1;"));
    for folder in ["a/checkpoint", "b/1"] {
        fs::create_dir_all(shell.path(folder)).unwrap();
    }
    shell.run("--output-dir a", &program).exits(2).says("already holds results");
    shell.run("--output-dir b --trace", &program).exits(2).says("already holds results");
    shell.run("--output-dir b --max-paths 1", &program).exits(0);
    shell.s2e("resume b").exits(0);
    assert!(shell.path("a/checkpoint").exists() && shell.path("b/1").exists());
}

#[test]
fn a_run_that_is_going_on_is_not_resumed() {
    let (shell, program) = (Shell::new(), reading("if (in[0] == 'x') return 1; for (;;);"));
    let mut run = quietly(&mut shell.run_command("-j 1", &program));
    wait_until(|| bytes_of_tests(&shell) > 0);
    let refused = shell.s2e("resume s2e-last");
    run.kill().and_then(|()| run.wait()).unwrap();
    refused.exits(2).says("still going on");
}

#[test]
fn states_go_to_disk_near_the_memory_limit() {
    // Breadth first, these would need several times the memory.
    let workload = Workload::new("branches", 18);
    for (workers, mib) in [(1, 160), (2, 384)] {
        let shell = Shell::new();
        shell
            .run(&format!("-j {workers} --search bfs --max-memory {mib} {}", workload.input), &workload.program)
            .exits(0);
        workload.assert_each_once(&shell, 1 << 18);
        assert!(shell.summary()["workers"]["spilled"].as_u64() > Some(0));
        assert!(shell.summary()["peak_memory_kib"].as_u64() <= Some(mib << 10));
    }
}

#[test]
fn a_file_that_has_appeared_since_is_noticed() {
    let body = "int sum = access(\"conf\", 0); for (int i = 0; i < 4; i++) if (in[i] == 'a') sum++; return sum;";
    let (shell, program) = (Shell::new(), crate::support::reading(body));
    shell.run("-j 1 --sym-stdin 4 --max-paths 5", &program).exits(0);
    std::fs::write(shell.path("conf"), "").unwrap();
    shell.s2e("resume s2e-last").exits(2).says("conf has changed");
    std::fs::remove_file(shell.path("conf")).unwrap();
    shell.s2e("resume s2e-last").exits(0);
    shell.assert_proved(&["0", "1", "2", "255", "3"]);
}
