//! From a path name to what it names.
//!
//! A name may depend on the input. The walk then forks on where its slashes are and on which entry each part names.
//! All the inputs for which a part names nothing stay on one path, on which the part can even be created.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::error::printable;
use super::failure::*;
use super::fs::{Body, Content, Entry, Folder, Handle, PIPES, affordable, descriptor_link};
use super::identity::EXECUTE;
use super::kernel::Kernel;
use super::stream::Chunk;
use crate::expr::Term;
use crate::memory::Bytes;
use crate::value::Value;

const LONGEST_NAME: usize = 255;
const MOST_LINKS: u32 = 40;

/// Gives the one value that a term has on the path, or forks.
pub(super) type Pin<'a> = &'a mut dyn FnMut(&Term) -> Reply;

/// What to do when the last part of a name is a symbolic link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LastLink {
    Follow,
    /// Follow it only if a slash comes after it.
    Keep,
    /// The call is about the entry in its folder, so not even then.
    Never,
}

/// Where a walk ended.
pub(super) struct Found {
    /// The folder in which the last part was looked up.
    pub folder: Entry,
    /// That part, as the folder spells it. It is empty for the root.
    pub name: Bytes,
    pub entry: Option<Entry>,
    pub ends_in_slash: bool,
}

impl Found {
    pub fn existing(&self) -> Reply<&Entry> {
        let entry = self.entry.as_ref().ok_or(ENOENT)?;
        require(!self.ends_in_slash || entry.node().is_folder(), ENOTDIR)?;
        Ok(entry)
    }

    /// Whether the last part is `.`, `..` or the root, and so no entry that could be removed or replaced.
    pub fn is_dots(&self) -> bool {
        matches!(self.name.as_concrete(), Some(b"" | b"." | b".."))
    }
}

struct Walk<'a> {
    kernel: &'a Kernel,
    pin: Pin<'a>,
    links_followed: u32,
}

