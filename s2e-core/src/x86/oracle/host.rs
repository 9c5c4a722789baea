//! Runs a few instructions on the host's CPU, until they raise a signal or reach the `int3` around them.

#![allow(unsafe_code)]

use std::arch::asm;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::{offset_of, zeroed};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex};

use super::machine::{CODE, DATA, GS_BASE, GS_SELECTOR, Machine, START, code_page};
use crate::ending::Signal;
use crate::memory::PAGE_SIZE;
use crate::x86::{Bitness, segments};

const SIGNALS: [c_int; 5] = [libc::SIGILL, libc::SIGTRAP, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV];
const ARCH_SET_GS: c_int = 0x1001;
const SET_THREAD_AREA: u32 = 243;
const RESUME_FLAG: u64 = 1 << 16;
const SIGNAL_STACK_BYTES: usize = 1 << 16;
/// A far pointer: the address, and above it the selector that sets the mode.
static ENTRY: AtomicU64 = AtomicU64::new(0);

/// The area of `fxsave`.
#[repr(C, align(16))]
struct FloatState {
    x87: [u16; 3],
    last_instruction: [u16; 9],
    mxcsr: u32,
    mxcsr_mask: u32,
    stack: [[u64; 2]; 8],
    vectors: [[u64; 2]; 16],
    unused: [u64; 12],
}

/// What the assembly and the signal handler share.
#[repr(C)]
struct Exchange {
    general: [u64; 16],
    rflags: u64,
    pc: u64,
    signal: c_int,
    float_state: FloatState,
    host_float_state: FloatState,
    upper_halves: [[u64; 2]; 16],
    has_avx: u64,
    host_stack: u64,
    host_pc: u64,
}

thread_local! {
    /// Set while this thread runs a program.
    static RUNNING: Cell<*mut Exchange> = const { Cell::new(null_mut()) };
}

/// The handlers that ours replaced.
static OTHER_HANDLERS: LazyLock<[libc::sigaction; 5]> = LazyLock::new(|| {
    SIGNALS.map(|signal| {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
        unsafe {
            let (mut ours, mut other): (libc::sigaction, libc::sigaction) = zeroed();
            ours.sa_sigaction = on_signal as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            assert_eq!(libc::sigaction(signal, &ours, &mut other), 0);
            other
        }
    })
});

