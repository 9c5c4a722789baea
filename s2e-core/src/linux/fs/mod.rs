//! The guest's files: the host's, read only, under a layer of changes that belongs to one path.

mod content;
mod host;
mod node;
mod special;

use std::path::Path;
use std::rc::Rc;

pub(super) use content::Content;
pub(super) use node::{Body, Entry, Folder, Handle, Node, NodeId, Status};
pub(super) use special::{Device, PIPES, PROC, Report, SYS, descriptor_link};

use super::failure::{EINVAL, Reply, unsupported};
use super::identity::Identity;
use super::kernel::{SECOND, START_TIME};
use crate::expr::Term;
use crate::memory::{Bytes, PAGE_SIZE};

/// The most that one path may write to files, or to one output.
pub(super) const MOST_BYTES: u64 = 256 << 20;
/// Far above the inode numbers that file systems hand out in turn.
const FIRST_OWN_INODE: u64 = 0x7e57 << 32;

/// An inode number for a 32-bit program, whose libc may refuse a file with a larger one.
pub(super) fn narrow_inode(inode: u64) -> u64 {
    if inode >> 32 == FIRST_OWN_INODE >> 32 { inode - FIRST_OWN_INODE + 0xf000_0000 } else { inode }
}

/// Gives up if `size` bytes are more than a path may hold.
pub(super) fn affordable(size: u64, what: &str) -> Reply<()> {
    match size {
        ..=MOST_BYTES => Ok(()),
        _ => Err(unsupported(format_args!("more than {} MiB {what}", MOST_BYTES >> 20))),
    }
}

/// Seconds and nanoseconds.
pub(super) fn timespec(nanoseconds: u64) -> [u64; 2] {
    [nanoseconds / SECOND, nanoseconds % SECOND]
}

#[derive(Clone)]
pub(super) struct FileSystem {
    root: Entry,
    /// The nodes that are no longer as they were first seen.
    changed: rpds::RedBlackTreeMap<NodeId, Node>,
    nodes_made: u64,
    /// The room that the written parts of files take.
    bytes_held: u64,
    /// The files whose size still depends on the input. Until then they have their longest content.
    open_sizes: rpds::RedBlackTreeMap<NodeId, Term>,
}

fn bytes_held_by(node: &Node) -> u64 {
    if let Body::File(content) = &node.body { content.bytes_held() } else { 0 }
}

impl FileSystem {
    pub fn new(sysroot: Option<&Path>) -> Self {
        let root = Entry::nameless(special::root(sysroot));
        Self {
            root,
            changed: rpds::RedBlackTreeMap::new(),
            nodes_made: 0,
            bytes_held: 0,
            open_sizes: Default::default(),
        }
    }

    pub fn root(&self) -> Entry {
        self.root.clone()
    }

    /// The node as it is now.
    pub fn current<'a>(&'a self, node: &'a Handle) -> &'a Node {
        self.changed.get(&node.id()).unwrap_or(node)
    }

    fn edit(&mut self, node: &Handle) -> &mut Node {
        if !self.changed.contains_key(&node.id()) {
            self.changed.insert_mut(node.id(), Node::clone(node));
        }
        self.changed.get_mut(&node.id()).expect("it was just put there")
    }

    /// The status of a node, for a change at the time `now`.
    pub fn edit_status(&mut self, node: &Handle, now: u64) -> &mut Status {
        let status = &mut self.edit(node).status;
        status.times[2] = timespec(now);
        status
    }

    /// A node that has no name yet, on the file system of `folder`, or else on that of pipes.
    pub fn new_node(&mut self, folder: Option<&Handle>, mode: u32, body: Body, owner: &Identity, now: u64) -> Handle {
        self.nodes_made += 1;
        let (links, size, blocks) = match &body {
            Body::Folder(_) => (1, PAGE_SIZE, 8),
            Body::Link(target) => (0, target.len() as u64, 0),
            _ => (folder.is_none().into(), 0, 0),
        };
        let folder = folder.map(|folder| self.current(folder).status);
        let inherited = folder.filter(|folder| folder.mode & libc::S_ISGID != 0);
        let status = Status {
            device: folder.map_or(PIPES, |folder| folder.device),
            inode: FIRST_OWN_INODE + self.nodes_made,
            links,
            mode: if inherited.is_some() && matches!(body, Body::Folder(_)) { mode | libc::S_ISGID } else { mode },
            user: owner.user,
            group: inherited.map_or(owner.group, |folder| folder.group),
            represents: 0,
            size,
            block_size: PAGE_SIZE,
            blocks,
            times: [timespec(now); 3],
        };
        Rc::new(Node { status, body })
    }

