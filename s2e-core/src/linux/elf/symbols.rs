//! The names that a file defines, and the names and libraries that it asks for.

use std::borrow::Cow;
use std::cell::OnceCell;

use goblin::elf::section_header::{SHN_ABS, SHN_UNDEF};
use goblin::elf::sym::{STB_LOCAL, STT_FUNC, STT_GNU_IFUNC, STT_NOTYPE, STT_OBJECT};
use goblin::elf::{Elf, Sym};

use super::Image;

/// Demangling a longer name is not worth what a hostile one could cost.
const LONGEST_MANGLED: usize = 1024;
/// Names can share their bytes in a file. Their copies may take this many times the file's size.
const MOST_GROWTH: usize = 4;

pub(in crate::linux) struct Symbol {
    /// As the linker knows it, without a version.
    pub name: Box<str>,
    version: Option<Box<str>>,
    pub address: u64,
    pub size: u64,
    pub is_code: bool,
    pub is_local: bool,
    /// It is the address of a function that chooses the implementation.
    pub is_ifunc: bool,
}

impl Symbol {
    /// A name for a place in code.
    pub(super) fn code(name: &str, address: u64) -> Self {
        Self { name: name.into(), version: None, address, size: 0, is_code: true, is_local: true, is_ifunc: false }
    }

    /// As the source code has it.
    pub fn readable_name(&self) -> Cow<'_, str> {
        let name = Cow::Borrowed(&*self.name);
        if self.is_mangled() { addr2line::demangle_auto(name, None) } else { name }
    }

    fn is_mangled(&self) -> bool {
        (self.name.starts_with("_Z") || self.name.starts_with("_R")) && self.name.len() <= LONGEST_MANGLED
    }

    /// Whether it demangles to `name`, which may leave out the parameters, the template arguments and the result.
    fn demangles_to(&self, name: &str) -> bool {
        let full = self.readable_name();
        let is_match = |(start, _): (usize, &str)| {
            let (before, after) = (&full[..start], &full[start + name.len()..]);
            let is_outermost = before.matches(['<', '(']).count() == before.matches(['>', ')']).count();
            (before.is_empty() || before.ends_with(' ') && is_outermost) && is_signature(after)
        };
        !full.contains("[clone") && !full.contains("thunk to ") && full.match_indices(name).any(is_match)
    }
}

/// Whether `text` is only what follows a function's name, and does not go on to name something inside it.
fn is_signature(text: &str) -> bool {
    let mut depth = 0;
    let mut outside = String::new();
    for character in text.chars() {
        match character {
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth -= 1,
            _ if depth == 0 => outside.push(character),
            _ => {}
        }
    }
    outside.is_empty() || outside.starts_with(" const") || outside.starts_with(" &") || outside == "::"
}

#[derive(Default)]
pub(in crate::linux) struct Symbols {
    pub defined: Vec<Symbol>,
    pub imported: Vec<String>,
    /// The name by which programs ask for it, if it is a library.
    pub own_name: Option<String>,
    pub libraries: Vec<String>,
    /// The folders of `DT_RPATH` and `DT_RUNPATH`.
    pub library_folders: Vec<String>,
    /// It has only the symbols that dynamic linking needs.
    pub is_stripped: bool,
    /// Positions in `defined` of the code, by address. Of several at one address, the best name is last.
    code_order: OnceCell<Vec<usize>>,
}

