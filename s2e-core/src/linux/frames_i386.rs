//! The two frames that Linux builds for a 32-bit signal handler: one with a `siginfo_t`, and an older one without.

use super::Machine;
use super::failure::*;
use super::handlers::*;
use super::syscall::{sized, words};
use crate::memory::{Backing, Bytes, PAGE_SIZE, Permissions};
use crate::path::Decider;
use crate::registers::Slot;
use crate::x86::reg::*;
use crate::x86::{Bitness, segments};

/// Where the parts of a frame lie.
struct Shape {
    context: u64,
    /// The two halves of the signal mask.
    mask: [u64; 2],
    /// Code that returns from the handler. It ends the frame.
    return_code: [u8; 8],
    size: u64,
}

/// Its code is `pop eax; mov eax, 119; int 0x80`.
const PLAIN: Shape =
    Shape { context: 8, mask: [88, 720], return_code: [0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80], size: 732 };
/// Its code is `mov eax, 173; int 0x80`.
const WITH_INFO: Shape =
    Shape { context: 164, mask: [252, 256], return_code: [0xb8, 173, 0, 0, 0, 0xcd, 0x80, 0], size: 268 };

/// Offsets in the frame with information.
const INFO: u64 = 16;
const USER_CONTEXT: u64 = 144;
const STACK: u64 = 152;

/// Offsets in `struct sigcontext`, which starts with `gs` and `fs`.
const GENERAL: u64 = 16;
const PC: u64 = 56;
const FLAGS: u64 = 64;
const FLOAT_STATE_POINTER: u64 = 76;

const SAVED: [Slot; 8] = [RDI, RSI, RBP, RSP, RBX, RDX, RCX, RAX];
/// The x87 state comes first as `fnsave` writes it, and a handler changes it there.
const X87_STATE_SIZE: u64 = 112;

const FNSAVE_AT_ESP: &[u8] = &[0xdd, 0x34, 0x24];
const FRSTOR_AT_ESP: &[u8] = &[0xdd, 0x24, 0x24];
const POP_GS: &[u8] = &[0x0f, 0xa9];
const POP_FS: &[u8] = &[0x0f, 0xa1];

fn longs(values: &[u64]) -> Bytes {
    sized(values, 4)
}

impl Machine {
    /// Where a handler returns to whose action names no place. Linux has this code in the vDSO.
    fn default_restorer(&mut self, has_info: bool) -> u64 {
        let page = self.kernel.process.space.reserved.end - PAGE_SIZE;
        if self.memory.region_at(page).is_none() {
            let code = std::rc::Rc::new([PLAIN.return_code, WITH_INFO.return_code].concat());
            self.memory.map(page..page + PAGE_SIZE, Permissions::READ_EXECUTE, Backing::File(code, 0));
        }
        page + 8 * u64::from(has_info)
    }

    pub(super) fn write_frame_i386(&mut self, frame: Frame, decider: &mut Decider) -> Reply<Entry> {
        let Frame { info, trap, action, mask, alternate_stack, room } = frame;
        let has_info = action.has(libc::SA_SIGINFO);
        let shape = if has_info { WITH_INFO } else { PLAIN };
        let vectors = room.end.wrapping_sub(FLOAT_STATE_SIZE) & !63;
        let floats = vectors.wrapping_sub(X87_STATE_SIZE);
        let frame = (floats.wrapping_sub(shape.size - 4) & !15).wrapping_sub(4);
        require(room.contains(&frame), EFAULT)?;

        let restorer = if action.has(SA_RESTORER) { action.restorer } else { self.default_restorer(has_info) };
        let number = u64::from(info.signal.0);
        let pointers = [INFO, USER_CONTEXT].map(|offset| if has_info { frame + offset } else { 0 });
        let mut bytes = longs(&[restorer, number]);
        if has_info {
            bytes.append(&longs(&pointers));
            bytes.append(&info.to_bytes(Bitness::Bits32));
            // No flags, and no link to another context.
            bytes.append(&words(&[0]));
            bytes.append(&longs(&alternate_stack));
        }
        [GS_SELECTOR, FS_SELECTOR].into_iter().for_each(|slot| bytes.push(self.registers.get(slot), 4));
        bytes.append(&longs(&[segments::DATA; 2]));
        SAVED.into_iter().for_each(|slot| bytes.push(self.registers.get(slot), 4));
        bytes.append(&longs(&[trap.number, trap.error, self.registers.pc, segments::CODE_32, 0]));
        bytes.push(self.registers.get(RSP), 4);
        bytes.append(&longs(&[segments::DATA, floats, mask]));
        bytes.push(trap.address.unwrap_or(0.into()), 4);
        for (offset, half) in shape.mask.into_iter().zip([mask, mask >> 32]) {
            bytes.write(offset as usize, &longs(&[half]));
        }
        bytes.append(&shape.return_code[..].into());
        self.memory.write(frame, &bytes)?;
        self.memory.write(floats, &vec![0; (X87_STATE_SIZE + FLOAT_STATE_SIZE) as usize].into())?;
        let scratch = &mut self.registers.clone();
        self.execute(PUSHF, frame + shape.context + FLAGS + 4, scratch, decider)?;
        self.execute(XSAVE_AT_RSP, vectors, scratch, decider)?;
        self.execute(FNSAVE_AT_ESP, floats, scratch, decider)?;
        Ok([(RSP, frame), (RAX, number), (RDX, pointers[0]), (RCX, pointers[1])])
    }

    /// `pointer` is the stack pointer at the system call.
    pub(super) fn read_frame_i386(&mut self, pointer: u64, has_info: bool, decider: &mut Decider) -> Reply<Restored> {
        let (shape, popped) = if has_info { (WITH_INFO, 4) } else { (PLAIN, 8) };
        let (frame, context) = (pointer.wrapping_sub(popped), shape.context);
        let bytes = self.memory.read(frame, shape.size as usize)?;
        let mut field = |offset: u64| decider.pin(&bytes.word(offset as usize, 4));
        let (pc, floats) = (field(context + PC)?, field(context + FLOAT_STATE_POINTER)?);
        let mask = field(shape.mask[0])? | field(shape.mask[1])? << 32;
        let alternate_stack = if has_info { Some([field(STACK)?, field(STACK + 4)?, field(STACK + 8)?]) } else { None };

        let mut registers = self.registers.clone();
        for (code, offset) in [(POP_GS, 0), (POP_FS, 4), (POPF, FLAGS)] {
            self.execute(code, frame + context + offset, &mut registers, decider)?;
        }
        if floats == 0 {
            reset_floats(&mut registers);
        } else {
            self.execute(XRSTOR_AT_RSP, floats + X87_STATE_SIZE, &mut registers, decider)?;
            // An exception that is pending would keep the next instruction from running.
            registers.set(X87_CONTROL, u64::from(u16::MAX));
            self.execute(FRSTOR_AT_ESP, floats, &mut registers, decider)?;
        }
        for (offset, slot) in ((context + GENERAL) as usize..).step_by(4).zip(SAVED) {
            registers.set(slot, bytes.word(offset, 4));
        }
        registers.pc = pc;
        Ok(Restored { registers, mask, alternate_stack })
    }
}