/// The stack of the signal handler. Its lock also guards the two pages.
static SIGNAL_STACK: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(|| {
    for (address, execute) in [(CODE, libc::PROT_EXEC), (DATA, 0)] {
        let (rights, flags) = (libc::PROT_READ | libc::PROT_WRITE | execute, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: without `MAP_FIXED` the call replaces no mapping.
        let page = unsafe { libc::mmap(address as *mut c_void, PAGE_SIZE as usize, rights, flags, -1, 0) };
        assert_eq!(page as u64, address, "the page is taken");
    }
    LazyLock::force(&OTHER_HANDLERS);
    Mutex::new(vec![0; SIGNAL_STACK_BYTES])
});

/// Records where the program stopped, and makes the kernel return to [`enter`].
extern "C" fn on_signal(number: c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    use libc::*;
    // SAFETY: the kernel passes a valid context, and `RUNNING` is null or points to the exchange of a waiting `enter`.
    unsafe {
        let Some(exchange) = RUNNING.replace(null_mut()).as_mut() else {
            // A real crash. It happens again, and then meets the handler that it was meant for.
            for (signal, handler) in SIGNALS.into_iter().zip(&*OTHER_HANDLERS) {
                sigaction(signal, handler, null_mut());
            }
            return;
        };
        let saved = &mut (*context).uc_mcontext.gregs;
        let low = [REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI];
        for (value, place) in exchange.general.iter_mut().zip(low.into_iter().chain(REG_R8..=REG_R15)) {
            *value = saved[place as usize] as u64;
        }
        exchange.rflags = saved[REG_EFL as usize] as u64;
        exchange.pc = saved[REG_RIP as usize] as u64;
        exchange.signal = number;
        saved[REG_CSGSFS as usize] = (segments::DATA << 48 | segments::CODE_64) as i64;
        saved[REG_RSP as usize] = exchange.host_stack as i64;
        saved[REG_RIP as usize] = exchange.host_pc as i64;
        saved[REG_RDI as usize] = std::ptr::from_mut(exchange) as i64;
    }
}

/// Loads every register, and jumps to the program.
///
/// # Safety
///
/// The handler must be installed with a stack of its own, and the program must reach no memory but the two pages.
unsafe fn enter(exchange: *mut Exchange) {
    RUNNING.set(exchange);
    // SAFETY: all registers are saved here or named as clobbered, and the handler comes back to the label.
    unsafe {
        asm!(
            "push rbx", "push rbp", "pushfq",
            "fxsave64 [rdi + {host_float_state}]",
            "mov [rdi + {host_stack}], rsp",
            "lea rax, [rip + 2f]", "mov [rdi + {host_pc}], rax",
            "fxrstor64 [rdi + {float_state}]",
            "cmp qword ptr [rdi + {has_avx}], 0", "je 3f",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "vinsertf128 ymm\\n, ymm\\n, [rdi + {upper_halves} + 16 * \\n], 1",
            ".endr",
            "3:",
            "push qword ptr [rdi + {rflags}]", "popfq",
            "mov rax, [rdi]", "mov rcx, [rdi + 8]", "mov rdx, [rdi + 16]", "mov rbx, [rdi + 24]",
            "mov rsp, [rdi + 32]", "mov rbp, [rdi + 40]", "mov rsi, [rdi + 48]",
            "mov r8, [rdi + 64]", "mov r9, [rdi + 72]", "mov r10, [rdi + 80]", "mov r11, [rdi + 88]",
            "mov r12, [rdi + 96]", "mov r13, [rdi + 104]", "mov r14, [rdi + 112]", "mov r15, [rdi + 120]",
            "mov rdi, [rdi + 56]",
            "jmp fword ptr [rip + {entry}]",
            "2:",
            "popfq", "pop rbp", "pop rbx",
            "fxsave64 [rdi + {float_state}]",
            "cmp qword ptr [rdi + {has_avx}], 0", "je 4f",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "vextractf128 [rdi + {upper_halves} + 16 * \\n], ymm\\n, 1",
            ".endr",
            "vzeroupper",
            "4:",
            "fxrstor64 [rdi + {host_float_state}]",
            has_avx = const offset_of!(Exchange, has_avx),
            upper_halves = const offset_of!(Exchange, upper_halves),
            entry = sym ENTRY,
            rflags = const offset_of!(Exchange, rflags),
            float_state = const offset_of!(Exchange, float_state),
            host_float_state = const offset_of!(Exchange, host_float_state),
            host_stack = const offset_of!(Exchange, host_stack),
            host_pc = const offset_of!(Exchange, host_pc),
            inout("rdi") exchange => _, out("r12") _, out("r13") _, out("r14") _, out("r15") _,
            clobber_abi("sysv64"),
        );
    }
}

/// Sets up the segments that a program of this mode finds.
///
/// # Safety
///
/// The caller must own the data page, which this overwrites.
unsafe fn set_segments(bitness: Bitness) {
    // SAFETY: 64-bit code does not use `ds` and `es`, and nothing else in a Linux process uses `gs`.
    unsafe {
        let [code, data, own] = match bitness {
            Bitness::Bits32 => [segments::CODE_32, segments::DATA, GS_SELECTOR],
            Bitness::Bits64 => [segments::CODE_64, 0, 0],
        };
        ENTRY.store(code << 32 | START, Ordering::Relaxed);
        if bitness == Bitness::Bits32 {
            // A `user_desc` for all 4 GiB. Only a 32-bit system call takes one, and from a low address.
            *(DATA as *mut [u32; 4]) = [segments::FIRST_OF_THREAD as u32, GS_BASE as u32, 0xf_ffff, 0x51];
            let mut result = SET_THREAD_AREA;
            asm!("push rbx", "mov ebx, {data}", "int 0x80", "pop rbx", data = const DATA, inout("eax") result, clobber_abi("sysv64"));
            assert_eq!(result, 0);
        }
        asm!("mov ds, {0:e}", "mov es, {0:e}", "mov gs, {1:e}", in(reg) data, in(reg) own);
        if bitness == Bitness::Bits64 {
            assert_eq!(libc::syscall(libc::SYS_arch_prctl, ARCH_SET_GS, GS_BASE), 0);
        }
    }
}

/// The state in which `program` stops, and the signal if it did not just reach the `int3` around it.
///
/// The generator sees to it that the program reaches none of the test's own memory.
pub fn run(start: &Machine, program: &[u8]) -> (Machine, Option<Signal>) {
    let mut stack = SIGNAL_STACK.lock().unwrap();
    // SAFETY: an exchange holds only integers.
    let mut exchange: Exchange = unsafe { zeroed() };
    (exchange.general, exchange.rflags) = (start.general, start.rflags);
    exchange.has_avx = is_x86_feature_detected!("avx").into();
    exchange.upper_halves = start.vectors.map(|[.., low, high]| [low, high]);
    let state = &mut exchange.float_state;
    (state.x87, state.mxcsr, state.stack) = (start.x87.map(|word| word as u16), start.mxcsr as u32, start.stack);
    state.vectors = start.vectors.map(|[low, high, ..]| [low, high]);
    // SAFETY: the lock gives this thread the pages and the stack, which is removed again before the lock is released.
    let data = unsafe {
        set_segments(start.bitness);
        let page = |address| std::slice::from_raw_parts_mut(address as *mut u8, PAGE_SIZE as usize);
        page(CODE).copy_from_slice(&code_page(program));
        page(DATA).copy_from_slice(&start.data);
        let ours = libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        let mut other = zeroed();
        assert_eq!(libc::sigaltstack(&ours, &mut other), 0);
        enter(&mut exchange);
        assert_eq!(libc::sigaltstack(&other, null_mut()), 0);
        page(DATA).to_vec()
    };
    let past_program = exchange.pc.wrapping_sub(START + 1) >= program.len() as u64;
    let has_finished = exchange.signal == libc::SIGTRAP && past_program;
    let [control, status, in_use] = exchange.float_state.x87.map(u64::from);
    let end = Machine {
        bitness: start.bitness,
        pc: exchange.pc - u64::from(has_finished),
        general: exchange.general,
        rflags: exchange.rflags & !RESUME_FLAG,
        vectors: std::array::from_fn(|number| {
            let ([a, b], [c, d]) = (exchange.float_state.vectors[number], exchange.upper_halves[number]);
            [a, b, c, d]
        }),
        stack: exchange.float_state.stack.map(|[significand, head]| [significand, head & 0xffff]),
        mxcsr: exchange.float_state.mxcsr.into(),
        x87: [control, status & 0x7f7f, in_use & 0xff],
        data,
    };
    (end.in_mode(start.bitness), (!has_finished).then_some(Signal(exchange.signal as u8)))
}
