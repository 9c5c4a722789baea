//! `malloc` and its family, on the checker's arena. What the arena does not take is left to the real functions.

use s2e_core::plugin::Host;
use s2e_core::x86::Bitness;
use s2e_core::x86::reg::RSP;
use s2e_core::{Interrupt, StopReason, Term, Value, Verdict};

use super::arena::{Arena, Block};
use super::report;

const LARGEST_ALIGNMENT: u64 = 1 << 20;
const LEAST_ALIGNMENT: u64 = 16;
/// `realloc` copies all that a block of symbolic size may hold, up to this many bytes.
const LARGEST_BLIND_COPY: u64 = 1 << 16;

type Handled = Result<Verdict, Interrupt>;

/// Whether a larger block can be had depends on the machine, so the real allocator decides.
fn largest_block(host: &dyn Host) -> u64 {
    if host.bitness() == Bitness::Bits32 { 1 << 28 } else { 1 << 32 }
}

fn argument(host: &dyn Host, position: usize) -> Result<Term, Interrupt> {
    Ok(host.argument(position)?.to_term(64))
}

/// The return address. It also settles all that returning could fork on.
fn caller(host: &mut dyn Host) -> Result<u64, Interrupt> {
    let stack = host.pin(&host.register(RSP))?;
    host.pin(&host.load(stack, host.bitness().bytes())?)
}

/// The most that `size` can be, unless it is too large for the arena.
fn capacity(host: &mut dyn Host, size: &Term) -> Result<Option<u64>, Interrupt> {
    let largest = largest_block(host);
    let greatest =
        |host: &mut dyn Host| host.decide(|view| view.range(&size.clone().into()).map_or(largest, |it| it.1));
    Ok(host.branch(&size.ult(largest))?.then(|| size.as_constant().unwrap_or_else(|| greatest(host))))
}

fn allocate(host: &mut dyn Host, size: &Term, alignment: u64) -> Result<Option<u64>, Interrupt> {
    let (at, capacity) = (caller(host)?, capacity(host, size)?);
    capacity.map(|capacity| Arena::allocate(host, &size.clone().into(), capacity, alignment, at)).transpose()
}

fn allocate_aligned(host: &mut dyn Host, alignment: usize, least: u64) -> Result<Option<u64>, Interrupt> {
    let (size, alignment) = (argument(host, alignment + 1)?, host.pin(&host.argument(alignment)?)?);
    let is_usual = alignment.is_power_of_two() && (least..=LARGEST_ALIGNMENT).contains(&alignment);
    if is_usual { allocate(host, &size, alignment.max(LEAST_ALIGNMENT)) } else { Ok(None) }
}

fn returned(block: Option<u64>) -> Verdict {
    block.map_or(Verdict::Continue, |start| Verdict::Return(start.into()))
}

/// The block that `function` was given, or nothing for a pointer that is not the arena's.
fn given_block(host: &mut dyn Host, function: &str) -> Result<Option<Block>, Interrupt> {
    let pointer = host.pin(&host.argument(0)?)?;
    match Arena::around(host, pointer).and_then(|arena| arena.nearest(pointer)) {
        Some(block) if block.start != pointer || block.freed_at.is_some() => {
            Err(report::bad_pointer(host, function, pointer, block))
        }
        block => Ok(block.cloned()),
    }
}

pub(super) fn malloc(host: &mut dyn Host) -> Handled {
    let size = argument(host, 0)?;
    allocate(host, &size, LEAST_ALIGNMENT).map(returned)
}

pub(super) fn calloc(host: &mut dyn Host) -> Handled {
    let (count, size) = (argument(host, 0)?, argument(host, 1)?);
    if !host.branch(&(count.ult(largest_block(host)) & size.ult(largest_block(host))))? {
        return Ok(Verdict::Continue);
    }
    allocate(host, &(count * size), LEAST_ALIGNMENT).map(returned)
}

pub(super) fn aligned_alloc(host: &mut dyn Host) -> Handled {
    allocate_aligned(host, 0, 1).map(returned)
}

pub(super) fn posix_memalign(host: &mut dyn Host) -> Handled {
    let (result, word) = (host.pin(&host.argument(0)?)?, host.bitness().bytes());
    let Some(start) = allocate_aligned(host, 1, word as u64)? else { return Ok(Verdict::Continue) };
    host.store(result, word, &start.into())?;
    Ok(Verdict::Return(0.into()))
}

pub(super) fn free(host: &mut dyn Host) -> Handled {
    let Some(block) = given_block(host, "free")? else { return Ok(Verdict::Continue) };
    let at = caller(host)?;
    Arena::free(host, block, at);
    Ok(Verdict::Return(0.into()))
}

pub(super) fn usable_size(host: &mut dyn Host) -> Handled {
    Ok(given_block(host, "malloc_usable_size")?.map_or(Verdict::Continue, |block| Verdict::Return(block.size)))
}

/// It always moves the block, which shows up a stale pointer to it.
pub(super) fn realloc(host: &mut dyn Host) -> Handled {
    let size = argument(host, 1)?;
    let Some(old) = given_block(host, "realloc")? else {
        let is_null = host.pin(&host.argument(0)?)? == 0;
        return if is_null { allocate(host, &size, LEAST_ALIGNMENT).map(returned) } else { Ok(Verdict::Continue) };
    };
    // For a size of zero, glibc frees the block and gives null. musl gives an empty block.
    if host.branch(&size.equals(0))? && host.symbol_address("_IO_list_all").is_some() {
        return free(host);
    }
    let (at, Some(capacity)) = (caller(host)?, capacity(host, &size)?) else {
        let is_impossible = host.branch(&size.uge(1 << (host.bitness().bits() - 1).min(47)))?;
        let too_large = Interrupt::stop(
            StopReason::Plugin,
            format_args!("the heap checker cannot grow a block to {} MiB", largest_block(host) >> 20),
        );
        return if is_impossible { Ok(Verdict::Return(0.into())) } else { Err(too_large) };
    };
    let mut kept = old.capacity.min(capacity);
    if kept > LARGEST_BLIND_COPY {
        kept = kept.min(host.pin(&old.size)?);
    }
    let content = host.read(old.start, kept as usize)?;
    let start = Arena::allocate(host, &Value::from(size), capacity, LEAST_ALIGNMENT, at)?;
    host.write(start, &content)?;
    Arena::free(host, old, at);
    Ok(Verdict::Return(start.into()))
}
