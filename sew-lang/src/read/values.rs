//! The types that a key's value can have.

use std::path::PathBuf;
use std::time::Duration;

use s2e_core::run::PluginSpec;
use s2e_core::{Charset, Location};

use crate::config::{DebugLevel, Uri, Verbosity};
use crate::syntax::{ValueKind, same_key};

/// A type that [`Section::get`](super::Section::get) can give.
pub trait FromValue: Sized {
    /// The error completes the sentence "`key` must be ...".
    fn from_value(value: &ValueKind) -> Result<Self, String>;
}

impl FromValue for bool {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        if let ValueKind::Boolean(value) = value { Ok(*value) } else { Err("true or false".into()) }
    }
}

impl FromValue for String {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        if let ValueKind::Text(text) = value { Ok(text.clone()) } else { Err("a string".into()) }
    }
}

impl FromValue for PathBuf {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        String::from_value(value).map(Self::from).map_err(|_| "a path in quotes".into())
    }
}

/// A whole number from `LEAST` to `MOST`.
pub(super) struct Within<const LEAST: i128, const MOST: i128>(pub i128);

impl<const LEAST: i128, const MOST: i128> FromValue for Within<LEAST, MOST> {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        match value {
            ValueKind::Integer(number) if (LEAST..=MOST).contains(number) => Ok(Self(*number)),
            ValueKind::Integer(_) => Err(format!("from {LEAST} to {MOST}")),
            _ => Err("a whole number".into()),
        }
    }
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl FromValue for $type {
            fn from_value(value: &ValueKind) -> Result<Self, String> {
                Within::<{ <$type>::MIN as i128 }, { <$type>::MAX as i128 }>::from_value(value).map(|it| it.0 as Self)
            }
        }
    )*};
}

integers!(u8, u64, usize, i64);

/// A limit: any negative number is `None`, which is unlimited.
impl FromValue for Option<u64> {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        if let ValueKind::Integer(..0) = value { Ok(None) } else { u64::from_value(value).map(Some) }
    }
}

/// A limit that makes no sense at 0.
pub(super) struct Positive(pub Option<u64>);

impl FromValue for Positive {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        match Option::from_value(value)? {
            Some(0) => Err("above 0, or negative for no limit".into()),
            limit => Ok(Self(limit)),
        }
    }
}

impl FromValue for Duration {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        const A_CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
        let seconds = match *value {
            ValueKind::Integer(seconds) => seconds as f64,
            ValueKind::Float(seconds) => seconds,
            _ => 0.0,
        };
        if seconds > 0.0 { Ok(Self::from_secs_f64(seconds.min(A_CENTURY))) } else { Err("seconds, above 0".into()) }
    }
}

/// A list, or one value that stands for a list of one.
impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        match value {
            ValueKind::List(values) => values.iter().map(|value| T::from_value(&value.kind)).collect(),
            single => T::from_value(single).map(|value| vec![value]),
        }
    }
}

impl FromValue for Uri {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        String::from_value(value).unwrap_or_default().parse()
    }
}

impl FromValue for Location {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        let location = match value {
            ValueKind::Text(text) => text.parse().ok(),
            number => u64::from_value(number).ok().map(Self::Address),
        };
        location.ok_or_else(|| "a symbol, an address such as 0x1149, \"FILE:LINE\" or \"LIBRARY+OFFSET\"".into())
    }
}

impl FromValue for PluginSpec {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        String::from_value(value)?.parse().map_err(|_| "\"NAME\" or \"PATH\", and then perhaps :KEY=VALUE,...".into())
    }
}

impl FromValue for Charset {
    fn from_value(value: &ValueKind) -> Result<Self, String> {
        String::from_value(value)?.to_lowercase().parse().map_err(|error| format!("a character set ({error})"))
    }
}

/// The choice whose name is `value`.
pub(super) fn one_of<T: Copy>(value: &ValueKind, choices: &[(&str, T)]) -> Result<T, String> {
    let text = String::from_value(value).unwrap_or_default();
    let is_word = text.contains(char::is_alphabetic);
    let choice = choices.iter().find(|(name, _)| *name == text || is_word && same_key(name, &text));
    choice.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("one of {}", names.join(", "))
    })
}

/// Lets a type be written as one of some names.
macro_rules! choices {
    ($type:ty: $($name:literal => $choice:expr),* $(,)?) => {
        impl $crate::read::FromValue for $type {
            fn from_value(value: &$crate::syntax::ValueKind) -> Result<Self, String> {
                $crate::read::values::one_of(value, &[$(($name, $choice)),*])
            }
        }
    };
}

pub(super) use choices;

choices!(Verbosity: "SILENT" => Self::Silent, "MINIMUM" => Self::Minimum, "MEDIUM" => Self::Medium,
    "MAXIMUM" => Self::Maximum);
choices!(DebugLevel: "ZERO" => Self::Zero, "LOW" => Self::Low, "MEDIUM" => Self::Medium, "HIGH" => Self::High,
    "ULTRA" => Self::High, "GOD_MODE" => Self::High);
