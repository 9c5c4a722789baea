//! Turns a model's text into the text of labels. Patterns are the user's own GraphViz, and their arguments are escaped.

use std::fmt::{self, Display, Write};

use rustc_hash::FxHashMap;

use crate::config::Serializer;
use crate::model::is_named;
use crate::pattern::fill;

/// `dot` refuses a run of more than 16,384 plain bytes in a string, and an escaped character takes up to five.
const LONGEST_TEXT: usize = 3000;

/// The spellings of a key of `format`, the number of its arguments, and its default.
pub(crate) type Pattern = (&'static str, usize, &'static str);

/// Text from a model, which prints so that it stays text between double quotes.
pub(super) struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.floor_char_boundary(LONGEST_TEXT));
        for c in shown.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '&' => f.write_str("&amp;")?,
                '\'' | ' '..='~' => f.write_char(c)?,
                _ => match c.escape_debug() {
                    escape if escape.len() > 1 => write!(f, "\\{escape}")?,
                    _ => f.write_char(c)?,
                },
            }
        }
        if rest.is_empty() { Ok(()) } else { f.write_str("...") }
    }
}

pub(super) struct Style {
    pub settings: Serializer,
    patterns: FxHashMap<&'static str, String>,
}

impl Style {
    pub fn new(settings: &Serializer, defaults: &[Pattern]) -> Self {
        let pattern = |&(keys, _, default): &Pattern| {
            let key = keys.split(' ').next().unwrap_or_default();
            (key, settings.format.get(key).map_or(default, String::as_str).to_owned())
        };
        Self { settings: settings.clone(), patterns: defaults.iter().map(pattern).collect() }
    }

    pub fn pattern(&self, key: &str) -> &str {
        &self.patterns[key]
    }

    /// The first of `keys` that the user has given, or else the last.
    pub fn given<'a>(&self, keys: &[&'a str]) -> &'a str {
        keys.iter().find(|key| self.settings.format.contains_key(**key)).unwrap_or(&keys[keys.len() - 1])
    }

    pub fn fill(&self, key: &str, arguments: &[&dyn Display]) -> String {
        fill(self.pattern(key), arguments)
    }

    /// Whether `trace` has a line of one of these kinds.
    pub fn lists(&self, kinds: &[&str]) -> bool {
        self.settings.trace.iter().any(|selector| kinds.contains(&selector.kind))
    }

    /// Whether `trace` picks the thing with this dotted name, as one of these kinds.
    pub fn picks(&self, kinds: &[&str], name: impl Fn() -> String) -> bool {
        let mut selectors = self.settings.trace.iter().filter(|selector| kinds.contains(&selector.kind));
        selectors.any(|selector| selector.name == "[*]" || is_named(&name(), &selector.name))
    }

    /// Appends a line to a label, wrapped and flush left. An empty one is left out.
    pub fn add_line(&self, label: &mut String, line: &str) {
        if !line.is_empty() {
            self.wrap(label, line);
            label.push_str("\\l");
        }
    }

    /// Appends `text`, broken after a space where there is one, and never inside an escape.
    pub fn wrap(&self, label: &mut String, mut text: &str) {
        let width = self.settings.wrap_width.filter(|&width| width > 0).map_or(usize::MAX, |width| width as usize);
        while text.len() > width {
            let (mut end, mut after_space) = (0, None);
            for _ in 0..width {
                let mut rest = text[end..].chars();
                end += match rest.next() {
                    Some('\\') => 1 + rest.next().map_or(0, char::len_utf8),
                    Some('&') if rest.as_str().starts_with("amp;") => 5,
                    other => other.map_or(0, char::len_utf8),
                };
                after_space = text[..end].ends_with(' ').then_some(end).or(after_space);
            }
            if end == text.len() {
                break;
            }
            let (line, rest) = text.split_at(after_space.unwrap_or(end));
            label.extend([line, self.pattern("line#wrap#separator")]);
            text = rest;
        }
        label.push_str(text);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_escapes_whole() {
        let style = Style::new(
            &Serializer { wrap_width: Some(3), ..Serializer::default() },
            &[("line#wrap#separator", 0, "|")],
        );
        let mut label = String::new();
        style.wrap(&mut label, &Escaped("ab\"é&\\c d\n\u{1b}").to_string());
        assert_eq!(label, r#"ab\"|é&amp;\\|c |d\\n|\\u{|1b}"#);
    }
}
