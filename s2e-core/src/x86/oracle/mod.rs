//! Checks every instruction that the lifter accepts against the host's CPU: interpreted, symbolic and compiled.

mod case;
mod generate;
mod host;
mod machine;
mod values;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::LazyLock;

use fastrand::Rng;
use iced_x86::{Code, CpuidFeature, EncodingKind, FlowControl, Instruction, MemorySize, Mnemonic, RflagsBits};
use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use self::case::Case;
use self::machine::{Machine, START};
use self::values::{one_in, pick};
use super::Bitness::{self, Bits32, Bits64};
use super::lifter::meaning_of;
use super::tests::lift_in;
use crate::ir::Exit;
use crate::testing::Route;

const ALL_ROUTES: &[Route] = &[Route::Interpreted, Route::Symbolic, Route::Compiled];
/// It is by far the quickest, and so gets more cases.
const INTERPRETED: &[Route] = &[Route::Interpreted];

/// A jump to the next instruction.
const END_BLOCK: &[u8] = &[0xeb, 0];

/// These answer for the engine's CPU and kernel, not for the host's, or would take the host's `fs` away. Other tests
/// cover them.
const NOT_COMPARABLE: [Code; 7] =
    [Code::Syscall, Code::Cpuid, Code::Rdtsc, Code::Rdtscp, Code::Xgetbv, Code::Popw_FS, Code::Popd_FS];

/// A code in one mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Form {
    bitness: Bitness,
    code: Code,
}

impl Form {
    fn machine(self, rng: &mut Rng) -> Machine {
        values::machine(rng, element_of(self.code)).in_mode(self.bitness)
    }

    /// Whether it cuts an address to 16 bits, where nothing is mapped.
    fn jumps_astray(self) -> bool {
        use Code::*;
        matches!(self.code, Jmp_rel8_16 | Jmp_rel16 | Jmp_rm16 | Call_rel16 | Call_rm16 | Retnw | Retnw_imm16)
    }
}

/// How the names of the unsupported codes of x86-64-v3 start, besides MMX and x87. They use segments or system tables, have
/// a result that depends on the vendor, or are 16-bit forms that no compiler emits.
const LEFT_OUT: &str = "Call_m16 Jmp_m16 Retf Iret Lar Lsl Lfs Lgs Lss Verr Verw Mov_Sreg \
    Pushw_FS Pushw_GS Pushq_FS Pushq_GS Popw_FS Popw_GS Popq_FS Popq_GS Sgdt Sidt Sldt Smsw Str_ Rcp Rsqrt \
    Bswap_r16 Reservednop_rm16_r16_0F0D Reservednop_rm32_r32_0F0D Reservednop_rm64_r64_0F0D Enterw Leavew \
    VEX_Vrcp VEX_Vrsqrt";
/// The further ones of 32-bit mode.
const LEFT_OUT_OF_I386: &str = "Call_ptr Jmp_ptr Lds Les Arpl";

/// One instruction of each code that the decoder gives in each mode for x86-64-v3 or without a prefix, and how it is lifted.
static SAMPLES: LazyLock<Vec<(Form, Instruction, Exit)>> = LazyLock::new(|| {
    let is_decoded = |&Form { bitness, code }: &Form| {
        let info = code.op_code();
        let is_covered = info.encoding() == EncodingKind::Legacy || is_in_v3(code);
        let is_plain = info.is_instruction() && is_covered && !info.fwait() && code != Code::Popw_CS;
        let is_in_mode = match bitness {
            Bits32 => info.mode32() && info.intel_decoder32(),
            Bits64 => info.mode64() && info.intel_decoder64(),
        };
        is_plain && is_in_mode && info.decoder_option() == 0
    };
    let sample = |form @ Form { bitness, code }| {
        let rng = &mut Rng::with_seed(0);
        let mut machine = form.machine(rng);
        match generate::instruction(rng, form, START, Some(&mut machine)) {
            Some(bytes) => {
                (form, generate::decode(bitness, &bytes, START).decode(), lift_in(bitness, &bytes, START).exit)
            }
            None => (form, Instruction::with(code), Exit::Unsupported(String::new())),
        }
    };
    let forms = [Bits64, Bits32].into_iter().flat_map(|bitness| Code::values().map(move |code| Form { bitness, code }));
    forms.filter(is_decoded).map(sample).collect()
});

