//! The blocks that have been lifted, shared by all paths.
//!
//! A block is found by its address, its mode and its entry flags, and is used only where memory holds the bytes that it was
//! lifted from. Comparing them is skipped while the memory's code version stays the same.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::bypass::{Bypass, Glance};
use crate::interpret::Cpu;
use crate::ir::Block;
use crate::jit::Compiled;
use crate::memory::{Access, Memory};
use crate::registers::{Registers, Slot};
use crate::x86::{self, Bitness, LiftOptions};

/// How many bytes the lifter is given. It ends the block where they run out.
const FETCHED: usize = 256;

pub(super) type BlockId = usize;

/// A block, and what has been seen of it.
pub(super) struct Code {
    pub block: Block,
    pub bitness: Bitness,
    bytes: Box<[u8]>,
    /// A code version at which `bytes` were in memory and could not be written.
    checked_for: Option<u64>,
    /// The blocks that came next, the latest first. They are guesses.
    followers: [u32; 2],
    /// Another block at the same address.
    alternative: Option<BlockId>,
    /// It was lifted from memory that can be written, and is one instruction, which may change the next.
    writable: bool,
    /// The executor wants to know when a path gets here.
    pub watched: bool,
    /// It wants to know that only of the paths that fail this test.
    pub bypass: Option<Rc<Bypass>>,
    /// What the executor has noted about it.
    pub note: Option<Rc<dyn Any>>,
    /// How many of its instructions some path has begun, or `usize::MAX` for all.
    begun: usize,
    /// How often it was interpreted without touching a term.
    pub runs: u32,
    pub compiled: Option<Compiled>,
    /// The later blocks that must be in memory too, for the compiled code to be right.
    pub premises: SmallVec<[u32; 4]>,
}

impl Code {
    /// Whether the executor wants to know that `cpu` has got here.
    #[inline]
    pub fn halts(&self, cpu: &Cpu) -> bool {
        self.watched || self.bypass.as_ref().is_some_and(|it| !it.passes(&Glance::new(cpu.registers, cpu.memory)))
    }

    /// Whether it was lifted for this address, this mode and these flags.
    #[inline]
    fn suits(&self, registers: &Registers) -> bool {
        self.block.address == registers.pc
            && self.bitness == registers.bitness
            && self.block.accepts_flags(registers.word(Slot::FLAGS_KIND))
    }

    /// Whether `memory` holds this code, and cannot change it behind the code version's back.
    #[inline]
    pub fn is_fixed_in(&mut self, memory: &Memory) -> bool {
        self.checked_for == Some(memory.code_version()) || (!self.writable && self.compare(memory))
    }

    /// Notes that a path has finished `retired` instructions and is at the next. If none has got so far before, it gives
    /// the addresses up to and with that one.
    #[inline]
    pub fn reach(&mut self, retired: usize) -> Option<Range<u64>> {
        (retired >= self.begun).then(|| {
            let next = self.block.instructions.get(retired + 1);
            self.begun = next.map_or(usize::MAX, |_| retired + 1);
            self.block.address..next.map_or(self.block.end, |next| next.address)
        })
    }

    #[cold]
    fn compare(&mut self, memory: &Memory) -> bool {
        // A block that is cut short depends on what follows it, too.
        let (bytes, writable) = fetch(memory, self.block.address, self.bytes.len() + usize::from(self.is_cut_short()));
        let same = writable == self.writable && *bytes == *self.bytes;
        if same && !writable {
            self.checked_for = Some(memory.code_version());
        }
        same
    }

    fn is_cut_short(&self) -> bool {
        self.block.exit == crate::ir::Exit::Truncated
    }
}

/// Up to `most` bytes of concrete code at `address`, and whether any of them can be written.
fn fetch(memory: &Memory, address: u64, most: usize) -> (Vec<u8>, bool) {
    let length = memory
        .check(address, most as u64, Access::Execute)
        .map_or_else(|fault| fault.address.wrapping_sub(address) as usize, |()| most);
    let bytes = memory.read(address, length).unwrap_or_default();
    let bytes = match bytes.as_concrete() {
        Some(all) => all.to_vec(),
        None => bytes.iter().map_while(|byte| Some(byte.as_concrete()? as u8)).collect(),
    };
    let writable = !memory.is_constant(address..address + length as u64);
    (bytes, writable)
}

#[derive(Default)]
pub(super) struct CodeCache {
    #[expect(clippy::vec_box, reason = "a large program would pay more for moving them as the list grows")]
    pub blocks: Vec<Box<Code>>,
    latest_at: FxHashMap<u64, BlockId>,
    watched: FxHashMap<u64, Option<Rc<Bypass>>>,
    /// The address of each instruction that was ever lifted, which happens when a path gets to its block.
    pub covered: FxHashSet<u64>,
    /// The same in order, each with whether it was the first new one of its block. Whoever shares them takes them.
    pub newly_covered: Vec<(u64, bool)>,
    /// How many blocks had an instruction that was new.
    pub covered_blocks: u64,
    /// Each block is one instruction.
    pub steps: bool,
    /// A block is watched until it has a note that releases it.
    pub watches_new_blocks: bool,
}

