//! Writes of symbolic length, or to a symbolic place: each byte that may change becomes a choice.

use std::ops::Range;

use s2e_core::memory::Access;
use s2e_core::x86::reg;
use s2e_core::{Interrupt, Model, Term, Value};

use crate::call::{Call, LONGEST_SPAN, Reply, require};
use crate::text::Text;

/// The most places at which one write may start.
const MOST_STARTS: u64 = 4096;

impl Call<'_, '_> {
    /// Writes `text` at `target`, and no byte beyond it. The inputs for which it runs off its mapping are one crash.
    pub fn write(&mut self, target: &Term, text: &Text) -> Reply<()> {
        let (first, last) = target.range();
        if last - first > MOST_STARTS || !self.cuts(first, 0..(last - first) as usize).is_empty() {
            let address = self.locate(&target.clone().into())?;
            return self.write_from(address, text);
        }
        self.memory().check(first, last - first, Access::Write)?;
        let before = Text::new(self.bytes(first, (last - first) as usize)?, &(target - first));
        self.write_from(first, &before.followed_by(text))
    }

    pub(crate) fn write_from(&mut self, address: u64, text: &Text) -> Reply<()> {
        let most = self.within(text.length(), text.most() as u64, address, Access::Write)?;
        let mut open = text.least().min(most)..most;
        for cut in self.cuts(address, open.clone()) {
            if !self.branch(&text.has(cut))? {
                open.end = cut;
                break;
            }
            open.start = cut + 1;
        }
        let old = self.bytes(address, open.end)?;
        let choose = |(index, (new, old)): (usize, (&Term, &Term))| match index < open.start || new == old {
            true => new.clone(),
            false => Term::ite(&text.has(index), new, old),
        };
        let bytes = text.bytes().iter().zip(&old).enumerate().map(choose).collect();
        Ok(self.state_mut().memory_mut().write(address, &bytes)?)
    }

    /// Writes a word of `size` bytes at a pointer.
    pub fn store(&mut self, pointer: &Value, size: usize, value: &Term) -> Reply<()> {
        let address = self.locate(pointer)?;
        Ok(self.state_mut().memory_mut().store(address, size, value.clone())?)
    }

    /// The most that `length` can be, once the inputs for which so many bytes do not allow `access` at one of the
    /// `places` are a crash.
    pub(crate) fn span(&mut self, length: &Term, places: impl Iterator<Item = (u64, Access)>) -> Reply<usize> {
        // A length from here on can wrap around the address space, and what a copy then does is up to its code.
        let mut most = if self.word_size() == 4 { 1 << 31 } else { 1 << 47 };
        self.insist(&length.ult(most))?;
        for (address, access) in places {
            most = self.within(length, most, address, access)? as u64;
        }
        let most = most.min(self.most(length));
        require(most <= LONGEST_SPAN).map(|()| most as usize)
    }

    fn within(&mut self, length: &Term, most: u64, address: u64, access: Access) -> Reply<usize> {
        let Some((room, fault)) = self.room(address, access).filter(|&(room, _)| room < most) else {
            return Ok(most as usize);
        };
        if self.branch(&length.ugt(room))? {
            require(self.state().machine().is_fatal(fault.signal()))?;
            // A real process has its mappings elsewhere, so the test overshoots as far as it can.
            let far = |margin: &u64| self.context.decider().prefer(&length.ugt(room + margin));
            [1 << 28, 1 << 20, 1 << 14, 1 << 8].iter().any(far);
            return Err(Interrupt::from(fault).into());
        }
        Ok(room as usize)
    }

    /// Leaves the inputs for which two runs of bytes overlap to the real function.
    pub(crate) fn insist_apart(&mut self, a: &Term, a_length: &Term, b: &Term, b_length: &Term) -> Reply<()> {
        self.insist(&((b - a).uge(a_length) & (a - b).uge(b_length)))
    }

    /// The offsets among `open` at which a write must fork, because a choice there would spoil the inputs that stop
    /// short of it: a canary that is a choice looks guessed, and a jump to one looks hijacked.
    fn cuts(&self, address: u64, open: Range<usize>) -> Vec<usize> {
        if open.is_empty() {
            return Vec::new();
        }
        let (machine, memory) = (self.state().machine(), self.memory());
        let size = self.word_size() as u64;
        let places = (address.saturating_add(open.start as u64) & !(size - 1)..address.saturating_add(open.end as u64))
            .step_by(size as usize);
        let words: Vec<_> = places.filter_map(|place| Some((place, self.pointer_at(place).ok()?))).collect();
        let stack = self.state().register(reg::RSP).as_concrete().and_then(|top| memory.region_at(top));
        let is_on_stack = stack.is_some_and(|stack| stack.range.contains(&address));
        let mut callers = None;
        let mut is_live = |word| callers.get_or_insert_with(|| machine.call_stack(&Model::default())).contains(&word);

        let (mut cuts, mut pointers) = (Vec::new(), Vec::new());
        for (place, word) in words {
            let is_code = memory.check(word, 1, Access::Execute).is_ok();
            let is_return = is_code && is_on_stack && machine.follows_call(word);
            if is_return && is_live(word) {
                // Saved registers lie just below a return address.
                cuts.extend(pointers.drain(..).filter(|&pointer| place - pointer <= 6 * size));
                cuts.extend(place..place + size);
            } else if machine.is_secret(word) || is_code && !is_return {
                cuts.extend(place..place + size);
            } else if memory.region_at(word).is_some() {
                pointers.push(place);
            }
        }
        cuts.sort_unstable();
        cuts.into_iter().map(|place| place.wrapping_sub(address) as usize).filter(|cut| open.contains(cut)).collect()
    }
}
