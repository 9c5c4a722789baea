//! Reading and changing what is known about a file besides its content.

use libc::{AT_EMPTY_PATH, AT_NO_AUTOMOUNT, AT_SYMLINK_NOFOLLOW, S_ISGID, S_ISUID};

use super::arguments::{Name, at};
use super::{Call, fields, i386, sized, words};
use crate::linux::failure::*;
use crate::linux::fs::{Entry, PIPES, PROC, SYS, Status, narrow_inode, timespec};
use crate::linux::identity::WRITE;
use crate::linux::kernel::SECOND;

const PATH_FLAGS: i32 = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
const AT_STATX_SYNC_TYPE: i32 = 0x6000;
const STATX_BASIC_STATS: u64 = 0x7ff;
const STATX_SIZE: usize = 256;
const ST_VALID: u64 = 0x20;
/// What stands in place of an id that is not to change.
pub(super) const SAME_ID: u32 = u32::MAX;

impl Call<'_, '_> {
    pub(super) fn status_of(&self, entry: &Entry) -> Status {
        self.kernel().files.current(entry.node()).status
    }

    /// The status as the program is told it.
    pub(super) fn shown(&self, status: Status) -> Status {
        Status { inode: if self.sizes.long == 4 { narrow_inode(status.inode) } else { status.inode }, ..status }
    }

    fn edit_status(&mut self, entry: &Entry) -> &mut Status {
        let now = self.kernel().now();
        self.kernel_mut().files_mut().edit_status(entry.node(), now)
    }

    /// `buffer` is the position of that argument.
    pub(super) fn stat(&mut self, entry: &Entry, buffer: usize) -> Reply {
        if self.sizes.long == 4 {
            return self.give(buffer, &i386::stat(self.shown(self.status_of(entry)), self.sizes.large == 8)?);
        }
        let Status { device, inode, links, mode, user, group, represents, size, block_size, blocks, times } =
            self.status_of(entry);
        let mode_and_user = u64::from(mode) | u64::from(user) << 32;
        let numbers = [device, inode, links, mode_and_user, group.into(), represents, size, block_size, blocks];
        self.give(buffer, &words(&[&numbers, times.as_flattened(), &[0; 3]].concat()))
    }

    /// The file that the first two arguments name, with the flags in argument `flags`.
    fn stat_target(&mut self, flags: usize) -> Reply<Entry> {
        let flags = self.int(flags)?;
        require(flags & !(PATH_FLAGS | AT_NO_AUTOMOUNT | AT_STATX_SYNC_TYPE) == 0, EINVAL)?;
        self.target(at(0), flags)
    }

    pub(super) fn stat_at(&mut self) -> Reply {
        let entry = self.stat_target(3)?;
        self.stat(&entry, 2)
    }

    pub(super) fn statx(&mut self) -> Reply {
        let entry = self.stat_target(2)?;
        let status = self.shown(self.status_of(&entry));
        let mut bytes = fields(&[
            (STATX_BASIC_STATS, 4),
            (status.block_size, 4),
            (0, 8),
            (status.links, 4),
            (status.user.into(), 4),
            (status.group.into(), 4),
            (status.mode.into(), 4),
        ]);
        let ([accessed, modified, changed], born) = (status.times, [0; 2]);
        bytes.append(&words(&[status.inode, status.size, status.blocks, 0]));
        bytes.append(&words([accessed, born, changed, modified].as_flattened()));
        for device in [status.represents, status.device] {
            bytes.append(&fields(&[(libc::major(device).into(), 4), (libc::minor(device).into(), 4)]));
        }
        bytes.resize(STATX_SIZE);
        self.give(4, &bytes)
    }

    /// Every file of the host's seems to lie on a half-empty ext4 of 256 GiB.
    pub(super) fn statfs(&mut self, entry: &Entry, buffer: usize) -> Reply {
        let (kind, blocks) = match entry.node().status.device {
            PROC => (0x9fa0, 0),
            SYS => (0x6265_6572, 0),
            PIPES => (0x5049_5045, 0),
            _ => (0xef53, 1 << 26),
        };
        let (free, inodes) = (blocks / 2, blocks / 4);
        let mut bytes = self.longs(&[kind, 4096]);
        bytes.append(&sized(&[blocks, free, free, inodes, inodes / 2], self.sizes.large));
        bytes.append(&words(&[0]));
        bytes.append(&self.longs(&[255, 4096, ST_VALID, 0, 0, 0, 0]));
        self.give(buffer, &bytes)
    }

