//! Sizes for the allocator. A symbolic length that got into it would make every later pointer symbolic.
//!
//! The real function always runs. It gets a concrete size, on a path for each size that it can tell apart.

use crate::call::{Call, Pass, Reply, require};
use crate::libc::Flavour;

/// A size with a wider range is no string's length.
const WIDEST_SIZE: u64 = 1 << 16;

/// `position` is that of the size among the arguments.
pub fn resize(call: &mut Call, position: usize) -> Reply {
    let size = call.argument(position, 64)?;
    let (least, most) = size.range();
    require(most - least <= WIDEST_SIZE && most < 1 << 31)?;
    let settled = if call.flavour()? == Flavour::Glibc {
        // A chunk has room for three words, or 16 bytes more any number of times. To `realloc`, zero means `free`.
        let word = call.word_size() as u64;
        let mut largest = if least == 0 { 0 } else { (least.max(3 * word) + word).next_multiple_of(16) - word };
        while !call.branch(&size.ule(largest))? {
            largest = if largest == 0 { 3 * word } else { largest + 16 };
        }
        largest
    } else {
        call.pin(&size.into())?
    };
    call.settle(position, settled);
    Err(Pass::Real)
}

pub fn calloc(call: &mut Call) -> Reply {
    match (call.concrete_argument(0, 64), call.concrete_argument(1, 64)) {
        (Some(1), _) => resize(call, 1),
        (_, Some(1)) => resize(call, 0),
        // Each factor is a path for each value, as a pointer is.
        _ => call.pointer(0).and_then(|_| call.pointer(1)).and(Err(Pass::Real)),
    }
}
