//! Just enough of sockets for a program to learn that a local service is not there.
//!
//! glibc asks for the name service cache in this way before it looks up any user or group.

use libc::{AF_UNIX, SOCK_CLOEXEC, SOCK_NONBLOCK, SOCK_STREAM};

use super::Call;
use crate::linux::failure::*;
use crate::linux::fs::Body;
use crate::linux::walk::LastLink;

/// The size of `struct sockaddr_un`: two bytes for the family, and then a path.
const ADDRESS_SIZE: u64 = 110;

impl Call<'_, '_> {
    pub(super) fn socket(&mut self) -> Reply {
        let (family, kind, protocol) = (self.int(0)?, self.int(1)?, self.int(2)?);
        let flags = kind & (SOCK_CLOEXEC | SOCK_NONBLOCK);
        require((family, kind & !flags, protocol) == (AF_UNIX, SOCK_STREAM, 0), unsupported(""))?;
        let (number, kernel) = (self.kernel().free_descriptor(0)?, self.kernel_mut());
        let entry = kernel.new_channel(Body::Socket);
        kernel.open_as(number, entry, flags | libc::O_RDWR);
        Ok(number as u64)
    }

    pub(super) fn connect(&mut self) -> Reply {
        require(matches!(self.opened(0)?.node().body, Body::Socket), ENOTSOCK)?;
        let (address, size) = (self.pointer(1)?, self.at_most(&self.argument(2).truncate(32), ADDRESS_SIZE + 1)?);
        require((3..=ADDRESS_SIZE).contains(&size), EINVAL)?;
        self.machine.memory.read(address, size as usize)?;
        require(self.load(address, 2)? == AF_UNIX as u64, EINVAL)?;
        let path = self.string_at(address + 2, size as usize - 2)?;
        require(!path.is_empty(), unsupported("an abstract address"))?;
        self.walk(Ok(self.kernel().process.folder.clone()), &path, LastLink::Follow)?.existing()?;
        Err(unsupported("an address that exists"))
    }
}
