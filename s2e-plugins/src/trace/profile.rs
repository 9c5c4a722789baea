//! Where a run has forked, and the tree of its states.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use s2e_core::run::Inert;

use super::messages::{Header, Item, Module};
use super::reader::Entry;
use crate::output::write_file;
use crate::sources::Sources;

/// The forks of a run's traces. Its memory follows the number of states, whatever else the traces hold.
#[derive(Default)]
pub struct ForkProfile {
    states: FxHashMap<u32, State>,
    sites: Vec<Site>,
    /// By process and run-time address.
    site_numbers: FxHashMap<(u32, u64), usize>,
    forks: Vec<Fork>,
    edges: Vec<Edge>,
    /// The forks that no other leads to. There is one, unless a trace is missing.
    roots: Vec<usize>,
    kernel_start: Option<u64>,
}

#[derive(Default)]
struct State {
    modules: Rc<Vec<Rc<Module>>>,
    /// The edge from the latest fork that has listed it.
    edge: Option<usize>,
}

struct Site {
    pid: u32,
    pc: u64,
    module: Option<Rc<Module>>,
    /// As the module's file has it.
    address: u64,
    count: u64,
}

/// A state, and how many forks have listed it so far.
#[derive(Clone, Copy)]
struct Node(u32, u32);

struct Fork {
    node: Node,
    site: usize,
    edges: std::ops::Range<usize>,
}

struct Edge {
    to: Node,
    next_fork: Option<usize>,
}

impl ForkProfile {
    /// Takes in the next entry. The traces of several workers go in the order of their numbers.
    pub fn add(&mut self, Entry { header, item, .. }: Entry) {
        match item {
            Item::Fork(fork) => self.add_fork(&header, &fork.children),
            Item::OsInfo(info) => self.kernel_start = Some(info.kernel_start),
            Item::ModuleLoad(module) => {
                let modules = self.modules_mut(&header);
                if !modules.iter().any(|loaded| **loaded == module) {
                    modules.push(Rc::new(module));
                }
            }
            Item::ModuleUnload(module) => self.modules_mut(&header).retain(|loaded| **loaded != module),
            Item::ProcessUnload(_) => self.modules_mut(&header).retain(|loaded| loaded.pid != u64::from(header.pid)),
            _ => {}
        }
    }

    /// The number of forks so far.
    pub fn forks(&self) -> usize {
        self.forks.len()
    }

    /// The number of addresses at which they were.
    pub fn sites(&self) -> usize {
        self.sites.len()
    }

    fn modules_mut(&mut self, header: &Header) -> &mut Vec<Rc<Module>> {
        Rc::make_mut(&mut self.states.entry(header.state_id).or_default().modules)
    }

    fn add_fork(&mut self, header: &Header, children: &[u32]) {
        let parent = self.states.entry(header.state_id).or_default();
        let (modules, edge) = (parent.modules.clone(), parent.edge);
        let site = *self.site_numbers.entry((header.pid, header.pc)).or_insert_with(|| {
            self.sites.push(Site::new(header, &modules, self.kernel_start));
            self.sites.len() - 1
        });
        self.sites[site].count += 1;

        let node = edge.map_or(Node(header.state_id, 0), |edge| self.edges[edge].to);
        match edge.map(|edge| &mut self.edges[edge].next_fork) {
            Some(next @ None) => *next = Some(self.forks.len()),
            _ => self.roots.push(self.forks.len()),
        }
        let first = self.edges.len();
        for &id in children {
            let child = self.states.entry(id).or_insert_with(|| State { modules: modules.clone(), edge: None });
            let listed = child.edge.replace(self.edges.len()).map_or(0, |edge| self.edges[edge].to.1);
            self.edges.push(Edge { to: Node(id, listed.saturating_add(1)), next_fork: None });
        }
        self.forks.push(Fork { node, site, edges: first..self.edges.len() });
    }

