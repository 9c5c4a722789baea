//! The options that say what the program reads.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Shell, bytes, program, reading};

const PRINT_ARGS: &str = r#"int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) { for (char *c = argv[i]; *c; c++) write(1, c, 1); write(1, "|", 1); }
}"#;

#[test]
fn a_symbolic_file_is_given_once_however_it_is_spelled() {
    Shell::new().run("--sym-file x:1 --sym-file ./x:2", "cat").exits(2).says("given twice");
}

#[test]
fn stdin_is_16_symbolic_bytes_by_default() {
    let (shell, program) = (Shell::new(), reading("return n;"));
    shell.run("", &program).exits(0).says("16 symbolic bytes");
    shell.assert_proved(&["16"]);
    assert!(!shell.run("--sym-stdin 3", &program).exits(0).text().contains("symbolic bytes"));
    shell.assert_proved(&["3"]);
    shell.run("--sym-arg 1", &program).exits(0);
    shell.assert_proved(&["0"]);
}

#[test]
fn stdin_can_be_a_pattern_or_a_file() {
    let (shell, program) = (Shell::new(), reading("if (in[0] != 'a') return 1; if (in[1] == 'x') return 2; return n;"));
    shell.run("--sym-stdin-pattern a?c", &program).exits(0);
    shell.assert_proved(&["2", "3"]);
    assert_eq!(bytes(&shell.test("2")["stdin"]), b"axc");

    fs::write(shell.path("given"), "a?cde").unwrap();
    shell.run("--stdin given", &program).exits(0);
    shell.assert_proved(&["5"]);
}

#[test]
fn an_exit_code_from_the_input_gives_a_path_for_each_value() {
    let (shell, program) = (Shell::new(), reading("return in[0] & 3;"));
    shell.run("--sym-stdin 1", &program).exits(0);
    shell.assert_proved(&["0", "1", "2", "3"]);
}

#[test]
fn a_charset_restricts_the_bytes_and_readable_ones_are_preferred_without() {
    let program = reading("if (in[0] > 126) return 1; if (in[0] == '-') return 2; return 0;");
    let shell = Shell::new();
    for (option, outcomes) in
        [("--charset printable", &["0", "2"][..]), ("--charset alnum", &["0"]), ("", &["0", "1", "2"])]
    {
        shell.run(&format!("--sym-stdin 2 {option}"), &program).exits(0);
        shell.assert_proved(outcomes);
        assert!(bytes(&shell.test("0")["stdin"]).iter().all(|byte| (b' '..=b'~').contains(byte)));
    }
}

#[test]
fn the_number_and_length_of_arguments_vary() {
    let shell = Shell::new();
    let count = program("int main(int argc) { return argc; }");
    shell.run("--sym-args 1 3 2", &count).exits(0);
    shell.assert_proved(&["2", "3", "4"]);
    let length = program("int main(int argc, char **argv) { return strlen(argv[1]); }");
    shell.run("--sym-arg 2", &length).exits(0);
    shell.assert_proved(&["0", "1", "2"]);
}

#[test]
fn symbolic_inputs_fill_placeholders_in_order_and_the_rest_come_last() {
    let (shell, program) = (Shell::new(), program(PRINT_ARGS));
    let options = "--sym-arg-pattern -a --sym-file f:1 --sym-args 1 1 0 --sym-arg-pattern z --sym-arg 0 --sym-file g:1";
    shell.run_with(options, &program, &["@@", "--in=@@", "-nographic"]).exits(0);
    shell.assert_proved(&["0"]);
    assert_eq!(bytes(&shell.test("0")["stdout"]), b"-a|--in=f|-nographic||z||");
}

#[test]
fn an_argument_pattern_keeps_its_fixed_bytes() {
    let shell = Shell::new();
    let program = program(r#"int main(int argc, char **argv) { if (strcmp(argv[1], "k{ok}")) return 1; }"#);
    shell.run("--sym-arg-pattern k{??}", &program).exits(0);
    shell.assert_proved(&["0", "1"]);
    assert!(shell.tests().iter().all(|test| bytes(&test["args"][0]).starts_with(b"k{")));
}

#[test]
fn arguments_need_not_be_utf8() {
    let (shell, program) = (Shell::new(), program(PRINT_ARGS));
    shell.run_with("--sym-stdin 0", &program, &[OsStr::from_bytes(b"\xff\x1b")]).exits(0);
    shell.assert_proved(&["0"]);
    assert_eq!(shell.test("0")["stdout"], "ff1b7c");
}

#[test]
fn symbolic_files_can_be_anywhere_and_never_touch_the_host() {
    let program = program(
        "int main(int argc, char **argv) { char c[4];
           if (read(open(argv[1], O_RDONLY), c, 4) != 2) return 255;
           if (c[1] == 'x') return 1; }",
    );
    let shell = Shell::new();
    fs::write(shell.path("real"), "host").unwrap();
    for path in ["plain", "new/folder/file", "real", shell.path("a:b").to_str().unwrap()] {
        shell.run_with(&format!("--sym-file {path}:2"), &program, &["@@"]).exits(0);
        shell.assert_proved(&["0", "1"]);
        assert_eq!(bytes(&shell.test("1")["files"][path])[1], b'x');
    }
    assert_eq!(shell.read("real"), "host");
    assert!(shell.list("").iter().all(|name| name == "real" || name.starts_with("s2e-")));
}

#[test]
fn the_environment_is_only_what_is_given() {
    let program = program("int main(int argc, char **argv, char **env) { while (*env) puts(*env++); }");
    let shell = Shell::new();
    shell.run("--env B=0 --env A=x=y --env B=", &program).exits(0);
    shell.assert_proved(&["0"]);
    assert_eq!(bytes(&shell.test("0")["stdout"]), b"A=x=y\nB=\n");
}

#[test]
fn the_program_reads_host_files_and_cannot_change_them() {
    let program = program(
        r#"int main() { char c = 0; read(open("data", O_RDONLY), &c, 1);
             if (write(open("data", O_WRONLY | O_TRUNC), "guest", 5) != 5) return 1;
             if (write(open("new", O_WRONLY | O_CREAT, 0644), "guest", 5) != 5) return 2;
             if (unlink("other")) return 3;
             return c; }"#,
    );
    let shell = Shell::new();
    for name in ["data", "other"] {
        fs::write(shell.path(name), "*").unwrap();
    }
    shell.run("", &program).exits(0);
    shell.assert_proved(&["42"]);
    assert_eq!(shell.read("data"), "*");
    assert_eq!(shell.list(""), ["data", "other", "s2e-last", "s2e-out-0"]);
}

#[test]
fn the_options_of_s2e_launch_scripts_are_accepted() {
    let shell = Shell::new();
    for options in ["-j 1", "-j1", "--s2e-max-processes 1", "-s2e-max-processes 1 -nographic"] {
        shell.run(options, "true").exits(0);
    }
}
