//! Measures how far a state is from what the run looks for.

use std::ops::Range;

use super::graph::Graph;
use crate::linux::{Location, Machine, Module};
use crate::memory::Region;

/// Reading this many bytes of code takes about as long as a fork. A run that ends soon never reads the code.
const BYTES_PER_FORK: u64 = 4096;

#[derive(Default)]
pub(super) struct Compass {
    pub locations: Vec<Location>,
    /// A text leads to the instructions that name the constant in which it stands.
    pub texts: Vec<Vec<u8>>,
    forks: u64,
    /// It is drawn again after this many forks if it leads nowhere, since a library may have come in the meantime.
    chart_due: u64,
    chart: Option<Chart>,
}

struct Chart {
    program: Module,
    /// The code of the program, and of the libraries that hold a goal.
    parts: Vec<(Graph, Vec<Option<u32>>)>,
}

impl Compass {
    pub fn has_goals(&self) -> bool {
        !self.locations.is_empty() || !self.texts.is_empty()
    }

    /// The distance of a state that has just forked. Outside the charted code it stays what it was `before`.
    pub fn distance(&mut self, machine: &Machine, before: Option<u32>) -> Option<u32> {
        let program = machine.modules().first()?;
        self.forks += 1;
        if self.forks > self.chart_due.max((program.range().end - program.range().start) / BYTES_PER_FORK) {
            let chart = self.draw(machine, program);
            let leads_somewhere = chart.parts.first().is_some_and(|(_, all)| all.iter().any(Option::is_some));
            self.chart_due = if leads_somewhere { u64::MAX } else { self.forks.saturating_mul(16) };
            self.chart = Some(chart);
        }
        let chart = self.chart.as_ref().filter(|chart| chart.program == *program)?;
        let here = |(graph, distances): &(Graph, Vec<_>)| Some(distances[graph.node_at(machine.registers.pc)?]);
        chart.parts.iter().find_map(here).unwrap_or(before)
    }

    fn draw(&self, machine: &Machine, program: &Module) -> Chart {
        let sites = self.locations.iter().flat_map(|it| [machine.resolve(it), it.copies_in(program)].concat());
        let mut goals: Vec<u64> = sites.map(|site| site.address).collect();
        let strings = self.strings(machine, program);
        let is_charted = |module: &&Module| *module == program || goals.iter().any(|it| module.range().contains(it));
        let charted: Vec<_> = machine.modules().iter().filter(is_charted).collect();
        let code = charted.iter().flat_map(|it| regions(machine, it)).filter(|region| region.permissions.execute);
        let mut note = |instruction, named| {
            goals.extend(strings.iter().any(|string| string.contains(&named)).then_some(instruction));
        };
        let graphs: Vec<_> = code.map(|region| Graph::read(machine, region.range.clone(), &mut note)).collect();
        let measured = |graph: Graph| {
            let distances = graph.distances(&goals, &machine.memory, machine.bitness().bits() as usize / 8);
            (graph, distances)
        };
        Chart { program: program.clone(), parts: graphs.into_iter().map(measured).collect() }
    }

    /// For each place where the program's constants hold a text: the addresses from the start of that string to the text.
    fn strings(&self, machine: &Machine, program: &Module) -> Vec<Range<u64>> {
        const MOST_PLACES: usize = 64;
        let mut strings = Vec::new();
        for Region { range, .. } in
            regions(machine, program).filter(|it| !self.texts.is_empty() && !it.permissions.write)
        {
            let bytes = machine.memory.read(range.start, (range.end - range.start) as usize).unwrap_or_default();
            let bytes = bytes.as_concrete().unwrap_or_default();
            // A compiler drops the line's end when it turns `printf` into `puts`.
            for text in self.texts.iter().map(|text| text.trim_ascii()).filter(|text| !text.is_empty()) {
                let places = bytes.windows(text.len()).enumerate().filter(|(_, window)| *window == text);
                for (place, _) in places.take(MOST_PLACES) {
                    let first = bytes[..place].iter().rposition(|&byte| byte == 0).map_or(0, |zero| zero + 1);
                    strings.push(range.start + first as u64..range.start + place as u64 + 1);
                }
            }
        }
        strings
    }
}

fn regions<'a>(machine: &'a Machine, module: &Module) -> impl Iterator<Item = &'a Region> + use<'a> {
    let range = module.range();
    machine.memory.regions().iter().filter(move |it| range.contains(&it.range.start) && it.has_file_bytes())
}
