//! Tells before a run whether a location can ever be reached by name, and if not, why.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::error::printable;
use super::program::read_image;
use super::sysroot::host_path;
use super::{Location, LocationError, Module, Program};

const USUAL_FOLDERS: [&str; 11] = [
    "/usr/local/lib",
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/i386-linux-gnu",
    "/usr/lib/i386-linux-gnu",
    "/lib32",
    "/usr/lib32",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];
const MOST_SUGGESTIONS: usize = 5;

/// A program and the libraries that it needs, as far as they can be found without running its loader.
struct Linked {
    modules: Vec<Module>,
    /// The run may map more than these.
    is_open: bool,
}

impl Linked {
    fn of(program: &Program) -> Self {
        let modules = vec![program.module().clone()];
        let mut linked = Self { modules, is_open: false };
        let interpreter = program.interpreter().map(|(path, image)| Module::new(image.clone(), path, 0));
        let is_musl = interpreter.as_ref().is_some_and(|it| it.name().starts_with("ld-musl"));
        linked.modules.extend(interpreter);
        let mut next = 0;
        while let Some(module) = linked.modules.get(next).cloned() {
            let symbols = module.image.symbols();
            linked.is_open |= symbols.imports("dlopen") || symbols.imports("dlmopen");
            for name in &symbols.libraries {
                // musl's loader is its libc.
                if !(is_musl && name.starts_with("libc.") || linked.modules.iter().any(|known| known.is_called(name))) {
                    let library = find_library(name, [&module, program.module()], program.sysroot());
                    linked.is_open |= library.is_none();
                    linked.modules.extend(library);
                }
            }
            next += 1;
        }
        linked
    }

    fn program(&self) -> &Module {
        &self.modules[0]
    }

    /// Why `location`, which has no site in these modules, will never have one. Nothing if it still may.
    fn explain(&self, location: &Location) -> Option<String> {
        match location {
            Location::Address(address) => Some(explain_address(self.program(), *address)),
            Location::Symbol(name) => self.explain_symbol(name),
            Location::Line { file, line } => self.explain_line(file, *line),
            Location::InModule { module: name, offset } => match self.modules.iter().find(|it| it.is_called(name)) {
                Some(module) => Some(format!("{offset:#x} is not in the code of {}", code_ranges(module))),
                None if self.is_open => None,
                None => {
                    let names: Vec<_> = self.modules.iter().map(Module::name).collect();
                    Some(format!("no such library, and no such function of that size; there are {}", names.join(", ")))
                }
            },
        }
    }

    fn explain_symbol(&self, name: &str) -> Option<String> {
        let (program, symbols) = (self.program().name(), self.program().image.symbols());
        if let Some(module) = self.modules.iter().find(|module| module.definitions(name).next().is_some()) {
            return Some(format!("it is data in {}, not code", module.name()));
        }
        if self.is_open || symbols.imports(name) {
            return None;
        }
        let libraries = if self.modules.len() > 1 { " or its libraries" } else { "" };
        let functions = self.modules.iter().flat_map(|it| &it.image.symbols().defined).filter(|it| it.is_code);
        let advice = if symbols.is_stripped {
            format!("; {program} is stripped, so give an address")
        } else {
            suggest(name, functions.map(|symbol| symbol.readable_name().into_owned()))
                .unwrap_or_else(|| "; if it was inlined, give FILE:LINE".into())
        };
        Some(format!("no such function in {program}{libraries}{advice}"))
    }

