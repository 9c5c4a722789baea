//! Explores programs whose input is one byte, and compares the paths with the real CPU on all 256 inputs.
//!
//! Each input must lie on exactly one path, and that path must predict the outcome and the output for it.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use s2e_core::expr::Model;
use s2e_core::{Executor, FinishedPath, Outcome, Program, Signal};
use s2e_examples::{Compiled, compile_text};

/// Wraps statements that read the input as `c`.
fn program(compiler: &str, declarations: &str, body: &str) -> Compiled {
    let includes = ["stdint", "stdio", "stdlib", "string", "ctype", "unistd", "sys/mman", "sys/resource"];
    let includes: String = includes.iter().map(|name| format!("#include <{name}.h>\n")).collect();
    let start = "setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); unsigned char c; if (read(0, &c, 1) != 1) return 255;";
    compile_text(compiler, &format!("{includes}{declarations}\nint main(void) {{ {start}\n{body} }}")).unwrap()
}

fn run_natively(binary: &Compiled, input: u8) -> (Outcome, Vec<u8>) {
    let mut command = Command::new(binary.path());
    let mut child =
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&[input]).unwrap();
    let output = child.wait_with_output().unwrap();
    let killed = || Outcome::Signal(Signal(output.status.signal().unwrap() as u8));
    (output.status.code().map_or_else(killed, |code| Outcome::Exit(code as u8)), output.stdout)
}

/// Returns the most paths that a build had.
fn check(declarations: &str, body: &str) -> usize {
    let explore = |compiler| {
        let binary = program(compiler, declarations, body);
        let mut executor = Executor::new(Program::load(&binary).unwrap().start().symbolic_stdin(1).build().unwrap());
        let paths: Vec<FinishedPath> = executor.by_ref().map(Result::unwrap).collect();
        assert!(executor.incomplete().is_empty(), "{compiler}: {:?}", executor.incomplete());
        let conditions: Vec<_> = paths.iter().map(|path| path.state().constraints().conditions()).collect();
        for input in 0..=255u8 {
            let mut model = Model::default();
            model.set(0, input.into());
            let takes = |&position: &usize| model.eval_all(&conditions[position]).iter().all(|&holds| holds == 1);
            let [position] = (0..paths.len()).filter(takes).collect::<Vec<_>>()[..] else {
                panic!("{compiler}: the input {input} is not on exactly one path");
            };
            let predicted = (paths[position].outcome(), paths[position].state().machine().stdout().eval(&model));
            assert_eq!(predicted, run_natively(&binary, input), "{compiler}: input {input}");
        }
        paths.len()
    };
    ["cc -O0 -w", "cc -O2 -static -w"].map(explore).into_iter().max().unwrap()
}

#[test]
fn a_load_from_a_table_is_one_term() {
    let fill = "for (int i = 0; i < 256; i++) table[i] = i * i * 2654435761u;";
    let body = format!("{fill} unsigned v = table[(unsigned char)table[c]]; write(1, &v, 4); return 0;");
    assert_eq!(check("volatile unsigned table[256];", &body), 1);
}

#[test]
fn a_load_from_symbolic_data_at_odd_addresses() {
    let body = "for (int i = 0; i < 40; i++) data[i] = c * i + 1;
                unsigned v = *(volatile unsigned *)(data + c % 37); write(1, &v, 4); return v & 1;";
    assert_eq!(check("volatile char data[40];", body), 2);
}

#[test]
fn stores_that_overlap() {
    let body = "*(volatile unsigned *)(data + c % 13) = 0x01020304 * c; data[c >> 4] ^= 0x55;
                write(1, (void *)data, 20); return 0;";
    assert_eq!(check("volatile char data[20] = \"abcdefghijklmnopqrs\";", body), 1);
}