impl Symbols {
    /// A file whose tables are corrupt still runs, so it just has no symbols.
    pub(super) fn read(image: &Image) -> Self {
        let Ok(elf) = Elf::parse(image.bytes()) else { return Self { is_stripped: true, ..Self::default() } };
        let mut symbols = Self {
            own_name: elf.soname.map(String::from),
            libraries: elf.libraries.iter().take(1024).map(|&name| name.into()).collect(),
            library_folders: (elf.rpaths.iter().chain(&elf.runpaths).flat_map(|list| list.split(':')))
                .take(1024)
                .map(String::from)
                .collect(),
            is_stripped: elf.syms.is_empty(),
            ..Self::default()
        };
        let versions: Vec<(u16, &str)> = (elf.verdef.iter().flat_map(|section| section.iter()))
            .filter_map(|version| Some((version.vd_ndx, elf.dynstrtab.get_at(version.iter().next()?.vda_name)?)))
            .take(1024)
            .collect();
        let version_of = |index| {
            let number = elf.versym.as_ref()?.get_at(index)?.version();
            versions.iter().find(|(other, _)| *other == number && number > 1).map(|(_, name)| *name)
        };
        let dynamic = elf.dynsyms.iter().enumerate().map(|(index, raw)| (raw, &elf.dynstrtab, version_of(index)));
        let mut budget = image.bytes().len() * MOST_GROWTH;
        for (raw, names, version) in dynamic.chain(elf.syms.iter().map(|raw| (raw, &elf.strtab, None))) {
            let Some(name) = names.get_at(raw.st_name).filter(|name| !name.is_empty()) else { continue };
            let Some(left) = budget.checked_sub(name.len() + version.map_or(0, str::len)) else { break };
            budget = left;
            symbols.add(&raw, name, version, image);
        }
        symbols
    }

    fn add(&mut self, raw: &Sym, name: &str, version: Option<&str>, image: &Image) {
        let (name, suffix) = split_version(name);
        if raw.st_shndx == SHN_UNDEF as usize {
            self.imported.push(name.into());
        } else if raw.st_shndx != SHN_ABS as usize
            && matches!(raw.st_type(), STT_NOTYPE | STT_OBJECT | STT_FUNC | STT_GNU_IFUNC)
        {
            self.defined.push(Symbol {
                name: name.into(),
                version: suffix.or(version).map(Box::from),
                address: raw.st_value,
                size: raw.st_size,
                is_code: raw.st_type() != STT_OBJECT && image.has_code_at(raw.st_value),
                is_local: raw.st_bind() == STB_LOCAL,
                is_ifunc: raw.st_type() == STT_GNU_IFUNC,
            });
        }
    }

    /// The definitions of `name`: as the linker knows it, with or without `@VERSION`, or demangled.
    pub fn named(&self, name: &str) -> Vec<&Symbol> {
        let (name, version) = split_version(name);
        let has_version = |symbol: &&Symbol| version.is_none() || symbol.version.as_deref() == version;
        let exact: Vec<_> = self.defined.iter().filter(|symbol| *symbol.name == *name).filter(has_version).collect();
        if !exact.is_empty() || name.is_empty() {
            return exact;
        }
        // A mangled name spells out the identifiers, which rules out most symbols without demangling them.
        let path = name.split(['(', '<']).next().unwrap_or_default();
        let last = path.rsplit([':', ' ', '~']).next().filter(|_| !path.contains("operator")).unwrap_or_default();
        let plausible = self.defined.iter().filter(|symbol| symbol.is_mangled() && symbol.name.contains(last));
        plausible.filter(has_version).filter(|symbol| symbol.demangles_to(name)).collect()
    }

    pub fn imports(&self, name: &str) -> bool {
        self.imported.iter().any(|import| import == split_version(name).0)
    }

    /// The function that holds `address`.
    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        let order = self.code_order.get_or_init(|| {
            let mut order: Vec<_> = (0..self.defined.len()).filter(|&index| self.defined[index].is_code).collect();
            order.sort_by_key(|&index| {
                let Symbol { address, size, is_local, name, .. } = &self.defined[index];
                let obscurity = (name.len() - name.trim_start_matches('_').len(), *is_local, name.len());
                (*address, *size > 0, std::cmp::Reverse(obscurity))
            });
            order
        });
        let before = order.partition_point(|&index| self.defined[index].address <= address);
        let symbol = &self.defined[*order[..before].last()?];
        // A label in assembly has no size. It reaches to the next symbol, provided that none was stripped.
        (address - symbol.address < symbol.size || symbol.size == 0 && !self.is_stripped).then_some(symbol)
    }
}

fn split_version(name: &str) -> (&str, Option<&str>) {
    name.split_once('@').map_or((name, None), |(name, version)| (name, Some(version.trim_start_matches('@'))))
}
