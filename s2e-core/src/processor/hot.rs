//! Decides what is worth compiling, and what the compiler may take for granted about the code around a block.

use smallvec::SmallVec;

use super::Budget;
use super::code::{BlockId, Code, CodeCache};
use crate::interpret::Cpu;
use crate::ir::{Block, Destination, Exit};
use crate::jit::{Compiled, Jit, Left, Request};
use crate::memory::Memory;

/// Compiling a block takes about as long as interpreting it this often.
const HOT_RUNS: u32 = 16;
/// Setting up the compiler takes about as long as interpreting this many instructions.
const FIRST_COST: u64 = 20_000;
/// How many blocks ahead an instruction is sought that overwrites the flags.
const FLAGS_HORIZON: u32 = 3;

pub(super) struct HotCode {
    /// Made on first need. It stays `None` on a host that allows no new code.
    pub jit: Option<Jit>,
    /// How many more concrete instructions are interpreted before that.
    patience: u64,
    hot_runs: u32,
    pub faults_see_flags: bool,
}

impl Default for HotCode {
    fn default() -> Self {
        Self { jit: None, patience: FIRST_COST, hot_runs: HOT_RUNS, faults_see_flags: false }
    }
}

impl HotCode {
    /// One that compiles a block once it has run `hot_runs` times.
    #[cfg(test)]
    pub fn eager(hot_runs: u32) -> Self {
        Self { patience: 0, hot_runs, ..Self::default() }
    }

    pub fn never() -> Self {
        Self { patience: u64::MAX, ..Self::default() }
    }

    /// Drops all compiled code, because the blocks that it came from are gone.
    pub fn forget(&mut self) {
        self.jit = None;
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.jit.as_ref().is_some_and(Jit::is_full)
    }

    /// Notes that all of `code` was interpreted.
    #[inline]
    pub fn note_run(&mut self, code: &mut Code) {
        self.patience = self.patience.saturating_sub(code.block.instructions.len() as u64);
        code.runs = code.runs.saturating_add(1);
    }

    /// Runs compiled code from block `id` on, if there is some or it is time to make some.
    #[inline]
    pub fn run(&mut self, code: &mut CodeCache, id: BlockId, cpu: &mut Cpu, budget: &Budget) -> Option<Left> {
        let compiled = match code.blocks[id].compiled {
            Some(compiled) => compiled,
            None if code.blocks[id].runs >= self.hot_runs && self.patience == 0 => self.compile(code, id, cpu)?,
            None => return None,
        };
        let (jit, this) = (self.jit.as_mut()?, &code.blocks[id]);
        // A watched block is entered through the executor each time.
        if !this.watched {
            jit.open(compiled, &this.block);
        }
        let is_in = |memory: &Memory| {
            code.blocks[id].premises.clone().into_iter().all(|it| code.blocks[it as BlockId].is_fixed_in(memory))
        };
        let fuel = (budget.most_retired - budget.retired).min(budget.slice as u64);
        jit.run(compiled, cpu.registers, cpu.memory, fuel, is_in)
    }

    #[cold]
    fn compile(&mut self, code: &mut CodeCache, id: BlockId, cpu: &Cpu) -> Option<Compiled> {
        let this = &mut code.blocks[id];
        if !matches!(this.block.exit, Exit::Jump(..) | Exit::Branch(..)) || !this.is_fixed_in(cpu.memory) {
            return None;
        }
        let mut without_flags = successors(&this.block);
        let mut outlook = Outlook { code, cpu, faults_see_flags: self.faults_see_flags, premises: SmallVec::new() };
        without_flags.retain(|&mut next| outlook.overwrites_flags(next, FLAGS_HORIZON));
        let (premises, this) = (outlook.premises, &code.blocks[id]);
        let runs_at = |address| code.at(address).map(|id| u64::from(code.blocks[id].runs)).sum::<u64>();
        let request = Request {
            block: &this.block,
            bypass: this.bypass.as_ref().filter(|bypass| bypass.registers(this.bitness).is_none()),
            without_flags: &without_flags,
            is_mostly_taken: matches!(this.block.exit, Exit::Branch(_, to) if runs_at(to) > runs_at(this.block.end)),
        };
        if self.jit.is_none() {
            self.jit = Jit::new();
            self.patience = if self.jit.is_some() { 0 } else { u64::MAX };
        }
        let compiled = self.jit.as_mut().filter(|jit| !jit.is_full())?.compile(&request, !this.watched);
        (code.blocks[id].compiled, code.blocks[id].premises) = (Some(compiled), premises);
        Some(compiled)
    }
}

/// The addresses where a block goes on, unless it computes them.
fn successors(block: &Block) -> SmallVec<[u64; 2]> {
    match block.exit {
        Exit::Jump(Destination::Direct(target), _) => [target][..].into(),
        Exit::Branch(_, taken) => [taken, block.end].into(),
        _ => SmallVec::new(),
    }
}

/// Looks at the code after a block.
struct Outlook<'a, 'c> {
    code: &'a mut CodeCache,
    cpu: &'a Cpu<'c>,
    faults_see_flags: bool,
    /// The blocks that the answers rest on.
    premises: SmallVec<[u32; 4]>,
}

impl Outlook<'_, '_> {
    /// Whether the code at `address` overwrites the flags within `horizon` blocks, before anything sees them.
    fn overwrites_flags(&mut self, address: u64, horizon: u32) -> bool {
        let mut candidates = SmallVec::<[BlockId; 2]>::from_iter(self.code.at(address)).into_iter();
        let fits = |it: &mut Code| it.bitness == self.cpu.registers.bitness && it.is_fixed_in(self.cpu.memory);
        let Some(id) = candidates.find(|&id| fits(&mut self.code.blocks[id])) else { return false };
        let Code { block, watched, bypass, .. } = &*self.code.blocks[id];
        let is_seen = block.entry_flags.is_some() || block.can_skip() || self.faults_see_flags && block.faults_early();
        if is_seen || *watched || bypass.is_some() {
            return false;
        }
        self.premises.push(id as u32);
        let next = successors(block);
        block.kills_flags
            || horizon > 1 && !next.is_empty() && next.iter().all(|&it| self.overwrites_flags(it, horizon - 1))
    }
}
