//! Entering a signal handler and returning from it, with the frame that Linux puts on the stack.

use super::Machine;
use super::failure::*;
use super::signals::{Action, Info, UNSTOPPABLE, set_of};
use super::syscall::words;
use super::tasks::Thread;
use crate::ending::Signal;
use crate::interpret::{Cpu, Event, Interpreter};
use crate::memory::Bytes;
use crate::path::{Decider, Interrupt};
use crate::registers::{Registers, Slot};
use crate::value::Value;
use crate::x86::reg::*;
use crate::x86::{self, Bitness, LiftOptions};

pub(super) const SA_RESTORER: i32 = 0x0400_0000;
const SS_AUTODISARM: u64 = 1 << 31;
const SMALLEST_STACK: u64 = 2048;
/// What a function may use below the stack pointer.
const RED_ZONE: u64 = 128;
pub(super) const FLOAT_STATE_SIZE: u64 = 832;

/// The frame of x86-64 is a return address, a `ucontext_t` and a `siginfo_t`. These are offsets in it.
const CONTEXT: u64 = 8;
const STACK: u64 = 24;
const GENERAL: u64 = 48;
const PC: u64 = 176;
const FLAGS: u64 = 184;
const FLOAT_STATE_POINTER: u64 = 232;
const MASK: u64 = 304;
const INFO: u64 = 312;
const FRAME_SIZE: u64 = 440;

const SAVED: [Slot; 16] = [R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP];
/// `UC_SIGCONTEXT_SS` and `UC_STRICT_RESTORE_SS`.
const CONTEXT_FLAGS: u64 = 6;
/// `cs`, `gs`, `fs` and `ss`.
const SELECTORS: u64 = x86::segments::DATA << 48 | x86::segments::CODE_64;

// The lifter knows how flags and floating-point state look in memory, so these instructions move them.
pub(super) const PUSHF: &[u8] = &[0x9c];
pub(super) const POPF: &[u8] = &[0x9d];
pub(super) const XSAVE_AT_RSP: &[u8] = &[0x0f, 0xae, 0x24, 0x24];
pub(super) const XRSTOR_AT_RSP: &[u8] = &[0x0f, 0xae, 0x2c, 0x24];

/// What the CPU says about a fault, beyond its signal.
#[derive(Default)]
pub(super) struct Trap {
    pub number: u64,
    pub error: u64,
    pub address: Option<Value>,
}

/// What a frame tells a handler, besides the registers.
pub(super) struct Frame<'a> {
    pub info: &'a Info,
    pub trap: Trap,
    pub action: Action,
    /// The signal mask to go back to.
    pub mask: u64,
    pub alternate_stack: [u64; 3],
    /// The frame must lie within these addresses.
    pub room: std::ops::Range<u64>,
}

/// The stack pointer and the arguments that a handler starts with.
pub(super) type Entry = [(Slot, u64); 4];

/// What a return from a handler has found in the frame.
pub(super) struct Restored {
    pub registers: Registers,
    pub mask: u64,
    pub alternate_stack: Option<[u64; 3]>,
}

impl Thread {
    fn is_on_alternate_stack(&self, pointer: u64) -> bool {
        let holds = |[start, flags, size]: [u64; 3]| flags == 0 && pointer > start && pointer - start <= size;
        self.alternate_stack.is_some_and(holds)
    }

    /// The `stack_t` that a thread with this stack pointer is told.
    pub fn describe_alternate_stack(&self, pointer: u64) -> [u64; 3] {
        let Some([start, flags, size]) = self.alternate_stack else { return [0, libc::SS_DISABLE as u64, 0] };
        [start, flags | u64::from(self.is_on_alternate_stack(pointer)), size]
    }

    pub fn set_alternate_stack(&mut self, [start, flags, size]: [u64; 3], pointer: u64) -> Reply<()> {
        require(!self.is_on_alternate_stack(pointer), EPERM)?;
        self.alternate_stack = match (flags & !SS_AUTODISARM) as i32 {
            libc::SS_DISABLE => None,
            0 | libc::SS_ONSTACK if size < SMALLEST_STACK => return Err(ENOMEM),
            0 | libc::SS_ONSTACK => Some([start, flags & SS_AUTODISARM, size]),
            _ => return Err(EINVAL),
        };
        Ok(())
    }
}

