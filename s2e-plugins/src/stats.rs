//! `stats.csv`: a row of figures each second, and one at the end.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use s2e_core::Statistics;
use s2e_core::memory::PAGE_SIZE;
use s2e_core::plugin::{Events, Plugin, PluginResult, Setup};

use crate::output::cannot_write;

/// Writes `stats.csv`. A column that S2E has too goes by S2E's name.
#[derive(Default)]
pub struct Stats {
    file: Option<(PathBuf, File, Instant)>,
}

fn columns(statistics: &Statistics, started: Instant) -> [(&'static str, u64); 13] {
    let solver = &statistics.solver;
    [
        ("WallTime", started.elapsed().as_micros() as u64),
        ("CompletedPaths", statistics.paths),
        ("Forks", statistics.forks),
        ("WaitingStates", statistics.waiting),
        ("Instructions", statistics.instructions),
        ("CompiledInstructions", statistics.compiled_instructions),
        ("TranslatedBlocksCount", statistics.blocks_covered),
        ("Queries", solver.queries()),
        ("QueryCacheHits", solver.cache),
        ("QueriesBoolector", solver.boolector),
        ("QueriesUnknown", solver.unknown),
        ("SolverTime", solver.boolector_time.as_micros() as u64),
        ("MemoryUsage", resident_bytes().unwrap_or(0)),
    ]
}

fn resident_bytes() -> Option<u64> {
    Some(std::fs::read_to_string("/proc/self/statm").ok()?.split_whitespace().nth(1)?.parse::<u64>().ok()? * PAGE_SIZE)
}

impl Stats {
    fn write_row(&mut self, statistics: &Statistics, cell: fn((&str, u64)) -> String) -> PluginResult<()> {
        let Some((path, file, started)) = &mut self.file else { return Ok(()) };
        let row = columns(statistics, *started).map(cell).join(",") + "\n";
        Ok(file.write_all(row.as_bytes()).map_err(cannot_write(path))?)
    }
}

impl Plugin for Stats {
    fn name(&self) -> &str {
        crate::names::STATS
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::TIMER);
        let path = setup.folder()?.join("stats.csv");
        let file = File::create(&path).map_err(cannot_write(&path))?;
        self.file = Some((path, file, Instant::now()));
        self.write_row(&Statistics::default(), |(name, _)| name.into())
    }

    fn on_timer(&mut self, statistics: &Statistics) -> PluginResult<()> {
        self.write_row(statistics, |(_, value)| value.to_string())
    }

    fn can_share(&self) -> bool {
        false
    }

    fn finish(&mut self, statistics: &Statistics) -> PluginResult<()> {
        self.on_timer(statistics)
    }
}