fn element_of(code: Code) -> MemorySize {
    code.op_code().memory_size().element_type()
}

fn is_in_v3(code: Code) -> bool {
    use CpuidFeature::*;
    let baseline =
        [INTEL8086, INTEL186, INTEL286, INTEL386, INTEL486, X64, CMOV, CX8, FXSR, SSE, SSE2, MULTIBYTENOP, PAUSE];
    let later = [SSE3, SSSE3, SSE4_1, SSE4_2, POPCNT, CMPXCHG16B, AVX, AVX2, FMA, F16C, BMI1, BMI2, LZCNT, MOVBE];
    code.cpuid_features().iter().all(|feature| baseline.contains(feature) || later.contains(feature))
}

fn is_x87(sample: &Instruction) -> bool {
    (0xd8..=0xdf).any(|first| sample.op_code().op_code_string().starts_with(&format!("{first:X} ")))
}

fn host_has(feature: &CpuidFeature) -> bool {
    macro_rules! detect {
        ($($feature:ident $name:tt)*) => {
            match feature {
                $(CpuidFeature::$feature => is_x86_feature_detected!($name),)*
                _ => true,
            }
        };
    }
    // The cases for `xsave` take the AVX state for granted.
    detect!(SSE3 "sse3" SSSE3 "ssse3" SSE4_1 "sse4.1" SSE4_2 "sse4.2" POPCNT "popcnt" XSAVE "avx" AVX "avx" AVX2 "avx2"
        FMA "fma" F16C "f16c" BMI1 "bmi1" BMI2 "bmi2" LZCNT "lzcnt" MOVBE "movbe")
}

/// Every code that the lifter accepts in a mode and that can be compared with the host, if it is `wanted`.
fn codes_in(bitness: Bitness, wanted: impl Fn(&Instruction, &Exit) -> bool) -> Vec<Form> {
    let accepted =
        SAMPLES.iter().filter(|(_, sample, exit)| !matches!(exit, Exit::Unsupported(_)) && wanted(sample, exit));
    let is_comparable = |code: Code| !NOT_COMPARABLE.contains(&code) && code.cpuid_features().iter().all(host_has);
    accepted.map(|(form, ..)| *form).filter(|form| form.bitness == bitness && is_comparable(form.code)).collect()
}

fn codes(wanted: impl Fn(&Instruction, &Exit) -> bool) -> Vec<Form> {
    codes_in(Bits64, wanted)
}

/// Whether it is harmless in any state, and goes on to the next instruction.
fn is_straight(sample: &Instruction, exit: &Exit) -> bool {
    use Mnemonic::*;
    let reaches_far = matches!(sample.mnemonic(), Bt | Bts | Btr | Btc) && sample.op1_register().is_gpr();
    let uses_pointers = sample.is_stack_instruction() || sample.is_string_instruction() || reaches_far;
    let needs_preparing = matches!(
        sample.mnemonic(),
        Xlatb
            | Maskmovdqu
            | Ldmxcsr
            | Fxrstor
            | Fxrstor64
            | Fldenv
            | Fxsave
            | Fxsave64
            | Fnstenv
            | Vmaskmovdqu
            | Vldmxcsr
            | Xsave
            | Xsave64
            | Xrstor
            | Xrstor64
            | Dpps
            | Dppd
            | Vdpps
            | Vdppd
    ) || sample.is_vsib()
        || sample.op0_register().is_segment_register()
        || is_x87(sample);
    sample.flow_control() == FlowControl::Next && !matches!(exit, Exit::Trap(_)) && !uses_pointers && !needs_preparing
}

