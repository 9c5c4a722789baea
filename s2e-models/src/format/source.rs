//! The bytes that a parser reads, and the ways in which it moves over them without a fork.

use s2e_core::Term;

use crate::call::{Call, Reply, byte_at};
use crate::position::Position;
use crate::terms::{byte, narrow};
use crate::text::{Text, shift_left};

/// A string, or what a stream has in its buffer.
#[derive(Clone)]
pub struct Source {
    address: u64,
    /// A string has none, and ends at its first zero.
    size: Option<usize>,
    /// The start and the width of a field that nothing may be read beyond.
    field: Option<(Position, usize)>,
}

impl Source {
    pub fn string(address: u64) -> Self {
        Self { address, size: None, field: None }
    }

    pub fn buffer(address: u64, size: usize) -> Self {
        Self { address, size: Some(size), field: None }
    }

    /// Only the `width` bytes from `start` on, if there is a width.
    pub fn field(&self, start: &Position, width: Option<usize>) -> Self {
        Self { field: width.map(|width| (start.clone(), width)), ..*self }
    }

    pub fn byte(&self, call: &Call, index: usize) -> Reply {
        if self.size.is_some_and(|size| index >= size) {
            return Ok(byte(0));
        }
        Ok(byte_at(call.memory(), self.address, index as u64)?)
    }

    /// The condition that the field reaches to `index`.
    pub fn is_in_field(&self, index: usize) -> Term {
        let in_field = |(start, width): &(Position, usize)| start.is_at_least((index + 1).saturating_sub(*width));
        self.field.as_ref().map_or(Term::boolean(true), in_field)
    }

    /// The condition that a parser which has got to `index` finds a byte there that passes `test`.
    pub fn passes(&self, call: &Call, index: usize, test: impl Fn(&Term) -> Term) -> Reply {
        let in_field = self.is_in_field(index);
        if in_field.as_constant() == Some(0) || self.size.is_some_and(|size| index >= size) {
            return Ok(Term::boolean(false));
        }
        let byte = self.byte(call, index)?;
        let exists = if self.size.is_some() { Term::boolean(true) } else { byte.not_equals(0) };
        Ok(in_field & call.sharpen(exists & test(&byte)))
    }

    /// What `value` gives for the index that `position` is.
    pub fn at(position: &Position, value: impl Fn(usize) -> Reply) -> Reply {
        let values = (position.least()..=position.most()).map(value).collect::<Reply<Vec<_>>>()?;
        Ok(position.choose(|index| values[index - position.least()].clone()))
    }

    /// The condition that the byte at `position` passes `test`.
    pub fn sees(&self, call: &Call, position: &Position, test: impl Fn(&Term) -> Term) -> Reply {
        Self::at(position, |index| self.passes(call, index, &test))
    }

    /// Past the bytes from `start` on that pass `test`.
    pub fn skip_while(&self, call: &Call, start: &Position, test: impl Fn(&Term) -> Term) -> Reply<Position> {
        let mut end = Position::searching_from(start.least());
        while !end.push(start.is_at_most(end.next()) & !self.passes(call, end.next(), &test)?) {}
        Ok(end)
    }

    /// `count` bytes past `start` where `skips` holds for its index, and elsewhere at `start`.
    pub fn skip_if(start: &Position, count: usize, skips: impl Fn(usize) -> Reply) -> Reply<Position> {
        let mut end = Position::searching_from(start.least());
        loop {
            let index = end.next();
            let stays = match index <= start.most() {
                true => start.is_at_most(index) & start.is_at_least(index) & !skips(index)?,
                false => Term::boolean(false),
            };
            if end.push(!start.is_at_least((index + 1).saturating_sub(count)) | stays) {
                return Ok(end);
            }
        }
    }

    /// Past the byte at `start`, if it passes `test`.
    pub fn skip_one(&self, call: &Call, start: &Position, test: impl Fn(&Term) -> Term) -> Reply<Position> {
        Self::skip_if(start, 1, |index| self.passes(call, index, &test))
    }

    /// Like [`Self::between`], for text that a program is likely to compare with a keyword. Its first bytes are each a
    /// choice by `start`. That is larger than a shift, but the solver can follow it.
    pub fn line(&self, call: &Call, start: &Position, end: &Position, most: usize) -> Reply<Text> {
        const HEAD: usize = 8;
        let text = self.between(call, start, end, most)?;
        if start.least() == start.most() {
            return Ok(text);
        }
        let head = |offset: usize| {
            let is_present = start.choose(|index| !end.is_at_most(index + offset));
            Ok((Self::at(start, |index| self.byte(call, index + offset))?, is_present))
        };
        Ok(text.with_head((0..HEAD).map(head).collect::<Reply<_>>()?))
    }

    /// The first `most` of the bytes from `start` to `end`.
    pub fn between(&self, call: &Call, start: &Position, end: &Position, most: usize) -> Reply<Text> {
        let first = start.least();
        let bytes = (first..end.most()).map(|index| self.byte(call, index)).collect::<Reply<Vec<_>>>()?;
        let most = most.min(bytes.len());
        if first == start.most() && most == bytes.len() {
            return Ok(Text::up_to(bytes, &end.counted_from(first)));
        }
        let (length, limit) = (end.to_term() - start.to_term(), Term::constant(most as u64, 64));
        let length = narrow(&length, bytes.len());
        let shifted = shift_left(&bytes, &start.map(|index| index - first), most);
        Ok(Text::new(shifted, &Term::ite(&length.ule(&limit), &length, &limit)))
    }
}

pub fn is_in(byte: &Term, range: std::ops::RangeInclusive<u8>) -> Term {
    (byte - u64::from(*range.start())).ule(u64::from(range.end() - range.start()))
}

pub fn is(wanted: u8) -> impl Fn(&Term) -> Term {
    move |byte| byte.equals(u64::from(wanted))
}

pub fn is_space(byte: &Term) -> Term {
    is(b' ')(byte) | is_in(byte, b'\t'..=b'\r')
}

pub fn any_byte(_: &Term) -> Term {
    Term::boolean(true)
}
