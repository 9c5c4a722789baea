//! The machine's own programs: the first few paths of each one of `cargo bench --bench campaign`, and Python.

#[path = "../../benches/campaign/programs.rs"]
mod programs;
#[path = "../../benches/campaign/trial.rs"]
#[expect(dead_code, reason = "only the benchmark looks at the time")]
mod trial;

use trial::Trial;

use crate::support::{Shell, bytes, has_tool, program_with};

const PARTS: usize = 2;

fn campaign(part: usize) {
    let mut faults = Vec::new();
    for subject in programs::subjects().iter().skip(part).step_by(PARTS).filter(|subject| has_tool(subject.name)) {
        // Each path of `file` tries thousands of patterns.
        let paths = if subject.name == "file" { "1" } else { "6" };
        let trial =
            Trial::run(subject, ["--max-paths", paths], 3).unwrap_or_else(|error| panic!("{}: {error}", subject.name));
        assert!(trial.replayed > 0, "{}", subject.name);
        faults.extend(trial.faults().iter().map(|fault| format!("{}: {fault}", subject.name)));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn the_first_half_of_the_campaign() {
    campaign(0);
}

#[test]
fn the_second_half_of_the_campaign() {
    campaign(1);
}

#[test]
fn python_runs_to_its_end() {
    if has_tool("/usr/bin/python3") {
        let shell = Shell::new();
        shell.run_with("--sym-stdin 0", "/usr/bin/python3", &["-c", "print(1)"]).exits(0);
        shell.assert_proved(&["0"]);
        assert_eq!(bytes(&shell.test("0")["stdout"]), b"1\n");
    }
}

#[test]
fn strtod_on_symbolic_digits() {
    let shell = Shell::new();
    shell.run_with("--sym-arg-pattern 0.0?", "timeout", &["@@", "/bin/true"]).exits(0);
    assert_eq!(shell.summary()["complete"], true);
    assert!(shell.outcomes().contains("0") && shell.outcomes().contains("125"), "{:?}", shell.outcomes());
}

#[test]
fn every_case_of_a_switch_comes_early_though_a_loop_follows_each() {
    let cases: String = (0..24).map(|case| format!("case {case}: puts(\"case {case}\"); break;")).collect();
    let text = format!(
        "int main() {{
            unsigned char in[40]; volatile int count = 0;
            read(0, in, 40);
            switch (in[0]) {{ {cases} }}
            for (int i = 1; i < 40; i++) if (in[i] == 'x') count++;
        }}"
    );
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", &text));
    shell.run("-j 1 --sym-stdin 40 --max-paths 40", &program).exits(0);
    let outputs: std::collections::BTreeSet<_> = shell.tests().iter().map(|test| bytes(&test["stdout"])).collect();
    assert_eq!(outputs.len(), 25);
}

#[test]
fn a_length_that_moves_a_cursor_becomes_concrete() {
    let text = "char buffer[512], *cursor = buffer;
        int main(int argc, char **argv) {
            cursor += strlen(argv[1]);
            for (int i = 0; i < 400; i++) *cursor++ = 'x';
            return buffer[401] == 'x';
        }";
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", text));
    shell.run("--sym-arg 4", &program).exits(0);
    shell.assert_proved(&["0", "1"]);
    assert!(queries(&shell) < 200, "{}", queries(&shell));
}

#[test]
fn a_cursor_that_moves_by_a_comparison_stays_concrete() {
    let text = r#"char **next; volatile int sum;
        int accept(char *word) { int matches = !strcmp(*next, word); next += matches; return matches; }
        int main(int argc, char **argv) {
            next = argv + 1;
            int code = accept("(") ? 1 : accept("+") ? 2 : 3;
            for (int i = 0; i < 400; i++) sum += **next;
            return code;
        }"#;
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", text));
    shell.run_with("--sym-arg 2", &program, &["@@", "last"]).exits(0);
    shell.assert_proved(&["1", "2", "3"]);
    assert!(queries(&shell) < 100, "{}", queries(&shell));
}

fn queries(shell: &Shell) -> u64 {
    shell.summary()["statistics"]["solver"].as_object().unwrap().values().filter_map(|count| count.as_u64()).sum()
}

#[test]
fn the_machine_has_an_uptime_a_load_and_no_login() {
    let shell = Shell::new();
    shell.run_with("--sym-stdin 0", "cat", &["/proc/uptime", "/proc/loadavg", "/proc/self/loginuid"]).exits(0);
    let output = String::from_utf8(bytes(&shell.test("0")["stdout"])).unwrap();
    assert_eq!(Vec::from_iter(output.lines().map(|line| line.split(' ').count())), [2, 5, 1], "{output}");
}

#[test]
fn every_option_comes_early_though_a_loop_follows_each() {
    let text = r#"int main(int argc, char **argv) {
        unsigned char in[40]; volatile int count = 0;
        int option = getopt(argc, argv, ":ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        read(0, in, 40);
        for (int i = 0; i < 40; i++) if (in[i] == 'x') count++;
        return option;
    }"#;
    let (shell, program) = (Shell::new(), program_with("cc -O0 -w", text));
    shell.run("-j 1 --sym-stdin 40 --sym-arg-pattern=-? --max-paths 50", &program).exits(0);
    let outcomes = shell.outcomes();
    assert!((b'A'..=b'Z').all(|option| outcomes.contains(&option.to_string())), "{outcomes:?}");
}

#[test]
fn tac_seeks_to_the_end_of_a_folder() {
    let shell = Shell::new();
    shell.run_with("--sym-stdin 0", "tac", &["."]).exits(0);
    assert!(shell.outcomes().iter().eq(["1"]), "{:?}", shell.outcomes());
}
