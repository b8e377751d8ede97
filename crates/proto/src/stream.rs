//! Frames on a byte stream.
//!
//! A stream opens with a greeting: `SMPI`, the protocol version and the sender. Each frame is then
//! the size of its head, the head (a message and the size of its payload, in bincode), and the
//! payload. The fixed-size numbers are 32 bits, little-endian.

use std::collections::VecDeque;

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use smpi_mpi_core::ProcessId;

use crate::{Error, PROTOCOL_VERSION, codec};

pub const MAX_HEAD_BYTES: u64 = 64 << 20;
pub const MAX_PAYLOAD_BYTES: u64 = 256 << 30;

const MAGIC: &[u8; 4] = b"SMPI";
const GREETING_BYTES: usize = 12;
const SIZE_BYTES: usize = 4;
/// A payload up to this size is cheaper to copy behind its head than to queue by itself.
const INLINE_BYTES: usize = 512;

pub fn greeting(sender: ProcessId) -> Bytes {
    [
        *MAGIC,
        PROTOCOL_VERSION.to_le_bytes(),
        sender.0.to_le_bytes(),
    ]
    .concat()
    .into()
}

pub fn encode<T: Serialize>(message: &T, payload: Bytes, out: &mut VecDeque<Bytes>) {
    let inline = payload.len() <= INLINE_BYTES;
    let mut frame = Vec::with_capacity(48 + if inline { payload.len() } else { 0 });
    frame.extend([0; SIZE_BYTES]);
    codec::encode(&(message, payload.len() as u64), &mut frame);
    let head_size = u32::try_from(frame.len() - SIZE_BYTES).unwrap_or(u32::MAX);
    frame[..SIZE_BYTES].copy_from_slice(&head_size.to_le_bytes());
    if inline {
        frame.extend_from_slice(&payload);
        out.push_back(frame.into());
    } else {
        out.extend([frame.into(), payload]);
    }
}

#[derive(Debug, PartialEq)]
pub enum Item<T> {
    Greeting(ProcessId),
    Frame(T, Bytes),
}

enum Part<T> {
    Greeting,
    HeadSize,
    Head,
    Payload(T),
}

pub struct Decoder<T> {
    next: Part<T>,
    size: usize,
    partial: Vec<u8>,
}

impl<T> Default for Decoder<T> {
    fn default() -> Self {
        Self {
            next: Part::Greeting,
            size: GREETING_BYTES,
            partial: Vec::new(),
        }
    }
}

fn within(size: u64, limit: u64) -> Result<usize, Error> {
    if size <= limit {
        Ok(size as usize)
    } else {
        Err(Error::TooLarge { size, limit })
    }
}

impl<T: DeserializeOwned> Decoder<T> {
    /// Takes bytes from `input` until it has an item, or needs more. After an error the stream is lost.
    pub fn next(&mut self, input: &mut Bytes) -> Result<Option<Item<T>>, Error> {
        while let Some(mut bytes) = self.gather(input)? {
            self.size = SIZE_BYTES;
            match std::mem::replace(&mut self.next, Part::HeadSize) {
                Part::Greeting if !bytes.starts_with(MAGIC) => return Err(Error::Foreign),
                Part::Greeting => {
                    bytes.advance(MAGIC.len());
                    return match bytes.get_u32_le() {
                        PROTOCOL_VERSION => Ok(Some(Item::Greeting(ProcessId(bytes.get_u32_le())))),
                        version => Err(Error::Version(version)),
                    };
                }
                Part::HeadSize => {
                    (self.next, self.size) = (
                        Part::Head,
                        within(bytes.get_u32_le().into(), MAX_HEAD_BYTES)?,
                    )
                }
                Part::Head => {
                    let (message, payload_size) = codec::decode_exactly(&bytes)?;
                    (self.next, self.size) = (
                        Part::Payload(message),
                        within(payload_size, MAX_PAYLOAD_BYTES)?,
                    );
                }
                Part::Payload(message) => return Ok(Some(Item::Frame(message, bytes))),
            }
        }
        Ok(None)
    }

    fn gather(&mut self, input: &mut Bytes) -> Result<Option<Bytes>, Error> {
        if self.partial.is_empty() && input.len() >= self.size {
            return Ok(Some(input.split_to(self.size)));
        }
        if input.is_empty() {
            return Ok(None);
        }
        let missing = self.size - self.partial.len();
        self.partial
            .try_reserve_exact(missing)
            .map_err(|_| Error::NoMemory(self.size as u64))?;
        self.partial
            .extend_from_slice(&input.split_to(missing.min(input.len())));
        Ok((self.partial.len() == self.size).then(|| std::mem::take(&mut self.partial).into()))
    }
}
