//! Small terms that all models build.

use s2e_core::Term;

pub(crate) fn bits_for(most: u64) -> u32 {
    (most | 1).ilog2() + 1
}

/// `number`, which is at most `most` on this path, in 64 bits and in a form whose range shows roughly that.
pub(crate) fn narrow(number: &Term, most: usize) -> Term {
    match most {
        0 => word(0),
        _ if number.range().1 <= most as u64 => number.zero_extend(64),
        _ => number.extract(0, bits_for(most as u64)).zero_extend(64),
    }
}

pub(crate) fn word(value: u64) -> Term {
    Term::constant(value, 64)
}

pub(crate) fn byte(value: u8) -> Term {
    Term::constant(value.into(), 8)
}