    fn explain_line(&self, file: &str, line: u32) -> Option<String> {
        let (program, tables) = (self.program().name(), self.modules.iter().map(|module| module.image.lines()));
        let rows = tables.clone().flat_map(|lines| lines.rows_of(Path::new(file)));
        if let Some(nearest) = rows.map(|row| row.line).min_by_key(|&other| (other.abs_diff(line), other < line)) {
            return Some(format!("that line has no code; the nearest that has is {file}:{nearest}"));
        }
        if self.is_open {
            return None;
        }
        if self.program().image.lines().is_empty() {
            return Some(format!("{program} has no debug information; build it with -g, or give a symbol or address"));
        }
        let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let names = tables.flat_map(|lines| lines.files()).map(|path| name_of(path));
        let advice = suggest(&name_of(Path::new(file)), names).unwrap_or_default();
        Some(format!("the debug information of {program} has no such file{advice}"))
    }
}

fn find_library(name: &str, askers: [&Module; 2], sysroot: Option<&Path>) -> Option<Module> {
    let own_folders = askers.into_iter().flat_map(|asker| {
        let file = asker.path().canonicalize().unwrap_or_default();
        let origin = file.parent().unwrap_or(&file).to_string_lossy().into_owned();
        let folders = asker.image.symbols().library_folders.iter();
        folders.map(move |folder| PathBuf::from(folder.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin)))
    });
    let mut paths = own_folders.chain(USUAL_FOLDERS.map(PathBuf::from)).map(|folder| folder.join(name));
    let load = |path: PathBuf| {
        let image = read_image(&host_path(sysroot, &path).ok()?).and_then(|it| it.built_for(askers[0].bitness()));
        Some(Module::new(Rc::new(image.ok()?), &path, 0))
    };
    if name.contains('/') { load(name.into()) } else { paths.find_map(load) }
}

/// The module's name, and where it has code.
fn code_ranges(module: &Module) -> String {
    let code = module.image.segments().filter(|segment| segment.is_executable());
    let ranges: Vec<_> = code.map(|it| format!("{:#x}..{:#x}", it.p_vaddr, it.p_vaddr + it.p_memsz)).collect();
    format!("{}, which lies at {}", module.name(), ranges.join(" and "))
}

fn explain_address(program: &Module, address: u64) -> String {
    // Where gdb, Ghidra and Binary Ninja put a position-independent program.
    let mut usual_bases = [program.bias(), 0x10_0000, 0x40_0000].into_iter().filter(|_| program.image.is_movable());
    let advice = match usual_bases.find(|&base| program.image.has_code_at(address.wrapping_sub(base))) {
        Some(base) => {
            format!("; if your tool loads it at {base:#x}, give that as the base or use {:#x}", address - base)
        }
        None => String::new(),
    };
    format!("not in the code of {}{advice}", code_ranges(program))
}

/// A hint with the `names` that are most like `wanted`, if any is.
fn suggest(wanted: &str, names: impl Iterator<Item = String>) -> Option<String> {
    let wanted = wanted.to_lowercase();
    let rate = |name: String| {
        let plain = name.split('(').next().unwrap_or_default().to_lowercase();
        let distance = strsim::damerau_levenshtein(&wanted, plain.get(..128).unwrap_or(&plain));
        let is_similar = distance <= wanted.len().div_ceil(4) || wanted.len() > 2 && plain.contains(&wanted);
        is_similar.then_some((distance, name))
    };
    let best: BTreeSet<_> = names.filter_map(rate).collect();
    let best: Vec<_> = best.iter().take(MOST_SUGGESTIONS).map(|(_, name)| printable(name.as_bytes())).collect();
    (!best.is_empty()).then(|| format!("; similar: {}", best.join(", ")))
}

impl Program {
    /// Fails if `location` can name no code in any run of this program, and says why.
    ///
    /// It passes a name that may be in a library which only the run will find, as with `dlopen`.
    pub fn check(&self, location: &Location) -> Result<(), LocationError> {
        if !location.sites(std::slice::from_ref(self.module())).is_empty() {
            return Ok(());
        }
        let linked = Linked::of(self);
        match location.sites(&linked.modules).is_empty().then(|| linked.explain(location)).flatten() {
            Some(explanation) => Err(LocationError { location: location.to_string(), explanation }),
            None => Ok(()),
        }
    }
}