fn has_computed_target(sample: &Instruction) -> bool {
    sample.is_jmp_near_indirect() || sample.is_call_near_indirect() || sample.mnemonic() == Mnemonic::Ret
}

/// Checks `cases` cases that `make` builds for each of the codes, and reports every code that fails.
///
/// Gives the codes all of whose cases ended in a signal.
fn check(codes: &[Form], cases: u32, routes: &[Route], make: impl Fn(&mut Rng, Form) -> Case) -> Vec<Form> {
    assert!(!codes.is_empty());
    let (mut failures, mut never_finished) = (Vec::new(), Vec::new());
    for &code in codes {
        let rng_seed = RngSeed::Fixed(code.code as u64 * 1000 + u64::from(cases));
        let mut runner = TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..Config::default() });
        let strategy = any::<u64>().no_shrink().prop_map(|seed| make(&mut Rng::with_seed(seed), code));
        let finished = Cell::new(false);
        let result = runner.run(&strategy, |case| {
            let signal = case.check(routes).map_err(TestCaseError::fail)?;
            finished.set(finished.get() || signal.is_none());
            Ok(())
        });
        failures.extend(result.err().map(|error| format!("{code:?}: {error}")));
        never_finished.extend((!finished.get()).then_some(code));
    }
    assert!(failures.is_empty(), "{} codes differ from the host:\n{}", failures.len(), failures.join("\n"));
    never_finished
}

/// What may come just before an instruction, and changes how it is lifted but not where it points.
fn prelude(rng: &mut Rng, Form { bitness, code }: Form) -> &'static [u8] {
    const CMP: &[u8] = &[0x48, 0x39, 0xc8];
    const TEST: &[u8] = &[0x84, 0xc8];
    const CLEAR_EDX: &[u8] = &[0x31, 0xd2];
    match code {
        _ if rng.bool() => &[],
        Code::Div_rm16 | Code::Div_rm32 | Code::Div_rm64 => CLEAR_EDX,
        // cwd, cdq and cqo
        Code::Idiv_rm16 => &[0x66, 0x99],
        Code::Idiv_rm32 => &[0x99],
        Code::Idiv_rm64 => &[0x48, 0x99],
        _ => pick(rng, &[if bitness == Bits64 { CMP } else { &CMP[1..] }, TEST]),
    }
}

/// One instruction in a state that is made for it.
fn prepared(rng: &mut Rng, code: Form) -> Case {
    let (mut machine, prelude) = (code.machine(rng), prelude(rng, code));
    let split = !prelude.is_empty() && one_in(rng, 3);
    let before = [prelude, if split { END_BLOCK } else { &[] }].concat();
    let bytes = generate::instruction(rng, code, START + before.len() as u64, Some(&mut machine)).unwrap();
    let mut case = Case::new(machine);
    case.push(&[before, bytes].concat());
    case
}

fn append(case: &mut Case, rng: &mut Rng, code: Form) {
    case.push(&generate::instruction(rng, code, case.end(), None).unwrap());
}

/// One instruction in any state.
fn alone(rng: &mut Rng, code: Form) -> Case {
    let mut case = Case::new(code.machine(rng));
    append(&mut case, rng, code);
    case
}

#[test]
fn each_instruction_does_in_32_bit_mode_what_the_host_does() {
    let (all, traps) = (codes_in(Bits32, |_, _| true), codes_in(Bits32, |_, exit| matches!(exit, Exit::Trap(_))));
    let mut never_finished = check(&all, 40, INTERPRETED, prepared);
    never_finished.retain(|form| !form.jumps_astray());
    assert_eq!(never_finished, traps, "only traps may never finish");
    check(&all, 2, &[Route::Compiled], prepared);
    check(&codes_in(Bits32, |sample, _| !has_computed_target(sample)), 1, &[Route::Symbolic], prepared);

    let its_own = codes_in(Bits32, |sample, _| !sample.op_code().mode64() && !has_computed_target(sample));
    check(&its_own, 300, INTERPRETED, prepared);
    check(&its_own, 4, ALL_ROUTES, prepared);
}

