//! Which functions get a model, and what a model's writes must not spoil.

use std::collections::BTreeSet;
use std::process::Command;

use s2e_core::{Executor, FinishedPath, Outcome, Program, Signal, Term};
use s2e_examples::Compiled;
use s2e_models::{Models, Pass, unlimited};

use crate::oracle::{compiled, explore};

const BUILDS: [&str; 5] =
    ["gcc -O1", "gcc -O1 -m32", "gcc -O1 -static", "gcc -O1 -m32 -static", "musl-gcc -O1 -static"];

/// `main` has `body`, with all of standard input in `in`.
fn program(compiler: &str, before: &str, body: &str) -> Option<Compiled> {
    let headers =
        ["stdio", "stdlib", "string", "unistd", "locale"].map(|name| format!("#include <{name}.h>\n")).concat();
    let text = format!("{headers}char in[5000];\n{before}\nint main(void) {{ read(0, in, 4999); {body} }}");
    compiled(s2e_examples::compile_text(&format!("{compiler} -w -fno-builtin"), &text))
}

fn run(program: &Compiled, size: usize, models: Models) -> (Vec<FinishedPath>, Vec<String>) {
    let (paths, calls) = explore(Program::load(program).unwrap().start().symbolic_stdin(size).build().unwrap(), models);
    (paths, calls.as_object().unwrap().keys().cloned().collect())
}

/// How the paths end, and how many queries went to Boolector.
fn bit_blasting(program: &Compiled, size: usize) -> (BTreeSet<String>, u64) {
    let state = Program::load(program).unwrap().start().symbolic_stdin(size).build().unwrap();
    let mut executor = Executor::new(state).plugin(Models::default());
    let paths: Vec<_> = executor.by_ref().map(Result::unwrap).collect();
    (outcomes(&paths), executor.engine().statistics().solver.boolector)
}

fn outcomes(paths: &[FinishedPath]) -> BTreeSet<String> {
    paths.iter().map(|path| format!("{:?}", path.outcome())).collect()
}

fn exits(codes: &[u8]) -> BTreeSet<String> {
    codes.iter().map(|&code| format!("{:?}", Outcome::Exit(code))).collect()
}

