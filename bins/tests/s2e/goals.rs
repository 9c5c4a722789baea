//! `--find`, `--avoid`, and the options that name places in the program.

use std::process::Command;

use s2e_examples::Compiled;

use crate::support::{Ran, Shell, bytes, program_with};

const MAZE: &str = r#"char in[2];
void win(void) {
    puts("You win");
}
void lose(void) { puts("You lose"); }
int licensed(void) { return 0; }
void never(void) { exit(9); }
int main(void) {
    read(0, in, 2);
    if (licensed() == -5) return 5;
    if (in[0] == 'a' && in[1] == 'b') { win(); return 42; }
    if (in[0] == 'c') abort();
    lose();
}"#;

fn maze() -> Compiled {
    program_with("cc -O0 -g -w -fPIE -pie", MAZE)
}

fn address_of(program: &Compiled, symbol: &str) -> u64 {
    let symbols = Ran::of(Command::new("nm").arg(program.path())).text();
    let line = symbols.lines().find(|line| line.ends_with(&format!(" {symbol}"))).unwrap();
    u64::from_str_radix(&line[..16], 16).unwrap()
}

#[test]
fn every_kind_of_goal_gives_the_winning_input() {
    let (shell, maze) = (Shell::new(), maze());
    let win = address_of(&maze, "win");
    let by_address = [format!("--find {win:#x}"), format!("--base 0x100000 --find {:#x}", win + 0x100000)];
    let others = ["--find win", "--find program.c:3", "--find-exit 42", "--find-output win", "--find never --find win"];
    for goal in by_address.iter().map(String::as_str).chain(others) {
        shell.run(&format!("--sym-stdin 2 {goal}"), &maze).exits(0).says(r#"stdin: "ab""#);
        assert_eq!(shell.s2e("show s2e-last --raw").exits(0).0.stdout, b"ab", "{goal}");
    }
}

#[test]
fn a_goal_is_met_in_the_copies_that_an_optimiser_makes_of_a_function() {
    let text = r#"void inlined(void) { puts("inlined"); }
        __attribute__((noinline)) static void cloned(int x, int unused) { printf("%d", x); }
        int main(int argc, char **argv) {
            int c = getchar();
            if (c == 'i') inlined();
            if (c == 'c') cloned(1, argc);
        }"#;
    let (shell, program) = (Shell::new(), program_with("cc -O2 -g -w", text));
    shell.run("--sym-stdin 1 --find inlined", &program).exits(0).says(r#"stdin: "i""#);
    shell.run("--sym-stdin 1 --find cloned", &program).exits(0).says(r#"stdin: "c""#);
    shell.run("--sym-stdin 1 --avoid inlined --avoid cloned", &program).exits(0);
    assert_eq!(shell.tests().len(), 1);
    shell.run("--sym-stdin 1 --find inlined", &program_with("cc -O2 -w", text)).exits(3).says("debug information");
}

#[test]
fn a_goal_can_be_in_a_library() {
    let library = program_with("cc -shared -fPIC", "void inside(void) {}");
    let text = "int main() { if (getchar() == 'k') inside(); }";
    let program = program_with(&format!("cc -w {}", library.path().display()), &format!("void inside(void); {text}"));
    let renamed = program.path().with_file_name("main");
    std::fs::rename(&program, &renamed).unwrap();
    for place in ["inside".to_owned(), format!("program+{:#x}", address_of(&library, "inside"))] {
        Shell::new().run(&format!("--sym-stdin 1 --find {place}"), &renamed).exits(0).says(r#"stdin: "k""#);
    }
}

#[test]
fn a_goal_that_no_input_reaches_gives_status_3() {
    let (shell, maze) = (Shell::new(), maze());
    shell.run("--sym-stdin 2 --find never", &maze).exits(3).says("no input");
    shell.run("--sym-stdin 2 --find-exit 42 --avoid win", &maze).exits(3).says("may still");
}

#[test]
fn avoided_paths_are_dropped_and_counted() {
    let (shell, maze) = (Shell::new(), maze());
    for option in ["--avoid lose", "--avoid-output lose"] {
        shell.run(&format!("--sym-stdin 2 {option}"), &maze).exits(1);
        assert!(shell.outcomes().iter().eq(["42", "SIGABRT"]), "{:?}", shell.outcomes());
        assert_eq!(shell.summary()["complete"], false);
        assert_eq!(shell.summary()["incomplete"]["avoided"], 2);
    }
}

#[test]
fn a_stub_returns_its_value_and_rules_out_a_replay() {
    let (shell, maze) = (Shell::new(), maze());
    for value in ["-5", "0xfffffffb", "4294967291"] {
        shell.run(&format!("--stub licensed={value}"), &maze).exits(0).says("cannot be replayed");
        assert!(shell.outcomes().iter().eq(["5"]));
    }
    shell.s2e("replay s2e-last").exits(2).says("--stub");
}

#[test]
fn a_run_can_start_inside_the_program() {
    let shell = Shell::new();
    shell.run("--start-at never", &maze()).exits(0);
    assert!(shell.outcomes().iter().eq(["9"]));
    assert_eq!(bytes(&shell.test("9")["stdout"]), b"");
    shell.s2e("replay s2e-last").exits(2).says("--start-at");
}

#[test]
fn a_place_that_does_not_exist_is_an_error() {
    let (shell, maze) = (Shell::new(), maze());
    for (option, place) in [("--find", "nowhere"), ("--avoid", "program.c:999"), ("--start-at", "nowhere")] {
        shell.run(&format!("{option} {place}"), &maze).exits(2).says(place);
    }
    shell.run("--stub nowhere=1", &maze).exits(2).says("nowhere");
    assert!(shell.list("").is_empty());
}

#[test]
fn the_readmes_first_command_works() {
    let crackme = s2e_examples::compile("crackme.c").unwrap();
    Shell::new().run("--sym-stdin 12 --find-output Correct", &crackme).exits(0).says(r#"stdin: "every-path!!""#);
}
