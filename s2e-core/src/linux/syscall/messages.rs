//! Sending and receiving on sockets.

use libc::{MSG_DONTWAIT, MSG_NOSIGNAL, MSG_PEEK, MSG_TRUNC, MSG_WAITALL, SOCK_DGRAM, SOCK_STREAM};

use super::buffers::{Buffer, Buffers, total_length};
use super::sockets::Opened;
use super::transfer::{LARGEST_TRANSFER, Offset};
use super::{Call, fields};
use crate::linux::descriptors::OpenFile;
use crate::linux::failure::*;
use crate::linux::fs::affordable;
use crate::linux::network::{Address, Link, Network, SocketId};
use crate::memory::{Access, Bytes};
use crate::value::Value;

const LARGEST_UDP_MESSAGE: u64 = 65507;
/// An inbox takes no more, however short they are.
const MOST_MESSAGES: usize = 512;

/// The fields of `struct msghdr`, each of which takes the room of a `long`.
const NAME: usize = 0;
const NAME_SIZE: usize = 1;
const VECTOR: usize = 2;
const VECTOR_SIZE: usize = 3;
const CONTROL_SIZE: usize = 5;
const FIELDS: usize = 7;

pub(super) struct Received {
    pub count: u64,
    sender: Option<Address>,
    /// The message was longer than the buffers.
    is_cut: bool,
}

/// `file` as a call with these flags uses it.
fn as_used(file: &OpenFile, flags: i32) -> OpenFile {
    let mut file = file.clone();
    file.flags |= if flags & MSG_DONTWAIT != 0 { libc::O_NONBLOCK } else { 0 };
    file
}

impl Call<'_, '_> {
    pub(super) fn receive_from(&mut self) -> Reply {
        let (opened, buffers, flags) = (self.opened_socket()?, self.buffers(Buffers::One)?, self.int(3)?);
        let place = self.answer_place(&self.argument(4), &self.argument(5))?;
        let received = self.receive(&opened, &buffers, flags)?;
        self.tell_address(place, received.sender.as_ref()).map(|_| received.count)
    }

    fn message_header(&self, start: u64) -> Reply<[Value; FIELDS]> {
        let (bytes, size) = (self.machine.memory.read(start, FIELDS * self.sizes.long)?, self.sizes.long);
        Ok(std::array::from_fn(|field| bytes.word(field * size, size)))
    }

    pub(super) fn receive_message(&mut self) -> Reply {
        let (opened, start, flags) = (self.opened_socket()?, self.pointer(1)?, self.int(2)?);
        let header = self.message_header(start)?;
        let buffers = self.vector(&header[VECTOR], &header[VECTOR_SIZE])?;
        let place = self.answer_place(&header[NAME], &(start + (NAME_SIZE * self.sizes.long) as u64).into())?;
        let received = self.receive(&opened, &buffers, flags)?;
        self.tell_address(place, received.sender.as_ref())?;
        let flags = flags & libc::MSG_CMSG_CLOEXEC | if received.is_cut { MSG_TRUNC } else { 0 };
        self.store(start + (CONTROL_SIZE * self.sizes.long) as u64, &fields(&[(0, self.sizes.long), (flags as u64, 4)]))
            .map(|_| received.count)
    }

