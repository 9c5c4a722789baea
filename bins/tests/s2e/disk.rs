//! A disk that is full or read-only, output that leads nowhere, and large files that change.

use std::fs::{self, File};

use crate::support::{Ran, Shell, reading, wait_until};
use crate::workers::{Workload, bytes_of_tests, quietly};

#[test]
fn a_full_disk_keeps_whole_tests_and_the_run_goes_on_elsewhere() {
    let workload = Workload::new("branches", 13);
    for workers in [1, 2] {
        let shell = Shell::new();
        let script = format!(
            r#"mkdir small; mount -t tmpfs -o size=512k none small
            "$S2E" run --max-paths 100 {} --output-dir small/out -- {}
            cp small/out/tests.jsonl before
            "$S2E" resume small/out -j {workers} || echo "status $?"
            cp -r small/out s2e-last"#,
            workload.input,
            workload.program.path().display(),
        );
        let ran = Ran::of(&mut shell.with_mounts(&script)).exits(0).says("status 2");
        ran.says("No space left on device").says("`s2e resume small/out` goes on");
        let (before, kept) = (shell.read("before"), shell.read("s2e-last/tests.jsonl"));
        assert!(kept.starts_with(&before) && kept.len() > 300 << 10 && kept.ends_with("}\n"));
        shell.s2e("show s2e-last 2000").exits(0);
        shell.s2e("resume s2e-last").exits(0);
        workload.assert_each_once(&shell, 1 << 13);
    }
}

#[test]
fn a_report_that_finds_no_room_leaves_the_earlier_one() {
    let shell = Shell::new();
    shell.run("", &reading("if (in[0]) return 1;")).exits(0);
    let script = r#"mkdir small; mount -t tmpfs -o size=8k none small; echo earlier > small/page
        "$S2E" report s2e-last -o small/page || echo "status $?"; cp small/page page; ls -A small > names"#;
    Ran::of(&mut shell.with_mounts(script)).says("status 2").says("No space left on device");
    assert_eq!([shell.read("page"), shell.read("names")], ["earlier\n", "page\n"]);
}

#[test]
fn a_read_only_folder_is_named_and_can_still_be_read() {
    let (shell, program) = (Shell::new(), reading("if (in[0]) return 1;"));
    shell.run("--max-paths 1 --output-dir locked/out", &program).exits(0);
    let locked = |arguments: &str| {
        Ran::of(&mut shell.with_mounts(&format!(r#"mount --bind -o ro locked locked; cd locked; "$S2E" {arguments}"#)))
    };
    locked("run -- true").exits(2).says("cannot write s2e-out-0: Read-only file system");
    locked("run --output-dir . -- true").exits(2).says("cannot write ./tests.jsonl: Read-only file system");
    locked("resume out").exits(2).says("out/tests.jsonl: Read-only file system");
    locked("show out 0").exits(0);
    shell.s2e("resume locked/out").exits(0).says("2 paths");
}

#[test]
fn a_run_is_whole_though_its_words_lead_nowhere() {
    let (shell, program) = (Shell::new(), reading("if (in[0]) return 1;"));
    let closed = || std::io::pipe().unwrap().1;
    Ran::of(shell.run_command("--max-paths 1", &program).stdout(closed()).stderr(closed())).exits(0);
    let full = File::create("/dev/full").unwrap();
    Ran::of(shell.command("resume s2e-last -j 2").stdout(full)).exits(2).says("cannot write to standard output");
    shell.assert_proved(&["0", "1"]);
}

#[test]
fn a_change_to_a_large_file_is_noticed_whether_it_is_read_or_mapped() {
    let (read, mapped) = ("pread(fd, in + 1, 1, 9)", "in[1] = *(char *)mmap(0, 4096, 1, 2, fd, 0)");
    for (mib, access) in [(5, read), (40, mapped), (300, read)] {
        let body = format!(r#"void *mmap(); int fd = open("data", 0); {access}; if (in[0]) return 1;"#);
        let (shell, program) = (Shell::new(), reading(&body));
        let data = File::create(shell.path("data")).unwrap();
        data.set_len(mib << 20).unwrap();
        for folder in ["same", "changed"] {
            shell.run(&format!("--max-paths 1 --output-dir {folder}"), &program).exits(0);
        }
        shell.s2e("resume same -j 2").exits(0).says("2 paths");
        std::os::unix::fs::FileExt::write_all_at(&data, b"x", 3 << 20).unwrap();
        shell.s2e("resume changed").exits(2).says("data has changed");
    }
}

#[test]
fn truncating_a_mapped_file_ends_the_run_and_gives_no_false_test() {
    let program = reading(
        r#"void *mmap(); volatile char *data = mmap(0, 8 << 20, 1, 2, open("data", 0), 0);
        if (in[0]) return 1; while (data[6 << 20]); return 2;"#,
    );
    for workers in [1, 2] {
        let shell = Shell::new();
        fs::write(shell.path("data"), vec![1; 8 << 20]).unwrap();
        shell.run("--timeout 0.000001", &program).exits(0);
        let before = shell.read("s2e-last/tests.jsonl");
        let run = quietly(&mut shell.command(&format!("resume s2e-last --timeout 300 -j {workers}")));
        wait_until(|| bytes_of_tests(&shell) > 0 && shell.read("s2e-last/tests.jsonl") != before);
        File::create(shell.path("data")).unwrap();
        Ran(run.wait_with_output().unwrap()).exits(2).says("data has changed");
        let tests = shell.read("s2e-last/tests.jsonl");
        assert!(tests.contains(r#""code":1"#) && !tests.contains(r#""code":2"#), "{tests}");
    }
}

#[test]
fn a_full_disk_keeps_the_checkpoint_of_a_run_without_tests() {
    let (shell, program) = (Shell::new(), crate::support::reading("if (in[0]) n++; for (;;) n++;"));
    let script = format!(
        r#"mkdir small; mount -t tmpfs -o size=512k none small
        "$S2E" run -j 1 --timeout 60 --output-dir small/out -- {} &
        until [ -n "$(find small/out/checkpoint -type f ! -name '*.new' 2>/dev/null)" ]; do sleep 0.1; done
        cat /dev/zero > small/filler || wait $! || echo "status $?"
        rm small/filler; "$S2E" resume small/out --timeout 0.1"#,
        program.path().display(),
    );
    Ran::of(&mut shell.with_mounts(&script)).exits(0).says("status 2");
}
