//! Files, folders and the other things that a name can stand for.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::content::Content;
use super::host::HostFolder;
use super::special::{Device, Report};
use crate::linux::failure::Reply;
use crate::linux::network::SocketId;
use crate::memory::Bytes;

/// A device and an inode number.
pub(in crate::linux) type NodeId = (u64, u64);

/// A node as it was first seen. [`super::FileSystem::current`] gives it as it is on a path.
pub(in crate::linux) type Handle = Rc<Node>;

/// What `stat` tells.
#[derive(Clone, Copy, Default)]
pub(in crate::linux) struct Status {
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    /// Which device a device file stands for.
    pub represents: u64,
    pub size: u64,
    pub block_size: u64,
    pub blocks: u64,
    /// Seconds and nanoseconds of the last access, the last change of content, and the last change of status.
    pub times: [[u64; 2]; 3],
}

impl Status {
    /// The `S_IF…` part of the mode.
    pub fn kind(&self) -> u32 {
        self.mode & libc::S_IFMT
    }
}

#[derive(Clone)]
pub(in crate::linux) struct Node {
    pub status: Status,
    pub body: Body,
}

impl Node {
    pub fn id(&self) -> NodeId {
        (self.status.device, self.status.inode)
    }

    pub fn is_folder(&self) -> bool {
        self.status.kind() == libc::S_IFDIR
    }
}

#[derive(Clone)]
pub(in crate::linux) enum Body {
    File(Content),
    Folder(Folder),
    /// A symbolic link, with its target.
    Link(Rc<Bytes>),
    Device(Device),
    /// One of the kernel's pipes.
    Pipe(usize),
    /// One of the kernel's outputs.
    Output(usize),
    Socket(SocketId),
    /// The name that a local socket was bound to.
    SocketName,
    /// An `eventfd` or `epoll` file, with what `/proc` calls it.
    Notifier(&'static str),
    /// A file of `/proc` or `/sys`, whose text is made when it is opened.
    Report(Report),
    /// The folder `/proc`: what it always has, and the folder of the process that looks.
    Processes(Rc<Folder>, Handle),
    /// The link `/proc/self`.
    OwnProcessLink,
    /// The folder `/proc/self/fd`.
    Descriptors,
    /// A link in that folder.
    DescriptorLink(i32),
    /// The link `/proc/self/cwd`.
    FolderLink,
    /// The link `/proc/self/exe`.
    ProgramLink,
    /// A pipe, socket or device of the host's. It can be seen, and never opened.
    Foreign,
}

#[derive(Clone, Default)]
pub(in crate::linux) struct Folder {
    /// The folder of the host's whose entries show through.
    pub(super) host: Option<Rc<HostFolder>>,
    /// Entries that were added, and those of the host that were removed.
    pub(super) entries: BTreeMap<Vec<u8>, Option<Handle>>,
    /// Entries whose names depend on the input. No input makes two names of a folder equal.
    pub(super) symbolic: Vec<(Bytes, Handle)>,
    /// Linux has more in it than this kernel does, so a name that is not here cannot be called missing.
    pub is_partial: bool,
}

impl Folder {
    /// The entry with a concrete name.
    pub fn get(&self, name: &[u8]) -> Reply<Option<Handle>> {
        match (self.entries.get(name), &self.host) {
            (Some(entry), _) => Ok(entry.clone()),
            (None, Some(host)) => host.get(name),
            (None, None) => Ok(None),
        }
    }

    /// The concrete names: the host's in the host's order, then the others.
    pub fn names(&self) -> Reply<Vec<&[u8]>> {
        let host = self.host.as_ref().map_or(Ok(&[][..]), |host| host.names())?;
        let unchanged = host.iter().filter(|name| !self.entries.contains_key(*name));
        let added = self.entries.iter().filter(|(_, entry)| entry.is_some()).map(|(name, _)| name);
        Ok(unchanged.chain(added).map(Vec::as_slice).collect())
    }

    pub fn with_entry(mut self, name: String, node: Handle) -> Self {
        self.entries.insert(name.into(), Some(node));
        self
    }

    pub fn symbolic_entries(&self) -> &[(Bytes, Handle)] {
        &self.symbolic
    }

    pub fn is_empty(&self) -> Reply<bool> {
        Ok(self.symbolic.is_empty() && self.names()?.is_empty())
    }

    /// Adds, replaces or removes an entry. `name` is as a look-up returned it.
    pub(super) fn set(&mut self, name: &Bytes, node: Option<Handle>) {
        match name.as_concrete() {
            Some(name) if node.is_none() && self.host.is_none() => _ = self.entries.remove(name),
            Some(name) => _ = self.entries.insert(name.to_vec(), node),
            None => {
                self.symbolic.retain(|(other, _)| !other.iter().eq(name.iter()));
                self.symbolic.extend(node.map(|node| (name.clone(), node)));
            }
        }
    }
}

/// A node together with the way to it from the root.
#[derive(Clone)]
pub(in crate::linux) struct Entry(rpds::List<(Bytes, Handle)>);

impl Entry {
    /// The root, or something that is in no folder.
    pub fn nameless(node: Handle) -> Self {
        Self(rpds::List::new().push_front((Bytes::default(), node)))
    }

    pub fn node(&self) -> &Handle {
        &self.0.first().expect("an entry has a node").1
    }

    pub fn child(&self, name: Bytes, node: Handle) -> Self {
        Self(self.0.push_front((name, node)))
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        self.0.drop_first().filter(|rest| !rest.is_empty()).map_or_else(|| self.clone(), Self)
    }

    /// Whether it is `node` or lies below it.
    pub fn is_within(&self, node: NodeId) -> bool {
        self.0.iter().any(|(_, step)| step.id() == node)
    }

    /// The way to it after the node of `moved` has come to lie there, if that changes anything.
    pub fn after_move(&self, moved: &Self) -> Option<Self> {
        let depth = self.0.iter().position(|(_, step)| step.id() == moved.node().id())?;
        let below: Vec<_> = self.0.iter().take(depth).cloned().collect();
        Some(below.into_iter().rev().fold(moved.clone(), |entry, (name, node)| entry.child(name, node)))
    }

    /// Its absolute path.
    pub fn path(&self) -> Bytes {
        let mut path = Bytes::default();
        for (name, _) in self.0.reverse().iter().skip(1) {
            path.push(u64::from(b'/'), 1);
            path.append(name);
        }
        if path.is_empty() { b"/"[..].into() } else { path }
    }
}

impl FromIterator<(String, Handle)> for Folder {
    fn from_iter<I: IntoIterator<Item = (String, Handle)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(name, node)| (name.into_bytes(), Some(node))).collect();
        Self { entries, ..Self::default() }
    }
}
