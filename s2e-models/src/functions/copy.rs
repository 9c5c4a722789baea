//! Copying, joining and filling.

use s2e_core::Term;
use s2e_core::memory::Access;

use crate::call::{Call, Reply, unlimited};
use crate::concrete;
use crate::libc::Flavour;
use crate::terms::word;
use crate::text::Text;

/// Where a `_chk` function has the size of its target, if it is one.
type Size = Option<usize>;

fn copy_memory(call: &mut Call, may_overlap: bool) -> Reply {
    let (count, target, source) = (call.argument(2, 64)?, call.argument(0, 64)?, call.pointer(1)?);
    // A copy onto itself may touch nothing.
    call.insist(&target.not_equals(source))?;
    let most = span(call, &target, Some(source), &count)?;
    // On x86-64, glibc's memcpy is its memmove.
    if !may_overlap && (call.flavour().ok(), call.word_bits()) != (Some(Flavour::Glibc), 64) {
        call.insist_apart(&target, &count, &word(source), &count)?;
    }
    call.write(&target, &Text::new(call.bytes(source, most)?, &count))?;
    Ok(target)
}

pub fn memcpy(call: &mut Call) -> Reply {
    copy_memory(call, false)
}

pub fn memmove(call: &mut Call) -> Reply {
    copy_memory(call, true)
}

pub fn mempcpy(call: &mut Call) -> Reply {
    Ok(memcpy(call)? + call.argument(2, 64)?)
}

/// The most that `count` can be where that many bytes fit at `target` and can be read at `source`.
fn span(call: &mut Call, target: &Term, source: Option<u64>, count: &Term) -> Reply<usize> {
    let places = [source.zip(Some(Access::Read)), target.as_constant().zip(Some(Access::Write))];
    call.span(count, places.into_iter().flatten())
}

pub fn memset(call: &mut Call) -> Reply {
    let (count, target) = (call.argument(2, 64)?, call.argument(0, 64)?);
    let most = span(call, &target, None, &count)?;
    call.write(&target, &Text::repeat(&call.argument(1, 8)?, &count, most))?;
    Ok(target)
}

/// Gives the target and the length of the string.
fn copy_string(call: &mut Call, size: Size) -> Reply<(Term, Term)> {
    let source = call.pointer(1)?;
    let (target, text) = (call.argument(0, 64)?, call.string(source, &unlimited())?);
    let whole = text.terminated();
    call.fortify(whole.length(), size)?;
    call.insist_apart(&target, whole.length(), &word(source), whole.length())?;
    call.write(&target, &whole)?;
    Ok((target, text.length().clone()))
}

pub fn strcpy(call: &mut Call, size: Size) -> Reply {
    copy_string(call, size).map(|(target, _)| target)
}

pub fn stpcpy(call: &mut Call, size: Size) -> Reply {
    copy_string(call, size).map(|(target, length)| target + length)
}

pub fn strncpy(call: &mut Call) -> Reply {
    let source = call.pointer(1)?;
    let (target, count) = (call.argument(0, 64)?, call.argument(2, 64)?);
    let most = span(call, &target, None, &count)?;
    let text = call.string(source, &count)?;
    call.insist_apart(&target, &count, &word(source), text.terminated().truncated(&count).length())?;
    call.write(&target, &Text::new((0..most).map(|index| text.byte_or(index, 0)).collect(), &count))?;
    Ok(target)
}

/// `limit` is the position of the argument that limits the source, if there is one.
pub fn strcat(call: &mut Call, limit: Option<usize>, size: Size) -> Reply {
    let (target, source) = (call.pointer(0)?, call.pointer(1)?);
    let known = concrete::length(&call.glance(), target, u64::MAX);
    let limit = limit.map_or(Ok(unlimited()), |position| call.argument(position, 64))?;
    let (Ok(known) | Err(known)) = known;
    let (head, tail) = (call.string(target + known, &unlimited())?, call.string(source, &limit)?.terminated());
    let whole = head.followed_by(&tail);
    let total = whole.length() + known;
    call.fortify(&total, size)?;
    call.insist_apart(&word(target), &total, &word(source), tail.length())?;
    // With nothing to add, some versions do not write the terminator again.
    call.memory().check(target + known, head.most() as u64 + 1, Access::Write)?;
    call.write_from(target + known, &whole)?;
    Ok(word(target))
}
