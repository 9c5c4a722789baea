//! Moving bytes between memory and open files.

use smallvec::{SmallVec, smallvec};

use super::Call;
use crate::linux::descriptors::{OpenFile, Snapshot};
use crate::linux::failure::*;
use crate::linux::fs::{Body, Device, MOST_BYTES, affordable};
use crate::linux::pipe::CAPACITY;
use crate::linux::signals;
use crate::linux::space::{USER_END, page_down};
use crate::linux::stream::Chunk;
use crate::memory::{Access, Bytes, PAGE_SIZE};
use crate::value::Value;

/// The most that Linux moves in one call.
const LARGEST_TRANSFER: u64 = 0x7fff_f000;
const MOST_BUFFERS: u64 = 1024;
/// The size limit of a file on ext4.
const LARGEST_OFFSET: u64 = (1 << 44) - PAGE_SIZE;

/// Whether the second and third arguments are a buffer, or an array of `iovec`.
#[derive(Clone, Copy)]
pub(super) enum Buffers {
    One,
    Many,
}

/// Whether the file's position is used, or the fourth argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offset {
    Current,
    Given,
}

/// The memory that a call moves bytes from or to, up to the first fault.
#[derive(Default)]
struct Spans {
    /// Addresses and lengths.
    parts: SmallVec<[(u64, u64); 2]>,
    total: u64,
    ends_in_fault: bool,
}

impl Spans {
    /// How much counts as moved. A pipe works in pages, and does not count the one in which the fault lies.
    fn moved(&self, is_pipe: bool) -> Reply {
        let moved = if self.ends_in_fault && is_pipe { page_down(self.total) } else { self.total };
        if self.ends_in_fault && moved == 0 { Err(EFAULT) } else { Ok(moved) }
    }
}

pub(super) fn is_pipe(file: &OpenFile) -> bool {
    matches!(file.entry.node().body, Body::Pipe(_) | Body::Output(_))
}

impl Call<'_, '_> {
    /// Pointers and lengths, each checked to lie in user space.
    fn buffers(&mut self, kind: Buffers) -> Reply<SmallVec<[(Value, Value); 2]>> {
        let mut buffers = smallvec![];
        match kind {
            Buffers::One => buffers.push((self.argument(1), self.argument(2))),
            Buffers::Many => {
                let count = self.at_most(&self.argument(2).truncate(32), MOST_BUFFERS + 1)?;
                require(count <= MOST_BUFFERS, EINVAL)?;
                let address = self.pointer(1)?;
                let table = self.machine.memory.read(address, 16 * count as usize)?;
                for start in (0..table.len()).step_by(16) {
                    require(!self.is_negative(&table.word(start + 8, 8))?, EINVAL)?;
                    buffers.push((table.word(start, 8), table.word(start + 8, 8)));
                }
            }
        }
        for buffer in &buffers {
            let fits = match buffer {
                (Value::Concrete(start), Value::Concrete(length)) => start.saturating_add(*length) <= USER_END,
                (Value::Concrete(start), length) => {
                    *start <= USER_END && !self.reaches(length, USER_END - start + 1)?
                }
                (start, length) => {
                    let (start, length) = (start.to_term(64), length.to_term(64));
                    self.branch(&(start.ule(USER_END) & length.ule(USER_END) & (&start + &length).ule(USER_END)))?
                }
            };
            require(fits, EFAULT)?;
        }
        Ok(buffers)
    }

    /// The first `most` bytes of `buffers`. All lengths that go past those, or past a fault, are one case.
    fn spans(&mut self, buffers: &[(Value, Value)], most: u64, access: Access) -> Reply<Spans> {
        let mut spans = Spans::default();
        for (pointer, length) in buffers {
            let wanted = most - spans.total;
            if wanted == 0 || !self.reaches(length, 1)? {
                continue;
            }
            let address = self.address(pointer)?;
            let wanted = wanted.min(length.as_concrete().unwrap_or(wanted));
            let usable = self.accessible(address, wanted, access);
            let length = self.at_most(length, wanted.min(usable + 1))?;
            spans.parts.push((address, length.min(usable)));
            spans.total += length.min(usable);
            if length > usable {
                spans.ends_in_fault = true;
                break;
            }
        }
        Ok(spans)
    }

