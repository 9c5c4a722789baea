//! Moving bytes between memory and open files.

use super::buffers::{Buffer, Buffers, total_length};
use super::open::{LARGEST_SMALL_FILE, O_LARGEFILE};
use super::{Call, sized};
use crate::linux::descriptors::{OpenFile, Snapshot};
use crate::linux::failure::*;
use crate::linux::fs::{Body, Device, affordable};
use crate::linux::network::Link;
use crate::linux::pipe::CAPACITY;
use crate::linux::signals;
use crate::linux::tasks::Wait;
use crate::memory::{Access, Bytes, PAGE_SIZE};
use crate::value::Value;

/// The most that Linux moves in one call.
pub(super) const LARGEST_TRANSFER: u64 = 0x7fff_f000;
/// The size limit of a file on ext4.
pub(super) const LARGEST_OFFSET: u64 = (1 << 44) - PAGE_SIZE;
/// The most that one attempt at a call moves, so that the limits of a run hold during a large transfer.
const STEP: u64 = 1 << 20;

/// Whether the file's position is used, or the fourth argument.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offset {
    Current,
    Given,
}

pub(super) fn is_pipe(file: &OpenFile) -> bool {
    matches!(file.entry.node().body, Body::Pipe(_) | Body::Output(_) | Body::Socket(_))
}

