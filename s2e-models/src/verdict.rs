//! What a comparison gives for bytes that differ. C fixes only the sign, and one libc has several answers.

use s2e_core::Term;

/// The sizes up to which glibc's `memcmp` keeps to one rule, each with sizes to try.
pub const CLASSES: [(u64, &[usize]); 5] = [(1, &[1]), (2, &[2]), (3, &[3]), (16, &[4, 16]), (u64::MAX, &[17, 40])];

/// One for each of the [`CLASSES`].
pub type Verdicts = [Verdict; CLASSES.len()];

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    /// Of the first bytes that differ.
    Difference,
    /// Of that difference.
    Sign,
    /// The difference of two numbers that [`pack`] makes.
    Packed,
}

impl Verdict {
    /// Its value in 9 bits, for two bytes that differ.
    pub fn of_bytes(self, a: &Term, b: &Term) -> Term {
        match self {
            Self::Sign => Term::ite(&a.ult(b), &Term::constant(u64::MAX, 9), &Term::constant(1, 9)),
            Self::Difference | Self::Packed => a.zero_extend(9) - b.zero_extend(9),
        }
    }

    /// Its value for two runs of bytes that differ at `index` and not before.
    pub fn of(self, [a, b]: &[Vec<Term>; 2], index: usize) -> Option<Term> {
        match self {
            Self::Packed => matches!(a.len(), 2 | 3).then(|| pack(a) - pack(b)),
            _ => Some(self.of_bytes(&a[index], &b[index]).sign_extend(32)),
        }
    }
}

/// Two or three bytes as one `int`.
pub fn pack(bytes: &[Term]) -> Term {
    let last = bytes[bytes.len() - 1].zero_extend(15);
    Term::concat(&bytes[0], &Term::concat(&bytes[1], &last)).zero_extend(32)
}
