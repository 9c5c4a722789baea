//! The output folder, the closing summary and `s2e show`.

use std::fs;
use std::process::Command;

use crate::support::{Ran, Shell, program, reading};

#[test]
fn each_run_gets_a_new_folder_and_the_link() {
    let shell = Shell::new();
    for folder in ["s2e-out-0", "s2e-out-1"] {
        shell.run("", "true").exits(0).says(&format!("s2e replay {folder}"));
        assert_eq!(fs::read_link(shell.path("s2e-last")).unwrap().as_os_str(), folder);
        assert_eq!(shell.list(folder), ["corpus", "crashes", "history.bin", "run.json", "summary.json", "tests.jsonl"]);
    }
    let summary = shell.summary();
    assert_eq!((&summary["paths"], &summary["complete"]), (&1.into(), &true.into()));
    assert!(summary["incomplete"].as_object().unwrap().is_empty() && summary["seconds"].is_f64());
}

#[test]
fn results_are_never_overwritten() {
    let shell = Shell::new();
    fs::create_dir(shell.path("empty")).unwrap();
    for folder in ["empty", "new/deep"] {
        shell.run(&format!("--output-dir {folder}"), "true").exits(0);
        let tests = shell.read(&format!("{folder}/tests.jsonl"));
        shell.run(&format!("--output-dir {folder}"), "false").exits(2).says("already holds results");
        assert_eq!(shell.read(&format!("{folder}/tests.jsonl")), tests);
    }
    assert_eq!(shell.list(""), ["empty", "new"]);
}

#[test]
fn a_failed_write_gives_status_2() {
    let shell = Shell::new();
    fs::write(shell.path("file"), "").unwrap();
    shell.run("--output-dir file/out", "true").exits(2).says("cannot write file/out");

    let program = reading("return in[0];");
    let script = r#"trap "" XFSZ; ulimit -f 8; exec "$0" run -- "$1""#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_s2e")]).arg(program.path()).current_dir(shell.path(""));
    Ran::of(&mut limited).exits(2).says("cannot write s2e-out-0/tests.jsonl");
}

#[test]
fn a_closed_standard_output_is_no_failure() {
    let shell = Shell::new();
    for arguments in ["run -- true", "show s2e-last", "replay s2e-last"] {
        let (_, writer) = std::io::pipe().unwrap();
        Ran::of(shell.command(arguments).stdout(writer)).exits(0).says("standard output was closed");
    }
}

#[test]
fn paths_with_the_same_crash_are_one_crash() {
    let program = program(
        "char in[3]; volatile int count;
         void one(void) { abort(); }
         void two(void) { abort(); }
         int main(void) {
             read(0, in, 3);
             if (in[1] == 'x') count++;
             if (in[2] == 'x') count++;
             if (in[0] == '1') one();
             if (in[0] == '2') two();
             if (in[0] == '3') *(int *)8 = 0;
         }",
    );
    let shell = Shell::new();
    let ran = shell.run("--sym-stdin 3", &program).exits(1).says("Crash on 4 paths: SIGSEGV").says("program.c:10");
    shell.assert_proved(&["0", "SIGABRT", "SIGSEGV"]);
    assert_eq!(ran.text().matches("Crash on 4 paths: SIGABRT").count(), 2);
    assert_eq!(shell.list("s2e-last/crashes").len(), 6);

    for crash in shell.summary()["crashes"].as_array().unwrap() {
        let id = crash["test"].as_u64().unwrap();
        let input = fs::read(shell.path(&format!("s2e-last/crashes/{id:06}.stdin"))).unwrap();
        let frame = ["program.c:2", "program.c:3", "program.c:10"][usize::from(input[0] - b'1')];
        assert!(shell.read(&format!("s2e-last/crashes/{id:06}.backtrace")).contains(frame));
        assert!(ran.text().contains(frame) && ran.text().contains(&format!("s2e replay s2e-out-0 {id}\n")));
        shell.s2e(&format!("show s2e-last {id}")).exits(0).says(frame);
    }
}

#[test]
fn a_jump_that_the_input_controls_is_marked() {
    let shell = Shell::new();
    shell.run("", &reading("(*(void (**)(void))in)();")).exits(1).says("The input controls");
    assert_eq!(shell.test("SIGSEGV")["outcome"]["controls_pc"], true);
}

#[test]
fn the_corpus_has_the_inputs_that_reached_new_code() {
    let program =
        reading("int sum = 0; for (int i = 0; i < 6; i++) if (in[i] == 'x') sum++; if (in[6] == 'k') return 1;");
    let shell = Shell::new();
    shell.run("--sym-stdin 7", &program).exits(0);
    assert_eq!(shell.tests().len(), 128);
    let files = shell.list("s2e-last/corpus");
    let inputs: Vec<_> =
        files.iter().map(|name| fs::read(shell.path(&format!("s2e-last/corpus/{name}"))).unwrap()).collect();
    assert!(inputs.len() < 10, "{files:?}");
    assert!(inputs.iter().any(|input| input[6] == b'k') && inputs.iter().any(|input| input[..6].contains(&b'x')));
}

#[test]
fn show_escapes_bytes_unless_they_are_for_a_pipe() {
    let (shell, program) = (Shell::new(), reading("if (in[0] == 27) { write(1, in, 1); abort(); }"));
    let ran = shell.run("--sym-stdin 1", &program).exits(1);
    let id = &shell.test("SIGABRT")["id"];
    for shown in [ran, shell.s2e("show s2e-last").exits(0), shell.s2e(&format!("show s2e-last {id}")).exits(0)] {
        assert!(!shown.says(r#""\x1b""#).text().contains('\x1b'));
    }
    assert_eq!(shell.s2e(&format!("show s2e-last {id} --raw")).exits(0).0.stdout, b"\x1b");

    shell.run_with("--sym-arg-pattern one --sym-arg-pattern two", "true", &["fixed"]).exits(0);
    assert_eq!(shell.s2e("show s2e-last 0 --raw").exits(0).0.stdout, b"one\0two");
}

#[test]
fn a_folder_that_cannot_be_read_is_an_error() {
    let shell = Shell::new();
    shell.run("", "true").exits(0);
    shell.s2e("show s2e-last --raw").exits(2).says("ID");
    let manifest = shell.read("s2e-last/run.json");
    for command in ["show", "replay"] {
        fs::write(shell.path("s2e-last/run.json"), &manifest).unwrap();
        fs::write(shell.path("s2e-last/tests.jsonl"), "{\"id\":0,\"outc").unwrap();
        shell.s2e(&format!("{command} nowhere")).exits(2).says("nowhere/run.json");
        shell.s2e(&format!("{command} s2e-last 0")).exits(2).says("no test 0");
        fs::write(shell.path("s2e-last/tests.jsonl"), "nonsense\n").unwrap();
        shell.s2e(&format!("{command} s2e-last")).exits(2).says("line 1");
        fs::write(shell.path("s2e-last/run.json"), r#"{"format": 99}"#).unwrap();
        shell.s2e(&format!("{command} s2e-last")).exits(2).says("format 99");
    }
}
