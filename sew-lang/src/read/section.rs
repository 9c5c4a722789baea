//! Takes typed values out of the tree, and sees to it that no key goes unnoticed.

use std::cell::{Cell, RefCell};

use super::values::FromValue;
use crate::diagnostic::{Diagnostic, Diagnostics, closest};
use crate::source::{Origin, Source, Span};
use crate::syntax::{Body, Item, Value, Word, same_key};

/// What the sections of one file share.
pub(super) struct File<'a> {
    pub source: &'a Source,
    pub diagnostics: RefCell<Diagnostics>,
    /// DIVERSITY's keys that were found and have no effect.
    pub ignored: RefCell<Vec<Word>>,
}

/// The content of a section or an object.
///
/// `keys` are alternative spellings of one key, separated by spaces. When a section is dropped, each item that nobody
/// asked for becomes an error, which suggests the nearest key that somebody did ask for.
pub struct Section<'a> {
    pub(super) file: &'a File<'a>,
    name: String,
    items: Vec<(&'a Item, Cell<bool>)>,
    known: RefCell<Vec<&'static str>>,
}

impl<'a> Section<'a> {
    pub(super) fn new(file: &'a File<'a>, name: &str, items: impl IntoIterator<Item = &'a Item>) -> Self {
        let items = items.into_iter().map(|item| (item, Cell::new(false))).collect();
        Self { file, name: name.to_owned(), items, known: RefCell::default() }
    }

    /// The value of a key. If it is given twice the first counts, with a warning.
    pub fn get<T: FromValue>(&self, keys: &'static str) -> Option<T> {
        self.located(keys).map(|(value, _)| value)
    }

    /// Replaces `target` by the value of a key, if that is given.
    pub fn set<T: FromValue>(&self, keys: &'static str, target: &mut T) {
        if let Some(value) = self.get(keys) {
            *target = value;
        }
    }

    /// The value of a key, and where it stands.
    pub fn located<T: FromValue>(&self, keys: &'static str) -> Option<(T, Origin)> {
        let item = self.single(keys)?;
        Some((self.convert(item)?, self.origin(item)))
    }

    /// All the values of a key that may be repeated.
    pub fn all<T: FromValue>(&self, keys: &'static str) -> Vec<T> {
        self.take(keys).into_iter().filter_map(|(_, item)| self.convert(item)).collect()
    }

    /// The content of all inner sections of this name, which may be nothing.
    pub fn section(&self, keys: &'static str) -> Section<'a> {
        self.merge(first(keys), self.take(keys).into_iter().map(|(_, item)| item))
    }

    /// Whether it holds nothing.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Reports an error or a warning.
    pub fn report(&self, diagnostic: Diagnostic) {
        self.file.diagnostics.borrow_mut().push(diagnostic);
    }

    pub(super) fn at(&self, span: Span) -> Origin {
        self.file.source.at(span)
    }

    /// Where the value of a property stands, or the type of a block.
    pub(super) fn origin(&self, item: &Item) -> Origin {
        self.at(match &item.body {
            Body::Value(value) => value.span,
            Body::Items(_) => item.kind().span,
        })
    }

    /// The items with any of `keys`, in order, each with the key that it has.
    pub(super) fn take(&self, keys: &'static str) -> Vec<(&'static str, &'a Item)> {
        self.known.borrow_mut().extend(keys.split_whitespace());
        let items = self.items.iter().filter(|(_, is_taken)| !is_taken.get());
        let items = items.filter_map(|(item, is_taken)| {
            let key = keys.split_whitespace().find(|key| same_key(key, &item.key.text))?;
            is_taken.set(true);
            Some((key, *item))
        });
        items.collect()
    }

    /// All the blocks that nobody has asked for so far.
    pub(super) fn take_blocks(&self) -> Vec<&'a Item> {
        let blocks = self.items.iter().filter(|(item, _)| matches!(item.body, Body::Items(_)));
        blocks.filter(|(_, is_taken)| !is_taken.replace(true)).map(|(item, _)| *item).collect()
    }

    pub(super) fn single(&self, keys: &'static str) -> Option<&'a Item> {
        let mut items = self.take(keys).into_iter().map(|(_, item)| item);
        let first = items.next()?;
        for again in items {
            let message = format!("`{}` is given again, and only the first counts", again.key.text);
            self.report(Diagnostic::warning(self.at(again.key.span), message));
        }
        Some(first)
    }

    /// Accepts keys of DIVERSITY's that have no effect here.
    pub(super) fn ignore(&self, keys: &'static str) {
        let found = self.take(keys).into_iter().filter(|(_, item)| item.body != Body::Items(Vec::new()));
        self.file.ignored.borrow_mut().extend(found.map(|(_, item)| item.key.clone()));
    }

    /// The content of one block.
    pub(super) fn inside(&self, block: &'a Item) -> Section<'a> {
        self.merge(&block.kind().text, [block])
    }

    /// The content of several blocks, as one.
    pub(super) fn merge(&self, name: &str, blocks: impl IntoIterator<Item = &'a Item>) -> Section<'a> {
        let blocks = blocks.into_iter().inspect(|item| {
            if matches!(item.body, Body::Value(_)) {
                let error = Diagnostic::error(self.origin(item), format!("`{}` takes no value", item.key.text));
                self.report(error.help(format!("it is a section, as in `{}: [ ... ]`", item.key.text)));
            }
        });
        Section::new(self.file, name, blocks.flat_map(Item::items))
    }

    pub(super) fn convert<T: FromValue>(&self, item: &Item) -> Option<T> {
        match &item.body {
            Body::Value(value) => self.convert_value(&item.key.text, value),
            Body::Items(_) => {
                let message = format!("`{0}` needs a value, as in `{0} = ...`", item.key.text);
                self.report(Diagnostic::error(self.at(item.key.span), message));
                None
            }
        }
    }

    pub(super) fn convert_value<T: FromValue>(&self, key: &str, value: &Value) -> Option<T> {
        let wrong = |expected| Diagnostic::error(self.at(value.span), format!("`{key}` must be {expected}"));
        T::from_value(&value.kind).map_err(|expected| self.report(wrong(expected))).ok()
    }
}

fn first(keys: &str) -> &str {
    keys.split_whitespace().next().unwrap_or_default()
}

impl Drop for Section<'_> {
    fn drop(&mut self) {
        const MOST_LISTED: usize = 16;
        let known = self.known.take();
        // The legacy dialect's names, in capitals, would only clutter the list.
        let listed: Vec<_> = known.iter().copied().filter(|key| key.contains(char::is_lowercase)).collect();
        for (item, _) in self.items.iter().filter(|(_, is_taken)| !is_taken.get()) {
            let key = &item.key.text;
            let error = Diagnostic::error(self.at(item.key.span), format!("unknown key `{key}` in `{}`", self.name));
            self.report(match closest(key, known.iter().copied()) {
                Some(near) => error.help(format!("did you mean `{near}`?")),
                None if listed.is_empty() || listed.len() > MOST_LISTED => error,
                None => error.help(format!("the keys here are: {}", listed.join(", "))),
            });
        }
    }
}
