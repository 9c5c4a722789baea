//! The sandbox, tried with a shell on files, listeners and processes that each test makes for itself.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use tempfile::{TempDir, tempdir};

use super::native::{Native, Target};
use super::*;
use crate::ending::{Outcome, Signal};
use crate::run::{Hex, Test, TestOutcome};

struct Shell {
    cwd: TempDir,
    test: Test,
    options: ReplayOptions,
}

impl Shell {
    fn new() -> Self {
        let test = Test {
            variables: Default::default(),
            replayable: true,
            id: 0,
            outcome: TestOutcome::Returned,
            stdin: Hex::default(),
            args: Vec::new(),
            files: Default::default(),
            env: Default::default(),
            sockets: Vec::new(),
            child_crash: None,
            stdout: Hex::default(),
            stderr: Hex::default(),
        };
        let cwd = tempfile::Builder::new().prefix("a, b:c").tempdir().unwrap();
        Self { cwd, test, options: ReplayOptions { timeout: Duration::from_secs(120), unconfined: false } }
    }

    fn unconfined() -> Self {
        let mut shell = Self::new();
        shell.options.unconfined = true;
        shell
    }

    fn file(&mut self, path: impl AsRef<Path>, content: &str) {
        self.test.files.insert(path.as_ref().to_str().unwrap().into(), Hex(content.into()));
    }

    fn try_run(&mut self, script: &str) -> Result<Observation, ReplayError> {
        self.test.args = vec![Hex("-c".into()), Hex(script.into())];
        let target = Target {
            sysroot: None,
            program: "/bin/bash".into(),
            name: "shell".into(),
            env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
            cwd: self.cwd.path().to_owned(),
            files: self.test.files.keys().map(Into::into).collect(),
        };
        Native::new(target, self.options)?.run(&self.test)
    }

    fn run(&mut self, script: &str) -> Observation {
        self.try_run(script).unwrap()
    }

    fn output(&mut self, script: &str) -> String {
        let seen = self.run(script);
        assert_eq!(seen.end, NativeEnd::Ended(Outcome::Exit(0)), "{}", seen.stderr.escape_ascii());
        String::from_utf8(seen.stdout).unwrap()
    }
}

#[test]
fn exits_signals_and_outputs_come_back() {
    for mut shell in [Shell::new(), Shell::unconfined()] {
        shell.test.stdin = Hex("in".into());
        let seen = shell.run("cat; echo $0 ${HOME-none} >&2; exit 134");
        let end = NativeEnd::Ended(Outcome::Exit(134));
        assert_eq!(seen, Observation { end, stdout: "in".into(), stderr: "shell none\n".into() });
        assert_eq!(shell.run("kill -ABRT $$").end, NativeEnd::Ended(Outcome::Signal(Signal::ABRT)));
        assert_eq!(fs::read_dir(&shell.cwd).unwrap().count(), 0, "a core file");
    }
}

#[test]
fn input_larger_than_a_pipe_arrives_or_is_left_unread() {
    let mut shell = Shell::new();
    shell.test.stdin = Hex(vec![b'x'; 3 << 20]);
    assert_eq!(shell.output("wc -c"), "3145728\n");
    assert_eq!(shell.output("true"), "");
}

#[test]
fn time_and_output_are_bounded() {
    for mut shell in [Shell::new(), Shell::unconfined()] {
        assert_eq!(shell.run("yes").end, NativeEnd::Flooded);
        shell.options.timeout = Duration::from_millis(50);
        assert_eq!(shell.run("sleep 1000 & sleep 1000").end, NativeEnd::TimedOut);
    }
}

#[test]
fn writes_work_and_never_reach_the_host() {
    let mut shell = Shell::new();
    let other = tempdir().unwrap();
    for folder in [&shell.cwd, &other] {
        fs::write(folder.path().join("kept"), "host\n").unwrap();
    }
    let tamper = "cat kept && echo guest >> kept && cat kept && rm kept && mkdir new && touch new/file";
    let script = format!("{tamper} && cd {:?} && {tamper}", other.path());
    for _ in 0..2 {
        assert_eq!(shell.output(&script), "host\nhost\nguest\n".repeat(2));
    }
    for folder in [&shell.cwd, &other] {
        assert_eq!(fs::read_to_string(folder.path().join("kept")).unwrap(), "host\n");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    }
}

#[test]
fn symbolic_files_appear_anywhere_but_on_the_host() {
    let mut shell = Shell::new();
    let other = tempdir().unwrap();
    let (covered, fresh) = (other.path().join("covered"), other.path().join("new/folder/file"));
    fs::write(&covered, "host").unwrap();
    shell.file("sub/plain", "1");
    shell.file(&covered, "2");
    shell.file(&fresh, "3");
    assert_eq!(shell.output(&format!("cat sub/plain {covered:?} {fresh:?}")), "123");
    assert_eq!(fs::read_to_string(&covered).unwrap(), "host");
    assert!(!other.path().join("new").exists() && !shell.cwd.path().join("sub").exists());
}

