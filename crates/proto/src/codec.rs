//! The one place that knows the serialisation format.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

/// The most memory that one value may decode to. Without a limit, a few bytes of bad input can
/// ask for an allocation that aborts the process.
pub const MAX_DECODED_BYTES: usize = 256 << 20;

fn format() -> impl Config {
    config::standard().with_limit::<MAX_DECODED_BYTES>()
}

/// Appends the value.
pub fn encode<T: Serialize>(value: &T, out: &mut Vec<u8>) {
    bincode::serde::encode_into_std_write(value, out, format())
        .expect("our types serialise, and a vector takes any bytes");
}

/// Returns the value and how many bytes it took.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, usize), Error> {
    Ok(bincode::serde::decode_from_slice(bytes, format())?)
}

/// Decodes a value that must take all the bytes.
pub fn decode_exactly<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match decode(bytes)? {
        (value, used) if used == bytes.len() => Ok(value),
        (_, used) => Err(Error::TrailingBytes(bytes.len() - used)),
    }
}
