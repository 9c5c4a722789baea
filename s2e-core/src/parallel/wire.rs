//! How values are written for other workers and for later: on a stream, or in a file that shows any damage.

use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::path::Path;

use bincode::config::Config;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128_with_seed;

/// It changes with the layout of anything that is written here, and with the meaning of a log of decisions.
pub(crate) const FORMAT: u32 = 2;
const MAGIC: &[u8; 8] = b"s2e work";
const LARGEST_VALUE: usize = 1 << 34;
/// A stream keeps a buffer of up to this size for its next value, because fresh memory costs more than the copying.
const LARGEST_KEPT: usize = 8 << 20;

fn config() -> impl Config {
    bincode::config::standard().with_limit::<LARGEST_VALUE>()
}

pub(crate) fn encode_into(value: &impl Serialize, bytes: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, bytes, config()).expect("plain data can be written to memory");
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_into(value, &mut bytes);
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    decode_next(&mut { bytes })
}

/// Takes a value off the front of `bytes`.
pub(crate) fn decode_next<T: DeserializeOwned>(bytes: &mut &[u8]) -> io::Result<T> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(bytes, config()).map_err(io::Error::other)?;
    *bytes = &bytes[length..];
    Ok(value)
}

/// Returns a function that sends a value to `stream`.
pub(crate) fn sender<T: Serialize>(mut stream: impl Write) -> impl FnMut(T) -> io::Result<()> {
    let mut frame = Vec::new();
    move |value| {
        frame.resize(8, 0);
        encode_into(&value, &mut frame);
        let length = frame.len() as u64 - 8;
        frame[..8].copy_from_slice(&length.to_le_bytes());
        let sent = stream.write_all(&frame);
        recycle(&mut frame);
        sent
    }
}

/// The values that come from a [`sender`], until it ends or sends nonsense.
pub(crate) fn values<T: DeserializeOwned>(stream: impl Read) -> impl Iterator<Item = T> {
    let (mut stream, mut frame) = (BufReader::new(stream), Vec::new());
    std::iter::from_fn(move || {
        let mut length = [0; 8];
        stream.read_exact(&mut length).ok()?;
        let length = u64::from_le_bytes(length);
        let is_whole = (&mut stream).take(length).read_to_end(&mut frame).ok()? as u64 == length;
        let value = is_whole.then(|| decode(&frame).ok())?;
        recycle(&mut frame);
        value
    })
}

fn recycle(frame: &mut Vec<u8>) {
    frame.clear();
    frame.shrink_to(LARGEST_KEPT);
}

fn checksum(format: u32, encoded: &[u8]) -> [u8; 16] {
    xxh3_128_with_seed(encoded, format.into()).to_le_bytes()
}

/// Replaces the file at `path` in one step. With `is_durable`, the content is on the disk before that step.
pub(crate) fn store(path: &Path, encoded: &[u8], is_durable: bool) -> io::Result<()> {
    let temporary = path.with_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(&[&MAGIC[..], &FORMAT.to_le_bytes(), &checksum(FORMAT, encoded)].concat())?;
    file.write_all(encoded)?;
    if is_durable {
        file.sync_data()?;
    }
    fs::rename(temporary, path)
}

/// It fails with [`ErrorKind::Unsupported`] if the file is intact and has another format. All formats begin alike.
pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let (bytes, damaged) = (fs::read(path)?, || io::Error::other("it is damaged"));
    let (format, rest) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    let format = u32::from_le_bytes(*format);
    let intact = rest.split_first_chunk().filter(|(hash, encoded)| **hash == checksum(format, encoded));
    let (_, encoded) = intact.ok_or_else(damaged)?;
    if format != FORMAT {
        let cause = format!("it has format {format}, and this version of the engine reads format {FORMAT}");
        return Err(io::Error::new(ErrorKind::Unsupported, cause));
    }
    decode(encoded)
}

/// For `#[serde(with)]` on a field whose form describes itself, such as one with defaults, which bincode cannot carry.
pub(crate) mod json {
    use serde::de::DeserializeOwned;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(value).map_err(ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned>(from: D) -> Result<T, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }
}
