//! `epoll` and `eventfd`.

use std::rc::Rc;

use libc::{EFD_SEMAPHORE, EPOLL_CTL_ADD, EPOLL_CTL_DEL, EPOLL_CTL_MOD, O_CLOEXEC, O_NONBLOCK};

use super::buffers::Buffer;
use super::waiting::Patience;
use super::{Call, words};
use crate::linux::descriptors::{Notifier, OpenFile};
use crate::linux::failure::*;
use crate::linux::fs::Body;
use crate::linux::readiness::{Interest, LARGEST_COUNT, Readiness};
use crate::memory::Bytes;

const EVENT_SIZE: usize = 12;

impl Call<'_, '_> {
    fn open_notifier(&mut self, name: &'static str, notifier: Notifier, flags: i32) -> Reply {
        let (number, kernel) = (self.kernel().free_descriptor(0)?, self.kernel_mut());
        let entry = kernel.new_channel(Body::Notifier(name));
        let file = kernel.open_as(number, entry, flags | libc::O_RDWR);
        kernel.open_files.get_mut(file).notifier = notifier;
        Ok(number as u64)
    }

    pub(super) fn eventfd(&mut self, flags: i32) -> Reply {
        require(flags & !(O_CLOEXEC | O_NONBLOCK | EFD_SEMAPHORE) == 0, EINVAL)?;
        let counter =
            Notifier::Counter { count: self.bits(0, 32)?, is_semaphore: flags & EFD_SEMAPHORE != 0, writes: 0 };
        self.open_notifier("eventfd", counter, flags & !EFD_SEMAPHORE)
    }

    /// Reads an `eventfd`, or writes to it.
    pub(super) fn use_counter(&mut self, number: usize, file: &OpenFile, buffers: &[Buffer], adds: bool) -> Reply {
        let Notifier::Counter { count, is_semaphore, writes } = file.notifier else { return Err(EINVAL) };
        let [(pointer, length)] = buffers else { return Err(unsupported("several buffers for an eventfd")) };
        require(self.reaches(length, 8)?, EINVAL)?;
        let address = self.address(pointer)?;
        let changed = if adds {
            let added = self.load(address, 8)?;
            require(added <= LARGEST_COUNT, EINVAL)?;
            count.checked_add(added).filter(|&sum| sum <= LARGEST_COUNT)
        } else {
            count.checked_sub(1).map(|less| if is_semaphore { less } else { 0 })
        };
        let Some(changed) = changed else {
            return if file.blocks() { self.block_until_change("on an eventfd") } else { Err(EAGAIN) };
        };
        self.store((!adds).then_some(address), &words(&[count.wrapping_sub(changed)]))?;
        let counter = Notifier::Counter { count: changed, is_semaphore, writes: writes.wrapping_add(adds.into()) };
        self.kernel_mut().open_files.get_mut(number).notifier = counter;
        Ok(8)
    }

    pub(super) fn epoll_create(&mut self, flags: i32) -> Reply {
        require(flags & !O_CLOEXEC == 0, EINVAL)?;
        self.open_notifier("eventpoll", Notifier::Interests(Rc::default()), flags)
    }

    /// The `epoll` file in the first argument, and what it watches.
    fn interests(&mut self) -> Reply<(usize, Vec<Interest>)> {
        let (number, file) = self.file(0)?;
        let Notifier::Interests(interests) = &file.notifier else { return Err(EINVAL) };
        Ok((number, interests.to_vec()))
    }

    fn set_interests(&mut self, file: usize, interests: Vec<Interest>) {
        self.kernel_mut().open_files.get_mut(file).notifier = Notifier::Interests(Rc::new(interests));
    }

    pub(super) fn epoll_control(&mut self) -> Reply {
        let (operation, descriptor, (file, watched)) = (self.int(1)?, self.descriptor(2)?, self.file(2)?);
        let can_wait =
            matches!(watched.entry.node().body, Body::Pipe(_) | Body::Output(_) | Body::Socket(_) | Body::Notifier(_));
        require(can_wait, EPERM)?;
        let (number, mut interests) = self.interests()?;
        require(number != file, EINVAL)?;
        require(!matches!(watched.notifier, Notifier::Interests(_)), unsupported("one epoll file in another"))?;
        let position = interests.iter().position(|it| (it.descriptor, it.file) == (descriptor, file));
        match operation {
            EPOLL_CTL_ADD => require(position.is_none(), EEXIST)?,
            EPOLL_CTL_MOD | EPOLL_CTL_DEL => _ = interests.remove(position.ok_or(ENOENT)?),
            _ => return Err(EINVAL),
        }
        if operation != EPOLL_CTL_DEL {
            let address = self.pointer(3)?;
            let (flags, data) = (self.load(address, 4)? as u32, self.machine.memory.read(address + 4, 8)?);
            let flags = flags | (libc::EPOLLERR | libc::EPOLLHUP) as u32;
            interests.push(Interest { descriptor, file, flags, data, reported: Readiness::default() });
        }
        self.set_interests(number, interests);
        Ok(0)
    }

    pub(super) fn epoll_wait(&mut self, mask: Option<u64>) -> Reply {
        let ((number, interests), most, deadline) = (self.interests()?, self.int(2)?, self.deadline_in(3)?);
        require(most > 0, EINVAL)?;
        self.settle_readiness(number)?;
        // Those that are reported go to the back, so that the others get their turn.
        let (mut events, mut quiet, mut reported) = (Bytes::default(), Vec::new(), Vec::new());
        for interest in interests {
            let Some(news) = self.kernel().news(&interest).filter(|_| reported.len() < most as usize) else {
                quiet.push(interest);
                continue;
            };
            events.push(news.events as u64, 4);
            events.append(&interest.data);
            let flags = if interest.flags & libc::EPOLLONESHOT as u32 == 0 { interest.flags } else { 0 };
            reported.push(Interest { flags, reported: news, ..interest });
        }
        if reported.is_empty() {
            return self.wait_for_descriptor(Patience { deadline, mask });
        }
        self.give(1, &events)?;
        self.set_interests(number, [quiet, reported].concat());
        Ok((events.len() / EVENT_SIZE) as u64)
    }
}
