//! Any bytes give a model or errors, and the messages print without a character that could drive a terminal.

#![no_main]

use sew_lang::{Diagnostics, Source, formalml};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut diagnostics = Diagnostics::default();
    let model = formalml::load(&Source::from_bytes("fuzz.xlia", bytes), formalml::Options::default(), &mut diagnostics);
    assert_eq!(diagnostics.has_errors(), model.is_none());
    assert!(!diagnostics.render(false).contains(|c: char| c.is_control() && c != '\n'));
});
