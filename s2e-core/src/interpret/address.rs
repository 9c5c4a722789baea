//! Loads and stores at symbolic addresses.
//!
//! An address keeps all of its values. Those that fault become one crash. The others become one term where they lie
//! close together, and one path each where they do not.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Cpu, Event, Exception, lengths};
use crate::expr::node::Kind;
use crate::expr::{BinaryOp, Term, mask};
use crate::memory::{Access, Bytes, FaultCause, Memory, PAGE_SIZE, Region};
use crate::path::Interrupt;
use crate::registers::Slot;
use crate::value::Value;

/// The most places that one load term chooses from.
const MOST_LOADED: u64 = 1 << 16;
/// The most of them that may hold symbolic data: each is an if-then-else for the solver.
const MOST_LOADED_TERMS: usize = 1024;
/// The most places that one store makes conditional.
const MOST_STORED: u64 = 4096;
/// Up to this many places, a load takes cheap bounds and does not ask the solver for tight ones.
const FEW_LOADED: u64 = 1024;
/// The work for each place of a load and of a store.
const LOAD_COST: u64 = 30;
const STORE_COST: u64 = 500;

/// Evenly spaced addresses among which are all the values of a symbolic one.
#[derive(Clone, Copy)]
struct Window {
    first: u64,
    last: u64,
    /// They are `1 << shift` apart.
    shift: u32,
}

impl Window {
    fn new(address: &Term, (low, high): (u64, u64)) -> Self {
        let (zeros, ones) = address.known_bits();
        let shift = (zeros | ones).trailing_ones().min(32);
        let fixed = (1 << shift) - 1;
        let first = low.saturating_add(ones.wrapping_sub(low) & fixed).min(high);
        Self { first, last: high - ((high - first) & fixed), shift }
    }

    fn count(self) -> u64 {
        ((self.last - self.first) >> self.shift).saturating_add(1)
    }

    fn addresses(self) -> impl Iterator<Item = u64> {
        (self.first..=self.last).step_by(1 << self.shift)
    }

    fn allows(self, memory: &Memory, size: usize, access: Access) -> bool {
        memory.check(self.first, (self.last - self.first).saturating_add(size as u64), access).is_ok()
    }

    /// The position of `address` among the addresses.
    fn index(self, address: &Term) -> Term {
        (address - self.first).extract(self.shift, (self.count() - 1).max(1).ilog2() + 1)
    }
}

/// The results of loads from constant memory. A program asks the same table about the same byte on many paths.
#[derive(Default)]
pub(super) struct TableCache {
    constants_version: u64,
    results: FxHashMap<(Term, usize), Value>,
}

impl TableCache {
    const MOST_ENTRIES: usize = 4096;

    fn results(&mut self, memory: &Memory) -> &mut FxHashMap<(Term, usize), Value> {
        if self.constants_version != memory.constants_version() || self.results.len() > Self::MOST_ENTRIES {
            *self = Self { constants_version: memory.constants_version(), ..Self::default() };
        }
        &mut self.results
    }
}

pub(super) fn load(
    cpu: &mut Cpu,
    tables: &mut TableCache,
    address: &Term,
    size: usize,
    on_stack: bool,
) -> Result<Value, Event> {
    let key = (address.clone(), size);
    if let Some(value) = tables.results(cpu.memory).get(&key) {
        return Ok(value.clone());
    }
    // Bounds that hold on every path give a term that other paths can use again.
    let window = Window::new(address, address.range());
    if window.count() <= FEW_LOADED
        && window.allows(cpu.memory, size, Access::Read)
        && let Some(table) = Table::read(cpu.memory, window, size)
        && table.symbolic.is_empty()
        && !table.holds_pointers(cpu)
    {
        let value = Value::from(table.at(&window.index(address)));
        // Whether it holds pointers could change with the mappings, and no decision may depend on the cache.
        let is_never_mapped = |value: &u64| value >> 47 != 0 || (1..PAGE_SIZE).contains(value);
        let is_never_pointers = size != cpu.registers.bitness.bytes() || table.concrete.iter().any(is_never_mapped);
        if is_never_pointers && cpu.memory.is_constant(window.first..window.last + size as u64) {
            tables.results(cpu.memory).insert(key, value.clone());
        }
        return Ok(value);
    }

    let window = locate(cpu, address, size, on_stack, Access::Read)?;
    cpu.decider.spend(window.count() * LOAD_COST);
    if window.count() > 1
        && let Some(table) = Table::read(cpu.memory, window, size)
    {
        let term = table.at(&window.index(address));
        return Ok(if table.holds_pointers(cpu) { cpu.decider.pin_term(&term)?.into() } else { term.into() });
    }
    let place = if window.count() == 1 { window.first } else { cpu.decider.pin_term(address)? };
    Ok(cpu.memory.load(place, size).map_err(|fault| Exception::of_access(fault, on_stack))?)
}

