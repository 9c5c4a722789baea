//! The seccomp filter of a confined program. It refuses what namespaces do not separate: key rings, and sockets to such
//! things as the hypervisor.
//!
//! Any process can make the calls of x86-64, x32 and i386, so one filter covers the three.

use std::mem::offset_of;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data};
use seccompiler::{BpfProgram, sock_filter};

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
const AUDIT_ARCH_I386: u32 = 0x4000_0003;
/// The calls of x32 are those of x86-64 with this bit in their numbers.
const X32: u32 = 0x4000_0000;
const REFUSE: u32 = libc::SECCOMP_RET_ERRNO | libc::EPERM as u32;
const FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// The numbers of `add_key`, `request_key`, `keyctl` and `io_uring_setup`, and that of `socket`.
const X86_64: ([u32; 4], u32) = ([248, 249, 250, 425], 41);
const I386: ([u32; 4], u32) = ([286, 287, 288, 425], 359);
/// The older call of i386 for all that concerns sockets, and its first argument for making one.
const SOCKETCALL: u32 = 102;
const MAKES_SOCKET: u32 = 1;

fn statement(code: u32, k: u32) -> BpfProgram {
    vec![sock_filter { code: code as u16, jt: 0, jf: 0, k }]
}

fn load(offset: usize) -> BpfProgram {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn answer(action: u32) -> BpfProgram {
    statement(BPF_RET | BPF_K, action)
}

/// Runs `then`, which must answer, if the loaded word is `value`.
fn when(value: u32, then: BpfProgram) -> BpfProgram {
    let jf = then.len().try_into().expect("the filter is short");
    [vec![sock_filter { code: (BPF_JMP | BPF_JEQ | BPF_K) as u16, jt: 0, jf, k: value }], then].concat()
}

/// Gives `action` if the first argument is one of `values`, and else `otherwise`.
fn by_first_argument(values: &[u32], action: u32, otherwise: u32) -> BpfProgram {
    let cases = values.iter().flat_map(|&value| when(value, answer(action))).collect();
    [load(offset_of!(seccomp_data, args)), cases, answer(otherwise)].concat()
}

/// Answers for the number that is loaded.
fn by_number((refused, socket): ([u32; 4], u32)) -> BpfProgram {
    let refusals = refused.into_iter().flat_map(|number| when(number, answer(REFUSE))).collect();
    let by_family = by_first_argument(&FAMILIES.map(|family| family as u32), libc::SECCOMP_RET_ALLOW, REFUSE);
    [refusals, when(socket, by_family), answer(libc::SECCOMP_RET_ALLOW)].concat()
}

pub(super) fn program() -> BpfProgram {
    let number = || load(offset_of!(seccomp_data, nr));
    // It has the family in memory, which a filter cannot read.
    let socketcall = when(SOCKETCALL, by_first_argument(&[MAKES_SOCKET], REFUSE, libc::SECCOMP_RET_ALLOW));
    [
        load(offset_of!(seccomp_data, arch)),
        when(AUDIT_ARCH_X86_64, [number(), statement(BPF_ALU | BPF_AND | BPF_K, !X32), by_number(X86_64)].concat()),
        when(AUDIT_ARCH_I386, [number(), socketcall, by_number(I386)].concat()),
        answer(libc::SECCOMP_RET_KILL_PROCESS),
    ]
    .concat()
}
