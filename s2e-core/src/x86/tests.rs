//! Where blocks end, how small their IR is, and the instructions that the host's CPU cannot vouch for.

use std::rc::Rc;

use super::{Bitness, LiftOptions, initial_registers, lift, reg};
use crate::expr::{BinaryOp, Term};
use crate::interpret::{Cpu, Interpreter};
use crate::ir::{Block, Destination, Exit, JumpKind, Op, Trap};
use crate::memory::{Backing, Memory, PAGE_SIZE, Permissions};
use crate::path::{Decider, Path};
use crate::processor::{Budget, Processor};
use crate::registers::Registers;
use crate::solver::Solver;
use crate::testing::{self, Route};

const ADDRESS: u64 = 0x40_0000;
const NOP: u8 = 0x90;

fn lift_at(code: &[u8], address: u64) -> Block {
    lift_in(Bitness::Bits64, code, address)
}

pub(super) fn lift_in(bitness: Bitness, code: &[u8], address: u64) -> Block {
    lift(code, address, &LiftOptions { bitness, entry_flags: 0, ends_before: &|_| false })
}

fn falls_through_to(offset: u64) -> Exit {
    Exit::Jump(Destination::Direct(ADDRESS + offset), JumpKind::Plain)
}

fn run(code: &[u8], registers: &mut Registers) {
    let mut memory = Memory::default();
    memory.map(ADDRESS..ADDRESS + PAGE_SIZE, Permissions::READ_EXECUTE, Backing::File(Rc::new(code.to_vec()), 0));
    registers.pc = ADDRESS;
    assert_eq!(testing::run(Route::Interpreted, registers, &mut memory, ADDRESS + code.len() as u64), None);
}

#[test]
fn an_instruction_that_cannot_run_is_a_block_of_its_own() {
    let too_long = [[0x66; 15].as_slice(), &[NOP]].concat();
    let cases: [(&[u8], Exit); 8] = [
        (&[], Exit::Truncated),
        (&[0x48, 0x8b], Exit::Truncated),
        (&[0x06, NOP], Exit::Trap(Trap::InvalidOpcode)),
        (&[0x0f, 0x0b], Exit::Trap(Trap::InvalidOpcode)),
        (&too_long, Exit::Trap(Trap::Protection)),
        (&[0x0f, 0x53, 0xc0], Exit::Unsupported("rcpps xmm0,xmm0".into())),
        (&[0x0f, 0xef, 0xc0], Exit::Unsupported("pxor mm0,mm0".into())),
        (&[0xcd, 0x80], Exit::Unsupported("int 80h".into())),
    ];
    for (code, exit) in cases {
        let block = lift_at(code, ADDRESS);
        assert_eq!((block.exit, block.instructions.len(), block.statements.len()), (exit, 1, 0));
        assert_eq!(lift_at(&[&[NOP], code].concat(), ADDRESS).exit, falls_through_to(1));
    }
}

#[test]
fn a_block_ends_where_it_is_asked_to_but_never_before_its_first_instruction() {
    let ends_before = |address| address == ADDRESS || address == ADDRESS + 3;
    let block =
        lift(&[NOP; 8], ADDRESS, &LiftOptions { bitness: Bitness::Bits64, entry_flags: 0, ends_before: &ends_before });
    assert_eq!((block.exit, block.instructions.len()), (falls_through_to(3), 3));
}

#[test]
fn no_bytes_make_the_lifter_panic() {
    let mut rng = fastrand::Rng::with_seed(1);
    let prefixes = [0x66, 0x67, 0xf2, 0xf3, 0xf0, 0x64, 0x48, 0x45, 0x0f, 0x0f, 0xc4, 0xc5];
    for _ in 0..100_000 {
        let mut code: Vec<u8> = (0..rng.usize(..4)).map(|_| prefixes[rng.usize(..prefixes.len())]).collect();
        code.extend((0..12).map(|_| rng.u8(..)));
        let address = if rng.bool() { ADDRESS } else { u64::MAX - 5 };
        assert_eq!(lift_at(&code, address).instructions[0].address, address);
        assert_eq!(lift_in(Bitness::Bits32, &code, ADDRESS).instructions[0].address, ADDRESS);
    }
    // xrstor, the instruction with the most operations.
    assert!(lift_at(&[0x0f, 0xae, 0x28].repeat(100), ADDRESS).end < ADDRESS + 300);
}

