//! Reading an integer: its sign, its prefix, its digits and its value.

use s2e_core::Term;
use s2e_core::expr::mask;

use super::source::{Source, is, is_in};
use crate::call::{Call, Reply};
use crate::libc::Part;
use crate::position::Position;
use crate::terms::{bits_for, word};

/// A number that may have its digits in more places than this is first moved to where it starts.
const MOST_PLACES: usize = 24;

/// Where the parts of a number lie.
pub struct Integer {
    is_negative: Term,
    base: u64,
    /// Its digits.
    start: Position,
    pub end: Position,
    pub has_digits: Term,
    /// It starts with `0x` and no digit after that, so that it is the number 0.
    pub has_bare_prefix: Term,
}

impl Integer {
    /// Reads the number at `start`, in a base from 2 to 36, or 0 for that of its prefix. A prefix forks on the base.
    pub fn read(call: &mut Call, source: &Source, start: &Position, base: u64) -> Reply<Self> {
        let is_negative = source.sees(call, start, is(b'-'))?;
        let start = source.skip_one(call, start, |byte| is(b'-')(byte) | is(b'+')(byte))?;
        let spells = |call: &Call, index: usize, tests: &[&dyn Fn(&Term) -> Term]| {
            (index..).zip(tests).try_fold(Term::boolean(true), |all, (index, test)| match all.as_constant() {
                Some(0) => Ok(all),
                _ => source.passes(call, index, test).map(|passes| all & passes),
            })
        };
        let letter = |wanted: u8| move |byte: &Term| (byte | 0x20).equals(u64::from(wanted));
        if matches!(base, 0 | 2) && call.libc.part(Part::C23Strtol).is_some() {
            // Only some of this libc's names for the function take `0b` as a prefix.
            let is_binary = Source::at(&start, |index| spells(call, index, &[&is(b'0'), &letter(b'b')]))?;
            call.insist(&!is_binary)?;
        }
        let prefix_at = |call: &Call, index| spells(call, index, &[&is(b'0'), &letter(b'x'), &|it| is_digit(it, 16)]);
        let mut has_bare_prefix = Term::boolean(false);
        if matches!(base, 0 | 16) {
            let is_bare = |index| Ok(spells(call, index, &[&is(b'0'), &letter(b'x')])? & !prefix_at(call, index)?);
            has_bare_prefix = Source::at(&start, is_bare)?;
        }
        let base = match base {
            0 if !call.branch(&source.sees(call, &start, is(b'0'))?)? => 10,
            0 if call.branch(&Source::at(&start, |index| prefix_at(call, index))?)? => 16,
            0 => 8,
            base => base,
        };
        let has_digits = source.sees(call, &start, |byte| is_digit(byte, base))?;
        let start = if base == 16 { Source::skip_if(&start, 2, |index| prefix_at(call, index))? } else { start };
        let end = source.skip_while(call, &start, |byte| is_digit(byte, base))?;
        Ok(Self { is_negative, base, start, end, has_digits, has_bare_prefix })
    }

    /// Its value modulo 2 to the 64.
    pub fn wrapping(&self, call: &Call, source: &Source) -> Reply {
        Ok(self.with_sign(&self.in_place(call, source)?.0))
    }

    /// What `strtol` gives or, if not `is_signed`, `strtoul`, for a type of `width` bits; and the condition that it is out of range.
    pub fn saturating(&self, call: &Call, source: &Source, is_signed: bool, width: u32) -> Reply<(Term, Term)> {
        let is_short = self.end.most() - self.start.least() <= MOST_PLACES;
        let (magnitude, overflows) = if is_short { self.in_place(call, source)? } else { self.moved(call, source)? };
        let (largest, smallest) =
            if is_signed { (mask(width - 1), 1 << (width - 1)) } else { (mask(width), mask(width)) };
        let bound = Term::ite(&self.is_negative, &word(smallest), &word(largest));
        let overflows = overflows | magnitude.ugt(&bound);
        Ok((Term::ite(&overflows, &bound, &self.with_sign(&magnitude)), overflows))
    }

    fn with_sign(&self, magnitude: &Term) -> Term {
        Term::ite(&self.is_negative, &-magnitude, magnitude)
    }

    /// One step for each place where a digit may be.
    fn in_place(&self, call: &Call, source: &Source) -> Reply<(Term, Term)> {
        let step = |index| Ok((self.start.is_at_most(index) & !self.end.is_at_most(index), source.byte(call, index)?));
        Ok(accumulate((self.start.least()..self.end.most()).map(step).collect::<Reply<_>>()?, self.base))
    }

    /// One step for each digit that 64 bits can hold, and one more, which overflows.
    fn moved(&self, call: &Call, source: &Source) -> Reply<(Term, Term)> {
        let significant = source.skip_while(call, &self.start, is(b'0'))?;
        let digits = source.between(call, &significant, &self.end, u64::MAX.ilog(self.base) as usize + 2)?;
        let steps = (0..).zip(digits.bytes()).map(|(index, byte)| (digits.has(index), byte.clone()));
        Ok(accumulate(steps.collect(), self.base))
    }
}

/// The number that the digits spell for which their condition holds, and the condition that it overflows 64 bits.
fn accumulate(steps: Vec<(Term, Term)>, base: u64) -> (Term, Term) {
    let (mut value, mut overflows, mut most) = (Term::constant(0, 1), Term::boolean(false), Some(0u64));
    for (counts, byte) in steps {
        most = most.and_then(|most| most.checked_mul(base)?.checked_add(base - 1));
        // The solver pays for each bit, so the first steps are narrow.
        let width = most.map_or(64, bits_for).max(8);
        let (before, digit) = (value.zero_extend(width), digit_value(&byte, base).zero_extend(width));
        let after = &before * base + &digit;
        if most.is_none() {
            overflows = overflows | &counts & (before.ugt(u64::MAX / base) | after.ult(&digit));
        }
        value = Term::ite(&counts, &after, &before);
    }
    (value.zero_extend(64), overflows)
}

fn is_digit(byte: &Term, base: u64) -> Term {
    let decimal = is_in(byte, b'0'..=b'0' + base.min(10) as u8 - 1);
    if base <= 10 { decimal } else { decimal | is_in(&(byte | 0x20), b'a'..=b'a' + base as u8 - 11) }
}

/// For a byte that is a digit.
fn digit_value(byte: &Term, base: u64) -> Term {
    let low = |bits| byte.extract(0, bits).zero_extend(6);
    if base <= 10 { low(4) } else { Term::ite(&byte.extract(6, 1), &(low(5) + 9), &low(4)) }
}
