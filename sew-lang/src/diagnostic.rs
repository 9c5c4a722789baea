//! Errors and warnings that point into a source file.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use s2e_core::run::Inert;

use crate::source::{Origin, Source, Span};

/// More than this many are counted and not shown: by then they mostly follow from the first.
const MOST_SHOWN: usize = 50;
/// A message that quotes a huge word is cut after this many bytes.
const LONGEST_MESSAGE: usize = 1000;
/// Comparing two words takes quadratic time, so none that is longer gets a suggestion.
const LONGEST_TYPO: usize = 100;
/// A token and its part of the tree take a hundred times the room of its text.
const MOST_TOKENS: usize = 2_000_000;

/// One error or warning.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it keeps the workflow from running.
    pub is_error: bool,
    /// What is wrong.
    pub message: String,
    /// Where.
    pub origin: Origin,
    /// What to do about it.
    pub help: Option<String>,
}

impl Diagnostic {
    /// An error, as in `Diagnostic::error(source.at(span), "expected a name")`.
    pub fn error(origin: Origin, message: impl Into<String>) -> Self {
        Self { is_error: true, message: message.into(), origin, help: None }
    }

    /// A warning.
    pub fn warning(origin: Origin, message: impl Into<String>) -> Self {
        Self { is_error: false, ..Self::error(origin, message) }
    }

    /// Adds advice.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Advises the one of `known` that is most like `word`, if any is close.
    #[must_use]
    pub fn suggest<'a>(self, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(word, known) {
            Some(known) => self.help(format!("did you mean `{known}`?")),
            None => self,
        }
    }

    /// The line and the column that it points at.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.origin.0.as_ref().map(|(source, span)| source.position(span.start))
    }

    /// The message with its source line, in colour or without.
    pub fn render(&self, in_colour: bool) -> String {
        let level = if self.is_error { Level::ERROR } else { Level::WARNING };
        let (shown, rest) = self.message.split_at(self.message.floor_char_boundary(LONGEST_MESSAGE));
        let title = format!("{}{}", Inert(shown), if rest.is_empty() { "" } else { "..." });
        let mut group = Group::with_title(level.primary_title(title));
        if let Some((source, span)) = &self.origin.0 {
            let text = source.text();
            let start = text.floor_char_boundary(span.start);
            // One line says enough, however far the span goes.
            let line_end = text[start..].find('\n').map_or(text.len(), |length| start + length);
            let range = start..text.ceil_char_boundary(span.end.clamp(start, line_end));
            let path = Inert(source.path().display()).to_string();
            group = group.element(Snippet::source(text).path(path).annotation(AnnotationKind::Primary.span(range)));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(Inert(help).to_string()));
        }
        let renderer = if in_colour { Renderer::styled() } else { Renderer::plain() };
        // The renderer disarms the C0 controls of the source line, and leaves the C1 controls.
        renderer.render(&[group]).replace(|c| matches!(c, '\u{80}'..='\u{9f}'), "\u{fffd}")
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl Source {
    /// Fails once a lexer has too many tokens to add the one at this span.
    pub(crate) fn check_token_count(&self, count: usize, span: Span) -> Result<(), Diagnostic> {
        if count < MOST_TOKENS {
            return Ok(());
        }
        Err(Diagnostic::error(self.at(span), format!("the file is too long: it has over {MOST_TOKENS} tokens")))
    }
}

/// The one of `known` that a misspelt `word` most likely stands for.
pub(crate) fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = (word.len() <= LONGEST_TYPO).then(|| word.to_lowercase())?;
    let most = (word.chars().count() / 3).max(1);
    let near = known.into_iter().filter(|known| known.len().abs_diff(word.len()) <= 4 * most);
    let distances = near.map(|known| (strsim::osa_distance(&word, &known.to_lowercase()), known));
    distances.filter(|&(distance, _)| distance <= most).min_by_key(|&(distance, _)| distance).map(|(_, known)| known)
}

/// The errors and warnings of one attempt to read something.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Adds one.
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Those that are errors.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.0.iter().filter(|diagnostic| diagnostic.is_error)
    }

    /// Whether any is an error.
    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    /// Drops those that say again what an earlier one said about the same place, as when jobs share a model.
    pub(crate) fn remove_repeats(&mut self) {
        let mut seen = rustc_hash::FxHashSet::default();
        self.0.retain(|diagnostic| {
            let place = diagnostic.origin.0.as_ref().map(|(source, span)| (source.path().to_owned(), *span));
            seen.insert((diagnostic.message.clone(), place))
        });
    }

    /// The warnings and then the errors, each followed by an empty line.
    pub fn render(&self, in_colour: bool) -> String {
        let mut text = String::new();
        for (is_error, kind) in [(false, "warnings"), (true, "errors")] {
            let mut alike = self.0.iter().filter(|diagnostic| diagnostic.is_error == is_error);
            text.extend(alike.by_ref().take(MOST_SHOWN).map(|diagnostic| diagnostic.render(in_colour) + "\n\n"));
            if let more @ 1.. = alike.count() {
                text += &format!("... and {more} more {kind}\n\n");
            }
        }
        text
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

impl std::error::Error for Diagnostics {}