    fn position(&mut self, file: &OpenFile, offset: Offset) -> Reply<Value> {
        if offset == Offset::Current {
            return Ok(file.position.clone());
        }
        require(!self.is_negative(&self.argument(3))?, EINVAL)?;
        require(!is_pipe(file), ESPIPE)?;
        Ok(self.argument(3))
    }

    /// The size of a file that has positions.
    pub(super) fn size_of(&self, file: &OpenFile) -> Option<u64> {
        match (&self.kernel().files.current(file.entry.node()).body, &file.snapshot) {
            (Body::File(content), _) => Some(content.size()),
            (_, Snapshot::Text(text)) => Some(text.len() as u64),
            _ => None,
        }
    }

    /// Where a read starts, and how much it can get. All positions from the end on are one case.
    fn readable(&mut self, file: &OpenFile, position: &Value) -> Reply<(u64, u64)> {
        if let Some(size) = self.size_of(file) {
            let start = self.at_most(position, size)?;
            return Ok((start, size - start));
        }
        match file.entry.node().body {
            Body::Pipe(pipe) => Ok((0, self.kernel().pipes[pipe].unread().min(CAPACITY))),
            Body::Device(Device::Null) => Ok((0, 0)),
            Body::Device(_) => Ok((0, LARGEST_TRANSFER)),
            _ => Err(EISDIR),
        }
    }

    fn peek(&self, file: &OpenFile, start: u64, count: u64) -> Reply<Bytes> {
        affordable(count, "at once")?;
        Ok(match (&self.kernel().files.current(file.entry.node()).body, &file.snapshot) {
            (Body::File(content), _) => content.read(start, count)?,
            (_, Snapshot::Text(text)) => text.slice(start as usize..(start + count) as usize),
            (Body::Pipe(pipe), _) => self.kernel().pipes[*pipe].peek(count),
            (Body::Device(Device::Random), _) => self.kernel().entropy.peek(count).into(),
            _ => vec![0; count as usize].into(),
        })
    }

    /// Moves past `count` bytes that were read or written at `start`.
    fn advance(&mut self, number: usize, file: &OpenFile, start: u64, count: u64) {
        if count > 0 && self.size_of(file).is_some() {
            self.kernel_mut().open_files.get_mut(number).position = (start + count).into();
        }
    }

    /// Uses up `count` bytes of a source that has no positions.
    fn consume(&mut self, file: &OpenFile, count: u64) {
        match file.entry.node().body {
            Body::Pipe(pipe) => self.kernel_mut().pipes[pipe].consume(count),
            Body::Device(Device::Random) => self.kernel_mut().entropy.skip(count),
            _ => {}
        }
    }

    pub(super) fn read(&mut self, kind: Buffers, offset: Offset) -> Reply {
        let (number, file) = self.file(0)?;
        let position = self.position(&file, offset)?;
        require(file.can_read(), EBADF)?;
        let buffers = self.buffers(kind)?;
        let (start, available) = self.readable(&file, &position)?;
        if available == 0 {
            return self.read_nothing(&file, &buffers);
        }
        let spans = self.spans(&buffers, available, Access::Write)?;
        let bytes = self.peek(&file, start, spans.total)?;
        if let [(address, _)] = spans.parts[..] {
            self.store(address, &bytes)?;
        } else {
            let mut done = 0;
            for &(address, length) in &spans.parts {
                self.store(address, &bytes.slice(done..done + length as usize))?;
                done += length as usize;
            }
        }
        let moved = spans.moved(is_pipe(&file))?;
        self.consume(&file, moved);
        if offset == Offset::Current {
            self.advance(number, &file, start, moved);
        }
        Ok(moved)
    }

