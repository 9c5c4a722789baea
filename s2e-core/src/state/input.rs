//! What a program was given, and the concrete test that a path makes of it.

use std::cell::OnceCell;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Charset;
use crate::expr::{Model, Term};
use crate::linux::{Chunk, Program};
use crate::memory::Bytes;
use crate::solver::{Constraints, Solver, Unknown};

/// A concrete input for one path, and what the program prints for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TestCase {
    /// All of standard input.
    pub stdin: Vec<u8>,
    /// The arguments after the program's name.
    pub args: Vec<Vec<u8>>,
    /// The symbolic files.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The symbolic environment variables, as names and values.
    pub env: Vec<(Vec<u8>, Vec<u8>)>,
    /// What each peer on the network sends, and the first MiB of what the path wrote to it.
    pub sockets: Vec<(Vec<u8>, Vec<u8>)>,
    /// How a child process crashed, if one did. The outcome is that of the first process.
    pub child_crash: Option<String>,
    /// What the path wrote to standard output.
    pub stdout: Vec<u8>,
    /// What the path wrote to standard error.
    pub stderr: Vec<u8>,
    /// The variables that the guest or a plugin has named, the oldest first. A name can occur more than once.
    pub variables: Vec<(String, Vec<u8>)>,
    /// The path did something that a real CPU cannot, such as S2E's guest instruction.
    pub is_unreplayable: bool,
}

/// A symbolic input or a named variable, with its value on one path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// `vK_NAME_G`, where K counts along the path and G over the run.
    pub name: String,
    /// Its value.
    pub bytes: Vec<u8>,
}

pub(super) fn variable_name(position: usize, name: &str, serial: u64) -> String {
    format!("v{position}_{}_{serial}", name.replace(|it: char| !it.is_ascii_alphanumeric(), "_"))
}

/// The input of a run, shared by all its states.
#[derive(Clone, Default)]
pub(crate) struct Input {
    /// Raw code has none.
    pub program: Option<Program>,
    pub stdin: Chunk,
    pub args: Vec<Bytes>,
    pub files: Vec<(PathBuf, Chunk)>,
    /// The symbolic variables only.
    pub env: Vec<(Vec<u8>, Bytes)>,
    pub peers: Vec<Chunk>,
    pub open_args: Vec<OpenArgument>,
    /// The input of the first state, unless that is a seed.
    pub example: Model,
    /// The symbolic parts, with their names. It is filled on first need.
    pub symbolic: OnceCell<Vec<(String, Bytes)>>,
}

/// An argument, or the value of an environment variable, whose length depends on the input.
///
/// It has room for its longest form, and ends at its first zero. On the real machine the next string starts right
/// after that zero, and a program that reads on sees that string. So the bytes after the zero are left free while a
/// path runs, which costs no fork, and are tied to what follows when it ends. A path that cannot have that is no
/// path of the real program.
#[derive(Clone)]
pub(crate) struct OpenArgument {
    /// One more than the longest form has, for its terminator.
    pub bytes: Vec<Term>,
    /// What lies after them in memory.
    pub following: Vec<Term>,
    pub charset: Charset,
}

impl OpenArgument {
    /// The lengths that cheap bounds allow.
    fn lengths(&self, constraints: &Constraints) -> impl Iterator<Item = usize> {
        let mut may_go_on = true;
        let bounds = self.bytes.iter().map(|byte| constraints.bounds(byte)).enumerate();
        let reachable = bounds.take_while(move |&(_, (_, most))| std::mem::replace(&mut may_go_on, most != 0));
        reachable.filter(|&(_, (least, _))| least == 0).map(|(length, _)| length)
    }

    fn has_length(&self, length: usize) -> Term {
        let (text, rest) = self.bytes.split_at(length);
        let text = text.iter().map(|byte| byte.not_equals(0) & self.charset.admits(byte));
        let beyond = rest[1..].iter().zip(&self.following).map(|(byte, real)| byte.equals(real));
        Term::all(text.chain([rest[0].equals(0)]).chain(beyond))
    }
}

impl Input {
    /// False if it is plain that no real input meets `constraints`, because an argument would be too long.
    #[inline]
    pub fn may_be_real(&self, constraints: &Constraints) -> bool {
        // The last byte is the likeliest to be free.
        self.open_args.iter().all(|arg| arg.bytes.iter().rev().any(|byte| constraints.bounds(byte).0 == 0))
    }

    /// Gives `constraints` a model that a real process can have. Returns false if there is none.
    pub fn make_real(&self, constraints: &mut Constraints, solver: &mut Solver) -> Result<bool, Unknown> {
        choose_lengths(&self.open_args, constraints, solver)
    }

    /// The symbolic parts, with the names that S2E would give them.
    pub fn symbolic(&self) -> &[(String, Bytes)] {
        self.symbolic.get_or_init(|| {
            let without_terminator = |arg: &Bytes| {
                let last = arg.iter().last();
                let is_open = self.open_args.iter().any(|open| open.bytes.last().cloned().map(Into::into) == last);
                arg.slice(0..arg.len() - usize::from(is_open))
            };
            let args = self.args.iter().zip(1..).map(|(arg, number)| (format!("arg{number}"), without_terminator(arg)));
            let file = |(path, content): &(PathBuf, Chunk)| {
                (format!("__symfile___{}___0_1_symfile__", path.display()), content.bytes.clone())
            };
            let env = self
                .env
                .iter()
                .map(|(key, value)| (format!("env_{}", String::from_utf8_lossy(key)), without_terminator(value)));
            let peers =
                self.peers.iter().zip(1..).map(|(peer, number)| (format!("socket{number}"), peer.bytes.clone()));
            let stdin = ("stdin".to_owned(), self.stdin.bytes.clone());
            let all = [stdin].into_iter().chain(args).chain(self.files.iter().map(file)).chain(env).chain(peers);
            let symbolic = all.filter(|(_, bytes)| bytes.as_concrete().is_none()).enumerate();
            symbolic.map(|(position, (name, bytes))| (variable_name(position, &name, position as u64), bytes)).collect()
        })
    }

    pub fn test_case(&self, model: &Model) -> TestCase {
        let up_to_zero = |mut bytes: Vec<u8>| {
            bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
            bytes
        };
        TestCase {
            stdin: self.stdin.eval(model),
            args: self.args.iter().map(|arg| up_to_zero(arg.eval(model))).collect(),
            files: self.files.iter().map(|(path, content)| (path.clone(), content.eval(model))).collect(),
            env: self.env.iter().map(|(key, value)| (key.clone(), up_to_zero(value.eval(model)))).collect(),
            ..TestCase::default()
        }
    }
}

fn choose_lengths(args: &[OpenArgument], constraints: &mut Constraints, solver: &mut Solver) -> Result<bool, Unknown> {
    let Some((last, earlier)) = args.split_last() else { return Ok(true) };
    let current = last.bytes.iter().position(|byte| constraints.model().eval(byte) == 0);
    let mut lengths: Vec<usize> = last.lengths(constraints).collect();
    lengths.sort_by_key(|&length| (Some(length) != current, std::cmp::Reverse(length)));
    let mut verdict = Ok(false);
    for length in lengths {
        let mut narrowed = constraints.clone();
        let fits = solver.assume(&mut narrowed, &last.has_length(length));
        match fits.and_then(|fits| Ok(fits && choose_lengths(earlier, &mut narrowed, solver)?)) {
            Ok(true) => {
                constraints.set_model(narrowed.model().clone());
                return Ok(true);
            }
            Ok(false) => {}
            Err(unknown) => verdict = Err(unknown),
        }
    }
    verdict
}