/// What lies at the addresses of a window.
struct Table {
    width: u32,
    /// Zero where the content is symbolic.
    concrete: Vec<u64>,
    symbolic: Vec<(u64, Term)>,
}

impl Table {
    fn read(memory: &Memory, window: Window, size: usize) -> Option<Self> {
        let mut table = Self { width: size as u32 * 8, concrete: Vec::new(), symbolic: Vec::new() };
        for (position, address) in (0..).zip(window.addresses()) {
            let value = memory.load(address, size).ok()?;
            table.concrete.push(value.as_concrete().unwrap_or(0));
            if let Value::Symbolic(term) = value {
                table.symbolic.push((position, term));
            }
        }
        (table.symbolic.len() <= MOST_LOADED_TERMS).then_some(table)
    }

    fn holds_pointers(&self, cpu: &Cpu) -> bool {
        self.width == cpu.registers.bitness.bits()
            && self.symbolic.is_empty()
            && is_pointer(cpu.memory, self.concrete.iter().copied())
    }

    fn at(&self, index: &Term) -> Term {
        let constants = Term::lookup(&self.concrete, self.width, index);
        self.symbolic.iter().fold(constants, |rest, (position, term)| Term::ite(&index.equals(*position), term, &rest))
    }
}

/// Whether a value that is one of `choices` looks like a pointer: each is null or mapped, and not all are null.
pub(crate) fn is_pointer(memory: &Memory, choices: impl IntoIterator<Item = u64>) -> bool {
    let mut others = choices.into_iter().filter(|&choice| choice != 0).peekable();
    others.peek().is_some() && others.all(|choice| memory.region_at(choice).is_some())
}

/// `value`, with a path for each if it is one of two pointers. A cursor that is stored as `p + matched` would otherwise
/// stay symbolic, and grow with each match.
#[inline]
pub(super) fn settle_pointer(cpu: &mut Cpu, value: Value) -> Result<Value, Interrupt> {
    let Value::Symbolic(term) = &value else { return Ok(value) };
    let has_two_values = match term.kind() {
        Kind::Ite(operands) => operands[1..].iter().all(Term::is_closed),
        Kind::Binary(BinaryOp::Add, step, base) if base.is_closed() => {
            let (zeros, ones) = step.known_bits();
            (!(zeros | ones) & mask(step.width())).is_power_of_two()
        }
        _ => false,
    };
    let is_choice = has_two_values && term.width() >= 32 && is_pointer(cpu.memory, <[u64; 2]>::from(term.range()));
    Ok(if is_choice { cpu.decider.pin_term(term)?.into() } else { value })
}

pub(super) fn store(cpu: &mut Cpu, address: &Term, size: usize, on_stack: bool, value: Value) -> Result<(), Event> {
    let window = locate(cpu, address, size, on_stack, Access::Write)?;
    let failed = |fault| Exception::of_access(fault, on_stack);
    if window.count() == 1 || covers_secret(cpu, window, size) {
        let place = if window.count() == 1 { window.first } else { cpu.decider.pin_term(address)? };
        return Ok(cpu.memory.store(place, size, value).map_err(failed)?);
    }
    cpu.decider.spend(window.count() * STORE_COST);
    let (index, width) = (window.index(address), size as u32 * 8);
    let value = value.to_term(width);
    let mut bytes = Bytes::default();
    bytes.push(value.clone(), size);
    for (position, place) in (0u64..).zip(window.addresses()) {
        let here = index.equals(position);
        if size as u64 > 1 << window.shift {
            // The places overlap, so whole words would be cut up and joined again for each.
            cpu.memory.write_where(place, &bytes, |_| here.clone()).map_err(failed)?;
        } else {
            let old = cpu.memory.load(place, size).map_err(failed)?;
            cpu.memory.store(place, size, Term::ite(&here, &value, &old.to_term(width))).map_err(failed)?;
        }
    }
    Ok(())
}

