//! Sockets. None of them is the host's: each leads to another of the guest's, or to a peer that the input plays.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use libc::{AF_INET, AF_INET6, AF_UNIX, SOCK_DGRAM, SOCK_STREAM};

use super::fs::NodeId;
use super::pipe::Pipe;
use super::stream::{Chunk, Stream};
use crate::memory::Bytes;

/// The ports that are handed out on request start here, and those of the peers there.
const FIRST_FREE_PORT: u16 = 49152;
const FIRST_PEER_PORT: u16 = 40000;
/// The most peers that a run can have.
pub(crate) const MOST_PEERS: usize = 1024;

pub(super) type SocketId = u64;

/// A `struct sockaddr`, family and all.
#[derive(Clone, PartialEq)]
pub(super) struct Address(pub Vec<u8>);

impl Address {
    /// What a socket has before it is bound.
    pub fn unspecified(family: i32) -> Self {
        let mut bytes = (family as u16).to_le_bytes().to_vec();
        bytes.resize(Self::size(family), 0);
        Self(bytes)
    }

    pub fn loopback(family: i32, port: u16) -> Self {
        let mut address = Self::unspecified(family).with_port(port);
        match family {
            AF_INET => address.0[4..8].copy_from_slice(&[127, 0, 0, 1]),
            AF_INET6 => address.0[23] = 1,
            _ => {}
        }
        address
    }

    /// The least size of one.
    pub fn size(family: i32) -> usize {
        match family {
            AF_INET => 16,
            AF_INET6 => 28,
            _ => 2,
        }
    }

    pub fn family(&self) -> i32 {
        u16::from_le_bytes([self.0[0], self.0[1]]).into()
    }

    /// A local address has none.
    pub fn port(&self) -> Option<u16> {
        (self.family() != AF_UNIX).then(|| u16::from_be_bytes([self.0[2], self.0[3]]))
    }

    pub fn with_port(mut self, port: u16) -> Self {
        if self.port().is_some() {
            self.0[2..4].copy_from_slice(&port.to_be_bytes());
        }
        self
    }

    fn host(&self) -> &[u8] {
        match self.family() {
            AF_INET => &self.0[4..8],
            AF_INET6 => &self.0[8..24],
            _ => &self.0[2..],
        }
    }

    pub fn is_wildcard(&self) -> bool {
        self.host().iter().all(|&byte| byte == 0)
    }

    /// Whether it means this machine.
    pub fn is_here(&self) -> bool {
        let is_loopback = self.host() == Self::loopback(self.family(), 0).host();
        self.family() == AF_UNIX || self.is_wildcard() || is_loopback || matches!(self.host(), [127, _, _, _])
    }

    /// Whether what is sent to one of the two can arrive at the other.
    pub fn meets(&self, other: &Self) -> bool {
        let is_dual = |wide: &Self| wide.family() == AF_INET6 && wide.is_wildcard();
        match self.port().zip(other.port()) {
            None => self == other,
            Some((port, other_port)) if port != other_port => false,
            _ if self.family() != other.family() => is_dual(self) || is_dual(other),
            _ => self.is_wildcard() || other.is_wildcard() || self.host() == other.host(),
        }
    }

    /// The same address, as a socket of `family` is told it.
    pub fn seen_from(&self, family: i32) -> Self {
        if (self.family(), family) != (AF_INET, AF_INET6) {
            return self.clone();
        }
        let mut mapped = Self::unspecified(family).with_port(self.port().unwrap_or(0));
        mapped.0[18..24].copy_from_slice(&[&[0xff; 2], self.host()].concat());
        mapped
    }
}

/// What lies at the other end of a socket.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Link {
    #[default]
    None,
    /// The connections that wait to be accepted.
    Listening(VecDeque<SocketId>),
    Socket(SocketId),
    /// A peer, by its position.
    Peer(usize),
    /// A socket that was closed.
    Gone,
}

#[derive(Clone, Default)]
pub(super) struct Socket {
    pub family: i32,
    pub kind: i32,
    pub local: Option<Address>,
    pub remote: Option<Address>,
    /// The file that it is bound to.
    pub file: Option<NodeId>,
    pub link: Link,
    pub inbox: Pipe,
    /// Unless it is a stream: the length and the sender of each message in the inbox.
    pub messages: VecDeque<(u64, Option<Address>)>,
    pub gets_no_more: bool,
    pub sends_no_more: bool,
    /// What the next call reports, or zero.
    pub error: i32,
    /// By level and name.
    pub options: BTreeMap<(i32, i32), Vec<u8>>,
}

impl Socket {
    pub fn new(family: i32, kind: i32) -> Self {
        Self { family, kind, ..Self::default() }
    }

    /// How much its inbox takes. These are Linux's usual sizes.
    pub fn capacity(&self) -> u64 {
        if self.is_tcp() { 5 << 19 } else { 208 << 10 }
    }

    pub fn is_tcp(&self) -> bool {
        self.family != AF_UNIX && self.kind == SOCK_STREAM
    }

