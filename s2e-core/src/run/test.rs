//! One line of `tests.jsonl`.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Inert;
use crate::TestCase;
use crate::ending::StopReason;

/// The input that leads down one path, and what the program does on it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Test {
    /// Tests are numbered from 0 as their paths end.
    pub id: u64,
    /// How the path ended.
    pub outcome: TestOutcome,
    /// All of standard input.
    pub stdin: Hex,
    /// All of argv but `argv[0]`.
    pub args: Vec<Hex>,
    /// The symbolic files, by path.
    pub files: BTreeMap<String, Hex>,
    /// The symbolic environment variables, by name.
    #[serde(default)]
    pub env: BTreeMap<String, Hex>,
    /// One for each peer on the network.
    #[serde(default)]
    pub sockets: Vec<Exchange>,
    /// How a child process crashed, if one did.
    #[serde(default)]
    pub child_crash: Option<String>,
    /// What the program writes to standard output.
    pub stdout: Hex,
    /// What the program writes to standard error.
    pub stderr: Hex,
    /// What the guest or a plugin made symbolic, by name. A name that recurs is followed by `#2`, `#3` and so on.
    #[serde(default)]
    pub variables: BTreeMap<String, Hex>,
    /// False if the path did something that a real CPU cannot, such as S2E's guest instruction.
    #[serde(default = "yes")]
    pub replayable: bool,
}

/// What passes between the program and one peer on the network.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Exchange {
    /// What the peer sends.
    pub input: Hex,
    /// What the program sends to it.
    pub output: Hex,
}

fn yes() -> bool {
    true
}

/// How a test's path ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TestOutcome {
    /// The program exited.
    Exit {
        /// Its exit code.
        code: u8,
    },
    /// A signal killed the program.
    Signal {
        /// Its name, such as `SIGSEGV`.
        signal: String,
        /// The instruction at which it happened, as an address in the running process.
        address: u64,
        /// Whether the input can send a jump almost anywhere.
        controls_pc: bool,
        /// The id of the first test with the same crash.
        crash: u64,
        /// More about it.
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
    /// The function that the run started at returned.
    Returned,
    /// The program ended the path itself, through S2E's guest instruction.
    Killed {
        /// The status that it gave.
        status: i32,
        /// The message that it gave.
        #[serde(skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// The engine did not follow the path to its end.
    Stopped {
        /// Why.
        reason: StopReason,
        /// Where, as an address in the running process.
        address: u64,
        /// More about it.
        #[serde(skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
}

impl fmt::Display for TestOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let detail = match self {
            Self::Exit { code } => return write!(f, "exit {code}"),
            Self::Returned => return f.write_str("returned"),
            Self::Killed { status, message } => {
                write!(f, "killed with status {status}")?;
                message
            }
            Self::Signal { signal, address, detail, .. } => {
                write!(f, "{} at {address:#x}", Inert(signal))?;
                detail
            }
            Self::Stopped { reason, address, detail } => {
                write!(f, "stopped at {address:#x}: {reason}")?;
                detail
            }
        };
        detail.iter().try_for_each(|detail| write!(f, " ({})", Inert(detail)))
    }
}

/// Bytes that JSON holds as hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Hex(pub Vec<u8>);

impl From<Hex> for String {
    fn from(Hex(bytes): Hex) -> Self {
        let digits = bytes.into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
        digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
    }
}

impl TryFrom<String> for Hex {
    type Error = &'static str;

    fn try_from(digits: String) -> Result<Self, Self::Error> {
        let digit = |byte: &u8| char::from(*byte).to_digit(16);
        let bytes = digits.as_bytes().chunks(2).map(|pair| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8));
        bytes.collect::<Option<_>>().map(Self).ok_or("expected pairs of hexadecimal digits")
    }
}

/// Bytes that come a piece at a time.
pub(super) trait Pieces: IntoIterator<Item: AsRef<[u8]>> {}

impl<P: IntoIterator<Item: AsRef<[u8]>>> Pieces for P {}

impl Test {
    /// How the line of the test with the id 0 begins.
    pub(super) const START_OF_FIRST: &[u8] = b"{\"id\":0";

    pub(super) fn new(id: u64, outcome: TestOutcome, case: TestCase) -> Self {
        let file = |(path, content): (PathBuf, _)| (path.to_string_lossy().into_owned(), Hex(content));
        Self {
            id,
            outcome,
            stdin: Hex(case.stdin),
            args: case.args.into_iter().map(Hex).collect(),
            files: case.files.into_iter().map(file).collect(),
            env: case.env.into_iter().map(|(key, value)| (String::from_utf8_lossy(&key).into(), Hex(value))).collect(),
            sockets: case.sockets.into_iter().map(|it| Exchange { input: Hex(it.0), output: Hex(it.1) }).collect(),
            child_crash: case.child_crash,
            stdout: Hex(case.stdout),
            stderr: Hex(case.stderr),
            variables: with_distinct_names(case.variables),
            replayable: !case.is_unreplayable,
        }
    }