    /// Gives `node` the name `name`, which must be free, in `folder`.
    pub fn link(&mut self, folder: &Handle, name: &Bytes, node: &Handle, now: u64) {
        let status = self.edit_status(node, now);
        status.links = if node.is_folder() { status.links.max(2) } else { status.links + 1 };
        self.set_entry(folder, name, Some(node.clone()), node.is_folder().into(), now);
    }

    /// Takes the name `name` in `folder` away from `node`. A folder that is not `moving` is dead from then on.
    pub fn unlink(&mut self, folder: &Handle, name: &Bytes, node: &Handle, moving: bool, now: u64) {
        let status = self.edit_status(node, now);
        status.links = match node.is_folder() {
            true if moving => status.links,
            true => 0,
            false => status.links.saturating_sub(1),
        };
        self.set_entry(folder, name, None, -i64::from(node.is_folder()), now);
    }

    fn set_entry(&mut self, folder: &Handle, name: &Bytes, node: Option<Handle>, subfolders: i64, now: u64) {
        let Node { status, body: Body::Folder(entries) } = self.edit(folder) else { return };
        entries.set(name, node);
        // Some file systems give every folder one link, whatever it holds.
        if status.links > 1 {
            status.links = status.links.saturating_add_signed(subfolders);
        }
        status.times[1..].fill(timespec(now));
    }

    pub fn write(&mut self, file: &Handle, offset: u64, bytes: &Bytes, now: u64) -> Reply<()> {
        affordable(self.bytes_held + bytes.len() as u64, "in files")?;
        self.change(file, now, |content| content.write(offset, bytes))
    }

    /// Cuts a regular file to `size` bytes, or fills it up with zeros.
    pub fn resize(&mut self, file: &Handle, size: u64, now: u64) -> Reply<()> {
        self.change(file, now, |content| content.resize(size))
    }

    pub fn open_size(&self, file: &Handle) -> Option<&Term> {
        self.open_sizes.get(&file.id())
    }

    pub fn set_open_size(&mut self, file: &Handle, size: Option<Term>) {
        self.open_sizes.remove_mut(&file.id());
        size.into_iter().for_each(|size| self.open_sizes.insert_mut(file.id(), size));
    }

    /// Gives a file the size that it has had on this path from the start.
    pub fn settle_size(&mut self, file: &Handle, size: u64) -> Reply<()> {
        self.set_open_size(file, None);
        self.resize(file, size, START_TIME)
    }

    fn change(&mut self, file: &Handle, now: u64, change: impl FnOnce(&mut Content) -> Reply<()>) -> Reply<()> {
        let held_by_others = self.bytes_held - bytes_held_by(self.current(file));
        let Node { status, body: Body::File(content) } = self.edit(file) else { return Err(EINVAL) };
        let result = change(content);
        (status.size, status.blocks) = (content.size(), content.size().div_ceil(PAGE_SIZE) * 8);
        status.times[1..].fill(timespec(now));
        self.bytes_held = held_by_others + content.bytes_held();
        result
    }

    /// Whether `node` is a file without a name.
    pub fn is_orphan(&self, node: NodeId) -> bool {
        self.changed.get(&node).is_some_and(|node| node.status.links == 0 && !node.is_folder())
    }

    /// Drops a node that nothing refers to.
    pub fn forget(&mut self, node: NodeId) {
        self.bytes_held -= self.changed.get(&node).map_or(0, bytes_held_by);
        self.changed.remove_mut(&node);
    }
}
