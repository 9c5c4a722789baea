//! Any bytes give entries in order and then at most one piece of damage, and the entries give a profile.

#![no_main]

use s2e_fuzz::{assert_is_inert, scratch};
use s2e_plugins::trace::{ForkProfile, Reader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut profile, mut offsets) = (ForkProfile::default(), Vec::new());
    let mut reader = Reader::new(bytes);
    while let Some(entry) = reader.next() {
        match entry {
            Ok(entry) => {
                offsets.push(entry.offset);
                profile.add(entry);
            }
            Err(damage) => {
                offsets.push(damage.offset);
                assert_is_inert(&damage.to_string());
                assert!(reader.next().is_none());
            }
        }
    }
    assert!(offsets.is_sorted() && offsets.iter().all(|&offset| offset < bytes.len() as u64));
    profile.write_files(&scratch(""), &[]).unwrap();
    for name in ["forkprofile.txt", "statetree.dot"] {
        assert_is_inert(&std::fs::read_to_string(scratch(name)).unwrap().replace('\t', " "));
    }
});
