//! What the guest writes to `debug.txt`, in the words that S2E's users search for.

use std::fmt::Write;

use s2e_core::plugin::{Host, Level, Variable, View};
use s2e_core::x86::reg::{RAX, RBX, RCX};
use s2e_core::{Ending, Value};

use super::operands::{Done, address, buffer, string, text_at};

/// Each can be a long expression.
const MOST_PRINTED_BYTES: usize = 4096;

fn expression_of(value: &Value) -> String {
    match value {
        Value::Concrete(number) => format!("{number:#x}"),
        Value::Symbolic(term) => term.to_string(),
    }
}

fn readable(bytes: &[u8]) -> String {
    bytes.iter().map(|&byte| if byte == b' ' || byte.is_ascii_graphic() { char::from(byte) } else { '.' }).collect()
}

pub(super) fn message(host: &mut dyn Host, level: Level) -> Done {
    let start = address(host, RAX)?;
    let text = text_at(host, start)?;
    host.log(level, &format!("Message from guest ({start:#x}): {}", String::from_utf8_lossy(&text)));
    Ok(())
}

pub(super) fn expression(host: &mut dyn Host) -> Done {
    let (name, value) = (string(host, RCX, "<NO NAME>")?, host.register(RAX));
    host.log(Level::Info, &format!("SymbExpression {name} - {}", expression_of(&value)));
    if value.as_concrete().is_none() {
        host.log(Level::Info, &format!("SymbExpression {name} - Value: {:#x}", host.example(&value)));
    }
    Ok(())
}

pub(super) fn memory(host: &mut dyn Host) -> Done {
    let ((start, bytes), name) = (buffer(host, RAX, RBX)?, string(host, RCX, "<NO NAME>")?);
    let mut text = format!("Symbolic memory dump of {name}");
    for (address, byte) in (start..).zip(bytes.iter().take(MOST_PRINTED_BYTES)) {
        _ = write!(text, "\n{address:#x}: {}", expression_of(&byte));
    }
    if bytes.len() > MOST_PRINTED_BYTES {
        _ = write!(text, "\nand {} more bytes", bytes.len() - MOST_PRINTED_BYTES);
    }
    host.log(Level::Info, &text);
    Ok(())
}

pub(super) fn hex_dump(host: &mut dyn Host) -> Done {
    let ((start, bytes), name) = (buffer(host, RAX, RBX)?, string(host, RCX, "<NO NAME>")?);
    let mut text = format!("Hexdump of {name}");
    for (address, row) in (start..).step_by(16).zip(host.example_bytes(&bytes).chunks(16)) {
        let digits: String = row.iter().map(|byte| format!("{byte:02x} ")).collect();
        _ = write!(text, "\n{address:#x}  {digits:48} {}", readable(row));
    }
    host.log(Level::Debug, &text);
    Ok(())
}

pub(super) fn test_case(view: &mut dyn View, ending: &Ending) {
    let lines: String = view.variables().iter().map(|variable| format!("\n{}", line_of(variable))).collect();
    view.log(Level::Debug, &format!("Test case ({}):{lines}", ending.outcome));
}

fn line_of(Variable { name, bytes }: &Variable) -> String {
    let listed = bytes.iter().map(|byte| format!("{byte:#x}")).collect::<Vec<_>>().join(", ");
    let number = match (bytes[..].try_into(), bytes[..].try_into()) {
        (Ok(four), _) => format!("(int32_t) {}, ", i32::from_le_bytes(four)),
        (_, Ok(eight)) => format!("(int64_t) {}, ", i64::from_le_bytes(eight)),
        _ => String::new(),
    };
    format!("{name:>20} = {{{listed}}}; {number}(string) \"{}\"", readable(bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_print_as_s2e_prints_them() {
        let line = |name: &str, bytes: &[u8]| line_of(&Variable { name: name.into(), bytes: bytes.into() });
        assert_eq!(line("v0_arg1_0", b"a\t"), r#"           v0_arg1_0 = {0x61, 0x9}; (string) "a.""#);
        assert!(line("x", &[0xfe, 0xff, 0xff, 0xff]).ends_with(r#"0xff}; (int32_t) -2, (string) "....""#));
        assert!(line("x", b"A\0\0\0\0\0\0\0").contains("; (int64_t) 65, (string)"));
    }
}
