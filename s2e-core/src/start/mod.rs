//! Makes the first state of a run: the program's input, and where it begins.

mod inside;
mod seeds;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

pub use seeds::MOST_SEEDS;

use crate::error::Error;
use crate::expr::Term;
use crate::expr::byte_set::ByteSet;
use crate::linux::{Chunk, Launch, Location, MOST_PEERS, Machine, Program};
use crate::memory::{Backing, Bytes, PAGE_SIZE, Permissions};
use crate::path::{MOST_VALUES, Path};
use crate::state::{Charset, Input, OpenArgument, State};
use crate::value::Value;
use crate::x86::{Bitness, reg};

/// The most symbolic bytes in the input of a run.
pub const MOST_SYMBOLIC_BYTES: usize = 1 << 20;
/// The most ways to choose the number of symbolic arguments.
const MOST_STARTS: usize = 1024;

/// More than all the arguments and the environment of a process can take.
const LONGEST_STRINGS: u64 = 8 << 20;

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

    fn build_for_each_number_of_arguments(&self) -> Result<Vec<State>, Error> {
        self.check().map_err(Error::Input)?;
        let mut lists: Vec<Vec<&Source>> = vec![Vec::new()];
        for group in &self.args {
            let longer = |list: Vec<_>| {
                (group.least..=group.most).map(move |count| [list.clone(), vec![&group.source; count]].concat())
            };
            lists = lists.into_iter().flat_map(longer).collect();
        }
        lists.iter().map(|args| self.build_one(args)).collect()
    }

    fn check(&self) -> Result<(), String> {
        let mut starts = 1usize;
        let mut symbolic = 0usize;
        let named = self.files.iter().map(|file| &file.1).chain(self.env.iter().map(|variable| &variable.1));
        for source in named.chain(&self.peers).chain([&self.stdin]) {
            symbolic = symbolic.saturating_add(source.symbolic_bytes());
            if let Source::Between(least, most) = *source
                && most.checked_sub(least).ok_or(format!("no length is from {least} to {most}"))?
                    >= MOST_VALUES as usize
            {
                return Err(format!("{least} to {most} are more than {MOST_VALUES} lengths, which is the limit"));
            }
        }
        if self.peers.len() > MOST_PEERS {
            return Err(format!("there are more than {MOST_PEERS} sockets, which is the limit"));
        }
        for Arguments { source, least, most } in &self.args {
            let choices =
                most.checked_sub(*least).ok_or(format!("no number of arguments is from {least} to {most}"))?;
            starts = starts.saturating_mul(choices.saturating_add(1));
            let terminator = usize::from(source.is_open());
            symbolic =
                symbolic.saturating_add(source.symbolic_bytes().saturating_add(terminator).saturating_mul(*most));
            if matches!(source, Source::Fixed(text) if text.contains(&0))
                || matches!(source, Source::Pattern(text) if text.contains(&Some(0)))
            {
                return Err("an argument cannot hold a zero byte".into());
            }
        }
        let has_zero = |value: &Source| matches!(value, Source::Fixed(text) if text.contains(&0));
        if self.env.iter().any(|(key, value)| key.contains(&b'=') || key.contains(&0) || has_zero(value)) {
            return Err("an environment variable cannot hold a zero byte, or `=` in its name".into());
        }
        let in_full =
            |path: &PathBuf| std::fs::canonicalize(path).or(std::path::absolute(path)).unwrap_or(path.clone());
        let mut seen = BTreeSet::new();
        if let Some((path, _)) = self.files.iter().find(|(path, _)| !seen.insert(in_full(path))) {
            return Err(format!("the symbolic file {path:?} is given twice"));
        }
        if starts > MOST_STARTS {
            return Err(format!("the number of arguments can be chosen in more than {MOST_STARTS} ways"));
        }
        if symbolic.saturating_mul(starts) > MOST_SYMBOLIC_BYTES {
            return Err(format!("the input has more than {MOST_SYMBOLIC_BYTES} symbolic bytes, which is the limit"));
        }
        Ok(())
    }

    fn build_one(&self, args: &[&Source]) -> Result<State, Error> {
        let mut maker = ByteMaker::new(self.charset);
        let mut input = Input {
            program: Some(self.program.clone()),
            stdin: maker.chunk(&self.stdin),
            args: args.iter().map(|source| maker.bytes(source, true)).collect(),
            files: self.files.iter().map(|(path, source)| (path.clone(), maker.chunk(source))).collect(),
            peers: self.peers.iter().map(|source| maker.chunk(source)).collect(),
            ..Input::default()
        };
        let mut values: Vec<Bytes> = self.env.iter().map(|(_, value)| maker.bytes(value, true)).collect();
        let assignment = |key: &[u8], value: &Bytes| {
            let mut text = Bytes::from([key, &b"="[..]].concat());
            text.append(value);
            text
        };
        let launch = Launch {
            args: [self.program.name().as_bytes().into()].into_iter().chain(input.args.iter().cloned()).collect(),
            env: self.env.iter().zip(&values).map(|((key, _), value)| assignment(key, value)).collect(),
            peers: input.peers.clone(),
            stdin: input.stdin.clone(),
            files: input.files.clone(),
        };
        let mut machine = Machine::start(&self.program, launch)?;
        // From the last to the first, because each is followed by the next.
        for (position, (key, _)) in self.env.iter().enumerate().rev().filter(|(_, (_, value))| value.is_open()) {
            let start = machine.environment_addresses()[position] + key.len() as u64 + 1;
            input.open_args.insert(0, maker.open(&mut machine, start, &mut values[position]));
            // The pointers to the environment follow those of `argv` and their null.
            move_before_fence(&mut machine, args.len() + 2 + position, &assignment(key, &values[position]))?;
            input.env.insert(0, (key.clone(), values[position].clone()));
        }
        for position in (0..args.len()).rev().filter(|&position| args[position].is_open()) {
            let start = machine.argument_addresses()[position + 1];
            input.open_args.insert(0, maker.open(&mut machine, start, &mut input.args[position]));
            move_before_fence(&mut machine, position + 1, &input.args[position])?;
        }
        input.example = maker.path.model().clone();
        let mut state =
            State { path: maker.path, variables: maker.count, input: Rc::new(input), ..State::new(machine) };
        if let Some((location, mode)) = &self.inside {
            self.program.check(location)?;
            inside::enter(&mut state, &self.program, location, *mode)?;
        }
        Ok(state)
    }
}

