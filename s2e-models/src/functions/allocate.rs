//! Sizes for the allocator. A symbolic length that got into it would make every later pointer symbolic.
//!
//! The real function always runs. It gets a concrete size, on a path for each size that it can tell apart.

use crate::call::{Call, Pass, Reply, require};
use crate::libc::Flavour;

/// A size with a wider range is no string's length.
const WIDEST_SIZE: u64 = 1 << 16;

/// `position` is that of the size among the arguments.
pub fn resize(call: &mut Call, position: usize) -> Reply {
    require(call.concrete_argument(position, 64).is_none())?;
    let size = call.argument(position, 64)?;
    let (least, most) = size.range();
    require(most - least <= WIDEST_SIZE && most < 1 << 32)?;
    let settled = if call.flavour()? == Flavour::Glibc {
        // A chunk has 24 bytes, or 16 more any number of times. To `realloc`, zero means `free`.
        let mut largest = if least == 0 { 0 } else { (least.max(24) - 8).next_multiple_of(16) + 8 };
        while !call.branch(&size.ule(largest))? {
            largest = (largest + 16).max(24);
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
