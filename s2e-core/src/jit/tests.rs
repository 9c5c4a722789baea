//! Compiled code beside the interpreter, on blocks that crowd the registers and on the links between blocks.
//!
//! What each instruction means is checked against the host's CPU, in `x86::oracle`.

use std::rc::Rc;
use std::sync::atomic::AtomicBool;

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Jit, Request};
use crate::expr::{BinaryOp, Model, Term, UnaryOp};
use crate::interpret::{Cpu, Interpreter};
use crate::ir::intrinsic::LaneOp;
use crate::ir::{Block, Builder, Exit, Intrinsic, Temp, Trap};
use crate::memory::{Backing, CHUNK_SIZE, Memory, PAGE_SIZE, Permissions};
use crate::path::{Decider, Path};
use crate::processor::{Budget, Processor};
use crate::registers::{Registers, Slot};
use crate::solver::Solver;
use crate::value::Value;
use crate::x86::{Bitness, initial_registers, reg};

const CODE: u64 = 0x40_0000;
const DATA: u64 = 0x7f00_0000_0000;
/// It points near the end of a chunk, and is never written.
const POINTER: Slot = reg::R15;

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn word(rng: &mut Rng) -> u64 {
    let any = rng.u64(..);
    pick(rng, &[any, any, any >> 32, any % 70, (any % 3).wrapping_sub(1), 1 << (any % 64)])
}

struct Writer {
    rng: Rng,
    ir: Builder,
    temps: Vec<Temp>,
}

impl Writer {
    fn slot(&mut self) -> Slot {
        Slot(self.rng.u8(..11))
    }

    fn operand(&mut self, width: u32) -> Temp {
        let recent = self.temps.len().saturating_sub(pick(&mut self.rng, &[1, 2, 4, 16]));
        let value = match self.rng.u8(..8) {
            0 => self.ir.constant(word(&mut self.rng), width),
            1 => self.ir.flags_operand(self.rng.usize(..3), width),
            3.. if !self.temps.is_empty() => pick(&mut self.rng, &self.temps[recent..]),
            _ => {
                let slot = self.slot();
                self.ir.get(slot, width)
            }
        };
        self.ir.resize(value, width)
    }

    fn address(&mut self) -> Temp {
        let mut address = self.ir.get(POINTER, 64);
        if self.rng.u8(..3) == 0 {
            let index = self.operand(4);
            let index = self.ir.zero_extend(index, 64);
            let scaled = self.ir.with_constant(BinaryOp::Shl, index, self.rng.u64(..4));
            address = self.ir.add(address, scaled);
        }
        self.ir.with_constant(BinaryOp::Add, address, (self.rng.i64(-8..8) * 8) as u64)
    }

    fn value(&mut self) -> Temp {
        use BinaryOp::*;
        use UnaryOp::*;
        let width = pick(&mut self.rng, &[1, 7, 8, 12, 16, 32, 32, 32, 33, 56, 64, 64, 64]);
        let (a, b, part) = (self.operand(width), self.operand(width), self.rng.u32(1..=width));
        let rng = &mut self.rng;
        match rng.u8(..14) {
            0 => self.ir.unary(pick(rng, &[Not, Neg, CountOnes, LeadingZeros, TrailingZeros]), a),
            1 => self.ir.extract(a, width - part, rng.u32(1..=part)),
            2 => self.ir.sign_extend(a, pick(rng, &[width, width.max(32), 64])),
            3 if part < width => {
                let (high, low) = (self.ir.extract(a, 0, width - part), self.ir.extract(b, 0, part));
                self.ir.concat(high, low)
            }
            4 => {
                let condition = self.condition();
                self.ir.ite(condition, a, b)
            }
            5 => self.condition(),
            6 => self.ir.binary(pick(rng, &[UMulHigh, SMulHigh, UDiv, URem, SDiv, SRem]), a, b),
            7 => self.ir.with_constant(pick(rng, &[Shl, LShr, AShr, RotateLeft]), a, rng.u64(1..=width.into())),
            8 => self.ir.binary(pick(rng, &[Shl, LShr, AShr, RotateLeft]), a, b),
            9 if width == 64 => {
                use LaneOp::{Equal, GreaterSigned, InterleaveLow, MaxUnsigned, MinUnsigned};
                let op = pick(
                    rng,
                    &[LaneOp::Add, LaneOp::Sub, Equal, GreaterSigned, InterleaveLow, MinUnsigned, MaxUnsigned],
                );
                let lanes = self.ir.call(Intrinsic::Lanes(op, pick(rng, &[8, 16, 32])), &[a, b], 64);
                if rng.bool() { lanes } else { self.ir.call(Intrinsic::SignBits(8), &[lanes], 8) }
            }
            10 => {
                let address = self.address();
                self.ir.load(address, 8 << self.rng.u32(..4), false)
            }
            _ => self.ir.binary(pick(rng, &[Add, Add, Sub, Mul, And, Or, Xor]), a, b),
        }
    }

