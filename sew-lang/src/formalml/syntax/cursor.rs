//! The parser's place among the tokens, its errors, and how it goes on after one.

use super::lexer::{Token, tokens};
use super::tree::{Name, Path};
use super::{DEEPEST, MOST_ERRORS};
use crate::{Diagnostic, Diagnostics, Source, Span};

/// An error has been reported.
pub(super) struct Failed;
pub(super) type Parsed<T> = Result<T, Failed>;

pub(super) struct Parser<'a> {
    pub source: &'a Source,
    pub diagnostics: Diagnostics,
    tokens: Vec<(Token<'a>, Span)>,
    at: usize,
    depth: usize,
    /// Whether something was skipped, so that the tree lacks it.
    has_failed: bool,
    pub unnamed_transitions: usize,
}

impl<'a> Parser<'a> {
    /// Reads the whole of `source` with `rule`.
    pub fn run<T>(source: &'a Source, diagnostics: &mut Diagnostics, rule: fn(&mut Self) -> Parsed<T>) -> Option<T> {
        let tokens = tokens(source, diagnostics)?;
        let own = Diagnostics::default();
        let mut parser =
            Self { source, diagnostics: own, tokens, at: 0, depth: 0, has_failed: false, unnamed_transitions: 0 };
        let tree =
            rule(&mut parser).and_then(|tree| if parser.is_at_end() { Ok(tree) } else { parser.expected("the end") });
        diagnostics.0.append(&mut parser.diagnostics.0);
        tree.ok().filter(|_| !parser.has_failed)
    }

    pub fn token(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> &Token<'a> {
        self.tokens.get(self.at + distance).map_or(&Token::End, |(token, _)| token)
    }

    /// The spelling of a coming word, section or mark. It is empty for any other token.
    pub fn spelling(&self, distance: usize) -> &'a str {
        match *self.ahead(distance) {
            Token::Word(text) | Token::Section(text) | Token::Mark(text) => text,
            _ => "",
        }
    }

    pub fn is_word(&self, distance: usize) -> bool {
        matches!(self.ahead(distance), Token::Word(_))
    }

    pub fn is_at_end(&self) -> bool {
        *self.token() == Token::End
    }

    pub fn span(&self) -> Span {
        self.tokens[self.at].1
    }

    pub fn previous_span(&self) -> Span {
        self.tokens[self.at.saturating_sub(1)].1
    }

    pub fn advance(&mut self) {
        self.at = (self.at + 1).min(self.tokens.len() - 1);
    }

    pub fn sees(&self, spelling: &str) -> bool {
        self.spelling(0) == spelling
    }

    pub fn eat(&mut self, spelling: &str) -> bool {
        self.eat_any(&[(spelling, ())]).is_some()
    }

    /// Takes the next token if the table has it, and gives what it stands for.
    pub fn eat_any<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let &(_, meaning) = table.iter().find(|(spelling, _)| self.sees(spelling))?;
        self.advance();
        Some(meaning)
    }

    pub fn expect(&mut self, spelling: &str) -> Parsed<()> {
        if self.eat(spelling) {
            return Ok(());
        } else if spelling == ";" {
            // What follows is often on another line.
            return self.fail(self.previous_span(), "expected `;` after this");
        }
        self.expected(&format!("`{spelling}`"))
    }

    /// Takes a `>`, which may be the first half of `>>`.
    pub fn close_angle(&mut self) -> Parsed<()> {
        if let (Token::Mark(mark @ ">>"), span) = &mut self.tokens[self.at] {
            (*mark, span.start) = (">", span.start + 1);
            return Ok(());
        }
        self.expect(">")
    }

    pub fn report<T>(&mut self, diagnostic: Diagnostic) -> Parsed<T> {
        self.diagnostics.push(diagnostic);
        self.has_failed = true;
        Err(Failed)
    }

    pub fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Parsed<T> {
        self.report(Diagnostic::error(self.source.at(span), message))
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        self.expected_among(what, &[])
    }

    /// Fails on the next token, and suggests the one of `known` that is most like it.
    pub fn expected_among<T>(&mut self, what: &str, known: &[&str]) -> Parsed<T> {
        let found = match self.token() {
            Token::End => "the end of the file".to_owned(),
            Token::Text(_) | Token::Char(_) => "a string".to_owned(),
            _ => format!("`{}`", &self.source.text()[self.span().range()]),
        };
        let error = Diagnostic::error(self.source.at(self.span()), format!("expected {what}, found {found}"));
        self.report(error.suggest(self.spelling(0), known.iter().copied()))
    }

    /// Refuses the next token as a construct of the kind `what`, if it is one of `lacking`.
    pub fn refuse(&mut self, what: &str, lacking: &[&str]) -> Parsed<()> {
        if lacking.contains(&self.spelling(0)) {
            return self.fail(self.span(), format!("the {what} `{}` is not supported", self.spelling(0)));
        }
        Ok(())
    }

    pub fn name(&mut self) -> Parsed<Name> {
        let Token::Word(text) = *self.token() else { return self.expected("a name") };
        self.advance();
        Ok(Name { text: text.into(), span: self.previous_span() })
    }

    /// A name, and the display name that may follow it.
    pub fn declared_name(&mut self) -> Parsed<Name> {
        let name = self.name()?;
        if let Token::Text(_) = self.token() {
            self.advance();
        }
        Ok(name)
    }

    pub fn path(&mut self) -> Parsed<Path> {
        let mut path = vec![self.name()?];
        while self.eat(".") || self.eat("::") || self.eat("->") {
            path.push(self.name()?);
        }
        Ok(path)
    }

    /// Items with commas between them, and then `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.sees(close) && !self.eat(",") {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    /// A list in parentheses, which may be left out.
    pub fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat("(") { self.list(")", item) } else { Ok(Vec::new()) }
    }

    /// Counts a level, until the enclosing [`nested`](Self::nested) ends.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return self.fail(self.span(), format!("this is nested more than {DEEPEST} deep"));
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        let result = self.deepen().and_then(|()| rule(self));
        self.depth = depth;
        result
    }

    /// Items up to the `}` that matches the `{` at `open`. A faulty item is skipped, so that later ones are read.
    pub fn items(&mut self, open: Span, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        while !self.eat("}") {
            let start = self.at;
            if self.is_at_end() {
                return self.fail(open, "this `{` is never closed");
            } else if self.nested(&mut item).is_err() {
                self.skip_item(start);
                if self.is_at_end() || self.diagnostics.0.len() > MOST_ERRORS {
                    self.at = self.tokens.len() - 1;
                    return Err(Failed);
                }
            }
        }
        Ok(())
    }

    /// Items between braces.
    pub fn braced(&mut self, item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.expect("{")?;
        self.items(self.previous_span(), item)
    }

    /// Goes past the `;` or the block that ends the item which began at `start`.
    fn skip_item(&mut self, start: usize) {
        let (error, mut open) = (self.at, 0usize);
        self.at = start;
        while !self.is_at_end() {
            let spelling = self.spelling(0);
            match spelling {
                "{" => open += 1,
                "}" if open == 0 => return,
                "}" => open -= 1,
                _ => {}
            }
            self.advance();
            let goes_on = matches!(self.spelling(0), "-->" | "else" | ";" | ")" | ",");
            if open == 0 && self.at > error && (spelling == ";" || spelling == "}" && !goes_on) {
                return;
            }
        }
    }
}
