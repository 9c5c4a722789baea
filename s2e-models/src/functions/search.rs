//! Lengths, and searches in strings and memory.

use s2e_core::Term;
use s2e_core::memory::Memory;

use crate::call::{Call, Reply, byte_at, require, unlimited};
use crate::position::Position;
use crate::terms::{bits_for, word};
use crate::text::Text;

/// A program that splits its input into lines needs a path for each line's end anyway. In no more bytes than this, the
/// real `memchr` gives those at less cost than a symbolic pointer that the program first stores through.
const FEW_LINES: u64 = 16;

pub fn strlen(call: &mut Call) -> Reply {
    let string = call.pointer(0)?;
    length(call, string, &unlimited())
}

pub fn strnlen(call: &mut Call) -> Reply {
    let string = call.pointer(0)?;
    length(call, string, &call.argument(1, 64)?)
}

fn length(call: &mut Call, string: u64, limit: &Term) -> Reply {
    Ok(call.scan(limit, |memory, index| Ok(byte_at(memory, string, index)?.equals(0)))?.to_term())
}

/// Programs test a search's result before they use it, and a pointer that cannot be null has a small range.
fn pointer_if(call: &mut Call, is_found: &Term, start: u64, index: impl FnOnce() -> Term) -> Reply {
    Ok(if call.branch(is_found)? { index().zero_extend(64) + start } else { word(0) })
}

/// What `test` says of the byte at which a scan from `start` has stopped; false if it cannot be read.
fn stopped_at(memory: &Memory, start: u64, end: &Position, test: impl Fn(&Term) -> Term) -> Term {
    end.choose(|index| byte_at(memory, start, index as u64).map_or(Term::boolean(false), |byte| test(&byte)))
}

pub fn memchr(call: &mut Call) -> Reply {
    let start = call.pointer(0)?;
    let (wanted, size) = (call.argument(1, 8)?, call.argument(2, 64)?);
    require(wanted.as_constant() != Some(b'\n'.into()) || size.range().1 > FEW_LINES)?;
    let end = call.scan(&size, |memory, index| Ok(byte_at(memory, start, index)?.equals(&wanted)))?;
    let is_found = end.choose(|index| size.ugt(index as u64));
    pointer_if(call, &is_found, start, || end.to_term())
}

/// The first byte that is the second argument or the terminator.
fn find_byte(call: &mut Call) -> Reply<(u64, Position)> {
    let string = call.pointer(0)?;
    let wanted = call.argument(1, 8)?;
    let stops = |byte: Term| byte.equals(0) | byte.equals(&wanted);
    Ok((string, call.scan(&unlimited(), |memory, index| byte_at(memory, string, index).map(stops))?))
}

pub fn strchr(call: &mut Call) -> Reply {
    let ((string, end), wanted) = (find_byte(call)?, call.argument(1, 8)?);
    let is_found = stopped_at(call.memory(), string, &end, |byte| byte.equals(&wanted));
    pointer_if(call, &is_found, string, || end.to_term())
}

pub fn strchrnul(call: &mut Call) -> Reply {
    find_byte(call).map(|(string, end)| end.to_term() + string)
}

pub fn strrchr(call: &mut Call) -> Reply {
    let string = call.pointer(0)?;
    let (text, wanted) = (call.string(string, &unlimited())?.terminated(), call.argument(1, 8)?);
    let matches: Vec<Term> =
        (0..).zip(text.bytes()).map(|(index, byte)| text.has(index) & byte.equals(&wanted)).collect();
    let index = |index| Term::constant(index, bits_for(text.most() as u64));
    let last =
        || (0..).zip(&matches).fold(index(0), |earlier, (at, is_match)| Term::ite(is_match, &index(at), &earlier));
    pointer_if(call, &Term::any(&matches), string, last)
}

pub fn strstr(call: &mut Call) -> Reply {
    let (haystack, needle) = (call.pointer(0)?, call.pointer(1)?);
    let (text, needle) = (call.string(haystack, &unlimited())?, call.string(needle, &unlimited())?);
    // A terminator equals no byte of the needle, so what follows it never counts.
    let matches_at = |start: usize| {
        let mut all = Term::boolean(true);
        for (offset, wanted) in needle.bytes().iter().enumerate() {
            let is_same = text.bytes().get(start + offset).map_or(Term::boolean(false), |byte| byte.equals(wanted));
            all = all & (!needle.has(offset) | is_same);
            if all.as_constant() == Some(0) {
                break;
            }
        }
        all
    };
    let matches: Vec<Term> = (0..=text.most()).map(matches_at).collect();
    let is_end = |index: usize| text.bytes().get(index).map_or(Term::boolean(true), |byte| byte.equals(0));
    let end = call.scan(&unlimited(), |_, index| Ok(&matches[index as usize] | is_end(index as usize)))?;
    pointer_if(call, &end.choose(|index| matches[index].clone()), haystack, || end.to_term())
}

/// The end of the run of bytes that are in the set of the second argument or, if not `inside`, are not.
fn run(call: &mut Call, inside: bool) -> Reply<(u64, Position)> {
    let (string, set) = (call.pointer(0)?, call.pointer(1)?);
    let set = call.string(set, &unlimited())?;
    let stops = |byte: Term| if inside { !contains(&set, &byte) } else { contains(&set, &byte) | byte.equals(0) };
    Ok((string, call.scan(&unlimited(), |memory, index| byte_at(memory, string, index).map(stops))?))
}

fn contains(set: &Text, byte: &Term) -> Term {
    Term::any((0..).zip(set.bytes()).map(|(index, member)| set.has(index) & member.equals(byte)))
}

pub fn strspn(call: &mut Call) -> Reply {
    run(call, true).map(|(_, end)| end.to_term())
}

pub fn strcspn(call: &mut Call) -> Reply {
    run(call, false).map(|(_, end)| end.to_term())
}

pub fn strpbrk(call: &mut Call) -> Reply {
    let (string, end) = run(call, false)?;
    let is_found = stopped_at(call.memory(), string, &end, |byte| byte.not_equals(0));
    pointer_if(call, &is_found, string, || end.to_term())
}
