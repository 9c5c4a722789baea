//! `s2e replay` as a judge. The library's own tests try its sandbox.

use std::fs;
use std::process::Command;

use crate::support::{Ran, Shell, program, reading};

#[test]
fn any_difference_is_reported() {
    let (shell, program) = (Shell::new(), reading(r#"write(1, "a", 1); write(2, "b", 1); return 7;"#));
    shell.run("--sym-stdin 0", &program).exits(0);
    shell.s2e("replay s2e-last 0").exits(0).says("exit 7");
    shell.s2e("replay s2e-last --unconfined").exits(0);
    let tests = shell.read("s2e-last/tests.jsonl");
    for (right, wrong, report) in
        [(":7", ":8", "real:      exit 7"), ("\"61", "\"1b", "stdout"), ("\"62", "\"", "stderr")]
    {
        fs::write(shell.path("s2e-last/tests.jsonl"), tests.replace(right, wrong)).unwrap();
        shell.s2e("replay s2e-last").exits(1).says("test 0 differs").says(report).says("agrees with 0 of 1");
    }
}

#[test]
fn a_test_that_does_not_end_differs() {
    let (shell, program) = (Shell::new(), reading("while (in[0] != 'a');"));
    shell.run("--sym-stdin-pattern a", &program).exits(0);
    fs::write(shell.path("s2e-last/tests.jsonl"), shell.read("s2e-last/tests.jsonl").replace("61", "62")).unwrap();
    shell.s2e("replay s2e-last --timeout 0.1").exits(1).says("time limit");
}

#[test]
fn the_program_sees_what_it_saw_in_the_engine_from_anywhere() {
    let program = program(
        r#"int main(int argc, char **argv) { char cwd[999];
             printf("%s %s %d %d %p %p %p\n", argv[0], getcwd(cwd, 999), getuid(), isatty(0), main, malloc(1), cwd); }"#,
    );
    let shell = Shell::new();
    std::os::unix::fs::symlink(&program, shell.path("link")).unwrap();
    shell.run("", "./link").exits(0);
    Ran::of(Shell::new().command("replay").arg(shell.path("s2e-last"))).exits(0).says("agrees with 1 of 1");
}

#[test]
fn a_changed_program_is_refused() {
    let (shell, program) = (Shell::new(), reading(""));
    shell.run("", &program).exits(0);
    fs::copy(reading("return 1;"), &program).unwrap();
    shell.s2e("replay s2e-last").exits(2).says("has changed");
    drop(program);
    shell.s2e("replay s2e-last").exits(2).says("No such file");
}

#[test]
fn a_system_without_namespaces_is_refused_unless_unconfined() {
    let shell = Shell::new();
    shell.run("", "true").exits(0);
    // A process whose user has no mapping in its namespace may not create another.
    let replay = |options: &[&str]| {
        let mut command = Command::new("unshare");
        Ran::of(command.args(["--user", env!("CARGO_BIN_EXE_s2e"), "replay"]).arg(shell.path("s2e-last")).args(options))
    };
    replay(&[]).exits(2).says("cannot confine").says("--unconfined");
    replay(&["--unconfined"]).exits(0).says("agrees with 1 of 1");
}
