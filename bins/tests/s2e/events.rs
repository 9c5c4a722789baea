//! What plugins hear, and when. The same plugin runs linked and as a dylib.

use std::collections::BTreeSet;

use s2e_core::plugin::{Block, Events, Host, Options, Plugin, PluginResult, Setup, View, dylib};
use s2e_core::run::PluginSpec;
use s2e_core::{Executor, FinishedPath, Interrupt, Outcome, Program, State, StopReason, Term, Verdict};
use s2e_examples::Compiled;
use s2e_probe::Probe;
use serde_json::{Value, json};

use crate::support::{self, program_with};

/// It forks in a jump, a load, a call through a table, a `rep`, and a system call. All but the first start again.
const RESTARTS: &str = r#"
    static long sys(long n, long a, void *b, long c) {
        long r; __asm__ volatile("syscall" : "=a"(r) : "a"(n), "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory"); return r;
    }
    int marker(unsigned char *byte) { return 0; }
    static int one(void) { return 1; } static int two(void) { return 2; }
    int (*table[])(void) = {one, two}; const char *words[] = {"a", "b"};
    unsigned char in[5], out[8];
    void _start(void) {
        sys(0, 0, in, 5);
        int sum = in[0] > 'm' ? one() : 0;
        sum += *words[in[1] & 1] + table[in[2] & 1]();
        void *to = out; long count = in[3] & 1;
        __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(7) : "memory");
        sys(1, 1 + (in[4] & 1), out, 1);
        for (int i = 0; i < 20; i++) sum += i;
        sys(60, marker(out) + (sum == 0), 0, 0);
    }"#;

fn restarts() -> Compiled {
    program_with("cc -O0 -g -w -static -nostdlib -fno-stack-protector", RESTARTS)
}

fn start(program: &Compiled) -> s2e_core::Start {
    Program::load(program).unwrap().start()
}

fn probe(options: &str, is_dylib: bool) -> Box<dyn Plugin> {
    let PluginSpec { options, .. } = format!("probe{options}").parse().unwrap();
    match is_dylib {
        true => dylib::load(&support::dylib("s2e_probe"), &options).unwrap(),
        false => Box::new(Options::apply(&options, Probe::new).unwrap()),
    }
}

fn explore(state: State, plugin: Box<dyn Plugin>) -> (Vec<FinishedPath>, Value, Executor) {
    let mut executor = Executor::new(state).boxed_plugin(plugin);
    let paths = executor.by_ref().collect::<Result<_, _>>().unwrap();
    (paths, executor.engine().plugin_summaries()["Probe"].clone(), executor)
}

#[test]
fn a_path_that_forks_hears_what_a_concrete_run_of_its_input_hears() {
    let program = restarts();
    let (paths, seen, _) = explore(start(&program).symbolic_stdin(5).build().unwrap(), probe("", false));
    assert_eq!(paths.len(), 32);
    for (path, seen) in paths.iter().zip(seen["paths"].as_array().unwrap()) {
        let (_, alone, _) = explore(start(&program).stdin(path.test_case().stdin).build().unwrap(), probe("", false));
        let (mut counts, alone) = (seen["counts"].clone(), &alone["paths"][0]);
        assert_eq!(counts.as_object_mut().unwrap().remove("fork"), Some(json!(5)));
        assert_eq!((&counts, &seen["hash"]), (&alone["counts"], &alone["hash"]));
        assert_eq!([&counts["instruction"], &counts["in blocks"]], [&seen["instructions"]; 2]);
        assert_eq!(counts["memory"], counts["value"]);
        assert_eq!(counts["call"].as_u64(), counts["return"].as_u64().map(|returns| returns + 1));
        assert_eq!(["start", "module", "marker", "syscall", "syscall return"].map(|it| &counts[it]), [1, 1, 1, 3, 2]);
    }
    let ids: BTreeSet<_> = paths.iter().map(|path| path.state().id()).collect();
    assert_eq!(ids, (0..32).collect());
}

#[test]
fn a_dylib_hears_and_does_what_the_linked_plugin_does() {
    let program = restarts();
    let run = |is_dylib| {
        let state = start(&program).stdin_pattern("??aaa").build().unwrap();
        let (paths, seen, _) = explore(state, probe(":meddles=true,searches=true", is_dylib));
        (paths.iter().map(|path| (path.outcome(), path.test_case())).collect::<Vec<_>>(), seen)
    };
    let (linked, loaded) = (run(false), run(true));
    assert_eq!(linked, loaded);
    let (paths, seen) = loaded;
    assert_eq!(paths.len(), 4 * 3);
    for ((outcome, test), seen) in paths.iter().zip(seen["paths"].as_array().unwrap()) {
        let [(name, bytes)] = &test.variables[..] else { panic!("{test:?}") };
        let (byte, next) = (bytes[0], bytes[0] + 1);
        assert_eq!((&name[..], *outcome), ("chosen", Outcome::Exit(10 * byte)));
        let fault = "read of 0x8, which is not mapped";
        let note = format!("{byte} Some(({next}, {next})) Some({}) {fault} Some(\"marker\")", byte == 1);
        assert_eq!(seen["notes"], json!([note]));
    }
    // With the highest id first, state 0 ends last.
    assert_eq!(seen["paths"][11]["id"], 0);
    assert!(seen["switches"].as_u64() >= Some(11));
}

