//! Builds the tree from tokens. After a mistake it goes on at the next line.

use super::lexer::{Kind, Token, tokens};
use super::{Body, Item, Value, ValueKind, Word, same_key};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::source::{Source, Span};

/// How many sections, objects and lists may be open at once.
pub const DEEPEST_NESTING: usize = 64;

const ASSIGNMENTS: [&str; 3] = ["=", ":=", "+="];
const CLOSERS: [&str; 5] = ["}", "]", "endsection", "endprototype", "endform"];
/// Line breaks mean nothing, so only the key tells `job = Job id {` from `policy = BFS limit {`.
const OBJECT_KEYS: [&str; 7] = ["job", "main", "serializer", "fam", "queue", "scheduler", "sep"];

/// Parses a file of any dialect. Where `diagnostics` gets an error, the tree lacks what could not be read.
pub fn parse(source: &Source, diagnostics: &mut Diagnostics) -> Vec<Item> {
    let tokens = match tokens(source) {
        Ok(tokens) => tokens,
        Err(error) => {
            diagnostics.push(error);
            return Vec::new();
        }
    };
    let mut parser = Parser { source, tokens, at: 0, open: Vec::new(), has_given_up: false, diagnostics };
    parser.header();
    parser.items()
}

/// The mistake has been reported.
struct Failed;

struct Parser<'a> {
    source: &'a Source,
    tokens: Vec<Token<'a>>,
    at: usize,
    /// What closes each of the open blocks and lists.
    open: Vec<&'static str>,
    has_given_up: bool,
    diagnostics: &'a mut Diagnostics,
}

