//! Runs a block of IR on values that may be symbolic.
//!
//! One loop serves both kinds of value, and is compiled twice. The concrete copy checks nothing for being symbolic,
//! and hands over to the mixed copy when a load gives a term.

mod address;
mod exception;
mod jump;
mod lengths;
mod rehearse;
mod terms;

pub(crate) use address::is_pointer;
pub(crate) use exception::Exception;
pub(crate) use rehearse::Planned;

use crate::ending::StopReason;
use crate::expr::{Term, mask};
use crate::ir::{Address, Block, Destination, Exit, Op, Statement, Temp, is_canonical};
use crate::memory::{FaultCause, Memory};
use crate::path::{Decider, Fork, Interrupt};
use crate::registers::{Registers, Slot};
use crate::value::Value;

/// What guest code runs on.
pub(crate) struct Cpu<'a> {
    pub registers: &'a mut Registers,
    pub memory: &'a mut Memory,
    pub decider: Decider<'a>,
    /// Whether a word of some width is random on a real machine, so that no input can know it.
    pub is_secret: &'a dyn Fn(u64, u32) -> bool,
}

/// A quicker way to concrete memory. Whatever it declines goes the usual way.
pub(crate) trait Shortcut {
    fn load(&mut self, _: &mut Memory, _address: u64, _size: usize) -> Option<u64> {
        None
    }

    fn store(&mut self, _: &mut Memory, _address: u64, _size: usize, _word: u64) -> bool {
        false
    }
}

impl Shortcut for () {}

/// Why guest code stopped running.
#[derive(Debug)]
pub(crate) enum Event {
    /// It made a system call. The program counter is past the instruction, which is at the given address.
    Syscall(u64),
    /// The conditional jump at `address` can go both ways: to `taken`, or on to the program counter.
    Branch { fork: Fork, address: u64, taken: u64 },
    /// The instruction at the program counter did nothing, because it must fork or cannot be run.
    Interrupt(Interrupt),
    /// The instruction at the program counter faulted.
    Exception(Box<Exception>),
}

impl From<Interrupt> for Event {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

impl From<Exception> for Event {
    fn from(exception: Exception) -> Self {
        match exception.fault {
            Some(fault) if fault.cause == FaultCause::PastArgument => Self::Interrupt(fault.into()),
            _ => Self::Exception(Box::new(exception)),
        }
    }
}

/// What came of running a block.
pub(crate) struct Ran {
    /// The number of instructions that finished.
    pub retired: usize,
    pub touched_terms: bool,
    pub event: Option<Event>,
}

/// Why a pass over a block's statements ended before the last one.
enum Break {
    /// The concrete pass met something that only the mixed pass handles. The statement did nothing.
    NeedsMixed,
    Skip,
    Event(Event),
}

impl<E: Into<Event>> From<E> for Break {
    fn from(event: E) -> Self {
        Self::Event(event.into())
    }
}

/// The temps of the running block.
pub(crate) struct Interpreter {
    words: Box<[u64; Block::MAX_TEMPS]>,
    /// A temp with a term here is symbolic. Between blocks there are none.
    terms: Box<[Option<Term>; Block::MAX_TEMPS]>,
    /// The temps that have a term.
    symbolic: Vec<Temp>,
    tables: address::TableCache,
}

impl Default for Interpreter {
    fn default() -> Self {
        Self {
            words: Box::new([0; Block::MAX_TEMPS]),
            terms: Box::new([const { None }; Block::MAX_TEMPS]),
            symbolic: Vec::new(),
            tables: address::TableCache::default(),
        }
    }
}

/// The remainder only spares a bounds check.
#[inline(always)]
fn place(temp: Temp) -> usize {
    temp.index() % Block::MAX_TEMPS
}

impl Interpreter {
    /// Runs `block`, and leaves the program counter where the guest goes on.
    #[inline]
    pub fn run(&mut self, block: &Block, cpu: &mut Cpu) -> Ran {
        self.run_with(block, cpu, &mut ())
    }

