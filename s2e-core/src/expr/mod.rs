//! Bit-vector terms.

mod op;

pub use op::{BinaryOp, UnaryOp, mask, signed};
