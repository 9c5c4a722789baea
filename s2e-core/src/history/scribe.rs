//! Takes a worker's notes. It names no address, and a fork at a known site costs one look into a small table.

use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Chapter, Event, ModuleFile, Reach, Site, Stamp};
use crate::linux::{Machine, Module};
use crate::processor::Note;
use crate::solver::Timed;

const RECENT_SITES: usize = 256;

pub(crate) struct Scribe {
    chapter: Chapter,
    /// The times in the chapter count from here until it is taken.
    started: Instant,
    /// The modules of all chapters so far. Each chapter lists them again.
    modules: Vec<Module>,
    reached: FxHashSet<(usize, u64, u64)>,
    sites: FxHashMap<Site, usize>,
    /// A run-time address and the version of the code around it, with the position of that site.
    recent: [Option<((u64, u64), usize)>; RECENT_SITES],
}

impl Scribe {
    pub fn new() -> Self {
        let (chapter, modules, reached, sites) = Default::default();
        Self { chapter, started: Instant::now(), modules, reached, sites, recent: [None; RECENT_SITES] }
    }

    #[inline]
    pub fn fork(&mut self, machine: &Machine, address: u64, parent: u64, child: u64) {
        let site = self.site(machine, address);
        self.chapter.events.push(Event::Fork { parent, child, site });
    }

    pub fn event(&mut self, event: Event) {
        self.chapter.events.push(event);
    }

    pub fn solved(&mut self, machine: &Machine, address: u64, timed: Timed) {
        let site = self.site(machine, address);
        self.chapter.sites[site].1 += timed;
    }

    pub fn take_notes(&mut self, machine: &Machine, notes: &[Note]) {
        let mut now = None;
        for note in notes {
            match note {
                Note::Solved(address, timed) => self.solved(machine, *address, *timed),
                Note::Reached(code) => {
                    let Site { module: Some(module), address } = self.locate(machine, code.start) else { continue };
                    let code = address..address.wrapping_add(code.end.wrapping_sub(code.start));
                    if !code.is_empty() && self.reached.insert((module, code.start, code.end)) {
                        let time = *now.get_or_insert_with(|| self.started.elapsed());
                        self.chapter.reached.push(Reach { module, code, time });
                    }
                }
            }
        }
    }

    /// Ends the chapter. Its times say how long ago something was, which needs no clock that workers agree on.
    pub fn take_chapter(&mut self) -> Chapter {
        let now = self.started.elapsed();
        self.chapter.reached.iter_mut().for_each(|reach| reach.time = now.saturating_sub(reach.time));
        self.sites.clear();
        self.recent = [None; RECENT_SITES];
        let file = |module: &Module| ModuleFile {
            path: module.path().as_os_str().as_bytes().into(),
            stamp: Stamp::new(module.file().len() as u64, module.file()),
        };
        Chapter { modules: self.modules.iter().map(file).collect(), ..std::mem::take(&mut self.chapter) }
    }

    #[inline]
    fn site(&mut self, machine: &Machine, address: u64) -> usize {
        let (key, slot) = ((address, machine.memory.code_version()), (address ^ address >> 8) as usize % RECENT_SITES);
        match self.recent[slot] {
            Some((known, site)) if known == key => site,
            _ => {
                let site = self.look_up_site(machine, address);
                self.recent[slot] = Some((key, site));
                site
            }
        }
    }

    #[cold]
    fn look_up_site(&mut self, machine: &Machine, address: u64) -> usize {
        let site = self.locate(machine, address);
        *self.sites.entry(site).or_insert_with(|| {
            self.chapter.sites.push((site, Timed::default()));
            self.chapter.sites.len() - 1
        })
    }

    fn locate(&mut self, machine: &Machine, address: u64) -> Site {
        let Some(module) = machine.module_at(address) else { return Site { module: None, address } };
        let is_same = |known: &Module| known.path().as_os_str() == module.path().as_os_str();
        let position = self.modules.iter().position(is_same).unwrap_or_else(|| {
            self.modules.push(module.clone());
            self.modules.len() - 1
        });
        Site { module: Some(position), address: address.wrapping_sub(module.bias()) }
    }
}
