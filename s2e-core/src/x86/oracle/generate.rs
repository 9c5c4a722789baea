//! Makes an instruction of a given code with random operands, and a state in which it does something of interest.

use fastrand::Rng;
use iced_x86::OpCodeOperandKind as Kind;
use iced_x86::{
    Code, Decoder, DecoderOptions, Encoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind,
    Register,
};

use super::Form;
use super::machine::{CODE, DATA, GS_BASE, GS_SELECTOR, Machine, START};
use super::values::{integer, one_in, pick};
use crate::expr::{mask, signed};
use crate::memory::PAGE_SIZE;
use crate::x86::{Bitness, segments};

const NON_CANONICAL: u64 = 0x1234_5678_0000_0000;
/// Where the test's own code and data may lie.
const HOST_ADDRESSES: std::ops::Range<u64> = 1 << 33..1 << 47;

pub fn decode(bitness: Bitness, bytes: &[u8], address: u64) -> Decoder<'_> {
    Decoder::with_ip(bitness.bits(), bytes, address, DecoderOptions::NONE)
}

fn number_of(register: Register) -> usize {
    register.full_register().number()
}

/// An instruction under construction.
struct Generator<'a> {
    rng: &'a mut Rng,
    bitness: Bitness,
    instruction: Instruction,
    /// Without it, the instruction must be harmless in any state, and so addresses memory without registers.
    machine: Option<&'a mut Machine>,
    /// The general registers whose values have been chosen for a purpose.
    reserved: Vec<usize>,
    /// `rax`, `eax` or `ax`.
    first_address_register: Register,
    /// Where the memory operand points.
    target: u64,
}

/// The bytes of an instruction for `address`. `machine` is adapted to it. `None` if no form of it can be encoded.
pub fn instruction(
    rng: &mut Rng,
    Form { bitness, code }: Form,
    address: u64,
    mut machine: Option<&mut Machine>,
) -> Option<Vec<u8>> {
    (0..200).find_map(|_| {
        let first_address_register = match (bitness, machine.is_some() && one_in(rng, 8)) {
            (Bitness::Bits64, false) => Register::RAX,
            (Bitness::Bits32, true) => Register::AX,
            _ => Register::EAX,
        };
        let (instruction, machine) = (Instruction::with(code), machine.as_deref_mut());
        Generator { rng, bitness, instruction, machine, reserved: Vec::new(), first_address_register, target: DATA }
            .build(address)
    })
}

