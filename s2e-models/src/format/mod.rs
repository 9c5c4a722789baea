//! Text and numbers in both directions: what `printf` writes, and what `scanf` and `strtol` read.

mod arguments;
mod integer;
pub mod print;
mod render;
pub mod scan;
mod scan_format;
pub mod source;

pub use arguments::{Arguments, Rest};
pub use integer::Integer;
pub use render::Piece;

pub const EINVAL: u8 = 22;
pub const ERANGE: u8 = 34;

/// Takes `byte` off the start of `format`, if it is there.
fn eat(format: &mut &[u8], byte: u8) -> bool {
    format.strip_prefix(&[byte]).map(|rest| *format = rest).is_some()
}

/// Takes a decimal number off the start of `format`. One that is too large gives the largest.
fn number(format: &mut &[u8]) -> Option<usize> {
    let (digits, rest) = format.split_at(format.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *format = rest;
    let add = |value: usize, digit: &u8| value.saturating_mul(10).saturating_add((digit - b'0').into());
    (!digits.is_empty()).then(|| digits.iter().fold(0, add))
}

/// Takes a length modifier off the start of `format`, and gives the width of the integer that it stands for.
fn length_modifier(format: &mut &[u8], word_bits: u32) -> Option<u32> {
    if eat(format, b'h') {
        Some(if eat(format, b'h') { 8 } else { 16 })
    } else if eat(format, b'l') {
        Some(if eat(format, b'l') { 64 } else { word_bits })
    } else if eat(format, b'j') {
        Some(64)
    } else {
        (eat(format, b'z') || eat(format, b't')).then_some(word_bits)
    }
}
