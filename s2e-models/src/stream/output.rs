//! Writing to a stream. It forks only on whether the buffer is flushed, since that decides what a crash loses and how
//! the output mixes with other writes.

use s2e_core::plugin::Glance;
use s2e_core::{Term, Value};

use super::{File, MINUS_ONE, NO_WRITES, READ_END, READ_POSITION, WRITE_POSITION, glibc, musl};
use crate::call::{Call, Reply, require};
use crate::cases::Cases;
use crate::format::Piece;
use crate::libc::{Flavour, Part};
use crate::position::Position;
use crate::terms::{bits_for, byte, narrow, word};
use crate::text::Text;

/// Below this size, glibc does not keep to whole buffers when it flushes.
const SMALLEST_BLOCK: usize = 128;

/// Whether the stream is at the same place in its buffer for every input.
pub fn has_concrete_position(glance: &Glance, stream: u64) -> bool {
    !matches!(File(stream).position(glance, WRITE_POSITION), Ok(Value::Symbolic(_)))
}

/// Does what libc does when it is handed `pieces` one after the other.
pub fn write(call: &mut Call, stream: u64, pieces: &[Piece]) -> Reply<()> {
    let mut output = Output::open(call, File(stream), &Piece::total(pieces))?;
    let gathered = output.gather(call, pieces);
    let pieces = gathered.as_deref().unwrap_or(pieces);
    let ends_line =
        |piece: &Piece| piece.text.bytes()[..piece.text.least()].iter().any(|it| it.as_constant() == Some(10));
    let last_line = pieces.iter().rposition(ends_line).unwrap_or(0);
    for (number, piece) in pieces.iter().enumerate().filter(|(_, piece)| piece.text.most() > 0) {
        output.put(call, piece, number < last_line)?;
    }
    output.file.set_pointer(call, WRITE_POSITION, output.used + output.buffer)
}

struct Output {
    file: File,
    flavour: Flavour,
    descriptor: i32,
    buffer: u64,
    /// Zero if it is not buffered.
    size: usize,
    /// How much of the buffer is taken.
    used: Term,
    is_line_buffered: bool,
    /// glibc had not set it up for writing, and so finds no room in it at first.
    is_fresh: bool,
}

impl Output {
    /// Makes the stream ready to take `total` bytes.
    fn open(call: &mut Call, file: File, total: &Term) -> Reply<Self> {
        let (flavour, descriptor, flags) = (call.flavour()?, file.descriptor(call)?, file.flags(call)?);
        require(flags & NO_WRITES == 0)?;
        let is_ready = match flavour {
            Flavour::Glibc => flags & glibc::PUTTING != 0 && file.pointer(call, glibc::WRITE_BASE)? != 0,
            Flavour::Musl => file.pointer(call, musl::WRITE_END)? != 0,
        };
        let (buffer, size, is_line_buffered) = match flavour {
            Flavour::Glibc => file.prepare_glibc(call, is_ready, total)?,
            Flavour::Musl => file.prepare_musl(call, is_ready)?,
        };
        let used = narrow(&(file.position(&call.glance(), WRITE_POSITION)?.to_term(64) - buffer), size);
        let used = call.cases(&used).map_or(used, |cases| cases.to_term());
        Ok(Self { file, flavour, descriptor, buffer, size, used, is_line_buffered, is_fresh: !is_ready })
    }

    /// Joins runs of short pieces, if the buffer may overflow. glibc then leaves the same behind whichever of them it is
    /// that does not fit, so the run needs one fork, and not one for each piece.
    fn gather(&self, call: &Call, pieces: &[Piece]) -> Option<Vec<Piece>> {
        let most = pieces.iter().map(|piece| piece.text.most()).sum::<usize>() + self.used.range().1 as usize;
        if self.flavour != Flavour::Glibc || self.is_line_buffered || self.size < SMALLEST_BLOCK || most <= self.size {
            return None;
        }
        let mut gathered: Vec<Piece> = Vec::new();
        for piece in pieces {
            match gathered.last_mut() {
                Some(last) if last.text.most() + piece.text.most() < SMALLEST_BLOCK => {
                    let length = call.sum(last.text.length(), piece.text.length());
                    *last = Piece::plain(Text::new(last.text.followed_by(&piece.text).bytes().to_vec(), &length));
                }
                _ => gathered.push(piece.clone()),
            }
        }
        Some(gathered)
    }