/// Puts the x87, SSE and AVX units in the state in which a program starts.
pub(super) fn reset_floats(registers: &mut Registers) {
    let initial = x86::initial_registers(registers.bitness);
    let control = [MXCSR, MXCSR_FLAGS, MXCSR_OTHER_FLAGS, X87_CONTROL, X87_STATUS, X87_IN_USE];
    control.into_iter().chain((0..16).flat_map(ymm)).for_each(|slot| registers.set(slot, initial.get(slot)));
}

impl Machine {
    /// Runs one instruction on `registers`, with `stack` as the stack pointer.
    pub(super) fn execute(
        &mut self,
        code: &[u8],
        stack: u64,
        registers: &mut Registers,
        decider: &mut Decider,
    ) -> Reply<()> {
        let entry_flags = registers.word(Slot::FLAGS_KIND) as u16;
        let block =
            x86::lift(code, 0, &LiftOptions { bitness: registers.bitness, entry_flags, ends_before: &|_| true });
        registers.set(RSP, stack);
        // It asks for every part of the floating-point state.
        registers.set(RAX, u64::MAX);
        let mut cpu =
            Cpu { registers, memory: &mut self.memory, decider: decider.reborrow(), is_secret: &|_, _| false };
        match Interpreter::default().run(&block, &mut cpu).event {
            None => Ok(()),
            Some(Event::Interrupt(interrupt)) => Err(interrupt.into()),
            Some(Event::Exception(exception)) if exception.signal == Signal::TRAP => Err(unsupported("the trap flag")),
            Some(_) => Err(EFAULT),
        }
    }

    /// Enters the handler of the next signal that is due. Returns whether there was one.
    pub(super) fn enter_next_handler(&mut self, decider: &mut Decider) -> Result<bool, Interrupt> {
        let due = self.kernel.due_signals(self.kernel.thread.blocked, true);
        let Some(info) = self.kernel.next_signal(due).cloned() else { return Ok(false) };
        self.enter_handler(&info, Trap::default(), decider)?;
        self.kernel_mut().take_signal(info.signal);
        Ok(true)
    }

    /// If it forks, it has changed nothing but the free part of the stack.
    pub(super) fn enter_handler(&mut self, info: &Info, trap: Trap, decider: &mut Decider) -> Result<(), Interrupt> {
        self.check_not_traced(info.signal)?;
        let action = self.kernel.process.signals.action(info.signal);
        let entry = match self.write_frame(info, trap, action, decider) {
            Ok(entry) => entry,
            Err(Failure::Interrupt(interrupt)) => return Err(interrupt),
            Err(_) if info.signal == Signal::SEGV => return self.die(Signal::SEGV, "no stack is left for its handler"),
            Err(_) => return self.force_segv(&format!("no stack is left for the handler of {}", info.signal), decider),
        };
        for (slot, value) in [(RAX, 0), (DIRECTION, 0)].into_iter().chain(entry) {
            self.registers.set(slot, value);
        }
        reset_floats(&mut self.registers);
        self.registers.pc = action.handler;

        let kernel = self.kernel_mut();
        if action.has(libc::SA_RESETHAND) {
            kernel.process_mut().signals.drop_handler(info.signal);
        }
        let thread = kernel.thread_mut();
        thread.blocked |= action.mask | if action.has(libc::SA_NODEFER) { 0 } else { set_of(info.signal) };
        thread.mask_to_restore = None;
        thread.alternate_stack.take_if(|[_, flags, _]| *flags & SS_AUTODISARM != 0);
        Ok(())
    }

    fn write_frame(&mut self, info: &Info, trap: Trap, action: Action, decider: &mut Decider) -> Reply<Entry> {
        let (thread, pointer) = (self.kernel.thread.clone(), decider.pin(&self.registers.get(RSP))?);
        let is_nested = thread.is_on_alternate_stack(pointer);
        let alternate = thread.alternate_stack.filter(|_| is_nested || action.has(libc::SA_ONSTACK));
        let top = match alternate {
            Some([start, _, size]) if !is_nested => start.wrapping_add(size),
            _ if self.bitness() == Bitness::Bits32 => pointer,
            _ => pointer.wrapping_sub(RED_ZONE),
        };
        let room = alternate.map_or(0, |[start, ..]| start.saturating_add(1))..top;
        let mask = thread.mask_to_restore.unwrap_or(thread.blocked);
        let alternate_stack = thread.alternate_stack.unwrap_or([0, libc::SS_DISABLE as u64, 0]);
        let frame = Frame { info, trap, action, mask, alternate_stack, room };
        match self.bitness() {
            Bitness::Bits32 => self.write_frame_i386(frame, decider),
            Bitness::Bits64 => self.write_frame_x86_64(frame, decider),
        }
    }