    /// The end of a file, unless it is a pipe that can still be written to.
    fn read_nothing(&mut self, file: &OpenFile, buffers: &[(Value, Value)]) -> Reply {
        if let Body::Pipe(pipe) = file.entry.node().body
            && self.kernel().open_files.ends_of(pipe).any(|end| end.can_write())
        {
            for (_, length) in buffers {
                if self.reaches(length, 1)? {
                    return if file.blocks() { self.wait_for_ever("for bytes in a pipe") } else { Err(EAGAIN) };
                }
            }
        }
        Ok(0)
    }

    pub(super) fn write(&mut self, kind: Buffers, offset: Offset) -> Reply {
        let (number, file) = self.file(0)?;
        let position = self.position(&file, offset)?;
        require(file.can_write(), EBADF)?;
        let buffers = self.buffers(kind)?;
        match file.entry.node().body {
            Body::Device(Device::Full) => return Err(ENOSPC),
            // These never look at the bytes.
            Body::Device(Device::Null | Device::Zero) => {
                let add = |total, (_, length): &_| Ok(total + self.at_most(length, LARGEST_TRANSFER - total)?);
                return buffers.iter().try_fold(0, add);
            }
            _ => {}
        }
        let spans = self.spans(&buffers, MOST_BYTES + 1, Access::Read)?;
        affordable(spans.total, "at once")?;
        let mut parts = spans.parts.iter().map(|&(address, length)| self.machine.memory.read(address, length as usize));
        let mut bytes = parts.next().transpose()?.unwrap_or_default();
        parts.try_for_each(|part| part.map(|part| bytes.append(&part)))?;
        if spans.ends_in_fault {
            self.check_readers(&file)?;
            bytes.resize(spans.moved(is_pipe(&file))? as usize);
        }
        let (start, count) = self.put(&file, &position, bytes)?;
        if offset == Offset::Current {
            self.advance(number, &file, start, count);
        }
        Ok(count)
    }

    fn check_readers(&mut self, file: &OpenFile) -> Reply<()> {
        if let Body::Pipe(pipe) = file.entry.node().body
            && !self.kernel().open_files.ends_of(pipe).any(|end| end.can_read())
        {
            self.kernel_mut().process_mut().signals.send(signals::PIPE);
            return Err(EPIPE);
        }
        Ok(())
    }

    /// Writes `bytes`, and returns where they went and how many were taken.
    fn put(&mut self, file: &OpenFile, position: &Value, mut bytes: Bytes) -> Reply<(u64, u64)> {
        let (node, count) = (file.entry.node(), bytes.len() as u64);
        match node.body {
            _ if count == 0 => {}
            Body::Output(output) => {
                affordable(self.kernel().outputs[output].most_bytes() + count, "of output")?;
                self.kernel_mut().outputs[output].push(Chunk { bytes, length: None });
            }
            Body::Pipe(pipe) => {
                self.check_readers(file)?;
                let taken = count.min(self.kernel().pipes[pipe].room());
                if taken < count && file.blocks() {
                    self.wait_for_ever("for room in a pipe")?;
                }
                // Up to a page is written whole or not at all.
                require(taken == count || taken > 0 && count > PAGE_SIZE, EAGAIN)?;
                bytes.resize(taken as usize);
                self.kernel_mut().pipes[pipe].push(&bytes);
                return Ok((0, taken));
            }
            Body::File(_) => {
                let (size, now) = (self.size_of(file).unwrap_or(0), self.kernel().now());
                let start = if file.flags & libc::O_APPEND != 0 { size } else { self.at_most(position, MOST_BYTES)? };
                self.check_not_mapped(node)?;
                let write = |content: &mut Bytes| content.write(start as usize, &bytes);
                self.kernel_mut().files_mut().rewrite(node, size.max(start + count), now, write)?;
                return Ok((start, count));
            }
            Body::Device(Device::Full) => return Err(ENOSPC),
            _ => {}
        }
        Ok((0, count))
    }

