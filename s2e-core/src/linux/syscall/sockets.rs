//! Making sockets, naming them and connecting them.

use std::rc::Rc;

use libc::{AF_INET, AF_INET6, AF_UNIX, SOCK_CLOEXEC, SOCK_DGRAM, SOCK_NONBLOCK, SOCK_SEQPACKET, SOCK_STREAM};

use super::{Call, fields};
use crate::linux::descriptors::OpenFile;
use crate::linux::failure::*;
use crate::linux::fs::Body;
use crate::linux::network::{Address, Link, Network, Socket, SocketId};
use crate::linux::pipe::Pipe;
use crate::linux::walk::{Found, LastLink};
use crate::memory::Bytes;
use crate::value::Value;

/// The sizes of `struct sockaddr_un` and of `struct sockaddr_storage`.
const LONGEST_LOCAL_ADDRESS: u64 = 110;
const LONGEST_ADDRESS: u64 = 128;
const OPEN_FLAGS: i32 = SOCK_CLOEXEC | SOCK_NONBLOCK;
const MOST_SOCKETS: usize = 8192;

/// A socket as a call found it.
pub(super) struct Opened {
    pub id: SocketId,
    pub socket: Rc<Socket>,
    pub file: Rc<OpenFile>,
}

/// The name in the file system that a local address has, unless it is abstract.
fn path_in(address: &Address) -> Option<Bytes> {
    let path = address.0[2..].split(|&byte| byte == 0).next().filter(|path| !path.is_empty());
    path.filter(|_| address.family() == AF_UNIX).map(Bytes::from)
}

impl Call<'_, '_> {
    pub(super) fn network(&self) -> &Network {
        &self.kernel().network
    }

    pub(super) fn network_mut(&mut self) -> &mut Network {
        self.kernel_mut().network_mut()
    }

    /// The socket in the first argument.
    pub(super) fn opened_socket(&mut self) -> Reply<Opened> {
        let (_, file) = self.file(0)?;
        let Body::Socket(id) = file.entry.node().body else { return Err(ENOTSOCK) };
        Ok(Opened { id, socket: self.network().get(id).clone(), file })
    }

    fn add_socket(&mut self, socket: Socket) -> Reply<SocketId> {
        require(self.network().count() < MOST_SOCKETS, unsupported("more than 8192 sockets"))?;
        Ok(self.network_mut().add(socket))
    }

    fn open_socket(&mut self, number: i32, id: SocketId, flags: i32) -> u64 {
        let kernel = self.kernel_mut();
        let entry = kernel.new_channel(Body::Socket(id));
        kernel.open_as(number, entry, flags | libc::O_RDWR);
        number as u64
    }