impl<'a> Parser<'a> {
    fn ahead(&self, distance: usize) -> &Token<'a> {
        &self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn next(&mut self) -> Token<'a> {
        let token = self.ahead(0).clone();
        self.at += usize::from(token.kind != Kind::End);
        token
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.ahead(0).text == text;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<(), Failed> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// From `start` to the last token that was taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.at.saturating_sub(1)].span)
    }

    fn report(&mut self, diagnostic: Diagnostic) -> Failed {
        if !self.has_given_up {
            self.diagnostics.push(diagnostic);
        }
        Failed
    }

    fn error(&mut self, span: Span, message: String) -> Failed {
        self.report(Diagnostic::error(self.source.at(span), message))
    }

    fn expected(&mut self, what: &str) -> Failed {
        let token = self.ahead(0);
        let found = match token.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::String(_) => "a string".to_owned(),
            _ => format!("`{:.40}`", token.text),
        };
        let error = Diagnostic::error(self.source.at(token.span), format!("expected {what}, found {found}"));
        self.report(match token.text {
            "\u{201c}" | "\u{201d}" | "\u{2018}" | "\u{2019}" | "\u{ab}" => error.help("strings take straight quotes"),
            "<" => error.help("a placeholder such as <integer> must be replaced by a value"),
            _ => error,
        })
    }

    /// Skips `@sew< workflow , 1.0 >:`.
    fn header(&mut self) {
        if self.ahead(0).text == "@" && self.ahead(2).text == "<" {
            self.at += 3;
            while matches!(self.ahead(0).kind, Kind::Name | Kind::Number) || matches!(self.ahead(0).text, "," | ":") {
                self.at += 1;
            }
            _ = self.expect(">");
            self.eat(":");
        }
    }

    /// Items up to the end of the file, or to the closer of some open block.
    fn items(&mut self) -> Vec<Item> {
        let mut items = Vec::new();
        while self.ahead(0).kind != Kind::End && !self.open.contains(&self.ahead(0).text) {
            let start = self.at;
            match self.item() {
                Ok(item) => items.push(item),
                Err(Failed) => self.recover(start),
            }
        }
        items
    }

    /// Skips the rest of the line, with the blocks that start on it.
    fn recover(&mut self, start: usize) {
        let change = |token: &Token| match token.text {
            "{" | "[" | "${" => 1,
            "}" | "]" => -1,
            _ => 0,
        };
        if self.at == start {
            self.next();
        }
        let mut depth: i64 = self.tokens[start..self.at].iter().map(change).sum();
        while self.ahead(0).kind != Kind::End
            && (depth > 0 || !self.ahead(0).starts_line && !CLOSERS.contains(&self.ahead(0).text))
        {
            depth += change(&self.next());
        }
    }

    fn nested<T>(&mut self, closer: &'static str, inner: impl FnOnce(&mut Self) -> T) -> Result<T, Failed> {
        if self.open.len() == DEEPEST_NESTING {
            self.error(self.tokens[self.at - 1].span, format!("this is nested more than {DEEPEST_NESTING} deep"));
            (self.has_given_up, self.at) = (true, self.tokens.len() - 1);
            return Err(Failed);
        }
        self.open.push(closer);
        let result = inner(self);
        self.open.pop();
        Ok(result)
    }

    fn block(&mut self, key: &Word, closer: &'static str) -> Result<Body, Failed> {
        let items = self.nested(closer, Self::items)?;
        if !self.eat(closer) {
            self.error(key.span, format!("`{}` is never closed: its `{closer}` is missing", key.text));
        }
        Ok(Body::Items(items))
    }

    fn item(&mut self) -> Result<Item, Failed> {
        self.eat("@");
        let key = self.name("a key")?;
        let mut item = Item { key, class: None, id: None, description: None, body: Body::Items(Vec::new()) };
        let is_keyword = self.ahead(0).kind == Kind::Name;
        item.body = match &*item.key.text {
            "section" if is_keyword => self.legacy_section(&mut item)?,
            "form" if is_keyword => self.legacy_object(&mut item, "endform")?,
            "prototype" if is_keyword => self.legacy_object(&mut item, "endprototype")?,
            "start" if is_keyword && self.ahead(1).text == "{" => self.object(&mut item)?,
            "start" if !ASSIGNMENTS.contains(&self.ahead(0).text) => Body::Value(self.value()?),
            _ => self.property_or_block(&mut item)?,
        };
        self.eat(";");
        Ok(item)
    }

    fn legacy_section(&mut self, item: &mut Item) -> Result<Body, Failed> {
        item.key = self.name("the name of the section")?;
        let body = self.block(&item.key, "endsection")?;
        if self.tokens[self.at - 1].text == "endsection" && !self.eat(&item.key.text) {
            self.expected(&format!("`{}` after `endsection`", item.key.text));
            self.at += usize::from(!self.ahead(0).starts_line);
        }
        Ok(body)
    }

    fn legacy_object(&mut self, item: &mut Item, closer: &'static str) -> Result<Body, Failed> {
        self.labels(item)?;
        self.expect("as")?;
        self.eat("&");
        item.class = Some(self.name("a type")?);
        self.expect("is")?;
        self.block(&item.key, closer)
    }

    fn property_or_block(&mut self, item: &mut Item) -> Result<Body, Failed> {
        let after_key = self.at;
        self.labels(item)?;
        if item.id.is_none() && ASSIGNMENTS.iter().any(|mark| self.eat(mark)) {
            return if self.is_object(&item.key.text, 0) { self.object(item) } else { self.value().map(Body::Value) };
        }
        let has_colon = self.eat(":");
        if self.eat("[") {
            self.block(&item.key, "]")
        } else if self.eat("{") {
            self.block(&item.key, "}")
        } else if has_colon && matches!(self.ahead(0).kind, Kind::Name | Kind::Mark | Kind::End) {
            let mut items = Vec::new();
            while self.is_property() {
                items.push(self.item()?);
            }
            Ok(Body::Items(items))
        } else {
            self.at = after_key;
            Err(self.expected(&format!("`=`, `[` or `{{` after `{}`", item.key.text)))
        }
    }

    fn is_property(&self) -> bool {
        let key = usize::from(self.ahead(0).text == "@");
        self.ahead(key).kind == Kind::Name
            && ASSIGNMENTS.contains(&self.ahead(key + 1).text)
            && !self.is_object(self.ahead(key).text, key + 2)
    }

    /// Whether `Class id? "description"? {` stands at this distance, as the value of `key`.
    fn is_object(&self, key: &str, distance: usize) -> bool {
        let mut brace = distance + 1;
        brace += usize::from(self.ahead(brace).kind == Kind::Name);
        let has_description = matches!(self.ahead(brace).kind, Kind::String(_));
        let is_certain = brace == distance + 1 || OBJECT_KEYS.iter().any(|known| same_key(known, key));
        let is_on_one_line = !self.ahead(distance + 1).starts_line;
        self.ahead(distance).kind == Kind::Name
            && self.ahead(brace + usize::from(has_description)).text == "{"
            && (is_certain || is_on_one_line && self.open.last() == Some(&"}"))
    }

    fn object(&mut self, item: &mut Item) -> Result<Body, Failed> {
        item.class = Some(self.name("a type")?);
        self.labels(item)?;
        self.expect("{")?;
        self.block(&item.key, "}")
    }

    /// `id? "description"?`
    fn labels(&mut self, item: &mut Item) -> Result<(), Failed> {
        if self.ahead(0).kind == Kind::Name && !CLOSERS.contains(&self.ahead(0).text) {
            item.id = Some(self.name("a name")?);
        }
        if let Kind::String(description) = &self.ahead(0).kind {
            item.description = Some(description.clone());
            self.next();
        }
        Ok(())
    }

    /// A name with its `::` parts. A URI is one too: `file::"a b"` and `socket::localhost:4000`.
    fn name(&mut self, what: &str) -> Result<Word, Failed> {
        if self.ahead(0).kind != Kind::Name || CLOSERS.contains(&self.ahead(0).text) {
            return Err(self.expected(what));
        }
        let first = self.next();
        let mut text = first.text.to_owned();
        while self.eat("::") {
            text = text + "::" + &self.part("a name or a string")?;
        }
        if text.starts_with("socket::") && self.eat(":") {
            text = text + ":" + &self.part("a port")?;
        }
        Ok(Word { text, span: self.since(first.span) })
    }

    fn part(&mut self, what: &str) -> Result<String, Failed> {
        let part = match &self.ahead(0).kind {
            Kind::String(content) => content.clone(),
            Kind::Name | Kind::Number => self.ahead(0).text.to_owned(),
            _ => return Err(self.expected(what)),
        };
        self.next();
        Ok(part)
    }

    fn value(&mut self) -> Result<Value, Failed> {
        self.eat("&");
        let token = self.ahead(0).clone();
        let kind = match token.kind {
            // The value is missing, and this is the next line's key.
            Kind::Name if self.is_property() => {
                return Err(self.error(self.tokens[self.at - 1].span, "a value is missing after this".into()));
            }
            Kind::Name => match self.name("a value")?.text {
                text if text.eq_ignore_ascii_case("true") => ValueKind::Boolean(true),
                text if text.eq_ignore_ascii_case("false") => ValueKind::Boolean(false),
                text => ValueKind::Text(text),
            },
            Kind::Number => {
                self.next();
                number(token.text)
                    .ok_or_else(|| self.error(token.span, format!("`{:.40}` is no number", token.text)))?
            }
            Kind::String(_) => ValueKind::Text(self.part("a string")?),
            Kind::Verbatim => ValueKind::Text(self.next().text.to_owned()),
            _ if self.eat("[") => ValueKind::List(self.values("]")?),
            _ if self.eat("${") => {
                if self.ahead(0).kind != Kind::Verbatim {
                    return Err(self.expected("an operator such as `|;|`"));
                }
                ValueKind::Operation(self.next().text.to_owned(), self.values("}")?)
            }
            _ => return Err(self.expected("a value")),
        };
        Ok(Value { kind, span: self.since(token.span) })
    }

    fn values(&mut self, closer: &'static str) -> Result<Vec<Value>, Failed> {
        self.nested(closer, |parser| {
            let mut values = Vec::new();
            while !parser.eat(closer) {
                values.push(parser.value()?);
                parser.eat(",");
            }
            Ok(values)
        })?
    }
}

pub(crate) fn number(text: &str) -> Option<ValueKind> {
    let whole = text.trim_end_matches(['l', 'L', 'u', 'U']);
    let integer = match whole.strip_prefix("0x").or(whole.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        None => whole.parse().ok(),
    };
    integer.map(ValueKind::Integer).or(text.parse().ok().map(ValueKind::Float))
}
