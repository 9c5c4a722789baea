//! Runs guest code until something happens, each block on the tier that suits it.

mod code;
mod hot;

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use code::CodeCache;
use hot::HotCode;

use crate::bypass::Bypass;
use crate::interpret::{Cpu, Event, Interpreter, Planned};
use crate::ir::Block;
use crate::memory::Memory;
use crate::path::Interrupt;
use crate::registers::Registers;
use crate::solver::Timed;

/// What an instruction costs on each tier, in the time of a compiled one.
const INTERPRETED_COST: u64 = 16;
const SYMBOLIC_COST: u64 = 64;
/// After so many concrete instructions, it pays to fill the JIT's table of addresses, which each fork empties.
const LONG_STREAK: u64 = 1024;
/// Code that writes code could fill memory with blocks. Past this many, all are lifted anew.
const MOST_BLOCKS: usize = 1 << 20;

/// How far a run may go. It is updated as the run goes on.
pub(crate) struct Budget {
    /// The instructions that the path has finished.
    pub retired: u64,
    /// The run stops at the first end of a block where `retired` has reached this.
    pub most_retired: u64,
    /// What is left of the time slice, in compiled instructions.
    pub slice: i64,
    /// The value of `retired` at which a watched address was already reported.
    pub reported: Option<u64>,
}

/// Why a run ended.
pub(crate) enum Halt {
    Event(Event),
    /// The program counter is at a watched address.
    Watched,
    /// The budget is used up, or the run was cancelled.
    Budget,
}

/// Something that happened during a run, for the history.
pub(crate) enum Note {
    /// These instructions ran, probably for the first time.
    Reached(Range<u64>),
    /// The solver worked for a block whose last instruction to run is at this address.
    Solved(u64, Timed),
}

/// The interpreter, the JIT, and the code that they share.
#[derive(Default)]
pub(crate) struct Processor {
    code: CodeCache,
    interpreter: Interpreter,
    hot: HotCode,
    /// Instructions since the last that touched a term.
    concrete_streak: u64,
    /// Of all the instructions that it has run, those that ran compiled.
    pub compiled_instructions: u64,
    /// Whoever runs it empties this.
    pub notes: Vec<Note>,
}

impl Processor {
    /// One that compiles every block once it has run so often.
    #[cfg(test)]
    pub fn compiling_after(runs: u32) -> Self {
        Self { hot: HotCode::eager(runs), ..Self::default() }
    }

    #[cfg(test)]
    pub fn never_compiling() -> Self {
        Self { hot: HotCode::never(), ..Self::default() }
    }

    pub fn run(&mut self, cpu: &mut Cpu, budget: &mut Budget, cancel: &AtomicBool) -> Halt {
        if self.code.blocks.len() > MOST_BLOCKS || self.hot.is_full() {
            self.code.forget();
            self.hot.forget();
        }
        let (mut may_compile, mut previous, mut solved) = (true, None, cpu.decider.work());
        loop {
            if budget.slice <= 0 || budget.retired >= budget.most_retired || cancel.load(Ordering::Relaxed) {
                return Halt::Budget;
            }
            let id = self.code.find_after(previous.take(), cpu.registers, cpu.memory);
            if self.code.blocks[id].halts(cpu) && budget.reported != Some(budget.retired) {
                if let Some(reached) = self.code.blocks[id].reach(0) {
                    self.notes.push(Note::Reached(reached));
                }
                return Halt::Watched;
            }

            if may_compile && let Some(left) = self.hot.run(&mut self.code, id, cpu, budget) {
                self.compiled_instructions += left.retired;
                self.concrete_streak += left.retired;
                budget.retired += left.retired;
                budget.slice -= (left.retired + INTERPRETED_COST) as i64;
                may_compile = !left.needs_interpreter;
                continue;
            }

            let code = &mut self.code.blocks[id];
            let ran = match self.hot.jit.as_mut().filter(|_| self.concrete_streak >= LONG_STREAK) {
                Some(jit) => self.interpreter.run_with(&code.block, cpu, jit.shortcut()),
                None => self.interpreter.run(&code.block, cpu),
            };
            let retired = ran.retired as u64;
            budget.retired += retired;
            (may_compile, previous) = (true, Some(id));
            if let Some(reached) = code.reach(ran.retired) {
                self.notes.push(Note::Reached(reached));
            }
            if ran.touched_terms {
                if let Some(timed) = cpu.decider.take_timed() {
                    let last = code.block.instructions.get(ran.retired).or(code.block.instructions.last());
                    self.notes.push(Note::Solved(last.map_or(code.block.address, |last| last.address), timed));
                }
                self.concrete_streak = 0;
                let before = std::mem::replace(&mut solved, cpu.decider.work());
                budget.slice -= (retired * SYMBOLIC_COST + solved - before) as i64;
            } else {
                self.concrete_streak += retired;
                budget.slice -= (retired * INTERPRETED_COST) as i64;
                if ran.event.is_none() {
                    self.hot.note_run(code);
                }
            }
            if let Some(event) = ran.event {
                return Halt::Event(event);
            }
        }
    }

