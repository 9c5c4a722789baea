//! What crosses the boundary in bincode.

use std::ffi::OsString;

use bincode::config::{Config, standard};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ending::{Ending, StopReason};
use crate::explore::{Ticket, Waiting};
use crate::linux::Location;
use crate::plugin::{Access, Events, Fork, Level, ModuleInfo, Syscall};
use crate::registers::Slot;
use crate::value::Value;

const LARGEST_MESSAGE: usize = 1 << 30;

fn config() -> impl Config {
    standard().with_limit::<LARGEST_MESSAGE>()
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, config()).expect("all that crosses has a known length")
}

/// # Panics
///
/// If `bytes` are no `T`. Both sides catch that, and it ends the run as a failure of the plugin.
pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    match bincode::serde::decode_from_slice(bytes, config()) {
        Ok((value, length)) if length == bytes.len() => value,
        Ok(_) => panic!("a message between the plugin and the engine is longer than its content"),
        Err(error) => panic!("a message between the plugin and the engine cannot be read: {error}"),
    }
}

/// The events that are rare, or hold terms or text. Statistics are JSON, which allows the solver new stages.
#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    Setup { folder: Option<OsString> },
    Memory(Access),
    MemoryValue(Access, Value),
    Syscall(Syscall),
    SyscallReturn(Syscall, Value),
    ModuleLoad(ModuleInfo),
    ModuleUnload(ModuleInfo),
    Fork(Fork),
    PathEnd(Ending),
    Timer(String),
    Waiting(Vec<Waiting>),
    Select,
    Finish(String),
    Summary,
    Flush,
}

/// What a plugin says to an event.
#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    /// A number, a flag or a set of events. It is zero for "go on", and crosses without being encoded.
    Word(u64),
    Return(Value),
    Stop,
    /// The ending of the path, or else the fork that the engine has kept on its side.
    Interrupt(Option<Ending>),
    /// The events, and each watch with whether it is required.
    Setup(Events, Vec<(Location, bool)>),
    Ticket(Option<Ticket>),
    Summary(Option<String>),
}

/// An argument of a service, and the form in which it is decoded.
pub(super) trait Argument<'a> {
    type Owned;

    fn lend(owned: &'a Self::Owned) -> Self;
}

impl<'a, T: ToOwned + ?Sized> Argument<'a> for &'a T {
    type Owned = T::Owned;

    fn lend(owned: &'a T::Owned) -> Self {
        std::borrow::Borrow::borrow(owned)
    }
}

macro_rules! copied_arguments {
    ($($type:ty)*) => {$(
        impl Argument<'_> for $type {
            type Owned = Self;

            fn lend(owned: &Self) -> Self {
                *owned
            }
        }
    )*};
}

copied_arguments!(bool u64 usize Slot Level StopReason);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::{BinaryOp, Term};
    use crate::memory::Bytes;
    use crate::plugin::dylib::abi::VERSION;

    fn term() -> Term {
        let (byte, word) = (Term::variable(3, 8), Term::variable(9, 32));
        let looked_up = Term::lookup(&[5, 6, 9, 1], 32, &byte.extract(0, 2));
        Term::ite(&word.slt(7), &(byte.sign_extend(32) * &word), &Term::binary(BinaryOp::URem, &looked_up, &!word))
    }

    #[test]
    fn symbolic_bytes_are_the_same_on_a_thread_with_its_own_terms() {
        let mut bytes = Bytes::from(&b"ab"[..]);
        bytes.push(term(), 4);
        bytes.push(Term::variable(3, 8), 1);
        let sent = encode(&bytes);
        let returned = std::thread::spawn(move || encode(&decode::<Bytes>(&sent))).join().unwrap();
        let again: Bytes = decode(&returned);
        assert!(again.iter().eq(bytes.iter()));
        assert_eq!(again.word(2, 4), term().into());
    }

    #[test]
    #[should_panic(expected = "cannot be read")]
    fn a_length_past_the_limit_is_refused_before_it_is_allocated() {
        decode::<String>(&encode(&(1u64 << 40)));
    }

    /// Old plugins would misread the engine if this changed and the version did not.
    #[test]
    fn the_encoding_belongs_to_its_version() {
        let fork = Fork { address: 1, condition: Some(term().equals(2)), side: true, other: None };
        let ending = Ending::stopped(StopReason::Interrupted, "x");
        let samples = (Message::Fork(fork), Message::PathEnd(ending), Message::Flush, Answer::Summary(None));
        assert_eq!((VERSION, xxhash_rust::xxh3::xxh3_64(&encode(&samples))), (1, 11_112_210_761_478_173_616));
    }
}