    pub fn is_udp(&self) -> bool {
        self.family != AF_UNIX && self.kind == SOCK_DGRAM
    }

    pub fn is_connected(&self) -> bool {
        !matches!(self.link, Link::None | Link::Listening(_))
    }

    pub fn has_input(&self) -> bool {
        self.inbox.unread() > 0 || !self.messages.is_empty()
    }

    /// Whether peers come to it.
    pub fn awaits_peers(&self) -> bool {
        matches!(self.link, Link::Listening(_)) && self.kind == SOCK_STREAM || self.is_udp() && self.local.is_some()
    }
}

#[derive(Clone, Default)]
pub(super) struct Network {
    sockets: BTreeMap<SocketId, Rc<Socket>>,
    sockets_made: u64,
    ports_given: u16,
    /// What each peer sends.
    peers: Rc<[Chunk]>,
    /// How many of them have been met.
    pub peers_met: usize,
    /// What each was sent.
    pub replies: Vec<Stream>,
    /// How often all threads have slept since the last peer was met.
    pub idle_rounds: u32,
}

impl Network {
    pub fn with_peers(peers: Vec<Chunk>) -> Self {
        Self { replies: vec![Stream::default(); peers.len()], peers: peers.into(), ..Self::default() }
    }

    pub fn get(&self, id: SocketId) -> &Rc<Socket> {
        &self.sockets[&id]
    }

    pub fn get_mut(&mut self, id: SocketId) -> &mut Socket {
        Rc::make_mut(self.sockets.get_mut(&id).expect("a descriptor, a link or a backlog keeps it open"))
    }

    pub fn find(&self, wanted: impl Fn(&Socket) -> bool) -> Option<SocketId> {
        self.sockets.iter().find(|(_, socket)| wanted(socket)).map(|(&id, _)| id)
    }

    pub fn add(&mut self, socket: Socket) -> SocketId {
        self.sockets_made += 1;
        self.sockets.insert(self.sockets_made, Rc::new(socket));
        self.sockets_made
    }

    pub fn join(&mut self, one: SocketId, other: SocketId) {
        self.get_mut(one).link = Link::Socket(other);
        self.get_mut(other).link = Link::Socket(one);
    }

    pub fn close(&mut self, id: SocketId) {
        let Some(closed) = self.sockets.remove(&id) else { return };
        if let Link::Listening(waiting) = &closed.link {
            waiting.iter().for_each(|&connection| self.close(connection));
        }
        for other in self.sockets.values_mut().filter(|other| other.link == Link::Socket(id)).map(Rc::make_mut) {
            other.link = Link::Gone;
            if other.kind != SOCK_DGRAM {
                // TCP learns that nobody reads only from the answer to what it sends.
                other.gets_no_more = true;
                other.sends_no_more |= !other.is_tcp() || closed.has_input();
                other.error = if closed.has_input() { libc::ECONNRESET } else { other.error };
            }
        }
    }

    /// A port that no socket has.
    pub fn free_port(&mut self) -> u16 {
        loop {
            let port = FIRST_FREE_PORT + self.ports_given % (u16::MAX - FIRST_FREE_PORT);
            self.ports_given = self.ports_given.wrapping_add(1);
            if self.find(|socket| socket.local.as_ref().and_then(Address::port) == Some(port)).is_none() {
                return port;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.sockets.len()
    }

    pub fn next_peer(&self) -> Option<&Chunk> {
        self.peers.get(self.peers_met)
    }

    /// Moves past the next peer, and gives its position.
    pub fn meet_peer(&mut self) -> usize {
        (self.peers_met, self.idle_rounds) = (self.peers_met + 1, 0);
        self.peers_met - 1
    }

    /// Where the peer at `position` seems to be.
    pub fn peer_address(family: i32, position: usize) -> Address {
        Address::loopback(family, FIRST_PEER_PORT + position as u16)
    }

    /// The peer that gets a datagram for `address`: the one that was met there, or else the one that will answer.
    pub fn peer_at(&self, address: &Address) -> Option<usize> {
        let met = (0..self.peers_met).find(|&position| Self::peer_address(address.family(), position) == *address);
        met.or(self.peers.len().checked_sub(1).map(|last| last.min(self.peers_met)))
    }

    /// Whether the guest still serves, and nobody is left to come.
    pub fn is_out_of_peers(&self) -> bool {
        self.next_peer().is_none() && self.find(Socket::awaits_peers).is_some()
    }

    /// How many bytes a stream can send now.
    pub fn room_for(&self, socket: &Socket) -> u64 {
        let Link::Socket(other) = socket.link else { return u64::MAX };
        self.get(other).inbox.room(socket.capacity())
    }

    /// Sends bytes of a stream.
    pub fn transmit(&mut self, id: SocketId, bytes: Bytes) {
        match self.get(id).link {
            Link::Socket(other) => self.get_mut(other).inbox.push(&bytes),
            Link::Peer(position) => self.replies[position].push(bytes.into()),
            _ => self.get_mut(id).sends_no_more = true,
        }
    }
}
