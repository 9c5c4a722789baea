//! Which events of `poll` hold for an open file, and the files that exist only to report events.

use libc::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLRDHUP, POLLRDNORM, POLLWRNORM};

use super::descriptors::{Notifier, OpenFile};
use super::fs::Body;
use super::kernel::Kernel;
use super::network::{Link, Socket};
use super::pipe::CAPACITY;
use crate::memory::{Bytes, PAGE_SIZE};

const READABLE: i16 = POLLIN | POLLRDNORM;
const WRITABLE: i16 = POLLOUT | POLLWRNORM;
/// The counter of an `eventfd` holds no more.
pub(super) const LARGEST_COUNT: u64 = u64::MAX - 1;

/// The events that hold, and numbers that change whenever reading, and writing, becomes possible anew.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Readiness {
    pub events: i16,
    edges: [u32; 2],
}

/// What an `epoll` file watches.
#[derive(Clone)]
pub(super) struct Interest {
    pub descriptor: i32,
    /// The number of its open file.
    pub file: usize,
    /// Zero once `EPOLLONESHOT` has switched it off.
    pub flags: u32,
    pub data: Bytes,
    /// What it reported last.
    pub reported: Readiness,
}

fn when(condition: bool, events: i16) -> i16 {
    if condition { events } else { 0 }
}

impl Kernel {
    pub fn readiness(&self, file: &OpenFile) -> Readiness {
        let (events, edges) = match (&file.entry.node().body, &file.notifier) {
            _ if file.is_path_only() => (POLLNVAL, [0; 2]),
            (_, Notifier::Counter { count, writes, .. }) => {
                (when(*count > 0, READABLE) | when(*count < LARGEST_COUNT, WRITABLE), [*writes, 0])
            }
            (_, Notifier::Interests(all)) => (when(all.iter().any(|it| self.news(it).is_some()), READABLE), [0; 2]),
            (Body::Output(_), _) => (WRITABLE, [0; 2]),
            (Body::Socket(id), _) => self.socket_events(self.network.get(*id)),
            (Body::Pipe(number), _) => {
                let (pipe, ends) = (&self.pipes[*number], || self.open_files.ends_of(*number));
                let had_writer = pipe.openings.is_none_or(|[_, writers]| writers > 0);
                let has_hung_up = had_writer && !ends().any(|end| end.can_write());
                let reading = when(pipe.unread() > 0, READABLE) | when(has_hung_up, POLLHUP);
                let is_broken = !ends().any(|end| end.can_read());
                let writing = when(pipe.room(CAPACITY) >= PAGE_SIZE, WRITABLE) | when(is_broken, POLLERR);
                (when(file.can_read(), reading) | when(file.can_write(), writing), [pipe.arrivals, pipe.reliefs])
            }
            _ => (READABLE | WRITABLE, [0; 2]),
        };
        Readiness { events, edges }
    }

    fn socket_events(&self, socket: &Socket) -> (i16, [u32; 2]) {
        let has_peer = socket.awaits_peers() && self.network.next_peer().is_some();
        // A peer hangs up only once its bytes were read, as some servers drop a connection at that sight.
        let has_ended = socket.gets_no_more && !(matches!(socket.link, Link::Peer(_)) && socket.has_input());
        let events = match &socket.link {
            Link::Listening(waiting) => when(has_peer || !waiting.is_empty(), READABLE),
            Link::None if socket.kind != libc::SOCK_DGRAM => WRITABLE | POLLHUP,
            _ => {
                when(has_peer || has_ended || socket.has_input(), READABLE)
                    | when(socket.sends_no_more || self.network.room_for(socket) >= PAGE_SIZE, WRITABLE)
                    | when(has_ended, POLLRDHUP | when(socket.sends_no_more, POLLHUP))
                    | when(socket.error != 0, POLLERR)
            }
        };
        let reliefs = if let Link::Socket(other) = socket.link { self.network.get(other).inbox.reliefs } else { 0 };
        let peers = if socket.awaits_peers() { self.network.peers_met as u32 } else { 0 };
        (events, [socket.inbox.arrivals.wrapping_add(peers), reliefs])
    }

    /// What `epoll` has to report about `interest`, if anything.
    pub fn news(&self, interest: &Interest) -> Option<Readiness> {
        let Readiness { events, edges } = self.readiness(self.open_files.get(interest.file));
        let events = events & (interest.flags as i16 | when(interest.flags != 0, POLLERR | POLLHUP));
        let before = interest.reported;
        let renewed = when(edges[0] != before.edges[0], READABLE) | when(edges[1] != before.edges[1], WRITABLE);
        let is_level = interest.flags & libc::EPOLLET as u32 == 0;
        (events & if is_level { !0 } else { renewed | !before.events } != 0).then_some(Readiness { events, edges })
    }
}
