//! The heap checker, on bugs that do not crash and on code that has none.

use std::process::{Command, Stdio};

use crate::support::{Shell, bytes, has_tool, program_with};

const COMPILERS: [&str; 4] = ["cc", "cc -m32", "cc -static", "musl-gcc -static"];

/// The first byte of the input picks a bug, and the second is an index or a size.
const BUGS: &str = r#"int main() { unsigned char in[2]; read(0, in, 2); char *p = malloc(10), *q, out[64];
    memset(p, 'x', 10);
    switch (in[0]) {
    case 'a': p[in[1] & 15] = 1; break;
    case 'b': out[0] = p[-1]; break;
    case 'c': free(p); out[0] = p[3]; break;
    case 'd': free(p); free(p); break;
    case 'e': free(p + 1); break;
    case 'f': q = realloc(p, 20); p[0] = 1; break;
    case 'g': strcpy(p, "0123456789"); break;
    case 'h': memcpy(out, p, 11); break;
    case 'i': out[0] = strlen(p); break;
    case 'j': q = malloc(in[1]); q[4] = 1; break;
    case 'k': write(1, p, 11); break;
    }
    return 0; }"#;

const CLEAN: &str = r#"#include <malloc.h>
#include <sys/wait.h>
    int main() { unsigned char in = getchar(); char *p = 0, *q; int sum = 0;
    for (int n = 1; n < 40; n += 3) {
        p = realloc(p, n); memset(p, 'a', n - 1); p[n - 1] = 0; q = strdup(p);
        sum += strlen(q) + strcmp(p, q) + !strchr(q, 'b') + !strstr(p, "ab") + strcspn(p, "xy") + !memchr(q, 'z', n);
        free(q);
    }
    q = calloc(4, 4); q[in & 15] = 1; sum += q[0] + q[15] * 0; free(q);
    q = aligned_alloc(256, 256); sum += (uintptr_t)q % 256 + (malloc_usable_size(q) < 256); free(q);
    sum += posix_memalign((void **)&q, 64, 3); q[2] = 0; free(q); free(0); sum += !malloc(-1);
    if (!fork()) { free(p); _exit(0); }
    int status; wait(&status); printf("%s %d\n", p, status); free(p);
    return sum & 1; }"#;

fn compilers() -> impl Iterator<Item = String> {
    let present = COMPILERS.into_iter().filter(|compiler| has_tool(compiler.split(' ').next().unwrap()));
    present.map(|compiler| format!("{compiler} -O0 -g -w -fno-builtin"))
}

#[test]
fn each_bug_is_reported_with_an_input_that_has_it() {
    for compiler in compilers() {
        let (shell, target) = (Shell::new(), program_with(&compiler, BUGS));
        shell.run("--sym-stdin 2 --plugin heap-checker", &target).exits(1).says("program.c:4");
        let mut bugs: Vec<_> =
            shell.tests().into_iter().filter(|test| test["outcome"]["reason"] == "bug found").collect();
        bugs.sort_by_key(|test| bytes(&test["stdin"]));
        let expected = [
            "heap overflow: write of 1 byte at offset 1",
            "heap overflow: read of 1 byte at offset -1 of a block of 10 bytes, allocated by main",
            "use after free: read of 1 byte at offset 3",
            "double free: free at offset 0",
            "invalid free: free at offset 1",
            "use after free: write of 1 byte at offset 0",
            "heap overflow: write of",
            "heap overflow: read of 11 bytes at offset 0",
            "heap overflow: read of",
            "heap overflow: write of 1 byte at offset 4",
            "heap overflow: read of 11 bytes at offset 0",
        ];
        assert_eq!(
            (bugs.len(), shell.summary()["crashes"].as_array().unwrap().len()),
            (11, 11),
            "{compiler}: {bugs:?}"
        );
        for ((test, start), choice) in bugs.iter().zip(expected).zip(b'a'..) {
            assert!(
                bytes(&test["stdin"])[0] == choice && test["outcome"]["detail"].as_str().unwrap().starts_with(start),
                "{compiler}: {test}"
            );
        }
        assert!(bytes(&bugs[0]["stdin"])[1] & 15 >= 10 && bytes(&bugs[9]["stdin"])[1] <= 4);
        // The inputs of `a` and `j` that stay in bounds, and those that pick no bug, go on to the end.
        assert!(shell.tests().len() >= 11 + 3);
        shell.assert_replays();
    }
}

#[test]
fn address_sanitizer_agrees_on_every_input() {
    let (shell, flags) = (Shell::new(), "cc -O0 -g -w -fno-builtin");
    shell.run("--sym-stdin 2 --plugin heap-checker", &program_with(flags, BUGS)).exits(1);
    let sanitized = program_with(&format!("{flags} -fsanitize=address"), BUGS);
    for test in shell.tests() {
        let input = bytes(&test["stdin"]);
        std::fs::write(shell.path("input"), &input).unwrap();
        let mut command = Command::new(sanitized.path());
        command.env("ASAN_OPTIONS", "detect_leaks=0:symbolize=0").stdout(Stdio::null());
        let native = command.stdin(std::fs::File::open(shell.path("input")).unwrap()).output().unwrap();
        let objects = String::from_utf8_lossy(&native.stderr).contains("ERROR: AddressSanitizer");
        assert_eq!(objects, test["outcome"]["reason"] == "bug found", "{test}");
    }
}

#[test]
fn correct_code_passes_and_its_tests_hold_on_the_real_cpu() {
    for compiler in compilers() {
        let (shell, target) = (Shell::new(), program_with(&compiler, CLEAN));
        shell.run("--sym-stdin 1 --plugin heap-checker", &target).exits(0);
        shell.assert_proved(&["0", "1"]);
    }
}
