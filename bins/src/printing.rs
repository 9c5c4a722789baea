//! Standard output, for all three commands.

use std::io::{self, Write};
use std::sync::Once;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints through `write`. A reader that has seen enough, such as `head`, is no failure.
pub fn print(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| Ok(out.flush()?)).map_err(|error| error.downcast::<io::Error>()) {
        Ok(()) => Ok(()),
        Err(Ok(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            static TOLD: Once = Once::new();
            let name = env!("CARGO_BIN_NAME");
            TOLD.call_once(|| {
                _ = writeln!(io::stderr(), "{name}: standard output was closed, so the rest is not shown")
            });
            Ok(())
        }
        Err(Ok(error)) => Err(format!("cannot write to standard output: {error}").into()),
        Err(Err(other)) => Err(other),
    }
}
