//! Makes the first state of a run: the program's input, and where it begins.

mod build;
mod inside;
mod seeds;
mod variables;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub use build::MOST_SYMBOLIC_BYTES;
pub use seeds::MOST_SEEDS;

use crate::error::Error;
use crate::linux::{Location, Program};
use crate::state::{Charset, State};

/// Some bytes of the input.
#[derive(Clone)]
enum Source {
    Fixed(Vec<u8>),
    /// Each byte that is not given is symbolic.
    Pattern(Vec<Option<u8>>),
    Symbolic(usize),
    /// As many symbolic bytes as this text has, which is their example.
    Like(Vec<u8>),
    /// From the first to the second number of symbolic bytes.
    Between(usize, usize),
}

impl Source {
    /// Each `?` is symbolic.
    fn pattern(text: &[u8]) -> Self {
        Self::Pattern(text.iter().map(|&byte| (byte != b'?').then_some(byte)).collect())
    }

    fn symbolic_bytes(&self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Pattern(text) => text.iter().filter(|byte| byte.is_none()).count(),
            Self::Symbolic(length) | Self::Between(_, length) => *length,
            Self::Like(text) => text.len(),
        }
    }

    /// Whether an argument of this form can be shorter than its longest.
    fn is_open(&self) -> bool {
        matches!(self, Self::Symbolic(_) | Self::Like(_))
    }
}

/// `least` to `most` arguments of one form.
#[derive(Clone)]
struct Arguments {
    source: Source,
    least: usize,
    most: usize,
}

/// How a program is started. [`Program::start`] gives one with no arguments, environment or input.
#[derive(Clone)]
#[must_use]
pub struct Start {
    program: Program,
    args: Vec<Arguments>,
    env: Vec<(Vec<u8>, Source)>,
    stdin: Source,
    files: Vec<(PathBuf, Source)>,
    peers: Vec<Source>,
    charset: Charset,
    seeds: seeds::Seeds,
    inside: Option<(Location, inside::Mode)>,
}

impl Program {
    /// Begins to describe a run of this program.
    pub fn start(&self) -> Start {
        Start {
            program: self.clone(),
            args: Vec::new(),
            env: Vec::new(),
            stdin: Source::Fixed(Vec::new()),
            files: Vec::new(),
            peers: Vec::new(),
            charset: Charset::Any,
            seeds: seeds::Seeds::default(),
            inside: None,
        }
    }
}

impl Start {
    fn push_args(mut self, source: Source, least: usize, most: usize) -> Self {
        self.args.push(Arguments { source, least, most });
        self
    }

    /// Appends an argument.
    pub fn arg(self, text: impl AsRef<OsStr>) -> Self {
        self.push_args(Source::Fixed(text.as_ref().as_bytes().into()), 1, 1)
    }