    /// The socket that the first three arguments describe, and the flags for its descriptor.
    fn new_socket(&mut self) -> Reply<(Socket, i32)> {
        let (family, kind, protocol) = (self.int(0)?, self.int(1)?, self.int(2)?);
        match (family, kind & !OPEN_FLAGS, protocol) {
            (AF_UNIX, SOCK_STREAM | SOCK_DGRAM | SOCK_SEQPACKET, 0)
            | (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            | (AF_INET | AF_INET6, SOCK_DGRAM, 0 | libc::IPPROTO_UDP) => {}
            // `getaddrinfo` asks for the machine's interfaces in this way, and does without them.
            (libc::AF_NETLINK, _, libc::NETLINK_ROUTE) => return Err(EAFNOSUPPORT),
            (_, kind, _) => return Err(unsupported(format_args!("family {family}, type {kind}, protocol {protocol}"))),
        }
        Ok((Socket::new(family, kind & !OPEN_FLAGS), kind & OPEN_FLAGS))
    }

    pub(super) fn socket(&mut self) -> Reply {
        let ((socket, flags), number) = (self.new_socket()?, self.kernel().free_descriptor(0)?);
        self.add_socket(socket).map(|id| self.open_socket(number, id, flags))
    }

    pub(super) fn socket_pair(&mut self) -> Reply {
        let ((socket, flags), first) = (self.new_socket()?, self.kernel().free_descriptor(0)?);
        let second = self.kernel().free_descriptor(first + 1)?;
        require(socket.family == AF_UNIX, EOPNOTSUPP)?;
        self.give(3, &fields(&[(first as u64, 4), (second as u64, 4)]))?;
        let (one, other) = (self.add_socket(socket.clone())?, self.add_socket(socket)?);
        self.network_mut().join(one, other);
        self.open_socket(first, one, flags);
        self.open_socket(second, other, flags);
        Ok(0)
    }

    /// The address of `size` bytes at `pointer`, for a socket of `family`.
    pub(super) fn socket_address(&mut self, pointer: &Value, size: &Value, family: i32) -> Reply<Address> {
        let (start, size) = (self.address(pointer)?, self.at_most(&size.truncate(32), LONGEST_ADDRESS + 1)?);
        let most = if family == AF_UNIX { LONGEST_LOCAL_ADDRESS } else { LONGEST_ADDRESS };
        require((Address::size(family).max(3) as u64..=most).contains(&size), EINVAL)?;
        let given = self.machine.memory.read(start, size as usize)?;
        let given_family = self.pin(&given.word(0, 2))? as i32;
        require(given_family != libc::AF_UNSPEC, unsupported("an address without a family"))?;
        require(given_family == family, if family == AF_UNIX { EINVAL } else { EAFNOSUPPORT })?;
        let mut address = Address::unspecified(family);
        if family != AF_UNIX {
            let used = if family == AF_INET { 8 } else { 24 };
            address.0[..used].copy_from_slice(&self.pin_text(&given.slice(0..used))?);
        } else if self.reaches(&given.byte(2), 1)? {
            let path = self.string_at(start + 2, size as usize - 2)?;
            address.0.extend(self.pin_text(&path)?.into_iter().chain([0]));
        } else {
            address.0 = self.pin_text(&given)?;
        }
        Ok(address)
    }

    /// Where to tell a value, and the word that has the room there and gets the size. Nothing for a null pointer.
    pub(super) fn answer_place(&mut self, pointer: &Value, size: &Value) -> Reply<Option<[u64; 3]>> {
        if !self.reaches(pointer, 1)? {
            return Ok(None);
        }
        let (start, size) = (self.address(pointer)?, self.address(size)?);
        let room = self.load(size, 4)?;
        require(room as i32 >= 0, EINVAL).map(|()| Some([start, size, room]))
    }

    pub(super) fn tell_address(&mut self, place: Option<[u64; 3]>, address: Option<&Address>) -> Reply {
        let Some([start, size, room]) = place else { return Ok(0) };
        let bytes = address.map_or(&[][..], |address| &address.0);
        self.store(start, &bytes[..bytes.len().min(room as usize)].into())?;
        self.store(size, &fields(&[(bytes.len() as u64, 4)]))
    }

    pub(super) fn socket_name(&mut self, is_remote: bool) -> Reply {
        let socket = self.opened_socket()?.socket;
        require(!is_remote || socket.is_connected() || socket.remote.is_some(), ENOTCONN)?;
        let place = self.answer_place(&self.argument(1), &self.argument(2))?.ok_or(EFAULT)?;
        let address = if is_remote { &socket.remote } else { &socket.local };
        self.tell_address(Some(place), Some(&address.clone().unwrap_or(Address::unspecified(socket.family))))
    }

    fn find_path(&mut self, path: &Bytes, last_link: LastLink) -> Reply<Found> {
        self.walk(Ok(self.kernel().process.folder.clone()), path, last_link)
    }

    pub(super) fn bind(&mut self) -> Reply {
        let Opened { id, socket, .. } = self.opened_socket()?;
        let mut address = self.socket_address(&self.argument(1), &self.argument(2), socket.family)?;
        require(socket.local.is_none(), EINVAL)?;
        if let Some(path) = path_in(&address) {
            let found = self.find_path(&path, LastLink::Never)?;
            require(found.entry.is_none(), EADDRINUSE)?;
            self.check_creation(&found)?;
            let mode = libc::S_IFSOCK | 0o777 & !self.kernel().process.umask;
            let file = self.kernel_mut().create(&found, mode, Body::SocketName).node().id();
            self.network_mut().get_mut(id).file = Some(file);
        } else if address.port() == Some(0) {
            address = address.with_port(self.network_mut().free_port());
        } else {
            let is_rival = |other: &Socket| {
                let shares = |name| [&*socket, other].iter().all(|it| it.has_option(libc::SOL_SOCKET, name));
                let may_share = shares(libc::SO_REUSEPORT)
                    || shares(libc::SO_REUSEADDR) && !matches!(other.link, Link::Listening(_))
                    || socket.family != other.family && [&*socket, other].iter().any(|it| it.is_only_ipv6());
                other.kind == socket.kind && other.local.as_ref().is_some_and(|it| it.meets(&address)) && !may_share
            };
            require(self.network().find(is_rival).is_none(), EADDRINUSE)?;
        }
        self.network_mut().get_mut(id).local = Some(address);
        Ok(0)
    }

    /// Gives an Internet socket a port if it has none. One that `connects` also gets an address of its own.
    pub(super) fn ensure_bound(&mut self, id: SocketId, connects: bool) {
        let socket = self.network().get(id).clone();
        if socket.family != AF_UNIX && socket.local.as_ref().is_none_or(|local| connects && local.is_wildcard()) {
            let port = socket.local.as_ref().and_then(Address::port).unwrap_or_else(|| self.network_mut().free_port());
            let host = if connects { Address::loopback(socket.family, 0) } else { Address::unspecified(socket.family) };
            self.network_mut().get_mut(id).local = Some(host.with_port(port));
        }
    }

    pub(super) fn listen(&mut self) -> Reply {
        let Opened { id, socket, .. } = self.opened_socket()?;
        require(socket.kind != SOCK_DGRAM, EOPNOTSUPP)?;
        require(!socket.is_connected() && (socket.family != AF_UNIX || socket.local.is_some()), EINVAL)?;
        self.ensure_bound(id, false);
        if socket.link == Link::None {
            self.network_mut().get_mut(id).link = Link::Listening(Default::default());
        }
        Ok(0)
    }

    /// The guest's own socket that takes what `socket` sends to `address`.
    pub(super) fn destination(&mut self, socket: &Socket, address: &Address) -> Reply<Option<SocketId>> {
        let entry = path_in(address).map(|path| self.find_path(&path, LastLink::Follow)?.existing().cloned());
        let file = entry.transpose()?.map(|entry| entry.node().clone());
        require(
            !file.as_ref().is_some_and(|it| matches!(it.body, Body::Foreign)),
            unsupported("a socket of the host"),
        )?;
        let is_there = |other: &Socket| match &file {
            Some(file) => other.file == Some(file.id()),
            None if other.family != address.family() && other.is_only_ipv6() => false,
            None => other.local.as_ref().is_some_and(|it| it.meets(address) && (address.is_here() || it == address)),
        };
        let takes = |other: &Socket| other.kind == SOCK_DGRAM || matches!(other.link, Link::Listening(_));
        Ok(self.network().find(|other| other.kind == socket.kind && takes(other) && is_there(other)))
    }

    pub(super) fn connect(&mut self) -> Reply {
        let Opened { id, socket, file } = self.opened_socket()?;
        let address = self.socket_address(&self.argument(1), &self.argument(2), socket.family)?;
        require(socket.kind == SOCK_DGRAM || socket.link == Link::None, EISCONN)?;
        let has_peer = self.network().next_peer().is_some();
        match self.destination(&socket, &address)? {
            _ if socket.is_udp() => require(address.is_here() || has_peer, ENETUNREACH)?,
            Some(other) if socket.kind == SOCK_DGRAM => self.network_mut().get_mut(id).link = Link::Socket(other),
            Some(listener) => self.connect_to_listener(id, listener, &address)?,
            None if socket.is_tcp() && has_peer => self.connect_to_peer(id),
            None => return Err(if address.is_here() { ECONNREFUSED } else { ENETUNREACH }),
        }
        self.ensure_bound(id, true);
        self.network_mut().get_mut(id).remote = Some(address);
        require(file.blocks() || !socket.is_tcp(), EINPROGRESS).map(|()| 0)
    }

    fn connect_to_listener(&mut self, id: SocketId, listener: SocketId, address: &Address) -> Reply<()> {
        self.ensure_bound(id, true);
        let (client, server) = (self.network().get(id), self.network().get(listener));
        let accepted = Socket {
            local: if server.is_tcp() { Some(address.seen_from(server.family)) } else { server.local.clone() },
            remote: client.local.as_ref().map(|local| local.seen_from(server.family)),
            ..server.offspring()
        };
        let (accepted, network) = (self.add_socket(accepted)?, self.network_mut());
        network.join(id, accepted);
        let server = network.get_mut(listener);
        if let Link::Listening(waiting) = &mut server.link {
            waiting.push_back(accepted);
        }
        server.inbox.arrivals = server.inbox.arrivals.wrapping_add(1);
        Ok(())
    }

    /// There must be one left. It sends all its bytes at once, and then shuts its side down.
    fn connect_to_peer(&mut self, id: SocketId) {
        let network = self.network_mut();
        let (inbox, position) = (Pipe::holding(network.next_peer().cloned().unwrap_or_default()), network.meet_peer());
        let socket = network.get_mut(id);
        (socket.link, socket.inbox, socket.gets_no_more) = (Link::Peer(position), inbox, true);
    }

    pub(super) fn accept(&mut self, flags: i32) -> Reply {
        require(flags & !OPEN_FLAGS == 0, EINVAL)?;
        let Opened { id, socket, file } = self.opened_socket()?;
        require(socket.kind != SOCK_DGRAM, EOPNOTSUPP)?;
        let Link::Listening(waiting) = &socket.link else { return Err(EINVAL) };
        let (place, number) =
            (self.answer_place(&self.argument(1), &self.argument(2))?, self.kernel().free_descriptor(0)?);
        let accepted = if let Some(&first) = waiting.front() {
            self.network_mut().get_mut(id).link = Link::Listening(waiting.iter().copied().skip(1).collect());
            first
        } else if socket.awaits_peers() && self.network().next_peer().is_some() {
            let remote = Some(Network::peer_address(socket.family, self.network().peers_met));
            let accepted = self.add_socket(Socket { local: socket.local.clone(), remote, ..socket.offspring() })?;
            self.ensure_bound(accepted, true);
            self.connect_to_peer(accepted);
            accepted
        } else {
            return self.wait_on_socket(&file, &socket, libc::SO_RCVTIMEO, "for a connection", 0);
        };
        let remote = self.network().get(accepted).remote.clone().unwrap_or(Address::unspecified(socket.family));
        self.tell_address(place, Some(&remote)).inspect_err(|_| self.network_mut().close(accepted))?;
        Ok(self.open_socket(number, accepted, flags))
    }

    pub(super) fn shutdown(&mut self) -> Reply {
        let (Opened { id, socket, .. }, how) = (self.opened_socket()?, self.int(1)?);
        require((libc::SHUT_RD..=libc::SHUT_RDWR).contains(&how), EINVAL)?;
        let (reading, writing, network) = (how != libc::SHUT_WR, how != libc::SHUT_RD, self.network_mut());
        match socket.link {
            Link::Listening(_) => return Err(unsupported("a socket that listens")),
            Link::None if socket.family != AF_UNIX && socket.remote.is_none() => return Err(ENOTCONN),
            Link::Socket(other) if socket.kind != SOCK_DGRAM => {
                let other = network.get_mut(other);
                other.gets_no_more |= writing;
                other.sends_no_more |= reading && !socket.is_tcp();
            }
            _ => {}
        }
        let socket = network.get_mut(id);
        socket.gets_no_more |= reading;
        socket.sends_no_more |= writing;
        Ok(0)
    }
}