/// A secret must stay concrete until it is really overwritten, or its check would look like a guess.
fn covers_secret(cpu: &Cpu, window: Window, size: usize) -> bool {
    let (bytes, bits) = (cpu.registers.bitness.bytes(), cpu.registers.bitness.bits());
    let word_around = |place: u64| cpu.memory.load(place & !(bytes as u64 - 1), bytes);
    let is_secret = |place| matches!(word_around(place), Ok(Value::Concrete(word)) if (cpu.is_secret)(word, bits));
    // A store can be wider than a word.
    let offsets = (0..size as u64).step_by(bytes).chain([size as u64 - 1]);
    window.addresses().any(|place| offsets.clone().any(|offset| is_secret(place + offset)))
}

/// Forks until all the values of `address` allow the access and fit in one term, and returns them.
fn locate(cpu: &mut Cpu, address: &Term, size: usize, on_stack: bool, access: Access) -> Result<Window, Event> {
    lengths::note_access(&mut cpu.decider, address)?;
    let exactly = |place| Window { first: place, last: place, shift: 0 };
    let (few, most) = if access == Access::Read { (FEW_LOADED, MOST_LOADED) } else { (1, MOST_STORED) };
    let rough = Window::new(address, cpu.decider.constraints().bounds(address));
    let all_allowed = rough.allows(cpu.memory, size, access);
    if rough.count() == 1 || (rough.count() <= few && all_allowed) {
        return Ok(rough);
    }
    if cpu.decider.values_counted(address) == 0 {
        if !all_allowed {
            let spans = spans(cpu.memory, |region| region.refusal(access).is_none());
            if !cpu.decider.branch(&Term::any(spans.iter().map(|span| lies_in(address, size, span))))? {
                return Ok(exactly(faulting_example(cpu, address, size, on_stack, access)?));
            }
            let example = cpu.decider.example(address);
            if let Some(span) = spans.iter().find(|span| span.contains(&example)) {
                cpu.decider.branch(&lies_in(address, size, span))?;
            }
        }
        let low = cpu.decider.consult(|solver, known| solver.min(known, address).unwrap_or(rough.first));
        let high = cpu.decider.consult(|solver, known| solver.max(known, address).unwrap_or(rough.last));
        let window = Window::new(address, (low, high));
        if window.count() <= most && window.allows(cpu.memory, size, access) {
            return Ok(window);
        }
    }
    Ok(exactly(cpu.decider.pin_term(address)?))
}

/// The longest runs of addresses in regions that are `wanted`.
pub(super) fn spans(memory: &Memory, wanted: impl Fn(&Region) -> bool) -> Vec<Range<u64>> {
    let mut spans: Vec<Range<u64>> = Vec::new();
    for region in memory.regions().iter().filter(|region| wanted(region)) {
        match spans.last_mut() {
            Some(span) if span.end == region.range.start => span.end = region.range.end,
            _ => spans.push(region.range.clone()),
        }
    }
    spans
}

pub(super) fn lies_in(address: &Term, size: usize, span: &Range<u64>) -> Term {
    (address - span.start).ule(span.end - span.start - size as u64)
}

/// One value of an `address` whose values all fault. Forks where they raise different signals.
pub(super) fn faulting_example(
    cpu: &mut Cpu,
    address: &Term,
    size: usize,
    on_stack: bool,
    access: Access,
) -> Result<u64, Interrupt> {
    let canonical = (address + (1 << 47)).ult(1 << 48);
    if on_stack {
        cpu.decider.branch(&canonical)?;
    }
    let touches = |span: &Range<u64>| lies_in(address, 1, &(span.start.saturating_sub(size as u64 - 1)..span.end));
    for cause in [FaultCause::PastFile, FaultCause::PastArgument] {
        let refused = spans(cpu.memory, |region| region.refusal(access) == Some(cause));
        cpu.decider.branch(&Term::any(refused.iter().map(touches)))?;
    }
    prefer_always_unmapped(cpu, address);
    cpu.registers.set(Slot::FAULT_ADDRESS, address.clone());
    Ok(cpu.decider.example(address))
}

/// Picks an input whose `address` is unmapped also when ASLR moves the mappings, as far as there is one.
pub(super) fn prefer_always_unmapped(cpu: &mut Cpu, address: &Term) {
    // Linux maps nothing below 64 KiB, and nothing in the upper half.
    if cpu.decider.prefer(&(address.ult(0x10000) | address.uge(1 << 47))) {
        return;
    }
    let mapped = spans(cpu.memory, |_| true);
    for margin in [1 << 36, 1 << 30, 1 << 26, 1 << 21, 1 << 16] {
        let near = |span: &Range<u64>| lies_in(address, 1, &(span.start.saturating_sub(margin)..span.end + margin));
        if cpu.decider.prefer(&!Term::any(mapped.iter().map(near))) {
            return;
        }
    }
}
