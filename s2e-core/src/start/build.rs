//! Checks the description of a start, and loads the program with that input.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::rc::Rc;

use super::variables::ByteMaker;
use super::{Arguments, Source, Start, inside};
use crate::error::Error;
use crate::linux::{Launch, MOST_PEERS, Machine};
use crate::memory::{Backing, Bytes, PAGE_SIZE, Permissions};
use crate::path::MOST_VALUES;
use crate::state::{Input, State};
use crate::x86::{Bitness, reg};

/// The most symbolic bytes in the input of a run.
pub const MOST_SYMBOLIC_BYTES: usize = 1 << 20;
/// The most ways to choose the number of symbolic arguments.
const MOST_STARTS: usize = 1024;

/// More than all the arguments and the environment of a process can take.
const LONGEST_STRINGS: u64 = 8 << 20;

impl Start {
    pub(super) fn build_for_each_number_of_arguments(&self) -> Result<Vec<State>, Error> {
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
            let advice = match starts {
                _ if !self.seeds.inputs.is_empty() => ". Keep a part of the seeds fixed, with --seed-range".into(),
                1 => String::new(),
                _ => format!(". Its {symbolic} count once for each of {starts} numbers of arguments"),
            };
            return Err(format!(
                "the input has more than {MOST_SYMBOLIC_BYTES} symbolic bytes, which is the limit{advice}"
            ));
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