#[test]
fn an_index_that_runs_off_its_mapping_crashes_only_there() {
    let map = "volatile char *p = mmap(0, 5 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
               mprotect((char *)p + 4096, 4096, PROT_NONE); mprotect((char *)p + 3 * 4096, 4096, PROT_READ);";
    assert!(check("", &format!("{map} p[100] = 7; return *(volatile int *)(p + c * 64 + 62 * (c & 1));")) <= 4);
    assert!(check("", &format!("{map} p[c * 64] = 1; return p[128] + 2 * p[8192];")) <= 8);
}

#[test]
fn addresses_that_lie_far_apart() {
    check("volatile int big[1 << 22];", "big[c * 16001] = c; big[16001 * 7]++; return big[(c & 15) * 16001] & 3;");
}

#[test]
fn a_mapping_past_the_end_of_its_file_is_a_bus_error() {
    let body = "volatile char *p = mmap(0, 1 << 26, PROT_READ, MAP_PRIVATE, open(\"/etc/passwd\", 0), 0);
                munmap((char *)p + (200 << 18), 56 << 18); p[(long)c << 18]; return 0;";
    assert_eq!(check("#include <fcntl.h>", body), 3);
}

#[test]
fn a_store_that_may_hit_the_canary() {
    let function = "__attribute__((noinline, optimize(\"stack-protector-all\"))) void f(int i) {
                        volatile unsigned v[6]; v[i] = 0x55555555; }";
    check(function, "f(c % 8); return 0;");
}

#[test]
fn jump_tables_and_pointers_to_strings() {
    let declarations = "const char *names[] = {\"zero\", \"one\", \"two\", 0}; volatile int sink;";
    let body = "switch (c % 7) { case 0: sink = 3; break; case 1: puts(\"a\"); case 2: sink++; break; case 3: return 9;
                case 4: putchar(c); break; case 5: puts(c & 1 ? \"odd\" : \"even\"); }
                fflush(stdout); return strlen(names[c >> 6]) + sink;";
    check(declarations, body);
}

#[test]
fn sizes_that_depend_on_the_input() {
    let body = "char *p = malloc(c + 1), local[c % 50 + 1]; memset(p, 'x', c); p[c] = 0;
                memcpy(local, p, c % 50); local[c % 50] = 0; puts(local); free(p); return 0;";
    check("", body);
}

#[test]
fn division_and_floats() {
    check("volatile int least = -2147483647 - 1;", "return least / (signed char)c % 5 + (int)(c * 0.75) % 2;");
}

#[test]
fn libc_classifies_parses_and_prints() {
    let body =
        "char text[] = {'1', c, '2', 0}; printf(\"%d %c %ld %s\\n\", !!isalpha(c), toupper(c), strtol(text, 0, 16),
                strchr(text, '2')); return 0;";
    check("", body);
}

#[test]
fn hot_code_beside_symbolic_registers_and_bytes() {
    let function = "struct { volatile unsigned char input; unsigned near[100]; } s;
                    __attribute__((noinline)) unsigned churn(unsigned n) { unsigned sum = 0;
                    for (unsigned i = 0; i < n; i++) { sum += s.near[i % 100]++ * i; if (i % 50000 == 1) sum ^= s.input; }
                    return sum; }";
    let body = "s.input = c; unsigned v = churn(150000) + c; if (c > 100) { s.near[3] = 9; v += churn(60000); }
                v += churn(60000); write(1, &v, 4); write(1, s.near, 400); return 0;";
    assert_eq!(check(function, body), 2);
}

#[test]
fn code_that_changes_and_differs_between_paths() {
    let body = "unsigned char *code = mmap(0, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); int sum = 0;
                for (int round = 0; round < 2; round++) {
                    mprotect(code, 4096, 3); memcpy(code, \"\\xb8\\1\\0\\0\\0\\xc3\", 6);
                    if (c >> round & 1) { code[1] = 7; getpid(); }
                    mprotect(code, 4096, c & 4 ? 7 : 5);
                    for (int i = 0; i < 30001; i++) sum += ((int (*)(void))code)();
                    if (c & 4) { code[1]++; sum += ((int (*)(void))code)(); }
                }
                return sum;";
    check("", body);
}