    fn condition(&mut self) -> Temp {
        let width = pick(&mut self.rng, &[1, 8, 16, 32, 40, 64]);
        let (a, b) = (self.operand(width), self.operand(width));
        let holds = self.ir.binary(pick(&mut self.rng, &[BinaryOp::Eq, BinaryOp::Ult, BinaryOp::Slt]), a, b);
        if self.rng.bool() { holds } else { self.ir.not(holds) }
    }

    fn instruction(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            let value = self.value();
            self.temps.push(value);
        }
        let width = 8 << self.rng.u32(..4);
        let [a, b] = [(); 2].map(|()| self.operand(width));
        match self.rng.u8(..24) {
            0 => {
                let rarely = self.operand(3);
                let rarely = self.ir.with_constant(BinaryOp::Eq, rarely, 5);
                self.ir.trap_if(rarely, Trap::Breakpoint);
            }
            1..5 => {
                let address = self.address();
                self.ir.store(address, a, false);
            }
            5..10 => self.ir.set_flags(self.rng.u16(..40), &[a, b]),
            _ => {}
        }
        for value in self.temps.iter().rev().take(self.rng.usize(..3)).copied().collect::<Vec<_>>() {
            let slot = self.slot();
            self.ir.put(slot, value);
        }
    }
}

fn random_block(rng: &mut Rng) -> Block {
    let mut writer = Writer { rng: rng.fork(), ir: Builder::new(0), temps: Vec::new() };
    for address in CODE..CODE + rng.u64(1..24) {
        writer.ir.begin_instruction(address);
        writer.instruction();
    }
    let condition = writer.condition();
    writer.ir.finish(Exit::Branch(condition, CODE + 100), CODE + 200)
}

fn with_cpu<T>(registers: &mut Registers, memory: &mut Memory, run: impl FnOnce(&mut Cpu) -> T) -> T {
    let (mut path, mut solver) = (Path::default(), Solver::new());
    run(&mut Cpu { registers, memory, decider: Decider::new(&mut path, &mut solver), is_secret: &|_, _| false })
}

fn content(registers: &Registers, memory: &Memory) -> (u64, Vec<Value>, Vec<u8>) {
    let data = memory.read(DATA, PAGE_SIZE as usize).unwrap().eval(&Model::default());
    (registers.pc, Slot::all().map(|slot| registers.get(slot)).collect(), data)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 6000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_compiled_block_does_what_the_interpreter_does(seed in any::<u64>().no_shrink()) {
        let rng = &mut Rng::with_seed(seed);
        let (mut block, mut registers, mut memory) = (random_block(rng), Registers::default(), Memory::default());
        (0..11).map(Slot).chain(Slot::FLAGS_OPERANDS).for_each(|slot| registers.set(slot, word(rng)));
        registers.set(POINTER, DATA + CHUNK_SIZE as u64 - pick(rng, &[0, 16, 19, 512]));
        let data = Vec::from_iter(std::iter::repeat_with(|| rng.u8(..)).take(PAGE_SIZE as usize));
        memory.map(DATA..DATA + PAGE_SIZE, Permissions::READ_WRITE, Backing::File(Rc::new(data), 0));
        if rng.bool() {
            memory.store(DATA, 1, Term::variable(0, 8)).unwrap();
        }

        let (mut jit, mut expected) = (Jit::new().unwrap(), (registers.clone(), memory.clone()));
        let request = Request { block: &block, bypass: None, without_flags: &[], is_mostly_taken: rng.bool() };
        let compiled = jit.compile(&request, false);
        let left = jit.run(compiled, &mut registers, &mut memory, 100, |_| true);

        let retired = left.map_or(0, |left| left.retired as usize);
        prop_assume!(retired > 0);
        if let Some(unfinished) = block.instructions.get(retired) {
            block.statements.truncate(unfinished.first_statement);
            block.exit = Exit::Jump(crate::ir::Destination::Direct(unfinished.address), crate::ir::JumpKind::Plain);
        }
        let ran = with_cpu(&mut expected.0, &mut expected.1, |cpu| Interpreter::default().run(&block, cpu));
        prop_assert!(ran.event.is_none());
        prop_assert_eq!(content(&registers, &memory), content(&expected.0, &expected.1), "{}", block);
    }
}

/// Runs the code in `memory` from its start to a fault, and gives `rax` and the number of instructions.
fn run(processor: &mut Processor, memory: &mut Memory, rbx: impl Into<Value>) -> (Value, u64) {
    let (registers, retired) = run_to_end(processor, memory, rbx);
    (registers.get(reg::RAX), retired)
}

