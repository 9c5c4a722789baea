//! Finds libc among a program's modules, and the functions that have a model.
//!
//! A name alone proves nothing: a program may have an `atoi` of its own. In a dynamic program, libc is a module. In a
//! static one, the linker lays libc's objects out after the program's, starting with that of `__libc_start_main`.

use std::cell::{OnceCell, RefCell};
use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use s2e_core::linux::{Definition, DefinitionKind, Machine, Module, Site};

use crate::functions::Scope;
use crate::libc::{Flavour, Libc, PARTS, Part};

/// What a symbol is wanted for.
#[derive(Clone, Copy)]
enum Want {
    Part(Part),
    Model(usize, Scope),
}

/// The sites in one module, each with the number of its model.
type Sites = Vec<(usize, Site)>;

pub(crate) struct Survey {
    wanted: FxHashMap<Box<[u8]>, Vec<Want>>,
    /// The program's own copies of `stdin` and `stdout`, which a dynamic libc then uses too.
    copies: RefCell<Vec<(Part, u64)>>,
    libc: OnceCell<Libc>,
    unknown_libc: Libc,
    seen: RefCell<Vec<(Module, Sites)>>,
}

impl Survey {
    /// `symbols` has the number of a model with each.
    pub fn new<'a>(symbols: impl Iterator<Item = (&'a str, usize, Scope)>) -> Self {
        let mut wanted = FxHashMap::<Box<[u8]>, Vec<Want>>::default();
        let models = symbols.map(|(symbol, model, scope)| (symbol, Want::Model(model, scope)));
        for (symbol, want) in PARTS.iter().map(|&(part, symbol)| (symbol, Want::Part(part))).chain(models) {
            wanted.entry(symbol.as_bytes().into()).or_default().push(want);
        }
        let (copies, libc, unknown_libc, seen) = Default::default();
        Self { wanted, copies, libc, unknown_libc, seen }
    }

    /// libc is loaded before anything can fork, so all paths have it at one address.
    pub fn libc(&self) -> &Libc {
        self.libc.get().unwrap_or(&self.unknown_libc)
    }

    /// Where the functions of one model are. Each module is read once.
    pub fn sites(&self, machine: &Machine, model: usize) -> Vec<Site> {
        let (mut seen, mut sites) = (self.seen.borrow_mut(), Vec::new());
        // What is known of libc holds for the first program only, and not for one that it goes on to execute.
        if seen.first().is_some_and(|(program, _)| Some(program) != machine.modules().first()) {
            return sites;
        }
        for (number, module) in machine.modules().iter().enumerate() {
            let known = seen.iter().position(|(other, _)| other == module).unwrap_or_else(|| {
                seen.push((module.clone(), self.read(module, number == 0)));
                seen.len() - 1
            });
            sites.extend(seen[known].1.iter().filter(|(owner, _)| *owner == model).map(|(_, site)| site));
        }
        sites
    }

    fn read(&self, module: &Module, is_program: bool) -> Sites {
        let found: Vec<_> = module.symbols().filter_map(|it| Some((it, self.wanted.get(it.name)?))).collect();
        let found = || found.iter().flat_map(|(definition, wants)| wants.iter().map(move |&want| (*definition, want)));
        let parts: Vec<_> = (found().filter_map(|(definition, want)| match want {
            Want::Part(part) => Some((part, definition)),
            Want::Model(..) => None,
        }))
        .collect();
        if is_program {
            let streams = parts.iter().filter(|(part, _)| matches!(part, Part::Stdin | Part::Stdout));
            self.copies.borrow_mut().extend(streams.map(|(part, definition)| (*part, definition.address)));
        }

        let start = self.note_libc(module, &parts, is_program);
        let is_in_libc = |it: &Definition| {
            start.is_some_and(|start| !is_program || it.section == start.section && it.address > start.address)
        };
        let site = |(definition, want): (Definition, Want)| {
            let Want::Model(model, scope) = want else { return None };
            let is_ifunc_resolver = definition.kind == DefinitionKind::IfuncResolver;
            let is_function = is_ifunc_resolver || definition.kind == DefinitionKind::Function;
            (is_function && (scope == Scope::Anywhere || is_in_libc(&definition)))
                .then_some((model, Site { address: definition.address, is_ifunc_resolver }))
        };
        // Two names of one function get one model. A user's comes later than ours, and wins.
        let mut sites: Sites = found().filter_map(site).collect();
        sites.sort_by_key(|(model, site)| (site.address, Reverse(*model)));
        sites.dedup_by_key(|(_, site)| site.address);
        sites
    }

    /// If `module` has the program's libc, notes that and gives its `__libc_start_main`.
    fn note_libc<'a>(
        &self,
        module: &Module,
        parts: &[(Part, Definition<'a>)],
        is_program: bool,
    ) -> Option<Definition<'a>> {
        let find = |wanted| parts.iter().find(|(part, _)| *part == wanted).map(|(_, definition)| *definition);
        let start = find(Part::StartMain)?;
        let flavour = match find(Part::FileJumps) {
            Some(_) => Flavour::Glibc,
            None => find(Part::MuslInit).or(find(Part::MuslLoader)).map(|_| Flavour::Musl)?,
        };
        let code = if is_program { start.address..module.range().end } else { module.range() };
        let mut libc = Libc { flavour: Some(flavour), code, ..Libc::default() };
        // Only in a program is the place of a thread's variable known before it runs.
        let is_usable = |part, kind| part != Part::Errno || is_program && kind == DefinitionKind::ThreadLocal;
        let own = parts.iter().filter(|(part, it)| is_usable(*part, it.kind)).map(|(part, it)| (*part, it.address));
        for (part, address) in own.chain(self.copies.borrow().iter().copied()) {
            libc.parts[part as usize] = Some(address);
        }
        self.libc.set(libc).ok().map(|()| start)
    }
}
