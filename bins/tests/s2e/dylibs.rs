//! `--plugin PATH`: the example, and all that can go wrong.

use std::fs;

use s2e_examples::compile_text;

use crate::support::{Shell, dylib, program, reading};

fn option(name: &str, options: &str) -> String {
    format!("--sym-stdin 1 --plugin {}{options}", dylib(name).display())
}

#[test]
fn the_example_finds_the_allocation_that_is_not_checked() {
    let (shell, text) =
        (Shell::new(), "int main() { char *a = malloc(1); if (!a) return 3; char *b = malloc(1); return *b = 0; }");
    let options = option("s2e_example_plugin", ":function=malloc");
    let target = program(text);
    shell.run(&options, &target).exits(1).says("write to 0x0");
    assert_eq!(shell.outcomes(), ["0", "3", "SIGSEGV"].map(String::from).into());
    assert_eq!(shell.summary()["plugins"]["FaultInjector"]["injected"], 2);
    assert_eq!(shell.read("s2e-last/info.txt").matches("] malloc fails").count(), 2);
    shell.s2e("replay s2e-last").exits(0).says("agrees with 1 of 1 test; skipped 2");
}

#[test]
fn what_is_no_plugin_of_this_version_is_refused_by_its_cause() {
    let (shell, target) = (Shell::new(), reading(""));
    let library = |text| compile_text("cc -shared -fPIC", text).unwrap();
    let (plain, future) = (library("int answer = 42;"), library("unsigned S2E_PLUGIN = 999;"));
    fs::write(shell.path("text.so"), "not a library").unwrap();
    fs::write(shell.path("cut.so"), &fs::read(&plain).unwrap()[..5000]).unwrap();
    let example = |options| format!("{}:{options}", dylib("s2e_example_plugin").display());
    for (plugin, cause) in [
        ("./none.so".into(), "plugin ./none.so: no such file"),
        ("text.so".into(), "not an ELF file"),
        ("cut.so".into(), "is cut short"),
        ("/".into(), "is a directory"),
        (plain.path().display().to_string(), "it is no plugin"),
        (future.path().display().to_string(), "it has ABI version 999, and this engine has 1"),
        (example("failures=many"), "option `failures=many`: invalid digit"),
        (example("colour=red"), "unknown option `colour`: it takes function, failures"),
        (example("function=no_such_function"), "plugin FaultInjector: no_such_function"),
        ("tracr".into(), "one of coverage, fork-limiter"),
        ("stats:a=b".into(), "it takes none"),
        ("stats --plugin StatsTracker".into(), "already has a plugin named stats"),
        ("fork-limiter:max=-2".into(), "the limit is a count"),
        ("fork-limiter:max".into(), "KEY=VALUE"),
    ] {
        shell.run(&format!("--trace --plugin {plugin}"), &target).exits(2).says(cause);
    }
    assert_eq!(shell.list("."), ["cut.so", "text.so"]);
}

#[test]
fn a_panic_ends_the_run_with_the_plugins_name_and_keeps_the_results() {
    let text = "void marker(void) {} int main() { char c; read(0, &c, 1); if (c == 1) c = 9; else c = 0; marker(); return c; }";
    let target = crate::support::program_with("cc -static -w", text);
    for (options, tests) in [("second-marker", 2), ("finish", 2), ("select,searches=true", 1)] {
        let shell = Shell::new();
        let ran = shell.run(&format!("--trace {}", option("s2e_probe", &format!(":panic-in={options}"))), &target);
        ran.exits(2).says("s2e: plugin Probe: panicked: asked to in");
        assert_eq!((shell.tests().len(), &shell.summary()["complete"]), (tests, &false.into()), "{options}");
        assert!(fs::metadata(shell.path("s2e-last/ExecutionTracer.dat")).unwrap().len() > 0);
    }
    for early in ["new", "setup"] {
        let shell = Shell::new();
        shell.run(&option("s2e_probe", &format!(":panic-in={early}")), &target).exits(2).says("panicked: asked to in");
        assert!(shell.list(".").is_empty());
    }
}