    /// Writes the test's line, with the pieces of `outputs` in place of its own, since they can be too large to copy.
    ///
    /// This is written out by hand because a path can cost less than serde's escaping of it.
    pub(super) fn write_line(&self, outputs: [impl Pieces; 2], out: &mut impl Write) -> io::Result<()> {
        json(out, b"{\"id\":", &self.id)?;
        json(out, b",\"outcome\":", &self.outcome)?;
        hex(out, b",\"stdin\":", [&self.stdin.0])?;
        out.write_all(b",\"args\":[")?;
        for (index, arg) in self.args.iter().enumerate() {
            hex(out, separator(index), [&arg.0])?;
        }
        out.write_all(b"],\"files\":{")?;
        members(out, &self.files)?;
        let [stdout, stderr] = outputs;
        hex(out, b"},\"stdout\":", stdout)?;
        hex(out, b",\"stderr\":", stderr)?;
        for (prefix, object) in [(&b",\"env\":{"[..], &self.env), (b",\"variables\":{", &self.variables)] {
            if !object.is_empty() {
                out.write_all(prefix)?;
                members(out, object)?;
                out.write_all(b"}")?;
            }
        }
        for (index, exchange) in self.sockets.iter().enumerate() {
            hex(out, if index == 0 { b",\"sockets\":[{\"input\":" } else { b",{\"input\":" }, [&exchange.input.0])?;
            hex(out, b",\"output\":", [&exchange.output.0])?;
            out.write_all(if index + 1 == self.sockets.len() { b"}]" } else { b"}" })?;
        }
        self.child_crash.iter().try_for_each(|crash| json(out, b",\"child_crash\":", crash))?;
        out.write_all(if self.replayable { b"}\n" } else { b",\"replayable\":false}\n" })
    }
}

fn with_distinct_names(variables: Vec<(String, Vec<u8>)>) -> BTreeMap<String, Hex> {
    let (mut named, mut uses) = (BTreeMap::new(), BTreeMap::<String, u64>::new());
    for (name, bytes) in variables {
        let (mut distinct, count) = (name.clone(), uses.entry(name.clone()).or_insert(1));
        while named.contains_key(&distinct) {
            *count += 1;
            distinct = format!("{name}#{count}");
        }
        named.insert(distinct, Hex(bytes));
    }
    named
}

#[inline]
fn members(out: &mut impl Write, object: &BTreeMap<String, Hex>) -> io::Result<()> {
    object.iter().enumerate().try_for_each(|(index, (name, content))| {
        json(out, separator(index), name)?;
        hex(out, b":", [&content.0])
    })
}

fn separator(index: usize) -> &'static [u8] {
    if index == 0 { b"" } else { b"," }
}

#[inline]
fn json(out: &mut impl Write, prefix: &[u8], value: &impl Serialize) -> io::Result<()> {
    out.write_all(prefix)?;
    Ok(serde_json::to_writer(out, value)?)
}

#[inline]
fn hex(out: &mut impl Write, prefix: &[u8], pieces: impl Pieces) -> io::Result<()> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.write_all(prefix)?;
    out.write_all(b"\"")?;
    let mut pairs = [[0; 2]; 64];
    for piece in pieces {
        for bytes in piece.as_ref().chunks(pairs.len()) {
            for (pair, byte) in pairs.iter_mut().zip(bytes) {
                *pair = [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]];
            }
            out.write_all(pairs[..bytes.len()].as_flattened())?;
        }
    }
    out.write_all(b"\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(test: &Test) -> String {
        let mut line = Vec::new();
        test.write_line([test.stdout.0.chunks(2), test.stderr.0.chunks(2)], &mut line).unwrap();
        String::from_utf8(line).unwrap()
    }

    #[test]
    fn lines_keep_their_documented_form() {
        let documented = r#"{"id":0,"outcome":{"kind":"exit","code":42},"stdin":"6b","args":[],"files":{},"stdout":"6f6b0a","stderr":""}"#;
        let test: Test = serde_json::from_str(documented).unwrap();
        assert_eq!(test.stdout.0, b"ok\n");
        assert_eq!(line(&test).strip_suffix('\n'), Some(documented));
    }

    #[test]
    fn any_bytes_and_names_are_read_back() {
        let test = Test {
            id: u64::MAX,
            outcome: TestOutcome::Stopped { reason: StopReason::Hang, address: 1, detail: Some("\"\n".into()) },
            stdin: Hex((0..=255).collect()),
            args: vec![Hex::default(), Hex(vec![0xff])],
            files: [("a\"\\b".into(), Hex(vec![0])), ("é".into(), Hex::default())].into(),
            env: [("A".into(), Hex(vec![1]))].into(),
            sockets: vec![Exchange { input: Hex(vec![2]), output: Hex::default() }; 2],
            child_crash: Some("\"".into()),
            stdout: Hex::default(),
            stderr: Hex(vec![1]),
            variables: with_distinct_names(["x", "x#2", "x", "\n"].map(|name| (name.into(), vec![7])).into()),
            replayable: false,
        };
        assert_eq!(Vec::from_iter(test.variables.keys()), ["\n", "x", "x#2", "x#3"]);
        assert_eq!(serde_json::from_str::<Test>(&line(&test)).unwrap(), test);
    }

    #[test]
    fn broken_hex_is_refused() {
        for digits in ["6", "6g", "+1", "é"] {
            assert!(Hex::try_from(digits.to_owned()).is_err(), "{digits}");
        }
    }
}
