//! The text of one `printf` field.

use s2e_core::Term;
use s2e_core::expr::signed;

use crate::cases::Cases;
use crate::terms::{bits_for, byte, narrow, word};
use crate::text::Text;

/// A part of what a function prints.
#[derive(Clone)]
pub struct Piece {
    pub text: Text,
    /// libc hands it to the stream in one go. That decides where a buffer that fills up is cut.
    pub is_one_write: bool,
}

impl Piece {
    pub fn plain(text: Text) -> Self {
        Self { text, is_one_write: true }
    }

    /// The length of all the pieces together.
    pub fn total(pieces: &[Self]) -> Term {
        pieces.iter().fold(word(0), |total, piece| total + piece.text.length())
    }
}

/// How a field is filled up with spaces.
#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    pub is_left: bool,
}

impl Layout {
    pub fn pad(self, text: Text) -> Piece {
        if self.width <= text.least() {
            return Piece::plain(text);
        }
        let width = self.width as u64;
        let is_short = text.length().ult(width);
        let missing = Term::ite(&is_short, &(word(width) - text.length()), &word(0));
        // As a sum of the width and what sticks out, the length has a range that starts at the width.
        let excess = Term::ite(&is_short, &word(0), &(text.length() - width));
        let length = narrow(&excess, text.most().saturating_sub(self.width)) + width;
        self.join(&text, &missing, &length)
    }

    /// `text` with `missing` spaces, which makes `length` bytes.
    fn join(self, text: &Text, missing: &Term, length: &Term) -> Piece {
        let most = text.most().max(self.width);
        let mut bytes = match self.is_left {
            true => (0..most).map(|index| text.byte_or(index, b' ')).collect(),
            false => Text::repeat(&byte(b' '), missing, self.width).followed_by(text).bytes().to_vec(),
        };
        bytes.truncate(most);
        Piece { text: Text::new(bytes, length), is_one_write: false }
    }
}

/// How an integer is written.
#[derive(Clone, Copy)]
pub struct Style {
    pub bits: u32,
    pub base: u64,
    pub is_signed: bool,
    pub is_upper_case: bool,
    /// What stands before a number that is not negative.
    pub positive_sign: Option<u8>,
    /// The fewest digits.
    pub precision: Option<usize>,
    pub fills_with_zeros: bool,
}

pub fn integer(layout: Layout, style: Style, value: &Term) -> Vec<Piece> {
    let is_negative = if style.is_signed { value.slt(0) } else { Term::boolean(false) };
    let magnitude = Term::ite(&is_negative, &-value, value);
    let largest = magnitude.range().1.min(if style.is_signed { 1 << (style.bits - 1) } else { u64::MAX });
    let magnitude = magnitude.extract(0, bits_for(largest).max(8));
    let most_digits = largest.checked_ilog(style.base).unwrap_or(0) as usize + 1;

    let has_sign = &is_negative | Term::boolean(style.positive_sign.is_some());
    // A length, as a choice among constants by the lengths of the sign and of the digits with their leading zeros.
    let cases = Cases::of(value);
    let by_shape = |length: &dyn Fn(usize, usize) -> usize| {
        let length = |sign: usize, digits: usize| {
            let filled = if style.fills_with_zeros { layout.width.saturating_sub(sign) } else { 0 };
            length(sign, digits.max(style.precision.unwrap_or(1)).max(filled)) as u64
        };
        if let Some(cases) = cases.clone() {
            let of_number = |number: u64| {
                let is_negative = style.is_signed && signed(number, style.bits) < 0;
                let magnitude = if is_negative { signed(number, style.bits).unsigned_abs() } else { number };
                let digits = magnitude.checked_ilog(style.base).map_or(0, |it| it as usize + 1);
                length((is_negative || style.positive_sign.is_some()).into(), digits)
            };
            return cases.map(of_number).to_term();
        }
        let given = |sign: usize| {
            let with = |digits: usize| Term::constant(length(sign, digits), 16);
            let shorter =
                |longer, digits| Term::ite(&magnitude.ult(style.base.pow(digits as u32)), &with(digits), &longer);
            (0..most_digits).rev().fold(with(most_digits), shorter)
        };
        Term::ite(&has_sign, &given(1), &given(0)).zero_extend(64)
    };

    let sign = Term::ite(&is_negative, &byte(b'-'), &byte(style.positive_sign.unwrap_or(b'-')));
    let sign = Text::new(vec![sign], &has_sign.zero_extend(64));
    let count = by_shape(&|_, digits| digits);
    let places = count.range().1 as usize;
    let digits = Text::whole(digits(&magnitude, style, most_digits, places));
    let digits = digits.skip(&by_shape(&|_, digits| places.saturating_sub(digits)));
    let digits = Text::new(digits.bytes().to_vec(), &count);
    if layout.width == 0 && style.precision.is_none() {
        return vec![Piece::plain(sign), Piece::plain(digits)];
    }
    let missing = by_shape(&|sign, digits| layout.width.saturating_sub(sign + digits));
    let length = by_shape(&|sign, digits| layout.width.max(sign + digits));
    vec![layout.join(&sign.followed_by(&digits), &missing, &length)]
}

/// The last `places` digits of `magnitude`, which has at most `most_digits`.
fn digits(magnitude: &Term, style: Style, most_digits: usize, places: usize) -> Vec<Term> {
    let (mut rest, mut digits) = (magnitude.clone(), Vec::new());
    for _ in 0..most_digits.min(places) {
        let (quotient, digit) = match style.base {
            10 => (rest.udiv(10), rest.urem(10)),
            base => (&rest >> u64::from(base.ilog2()), &rest & (base - 1)),
        };
        let (digit, ten) = (digit.extract(0, 8), if style.is_upper_case { b'A' } else { b'a' });
        digits.push(Term::ite(&digit.ult(10), &(&digit + u64::from(b'0')), &(&digit + u64::from(ten - 10))));
        rest = quotient.extract(0, bits_for(quotient.range().1).max(8));
    }
    digits.resize(places, byte(b'0'));
    digits.reverse();
    digits
}
