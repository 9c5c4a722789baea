//! The library's hooks, goals, starts and decisions, on real programs.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::rc::Rc;

use s2e_core::{Charset, Executor, FinishedPath, Goal, Limits, Outcome, Program, Start, StopReason, Verdict};
use s2e_examples::{Compiled, compile_text, compile_with};

const HEADERS: &str = "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n";

fn build(compiler: &str, text: &str) -> Compiled {
    compile_text(compiler, &format!("{HEADERS}{text}")).unwrap()
}

fn start(binary: &Compiled) -> Start {
    Program::load(binary).unwrap().start()
}

fn all(executor: Executor) -> Vec<FinishedPath> {
    executor.map(Result::unwrap).collect()
}

fn exit_codes(paths: &[FinishedPath]) -> Vec<u8> {
    let code = |path: &FinishedPath| if let Outcome::Exit(code) = path.outcome() { code } else { panic!("{path:?}") };
    paths.iter().map(code).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn a_hook_follows_an_ifunc_to_the_function_that_runs() {
    let text = "int main(int argc, char **argv) { return strnlen(argv[1], 100); }";
    for compiler in ["cc -fno-builtin", "cc -fno-builtin -Wl,-z,now", "cc -fno-builtin -static"] {
        let binary = build(compiler, text);
        for begun in [start(&binary), start(&binary).start_at("main")] {
            let executor = Executor::new(begun.arg("abc").build().unwrap()).hook("strnlen", |context| {
                let is_ours = context.state().argument(1)?.as_concrete() == Some(100);
                Ok(if is_ours { Verdict::Return(77.into()) } else { Verdict::Continue })
            });
            assert_eq!(exit_codes(&all(executor.unwrap())), [77], "{compiler}");
        }
    }
}

#[test]
fn what_a_hook_changed_before_it_forked_is_undone() {
    let binary = build("cc", "int count; void mark(int c) {} int main(void) { mark(getchar()); return count; }");
    let executor = Executor::new(start(&binary).symbolic_stdin(1).build().unwrap()).hook("mark", |context| {
        let state = context.state_mut();
        let count = state.machine().symbol_address("count").unwrap();
        let more = state.memory().load(count, 4)?.to_term(32) + 1;
        state.memory_mut().store(count, 4, more.clone())?;
        if context.branch(&context.state().argument(0)?.to_term(8).equals(u64::from(b'!')))? {
            context.state_mut().memory_mut().store(count, 4, more + 10)?;
        }
        Ok(Verdict::Continue)
    });
    assert_eq!(exit_codes(&all(executor.unwrap())), [1, 11]);
}

#[test]
fn a_hook_runs_once_for_each_arrival_also_in_hot_code() {
    let text = "volatile int v; void tick(void) { v++; } int main(void) { for (int i = 0; i < 200000; i++) tick(); }";
    let (binary, calls) = (build("cc", text), Rc::new(Cell::new(0)));
    let counter = calls.clone();
    let executor = Executor::new(start(&binary).build().unwrap()).hook("tick", move |_| {
        counter.set(counter.get() + 1);
        Ok(Verdict::Continue)
    });
    assert_eq!((all(executor.unwrap()).len(), calls.get()), (1, 200_000));
}

#[test]
fn both_tiers_count_instructions_alike() {
    // mov ecx, ROUNDS; again: push rcx; pop rax; dec ecx; jnz again; ret
    let state = |rounds: u32| {
        let code = [&[0xb9][..], &rounds.to_le_bytes(), &[0x51, 0x58, 0xff, 0xc9, 0x75, 0xfa, 0xc3]].concat();
        s2e_core::State::from_code(&code, 0x1000).unwrap()
    };
    for (rounds, is_compiled) in [(10, false), (5_000_000, true)] {
        let mut executor = Executor::new(state(rounds));
        assert_eq!(executor.next().unwrap().unwrap().state().instructions(), 2 + 4 * u64::from(rounds));
        assert_eq!(executor.statistics().compiled_instructions > 0, is_compiled);
    }
    let limits = Limits { max_instructions: Some(4_000_001), ..Limits::default() };
    let paths = all(Executor::new(state(5_000_000)).limits(limits));
    assert_eq!((paths[0].outcome(), paths[0].state().instructions()), (Outcome::Stopped(StopReason::Hang), 4_000_001));
}

#[test]
fn decisions_rebuild_a_path_without_the_solver() {
    for (name, length) in
        [("core/scanf_key.c", 2), ("core/symbolic_store.c", 3), ("core/far_table.c", 1), ("core/divide.c", 8)]
    {
        let binary = compile_with("cc -O1 -static -w", name).unwrap();
        let root = start(&binary).symbolic_stdin(length).build().unwrap();
        for original in
            all(Executor::new(root.clone())).iter().filter(|path| matches!(path.outcome(), Outcome::Exit(_)))
        {
            let mut state = root.clone();
            state.retrace(original.state().decisions(), original.state().model().clone());
            let mut executor = Executor::new(state);
            let again = executor.next().unwrap().unwrap();
            assert!(executor.next().is_none());
            assert_eq!(executor.statistics().solver.queries(), 0, "{name}");
            let facts = |path: &FinishedPath| (path.outcome(), path.test_case(), path.state().instructions());
            assert_eq!(facts(&again), facts(original), "{name}");
            assert_eq!(again.state().decisions(), original.state().decisions(), "{name}");
        }
    }
}

#[test]
fn bytes_after_the_end_of_an_argument_are_those_of_the_real_process() {
    // A short first argument is followed by the second, so 2 is possible, and 3 is not.
    let text = "int main(int argc, char **argv) { char *a = argv[1];
                if (a[0] == 0 && a[1] == 'X' && a[3] == 'Z') return 2;
                if (a[0] == 0 && a[1] == 'q') return 3;
                if (a[0] == 'k' && a[2] == '7') return 4;
                return strlen(a) > 3 ? 5 : 0; }";
    let binary = build("cc", text);
    for charset in [Charset::Any, Charset::Alnum] {
        let paths = all(Executor::new(start(&binary).symbolic_arg(3).arg("XYZ").charset(charset).build().unwrap()));
        assert_eq!(exit_codes(&paths), [0, 2, 4]);
        for path in paths {
            let args = path.test_case().args;
            assert!(args[0].iter().all(|&byte| charset.contains(byte)));
            let status = Command::new(binary.path()).args(args.iter().map(|arg| OsStr::from_bytes(arg))).status();
            assert_eq!(path.outcome(), Outcome::Exit(status.unwrap().code().unwrap() as u8), "{args:?}");
        }
    }
}