    pub(super) fn receive(&mut self, opened: &Opened, buffers: &[Buffer], flags: i32) -> Reply<Received> {
        let (id, is_stream, file) = (opened.id, opened.socket.kind == SOCK_STREAM, as_used(&opened.file, flags));
        let known = MSG_DONTWAIT | MSG_PEEK | MSG_WAITALL | MSG_NOSIGNAL | libc::MSG_CMSG_CLOEXEC;
        only_flags(flags, known | if is_stream { 0 } else { MSG_TRUNC })?;
        let unconnected = if opened.socket.is_tcp() { ENOTCONN } else { EINVAL };
        require(opened.socket.is_connected() || opened.socket.kind == SOCK_DGRAM, unconnected)?;
        self.settle_length(&file, total_length(buffers))?;
        self.fetch_datagram(id)?;

        let socket = self.network().get(id).clone();
        let (available, sender) = socket.messages.front().cloned().unwrap_or((socket.inbox.unread(), None));
        let spans = self.spans(buffers, available + 1, Access::Write)?;
        let wants_more =
            is_stream && spans.total > available && (available == 0 || flags & MSG_WAITALL != 0 && file.blocks());
        if !socket.has_input() && socket.error != 0 {
            return Err(Failure::Errno(std::mem::take(&mut self.network_mut().get_mut(id).error)));
        }
        if !socket.gets_no_more && (wants_more || !is_stream && !socket.has_input()) {
            require(socket.inbox.room(socket.capacity()) > 0, unsupported("waiting for more than a socket holds"))?;
            // If it returns, a signal or the timeout has ended the wait for the rest.
            self.wait_on_socket(&file, &socket, libc::SO_RCVTIMEO, "for bytes on a socket", available)?;
        }
        let count = spans.total.min(available);
        require(!spans.ends_in_fault || count == available, EFAULT)?;
        self.scatter(&spans, 0, &socket.inbox.peek(count))?;
        if flags & MSG_PEEK == 0 {
            let changed = self.network_mut().get_mut(id);
            changed.inbox.consume(if is_stream { count } else { available }, socket.capacity());
            changed.messages.pop_front();
        }
        let is_cut = !is_stream && count < available;
        Ok(Received { count: if flags & MSG_TRUNC != 0 { available } else { count }, sender, is_cut })
    }

    /// Lets the next peer send its bytes as one datagram, if this socket is waiting for that.
    pub(super) fn fetch_datagram(&mut self, id: SocketId) -> Reply<()> {
        let socket = self.network().get(id).clone();
        let is_waiting = socket.is_udp() && socket.awaits_peers() && !socket.has_input();
        let Some(mut chunk) = self.network().next_peer().filter(|_| is_waiting).cloned() else { return Ok(()) };
        if let Some(length) = chunk.length {
            chunk.bytes.resize(self.pin(&length.into())? as usize);
        }
        let position = self.network_mut().meet_peer();
        let sender = socket.remote.clone().unwrap_or_else(|| Network::peer_address(socket.family, position));
        self.deliver_message(id, &chunk.bytes, Some(sender));
        Ok(())
    }

    fn deliver_message(&mut self, id: SocketId, bytes: &Bytes, sender: Option<Address>) {
        let socket = self.network_mut().get_mut(id);
        socket.inbox.push(bytes);
        socket.messages.push_back((bytes.len() as u64, sender.map(|sender| sender.seen_from(socket.family))));
    }

    pub(super) fn send_to(&mut self) -> Reply {
        let (opened, buffers, flags) = (self.opened_socket()?, self.buffers(Buffers::One)?, self.int(3)?);
        let address = self.addressee(&opened, &self.argument(4), &self.argument(5))?;
        self.send(&opened, &buffers, flags, address)
    }

    pub(super) fn send_message(&mut self) -> Reply {
        let (opened, start, flags) = (self.opened_socket()?, self.pointer(1)?, self.int(2)?);
        let header = self.message_header(start)?;
        require(!self.reaches(&header[CONTROL_SIZE], 1)?, unsupported("ancillary data"))?;
        let buffers = self.vector(&header[VECTOR], &header[VECTOR_SIZE])?;
        let address = self.addressee(&opened, &header[NAME], &header[NAME_SIZE].truncate(32))?;
        self.send(&opened, &buffers, flags, address)
    }

    /// Only datagrams have one.
    fn addressee(&mut self, opened: &Opened, pointer: &Value, size: &Value) -> Reply<Option<Address>> {
        let is_given =
            opened.socket.kind == SOCK_DGRAM && self.reaches(pointer, 1)? && self.reaches(&size.truncate(32), 1)?;
        is_given.then(|| self.socket_address(pointer, size, opened.socket.family)).transpose()
    }

