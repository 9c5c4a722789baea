//! Decides what is worth compiling, and finds compiled code that can run.
//!
//! Interpreting concrete code earns credit, and compiling spends it. So the JIT never takes much longer than the
//! interpreter did before it, however large or short-lived the program is.

use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Budget;
use super::code::{BlockId, Code, CodeCache};
use crate::interpret::Cpu;
use crate::ir::{Destination, Exit, JumpKind};
use crate::jit::{self, Jit, Left, Node};
use crate::registers::SlotSet;

/// How often a block is interpreted between two thoughts of compiling it.
const HOT_RUNS: u32 = 1024;
/// Compiling an instruction takes about as long as interpreting this many.
const COMPILE_COST: i64 = 1000;
/// What setting up Cranelift, and each region by itself, costs in the same unit.
const FIRST_COST: i64 = 400_000;
const REGION_COST: i64 = 8_000;
const MOST_INSTRUCTIONS: usize = 600;
/// The most regions that start at one block. They differ in the symbolic registers that they keep clear of.
const MOST_ENTRIES: usize = 6;
const MOST_TARGETS: usize = 128;
const DOORS: usize = 4096;

struct Region {
    compiled: jit::Compiled,
    blocks: Vec<BlockId>,
    touched: SlotSet,
    checked_for: u64,
}

/// An entry of a region, with all that it takes to go there straight from another.
#[derive(Clone, Copy)]
struct Door {
    address: u64,
    code_version: u64,
    touched: SlotSet,
    compiled: jit::Compiled,
    entry: u32,
}

fn door_for(address: u64) -> usize {
    (address ^ address >> DOORS.ilog2()) as usize % DOORS
}

pub(super) struct HotCode {
    /// Made on first need. It stays `None` on a host that Cranelift does not know.
    pub jit: Option<Jit>,
    /// By a hash of their address. It is empty until there is a region.
    doors: Vec<Option<Door>>,
    regions: Vec<Region>,
    credit: i64,
    hot_runs: u32,
    /// How many concrete instructions in a row must have run before compiled code is tried.
    pub least_streak: u64,
}

impl Default for HotCode {
    fn default() -> Self {
        Self {
            jit: None,
            doors: Vec::new(),
            regions: Vec::new(),
            credit: -FIRST_COST,
            hot_runs: HOT_RUNS,
            least_streak: 24,
        }
    }
}

impl HotCode {
    #[cfg(test)]
    pub fn eager() -> Self {
        Self { credit: i64::MAX / 2, hot_runs: 0, least_streak: 0, ..Self::default() }
    }

    /// Drops all compiled code, because the blocks that it came from are gone.
    pub fn forget(&mut self) {
        self.regions.clear();
        self.doors.clear();
        self.jit = None;
    }

    /// Notes that `code` was interpreted, and where it went.
    #[inline]
    pub fn note_run(&mut self, code: &mut Code, retired: u64, next: Option<u64>) {
        self.credit += retired as i64 + 1;
        code.runs = code.runs.saturating_add(1);
        if let (Exit::Jump(Destination::Computed(_), _), Some(target)) = (&code.block.exit, next)
            && code.targets.len() < MOST_TARGETS
            && !code.targets.contains(&target)
        {
            code.targets.push(target);
        }
    }

    /// Runs compiled code from block `id` on, if there is some or it is time to make some.
    #[inline]
    pub fn run(&mut self, code: &mut CodeCache, id: BlockId, cpu: &mut Cpu, budget: &Budget) -> Option<Left> {
        let (runs, no_entries) = (code.blocks[id].runs, code.blocks[id].entries.is_empty());
        let is_due = runs >= self.hot_runs && runs.is_multiple_of(self.hot_runs.max(1)) && self.credit > 0;
        if no_entries && !is_due {
            return None;
        }
        // Compiled code looks at its fuel only in loops, so the last stretch before the limit is interpreted.
        let allowed = (budget.most_retired - budget.retired).checked_sub(2 * MOST_INSTRUCTIONS as u64)?;
        let (region, entry) = match self.usable_entry(code, id, cpu) {
            Some(found) => found,
            None if is_due => self.compile(code, id, cpu)?,
            None => return None,
        };
        let fuel = allowed.min(budget.slice as u64) as i64;
        let Region { compiled, touched, checked_for: code_version, .. } = self.regions[region as usize];
        let mut door = Door { address: cpu.registers.pc, code_version, touched, compiled, entry };
        self.doors.resize(DOORS, None);
        if !code.blocks[id].watched {
            self.doors[door_for(door.address)] = Some(door);
        }
        let (jit, mut retired) = (self.jit.as_mut()?, 0);
        loop {
            let left = jit.run(&door.compiled, door.entry, cpu.registers, cpu.memory, fuel - retired as i64);
            retired += left.retired;
            let goes_on = !left.needs_interpreter && left.retired > 0 && (retired as i64) < fuel;
            match &self.doors[door_for(cpu.registers.pc)] {
                Some(next)
                    if goes_on
                        && (next.address, next.code_version) == (cpu.registers.pc, code_version)
                        && !next.touched.meets(cpu.registers.symbolic()) =>
                {
                    door = *next;
                }
                _ => return Some(Left { retired, ..left }),
            }
        }
    }

