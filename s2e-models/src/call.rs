//! What a model works with: the arguments of one call, questions about them, and the strings that they point to.

use std::borrow::Cow;

use s2e_core::linux::Machine;
use s2e_core::memory::{Access, Fault, Memory};
use s2e_core::plugin::{Bypass, Glance};
use s2e_core::x86::reg;
use s2e_core::{Constraints, Context, Interrupt, Solver, State, Term, Value, Verdict};

use crate::cases::Cases;
use crate::concrete;
use crate::libc::Libc;
use crate::position::Position;
use crate::terms::word;
use crate::text::{Text, terms};

/// A pointer with more than a few values that can be further apart than this is under the input's control, and is left
/// to the real code.
const WIDEST_POINTER: u64 = 1 << 16;
const FEW_PLACES: usize = 4;
/// The most bytes that one call scans, or reads or writes under a symbolic length. It bounds what a guest can make us
/// allocate.
pub(crate) const LONGEST_SPAN: u64 = 1 << 22;
/// A bound that is no larger is not worth a query to tighten it.
const SMALL: u64 = 256;

/// Why a model gives no result. Pass it up with `?`.
#[derive(Debug)]
pub enum Pass {
    /// The real function is to run. What the model has changed is undone.
    Real,
    /// The path forks, and the model runs again on each side; or the path ends.
    Interrupt(Interrupt),
}

impl From<Interrupt> for Pass {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

impl From<Fault> for Pass {
    /// The real function shows what comes of a bad pointer.
    fn from(_: Fault) -> Self {
        Self::Real
    }
}

/// What a model, or a step of one, comes to. A model's own value is what the function returns.
pub type Reply<T = Term> = Result<T, Pass>;

/// Leaves the call to the real function unless `condition` holds.
pub fn require(condition: bool) -> Reply<()> {
    if condition { Ok(()) } else { Err(Pass::Real) }
}

/// The limit of a scan that has none.
pub fn unlimited() -> Term {
    word(u64::MAX)
}

/// One call of a modelled function, at its first instruction.
pub struct Call<'a, 'b> {
    pub(crate) context: &'a mut Context<'b>,
    pub(crate) libc: &'a Libc,
    /// Tells whether the call has become concrete, once its pointers are.
    bypass: Option<&'a Bypass>,
    /// The machine before the first change.
    before: Option<Box<Machine>>,
    /// Concrete arguments that the real function gets in place of symbolic ones.
    settled: Vec<(usize, u64)>,
}

impl<'a, 'b> Call<'a, 'b> {
    pub(crate) fn new(context: &'a mut Context<'b>, libc: &'a Libc, bypass: Option<&'a Bypass>) -> Self {
        Self { context, libc, bypass, before: None, settled: Vec::new() }
    }

    /// Runs `model`. Says what the executor is to do, and whether the model had a part in it.
    pub(crate) fn run(mut self, model: &dyn Fn(&mut Call) -> Reply) -> Result<(Verdict, bool), Interrupt> {
        let entry = self.state().pc();
        match model(&mut self) {
            Ok(result) if self.word_bits() == 32 && (33..=64).contains(&result.width()) => {
                self.context.state_mut().set_register(reg::RDX, result.zero_extend(64).extract(32, 32));
                Ok((Verdict::Return(result.extract(0, 32).into()), true))
            }
            Ok(result) => Ok((Verdict::Return(result.into()), true)),
            Err(Pass::Interrupt(interrupt)) => Err(interrupt),
            Err(Pass::Real) if self.state().pc() != entry => Ok((Verdict::Continue, true)),
            Err(Pass::Real) => {
                if let Some(before) = self.before {
                    *self.context.state_mut().machine_mut() = *before;
                }
                for &(position, value) in &self.settled {
                    self.context.state_mut().set_argument(position, value)?;
                }
                Ok((Verdict::Continue, false))
            }
        }
    }

    /// The state.
    pub fn state(&self) -> &State {
        self.context.state()
    }

