//! The guest's operations on symbolic data and on its own path.

use std::collections::HashSet;

use s2e_core::memory::Bytes;
use s2e_core::plugin::{Host, Level, StateData, View};
use s2e_core::x86::reg::{RAX, RCX, RDX, RSP};
use s2e_core::{Interrupt, MOST_SYMBOLIC_BYTES, StopReason, Term, Value};

use super::kill;
use super::operands::{Done, Refusal, address, buffer, only};

const MOST_CANDIDATES: u64 = 1 << 16;
/// The status of a path whose assumption cannot hold.
const IMPOSSIBLE: i32 = -1;

/// How many symbolic bytes the guest has made on a path. A variable counts as at least one.
#[derive(Clone, Default)]
struct Made(usize);

impl StateData for Made {
    fn merge(&mut self, other: &Self, _: &Term) -> bool {
        self.0 = self.0.max(other.0);
        true
    }
}

fn count_bytes(host: &mut dyn Host, bytes: usize) -> Done {
    let made = host.data_mut::<Made>();
    made.0 += bytes;
    let detail = format_args!("the guest has made more than {MOST_SYMBOLIC_BYTES} symbolic bytes");
    if made.0 > MOST_SYMBOLIC_BYTES { Err(Interrupt::stop(StopReason::TooManyValues, detail).into()) } else { Ok(()) }
}

pub(super) fn make_symbolic(host: &mut dyn Host, start: u64, old: &Bytes, name: &str) -> Done {
    count_bytes(host, old.len().max(1))?;
    let bytes = host.symbolic_bytes(&host.example_bytes(old));
    host.patch(start, &bytes)?;
    host.name_variable(name, &bytes);
    let text = format!("Inserted symbolic data @{start:#x} of size {:#x}: {name}", bytes.len());
    host.log(Level::Debug, &text);
    Ok(())
}

pub(super) fn assume(host: &mut dyn Host, condition: &Term) -> Done {
    if host.assume(condition)? { Ok(()) } else { Err(kill(host, IMPOSSIBLE, "the assumption cannot hold")) }
}

/// The wrapper is a function with a frame, so its arguments start at the third word of the stack.
pub(super) fn assume_disjunction(host: &mut dyn Host) -> Done {
    let (stack, size) = (address(host, RSP)?, host.bitness().bytes());
    let word = |host: &dyn Host, index: u64| host.load(stack.wrapping_add(size as u64 * index), size);
    let (value, count) = (word(host, 2)?.to_term(64), word(host, 3)?.truncate(32));
    let count = only(host, &count, "count")?;
    if count > MOST_CANDIDATES {
        return Err(Refusal::Warning(format!("it has more than {MOST_CANDIDATES} candidates")));
    }
    let candidates = (0..count).map(|index| Ok(value.equals(word(host, 4 + index)?.to_term(64))));
    let any = Term::any(candidates.collect::<Done<Vec<_>>>()?);
    assume(host, &any)
}

/// Overwrites a buffer with its example. With `constrains`, the path keeps only the inputs that give that example.
pub(super) fn replace_by_example(host: &mut dyn Host, constrains: bool) -> Done {
    let (start, bytes) = buffer(host, RAX, RDX)?;
    let mut examples = Bytes::default();
    let mut differs = Vec::new();
    for byte in bytes.iter() {
        let example = byte.as_concrete().unwrap_or_else(|| host.decide(|view| view.example(&byte)));
        differs.extend(byte.as_concrete().is_none().then(|| byte.to_term(8).not_equals(example)));
        examples.push(example, 1);
    }
    let differs = Term::any(differs);
    if !host.is_retracing() && host.may_hold(&differs) != Some(false) {
        host.note_incomplete(StopReason::Pinned, "the guest asked for one example of a symbolic buffer");
    }
    if constrains {
        host.assume(&!differs)?;
    }
    Ok(host.patch(start, &examples)?)
}

pub(super) fn store_range(host: &mut dyn Host) -> Done {
    let (value, places) = (host.register(RAX), [address(host, RCX)?, address(host, RDX)?]);
    let mut range = None;
    for (end, place) in places.into_iter().enumerate() {
        let bound = host.decide(|view| {
            range.get_or_insert_with(|| <[u64; 2]>::from(view.range(&value).unwrap_or((0, u64::MAX))))[end]
        });
        host.patch(place, &bound.to_le_bytes()[..host.bitness().bytes()].into())?;
    }
    Ok(())
}

/// How many conditions of the path share a variable with `value`, directly or through others.
pub(super) fn related_conditions(view: &dyn View, value: &Value) -> u64 {
    let mut variables: HashSet<Term> = value.to_term(64).variables().into_iter().collect();
    let mut unrelated: Vec<_> = view.conditions().iter().map(Term::variables).collect();
    let all = unrelated.len();
    loop {
        let related: Vec<_> = unrelated.extract_if(.., |its| its.iter().any(|it| variables.contains(it))).collect();
        if related.is_empty() {
            return (all - unrelated.len()) as u64;
        }
        variables.extend(related.into_iter().flatten());
    }
}

/// Makes `count` more states. Halving keeps the chain of forks behind each of them short.
pub(super) fn fork_count(host: &mut dyn Host, count: u64) -> Done {
    let (mut states, mut forks) = (count + 1, 0);
    while states > 1 {
        states = if host.fork()? { states / 2 } else { states.div_ceil(2) };
        forks += 1;
    }
    count_bytes(host, forks)
}
