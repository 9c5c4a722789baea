//! Finds heap overflows, uses after free and double frees, also where the program would not crash.

mod allocator;
mod arena;
mod report;

use arena::{Arena, OVERREAD};
use rustc_hash::FxHashMap;
use s2e_core::plugin::{Access, Events, Host, Level, Plugin, PluginResult, Setup, Syscall, View};
use s2e_core::{Interrupt, Term, Value, Verdict};

type Handler = fn(&mut dyn Host) -> Result<Verdict, Interrupt>;

const FUNCTIONS: [(&str, Handler); 10] = [
    ("malloc", allocator::malloc),
    ("calloc", allocator::calloc),
    ("realloc", allocator::realloc),
    ("free", allocator::free),
    ("aligned_alloc", allocator::aligned_alloc),
    ("memalign", allocator::aligned_alloc),
    ("posix_memalign", allocator::posix_memalign),
    ("malloc_usable_size", allocator::usable_size),
    ("memcpy", check_copy),
    ("memmove", check_copy),
];

/// The system calls that move as many bytes as their result says, each with whether it writes to the buffer in its
/// second argument.
const TRANSFERS: [(&str, bool); 4] = [("read", true), ("write", false), ("pread64", true), ("pwrite64", false)];

const NEW_PROCESSES: [&str; 4] = ["clone", "fork", "vfork", "clone3"];

/// Checks each access to the heap, and ends a path at its first bug with [`StopReason::Bug`](s2e_core::StopReason::Bug).
///
/// It takes the place of `malloc` and its family. Where an address or a size is symbolic, the path forks into the inputs
/// that have the bug and those that do not.
#[derive(Default)]
pub struct HeapChecker {
    /// For each instruction that has read outside a block: whether it is one of libc's that may.
    overreads: FxHashMap<u64, bool>,
}

/// Ends the path on the inputs for which `length` bytes at `address` are in the arena, and not within `slack` bytes of
/// one live block.
fn check(host: &mut dyn Host, address: &Value, length: &Value, is_write: bool, slack: u64) -> Result<(), Interrupt> {
    let Some(arena) = Arena::of(host).cloned() else { return Ok(()) };
    let (start, count) = (address.to_term(64), length.to_term(64));
    if !host.branch(&arena.contains(&start))? {
        return Ok(());
    }
    let mut range = None;
    let [least, most] = [0, 1].map(|end| {
        let bound = |view: &mut dyn View| {
            range.get_or_insert_with(|| <[u64; 2]>::from(view.range(address).unwrap_or((0, u64::MAX))))[end]
        };
        address.as_concrete().unwrap_or_else(|| host.decide(bound))
    });
    let is_inside = Term::any(arena.live_between(least, most).map(|block| block.holds(&start, &count, slack)));
    if host.branch(&(is_inside | count.equals(0)))? {
        return Ok(());
    }
    let (address, length) = (host.example(address), host.example(length));
    arena.nearest(address).map_or(Ok(()), |block| Err(report::bad_access(host, address, length, is_write, block)))
}

/// libc's reads have some slack, so a copy is checked exactly before it starts.
fn check_copy(host: &mut dyn Host) -> Result<Verdict, Interrupt> {
    let (destination, source, length) = (host.argument(0)?, host.argument(1)?, host.argument(2)?);
    check(host, &source, &length, false, 0)?;
    check(host, &destination, &length, true, 0)?;
    Ok(Verdict::Continue)
}

/// Whether it is certain, without building a term, that the access is none of the checker's business or is fine.
#[inline]
fn is_plainly_fine(view: &dyn View, access: &Access) -> bool {
    let Some(address) = access.address.as_concrete() else { return false };
    Arena::around(view, address).and_then(|arena| arena.nearest(address)).is_none_or(|block| {
        let room = block.size.as_concrete().and_then(|size| size.checked_sub(address.checked_sub(block.start)?));
        block.freed_at.is_none() && room.is_some_and(|room| room >= access.size.into())
    })
}

/// Whether the instruction is in libc, or in what a static program's symbols show to be one of its string functions.
fn may_overread(view: &dyn View, pc: u64) -> bool {
    let (place, modules) = (view.describe(pc), view.modules());
    let starts_with = |name: Option<String>, prefixes: &[&str]| {
        name.is_some_and(|name| prefixes.iter().any(|prefix| name.trim_start_matches('_').starts_with(prefix)))
    };
    match modules.len() {
        1 => starts_with(
            place.function,
            &["str", "stp", "mem", "rawmem", "wcs", "wcp", "wmem", "index", "rindex", "bcmp"],
        ),
        _ => starts_with(place.module, &["libc.so", "libc-", "ld-"]),
    }
}

impl Plugin for HeapChecker {
    fn name(&self) -> &str {
        crate::names::HEAP_CHECKER
    }

    fn setup(&mut self, setup: &mut Setup) -> PluginResult<()> {
        setup.subscribe(Events::START | Events::MEMORY | Events::SYSCALLS);
        FUNCTIONS.iter().for_each(|&(name, _)| _ = setup.watch_if_present(name));
        Ok(())
    }

    fn on_start(&mut self, host: &mut dyn Host) -> Result<Verdict, Interrupt> {
        if host.modules().len() == 1 && host.symbol_address("malloc").is_none() {
            host.log(Level::Warning, "The heap checker checks nothing: the program is static and has no symbol malloc");
        }
        Ok(Verdict::Continue)
    }

    fn on_location(&mut self, host: &mut dyn Host, watch: usize) -> Result<Verdict, Interrupt> {
        FUNCTIONS[watch].1(host)
    }

    fn on_memory(&mut self, host: &mut dyn Host, access: &Access) -> Result<Verdict, Interrupt> {
        if !is_plainly_fine(host, access) {
            let has_slack =
                !access.is_write && *self.overreads.entry(access.pc).or_insert_with(|| may_overread(host, access.pc));
            let slack = if has_slack { OVERREAD } else { 0 };
            check(host, &access.address, &u64::from(access.size).into(), access.is_write, slack)?;
        }
        Ok(Verdict::Continue)
    }

    fn on_syscall_return(&mut self, host: &mut dyn Host, call: &Syscall, result: &Value) -> Result<Verdict, Interrupt> {
        let (name, result) = (call.name().unwrap_or_default(), result.to_term(call.bitness.bits()).sign_extend(64));
        if NEW_PROCESSES.contains(&name)
            && let Some(Ok(child @ 1..)) = result.as_constant().map(u32::try_from)
        {
            Arena::bequeath(host, child);
        }
        if let Some(&(_, is_write)) = TRANSFERS.iter().find(|(transfer, _)| *transfer == name) {
            let length = Term::ite(&result.sgt(0), &result, &Term::constant(0, 64));
            check(host, &call.arguments[1], &length.into(), is_write, 0)?;
        }
        Ok(Verdict::Continue)
    }
}