    /// From now on, a fault finds the same flags on each tier. That costs time, and only a handler could tell.
    #[inline]
    pub fn keep_flags_for_faults(&mut self) {
        if !std::mem::replace(&mut self.hot.faults_see_flags, true) {
            self.code.blocks.iter_mut().for_each(|code| code.compiled = None);
            self.hot.forget();
        }
    }

    /// Makes runs halt before the instruction at `address`.
    pub fn watch(&mut self, address: u64) {
        self.watch_unless(address, None);
    }

    /// Like [`Self::watch`], but a run that passes `bypass` may go on.
    pub fn watch_unless(&mut self, address: u64, bypass: Option<&Rc<Bypass>>) {
        if self.code.watch(address, bypass) {
            self.hot.forget();
        }
    }

    /// Whether any path has got to the block around the instruction at `address`.
    pub fn is_covered(&self, address: u64) -> bool {
        self.code.is_covered(address)
    }

    /// The instructions that were covered since the last call, each with whether it was the first of its block.
    pub fn take_newly_covered(&mut self) -> Vec<(u64, bool)> {
        std::mem::take(&mut self.code.newly_covered)
    }

    /// Counts instructions as covered that another processor has got to.
    pub fn cover(&mut self, addresses: &[u64]) {
        self.code.covered.extend(addresses);
    }

    /// How many blocks paths have got to.
    pub fn covered_blocks(&self) -> u64 {
        self.code.covered_blocks
    }
}

/// What plugins need.
impl Processor {
    /// One whose blocks are single instructions.
    pub fn stepping() -> Box<Self> {
        let mut processor = Box::<Self>::default();
        (processor.code.steps, processor.hot) = (true, HotCode::never());
        processor
    }

    /// The memory accesses of the next instruction, on a [stepping](Self::stepping) processor.
    pub fn rehearse(&mut self, cpu: &mut Cpu, with_values: bool) -> Result<Vec<Planned>, Interrupt> {
        let id = self.next_block(cpu.registers, cpu.memory);
        self.interpreter.rehearse(&self.code.blocks[id].block, cpu, with_values)
    }

    /// Whether [`Self::watch`] was called for `address`.
    pub fn is_watched(&self, address: u64) -> bool {
        self.code.is_watched(address)
    }

    /// Makes runs halt before each block until [`Self::annotate`] releases it.
    pub fn watch_new_blocks(&mut self) {
        self.code.watches_new_blocks = true;
        self.code.forget();
        self.hot.forget();
    }

    /// The block that runs next, and the note on it.
    pub fn inspect(&mut self, registers: &Registers, memory: &Memory) -> (&Block, Option<Rc<dyn Any>>) {
        let id = self.next_block(registers, memory);
        (&self.code.blocks[id].block, self.code.blocks[id].note.clone())
    }

    /// Puts a note on the block that runs next, and says whether runs go on halting before it.
    pub fn annotate(&mut self, registers: &Registers, memory: &Memory, note: Rc<dyn Any>, halts: bool) {
        let (id, halts) = (self.next_block(registers, memory), halts || self.code.always_halts_at(registers.pc));
        (self.code.blocks[id].note, self.code.blocks[id].watched) = (Some(note), halts);
    }

    fn next_block(&mut self, registers: &Registers, memory: &Memory) -> code::BlockId {
        self.code.find(registers, memory)
    }
}