#[test]
fn a_programs_own_function_of_the_same_name_is_left_alone() {
    for attribute in ["", "__attribute__((section(\"own\")))"] {
        let own = format!(
            "{attribute} __attribute__((noipa)) size_t strspn(const char *s, const char *t) {{ return 7 + (*s == 'x'); }}"
        );
        for program in
            BUILDS.iter().filter_map(|build| program(build, &own, r#"return strspn(in, "a") + (strlen(in) > 9);"#))
        {
            let (paths, used) = run(&program, 4, Models::default());
            assert_eq!((outcomes(&paths), used), (exits(&[7, 8]), vec!["strlen".to_owned()]));
        }
    }
}

#[test]
fn each_model_has_a_switch_and_concrete_calls_run_the_real_code() {
    let program = program("gcc -O1", "", r#"puts(strchr("known", 'o')); return strlen(in) == 3;"#).unwrap();
    let count = |models| {
        let (paths, used) = run(&program, 6, models);
        (paths.len(), used.join(" "))
    };
    assert_eq!(count(Models::default()), (2, "strlen".into()));
    assert_eq!(count(Models::default().without("strlen").unwrap()), (7, String::new()));
    assert_eq!(count(Models::none()), (7, String::new()));
    assert!(Models::default().without("strlem").is_err_and(|error| error.known.contains(&"strlen".into())));
}

#[test]
fn a_stripped_static_program_gets_the_models_that_are_bound_to_addresses() {
    for program in BUILDS[2..].iter().filter_map(|build| program(build, "", "return strtol(in, 0, 10) == -512;")) {
        let state = Program::load(&program).unwrap().start().build().unwrap();
        let address = state.machine().symbol_address("strtol").unwrap();
        assert!(Command::new("strip").arg(program.path()).status().unwrap().success());
        assert_eq!(run(&program, 2, Models::default()).1, [""; 0]);
        let (paths, used) = run(&program, 6, Models::default().bind("strtol", address).unwrap());
        assert_eq!((outcomes(&paths), used), (exits(&[0, 1]), vec!["strtol".to_owned()]));
    }
}

#[test]
fn a_user_adds_a_model_or_replaces_one() {
    let own = "__attribute__((noipa)) int spaces(char *s) { int n = 0; for (; *s; s++) if (*s == ' ') n++; return n; }";
    let program = program("gcc -O1", own, "return (spaces(in) == 11) + strlen(in);").unwrap();
    let models = Models::default().with("strlen", |_| Ok(Term::constant(40, 64))).with("spaces", |call| {
        let string = call.pointer(0)?;
        let text = call.string(string, &unlimited())?;
        Ok((0..text.most()).fold(Term::constant(0, 8), |sum, at| sum + text.byte_or(at, 0).equals(32).zero_extend(8)))
    });
    let (paths, _) = run(&program, 12, models);
    assert_eq!((paths.len(), outcomes(&paths)), (2, exits(&[40, 41])));
}

#[test]
fn what_a_model_has_written_is_undone_when_it_passes() {
    let program = program("gcc -O1", "", "return strlen(in);").unwrap();
    let models = Models::none().with("strlen", |call| {
        call.write(&call.argument(0, 64)?, &b"spoilt"[..].into())?;
        Err(Pass::Real)
    });
    assert_eq!(outcomes(&run(&program, 1, models).0), exits(&[0, 1]));
}

#[test]
fn a_crc_is_modelled_only_where_the_user_says_so() {
    let own = "__attribute__((noipa)) unsigned short crc16(unsigned short crc, unsigned char *p, unsigned n) {
        if (n == 2 && p[0] == 'n' && p[1] == 'o') exit(7);
        crc = ~crc;
        while (n--) { crc ^= *p++; for (int i = 0; i < 8; i++) crc = crc >> 1 ^ -(crc & 1) & 0xa001; }
        return crc;
    }";
    let program = program("gcc -O1", own, "return crc16(0, in, 2) == 0x1234;").unwrap();
    let (paths, used) = run(&program, 2, Models::default());
    assert_eq!((outcomes(&paths), used), (exits(&[0, 1, 7]), vec![]));
    let (paths, used) = run(&program, 2, Models::default().bind("crc16", "crc16").unwrap());
    assert_eq!((outcomes(&paths), used), (exits(&[0, 1]), vec!["crc16".to_owned()]));
}

#[test]
fn there_is_no_cap_on_a_length() {
    let body = r#"static char copy[5000]; printf("%s", strcpy(copy, in)); return strlen(copy) == 4500;"#;
    let (paths, _) = run(&program("gcc -O1", "", body).unwrap(), 4600, Models::default());
    assert!(paths.len() <= 6, "{} paths", paths.len());
    let found = paths.iter().find(|path| path.outcome() == Outcome::Exit(1)).unwrap().test_case();
    assert_eq!(found.stdout, found.stdin[..4500]);
}

#[test]
fn a_length_reaches_the_allocator_as_a_path_for_each_chunk_size() {
    let body = "size_t n = strlen(in) + 1; char *copy = malloc(n); memcpy(copy, in, n); free(malloc(9)); return !strcmp(copy, in);";
    let (paths, _) = run(&program("gcc -O1", "", body).unwrap(), 48, Models::default());
    assert_eq!((paths.len(), outcomes(&paths)), (3, exits(&[1])));
}

#[test]
fn a_length_reaches_a_callee_as_a_path_for_each_size_of_an_alloca() {
    let body = r#"size_t n = strlen(in) + 1; return !strcmp(memcpy(__builtin_alloca(n), in, n), "abc");"#;
    let (paths, _) = run(&program("gcc -O0 -Wl,-z,lazy", "", body).unwrap(), 24, Models::default());
    assert_eq!((paths.len(), outcomes(&paths)), (4, exits(&[0, 1])));
}

#[test]
fn an_overflow_does_not_spoil_the_inputs_that_fit() {
    let copy = "__attribute__((noipa)) void copy(void) { char small[16]; strcpy(small, in); }";
    let program = program("gcc -O1 -fstack-protector-all", copy, "copy(); return strlen(in) == 15;").unwrap();
    let (paths, _) = run(&program, 80, Models::default());
    let aborted = format!("{:?}", Outcome::Signal(Signal::ABRT));
    assert_eq!(outcomes(&paths), exits(&[0, 1]).into_iter().chain([aborted]).collect());
}

#[test]
fn a_string_without_an_end_faults_as_the_real_one_does() {
    let body = "char *pages = mmap(0, 8192, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); munmap(pages + 4096, 4096);
        return strlen(memcpy(pages + 4096 - 20, in, 20)) > 30;";
    for program in BUILDS.iter().filter_map(|build| program(build, "#include <sys/mman.h>", body)) {
        let (paths, _) = run(&program, 20, Models::default());
        let crashes = paths.iter().filter(|path| path.outcome() == Outcome::Signal(Signal::SEGV));
        assert_eq!(crashes.map(|path| path.test_case().stdin.contains(&0)).collect::<Vec<_>>(), [false]);
        assert_eq!(paths.len(), 2);
    }
}

#[test]
fn in_another_locale_the_real_code_runs() {
    let before = "#include <ctype.h>\nint lower[384];";
    let body = r#"for (int c = -128; c < 256; c++) lower[128 + c] = c == 'I' ? 0xfd : tolower(c);
        if (in[4000] == 0) *__ctype_tolower_loc() = lower + 128;
        return !strcasecmp(in, "i");"#;
    assert_eq!(run(&program("gcc -O1", before, body).unwrap(), 2, Models::default()).1, [""; 0]);
}

#[test]
fn a_comparison_gives_the_very_number_that_the_real_code_gives() {
    let before = r#"#include <strings.h>
        char a[8192] __attribute__((aligned(4096))), b[64];
        int compare(int which, char *a, int n) {
            return which == 0 ? memcmp(a, b, n) : which == 1 ? memcmp(b, a, n) : which == 2 ? strcmp(a, b)
                : which == 3 ? strncmp(b, a, n) : which == 4 ? strcasecmp(a, b) : strncasecmp(b, a, n);
        }"#;
    // The model answers with the symbolic byte in place, and the real code with its value.
    let body = r#"int agree = 1; size_t one = strlen(in);
        for (int n = 1; n < 36; n += 1 + n / 18 * 7) for (int at = 0; at < n; at += 1 + n / 3) for (int f = 0; f < 6; f++) {
            char *p = a + (n + at) % 2 * 4090;
            memset(p, 'k', n), memset(b, 'k', n), p[n] = b[n] = 0, p[n - 1] = 'e', p[at] = in[0];
            int modelled = compare(f, p, n + one - 1);
            p[at] = 0xe0;
            agree &= modelled == compare(f, p, n);
        }
        if (in[0] == (char)0xe0) return agree ? 1 : 2;
        return 0;"#;
    for size in ["1", "1 + (in[0] == 'z')"] {
        let body = body.replace("strlen(in)", size);
        for program in BUILDS.iter().filter_map(|build| program(build, before, &body)) {
            let (paths, used) = run(&program, 1, Models::default());
            assert_eq!(outcomes(&paths), exits(&[0, 1]));
            assert_eq!(used, ["memcmp", "strcasecmp", "strcmp", "strncasecmp", "strncmp"]);
        }
    }
}

#[test]
fn a_string_that_is_too_long_for_a_model_gets_the_real_code() {
    let body = "int n = 4 << 20; char *s = memset(calloc(n + 99, 1), 'x', n + 9); memcpy(s + n + 9, in, 3);
        return strlen(s) - n;";
    let (paths, used) = run(&program("gcc -O1", "", body).unwrap(), 3, Models::default());
    assert_eq!((outcomes(&paths), used), (exits(&[9, 10, 11, 12]), vec![]));
    for path in paths {
        let length = path.test_case().stdin.iter().take_while(|&&byte| byte != 0).count();
        assert_eq!(path.outcome(), Outcome::Exit(9 + length as u8));
    }
}

#[test]
fn a_symbolic_call_in_a_compiled_loop_gets_its_model() {
    let body = r#"static char text[8] = "known", copy[8], *volatile strings[2] = {text, in}; static volatile size_t sizes[2] = {6};
        size_t length;
        sizes[1] = in[0] & 7;
        for (int left = 200000; left >= 0; left--) memcpy(copy, text, sizes[!left]), length = strlen(strings[!left]);
        return length == 5;"#;
    for program in BUILDS.iter().filter_map(|build| program(build, "", body)) {
        let state = Program::load(&program).unwrap().start().symbolic_stdin(8).build().unwrap();
        let mut executor = Executor::new(state).plugin(Models::default());
        let paths: Vec<_> = executor.by_ref().map(Result::unwrap).collect();
        assert_eq!((paths.len(), outcomes(&paths)), (2, exits(&[0, 1])));
        let (statistics, calls) = (executor.engine().statistics(), &executor.engine().plugin_summaries()["models"]);
        assert_eq!((calls["memcpy"].as_u64(), calls["strlen"].as_u64()), (Some(1), Some(1)));
        assert!(statistics.compiled_instructions > 1_000_000, "{statistics:?}");
    }
}

#[test]
fn printed_numbers_and_lengths_need_no_bit_blasting() {
    let body = r#"char text[32]; sprintf(text, "id=%d;", *(int *)in); if (!strcmp(text, "id=-31337;")) return 1;
        printf("%s has %zu bytes", in + 4, strlen(in + 4)); return 0;"#;
    assert_eq!(bit_blasting(&program("gcc -O1", "", body).unwrap(), 4999), (exits(&[0, 1]), 0));
}

#[test]
fn an_equation_between_scanned_numbers_needs_no_bit_blasting() {
    let body = r#"int x, y; return sscanf(in, "%d,%d", &x, &y) == 2 && x - y == 100;"#;
    let program = program("gcc -O1", "", body).unwrap();
    for size in [24, 32, 64, 128] {
        assert_eq!(bit_blasting(&program, size), (exits(&[0, 1]), 0), "{size} bytes");
    }
}

#[test]
fn only_a_short_text_is_split_into_lines_by_the_real_code() {
    for (size, count, models) in [(16, 17, ""), (17, 2, "memchr")] {
        let program = program("gcc -O1", "", &format!(r"return !memchr(in, '\n', {size});")).unwrap();
        let (paths, used) = run(&program, size, Models::default());
        assert_eq!((paths.len(), outcomes(&paths), used.join(" ")), (count, exits(&[0, 1]), models.into()));
    }
}

#[test]
fn a_pointer_that_a_comparison_has_picked_gets_its_model() {
    let before = r#"static char *words[2] = {in + 1}; char **volatile next = words;"#;
    let body = r#"words[1] = __builtin_alloca(8); int skips = !strcmp(in, "x"); next += skips;
        if (skips) return 2; return strlen(*next) == 5;"#;
    let (paths, used) = run(&program("gcc -O1", before, body).unwrap(), 9, Models::default());
    assert_eq!((paths.len(), outcomes(&paths), used.join(" ")), (3, exits(&[0, 1, 2]), "strcmp strlen".into()));
}
