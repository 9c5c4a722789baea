//! S2E's guest instruction, through `s2e.h`, and `S2E_SYM_ARGS`.

use std::collections::BTreeSet;

use s2e_core::{Executor, Program};
use s2e_examples::{Compiled, compile_with};
use s2e_plugins::GuestApi;
use serde_json::json;

use crate::support::{Ran, Shell, bytes, dylib, guest_compiler, program, program_with};

fn guest(body: &str) -> Compiled {
    program_with(
        &guest_compiler("-O1 -Wall -Wextra -Werror"),
        &format!("#include <s2e.h>\nint main(void) {{ {body} }}"),
    )
}

#[test]
fn the_maze_has_the_paths_that_its_comment_derives() {
    for flags in ["-O0", "-O0 -static", "-O0 -m32"] {
        let (shell, maze) = (Shell::new(), compile_with(&guest_compiler(flags), "guest/maze.c").unwrap());
        shell.run("", &maze).exits(0);
        assert_eq!(shell.summary()["outcomes"], json!({ "exit 0": 3, "killed with status 1": 21 }));
        assert_eq!(shell.summary()["complete"], true);
        // Right, right, down, right, right, up.
        assert_eq!(bytes(&shell.test("0")["variables"]["moves"])[..6], [3, 3, 1, 3, 3, 0]);
        assert!(shell.tests().iter().all(|test| test["replayable"] == false));
        shell.s2e("replay s2e-last").exits(0).says("skipped 24");

        let debug = shell.read("s2e-last/debug.txt");
        let winners: BTreeSet<_> = debug.lines().filter(|line| line.contains("Message from guest (0x")).collect();
        assert_eq!(winners.len(), 3);
        assert!(winners.iter().all(|line| line.contains(&format!("[State {}]", line.rsplit(' ').next().unwrap()))));
        assert_eq!(debug.matches("v1_moves_1 = {").count(), 24);
    }
}

#[test]
fn each_path_of_the_maze_is_retraced_without_the_solver() {
    let maze = compile_with(&guest_compiler("-O0 -static"), "guest/maze.c").unwrap();
    let root = Program::load(&maze).unwrap().start().build().unwrap();
    for path in Executor::new(root.clone()).plugin(GuestApi::default()).map(Result::unwrap) {
        let mut state = root.clone();
        state.retrace(path.state().decisions(), path.state().model().clone());
        let mut executor = Executor::new(state).plugin(GuestApi::default());
        let again: Vec<_> = executor.by_ref().map(Result::unwrap).map(|it| (it.outcome(), it.test_case())).collect();
        assert_eq!((again, executor.statistics().solver.queries()), (vec![(path.outcome(), path.test_case())], 0));
    }
}

#[test]
fn assumptions_narrow_a_path_and_leave_the_run_complete() {
    let shell = Shell::new();
    let body = r#"int x = s2e_range(3, 9, "x"); unsigned y = 0; s2e_make_symbolic(&y, 4, "x");
        s2e_assume_range(y, 10, 11); s2e_assume(x != 4); if (x == 8) s2e_assume(y > 11);
        uintptr_t least, most; s2e_get_range(y, &least, &most); s2e_assert(least == 10 && most == 11);
        s2e_assert(s2e_get_constraint_count(y) > 0 && s2e_get_constraint_count(5) == 0);
        return x;"#;
    shell.run("", &guest(body)).exits(0);
    let outcomes = json!({ "exit 3": 1, "exit 5": 1, "exit 6": 1, "exit 7": 1, "killed with status -1": 1 });
    assert_eq!((&shell.summary()["outcomes"], &shell.summary()["complete"]), (&outcomes, &json!(true)));
    assert_eq!(shell.test("6")["variables"]["x"], "06000000");
    assert!([10, 11].contains(&bytes(&shell.test("6")["variables"]["x#2"])[0]));
}

#[test]
fn a_literal_becomes_symbolic_with_its_text_as_the_first_example() {
    let shell = Shell::new();
    let body = r#"const char *volatile text = "abc"; s2e_make_symbolic((char *)text, 3, "text");
        s2e_assert(s2e_is_symbolic(text, 1) && !s2e_is_symbolic(text + 3, 1)); return text[1] == 'x';"#;
    shell.run("", &guest(body)).exits(0);
    assert_eq!(["0", "1"].map(|code| bytes(&shell.test(code)["variables"]["text"])), [b"abc", b"axc"]);
}

#[test]
fn examples_and_disabled_forks_make_the_run_incomplete() {
    let symbolic = r#"unsigned char x = 5, y; s2e_make_symbolic(&x, 1, "x"); y = x;"#;
    for (body, paths, incomplete) in [
        ("s2e_concretize(&y, 1); return x == y;", 1, json!({ "value pinned": 1 })),
        ("s2e_get_example(&y, 1); return x == y;", 2, json!({ "value pinned": 1 })),
        ("s2e_assume(x == 9); s2e_concretize(&y, 1); return y;", 1, json!({})),
        (
            "s2e_disable_forking(); if (y == 1 || s2e_is_forking_enabled()) abort(); s2e_enable_forking(); return y > 9;",
            2,
            json!({ "fork vetoed": 1 }),
        ),
    ] {
        let shell = Shell::new();
        shell.run("", &guest(&format!("{symbolic} {body}"))).exits(0);
        assert_eq!((shell.tests().len(), &shell.summary()["incomplete"]), (paths, &incomplete), "{body}");
    }
}

