//! Reading a system call's arguments, and the memory that they point to.
//!
//! A symbolic argument gets a path for each value only where the values make a difference. All those that fail in the
//! same way stay together, and the handler sees one concrete value that fails in that way.

use std::rc::Rc;

use super::{Call, Sizes, argument_registers, sized};
use crate::expr::{Term, signed};
use crate::linux::descriptors::OpenFile;
use crate::linux::failure::*;
use crate::linux::fs::Entry;
use crate::linux::walk::{Found, LastLink};
use crate::memory::{Access, Bytes, FaultCause};
use crate::value::Value;
use crate::x86::Bitness;

/// Stands for every address that is not mapped.
const BAD_ADDRESS: u64 = 1;
const BAD_DESCRIPTOR: i32 = i32::MAX;
const LONGEST_PATH: usize = 4095;

/// Which arguments make up a path name.
#[derive(Clone, Copy)]
pub(super) struct Name {
    folder: Option<usize>,
    pub path: usize,
}

/// A name that is relative to the current folder.
pub(super) fn here(path: usize) -> Name {
    Name { folder: None, path }
}

/// A name that follows the descriptor of the folder that it is relative to.
pub(super) fn at(folder: usize) -> Name {
    Name { folder: Some(folder), path: folder + 1 }
}

/// Numbers.
impl Call<'_, '_> {
    #[inline]
    pub(super) fn argument(&self, index: usize) -> Value {
        match &self.translated {
            None => self.machine.registers.get(argument_registers(Bitness::Bits64)[index]),
            Some(arguments) => arguments[index].clone(),
        }
    }

    pub(super) fn pin(&mut self, value: &Value) -> Reply {
        Ok(self.decider.pin(value)?)
    }

    pub(super) fn branch(&mut self, condition: &Term) -> Reply<bool> {
        Ok(self.decider.branch(condition)?)
    }

    /// The low `width` bits of an argument.
    pub(super) fn bits(&mut self, index: usize, width: u32) -> Reply {
        self.pin(&self.argument(index).truncate(width))
    }

    pub(super) fn int(&mut self, index: usize) -> Reply<i32> {
        Ok(self.bits(index, 32)? as i32)
    }

    /// Whether `value` is at least `bound`, as unsigned numbers.
    #[inline]
    pub(super) fn reaches(&mut self, value: &Value, bound: u64) -> Reply<bool> {
        match value {
            Value::Concrete(value) => Ok(*value >= bound),
            Value::Symbolic(_) => self.branch(&value.to_term(64).uge(bound)),
        }
    }

    pub(super) fn is_negative(&mut self, value: &Value) -> Reply<bool> {
        self.reaches(value, 1 << 63)
    }

    /// The smaller of `value` and `most`.
    pub(super) fn at_most(&mut self, value: &Value, most: u64) -> Reply {
        if self.reaches(value, most)? { Ok(most) } else { self.pin(value) }
    }
}

/// Memory.
impl Call<'_, '_> {
    pub(super) fn address(&mut self, pointer: &Value) -> Reply {
        if let Value::Concrete(address) = pointer {
            return Ok(*address);
        }
        let address = pointer.to_term(64);
        let readable = self.machine.memory.regions().iter().filter(|region| region.refusal(Access::Read).is_none());
        let is_mapped = Term::any(readable.map(|it| address.uge(it.range.start) & address.ult(it.range.end)));
        if self.branch(&is_mapped)? { self.pin(pointer) } else { Ok(BAD_ADDRESS) }
    }

    pub(super) fn pointer(&mut self, index: usize) -> Reply {
        self.address(&self.argument(index))
    }

    /// A pointer for which null has a meaning.
    pub(super) fn optional(&mut self, index: usize) -> Reply<Option<u64>> {
        if self.reaches(&self.argument(index), 1)? { self.pointer(index).map(Some) } else { Ok(None) }
    }

    pub(super) fn load(&mut self, address: u64, size: usize) -> Reply {
        self.pin(&self.machine.memory.load(address, size)?)
    }

