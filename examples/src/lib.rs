//! Compiles the C programs that the examples, the tests and the benchmark explore.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use tempfile::TempDir;

/// A program in a temporary folder, which goes when this is dropped.
pub struct Compiled {
    path: PathBuf,
    _folder: TempDir,
}

impl Compiled {
    /// Where the program is.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Compiled {
    fn as_ref(&self) -> &Path {
        &self.path
    }
}

/// The path of a file in `examples/programs`.
pub fn source(name: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name)
}

/// Compiles a file in `examples/programs`, such as `crackme.c`, with debug information and without optimisation.
pub fn compile(name: impl AsRef<Path>) -> io::Result<Compiled> {
    compile_with("cc -O0 -g", name)
}

/// Compiles with a command such as `gcc -O2 -static`. The error is of the kind `NotFound` if the compiler is missing.
pub fn compile_with(compiler: &str, name: impl AsRef<Path>) -> io::Result<Compiled> {
    let (source, folder) = (source(name), tempfile::tempdir()?);
    let path = folder.path().join(source.file_stem().unwrap_or_default());
    let mut words = compiler.split_whitespace();
    let mut command = Command::new(words.next().unwrap_or_default());
    let output = command.arg(&source).args(words).arg("-o").arg(&path).output();
    let output = output.map_err(|error| io::Error::new(error.kind(), format!("cannot run {compiler}: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr))));
    }
    Ok(Compiled { path, _folder: folder })
}

/// Compiles C text as a file named `program.c`.
pub fn compile_text(compiler: &str, text: &str) -> io::Result<Compiled> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("program.c");
    fs::write(&source, text)?;
    compile_with(compiler, source)
}