    /// The state, to change it.
    pub fn state_mut(&mut self) -> &mut State {
        self.before.get_or_insert_with(|| Box::new(self.context.state().machine().clone()));
        self.context.state_mut()
    }

    /// The address space.
    pub fn memory(&self) -> &Memory {
        self.state().memory()
    }

    pub(crate) fn glance(&self) -> Glance<'_> {
        self.state().glance()
    }

    /// The bits of a pointer, a `size_t` and a `long`.
    pub fn word_bits(&self) -> u32 {
        8 * self.word_size() as u32
    }

    pub(crate) fn word_size(&self) -> usize {
        self.glance().word_size()
    }

    /// The low `width` bits of an integer argument, counted from 0. In a 32-bit program, a `long long` counts as two.
    pub fn argument(&self, position: usize, width: u32) -> Reply {
        Ok(self.state().argument(position)?.to_term(width))
    }

    /// The low `width` bits of an argument, unless they are symbolic.
    pub fn concrete_argument(&self, position: usize, width: u32) -> Option<u64> {
        self.glance().number(position, width)
    }

    /// A pointer argument. One that an earlier search has made symbolic gets a path for each place.
    pub fn pointer(&mut self, position: usize) -> Reply<u64> {
        match self.state().argument(position)? {
            Value::Concrete(address) => Ok(address),
            pointer => {
                let address = self.locate(&pointer)?;
                self.settle(position, address);
                self.state_mut().set_argument(position, address)?;
                require(!self.bypass.is_some_and(|bypass| bypass.passes(&self.glance()))).map(|()| address)
            }
        }
    }

    pub(crate) fn locate(&mut self, pointer: &Value) -> Reply<u64> {
        if let Value::Symbolic(pointer) = pointer {
            if pointer.range().1 - pointer.range().0 > WIDEST_POINTER {
                // After `next += !strcmp(..)`, what `next` points to is a wide term that has one value, or a few.
                let count = |solver: &mut Solver, known: &Constraints| {
                    solver.values(known, pointer, FEW_PLACES + 1).map_or(u64::MAX, |values| values.len() as u64)
                };
                require(self.context.decider().consult(count) <= FEW_PLACES as u64)?;
            }
            for (condition, address) in pointer.cases().into_iter().flatten() {
                if self.branch(&self.sharpen(condition))? {
                    return Ok(address);
                }
            }
        }
        self.pin(pointer)
    }

    /// If the real function runs, it gets `value` for an argument. That must make no difference on this path.
    pub fn settle(&mut self, position: usize, value: u64) {
        self.settled.push((position, value));
    }

    /// Whether `condition` holds. Forks if that depends on the input.
    pub fn branch(&mut self, condition: &Term) -> Reply<bool> {
        Ok(self.context.branch(condition)?)
    }

    /// Leaves the inputs for which `condition` does not hold to the real function.
    pub fn insist(&mut self, condition: &Term) -> Reply<()> {
        require(self.branch(condition)?)
    }

    /// `value` as a number. Forks for each number that it can be.
    pub fn pin(&mut self, value: &Value) -> Reply<u64> {
        Ok(self.context.pin(value)?)
    }

    /// A number that `term` does not exceed on this path.
    pub fn most(&mut self, term: &Term) -> u64 {
        let (least, most) = term.range();
        if most - least <= SMALL {
            return most;
        }
        self.context.decider().consult(|solver, known| solver.max(known, term).unwrap_or(most))
    }

    /// `condition`, or its truth if that is plain on this path.
    pub(crate) fn sharpen(&self, condition: Term) -> Term {
        let truth = condition.as_constant().is_none().then(|| self.state().constraints().decide(&condition));
        truth.flatten().map_or(condition, Term::boolean)
    }

