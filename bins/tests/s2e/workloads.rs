//! Whole programs, explored to the end and replayed.
//!
//! The programs in `core`, `models` and `kernel` under `examples/programs` say in their first lines what must hold:
//!
//! - `// run: OPTIONS` gives the options for `s2e run`;
//! - `// outcomes: 0 SIGSEGV` lists the exit codes and signals that the tests must have, and there must be no others;
//! - `// paths: N` allows at most N paths;
//! - `// complete: no` says that the run cannot be complete;
//! - `// skip: BUILD` names a build in which the program means something else.

use std::{env, fs, io};

use crate::support::Shell;

fn skip(name: &str, reason: &str) {
    // Written past the test harness, which hides what a passing test prints.
    io::Write::write_all(&mut io::stderr(), format!("skipped {name}: {reason}\n").as_bytes()).unwrap();
}

fn host_has_v3() -> bool {
    fs::read_to_string("/proc/cpuinfo").is_ok_and(|text| text.contains(" avx2"))
}

fn check(name: &str, build: &str, compiler: &str) {
    let source = s2e_examples::source(name);
    let text = fs::read_to_string(&source).unwrap();
    let setting = |key: &str| text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: ")));
    if setting("skip") == Some(build) {
        return;
    }
    let program = match s2e_examples::compile_with(compiler, source) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && env::var_os("CI").is_none_or(|ci| ci != "true") => {
            return skip(name, &error.to_string());
        }
        compiled => compiled.unwrap(),
    };

    let shell = Shell::new();
    let outcomes: Vec<_> = setting("outcomes").unwrap().split(' ').collect();
    let crashes = outcomes.iter().any(|outcome| outcome.starts_with("SIG"));
    shell.run(setting("run").unwrap(), &program).exits(crashes.into());
    if setting("complete") == Some("no") {
        assert_eq!(shell.summary()["complete"], false);
        assert!(outcomes.iter().all(|outcome| shell.outcomes().contains(*outcome)), "{:?}", shell.outcomes());
        shell.assert_replays();
    } else {
        shell.assert_proved(&outcomes);
    }
    if let Some(most) = setting("paths") {
        assert!(shell.tests().len() <= most.parse().unwrap(), "{} paths", shell.tests().len());
    }
}

macro_rules! builds {
    ($folder:literal, $name:ident: $($build:ident = $compiler:literal,)*) => {
        mod $name {
            $(#[test]
            fn $build() {
                super::check(concat!($folder, "/", stringify!($name), ".c"), stringify!($build), concat!($compiler, " -w"));
            })*
        }
    };
}

macro_rules! workloads {
    ($folder:literal, $listed:ident: $($name:ident)*) => {
        $(builds! { $folder, $name:
            o0 = "gcc -O0",
            o2 = "gcc -O2",
            hardened = "gcc -O2 -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fcf-protection -no-pie -Wl,-z,now -s",
            r#static = "gcc -O2 -static",
            static_pie = "gcc -O1 -static-pie",
            musl = "musl-gcc -O2 -static",
        })*

        #[test]
        fn $listed() {
            let files = fs::read_dir(s2e_examples::source($folder)).unwrap();
            assert_eq!(files.count(), [$(stringify!($name)),*].len());
        }
    };
}

workloads! {
    "models", every_workload_for_models_is_listed:
    compares concatenation copies long_string numbers overrun printing symbolic_length
}

workloads! {
    "core", every_workload_is_listed:
    arguments canary crashes deep_expression divide far_table file_header flags floats hijack nested_tables scanf_key startup
    symbolic_store vector
}

macro_rules! kernel_workloads {
    ($($name:ident: $file:literal, $compilers:expr;)*) => {$(
        #[test]
        fn $name() {
            $compilers.iter().for_each(|compiler| check(concat!("kernel/", $file), compiler, compiler));
        }
    )*};
}

const EACH_LIBC: [&str; 3] = ["gcc -O2 -w -pthread", "gcc -O2 -w -pthread -m32 -static", "musl-gcc -O2 -w -static"];

kernel_workloads! {
    a_symbolic_allocation: "allocation.c", EACH_LIBC;
    a_child_process: "child_process.c", EACH_LIBC;
    a_handler_for_division: "divide_handler.c", EACH_LIBC;
    a_scratch_file: "scratch_file.c", EACH_LIBC;
    threads: "threads.c", EACH_LIBC;
    cpp_exceptions: "exceptions.cpp", ["g++ -O2"];
    rust_panics: "panics.rs", ["rustc -O"];
}

#[test]
fn the_core_workloads_built_for_v3() {
    if !host_has_v3() {
        return skip("the builds for x86-64-v3", "the host lacks AVX2");
    }
    for file in fs::read_dir(s2e_examples::source("core")).unwrap() {
        check(&format!("core/{}", file.unwrap().file_name().display()), "v3", "gcc -O3 -w -march=x86-64-v3");
    }
}

#[test]
fn the_core_workloads_built_for_i386() {
    for file in fs::read_dir(s2e_examples::source("core")).unwrap() {
        check(&format!("core/{}", file.unwrap().file_name().display()), "i386", "gcc -O2 -w -m32");
    }
}

#[test]
fn a_program_marked_as_needing_v3() {
    if !host_has_v3() {
        return skip("a marked program", "the host lacks AVX2");
    }
    for linking in ["-pie", "-static"] {
        check("core/scanf_key.c", "marked", &format!("gcc -O2 -w -march=x86-64-v3 -Wl,-z,x86-64-v3 {linking}"));
    }
}

#[test]
fn the_systems_echo() {
    let shell = Shell::new();
    shell.run("--sym-arg 3", "echo").exits(0);
    shell.assert_proved(&["0"]);
    assert!(shell.tests().iter().any(|test| test["stdout"] == ""), "-n prints nothing");
}

#[test]
fn the_systems_expr() {
    let shell = Shell::new();
    shell.run_with("--sym-arg 2", "expr", &["7", "+"]).exits(0);
    shell.assert_proved(&["0", "1", "2"]);
    assert_eq!(crate::support::bytes(&shell.test("1")["args"][2]), b"-7");
}

#[test]
fn every_searcher_finds_the_same_paths_and_repeats_itself_exactly() {
    let program = s2e_examples::compile_with("cc -O2 -DSIZE=5", "speed/sort.c").unwrap();
    let shell = Shell::new();
    for search in ["dfs", "bfs", "random-path", "coverage"] {
        let [first, second] = [(); 2].map(|()| {
            shell.run(&format!("-j 1 --sym-stdin 5 --search {search}"), &program).exits(0);
            shell.read("s2e-last/tests.jsonl")
        });
        assert_eq!(first, second, "{search}");
        assert_eq!(first.lines().count(), 120, "{search} finds each order of five bytes");
    }
}
