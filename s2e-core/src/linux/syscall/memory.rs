//! Mapping memory.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::{
    MAP_ANONYMOUS, MAP_DENYWRITE, MAP_EXECUTABLE, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NONBLOCK, MAP_NORESERVE,
    MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, MAP_STACK, MREMAP_FIXED, MREMAP_MAYMOVE, PROT_EXEC, PROT_READ, PROT_WRITE,
};

use super::Call;
use crate::linux::Module;
use crate::linux::descriptors::OpenFile;
use crate::linux::failure::*;
use crate::linux::fs::{Body, Device};
use crate::linux::space::{LOWEST_ADDRESS, Mapping, Space, overlap, page_down, page_up};
use crate::memory::{Backing, PAGE_SIZE, Permissions};
use crate::value::Value;
use crate::x86::Bitness;

const MAP_TYPE: i32 = 0xf;
const MAP_SHARED_VALIDATE: i32 = 3;
/// These make no difference that a program can see.
const IDLE_FLAGS: i32 = MAP_DENYWRITE | MAP_EXECUTABLE | MAP_NONBLOCK | MAP_POPULATE | MAP_STACK;
const MADV_GUARD_INSTALL: i32 = 102;
const HUGE_PAGE: u64 = 2 << 20;
/// The default of `vm.max_map_count`.
const MOST_REGIONS: usize = 65530;

impl Call<'_, '_> {
    fn permissions(&self, protection: i32) -> Permissions {
        let has = |right| protection & right != 0;
        self.space().granted(Permissions { read: has(PROT_READ), write: has(PROT_WRITE), execute: has(PROT_EXEC) })
    }

    fn space(&self) -> &Space {
        &self.kernel().process.space
    }

    fn user_end(&self) -> u64 {
        self.machine.layout().user_end
    }

    fn space_mut(&mut self) -> &mut Space {
        &mut self.kernel_mut().process_mut().space
    }

    /// A length, rounded up to whole pages. All lengths above `most` fail alike.
    fn length(&mut self, index: usize, most: u64, failure: Failure) -> Reply {
        require(!self.reaches(&self.argument(index), page_down(most) + 1)?, failure)?;
        self.pin(&match self.argument(index) {
            Value::Concrete(length) => page_up(length).into(),
            length => ((length.to_term(64) + (PAGE_SIZE - 1)) & !(PAGE_SIZE - 1)).into(),
        })
    }

    /// The pages that the first two arguments name. They fail with `failure` if they do not lie in user space.
    fn pages(&mut self, failure: fn() -> Failure) -> Reply<Range<u64>> {
        require(!self.reaches(&self.argument(0).truncate(12), 1)?, EINVAL)?;
        let start = self.at_most(&self.argument(0), self.user_end())?;
        Ok(start..start + self.length(1, self.user_end() - start, failure())?)
    }

    /// Where the first hole in `range` starts, or its end.
    fn mapped_until(&self, range: &Range<u64>) -> u64 {
        let mut end = range.start;
        while let Some(region) = self.machine.memory.region_at(end).filter(|_| end < range.end) {
            end = region.range.end;
        }
        end.min(range.end)
    }

    fn check_region_count(&self) -> Reply<()> {
        require(self.machine.memory.regions().len() < MOST_REGIONS, ENOMEM)
    }

    fn unmap(&mut self, range: Range<u64>) {
        self.space_mut().forget(&range);
        self.machine.memory.unmap(range);
    }

    pub(super) fn brk(&mut self) -> Reply {
        let (heap, wanted) = (self.space().heap.clone(), self.argument(0));
        let old_end = page_up(heap.end);
        let next = self.machine.memory.regions().iter().find(|region| region.range.end > old_end);
        let free_end = next.map_or(self.user_end(), |region| region.range.start).saturating_sub(PAGE_SIZE).max(old_end);
        let highest = free_end.min(old_end + page_down(self.kernel().process.identity.memory));
        if heap.start == 0 || !self.reaches(&wanted, heap.start)? || self.reaches(&wanted, highest + 1)? {
            return Ok(heap.end);
        }
        let wanted = self.pin(&wanted)?;
        let rights = self.permissions(PROT_READ | PROT_WRITE);
        match page_up(wanted) {
            end if end > old_end => self.machine.memory.map(old_end..end, rights, Backing::Zeros),
            end if end < old_end => self.unmap(end..old_end),
            _ => {}
        }
        self.space_mut().heap.end = wanted;
        Ok(wanted)
    }