    /// `N` numbers of `size` bytes.
    pub(super) fn load_sized<const N: usize>(&mut self, address: u64, size: usize) -> Reply<[u64; N]> {
        let (bytes, mut words) = (self.machine.memory.read(address, size * N)?, [0; N]);
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.pin(&bytes.word(size * index, size))?;
        }
        Ok(words)
    }

    /// The signed seconds and the fraction of a `timespec` or a `timeval`.
    pub(super) fn load_time(&mut self, address: u64) -> Reply<[u64; 2]> {
        let Sizes { long, time, .. } = self.sizes;
        // The fraction is a `long`, and may have padding after it.
        let fraction = self.load(address.wrapping_add(time as u64), long)?;
        Ok([signed(self.load(address, time)?, 8 * time as u32) as u64, fraction])
    }

    /// A structure of `long`s and pointers.
    pub(super) fn longs(&self, values: &[u64]) -> Bytes {
        sized(values, self.sizes.long)
    }

    /// A structure of seconds and their fractions.
    pub(super) fn moments(&self, values: &[u64]) -> Bytes {
        sized(values, self.sizes.time)
    }

    /// How many of `length` bytes at `address` come before the first that does not allow `access`.
    pub(super) fn accessible(&self, address: u64, length: u64, access: Access) -> Reply {
        match self.machine.memory.check(address, length, access) {
            Ok(()) => Ok(length),
            Err(fault) if fault.cause == FaultCause::PastArgument => Err(fault.into()),
            Err(fault) => Ok(fault.address - address),
        }
    }

    /// Writes to the guest, if there is an address. As in Linux, the bytes before a fault are written.
    pub(super) fn store(&mut self, address: impl Into<Option<u64>>, bytes: &Bytes) -> Reply {
        let Some(address) = address.into() else { return Ok(0) };
        let Err(fault) = self.machine.memory.write(address, bytes) else { return Ok(0) };
        self.machine.memory.write(address, &bytes.slice(0..(fault.address - address) as usize))?;
        Err(fault.into())
    }

    /// Writes to where an argument points. It may fork, so it comes before any other change.
    pub(super) fn give(&mut self, index: usize, bytes: &Bytes) -> Reply {
        let address = self.pointer(index)?;
        self.store(address, bytes)
    }

    /// The string that an argument points to, or its first `most` bytes.
    pub(super) fn string(&mut self, index: usize, most: usize) -> Reply<Bytes> {
        self.pointer(index).and_then(|start| self.string_at(start, most))
    }

    pub(super) fn string_at(&mut self, start: u64, most: usize) -> Reply<Bytes> {
        let mut text = Bytes::default();
        while text.len() < most {
            let byte = self.machine.memory.load(start + text.len() as u64, 1)?;
            let is_end = match &byte {
                Value::Concrete(byte) => *byte == 0,
                Value::Symbolic(byte) => self.branch(&byte.equals(0))?,
            };
            if is_end {
                break;
            }
            text.push(byte, 1);
        }
        Ok(text)
    }
}

/// Descriptors and path names.
impl Call<'_, '_> {
    pub(super) fn descriptor_in(&mut self, value: &Value) -> Reply<i32> {
        let value = value.truncate(32);
        if let Value::Symbolic(number) = &value {
            let is_open = Term::any(self.kernel().process.descriptors.keys().map(|&open| number.equals(open as u64)));
            if !self.branch(&is_open)? {
                return Ok(BAD_DESCRIPTOR);
            }
        }
        Ok(self.pin(&value)? as i32)
    }

    /// A descriptor that is open.
    pub(super) fn descriptor(&mut self, index: usize) -> Reply<i32> {
        let number = self.descriptor_in(&self.argument(index))?;
        self.kernel().descriptor(number).map(|_| number)
    }

    /// The open file behind a descriptor, with its number, even if it was opened with `O_PATH`.
    pub(super) fn any_file(&mut self, index: usize) -> Reply<(usize, Rc<OpenFile>)> {
        let number = self.descriptor_in(&self.argument(index))?;
        let file = self.kernel().descriptor(number)?.file;
        Ok((file, self.kernel().open_files.get(file).clone()))
    }

    /// The open file behind a descriptor, with its number.
    pub(super) fn file(&mut self, index: usize) -> Reply<(usize, Rc<OpenFile>)> {
        let (number, file) = self.any_file(index)?;
        require(!file.is_path_only(), EBADF)?;
        Ok((number, file))
    }

    /// What a descriptor was opened on.
    pub(super) fn opened(&mut self, index: usize) -> Reply<Entry> {
        Ok(self.any_file(index)?.1.entry.clone())
    }

    pub(super) fn path(&mut self, index: usize) -> Reply<Bytes> {
        Some(self.string(index, LONGEST_PATH + 1)?).filter(|path| path.len() <= LONGEST_PATH).ok_or(ENAMETOOLONG)
    }

    /// Where a relative name starts. The inner failure is that of a bad descriptor, which an absolute name ignores.
    fn start(&mut self, name: Name) -> Reply<Reply<Entry>> {
        const CURRENT: u64 = libc::AT_FDCWD as u32 as u64;
        match name.folder {
            Some(index) if !self.branch(&self.argument(index).to_term(32).equals(CURRENT))? => match self.opened(index)
            {
                Err(Failure::Interrupt(interrupt)) => Err(interrupt.into()),
                start => Ok(start),
            },
            _ => Ok(Ok(self.kernel().process.folder.clone())),
        }
    }

    pub(super) fn walk(&mut self, start: Reply<Entry>, path: &Bytes, last_link: LastLink) -> Reply<Found> {
        let decider = &mut *self.decider;
        let mut pin = |term: &Term| match term.width() {
            1 => Ok(decider.branch(term)?.into()),
            _ => Ok(decider.pin(&term.clone().into())?),
        };
        let found = self.machine.kernel.walk(start, path, last_link, &mut pin)?;
        found.entry.iter().try_for_each(|entry| self.settle_size(entry))?;
        Ok(found)
    }

    pub(super) fn find(&mut self, name: Name, last_link: LastLink) -> Reply<Found> {
        let (path, start) = (self.path(name.path)?, self.start(name)?);
        self.walk(start, &path, last_link)
    }

    /// What a name stands for, which must exist. It heeds `AT_SYMLINK_NOFOLLOW` and `AT_EMPTY_PATH` in `flags`.
    pub(super) fn target(&mut self, name: Name, flags: i32) -> Reply<Entry> {
        let (path, start) = (self.path(name.path)?, self.start(name)?);
        if path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
            return start;
        }
        let last_link = if flags & libc::AT_SYMLINK_NOFOLLOW != 0 { LastLink::Keep } else { LastLink::Follow };
        self.walk(start, &path, last_link)?.existing().cloned()
    }
}
