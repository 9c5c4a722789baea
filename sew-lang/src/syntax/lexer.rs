//! Cuts the text of a workflow into tokens.

use crate::diagnostic::Diagnostic;
use crate::source::{Source, Span};

/// Each comes before those that it starts with.
const MARKS: [&str; 16] = ["::", ":=", "+=", "${", ":", "=", "{", "}", "[", "]", ",", ";", "@", "&", "<", ">"];
const LONGEST_OPERATOR: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Name,
    /// Anything that starts like a number, which includes an IP address.
    Number,
    String(String),
    /// An operator such as `|;|`, or an expression in parentheses.
    Verbatim,
    Mark,
    /// A character that starts no token.
    Stray,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub span: Span,
    pub starts_line: bool,
}

/// The tokens, of which the last is [`Kind::End`]. It fails at a string or a comment that is never closed.
pub(super) fn tokens(source: &Source) -> Result<Vec<Token<'_>>, Diagnostic> {
    let (text, mut at, mut tokens, mut starts_line) = (source.text(), 0, Vec::new(), true);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let unclosed = |what: &str| Diagnostic::error(source.at(at..at + 1), format!("this {what} is never closed"));
        let (kind, length) = match first {
            _ if first.is_whitespace() => (None, first.len_utf8()),
            '/' if rest.starts_with("//") => (None, rest.find('\n').unwrap_or(rest.len())),
            '/' | '(' if rest[1..].starts_with('*') => {
                let close = if first == '/' { "*/" } else { "*)" };
                (None, rest[2..].find(close).ok_or_else(|| unclosed("comment"))? + 4)
            }
            '"' | '\'' => {
                let (content, length) = string(rest, first).ok_or_else(|| unclosed("string"))?;
                (Some(Kind::String(content)), length)
            }
            '(' => (Some(Kind::Verbatim), parentheses(rest).ok_or_else(|| unclosed("parenthesis"))?),
            _ => {
                let (kind, length) = plain(rest, first);
                (Some(kind), length)
            }
        };
        match kind {
            Some(kind) => {
                source.check_token_count(tokens.len(), Span::new(at, at + length))?;
                let starts_line = std::mem::take(&mut starts_line);
                tokens.push(Token { kind, text: &rest[..length], span: Span::new(at, at + length), starts_line });
            }
            None => starts_line |= rest[..length].contains('\n'),
        }
        at += length;
    }
    let end = text.trim_end().len();
    tokens.push(Token { kind: Kind::End, text: "", span: Span::new(end, end), starts_line: true });
    Ok(tokens)
}

fn plain(text: &str, first: char) -> (Kind, usize) {
    let after = &text[first.len_utf8()..];
    if let Some(mark) = MARKS.iter().find(|mark| text.starts_with(**mark)) {
        (Kind::Mark, mark.len())
    } else if first.is_alphabetic() || matches!(first, '_' | '$') {
        (Kind::Name, first.len_utf8() + rest_of_word(after))
    } else if first.is_ascii_digit() || matches!(first, '-' | '+') && after.starts_with(|c: char| c.is_ascii_digit()) {
        (Kind::Number, 1 + rest_of_word(after))
    } else if first == '|'
        && let Some(inner) =
            after.bytes().take(LONGEST_OPERATOR).take_while(u8::is_ascii_graphic).position(|c| c == b'|')
    {
        (Kind::Verbatim, inner + 2)
    } else {
        (Kind::Stray, first.len_utf8())
    }
}

fn rest_of_word(text: &str) -> usize {
    let is_letter = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$' | '#' | '\u{300}'..='\u{36f}');
    let joins = |at: usize, c| matches!(c, '.' | '-' | '/') && text[at + 1..].starts_with(is_letter);
    text.char_indices().find(|&(at, c)| !is_letter(c) && !joins(at, c)).map_or(text.len(), |(at, _)| at)
}

fn parentheses(text: &str) -> Option<usize> {
    let mut depth = 0;
    let closes = |byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    };
    Some(text.bytes().position(closes)? + 1)
}

/// The content and the length of the string that `text` starts with.
fn string(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut content, mut at) = (String::new(), 1);
    loop {
        let (c, length) = match text[at..].chars().next()? {
            c if c == quote => return Some((content, at + 1)),
            // A backslash that starts no escape stays, as GraphViz's `\l` must.
            '\\' => escape(&text[at + 1..]).map_or(('\\', 1), |(c, length)| (c, length + 1)),
            c => (c, c.len_utf8()),
        };
        content.push(c);
        at += length;
    }
}

fn escape(text: &str) -> Option<(char, usize)> {
    let code = |digits: &str, radix| char::from_u32(u32::from_str_radix(digits, radix).ok()?);
    Some(match text.chars().next()? {
        'b' => ('\u{8}', 1),
        't' => ('\t', 1),
        'n' => ('\n', 1),
        'f' => ('\u{c}', 1),
        'r' => ('\r', 1),
        c @ ('"' | '\'' | '\\') => (c, 1),
        'u' => (code(text.get(1..5).filter(|digits| !digits.starts_with('+'))?, 16)?, 5),
        first @ '0'..='7' => {
            let most = if first < '4' { 3 } else { 2 };
            let length = text.bytes().take(most).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
            (code(&text[..length], 8)?, length)
        }
        _ => return None,
    })
}
