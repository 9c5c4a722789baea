//! `--seed`, and the search that is steered toward `--find`.

use std::fs;

use crate::support::{Shell, bytes, program, program_with, reading};

fn shell_with(files: &[(&str, &[u8])]) -> Shell {
    let shell = Shell::new();
    fs::create_dir(shell.path("corpus")).unwrap();
    files.iter().for_each(|(name, content)| fs::write(shell.path(name), content).unwrap());
    shell
}

fn inputs(shell: &Shell) -> Vec<Vec<u8>> {
    shell.tests().iter().map(|test| bytes(&test["stdin"])).collect()
}

#[test]
fn seeds_are_tested_as_they_are_and_no_path_twice() {
    let program = reading("if (n < 3) return 9; if (in[0] > 'm') return 1; if (in[1] > 'm') return 2; return 0;");
    let seeds: [(&str, &[u8]); 4] = [("corpus/a", b"abc"), ("corpus/b", b"axc"), ("corpus/.state", b"1"), ("z", b"hi")];
    let shell = shell_with(&seeds);
    shell.run("--seed corpus --seed z", &program).exits(0);
    shell.assert_proved(&["0", "1", "2", "9"]);
    let inputs = inputs(&shell);
    assert_eq!(inputs.len(), 4);
    assert_eq!(inputs[..3], [&b"hi"[..], b"abc", b"axc"]);
    assert_eq!(&inputs[3][1..], b"bc", "the path beside a seed changes only what it must");
}

#[test]
fn a_given_length_is_explored_besides_that_of_the_seed() {
    let (shell, program) = (shell_with(&[("seed", b"ab")]), reading("return n;"));
    shell.run("--seed seed --sym-stdin 4", &program).exits(0);
    shell.assert_proved(&["2", "4"]);
    shell.run("--seed seed --sym-stdin 1..3", &program).exits(0);
    shell.assert_proved(&["1", "2", "3"]);
    assert_eq!((inputs(&shell).len(), &inputs(&shell)[0][..]), (3, &b"ab"[..]));
}

#[test]
fn a_seed_can_be_an_argument() {
    let (shell, program) = (shell_with(&[("seed", b"ab")]), reading("return argv[1][0] == 'x';"));
    shell.run("--seed seed --sym-arg 5", &program).exits(0);
    shell.assert_proved(&["0", "1"]);
    assert_eq!(bytes(&shell.tests()[0]["args"][0]), b"ab");
}

#[test]
fn only_a_range_of_a_file_is_symbolic() {
    let text = "int main(int argc, char **argv) { char in[8]; read(open(argv[1], 0), in, 8);
        if (in[0] != 'R') return 1; if (in[2] == 'x') return 2; if (in[4] != 'e') return 3; return in[7] == '!'; }";
    let (shell, program) = (shell_with(&[("seed", b"Range?it")]), program(text));
    shell.run_with("--seed seed --seed-range 1..4 --seed-range 0x7..", &program, &["@@"]).exits(0);
    shell.assert_proved(&["0", "1", "2"]);
    assert_eq!(bytes(&shell.test("2")["files"]["s2e-input"]), b"Raxge?it");
}

#[test]
fn a_run_is_resumed_after_its_corpus_is_gone() {
    let program = reading("for (int i = 0; i < n; i++) if (in[i] == 'a') write(1, in + i, 1); return 0;");
    let shell = shell_with(&[("corpus/a", b"aaxxa"), ("corpus/b", b"xaxax"), ("corpus/c", b"ax")]);
    shell.run("--seed corpus --max-paths 2", &program).exits(0);
    fs::remove_dir_all(shell.path("corpus")).unwrap();
    shell.s2e("resume s2e-last").exits(0);
    shell.assert_proved(&["0"]);
    assert_eq!(shell.tests().len(), 32 + 4);
}

#[test]
fn seeds_come_first_with_merging_and_after_a_resume() {
    let program =
        reading("for (int i = 0; i < n; i++) if (in[i] == 'B') write(1, \"B\", 1); else write(1, \".\", 1); return 0;");
    let seeds: [(&str, &[u8]); 4] = [
        ("corpus/a", b"BB.B....BB"),
        ("corpus/b", b".B.BB..B.."),
        ("corpus/c", b"B..BBBB..."),
        ("corpus/d", b".........B"),
    ];
    let shell = shell_with(&seeds);
    for options in ["", "--merge"] {
        shell.run(&format!("-j 1 --seed corpus --max-paths 1 {options}"), &program).exits(0);
        shell.s2e("resume s2e-last -j 1 --max-paths 4").exits(0);
        assert!(
            seeds.iter().all(|(_, seed)| inputs(&shell).contains(&seed.to_vec())),
            "{options}: {:?}",
            inputs(&shell)
        );
    }
}

#[test]
fn seeds_that_make_no_sense_are_refused() {
    let shell = shell_with(&[("seed", b"ab")]);
    for (options, message) in [
        ("--seed missing", "cannot read missing"),
        ("--seed corpus", "has no files"),
        ("--seed /dev/zero", "limited to 64 MiB"),
        ("--seed seed --seed-range 2..4", "the longest has 2 bytes"),
        ("--seed seed --seed-range 0..1 --sym-stdin 3", "whose length the seeds give"),
        ("--seed seed --stdin seed", "needs a symbolic input"),
    ] {
        shell.run(options, "true").exits(2).says(message);
    }
}

/// Each of 40 gates has a side door to code that was covered early, and that forks without end.
#[test]
fn the_search_is_steered_toward_a_place_and_toward_a_text() {
    let gates: String = (0..40).map(|gate| format!("if (in[{gate}] != 'A' + round) goto away; ")).collect();
    let text = format!(
        "unsigned char in[200]; volatile int sink;
        __attribute__((noinline)) void win() {{ puts(\"The vault opens\"); }}
        __attribute__((noinline)) void wander() {{ for (int i = 120; i < 200; i++) if (in[i] & 1) sink++; _exit(0); }}
        __attribute__((noinline)) void pass(unsigned char *in, int round) {{ {gates} return; away: wander(); }}
        int main() {{ read(0, in, 200); for (int i = 0; i < 3; i++) pass(in + 40 * i, i); win(); }}"
    );
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", &text));
    for goal in ["--find win", "--find-output vault"] {
        shell.run(&format!("-j 1 --sym-stdin 200 --max-paths 200 {goal}"), &program).exits(0);
    }
    shell.run("-j 1 --sym-stdin 200 --max-paths 200 --find-exit 16", &program).exits(3);
}
