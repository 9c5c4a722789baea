//! Splits the text into tokens.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Pow, Zero};

use crate::{Diagnostic, Diagnostics, Source, Span};

/// The longer come before those that they start with.
const PUNCTUATION: &[&str] = &[
    "|xor|", "|and|", "|;;|", "|/\\|", "|or|", "|i|", "|;|", "|.|", "|>|", "|<|", "<<=", ">>=", "<=<", ">=>", "-->",
    "<--", "->", "::", ":=", "==", "!=", "<=", ">=", "=>", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=",
    "|=", "^=", "<<", ">>", "{", "}", "(", ")", "[", "]", "<", ">", ";", ",", ".", ":", "?", "=", "+", "-", "*", "/",
    "%", "!", "~", "&", "|", "^",
];
/// The most digits of a literal, and the largest exponent.
const MOST_DIGITS: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// A word with its `@`.
    Section(&'a str),
    Number {
        value: Box<BigRational>,
        is_integer: bool,
    },
    Text(String),
    Char(char),
    Mark(&'static str),
    End,
}

/// A token, or what is wrong with it, and its length in bytes.
type Scanned<'a> = (Result<Token<'a>, String>, usize);

/// The tokens of a text, up to and including [`Token::End`]. There are none if any is malformed.
pub(super) fn tokens<'a>(source: &'a Source, diagnostics: &mut Diagnostics) -> Option<Vec<(Token<'a>, Span)>> {
    let text = source.text();
    let (mut tokens, mut rest, mut is_sound) = (Vec::new(), text, true);
    loop {
        rest = rest.trim_start();
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
            continue;
        } else if let Some((_, after)) = rest.strip_prefix("/*").and_then(|inside| inside.split_once("*/")) {
            rest = after;
            continue;
        }
        let Some(first) = rest.chars().next() else { break };
        let is_divisor = matches!(tokens.last(), Some((Token::Mark("/" | "%"), _)));
        let (token, length) = scan(rest, first, is_divisor);
        let start = text.len() - rest.len();
        let span = Span::new(start, start + length);
        source.check_token_count(tokens.len(), span).map_err(|error| diagnostics.push(error)).ok()?;
        match token {
            Ok(token) => tokens.push((token, span)),
            Err(message) => {
                diagnostics.push(Diagnostic::error(source.at(span), message));
                is_sound = false;
                if diagnostics.0.len() > super::MOST_ERRORS {
                    return None;
                }
            }
        }
        rest = &rest[length..];
    }
    let end = text.trim_end().len();
    tokens.push((Token::End, Span::new(end, end)));
    is_sound.then_some(tokens)
}

fn scan(text: &str, first: char, is_divisor: bool) -> Scanned<'_> {
    let word =
        || &text[..first.len_utf8() + run(&text[first.len_utf8()..], |c| c.is_alphanumeric() || "_#$".contains(c))];
    match first {
        '/' if text.starts_with("/*") => (Err("this comment never ends".into()), text.len()),
        '"' | '\'' => quoted(text, first),
        '0'..='9' => number(text, is_divisor),
        '@' => (Ok(Token::Section(word())), word().len()),
        _ if first.is_alphabetic() || "_$".contains(first) => (Ok(Token::Word(word())), word().len()),
        _ => match PUNCTUATION.iter().find(|mark| text.starts_with(**mark)) {
            Some(mark) => (Ok(Token::Mark(mark)), mark.len()),
            None if "“”‘’«»".contains(first) => {
                (Err(format!("`{first}` is a typographic quote: write `\"` instead")), first.len_utf8())
            }
            None => (Err(format!("unexpected character `{first}` (U+{:04X})", first as u32)), first.len_utf8()),
        },
    }
}

/// The length of the longest start of `text` whose characters all pass.
fn run(text: &str, passes: impl Fn(char) -> bool) -> usize {
    text.find(|c| !passes(c)).unwrap_or(text.len())
}

