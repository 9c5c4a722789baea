//! What a model asks of the program's own libc: its flavour, `errno`, the locale, and the checks of `_FORTIFY_SOURCE`.

use s2e_core::Term;
use s2e_core::x86::reg;

use crate::call::{Call, Pass, Reply, require};
use crate::libc::{Flavour, Part, is_space};

impl Call<'_, '_> {
    /// Which libc this is.
    pub fn flavour(&self) -> Reply<Flavour> {
        if let Some(flavour) = self.libc.flavour {
            return Ok(flavour);
        }
        // Both point the first and third word of a thread's block at itself. In musl the fourth is the next thread.
        let thread = self.thread_pointer()?;
        let word = |index: u64| self.pointer_at(thread.wrapping_add(self.word_size() as u64 * index));
        require(word(0)? == thread && word(2)? == thread)?;
        Ok(if word(3)? == thread { Flavour::Musl } else { Flavour::Glibc })
    }

    pub(crate) fn thread_pointer(&self) -> Reply<u64> {
        self.state()
            .register(if self.word_size() == 4 { reg::GS_BASE } else { reg::FS_BASE })
            .as_concrete()
            .ok_or(Pass::Real)
    }

    pub(crate) fn part(&self, part: Part) -> Reply<u64> {
        self.libc.part(part).ok_or(Pass::Real)
    }

    /// Runs a function of the guest and keeps its effects. It must ask nothing about the input.
    pub(crate) fn invoke(&mut self, function: u64, arguments: &[u64]) -> Reply {
        let after = self.context.call(self.state().clone(), function, arguments).ok_or(Pass::Real)?;
        let machine = self.state_mut().machine_mut();
        machine.registers = std::mem::replace(machine, after.machine().clone()).registers;
        Ok(after.register(reg::RAX).to_term(64))
    }

    /// What a function of libc without arguments or effects returns.
    fn ask(&mut self, function: Part) -> Reply<u64> {
        let after = self.context.call(self.state().clone(), self.part(function)?, &[]).ok_or(Pass::Real)?;
        after.register(reg::RAX).as_concrete().ok_or(Pass::Real)
    }

    /// Sets `errno` to `code` for the inputs on which `condition` holds.
    pub fn set_errno(&mut self, condition: &Term, code: &Term) -> Reply<()> {
        if condition.as_constant() == Some(0) {
            return Ok(());
        }
        let address = match self.libc.part(Part::Errno) {
            Some(offset) => self.thread_pointer()?.wrapping_add(offset),
            None if self.libc.part(Part::ErrnoLocation).is_some() => self.ask(Part::ErrnoLocation)?,
            None => return self.insist(&!condition),
        };
        let value = Term::ite(condition, &code.zero_extend(32), &self.memory().load(address, 4)?.to_term(32));
        self.store(&address.into(), 4, &value)
    }

    /// Leaves the call to the real function unless single bytes have the spaces, letters and cases of ASCII.
    pub fn require_plain_locale(&mut self) -> Reply<()> {
        const LETTER: u16 = 1 << 10;
        const SPACE: u16 = 1 << 13;
        // musl's locales never differ in this.
        if self.libc.flavour != Some(Flavour::Glibc) {
            return Ok(());
        }
        let mut table = |part, size: usize| {
            let pointer = self.ask(part)?;
            let table = self.memory().read(self.pointer_at(pointer)?, 256 * size)?;
            table.as_concrete().map(<[u8]>::to_vec).ok_or(Pass::Real)
        };
        let (classes, lower) = (table(Part::Classes, 2)?, table(Part::LowerCase, 4)?);
        require((0..=u8::MAX).zip(classes.chunks(2).zip(lower.chunks(4))).all(|(byte, (class, lower))| {
            let class = u16::from_le_bytes([class[0], class[1]]);
            (class & LETTER != 0) == byte.is_ascii_alphabetic()
                && (class & SPACE != 0) == is_space(byte)
                && lower == [byte.to_ascii_lowercase(), 0, 0, 0]
        }))
    }

    /// What a `_chk` function does: it aborts if `needed` is more than the argument at the position `size`.
    pub(crate) fn fortify(&mut self, needed: &Term, size: Option<usize>) -> Reply<()> {
        let Some(position) = size else { return Ok(()) };
        if self.branch(&needed.ule(self.argument(position, 64)?))? {
            return Ok(());
        }
        self.state_mut().registers_mut().pc = self.part(Part::CheckFailed)?;
        Err(Pass::Real)
    }
}
