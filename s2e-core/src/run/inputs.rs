//! The inputs that a configuration names: into the [`Start`] of a run, and back out of its tests.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::{DEFAULT_SYMBOLIC_STDIN, RunConfig, RunError, Stdin, SymbolicInput, Test, Text};
use crate::Start;

/// Stands among the arguments for the next symbolic argument or file.
pub(super) const PLACEHOLDER: &[u8] = b"@@";
/// Each gets a file in `corpus/` and `crashes/`.
const MOST_LISTED_VARIABLES: usize = 64;
const LARGEST_STDIN_FILE: u64 = 256 << 20;

/// A position among the arguments, once each `@@` has been replaced.
#[derive(Debug, PartialEq)]
enum Slot<'a> {
    Concrete(Text),
    /// Symbolic, with this text as its example.
    Like(Text),
    Symbolic(&'a SymbolicInput),
}

impl RunConfig {
    /// The parts of a test that the solver chose, each with a name such as `stdin`, `file1` or `arg2`.
    pub fn inputs<'a>(&self, test: &'a Test) -> Vec<(String, &'a [u8])> {
        let mut inputs = Vec::new();
        if self.uses_default_input()
            || matches!(self.stdin, Some(Stdin::Symbolic(_) | Stdin::Between(..) | Stdin::Pattern(_)))
        {
            inputs.push(("stdin".to_owned(), &test.stdin.0[..]));
        }
        inputs.extend(test.files.values().zip(1..).map(|(file, number)| (format!("file{number}"), &file.0[..])));
        inputs.extend(test.sockets.iter().zip(1..).map(|(it, number)| (format!("socket{number}"), &it.input.0[..])));

        // The number of symbolic arguments can vary, so they are found by counting from both ends.
        let slots = self.slots().unwrap_or_default();
        let concrete = |slot: &&Slot| matches!(slot, Slot::Concrete(_));
        let leading = slots.iter().take_while(concrete).count();
        let end = test.args.len().saturating_sub(slots.iter().rev().take_while(concrete).count());
        let args = test.args.iter().zip(1..).take(end).skip(leading);
        inputs.extend(args.map(|(arg, number)| (format!("arg{number}"), &arg.0[..])));

        let plain = |name: &str| {
            name.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).take(100).collect::<String>()
        };
        inputs.extend(test.env.iter().map(|(name, value)| (format!("env-{}", plain(name)), &value.0[..])));
        let variables = test.variables.iter().take(MOST_LISTED_VARIABLES);
        inputs.extend(variables.map(|(name, bytes)| (format!("var-{}", plain(name)), &bytes.0[..])));
        inputs
    }

    pub(super) fn with_inputs(&self, mut start: Start) -> Result<Start, RunError> {
        for slot in self.slots()? {
            start = match slot {
                Slot::Concrete(text) => start.arg(text.0),
                Slot::Like(text) => start.symbolic_arg_like(text.0),
                Slot::Symbolic(SymbolicInput::Arg(size)) => start.symbolic_arg(*size),
                Slot::Symbolic(SymbolicInput::Args { min, max, size }) => start.symbolic_args(*min, *max, *size),
                Slot::Symbolic(SymbolicInput::ArgPattern(pattern)) => start.arg_pattern(pattern.bytes()),
                Slot::Symbolic(SymbolicInput::File { path, .. } | SymbolicInput::FileBetween { path, .. }) => {
                    start.arg(path)
                }
            };
        }
        for input in &self.symbolic {
            start = match input {
                SymbolicInput::File { path, size } => start.symbolic_file(path, *size),
                SymbolicInput::FileBetween { path, min, max } => start.symbolic_file_between(path, *min, *max),
                _ => start,
            };
        }
        // In the order of their names, as a replay has them.
        for key in self.env.keys().chain(self.symbolic_env.keys()).collect::<BTreeSet<_>>() {
            start = match self.symbolic_env.get(key) {
                Some(size) => start.symbolic_env(key, *size),
                None => start.env(key, &self.env[key].0),
            };
        }
        for socket in &self.sockets {
            start = match socket {
                Stdin::Symbolic(size) => start.symbolic_socket(*size),
                Stdin::Between(min, max) => start.symbolic_socket_between(*min, *max),
                Stdin::Pattern(pattern) => start.socket_pattern(pattern.bytes()),
                Stdin::File(path) => start.socket(read_input(path.path(), LARGEST_STDIN_FILE, "a peer's input")?),
            };
        }
        Ok(match &self.stdin {
            Some(Stdin::Symbolic(size)) => start.symbolic_stdin(*size),
            Some(Stdin::Between(min, max)) => start.symbolic_stdin_between(*min, *max),
            Some(Stdin::Pattern(pattern)) => start.stdin_pattern(pattern.bytes()),
            Some(Stdin::File(path)) => start.stdin(read_input(path.path(), LARGEST_STDIN_FILE, "standard input")?),
            None if self.uses_default_input() => start.symbolic_stdin(DEFAULT_SYMBOLIC_STDIN),
            None => start,
        })
    }

    fn slots(&self) -> Result<Vec<Slot<'_>>, RunError> {
        let mut inputs = self.symbolic.iter().peekable();
        let mut slots = Vec::new();
        for arg in &self.args {
            let bytes = arg.bytes();
            let placeholder = bytes.windows(PLACEHOLDER.len()).position(|window| window == PLACEHOLDER);
            // A file's name can also be part of an argument, as in `--input=@@`.
            if let Some(at) = placeholder
                && let Some(path) = inputs.next_if(|input| input.file().is_some()).and_then(SymbolicInput::file)
            {
                let parts = [&bytes[..at], path.as_bytes(), &bytes[at + PLACEHOLDER.len()..]];
                slots.push(Slot::Concrete(Text::from_bytes(parts.concat())));
            } else if bytes == PLACEHOLDER {
                slots.push(Slot::Symbolic(inputs.next().ok_or(RunError::UnusedPlaceholder)?));
            } else {
                slots.push(Slot::Concrete(arg.clone()));
            }
        }
        for position in self.sym_args().into_iter().filter_map(|position| position.checked_sub(1)) {
            if let Some(Slot::Concrete(text)) = slots.get(position) {
                slots[position] = Slot::Like(text.clone());
            }
        }
        slots.extend(inputs.filter(|input| input.file().is_none()).map(Slot::Symbolic));
        Ok(slots)
    }
}

