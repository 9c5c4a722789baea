//! Where each temp of a block is, and the moves that make room for the next.
//!
//! Reading a slot or cutting a value writes no code: the temp is just noted to be where the bits already are. So several
//! temps can share a place, and whoever overwrites one first moves those that are still needed. No move here changes the
//! host's flags, except for the ones that extend a value of an odd width.

use std::cmp::Reverse;
use std::mem::offset_of;

use iced_x86::Code;

use super::assembler::{AND, Assembler, Mem, Operand, Reg, SAR, SHL, SHR, is_immediate};
use super::convention::{FRAME, POOL, RAX, RCX, home_of};
use super::frame::Frame;
use super::plan::{Needs, Sum};
use crate::expr::{mask, signed};
use crate::ir::{Address, Block, Temp};
use crate::memory::Access;
use crate::registers::Slot;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub operand: Operand,
    /// All 64 bits there are the temp's value. Otherwise those above its width can be anything.
    pub is_clean: bool,
}

impl Place {
    pub fn new(operand: impl Into<Operand>, is_clean: bool) -> Self {
        Self { operand: operand.into(), is_clean }
    }
}

struct Live {
    temp: Temp,
    place: Place,
    /// A copy in memory, which spares it a spill.
    copy: Option<Place>,
}

/// The last access, for as long as `rax` has its chunk and `rcx` its offset.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub address: Address,
    pub size: u32,
    pub access: Access,
}

/// The size of the host's operations on a value of `width` bits.
pub(super) fn size_for(width: u32) -> u32 {
    if width <= 32 { 32 } else { 64 }
}

pub(super) struct Temps<'a> {
    pub code: &'a mut Assembler,
    pub block: &'a Block,
    pub needs: &'a [Needs],
    /// Of the statement that is being compiled.
    pub position: usize,
    pub window: Option<Window>,
    live: Vec<Live>,
    spills: usize,
}

impl<'a> Temps<'a> {
    pub fn new(code: &'a mut Assembler, block: &'a Block, needs: &'a [Needs]) -> Self {
        Self { code, block, needs, position: 0, window: None, live: Vec::with_capacity(16), spills: 0 }
    }

    pub fn advance_to(&mut self, position: usize) {
        self.position = position;
        self.live.retain(|it| self.needs[it.temp.index()].until >= position);
    }

    pub fn place(&self, temp: Temp) -> Place {
        let live = || self.live.iter().find(|it| it.temp.index() == temp.index()).expect("the temp is alive").place;
        self.block.constant(temp).map_or_else(live, |number| Place::new(number, true))
    }

    pub fn define(&mut self, temp: Temp, Place { operand, is_clean }: Place) {
        self.live.retain(|it| it.temp.index() != temp.index());
        self.live.push(Live { temp, place: Place::new(operand, is_clean || temp.width() == 64), copy: None });
    }

    /// Notes that the value of `temp` is in memory, too.
    fn note_copy(&mut self, temp: Temp, copy: Place) {
        self.live.iter_mut().filter(|it| it.temp.index() == temp.index()).for_each(|it| it.copy = Some(copy));
    }

    /// `rax` or `rcx`, to be overwritten.
    pub fn scratch(&mut self, register: Reg) -> Reg {
        debug_assert!([RAX, RCX].contains(&register));
        self.window = None;
        register
    }

    fn free_register(&self) -> Option<Reg> {
        POOL.into_iter().find(|&register| self.live.iter().all(|it| it.place.operand != register.into()))
    }

    /// Whether a temp is read after the statement's result is written.
    fn stays(&self, temp: Temp, kept: &[Temp]) -> bool {
        self.needs[temp.index()].until > self.position || kept.contains(&temp)
    }

    /// What it costs to take a register: whether something must be moved, and how soon it is missed.
    fn cost(&self, register: Reg, kept: &[Temp]) -> (bool, Reverse<usize>) {
        let holders = || self.live.iter().filter(|it| it.place.operand == register.into() && self.stays(it.temp, kept));
        let soonest = holders().map(|it| self.needs[it.temp.index()].until).min();
        (holders().any(|it| it.copy.is_none()), Reverse(soonest.unwrap_or(usize::MAX)))
    }