impl Generator<'_> {
    fn build(mut self, address: u64) -> Option<Vec<u8>> {
        let code = self.instruction.code();
        self.instruction.set_ip(address);
        for (operand, &kind) in (0..).zip(code.op_code().op_kinds()) {
            if matches!(kind, Kind::farbr2_2 | Kind::farbr4_2 | Kind::tr_reg) {
                return None;
            }
            self.choose_operand(operand, kind);
        }
        self.choose_prefixes();
        self.target = self.data_address();
        if self.machine.is_some() {
            self.prepare();
        }
        if self.instruction.is_vsib() {
            self.choose_indices();
        } else if self.has_memory_operand() && code != Code::Xlat_m8 {
            self.choose_addressing();
        }
        let mut encoder = Encoder::new(self.bitness.bits());
        encoder.encode(&self.instruction, address).ok()?;
        let bytes = encoder.take_buffer();
        let decoded = decode(self.bitness, &bytes, address).decode();
        let is_harmless = self.machine.is_none_or(|machine| !reaches_host(&decoded, machine));
        (decoded.code() == code && is_harmless).then_some(bytes)
    }

    /// How many general registers, and vector registers, the mode has.
    fn register_count(&self) -> u32 {
        self.bitness.bits() / 4
    }

    fn has_memory_operand(&self) -> bool {
        self.instruction.op_kinds().any(|kind| kind == OpKind::Memory)
    }

    fn choose_operand(&mut self, operand: u32, kind: Kind) {
        use Kind::*;
        let size = self.first_address_register.size();
        let (first, count) = match kind {
            r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | mm_or_mem | xmm_or_mem | r16_reg_mem | r32_reg_mem
            | r64_reg_mem | ymm_or_mem
                if self.rng.bool() =>
            {
                return self.instruction.set_op_kind(operand, OpKind::Memory);
            }
            mem_vsib32x | mem_vsib64x | mem_vsib32y | mem_vsib64y => {
                let first = if matches!(kind, mem_vsib32x | mem_vsib64x) { Register::XMM0 } else { Register::YMM0 };
                self.instruction.set_memory_index(first + self.rng.u32(..self.register_count()));
                return self.instruction.set_op_kind(operand, OpKind::Memory);
            }
            mem | mem_offs | seg_rBX_al => return self.instruction.set_op_kind(operand, OpKind::Memory),
            seg_rSI | es_rDI | seg_rDI => {
                let forms = match kind {
                    seg_rSI => [OpKind::MemorySegSI, OpKind::MemorySegESI, OpKind::MemorySegRSI],
                    es_rDI => [OpKind::MemoryESDI, OpKind::MemoryESEDI, OpKind::MemoryESRDI],
                    _ => [OpKind::MemorySegDI, OpKind::MemorySegEDI, OpKind::MemorySegRDI],
                };
                return self.instruction.set_op_kind(operand, forms[size / 4]);
            }
            br16_1 | br16_2 | br32_1 | br32_4 | br64_1 | br64_4 | xbegin_2 | xbegin_4 => {
                let (op_kind, bits) = match kind {
                    _ if self.bitness == Bitness::Bits64 => (OpKind::NearBranch64, 64),
                    br16_1 | br16_2 => (OpKind::NearBranch16, 16),
                    _ => (OpKind::NearBranch32, 32),
                };
                self.instruction.set_op_kind(operand, op_kind);
                let target = pick(self.rng, &[START - 100, START - 1, self.instruction.ip() + 110]);
                return self.instruction.set_near_branch64(target & mask(bits));
            }
            imm8 | imm8_const_1 | imm8sex16 | imm8sex32 | imm8sex64 | imm16 | imm32 | imm32sex64 | imm64 => {
                return self.choose_immediate(operand, kind);
            }
            r8_or_mem | r8_reg | r8_opcode => (Register::AL, 20),
            r16_or_mem | r16_reg | r16_reg_mem | r16_rm | r16_opcode => (Register::AX, 16),
            r32_or_mem | r32_reg | r32_reg_mem | r32_rm | r32_opcode | r32_vvvv => (Register::EAX, 16),
            r64_or_mem | r64_reg | r64_reg_mem | r64_rm | r64_opcode | r64_vvvv => (Register::RAX, 16),
            xmm_or_mem | xmm_reg | xmm_rm | xmm_vvvv | xmm_is4 => (Register::XMM0, 16),
            ymm_or_mem | ymm_reg | ymm_rm | ymm_vvvv | ymm_is4 => (Register::YMM0, 16),
            mm_or_mem | mm_reg | mm_rm => (Register::MM0, 8),
            sti_opcode => (Register::ST0, 8),
            // The host's own `fs` must stay as it is.
            seg_reg if operand == 0 => (pick(self.rng, &[Register::ES, Register::SS, Register::DS, Register::GS]), 1),
            seg_reg => (Register::ES, 6),
            es => (Register::ES, 1),
            cs => (Register::CS, 1),
            ss => (Register::SS, 1),
            ds => (Register::DS, 1),
            cr_reg => (Register::CR0, 1),
            dr_reg => (Register::DR0, 4),
            al => (Register::AL, 1),
            cl => (Register::CL, 1),
            ax => (Register::AX, 1),
            dx => (Register::DX, 1),
            eax => (Register::EAX, 1),
            rax => (Register::RAX, 1),
            fs => (Register::FS, 1),
            gs => (Register::GS, 1),
            st0 => (Register::ST0, 1),
            _ => panic!("{:?} has an operand of kind {kind:?}", self.instruction.code()),
        };
        let count = if self.bitness == Bitness::Bits32 { count.min(8) } else { count };
        // A few registers most of the time, so that operands and instructions share them.
        let count = if one_in(self.rng, 3) { count } else { count.min(3) };
        self.instruction.set_op_kind(operand, OpKind::Register);
        self.instruction.set_op_register(operand, first + self.rng.u32(..count));
    }

    fn choose_immediate(&mut self, operand: u32, kind: Kind) {
        let earlier = &self.instruction.op_code().op_kinds()[..operand as usize];
        let (op_kind, bits) = match kind {
            Kind::imm8 if matches!(earlier.last(), Some(Kind::imm8 | Kind::imm16)) => (OpKind::Immediate8_2nd, 8),
            Kind::imm8 | Kind::imm8_const_1 => (OpKind::Immediate8, 8),
            Kind::imm8sex16 => (OpKind::Immediate8to16, 8),
            Kind::imm8sex32 => (OpKind::Immediate8to32, 8),
            Kind::imm8sex64 => (OpKind::Immediate8to64, 8),
            Kind::imm16 => (OpKind::Immediate16, 16),
            Kind::imm32 => (OpKind::Immediate32, 32),
            Kind::imm32sex64 => (OpKind::Immediate32to64, 32),
            _ => (OpKind::Immediate64, 64),
        };
        let value = match self.instruction.mnemonic() {
            _ if kind == Kind::imm8_const_1 => 1,
            // A frame that the data page has room for, and no nesting.
            Mnemonic::Enter => self.rng.u64(..8) * 32,
            // Never 0x80, which is a system call.
            Mnemonic::Int => self.rng.u64(..8),
            _ if one_in(self.rng, 3) => self.rng.u64(..18),
            _ if bits == 8 && self.rng.bool() => self.rng.i8(..) as u64,
            _ => signed(integer(self.rng, bits), bits) as u64,
        };
        self.instruction.set_op_kind(operand, op_kind);
        self.instruction.set_immediate_u64(operand, value);
    }

    fn choose_prefixes(&mut self) {
        let info = self.instruction.op_code();
        self.instruction
            .set_has_lock_prefix(info.can_use_lock_prefix() && self.has_memory_operand() && one_in(self.rng, 4));
        if self.instruction.is_string_instruction() {
            let choice = self.rng.u32(..3);
            self.instruction.set_has_rep_prefix(choice == 1);
            self.instruction.set_has_repne_prefix(choice == 2 && info.can_use_repne_prefix());
        }
        if one_in(self.rng, 8) && !info.fwait() {
            // Whether a store of no lane can fault depends on the CPU.
            let is_masked = format!("{:?}", info.mnemonic()).contains("askmov") && self.bitness == Bitness::Bits32;
            let last = if is_masked { Register::ES } else { Register::CS };
            self.instruction.set_segment_prefix(pick(self.rng, &[Register::GS, Register::GS, Register::DS, last]));
        }
    }

    fn segment_base(&self) -> u64 {
        if self.instruction.segment_prefix() == Register::GS { GS_BASE } else { 0 }
    }

    /// Mostly an aligned address well inside the data page; at times one that faults.
    fn data_address(&mut self) -> u64 {
        let inside = DATA + self.rng.u64(0x200..PAGE_SIZE - 0x400);
        // A locked access across two cache lines stalls the whole host.
        let is_locked = self.instruction.has_lock_prefix() || self.instruction.mnemonic() == Mnemonic::Xchg;
        match self.rng.u32(..24) {
            0 if self.machine.is_some() => pick(self.rng, &[0, DATA + PAGE_SIZE, NON_CANONICAL]),
            1 if self.machine.is_some() && !is_locked => DATA + PAGE_SIZE - self.rng.u64(1..=16),
            2..=5 if is_locked => inside & !0x20,
            2..=5 if self.machine.is_some() => inside,
            6..=8 => inside & !15,
            _ => inside & !63,
        }
    }

    /// Gives the low bits of a register a value, and keeps addressing from changing it.
    fn reserve(&mut self, register: Register, value: u64) {
        if let Some(machine) = &mut self.machine {
            let (whole, low) = (&mut machine.general[number_of(register)], mask(register.size() as u32 * 8));
            *whole = (*whole & !low | value & low) & mask(self.bitness.bits());
            self.reserved.push(number_of(register));
        }
    }

    fn poke(&mut self, address: u64, words: &[u64]) {
        if let Some(machine) = &mut self.machine {
            machine.poke(address, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
        }
    }

    /// Sets up what the instruction uses besides its memory operand's address.
    fn prepare(&mut self) {
        use Mnemonic::*;
        let (instruction, pointer) = (self.instruction, self.first_address_register);
        let general = self.machine.as_ref().map_or([0; 16], |machine| machine.general);
        let stack = if instruction.mnemonic() == Enter { DATA + PAGE_SIZE / 2 } else { self.data_address() };
        if instruction.is_stack_instruction() {
            self.reserve(if instruction.mnemonic() == Leave { Register::RBP } else { Register::RSP }, stack);
        }
        let stores_bytes = matches!(instruction.mnemonic(), Maskmovdqu | Vmaskmovdqu);
        if instruction.is_string_instruction() || stores_bytes {
            let [source, destination] = [(); 2].map(|()| self.data_address());
            self.reserve(pointer + 6, source.wrapping_sub(self.segment_base()));
            // Whether bytes that are not stored can fault depends on the CPU.
            let masked = (DATA + self.rng.u64(..256)).wrapping_sub(self.segment_base());
            self.reserve(pointer + 7, if stores_bytes { masked } else { destination });
            // So does whether a count of zero clears the upper halves of 32-bit pointers.
            let count = self.rng.u64(u64::from(pointer.size() < self.bitness.bytes())..6);
            self.reserve(pointer + 1, count);
        }
        let elsewhere = pick(self.rng, &[CODE + 7, CODE + 7, START + 99, DATA, 0]);
        match instruction.mnemonic() {
            Mov | Pop if instruction.op0_register().is_segment_register() => {
                // Each list ends with a selector of the kernel's, and one that names nothing.
                let selectors: &[u64] = match instruction.op0_register() {
                    Register::GS => &[0, segments::CODE_32, segments::DATA & !3, GS_SELECTOR, 0x10, GS_SELECTOR + 8],
                    _ => &[segments::DATA, 0x10, GS_SELECTOR + 8],
                };
                let selector = pick(self.rng, selectors);
                self.poke(if instruction.mnemonic() == Pop { stack } else { self.target }, &[selector]);
                if instruction.op1_register().is_gpr() {
                    self.reserve(instruction.op1_register(), selector);
                }
            }
            Ret => self.poke(stack, &[elsewhere]),
            Jmp | Call if self.has_memory_operand() => self.poke(self.target, &[elsewhere]),
            Jmp | Call if instruction.op0_kind() == OpKind::Register => {
                self.reserve(instruction.op0_register(), elsewhere)
            }
            Bt | Bts | Btr | Btc if self.has_memory_operand() && instruction.op1_kind() == OpKind::Register => {
                let number = self.rng.i64(-2000..2000) as u64;
                self.target &= !7;
                self.reserve(instruction.op1_register(), number);
            }
            Div | Idiv => {
                let bits = instruction.op_code().memory_size().size() as u32 * 8;
                let high = pick(
                    self.rng,
                    &[0, 1, u64::MAX, general[2], general[2] >> 9, (signed(general[0], bits) >> 63) as u64],
                );
                let in_ax = high << 8 | general[0] & 0xff;
                if bits == 8 { self.reserve(Register::AX, in_ax) } else { self.reserve(Register::RDX, high) }
            }
            Cmpxchg | Cmpxchg8b | Cmpxchg16b if self.rng.bool() => {
                let low = if instruction.mnemonic() == Cmpxchg8b {
                    general[2] << 32 | general[0] & mask(32)
                } else {
                    general[0]
                };
                self.poke(self.target, &[low, general[2]]);
            }
            Xlatb => {
                self.reserve(pointer + 3, self.target.wrapping_sub(self.segment_base()));
                self.instruction.set_memory_base(pointer + 3);
                self.instruction.set_memory_index(Register::AL);
            }
            // The trap flag and the alignment check would hit the signal handler.
            Popf | Popfd | Popfq => self.poke(stack, &[general[0] & !(1 << 8 | 1 << 18)]),
            // Bit 17 is reserved only on some CPUs.
            Ldmxcsr | Vldmxcsr | Fxrstor | Fxrstor64 | Xrstor | Xrstor64 | Xsave | Xsave64 => {
                let mxcsr = self.rng.u64(..1 << 16) | u64::from(one_in(self.rng, 8)) << 20;
                self.poke(
                    self.target + if matches!(instruction.mnemonic(), Ldmxcsr | Vldmxcsr) { 0 } else { 24 },
                    &[mxcsr],
                );
                // The host has more components, and may stop halfway at a fault.
                let [wanted, present] = [(); 2].map(|()| self.rng.u64(..8));
                self.poke(self.target + 512, &[present, 0, 0, 0, 0, 0, 0, 0]);
                self.reserve(Register::RAX, wanted);
                self.reserve(Register::RDX, 0);
            }
            // Which of several NaNs comes out depends on the CPU, so all the numbers are small.
            Dpps | Dppd | Vdpps | Vdppd => {
                let machine = self.machine.as_mut().unwrap();
                machine.vectors.as_flattened_mut().iter_mut().for_each(|word| *word &= !(1 << 62 | 1 << 30));
                machine.data.iter_mut().for_each(|byte| *byte &= !0x40);
            }
            // Whether an address that is not canonical faults without a chosen lane depends on the CPU.
            Vmaskmovps | Vmaskmovpd | Vpmaskmovd | Vpmaskmovq if self.target == NON_CANONICAL => self.target = 0,
            _ => {}
        }
    }

    /// Gives a gather a base and indices. Only lanes that are not chosen lie outside the data page.
    fn choose_indices(&mut self) {
        let (base, index) =
            (self.first_address_register + self.rng.u32(..self.register_count()), self.instruction.memory_index());
        self.instruction.set_memory_base(base);
        self.instruction.set_memory_index_scale(1 << self.rng.u32(..4));
        self.reserve(base, DATA + PAGE_SIZE / 2 - self.segment_base());
        let (bits, mask_register) = (self.instruction.memory_size().size() * 8, self.instruction.op2_register());
        let vectors = &mut self.machine.as_mut().expect("a gather needs a state").vectors;
        let masks = vectors[mask_register.number()];
        let mut lane = |number: usize| {
            let is_chosen = masks[number * bits / 64 % 4] >> (number * bits % 64 + bits - 1) & 1 != 0;
            if is_chosen { self.rng.i64(-99..99) as u64 } else { 0x4000 }
        };
        vectors[index.number()] = [0, 1, 2, 3].map(|word| match self.instruction.is_vsib64() {
            true => lane(word),
            false => lane(2 * word) & mask(32) | lane(2 * word + 1) << 32,
        });
    }

    /// Picks base, index and displacement, and values for them that add up to the target.
    fn choose_addressing(&mut self) {
        let pointer = self.first_address_register;
        let offset = self.target.wrapping_sub(self.segment_base());
        let is_direct = self.instruction.op_code().op_kinds().contains(&Kind::mem_offs);
        let [base, index] = [6, 2].map(|odds| {
            let number = match (pointer, odds) {
                // `bx` or `bp`, and `si` or `di`.
                (Register::AX, 6) => pick(self.rng, &[3, 5]),
                (Register::AX, _) => pick(self.rng, &[6, 7]),
                _ => self.rng.u32(..self.register_count()),
            };
            let is_free = self.machine.is_some() && !self.reserved.contains(&(number as usize));
            (is_free && !is_direct && !one_in(self.rng, odds)).then(|| pointer + number)
        });
        let scale = if index.is_some() && pointer != Register::AX { 1 << self.rng.u32(..4) } else { 1 };
        let mut rest = offset;
        if let Some(index) = index {
            let value = if base.is_some() { integer(self.rng, 64) } else { self.rng.i64(-99..99) as u64 };
            self.reserve(index, value);
            rest = rest.wrapping_sub(value.wrapping_mul(scale));
        }
        let mut displacement = if is_direct { rest } else { signed(rest, 32) as u64 };
        let is_on_stack = self.machine.is_some() && self.instruction.mnemonic() == Mnemonic::Pop;
        let base = match base.filter(|&base| Some(base) != index) {
            Some(base) => {
                let bits = pick(self.rng, &[1, 8, 32]);
                displacement = signed(integer(self.rng, bits), bits) as u64;
                self.reserve(base, rest.wrapping_sub(displacement));
                base
            }
            None if index.is_some() || is_direct => Register::None,
            None if is_on_stack => {
                displacement = self.rng.u64(..24);
                if self.bitness == Bitness::Bits32 { Register::ESP } else { Register::RSP }
            }
            None if self.bitness == Bitness::Bits32 => Register::None,
            None => pick(self.rng, &[Register::None, Register::RIP]),
        };
        self.instruction.set_memory_base(base);
        self.instruction.set_memory_index(index.unwrap_or_default());
        self.instruction.set_memory_index_scale(scale as u32);
        self.instruction.set_memory_displacement64(match self.bitness {
            Bitness::Bits32 => displacement & mask(pointer.size() as u32 * 8),
            Bitness::Bits64 => displacement,
        });
        let full_size = if base == Register::RIP { 8 } else { pointer.size() as u32 };
        self.instruction.set_memory_displ_size(if base.is_gpr() { (displacement != 0).into() } else { full_size });
    }
}

/// The addresses that an instruction accesses first.
pub fn accessed(instruction: &Instruction, machine: &Machine) -> Vec<u64> {
    let value = |register: Register, _, _| match register {
        Register::GS => Some(GS_BASE),
        _ if register.is_gpr() => Some(machine.general[number_of(register)] & mask(register.size() as u32 * 8)),
        _ => Some(0),
    };
    let mut factory = InstructionInfoFactory::new();
    factory.info(instruction).used_memory().iter().map(|used| used.virtual_address(0, value).unwrap()).collect()
}

/// Whether the instruction could use memory that the test has and the engine lacks, or jump to a stray value.
fn reaches_host(instruction: &Instruction, machine: &Machine) -> bool {
    let addresses = accessed(instruction, machine);
    let jumps = matches!(instruction.flow_control(), FlowControl::IndirectBranch | FlowControl::IndirectCall);
    let strays = jumps && instruction.op0_register().full_register() == Register::RSP;
    strays || addresses.iter().any(|address| HOST_ADDRESSES.contains(address))
}