    /// The cases of `term`, without those that this path has plainly ruled out.
    pub(crate) fn cases(&self, term: &Term) -> Option<Cases> {
        let mut open = Vec::new();
        for (condition, number) in term.cases()? {
            let condition = self.sharpen(condition);
            let truth = condition.as_constant();
            open.extend((truth != Some(0)).then_some((condition, number)));
            if truth == Some(1) {
                break;
            }
        }
        Some(Cases(open))
    }

    /// The sum of two numbers of 64 bits.
    pub(crate) fn sum(&self, a: &Term, b: &Term) -> Term {
        let by_cases = || self.cases(a)?.add(self.cases(b)?);
        by_cases().map_or_else(|| a + b, |sum| sum.to_term())
    }

    /// The word of `size` bytes at `address`. If it is symbolic, the real function runs.
    pub(crate) fn concrete_word(&self, address: u64, size: usize) -> Reply<u64> {
        self.memory().load(address, size)?.as_concrete().ok_or(Pass::Real)
    }

    /// Like [`Self::concrete_word`], for a pointer.
    pub(crate) fn pointer_at(&self, address: u64) -> Reply<u64> {
        self.concrete_word(address, self.word_size())
    }

    /// Leaves the call to the real function if the bytes from `address` on are concrete until one `stops` the scan or
    /// `limit` of them have passed. This builds no terms, so call it first.
    pub fn real_if_concrete(&self, address: u64, limit: Option<u64>, stops: impl Fn(u8) -> bool) -> Reply<()> {
        require(limit.is_none_or(|limit| concrete::scan(&self.glance(), address, limit, stops).is_err()))
    }

    /// The first index at which `stops` holds, or `limit` if that is less.
    ///
    /// `stops` is asked about each index in turn. Where it faults, the inputs that get so far go to the real function.
    pub fn scan(
        &mut self,
        limit: &Term,
        mut stops: impl FnMut(&Memory, u64) -> Result<Term, Fault>,
    ) -> Reply<Position> {
        let (least, most) = (limit.range().0, self.most(limit));
        let mut end = Position::default();
        loop {
            let index = end.next() as u64;
            require(index <= LONGEST_SPAN)?;
            let is_limit = if index < least { Term::boolean(false) } else { limit.ule(index) };
            let stop = match (index < most).then(|| stops(self.memory(), index)) {
                Some(Ok(stop)) => is_limit | self.sharpen(stop),
                Some(Err(_)) => {
                    self.insist(&(is_limit | !end.is_at_least(index as usize)))?;
                    Term::boolean(true)
                }
                None => Term::boolean(true),
            };
            if end.push(stop) {
                return Ok(end);
            }
        }
    }

    /// The string at `address` without its terminator, or its first `limit` bytes.
    pub fn string(&mut self, address: u64, limit: &Term) -> Reply<Text> {
        let end = self.scan(limit, |memory, index| Ok(byte_at(memory, address, index)?.equals(0)))?;
        let text = Text::up_to(self.bytes(address, end.most())?, &end);
        Ok(if limit.as_constant().is_some() { text.followed_by_zero() } else { text })
    }

    /// The `count` bytes at `address`.
    pub fn bytes(&self, address: u64, count: usize) -> Reply<Vec<Term>> {
        Ok(terms(&self.memory().read(address, count)?))
    }

    /// The string at `address`. If it is symbolic, the real function runs.
    pub(crate) fn concrete_string(&self, address: u64) -> Reply<Vec<u8>> {
        concrete::string(&self.glance(), address).map(Cow::into_owned).ok_or(Pass::Real)
    }

    /// The fault that ends a run of bytes from `address` on, and how many come before it.
    pub(crate) fn room(&self, address: u64, access: Access) -> Option<(u64, Fault)> {
        self.memory().check(address, u64::MAX, access).err().map(|fault| (fault.address.wrapping_sub(address), fault))
    }
}

pub(crate) fn byte_at(memory: &Memory, address: u64, index: u64) -> Result<Term, Fault> {
    Ok(memory.load(address.wrapping_add(index), 1)?.to_term(8))
}
