//! The options of sockets. Most only tune a real network, and are just remembered.

use libc::{IPPROTO_IP, IPPROTO_IPV6, IPPROTO_TCP, SOL_SOCKET};

use super::sockets::Opened;
use super::{Call, fields, words};
use crate::linux::descriptors::OpenFile;
use crate::linux::failure::*;
use crate::linux::kernel::SECOND;
use crate::linux::network::{Link, Socket};
use crate::linux::tasks::Wait;

/// The timeouts under the numbers with which they have 64-bit fields in every mode.
const SO_RCVTIMEO_NEW: i32 = 66;
const SO_SNDTIMEO_NEW: i32 = 67;

/// The size of the value of an option that can be set. It is zero until then.
fn size_of_option(level: i32, name: i32) -> Reply<usize> {
    use libc::*;
    Ok(match (level, name) {
        (SOL_SOCKET, SO_RCVTIMEO | SO_SNDTIMEO) => 16,
        (SOL_SOCKET, SO_LINGER) => 8,
        (SOL_SOCKET, SO_REUSEADDR | SO_REUSEPORT | SO_KEEPALIVE | SO_BROADCAST | SO_OOBINLINE | SO_PRIORITY)
        | (SOL_SOCKET, SO_SNDBUF | SO_RCVBUF)
        | (IPPROTO_TCP, TCP_NODELAY | TCP_CORK | TCP_QUICKACK | TCP_DEFER_ACCEPT | TCP_FASTOPEN | TCP_USER_TIMEOUT)
        | (IPPROTO_TCP, TCP_KEEPIDLE | TCP_KEEPINTVL | TCP_KEEPCNT)
        | (IPPROTO_IP, IP_TOS | IP_TTL | IP_RECVERR | IP_FREEBIND | IP_MTU_DISCOVER)
        | (IPPROTO_IPV6, IPV6_V6ONLY | IPV6_RECVERR | IPV6_TCLASS) => 4,
        _ => return Err(unsupported(format_args!("option {name} of level {level}"))),
    })
}

impl Socket {
    pub fn has_option(&self, level: i32, name: i32) -> bool {
        self.options.get(&(level, name)).is_some_and(|value| value.iter().any(|&byte| byte != 0))
    }

    pub fn is_only_ipv6(&self) -> bool {
        self.has_option(IPPROTO_IPV6, libc::IPV6_V6ONLY)
    }

    /// What a connection inherits from the socket that listens.
    pub fn offspring(&self) -> Self {
        Self { options: self.options.clone(), ..Self::new(self.family, self.kind) }
    }

    fn timeout(&self, name: i32) -> Option<u64> {
        let ([seconds, microseconds], []) = self.options.get(&(SOL_SOCKET, name))?.as_chunks() else { return None };
        let [seconds, microseconds] = [*seconds, *microseconds].map(u64::from_le_bytes);
        Some(seconds.saturating_mul(SECOND).saturating_add(microseconds.saturating_mul(1000))).filter(|&time| time > 0)
    }
}

impl Call<'_, '_> {
    /// Blocks as far as the file's flags and the socket's `timeout` option allow. The call has `moved` bytes so far.
    pub(super) fn wait_on_socket(
        &mut self,
        file: &OpenFile,
        socket: &Socket,
        timeout: i32,
        what: &'static str,
        moved: u64,
    ) -> Reply {
        let deadline = self.earlier_attempt().and_then(|wait| wait.deadline);
        let deadline = deadline.or_else(|| self.kernel().elapsed.checked_add(socket.timeout(timeout)?));
        if !file.blocks() || self.has_passed(deadline) {
            return require(moved > 0, EAGAIN).map(|()| moved);
        }
        self.block(Wait { deadline, moved, restarts: deadline.is_none(), ..self.for_change(what) })
    }

    /// The level and the name of an option, and whether it is a timeout that the program has in 32-bit fields.
    fn option(&mut self) -> Reply<(i32, i32, bool)> {
        Ok(match (self.int(1)?, self.int(2)?) {
            (SOL_SOCKET, SO_RCVTIMEO_NEW) => (SOL_SOCKET, libc::SO_RCVTIMEO, false),
            (SOL_SOCKET, SO_SNDTIMEO_NEW) => (SOL_SOCKET, libc::SO_SNDTIMEO, false),
            (SOL_SOCKET, name @ (libc::SO_RCVTIMEO | libc::SO_SNDTIMEO)) => (SOL_SOCKET, name, self.sizes.time == 4),
            (level, name) => (level, name, false),
        })
    }

    pub(super) fn set_socket_option(&mut self) -> Reply {
        let (id, (level, name, is_narrow)) = (self.opened_socket()?.id, self.option()?);
        let (size, address) = (size_of_option(level, name)? >> u8::from(is_narrow), self.pointer(3)?);
        require(self.int(4)? >= size as i32, EINVAL)?;
        let value = match is_narrow {
            true => words(&self.load_time(address)?),
            false => self.machine.memory.read(address, size)?,
        };
        let value = self.pin_text(&value)?;
        self.network_mut().get_mut(id).options.insert((level, name), value);
        Ok(0)
    }

    pub(super) fn get_socket_option(&mut self) -> Reply {
        let (Opened { id, socket, .. }, (level, name, is_narrow)) = (self.opened_socket()?, self.option()?);
        let [start, size, room] = self.answer_place(&self.argument(3), &self.argument(4))?.ok_or(EFAULT)?;
        let number = |value: i32| value.to_le_bytes().to_vec();
        let mut value = match (level, name) {
            (SOL_SOCKET, libc::SO_TYPE) => number(socket.kind),
            (SOL_SOCKET, libc::SO_DOMAIN) => number(socket.family),
            (SOL_SOCKET, libc::SO_PROTOCOL) if socket.is_tcp() => number(IPPROTO_TCP),
            (SOL_SOCKET, libc::SO_PROTOCOL) => number(if socket.is_udp() { libc::IPPROTO_UDP } else { 0 }),
            (SOL_SOCKET, libc::SO_ACCEPTCONN) => number(matches!(socket.link, Link::Listening(_)).into()),
            (SOL_SOCKET, libc::SO_ERROR) => number(std::mem::take(&mut self.network_mut().get_mut(id).error)),
            (SOL_SOCKET, libc::SO_SNDBUF | libc::SO_RCVBUF) => number(socket.capacity() as i32),
            // A connection has no options of IP.
            (IPPROTO_IP, libc::IP_OPTIONS) => Vec::new(),
            _ => socket.options.get(&(level, name)).cloned().unwrap_or(vec![0; size_of_option(level, name)?]),
        };
        if is_narrow {
            value = [&value[..4], &value[8..12]].concat();
        }
        value.truncate(room as usize);
        self.store(size, &fields(&[(value.len() as u64, 4)]))?;
        self.store(start, &value.into())
    }
}