/// Makes the variables of the input.
struct ByteMaker {
    path: Path,
    count: u32,
    charset: Charset,
    allowed: ByteSet,
    /// The open arguments that lie in a row from the one that was opened last. All their bytes are symbolic.
    opened: Range<u64>,
}

impl ByteMaker {
    fn new(charset: Charset) -> Self {
        let allowed = (0..=255).filter(|&byte| charset.contains(byte)).collect();
        Self { path: Path::default(), count: 0, charset, allowed, opened: 0..0 }
    }

    fn variable(&mut self, initial: u8) -> Term {
        self.path.constraints_mut().prefer(self.count, initial.into());
        self.count += 1;
        Term::variable(self.count - 1, 8)
    }

    fn restricted(&mut self, nonzero: bool) -> Value {
        let byte = self.variable(self.charset.filler());
        let allowed = if nonzero { self.allowed & ByteSet::range(1, 255) } else { self.allowed };
        self.path.constraints_mut().confine(&byte, allowed);
        byte.into()
    }

    fn bytes(&mut self, source: &Source, is_argument: bool) -> Bytes {
        match source {
            Source::Fixed(bytes) => bytes.clone().into(),
            Source::Pattern(text) => {
                let byte =
                    |byte: &Option<u8>| byte.map_or_else(|| self.restricted(is_argument), |it| u64::from(it).into());
                text.iter().map(byte).collect()
            }
            Source::Like(text) => {
                let allowed = |byte, charset: Charset| if charset.contains(byte) { byte } else { charset.filler() };
                text.iter().map(|&byte| self.variable(allowed(byte, self.charset))).collect()
            }
            Source::Symbolic(length) if is_argument => {
                (0..*length).map(|_| self.variable(self.charset.filler())).collect()
            }
            Source::Symbolic(length) | Source::Between(_, length) => {
                (0..*length).map(|_| self.restricted(false)).collect()
            }
        }
    }

