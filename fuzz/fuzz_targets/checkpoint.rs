//! An output folder with any damage in one file gives a report and is resumed, or is refused with a message.
//!
//! The first byte chooses the file, and the rest is a list of edits. The checkpoint gets a new checksum, without which
//! no edit would reach its reader.

#![no_main]

use std::fs;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock};

use s2e_core::run::{Results, Run, RunConfig, RunError, Stdin};
use s2e_core::x86::Bitness;
use s2e_fuzz::{SHORT_RUN, program_around, scratch};

const STATE: &str = "checkpoint/state";
const FILES: [&str; 5] = [STATE, "history.bin", "run.json", "summary.json", "tests.jsonl"];
/// The magic word, the format and the checksum.
const STATE_HEADER: usize = 8 + 4 + 16;

#[rustfmt::skip]
const BRANCHES: &[u8] = &[
    0x48, 0x89, 0xe6, 0xb2, 0x04, 0x0f, 0x05,       // mov rsi, rsp; mov dl, 4; syscall
    0xb1, 0x04,                                     // mov cl, 4
    0xac, 0x3c, 0x61, 0x75, 0x02, 0xff, 0xc7,       // next: lodsb; cmp al, 'a'; jne +2; inc edi
    0xfe, 0xc9, 0x75, 0xf5,                         // dec cl; jnz next
    0xb8, 0x3c, 0x00, 0x00, 0x00, 0x0f, 0x05,       // mov eax, 60; syscall
];

fn config(max_paths: u64) -> RunConfig {
    RunConfig {
        stdin: Some(Stdin::Symbolic(4)),
        limits: s2e_core::Limits { max_paths: Some(max_paths), ..SHORT_RUN },
        workers: Some(NonZeroUsize::MIN),
        output_dir: Some(scratch("out").into()),
        ..RunConfig::new(scratch("program"))
    }
}

/// The files of a run that has stopped after a few of its paths.
static INTACT: LazyLock<[Vec<u8>; 5]> = LazyLock::new(|| {
    fs::write(scratch("program"), program_around(BRANCHES, Bitness::Bits64)).unwrap();
    assert!(Run::new(config(3)).unwrap().explore(|_| {}).unwrap().resumable);
    FILES.map(|name| fs::read(scratch("out").join(name)).unwrap())
});

/// An edit is a place, how many bytes to remove there and how many to insert, and then those.
fn edit(file: &mut Vec<u8>, mut edits: &[u8]) {
    while let [low, high, counts, rest @ ..] = edits {
        let start = usize::from(u16::from_le_bytes([*low, *high])) % (file.len() + 1);
        let inserted;
        (inserted, edits) = rest.split_at(rest.len().min(usize::from(counts >> 4)));
        file.splice(start..file.len().min(start + usize::from(counts & 15)), inserted.iter().copied());
    }
}

fn reseal(state: &mut [u8]) {
    if let Some((header, content)) = state.split_first_chunk_mut::<STATE_HEADER>() {
        let format = u32::from_le_bytes(header[8..12].try_into().unwrap());
        header[12..].copy_from_slice(&xxhash_rust::xxh3::xxh3_128_with_seed(content, format.into()).to_le_bytes());
    }
}

fn report_and_resume() -> Result<(), RunError> {
    s2e_plugins::report::html(&Results::open(scratch("out"))?);
    Run::resume(&scratch("out"), config(8), Arc::new(RunConfig::executor))?.explore(|_| {}).map(drop)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, edits @ ..] = bytes else { return };
    let (mut files, folder) = (INTACT.clone(), scratch("out"));
    edit(&mut files[usize::from(*choice) % FILES.len()], edits);
    reseal(&mut files[0]);
    fs::remove_dir_all(&folder).unwrap();
    fs::create_dir_all(folder.join(STATE).parent().unwrap()).unwrap();
    FILES.iter().zip(files).for_each(|(name, content)| fs::write(folder.join(name), content).unwrap());
    match report_and_resume() {
        Err(error) if edits.len() < 3 => panic!("an intact folder was refused: {error}"),
        result => _ = result,
    }
});
