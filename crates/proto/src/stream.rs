//! Frames on a byte stream.
//!
//! A stream opens with a greeting: `SMPI`, the protocol version and the sender. Each frame is then
//! the size of its head, the head (a message and the size of its payload, in bincode), and the
//! payload. The fixed-size numbers are 32 bits, little-endian.

use std::collections::VecDeque;

use bytes::{Buf, BufMut, Bytes};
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

/// Returns how many bytes it has appended.
pub fn encode<T: Serialize>(message: &T, payload: Bytes, out: &mut VecDeque<Bytes>) -> usize {
    let inline = payload.len() <= INLINE_BYTES;
    let mut frame = Vec::with_capacity(48 + if inline { payload.len() } else { 0 });
    frame.extend([0; SIZE_BYTES]);
    codec::encode(&(message, payload.len() as u64), &mut frame);
    let head_size = u32::try_from(frame.len() - SIZE_BYTES).unwrap_or(u32::MAX);
    frame[..SIZE_BYTES].copy_from_slice(&head_size.to_le_bytes());
    let size = frame.len() + payload.len();
    if inline {
        frame.extend_from_slice(&payload);
        out.push_back(frame.into());
    } else {
        out.extend([frame.into(), payload]);
    }
    size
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
    /// For a stream whose sender is known in another way.
    pub fn without_greeting() -> Self {
        Self {
            next: Part::HeadSize,
            size: SIZE_BYTES,
            partial: Vec::new(),
        }
    }

    /// Takes bytes from `input` until it has an item, or needs more. After an error the stream is lost.
    pub fn next(&mut self, input: &mut impl Buf) -> Result<Option<Item<T>>, Error> {
        loop {
            let is_whole = self.partial.is_empty() && input.chunk().len() >= self.size;
            if !is_whole && !self.gather(input)? {
                return Ok(None);
            }
            let size = std::mem::replace(&mut self.size, SIZE_BYTES);
            let gathered = std::mem::take(&mut self.partial);
            let mut bytes = match is_whole {
                true => &input.chunk()[..size],
                false => &gathered,
            };
            let mut greeting = None;
            match std::mem::replace(&mut self.next, Part::HeadSize) {
                Part::Greeting => greeting = Some(read_greeting(bytes)?),
                Part::HeadSize => {
                    let size = within(bytes.get_u32_le().into(), MAX_HEAD_BYTES)?;
                    (self.next, self.size) = (Part::Head, size);
                }
                Part::Head => {
                    let (message, size) = codec::decode_exactly(bytes)?;
                    let size = within(size, MAX_PAYLOAD_BYTES)?;
                    (self.next, self.size) = (Part::Payload(message), size);
                }
                Part::Payload(message) if is_whole => {
                    return Ok(Some(Item::Frame(message, input.copy_to_bytes(size))));
                }
                Part::Payload(message) => return Ok(Some(Item::Frame(message, gathered.into()))),
            }
            if is_whole {
                input.advance(size);
            }
            if greeting.is_some() {
                return Ok(greeting.map(Item::Greeting));
            }
        }
    }

    /// True once the present part is complete.
    fn gather(&mut self, input: &mut impl Buf) -> Result<bool, Error> {
        let missing = self.size - self.partial.len();
        if input.has_remaining() {
            self.partial
                .try_reserve_exact(missing)
                .map_err(|_| Error::NoMemory(self.size as u64))?;
            self.partial.put(input.take(missing));
        }
        Ok(self.partial.len() == self.size)
    }
}

fn read_greeting(bytes: &[u8]) -> Result<ProcessId, Error> {
    let mut numbers = bytes.strip_prefix(MAGIC).ok_or(Error::Foreign)?;
    match numbers.get_u32_le() {
        PROTOCOL_VERSION => Ok(ProcessId(numbers.get_u32_le())),
        version => Err(Error::Version(version)),
    }
}