impl Call<'_, '_> {
    fn position(&mut self, file: &OpenFile, offset: Offset) -> Reply<Value> {
        if offset == Offset::Current {
            return Ok(file.position.clone());
        }
        require(!self.is_negative(&self.argument(3))?, EINVAL)?;
        require(!is_pipe(file), ESPIPE)?;
        Ok((self.argument(3).to_term(64) + self.moved_before()).into())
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
            Body::Pipe(pipe) => self.kernel_mut().pipes[pipe].consume(count, CAPACITY),
            Body::Device(Device::Random) => self.kernel_mut().entropy.skip(count),
            _ => {}
        }
    }

    pub(super) fn read(&mut self, kind: Buffers, offset: Offset) -> Reply {
        let (number, file) = self.file(0)?;
        let position = self.position(&file, offset)?;
        require(file.can_read(), EBADF)?;
        let (buffers, done) = (self.buffers(kind)?, self.moved_before());
        match file.entry.node().body {
            Body::Socket(_) => return self.opened_socket().and_then(|it| Ok(self.receive(&it, &buffers, 0)?.count)),
            Body::Notifier(_) => return self.use_counter(number, &file, &buffers, false),
            _ => self.settle_length(&file, total_length(&buffers))?,
        }
        let (start, available) = self.readable(&file, &position)?;
        if available == 0 {
            return self.read_nothing(&file, &buffers).map(|_| done);
        }
        let spans = self.spans(&buffers, (available + done).min(LARGEST_TRANSFER), Access::Write)?;
        let step = spans.total.saturating_sub(done).min(STEP);
        self.scatter(&spans, done, &self.peek(&file, start, step)?)?;
        let total = spans.moved(is_pipe(&file))?;
        let step = step.min(total.saturating_sub(done));
        self.consume(&file, step);
        if offset == Offset::Current {
            self.advance(number, &file, start, step);
        }
        self.go_on(done + step, total)
    }

    /// The end of a file, unless it is a pipe that can still be written to.
    fn read_nothing(&mut self, file: &OpenFile, buffers: &[Buffer]) -> Reply {
        if let Body::Pipe(pipe) = file.entry.node().body
            && self.kernel().open_files.ends_of(pipe).any(|end| end.can_write())
        {
            for (_, length) in buffers {
                if self.reaches(length, 1)? {
                    return if file.blocks() { self.block_until_change("for bytes in a pipe") } else { Err(EAGAIN) };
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
            Body::Socket(_) => return self.opened_socket().and_then(|opened| self.send(&opened, &buffers, 0, None)),
            Body::Notifier(_) => return self.use_counter(number, &file, &buffers, true),
            // These never look at the bytes.
            Body::Device(Device::Null | Device::Zero) => {
                let add = |total, (_, length): &_| Ok(total + self.at_most(length, LARGEST_TRANSFER - total)?);
                return buffers.iter().try_fold(0, add);
            }
            _ => {}
        }
        self.write_buffers(number, &file, &buffers, &position, offset)
    }

    /// `number` is that of the open file. It is needed only to move its position.
    pub(super) fn write_buffers(
        &mut self,
        number: usize,
        file: &OpenFile,
        buffers: &[Buffer],
        position: &Value,
        offset: Offset,
    ) -> Reply {
        let spans = self.spans(buffers, LARGEST_TRANSFER, Access::Read)?;
        if spans.ends_in_fault {
            self.check_readers(file)?;
        }
        let (total, done) = (spans.moved(is_pipe(file))?, self.moved_before());
        let Some(step) = self.room(file, done, total)? else { return self.wait_for_room(file, done) };
        let start = self.put(file, position, self.gather(&spans, done, step)?)?;
        if offset == Offset::Current {
            self.advance(number, file, start, step);
        }
        self.go_on(done + step, total)
    }

    /// How many more of `total` bytes `file` takes now, or nothing if the writer has to wait.
    fn room(&mut self, file: &OpenFile, done: u64, total: u64) -> Reply<Option<u64>> {
        let left = total.saturating_sub(done);
        match file.entry.node().body {
            _ if left == 0 => {}
            Body::Output(output) => affordable(self.kernel().outputs[output].most_bytes() + left, "of output")?,
            _ if !self.has_readers(file) => return require(done > 0, self.broken_pipe()).map(|()| None),
            Body::Socket(id) => {
                let (network, socket) = (self.network(), self.network().get(id));
                require(socket.kind == libc::SOCK_STREAM, unsupported("a socket that is no stream"))?;
                if let Link::Peer(position) = socket.link {
                    affordable(network.replies[position].most_bytes() + left, "of output")?;
                }
                return Ok(Some(left.min(STEP).min(network.room_for(socket))).filter(|&step| step > 0));
            }
            Body::Pipe(pipe) => {
                // Up to a page is written whole or not at all.
                let room = self.kernel().pipes[pipe].room(CAPACITY);
                return Ok((left <= room || room > 0 && total > PAGE_SIZE).then_some(left.min(room)));
            }
            _ => {}
        }
        Ok(Some(left.min(STEP)))
    }

    fn wait_for_room(&mut self, file: &OpenFile, moved: u64) -> Reply {
        if let Body::Socket(id) = file.entry.node().body
            && self.has_readers(file)
        {
            let socket = self.network().get(id).clone();
            return self.wait_on_socket(file, &socket, libc::SO_SNDTIMEO, "for room in a socket", moved);
        }
        if file.blocks() && self.has_readers(file) {
            return self.block(Wait { moved, restarts: true, ..self.for_change("for room in a pipe") });
        }
        require(moved > 0, EAGAIN).map(|()| moved)
    }

    pub(super) fn has_readers(&self, file: &OpenFile) -> bool {
        match file.entry.node().body {
            Body::Pipe(pipe) => self.kernel().open_files.ends_of(pipe).any(|end| end.can_read()),
            Body::Socket(id) => {
                let socket = self.network().get(id);
                !socket.sends_no_more && (socket.is_connected() || !socket.is_tcp())
            }
            _ => true,
        }
    }

    fn check_readers(&mut self, file: &OpenFile) -> Reply<()> {
        if self.has_readers(file) { Ok(()) } else { Err(self.broken_pipe()) }
    }

    pub(super) fn broken_pipe(&mut self) -> Failure {
        let kernel = self.kernel_mut();
        kernel.send(kernel.process.id, Some(kernel.thread.id), kernel.own_signal(signals::PIPE, libc::SI_USER));
        EPIPE
    }

    /// Writes `bytes`, for which there is room, and returns where they went.
    fn put(&mut self, file: &OpenFile, position: &Value, bytes: Bytes) -> Reply {
        let node = file.entry.node();
        match node.body {
            _ if bytes.is_empty() => {}
            Body::Output(output) => self.kernel_mut().outputs[output].push(bytes.into()),
            Body::Socket(id) => self.network_mut().transmit(id, bytes),
            Body::Pipe(pipe) => self.kernel_mut().pipes[pipe].push(&bytes),
            Body::File(_) => {
                let (size, appends) = (self.size_of(file).unwrap_or(0), file.flags & libc::O_APPEND != 0);
                let start = if appends { size } else { self.at_most(position, LARGEST_OFFSET)? };
                let is_small = self.sizes.long == 4 && file.flags & O_LARGEFILE == 0;
                require(
                    start + bytes.len() as u64 <= if is_small { LARGEST_SMALL_FILE } else { LARGEST_OFFSET },
                    EFBIG,
                )?;
                return self.machine.write_to_file(node, start, &bytes).map(|()| start);
            }
            Body::Device(Device::Full) => return Err(ENOSPC),
            _ => {}
        }
        Ok(0)
    }

    /// A position may stay symbolic. It matters only once something is read or written there.
    pub(super) fn seek(&mut self) -> Reply<Value> {
        let (number, file) = self.file(0)?;
        let whence = self.at_most(&self.argument(2).truncate(32), 5)? as i32;
        require(whence <= libc::SEEK_HOLE, EINVAL)?;
        require(!is_pipe(&file), ESPIPE)?;
        let (offset, size) = (self.argument(1).to_term(64), self.kernel().files.current(file.entry.node()).status.size);
        let position = Value::from(match (whence, &file.entry.node().body) {
            (_, Body::Device(_) | Body::Notifier(_)) => return Ok(0.into()),
            (libc::SEEK_SET, _) => offset,
            (libc::SEEK_CUR, _) => offset + file.position.to_term(64),
            (libc::SEEK_END, Body::File(_)) => offset + size,
            (_, Body::File(_)) if self.branch(&offset.uge(size))? => return Err(ENXIO),
            (libc::SEEK_DATA, Body::File(_)) => offset,
            (_, Body::File(_)) => Value::from(size).to_term(64),
            // For a folder, that is the answer of tmpfs and of a merged overlay.
            _ => return Err(EINVAL),
        });
        require(!self.reaches(&position, LARGEST_OFFSET + 1)?, EINVAL)?;
        self.kernel_mut().open_files.get_mut(number).position = position.clone();
        Ok(position)
    }

    pub(super) fn send_file(&mut self) -> Reply {
        self.optional(2).and_then(|offset| self.copy(1, 0, 3, offset))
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
        self.copy(0, 2, 4, None)
    }

    /// Copies from a regular file. The parameters are the positions of the arguments, and the address of a
    /// word that stands in for the source's position.
    fn copy(&mut self, source: usize, sink: usize, count: usize, offset: Option<u64>) -> Reply {
        let ((source_number, source), (sink_number, sink)) = (self.file(source)?, self.file(sink)?);
        require(source.can_read() && sink.can_write(), EBADF)?;
        require(sink.flags & libc::O_APPEND == 0 || is_pipe(&sink), EINVAL)?;
        require(matches!(source.entry.node().body, Body::File(_)), unsupported("a source that is no regular file"))?;
        let position = offset
            .map_or(Ok(source.position.clone()), |address| self.machine.memory.load(address, self.sizes.large))?;
        require(offset.is_none() || !self.reaches(&position, 1 << (8 * self.sizes.large - 1))?, EINVAL)?;
        let (start, available) = self.readable(&source, &position)?;
        let done = self.moved_before();
        let total = self.at_most(&self.argument(count), (available + done).min(LARGEST_TRANSFER))?;
        let Some(step) = self.room(&sink, done, total)? else { return self.wait_for_room(&sink, done) };
        let sink_start = self.put(&sink, &sink.position, self.peek(&source, start, step)?)?;
        match offset {
            Some(address) if step > 0 => _ = self.store(address, &sized(&[start + step], self.sizes.large))?,
            _ => self.advance(source_number, &source, start, step),
        }
        self.advance(sink_number, &sink, sink_start, step);
        // A pipe gets what fits, and no more.
        self.go_on(done + step, if matches!(sink.entry.node().body, Body::Pipe(_)) { 0 } else { total })
    }

    pub(super) fn getrandom(&mut self) -> Reply {
        let (flags, contradiction) = (self.int(2)? as u32, libc::GRND_RANDOM | libc::GRND_INSECURE);
        require(flags & !(libc::GRND_NONBLOCK | contradiction) == 0 && flags & contradiction != contradiction, EINVAL)?;
        let spans = self.spans(&[(self.argument(0), self.argument(1))], LARGEST_TRANSFER, Access::Write)?;
        let (total, done) = (spans.moved(false)?, self.moved_before());
        let bytes = Bytes::from(self.kernel_mut().entropy.take(total.saturating_sub(done).min(STEP)));
        self.scatter(&spans, done, &bytes)?;
        self.go_on(done + bytes.len() as u64, total)
    }
}
