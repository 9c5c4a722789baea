//! Tells the calls that read nothing symbolic. They never get to a model, and stay in compiled code.
//!
//! These tests run at each call of a modelled function, so they build no terms and allocate nothing.

use std::borrow::Cow;

use memchr::{memchr, memchr2};
use s2e_core::plugin::Glance;

use crate::libc::{Libc, is_space};

/// A call's test. It gives nothing if the call needs its model.
pub(crate) type Test = fn(&Glance, &Libc) -> Option<()>;

/// How many bytes come before the first that `find` finds, up to `limit`. If a byte that is symbolic or cannot be read
/// comes first, the error has its index.
#[inline]
pub(crate) fn search(
    glance: &Glance,
    address: u64,
    limit: u64,
    find: impl Fn(&[u8]) -> Option<usize>,
) -> Result<u64, u64> {
    let mut done = 0;
    while done < limit {
        let bytes = glance.concrete_at(address.wrapping_add(done));
        let bytes = &bytes[..(limit - done).min(bytes.len() as u64) as usize];
        match find(bytes) {
            Some(index) => return Ok(done + index as u64),
            None if bytes.is_empty() => return Err(done),
            None => done += bytes.len() as u64,
        }
    }
    Ok(limit)
}

/// Like [`search`], for the first byte that `stops` it.
#[inline]
pub(crate) fn scan(glance: &Glance, address: u64, limit: u64, stops: impl Fn(u8) -> bool) -> Result<u64, u64> {
    search(glance, address, limit, |bytes| bytes.iter().position(|&byte| stops(byte)))
}

/// Like [`search`], for a terminator.
#[inline]
pub(crate) fn length(glance: &Glance, address: u64, limit: u64) -> Result<u64, u64> {
    search(glance, address, limit, |bytes| memchr(0, bytes))
}

/// The string at `address`, unless it is symbolic.
pub(crate) fn string<'a>(glance: &Glance<'a>, address: u64) -> Option<Cow<'a, [u8]>> {
    let (length, first) = (length(glance, address, u64::MAX).ok()? as usize, glance.concrete_at(address));
    let mut bytes = Cow::Borrowed(&first[..length.min(first.len())]);
    while bytes.len() < length {
        let next = glance.concrete_at(address + bytes.len() as u64);
        let next = &next[..next.len().min(length - bytes.len())];
        bytes.to_mut().extend(next);
    }
    Some(bytes)
}

/// The argument at `position` if there is one, and else no limit.
#[inline]
fn limit(glance: &Glance, position: Option<usize>) -> Option<u64> {
    position.map_or(Some(u64::MAX), |position| glance.number(position, 64))
}

/// The string that the argument at `position` points to, as far as the one at `limited_by` says.
#[inline]
pub(crate) fn text(glance: &Glance, position: usize, limited_by: Option<usize>) -> Option<()> {
    length(glance, glance.number(position, 64)?, limit(glance, limited_by)?).ok().map(drop)
}

pub(crate) fn memchr_call(glance: &Glance, _: &Libc) -> Option<()> {
    let wanted = glance.number(1, 8)? as u8;
    search(glance, glance.number(0, 64)?, glance.number(2, 64)?, |bytes| memchr(wanted, bytes)).ok().map(drop)
}

pub(crate) fn strchr(glance: &Glance, _: &Libc) -> Option<()> {
    let wanted = glance.number(1, 8)? as u8;
    search(glance, glance.number(0, 64)?, u64::MAX, |bytes| memchr2(0, wanted, bytes)).ok().map(drop)
}

pub(crate) fn strrchr(glance: &Glance, _: &Libc) -> Option<()> {
    glance.number(1, 8).and(text(glance, 0, None))
}

/// Whether the string at `address` ends among the first concrete bytes, so that what a function does in it need not be
/// followed.
#[inline]
fn ends_soon(glance: &Glance, address: u64) -> bool {
    memchr(0, glance.concrete_at(address)).is_some()
}

pub(crate) fn strstr(glance: &Glance, _: &Libc) -> Option<()> {
    let (mut start, needle) = (glance.number(0, 64)?, string(glance, glance.number(1, 64)?)?);
    let Some(&first) = needle.first().filter(|_| !ends_soon(glance, start)) else { return Some(()) };
    let concrete = |address: u64| glance.concrete_at(address).first().copied();
    loop {
        start += search(glance, start, u64::MAX, |bytes| memchr2(0, first, bytes)).ok()?;
        let mut pairs = (start..).zip(needle.iter()).map(|(at, &wanted)| (concrete(at), wanted));
        match pairs.find(|&(it, wanted)| it != Some(wanted)) {
            None | Some((Some(0), _)) => return Some(()),
            Some((None, _)) => return None,
            Some(_) => start += 1,
        }
    }
}

/// For a run of bytes that are in the set of the second argument or, if not `inside`, are not.
pub(crate) fn run(glance: &Glance, inside: bool) -> Option<()> {
    let (start, set) = (glance.number(0, 64)?, string(glance, glance.number(1, 64)?)?);
    let stops = |byte| byte == 0 || set.contains(&byte) != inside;
    (ends_soon(glance, start) || scan(glance, start, u64::MAX, stops).is_ok()).then_some(())
}

pub(crate) fn strcpy(glance: &Glance, _: &Libc) -> Option<()> {
    glance.number(0, 64).and(text(glance, 1, None))
}

pub(crate) fn strcat(glance: &Glance, limited_by: Option<usize>) -> Option<()> {
    text(glance, 0, None).and(text(glance, 1, limited_by))
}

pub(crate) fn number(glance: &Glance, _: &Libc) -> Option<()> {
    let string = glance.number(0, 64)?;
    let start = string + scan(glance, string, u64::MAX, |byte| !is_space(byte)).ok()?;
    let digits = start + u64::from(matches!(glance.concrete_at(start).first(), Some(b'+' | b'-')));
    scan(glance, digits, u64::MAX, |byte| !byte.is_ascii_alphanumeric()).ok().map(drop)
}

/// How two runs of bytes are compared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    Memory,
    String,
    Caseless,
}

#[inline]
pub(crate) fn comparison(glance: &Glance, kind: Comparison, limited_by: Option<usize>) -> Option<()> {
    let (starts, limit, mut done) = ([glance.number(0, 64)?, glance.number(1, 64)?], limit(glance, limited_by)?, 0);
    while done < limit {
        let [a, b] = starts.map(|start| glance.concrete_at(start.wrapping_add(done)));
        let count = (a.len().min(b.len()) as u64).min(limit - done) as usize;
        let (a, b) = (&a[..count], &b[..count]);
        let is_decided = match kind {
            _ if count == 0 => return None,
            _ if done + count as u64 == limit => true,
            Comparison::Memory => a != b,
            Comparison::String => memchr(0, b).is_some() || a != b,
            Comparison::Caseless => memchr(0, b).is_some() || !a.eq_ignore_ascii_case(b),
        };
        if is_decided {
            break;
        }
        done += count as u64;
    }
    Some(())
}