fn quoted(text: &str, quote: char) -> Scanned<'_> {
    let (mut content, mut problem) = (String::new(), None);
    let mut characters = text[1..].chars();
    loop {
        match characters.next() {
            None => return (Err("this string never ends".into()), text.len()),
            Some('\\') => match escape(&mut characters) {
                Some(c) => content.push(c),
                None => problem = Some("this string has an unknown escape".to_owned()),
            },
            // The bytes of another encoding all decode to this, so that different strings would become equal.
            Some('\u{fffd}') => problem = Some("this string is not UTF-8: save the file as UTF-8".to_owned()),
            Some(c) if c == quote => break,
            Some(c) => content.push(c),
        }
    }
    let token = match content.parse() {
        Ok(character) if quote == '\'' => Token::Char(character),
        _ => Token::Text(content),
    };
    (problem.map_or(Ok(token), Err), text.len() - characters.as_str().len())
}

fn escape(characters: &mut std::str::Chars) -> Option<char> {
    let rest = characters.as_str();
    let (digits, radix, length) = match characters.next()? {
        'u' => (rest.get(1..5)?, 16, 5),
        '0'..='7' => {
            let length = run(rest, |c| c.is_digit(8)).min(3);
            (&rest[..length], 8, length)
        }
        letter => return "btnfr\"'\\".find(letter).map(|at| b"\x08\t\n\x0c\r\"'\\"[at].into()),
    };
    let character = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
    *characters = rest[length..].chars();
    Some(character)
}

/// In `x/2/3`, the `2` is a divisor and starts no fraction.
fn number(text: &str, is_divisor: bool) -> Scanned<'_> {
    let part = |from: usize| from + run(&text[from..], |c| c.is_alphanumeric() || c == '_');
    let continues = |at: usize, marks: &[char]| {
        text[at..].strip_prefix(marks).is_some_and(|after| after.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_decimal = !text.get(..2).is_some_and(|start| matches!(start, "0x" | "0X" | "0b" | "0B"));
    let mut length = part(0);
    if is_decimal && continues(length, &['.']) {
        length = part(length + 1);
    }
    if is_decimal && text[..length].ends_with(['e', 'E']) && continues(length, &['+', '-']) {
        length = part(length + 1);
    }
    let is_float = is_decimal && text[..length].contains(['.', 'e', 'E']);
    if !is_float && !is_divisor && continues(length, &['/']) && !continues(part(length + 1), &['.']) {
        length = part(length + 1);
    }
    if length > MOST_DIGITS {
        return (Err(format!("this number has more than {MOST_DIGITS} digits")), length);
    }
    let digits = text[..length].replace('_', "").to_lowercase();
    let value = match digits.split_once('/') {
        Some((above, below)) => {
            let parts = integer(above).zip(integer(below).filter(|below| !below.is_zero()));
            parts.map(|(above, below)| BigRational::new(above, below))
        }
        None if is_float => float(&digits),
        None => integer(&digits).map(BigRational::from),
    };
    let token = value.map(|value| Token::Number { is_integer: !is_float && value.is_integer(), value: value.into() });
    (token.ok_or_else(|| format!("`{}` is not a number", &text[..length])), length)
}

fn integer(digits: &str) -> Option<BigInt> {
    let prefixes = [("0x", 16), ("0b", 2), ("0", 8)];
    let prefixed = prefixes.into_iter().find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix)?, radix)));
    let (digits, radix) = prefixed.filter(|_| digits != "0").unwrap_or((digits, 10));
    BigInt::parse_bytes(digits.as_bytes(), radix)
}

fn float(digits: &str) -> Option<BigRational> {
    let (mantissa, exponent) = digits.split_once('e').unwrap_or((digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.parse::<i32>().ok().filter(|exponent| exponent.unsigned_abs() as usize <= MOST_DIGITS)?;
    let scale = BigRational::from_integer(10.into()).pow(exponent - fraction.len() as i32);
    Some(scale * format!("{whole}{fraction}").parse::<BigInt>().ok()?)
}