#[test]
fn an_unconfined_replay_overwrites_no_file() {
    let mut shell = Shell::unconfined();
    let own = shell.cwd.path().join("input");
    fs::write(&own, "host").unwrap();
    shell.file("input", "test");
    assert_eq!(shell.output("cat input"), "test");
    shell.file(&own, "test");
    assert!(matches!(shell.try_run("true"), Err(ReplayError::File { .. })));
    assert_eq!(fs::read_to_string(own).unwrap(), "host");
}

#[test]
fn a_loopback_listener_is_out_of_reach() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let script = format!("echo > /dev/tcp/127.0.0.1/{} && echo reached; true", listener.local_addr().unwrap().port());
    assert_eq!(Shell::unconfined().output(&script), "reached\n");
    assert_eq!(Shell::new().output(&script), "");
}

#[test]
fn a_unix_socket_and_a_fifo_are_out_of_reach() {
    const CONNECT: &str = r#"
        #include <sys/socket.h>
        #include <sys/un.h>
        int main(void) {
            struct sockaddr_un to = {AF_UNIX, "socket"};
            return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to) != 0;
        }"#;
    for (mut shell, reaches) in [(Shell::unconfined(), true), (Shell::new(), false)] {
        let folder = shell.cwd.path().to_owned();
        fs::write(folder.join("connect.c"), CONNECT).unwrap();
        assert!(std::process::Command::new("cc").arg("connect.c").current_dir(&folder).status().unwrap().success());
        let listener = UnixListener::bind(folder.join("socket")).unwrap();
        listener.set_nonblocking(true).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, folder.join("fifo"), 0o600.into()).unwrap();
        let fifo = rustix::fs::open(folder.join("fifo"), rustix::fs::OFlags::NONBLOCK, 0.into()).unwrap();

        assert_eq!(shell.output("./a.out; echo $?; echo 1<> fifo"), if reaches { "0\n" } else { "1\n" });
        assert_eq!(listener.accept().is_ok(), reaches);
        assert_eq!(io::read_to_string(fs::File::from(fifo)).unwrap() == "\n", reaches);
    }
}

#[test]
fn the_filter_holds_for_both_modes() {
    // Each call is one that Linux itself would refuse for its arguments, or one that makes an unconnected local socket.
    const CALLS: &str = r#"
        #include <errno.h>
        #include <stdio.h>
        #include <sys/socket.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        static void show(long result) { putchar(result >= 0 ? 'y' : errno == EPERM ? 'n' : '?'); }
        int main(void) {
            show(syscall(SYS_keyctl, -1)), show(syscall(SYS_add_key, 0, 0, 0, 0, 0));
            show(syscall(SYS_request_key, 0, 0, 0, 0)), show(syscall(SYS_io_uring_setup, 0, 0));
            show(syscall(SYS_socket, 999, SOCK_STREAM, 0)), show(syscall(SYS_socket, AF_UNIX, SOCK_STREAM, 0));
            show(socket(999, SOCK_STREAM, 0)), show(socketpair(AF_UNIX, SOCK_STREAM, 0, (int[2]){}));
        #ifdef SYS_socketcall
            long arguments[3] = {999, SOCK_STREAM};
            show(syscall(SYS_socketcall, 1, arguments));
        #endif
        }"#;
    let mut shell = Shell::new();
    fs::write(shell.cwd.path().join("calls.c"), CALLS).unwrap();
    for (mode, expected) in [("-m64", "nnnnnyny"), ("-m32", "nnnnnynyn")] {
        let built = std::process::Command::new("cc").args([mode, "calls.c"]).current_dir(&shell.cwd).status();
        assert!(built.unwrap().success());
        assert_eq!(shell.output("./a.out"), expected);
    }
}

#[test]
fn other_processes_are_out_of_sight() {
    let script = format!("kill -0 {0} || test -e /proc/{0} || echo hidden", std::process::id());
    assert_eq!(Shell::unconfined().output(&script), "");
    assert_eq!(Shell::new().output(&script), "hidden\n");
}

#[test]
fn the_program_has_no_capabilities_few_devices_and_no_aslr() {
    let mut shell = Shell::new();
    assert_eq!(shell.output("grep CapPrm /proc/self/status"), "CapPrm:\t0000000000000000\n");
    assert_eq!(
        shell.output("cd /dev; echo * > null; echo *"),
        "fd full null random shm stderr stdin stdout urandom zero\n"
    );
    assert!(shell.output("grep stack /proc/self/maps").contains("-7ffffffff000 "));
}

#[test]
fn the_program_sees_the_engines_machine_and_can_link_out_of_its_folder() {
    let outer = tempdir().unwrap();
    let mut shell = Shell { cwd: tempfile::tempdir_in(&outer).unwrap(), ..Shell::new() };
    let seen = shell.try_run("uname -n; nproc; echo linked >a; ln a ../b; cat ../b").unwrap();
    assert_eq!(String::from_utf8_lossy(&seen.stdout), "localhost\n1\nlinked\n");
    assert!(!outer.path().join("b").exists());
}
