//! A `printf` format with its arguments.

use std::ops::Range;

use s2e_core::expr::signed;
use s2e_core::plugin::Glance;
use s2e_core::{Term, Value};

use super::render::{self, Layout, Piece, Style};
use super::{Arguments, Rest, eat, length_modifier, number};
use crate::call::{Call, Pass, Reply, require, unlimited};
use crate::concrete;
use crate::terms::word;
use crate::text::Text;

/// A wider field, or a number with more digits, is left to the real function.
const WIDEST_FIELD: usize = 4096;

enum Field {
    /// A part of the format.
    Literal(Range<usize>),
    Integer(Layout, Style, Value),
    Character(Layout, Value),
    /// A pointer, and a precision that is negative if there is none.
    String(Layout, Value, Value),
}

/// What a call is to print.
pub struct Printout {
    address: u64,
    format: Vec<u8>,
    fields: Vec<Field>,
}

/// What has been rendered.
pub struct Rendered {
    pub pieces: Vec<Piece>,
    /// The address and the length of each string that was read for it.
    pub sources: Vec<(u64, Term)>,
}

impl Field {
    /// Whether it is the same for every input.
    fn is_concrete(&self, glance: &Glance) -> bool {
        match self {
            Self::Literal(_) => true,
            Self::Integer(.., value) | Self::Character(_, value) => value.as_concrete().is_some(),
            Self::String(_, Value::Concrete(string), Value::Concrete(precision)) => {
                concrete::length(glance, *string, signed(*precision, 32) as u64).is_ok()
            }
            Self::String(..) => false,
        }
    }
}

/// Shows each field of `format`, which is the argument at `position`, to `visit`. An odd format is an error.
fn fields(glance: &Glance, format: &[u8], position: usize, rest: Rest, mut visit: impl FnMut(Field)) -> Reply<()> {
    let (mut left, mut arguments) = (format, Arguments::after(glance, position, rest)?);
    while !left.is_empty() {
        // musl writes a run of plain text and the `%%` after it in one go.
        let plain = left.iter().take_while(|&&byte| byte != b'%').count();
        let escapes = left[plain..].chunks(2).take_while(|&pair| pair == b"%%").count();
        let start = format.len() - left.len();
        left = &left[plain + 2 * escapes..];
        visit(match plain + escapes {
            0 => conversion(&mut left, 8 * glance.word_size() as u32, |width| arguments.take(glance, width))?,
            length => Field::Literal(start..start + length),
        });
    }
    Ok(())
}

impl Printout {
    /// For a function whose format is the argument at `position`. An odd format leaves it to the real one.
    pub fn of(call: &mut Call, position: usize, rest: Rest) -> Reply<Self> {
        let address = call.pointer(position)?;
        let (format, mut found) = (call.concrete_string(address)?, Vec::new());
        fields(&call.glance(), &format, position, rest, |field| found.push(field))?;
        Ok(Self { address, format, fields: found })
    }

    /// Passes if what [`Self::of`] would give is the same for every input, or if the format is odd.
    pub fn is_concrete(glance: &Glance, position: usize, rest: Rest) -> Option<()> {
        let (format, mut is_concrete) = (concrete::string(glance, glance.number(position, 64)?)?, true);
        let is_odd = fields(glance, &format, position, rest, |field| is_concrete &= field.is_concrete(glance)).is_err();
        (is_concrete || is_odd).then_some(())
    }

    pub fn render(&self, call: &mut Call) -> Reply<Rendered> {
        let (mut pieces, mut sources) = (Vec::new(), vec![(self.address, word(self.format.len() as u64 + 1))]);
        for field in &self.fields {
            match field {
                Field::Literal(range) => pieces.push(Piece::plain(self.format[range.clone()].into())),
                Field::Integer(layout, style, value) => {
                    pieces.extend(render::integer(*layout, *style, &value.to_term(style.bits)));
                }
                Field::Character(layout, value) => pieces.push(layout.pad(Text::whole(vec![value.to_term(8)]))),
                Field::String(layout, pointer, precision) => {
                    let (string, precision) = (call.locate(pointer)?, precision.to_term(32));
                    require(string != 0)?;
                    let limit = if call.branch(&precision.slt(0))? { unlimited() } else { precision.zero_extend(64) };
                    let text = call.string(string, &limit)?;
                    sources.push((string, text.length() + 1));
                    pieces.push(layout.pad(text));
                }
            }
        }
        Ok(Rendered { pieces, sources })
    }
}

/// Takes one conversion, from its `%` on, off `format`.
fn conversion(format: &mut &[u8], word_bits: u32, mut take: impl FnMut(u32) -> Reply<Value>) -> Reply<Field> {
    eat(format, b'%');
    let (flags, rest) = format.split_at(format.iter().take_while(|flag| b"-0+ ".contains(flag)).count());
    *format = rest;
    let width = match eat(format, b'*') {
        true => signed(take(32)?.as_concrete().ok_or(Pass::Real)?, 32),
        false => number(format).unwrap_or(0).min(WIDEST_FIELD + 1) as i64,
    };
    let layout = Layout { width: width.unsigned_abs() as usize, is_left: width < 0 || flags.contains(&b'-') };
    require(layout.width <= WIDEST_FIELD)?;
    let precision = match eat(format, b'.') {
        false => Value::Concrete(u32::MAX.into()),
        true if eat(format, b'*') => take(32)?,
        true => Value::Concrete(i32::try_from(number(format).unwrap_or(0)).map_err(|_| Pass::Real)? as u64),
    };
    let bits = length_modifier(format, word_bits);
    let kind = *format.split_off_first().ok_or(Pass::Real)?;
    let base = match kind {
        b'c' | b's' if bits.is_some() || flags.contains(&b'0') => return Err(Pass::Real),
        b'c' if precision == Value::Concrete(u32::MAX.into()) => {
            return Ok(Field::Character(layout, take(8)?));
        }
        b's' => return Ok(Field::String(layout, take(word_bits)?, precision)),
        b'd' | b'i' | b'u' => 10,
        b'x' | b'X' => 16,
        b'o' => 8,
        _ => return Err(Pass::Real),
    };
    let precision = usize::try_from(signed(precision.as_concrete().ok_or(Pass::Real)?, 32)).ok();
    require(precision.is_none_or(|digits| digits <= WIDEST_FIELD))?;
    let is_signed = matches!(kind, b'd' | b'i');
    let style = Style {
        bits: bits.unwrap_or(32),
        base,
        is_signed,
        is_upper_case: kind == b'X',
        positive_sign: [b'+', b' '].into_iter().find(|flag| is_signed && flags.contains(flag)),
        precision,
        fills_with_zeros: flags.contains(&b'0') && precision.is_none() && !layout.is_left,
    };
    Ok(Field::Integer(layout, style, take(style.bits)?))
}
