//! Starting programs of each kind, and refusing what is none.

use std::fs;
use std::path::Path;

use s2e_core::expr::Model;
use s2e_core::linux::Location;
use s2e_core::x86::reg;
use s2e_core::{Executor, Outcome, Program};

use crate::support::{Guest, compile, explore};

fn complaint(path: impl AsRef<Path>) -> String {
    Program::load(path).unwrap_err().to_string()
}

#[test]
fn each_kind_of_program_runs() {
    for options in [&["-pie", "-fPIE"][..], &["-no-pie"], &["-static"], &["-static-pie"]] {
        let guest = Guest::build("lines.c", options);
        assert_eq!(guest.explore_and_replay(guest.start().stdin("x"))[0].outcome(), Outcome::Exit(1), "{options:?}");
    }
}

#[test]
fn the_addresses_are_those_that_gdb_shows() {
    let program = Guest::build("lines.c", &["-pie", "-fPIE"]).program();
    let state = program.start().build().unwrap();
    assert_eq!(program.module().range().start, 0x5555_5555_4000);
    assert_eq!(state.machine().modules()[1].range().end, 0x7fff_f7ff_f000);
    let command = program.path().as_os_str().len() as u64 + 1;
    let (name, stack) = (program.name().len() as u64 + 1, state.register(reg::RSP).as_concrete().unwrap());
    let first_argument = state.memory().load(stack + 8, 8).unwrap().as_concrete();
    assert_eq!(first_argument, Some(0x7fff_ffff_f000 - 8 - command - name));
    assert_eq!(stack % 16, 0);
}

#[test]
fn what_is_no_program_is_refused_with_its_name_and_the_cause() {
    let guest = Guest::build("lines.c", &[]);
    let (good, path) = (fs::read(&guest.binary).unwrap(), guest.folder.join("bad"));
    let patched = |offset: usize, bytes: &[u8]| [&good[..offset], bytes, &good[offset + bytes.len()..]].concat();
    let interpreter = good.windows(3).position(|bytes| bytes == b"ld-").unwrap();
    let first_segment = (64..).step_by(56).find(|&offset| good[offset] == 1).unwrap();
    for (bytes, cause) in [
        (Vec::new(), "is empty"),
        (b"#!/bin/sh\n".into(), "#! script"),
        (b"MZ\x90\0".into(), "Windows"),
        (b"\xcf\xfa\xed\xfe".into(), "Mach-O"),
        (b"plain text".into(), "not an ELF file"),
        (good[..20].into(), "cut short"),
        (good[..5000].into(), "cut short"),
        (patched(18, &[183]), "another CPU (AARCH64)"),
        (patched(4, &[1]), "x32"),
        (patched(16, &[1]), "relocatable object"),
        (patched(16, &[4]), "core dump"),
        (patched(24, &[0xff; 4]), "entry point"),
        (patched(first_segment + 40, &[0xff; 8]), "absurdly large"),
        (patched(interpreter, b"no"), "cannot load its interpreter"),
    ] {
        fs::write(&path, bytes).unwrap();
        let message = complaint(&path);
        assert!(message.starts_with(path.to_str().unwrap()) && message.contains(cause), "{message:?} lacks {cause:?}");
    }
    assert!(complaint(&guest.folder).contains("is a directory"));
    assert!(complaint(guest.folder.join("none")).contains("no such file"));
    assert!(complaint("/dev/null").contains("not a regular file"));
    assert_eq!(complaint("no-such-command"), "no-such-command: not found in PATH");
    assert!(Program::load("sh").unwrap().path().is_absolute());
}

#[test]
fn no_corruption_causes_a_panic() {
    corrupt("-m64");
}

#[test]
fn no_corruption_of_a_32_bit_program_causes_a_panic() {
    corrupt("-m32");
}

fn corrupt(mode: &str) {
    let guest = Guest::build("lines.c", &["-g", "-O1", mode]);
    let (good, path) = (fs::read(&guest.binary).unwrap(), guest.folder.join("bad"));
    let mut random = fastrand::Rng::with_seed(1);
    let cut = (0..good.len()).step_by(97).map(|length| good[..length].to_vec());
    let filled: Vec<usize> = (0..good.len()).filter(|&offset| good[offset] != 0).collect();
    let flipped = (0..3000).map(|round| {
        let mut bytes = good.clone();
        for _ in 0..random.usize(1..4) {
            let offset = if round % 2 == 0 { random.usize(..800) } else { filled[random.usize(..filled.len())] };
            let size = if offset + 8 < good.len() && random.u8(..8) == 0 { 8 } else { 1 };
            bytes[offset..offset + size].fill([0, 0x7f, 0xff, random.u8(..)][random.usize(..4)]);
        }
        bytes
    });
    let (mut started, mut refused) = (0, 0);
    for bytes in cut.chain(flipped) {
        fs::write(&path, bytes).unwrap();
        let start = |program: Program| Some((program.start().build().ok()?.machine().clone(), program));
        let Some((mut machine, program)) = Program::load(&path).ok().and_then(start) else {
            refused += 1;
            continue;
        };
        for site in ["outer", "lines.c:9"].into_iter().flat_map(|it| machine.resolve(&it.into())).collect::<Vec<_>>() {
            machine.registers.pc = site.address;
            machine.backtrace(&Model::default());
        }
        started += 1;
        if started % 50 == 0 {
            _ = program.check(&Location::Address(1));
        }
    }
    assert!(started > 1000 && refused > 300, "{started} started, {refused} refused");
}

#[test]
fn a_missing_library_is_an_error_and_one_that_the_loader_finds_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("seven.c"), "int seven(void) { return 7; }").unwrap();
    fs::write(path("main.c"), "int seven(void); int main(void) { return seven(); }").unwrap();
    compile(&path("seven.c"), &path("libseven.so"), &["-shared", "-fPIC", "-g"]);
    let link = ["-L", folder.path().to_str().unwrap(), "-lseven"];
    compile(&path("main.c"), &path("lost"), &link);
    compile(&path("main.c"), &path("near"), &[&link[..], &["-Wl,-rpath,$ORIGIN"]].concat());
    let (lost, near) = (Program::load(path("lost")).unwrap(), Program::load(path("near")).unwrap());

    let error = Executor::new(lost.start().build().unwrap()).next().unwrap().unwrap_err().to_string();
    assert!(error.contains("lost: ") && error.contains("libseven.so: cannot open"), "{error}");
    assert_eq!(explore(lost.start().env("LD_LIBRARY_PATH", folder.path()))[0].outcome(), Outcome::Exit(7));
    let finished = explore(near.start()).remove(0);
    assert_eq!(finished.outcome(), Outcome::Exit(7));

    let machine = finished.state().machine();
    let address = machine.symbol_address("seven").unwrap();
    let offset = machine.describe(address).address;
    for name in ["seven", "seven.c:1", &format!("libseven+{offset:#x}")] {
        near.check(&name.into()).unwrap();
        lost.check(&name.into()).unwrap();
        assert_eq!(machine.resolve(&name.into())[0].address, address, "{name}");
    }
}