    /// The register of the pool that is missed least. One that `first` is in saves a copy.
    fn spare_register(&self, first: Option<Operand>, kept: &[Temp]) -> Reg {
        let rank = |&register: &Reg| {
            let (must_move, urgency) = self.cost(register, kept);
            (must_move, first != Some(register.into()), urgency)
        };
        POOL.into_iter().min_by_key(rank).expect("the pool has registers")
    }

    /// Moves the temps at `operand` that outlive the statement or are among `kept`. It stays as it is.
    pub fn vacate(&mut self, operand: Operand, kept: &[Temp]) {
        let mut refuge = None;
        for index in 0..self.live.len() {
            let Live { temp, place, copy } = self.live[index];
            let copy = copy.filter(|copy| copy.operand != operand);
            self.live[index].copy = copy;
            if place.operand == operand && self.stays(temp, kept) {
                let mut moved = || Place { operand: *refuge.get_or_insert_with(|| self.copy_away(operand)), ..place };
                self.live[index].place = copy.unwrap_or_else(&mut moved);
                self.live[index].copy = None;
            }
        }
    }

    fn copy_away(&mut self, operand: Operand) -> Operand {
        if let Some(register) = self.free_register() {
            self.code.load(64, register, operand);
            return register.into();
        }
        let spill = FRAME.at(offset_of!(Frame, spills) + 8 * self.spills);
        assert!(spill.offset < offset_of!(Frame, barred) as i32, "a block spills too much");
        self.spills += 1;
        let source = self.register_or(operand, RAX);
        self.code.store(64, spill, source);
        spill.into()
    }

    /// Whether `result` can be computed right where `operand` is.
    pub fn can_replace(&self, operand: Temp, result: Temp) -> bool {
        let Operand::Reg(register) = self.place(operand).operand else { return false };
        self.needs[result.index()]
            .home
            .map_or(POOL.contains(&register) && !self.cost(register, &[]).0, |it| it == register)
    }

    fn claim(&mut self, result: Temp, first: Option<Operand>, kept: &[Temp]) -> Reg {
        let register = self.needs[result.index()].home.unwrap_or_else(|| self.spare_register(first, kept));
        self.vacate(register.into(), kept);
        register
    }

    /// A register for `result`, and the place of `first`, which must be read before the register is written. The `later`
    /// operands can be read after that.
    pub fn destination(&mut self, result: Temp, first: Temp, later: &[Temp]) -> (Reg, Place) {
        let source = self.place(first);
        (self.claim(result, Some(source.operand), later), source)
    }

    /// A register for `result`, which is written after all operands were read.
    pub fn fresh_destination(&mut self, result: Temp) -> Reg {
        self.claim(result, None, &[])
    }

    /// Gives `target` at least the low `bits` of `source`.
    pub fn copy(&mut self, bits: u32, target: Reg, source: Place) {
        if source.operand != target.into() {
            self.code.load(bits, target, source.operand);
        }
    }

    /// Gives `target` a value of `width` bits, with zeros above them.
    pub fn zero_extend(&mut self, target: Reg, source: Place, width: u32) {
        match width {
            _ if source.is_clean => self.copy(size_for(width), target, source),
            8 | 16 | 32 | 64 => self.code.load(width, target, source.operand),
            ..32 => {
                self.copy(32, target, source);
                self.code.arithmetic(AND, 32, target, mask(width));
            }
            _ => {
                self.copy(64, target, source);
                [SHL, SHR].into_iter().for_each(|shift| self.code.shift(shift, 64, target, Some(64 - width)));
            }
        }
    }

