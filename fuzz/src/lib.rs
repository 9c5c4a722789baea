//! What several targets need: a program made of bare code, and a short run.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use s2e_core::x86::Bitness;
use s2e_core::{Executor, Limits};
use tempfile::TempDir;

/// Where [`program_around`] has its file in memory.
pub const BASE: u64 = 0x40_0000;

pub const SHORT_RUN: Limits = Limits {
    timeout: Some(Duration::from_millis(200)),
    max_paths: Some(4),
    max_memory_mib: None,
    max_instructions: Some(256),
    solver_timeout: Duration::from_millis(10),
};

/// A path in a folder that only this process uses.
pub fn scratch(name: &str) -> PathBuf {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::with_prefix("s2e-fuzz-").unwrap());
    FOLDER.path().join(name)
}

/// An ELF file with one segment, which starts with its headers and goes on with `code`.
pub fn program_around(code: &[u8], bitness: Bitness) -> Vec<u8> {
    const READ_AND_EXECUTE: u64 = 5;
    let word = bitness.bytes();
    let (class, machine, header, segment) = if word == 8 { (2, 62, 64, 56) } else { (1, 3, 52, 32) };
    let size = header + segment + code.len() as u64;
    let mut file = vec![0x7f, b'E', b'L', b'F', class, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    let mut put = |bytes: usize, values: &[u64]| {
        file.extend(values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(bytes)))
    };
    put(2, &[2, machine, 1, 0]);
    put(word, &[BASE + header + segment, header, 0]);
    put(2, &[0, 0, header, segment, 1, 0, 0, 0]);
    match bitness {
        Bitness::Bits64 => put(8, &[READ_AND_EXECUTE << 32 | 1, 0, BASE, BASE, size, size, 4096]),
        Bitness::Bits32 => put(4, &[1, 0, BASE, BASE, size, size, READ_AND_EXECUTE, 4096]),
    }
    [&file, code].concat()
}

/// Asks each path of a short run for all that a user is shown.
pub fn explore(executor: Executor) {
    for path in executor.limits(SHORT_RUN).map_while(Result::ok) {
        path.test_case();
        path.backtrace().iter().for_each(|place| assert_is_inert(&place.to_string()));
    }
}

pub fn assert_is_inert(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?} could drive a terminal");
}
