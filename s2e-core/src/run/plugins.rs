//! How a configuration names a plugin.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A plugin and its options. It parses from, and prints as, `NAME` or `PATH`, and then perhaps `:KEY=VALUE,...`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PluginSpec {
    /// The name of a built-in plugin, or the path of a dylib.
    pub name: String,
    /// Its options, in order.
    pub options: Vec<(String, String)>,
}

/// Text that is no [`PluginSpec`].
#[derive(Debug, thiserror::Error)]
#[error("expected NAME or PATH, and then perhaps :KEY=VALUE,KEY=VALUE")]
pub struct BadPluginSpec;

impl FromStr for PluginSpec {
    type Err = BadPluginSpec;

    fn from_str(text: &str) -> Result<Self, BadPluginSpec> {
        // A folder's name can hold a colon, and so can a value.
        let before_values = text.split('=').next().unwrap_or(text);
        let colon = before_values.rfind(':').filter(|&colon| !before_values[colon..].contains('/'));
        let (name, options) = colon.map_or((text, None), |colon| (&text[..colon], Some(&text[colon + 1..])));
        let pair =
            |pair: &str| pair.split_once('=').filter(|(key, _)| !key.is_empty()).map(|(a, b)| (a.into(), b.into()));
        let options = options.into_iter().flat_map(|options| options.split(',')).map(pair).collect::<Option<_>>();
        options.filter(|_| !name.is_empty()).map(|options| Self { name: name.into(), options }).ok_or(BadPluginSpec)
    }
}

impl fmt::Display for PluginSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        let separators = std::iter::once(':').chain(std::iter::repeat(','));
        self.options.iter().zip(separators).try_for_each(|((key, value), before)| write!(f, "{before}{key}={value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colons_in_folders_and_values_are_not_the_separator() {
        for (text, name, options) in [
            ("stats", "stats", &[][..]),
            ("/a:b/lib.so", "/a:b/lib.so", &[]),
            ("/a:b/lib.so:at=main.c:3,to=/x=y", "/a:b/lib.so", &[("at", "main.c:3"), ("to", "/x=y")]),
        ] {
            let spec: PluginSpec = text.parse().unwrap();
            let pairs: Vec<_> = spec.options.iter().map(|(key, value)| (&key[..], &value[..])).collect();
            assert_eq!((&spec.name[..], &pairs[..], &spec.to_string()[..]), (name, options, text));
        }
        for text in ["", ":a=b", "stats:", "stats:a", "stats:a=b,", "stats:=b"] {
            assert!(text.parse::<PluginSpec>().is_err(), "{text}");
        }
    }
}
