//! The addresses of streams.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// Where a stream goes, or comes from. A relative path starts at the output folder, or for input at the source folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Uri {
    /// `std::cin`.
    Stdin,
    /// `std::cout`.
    Stdout,
    /// `std::cerr`.
    Stderr,
    /// `sew::log`: the job's log file.
    Log,
    /// `sew::trace`: the job's debug trace.
    Trace,
    /// `folder::"path"`: a file in this folder, named after the job and the stream.
    Folder(PathBuf),
    /// `file::"path"`.
    File(PathBuf),
    /// `filename::"path"`: like `File`, but output is relative to the job's own folder.
    Filename(PathBuf),
    /// `socket::host:port`: a TCP connection to something that listens there.
    Socket(String, u16),
}

impl FromStr for Uri {
    type Err = String;

    /// DIVERSITY's spellings, such as `std:cout` and `avm:log`, work too.
    fn from_str(text: &str) -> Result<Self, String> {
        let (scheme, rest) = text.split_once(':').unwrap_or((text, ""));
        Ok(match (scheme, rest.strip_prefix(':').unwrap_or(rest)) {
            ("std", "cin") => Self::Stdin,
            ("std", "cout") => Self::Stdout,
            ("std", "cerr") => Self::Stderr,
            ("sew" | "avm", "log") => Self::Log,
            ("sew" | "avm", "trace") => Self::Trace,
            ("folder" | "file" | "filename", "") => return Err(format!("a path, as in {scheme}::\"name\"")),
            ("folder", path) => Self::Folder(path.into()),
            ("file", path) => Self::File(path.into()),
            ("filename", path) => Self::Filename(path.into()),
            ("socket", address) => {
                let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
                let parts = parts.filter(|&(host, port)| !host.is_empty() && port != 0);
                let (host, port) = parts.ok_or("socket::HOST:PORT, with a port from 1 to 65535")?;
                Self::Socket(host.trim_matches(['[', ']']).to_owned(), port)
            }
            _ => {
                return Err("std::cin, std::cout, std::cerr, sew::log, sew::trace, folder::\"PATH\", file::\"PATH\", \
                            filename::\"PATH\" or socket::HOST:PORT"
                    .into());
            }
        })
    }
}

impl fmt::Display for Uri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("std::cin"),
            Self::Stdout => f.write_str("std::cout"),
            Self::Stderr => f.write_str("std::cerr"),
            Self::Log => f.write_str("sew::log"),
            Self::Trace => f.write_str("sew::trace"),
            Self::Folder(path) => write!(f, "folder::{}", path.display()),
            Self::File(path) => write!(f, "file::{}", path.display()),
            Self::Filename(path) => write!(f, "filename::{}", path.display()),
            Self::Socket(host, port) => write!(f, "socket::{host}:{port}"),
        }
    }
}