    /// `is_before_line_end` says that a later piece of the same call has a newline for certain.
    fn put(&mut self, call: &mut Call, piece: &Piece, is_before_line_end: bool) -> Reply<()> {
        let text = &piece.text;
        if self.size == 0 {
            return self.flush(call, text);
        }
        let (total, size) = (call.sum(&self.used, text.length()), self.size as u64);
        let mut overflows = total.ugt(size);
        if self.flavour == Flavour::Glibc && self.is_fresh {
            overflows = overflows | text.length().equals(size);
        }
        if call.branch(&overflows)? {
            return self.overflow(call, piece, &total);
        }
        if self.is_line_buffered && !(is_before_line_end && self.flavour == Flavour::Glibc) {
            let ends_line = |index: usize| text.has(index) & text.bytes()[index].equals(u64::from(b'\n'));
            if call.branch(&Term::any((0..text.most()).map(ends_line)))? {
                require(piece.is_one_write || self.flavour == Flavour::Glibc)?;
                let count = |count: usize| Term::constant(count as u64, bits_for(text.most() as u64));
                let later = |earlier, index| Term::ite(&ends_line(index), &count(index + 1), &earlier);
                let lines = (0..text.most()).fold(count(1), later).zero_extend(64);
                self.flush(call, &Text::new(text.bytes().to_vec(), &lines))?;
                return self.append(call, &text.skip(&lines));
            }
        }
        self.append(call, text)
    }

    /// Takes a piece for which the buffer has no room, and which makes `total` bytes with what it holds.
    fn overflow(&mut self, call: &mut Call, piece: &Piece, total: &Term) -> Reply<()> {
        if self.flavour == Flavour::Musl {
            require(piece.is_one_write)?;
            return self.flush(call, &piece.text);
        }
        // glibc writes whole buffers and keeps the rest.
        require(self.size >= SMALLEST_BLOCK && !self.is_line_buffered && (piece.is_one_write || !self.is_fresh))?;
        let (all, size) = (self.pending(call, 0)?.followed_by(&piece.text), self.size as u64);
        if !piece.is_one_write {
            call.insist(&total.ult(2 * size))?;
        }
        let mut blocks = Position::searching_from(1);
        let most = if piece.is_one_write { all.most() / self.size } else { 1 };
        while !blocks.push(Term::boolean(blocks.next() >= most) | total.ult((blocks.next() as u64 + 1) * size)) {}
        let written = blocks.map(|count| count * self.size);
        let left = call.cases(total).map_or_else(|| total - &written, |it| it.map(|it| it.max(size) % size).to_term());
        let kept =
            |index| blocks.choose(|count| all.bytes().get(count * self.size + index).cloned().unwrap_or(byte(0)));
        let kept = (0..(all.most() - self.size).min(piece.text.most()).min(self.size)).map(kept).collect();
        self.used = word(0);
        self.flush(call, &Text::new(all.bytes().to_vec(), &written))?;
        self.append(call, &Text::new(kept, &left))
    }

    /// What is in the buffer, from an index that it reaches for every input.
    fn pending(&self, call: &Call, from: usize) -> Reply<Text> {
        let most = self.size.min(self.used.range().1 as usize);
        Ok(Text::new(call.bytes(self.buffer + from as u64, most - from)?, &(&self.used - from as u64)))
    }

    /// Adds `text`, which fits. What the buffer holds beyond its position does not matter.
    fn append(&mut self, call: &mut Call, text: &Text) -> Reply<()> {
        let (least, most) = self.used.range();
        let is_sparse = |cases: &Cases| cases.0.len() > 1 && cases.0.len() * text.most() <= (most - least) as usize * 2;
        if let Some(cases) = call.cases(&self.used).filter(is_sparse) {
            for (is_here, used) in cases.exclusive().filter(|&(_, used)| used < self.size as u64) {
                let old = call.bytes(self.buffer + used, text.most().min(self.size - used as usize))?;
                let bytes = text.bytes().iter().zip(&old).map(|(new, old)| Term::ite(&is_here, new, old)).collect();
                call.state_mut().memory_mut().write(self.buffer + used, &bytes)?;
            }
        } else {
            let least = self.size.min(least as usize);
            let tail = self.pending(call, least)?.followed_by(text);
            let bytes = tail.bytes().iter().take(self.size - least).cloned().collect();
            call.state_mut().memory_mut().write(self.buffer + least as u64, &bytes)?;
        }
        self.used = call.sum(&self.used, text.length());
        Ok(())
    }

