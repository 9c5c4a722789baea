//! Reads the source files that a program's debug information names.

use std::fs;
use std::path::Path;

const LARGEST: u64 = 2 << 20;
/// A program can name any file, such as a private key, and a report is made to be passed on.
const EXTENSIONS: &str = "c h cc cp cpp cxx c++ hh hpp hxx h++ tcc ipp inl inc def m mm rs go zig d nim swift s asm y l \
                          f f90 adb ads pas ml hs";

pub struct SourceText {
    pub text: String,
    /// It was changed after the module was built, so its lines may have moved.
    pub is_newer: bool,
}

/// The text at `path`, if that is a source file of a reasonable size.
pub fn read(path: &Path, module: &Path) -> Option<SourceText> {
    let path = path.canonicalize().ok()?;
    let extension = path.extension()?;
    EXTENSIONS.split(' ').find(|known| extension.eq_ignore_ascii_case(known))?;
    let found = fs::metadata(&path).ok().filter(|found| found.is_file() && (1..=LARGEST).contains(&found.len()))?;
    let is_newer = found.modified().ok() > fs::metadata(module).and_then(|module| module.modified()).ok();
    Some(SourceText { text: String::from_utf8_lossy(&fs::read(path).ok()?).into_owned(), is_newer })
}
