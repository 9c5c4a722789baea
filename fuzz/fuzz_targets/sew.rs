//! Any bytes give a workflow or errors, and the messages print without a character that could drive a terminal.

#![no_main]

use sew_lang::{Reader, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let read = Reader::default().read(&Source::from_bytes("fuzz.sew", bytes));
    let is_refused = read.is_err();
    let (Ok((_, diagnostics)) | Err(diagnostics)) = read;
    assert_eq!(diagnostics.has_errors(), is_refused);
    assert!(!diagnostics.render(false).contains(|c: char| c.is_control() && c != '\n'));
});
