//! Learns the [`Verdict`] of a comparison function by calling it.

use std::ops::Range;

use s2e_core::Term;
use s2e_core::memory::{Backing, Permissions};
use s2e_core::x86::reg;

use crate::call::{Call, Pass, Reply};
use crate::terms::byte;
use crate::verdict::{CLASSES, Verdict, Verdicts};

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
