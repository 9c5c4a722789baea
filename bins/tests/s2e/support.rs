//! Runs `s2e` in a temporary folder, and reads its results as plain JSON.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use s2e_examples::Compiled;
use serde_json::Value;
use tempfile::TempDir;

const HEADERS: [&str; 6] = ["fcntl", "stdint", "stdio", "stdlib", "string", "unistd"];

/// Compiles C text with the usual headers. Its first line is line 1 of `program.c`.
pub fn program_with(compiler: &str, text: &str) -> Compiled {
    let includes: String = HEADERS.map(|header| format!("#include <{header}.h>\n")).concat();
    s2e_examples::compile_text(compiler, &format!("{includes}#line 1\n{text}")).unwrap()
}

pub fn program(text: &str) -> Compiled {
    program_with("cc -O0 -g -w", text)
}

/// A program that reads up to 16 bytes into `in`, and then runs `body`.
pub fn reading(body: &str) -> Compiled {
    program(&format!("unsigned char in[16]; int main(int argc, char **argv) {{ int n = read(0, in, 16); {body} }}"))
}

/// A working folder for commands.
pub struct Shell(TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `s2e` with arguments that are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_s2e"));
        command.args(arguments.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// A shell script, in which `$S2E` is the command, with mounts of its own.
    pub fn with_mounts(&self, script: &str) -> Command {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", script]).env("S2E", env!("CARGO_BIN_EXE_s2e"));
        command.current_dir(&self.0).stdin(Stdio::null());
        command
    }

    pub fn s2e(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn run_command(&self, options: &str, program: &(impl AsRef<Path> + ?Sized)) -> Command {
        // The time limit only turns a hang into a failure.
        let guard = if options.contains("--timeout") { "" } else { "--timeout 300" };
        let mut command = self.command(&format!("run {guard} {options} --"));
        command.arg(program.as_ref());
        command
    }

    pub fn run(&self, options: &str, program: &(impl AsRef<Path> + ?Sized)) -> Ran {
        Ran::of(&mut self.run_command(options, program))
    }

    pub fn run_with(&self, options: &str, program: &(impl AsRef<Path> + ?Sized), args: &[impl AsRef<OsStr>]) -> Ran {
        Ran::of(self.run_command(options, program).args(args))
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let names: BTreeSet<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.into_iter().collect()
    }

    /// The summary of the last run.
    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.read("s2e-last/summary.json")).unwrap()
    }

    /// The tests of the last run.
    pub fn tests(&self) -> Vec<Value> {
        let tests: Vec<_> = self.read("s2e-last/tests.jsonl").lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(self.summary()["paths"], tests.len());
        tests
    }

    /// The exit codes, signals and reasons for stopping of the last run.
    pub fn outcomes(&self) -> BTreeSet<String> {
        self.tests().iter().map(outcome).collect()
    }

    /// The first test of the last run that has this outcome.
    pub fn test(&self, wanted: &str) -> Value {
        let test = self.tests().into_iter().find(|test| outcome(test) == wanted);
        test.unwrap_or_else(|| panic!("no {wanted} among {:?}", self.outcomes()))
    }

    /// Checks that the last run was complete, that it had just these outcomes, and that the real CPU agrees.
    #[track_caller]
    pub fn assert_proved(&self, outcomes: &[&str]) {
        assert_eq!(self.summary()["complete"], true, "{}", self.summary()["shortfalls"]);
        assert_eq!(self.outcomes(), outcomes.iter().map(|outcome| outcome.to_string()).collect());
        self.assert_replays();
    }

    #[track_caller]
    pub fn assert_replays(&self) {
        let finished = self.tests().iter().filter(|test| test["outcome"]["kind"] != "stopped").count();
        self.s2e("replay s2e-last")
            .exits(0)
            .says(&format!("agrees with {} of", indicatif::HumanCount(finished as u64)));
    }
}

fn outcome(test: &Value) -> String {
    let outcome = &test["outcome"];
    outcome["signal"].as_str().or(outcome["reason"].as_str()).map_or_else(|| outcome["code"].to_string(), str::to_owned)
}

/// The bytes that a test holds as hexadecimal digits.
pub fn bytes(hex: &Value) -> Vec<u8> {
    serde_json::from_value::<s2e_core::run::Hex>(hex.clone()).unwrap().0
}

/// A command that has ended.
pub struct Ran(pub Output);

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self(command.output().unwrap())
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.0.stdout[..], &self.0.stderr].concat()).into_owned()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.0.status.code(), Some(status), "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "{text:?} is not in:\n{}", self.text());
        self
    }
}

/// Waits, with a generous guard against hanging, until something holds.
#[track_caller]
pub fn wait_until(mut holds: impl FnMut() -> bool) {
    assert!((0..6000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        holds()
    }));
}

/// The dylib of a crate that the tests depend on. Cargo puts it beside them.
pub fn dylib(name: &str) -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(format!("lib{name}.so"))
}

/// The command that compiles a program with `s2e.h`.
pub fn guest_compiler(flags: &str) -> String {
    format!("cc -g {flags} -I{}/../s2e-plugins/include", env!("CARGO_MANIFEST_DIR"))
}

/// Whether a tool can be run. In CI it must be.
pub fn has_tool(name: &str) -> bool {
    let is_there = Command::new(name).arg("--version").stdin(Stdio::null()).output().is_ok();
    assert!(is_there || std::env::var_os("CI").is_none(), "{name} is missing");
    is_there
}
