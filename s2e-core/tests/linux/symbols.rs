//! Locations, places and backtraces.

use std::fs;
use std::process::Command;

use s2e_core::linux::{Location, Machine};
use s2e_core::{Outcome, Program, Signal};

use crate::support::{Guest, explore, source};

/// The line of `lines.c` that has `remark` in it.
fn line_with(remark: &str) -> u32 {
    fs::read_to_string(source("lines.c")).unwrap().lines().position(|line| line.contains(remark)).unwrap() as u32 + 1
}

/// The function that each site of `location` lies in.
fn functions_at(machine: &Machine, location: &str) -> Vec<String> {
    let sites = machine.resolve(&location.into());
    let mut names: Vec<_> = sites.iter().filter_map(|site| machine.describe(site.address).function).collect();
    names.dedup();
    names
}

#[test]
fn locations_parse_and_print() {
    for (text, location) in [
        ("0x1a", Location::Address(26)),
        ("ns::f", Location::Symbol("ns::f".into())),
        ("operator+", Location::Symbol("operator+".into())),
        ("src/a.c:7", Location::Line { file: "src/a.c".into(), line: 7 }),
        ("libstdc++.so+0x10", Location::InModule { module: "libstdc++.so".into(), offset: 16 }),
    ] {
        assert_eq!((text.parse(), location.to_string()), (Ok(location), text.into()));
    }
    assert!(["", "401000", "0xg"].iter().all(|text| text.parse::<Location>().is_err()));
}

#[test]
fn locations_resolve_as_nm_has_them() {
    let guest = Guest::build("lines.c", &["-g", "-O2", "-gz", "-pie", "-fPIE"]);
    let (program, path) = (guest.program(), explore(guest.start()).remove(0));
    let machine = path.state().machine();
    let table = String::from_utf8(Command::new("nm").arg(&guest.binary).output().unwrap().stdout).unwrap();
    let in_file = |name| u64::from_str_radix(&table.lines().find(|it| it.ends_with(name)).unwrap()[..16], 16).unwrap();
    let (outer, base) = (in_file(" outer"), 0x5555_5555_4000);
    for location in ["outer".into(), outer.into(), Location::from(outer + 0x10_0000).rebased(0x10_0000, &program)] {
        assert_eq!(machine.resolve(&location)[0].address, base + outer);
    }
    assert_eq!(machine.symbol_address("counter"), Some(base + in_file(" counter")));
    assert_eq!(functions_at(machine, &format!("programs/lines.c:{}", line_with("inlined"))), ["inner", "outer"]);
    assert_eq!(functions_at(machine, "abort"), ["abort"]);
    assert_eq!(functions_at(machine, "abort@GLIBC_2.2.5"), ["abort"]);
    assert!(machine.resolve(&"strlen".into())[0].is_ifunc_resolver);
    assert!(["counter", "ines.c:9", "abort@NONE"].iter().all(|&name| machine.resolve(&name.into()).is_empty()));
}

#[test]
fn a_location_that_cannot_resolve_is_explained() {
    let (full, stripped) = (Guest::build("lines.c", &["-g", "-pie", "-fPIE"]), Guest::build("lines.c", &["-s"]));
    let (full, stripped, empty) = (full.program(), stripped.program(), line_with("no code"));
    for (program, location, advice) in [
        (&full, "outre", "similar: outer"),
        (&full, "counter", "data in guest, not code"),
        (&full, "0x1", "not in the code of guest"),
        (&full, &format!("{:#x}", full.entry_point()), "loads it at 0x555555554000"),
        (&full, &format!("lines.c:{empty}"), &format!("the nearest that has is lines.c:{}", empty + 1)),
        (&full, "line.c:3", "similar: lines.c"),
        (&full, "libnone+0x10", "no such library"),
        (&full, "libc+0x10", "not in the code of libc"),
        (&stripped, "outer", "is stripped"),
        (&stripped, "lines.c:9", "no debug information"),
    ] {
        let message = program.check(&location.into()).unwrap_err().to_string();
        assert!(message.starts_with(location) && message.contains(advice), "{message:?} lacks {advice:?}");
    }
    for location in ["abort", "qsort"] {
        stripped.check(&location.into()).unwrap();
    }
}

#[test]
fn mangled_names_resolve_as_they_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let (source, binary) = (folder.path().join("names.c"), folder.path().join("names"));
    let names = ["_ZN2ns5checkEi", "_ZN2ns5checkEv", "_Z3maxIiET_S0_", "_ZN4demo5parse17h0123456789abcdefE", "main"];
    fs::write(&source, names.map(|name| format!("int {name}(void) {{ return 0; }}\n")).concat()).unwrap();
    crate::support::compile(&source, &binary, &[]);
    let machine = Program::load(binary).unwrap().start().build().unwrap().machine().clone();
    assert_eq!(functions_at(&machine, "ns::check"), ["ns::check(int)", "ns::check()"]);
    assert_eq!(functions_at(&machine, "ns::check(int)"), ["ns::check(int)"]);
    assert_eq!(functions_at(&machine, "max"), ["int max<int>(int)"]);
    assert_eq!(functions_at(&machine, "demo::parse"), ["demo::parse"]);
    assert!(["ns", "check", "int", "demo"].iter().all(|name| functions_at(&machine, name).is_empty()));
}

#[test]
fn backtraces_lead_to_main_with_and_without_unwind_tables() {
    let tables = ["-O1", "-fomit-frame-pointer"];
    for options in [
        &tables[..],
        &["-O1", "-static"],
        &["-O1", "-m32"],
        &["-m32", "-fno-asynchronous-unwind-tables"],
        &["-fno-asynchronous-unwind-tables"],
        &["-fno-asynchronous-unwind-tables", "-fno-dwarf2-cfi-asm"],
    ] {
        let guest = Guest::build("lines.c", &[options, &["-g", "-fno-stack-protector"]].concat());
        let trace = |choice, signal| {
            let path = explore(guest.start().stdin(choice)).remove(0);
            assert_eq!(path.outcome(), Outcome::Signal(signal));
            path.backtrace()
        };
        let names = |trace: &[s2e_core::linux::Place]| {
            trace.iter().filter_map(|place| place.function.clone()).collect::<Vec<_>>().join(" ")
        };
        let aborted = trace("a", Signal::ABRT);
        assert!(names(&aborted).contains("abort inner outer main"), "{options:?}: {aborted:#?}");
        let lines: Vec<_> = aborted.iter().filter(|it| it.file.as_deref() == source("lines.c").to_str()).collect();
        assert_eq!([lines[0].line, lines[1].line], [Some(line_with("aborts")), Some(line_with("calls inner"))]);

        let wild = trace("w", Signal::SEGV);
        assert_eq!(wild[0].to_string(), "0x1234");
        assert!(names(&wild).starts_with("inner outer main"), "{options:?}: {wild:#?}");
        assert_eq!(trace("s", Signal::SEGV).len(), 1, "a smashed stack has no callers");
    }
}
