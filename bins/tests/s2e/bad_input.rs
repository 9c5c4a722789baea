//! Whatever cannot run gets a message with the cause and status 2, and leaves no folder behind.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Shell, program_with};

#[test]
fn a_file_that_is_no_program_is_named_with_the_cause() {
    let whole = fs::read(program_with("cc", "int main(void) {}")).unwrap();
    let mut for_arm = whole.clone();
    for_arm[18] = 183;
    let cases: [(&[u8], _); 5] = [
        (b"", "empty"),
        (b"just some text, and enough of it to fill the header that a program would have", "ELF"),
        (&whole[..40], "cut short"),
        (&whole[..whole.len() / 2], "cut short"),
        (&for_arm, "x86-64"),
    ];
    let shell = Shell::new();
    for (content, cause) in cases {
        fs::write(shell.path("bad"), content).unwrap();
        fs::set_permissions(shell.path("bad"), PermissionsExt::from_mode(0o755)).unwrap();
        shell.run("", "./bad").exits(2).says("bad").says(cause);
    }
    shell.run("", "./missing").exits(2).says("missing").says("no such file");
    shell.run("", "no-such-command").exits(2).says("no-such-command").says("PATH");
    shell.run("", "/usr/bin").exits(2).says("/usr/bin");
    assert_eq!(shell.list(""), ["bad"]);
}

#[test]
fn a_missing_library_or_loader_is_named() {
    let library = program_with("cc -shared -fPIC -Wl,-soname,libgone.so", "void gone(void) {}");
    let needy =
        program_with(&format!("cc {}", library.path().display()), "void gone(void); int main(void) { gone(); }");
    let shell = Shell::new();
    shell.run("", &needy).exits(2).says("libgone.so");
    shell.run("--output-dir new/out", &needy).exits(2);
    shell.run("", &program_with("cc -Wl,-dynamic-linker,/no/loader", "int main(void) {}")).exits(2).says("/no/loader");
    assert!(shell.list("").is_empty());
}

#[test]
fn a_wrong_option_is_named() {
    let cases = [
        ("--no-such-option", "--no-such-option"),
        ("--sym-stdin -1", "-1"),
        ("--sym-stdin 99999999999999", "limit"),
        ("--sym-stdin 1 --stdin file", "--stdin"),
        ("--stdin missing", "missing"),
        ("--sym-arg 99999999999999", "limit"),
        ("--sym-args 2 1 1", "MIN"),
        ("--sym-args 0 99999999999999 1", "ways"),
        ("--sym-args 1 2", "--sym-args"),
        ("--sym-file name", "PATH:N"),
        ("--sym-file name:99999999999999", "limit"),
        ("--charset klingon", "printable"),
        ("--env NAME", "KEY=VALUE"),
        ("--stub main", "PLACE=VALUE"),
        ("--find-exit 256", "--find-exit"),
        ("--find-output=", "empty"),
        ("--base xyz", "--base"),
        ("--timeout 0", "--timeout"),
        ("--timeout NaN", "--timeout"),
        ("--max-paths 0", "--max-paths"),
        ("--max-memory 0", "--max-memory"),
        ("--search best", "random-path"),
        ("-j 0", "from 1 to"),
    ];
    let shell = Shell::new();
    for (options, named) in cases {
        shell.run(options, "true").exits(2).says(named);
    }
    shell.run_with("--sym-stdin 1", "true", &["@@"]).exits(2).says("@@");
    shell.s2e("run").exits(2).says("PROGRAM");
    shell.s2e("").exits(2).says("Usage");
    assert!(shell.list("").is_empty());
}
