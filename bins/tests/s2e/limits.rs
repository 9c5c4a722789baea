//! Runs that end early, and paths that the engine cannot follow.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use s2e_examples::Compiled;

use crate::support::{Ran, Shell, reading, wait_until};

/// Far more than any limit that is set here, and far less than the work that the limits cut short.
const HANG_GUARD: Duration = Duration::from_secs(60);

const ENDLESS_LOOP: &str = "if (in[0] == 'x') return 1; for (;;);";
const HARD_QUERY: &str = "
    if (in[0] == 'x') return 1;
    uint64_t a = *(uint64_t *)in, b = *(uint64_t *)(in + 8);
    for (int i = 0; i < 12; i++) { a = (a ^ a >> 29 ^ b) * 0xbf58476d1ce4e5b9; b = (b ^ b >> 31) * (a | 1) + a; }
    if ((a ^ *(uint64_t *)in ^ *(uint64_t *)(in + 8)) == 0x0123456789abcdef) return 2;";
const PATIENT_SOLVER: &str = "--solver-timeout 1000";

fn many_paths() -> Compiled {
    s2e_examples::compile_with("cc -O2 -DSIZE=23", "speed/branches.c").unwrap()
}

#[track_caller]
fn assert_incomplete(shell: &Shell, reason: &str) {
    let summary = shell.summary();
    assert_eq!(summary["complete"], false);
    assert!(summary["incomplete"][reason].as_u64() > Some(0), "{}", summary["incomplete"]);
}

#[test]
fn an_unknown_instruction_or_system_call_ends_its_path_alone() {
    let cases = [
        (r#"asm(".byte 0x62, 0xf1, 0x7c, 0x48, 0x58, 0xc0")"#, "unsupported instruction", "vaddps"),
        (r#"asm("rcpps %xmm0, %xmm0")"#, "unsupported instruction", "-march"),
        ("syscall(321, -1, 0, 0)", "unsupported system call", "bpf"),
    ];
    for (statement, reason, detail) in cases {
        let (shell, program) = (Shell::new(), reading(&format!("if (in[0] == 'x') {statement};")));
        shell.run("", &program).exits(0).says(reason).says(detail).says("--stub");
        assert!(shell.outcomes().iter().eq(["0", reason]));
        assert!(shell.test(reason)["outcome"]["address"].as_u64() > Some(0));
        assert_incomplete(&shell, reason);
        shell.s2e("replay s2e-last").exits(0).says("skipped 1 test");
    }
}

#[test]
fn a_solver_timeout_is_never_taken_for_unsatisfiable() {
    let (shell, program) = (Shell::new(), reading(HARD_QUERY));
    shell.run("--solver-timeout 0.2", &program).exits(0).says("--solver-timeout").says("program.c");
    assert_incomplete(&shell, "solver timeout");
    assert!(shell.outcomes().contains("0") && shell.outcomes().contains("1"));
    shell.assert_replays();
}

#[test]
fn the_timeout_holds_in_an_endless_loop_and_in_a_hard_query() {
    for body in [ENDLESS_LOOP, HARD_QUERY] {
        let (shell, program, started) = (Shell::new(), reading(body), Instant::now());
        shell.run(&format!("--timeout 1 {PATIENT_SOLVER}"), &program).exits(0).says("--timeout");
        assert!(started.elapsed() < HANG_GUARD);
        assert_incomplete(&shell, "timeout");
    }
}

#[test]
fn an_endless_path_starves_no_other_under_any_searcher() {
    let program = reading("if (in[0] != 'x') for (;;); if (in[1] == 'y') for (;;); return 7;");
    for search in ["dfs", "bfs", "random-path", "coverage"] {
        Shell::new().run(&format!("--search {search} --find-exit 7 {PATIENT_SOLVER}"), &program).exits(0);
    }
}

#[test]
fn a_path_past_its_instructions_is_a_hang() {
    let shell = Shell::new();
    shell.run("--max-instructions 2000000", &reading(ENDLESS_LOOP)).exits(0).says("--max-instructions");
    assert!(shell.outcomes().iter().eq(["1", "hang"]));
    assert_incomplete(&shell, "hang");
}

#[test]
fn the_path_limit_is_exact() {
    let (shell, program) = (Shell::new(), many_paths());
    shell.run("--sym-stdin 23 --max-paths 10", &program).exits(0);
    assert_eq!(shell.tests().len(), 10);
    assert_incomplete(&shell, "path limit");
    shell.assert_replays();

    let program = reading("if (in[0]) return 1;");
    shell.run("--max-paths 2", &program).exits(0);
    shell.assert_proved(&["0", "1"]);
}

#[test]
fn the_memory_limit_holds_within_a_quarter() {
    let one_hungry_path = reading("if (in[0] == 'x') return 1; for (;;) memset(malloc(1 << 20), 1, 1 << 20);");
    let printer = reading("static char line[1000]; for (;;) write(1, line, sizeof line);");
    let one_large_read =
        reading("int fd = fileno(tmpfile()); ftruncate(fd, 1 << 30); read(fd, malloc(1 << 30), 1 << 30); return 1;");
    for program in [one_hungry_path, printer, one_large_read] {
        let shell = Shell::new();
        shell.run("-j 1 --max-memory 200", &program).exits(0).says("--max-memory");
        assert_incomplete(&shell, "memory limit");
        let peak = shell.summary()["peak_memory_kib"].as_u64().unwrap() >> 10;
        assert!((150..=250).contains(&peak), "{peak} MiB");
    }
}

#[test]
fn a_large_output_is_not_copied_for_its_test() {
    let peak_after = |lines: u32| {
        let shell = Shell::new();
        shell
            .run(
                "",
                &reading(&format!("static char line[1 << 16]; for (n = 0; n < {lines}; n++) write(1, line, 1 << 16);")),
            )
            .exits(0);
        assert!(shell.path("s2e-last/tests.jsonl").metadata().unwrap().len() > u64::from(lines) << 17);
        shell.summary()["peak_memory_kib"].as_u64().unwrap() >> 10
    };
    let growth = peak_after(1024).saturating_sub(peak_after(1));
    assert!(growth < 100, "{growth} MiB for an output of 64");
}

#[test]
fn tests_are_written_as_paths_end_and_a_signal_keeps_them() {
    let program = reading(ENDLESS_LOOP);
    for signal in ["INT", "TERM", "KILL"] {
        let shell = Shell::new();
        let run =
            shell.run_command(PATIENT_SOLVER, &program).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| shell.path("s2e-last/tests.jsonl").metadata().is_ok_and(|file| file.len() > 0));
        Ran::of(Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", run.id()))).exits(0);
        let ran = Ran(run.wait_with_output().unwrap());
        if signal != "KILL" {
            ran.exits(0).says("interrupted");
            assert_incomplete(&shell, "interrupted");
        }
        shell.s2e("replay s2e-last").exits(0).says("agrees with 1 of 1");
    }
}
