//! The integers and pointers among the variable arguments of a function.

use s2e_core::Value;

use crate::call::{Call, Reply};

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
    pub fn after(call: &mut Call, format: usize, rest: Rest) -> Reply<Self> {
        Ok(match rest {
            Rest::Listed => Self::Listed { position: format + 1 },
            Rest::Packed => {
                let list = call.pointer(format + 1)?;
                let field = |offset, size| call.concrete_word(list.wrapping_add(offset), size);
                Self::Packed { offset: field(0, 4)?, stack: field(8, 8)?, saved: field(16, 8)? }
            }
        })
    }

    pub fn take(&mut self, call: &Call) -> Reply<Value> {
        let step = |place: &mut u64| std::mem::replace(place, place.wrapping_add(8));
        Ok(match self {
            Self::Listed { position } => call.state().argument(std::mem::replace(position, *position + 1))?,
            Self::Packed { offset, saved, .. } if *offset < SAVED_INTEGERS => {
                call.memory().load(saved.wrapping_add(step(offset)), 8)?
            }
            Self::Packed { stack, .. } => call.memory().load(step(stack), 8)?,
        })
    }
}
