//! `execve`: finding the program, through any `#!` lines, and its arguments.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Call;
use crate::linux::exec::{LONGEST_ARGUMENT, ROOM_FOR_ARGUMENTS, arguments_fit};
use crate::linux::failure::*;
use crate::linux::fs::{Body, Content, Entry};
use crate::linux::identity::EXECUTE;
use crate::linux::walk::LastLink;
use crate::linux::{LoadProblem, Program};
use crate::memory::Bytes;

/// How much of a file Linux looks at to tell its kind.
const HEAD_SIZE: u64 = 256;
const MOST_SCRIPTS: usize = 4;

fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// The interpreter and its one argument, if any, from what follows `#!`.
fn parse_script_line(text: &[u8]) -> Option<Vec<Bytes>> {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    let trim = |text: &'_ [u8]| {
        let start = text.iter().position(|byte| !is_blank(byte))?;
        Some(text[start..=text.iter().rposition(|byte| !is_blank(byte))?].to_vec())
    };
    let line = trim(text.split(|byte| matches!(byte, b'\n' | 0)).next()?)?;
    Some(line.splitn(2, is_blank).filter_map(trim).map(Bytes::from).collect())
}

impl Call<'_, '_> {
    pub(super) fn execve(&mut self) -> Reply {
        let name = self.path(0)?;
        let (mut entry, mut content) = self.runnable(&name)?;
        let mut room = ROOM_FOR_ARGUMENTS;
        let (mut args, env) = (self.string_list(1, &mut room)?, self.string_list(2, &mut room)?);
        if args.is_empty() {
            args.push(Bytes::default());
        }
        let (command, mut script) = (self.pin_text(&name)?, name);
        for depth in 0.. {
            let head = content.read(0, HEAD_SIZE - 1)?;
            let head = head.as_concrete().ok_or_else(|| unsupported("a program that depends on the input"))?;
            let Some(line) = head.strip_prefix(b"#!") else {
                require(head.starts_with(b"\x7fELF"), ENOEXEC)?;
                break;
            };
            require(depth <= MOST_SCRIPTS, ELOOP)?;
            let words = parse_script_line(line).ok_or(ENOEXEC)?;
            (entry, content) = self.runnable(&words[0])?;
            let script = std::mem::replace(&mut script, words[0].clone());
            args.splice(..1, words.into_iter().chain([script]));
        }
        require(arguments_fit(&args, &env), E2BIG)?;
        let program = self.program_in(&entry, &content, path_of(&command))?;
        require(!self.kernel().process.signals.traced, unsupported("under a tracer"))?;
        self.machine.replace_program(&program, &args, &env).map(|()| 0).map_err(unsupported)
    }

    pub(super) fn pin_text(&mut self, text: &Bytes) -> Reply<Vec<u8>> {
        text.iter().map(|byte| Ok(self.pin(&byte)? as u8)).collect()
    }

    fn runnable(&mut self, path: &Bytes) -> Reply<(Entry, Content)> {
        let entry = self.walk(Ok(self.kernel().process.folder.clone()), path, LastLink::Follow)?.existing()?.clone();
        let (kernel, node) = (self.kernel(), entry.node());
        let Body::File(content) = kernel.files.current(node).body.clone() else { return Err(EACCES) };
        kernel.check_rights(EXECUTE, node)?;
        require(!kernel.open_files.on(node.id()).any(|file| file.can_write()), ETXTBSY)?;
        let (status, identity) = (self.status_of(&entry), &kernel.process.identity);
        let changes_user = status.mode & libc::S_ISUID != 0 && status.user != identity.user;
        let changes_group = status.mode & libc::S_ISGID != 0 && status.group != identity.group;
        require(!changes_user && !changes_group, unsupported("a program that changes the user or the group"))?;
        Ok((entry, content))
    }

    fn program_in(&mut self, entry: &Entry, content: &Content, command: &Path) -> Reply<Program> {
        let image_of =
            |content: &Content| content.image().ok_or_else(|| unsupported("no sound x86-64 or i386 program"));
        let (image, path) = (image_of(content)?, PathBuf::from(path_of(&self.pin_text(&entry.path())?)));
        let interpreter = match image.interpreter().map_err(|_: LoadProblem| ENOEXEC)? {
            Some(name) => Some((path_of(name).into(), image_of(&self.runnable(&name.into())?.1)?)),
            None => None,
        };
        let is_matched = interpreter.as_ref().is_none_or(|(_, loader)| loader.bitness == image.bitness);
        require(is_matched, Failure::Errno(libc::ELIBBAD))?;
        Ok(Program::assemble(command.into(), command.into(), &path, image, interpreter, None))
    }

    /// The strings of the array that an argument points to. They are taken from `room`.
    fn string_list(&mut self, index: usize, room: &mut u64) -> Reply<Vec<Bytes>> {
        let mut strings = Vec::new();
        let Some(table) = self.optional(index)? else { return Ok(strings) };
        loop {
            let pointer =
                self.machine.memory.load(table + (self.sizes.long * strings.len()) as u64, self.sizes.long)?;
            if !self.reaches(&pointer, 1)? {
                return Ok(strings);
            }
            let text = self.address(&pointer).and_then(|start| self.string_at(start, LONGEST_ARGUMENT))?;
            *room = room.checked_sub(text.len() as u64 + 9).ok_or(E2BIG)?;
            strings.push(text);
        }
    }
}
