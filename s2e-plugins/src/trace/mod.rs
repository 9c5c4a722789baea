//! `ExecutionTracer.dat`, S2E's trace: the [`Tracer`] that writes it, a streaming [`Reader`], and the [`ForkProfile`].
//!
//! The file has no header. Each entry is a magic number and two protobuf messages, a [`Header`] and an [`Item`], each
//! after its length. The three numbers have 32 bits and are little-endian.
//!
//! ```no_run
//! use s2e_plugins::trace::{Item, Reader};
//!
//! for entry in Reader::new(std::fs::File::open("s2e-last/ExecutionTracer.dat")?) {
//!     let entry = entry?;
//!     if let Item::Fork(fork) = entry.item {
//!         println!("state {} forks into {:?} at {:#x}", entry.header.state_id, fork.children, entry.header.pc);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod files;
pub mod messages;
mod profile;
mod reader;
mod tracer;
mod writer;

pub use files::{missing_beside, traces_in};
pub use messages::{Header, Item};
pub use profile::ForkProfile;
pub use reader::{Damage, Entry, Reader};
pub use tracer::Tracer;

/// What a trace is called in an output folder.
pub const FILE_NAME: &str = s2e_core::run::TRACE_FILE;

const MAGIC: [u8; 4] = 0xdead_dead_u32.to_le_bytes();
