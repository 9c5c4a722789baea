//! The registers of one thread, as numbered 64-bit slots. The `x86` module gives the slots their names.

use smallvec::SmallVec;

use crate::expr::Term;
use crate::value::Value;

/// One 64-bit register, or one 64-bit part of a wider register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Slot(pub(crate) u8);

impl Slot {
    /// Room for the integer registers, sixteen 256-bit vectors, the x87 stack, the control words and the segments.
    pub(crate) const COUNT: usize = 118;
    /// Which operation last set the flags, as a number that the lifter chooses. It is always concrete.
    pub(crate) const FLAGS_KIND: Self = Self(16);
    /// The operands of that operation, from which a flag is computed when something reads it.
    pub(crate) const FLAGS_OPERANDS: [Self; 3] = [Self(17), Self(18), Self(19)];
    /// Bits that instructions only add to. It stays concrete, so that it never keeps code from being compiled.
    pub(crate) const STICKY: Self = Self(26);
    /// Takes the terms that instructions write to [`Self::STICKY`]. Whoever reads the bits combines the two.
    pub(crate) const STICKY_TERMS: Self = Self(30);
    /// The symbolic address whose fault is about to be raised, for the kernel to tell a handler.
    pub(crate) const FAULT_ADDRESS: Self = Self(31);

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// The mode that a program's code runs in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Bitness {
    /// i386.
    Bits32,
    /// x86-64.
    #[default]
    Bits64,
}

impl Bitness {
    /// The bits of a pointer, a `long` and a word of the stack.
    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Bits32 => 32,
            Self::Bits64 => 64,
        }
    }

    /// The same in bytes.
    #[inline]
    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }
}

/// A set of slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct SlotSet(pub [u64; 2]);

impl SlotSet {
    pub const FLAGS: Self = Self([0xf << Slot::FLAGS_KIND.0, 0]);

    #[inline]
    pub fn contains(&self, slot: Slot) -> bool {
        self.0[slot.index() / 64 % 2] >> (slot.0 % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, slot: Slot) {
        self.0[slot.index() / 64 % 2] |= 1 << (slot.0 % 64);
    }

    #[inline]
    pub fn remove(&mut self, slot: Slot) {
        self.0[slot.index() / 64 % 2] &= !(1 << (slot.0 % 64));
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }

    pub fn union(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }
}

/// The registers of one thread. All start as zero.
#[derive(Clone, Debug)]
pub struct Registers {
    /// The address of the next instruction.
    pub pc: u64,
    pub(crate) bitness: Bitness,
    /// A concrete slot's value; for a symbolic slot, its position in `terms`.
    words: [u64; Slot::COUNT],
    symbolic: SlotSet,
    terms: SmallVec<[(Slot, Term); 6]>,
}

impl Default for Registers {
    fn default() -> Self {
        let (bitness, symbolic, terms) = Default::default();
        Self { pc: 0, bitness, words: [0; Slot::COUNT], symbolic, terms }
    }
}

impl Registers {
    /// The content of `slot`.
    #[inline]
    pub fn get(&self, slot: Slot) -> Value {
        match self.term(slot) {
            Some(term) => Value::Symbolic(term.clone()),
            None => Value::Concrete(self.word(slot)),
        }
    }

    /// Replaces the content of `slot`. A term wider than 64 bits is cut.
    pub fn set(&mut self, slot: Slot, value: impl Into<Value>) {
        match value.into() {
            Value::Concrete(word) => self.set_word(slot, word),
            Value::Symbolic(term) if term.width() > 64 => self.set(slot, term.extract(0, 64)),
            Value::Symbolic(term) => self.set_term(slot, term),
        }
    }

    #[inline]
    pub(crate) fn term(&self, slot: Slot) -> Option<&Term> {
        self.symbolic.contains(slot).then(|| &self.terms[self.word(slot) as usize].1)
    }

    /// The value of a slot that is known to be concrete.
    #[inline]
    pub(crate) fn word(&self, slot: Slot) -> u64 {
        self.words[slot.index()]
    }

    #[inline]
    pub(crate) fn set_word(&mut self, slot: Slot, word: u64) {
        if self.symbolic.contains(slot) {
            self.forget_term(slot);
        }
        self.words[slot.index()] = word;
    }

    #[inline]
    pub(crate) fn set_term(&mut self, slot: Slot, term: Term) {
        if self.symbolic.contains(slot) {
            self.terms[self.words[slot.index()] as usize].1 = term;
        } else {
            self.symbolic.insert(slot);
            self.words[slot.index()] = self.terms.len() as u64;
            self.terms.push((slot, term));
        }
    }

    #[cold]
    pub(crate) fn add_sticky_term(&mut self, term: &Term) {
        self.set(Slot::STICKY_TERMS, self.get(Slot::STICKY_TERMS).to_term(term.width()) | term);
    }

    fn forget_term(&mut self, slot: Slot) {
        let position = self.word(slot);
        self.symbolic.remove(slot);
        self.terms.swap_remove(position as usize);
        if let Some((moved, _)) = self.terms.get(position as usize) {
            self.words[moved.index()] = position;
        }
    }

    #[inline]
    pub(crate) fn symbolic(&self) -> SlotSet {
        self.symbolic
    }

    /// All slots, for code that has checked that the ones it touches are concrete.
    #[inline]
    pub(crate) fn words_mut(&mut self) -> &mut [u64; Slot::COUNT] {
        &mut self.words
    }

    /// The same as a pointer that stays valid while `registers` is read.
    #[inline]
    pub(crate) fn words_at(registers: *mut Self) -> *mut u64 {
        registers.wrapping_byte_add(std::mem::offset_of!(Self, words)).cast()
    }
}
