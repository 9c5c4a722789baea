//! Puts a heap bug into words, for the path's example.

use s2e_core::plugin::View;
use s2e_core::{Interrupt, StopReason};

use super::arena::Block;

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

/// Where `address` is with respect to `block`, and where the block came from.
fn position(view: &dyn View, address: u64, block: &Block) -> String {
    // The byte before a return address is in the call.
    let call = |at: u64| view.describe(at.wrapping_sub(1));
    let freed = block.freed_at.map(|at| format!(" and freed by {}", call(at))).unwrap_or_default();
    let (offset, size) = (address.wrapping_sub(block.start) as i64, bytes(view.example(&block.size)));
    format!("at offset {offset} of a block of {size}, allocated by {}{freed}", call(block.allocated_at))
}

pub(super) fn bad_access(view: &dyn View, address: u64, length: u64, is_write: bool, block: &Block) -> Interrupt {
    let is_inside = address.wrapping_sub(block.start) < block.capacity.max(1);
    let bug = if block.freed_at.is_some() && is_inside { "use after free" } else { "heap overflow" };
    let (access, length) = (if is_write { "write" } else { "read" }, bytes(length));
    Interrupt::stop(StopReason::Bug, format!("{bug}: {access} of {length} {}", position(view, address, block)))
}

pub(super) fn bad_pointer(view: &dyn View, function: &str, pointer: u64, block: &Block) -> Interrupt {
    let bug = match function {
        _ if pointer != block.start => "invalid free",
        "free" => "double free",
        _ => "use after free",
    };
    Interrupt::stop(StopReason::Bug, format!("{bug}: {function} {}", position(view, pointer, block)))
}