    pub(super) fn send(&mut self, opened: &Opened, buffers: &[Buffer], flags: i32, address: Option<Address>) -> Reply {
        let (Opened { id, socket, .. }, file) = (opened, as_used(&opened.file, flags));
        only_flags(
            flags,
            MSG_DONTWAIT
                | MSG_NOSIGNAL
                | libc::MSG_EOR
                | libc::MSG_CONFIRM
                | if socket.is_udp() { 0 } else { libc::MSG_MORE },
        )?;
        if socket.error != 0 && socket.family != libc::AF_UNIX {
            return Err(Failure::Errno(std::mem::take(&mut self.network_mut().get_mut(*id).error)));
        }
        require(socket.is_connected() || socket.family != libc::AF_UNIX || address.is_some(), ENOTCONN)?;
        if !self.has_readers(&file) {
            let is_quiet = flags & MSG_NOSIGNAL != 0 || socket.kind != SOCK_STREAM;
            let failure = if is_quiet { EPIPE } else { self.broken_pipe() };
            return require(self.moved_before() > 0, failure).map(|()| self.moved_before());
        }
        if socket.kind == SOCK_STREAM {
            return self.write_buffers(0, &file, buffers, &0.into(), Offset::Given);
        }
        let spans = self.spans(buffers, LARGEST_TRANSFER, Access::Read)?;
        require(spans.total <= if socket.is_udp() { LARGEST_UDP_MESSAGE } else { socket.capacity() }, EMSGSIZE)?;
        require(!spans.ends_in_fault, EFAULT)?;
        let bytes = self.gather(&spans, 0, spans.total)?;
        let address = address.or(socket.remote.clone().filter(|_| socket.is_udp()));
        let receiver = match (&address, &socket.link) {
            (Some(address), _) => self.destination(socket, address)?,
            (None, Link::Socket(other)) => Some(*other),
            (None, _) if socket.is_udp() => return Err(EDESTADDRREQ),
            (None, _) => None,
        };
        self.ensure_bound(*id, false);
        match (receiver, address.filter(|_| socket.is_udp())) {
            (Some(receiver), _) => return self.send_datagram(opened, &file, receiver, &bytes),
            (None, Some(address)) => self.send_outside(*id, &address, bytes)?,
            (None, None) => return Err(ECONNREFUSED),
        }
        Ok(spans.total)
    }

    fn send_datagram(&mut self, from: &Opened, file: &OpenFile, receiver: SocketId, bytes: &Bytes) -> Reply {
        let (socket, other) = (self.network().get(from.id).clone(), self.network().get(receiver));
        if other.inbox.room(other.capacity()) >= bytes.len() as u64 && other.messages.len() < MOST_MESSAGES {
            let is_vague = |local: &&Address| socket.is_udp() && local.is_wildcard();
            let exact = socket.local.as_ref().filter(is_vague).and_then(Address::port);
            let sender = exact.map(|port| Address::loopback(socket.family, port)).or(socket.local.clone());
            self.deliver_message(receiver, bytes, sender);
        } else if !socket.is_udp() {
            return self.wait_on_socket(file, &socket, libc::SO_SNDTIMEO, "for room in a socket", 0);
        }
        Ok(bytes.len() as u64)
    }

    /// A datagram that no socket of the guest's takes.
    fn send_outside(&mut self, id: SocketId, address: &Address, bytes: Bytes) -> Reply<()> {
        let network = self.network_mut();
        if let Some(position) = network.peer_at(address) {
            affordable(network.replies[position].most_bytes() + bytes.len() as u64, "of output")?;
            network.replies[position].push(bytes.into());
            return Ok(());
        }
        require(address.is_here(), ENETUNREACH)?;
        if network.get(id).remote.is_some() {
            network.get_mut(id).error = libc::ECONNREFUSED;
        }
        Ok(())
    }
}