    /// Writes the buffer and then `text` to the descriptor.
    fn flush(&mut self, call: &mut Call, text: &Text) -> Reply<()> {
        let (file, chunks) = (self.file, vec![self.pending(call, 0)?.to_chunk(), text.to_chunk()]);
        require(call.state_mut().machine_mut().write_output(self.descriptor, chunks))?;
        (self.used, self.is_fresh) = (word(0), false);
        // At its first write, musl's stdout finds out that it is no terminal.
        if self.flavour == Flavour::Musl && file.pointer(call, musl::WRITE_METHOD)? != call.part(Part::StdioWrite)? {
            file.set_pointer(call, musl::WRITE_METHOD, call.part(Part::StdioWrite)?)?;
            if file.flags(call)? & musl::IS_SET_UP == 0 {
                file.set_int(call, musl::LINE_END, MINUS_ONE)?;
                self.is_line_buffered = false;
            }
        }
        Ok(())
    }
}

/// Each of these gives the buffer, its size, and whether a newline flushes it.
impl File {
    fn prepare_glibc(self, call: &mut Call, is_ready: bool, total: &Term) -> Reply<(u64, usize, bool)> {
        // Without the symbols, nothing else tells a file from a stream of another kind.
        require(call.libc.part(Part::FileJumps).is_some() || self.int(call, glibc::DESCRIPTOR)? <= 2)?;
        self.set_int(call, glibc::ORIENTATION, MINUS_ONE)?;
        if !is_ready {
            // A stream gets its buffer with its first byte.
            call.insist(&total.not_equals(0))?;
            let overflow = File(self.pointer(call, glibc::METHODS)?).pointer(call, glibc::OVERFLOW)?;
            require(call.invoke(overflow, &[self.0, MINUS_ONE])?.extract(0, 32).as_constant() == Some(0))?;
        }
        let (buffer, flags) = (self.pointer(call, glibc::BUFFER)?, self.flags(call)?);
        require(self.pointer(call, glibc::WRITE_BASE)? == buffer && self.pointer(call, READ_END)? == buffer)?;
        let size = self.pointer(call, glibc::BUFFER_END)?.wrapping_sub(buffer);
        let size = if flags & glibc::UNBUFFERED == 0 { checked_size(call, buffer, size)? } else { 0 };
        let is_line_buffered = flags & glibc::LINE_BUFFERED != 0;
        // A small buffer is bypassed by the first write.
        require(is_ready || size == 0 || size >= SMALLEST_BLOCK)?;
        // After a `setvbuf` on a stream in use, the room is still that of the old mode.
        require(self.pointer(call, glibc::WRITE_END)? == buffer + if is_line_buffered { 0 } else { size as u64 })?;
        Ok((buffer, size, is_line_buffered))
    }

    fn prepare_musl(self, call: &mut Call, is_ready: bool) -> Reply<(u64, usize, bool)> {
        let method = Some(self.pointer(call, musl::WRITE_METHOD)?);
        require(method == Some(call.part(Part::StdioWrite)?) || method == call.libc.part(Part::StdoutWrite))?;
        let (buffer, size) = (self.pointer(call, musl::BUFFER)?, self.pointer(call, musl::BUFFER_SIZE)?);
        let size = checked_size(call, buffer, size)?;
        if !is_ready {
            self.set_int(call, musl::ORIENTATION, MINUS_ONE)?;
            let writing =
                [(musl::WRITE_BASE, buffer), (WRITE_POSITION, buffer), (musl::WRITE_END, buffer + size as u64)];
            for (field, value) in [(READ_POSITION, 0), (READ_END, 0)].into_iter().chain(writing) {
                self.set_pointer(call, field, value)?;
            }
        }
        // After a `setvbuf` on a stream in use, these are still those of the old buffer.
        require(self.pointer(call, musl::WRITE_BASE)? == buffer)?;
        require(self.pointer(call, musl::WRITE_END)? == buffer + size as u64)?;
        Ok((buffer, size, self.int(call, musl::LINE_END)? >= 0))
    }
}

fn checked_size(call: &Call, buffer: u64, size: u64) -> Reply<usize> {
    call.memory().check(buffer, size, s2e_core::memory::Access::Write)?;
    Ok(size as usize)
}
