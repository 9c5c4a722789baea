//! Places in code as a user names them, and the addresses that they stand for.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::elf::Symbol;
use super::{Machine, Module, Program};

/// A place in code. It parses from, and prints as, `0x1234`, `main`, `parser.c:12` or `libc.so.6+0x1234`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Location {
    /// An address as the program's file has it, also if the program is position-independent.
    Address(u64),
    /// The start of a function: its name for the linker, with or without `@VERSION`, or its name in C++ or Rust.
    Symbol(String),
    /// All the code of one line, wherever it was inlined.
    Line {
        /// The end of the source file's path.
        file: String,
        /// The line, counted from one.
        line: u32,
    },
    /// An address as a library's file has it.
    InModule {
        /// The library's file name, in full or up to a dot. The name of a function works too.
        module: String,
        /// The address in that file, or the distance from the start of that function.
        offset: u64,
    },
}

/// Why a location names no code. It prints as the location, the cause and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{location}: {explanation}")]
pub struct LocationError {
    /// The location as it was given.
    pub location: String,
    /// What is wrong with it.
    pub explanation: String,
}

/// One address that a location stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The address at run time.
    pub address: u64,
    /// The code there is not the function, but returns the function's address when the loader calls it.
    pub is_ifunc_resolver: bool,
}

fn hexadecimal(text: &str) -> Option<u64> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).filter(|digits| !digits.starts_with('+'))?;
    u64::from_str_radix(digits, 16).ok()
}

impl From<&str> for Location {
    /// Text that has none of the other forms is a symbol.
    fn from(text: &str) -> Self {
        if let Some(address) = hexadecimal(text) {
            Self::Address(address)
        } else if let Some((module, offset)) = text.rsplit_once('+').filter(|(module, _)| !module.is_empty())
            && let Some(offset) = hexadecimal(offset).or(offset.parse().ok())
        {
            Self::InModule { module: module.into(), offset }
        } else if let Some((file, line)) = text.rsplit_once(':').filter(|(file, _)| !file.is_empty())
            && let Ok(line) = line.parse()
        {
            Self::Line { file: file.into(), line }
        } else {
            Self::Symbol(text.into())
        }
    }
}

impl FromStr for Location {
    type Err = LocationError;

    /// Unlike `From`, this refuses text that can be no symbol.
    fn from_str(text: &str) -> Result<Self, LocationError> {
        match Self::from(text) {
            Self::Symbol(name) if name.chars().next().is_none_or(|first| first.is_ascii_digit()) => {
                let explanation = "expected an address such as 0x1234, a symbol, FILE:LINE or LIBRARY+OFFSET".into();
                Err(LocationError { location: format!("'{name}'"), explanation })
            }
            location => Ok(location),
        }
    }
}

impl From<u64> for Location {
    fn from(address: u64) -> Self {
        Self::Address(address)
    }
}

impl From<String> for Location {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => write!(f, "{address:#x}"),
            Self::Symbol(name) => f.write_str(name),
            Self::Line { file, line } => write!(f, "{file}:{line}"),
            Self::InModule { module, offset } => write!(f, "{module}+{offset:#x}"),
        }
    }
}

impl Location {
    /// This location, if its address was read in a disassembler that has the start of `program` at `base`.
    pub fn rebased(&self, base: u64, program: &Program) -> Self {
        match self {
            Self::Address(address) => {
                Self::Address(address.wrapping_sub(base).wrapping_add(program.module().image.span.start))
            }
            other => other.clone(),
        }
    }

    /// For a function, where the optimiser's copies of it start in `module`. They need not take its arguments or have
    /// a return address, so they serve only to tell that a path has got to the function.
    pub(crate) fn copies_in(&self, module: &Module) -> Vec<Site> {
        let Self::Symbol(name) = self else { return Vec::new() };
        let copies = module.image.copies().named(name).into_iter();
        copies.map(|copy| Site { address: module.at_run_time(copy.address), is_ifunc_resolver: false }).collect()
    }

    /// Its sites among `modules`, of which the first is the program.
    pub(super) fn sites(&self, modules: &[Module]) -> Vec<Site> {
        let code = |module: &Module, address: u64| {
            let site = Site { address: module.at_run_time(address), is_ifunc_resolver: false };
            module.image.has_code_at(address).then_some(site)
        };
        let mut sites: Vec<Site> = match self {
            Self::Address(address) => match modules.first() {
                Some(program) => code(program, *address).into_iter().collect(),
                None => vec![Site { address: *address, is_ifunc_resolver: false }],
            },
            Self::Symbol(name) => (functions(modules, name).into_iter())
                .map(|(module, it)| Site { address: module.at_run_time(it.address), is_ifunc_resolver: it.is_ifunc })
                .collect(),
            Self::Line { file, line } => (modules.iter())
                .flat_map(|module| starts_of_line(module, file, *line).filter_map(|address| code(module, address)))
                .collect(),
            Self::InModule { module: name, offset } if modules.iter().any(|module| module.is_called(name)) => {
                modules.iter().filter(|it| it.is_called(name)).filter_map(|module| code(module, *offset)).collect()
            }
            Self::InModule { module: function, offset } => (functions(modules, function).into_iter())
                .filter_map(|(module, symbol)| code(module, symbol.address.checked_add(*offset)?))
                .collect(),
        };
        sites.sort();
        sites.dedup();
        sites
    }
}

/// The functions called `name`: the program's, or if it has none, those of all the libraries.
fn functions<'a>(modules: &'a [Module], name: &str) -> Vec<(&'a Module, &'a Symbol)> {
    let among = |modules: &'a [Module]| -> Vec<_> {
        let named = |module: &'a Module| module.definitions(name).map(move |it| (module, it));
        modules.iter().flat_map(named).filter(|(_, symbol)| symbol.is_code).collect()
    };
    let (program, libraries) = modules.split_at(modules.len().min(1));
    Some(among(program)).filter(|found| !found.is_empty()).unwrap_or_else(|| among(libraries))
}

/// An optimiser moves parts of a line to where they run even if the line does not, so statements are preferred.
fn starts_of_line(module: &Module, file: &str, line: u32) -> impl Iterator<Item = u64> {
    let rows: Vec<_> = module.image.lines().rows_of(Path::new(file)).filter(|row| row.line == line).collect();
    let has_statement = rows.iter().any(|row| row.is_statement);
    rows.into_iter().filter(move |row| row.is_statement == has_statement).map(|row| row.address)
}

impl Machine {
    /// The addresses that `location` stands for in the modules that are mapped so far, in order.
    ///
    /// On a machine without a program, an address stands for itself. In another program that the first one has started,
    /// it stands for nothing.
    pub fn resolve(&self, location: &Location) -> Vec<Site> {
        let origin = &self.kernel.process.origin;
        if matches!(location, Location::Address(_)) && origin.executable != origin.first_executable {
            return Vec::new();
        }
        location.sites(self.modules())
    }
}
