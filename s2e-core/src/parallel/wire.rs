//! How values are written for other workers and for later: on a stream, or in a file that shows any damage.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use bincode::config::Config;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_128;

/// It changes with the layout of anything that is written here, and with the meaning of a log of decisions.
pub(crate) const FORMAT: u32 = 1;
const MAGIC: &[u8; 8] = b"s2e work";
const LARGEST_VALUE: usize = 1 << 34;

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
    bincode::serde::decode_from_slice(bytes, config()).map(|(value, _)| value).map_err(io::Error::other)
}

pub(crate) fn send(stream: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut frame = vec![0; 8];
    encode_into(value, &mut frame);
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&frame)
}

pub(crate) fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = ([0; 8], Vec::new());
    stream.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if stream.take(length).read_to_end(&mut bytes)? as u64 == length {
        decode(&bytes)
    } else {
        Err(ErrorKind::UnexpectedEof.into())
    }
}

/// Replaces the file at `path` in one step. With `is_durable`, the content is on the disk before that step.
pub(crate) fn store(path: &Path, encoded: &[u8], is_durable: bool) -> io::Result<()> {
    let temporary = path.with_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(&[&MAGIC[..], &FORMAT.to_le_bytes(), &xxh3_128(encoded).to_le_bytes()].concat())?;
    file.write_all(encoded)?;
    if is_durable {
        file.sync_data()?;
    }
    fs::rename(temporary, path)
}

pub(crate) fn load<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let (bytes, damaged) = (fs::read(path)?, || io::Error::other("it is damaged"));
    let (format, rest) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk).ok_or_else(damaged)?;
    let format = u32::from_le_bytes(*format);
    if format != FORMAT {
        let cause = format!("it has format {format}, and this version of the engine reads format {FORMAT}");
        return Err(io::Error::other(cause));
    }
    let intact = rest.split_first_chunk().filter(|(hash, encoded)| u128::from_le_bytes(**hash) == xxh3_128(encoded));
    decode(intact.ok_or_else(damaged)?.1)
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
