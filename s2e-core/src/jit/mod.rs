//! Compiles blocks to the host's machine code, each in one quick pass, and links them as they lead to each other.
//!
//! Compiled code sees only concrete values. A block that touches a symbolic register does not start. Whatever else is
//! unusual (a symbolic byte, a fault, an access across two chunks) makes the code leave *before* the instruction, with
//! all registers written back, and the interpreter runs that instruction.
//!
//! A link is only a guess. Each block checks for itself that it is the right one: see [`gauge`].
#![allow(unsafe_code)]

mod assembler;
mod convention;
mod frame;
mod gauge;
mod mapping;
mod ops;
mod plan;
mod temps;
#[cfg(test)]
mod tests;
mod translator;

use std::collections::LinkedList;
use std::rc::Rc;

use assembler::{Assembler, JUMP_SIZE};
use convention::{Pair, Routines};
use frame::{Door, Frame, OwnFrame};
use temps::Temps;
pub(crate) use translator::Request;
use translator::{Departure, Translator, key_for_flags};

use crate::bypass::Bypass;
use crate::interpret::Shortcut;
use crate::ir::{Block, Statement};
use crate::memory::Memory;
use crate::registers::Registers;

/// A block as machine code. It may be run only by the [`Jit`] that made it.
#[derive(Clone, Copy)]
pub(crate) struct Compiled {
    code: u64,
    number: u32,
}

/// How compiled code left.
pub(crate) struct Left {
    pub retired: u64,
    /// The instruction at the program counter is one that compiled code cannot do.
    pub needs_interpreter: bool,
}

/// The compiler, and all the code that it has made.
pub(crate) struct Jit {
    code: Assembler,
    frame: OwnFrame,
    routines: Routines,
    versions: gauge::Versions,
    blocks: usize,
    departures: Vec<Departure>,
    /// How compiled code last left, unless that has been linked.
    last_departure: Departure,
    /// The end of the newest block, if that is a jump that can be linked.
    open_end: Option<u64>,
    needs: Vec<plan::Needs>,
    delegated: LinkedList<Statement>,
    /// Those whose addresses compiled code holds.
    bypasses: Vec<Rc<Bypass>>,
}

impl Jit {
    /// `None` on a host that is no x86-64, or that allows no new code.
    pub fn new() -> Option<Self> {
        let mut code = cfg!(target_arch = "x86_64").then(Assembler::new)??;
        Some(Self {
            routines: Routines::write(&mut code),
            code,
            frame: OwnFrame::new()?,
            versions: gauge::Versions::default(),
            blocks: 0,
            departures: Vec::new(),
            last_departure: Departure::default(),
            open_end: None,
            needs: Vec::new(),
            delegated: LinkedList::new(),
            bypasses: Vec::new(),
        })
    }

    /// Its table of addresses, which serves interpreted code too.
    #[inline]
    pub fn shortcut(&mut self) -> &mut impl Shortcut {
        &mut *self.frame
    }

    pub fn is_full(&self) -> bool {
        self.blocks == frame::MOST_BLOCKS || self.code.is_full()
    }

    /// Lets other blocks go straight to this one.
    #[inline]
    pub fn open(&mut self, compiled: Compiled, block: &Block) {
        if let Some(link) = self.take_link_to(block) {
            self.code.redirect(link, compiled.code);
        }
        for key in [Some(block.address), block.entry_flags.map(|kind| key_for_flags(block.address, kind))] {
            key.into_iter()
                .for_each(|key| self.frame.doors[usize::from(key as u16)] = Door { key, code: compiled.code });
        }
    }

    #[inline]
    fn take_link_to(&mut self, block: &Block) -> Option<u64> {
        self.last_departure.link.take().filter(|_| self.last_departure.pc == Some(block.address))
    }

    /// It must not be [full](Self::is_full). A block that `will_be_opened` may take the place of a jump to it.
    pub fn compile(&mut self, request: &Request, will_be_opened: bool) -> Compiled {
        let block = request.block;
        if will_be_opened && self.last_departure.link == self.open_end && self.take_link_to(block).is_some() {
            self.code.here -= JUMP_SIZE;
        }
        let compiled = Compiled { code: self.code.here, number: self.blocks as u32 };
        self.frame.barred[self.blocks] = gauge::barring(block.touched);
        self.bypasses.extend(request.bypass.cloned());
        plan::plan(block, request.exit_needs_flags(), &mut self.needs);
        let translator = Translator {
            temps: Temps::new(&mut self.code, block, &self.needs),
            request,
            routines: self.routines,
            departures: &mut self.departures,
            delegated: &mut self.delegated,
            condition: None,
            flags: None,
        };
        self.open_end = translator.translate(self.blocks);
        self.blocks += 1;
        compiled
    }

    /// Runs up to `fuel` instructions from `compiled` on, or gives `None` if that block cannot run.
    ///
    /// `is_in` tells whether a memory has all the code that the block was made for. It is asked once for each version.
    #[inline]
    pub fn run(
        &mut self,
        compiled: Compiled,
        registers: &mut Registers,
        memory: &mut Memory,
        fuel: u64,
        is_in: impl FnOnce(&Memory) -> bool,
    ) -> Option<Left> {
        let (all, number) = (&mut self.frame.barred[..self.blocks], compiled.number as usize);
        let bar_all = |bit| all.iter_mut().for_each(|barred| *barred |= bit);
        let version = self.versions.bit((memory.code_version(), registers.bitness), bar_all);
        if all[number] & version != 0 && is_in(memory) {
            all[number] &= !version;
        }
        let before = gauge::start(fuel, registers.symbolic(), version);
        (all[number] & before == 0).then_some(())?;

        let slots = self.frame.attach(registers, memory);
        // SAFETY: `enter` was written for this signature, and the code lives as long as `self`. It reaches only the frame,
        // the slots, and chunks that `memory` has lent under the loan that `attach` has just checked; `memory` is
        // borrowed until it returns.
        let Pair(departure, after) = unsafe {
            type Enter = unsafe extern "C" fn(*mut Frame, *mut u64, u64, u64) -> Pair;
            let enter = std::mem::transmute::<*const u8, Enter>(self.routines.enter as *const u8);
            enter(&raw mut *self.frame, slots, before, compiled.code)
        };
        self.last_departure = self.departures[departure as usize];
        let Departure { pc, unfinished, needs_interpreter, .. } = self.last_departure;
        registers.pc = pc.unwrap_or(self.frame.pc);
        let retired = after - before - u64::from(unfinished);
        (retired > 0).then_some(Left { retired, needs_interpreter })
    }
}
