//! `s2e report`, the history that it rests on, and `s2e completions`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use s2e_core::run::{Event, Results};
use s2e_examples::Compiled;

use crate::support::{Ran, Shell, has_tool, program, program_with, reading};

const BRANCHES: &str = "for (int i = 0; i < n; i++) if (in[i] == 'x') argc++; else if (in[i] == 'y') argc--;";

/// Compiles C text from a file that stays, for the report to show.
fn program_beside_source(shell: &Shell, text: &str) -> Compiled {
    fs::write(shell.path("program.c"), text).unwrap();
    program(&format!("#line 1 {:?}\n{text}", shell.path("program.c")))
}

fn report(shell: &Shell) -> String {
    shell.s2e("report s2e-last").exits(0).says("s2e-last/report.html");
    shell.read("s2e-last/report.html")
}

/// Each piece of `page` that lies between `start` and `end`.
fn between<'a>(page: &'a str, start: &str, end: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    Vec::from_iter(page.split(start).skip(1)).into_iter().map(move |rest| rest.split(end).next().unwrap())
}

/// The text of some HTML, with a space for each run of tags.
fn text_of(html: &str) -> String {
    let pieces = html.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text).trim());
    let text = Vec::from_iter(pieces.filter(|piece| !piece.is_empty())).join(" ");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

#[track_caller]
fn assert_says(page: &str, section: &str, texts: &[&str]) {
    let found = text_of(between(page, &format!(" id=\"{section}\">"), "</section>").next().unwrap());
    texts.iter().for_each(|text| assert!(found.contains(text), "{text:?} is not in:\n{found}"));
}

/// The page as Chromium has it after loading.
fn in_browser(shell: &Shell) -> Option<String> {
    has_tool("chromium").then(|| {
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --dump-dom";
        let mut chromium = Command::new("chromium");
        chromium.args(flags.split(' ')).arg(format!("--user-data-dir={}", shell.path("profile").display()));
        // It refuses to start its sandbox as root.
        chromium.args((fs::metadata(shell.path("")).unwrap().uid() == 0).then_some("--no-sandbox"));
        chromium.arg(format!("file://{}", shell.path("s2e-last/report.html").display()));
        String::from_utf8(Ran::of(&mut chromium).exits(0).0.stdout).unwrap()
    })
}

