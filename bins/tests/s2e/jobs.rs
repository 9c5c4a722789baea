//! The three jobs of `examples/jobs/README.md`, with its commands.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use s2e_examples::Compiled;

use crate::support::{Ran, Shell, bytes};

fn build(compiler: &str, name: &str) -> Compiled {
    s2e_examples::compile_with(compiler, format!("../jobs/{name}")).unwrap()
}

#[test]
fn the_key_of_a_stripped_licence_check_is_recovered() {
    let (shell, licence) = (Shell::new(), build("cc -O2 -s", "licence.c"));
    shell.run_with("--sym-arg 19 --find-output Professional", &licence, &["Example Ltd"]).exits(0);
    let key = shell.s2e("show s2e-last --raw").exits(0).0.stdout;
    let with = |name: &str| Ran::of(Command::new(licence.path()).arg(name).arg(OsStr::from_bytes(&key)));
    with("Example Ltd").exits(0).says("Professional edition, licensed to Example Ltd");
    with("Another Ltd").exits(1);
}

#[test]
fn an_overflow_behind_a_checksum_is_found_from_a_seed() {
    let (shell, icon) = (Shell::new(), build("cc -O2 -g -fstack-protector-strong", "icon.c"));
    std::fs::copy(s2e_examples::source("../jobs/arrow.icon"), shell.path("arrow.icon")).unwrap();
    shell
        .run_with("-j 1 --seed arrow.icon --seed-range 43..49 --seed-range 61.. --max-paths 400", &icon, &["@@"])
        .exits(1);
    let crash = shell.summary()["crashes"][0]["test"].clone();
    shell.s2e(&format!("replay s2e-last {crash}")).exits(0).says("agrees with 1 of 1");
}

#[test]
fn two_checks_of_utf8_differ_until_one_is_fixed() {
    let (shell, broken) = (Shell::new(), build("cc -O2 -g", "utf8.c"));
    shell.run("--sym-stdin 6", &broken).exits(1).says("SIGABRT");
    let crash = shell.test("SIGABRT");
    assert!(str::from_utf8(&bytes(&crash["stdin"])).is_err(), "the fast one accepts too much");
    shell.s2e(&format!("replay s2e-last {}", crash["id"])).exits(0).says("agrees with 1 of 1");

    shell.run("--sym-stdin 6", &build("cc -O2 -g -DFIXED", "utf8.c")).exits(0).says("complete: every input");
}