    /// Writes `forkprofile.txt` and `statetree.dot` into `folder`.
    ///
    /// A module's file is looked for by its name in each of `module_folders`, and then at its path. Returns the paths of
    /// those that were not found, and whose forks therefore have no lines.
    pub fn write_files(&self, folder: &Path, module_folders: &[PathBuf]) -> io::Result<Vec<String>> {
        let mut sources = BTreeMap::new();
        for module in self.sites.iter().filter_map(|site| site.module.as_deref()) {
            let named = Path::new(&module.path).file_name().into_iter();
            let candidates = named.flat_map(|name| module_folders.iter().map(move |folder| folder.join(name)));
            let mut candidates = candidates.chain([PathBuf::from(&module.path)]);
            sources.entry(&module.path[..]).or_insert_with(|| candidates.find_map(|path| Sources::open(&path)));
        }
        write_file(&folder.join("forkprofile.txt"), |file| self.write_table(&sources, file))?;
        write_file(&folder.join("statetree.dot"), |file| self.write_tree(file))?;
        Ok(sources.into_iter().filter(|(_, found)| found.is_none()).map(|(path, _)| path.to_owned()).collect())
    }

    fn write_table(&self, sources: &BTreeMap<&str, Option<Sources>>, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "#Pc      \tModule\tForkCnt\tSource\tFunction\tLine")?;
        let mut sites: Vec<_> = self.sites.iter().collect();
        sites.sort_by_key(|site| (site.count, site.pid, site.pc));
        for Site { module, address, count, .. } in sites {
            let sources = module.as_ref().and_then(|module| sources[&module.path[..]].as_ref());
            let (file, line) = sources.and_then(|sources| sources.line_at(*address)).unwrap_or(("?", 0));
            let function = sources.and_then(|sources| sources.function_at(*address));
            let texts = [module.as_ref().map_or("?", |module| &module.name), file, function.as_deref().unwrap_or("?")];
            let [module, file, function] = texts.map(Inert);
            writeln!(out, "{address:#010x}\t{module}\t{count}\t{file}\t{function}\t{line}")?;
        }
        Ok(())
    }

    fn write_tree(&self, out: &mut impl Write) -> io::Result<()> {
        let most = self.sites.iter().map(|site| site.count).max().unwrap_or(1);
        let looks = |site: &Site| {
            let red = (128 + 128 * (10 * site.count / most) / 10).min(255);
            format!("[label=\"{:x}\" style=filled fillcolor=\"#{red:02x}0000\"];\n", site.address)
        };
        let looks: Vec<_> = self.sites.iter().map(looks).collect();
        writeln!(out, "digraph G {{")?;
        let mut waiting: Vec<usize> = self.roots.iter().rev().copied().collect();
        while let Some(fork) = waiting.pop().map(|number| &self.forks[number]) {
            let (name, edges) = (format!("s{}_{}", fork.node.0, fork.node.1), &self.edges[fork.edges.clone()]);
            write!(out, "{name} {}", looks[fork.site])?;
            edges.iter().try_for_each(|edge| writeln!(out, "{name}->s{}_{};", edge.to.0, edge.to.1))?;
            waiting.extend(edges.iter().rev().filter_map(|edge| edge.next_fork));
        }
        writeln!(out, "}}")
    }
}

impl Site {
    fn new(&Header { pid, pc, .. }: &Header, modules: &[Rc<Module>], kernel_start: Option<u64>) -> Self {
        let owner = if kernel_start.is_some_and(|start| pc >= start) { 0 } else { u64::from(pid) };
        let found = modules.iter().filter(|module| module.pid == owner).find_map(|module| {
            let section = module.sections.iter().find(|it| pc.wrapping_sub(it.runtime_load_base) < it.size.into())?;
            Some((module.clone(), pc.wrapping_sub(section.runtime_load_base).wrapping_add(section.native_load_base)))
        });
        let (module, address) = found.unzip();
        Self { pid, pc, module, address: address.unwrap_or(pc), count: 0 }
    }
}
