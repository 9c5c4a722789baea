//! Reads the operands of the guest instruction. One that cannot be used earns a warning, and nothing is done.

use s2e_core::memory::{Bytes, Fault};
use s2e_core::plugin::{Host, Level};
use s2e_core::{Interrupt, Slot, Value};

const LONGEST_STRING: u64 = 256;
/// The most bytes that one instruction reads or writes.
const LARGEST_BUFFER: u64 = 16 << 20;

/// Why an operation was not carried out.
pub(super) enum Refusal {
    Warning(String),
    Interrupt(Interrupt),
}

impl From<Interrupt> for Refusal {
    fn from(interrupt: Interrupt) -> Self {
        Self::Interrupt(interrupt)
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Warning(fault.to_string())
    }
}

pub(super) type Done<T = ()> = Result<T, Refusal>;

/// Turns a refusal of the operation `op` into its warning.
pub(super) fn warned<T>(host: &mut dyn Host, op: u8, done: Done<T>) -> Result<Option<T>, Interrupt> {
    match done {
        Ok(result) => Ok(Some(result)),
        Err(Refusal::Interrupt(interrupt)) => Err(interrupt),
        Err(Refusal::Warning(text)) => {
            let place = host.describe(host.pc());
            host.log(Level::Warning, &format!("The guest instruction {op:#04x} at {place} did nothing: {text}"));
            Ok(None)
        }
    }
}

/// `value` as a number, if the path leaves it only one.
pub(super) fn only(host: &mut dyn Host, value: &Value, what: &str) -> Done<u64> {
    let is_fixed = value.as_concrete().is_some()
        || host.decide(|view| view.range(value).is_some_and(|(least, most)| least == most).into()) != 0;
    if is_fixed { Ok(host.pin(value)?) } else { Err(Refusal::Warning(format!("its {what} is symbolic"))) }
}

pub(super) fn address(host: &mut dyn Host, register: Slot) -> Done<u64> {
    let value = host.register(register);
    only(host, &value, "address")
}

/// Many of S2E's wrappers pass an `int`, and leave the upper half of the register as it happens to be.
pub(super) fn int(host: &mut dyn Host, register: Slot, what: &str) -> Done<u64> {
    let value = host.register(register).truncate(32);
    only(host, &value, what)
}

pub(super) fn size(host: &mut dyn Host, register: Slot) -> Done<usize> {
    match int(host, register, "size")? {
        size @ ..=LARGEST_BUFFER => Ok(size as usize),
        size => Err(Refusal::Warning(format!("its size, {size}, is above {LARGEST_BUFFER}"))),
    }
}

pub(super) fn buffer(host: &mut dyn Host, start: Slot, length: Slot) -> Done<(u64, Bytes)> {
    let (start, length) = (address(host, start)?, size(host, length)?);
    Ok((start, host.read(start, length)?))
}

/// The string at `start`, with the example of any symbolic byte. Reading it leaves no mark in the path's log.
pub(super) fn text_at(host: &dyn Host, start: u64) -> Done<Vec<u8>> {
    let mut text = Vec::new();
    for offset in 0..LONGEST_STRING {
        match host.example(&host.load(start.wrapping_add(offset), 1)?) {
            0 => break,
            byte => text.push(byte as u8),
        }
    }
    Ok(text)
}

/// The string at `start`, for one that decides what happens next. Its symbolic bytes are tied to their examples.
pub(super) fn fixed_text_at(host: &mut dyn Host, start: u64) -> Done<Vec<u8>> {
    for offset in 0..LONGEST_STRING {
        if host.concretize(&host.load(start.wrapping_add(offset), 1)?)? == 0 {
            break;
        }
    }
    text_at(host, start)
}

/// The string that `register` points to, or `otherwise` if it is null.
pub(super) fn string(host: &mut dyn Host, register: Slot, otherwise: &str) -> Done<String> {
    match address(host, register)? {
        0 => Ok(otherwise.into()),
        start => Ok(String::from_utf8_lossy(&text_at(host, start)?).into_owned()),
    }
}
