//! Which blocks a run has reached: as S2E's `tbcoverage` JSON, for lcov, and as drcov.

mod drcov;
mod lcov;
mod shares;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::{fs, io};

use rustc_hash::FxHashMap;
use s2e_core::plugin::{
    Block, Events, Host, Json, ModuleInfo, Options, Plugin, PluginResult, Setup, Shares, StateData, View, json,
};
use s2e_core::{Ending, Interrupt, Statistics, Term, Verdict};

use crate::output::write_file;

const LCOV: &str = "coverage.info";
const DRCOV: &str = "coverage.drcov";

/// Writes `tbcoverage-N.json`, `coverage.info` and `coverage.drcov`.
///
/// It notes a block when the first path gets there, so the code runs at full speed unless it is asked for
/// [each state's blocks](Self::per_state).
#[derive(Default)]
pub struct Coverage {
    libraries: bool,
    per_state: bool,
    folder: PathBuf,
    modules: Vec<ModuleInfo>,
    covered: BTreeSet<Covered>,
    /// How many of those were there at the last flush.
    flushed: usize,
    /// Only for `per_state`.
    known: FxHashMap<Block, Covered>,
}

/// A block, with the addresses of its module's file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Covered {
    module: usize,
    start: u64,
    size: u32,
    last: u64,
}

#[derive(Clone, Default)]
struct Visited(BTreeSet<Covered>);

impl StateData for Visited {
    fn merge(&mut self, other: &Self, _: &Term) -> bool {
        self.0.extend(&other.0);
        true
    }
}

impl Coverage {
    /// Whether to cover the libraries as well as the program.
    #[must_use]
    pub fn libraries(self, libraries: bool) -> Self {
        Self { libraries, ..self }
    }

    /// Whether to write the blocks of each path, under its state's id, instead of all in `tbcoverage-0.json`.
    #[must_use]
    pub fn per_state(self, per_state: bool) -> Self {
        Self { per_state, ..self }
    }

    pub(crate) fn from_options(options: &mut Options) -> PluginResult<Self> {
        let (libraries, per_state) = (options.get("libraries")?, options.get("per-state")?);
        Ok(Self::default().libraries(libraries.unwrap_or(false)).per_state(per_state.unwrap_or(false)))
    }

    fn write_json(&self, state: u64, blocks: &BTreeSet<Covered>) -> io::Result<()> {
        // Of blocks with one start, the longest comes last and stays.
        let mut by_module: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for block in blocks {
            let starts = by_module.entry(self.modules[block.module].path.to_string_lossy()).or_default();
            starts.insert(block.start, [block.start as i64, block.last as i64, block.size.into()]);
        }
        let json: Json =
            by_module.into_iter().map(|(path, starts)| (path, Json::from_iter(starts.into_values()))).collect();
        write_file(&self.folder.join(format!("tbcoverage-{state}.json")), |file| {
            io::Write::write_all(file, format!("{json}\n").as_bytes())
        })
    }

    fn write_all(&self) -> io::Result<()> {
        shares::write(self)?;
        if !self.per_state {
            self.write_json(0, &self.covered)?;
        }
        write_file(&self.folder.join(LCOV), |file| lcov::write(self, file))?;
        write_file(&self.folder.join(DRCOV), |file| drcov::write(self, file))
    }

    fn number_of(&mut self, module: ModuleInfo) -> usize {
        self.modules.iter().position(|known| known.path == module.path).unwrap_or_else(|| {
            self.modules.push(module);
            self.modules.len() - 1
        })
    }

    fn blocks_of(&self, module: usize) -> impl Iterator<Item = &Covered> {
        self.covered.iter().filter(move |block| block.module == module)
    }
}

impl Plugin for Coverage {
    fn name(&self) -> &str {
        crate::names::COVERAGE
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        self.folder = setup.folder()?.to_owned();
        setup.subscribe(if self.per_state { Events::BLOCKS | Events::PATH_ENDS } else { Events::TRANSLATIONS });
        Ok(())
    }

    fn on_translate(&mut self, view: &mut dyn View, block: &Block) -> Events {
        let Some(module) = crate::module_at(view, block.address, self.libraries) else { return Events::empty() };
        let (start, last) = (block.address.wrapping_sub(module.bias), block.last.wrapping_sub(module.bias));
        let covered = Covered { module: self.number_of(module), start, size: block.size, last };
        self.covered.insert(covered);
        if self.per_state {
            self.known.insert(*block, covered);
        }
        Events::BLOCKS
    }

    fn on_block(&mut self, host: &mut dyn Host, block: &Block, _: Option<u64>) -> Result<Verdict, Interrupt> {
        // Looking first leaves the set shared with other states while nothing is new.
        if let Some(covered) = self.known.get(block)
            && !host.data::<Visited>().is_some_and(|visited| visited.0.contains(covered))
        {
            host.data_mut::<Visited>().0.insert(*covered);
        }
        Ok(Verdict::Continue)
    }

    fn on_path_end(&mut self, view: &mut dyn View, _: &Ending) {
        if let Err(error) = self.write_json(view.state_id(), &view.data().unwrap_or(&Visited::default()).0) {
            view.fail(&error.to_string());
        }
    }

    fn flush(&mut self) -> PluginResult<()> {
        if std::mem::replace(&mut self.flushed, self.covered.len()) < self.covered.len() {
            shares::write(self)?;
        }
        Ok(())
    }

    fn finish(&mut self, _: &Statistics) -> PluginResult<()> {
        Ok(self.write_all()?)
    }

    /// Each path's file stays in its worker's folder.
    fn can_share(&self) -> bool {
        !self.per_state
    }

    fn gather(&mut self, shares: &Shares) -> PluginResult<Option<Json>> {
        self.folder = shares.folder.to_owned();
        shares::add(self, shares.folder)?;
        shares.parts.iter().try_for_each(|part| shares::add(self, part))?;
        self.write_all()?;
        for name in [shares::FILE, LCOV, DRCOV].into_iter().chain((!self.per_state).then_some("tbcoverage-0.json")) {
            shares.parts.iter().for_each(|part| _ = fs::remove_file(part.join(name)));
        }
        Ok(self.summary())
    }

    fn summary(&self) -> Option<Json> {
        let modules = self.modules.iter().enumerate();
        let blocks: Json = modules.map(|(number, module)| (&module.name, self.blocks_of(number).count())).collect();
        Some(json!({ "blocks": blocks }))
    }
}