/// The content of a file, of which `what` may take `most` bytes.
pub(super) fn read_input(path: &Path, most: u64, what: &str) -> Result<Vec<u8>, RunError> {
    let mut content = Vec::new();
    let read = File::open(path).and_then(|file| match file.take(most + 1).read_to_end(&mut content)? as u64 > most {
        true => Err(io::Error::other(format!("{what} is limited to {} MiB", most >> 20))),
        false => Ok(content),
    });
    read.map_err(RunError::reading(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_take_the_symbolic_inputs_in_order() {
        let file = |path: &str| SymbolicInput::File { path: path.into(), size: 1 };
        let config = RunConfig {
            args: ["@@", "a@@", "@@", "-x", "--in=@@.bin"].map(Text::from).into(),
            symbolic: vec![file("f"), SymbolicInput::Arg(1), file("g"), file("h"), SymbolicInput::Arg(2)],
            ..RunConfig::default()
        };
        let concrete = |text: &str| Slot::Concrete(text.into());
        let expected = [
            concrete("f"),
            concrete("a@@"),
            Slot::Symbolic(&SymbolicInput::Arg(1)),
            concrete("-x"),
            concrete("--in=g.bin"),
            Slot::Symbolic(&SymbolicInput::Arg(2)),
        ];
        assert_eq!(config.slots().unwrap(), expected);
    }
}
