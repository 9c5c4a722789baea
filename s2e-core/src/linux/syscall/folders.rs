//! Listing and entering folders, and adding, removing and moving their entries.

use std::rc::Rc;

use super::arguments::Name;
use super::{Call, fields};
use crate::linux::descriptors::Snapshot;
use crate::linux::failure::*;
use crate::linux::fs::{Body, Entry, Folder, Handle, PROC, SYS, Status};
use crate::linux::identity::{EXECUTE, WRITE};
use crate::linux::walk::{Found, LastLink};
use crate::memory::Bytes;

const RENAME_NOREPLACE: i32 = 1;

/// A `struct linux_dirent64`.
fn listing_record(name: &Bytes, status: Status, next: u64) -> Bytes {
    let size = (19 + name.len() + 1).next_multiple_of(8);
    let mut record = fields(&[(status.inode, 8), (next, 8), (size as u64, 2), ((status.mode >> 12).into(), 1)]);
    record.append(name);
    record.resize(size);
    record
}

impl Call<'_, '_> {
    fn listing(&self, entry: &Entry) -> Reply<Vec<(Bytes, Handle)>> {
        let folder = self.kernel().folder(entry.node())?;
        require(!folder.is_partial, unsupported("listing a folder of /proc or /sys"))?;
        let mut listing =
            vec![(b"."[..].into(), entry.node().clone()), (b".."[..].into(), entry.parent().node().clone())];
        for name in folder.names()? {
            listing.extend(folder.get(name)?.map(|node| (name.into(), node)));
        }
        listing.extend_from_slice(folder.symbolic_entries());
        Ok(listing)
    }

    pub(super) fn list_folder(&mut self) -> Reply {
        let (number, file) = self.file(0)?;
        require(file.entry.node().is_folder(), ENOTDIR)?;
        require(self.status_of(&file.entry).links > 0, ENOENT)?;
        let (first, room) = (self.pin(&file.position)?, self.bits(2, 32)?);
        let listing = match &file.snapshot {
            Snapshot::Listing(listing) if first > 0 => listing.clone(),
            _ => Rc::new(self.listing(&file.entry)?),
        };
        let (mut records, mut next) = (Bytes::default(), first);
        while let Some((name, node)) = listing.get(next as usize) {
            let record = listing_record(name, self.shown(node.status), next + 1);
            if (records.len() + record.len()) as u64 > room {
                require(next > first, EINVAL)?;
                break;
            }
            records.append(&record);
            next += 1;
        }
        self.give(1, &records)?;
        let file = self.kernel_mut().open_files.get_mut(number);
        (file.position, file.snapshot) = (next.into(), Snapshot::Listing(listing));
        Ok(records.len() as u64)
    }

    pub(super) fn current_folder(&mut self) -> Reply {
        let folder = &self.kernel().process.folder;
        require(self.status_of(folder).links > 0, ENOENT)?;
        let mut path = folder.path();
        path.push(0, 1);
        require(path.len() <= libc::PATH_MAX as usize, ENAMETOOLONG)?;
        require(self.reaches(&self.argument(1), path.len() as u64)?, ERANGE)?;
        self.give(0, &path).map(|_| path.len() as u64)
    }

    pub(super) fn enter_folder(&mut self, entry: Entry) -> Reply {
        require(entry.node().is_folder(), ENOTDIR)?;
        self.kernel().check_rights(EXECUTE, entry.node())?;
        self.kernel_mut().process_mut().folder = entry;
        Ok(0)
    }

    /// Checks that entries can be added to `folder` and removed from it.
    pub(super) fn check_folder_change(&self, folder: &Handle) -> Reply<()> {
        require(self.kernel().files.current(folder).status.links > 0, ENOENT)?;
        require(!matches!(folder.status.device, PROC | SYS), unsupported("changing /proc or /sys"))?;
        self.kernel().check_rights(WRITE | EXECUTE, folder)
    }

    /// Checks that `entry` can be taken out of its folder by a call that expects a folder, or expects none.
    fn check_removal(&self, found: &Found, entry: &Entry, expects_folder: bool) -> Reply<()> {
        self.check_folder_change(found.folder.node())?;
        let (folder, status) = (self.status_of(&found.folder), self.status_of(entry));
        let identity = &self.kernel().process.identity;
        require(folder.mode & libc::S_ISVTX == 0 || identity.owns(&folder) || identity.owns(&status), EPERM)?;
        require(entry.node().is_folder() == expects_folder, if expects_folder { ENOTDIR } else { EISDIR })?;
        require(!expects_folder || status.device == folder.device, EBUSY)
    }

    fn check_empty(&self, entry: &Entry) -> Reply<()> {
        require(!entry.node().is_folder() || self.kernel().folder(entry.node())?.is_empty()?, ENOTEMPTY)
    }