impl Walk<'_> {
    fn is_slash(&mut self, path: &Bytes, at: usize) -> Reply<bool> {
        Ok(match path.byte(at) {
            Value::Concrete(byte) => byte == u64::from(b'/'),
            Value::Symbolic(byte) => (self.pin)(&byte.equals(u64::from(b'/')))? != 0,
        })
    }

    /// The end of the run of slashes, or of other bytes, that starts at `at`.
    fn skip(&mut self, path: &Bytes, mut at: usize, slashes: bool) -> Reply<usize> {
        while at < path.len() && self.is_slash(path, at)? == slashes {
            at += 1;
        }
        Ok(at)
    }

    fn walk(&mut self, start: Reply<Entry>, path: &Bytes, last_link: LastLink) -> Reply<Found> {
        require(!path.is_empty(), ENOENT)?;
        let mut at = self.skip(path, 0, true)?;
        let mut folder = if at > 0 { self.kernel.files.root() } else { start? };
        if at == path.len() {
            return Ok(Found { entry: Some(folder.clone()), folder, name: Bytes::default(), ends_in_slash: true });
        }
        loop {
            require(folder.node().is_folder(), ENOTDIR)?;
            self.kernel.check_rights(EXECUTE, folder.node())?;
            let end = self.skip(path, at, false)?;
            let (name, entry) = self.look_up(&folder, path.slice(at..end))?;
            at = self.skip(path, end, true)?;
            let (is_last, ends_in_slash) = (at == path.len(), at > end);
            let mut found = Found { folder, name, entry, ends_in_slash };
            if !is_last || last_link == LastLink::Follow || last_link == LastLink::Keep && ends_in_slash {
                found = self.follow(found)?;
                found.ends_in_slash |= ends_in_slash;
            }
            if is_last {
                return Ok(found);
            }
            folder = found.entry.ok_or(ENOENT)?;
        }
    }

    fn follow(&mut self, found: Found) -> Reply<Found> {
        let Some(link) = found.entry.as_ref().map(Entry::node).filter(|node| node.status.kind() == libc::S_IFLNK)
        else {
            return Ok(found);
        };
        self.links_followed += 1;
        require(self.links_followed <= MOST_LINKS, ELOOP)?;
        match self.kernel.shortcut(link) {
            Some(entry) => Ok(Found { entry: Some(entry), ..found }),
            None => self.walk(Ok(found.folder.clone()), &self.kernel.link_target(link)?, LastLink::Follow),
        }
    }

    fn look_up(&mut self, parent: &Entry, name: Bytes) -> Reply<(Bytes, Option<Entry>)> {
        require(name.len() <= LONGEST_NAME, ENAMETOOLONG)?;
        let folder = self.kernel.folder(parent.node())?;
        let name = self.identify(&folder, name)?;
        let node = match name.as_concrete() {
            Some(b".") => return Ok((name, Some(parent.clone()))),
            Some(b"..") => return Ok((name, Some(parent.parent()))),
            Some(name) => folder.get(name)?,
            None => {
                let same = folder.symbolic_entries().iter().find(|(other, _)| other.iter().eq(name.iter()));
                same.map(|(_, node)| node.clone())
            }
        };
        if node.is_none() && folder.is_partial {
            let show = |text: &Bytes| printable(text.as_concrete().unwrap_or(b"(input)"));
            return Err(unsupported(format_args!("{}/{} is not emulated", show(&parent.path()), show(&name))));
        }
        Ok((name.clone(), node.map(|node| parent.child(name, node))))
    }

    /// The name in `folder` that equals `name` on this path, or else `name` itself.
    fn identify(&mut self, folder: &Folder, name: Bytes) -> Reply<Bytes> {
        let mut candidates: Vec<Bytes> = folder.symbolic_entries().iter().map(|(name, _)| name.clone()).collect();
        if name.as_concrete().is_none() {
            let names = folder.names().map_err(|_| unsupported("a symbolic name in a folder that cannot be listed"))?;
            candidates.extend([&b"."[..], b".."].into_iter().chain(names).map(Bytes::from));
        }
        candidates.retain(|candidate| candidate.len() == name.len());
        if candidates.is_empty() {
            return Ok(name);
        }
        let equal =
            |other: &Bytes| Term::all(name.iter().zip(other.iter()).map(|(a, b)| a.to_term(8).equals(b.to_term(8))));
        let matches: Vec<Term> = candidates.iter().map(equal).collect();
        if (self.pin)(&Term::any(&matches))? == 0 {
            return Ok(name);
        }
        let choose = |rest, (index, matches)| Term::ite(matches, &Term::constant(index as u64, 32), &rest);
        let index = (self.pin)(&matches.iter().enumerate().skip(1).fold(Term::constant(0, 32), choose))?;
        Ok(candidates.swap_remove(index as usize))
    }
}

impl Kernel {
    /// Walks along `path`. A failure in `start` matters only if the path is relative.
    pub fn walk(&self, start: Reply<Entry>, path: &Bytes, last_link: LastLink, pin: Pin) -> Reply<Found> {
        Walk { kernel: self, pin, links_followed: 0 }.walk(start, path, last_link)
    }

    /// Walks along a path that the engine, not the guest, has named.
    pub fn find(&self, path: &Path) -> Reply<Found> {
        let mut pin = |term: &Term| term.as_constant().ok_or_else(|| unsupported("its name depends on the input"));
        self.walk(Ok(self.process.folder.clone()), &path.as_os_str().as_bytes().into(), LastLink::Follow, &mut pin)
    }

    pub fn check_rights(&self, wanted: u32, node: &Handle) -> Reply<()> {
        require(self.process.identity.may(wanted, &self.files.current(node).status), EACCES)
    }

