//! System calls.

use std::os::unix::fs::FileExt;
use std::process::Command;

use s2e_core::{FinishedPath, Outcome, StopReason};

use crate::support::{Guest, explore};

fn agrees_with_the_host(name: &str) {
    agrees_when_built_with(name, &["-O1"]);
    agrees_when_built_with(name, &["-m32", "-msse2"]);
    agrees_when_built_with(name, &["-m32", "-msse2", "-D_FILE_OFFSET_BITS=64", "-D_TIME_BITS=64"]);
}

fn agrees_when_built_with(name: &str, options: &[&str]) {
    println!("built with {options:?}");
    let guest = Guest::build(name, options);
    let paths = guest.explore_and_replay(guest.start().stdin("some input"));
    assert_eq!(exit_codes(&paths), [0]);
}

fn exit_codes(paths: &[FinishedPath]) -> Vec<u8> {
    let code = |path: &FinishedPath| if let Outcome::Exit(code) = path.outcome() { Some(code) } else { None };
    let mut codes: Vec<_> = paths.iter().filter_map(code).collect();
    codes.sort();
    codes
}

#[test]
fn reading_and_writing_files() {
    agrees_with_the_host("files.c");
}

#[test]
fn names_links_and_folders() {
    agrees_with_the_host("names.c");
}

#[test]
fn pipes_devices_and_proc() {
    agrees_with_the_host("streams.c");
}

#[test]
fn mapping_memory() {
    agrees_with_the_host("memory.c");
}

#[test]
fn ids_clocks_and_signal_masks() {
    agrees_with_the_host("process.c");
}

#[test]
fn signal_handlers() {
    agrees_with_the_host("handlers.c");
}

#[test]
fn threads_and_futexes() {
    agrees_with_the_host("threads.c");
}

#[test]
fn child_processes_and_shared_mappings() {
    agrees_with_the_host("children.c");
}

#[test]
fn sockets_epoll_and_named_pipes() {
    agrees_with_the_host("sockets.c");
}

#[test]
fn what_only_i386_has() {
    agrees_when_built_with("i386.c", &["-m32", "-lm"]);
    agrees_when_built_with("i386.c", &["-m32", "-static", "-lm"]);
}

#[test]
fn a_handler_sees_every_value_of_a_faulting_address() {
    let guest = Guest::build("fault_address.c", &[]);
    let codes = |access| exit_codes(&guest.explore_and_replay(guest.start().arg(access).symbolic_stdin(1)));
    assert_eq!(codes("load"), [7, 42]);
    assert_eq!(codes("jump"), [7, 7, 7, 42]);
}

#[test]
fn large_files_are_read_in_pieces() {
    let guest = Guest::build("large.c", &[]);
    let path = guest.binary.with_file_name("large");
    std::fs::File::create(&path).unwrap().write_all_at(b"end", 1 << 36).unwrap();
    assert_eq!(exit_codes(&guest.explore_and_replay(guest.start().arg(path))), [0]);
}

#[test]
fn signals_end_a_program_as_on_the_host() {
    let guest = Guest::build("deaths.c", &[]);
    let paths = guest.explore_and_replay(guest.start().symbolic_stdin(1));
    assert_eq!(paths.iter().filter(|path| matches!(path.outcome(), Outcome::Signal(_))).count(), 9);
}

#[test]
fn values_that_make_no_difference_share_a_path() {
    let guest = Guest::build("classes.c", &[]);
    let codes = |call| exit_codes(&guest.explore_and_replay(guest.start().arg(call).symbolic_stdin(8)));
    let failed = |error: i32| 100 + error as u8;
    assert_eq!(codes("descriptor"), [0, 0, 0, 0, failed(libc::EBADF)]);
    assert_eq!(codes("count"), Vec::from_iter(0..=13));
    assert_eq!(codes("pointer"), [failed(libc::EFAULT)]);
    assert_eq!(codes("seek"), Vec::from_iter((0..=13).chain([failed(libc::EINVAL)])));
    assert_eq!(codes("made"), [39, 44]);
}

#[test]
fn a_symbolic_name_finds_each_entry() {
    let guest = Guest::build("classes.c", &[]);
    let paths = guest.explore_and_replay(guest.start().arg("name").symbolic_stdin(8));
    let found: Vec<_> =
        paths.iter().filter(|it| it.outcome() == Outcome::Exit(0)).map(|it| it.test_case().stdin).collect();
    for name in ["text", "link", ".\0", "../.", ".//\0"] {
        assert!(found.iter().any(|stdin| stdin.starts_with(name.as_bytes())), "{name:?} is not among {found:?}");
    }
    assert!(paths.len() < 100, "{} paths", paths.len());
}

#[test]
fn what_is_not_emulated_stops_the_path_and_says_so() {
    let guest = Guest::build("beyond.c", &[]);
    assert!(Command::new("mkfifo").arg(guest.folder.join("fifo")).status().unwrap().success());
    let paths = explore(guest.start().symbolic_stdin(1));
    for (choice, reason, detail) in [
        (b'a', StopReason::UnsupportedSyscall, "clone: flags 0x100"),
        (b'b', StopReason::UnsupportedSyscall, "number 9999"),
        (b'c', StopReason::UnsupportedSyscall, "ioctl: request 0x1234"),
        (b'd', StopReason::UnsupportedSyscall, "SIGUSR1"),
        (b'e', StopReason::Hang, "for bytes in a pipe"),
        (b'f', StopReason::UnsupportedSyscall, "a pipe, socket or device of the host"),
        (b'g', StopReason::UnsupportedSyscall, "truncate: changing the size of a file where it is mapped"),
        (b'h', StopReason::UnsupportedSyscall, "write: more than 256 MiB"),
        (b'i', StopReason::UnsupportedSyscall, "/proc/1 is not emulated"),
        (b'j', StopReason::UnsupportedSyscall, "kill: another process"),
        (b'k', StopReason::Hang, "thread 2 waits for ever for a child"),
        (b'l', StopReason::UnsupportedSyscall, "socket: family 2, type 3"),
    ] {
        let path = paths.iter().find(|path| path.test_case().stdin == [choice]).unwrap();
        assert_eq!(path.outcome(), Outcome::Stopped(reason), "{detail}");
        assert!(path.detail().unwrap().contains(detail), "{:?} lacks {detail:?}", path.detail());
    }
}

#[test]
fn an_embedders_files_belong_to_one_state() {
    let guest = Guest::build("lines.c", &[]);
    let (text, deep) = (guest.folder.join("text"), guest.folder.join("new/deep/file"));
    let original = guest.start().build().unwrap();
    let mut changed = original.clone();
    for path in [&text, &deep] {
        changed.write_file(path, b"new"[..].into()).unwrap();
        assert_eq!(changed.read_file(path).unwrap().as_concrete().unwrap(), b"new");
    }
    assert!(changed.write_file(guest.folder.join("folder"), b"new"[..].into()).is_err());
    assert_eq!(original.read_file(&text).unwrap().as_concrete().unwrap(), b"hello, world\n");
    assert!(original.read_file(&deep).is_none() && !guest.folder.join("new").exists());
}
