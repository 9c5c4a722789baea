//! What a comparison gives for bytes that differ. C fixes only the sign, and one libc has several answers.

use std::ops::Range;

use s2e_core::Term;
use s2e_core::memory::{Backing, Permissions};
use s2e_core::x86::reg;

use crate::call::{Call, Pass, Reply};
use crate::position::byte;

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
    fn of(self, [a, b]: &[Vec<Term>; 2], index: usize) -> Option<Term> {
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

impl Call<'_, '_> {
    /// Tries the function that is being called, once. If it follows no known rule, it runs for real.
    pub(crate) fn verdicts(&mut self) -> Reply<Verdicts> {
        let (libc, function) = (self.libc, self.state().pc());
        let mut known = libc.verdicts.borrow_mut();
        let find = || CLASSES.iter().map(|(_, sizes)| self.verdict(sizes)).collect::<Option<Vec<_>>>()?.try_into().ok();
        known.entry(function).or_insert_with(find).ok_or(Pass::Real)
    }

    fn verdict(&mut self, sizes: &[usize]) -> Option<Verdict> {
        let mut verdicts = vec![Verdict::Difference, Verdict::Sign, Verdict::Packed];
        for (size, index, pair) in sizes.iter().flat_map(|&it| [(it, it - 1, [b'a', 0xe0]), (it, 0, *b"xb")]) {
            let texts = pair.map(|own| (0..size).map(|at| byte(if at == index { own } else { b'-' })).collect());
            let result = self.compare_for_real(&texts)?;
            verdicts.retain(|verdict| verdict.of(&texts, index).as_ref() == Some(&result));
        }
        verdicts.first().copied()
    }

    fn compare_for_real(&mut self, texts: &[Vec<Term>; 2]) -> Option<Term> {
        // It gets a stack of its own, below where Linux maps anything, so that the answer is the same on every path.
        const ROOM: Range<u64> = 0x1000..0x9000;
        let (mut state, starts) = (self.state().clone(), [ROOM.start, ROOM.start + 0x100]);
        state.memory_mut().map(ROOM, Permissions::READ_WRITE, Backing::Zeros);
        state.set_register(reg::RSP, ROOM.end);
        for (start, text) in starts.into_iter().zip(texts) {
            state.memory_mut().write(start, &text.iter().cloned().collect()).ok()?;
        }
        let after = self.context.call(state, self.state().pc(), &[starts[0], starts[1], texts[0].len() as u64])?;
        Some(after.register(reg::RAX).to_term(32))
    }
}