    /// Like [`Self::run`], with a shortcut for as long as all is concrete.
    #[inline]
    pub fn run_with(&mut self, block: &Block, cpu: &mut Cpu, shortcut: &mut impl Shortcut) -> Ran {
        self.words[..block.constants.len()].copy_from_slice(&block.constants);
        let mut position = 0;
        let mut result = Err(Break::NeedsMixed);
        if !block.touched.meets(cpu.registers.symbolic()) {
            result = self.pass::<false>(block, &mut position, cpu, shortcut);
        }
        let touched_terms = matches!(result, Err(Break::NeedsMixed));
        if touched_terms {
            result = self.pass::<true>(block, &mut position, cpu, &mut ());
        }
        let all = block.instructions.len();
        cpu.registers.pc = block.end;
        let (retired, event) = match result {
            Ok(()) => match self.leave(block, cpu) {
                event @ (None | Some(Event::Syscall(_) | Event::Branch { .. })) => (all, event),
                event => (all - 1, event),
            },
            Err(Break::Event(event)) => (block.instruction_of(position), Some(event)),
            Err(_) => (all, None),
        };
        if let Some(unfinished) = block.instructions.get(retired) {
            cpu.registers.pc = unfinished.address;
        }
        while let Some(temp) = self.symbolic.pop() {
            self.terms[place(temp)] = None;
        }
        Ran { retired, touched_terms, event }
    }