    /// A position may stay symbolic. It matters only once something is read or written there.
    pub(super) fn seek(&mut self) -> Reply<Value> {
        let (number, file) = self.file(0)?;
        let whence = self.at_most(&self.argument(2).truncate(32), 5)? as i32;
        require(whence <= libc::SEEK_HOLE, EINVAL)?;
        require(!is_pipe(&file), ESPIPE)?;
        let (offset, size) = (self.argument(1).to_term(64), self.kernel().files.current(file.entry.node()).status.size);
        let position = Value::from(match (whence, &file.entry.node().body) {
            (_, Body::Device(_)) => return Ok(0.into()),
            (libc::SEEK_SET, _) => offset,
            (libc::SEEK_CUR, _) => offset + file.position.to_term(64),
            (libc::SEEK_END, Body::File(_)) => offset + size,
            (_, Body::File(_)) if self.branch(&offset.uge(size))? => return Err(ENXIO),
            (libc::SEEK_DATA, Body::File(_)) => offset,
            (_, Body::File(_)) => Value::from(size).to_term(64),
            (_, Body::Report(_)) => return Err(EINVAL),
            _ => return Err(unsupported("the end of a folder")),
        });
        require(!self.reaches(&position, LARGEST_OFFSET + 1)?, EINVAL)?;
        self.kernel_mut().open_files.get_mut(number).position = position.clone();
        Ok(position)
    }

    pub(super) fn send_file(&mut self) -> Reply {
        require(!self.reaches(&self.argument(2), 1)?, unsupported("an offset"))?;
        self.copy(1, 0, 3)
    }

    pub(super) fn copy_file_range(&mut self) -> Reply {
        let ((_, source), (_, sink)) = (self.file(0)?, self.file(2)?);
        let (source, sink) = (source.entry.node(), sink.entry.node());
        require(!source.is_folder() && !sink.is_folder(), EISDIR)?;
        require(self.int(5)? == 0 && [source, sink].iter().all(|it| it.status.kind() == libc::S_IFREG), EINVAL)?;
        require(source.status.device == sink.status.device, EXDEV)?;
        let has_offset = self.reaches(&self.argument(1), 1)? || self.reaches(&self.argument(3), 1)?;
        require(!has_offset && source.id() != sink.id(), unsupported("an offset, or a copy within one file"))?;
        require(self.file(2)?.1.flags & libc::O_APPEND == 0, EBADF)?;
        self.copy(0, 2, 4)
    }

    /// Copies from a regular file. The parameters are the positions of the arguments.
    fn copy(&mut self, source: usize, sink: usize, count: usize) -> Reply {
        let ((source_number, source), (sink_number, sink)) = (self.file(source)?, self.file(sink)?);
        require(source.can_read() && sink.can_write(), EBADF)?;
        require(sink.flags & libc::O_APPEND == 0 || is_pipe(&sink), EINVAL)?;
        require(matches!(source.entry.node().body, Body::File(_)), unsupported("a source that is no regular file"))?;
        let (start, available) = self.readable(&source, &source.position)?;
        let count = self.at_most(&self.argument(count), available)?;
        let (sink_start, count) = self.put(&sink, &sink.position, self.peek(&source, start, count)?)?;
        self.advance(source_number, &source, start, count);
        self.advance(sink_number, &sink, sink_start, count);
        Ok(count)
    }

    pub(super) fn getrandom(&mut self) -> Reply {
        let (flags, contradiction) = (self.int(2)? as u32, libc::GRND_RANDOM | libc::GRND_INSECURE);
        require(flags & !(libc::GRND_NONBLOCK | contradiction) == 0 && flags & contradiction != contradiction, EINVAL)?;
        let spans = self.spans(&[(self.argument(0), self.argument(1))], MOST_BYTES + 1, Access::Write)?;
        affordable(spans.total, "at once")?;
        let bytes = self.kernel_mut().entropy.take(spans.total);
        self.store(spans.parts.first().map(|&(address, _)| address), &bytes.into())?;
        spans.moved(false)
    }
}
