//! Explores random C programs over two input bytes, and compares the paths with the real CPU on all 65,536 inputs.
//!
//! Each input must lie on exactly one path, and that path must predict its result. For a longer search, set
//! `GENERATED_SEEDS=FIRST..END`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use s2e_core::expr::Model;
use s2e_core::{Executor, FinishedPath, Outcome, Program, State, Term};
use s2e_examples::{Compiled, compile_text};

const PRELUDE: &str = "
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>
uint32_t trace;
#define PASS(place) (trace = trace * 1000003 + place)
static const uint8_t table[16] = {7, 0, 255, 3, 128, 64, 9, 9, 200, 1, 77, 13, 0, 31, 100, 5};
";

/// With an argument, it runs every input, and writes for each the result, the trace of its branches and any signal.
const MAIN: &str = "
static sigjmp_buf caught;
static void on_signal(int number) { siglongjmp(caught, number); }
int main(int argc, char **argv) {
    uint8_t in[2];
    if (argc == 1) {
        if (read(0, in, 2) != 2) return 1;
        uint32_t result = compute(in[0], in[1]);
        return write(1, &result, 4) != 4;
    }
    sigaction(SIGFPE, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_NODEFER}, 0);
    for (volatile int input = 0; input < 65536; input++) {
        trace = 0;
        int number = sigsetjmp(caught, 0);
        uint32_t result = number ? 0 : compute(input, input >> 8);
        fwrite((uint32_t[]){result, trace, number}, 4, 3, stdout);
    }
}
";

struct Generator {
    random: Rng,
    text: String,
    places: u32,
    /// Only `compute` calls `helper`.
    may_call: bool,
    /// A fault is a fork that the trace does not show.
    may_fault: bool,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b", "narrow", "word", "signed_word", "wide"])
    }

    fn expression(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.variable().into() };
        let (left, right) = (self.expression(depth), self.expression(depth / 2));
        match self.random.u32(..12) {
            0 => format!("({left} {} {})", self.pick(&["+", "*", "^", "&"]), self.random.u32(..300)),
            1 => format!("({left} {} ({right} & 7))", self.pick(&["<<", ">>"])),
            2 => format!("({}){left}", self.pick(&["int8_t", "uint8_t", "int16_t", "uint64_t"])),
            3 => format!("table[{left} & 15]"),
            4 => format!("cells[{left} & 7]"),
            5 => format!("({left} {} {})", self.pick(&["/", "%"]), self.random.u32(2..20)),
            6 if self.may_fault => format!("({left} {} (int8_t){right})", self.pick(&["/", "%"])),
            _ => format!("({left} {} {right})", self.pick(&["+", "-", "*", "^", "&", "|"])),
        }
    }

    fn block(&mut self, depth: u32) {
        self.places += 1;
        _ = writeln!(self.text, "{{ PASS({});", self.places);
        (0..self.random.u32(1..3)).for_each(|_| self.statement(depth));
        self.text += "}\n";
    }

    fn statement(&mut self, depth: u32) {
        let (value, other, variable) = (self.expression(2), self.expression(1), self.variable());
        match self.random.u32(..if depth == 0 { 4 } else { 10 }) {
            0 => _ = writeln!(self.text, "cells[{other} & 7] = {value};"),
            1 if self.may_call => _ = writeln!(self.text, "{variable} += helper({value}, {other});"),
            1..4 => {
                let operator = self.pick(&["=", "+=", "^="]);
                _ = writeln!(self.text, "{variable} {operator} {value};");
            }
            4 => {
                _ = writeln!(self.text, "for (int i = 0; i < ({other} & 3); i++)");
                self.block(0);
            }
            5 => {
                _ = writeln!(self.text, "switch ({other} & 7) {{");
                for case in 0..5 {
                    _ = write!(self.text, "case {case}: ");
                    self.block(0);
                    self.text += if self.random.bool() { "break;" } else { "" };
                }
                self.text += "}\n";
            }
            kind => {
                let comparison = self.pick(&["<", ">", "==", "<="]);
                _ = writeln!(self.text, "if ((uint8_t){value} {comparison} {other})");
                if kind == 6 {
                    self.places += 1;
                    _ = writeln!(self.text, "{{ PASS({}); return {variable}; }}", self.places);
                    return;
                }
                self.block(depth - 1);
                if kind == 7 {
                    self.text += "else ";
                    self.block(depth - 1);
                }
            }
        }
    }

    fn function(&mut self, name: &str, statements: u32, depth: u32) {
        _ = writeln!(self.text, "__attribute__((noinline)) uint32_t {name}(uint8_t a, uint8_t b) {{");
        self.text += "int16_t narrow = a - b; uint32_t word = a * 257; int32_t signed_word = -b; uint64_t wide = 5;\n";
        self.text += "uint8_t cells[8] = {1, 2, a, 4, 5, b};\n";
        (0..statements).for_each(|_| self.statement(depth));
        self.text += "return a + b + narrow + word + signed_word + (wide ^ wide >> 32) + cells[0] + cells[7];\n}\n";
    }
}

