//! Writes one block as the host's code, in one pass: its checks, its accesses to memory and its ways out.

use std::collections::LinkedList;
use std::mem::offset_of;
use std::rc::Rc;

use iced_x86::{Code, Instruction, MemoryOperand};

use super::assembler::{ADD, AND, Assembler, CMP, Condition, Mem, Operand, SHR, SUB};
use super::convention::{FRAME, GAUGE, RAX, RCX, Routines, home_of};
use super::frame::{self, Door, Frame, Helper, TLB_ENTRIES, Translation, tlb_index};
use super::ops::MULTIPLY;
use super::plan::{Sum, is_needed};
use super::temps::{Place, Temps, Window};
use crate::bypass::Bypass;
use crate::ir::{Address, Block, Destination, Exit, Op, Statement, Temp};
use crate::memory::{Access, CHUNK_BITS, CHUNK_SIZE};
use crate::registers::Slot;

const TEST: [Code; 2] = [Code::Test_rm32_r32, Code::Test_rm64_r64];
/// Sets the keys of the doors for each kind of flags apart from each other and from addresses.
const KIND_FACTOR: u64 = 1 << 48 | 0x9d;

/// The key of the door to the block at `address` that is right for flags of one kind.
pub(super) fn key_for_flags(address: u64, kind: u16) -> u64 {
    address.wrapping_add(KIND_FACTOR * (u64::from(kind) + 1))
}

/// A block to compile, and what is known of its surroundings.
pub(crate) struct Request<'a> {
    pub block: &'a Block,
    /// Where this fails, the code leaves before the block.
    pub bypass: Option<&'a Rc<Bypass>>,
    /// Addresses where it goes on, at which the flags are overwritten before anything reads them.
    pub without_flags: &'a [u64],
    /// Whether its branch is more often taken than not.
    pub is_mostly_taken: bool,
}

impl Request<'_> {
    pub(super) fn exit_needs_flags(&self) -> bool {
        let needs = |address| !self.without_flags.contains(&address);
        match self.block.exit {
            Exit::Jump(Destination::Direct(target), _) => needs(target),
            Exit::Branch(_, taken) => needs(taken) || needs(self.block.end),
            _ => true,
        }
    }
}

/// A way out of compiled code.
#[derive(Clone, Copy, Default)]
pub(super) struct Departure {
    /// `None` stands for the one in the frame.
    pub pc: Option<u64>,
    /// The instructions that the gauge has counted, and that did not run.
    pub unfinished: u8,
    pub needs_interpreter: bool,
    /// The end of the jump that leads here, if that may go straight to the code for `pc` once there is some.
    pub link: Option<u64>,
}

pub(super) struct Translator<'a> {
    pub temps: Temps<'a>,
    pub request: &'a Request<'a>,
    pub routines: Routines,
    pub departures: &'a mut Vec<Departure>,
    /// The statements that compiled code hands to [`frame::compute`]. It holds their addresses, so they must not move.
    pub delegated: &'a mut LinkedList<Statement>,
    /// A temp that is only in the host's flags.
    pub condition: Option<(Temp, Condition)>,
    /// The guest's flags, if they were set. They are written on each way out that needs them.
    pub flags: Option<(u16, [Temp; 3])>,
}