    #[inline]
    fn usable_entry(&mut self, code: &mut CodeCache, id: BlockId, cpu: &Cpu) -> Option<(u32, u32)> {
        (0..code.blocks[id].entries.len()).rev().find_map(|position| {
            let (number, entry) = code.blocks[id].entries[position];
            let (region, version) = (&mut self.regions[number as usize], cpu.memory.code_version());
            if region.touched.meets(cpu.registers.symbolic()) {
                return None;
            }
            if region.checked_for != version {
                region.blocks.iter().all(|&block| code.blocks[block].is_fixed_in(cpu.memory)).then_some(())?;
                region.checked_for = version;
            }
            Some((number, entry))
        })
    }

    #[cold]
    fn compile(&mut self, code: &mut CodeCache, head: BlockId, cpu: &Cpu) -> Option<(u32, u32)> {
        if code.blocks[head].entries.len() >= MOST_ENTRIES || !can_compile(&mut code.blocks[head], cpu) {
            return None;
        }
        let blocks = self.gather(code, head, cpu);
        let instructions: usize = blocks.iter().map(|&id| code.blocks[id].block.instructions.len()).sum();
        self.credit -= REGION_COST + instructions as i64 * COMPILE_COST;
        blocks.iter().for_each(|&id| code.blocks[id].copies = code.blocks[id].copies.saturating_add(1));

        let nodes = link(code, &blocks);
        let entries: Vec<usize> = (0..nodes.len()).filter(|&position| nodes[position].is_entry).collect();
        if self.jit.is_none() {
            self.jit = Jit::new();
        }
        let compiled = self.jit.as_mut()?.compile(&nodes)?;
        let number = self.regions.len() as u32;
        for (entry, position) in (0..).zip(entries) {
            let entries = &mut code.blocks[blocks[position]].entries;
            if entries.len() < MOST_ENTRIES / 2 || entry == 0 {
                entries.push((number, entry));
            }
        }
        let touched = blocks.iter().fold(SlotSet::default(), |all, &id| all.union(code.blocks[id].block.touched));
        self.regions.push(Region { compiled, blocks, touched, checked_for: cpu.memory.code_version() });
        Some((number, 0))
    }

    /// The blocks that run with `head`, the most often run first.
    fn gather(&self, code: &mut CodeCache, head: BlockId, cpu: &Cpu) -> Vec<BlockId> {
        let least_runs = (self.hot_runs / 32).min(code.blocks[head].runs);
        let (mut blocks, mut instructions) = (Vec::new(), 0);
        let mut seen = FxHashSet::from_iter([head]);
        let mut waiting = BinaryHeap::from([(u32::MAX, head)]);
        while let Some((_, id)) = waiting.pop().filter(|_| instructions < MOST_INSTRUCTIONS) {
            blocks.push(id);
            let this = &code.blocks[id];
            instructions += this.block.instructions.len();
            // A return is followed only to the calls that are in the region.
            let onward: Vec<u64> = match this.block.exit {
                Exit::Jump(_, JumpKind::Return) => Vec::new(),
                Exit::Jump(_, JumpKind::Call) => successors(this).chain([this.block.end]).collect(),
                _ => successors(this).collect(),
            };
            for next in onward.into_iter().flat_map(|address| code.at(address)).collect::<Vec<_>>() {
                let candidate = &mut code.blocks[next];
                if candidate.runs >= least_runs
                    && !candidate.watched
                    && is_worth_another_copy(candidate)
                    && can_compile(candidate, cpu)
                    && seen.insert(next)
                {
                    waiting.push((candidate.runs, next));
                }
            }
        }
        blocks
    }
}

/// A copy of a block spares a trip between two regions. That matters little beside a long block.
fn is_worth_another_copy(code: &Code) -> bool {
    code.copies < if code.block.instructions.len() < 32 { 6 } else { 1 }
}

fn can_compile(code: &mut Code, cpu: &Cpu) -> bool {
    matches!(code.block.exit, Exit::Jump(..) | Exit::Branch(..))
        && code.bitness == cpu.registers.bitness
        && !code.block.touched.meets(cpu.registers.symbolic())
        && code.is_fixed_in(cpu.memory)
}

/// The addresses where a block is known to go on.
fn successors(code: &Code) -> impl Iterator<Item = u64> {
    let direct = match code.block.exit {
        Exit::Jump(Destination::Direct(target), _) => [Some(target), code.block.can_skip().then_some(code.block.end)],
        Exit::Branch(_, taken) => [Some(taken), Some(code.block.end)],
        _ => [None, None],
    };
    direct.into_iter().flatten().chain(code.targets.iter().copied())
}

/// The blocks of a region as a graph. The first, and each that a call returns to, is an entry.
fn link<'a>(code: &'a CodeCache, blocks: &[BlockId]) -> Vec<Node<'a>> {
    let positions: FxHashMap<BlockId, usize> = blocks.iter().copied().zip(0..).collect();
    let is_call = |code: &&Code| matches!(code.block.exit, Exit::Jump(_, JumpKind::Call));
    let members = || blocks.iter().map(|&id| &code.blocks[id]);
    let return_sites: FxHashSet<u64> = members().filter(is_call).map(|call| call.block.end).collect();
    let node = |(position, this): (usize, &'a Code)| {
        let mut next: Vec<usize> = successors(this)
            .flat_map(|address| code.at(address))
            .filter_map(|id| positions.get(&id).copied())
            .collect();
        // A watched block can only be the first, and is entered through the executor each time.
        next.retain(|&next| !code.blocks[blocks[next]].watched);
        next.sort_unstable();
        next.dedup();
        let bypass = this.bypass.as_ref().filter(|bypass| !this.watched && bypass.registers(this.bitness).is_none());
        Node { block: &this.block, bypass, next, is_entry: position == 0 || return_sites.contains(&this.block.address) }
    };
    members().enumerate().map(node).collect()
}