    /// Gives `target` a value of `width` bits, with its sign in the rest of 32 or 64 `bits` and zeros above those.
    pub fn sign_extend(&mut self, bits: u32, target: Reg, source: Place, width: u32) {
        let code = match (width, bits) {
            _ if let Operand::Number(number) = source.operand => {
                return self.code.load(bits, target, signed(number, width) as u64);
            }
            _ if width == bits => return self.code.load(bits, target, source.operand),
            (8, 32) => Code::Movsx_r32_rm8,
            (8, _) => Code::Movsx_r64_rm8,
            (16, 32) => Code::Movsx_r32_rm16,
            (16, _) => Code::Movsx_r64_rm16,
            (32, _) => Code::Movsxd_r64_rm32,
            _ => {
                self.copy(bits, target, source);
                return [SHL, SAR]
                    .into_iter()
                    .for_each(|shift| self.code.shift(shift, bits, target, Some(bits - width)));
            }
        };
        self.code.reading(code, target.sized(bits), source.operand, width);
    }

    /// The register that `operand` is, or else `scratch` with a copy of it.
    pub fn register_or(&mut self, operand: Operand, scratch: Reg) -> Reg {
        let Operand::Reg(register) = operand else {
            let register = self.scratch(scratch);
            self.code.load(64, register, operand);
            return register;
        };
        register
    }

    /// `operand` as an instruction on `bits` bits can take it, perhaps in `rcx`.
    pub fn as_source(&mut self, operand: Operand, bits: u32) -> Operand {
        match operand {
            Operand::Number(number) if !is_immediate(number, bits) => self.register_or(operand, RCX).into(),
            _ => operand,
        }
    }

    /// `temp` with zeros above it, perhaps in `scratch`.
    pub fn clean_or(&mut self, temp: Temp, scratch: Reg) -> Operand {
        let place = self.place(temp);
        if place.is_clean {
            return place.operand;
        }
        let register = self.scratch(scratch);
        self.zero_extend(register, place, temp.width());
        register.into()
    }

    /// `temp` as a store of `bits` bits can take it. This moves it to the pool, and so keeps the window.
    pub fn storable(&mut self, temp: Temp, bits: u32) -> Operand {
        let place = self.place(temp);
        match place.operand {
            Operand::Number(number) if is_immediate(number, bits) => return place.operand,
            Operand::Reg(_) if place.is_clean || bits == temp.width() => return place.operand,
            _ => {}
        }
        let register = self.spare_register(Some(place.operand), &[]);
        self.vacate(register.into(), &[]);
        self.zero_extend(register, place, temp.width());
        if self.block.constant(temp).is_none() {
            self.define(temp, Place::new(register, true));
            if let Operand::Mem(_) = place.operand {
                self.note_copy(temp, place);
            }
        }
        register.into()
    }

    pub fn put(&mut self, slot: Slot, value: Temp) {
        let (home, source) = (home_of(slot), self.place(value));
        if source == Place::new(home, true) {
            return;
        }
        match home {
            Operand::Reg(register) => {
                self.live.retain(|it| it.temp.index() != value.index() || it.place.operand != home);
                self.vacate(home, &[]);
                self.zero_extend(register, source, value.width());
                if self.block.constant(value).is_none() {
                    self.define(value, Place::new(home, true));
                }
            }
            Operand::Mem(place) => {
                self.vacate(home, &[value]);
                let source = self.storable(value, 64);
                self.code.store(64, place, source);
                self.note_copy(value, Place::new(home, true));
            }
            Operand::Number(_) => unreachable!("a slot is somewhere"),
        }
    }

    /// Writes all 64 bits of `temp` to `target`. No temp moves, so this can be done on a way out.
    pub fn write(&mut self, target: Mem, temp: Temp) {
        let source = match self.clean_or(temp, RAX) {
            Operand::Number(number) if is_immediate(number, 64) => Operand::Number(number),
            source => self.register_or(source, RAX).into(),
        };
        self.code.store(64, target, source);
    }

    /// `sum` as an address, which may use `rax` and `rcx`. No temp moves.
    pub fn address(&mut self, Sum { base, index, offset }: Sum) -> Mem {
        let base = base.map(|base| self.register_or(self.place(base).operand, RCX));
        let index = index.map(|(index, shift)| (self.register_or(self.place(index).operand, RAX), shift));
        Mem { base, index, offset }
    }
}