    /// The entries of a folder.
    pub fn folder<'a>(&'a self, node: &'a Handle) -> Reply<std::borrow::Cow<'a, Folder>> {
        match &self.files.current(node).body {
            Body::Folder(folder) => Ok(std::borrow::Cow::Borrowed(folder)),
            Body::Processes(fixed, own) => {
                Ok(std::borrow::Cow::Owned(Folder::clone(fixed).with_entry(self.process.id.to_string(), own.clone())))
            }
            Body::Descriptors => {
                let links =
                    self.process.descriptors.keys().map(|&number| (number.to_string(), descriptor_link(number)));
                Ok(std::borrow::Cow::Owned(links.collect()))
            }
            _ => Err(ENOTDIR),
        }
    }

    /// Where a link of `/proc` leads, if it is one that works without a name.
    fn shortcut(&self, link: &Handle) -> Option<Entry> {
        match link.body {
            Body::DescriptorLink(number) => Some(self.open_files.get(self.descriptor(number).ok()?.file).entry.clone()),
            Body::FolderLink => Some(self.process.folder.clone()),
            _ => None,
        }
    }

    /// What `readlink` gives.
    pub fn link_target(&self, link: &Handle) -> Reply<Bytes> {
        match (&link.body, self.shortcut(link)) {
            (Body::Link(target), _) => Ok(Bytes::clone(target)),
            (Body::OwnProcessLink, _) => Ok(self.process.id.to_string().into_bytes().into()),
            (Body::ProgramLink, _) => Ok(self.process.origin.executable.as_os_str().as_bytes().into()),
            (_, Some(entry)) if entry.node().status.device == PIPES => {
                let name = match entry.node().body {
                    Body::Notifier(name) => format!("anon_inode:[{name}]"),
                    Body::Socket(_) => format!("socket:[{}]", entry.node().status.inode),
                    _ => format!("pipe:[{}]", entry.node().status.inode),
                };
                Ok(name.into_bytes().into())
            }
            (_, Some(entry)) => {
                let mut path = entry.path();
                if self.files.current(entry.node()).status.links == 0 {
                    path.append(&b" (deleted)"[..].into());
                }
                Ok(path)
            }
            _ => Err(EINVAL),
        }
    }

    /// Makes a node under the name that `found` is missing.
    pub fn create(&mut self, found: &Found, mode: u32, body: Body) -> Entry {
        let (identity, now, folder) = (self.process.identity.clone(), self.now(), found.folder.node());
        let files = self.files_mut();
        let node = files.new_node(Some(folder), mode, body, &identity, now);
        files.link(folder, &found.name, &node, now);
        found.folder.child(found.name.clone(), node)
    }

    pub fn read_file(&self, path: &Path) -> Reply<Bytes> {
        match &self.files.current(self.find(path)?.existing()?.node()).body {
            Body::File(content) => affordable(content.size(), "at once").and_then(|()| content.read(0, u64::MAX)),
            _ => Err(EINVAL),
        }
    }

    /// Puts a regular file at `path`, whatever the guest's rights there.
    pub fn plant_file(&mut self, path: &Path, content: Chunk) -> Reply<()> {
        for parent in path.ancestors().skip(1).collect::<Vec<_>>().into_iter().rev() {
            if !parent.as_os_str().is_empty()
                && let found @ Found { entry: None, .. } = self.find(parent)?
            {
                self.create(&found, libc::S_IFDIR | 0o755, Body::Folder(Folder::default()));
            }
        }
        let (found, now) = (self.find(path)?, self.now());
        require(!found.ends_in_slash && !found.entry.as_ref().is_some_and(|old| old.node().is_folder()), EISDIR)?;
        let file = match &found.entry {
            None => self.create(&found, libc::S_IFREG | 0o644, Body::File(Content::default())),
            Some(old) if matches!(old.node().body, Body::File(_)) => old.clone(),
            Some(_) => return Err(unsupported("it is not a regular file")),
        };
        self.files_mut().resize(file.node(), 0, now)?;
        self.files_mut().set_open_size(file.node(), content.length);
        self.files_mut().write(file.node(), 0, &content.bytes, now)
    }
}