impl Translator<'_> {
    pub fn code(&mut self) -> &mut Assembler {
        self.temps.code
    }

    /// Writes the block with this `number`. Gives the end of its last jump, if that is one that can be linked.
    pub fn translate(mut self, number: usize) -> Option<u64> {
        let block = self.request.block;
        self.check_entry(number);
        for (position, statement) in block.statements.iter().enumerate() {
            if is_needed(statement.op, self.temps.needs[statement.result.index()]) {
                self.temps.advance_to(position);
                self.statement(statement);
            }
        }
        self.temps.advance_to(block.statements.len());
        match block.exit {
            Exit::Jump(Destination::Direct(target), _) => self.go_to(target),
            Exit::Branch(condition, taken) => {
                let condition = self.test(condition);
                let (rarer, rarely, usually) = match self.request.is_mostly_taken {
                    true => (condition.opposite(), block.end, taken),
                    false => (condition, taken, block.end),
                };
                self.go_to_if(rarer, rarely);
                self.go_to(usually);
            }
            Exit::Jump(Destination::Computed(target), _) => {
                self.write_flags();
                let target = self.temps.place(target).operand;
                self.code().load(64, RCX, target);
                self.go_through_door();
                self.aside(|this, _| {
                    this.code().store(64, FRAME.at(offset_of!(Frame, pc)), RCX);
                    this.depart(Departure::default());
                });
                return None;
            }
            _ => unreachable!("only blocks that jump are compiled"),
        }
        Some(self.code().here)
    }

    /// Writes code in the other section, and gives it the address at which this one goes on.
    pub fn aside(&mut self, write: impl FnOnce(&mut Self, u64)) {
        let (back, window) = (self.code().here, self.temps.window);
        self.code().switch_sections();
        write(self, back);
        self.code().switch_sections();
        self.temps.window = window;
    }

    /// Jumps to what is written [aside](Self::aside) next.
    fn jump_aside_if(&mut self, condition: Condition) {
        let code = self.code();
        code.jump_if(condition, code.there);
    }

    /// With no `argument`, that is in `rcx`.
    pub fn call_out(&mut self, helper: Helper, argument: Option<u64>) {
        let (function, routine) = (self.temps.scratch(RAX), self.routines.call_out);
        let code = self.code();
        argument.into_iter().for_each(|argument| code.load(64, RCX, argument));
        code.load(64, function, helper as usize as u64);
        code.call(routine);
    }

    fn check_entry(&mut self, number: usize) {
        let block = self.request.block;
        let before = Departure { pc: Some(block.address), ..Departure::default() };
        if let Some(kind) = block.entry_flags {
            self.code().arithmetic(CMP, 64, home_of(Slot::FLAGS_KIND), u64::from(kind));
            self.jump_aside_if(Condition::Unequal);
            self.aside(|this, _| {
                let code = this.code();
                code.load(64, RCX, KIND_FACTOR);
                code.binary(MULTIPLY, 64, RCX, home_of(Slot::FLAGS_KIND));
                code.load(64, RAX, key_for_flags(block.address, 0));
                code.arithmetic(ADD, 64, RCX, RAX);
                let miss = this.go_through_door();
                let code = this.code();
                code.redirect(miss, code.here);
                this.depart(before);
            });
        }
        let (count, barred) = (block.instructions.len(), FRAME.at(offset_of!(Frame, barred) + 8 * number));
        self.code().arithmetic(ADD, 64, GAUGE, count as u64);
        self.code().emit(Instruction::with2(Code::Test_rm64_r64, MemoryOperand::from(barred), GAUGE.sized(64)));
        self.jump_aside_if(Condition::Unequal);
        self.aside(|this, _| this.depart(Departure { unfinished: count as u8, ..before }));
        if let Some(bypass) = self.request.bypass {
            self.call_out(frame::passes, Some(Rc::as_ptr(bypass) as u64));
            self.code().binary(TEST, 64, RAX, RAX);
            self.jump_aside_if(Condition::Equal);
            self.aside(|this, _| this.leave_before(0));
        }
    }

    fn statement(&mut self, statement: &Statement) {
        let result = statement.result;
        match statement.op {
            Op::Get(slot) => self.temps.define(result, Place::new(home_of(slot), false)),
            Op::Put(slot, value) => self.temps.put(slot, value),
            Op::SetFlags(kind, operands) => {
                // An operand may still be where the old flags had it.
                Slot::FLAGS_OPERANDS.into_iter().for_each(|slot| self.temps.vacate(home_of(slot), &[]));
                self.flags = Some((kind, operands));
            }
            Op::Load(address) => {
                let access = if self.is_stored_to_next(address) { Access::Write } else { Access::Read };
                let place = self.locate(address, result.width() / 8, access);
                let target = self.temps.fresh_destination(result);
                self.code().load(result.width(), target, place);
                self.temps.define(result, Place::new(target, true));
            }
            Op::Store(address, value) => {
                let place = self.locate(address, value.width() / 8, Access::Write);
                let source = self.temps.storable(value, value.width());
                self.code().store(value.width(), place, source);
            }
            Op::TrapIf(condition, _) => {
                let condition = self.test(condition);
                self.interpret_if(condition);
            }
            Op::Target(target) => {
                let (place, above_user_space) = (self.temps.place(target), self.temps.scratch(RAX));
                self.code().load(64, above_user_space, place.operand);
                self.code().shift(SHR, 64, above_user_space, Some(47));
                self.interpret_if(Condition::Unequal);
                self.temps.define(result, place);
            }
            Op::SkipIf(condition) => {
                let condition = self.test(condition);
                self.go_to_if(condition, self.request.block.end);
            }
            _ => self.compute(statement),
        }
    }

    fn instruction(&self) -> usize {
        self.request.block.instruction_of(self.temps.position)
    }

    /// Whether the instruction goes on to store where it loads. One look at the table then serves both.
    fn is_stored_to_next(&self, address: Address) -> bool {
        let block = self.request.block;
        let end =
            block.instructions.get(self.instruction() + 1).map_or(block.statements.len(), |it| it.first_statement);
        block.statements[self.temps.position..end].iter().any(|it| matches!(it.op, Op::Store(to, _) if to == address))
    }

    /// Our address for a guest's access. It leaves if there is none.
    fn locate(&mut self, address: Address, size: u32, access: Access) -> Mem {
        let (place, sum) = (RAX.at(0).indexed(RCX, 0), Sum::of_address(self.request.block, address));
        let near = self.temps.window.filter(|it| it.address.base == address.base);
        let near = near.filter(|it| it.access == access || it.access == Access::Write);
        let step = near.map(|it| i64::from(address.offset) - i64::from(it.address.offset));
        let entry = match step.filter(|step| step.unsigned_abs() <= CHUNK_SIZE as u64 / 8) {
            Some(0) if near.is_some_and(|it| it.size >= size) => return place,
            Some(step) => {
                self.code().arithmetic(ADD, 64, RCX, step as u64);
                None
            }
            None => Some(self.find_entry(sum, access)),
        };
        self.code().arithmetic(CMP, 64, RCX, CHUNK_SIZE as u64 - u64::from(size));
        self.jump_aside_if(Condition::Above);
        if let Some(entry) = entry {
            self.code().load(64, RAX, Mem { offset: entry.offset + offset_of!(Translation, host) as i32, ..entry });
        }
        self.aside(|this, back| {
            let address = this.temps.address(sum);
            this.code().lea(64, RCX, address);
            this.call_out(frame::locator(size, access), None);
            this.code().binary(TEST, 64, RAX, RAX);
            this.code().jump_if(Condition::Unequal, back);
            this.leave_before(this.instruction());
        });
        self.temps.window = Some(Window { address, size, access });
        place
    }

    /// The table's entry for an address. `rcx` gets the address's distance from the chunk in that entry.
    fn find_entry(&mut self, sum: Sum, access: Access) -> Mem {
        const ENTRY_SIZE: usize = size_of::<[Translation; 2]>();
        let table = offset_of!(Frame, tlb) + usize::from(access == Access::Write) * size_of::<Translation>();
        let entry = match sum.base.and_then(|base| self.request.block.constant(base)).filter(|_| sum.index.is_none()) {
            Some(base) => {
                let address = base.wrapping_add_signed(sum.offset.into());
                self.code().load(64, RCX, address);
                FRAME.at(table + tlb_index(address) * ENTRY_SIZE)
            }
            None => {
                let address = self.temps.address(sum);
                let code = self.code();
                code.lea(64, RCX, address);
                code.load(32, RAX, RCX);
                code.shift(SHR, 32, RAX, Some(CHUNK_BITS - ENTRY_SIZE.ilog2()));
                code.arithmetic(AND, 32, RAX, ((TLB_ENTRIES - 1) * ENTRY_SIZE) as u64);
                FRAME.at(table).indexed(RAX, 0)
            }
        };
        const { assert!(offset_of!(Translation, start) == 0) };
        self.code().arithmetic(SUB, 64, RCX, entry);
        entry
    }

    fn write_flags(&mut self) {
        let Some((kind, operands)) = self.flags else { return };
        let home = |slot| if let Operand::Mem(home) = home_of(slot) { home } else { unreachable!("it is not pinned") };
        self.code().store(64, home(Slot::FLAGS_KIND), u64::from(kind));
        Slot::FLAGS_OPERANDS
            .into_iter()
            .zip(operands)
            .for_each(|(slot, operand)| self.temps.write(home(slot), operand));
    }

    fn depart(&mut self, departure: Departure) {
        let (number, leave) = (self.departures.len() as u64, self.routines.leave);
        self.departures.push(departure);
        self.code().load(32, RAX, number);
        self.code().jump(leave);
    }

    /// Leaves an instruction of the block to the interpreter.
    fn leave_before(&mut self, instruction: usize) {
        let rest = &self.request.block.instructions[instruction..];
        self.write_flags();
        let (pc, unfinished) = (Some(rest[0].address), rest.len() as u8);
        self.depart(Departure { pc, unfinished, needs_interpreter: true, link: None });
    }

    fn interpret_if(&mut self, condition: Condition) {
        self.jump_aside_if(condition);
        self.aside(|this, _| this.leave_before(this.instruction()));
    }

    fn needs_flags_at(&self, target: u64) -> bool {
        self.flags.is_some() && !self.request.without_flags.contains(&target)
    }

    fn go_to(&mut self, target: u64) {
        if self.needs_flags_at(target) {
            self.write_flags();
        }
        let code = self.code();
        code.jump(code.there);
        self.aside(|this, link| this.depart_to(target, link));
    }

    fn go_to_if(&mut self, condition: Condition, target: u64) {
        self.jump_aside_if(condition);
        self.aside(|this, mut link| {
            if this.needs_flags_at(target) {
                this.write_flags();
                let code = this.code();
                code.jump(code.here + super::assembler::JUMP_SIZE);
                link = code.here;
            }
            this.depart_to(target, link);
        });
    }

    fn depart_to(&mut self, target: u64, link: u64) {
        self.depart(Departure { pc: Some(target), link: Some(link), ..Departure::default() });
    }

    /// Goes on at the door for the key in `rcx`. If there is none, it jumps aside, and this gives the end of that jump.
    fn go_through_door(&mut self) -> u64 {
        const { assert!(size_of::<Door>() == 16) };
        let field = |offset| FRAME.at(offset_of!(Frame, doors) + offset).indexed(RAX, 3);
        let code = self.code();
        code.load(16, RAX, RCX);
        code.arithmetic(ADD, 32, RAX, RAX);
        code.arithmetic(CMP, 64, RCX, field(offset_of!(Door, key)));
        code.jump_if(Condition::Unequal, code.there);
        let miss = code.here;
        code.emit(Instruction::with1(Code::Jmp_rm64, MemoryOperand::from(field(offset_of!(Door, code)))));
        miss
    }
}
