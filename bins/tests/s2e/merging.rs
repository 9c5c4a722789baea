//! `--merge`, and the guest's merge groups.

use std::collections::BTreeSet;

use crate::support::{Shell, bytes, guest_compiler, program_with};

const COUNT: &str = "unsigned char in[64]; volatile int count; read(0, in, 64); count = 0;";
const DIAMONDS: &str = "for (int i = 0; i < 64; i++) if (in[i] == 'B') count++;";

#[test]
fn two_to_the_64_paths_become_two() {
    for compiler in ["cc -O0 -w", "cc -O2 -w -s", "musl-gcc -O2 -w -static -s"] {
        let text = format!("int main() {{ {COUNT} {DIAMONDS} return count == 47 ? 42 : 0; }}");
        let (shell, program) = (Shell::new(), program_with(compiler, &text));
        shell.run("--sym-stdin 64 --merge", &program).exits(0);
        shell.assert_proved(&["0", "42"]);
        assert_eq!(shell.tests().len(), 2, "{compiler}");
    }
}

#[test]
fn paths_meet_again_after_calls_early_exits_and_a_crash() {
    let text = "__attribute__((noinline)) int kind(int c) { if (c < '0') return 1; if (c > '9') return 2; return 0; }
        int main() { unsigned char in[24]; int sum = 0; read(0, in, 24);
        for (int i = 0; i < 24; i++) { if (in[i] == '!') break; if (i == 9 && in[i] == 7) *(volatile int *)0 = 0; sum += kind(in[i]); }
        return sum == 45; }";
    for options in ["", "--trace --plugin coverage"] {
        let (shell, program) = (Shell::new(), program_with("cc -O0 -w", text));
        shell.run(&format!("--sym-stdin 24 --merge {options}"), &program).exits(1);
        shell.assert_proved(&["0", "1", "SIGSEGV"]);
        assert!(shell.tests().len() <= 5, "the crash parts the paths that wait for it");
    }
}

#[test]
fn merged_runs_are_resumed_and_shared_between_workers() {
    let text = format!(
        "int main() {{ {COUNT} for (int i = 0; i < 8; i++) {{
            for (int j = 0; j < 4; j++) if (in[8 * i + j] > in[8 * i + j + 1]) count++;
            if (count & 1) write(1, \"1\", 1); else write(1, \"0\", 1); }} return 0; }}"
    );
    let program = program_with("cc -O0 -w", &text);
    let shell = Shell::new();
    shell.run("--sym-stdin 64 --merge -j 1 --max-paths 20", &program).exits(0);
    shell.s2e("resume s2e-last -j 1 --max-paths 90").exits(0);
    shell.s2e("resume s2e-last -j 3").exits(0);
    shell.assert_proved(&["0"]);
    let outputs = Vec::from_iter(shell.tests().iter().map(|test| bytes(&test["stdout"])));
    assert_eq!((outputs.len(), BTreeSet::from_iter(outputs.clone()).len()), (256, 256));
}

#[test]
fn a_group_joins_its_paths_and_no_others() {
    let text = format!(
        "#include <s2e.h>
        int main() {{ {COUNT} const char *word = \"no\";
            s2e_merge_group_begin(); {DIAMONDS} if (count == 47) word = \"yes\"; s2e_merge_group_end();
            if (in[0] == 'x') count = 0;
            return *word; }}"
    );
    let shell = Shell::new();
    shell.run("--sym-stdin 64", &program_with(&guest_compiler("-O0 -w"), &text)).exits(0);
    assert_eq!((shell.tests().len(), &shell.summary()["complete"]), (4, &true.into()));
    assert_eq!(bytes(&shell.test("121")["stdin"]).iter().filter(|&&byte| byte == b'B').count(), 47);
}

#[test]
fn a_goal_does_not_wait_for_the_other_side() {
    let text = "void win() {} int main() { unsigned long in[3]; read(0, in, 24); if (in[2] == 1) win();
        else if (in[0] >> 32 == 0 && in[1] >> 32 == 0 && in[0] * in[1] == 0xfffffff100000012 + 1) return 1; return 0; }";
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", text));
    shell.run("--sym-stdin 24 --merge --find win", &program).exits(0);
    assert_eq!(shell.summary()["statistics"]["solver"]["boolector"], 0);
}

#[test]
fn code_that_each_side_has_written_still_runs() {
    for rights in ["7", "3"] {
        let text = format!(
            "#include <sys/mman.h>
            int main() {{ char c, *code = mmap(0, 4096, {rights}, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); read(0, &c, 1);
                memcpy(code, \"\\xb8\\0\\0\\0\\0\\xc3\", 6); if (c == 'a') code[1] = 1; else code[1] = 2;
                mprotect(code, 4096, 5); return ((int (*)(void))code)(); }}"
        );
        let (shell, program) = (Shell::new(), program_with("cc -O0 -w", &text));
        shell.run("--sym-stdin 1 --merge", &program).exits(0);
        shell.assert_proved(&["1", "2"]);
    }
}