    /// Appends an argument in which each `?` is a symbolic byte other than zero.
    pub fn arg_pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        self.push_args(Source::pattern(pattern.as_ref()), 1, 1)
    }

    /// Appends an argument of 0 to `length` symbolic bytes.
    pub fn symbolic_arg(self, length: usize) -> Self {
        self.symbolic_args(1, 1, length)
    }

    /// Appends a symbolic argument that is at most as long as `example`, which it is on the first path.
    pub fn symbolic_arg_like(self, example: impl AsRef<OsStr>) -> Self {
        self.push_args(Source::Like(example.as_ref().as_bytes().into()), 1, 1)
    }

    /// Appends `least` to `most` arguments of 0 to `length` symbolic bytes. Each number of them is a state of its own,
    /// so finish with [`Self::build_all`].
    pub fn symbolic_args(self, least: usize, most: usize, length: usize) -> Self {
        self.push_args(Source::Symbolic(length), least, most)
    }

    /// Sets an environment variable.
    pub fn env(self, key: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.set_env(key.as_ref(), Source::Fixed(value.as_ref().as_bytes().into()))
    }

    /// Sets an environment variable to 0 to `length` symbolic bytes.
    pub fn symbolic_env(self, key: impl AsRef<OsStr>, length: usize) -> Self {
        self.set_env(key.as_ref(), Source::Symbolic(length))
    }

    fn set_env(mut self, key: &OsStr, value: Source) -> Self {
        self.env.retain(|(earlier, _)| earlier != key.as_bytes());
        self.env.push((key.as_bytes().into(), value));
        self
    }

    /// Makes standard input these bytes.
    pub fn stdin(self, bytes: impl AsRef<[u8]>) -> Self {
        Self { stdin: Source::Fixed(bytes.as_ref().into()), ..self }
    }

    /// Makes standard input a text in which each `?` is a symbolic byte.
    pub fn stdin_pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        Self { stdin: Source::pattern(pattern.as_ref()), ..self }
    }

    /// Makes standard input `length` symbolic bytes.
    pub fn symbolic_stdin(self, length: usize) -> Self {
        Self { stdin: Source::Symbolic(length), ..self }
    }

    /// Makes standard input `least` to `most` symbolic bytes. A path forks on the length when it reads past `least`.
    pub fn symbolic_stdin_between(self, least: usize, most: usize) -> Self {
        Self { stdin: Source::Between(least, most), ..self }
    }

    /// Lets the program see a file of `length` symbolic bytes at `path`.
    pub fn symbolic_file(self, path: impl Into<PathBuf>, length: usize) -> Self {
        self.symbolic_file_between(path, length, length)
    }

    /// Lets the program see a file of `least` to `most` symbolic bytes. A path forks on the size when it finds the file.
    pub fn symbolic_file_between(mut self, path: impl Into<PathBuf>, least: usize, most: usize) -> Self {
        self.files.push((path.into(), Source::Between(least, most)));
        self
    }

    /// Adds a peer on the emulated network that sends these bytes. The program meets the next peer when it accepts a
    /// connection, connects to an address that it does not serve itself, or receives a datagram.
    pub fn socket(self, bytes: impl AsRef<[u8]>) -> Self {
        self.push_peer(Source::Fixed(bytes.as_ref().into()))
    }

    /// Adds a [peer](Self::socket) that sends a text in which each `?` is a symbolic byte.
    pub fn socket_pattern(self, pattern: impl AsRef<[u8]>) -> Self {
        self.push_peer(Source::pattern(pattern.as_ref()))
    }

    /// Adds a [peer](Self::socket) that sends `length` symbolic bytes.
    pub fn symbolic_socket(self, length: usize) -> Self {
        self.push_peer(Source::Symbolic(length))
    }

    /// Adds a [peer](Self::socket) that sends `least` to `most` symbolic bytes.
    pub fn symbolic_socket_between(self, least: usize, most: usize) -> Self {
        self.push_peer(Source::Between(least, most))
    }

    fn push_peer(mut self, source: Source) -> Self {
        self.peers.push(source);
        self
    }

    /// Restricts all symbolic bytes of the input.
    pub fn charset(self, charset: Charset) -> Self {
        Self { charset, ..self }
    }

    /// Runs the program's start-up, and then goes to `location` in place of `main`.
    pub fn start_at(self, location: impl Into<Location>) -> Self {
        Self { inside: Some((location.into(), inside::Mode::InPlaceOfMain)), ..self }
    }

    /// Runs the program's start-up, and then calls the function at `location`. Give it its arguments with
    /// [`State::set_argument`]. A path on which it returns ends as [`Outcome::Returned`](crate::Outcome::Returned).
    pub fn call(self, location: impl Into<Location>) -> Self {
        Self { inside: Some((location.into(), inside::Mode::Call)), ..self }
    }

    /// Loads the program and gives its first state.
    pub fn build(self) -> Result<State, Error> {
        let only = <[State; 1]>::try_from(self.build_all()?);
        let several = |_| {
            Error::Input(
                "a varying number of arguments, or seeds of several lengths, make several states: use `build_all`"
                    .into(),
            )
        };
        only.map(|[state]| state).map_err(several)
    }

    /// Loads the program and gives a first state for each number of arguments and each length of seed.
    pub fn build_all(mut self) -> Result<Vec<State>, Error> {
        let (seeds, mut all) = (std::mem::take(&mut self.seeds), Vec::new());
        for variant in seeds.variants(self).map_err(Error::Input)? {
            let mut states = variant.start.build_for_each_number_of_arguments()?;
            states.iter_mut().for_each(|state| variant.sow(state));
            all.append(&mut states);
        }
        Ok(all)
    }
}