#[test]
fn data_is_merged_and_dropped_on_its_own_side_of_the_boundary() {
    let program = restarts();
    for is_dylib in [false, true] {
        let state = || start(&program).stdin_pattern("?aaaa").build().unwrap();
        let (paths, seen, _) = explore(state(), probe("", is_dylib));
        assert_eq!(seen["alive"], 2);
        let mut joined = paths[0].state().clone();
        assert!(!joined.merge_plugin_data(paths[1].state(), &Term::boolean(true)));
        assert!(joined.merge_plugin_data(paths[1].state(), &Term::variable(0, 8).equals(1)));

        let mut executor = Executor::new(state()).boxed_plugin(probe("", is_dylib));
        assert_eq!(executor.by_ref().count(), 2);
        assert_eq!(executor.engine().plugin_summaries()["Probe"]["alive"], 0);
    }
}

#[test]
fn vetoes_kills_and_forks_are_retraced_by_a_plugin_that_would_now_choose_otherwise() {
    let program = restarts();
    let root = start(&program).symbolic_stdin(5).build().unwrap();
    let (paths, seen, executor) = explore(root.clone(), probe(":kill-every=3,veto-every=4", false));
    let reasons: BTreeSet<_> = executor.incomplete().iter().map(|shortfall| shortfall.reason).collect();
    assert_eq!(reasons, [StopReason::Plugin, StopReason::ForkVetoed].into());
    for (path, seen) in paths.iter().zip(seen["paths"].as_array().unwrap()) {
        let mut state = root.clone();
        state.retrace(path.state().decisions(), path.state().model().clone());
        state.set_id(path.state().id());
        let (again, seen_again, executor) = explore(state, probe(":veto-every=1", false));
        assert_eq!((again.len(), executor.statistics().solver.queries()), (1, 0));
        assert_eq!((again[0].outcome(), again[0].test_case()), (path.outcome(), path.test_case()));
        assert_eq!(again[0].state().decisions(), path.state().decisions());
        for fact in ["id", "instructions"] {
            assert_eq!(seen_again["paths"][0][fact], seen[fact]);
        }
        assert_eq!(seen_again["paths"][0]["counts"]["fork"], seen["counts"]["fork"]);
    }
}

#[test]
fn a_plugin_cannot_kill_a_path_before_the_end_of_its_log() {
    let program = program_with(
        "cc -O0 -static",
        "void marker(void) {} int main() { marker(); return getchar() == 'x' ? 7 : 0; }",
    );
    let root = start(&program).symbolic_stdin(1).build().unwrap();
    let (paths, ..) = explore(root.clone(), probe("", false));
    let mut state = root;
    state.retrace(paths[1].state().decisions(), paths[1].state().model().clone());
    assert_eq!(explore(state, probe(":kill-every=1", false)).0[0].outcome(), paths[1].outcome());
}

#[test]
fn libraries_are_announced_as_they_come_and_go() {
    let text = "#include <dlfcn.h>\nint main() { void *m = dlopen(\"libm.so.6\", RTLD_NOW); return !m || dlclose(m); }";
    let (paths, seen, _) = explore(start(&support::program(text)).build().unwrap(), probe("", false));
    let counts = &seen["paths"][0]["counts"];
    assert_eq!(
        (paths[0].outcome(), &counts["module"], &counts["module unload"]),
        (Outcome::Exit(0), &json!(4), &json!(1))
    );
    assert_eq!(counts["instruction"], seen["paths"][0]["instructions"]);
}

/// Skips the instruction at one address, and wants nothing anywhere else.
struct Skip(u64);

impl Plugin for Skip {
    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::INSTRUCTIONS);
        Ok(())
    }

    fn on_translate(&mut self, _: &mut dyn View, block: &Block) -> Events {
        if (block.address..block.end()).contains(&self.0) { Events::CODE } else { Events::empty() }
    }

    fn on_translate_instruction(&mut self, _: &mut dyn View, address: u64) -> Events {
        if address == self.0 { Events::CODE } else { Events::empty() }
    }

    fn on_instruction(&mut self, host: &mut dyn Host, _: u64, next: u64) -> Result<Verdict, Interrupt> {
        host.set_pc(next);
        Ok(Verdict::Continue)
    }
}

#[test]
fn code_that_nobody_watches_is_still_compiled() {
    // mov ecx, 0x400000; again: inc eax; dec ecx; jnz again; inc eax; xor eax, eax; ret
    let code = [0xb9, 0, 0, 0x40, 0, 0xff, 0xc0, 0xff, 0xc9, 0x75, 0xfa, 0xff, 0xc0, 0x31, 0xc0, 0xc3];
    let mut executor = Executor::new(State::from_code(&code, 0x1000).unwrap()).plugin(Skip(0x100d));
    let path = executor.next().unwrap().unwrap();
    assert_eq!(path.state().register(s2e_core::x86::reg::RAX).as_concrete(), Some(0x40_0001));
    assert!(executor.statistics().compiled_instructions > 10_000_000);
}
