//! The integers and pointers among the variable arguments of a function.

use s2e_core::plugin::Glance;
use s2e_core::{Term, Value};

use crate::call::{Pass, Reply};

/// The bytes in a `va_list`'s save area that hold integer registers.
const SAVED_INTEGERS: u64 = 48;

/// How a function gets what follows its format.
#[derive(Clone, Copy)]
pub enum Rest {
    /// As `...`.
    Listed,
    /// In a `va_list`.
    Packed,
}

/// The arguments that have not been taken yet.
pub enum Arguments {
    Listed { position: usize },
    Packed { offset: u64, stack: u64, saved: u64 },
}

impl Arguments {
    /// Those that follow the format, which is the argument at `format`.
    pub fn after(glance: &Glance, format: usize, rest: Rest) -> Reply<Self> {
        let list = || glance.number(format + 1, 64).ok_or(Pass::Real);
        let field = |offset, size| {
            glance.load(list()?.wrapping_add(offset), size).and_then(|it| it.as_concrete()).ok_or(Pass::Real)
        };
        Ok(match rest {
            Rest::Listed => Self::Listed { position: format + 1 },
            // On i386 a `va_list` is a pointer into the stack.
            Rest::Packed if glance.word_size() == 4 => {
                Self::Packed { offset: SAVED_INTEGERS, stack: list()?, saved: 0 }
            }
            Rest::Packed => Self::Packed { offset: field(0, 4)?, stack: field(8, 8)?, saved: field(16, 8)? },
        })
    }

    /// The next one, which has `width` bits.
    pub fn take(&mut self, glance: &Glance, width: u32) -> Reply<Value> {
        let low = self.take_word(glance).ok_or(Pass::Real)?;
        if width as usize <= 8 * glance.word_size() {
            return Ok(low.truncate(width));
        }
        Ok(match (self.take_word(glance).ok_or(Pass::Real)?, low) {
            (Value::Concrete(high), Value::Concrete(low)) => Value::Concrete(high << 32 | low),
            (high, low) => Term::concat(&high.to_term(32), &low.to_term(32)).into(),
        })
    }

    fn take_word(&mut self, glance: &Glance) -> Option<Value> {
        let size = glance.word_size();
        let step = |place: &mut u64| std::mem::replace(place, place.wrapping_add(size as u64));
        match self {
            Self::Listed { position } => glance.argument(std::mem::replace(position, *position + 1)),
            Self::Packed { offset, saved, .. } if *offset < SAVED_INTEGERS => {
                glance.load(saved.wrapping_add(step(offset)), size)
            }
            Self::Packed { stack, .. } => glance.load(step(stack), size),
        }
    }
}
