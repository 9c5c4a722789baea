//! Explores a call on symbolic bytes, gives those bytes values, and compares the result with a native run.

use std::io::{ErrorKind, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use s2e_core::plugin::Json;
use s2e_core::{Executor, FinishedPath, Model, Outcome, Program, State, Term};
use s2e_examples::Compiled;
use s2e_models::Models;

/// Nothing if the compiler is missing, which only CI does not forgive.
pub fn compiled(result: std::io::Result<Compiled>) -> Option<Compiled> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound && std::env::var_os("CI").is_none_or(|ci| ci != "true") => {
            // Written past the test harness, which hides what a passing test prints.
            std::io::stderr().write_all(format!("skipped: {error}\n").as_bytes()).map(|()| None).unwrap()
        }
        result => Some(result.unwrap()),
    }
}

fn harness(compiler: &str) -> Option<Compiled> {
    compiled(s2e_examples::compile_with(compiler, Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/harness.c")))
}

pub static GLIBC: LazyLock<Option<Compiled>> = LazyLock::new(|| harness("gcc -O0 -w -fno-builtin -static"));
pub static MUSL: LazyLock<Option<Compiled>> = LazyLock::new(|| harness("musl-gcc -O0 -w -fno-builtin -static"));
pub static I386: LazyLock<Option<Compiled>> = LazyLock::new(|| harness("gcc -m32 -O0 -w -fno-builtin -static"));
pub static FORTIFIED: LazyLock<Option<Compiled>> = LazyLock::new(|| harness("gcc -O2 -w -D_FORTIFY_SOURCE=2"));

/// Seeded values of `strategy`. `PROPTEST_CASES` multiplies their number.
pub fn samples<S: Strategy>(count: usize, strategy: S) -> Vec<S::Value> {
    let factor = std::env::var("PROPTEST_CASES").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1);
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(1), ..Config::default() });
    (0..count * factor).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

/// All the paths from `state`, and how many calls each model has answered.
pub fn explore(state: State, models: Models) -> (Vec<FinishedPath>, Json) {
    let mut executor = Executor::new(state).plugin(models);
    let paths = executor.by_ref().collect::<Result<_, _>>().unwrap();
    assert!(executor.incomplete().is_empty(), "{:?}", executor.incomplete());
    (paths, executor.engine().plugin_summaries()["models"].clone())
}

/// One call by the harness.
pub struct Case<'a> {
    pub name: &'a str,
    pub format: &'a str,
    /// The model that must answer it, if one must.
    pub model: Option<&'a str>,
    /// How many symbolic bytes the first string and the stream have.
    pub lengths: (usize, usize),
    /// A regular expression for what they start with.
    pub text: &'a str,
    pub most_paths: usize,
    pub inputs: usize,
}

impl<'a> Case<'a> {
    pub fn new(name: &'a str, format: &'a str) -> Self {
        let text = r"(?-u)[abAB\x00\x80\xff]{0,3}[ab]{0,6}[abAB@`\[{\x00\x80]{0,9}";
        Self { name, format, model: Some(name), lengths: (9, 0), text, most_paths: 1, inputs: 40 }
    }

    pub fn check(&self) {
        [&*GLIBC, &*MUSL, &*I386].into_iter().flatten().for_each(|harness| self.check_in(harness));
    }

    pub fn check_in(&self, harness: &Compiled) {
        let args = [self.name, self.format, &self.lengths.0.to_string()];
        let inputs = samples(self.inputs, self.input());
        let start = args.iter().fold(Program::load(harness).unwrap().start(), |start, arg| start.arg(arg));
        let (paths, calls) = explore(start.symbolic_stdin(inputs[0].len()).build().unwrap(), Models::default());
        let is_it = |(other, _): &(&Option<Compiled>, _)| other.as_ref().is_some_and(|it| it.path() == harness.path());
        let build = [(&*MUSL, "musl"), (&*I386, "i386")].into_iter().find(is_it).map_or("glibc", |(_, name)| name);
        assert!(self.model.is_none_or(|model| calls[model].is_u64()), "{build} {args:?} used only {calls}");
        assert!(paths.len() <= self.most_paths, "{build} {args:?} has {} paths", paths.len());

        let conditions: Vec<Term> =
            paths.iter().map(|path| Term::all(path.state().constraints().conditions())).collect();
        // Each path's own input comes too, so that no path goes unchecked.
        let own = paths.iter().step_by(paths.len().div_ceil(16)).map(|path| path.test_case().stdin);
        for input in inputs.into_iter().chain(own) {
            let mut values = Model::default();
            (0..).zip(&input).for_each(|(id, &byte)| values.set(id, byte.into()));
            let context = format!("{build} {args:?} on \"{}\"", input.escape_ascii());
            let taken = paths.iter().zip(values.eval_all(&conditions)).filter(|&(_, holds)| holds == 1);
            let [(path, _)] = taken.collect::<Vec<_>>()[..] else { panic!("not just one path for {context}") };
            let machine = path.state().machine();
            let status = match path.outcome() {
                Outcome::Exit(code) => i32::from(code),
                Outcome::Signal(signal) => -i32::from(signal.0),
                other => panic!("{other:?} for {context}"),
            };
            let predicted = (status, machine.stdout().eval(&values), machine.stderr().eval(&values));
            assert_eq!(readable(predicted), readable(run_natively(harness, &args, &input)), "{context}");
        }
    }

    fn input(&self) -> impl Strategy<Value = Vec<u8>> {
        let text = |length: usize| {
            let pad = move |(mut text, filler): (Vec<u8>, u8)| {
                text.resize(length, filler);
                text
            };
            (proptest::string::bytes_regex(self.text).unwrap(), proptest::sample::select(&b"\0\0 1"[..])).prop_map(pad)
        };
        let near_power = (0..19u32, -1..=1i64).prop_map(|(exponent, offset)| 10i64.pow(exponent) + offset);
        let integer = || prop_oneof![-20..20i64, near_power.clone(), any::<i64>(), Just(i64::MIN), Just(1 << 31)];
        let parts = (text(self.lengths.0), text(4), any::<u8>(), text(1), integer(), integer(), text(self.lengths.1));
        parts.prop_map(|(a, b, n, c, int, long, stream)| {
            [&a, &b, &[n][..], &c, &(int as i32).to_le_bytes(), &long.to_le_bytes(), &stream].concat()
        })
    }
}

fn readable((status, stdout, stderr): (i32, Vec<u8>, Vec<u8>)) -> String {
    format!("{status}: {} | {}", stdout.escape_ascii(), stderr.escape_ascii()).replace(r"\x00", "_")
}

fn run_natively(program: &Compiled, args: &[&str], input: &[u8]) -> (i32, Vec<u8>, Vec<u8>) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(input).unwrap();
    drop(writer);
    let ran = Command::new(program.path()).args(args).env_clear().stdin(Stdio::from(reader)).output().unwrap();
    (ran.status.code().unwrap_or_else(|| -ran.status.signal().unwrap()), ran.stdout, ran.stderr)
}
