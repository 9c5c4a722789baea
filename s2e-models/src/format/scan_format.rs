//! The directives of a `scanf` format.

use super::{eat, length_modifier, number};
use crate::call::{Pass, Reply, require};
use crate::libc::is_space;

pub enum Directive {
    Space,
    Literal(u8),
    Conversion { kind: Kind, width: Option<usize>, assigns: bool },
}

pub enum Kind {
    /// A base of 0 is that of the prefix.
    Integer { base: u64, is_signed: bool, bits: u32 },
    /// `%n`.
    Count { bits: u32 },
    /// `%c`.
    Characters,
    /// `%s`.
    Word,
    /// `%[`, with whether each byte is in the set.
    Set(Box<[bool; 256]>),
}

/// An odd format leaves the call to the real function.
pub fn parse(mut format: &[u8], word_bits: u32) -> Reply<Vec<Directive>> {
    require(format.is_ascii())?;
    let mut directives = Vec::new();
    while let Some(&byte) = format.split_off_first() {
        directives.push(match byte {
            b'%' => conversion(&mut format, word_bits)?,
            _ if is_space(byte) => Directive::Space,
            _ => Directive::Literal(byte),
        });
    }
    Ok(directives)
}

fn conversion(format: &mut &[u8], word_bits: u32) -> Reply<Directive> {
    let assigns = !eat(format, b'*');
    let width = number(format);
    require(width.is_none_or(|width| (1..1 << 24).contains(&width)))?;
    let modifier = length_modifier(format, word_bits);
    let bits = modifier.unwrap_or(32);
    let integer = |base, is_signed| Kind::Integer { base, is_signed, bits };
    let kind = match format.split_off_first().ok_or(Pass::Real)? {
        b'd' => integer(10, true),
        b'i' => integer(0, true),
        b'u' => integer(10, false),
        b'o' => integer(8, false),
        b'x' | b'X' => integer(16, false),
        b'n' => Kind::Count { bits },
        _ if modifier.is_some() => return Err(Pass::Real),
        b'c' => Kind::Characters,
        b's' => Kind::Word,
        b'[' => Kind::Set(set(format)?),
        _ => return Err(Pass::Real),
    };
    Ok(Directive::Conversion { kind, width, assigns })
}

fn set(format: &mut &[u8]) -> Reply<Box<[bool; 256]>> {
    let is_negated = eat(format, b'^');
    // A bracket in the first place is a member.
    let length = 1 + format.iter().skip(1).position(|&byte| byte == b']').ok_or(Pass::Real)?;
    let (mut members, mut set) = (&format[..length], Box::new([is_negated; 256]));
    *format = &format[length + 1..];
    let mut is_first = true;
    loop {
        let (low, high, rest) = match *members {
            [] => return Ok(set),
            [low, b'-', high, ref rest @ ..] => {
                require(low <= high && ![low, high].contains(&b'-') && low != b']')?;
                (low, high, rest)
            }
            // The libraries differ on a dash that is neither first, last nor in a plain range.
            [b'-', _, ..] if !is_first => return Err(Pass::Real),
            [only, ref rest @ ..] => (only, only, rest),
        };
        set[low.into()..=high.into()].fill(!is_negated);
        (members, is_first) = (rest, false);
    }
}
