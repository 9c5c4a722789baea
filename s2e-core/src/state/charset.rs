//! Named sets of bytes to which symbolic input can be restricted.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::expr::Term;

/// The bytes that symbolic input may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Charset {
    /// Every byte.
    #[default]
    Any,
    /// 0 to 127.
    Ascii,
    /// Printable ASCII, tab, line feed and carriage return.
    Text,
    /// Space to `~`.
    Printable,
    /// Letters and digits.
    Alnum,
    /// Letters.
    Alpha,
    /// `a` to `z`.
    Lower,
    /// `A` to `Z`.
    Upper,
    /// `0` to `9`.
    Digits,
    /// Hexadecimal digits of either case.
    Hex,
}

/// The first byte of each is the one that input has where nothing asks for another.
const CHARSETS: [(Charset, &str, &[RangeInclusive<u8>]); 10] = [
    (Charset::Any, "any", &[b'a'..=255, 0..=b'`']),
    (Charset::Ascii, "ascii", &[b'a'..=127, 0..=b'`']),
    (Charset::Text, "text", &[b'a'..=b'~', b' '..=b'`', b'\t'..=b'\n', b'\r'..=b'\r']),
    (Charset::Printable, "printable", &[b'a'..=b'~', b' '..=b'`']),
    (Charset::Alnum, "alnum", &[b'a'..=b'z', b'A'..=b'Z', b'0'..=b'9']),
    (Charset::Alpha, "alpha", &[b'a'..=b'z', b'A'..=b'Z']),
    (Charset::Lower, "lower", &[b'a'..=b'z']),
    (Charset::Upper, "upper", &[b'A'..=b'Z']),
    (Charset::Digits, "digits", &[b'0'..=b'9']),
    (Charset::Hex, "hex", &[b'a'..=b'f', b'A'..=b'F', b'0'..=b'9']),
];

impl Charset {
    fn ranges(self) -> &'static [RangeInclusive<u8>] {
        CHARSETS[self as usize].2
    }

    /// Whether `byte` is in the set.
    pub fn contains(self, byte: u8) -> bool {
        self.ranges().iter().any(|range| range.contains(&byte))
    }

    /// The condition that the eight-bit term `byte` is in the set.
    pub(crate) fn admits(self, byte: &Term) -> Term {
        let within = |range: &RangeInclusive<u8>| (byte - u64::from(*range.start())).ule(range.len() as u64 - 1);
        if self == Self::Any { Term::boolean(true) } else { Term::any(self.ranges().iter().map(within)) }
    }

    /// A readable byte of the set.
    pub(crate) fn filler(self) -> u8 {
        *self.ranges()[0].start()
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(CHARSETS[*self as usize].1)
    }
}

/// A name that is not a [`Charset`]'s.
#[derive(Debug, thiserror::Error)]
#[error("the charsets are {}", CHARSETS.map(|(_, name, _)| name).join(", "))]
pub struct UnknownCharset;

impl FromStr for Charset {
    type Err = UnknownCharset;

    fn from_str(text: &str) -> Result<Self, UnknownCharset> {
        CHARSETS.iter().find(|(_, name, _)| *name == text).map(|(charset, ..)| *charset).ok_or(UnknownCharset)
    }
}
