//! Where payloads wait until the program receives them.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;

use crate::contents::{Contents, Folded};

/// Payloads stay in memory until they add up to this many windows.
const WINDOWS_IN_MEMORY: u64 = 2;
/// A smaller payload takes less memory than the rest of its message.
const LEAST_OVERFLOW_BYTES: usize = 128;

/// Keeps payloads outside the process's memory. It is called on any thread, under the daemon's lock.
pub trait Overflow: Send {
    /// Gives the payload's place, or `None` if there is no room for it.
    fn put(&mut self, payload: &[u8]) -> Option<u64>;
    /// Once for each payload.
    fn take(&mut self, place: u64, bytes: usize) -> Bytes;
}

/// A payload that is still in its sender's memory. Only the engine's owner knows how to get it.
#[derive(Debug)]
pub struct Lent {
    pub bytes: usize,
    pub loan: Arc<dyn Any + Send + Sync>,
}

#[derive(Debug)]
pub enum Payload {
    Here(Bytes),
    Lent(Lent),
    Folded(Folded),
}

impl From<Contents> for Payload {
    fn from(contents: Contents) -> Self {
        match contents {
            Contents::Whole(data) => Self::Here(data),
            Contents::Folded(folded) => Self::Folded(folded),
        }
    }
}

impl Payload {
    pub fn bytes(&self) -> usize {
        match self {
            Self::Here(payload) => payload.len(),
            Self::Lent(Lent { bytes, .. }) | Self::Folded(Folded { bytes, .. }) => *bytes,
        }
    }
}

#[derive(Debug)]
pub enum Held {
    Lent(Lent),
    Folded(Folded),
    InMemory(Bytes),
    Overflowed { place: u64, bytes: usize },
}

impl Held {
    pub fn bytes(&self) -> usize {
        match self {
            Self::InMemory(payload) => payload.len(),
            Self::Overflowed { bytes, .. }
            | Self::Lent(Lent { bytes, .. })
            | Self::Folded(Folded { bytes, .. }) => *bytes,
        }
    }
}

impl Default for Held {
    fn default() -> Self {
        Self::InMemory(Bytes::new())
    }
}

pub(super) struct Store {
    in_memory: u64,
    memory_limit: u64,
    overflow: Option<Box<dyn Overflow>>,
}

impl Store {
    pub fn new(window: u64) -> Self {
        Self {
            in_memory: 0,
            memory_limit: window.saturating_mul(WINDOWS_IN_MEMORY),
            overflow: None,
        }
    }

    pub fn set_overflow(&mut self, overflow: Box<dyn Overflow>) {
        self.overflow = Some(overflow);
    }

    pub fn keep(&mut self, payload: Payload, may_overflow: bool) -> Held {
        let payload = match payload {
            Payload::Here(payload) => payload,
            Payload::Lent(lent) => return Held::Lent(lent),
            Payload::Folded(folded) => return Held::Folded(folded),
        };
        let bytes = payload.len();
        if may_overflow
            && self.in_memory > self.memory_limit
            && bytes >= LEAST_OVERFLOW_BYTES
            && let Some(place) = self.overflow.as_mut().and_then(|store| store.put(&payload))
        {
            return Held::Overflowed { place, bytes };
        }
        self.in_memory += bytes as u64;
        Held::InMemory(payload)
    }

    pub fn take(&mut self, held: Held) -> Payload {
        match held {
            Held::Lent(lent) => Payload::Lent(lent),
            Held::Folded(folded) => Payload::Folded(folded),
            Held::InMemory(payload) => {
                self.in_memory -= payload.len() as u64;
                Payload::Here(payload)
            }
            Held::Overflowed { place, bytes } => {
                let overflow = self.overflow.as_mut().expect("the payload was put there");
                Payload::Here(overflow.take(place, bytes))
            }
        }
    }
}
