//! Comparisons. Each gives the difference of the first two unsigned bytes that differ.

use s2e_core::Term;
use s2e_core::memory::{Access, Memory};

use crate::call::{Call, Reply, byte_at, require};
use crate::position::word;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Memory,
    String,
    Caseless,
}

pub fn memcmp(call: &mut Call) -> Reply {
    compare(call, Kind::Memory, true)
}

pub fn strcmp(call: &mut Call) -> Reply {
    compare(call, Kind::String, false)
}

pub fn strncmp(call: &mut Call) -> Reply {
    compare(call, Kind::String, true)
}

pub fn strcasecmp(call: &mut Call) -> Reply {
    compare(call, Kind::Caseless, false)
}

pub fn strncasecmp(call: &mut Call) -> Reply {
    compare(call, Kind::Caseless, true)
}

fn compare(call: &mut Call, kind: Kind, has_limit: bool) -> Reply {
    let starts = [call.pointer(0)?, call.pointer(1)?];
    let limit = if has_limit { call.concrete_argument(2, 64) } else { Some(u64::MAX) };
    require(limit.is_none_or(|limit| meets_symbolic(call.memory(), starts, limit, kind)))?;
    let limit = limit.map_or_else(|| call.argument(2, 64), |limit| Ok(word(limit)))?;
    match kind {
        Kind::String => {}
        Kind::Caseless => call.require_plain_locale()?,
        // It may read all the bytes, also after a difference.
        Kind::Memory => {
            let room = starts.iter().filter_map(|&start| call.room(start, Access::Read)).map(|(room, _)| room).min();
            call.insist(&limit.ule(room.unwrap_or(0)))?;
        }
    }

    let mut pairs = Vec::new();
    let end = call.scan(&limit, |memory, index| {
        let [a, b] = starts.map(|start| byte_at(memory, start, index).map(|byte| kind.fold(byte)));
        let (a, b) = (a?, b?);
        let stop = a.not_equals(&b) | kind.ends_both(&a, &b);
        pairs.push((a, b));
        Ok(stop)
    })?;
    // With a choice for each reason to stop, a test for zero unfolds into a conjunction.
    let zero = Term::constant(0, 9);
    let order = end.stops_backwards().fold(zero.clone(), |later, (index, _)| {
        let Some((a, b)) = pairs.get(index) else { return later };
        let equal = Term::ite(&kind.ends_both(a, b), &zero, &later);
        let here = Term::ite(&a.equals(b), &equal, &(a.zero_extend(9) - b.zero_extend(9)));
        Term::ite(&limit.ule(index as u64), &zero, &here)
    });
    Ok(order.sign_extend(32))
}

impl Kind {
    fn fold(self, byte: Term) -> Term {
        if self == Self::Caseless {
            Term::ite(&(&byte - u64::from(b'A')).ult(26), &(&byte | 0x20), &byte)
        } else {
            byte
        }
    }

    /// Whether two bytes that are equal end the comparison.
    fn ends_both(self, a: &Term, b: &Term) -> Term {
        match self {
            Self::Memory => Term::boolean(false),
            _ if b.as_constant().is_some() => b.equals(0),
            _ => a.equals(0),
        }
    }
}

/// Whether a byte that is symbolic or cannot be read comes before the comparison is decided.
fn meets_symbolic(memory: &Memory, starts: [u64; 2], limit: u64, kind: Kind) -> bool {
    let mut done = 0;
    while done < limit {
        let [a, b] = starts.map(|start| memory.concrete_at(start.wrapping_add(done)));
        let count = (a.len().min(b.len()) as u64).min(limit - done) as usize;
        let is_decided = match kind {
            _ if count == 0 => return true,
            Kind::Memory => a[..count] != b[..count],
            Kind::String => a[..count].iter().zip(b).any(|(a, b)| a != b || *a == 0),
            Kind::Caseless => a[..count].iter().zip(b).any(|(a, b)| !a.eq_ignore_ascii_case(b) || *a == 0),
        };
        if is_decided {
            break;
        }
        done += count as u64;
    }
    false
}