#[test]
fn an_argument_that_is_never_read_costs_no_paths() {
    let binary = build("cc", "int main(int argc, char **argv) { return argv[1][0] == '-'; }");
    assert_eq!(all(Executor::new(start(&binary).symbolic_arg(200).symbolic_arg(200).build().unwrap())).len(), 2);
}

#[test]
fn output_is_found_across_writes_and_in_symbolic_bytes() {
    let text =
        "int main(void) { char c; read(0, &c, 1); c += 1; write(1, \"a\", 1); write(1, \"b\", 1); write(1, &c, 1); }";
    let binary = build("cc -w", text);
    let state = start(&binary).symbolic_stdin(1).build().unwrap();
    let found = all(Executor::new(state.clone()).find(Goal::Output(b"abz".into())).unwrap()).pop().unwrap();
    assert_eq!((found.is_found(), found.test_case().stdin), (true, b"y".to_vec()));

    let mut executor = Executor::new(state).avoid(Goal::Output(b"bb".into())).unwrap();
    let kept: Vec<_> = executor.by_ref().map(|path| path.unwrap().test_case().stdin).collect();
    assert!(kept.len() == 1 && kept[0] != b"a");
    assert_eq!(executor.incomplete()[0].reason, StopReason::Avoided);
}

#[test]
fn a_start_inside_a_stripped_program_has_libc_ready() {
    let text =
        "__attribute__((section(\".chosen\"), used)) int hidden(void) { printf(\"%d\\n\", atoi(\"42\")); return 7; }
                int main(void) { return 1; }";
    for linking in ["-no-pie", "-static"] {
        let binary = build(&format!("cc -s {linking} -Wl,--section-start=.chosen=0x900000"), text);
        let paths = all(Executor::new(start(&binary).start_at(0x900000).build().unwrap()));
        assert_eq!((paths[0].outcome(), paths[0].test_case().stdout), (Outcome::Exit(7), b"42\n".to_vec()));
    }
}

#[test]
fn input_does_not_guess_random_bytes() {
    let text = "#include <sys/random.h>
                int main(void) { unsigned secret, guess; getrandom(&secret, 4, 0); read(0, &guess, 4); return guess == secret; }";
    let binary = build("cc -w", text);
    assert_eq!(exit_codes(&all(Executor::new(start(&binary).symbolic_stdin(4).build().unwrap()))), [0]);
}

#[test]
fn values_past_the_bound_make_the_run_incomplete() {
    let text = "volatile char big[1 << 24]; int main(void) { unsigned short i; read(0, &i, 2); big[i * 255] = 1; }";
    let binary = build("cc -w -static", text);
    let mut executor = Executor::new(start(&binary).symbolic_stdin(2).build().unwrap());
    assert_eq!(executor.by_ref().count(), s2e_core::path::MOST_VALUES as usize + 1);
    let shortfalls = executor.incomplete();
    assert_eq!((shortfalls.len(), shortfalls[0].reason), (1, StopReason::TooManyValues));
}

#[test]
fn a_return_to_an_invalid_address_faults_in_the_function_that_returns() {
    let text = "void smash(void) { ((long *)__builtin_frame_address(0))[1] = 0x4141414141414141; } int main(void) { smash(); }";
    let binary = build("cc", text);
    let paths = all(Executor::new(start(&binary).build().unwrap()));
    assert_eq!(paths[0].outcome(), Outcome::Signal(s2e_core::Signal::SEGV));
    assert_eq!(paths[0].place().function.as_deref(), Some("smash"));
}

#[test]
fn an_access_past_the_longest_argument_makes_the_run_incomplete() {
    let uses = ["argv[1][6] == 'Z'", "argv[1][argv[1][0] & 7]", "write(1, argv[1], 20)"];
    for expression in uses {
        let binary = build("cc -w", &format!("int main(int argc, char **argv) {{ return {expression}; }}"));
        let mut executor = Executor::new(start(&binary).symbolic_arg(3).arg("XYZ").build().unwrap());
        executor.by_ref().for_each(drop);
        let reasons: Vec<_> = executor.incomplete().iter().map(|shortfall| shortfall.reason).collect();
        assert_eq!(reasons, [StopReason::PastArgument], "{expression}");
    }
}
