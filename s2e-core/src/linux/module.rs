//! The ELF files in an address space, and what an address in one of them is called.

use std::fmt;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Machine;
use super::elf::{Definition, Image, Symbol};
use super::error::printable;
use crate::memory::Permissions;
use crate::x86::Bitness;

/// A part of a module's file that is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Segment {
    /// Its address as the file has it.
    pub address: u64,
    /// How many of its bytes come from the file.
    pub file_size: u64,
    /// What the file asks to be allowed.
    pub permissions: Permissions,
}

/// A program or library at the address where it is loaded.
#[derive(Clone)]
pub struct Module {
    pub(super) image: Rc<Image>,
    path: Rc<Path>,
    bias: u64,
}

impl Module {
    pub(super) fn new(image: Rc<Image>, path: &Path, bias: u64) -> Self {
        Self { image, path: path.into(), bias }
    }

    /// Where its file is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The content of its file.
    pub(crate) fn file(&self) -> &[u8] {
        (*self.image.file).as_ref()
    }

    /// The mode that its code is for.
    pub fn bitness(&self) -> Bitness {
        self.image.bitness
    }

    /// The last part of its path, safe to print.
    pub fn name(&self) -> String {
        printable(self.path.file_name().unwrap_or_default().as_bytes())
    }

    /// What to add, wrapping, to an address of the file's own to get the address at run time.
    pub fn bias(&self) -> u64 {
        self.bias
    }

    /// The addresses that it takes up at run time.
    pub fn range(&self) -> Range<u64> {
        self.at_run_time(self.image.span.start)..self.at_run_time(self.image.span.end)
    }

    /// Its loaded segments.
    pub fn segments(&self) -> impl Iterator<Item = Segment> {
        self.image.segments().map(|header| Segment {
            address: header.p_vaddr,
            file_size: header.p_filesz,
            permissions: Permissions {
                read: header.is_read(),
                write: header.is_write(),
                execute: header.is_executable(),
            },
        })
    }

    /// Whether the run-time `address` is in its code.
    pub fn has_code_at(&self, address: u64) -> bool {
        self.image.has_code_at(self.in_file(address))
    }

    /// The symbols that it defines, in the order of its file. Going through them allocates nothing.
    pub fn symbols(&self) -> impl Iterator<Item = Definition<'_>> {
        self.image.definitions(self.bias)
    }

    pub(super) fn starts_function(&self, address: u64) -> bool {
        let address = self.in_file(address);
        self.image.symbols().function_at(address).is_some_and(|function| function.address == address)
    }

    pub(super) fn at_run_time(&self, address: u64) -> u64 {
        address.wrapping_add(self.bias)
    }

    pub(super) fn in_file(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }

    /// Whether a user means this module by `name`: its path, or its file's or its own name up to any dot.
    pub(super) fn is_called(&self, name: &str) -> bool {
        let is_short_for =
            |full: &str| full.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        *self.path == *Path::new(name)
            || is_short_for(&self.name())
            || self.image.symbols().own_name.as_deref().is_some_and(is_short_for)
    }

    /// The definitions of `name`. A dynamic loader has private copies of many functions of libc, which nobody means.
    pub(super) fn definitions(&self, name: &str) -> impl Iterator<Item = &Symbol> + use<'_> {
        let symbols = self.image.symbols();
        let is_loader = symbols.own_name.as_ref().is_some_and(|name| name.starts_with("ld-"));
        symbols.named(name).into_iter().filter(move |symbol| !(is_loader && symbol.is_local))
    }

    /// Describes the run-time `address` by the function and line of the instruction at `instruction`.
    fn describe(&self, address: u64, instruction: u64) -> Place {
        let (address, instruction) = (self.in_file(address), self.in_file(instruction));
        let function = self.image.symbols().function_at(instruction).filter(|_| self.image.has_code_at(instruction));
        let source = self.image.lines().at(instruction);
        Place {
            module: Some(self.name()),
            address,
            function: function.map(|symbol| printable(symbol.readable_name().as_bytes())),
            offset: function.map_or(0, |symbol| address - symbol.address),
            file: source.map(|(file, _)| printable(file.as_os_str().as_bytes())),
            line: source.map(|(_, line)| line),
        }
    }
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.bias == other.bias && self.path == other.path
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {:#x}", self.path, self.range().start)
    }
}

/// An address as a person would look for it. It prints like `check+0x1c at /src/crackme.c:7 (crackme+0x1165)`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The name of the program or library that holds it.
    pub module: Option<String>,
    /// The address as that file has it, or the run-time address if it is in none.
    pub address: u64,
    /// The function that holds it, demangled.
    pub function: Option<String>,
    /// How far into that function it is.
    pub offset: u64,
    /// The source file, if there is debug information.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let function = self.function.as_ref().map(|name| match self.offset {
            0 => name.clone(),
            offset => format!("{name}+{offset:#x}"),
        });
        let source = self.file.as_ref().zip(self.line).map(|(file, line)| format!("{file}:{line}"));
        let address = match &self.module {
            Some(module) => format!("{module}+{:#x}", self.address),
            None => format!("{:#x}", self.address),
        };
        match (function, source) {
            (Some(function), Some(source)) => write!(f, "{function} at {source} ({address})"),
            (Some(name), None) | (None, Some(name)) => write!(f, "{name} ({address})"),
            (None, None) => f.write_str(&address),
        }
    }
}

impl Machine {
    /// The program, then its dynamic loader, then its libraries in the order in which their code was mapped.
    pub fn modules(&self) -> &[Module] {
        self.kernel.process.space.modules()
    }

    /// The module that holds `address`.
    pub fn module_at(&self, address: u64) -> Option<&Module> {
        self.modules().iter().find(|module| module.range().contains(&address))
    }

    /// The code of the function that holds `address`, by its call frame information or its symbol.
    pub(crate) fn function_around(&self, address: u64) -> Option<Range<u64>> {
        let module = self.module_at(address)?;
        let by_symbol = || module.image.symbols().function_at(module.in_file(address));
        let by_symbol = || by_symbol().map(|it| it.address..it.address.saturating_add(it.size));
        let Range { start, end } = module.image.function_around(module.in_file(address)).or_else(by_symbol)?;
        Some(module.at_run_time(start)..module.at_run_time(end)).filter(|range| range.contains(&address))
    }

    /// What `address` is called.
    pub fn describe(&self, address: u64) -> Place {
        self.describe_as(address, address)
    }

    pub(super) fn describe_as(&self, address: u64, instruction: u64) -> Place {
        let module = self.module_at(instruction);
        module.map_or(Place { address, ..Place::default() }, |module| module.describe(address, instruction))
    }

    /// The run-time address of a function or variable, from the first module that defines it.
    pub fn symbol_address(&self, name: &str) -> Option<u64> {
        self.modules().iter().find_map(|module| {
            let symbol = module.definitions(name).min_by_key(|symbol| symbol.is_local)?;
            Some(module.at_run_time(symbol.address))
        })
    }
}
