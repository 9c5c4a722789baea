//! Files in the output folder, with errors that name them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

pub fn cannot_write(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display()))
}

pub fn write_file(path: &Path, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 16, File::create(path).map_err(cannot_write(path))?);
    write(&mut file).and_then(|()| file.flush()).map_err(cannot_write(path))
}