fn run_to_end(processor: &mut Processor, memory: &mut Memory, rbx: impl Into<Value>) -> (Registers, u64) {
    let mut registers = initial_registers(Bitness::Bits64);
    registers.pc = CODE;
    registers.set(reg::RBX, rbx);
    let mut budget = Budget { retired: 0, most_retired: 1 << 20, slice: i64::MAX, reported: None };
    with_cpu(&mut registers, memory, |cpu| processor.run(cpu, &mut budget, &AtomicBool::new(false)));
    (registers, budget.retired)
}

fn memory_with(code: &[u8]) -> Memory {
    let mut memory = Memory::default();
    memory.map(CODE..CODE + PAGE_SIZE, Permissions::READ_EXECUTE, Backing::File(Rc::new(code.to_vec()), 0));
    memory
}

/// `mov ecx, 100; again: cmp ecx, 40; jmp next; next: BODY; dec ecx; jnz again; hlt`
fn loop_around(body: &[u8]) -> Memory {
    let back = -(9 + body.len() as i8) as u8;
    memory_with(&[&[0xb9, 100, 0, 0, 0, 0x83, 0xf9, 40, 0xeb, 0], body, &[0xff, 0xc9, 0x75, back, 0xf4]].concat())
}

#[test]
fn links_and_dead_flags_hold_only_for_the_code_that_they_were_made_for() {
    // `add eax, N` overwrites the flags, and `adc eax, N` reads them. There are more versions than bits for them.
    let mut versions = Vec::from_iter((0..12).map(|number| {
        let (opcode, carries) = if number % 2 == 0 { (0xc0, 0) } else { (0xd0, 39) };
        (loop_around(&[0x83, opcode, number]), 100 * u64::from(number) + carries)
    }));
    let mut processor = Processor::compiling_after(3);
    for turn in [0, 1, 0, 2, 1].into_iter().chain(0..12).chain(0..12) {
        let (memory, sum) = &mut versions[turn];
        assert_eq!(run(&mut processor, memory, 0), (Value::Concrete(*sum), 501), "version {turn}");
    }
    assert!(processor.compiled_instructions > 5000);
}

#[test]
fn a_linked_block_does_not_run_on_a_symbolic_register() {
    // mov rax, rbx; add edx, 1
    let (mut memory, mut processor) = (loop_around(&[0x48, 0x89, 0xd8, 0x83, 0xc2, 1]), Processor::compiling_after(3));
    for rbx in [Value::Concrete(7), Term::variable(0, 64).into(), Value::Concrete(8)] {
        assert_eq!(run(&mut processor, &mut memory, rbx.clone()), (rbx, 601));
    }
    assert!(processor.compiled_instructions > 1000);
}

#[test]
fn a_block_that_reads_flags_of_two_kinds_stays_compiled() {
    // test cl, 1; jz join; cmp ecx, 50; jmp join; join: adc eax, 0
    let mut memory = loop_around(&[0xf6, 0xc1, 1, 0x74, 5, 0x83, 0xf9, 50, 0xeb, 0, 0x83, 0xd0, 0]);
    let mut processor = Processor::compiling_after(3);
    assert_eq!(run(&mut processor, &mut memory, 0), (Value::Concrete(25), 801));
    assert!(processor.compiled_instructions > 700);
}

#[test]
fn a_fault_finds_the_same_flags_on_each_tier() {
    // mov eax, [rbx + 4 * rcx - 8], which runs off the page in the last round; jmp next; next: add edx, 1
    let mut memory = loop_around(&[0x8b, 0x44, 0x8b, 0xf8, 0xeb, 0, 0x83, 0xc2, 1]);
    let [compiled, interpreted] = [Processor::compiling_after(3), Processor::never_compiling()].map(|mut processor| {
        run_to_end(&mut processor, &mut memory, CODE);
        processor.keep_flags_for_faults();
        let (registers, retired) = run_to_end(&mut processor, &mut memory, CODE);
        (Vec::from_iter(Slot::all().map(|slot| registers.get(slot))), retired)
    });
    assert_eq!((interpreted.1, &compiled), (1 + 99 * 7 + 2, &interpreted));
}

#[test]
fn nothing_is_found_at_address_zero() {
    // xor eax, eax; then `mov eax, [rax]` or `jmp rax`; inc eax
    for (access, retired) in [([0x8b, 0x00], 1), ([0xff, 0xe0], 2)] {
        let mut memory = memory_with(&[&[0x31, 0xc0][..], &access, &[0xff, 0xc0, 0xf4]].concat());
        assert_eq!(run(&mut Processor::compiling_after(0), &mut memory, 0), (Value::Concrete(0), retired));
    }
}
