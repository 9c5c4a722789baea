//! The code of a run's modules: what its addresses are called, and how much of each function and line was reached.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use s2e_core::run::{History, Manifest, Site};

use crate::sources::Sources;

pub struct Code {
    /// In the order of the history's.
    pub modules: Vec<Module>,
}

pub struct Module {
    pub name: String,
    pub is_program: bool,
    /// Its file on this machine, unless that has changed.
    pub file: Option<PathBuf>,
    sources: Option<Sources>,
    /// The end of each stretch that was reached, and when it first was, by its start. No two overlap.
    reached: BTreeMap<u64, (u64, Duration)>,
}

/// How many bytes of some code were reached.
#[derive(Clone, Copy, Default)]
pub struct Share {
    pub reached: u64,
    pub size: u64,
    pub first: Option<Duration>,
}

/// The lines that have code, by their source file.
pub type Lines<'a> = BTreeMap<&'a str, BTreeMap<u32, Share>>;

/// What a site is called.
pub struct Name<'a> {
    pub function: Option<String>,
    pub line: Option<(&'a str, u32)>,
    /// With its module.
    pub address: String,
}

impl Code {
    pub fn read(history: &History, manifest: &Manifest, gaps: &mut Vec<String>) -> Self {
        let mut modules = Vec::from_iter(history.modules.iter().map(|module| {
            let sources = module.file.as_deref().and_then(Sources::open);
            if sources.is_none() {
                let cause =
                    if module.file.is_some() { "has no readable symbols" } else { "has changed or gone since the run" };
                gaps.push(format!("{} {cause}. Its functions and source lines are missing.", module.path.display()));
            }
            Module {
                name: module.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                is_program: module.path == manifest.program.path(),
                file: module.file.clone(),
                sources,
                reached: BTreeMap::new(),
            }
        }));
        history.reached.iter().for_each(|reach| modules[reach.module].reach(reach.code.clone(), reach.time));
        Self { modules }
    }

    pub fn program(&self) -> Option<&Module> {
        self.modules.iter().find(|module| module.is_program)
    }

    pub fn name(&self, Site { module, address }: Site) -> Name<'_> {
        let module = module.map(|module| &self.modules[module]);
        let sources = module.and_then(|module| module.sources.as_ref());
        Name {
            function: sources.and_then(|sources| sources.function_at(address)),
            line: sources.and_then(|sources| sources.line_at(address)),
            address: module.map_or_else(|| format!("{address:#x}"), |module| format!("{}+{address:#x}", module.name)),
        }
    }
}

impl Module {
    /// Adds what is new of `code`. Calls come in the order of their times.
    fn reach(&mut self, code: Range<u64>, time: Duration) {
        let mut start = code.start;
        let known = Vec::from_iter(self.parts_of(code.clone()).map(|(part, _)| part));
        for known in known.into_iter().chain(std::iter::once(code.end..code.end)) {
            if start < known.start {
                self.reached.insert(start, (known.start, time));
            }
            start = known.end;
        }
    }

    /// The parts of `code` that were reached, in order.
    fn parts_of(&self, code: Range<u64>) -> impl Iterator<Item = (Range<u64>, Duration)> {
        let first = self.reached.range(..=code.start).next_back().map_or(code.start, |(&start, _)| start);
        let near = self.reached.range(first..).take_while(move |&(&start, _)| start < code.end);
        let parts = near.map(move |(&start, &(end, time))| (start.max(code.start)..end.min(code.end), time));
        parts.filter(|(part, _)| !part.is_empty())
    }

    fn share_of(&self, code: Range<u64>) -> Share {
        let mut share = Share { size: code.end.saturating_sub(code.start), ..Share::default() };
        for (part, time) in self.parts_of(code) {
            share.add(Share { reached: part.end - part.start, size: 0, first: Some(time) });
        }
        share
    }

    /// Of all its code. The size is 0 if that is not known.
    pub fn share(&self) -> Share {
        let code = self.sources.iter().flat_map(Sources::code);
        let size = code.fold(0, |size: u64, code| size.saturating_add(code.end - code.start));
        Share { size, ..self.share_of(0..u64::MAX) }
    }

    /// How many bytes had been reached by each time at which there were more.
    pub fn growth(&self) -> Vec<(Duration, u64)> {
        let mut steps = Vec::from_iter(self.reached.iter().map(|(start, &(end, time))| (time, end - start)));
        steps.sort_unstable();
        let mut sum = 0;
        for (_, bytes) in &mut steps {
            sum += *bytes;
            *bytes = sum;
        }
        steps
    }

    /// Its functions. One without a symbol is known by its call frame information, and named after its address.
    pub fn functions(&self) -> Vec<(String, Share)> {
        let Some(sources) = &self.sources else { return Vec::new() };
        let mut all = BTreeMap::from_iter(sources.frames().iter().map(|code| (code.start, (None, code))));
        all.extend(sources.functions().iter().map(|it| (it.range.start, (Some(&it.name), &it.range))));
        let function = |(name, code): (Option<&String>, &Range<u64>)| {
            let name = name.map(|name| addr2line::demangle_auto(name.into(), None).into_owned());
            (name.unwrap_or_else(|| format!("(at {:#x})", code.start)), self.share_of(code.clone()))
        };
        all.into_values().map(function).collect()
    }

    pub fn lines(&self) -> Lines<'_> {
        let mut files = Lines::new();
        let Some(sources) = &self.sources else { return files };
        for (code, file, line) in sources.code().iter().flat_map(|code| sources.lines_in(code.clone())) {
            files.entry(file).or_default().entry(line).or_default().add(self.share_of(code));
        }
        files
    }
}

impl Share {
    fn add(&mut self, other: Self) {
        (self.reached, self.size) = (self.reached.saturating_add(other.reached), self.size.saturating_add(other.size));
        self.first = self.first.into_iter().chain(other.first).min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_that_is_reached_again_counts_once_and_keeps_its_first_time() {
        let (name, file, sources, reached) = Default::default();
        let mut module = Module { name, is_program: true, file, sources, reached };
        for (code, time) in [10..20, 30..40, 12..18, 5..35, 38..50].into_iter().zip((1..).map(Duration::from_secs)) {
            module.reach(code, time);
        }
        let seen = |code| Some(module.share_of(code)).map(|it| (it.reached, it.first.map(|time| time.as_secs())));
        assert_eq!(seen(0..100), Some((45, Some(1))));
        assert_eq!(seen(20..30), Some((10, Some(4))));
        assert_eq!(seen(39..60), Some((11, Some(2))));
        assert_eq!(seen(50..60), Some((0, None)));
        assert_eq!(module.growth().last(), Some(&(Duration::from_secs(5), 45)));
    }
}