impl CodeCache {
    /// The block for running at the program counter, lifted if need be.
    #[inline]
    pub fn find(&mut self, registers: &Registers, memory: &Memory) -> BlockId {
        let (address, bitness, flags_kind) = (registers.pc, registers.bitness, registers.word(Slot::FLAGS_KIND));
        let mut next = self.latest_at.get(&address).copied();
        while let Some(id) = next {
            let code = &mut self.blocks[id];
            if code.suits(registers) && (code.checked_for == Some(memory.code_version()) || code.compare(memory)) {
                return id;
            }
            next = code.alternative;
        }
        self.lift(address, bitness, flags_kind as u16, memory)
    }

    /// Like [`Self::find`], and quicker if `previous` has led there before.
    #[inline]
    pub fn find_after(&mut self, previous: Option<BlockId>, registers: &Registers, memory: &Memory) -> BlockId {
        let Some(previous) = previous else { return self.find(registers, memory) };
        let followers = self.blocks[previous].followers;
        let fits = |code: &Code| code.suits(registers) && code.checked_for == Some(memory.code_version());
        followers
            .into_iter()
            .map(|id| id as BlockId)
            .find(|&id| self.blocks.get(id).is_some_and(|it| fits(it)))
            .unwrap_or_else(|| {
                let id = self.find(registers, memory);
                self.blocks[previous].followers = [id as u32, followers[0]];
                id
            })
    }

    /// All the blocks that were lifted at `address`.
    pub fn at(&self, address: u64) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.latest_at.get(&address).copied(), |&id| self.blocks[id].alternative)
    }

    #[cold]
    fn lift(&mut self, address: u64, bitness: Bitness, entry_flags: u16, memory: &Memory) -> BlockId {
        let (mut bytes, may_change) = fetch(memory, address, FETCHED);
        let ends_before = |next| may_change || self.steps || self.is_watched(next);
        let options = LiftOptions { bitness, entry_flags, ends_before: &ends_before };
        let mut block = x86::lift(&bytes, address, &options);
        let bypass = self.watched.get(&address).cloned().flatten();
        // Compiled code runs only where the registers that it touches are concrete.
        bypass
            .iter()
            .flat_map(|it| it.registers(bitness))
            .flatten()
            .for_each(|register| block.touched.insert(register));
        if block.exit != crate::ir::Exit::Truncated {
            bytes.truncate(block.end.wrapping_sub(address) as usize);
        }
        if !bytes.is_empty() {
            let before = self.covered.len();
            for instruction in &block.instructions {
                if self.covered.insert(instruction.address) {
                    self.newly_covered.push((instruction.address, self.covered.len() == before + 1));
                }
            }
            self.covered_blocks += u64::from(self.covered.len() > before);
        }
        let id = self.blocks.len();
        let writable = !memory.is_constant(address..address + bytes.len() as u64);
        // The same code with other entry flags is the same block to the executor.
        let twin = self
            .at(address)
            .map(|id| &self.blocks[id])
            .find(|twin| twin.note.is_some() && twin.bitness == bitness && *twin.bytes == *bytes);
        let is_wanted = twin.map_or(self.watches_new_blocks, |twin| twin.watched);
        let note = twin.and_then(|twin| twin.note.clone());
        let mut code = Code {
            block,
            bitness,
            bytes: bytes.into(),
            checked_for: None,
            alternative: self.latest_at.insert(address, id),
            followers: [u32::MAX; 2],
            writable,
            watched: is_wanted || self.always_halts_at(address),
            bypass,
            note,
            begun: 0,
            runs: 0,
            compiled: None,
            premises: SmallVec::new(),
        };
        if code.is_cut_short() {
            code.writable = may_change;
        }
        code.checked_for = (!code.writable).then_some(memory.code_version());
        self.blocks.push(Box::new(code));
        id
    }

    pub fn is_covered(&self, address: u64) -> bool {
        self.covered.contains(&address)
    }

    pub fn is_watched(&self, address: u64) -> bool {
        self.watched.contains_key(&address)
    }

    pub fn always_halts_at(&self, address: u64) -> bool {
        self.watched.get(&address).is_some_and(Option::is_none)
    }

    /// Makes `address` the start of a watched block. Returns whether that made all blocks be forgotten.
    pub fn watch(&mut self, address: u64, bypass: Option<&Rc<Bypass>>) -> bool {
        let bypass = match (self.watched.get(&address), bypass) {
            (Some(None), _) => return false,
            (Some(Some(old)), Some(new)) if Rc::ptr_eq(old, new) => return false,
            // One of two hooks may have something to do where the other has not.
            (Some(Some(_)), _) => None,
            (None, _) => bypass.cloned(),
        };
        self.watched.insert(address, bypass);
        let outdated = self.is_covered(address) || self.at(address).next().is_some();
        if outdated {
            self.forget();
        }
        outdated
    }

    pub fn forget(&mut self) {
        self.blocks.clear();
        self.latest_at.clear();
    }
}
