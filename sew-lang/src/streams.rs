//! Opens what a [`Uri`] stands for, once for all the jobs that name it.

use std::collections::hash_map::Entry;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::config::Uri;
use crate::error::Error;

/// How long a peer may keep a job waiting.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(30);

type Sink = Arc<Mutex<BufWriter<Box<dyn Write + Send>>>>;

/// The open outputs of a workflow. Jobs that run at once take turns, one whole message or graph at a time.
#[derive(Default)]
pub(crate) struct Pool(Mutex<FxHashMap<Uri, Sink>>);

/// The folders and files of one job.
#[derive(Clone)]
pub(crate) struct Places {
    pub job: String,
    pub source: PathBuf,
    pub output: PathBuf,
    /// The job's own folder.
    pub folder: PathBuf,
    pub log: PathBuf,
    pub trace: PathBuf,
}

impl Places {
    /// An output as a file with its whole path, or else as it is. `name` says what is written there.
    pub fn resolve(&self, uri: &Uri, name: &str) -> Uri {
        let path = match uri {
            Uri::Log => self.log.clone(),
            Uri::Trace => self.trace.clone(),
            Uri::Folder(folder) => self.output.join(folder).join(format!("{}.{name}", self.job)),
            Uri::File(path) => self.output.join(path),
            Uri::Filename(path) => self.folder.join(path),
            other => return other.clone(),
        };
        Uri::File(path.components().collect())
    }
}

impl Pool {
    /// Appends to a resolved output, which is opened if it is not yet. It is flushed if `flush` is set.
    pub fn write(
        &self,
        uri: &Uri,
        flush: bool,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Error> {
        let sink = match self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(uri.clone()) {
            Entry::Occupied(entry) => entry.get().clone(),
            Entry::Vacant(entry) => entry.insert(Arc::new(Mutex::new(BufWriter::new(open(uri)?)))).clone(),
        };
        let mut sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
        match write(&mut *sink).and_then(|()| if flush { sink.flush() } else { Ok(()) }) {
            // A reader that has seen enough, such as `head`, is no failure.
            Err(error) if error.kind() == ErrorKind::BrokenPipe && matches!(uri, Uri::Stdout | Uri::Stderr) => {
                *sink = BufWriter::new(Box::new(io::sink()));
                _ = writeln!(io::stderr(), "{uri} was closed, so the rest is not shown");
                Ok(())
            }
            result => result.map_err(|error| Error::Io { action: format!("write to {uri}"), error }),
        }
    }
}

fn open(uri: &Uri) -> Result<Box<dyn Write + Send>, Error> {
    Ok(match uri {
        Uri::Stdout => Box::new(io::stdout()),
        Uri::Stderr => Box::new(io::stderr()),
        Uri::File(path) => Box::new(create(path)?),
        Uri::Socket(host, port) => Box::new(connect(host, *port)?),
        other => return Err(Error::Other(format!("{other} cannot be written"))),
    })
}

/// Creates or empties a file, and makes its folder.
pub(crate) fn create(path: &Path) -> Result<File, Error> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| File::create(path)).map_err(Error::writing(path))
}

pub(crate) fn connect(host: &str, port: u16) -> Result<TcpStream, Error> {
    let attempt = || {
        let mut result = Err(io::Error::other("the name has no address"));
        for address in (host, port).to_socket_addrs()? {
            result = result.or_else(|_| TcpStream::connect_timeout(&address, SOCKET_TIMEOUT));
        }
        let stream = result?;
        stream.set_read_timeout(Some(SOCKET_TIMEOUT))?;
        stream.set_write_timeout(Some(SOCKET_TIMEOUT))?;
        Ok(stream)
    };
    attempt().map_err(|error| Error::Io { action: format!("connect to {host}:{port}"), error })
}