    /// Runs the statements from `position` on, and leaves it at the one that breaks off.
    fn pass<const MIXED: bool>(
        &mut self,
        block: &Block,
        position: &mut usize,
        cpu: &mut Cpu,
        shortcut: &mut impl Shortcut,
    ) -> Result<(), Break> {
        let mut statements = block.statements[*position..].iter();
        while let Some(statement) = statements.next() {
            if let Err(reason) = self.execute::<MIXED>(statement, cpu, shortcut) {
                *position = block.statements.len() - statements.len() - 1;
                return Err(reason);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn execute<const MIXED: bool>(
        &mut self,
        statement: &Statement,
        cpu: &mut Cpu,
        shortcut: &mut impl Shortcut,
    ) -> Result<(), Break> {
        let Statement { op, result } = statement;
        let width = result.width();
        let word = match *op {
            Op::Get(slot) if MIXED && cpu.registers.symbolic().contains(slot) => {
                self.define(*result, terms::read_register(cpu, slot, width));
                return Ok(());
            }
            Op::Get(slot) => cpu.registers.word(slot) & mask(width),
            Op::Put(slot, value) => {
                self.put::<MIXED>(cpu.registers, slot, value);
                return Ok(());
            }
            Op::SetFlags(kind, operands) => {
                cpu.registers.words_mut()[Slot::FLAGS_KIND.index()] = kind.into();
                for (slot, operand) in Slot::FLAGS_OPERANDS.into_iter().zip(operands) {
                    self.put::<MIXED>(cpu.registers, slot, operand);
                }
                return Ok(());
            }
            Op::Load(address) if MIXED => {
                let value = self.load(address, width as usize / 8, cpu)?;
                self.define(*result, value);
                return Ok(());
            }
            Op::Load(address)
                if let Some(word) = shortcut.load(cpu.memory, self.concrete_address(address), width as usize / 8) =>
            {
                word
            }
            Op::Load(address) => match cpu.memory.load(self.concrete_address(address), width as usize / 8) {
                Ok(Value::Concrete(word)) => word,
                _ => return Err(Break::NeedsMixed),
            },
            Op::Store(address, value) => {
                let size = value.width() as usize / 8;
                if shortcut.store(cpu.memory, self.concrete_address(address), size, self.word(value)) {
                    return Ok(());
                }
                let value =
                    if MIXED { address::settle_pointer(cpu, self.value(value))? } else { self.word(value).into() };
                if MIXED && let Some(target) = self.symbolic_address(address) {
                    return Ok(address::store(cpu, &target, size, address.on_stack, value)?);
                }
                let stored = cpu.memory.store(self.concrete_address(address), size, value);
                return stored.map_err(|fault| Exception::of_access(fault, address.on_stack).into());
            }
            Op::TrapIf(condition, _) | Op::SkipIf(condition) => {
                let holds = if MIXED { self.holds(condition, cpu)? } else { self.word(condition) != 0 };
                return match *op {
                    _ if !holds => Ok(()),
                    Op::TrapIf(_, trap) => Err(Exception::of_trap(trap).into()),
                    _ => Err(Break::Skip),
                };
            }
            Op::Target(target) => {
                let address = match self.term(target) {
                    Some(term) if MIXED => jump::target(cpu, term)?,
                    _ => self.word(target),
                };
                if !is_canonical(address) {
                    return Err(Exception::of_jump(address).into());
                }
                address
            }
            _ if MIXED && self.has_symbolic_operand(*op) => {
                let value = self.compute_symbolic(*op, width, cpu)?;
                self.define(*result, value);
                return Ok(());
            }
            _ => op.compute(width, |temp| self.word(temp)),
        };
        self.words[place(*result)] = word;
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, block: &Block, cpu: &mut Cpu) -> Option<Event> {
        let last = || block.instructions[block.instructions.len() - 1].address;
        match block.exit {
            Exit::Jump(Destination::Direct(target), _) => cpu.registers.pc = target,
            Exit::Jump(Destination::Computed(target), _) => cpu.registers.pc = self.word(target),
            Exit::Branch(condition, taken) => match self.holds(condition, cpu) {
                Ok(true) => cpu.registers.pc = taken,
                Ok(false) => {}
                Err(Interrupt::Fork(fork)) => return Some(Event::Branch { fork, address: last(), taken }),
                Err(interrupt) => return Some(interrupt.into()),
            },
            Exit::Syscall => return Some(Event::Syscall(last())),
            Exit::Trap(trap) => return Some(Exception::of_trap(trap).into()),
            Exit::Unsupported(ref text) => {
                return Some(Interrupt::stop(StopReason::UnsupportedInstruction, text).into());
            }
            Exit::Truncated => return exception::mend_fetch(cpu, last()).err(),
        }
        None
    }

    #[inline(always)]
    fn word(&self, temp: Temp) -> u64 {
        self.words[place(temp)]
    }

    #[inline(always)]
    fn term(&self, temp: Temp) -> Option<&Term> {
        self.terms[place(temp)].as_ref()
    }

    #[inline]
    fn value(&self, temp: Temp) -> Value {
        self.term(temp).map_or(Value::Concrete(self.word(temp)), |term| Value::Symbolic(term.clone()))
    }

    #[inline]
    fn define(&mut self, temp: Temp, value: Value) {
        match value {
            Value::Concrete(word) => self.words[place(temp)] = word,
            Value::Symbolic(term) => {
                self.terms[place(temp)] = Some(term);
                self.symbolic.push(temp);
            }
        }
    }

    #[inline(always)]
    fn has_symbolic_operand(&self, mut op: Op) -> bool {
        let mut any = false;
        op.for_each_operand(|temp| any |= self.term(*temp).is_some());
        any
    }

    #[inline(always)]
    fn put<const MIXED: bool>(&self, registers: &mut Registers, slot: Slot, value: Temp) {
        match self.term(value) {
            _ if !MIXED => registers.words_mut()[slot.index()] = self.word(value),
            Some(term) if slot == Slot::STICKY => registers.add_sticky_term(term),
            Some(term) => registers.set_term(slot, term.clone()),
            None => registers.set_word(slot, self.word(value)),
        }
    }

    #[inline(always)]
    fn holds(&self, condition: Temp, cpu: &mut Cpu) -> Result<bool, Interrupt> {
        match self.term(condition) {
            Some(term) => cpu.decider.branch(term),
            None => Ok(self.word(condition) != 0),
        }
    }

    #[inline(always)]
    fn concrete_address(&self, address: Address) -> u64 {
        self.word(address.base).wrapping_add_signed(address.offset.into())
    }

    #[inline]
    fn symbolic_address(&self, address: Address) -> Option<Term> {
        self.term(address.base).map(|base| base + i64::from(address.offset) as u64)
    }

    #[inline]
    fn load(&mut self, address: Address, size: usize, cpu: &mut Cpu) -> Result<Value, Event> {
        let value = match self.symbolic_address(address) {
            Some(source) => address::load(cpu, &mut self.tables, &source, size, address.on_stack)?,
            None => {
                let loaded = cpu.memory.load(self.concrete_address(address), size);
                loaded.map_err(|fault| Exception::of_access(fault, address.on_stack))?
            }
        };
        Ok(terms::settle(cpu, value))
    }
}
