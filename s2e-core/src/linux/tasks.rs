//! Threads and processes: the one that runs, the others, and what a thread can wait for.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::fs::NodeId;
use super::kernel::{Kernel, Process};
use super::signals::{Info, Pending};
use crate::memory::Memory;
use crate::registers::Registers;

#[derive(Clone, Default)]
pub(super) struct Thread {
    pub id: i32,
    pub process: i32,
    /// Its short name, filled up with NULs.
    pub name: [u8; 16],
    pub blocked: u64,
    /// The mask to go back to after the handler that ends a call such as `sigsuspend`.
    pub mask_to_restore: Option<u64>,
    pub pending: Pending,
    /// Start, flags and size of the stack for handlers.
    pub alternate_stack: Option<[u64; 3]>,
    /// The word that is cleared and woken when it ends, or zero.
    pub id_address: u64,
    /// The head of its list of robust mutexes, or zero.
    pub robust_list: u64,
    /// It is at a system call that has not finished, and makes it again when it next runs.
    pub wait: Option<Wait>,
    pub has_ended: bool,
}

impl Thread {
    /// The signals that cannot reach it now.
    pub fn mask(&self) -> u64 {
        self.wait.and_then(|wait| wait.mask).unwrap_or(self.blocked)
    }
}

/// What a system call remembers from one attempt to the next.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Wait {
    /// It completes "waits for ever".
    pub what: &'static str,
    pub until: Until,
    /// The value of [`Kernel::elapsed`] at which it gives up.
    pub deadline: Option<u64>,
    /// The bytes that it has moved so far.
    pub moved: u64,
    /// The signal mask that holds in place of the thread's.
    pub mask: Option<u64>,
    /// It starts again after a handler that has `SA_RESTART`.
    pub restarts: bool,
    /// It has opened a named pipe as this descriptor, when the other end had been opened so often.
    pub opened: Option<(i32, u32)>,
}

/// When another attempt is worth making, besides at the deadline and for a signal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Until {
    #[default]
    Never,
    /// When [`Kernel::changes`] has left this value.
    Change(u64),
    /// When this futex is woken with one of these bits.
    Futex(Futex, u32),
    Now,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Futex {
    /// A process and an address in it.
    Private(i32, u64),
    /// A file that is mapped as shared, and an offset in it.
    Shared(NodeId, u64),
}

/// What a parent has yet to learn from `wait`.
#[derive(Clone)]
pub(super) struct Notice {
    pub child: i32,
    pub parent: i32,
    pub group: i32,
    /// As for SIGCHLD.
    pub info: Info,
}

/// All that does not run now.
#[derive(Clone, Default)]
pub(super) struct Others {
    /// In the order of their turns.
    pub threads: VecDeque<(Rc<Thread>, Rc<Registers>)>,
    pub processes: BTreeMap<i32, (Rc<Process>, Memory)>,
    pub notices: Vec<Notice>,
    /// The first crash of a process other than the first.
    pub crash: Option<Rc<super::ChildCrash>>,
}

impl Kernel {
    pub fn thread_mut(&mut self) -> &mut Thread {
        Rc::make_mut(&mut self.thread)
    }

    pub fn others_mut(&mut self) -> &mut Others {
        Rc::make_mut(&mut self.others)
    }

    /// The living threads of all processes, the running one first.
    pub fn threads(&self) -> impl Iterator<Item = &Thread> {
        let running = (!self.thread.has_ended).then_some(&*self.thread);
        running.into_iter().chain(self.others.threads.iter().map(|(thread, _)| &**thread))
    }

    /// The living processes, the running one first.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        let running = (!self.process.has_ended).then_some(&*self.process);
        running.into_iter().chain(self.others.processes.values().map(|(process, _)| &**process))
    }

    pub fn process_with_id(&self, id: i32) -> Option<&Process> {
        match self.others.processes.get(&id) {
            Some((process, _)) => Some(process),
            None => self.processes().next().filter(|process| process.id == id),
        }
    }

    /// Does nothing if there is no such process.
    pub fn edit_process(&mut self, id: i32, edit: impl FnOnce(&mut Process)) {
        if id == self.process.id {
            edit(self.process_mut());
        } else if let Some((process, _)) = self.others_mut().processes.get_mut(&id) {
            edit(Rc::make_mut(process));
        }
    }

    /// Does nothing if there is no such thread.
    pub fn edit_thread(&mut self, id: i32, edit: impl FnOnce(&mut Thread)) {
        if id == self.thread.id {
            edit(self.thread_mut());
        } else if let Some((thread, _)) = self.others_mut().threads.iter_mut().find(|(thread, _)| thread.id == id) {
            edit(Rc::make_mut(thread));
        }
    }

    /// Whether the running process has further threads.
    pub fn has_siblings(&self) -> bool {
        self.others.threads.iter().any(|(thread, _)| thread.process == self.process.id)
    }

    pub fn end_siblings(&mut self) {
        let process = self.process.id;
        self.others_mut().threads.retain(|(thread, _)| thread.process != process);
    }

    /// Lets up to `most` of the threads that wait on `futex` for one of `bits` wait for something else. Returns how many.
    pub fn redirect_waiters(&mut self, futex: Futex, bits: u32, most: usize, until: Until) -> u64 {
        let waits = |thread: &Thread| match thread.wait.map(|wait| wait.until) {
            Some(Until::Futex(awaited, wanted)) => awaited == futex && wanted & bits != 0,
            _ => false,
        };
        let chosen: Vec<i32> = self.threads().filter(|it| waits(it)).map(|thread| thread.id).take(most).collect();
        for &id in &chosen {
            self.edit_thread(id, |thread| thread.wait = thread.wait.map(|wait| Wait { until, ..wait }));
        }
        chosen.len() as u64
    }
}