    fn write_frame_x86_64(&mut self, frame: Frame, decider: &mut Decider) -> Reply<Entry> {
        let Frame { info, trap, action, mask, alternate_stack, room } = frame;
        let floats = room.end.wrapping_sub(FLOAT_STATE_SIZE) & !63;
        let frame = (floats.wrapping_sub(FRAME_SIZE) & !15).wrapping_sub(8);
        require(action.has(SA_RESTORER) && frame >= room.start, EFAULT)?;

        let mut bytes = words(&[action.restorer, CONTEXT_FLAGS, 0]);
        bytes.append(&words(&alternate_stack));
        SAVED.into_iter().for_each(|slot| bytes.push(self.registers.get(slot), 8));
        bytes.append(&words(&[self.registers.pc, 0, SELECTORS, trap.error, trap.number, mask]));
        bytes.push(trap.address.unwrap_or(0.into()), 8);
        bytes.push(floats, 8);
        bytes.write(MASK as usize, &words(&[mask]));
        bytes.append(&info.to_bytes(Bitness::Bits64));
        self.memory.write(frame, &bytes)?;
        self.memory.write(floats, &Bytes::from(vec![0; FLOAT_STATE_SIZE as usize]))?;
        let scratch = &mut self.registers.clone();
        self.execute(PUSHF, frame + FLAGS + 8, scratch, decider)?;
        self.execute(XSAVE_AT_RSP, floats, scratch, decider)?;
        Ok([(RSP, frame), (RDI, info.signal.0.into()), (RSI, frame + INFO), (RDX, frame + CONTEXT)])
    }

    /// `rt_sigreturn`, or without `has_info` the `sigreturn` of i386. Its result is the `rax` of the frame.
    pub(super) fn return_from_handler(&mut self, has_info: bool, decider: &mut Decider) -> Reply<Value> {
        match self.restore_frame(has_info, decider) {
            Err(Failure::Errno(_)) => self.force_segv("return from a handler with a bad frame", decider)?,
            restored => restored?,
        }
        Ok(self.registers.get(RAX))
    }

    fn restore_frame(&mut self, has_info: bool, decider: &mut Decider) -> Reply<()> {
        let pointer = decider.pin(&self.registers.get(RSP))?;
        let Restored { registers, mask, alternate_stack } = match self.bitness() {
            Bitness::Bits32 => self.read_frame_i386(pointer, has_info, decider)?,
            Bitness::Bits64 => self.read_frame_x86_64(pointer.wrapping_sub(8), decider)?,
        };
        self.registers = registers;
        let thread = self.kernel_mut().thread_mut();
        thread.blocked = mask & !UNSTOPPABLE;
        // Linux, too, ignores a refusal here.
        _ = alternate_stack.map(|stack| thread.set_alternate_stack(stack, pointer));
        Ok(())
    }

    fn read_frame_x86_64(&mut self, frame: u64, decider: &mut Decider) -> Reply<Restored> {
        let bytes = self.memory.read(frame, INFO as usize)?;
        let mut field = |offset: u64, size| decider.pin(&bytes.word(offset as usize, size));
        let (pc, mask, floats) = (field(PC, 8)?, field(MASK, 8)?, field(FLOAT_STATE_POINTER, 8)?);
        let stack = [field(STACK, 8)?, field(STACK + 8, 4)?, field(STACK + 16, 8)?];

        let mut registers = self.registers.clone();
        self.execute(POPF, frame + FLAGS, &mut registers, decider)?;
        match floats {
            0 => reset_floats(&mut registers),
            _ => self.execute(XRSTOR_AT_RSP, floats, &mut registers, decider)?,
        }
        for (offset, slot) in (GENERAL as usize..).step_by(8).zip(SAVED) {
            registers.set(slot, bytes.word(offset, 8));
        }
        registers.pc = pc;
        Ok(Restored { registers, mask, alternate_stack: Some(stack) })
    }
}