    pub(super) fn access(&mut self, name: Name, flags: i32) -> Reply {
        let wanted = self.at_most(&self.argument(name.path + 1).truncate(32), 8)?;
        require(wanted < 8 && flags & !(PATH_FLAGS | libc::AT_EACCESS) == 0, EINVAL)?;
        let entry = self.target(name, flags)?;
        self.kernel().check_rights(wanted as u32, entry.node()).map(|()| 0)
    }

    pub(super) fn read_link(&mut self, name: Name) -> Reply {
        let room = self.argument(name.path + 2).truncate(32);
        require(self.branch(&room.to_term(32).sgt(0))?, EINVAL)?;
        let entry = self.target(name, PATH_FLAGS)?;
        let is_link = entry.node().status.kind() == libc::S_IFLNK;
        require(is_link, if self.string(name.path, 1)?.is_empty() { ENOENT } else { EINVAL })?;
        let mut target = self.kernel().link_target(entry.node())?;
        target.resize(self.at_most(&room, target.len() as u64)? as usize);
        self.give(name.path + 1, &target).map(|_| target.len() as u64)
    }

    /// `mode` is the position of that argument.
    pub(super) fn change_mode(&mut self, entry: &Entry, mode: usize) -> Reply {
        let (status, identity) = (self.status_of(entry), self.kernel().process.identity.clone());
        require(identity.owns(&status), EPERM)?;
        let forbidden = if identity.is_root() || identity.is_in(status.group) { 0 } else { S_ISGID };
        let mode = self.bits(mode, 12)? as u32 & !forbidden;
        self.edit_status(entry).mode = status.kind() | mode;
        Ok(0)
    }

    /// `ids` is the position of the first of the two.
    pub(super) fn change_owner(&mut self, entry: &Entry, ids: usize) -> Reply {
        let (user, group) = (self.bits(ids, 32)? as u32, self.bits(ids + 1, 32)? as u32);
        let (old, identity) = (self.status_of(entry), &self.kernel().process.identity);
        let keeps_user = user == SAME_ID || identity.owns(&old) && user == old.user;
        let may_set_group = group == SAME_ID || identity.owns(&old) && (group == old.group || identity.is_in(group));
        require(identity.is_root() || keeps_user && may_set_group, EPERM)?;
        let status = self.edit_status(entry);
        status.user = if user == SAME_ID { old.user } else { user };
        status.group = if group == SAME_ID { old.group } else { group };
        if old.kind() != libc::S_IFDIR {
            status.mode &= !(S_ISUID | if old.mode & libc::S_IXGRP != 0 { S_ISGID } else { 0 });
        }
        Ok(0)
    }

    pub(super) fn change_owner_at(&mut self) -> Reply {
        let flags = self.int(4)?;
        require(flags & !PATH_FLAGS == 0, EINVAL)?;
        let entry = self.target(at(0), flags)?;
        self.change_owner(&entry, 2)
    }

    /// Many file systems have no access control lists, and programs then set the mode.
    pub(super) fn change_attribute(&mut self) -> Reply {
        let is_access_list = self.path(1)?.as_concrete().is_some_and(|name| name.starts_with(b"system.posix_acl_"));
        Err(if is_access_list { EOPNOTSUPP } else { unsupported("") })
    }

    pub(super) fn change_times(&mut self) -> Reply {
        const NOW: u64 = libc::UTIME_NOW as u64;
        const OMIT: u64 = libc::UTIME_OMIT as u64;
        let asked = match self.optional(2)? {
            Some(address) => [self.load_time(address)?, self.load_time(address + 2 * self.sizes.time as u64)?],
            None => [[0, NOW]; 2],
        };
        let flags = self.int(3)?;
        if asked.iter().all(|time| time[1] == OMIT) {
            return Ok(0);
        }
        require(flags & !PATH_FLAGS == 0, EINVAL)?;
        let has_name = self.reaches(&self.argument(1), 1)?;
        let entry = if has_name { self.target(at(0), flags)? } else { self.file(0)?.1.entry.clone() };
        require(asked.iter().all(|time| matches!(time[1], ..SECOND | NOW | OMIT)), EINVAL)?;
        if !self.kernel().process.identity.owns(&self.status_of(&entry)) {
            require(asked.iter().all(|time| time[1] == NOW), EPERM)?;
            self.kernel().check_rights(WRITE, entry.node())?;
        }
        let now = timespec(self.kernel().now());
        for (time, asked) in self.edit_status(&entry).times.iter_mut().zip(asked) {
            *time = match asked[1] {
                NOW => now,
                OMIT => *time,
                _ => asked,
            };
        }
        Ok(0)
    }
}
