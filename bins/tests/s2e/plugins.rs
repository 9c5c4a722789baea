//! Coverage, the fork limiter, the function monitor and the statistics.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use s2e_examples::compile;
use serde_json::{Value, json};

use crate::support::{Ran, Shell, has_tool, program, reading};

const BRANCHES: &str = "int never(void) { return 1; }
int main() {
    char c; read(0, &c, 1);
    if (c == 'a')
        return 1;
    if (c == 'a')
        return never();
    return 0;
}";

fn blocks(shell: &Shell, file: &str) -> BTreeSet<[u64; 3]> {
    let json: Value = shell.read(&format!("s2e-last/{file}")).parse().unwrap();
    let [blocks] = &json.as_object().unwrap().values().collect::<Vec<_>>()[..] else { panic!("{json}") };
    serde_json::from_value((*blocks).clone()).unwrap()
}

#[test]
fn genhtml_renders_the_lines_that_some_input_reaches() {
    let (shell, source) = (Shell::new(), format!("#include <unistd.h>\n{BRANCHES}"));
    fs::write(shell.path("branches.c"), source).unwrap();
    shell.run("--sym-stdin 1 --plugin coverage", &compile(shell.path("branches.c")).unwrap()).exits(0);
    let info = shell.read("s2e-last/coverage.info");
    let lines = |hit| info.lines().filter_map(|line| line.strip_prefix("DA:")?.strip_suffix(hit)).collect::<Vec<_>>();
    assert_eq!((lines(",1"), lines(",0")), (vec!["3", "4", "5", "6", "7", "9", "10"], vec!["2", "8"]));
    assert!(info.contains("FNDA:0,never") && info.contains("FNDA:1,main"));
    if has_tool("genhtml") {
        let mut genhtml = Command::new("genhtml");
        Ran::of(genhtml.args(["-o", "html", "s2e-last/coverage.info"]).current_dir(shell.path(".")))
            .exits(0)
            .says("7 of 9 lines");
    }
}

#[test]
fn the_three_formats_and_each_states_file_agree() {
    let (shell, target) = (Shell::new(), program(BRANCHES));
    shell.run("--sym-stdin 1 --plugin coverage:per-state=true", &target).exits(0);
    let states = [0, 1].map(|id| blocks(&shell, &format!("tbcoverage-{id}.json")));
    assert!(!states[0].is_subset(&states[1]) && !states[1].is_subset(&states[0]) && !states[0].is_disjoint(&states[1]));

    shell.run("--sym-stdin 1 --plugin coverage", &target).exits(0);
    let all = blocks(&shell, "tbcoverage-0.json");
    let bytes = |blocks: &BTreeSet<[u64; 3]>| -> BTreeSet<_> {
        blocks.iter().flat_map(|&[start, _, size]| start..start + size).collect()
    };
    assert_eq!(bytes(&all), bytes(&(&states[0] | &states[1])));

    let drcov = fs::read(shell.path("s2e-last/coverage.drcov")).unwrap();
    let (head, table) = drcov.split_at(drcov.len() - 8 * all.len());
    assert!(
        head.starts_with(b"DRCOV VERSION: 2\n") && head.ends_with(format!("BB Table: {} bbs\n", all.len()).as_bytes())
    );
    let entries = table.as_chunks().0.iter().map(|&entry| u64::from_le_bytes(entry));
    assert!(entries.eq(all.iter().map(|[start, _, size]| start | size << 32)));
}

#[test]
fn the_fork_limiter_counts_each_address_over_all_paths() {
    let (shell, target) =
        (Shell::new(), reading("int sum = 0; for (int i = 0; i < 4; i++) if (in[i] == 'x') sum++; return sum;"));
    shell.run("--plugin fork-limiter:max=5", &target).exits(0).says("Incomplete: fork vetoed");
    let summary = shell.summary();
    assert_eq!(
        (&summary["paths"], &summary["incomplete"]["fork vetoed"]),
        (&json!(6), &summary["plugins"]["fork-limiter"]["vetoes"])
    );
    shell.assert_replays();
    shell.run("--plugin ForkLimiter:maxForkCount=-1", &target).exits(0);
    assert_eq!((shell.tests().len(), &shell.summary()["complete"]), (16, &json!(true)));
}

#[test]
fn the_function_monitor_pairs_calls_with_returns() {
    let text = "#include <setjmp.h>\njmp_buf back; int down(int n) { return n ? 2 * down(n - 1) : 1; } void leave(void) { longjmp(back, 1); }
        int main() { if (!setjmp(back)) leave(); return down(2) + atoi(\"3\"); }";
    let (shell, target) = (Shell::new(), program(text));
    shell.run("--plugin function-monitor:function=down,function=leave,function=getpid,arguments=1", &target).exits(0);
    let debug = shell.read("s2e-last/debug.txt");
    let lines: Vec<_> = debug.lines().skip(1).map(|line| line.split_once("] ").unwrap().1).collect();
    assert_eq!(
        lines,
        [
            "call down(0x2)",
            "call down(0x1)",
            "call down(0x0)",
            "down returns 0x1",
            "down returns 0x2",
            "down returns 0x4"
        ]
    );
    shell.run("--plugin function-monitor", &target).exits(0);
    let counts = &shell.summary()["plugins"]["function-monitor"];
    assert_eq!(
        ["main", "down", "leave"].map(|name| [&counts[name]["calls"], &counts[name]["returns"]]),
        [[1, 1], [3, 3], [1, 0]]
    );
}

#[test]
fn stats_has_a_row_each_second_and_the_last_is_the_summarys() {
    let shell = Shell::new();
    shell.run("--timeout 2.5 --plugin stats", &reading("if (in[0] == 1) return 1; for (;;) {}")).exits(0);
    let text = shell.read("s2e-last/stats.csv");
    let rows: Vec<Vec<_>> = text.lines().map(|row| row.split(',').collect()).collect();
    assert!(rows.len() >= 3 && rows.iter().all(|row| row.len() == rows[0].len()), "{text}");
    let last = |name| rows[rows.len() - 1][rows[0].iter().position(|it| *it == name).unwrap()].parse::<u64>().unwrap();
    let statistics = &shell.summary()["statistics"];
    assert_eq!(
        ["forks", "paths", "instructions"].map(|it| &statistics[it]),
        ["Forks", "CompletedPaths", "Instructions"].map(last)
    );
}
