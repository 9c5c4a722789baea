//! 32-bit programs, in the features that depend on the width of a word or on how functions are called.

use std::process::Command;

use s2e_core::x86::{Bitness, reg};
use s2e_core::{Executor, Outcome, Program};

use crate::support::{Shell, bytes, program_with};

const LOCK: &str = r#"char in[2];
int licensed(int year) { return 0; }
int weigh(const char *text, int factor) { return text[0] * factor; }
void win(void) { puts("You win"); exit(42); }
int main(void) {
    read(0, in, 2);
    if (licensed(2025) == -5) return 5;
    if (weigh(in, 3) == 3 * 'a' && in[1] == 'b') win();
    return 0;
}"#;

#[test]
fn places_are_found_stubbed_and_started_at() {
    for flags in ["-pie", "-static"] {
        let (shell, lock) = (Shell::new(), program_with(&format!("cc -m32 -g {flags}"), LOCK));
        for goal in ["win", "program.c:4", "puts"] {
            shell.run(&format!("--sym-stdin 2 --find {goal}"), &lock).exits(0).says(r#"stdin: "ab""#);
        }
        shell.run("--stub licensed=-5", &lock).exits(0);
        assert_eq!(shell.outcomes(), ["5".into()].into());
        shell.run("--start-at win", &lock).exits(0);
        assert_eq!(bytes(&shell.test("42")["stdout"]), b"You win\n");
    }
}

#[test]
fn a_function_takes_its_arguments_from_the_stack() {
    let lock = program_with("cc -m32", LOCK);
    let mut state = Program::load(&lock).unwrap().start().call("weigh").build().unwrap();
    assert_eq!(state.bitness(), Bitness::Bits32);
    let text = state.allocate(&[6][..].into());
    state.set_argument(0, text).unwrap();
    state.set_argument(1, 7).unwrap();
    let path = Executor::new(state).next().unwrap().unwrap();
    assert_eq!((path.outcome(), path.state().register(reg::RAX)), (Outcome::Returned, 42.into()));

    let shell = Shell::new();
    shell.run("--plugin function-monitor:arguments=1", &lock).exits(0);
    let debug = shell.read("s2e-last/debug.txt");
    assert!(debug.contains("call licensed(0x7e9)") && debug.contains("licensed returns 0x0"), "{debug}");
    assert!(!debug.contains("thunk"), "{debug}");
}

#[test]
fn addresses_are_those_of_linux() {
    let text = r#"int main(int argc, char **argv) {
        printf("%p %p %p %p", main, argv, argv[0], sbrk(0)); return 0; }"#;
    for flags in ["-pie", "-no-pie", "-static", "-static-pie"] {
        let (shell, target) = (Shell::new(), program_with(&format!("cc -m32 {flags}"), text));
        shell.run("", &target).exits(0);
        shell.assert_proved(&["0"]);
    }
}

#[test]
fn an_overflow_does_not_guess_the_canary() {
    let text = "int main(void) { char line[8]; read(0, line, 12); return 0; }";
    let (shell, target) = (Shell::new(), program_with("cc -m32 -w -fstack-protector-all", text));
    shell.run("--sym-stdin 12", &target).exits(1);
    shell.assert_proved(&["SIGABRT"]);
}

#[test]
fn a_program_without_a_note_about_its_stack_can_run_its_data() {
    // It reads a byte, and exits with whether that is a `k`.
    const SOURCE: &str = ".data\n.globl _start\n_start: mov $3, %eax; xor %ebx, %ebx; mov %esp, %ecx; mov $1, %edx
        int $0x80; cmpb $107, (%esp); jne 1f; inc %ebx; 1: mov $1, %eax; int $0x80\n";
    let shell = Shell::new();
    std::fs::write(shell.path("raw.s"), SOURCE).unwrap();
    let built = Command::new("cc").args(["-m32", "-nostdlib", "-static", "raw.s"]).current_dir(shell.path("")).output();
    assert!(built.unwrap().status.success());
    shell.run("--sym-stdin 1", &shell.path("a.out")).exits(0);
    shell.assert_proved(&["0", "1"]);
}