    /// The bytes of a source that is no string, and their number if that varies.
    fn chunk(&mut self, source: &Source) -> Chunk {
        let bytes = self.bytes(source, false);
        let length = match *source {
            Source::Between(least, most) if least < most => {
                // It counts the bytes that are missing, so that the first path has them all.
                let missing = Term::variable(self.count, 16);
                self.count += 1;
                self.path.constraints_mut().add(&missing.ule((most - least) as u64));
                Some(-missing.zero_extend(64) + most as u64)
            }
            _ => None,
        };
        Chunk { bytes, length }
    }

    /// Lets the string at `start`, which holds `text`, have any length up to that of `text`.
    fn open(&mut self, machine: &mut Machine, start: u64, text: &mut Bytes) -> OpenArgument {
        let end = start + text.len() as u64;
        self.opened = start..if self.opened.start == end + 1 { self.opened.end } else { end + 1 };
        let terminator = self.variable(0);
        text.push(terminator.clone(), 1);
        machine.memory.store(end, 1, terminator).expect("the arguments lie on the stack");
        let bytes: Vec<Term> = text.iter().map(|byte| byte.to_term(8)).collect();
        let load = |address| machine.memory.load(address, 1).unwrap_or(Value::Concrete(0)).to_term(8);
        let following: Vec<Term> = (end + 1..).take(text.len() - 1).map(load).collect();

        // The charset holds exactly once the length is known. Until then a byte may also be one of those that follow.
        if self.charset != Charset::Any {
            let mut allowed = self.allowed;
            allowed.insert(0);
            let beyond = (self.opened.end..).map_while(|address| machine.memory.load(address, 1).ok());
            beyond
                .filter_map(|byte| byte.as_concrete())
                .take(following.len())
                .for_each(|byte| allowed.insert(byte as u8));
            bytes.iter().for_each(|byte| self.path.constraints_mut().confine(byte, allowed));
        }
        OpenArgument { bytes, following, charset: self.charset }
    }
}

/// Points `argv[position]` at a copy of `text` after which nothing can be touched, because what a real process has
/// there depends on the argument's length. libc reads past the end of a string, but never into another page.
fn move_before_fence(machine: &mut Machine, position: usize, text: &Bytes) -> Result<(), Error> {
    let (stack, word) = (machine.registers.word(reg::RSP), machine.bitness().bytes());
    let fence_size = match machine.bitness() {
        // Addresses are scarce, so it reaches only as far as the stack does.
        Bitness::Bits32 => ((1 << 32) - stack).next_multiple_of(PAGE_SIZE),
        Bitness::Bits64 => LONGEST_STRINGS,
    };
    let size = (text.len() as u64).next_multiple_of(PAGE_SIZE) + PAGE_SIZE;
    let no_room = || Error::Input("a 32-bit program has no room for so many symbolic arguments".into());
    let fence = machine.room_aside(size + fence_size).ok_or_else(no_room)? + size;
    let (start, memory) = (fence - text.len() as u64, &mut machine.memory);
    memory.map(fence - size..fence, Permissions::READ_WRITE, Backing::Zeros);
    memory.map(fence..fence + fence_size, Permissions::READ_WRITE, Backing::PastArgument);
    memory.write(start, text).expect("it was just mapped");
    memory.store(stack + (word * (1 + position)) as u64, word, start).expect("`argv` lies on the stack");
    Ok(())
}