    /// Where something that is no folder is to be made.
    fn free_name(&mut self, name: Name) -> Reply<Found> {
        let found = self.find(name, LastLink::Never)?;
        require(found.entry.is_some() || !found.ends_in_slash, ENOENT)?;
        self.check_creation(&found).map(|()| found)
    }

    pub(super) fn make_folder(&mut self, name: Name) -> Reply {
        let found = self.find(name, LastLink::Never)?;
        self.check_creation(&found)?;
        let mode = self.bits(name.path + 1, 10)? as u32 & !self.kernel().process.umask;
        self.kernel_mut().create(&found, libc::S_IFDIR | mode, Body::Folder(Folder::default()));
        Ok(0)
    }

    pub(super) fn make_symbolic_link(&mut self, name: Name) -> Reply {
        let target = self.path(0)?;
        require(!target.is_empty(), ENOENT)?;
        let found = self.free_name(name)?;
        self.kernel_mut().create(&found, libc::S_IFLNK | 0o777, Body::Link(Rc::new(target)));
        Ok(0)
    }

    pub(super) fn make_link(&mut self, old: Name, new: Name, flags: i32) -> Reply {
        require(flags & !(libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH) == 0, EINVAL)?;
        let keeps_link = if flags & libc::AT_SYMLINK_FOLLOW == 0 { libc::AT_SYMLINK_NOFOLLOW } else { 0 };
        let (old, new) = (self.target(old, flags | keeps_link)?, self.free_name(new)?);
        // On an overlay file system, only folders tell which mount they are on.
        require(old.parent().node().status.device == new.folder.node().status.device, EXDEV)?;
        require(!old.node().is_folder(), EPERM)?;
        let status = self.status_of(&old);
        let is_plain = status.links > 0 && self.kernel().process.identity.owns(&status);
        require(is_plain, unsupported("a link to a file that is another's or has no name"))?;
        let now = self.kernel().now();
        self.kernel_mut().files_mut().link(new.folder.node(), &new.name, old.node(), now);
        Ok(0)
    }

    fn unlink(&mut self, found: &Found, entry: &Entry) {
        let (now, kernel) = (self.kernel().now(), self.kernel_mut());
        kernel.files_mut().unlink(found.folder.node(), &found.name, entry.node(), false, now);
        kernel.free_if_unused(entry.node().id());
    }

    pub(super) fn remove(&mut self, name: Name, flags: i32) -> Reply {
        require(flags & !libc::AT_REMOVEDIR == 0, EINVAL)?;
        let (found, expects_folder) = (self.find(name, LastLink::Never)?, flags != 0);
        match found.name.as_concrete() {
            _ if found.is_dots() && !expects_folder => return Err(EISDIR),
            Some(b"") => return Err(EBUSY),
            Some(b".") => return Err(EINVAL),
            Some(b"..") => return Err(ENOTEMPTY),
            _ => {}
        }
        let entry = found.existing()?;
        self.check_removal(&found, entry, expects_folder)?;
        self.check_empty(entry)?;
        self.unlink(&found, entry);
        Ok(0)
    }

    pub(super) fn rename(&mut self, old: Name, new: Name, flags: i32) -> Reply {
        only_flags(flags, RENAME_NOREPLACE)?;
        let (old, new) = (self.find(old, LastLink::Never)?, self.find(new, LastLink::Never)?);
        require(old.folder.node().status.device == new.folder.node().status.device, EXDEV)?;
        require(!old.is_dots(), EBUSY)?;
        require(!new.is_dots(), if flags == 0 { EBUSY } else { EEXIST })?;
        require(old.entry.is_none() || flags == 0 || new.entry.is_none(), EEXIST)?;
        let moving = old.existing()?;
        let (node, is_folder) = (moving.node(), moving.node().is_folder());
        require(is_folder || !new.ends_in_slash, ENOTDIR)?;
        require(!new.folder.is_within(node.id()), EINVAL)?;
        if let Some(replaced) = &new.entry {
            require(!old.folder.is_within(replaced.node().id()), ENOTEMPTY)?;
            if replaced.node().id() == node.id() {
                return Ok(0);
            }
        }
        self.check_removal(&old, moving, is_folder)?;
        match &new.entry {
            Some(replaced) => {
                self.check_removal(&new, replaced, is_folder).and_then(|()| self.check_empty(replaced))?
            }
            None => self.check_creation(&new)?,
        }
        if is_folder && old.folder.node().id() != new.folder.node().id() {
            self.kernel().check_rights(WRITE, node)?;
        }

        if let Some(replaced) = &new.entry {
            self.unlink(&new, replaced);
        }
        let (now, kernel) = (self.kernel().now(), self.kernel_mut());
        kernel.files_mut().unlink(old.folder.node(), &old.name, node, true, now);
        kernel.files_mut().link(new.folder.node(), &new.name, node, now);
        kernel.follow_move(&new.folder.child(new.name.clone(), node.clone()));
        Ok(0)
    }
}
