//! `--trace`, the reader, and `forkprofiler`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use s2e_examples::{compile_with, source};
use s2e_plugins::trace::messages::MemoryAccess;
use s2e_plugins::trace::{Entry, Item, Reader};

use crate::support::{Ran, Shell, bytes, guest_compiler, has_tool, program, reading};

const TRACE: &str = "s2e-last/ExecutionTracer.dat";

fn forkprofiler(shell: &Shell, arguments: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_forkprofiler"));
    Ran::of(command.args(arguments.split_whitespace()).current_dir(shell.path(".")))
}

fn entries(shell: &Shell) -> Vec<Entry> {
    Reader::new(fs::File::open(shell.path(TRACE)).unwrap()).map(Result::unwrap).collect()
}

fn rows(shell: &Shell, folder: &str) -> Vec<Vec<String>> {
    let text = shell.read(&format!("{folder}/forkprofile.txt"));
    assert_eq!(text.lines().next(), Some("#Pc      \tModule\tForkCnt\tSource\tFunction\tLine"));
    text.lines().skip(1).map(|row| row.split('\t').map(String::from).collect()).collect()
}

#[test]
fn the_fork_profile_names_the_lines_of_the_maze() {
    let (shell, maze) = (Shell::new(), compile_with(&guest_compiler("-O0"), "guest/maze.c").unwrap());
    shell.run("--trace", &maze).exits(0);
    forkprofiler(&shell, &format!("-outputdir=s2e-last/ -trace={TRACE}")).exits(0).says("Forks: 23");
    let (path, rows) = (source("guest/maze.c"), rows(&shell, "s2e-last"));
    let text = fs::read_to_string(&path).unwrap();
    let expected = [("2", "s2e_fork_count(2)"), ("7", "/* up */"), ("7", "/* down */"), ("7", "/* left */")];
    assert_eq!(rows.len(), expected.len());
    for (row, (count, code)) in rows.iter().zip(expected) {
        let line = text.lines().position(|line| line.contains(code)).unwrap() + 1;
        assert_eq!(row[1..], ["maze", count, path.to_str().unwrap(), "main", &line.to_string()]);
        assert!(row[0].len() == 10 && row[0].starts_with("0x0000"));
    }

    let tree = shell.read("s2e-last/statetree.dot");
    assert!(tree.starts_with(&format!(
        "digraph G {{\ns0_0 [label=\"{}\" style=filled fillcolor=\"#ff0000\"];\n",
        &rows[1][0][6..]
    )));
    let targets: BTreeSet<_> = tree.lines().filter_map(|line| line.split_once("->")?.1.strip_suffix(';')).collect();
    let nodes: Vec<_> = tree.lines().filter_map(|line| Some(line.split_once(" [")?.0)).collect();
    assert!(targets.len() == 46 && nodes.len() == 23 && nodes[1..].iter().all(|node| targets.contains(node)));
    if has_tool("dot") {
        Ran::of(Command::new("dot").arg("-Tsvg").arg(shell.path("s2e-last/statetree.dot"))).exits(0).says("<svg");
    }

    // The program has moved, and the trace is found without being named.
    fs::create_dir(shell.path("moved")).unwrap();
    fs::copy(&maze, shell.path("moved/maze")).unwrap();
    drop(maze);
    forkprofiler(&shell, "-outputdir s2e-last").exits(0).says("give its folder with -moddir");
    assert_eq!(self::rows(&shell, "s2e-last")[0][3..], ["?", "?", "0"]);
    forkprofiler(&shell, "--outputdir s2e-last -moddir=moved").exits(0);
    assert_eq!(self::rows(&shell, "s2e-last"), rows);
}

#[test]
fn a_trace_keeps_the_rules_of_s2es_readers() {
    let shell = Shell::new();
    let target =
        program("int main(int c, char **v) { return getchar() == 'x' ? 1 : c > 1 && v[1][0] == 'y' ? 2 : 0; }");
    shell.run("--trace --sym-stdin 1 --sym-args 0 2 1", &target).exits(0);
    let (mut modules, mut inputs) = (BTreeMap::from([(0, Vec::new())]), Vec::new());
    for Entry { header, item, .. } in entries(&shell) {
        let own = modules.get_mut(&header.state_id).expect("a fork has named the state");
        match item {
            Item::ModuleLoad(module) => {
                for section in module.sections {
                    let range = section.runtime_load_base..section.runtime_load_base + u64::from(section.size);
                    assert!(
                        !range.is_empty()
                            && own
                                .iter()
                                .all(|it: &std::ops::Range<u64>| it.end <= range.start || range.end <= it.start)
                    );
                    own.push(range);
                }
            }
            Item::Fork(fork) => {
                let (own, new) = (own.clone(), fork.children.iter().copied().max().unwrap());
                assert!(own.iter().any(|range| range.contains(&header.pc)));
                assert!(fork.children.len() == 2 && fork.children.contains(&header.state_id) && new > header.state_id);
                assert!(modules.insert(new, own).is_none());
            }
            Item::TestCase(case) => inputs.push((case.items[0].key.clone(), case.items[0].value.clone())),
            other => assert!(matches!(other, Item::OsInfo(_)), "{other:?}"),
        }
    }
    let tests = shell.tests();
    assert_eq!(inputs, tests.iter().map(|test| ("v0_stdin_0".into(), bytes(&test["stdin"]))).collect::<Vec<_>>());
    assert_eq!((modules.len(), tests.len()), (8, 8));
}