#[test]
fn a_comparison_and_its_jump_are_one_comparison() {
    let (cmp, test) = ([0x39, 0xc8], [0x85, 0xc0]);
    let (je, jb, ja, jl, jg) = (0x74, 0x72, 0x77, 0x7c, 0x7f);
    use BinaryOp::{Eq, Slt, Ult};
    for (setter, jump, op) in
        [(cmp, je, Eq), (cmp, jb, Ult), (cmp, ja, Ult), (cmp, jl, Slt), (cmp, jg, Slt), (test, je, Eq), (test, jg, Slt)]
    {
        let block = lift_at(&[setter[0], setter[1], jump, 0x10], ADDRESS);
        let ops: Vec<Op> = block.statements.iter().map(|statement| statement.op).collect();
        let computing: Vec<&Op> = ops.iter().filter(|op| !matches!(op, Op::Get(_) | Op::SetFlags(..))).collect();
        assert!(matches!(computing[..], [Op::Binary(found, ..)] if *found == op), "{block}");
    }
}

#[test]
fn common_instructions_take_few_operations() {
    let cases: [(&str, &[u8], usize); 8] = [
        ("mov rax, [rbp-8]", &[0x48, 0x8b, 0x45, 0xf8], 3),
        ("add eax, 1", &[0x83, 0xc0, 0x01], 4),
        ("xor eax, eax", &[0x31, 0xc0], 2),
        ("lea eax, [rdi+rsi*4]", &[0x8d, 0x04, 0xb7], 5),
        ("movzx eax, byte [rdi]", &[0x0f, 0xb6, 0x07], 3),
        ("push rbp", &[0x55], 5),
        ("ret", &[0xc3], 5),
        ("movdqu xmm0, [rdi]", &[0xf3, 0x0f, 0x6f, 0x07], 5),
    ];
    for (text, code, count) in cases {
        let block = lift_at(code, ADDRESS);
        assert_eq!(block.statements.len(), count, "{text}\n{block}");
    }
}

#[test]
fn an_extended_dividend_needs_no_wide_division() {
    let (zero_then_div, cqo_then_idiv) = ([0x31, 0xd2, 0x48, 0xf7, 0xf1], [0x48, 0x99, 0x48, 0xf7, 0xf9]);
    let inc_then_cdq_idiv = [0x48, 0xff, 0xc0, 0x99, 0xf7, 0xf9];
    for code in [&zero_then_div[..], &cqo_then_idiv, &inc_then_cdq_idiv] {
        let block = lift_at(code, ADDRESS);
        assert!(!block.statements.iter().any(|statement| matches!(statement.op, Op::Call(..))), "{block}");
    }
}

#[test]
fn syscall_saves_the_return_address_and_the_flags() {
    // xor eax, eax; std; syscall
    let block = lift_at(&[0x31, 0xc0, 0xfd, 0x0f, 0x05], ADDRESS);
    let mut values = block.constants.clone();
    let mut registers = initial_registers(Bitness::Bits64);
    for statement in &block.statements {
        values.push(match statement.op {
            Op::Get(slot) => registers.word(slot),
            Op::Put(slot, value) => {
                registers.set(slot, values[value.index()]);
                0
            }
            Op::SetFlags(..) => 0,
            op => op.compute(statement.result.width(), |temp| values[temp.index()]),
        });
    }
    assert_eq!((block.exit, registers.word(reg::RCX), registers.word(reg::R11)), (Exit::Syscall, ADDRESS + 5, 0x646));
}

