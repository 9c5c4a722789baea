//! `atoi` and the `strtol` family.

use s2e_core::Term;

use crate::call::{Call, Pass, Reply, require};
use crate::format::source::{self, Source};
use crate::format::{EINVAL, ERANGE, Integer};
use crate::libc::Flavour;
use crate::position::Position;
use crate::terms::{byte, word};

/// A program that checks where a number ends ties its bytes together, and each later question about them costs more.
/// With no more symbolic bytes than this, the few paths of the real code are cheaper.
const TINY: usize = 4;

fn is_tiny(call: &Call, string: u64) -> bool {
    const LOOKED_AT: u64 = 32;
    let bytes = (0..LOOKED_AT).map_while(|index| call.memory().load(string.wrapping_add(index), 1).ok());
    let bytes = bytes.map(|byte| byte.as_concrete()).take_while(|&byte| byte != Some(0));
    bytes.filter(Option::is_none).count() <= TINY
}

fn read(call: &mut Call, string: u64, base: u64) -> Reply<(Source, Integer)> {
    call.require_plain_locale()?;
    let source = Source::string(string);
    let start = source.skip_while(call, &Position::fixed(0), source::is_space)?;
    let integer = Integer::read(call, &source, &start, base)?;
    Ok((source, integer))
}

fn saturating(call: &mut Call, source: &Source, integer: &Integer, is_signed: bool, width: u32) -> Reply {
    let (value, overflows) = integer.saturating(call, source, is_signed, width)?;
    call.set_errno(&overflows, &byte(ERANGE))?;
    Ok(value)
}

/// `width` is that of the result.
pub fn strtol(call: &mut Call, is_signed: bool, width: u32) -> Reply {
    let base = call.concrete_argument(2, 32).ok_or(Pass::Real)?;
    require(matches!(base, 0 | 2..=36))?;
    let (string, end) = (call.pointer(0)?, call.pointer(1)?);
    require(end == 0 || !is_tiny(call, string))?;
    let (source, integer) = read(call, string, base)?;
    let value = saturating(call, &source, &integer, is_signed, width)?;
    if call.flavour()? == Flavour::Musl {
        call.set_errno(&!&integer.has_digits, &byte(EINVAL))?;
    }
    if end != 0 {
        call.store(
            &end.into(),
            call.word_size(),
            &(Term::ite(&integer.has_digits, &integer.end.to_term(), &word(0)) + string),
        )?;
    }
    Ok(value.extract(0, width))
}

/// `width` is that of the result.
pub fn atoi(call: &mut Call, width: u32) -> Reply {
    let string = call.pointer(0)?;
    let (source, integer) = read(call, string, 10)?;
    let value = match call.flavour()? {
        Flavour::Glibc => saturating(call, &source, &integer, true, width.max(call.word_bits()))?,
        Flavour::Musl => integer.wrapping(call, &source)?,
    };
    Ok(value.extract(0, width))
}
