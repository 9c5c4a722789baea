//! Bytes that need not be UTF-8, as they appear in files and on the terminal.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An argument, a path or a pattern. In JSON it is a string, or an array of bytes if it is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub OsString);

impl Text {
    /// The text that consists of these bytes.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(OsString::from_vec(bytes.into()))
    }

    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// The text as a path.
    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl<T: AsRef<OsStr>> From<T> for Text {
    fn from(text: T) -> Self {
        Self(text.as_ref().to_owned())
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) if serializer.is_human_readable() => text.serialize(serializer),
            _ => self.bytes().serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Either {
            Utf8(String),
            Raw(Vec<u8>),
        }
        if !deserializer.is_human_readable() {
            return Vec::deserialize(deserializer).map(Self::from_bytes);
        }
        Ok(match Either::deserialize(deserializer)? {
            Either::Utf8(text) => text.into(),
            Either::Raw(bytes) => Self::from_bytes(bytes),
        })
    }
}

/// Prints bytes in double quotes, with all but printable ASCII escaped. A precision, as in `{:.80}`, cuts them short.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.len().min(f.precision().unwrap_or(usize::MAX)));
        write!(f, "\"{}\"", shown.escape_ascii())?;
        if rest.is_empty() { Ok(()) } else { write!(f, "... ({} bytes)", self.0.len()) }
    }
}

/// Prints one line of text that a guest may have chosen, such as a symbol's name, with control characters escaped.
pub struct Inert<T>(pub T);

impl<T: fmt::Display> fmt::Display for Inert<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}

/// Prints bytes as one word of a shell's command, with nothing in it that could drive a terminal.
pub struct ShellWord<'a>(pub &'a [u8]);

impl fmt::Display for ShellWord<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = |c: char| c.is_alphanumeric() || "/._-+,:".contains(c);
        match str::from_utf8(self.0).ok().filter(|text| Inert(text).to_string() == *text) {
            Some(text) if !text.is_empty() && text.chars().all(is_plain) => f.write_str(text),
            Some(text) => write!(f, "'{}'", text.replace('\'', r"'\''")),
            None => {
                f.write_str("$'")?;
                self.0.iter().try_for_each(|&byte| match byte {
                    b' '..=b'~' if !b"'\\!".contains(&byte) => write!(f, "{}", char::from(byte)),
                    _ => write!(f, "\\{byte:03o}"),
                })?;
                f.write_str("'")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_json() {
        for (bytes, json) in [(&b"caf\xc3\xa9"[..], "\"café\""), (b"\xff\0", "[255,0]")] {
            let text = Text::from_bytes(bytes);
            assert_eq!(serde_json::to_string(&text).unwrap(), json);
            assert_eq!(serde_json::from_str::<Text>(json).unwrap(), text);
        }
    }

    #[test]
    fn a_shell_reads_any_word_back() {
        let every_byte = Vec::from_iter(1..=255);
        for word in [&b""[..], b"a/b.c", b"A=b", b"it's $HOME `id` \\ \"*\"", "é ~".as_bytes(), b"\n7", &every_byte] {
            let command = format!("printf '[%s]' {}", ShellWord(word));
            assert!(!command.contains(char::is_control));
            let output = std::process::Command::new("bash").args(["-c", &command]).output().unwrap();
            assert_eq!(output.stdout, [b"[", word, b"]"].concat(), "{command}");
        }
    }

    #[test]
    fn nothing_that_prints_can_drive_a_terminal() {
        assert_eq!(Quoted(b"a\x1b[2J\n\x9b").to_string(), r#""a\x1b[2J\n\x9b""#);
        assert_eq!(format!("{:.2}", Quoted(b"abc")), r#""ab"... (3 bytes)"#);
        assert_eq!(Inert("é'\u{1b}\u{9b}\r\u{202e}").to_string(), r"é'\u{1b}\u{9b}\r\u{202e}");
    }
}