fn generate(seed: u64) -> String {
    let (random, may_fault) = (Rng::with_seed(seed), seed % 3 == 2);
    let mut generator = Generator { random, text: PRELUDE.into(), places: 0, may_call: false, may_fault };
    generator.function("helper", 2, 1);
    generator.may_call = true;
    generator.function("compute", 5, 2);
    generator.text + MAIN
}

/// The result, the trace and the signal for each input.
fn run_natively(binary: &Compiled) -> Vec<[u32; 3]> {
    let output = Command::new(binary.path()).arg("all").output().unwrap().stdout;
    let words = Vec::from_iter(output.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    assert_eq!(words.len(), 3 << 16);
    words.as_chunks().0.to_vec()
}

fn model_of(input: usize) -> Model {
    let mut model = Model::default();
    model.set(0, input as u64 & 255);
    model.set(1, input as u64 >> 8);
    model
}

/// The inputs that take the path of `state`.
fn inputs_of(state: &State) -> Vec<usize> {
    let (mut alone, mut joint) = ([Vec::new(), Vec::new()], Vec::new());
    for condition in state.constraints().conditions() {
        match &condition.variables()[..] {
            [only] => alone[only.as_variable().unwrap() as usize].push(condition),
            _ => joint.push(condition),
        }
    }
    let meets = |conditions: &[Term], input| !model_of(input).eval_all(conditions).contains(&0);
    let [low, high] = [0, 1].map(|byte| Vec::from_iter((0..256).filter(|it| meets(&alone[byte], it << (8 * byte)))));
    let pairs = high.iter().flat_map(|high| low.iter().map(move |low| high << 8 | low));
    pairs.filter(|&input| meets(&joint, input)).collect()
}

/// Returns the number of paths.
fn compare(binary: &Compiled, native: &[[u32; 3]], merges: bool, name: &str) -> usize {
    let first = Program::load(binary).unwrap().start().symbolic_stdin(2).build().unwrap();
    let explorer = |state| if merges { Executor::new(state).merge() } else { Executor::new(state) };
    let mut executor = explorer(first.clone());
    let paths: Vec<FinishedPath> = executor.by_ref().map(Result::unwrap).collect();
    assert!(executor.incomplete().is_empty(), "{name}: {:?}", executor.incomplete());
    let mut is_taken = vec![false; native.len()];
    for path in &paths {
        for input in inputs_of(path.state()) {
            assert!(!std::mem::replace(&mut is_taken[input], true), "{name}: input {input:#x} is on two paths");
            let [result, _, signal] = native[input];
            let expected = match signal {
                0 => (Outcome::Exit(0), result.to_le_bytes().to_vec()),
                _ => (Outcome::Signal(s2e_core::Signal(signal as u8)), Vec::new()),
            };
            let predicted = (path.outcome(), path.state().machine().stdout().eval(&model_of(input)));
            assert_eq!(predicted, expected, "{name}: input {input:#x}");
        }
    }
    assert_eq!(is_taken.iter().position(|is_taken| !is_taken), None, "{name}: an input is on no path");

    for path in paths.iter().step_by(paths.len().div_ceil(4)) {
        let mut state = first.clone();
        state.retrace(path.state().decisions(), path.state().model().clone());
        let again = Vec::from_iter(explorer(state).map(|path| path.unwrap().state().constraints().conditions()));
        assert_eq!(again, [path.state().constraints().conditions()], "{name}: a retraced path differs");
    }
    paths.len()
}

fn check(flags: &str, default_seeds: std::ops::Range<u64>) {
    let chosen = std::env::var("GENERATED_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("GENERATED_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    for seed in chosen.unwrap_or(default_seeds) {
        let name = format!("seed {seed} with {flags}");
        let binary = compile_text(&format!("cc -w -fwrapv {flags}"), &generate(seed)).unwrap();
        let native = run_natively(&binary);
        let [apart, merged] = [false, true].map(|merges| compare(&binary, &native, merges, &name));
        // The optimiser turns branches into arithmetic, and a switch has a path for each value that is no case.
        let traces = BTreeSet::from_iter(native.iter().map(|&[_, trace, signal]| (trace, signal))).len();
        assert!(flags != "-O0" || apart >= traces, "{name}: {apart} paths for {traces} traces");
        println!("{name}: {traces} traces, {apart} paths, {merged} merged");
    }
}

#[test]
fn without_optimisation() {
    check("-O0", 0..3);
}

#[test]
fn with_optimisation() {
    check("-O2 -static", 4..6);
}