#[test]
fn each_instruction_does_what_the_host_does() {
    let (all, traps) = (codes(|_, _| true), codes(|_, exit| matches!(exit, Exit::Trap(_))));
    let lacking = SAMPLES.iter().filter(|(_, sample, _)| !sample.cpuid_features().iter().all(host_has)).count();
    if lacking > 0 {
        // Written past the test harness, which hides what a passing test prints.
        writeln!(io::stderr(), "skipped {lacking} codes that the host lacks").unwrap();
    }
    assert_eq!(check(&all, 50, INTERPRETED, prepared), traps, "only traps may never finish");
    check(&all, 3, &[Route::Compiled], prepared);
}

#[test]
fn each_instruction_does_on_terms_what_the_host_does() {
    // A store to a symbolic address is slow, so most of the cases have fixed addresses.
    check(&codes(|sample, _| !has_computed_target(sample)), 1, &[Route::Symbolic], prepared);
    check(&codes(is_straight), 4, &[Route::Symbolic], alone);
    check(
        &codes(|sample, _| matches!(sample.mnemonic(), Mnemonic::Div | Mnemonic::Idiv)),
        100,
        &[Route::Symbolic],
        prepared,
    );
}

/// A target that can be anything is a crash by design, so here it is one of eight.
#[test]
fn a_jump_to_a_term_goes_where_the_host_goes() {
    let [stack, targets] = [machine::DATA + 64, machine::CODE].map(|address| (address as u32).to_le_bytes());
    // mov esp, stack; and eax, 7; add eax, targets; push rax
    let set_up = [&[0xbc], &stack[..], &[0x83, 0xe0, 7, 0x05], &targets, &[0x50]].concat();
    let jumps = [Bits64, Bits32].into_iter().flat_map(|mode| codes_in(mode, |sample, _| has_computed_target(sample)));
    check(&Vec::from_iter(jumps.filter(|jump| !jump.jumps_astray())), 20, &[Route::Symbolic], |rng, code| {
        let jump: &[u8] = match (code.code, rng.bool()) {
            (Code::Retnq | Code::Retnd, _) => &[0xc3],
            (Code::Retnq_imm16 | Code::Retnd_imm16, _) => &[0xc2, 24, 0],
            // Through rax, and through the top of the stack.
            (Code::Jmp_rm64 | Code::Jmp_rm32, true) => &[0xff, 0xe0],
            (Code::Jmp_rm64 | Code::Jmp_rm32, false) => &[0xff, 0x24, 0x24],
            (Code::Call_rm64 | Code::Call_rm32, true) => &[0xff, 0xd0],
            (Code::Call_rm64 | Code::Call_rm32, false) => &[0xff, 0x14, 0x24],
            _ => panic!("there is no case for {code:?}"),
        };
        let mut case = Case::new(code.machine(rng));
        case.push(&[&set_up, jump].concat());
        case
    });
}

#[test]
fn floats_round_and_raise_as_on_the_host() {
    let is_float = |code| matches!(element_of(code), MemorySize::Float16 | MemorySize::Float32 | MemorySize::Float64);
    let computes = |sample: &Instruction| is_float(sample.code()) || format!("{:?}", sample.mnemonic()).contains("vt");
    check(&codes(|sample, _| computes(sample)), 120, INTERPRETED, prepared);
    // The other forms only repeat what these compute.
    let is_basic = |sample: &Instruction| {
        let is_scalar = !sample.op_code().memory_size().is_packed() && sample.encoding() == EncodingKind::Legacy;
        is_scalar || matches!(sample.mnemonic(), Mnemonic::Vfmadd231ss | Mnemonic::Vfmadd231sd | Mnemonic::Vcvtps2ph)
    };
    let basic = codes(|sample, exit| computes(sample) && is_basic(sample) && is_straight(sample, exit));
    check(&basic, 1500, INTERPRETED, alone);
    check(&basic, 150, &[Route::Symbolic], alone);
}