#[test]
fn cpuid_reports_baseline_x86_64() {
    let cpuid = |leaf: u64| {
        let mut registers = initial_registers(Bitness::Bits64);
        registers.set(reg::RAX, leaf);
        run(&[0x0f, 0xa2], &mut registers);
        [reg::RAX, reg::RBX, reg::RCX, reg::RDX].map(|slot| registers.word(slot) as u32)
    };
    let [_, first, third, second] = cpuid(0);
    assert_eq!([first, second, third].map(u32::to_le_bytes).concat(), b"AuthenticAMD");
    let [.., beyond_sse2, baseline] = cpuid(1);
    assert_eq!((beyond_sse2, baseline & 0x0780_8101), (0, 0x0780_8101));
    assert_eq!(cpuid(7), [0; 4]);
}

#[test]
fn symbolic_exception_flags_leave_concrete_floats_concrete() {
    // addsd xmm0, xmm1
    let block = lift_at(&[0xf2, 0x0f, 0x58, 0xc1], ADDRESS);
    let (mut registers, mut memory) = (initial_registers(Bitness::Bits64), Memory::default());
    registers.set(reg::xmm(1)[0], Term::variable(0, 64));
    let (mut path, mut solver) = (Path::default(), Solver::new());
    let decider = Decider::new(&mut path, &mut solver);
    let mut cpu = Cpu { registers: &mut registers, memory: &mut memory, decider, is_secret: &|_, _| false };
    assert!(Interpreter::default().run(&block, &mut cpu).event.is_none(), "the sum needs no fork");
    assert!(registers.term(reg::MXCSR_OTHER_FLAGS).is_some());
    [0, 1].into_iter().for_each(|number| registers.set(reg::xmm(number)[0], 0));
    assert!(!block.touched.meets(registers.symbolic()));
}

#[test]
fn the_time_stamp_rises_and_repeats() {
    let readings = || {
        let mut registers = initial_registers(Bitness::Bits64);
        [&[0x0f, 0x31][..], &[0x0f, 0x01, 0xf9]].map(|code| {
            run(code, &mut registers);
            registers.word(reg::RDX) << 32 | registers.word(reg::RAX)
        })
    };
    let [first, second] = readings();
    assert!(first < second);
    assert_eq!(readings(), [first, second]);
}

#[test]
fn xgetbv_reports_no_state_beyond_sse() {
    let mut registers = initial_registers(Bitness::Bits64);
    run(&[0x0f, 0x01, 0xd0], &mut registers);
    assert_eq!((registers.word(reg::RDX), registers.word(reg::RAX)), (0, 0b11));
}

#[test]
fn the_same_bytes_are_lifted_anew_for_another_mode() {
    // 64-bit mode has a prefix and a `nop` here, and 32-bit mode `inc eax; nop`.
    let mut memory = Memory::default();
    memory.map(ADDRESS..ADDRESS + PAGE_SIZE, Permissions::READ_EXECUTE, Backing::File(Rc::new([0x40, NOP, 0xf4]), 0));
    let (mut processor, mut path, mut solver) = (Processor::default(), Path::default(), Solver::new());
    for (bitness, expected) in [(Bitness::Bits64, 0), (Bitness::Bits32, 1), (Bitness::Bits64, 0)] {
        let (mut registers, decider) = (initial_registers(bitness), Decider::new(&mut path, &mut solver));
        registers.pc = ADDRESS;
        let mut cpu = Cpu { registers: &mut registers, memory: &mut memory, decider, is_secret: &|_, _| false };
        processor.run(&mut cpu, &mut Budget { retired: 0, most_retired: 2, slice: 999, reported: None }, &false.into());
        assert_eq!(registers.word(reg::RAX), expected);
    }
}

#[test]
fn fs_adds_its_base() {
    let mut registers = initial_registers(Bitness::Bits64);
    registers.set(reg::FS_BASE, ADDRESS - 0x28);
    // mov al, fs:[0x28], which reads its own first byte
    run(&[0x64, 0x8a, 0x04, 0x25, 0x28, 0, 0, 0], &mut registers);
    assert_eq!(registers.word(reg::RAX), 0x64);
}