#[test]
fn blocks_accesses_counts_and_switches_come_on_request() {
    let shell = Shell::new();
    let target = reading("static volatile short cell; cell = 0x1234; cell += in[0]; return in[1] == 'x';");
    shell
        .run("--plugin tracer:blocks=true,registers=true,memory=true,instructions=true,switches=true", &target)
        .exits(0);
    let items: Vec<_> = entries(&shell).into_iter().map(|entry| entry.item).collect();
    let accesses =
        items.iter().filter_map(|item| if let Item::MemoryAccess(access) = item { Some(access) } else { None });
    let words: Vec<_> = accesses.filter(|access| access.size == 2).map(|access| (access.value, access.flags)).collect();
    let write = MemoryAccess::WRITE;
    assert_eq!(words, [(0x1234, write), (0x1234, 0), (0x1234 + u64::from(b'a'), write | MemoryAccess::SYMBOLIC_VALUE)]);
    let count = |is_kind: fn(&Item) -> bool| items.iter().filter(|item| is_kind(item)).count();
    assert_eq!(
        count(|item| matches!(item, Item::Block(_))),
        count(|item| matches!(item, Item::BlockStart(it) if it.regs.values.len() == 16))
    );
    assert!(count(|item| matches!(item, Item::Block(block) if block.tb_type == 8)) > 0);
    assert_eq!(count(|item| matches!(item, Item::InstructionCount(it) if it.count > 1000)), 2);
    assert!(count(|item| matches!(item, Item::StateSwitch(it) if it.new_state == 1)) > 0);
}

#[test]
fn damage_gives_what_came_before_it_and_its_offset() {
    let shell = Shell::new();
    shell.run("--trace", &reading("return (in[0] == 1 ? 1 : 0) + (in[1] == 2 ? 2 : 0);")).exits(0);
    let (whole, good) = (fs::read(shell.path(TRACE)).unwrap(), entries(&shell));
    for length in 0..whole.len() {
        let read: Vec<_> = Reader::new(&whole[..length]).collect();
        let next = good.iter().rposition(|entry| entry.offset <= length as u64).unwrap();
        assert!(read.iter().flatten().eq(&good[..next]));
        let damage = read.last().and_then(|last| Some(last.as_ref().err()?.offset));
        assert_eq!(damage, Some(good[next].offset).filter(|&offset| offset < length as u64));
    }
    for (position, byte) in (0..whole.len()).flat_map(|position| [(position, 0), (position, 0xff)]) {
        let mut damaged = whole.clone();
        damaged[position] = byte;
        let (mut profile, intact) =
            (s2e_plugins::trace::ForkProfile::default(), good.partition_point(|it| it.offset <= position as u64) - 1);
        let read: Vec<_> = Reader::new(&damaged[..]).flatten().collect();
        assert_eq!(read[..intact], good[..intact]);
        read.into_iter().for_each(|entry| profile.add(entry));
    }

    let second_fork = good.iter().filter(|entry| matches!(entry.item, Item::Fork(_))).nth(1).unwrap().offset;
    fs::write(shell.path("cut"), &whole[..second_fork as usize + 9]).unwrap();
    forkprofiler(&shell, "-trace=cut")
        .exits(1)
        .says(&format!("cut: the entry at offset {second_fork} is cut short"))
        .says("Forks: 1,");
    forkprofiler(&shell, "-trace=s2e-last/run.json").exits(1).says("offset 0 does not start with the magic number");
    forkprofiler(&shell, "-trace=none").exits(2).says("cannot read none");
    forkprofiler(&shell, "").exits(2).says("has no trace");
}

#[test]
fn the_traces_of_workers_add_up_and_a_missing_one_is_named() {
    let shell = Shell::new();
    shell
        .run("--trace", &reading("int sum = 0; for (int i = 0; i < 3; i++) if (in[i] == 'x') sum++; return sum;"))
        .exits(0);
    forkprofiler(&shell, "-outputdir=s2e-last").exits(0).says("Forks: 7,");
    let (whole, entries) = (fs::read(shell.path(TRACE)).unwrap(), entries(&shell));
    let middle = entries.iter().filter(|entry| matches!(entry.item, Item::Fork(_))).nth(3).unwrap().offset;
    for (worker, part) in [("2", &whole[..middle as usize]), ("10", &whole[middle as usize..])] {
        fs::create_dir_all(shell.path("run").join(worker)).unwrap();
        fs::write(shell.path("run").join(worker).join("ExecutionTracer.dat"), part).unwrap();
    }
    for traces in ["", "-trace=run/2/ExecutionTracer.dat -trace=run/10/ExecutionTracer.dat"] {
        forkprofiler(&shell, &format!("-outputdir=run {traces}")).exits(0);
        for file in ["forkprofile.txt", "statetree.dot"] {
            assert_eq!(shell.read(&format!("run/{file}")), shell.read(&format!("s2e-last/{file}")));
        }
    }
    forkprofiler(&shell, "-trace=run/2/ExecutionTracer.dat").exits(1).says("run/10/ExecutionTracer.dat was not given");
}