#[test]
fn the_x87_unit_computes_as_on_the_host() {
    check(&codes(|sample, _| is_x87(sample)), 800, INTERPRETED, prepared);
    check(&codes(|sample, _| is_x87(sample)), 60, &[Route::Symbolic], alone);
}

#[test]
fn each_condition_reads_what_each_instruction_left() {
    let setters =
        codes(|sample, _| sample.rflags_modified() % RflagsBits::C0 != 0 && sample.flow_control() == FlowControl::Next);
    let readers = codes(|sample, _| format!("{:?}", sample.mnemonic()).starts_with("Set"));
    let jumps = codes(|sample, _| sample.is_jcc_near());
    assert_eq!((readers.len(), jumps.len()), (16, 16));
    let make = |rng: &mut Rng, code| {
        let mut case = prepared(rng, code);
        if rng.bool() {
            case.push(END_BLOCK);
        }
        for (place, &reader) in (machine::DATA as u32..).zip(&readers) {
            // setcc [place]
            case.push(&[[0x0f, reader.code.op_code().op_code() as u8, 0x04, 0x25], place.to_le_bytes()].concat());
        }
        let jump = pick(rng, &jumps);
        append(&mut case, rng, jump);
        case
    };
    check(&setters, 2, ALL_ROUTES, make);
    check(&setters, 15, INTERPRETED, make);
}

#[test]
fn runs_of_instructions_do_what_the_host_does() {
    check_runs(Bits64, 10);
    check_runs(Bits32, 2);
}

fn check_runs(bitness: Bitness, interpreted_cases: u32) {
    let straight = codes_in(bitness, is_straight);
    let integer = codes_in(bitness, |sample, exit| {
        is_straight(sample, exit) && sample.rflags_read() | sample.rflags_modified() != 0
    });
    let make = |rng: &mut Rng, code: Form| {
        let mut case = Case::new(code.machine(rng));
        let place = rng.usize(..6);
        for position in 0..6 {
            let pool = if rng.bool() { &straight } else { &integer };
            let next = if position == place { code } else { pick(rng, pool) };
            append(&mut case, rng, next);
            if one_in(rng, 6) {
                case.push(END_BLOCK);
            }
        }
        case
    };
    // The vector instructions do not depend on the mode.
    check(if bitness == Bits64 { &straight } else { &integer }, 1, ALL_ROUTES, make);
    check(&straight, interpreted_cases, INTERPRETED, make);
}

#[test]
fn every_code_that_is_lifted_can_be_generated() {
    let missing = SAMPLES.iter().filter(|(_, sample, _)| sample.len() == 0 && meaning_of(sample).is_some());
    assert_eq!(Vec::from_iter(missing.map(|(form, ..)| *form)), []);
}

#[test]
fn only_named_instructions_of_v3_are_unsupported() {
    let is_mmx = |sample: &Instruction| sample.op_code().instruction_string().replace("xmm", "").contains(" mm");
    let missing: BTreeSet<String> = (SAMPLES.iter())
        .filter(|(_, sample, exit)| matches!(exit, Exit::Unsupported(_)) && !is_mmx(sample))
        .filter(|(_, sample, _)| is_in_v3(sample.code()))
        .map(|(_, sample, _)| format!("{:?}", sample.code()))
        .collect();
    let names = || LEFT_OUT.split(' ').chain(LEFT_OUT_OF_I386.split(' '));
    let (named, unnamed): (Vec<_>, Vec<_>) =
        missing.iter().partition(|code| names().any(|name| code.starts_with(name)));
    assert!(unnamed.is_empty(), "{unnamed:?}");
    assert!(names().all(|name| named.iter().any(|code| code.starts_with(name))), "a name is stale");
}