#[test]
fn fork_count_makes_that_many_states_and_an_atomic_one_keeps_the_turn() {
    let shell = Shell::new();
    let body = r#"s2e_fork_count(0); s2e_begin_atomic(); s2e_fork_count(12); s2e_yield(); s2e_end_atomic(); return s2e_get_path_id();"#;
    shell.run("--search bfs", &guest(body)).exits(0);
    assert_eq!(shell.outcomes(), (0..13).map(|id| id.to_string()).collect());
    assert_eq!(shell.tests()[0]["outcome"]["code"], 0);
}

#[test]
fn bad_operands_earn_a_warning_and_messages_stay_text() {
    let shell = Shell::new();
    let body = r#"int size = 1; s2e_make_symbolic(&size, 4, 0); char buffer[4] = "hi";
        s2e_make_symbolic(buffer, size, "a"); s2e_make_symbolic((void *)8, 1, "b"); s2e_make_symbolic(buffer, -1, "c");
        S2E_OPERATION(0x61, 0, 0, 0, 0, 0); s2e_warning("\033[2J"); s2e_message(0); s2e_hex_dump("dump", buffer, 3);
        s2e_print_expression("seven", 7); return s2e_check();"#;
    let ran = shell.run("", &guest(body)).exits(0);
    assert!(!ran.text().contains('\x1b'));
    assert_eq!(shell.test("1")["variables"], json!({ "unnamed": "01000000" }));
    let (warnings, debug) = (shell.read("s2e-last/warnings.txt"), shell.read("s2e-last/debug.txt"));
    for text in
        ["its size is symbolic", "read of 0x8", "is above", "guest instruction 0x61", r"\u{1b}[2J", "read of 0x0"]
    {
        assert!(warnings.contains(text) && debug.contains(text), "{text} is not in {warnings}");
    }
    assert!(debug.contains("SymbExpression seven - 0x7") && debug.contains("68 69 00"), "{debug}");
}

#[test]
fn a_guest_cannot_make_symbolic_bytes_without_end() {
    let shell = Shell::new();
    shell
        .run("", &guest(r#"static char bytes[2 << 20]; s2e_make_symbolic(bytes, sizeof bytes, "all"); return 0;"#))
        .exits(0);
    assert_eq!(shell.summary()["incomplete"], json!({ "too many values": 1 }));
}

#[test]
fn commands_reach_a_plugin_by_its_name() {
    let body = r#"uint64_t command = 0;
        s2e_assert(s2e_plugin_loaded("Probe") && s2e_plugin_loaded("HostFiles") && !s2e_plugin_loaded("Lua"));
        s2e_assert(s2e_invoke_plugin("Lua", &command, 8) == 3 && s2e_invoke_plugin("HostFiles", &command, 8) == 4);
        s2e_assert(s2e_invoke_plugin(0, &command, 8) == 2);
        return s2e_invoke_plugin("Probe", &command, 8) + command;"#;
    let shell = Shell::new();
    shell.run(&format!("--plugin {}", dylib("s2e_probe").display()), &guest(body)).exits(0);
    assert_eq!(shell.outcomes(), ["8".into()].into());
}

#[test]
fn host_files_read_and_write_the_paths_own_files() {
    let body = r#"char bytes[8], again[8]; int in = s2e_open("input"), out = s2e_create("output");
        s2e_assert(s2e_read(in, bytes, 1) == 1 && s2e_read(in, bytes + 1, 7) == 1 && s2e_read(in, bytes, 1) == 0);
        s2e_assert(s2e_write(out, bytes, 2) == 2 && s2e_write(in, bytes, 1) == -1 && s2e_open("none") == -1);
        s2e_assert(s2e_close(out) == 0 && s2e_close(out) == -1);
        s2e_assert(read(open("output", O_RDONLY), again, 8) == 2); return again[1] == 'k';"#;
    let shell = Shell::new();
    shell.run("--sym-file input:2", &guest(body)).exits(0);
    assert_eq!((shell.tests().len(), bytes(&shell.test("1")["files"]["input"])[1]), (2, b'k'));
    assert!(!shell.path("output").exists());
}

#[test]
fn without_the_guest_api_the_instruction_does_what_the_cpu_does() {
    let (shell, target) = (Shell::new(), guest("return s2e_check();"));
    shell.run("--plugin guest:enabled=false", &target).exits(1);
    shell.assert_proved(&["SIGILL"]);
}

#[test]
fn sym_args_makes_arguments_symbolic_in_place() {
    let target = program("int main(int c, char **v) { return v[1][0] == 'k' ? 1 : v[2][1] == 'z' ? 2 : 0; }");
    let shell = Shell::new();
    let mut command = shell.run_command("", &target);
    Ran::of(command.args(["ab", "cd"]).env("S2E_SYM_ARGS", "2 2 7 x 1"))
        .exits(0)
        .says("no argument 7")
        .says("x is no number");
    shell.assert_proved(&["0", "2"]);
    assert_eq!(shell.test("0")["args"], json!(["6162", "6364"]));
    assert!(shell.read("s2e-last/debug.txt").contains("v0_arg2_0 = {0x63, 0x64}; (string) \"cd\""));

    let target = program("int main(int c, char **v) { return v[0][0] == 'k'; }");
    shell.run("--env S2E_SYM_ARGS=0", &target).exits(0);
    assert_eq!(
        (bytes(&shell.test("1")["variables"]["arg0"])[0], &shell.test("1")["replayable"]),
        (b'k', &json!(false))
    );
}