    /// Where Linux puts `size` bytes if it is free to choose. `offset` is that in the file, if there is one.
    fn place(&self, size: u64, offset: Option<u64>) -> Reply {
        let find = |size| self.space().find_room(&self.machine.memory, size, self.machine.layout().mappings_end);
        // What could hold a huge page is aligned for one.
        let could_be_huge = match offset {
            _ if self.machine.bitness() == Bitness::Bits32 => false,
            Some(offset) => offset.next_multiple_of(HUGE_PAGE) + HUGE_PAGE <= offset + size,
            None => size.is_multiple_of(HUGE_PAGE),
        };
        let align = |start: u64| start + HUGE_PAGE - start.wrapping_sub(offset.unwrap_or(0)) % HUGE_PAGE;
        could_be_huge.then(|| find(size + HUGE_PAGE).map(align)).flatten().or_else(|| find(size)).ok_or(ENOMEM)
    }

    fn fixed_range(&self, start: u64, size: u64) -> Reply<Range<u64>> {
        require(start.saturating_add(size) <= self.user_end(), ENOMEM)?;
        require(start.is_multiple_of(PAGE_SIZE), EINVAL)?;
        require(start >= LOWEST_ADDRESS, EPERM)?;
        Ok(start..start + size)
    }

    pub(super) fn mmap(&mut self) -> Reply {
        require(!self.reaches(&self.argument(5).truncate(12), 1)?, EINVAL)?;
        let (protection, flags) = (self.bits(2, 3)? as i32, self.int(3)?);
        let rights = self.permissions(protection);
        only_flags(flags, MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | IDLE_FLAGS)?;
        let file = if flags & MAP_ANONYMOUS == 0 { Some(self.file(4)?.1) } else { None };
        let is_shared = match flags & MAP_TYPE {
            MAP_PRIVATE => false,
            MAP_SHARED => true,
            MAP_SHARED_VALIDATE if file.is_some() => true,
            _ => return Err(EINVAL),
        };
        let is_promised = flags & MAP_NORESERVE == 0 && if is_shared { file.is_none() } else { rights.write };
        let size =
            self.length(1, if is_promised { self.kernel().process.identity.memory } else { self.user_end() }, ENOMEM)?;
        require(size > 0, EINVAL)?;
        let offset = if file.is_some() { Some(self.at_most(&self.argument(5), 1 << 63)?) } else { None };
        require(offset.unwrap_or(0) + size < 1 << 63, EOVERFLOW)?;
        self.check_region_count()?;

        let (hint, is_free) = (self.bits(0, 64)?, |range: &_| self.space().is_free(&self.machine.memory, range));
        let range = if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            let range = self.fixed_range(hint, size)?;
            require(flags & MAP_FIXED_NOREPLACE == 0 || is_free(&range), EEXIST).map(|()| range)?
        } else if let Some(range) = self.fixed_range(page_down(hint), size).ok().filter(is_free) {
            range
        } else {
            self.place(size, offset).map(|start| start..start + size)?
        };
        let mapping = Mapping { range: range.clone(), file: None, is_shared, may_write: true };
        match file.zip(offset) {
            Some((file, offset)) => self.map_open_file(mapping, rights, &file, offset)?,
            None => self.map_zeros(mapping, rights),
        }
        Ok(range.start)
    }

    fn map_zeros(&mut self, mapping: Mapping, rights: Permissions) {
        self.space_mut().forget(&mapping.range);
        self.machine.memory.map(mapping.range.clone(), rights, Backing::Zeros);
        if mapping.is_shared {
            let kernel = self.kernel_mut();
            let node = kernel.new_channel(Body::Device(Device::Zero)).node().clone();
            let entry = kernel.files.root().child(b"dev/zero (deleted)"[..].into(), node);
            self.space_mut().record(Mapping { file: Some((entry, 0)), ..mapping });
            self.machine.note_shared_memory();
        }
    }

    fn map_open_file(&mut self, mapping: Mapping, rights: Permissions, file: &OpenFile, offset: u64) -> Reply<()> {
        let (range, may_write) = (mapping.range.clone(), !mapping.is_shared || file.can_write());
        require(file.can_read() && (may_write || !rights.write), EACCES)?;
        let content = match &self.kernel().files.current(file.entry.node()).body {
            Body::File(content) => content.clone(),
            Body::Device(Device::Zero) => {
                self.map_zeros(mapping, rights);
                return Ok(());
            }
            _ => return Err(ENODEV),
        };
        if mapping.is_shared {
            // Nothing would pass a store on from one copy to the other in time.
            let part = offset..offset + (range.end - range.start);
            let is_twin =
                |other: &&Mapping| other.part_of(file.entry.node().id()).is_some_and(|it| overlap(&it, &part));
            let mut twins = self.space().shared_mappings().filter(is_twin);
            let is_safe = twins.all(|twin| twin.range == range || !twin.may_write && !may_write);
            require(is_safe, unsupported("a second shared mapping of bytes that can be written"))?;
        }
        content.map(&mut self.machine.memory, range.clone(), rights, offset)?;
        let image = rights.execute.then(|| content.image()).flatten();
        let space = self.space_mut();
        let module = image.and_then(|image| {
            let code = image.segments().find(|it| it.is_executable() && page_down(it.p_offset) == offset)?;
            let (bias, path) = (range.start.wrapping_sub(page_down(code.p_vaddr)), file.entry.path());
            let fits = image.span.start.wrapping_add(bias).checked_add(image.span.end - image.span.start).is_some();
            fits.then_some(Module::new(image, Path::new(std::ffi::OsStr::from_bytes(path.as_concrete()?)), bias))
        });
        space.forget(&range);
        space.record(Mapping { file: Some((file.entry.clone(), offset)), may_write, ..mapping });
        module.into_iter().for_each(|module| space.add_module(module));
        self.machine.note_shared_memory();
        Ok(())
    }

    pub(super) fn munmap(&mut self) -> Reply {
        let range = self.pages(|| EINVAL)?;
        require(!range.is_empty(), EINVAL)?;
        let splits = |region: &crate::memory::Region| region.range.start < range.start && range.end < region.range.end;
        if self.machine.memory.region_at(range.start).is_some_and(splits) {
            self.check_region_count()?;
        }
        self.unmap(range);
        Ok(0)
    }

    pub(super) fn mprotect(&mut self) -> Reply {
        let (mut range, protection) = (self.pages(|| ENOMEM)?, self.bits(2, 64)?);
        // glibc makes the whole stack executable in this way, for a library that asks for it.
        let grows_down = protection & libc::PROT_GROWSDOWN as u64 != 0;
        require(range.is_empty() || protection & !(0xf | libc::PROT_GROWSDOWN as u64) == 0, EINVAL)?;
        if grows_down && !range.is_empty() {
            let region = self.machine.memory.region_at(range.start).ok_or(ENOMEM)?;
            require(region.range.start >= self.machine.layout().mappings_end, EINVAL)?;
            range.start = region.range.start;
        }
        let (rights, mapped) = (self.permissions(protection as i32), range.start..self.mapped_until(&range));
        for mapping in self.space().mappings_in(mapped.clone()).filter(|_| rights.write) {
            require(mapping.may_write, EACCES)?;
        }
        // Whether Linux promises so much depends on how it was mapped, which is not recorded.
        let is_modest = !rights.write || mapped.end - mapped.start <= self.kernel().process.identity.memory;
        require(is_modest, unsupported("more writable memory than the machine has"))?;
        self.check_region_count()?;
        self.machine.memory.protect(mapped.clone(), rights);
        require(mapped == range, ENOMEM).map(|()| 0)
    }

    pub(super) fn mremap(&mut self) -> Reply {
        let flags = self.int(3)?;
        require(flags & !7 == 0 && flags & (MREMAP_FIXED | MREMAP_MAYMOVE) != MREMAP_FIXED, EINVAL)?;
        only_flags(flags, MREMAP_MAYMOVE)?;
        let old = self.pages(|| EFAULT)?;
        let old_size = old.end - old.start;
        require(!self.reaches(&self.argument(2), self.user_end() + 1)?, EINVAL)?;
        let size = self.length(2, self.user_end().min(old_size + self.kernel().process.identity.memory), ENOMEM)?;
        require(size > 0, EINVAL)?;
        let region = self.machine.memory.region_at(old.start).ok_or(EFAULT)?;
        let (rights, region_end) = (region.permissions, region.range.end);
        if size <= old_size {
            self.unmap(old.start + size..old.end);
            return Ok(old.start);
        }
        let is_plain =
            self.space().mappings_in(old.start..old.end + 1).all(|it| it.range.start >= old.end && old_size > 0);
        require(is_plain, unsupported("growing a shared mapping, or one of a file"))?;
        require(old_size > 0, EINVAL)?;
        require(old.end <= region_end, EFAULT)?;
        let mut start = old.start;
        if start + size > self.user_end() || !self.space().is_free(&self.machine.memory, &(old.end..start + size)) {
            require(flags & MREMAP_MAYMOVE != 0, ENOMEM)?;
            start = self.place(size, None)?;
            self.machine.memory.relocate(old, start);
        }
        self.machine.memory.map(start + old_size..start + size, rights, Backing::Zeros);
        Ok(start)
    }

    /// Shared mappings are in step with their files at every system call.
    pub(super) fn msync(&mut self) -> Reply {
        let (range, flags, both) = (self.pages(|| ENOMEM)?, self.int(2)?, libc::MS_ASYNC | libc::MS_SYNC);
        require(flags & !(both | libc::MS_INVALIDATE) == 0 && flags & both != both, EINVAL)?;
        require(self.mapped_until(&range) == range.end, ENOMEM).map(|()| 0)
    }

    pub(super) fn madvise(&mut self) -> Reply {
        let (range, advice) = (self.pages(|| ENOMEM)?, self.int(2)?);
        match advice {
            libc::MADV_DONTNEED => self.discard(&range)?,
            libc::MADV_DONTFORK | libc::MADV_WIPEONFORK => self.space_mut().has_fork_advice = true,
            // Linux may keep the content of freed pages, and does while it has memory to spare.
            libc::MADV_NORMAL..=libc::MADV_WILLNEED | libc::MADV_FREE | libc::MADV_DOFORK..=libc::MADV_PAGEOUT => {}
            // Kernels before 6.13 have no guard regions, and glibc then protects the pages itself.
            MADV_GUARD_INSTALL => return Err(EINVAL),
            _ => return Err(unsupported(format_args!("advice {advice}"))),
        }
        require(self.mapped_until(&range) == range.end, ENOMEM).map(|()| 0)
    }

    fn discard(&mut self, range: &Range<u64>) -> Reply<()> {
        let is_plain = self.space().mappings_in(range.clone()).next().is_none();
        require(is_plain, unsupported("discarding pages that are shared or a file's"))?;
        let parts = self.machine.memory.regions().iter();
        let parts = parts.map(|it| (it.range.start.max(range.start)..it.range.end.min(range.end), it.permissions));
        for (part, rights) in parts.filter(|(part, _)| !part.is_empty()).collect::<Vec<_>>() {
            self.machine.memory.map(part, rights, Backing::Zeros);
        }
        Ok(())
    }
}
