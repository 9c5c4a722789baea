//! The bytes of a regular file: those of a host's file, under the pages that a path has written.

use std::ops::Range;
use std::rc::Rc;

use super::host::HostFile;
use crate::linux::elf::Image;
use crate::linux::failure::Reply;
use crate::linux::file_bytes::LARGEST_COPIED;
use crate::linux::space::{map_file, page_down, page_up};
use crate::memory::{Backing, Bytes, Memory, PAGE_SIZE, Permissions};

/// Cloning it takes constant time, and a hole in it takes no room.
#[derive(Clone, Default)]
pub(in crate::linux) struct Content {
    /// The host's file, and how much of it still shows: all of it, or whole pages.
    host: Option<(Rc<HostFile>, u64)>,
    /// By their offsets. Zeros follow in a page that is short.
    pages: rpds::RedBlackTreeMap<u64, Rc<Bytes>>,
    size: u64,
}

/// Cuts `range` at the page boundaries: each page's offset, and the part of it.
fn pages_of(range: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    let pages = (page_down(range.start)..range.end).step_by(PAGE_SIZE as usize);
    pages.map(move |page| (page, range.start.saturating_sub(page) as usize..(range.end - page).min(PAGE_SIZE) as usize))
}

impl Content {
    pub(super) fn of_host(file: HostFile) -> Self {
        let size = file.size;
        Self { host: Some((Rc::new(file), size)), size, ..Self::default() }
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The room that the written pages take.
    pub(super) fn bytes_held(&self) -> u64 {
        self.pages.size() as u64 * PAGE_SIZE
    }

    fn untouched(&self) -> Option<&HostFile> {
        let (file, shown) = self.host.as_ref()?;
        (self.pages.is_empty() && *shown == file.size && self.size == file.size).then_some(file)
    }

    /// The file as a program or library, if it is one.
    pub fn image(&self) -> Option<Rc<Image>> {
        match self.untouched() {
            Some(file) => file.image(),
            // A copy must not take much more room than the guest has used itself.
            None if self.size > self.bytes_held() + LARGEST_COPIED => None,
            None => Image::parse(Rc::new(self.read(0, self.size).ok()?.as_concrete()?.to_vec())).ok().map(Rc::new),
        }
    }

    /// What lies in `range` where no page was written.
    fn underlying(&self, range: Range<u64>) -> Reply<Bytes> {
        let mut bytes = match &self.host {
            Some((file, shown)) if range.start < *shown => file.read(range.start..range.end.min(*shown))?,
            _ => Vec::new(),
        };
        bytes.resize((range.end - range.start) as usize, 0);
        Ok(bytes.into())
    }

    /// Up to `count` bytes from `offset` on.
    pub fn read(&self, offset: u64, count: u64) -> Reply<Bytes> {
        let range = offset.min(self.size)..offset.saturating_add(count).min(self.size);
        if self.pages.is_empty() {
            return self.underlying(range);
        }
        let mut bytes = Bytes::default();
        for (page, part) in pages_of(range) {
            let end = bytes.len() + part.len();
            bytes.append(&match self.pages.get(&page) {
                Some(written) => written.slice(part.start.min(written.len())..part.end.min(written.len())),
                None => self.underlying(page + part.start as u64..page + part.end as u64)?,
            });
            bytes.resize(end);
        }
        Ok(bytes)
    }

    fn page_mut(&mut self, page: u64) -> Reply<&mut Bytes> {
        if !self.pages.contains_key(&page) {
            let initial = self.underlying(page..self.size.clamp(page, page + PAGE_SIZE))?;
            self.pages.insert_mut(page, Rc::new(initial));
        }
        Ok(Rc::make_mut(self.pages.get_mut(&page).expect("it was just put there")))
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &Bytes) -> Reply<()> {
        let end = offset + bytes.len() as u64;
        for (page, part) in pages_of(offset..end) {
            let done = (page + part.start as u64 - offset) as usize;
            self.page_mut(page)?.write(part.start, &bytes.slice(done..done + part.len()));
        }
        self.size = self.size.max(end);
        Ok(())
    }

    /// Cuts it to `size` bytes, or fills it up with zeros.
    pub(super) fn resize(&mut self, size: u64) -> Reply<()> {
        if size < self.size {
            if !size.is_multiple_of(PAGE_SIZE) {
                self.page_mut(page_down(size))?.resize((size % PAGE_SIZE) as usize);
            }
            for page in self.pages.range(size..).map(|(&page, _)| page).collect::<Vec<_>>() {
                self.pages.remove_mut(&page);
            }
            self.host = self.host.take().map(|(file, shown)| (file, shown.min(page_down(size))));
        }
        self.size = size;
        Ok(())
    }

    /// Maps a copy of it from `offset` on. Whole pages past its end are a bus error to touch.
    pub fn map(&self, memory: &mut Memory, range: Range<u64>, rights: Permissions, offset: u64) -> Reply<()> {
        let until = |size: u64| range.end.min(range.start + page_up(size.saturating_sub(offset)));
        let shown_end = self.host.as_ref().map_or(range.start, |(_, shown)| until(*shown));
        if let Some((file, _)) = self.host.as_ref().filter(|_| shown_end > range.start) {
            map_file(memory, range.start..shown_end, rights, file.bytes()?, offset);
        }
        let end = until(self.size);
        for (part, backing) in [(shown_end..end, Backing::Zeros), (end..range.end, Backing::PastFile)] {
            if !part.is_empty() {
                memory.map(part, rights, backing);
            }
        }
        for (page, written) in self.pages.range(offset..offset + (end - range.start)) {
            memory.patch(range.start + (page - offset), written)?;
        }
        Ok(())
    }
}