#[test]
fn a_default_run_answers_every_question() {
    let shell = Shell::new();
    let program = program_beside_source(
        &shell,
        "unsigned char in[4]; volatile int count;
         void never(void) { count = 7; }
         int main(void) {
             read(0, in, 4);
             if (in[0] == 'c') {
                 *(volatile int *)8 = 0;
                 count = 1;
             }
             if (in[0] == 'u') asm(\"lar %eax, %eax\");
             for (int i = 1; i < 3; i++) if (in[i] == 'x') count++;
             if (count == 2 && in[3] * in[0] == 77 * 79) return 3;
             if (count > 5) never();
         }",
    );
    shell.run("", &program).exits(1).says("s2e report s2e-out-0");
    let page = report(&shell);
    assert_says(&page, "crashes", &["SIGSEGV main+", "program.c:6", "Input stdin \"c", "s2e replay /"]);
    assert_says(&page, "coverage", &["The last of it was new after", "Functions that no path reached", " never"]);
    assert_says(&page, "forks", &["6 forks at 4 places", "Place 3 main program.c:10"]);
    assert_says(&page, "solver", &["main program.c:11"]);
    assert_says(&page, "unexplored", &["unsupported instruction 1 path", "program.c:9", "--stub"]);
    assert_says(&page, "tree", &["7 start 7 main program.c:5", "1 × SIGSEGV", "1 × exit 3"]);
    assert!(!page.contains("id=\"gaps\""));

    // The line after the crash is in the same block, and never ran.
    let source = between(&page, "<div class=\"source\">", "</ol>").next().unwrap();
    let lines = |class: &str| Vec::from_iter(between(source, &format!("<li class={class:?}>"), "</li>").map(text_of));
    assert_eq!(lines("none"), ["void never(void) { count = 7; }", "count = 1;"]);
    assert_eq!(lines("some"), ["if (count > 5) never();"]);
}

#[test]
fn the_tree_is_the_same_with_workers_and_after_resume() {
    let program = reading(BRANCHES);
    let tree = |options: &str, resumes: &[&str]| {
        let shell = Shell::new();
        shell.run(&format!("--sym-stdin 10 {options}"), &program).exits(0);
        for options in resumes {
            assert_says(
                &report(&shell),
                "unexplored",
                &["path limit", "Paths that were still waiting", "s2e resume /"],
            );
            shell.s2e(&format!("resume s2e-last {options}")).exits(0);
        }
        let history = Results::open(shell.path("s2e-last")).unwrap().history().unwrap();
        let child = |event: &Event| if let Event::Fork { child, .. } = *event { child } else { panic!("{event:?}") };
        let states = BTreeSet::from_iter(history.events.iter().map(child).chain([0]));
        assert_eq!((states.len(), history.events.len() + 1), (3usize.pow(10), states.len()));
        assert_eq!(BTreeSet::from_iter(history.tests.iter().map(|&(_, state)| state)), states);
        assert!(history.tests.iter().map(|&(test, _)| test).eq(0..states.len() as u64));

        let page = report(&shell);
        assert!(page.len() < 1 << 20 && !page.contains("id=\"gaps\""), "{}", page.len());
        assert_says(&page, "tree", &["59,049 start"]);
        let coverage = text_of(between(&page, "The paths ran", "of the program").next().unwrap());
        (coverage, text_of(between(&page, "id=\"forks\">", "</section>").next().unwrap()), shell.summary())
    };
    let (coverage, forks, _) = tree("-j 1", &[]);
    let shared = tree("-j 1 --max-paths 100", &["-j 2 --max-paths 30000", "-j 3 --max-paths 100000"]);
    assert!(shared.2["workers"]["started"].as_u64() > Some(1));
    assert_eq!((shared.0, shared.1), (coverage, forks));
}

#[test]
fn paths_without_a_test_are_told_apart() {
    let shell = Shell::new();
    let program = reading("if (in[0] == 'a') puts(\"no\"); if (argv[1][0] == 0 && argv[1][1] == 'q') return 1;");
    shell.run("--sym-stdin 1 --sym-arg 2 --avoid-output no", &program).exits(0);
    let page = report(&shell);
    assert_says(&page, "tree", &["× avoided"]);
    assert!(!page.contains("waiting"));
}

#[test]
fn names_and_output_stay_text_and_the_commands_work() {
    const NASTY: &str = "<img src=x onerror=alert(1)>'\"$(touch owned)`\u{202e}\n";
    let (shell, folder) = (Shell::new(), format!("out{NASTY}"));
    let built = program_beside_source(
        &shell,
        r#"void crash(void) asm("\"<script>alert(1)</script>\"");
           void crash(void) { fputs("</pre><script>alert(2)</script>\33[2J", stderr); abort(); }
           int main(int argc, char **argv) {
               char in[8];
               if (read(0, in, 8) == 8 && !memcmp(in, "-%s'\\\0\377\n", 8) && !strcmp(argv[2], "'\1\n")
                   && !strcmp(argv[1], "a b$HOME") && !strcmp(getenv("K"), "<i>\"")) crash(); // </ol><svg onload=alert(3)>
           }"#,
    );
    let program = shell.path(&NASTY.replace('=', ""));
    fs::copy(&built, &program).unwrap();
    let mut run = shell.command("run --sym-stdin 8 --sym-arg 3 --env K=<i>\" --output-dir");
    Ran::of(run.args([&folder, "--"]).arg(&program).arg("a b$HOME")).exits(1);
    std::os::unix::fs::symlink(&folder, shell.path("s2e-last")).unwrap();
    let page = report(&shell);
    assert!(!page.contains(['\x1b', '\u{202e}']));

    let page = in_browser(&shell).unwrap_or(page);
    assert_says(&page, "crashes", &["<script>alert(1)</script>+0x", r"</pre><script>alert(2)</script>\x1b[2J"]);
    assert_says(&page, "coverage", &["// </ol><svg onload=alert(3)>"]);
    let elements = between(&page, "<body>", "</body>").next().unwrap();
    assert!(["<script", "<img", "<svg onload", "<i>"].iter().all(|tag| !elements.contains(tag)), "{elements}");

    let bin = Path::new(env!("CARGO_BIN_EXE_s2e")).parent().unwrap();
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let run = |command: &str| {
        Ran::of(Command::new("bash").args(["-c", &text_of(command)]).env("PATH", &path).current_dir(shell.path("")))
    };
    let [replay, direct] = Vec::from_iter(between(&page, "<pre class=\"command\">", "</pre>"))[..] else { panic!() };
    run(replay).exits(0).says("agrees with 1 of 1");
    let status = run(direct).says("alert(2)").0.status;
    assert_eq!(status.code().or(status.signal().map(|signal| 128 + signal)), Some(128 + libc::SIGABRT));
    assert!(!shell.path("owned").exists());
}

#[test]
fn only_source_files_are_put_into_the_page() {
    let shell = Shell::new();
    fs::write(shell.path("key"), "secret\n").unwrap();
    std::os::unix::fs::symlink("key", shell.path("key.c")).unwrap();
    let named = |name: &str| format!("#line 1 {:?}\n", shell.path(name));
    let program = program(&format!("{}int f() {{}}\n{}int main() {{}}", named("key"), named("key.c")));
    shell.run("", &program).exits(0);
    let page = report(&shell);
    assert_says(&page, "coverage", &["key.c 1 of 1 line", "key 0 of 1 line"]);
    assert!(!page.contains("secret"));
}

#[test]
fn a_checkers_bug_a_childs_crash_and_a_goal_are_shown() {
    let shell = Shell::new();
    let program =
        reading("char *p = malloc(1); if (in[0] == 'b') p[1] = 0; if (in[0] == 'c' && !fork()) abort(); wait(0);");
    shell.run("--sym-stdin 1 --plugin heap-checker", &program).exits(1);
    assert_says(&report(&shell), "crashes", &["Bug main+", "Crash of a child main+", "printf 'b' |", "printf 'c' |"]);
    shell.run("--sym-stdin 1 --find fork", &program).exits(0);
    assert_says(&report(&shell), "found", &["Input stdin \"c\""]);
}

#[test]
fn a_stripped_program_has_functions_by_address() {
    let shell = Shell::new();
    let program = program_with("cc -O1 -s", "int main() { return getchar() == 1 ? puts(\"one\") : 0; }");
    shell.run("", &program).exits(0);
    assert_says(&report(&shell), "coverage", &["100% (at 0x", "no debug information"]);
}

#[test]
fn a_folder_that_lacks_something_gets_a_report_that_says_so() {
    let (shell, program) = (Shell::new(), reading("if (in[0] == 'c') abort();"));
    shell.run("", &program).exits(1);
    let gaps = |texts: &[&str]| {
        let page = report(&shell);
        assert_says(&page, "gaps", texts);
        assert_says(&page, "crashes", &["SIGABRT", "program.c:1", "Input stdin \"c"]);
    };
    fs::remove_file(shell.path("s2e-last/summary.json")).unwrap();
    gaps(&["The run was killed"]);

    let mut bytes = fs::read(&program).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&program, bytes).unwrap();
    gaps(&["program has changed or gone"]);
    assert_says(&report(&shell), "forks", &["1 program+0x"]);
    fs::remove_file(&program).unwrap();
    gaps(&["program has changed or gone"]);

    let (path, mut random) = (shell.path("s2e-last/history.bin"), fastrand::Rng::with_seed(1));
    let history = fs::read(&path).unwrap();
    for _ in 0..40 {
        let mut damaged = history.clone();
        damaged[random.usize(..history.len())] = random.u8(240..);
        fs::write(&path, damaged).unwrap();
        gaps(&[]);
    }
    fs::write(&path, &history[..history.len() - 1]).unwrap();
    gaps(&["history.bin is damaged"]);
    fs::remove_file(&path).unwrap();
    gaps(&["no history.bin"]);
    fs::write(shell.path("s2e-last/tests.jsonl"), shell.read("s2e-last/tests.jsonl") + "nonsense\n").unwrap();
    gaps(&["line 3 is no test"]);

    shell.s2e("report nowhere").exits(2).says("nowhere/run.json");
    shell.s2e("report s2e-last -o nowhere/page").exits(2).says("cannot write nowhere/page");
}

#[test]
fn bash_completes_commands_and_options() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    "_$1" "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "[${COMPREPLY[*]}]""#;
    let complete =
        |binary, line: &str| Ran::of(Command::new("bash").args(["-c", script, binary]).args(line.split(' ')));
    complete(env!("CARGO_BIN_EXE_s2e"), "s2e repo").says("[report]");
    complete(env!("CARGO_BIN_EXE_s2e"), "s2e run --find-o").says("[--find-output]");
    complete(env!("CARGO_BIN_EXE_sew"), "sew ch").says("[check]");
}
